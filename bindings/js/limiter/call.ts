import { checkNames, isRecord, mustBe, wholeNumber } from '../runtime/options.js';
import type { Rule } from './rules.js';
import { Step } from './step.js';

export const CALL_OPTIONS = ['cost', 'limit'];

export function keyText(key: unknown): string {
  return typeof key === 'string' && key !== '' ? key : numberText(key, 'key');
}

function numberText(key: unknown, option: string): string {
  if (Number.isFinite(key)) return `${key}`;
  throw mustBe(option, 'a non-empty string or a number', key);
}

/** Turns a method's arguments into steps, or throws before anything is charged. */
export class CallParser {
  private readonly names: string[];

  constructor(private readonly rules: readonly Rule[]) {
    this.names = rules.map((rule) => rule.name);
  }

  request(key: unknown, options: { cost?: unknown; limit?: unknown } | undefined): Step[] {
    const costs = this.amounts('cost', options?.cost);
    const limits = this.amounts('limit', options?.limit);
    const keys = this.keysByRule(key);
    const { rules } = this;
    const steps = new Array<Step>(rules.length);
    for (let index = 0; index < rules.length; index++) {
      const rule = rules[index];
      const text = keys ? this.keyOf(rule, keys) : keyText(key);
      steps[index] = new Step(rule, text, costs?.[index] ?? 1, limits?.[index] ?? rule.limit);
    }
    return steps;
  }

  /** Steps for all rules, or for those that an object of keys names. */
  selection(key: unknown): Step[] {
    const keys = this.keysByRule(key);
    if (!keys) return this.request(key, undefined);
    const named = this.rules.filter((rule) => Object.hasOwn(keys, rule.name));
    if (named.length === 0) throw new TypeError(`key names none of: ${this.names.join(', ')}`);
    return named.map((rule) => new Step(rule, this.keyOf(rule, keys), 0, rule.limit));
  }

  /** The same as `amounts`, for a limiter of one rule. */
  onlyAmount(option: string, value: unknown): number | undefined {
    return value === undefined || isAmount(value) ? value : this.amounts(option, value)?.[0];
  }

  /** The amounts that were given, by rule index. */
  amounts(option: string, value: unknown): (number | undefined)[] | undefined {
    if (value === undefined) return undefined;
    if (isRecord(value)) {
      checkNames(value, this.names, 'rule name');
      return this.names.map((name) => {
        const amount = Object.hasOwn(value, name) ? value[name] : undefined;
        if (amount === undefined || isAmount(amount)) return amount;
        return wholeNumber(`${option}.${name}`, amount);
      });
    }
    if (this.names.length === 1) return [wholeNumber(option, value)];
    throw mustBe(option, `an object by rule name (${this.names.join(', ')})`, value);
  }

  private keysByRule(key: unknown): Record<string, unknown> | undefined {
    if (!isRecord(key)) return undefined;
    checkNames(key, this.names, "key's rule name");
    return key;
  }

  private keyOf(rule: Rule, keys: Record<string, unknown>): string {
    const key = keys[rule.name];
    // The option's name is only put together for an error.
    return typeof key === 'string' && key !== '' ? key : numberText(key, `key.${rule.name}`);
  }
}

const isAmount = (value: unknown): value is number =>
  Number.isSafeInteger(value) && (value as number) >= 0;
