import { ALGORITHM_NAMES, Algorithm, Max, NameId } from '../runtime/constants.js';
import { checkNames, isRecord, mustBe, oneOf, optional, wholeNumber } from '../runtime/options.js';
import { Calendar, PERIODS } from './calendar.js';
import { DAY_MS, parseDuration } from './duration.js';
import { TimeZone } from './time-zone.js';
import type { Policy } from './types.js';

export const RULE_OPTIONS = [
  'limit',
  'window',
  'algorithm',
  'burst',
  'calendar',
  'timeZone',
  'blockFor',
  'dryRun',
  'optional',
];

/** Calendar rules are chosen with the `calendar` option, not with `algorithm`. */
const ALGORITHM_CHOICES = ALGORITHM_NAMES.filter((name) => name !== 'calendar');
const NOMINAL_DAYS = { day: 1, week: 7, month: 30 };
const MAX_NAME_LENGTH = 256;
const MAX_PLANS = 1000;

export interface Rule {
  /** The index of this rule's shape among the limiter's shapes. It indexes tables and accounts. */
  readonly index: number;
  /**
   * All rules of this rule's plan, or of a limiter without plans. `position` is its index there.
   */
  readonly siblings: readonly Rule[];
  readonly position: number;
  readonly plan: string | undefined;
  readonly name: string;
  /**
   * The ID under which blocks, overrides and lockout counts are kept. Part of the stored formats.
   */
  readonly nameId: number;
  readonly algorithm: Algorithm;
  readonly limit: number;
  readonly burst: number | undefined;
  readonly windowMs: number;
  readonly blockMs: number;
  /** The lengths of an escalating lockout. Empty unless `blockFor` lists several. */
  readonly lockoutsMs: readonly number[];
  readonly dryRun: boolean;
  readonly isOptional: boolean;
  readonly calendar: Calendar | undefined;
  /** Rules of one shape share their counts. It is part of the stored formats. */
  readonly shape: string;
}

/**
 * The top 30 bits of the name's FNV-1a hash. V8 passes an integer of that size without boxing it.
 */
function nameIdOf(name: string): number {
  if (name === 'default') return NameId.DefaultRule;
  let hash = 0x811c9dc5;
  for (let at = 0; at < name.length; at++) hash = Math.imul(hash ^ name.charCodeAt(at), 0x01000193);
  return Math.max(hash >>> 2, NameId.EveryRule + 1);
}

export const parseLimit = (option: string, limit: unknown): number =>
  limit === Infinity ? limit : wholeNumber(option, limit);

function parseLockouts(option: string, blockFor: unknown): number[] {
  if (!Array.isArray(blockFor)) return [parseDuration(option, blockFor, 0)];
  wholeNumber(`The number of lengths in ${option}`, blockFor.length, 1, Max.Lockouts);
  return Array.from(blockFor, (length, index) => parseDuration(`${option}[${index}]`, length));
}

function parseRule(name: string, options: Record<string, unknown>, path: string) {
  const { limit, window, algorithm, burst, calendar, timeZone, blockFor = '0s' } = options;
  const refuse = (option: string, given: unknown, why: string) => {
    if (given !== undefined) throw mustBe(path + option, `left out ${why}`, given);
  };
  const isSet = (option: string) => optional(path + option, options[option], 'boolean') === true;
  const lockoutsMs = parseLockouts(`${path}blockFor`, blockFor);
  const common = {
    name,
    nameId: nameIdOf(name),
    limit: parseLimit(`${path}limit`, limit),
    burst: burst === undefined ? undefined : wholeNumber(`${path}burst`, burst, 1),
    blockMs: lockoutsMs[0],
    lockoutsMs: lockoutsMs.length > 1 ? lockoutsMs : [],
    dryRun: isSet('dryRun'),
    isOptional: isSet('optional'),
  };
  const kind = oneOf(
    `${path}algorithm`,
    algorithm ?? (calendar === undefined ? 'sliding-window' : 'fixed-window'),
    ALGORITHM_CHOICES,
  );
  if (kind !== 'token-bucket') refuse('burst', burst, "unless algorithm is 'token-bucket'");
  if (calendar === undefined) {
    refuse('timeZone', timeZone, 'unless calendar is given');
    const windowMs = parseDuration(`${path}window`, window);
    const shape = `${name}|${kind}|${windowMs}`;
    return { ...common, algorithm: ALGORITHM_NAMES.indexOf(kind), windowMs, calendar, shape };
  }
  refuse('window', window, 'when calendar is given');
  if (kind !== 'fixed-window') refuse('algorithm', algorithm, 'when calendar is given');
  const period = oneOf(`${path}calendar`, calendar, PERIODS);
  const zone = String(timeZone ?? 'UTC').trim();
  const periods = new Calendar(period, new TimeZone(zone, `${path}timeZone`));
  return {
    ...common,
    algorithm: Algorithm.Calendar,
    windowMs: periods.longestMs,
    calendar: periods,
    shape: `${name}|${period}|${zone.toLowerCase()}`,
  };
}

function entriesOf(path: string, given: unknown, what: string, maxCount: number) {
  if (!isRecord(given)) throw mustBe(path, `an object of ${what}s by name`, given);
  const entries = Object.entries(given);
  wholeNumber(
    `The number of ${what}s${path === `${what}s` ? '' : ` in ${path}`}`,
    entries.length,
    1,
    maxCount,
  );
  for (const [name] of entries) {
    wholeNumber(`The length of a ${what}'s name`, name.length, 1, MAX_NAME_LENGTH);
  }
  return entries;
}

function parseRuleSet(path: string, rules: unknown) {
  return entriesOf(path, rules, 'rule', Max.Rules).map(([name, rule]) => {
    checkNames(rule, RULE_OPTIONS, `${path}.${name} option`);
    return parseRule(name, rule as Record<string, unknown>, `${path}.${name}.`);
  });
}

function parsePlans(options: Record<string, unknown>) {
  const { rules, plans } = options;
  if (rules === undefined && plans === undefined) {
    return [{ plan: undefined, parsed: [parseRule('default', options, '')] }];
  }
  const stray = RULE_OPTIONS.find((option) => options[option] !== undefined);
  if (stray) throw mustBe(stray, 'given inside each of the rules', options[stray]);
  if (plans === undefined) return [{ plan: undefined, parsed: parseRuleSet('rules', rules) }];
  if (rules !== undefined) throw mustBe('rules', 'given inside each of the plans', rules);
  return entriesOf('plans', plans, 'plan', MAX_PLANS).map(([plan, set]) => ({
    plan,
    parsed: parseRuleSet(`plans.${plan}`, set),
  }));
}

/** All rules of all plans, in order. */
export function parseRules(options: Record<string, unknown>): Rule[] {
  const shapes: string[] = [];
  const rules = parsePlans(options).flatMap(({ plan, parsed }) => {
    const siblings: Rule[] = [];
    for (const [position, rule] of parsed.entries()) {
      if (!shapes.includes(rule.shape)) shapes.push(rule.shape);
      siblings.push({ ...rule, index: shapes.indexOf(rule.shape), siblings, position, plan });
    }
    return siblings;
  });
  wholeNumber('The number of different rules in all plans', shapes.length, 1, Max.Shapes);
  return rules;
}

/**
 * Keeps one rule for each value of a field, in order. By `index`, that is one rule for each shape.
 */
export const distinctBy = (field: 'index' | 'name', rules: readonly Rule[]): Rule[] => [
  ...new Map(rules.map((rule) => [rule[field], rule])).values(),
];

export function policyOf(rule: Rule): Policy {
  const { name, plan, algorithm, limit, burst, windowMs, calendar, dryRun, isOptional } = rule;
  return {
    name,
    algorithm: ALGORITHM_NAMES[algorithm],
    limit,
    windowMs: calendar ? NOMINAL_DAYS[calendar.period] * DAY_MS : windowMs,
    ...(plan && { plan }),
    ...(burst && { burst }),
    ...(dryRun && { dryRun }),
    ...(isOptional && { optional: true }),
  };
}
