import type { Decision, Policy, RuleStatus } from '../limiter/types.js';
import { mustBe, oneOf } from '../runtime/options.js';

type Style = 'ietf' | 'legacy';
export type HeaderStyle = Style | 'both' | readonly Style[] | false;

/** Names and values in turn. The names are in lower case, which spares each host converting them. */
export type HeaderList = string[];

/** The two whose values are lists, to which each limiter on a request adds its own items. */
export const isListHeader = (name: string) => name === 'ratelimit' || name === 'ratelimit-policy';

export const isLegacyHeader = (name: string) => name.startsWith('x-ratelimit-');

/**
 * The legacy headers have room for one limiter. Whether these should replace those that a response
 * has so far: not if that is a refusal, or has fewer calls left.
 */
export function isTighter(headers: HeaderList, get: (name: string) => unknown): boolean {
  const at = headers.indexOf('x-ratelimit-remaining');
  if (at < 0 || get('retry-after')) return false;
  return Number(headers[at + 1]) < Number(get(headers[at]) ?? Infinity);
}

const MAX_FIELD_INTEGER = 999_999_999_999_999;
const fieldInteger = (value: number) => Math.min(value, MAX_FIELD_INTEGER);
const seconds = (ms: number) => Math.ceil(ms / 1000);

/** A Structured Field string holds only printable ASCII. */
function fieldString(text: string): string {
  const percentEncoded = (char: string) =>
    Array.from(new TextEncoder().encode(char), (byte) => `%${byte.toString(16).padStart(2, '0')}`);
  return JSON.stringify(text.replace(/[^ -~]/gu, (char) => percentEncoded(char).join('')));
}

function stylesOf(style: unknown): readonly string[] {
  if (style === false) return [];
  if (style === true) throw mustBe('headers', "'ietf', 'legacy', 'both' or false", style);
  return [style].flat().flatMap((one) => {
    const name = oneOf('headers', one, ['ietf', 'legacy', 'both']);
    return name === 'both' ? ['ietf', 'legacy'] : name;
  });
}

/** Writes the headers for one limiter's decisions, with all that is constant prepared. */
export class HeaderWriter {
  private readonly writesIetf: boolean;
  private readonly writesLegacy: boolean;
  private readonly labels: string[];
  private readonly usualPolicy: string;

  constructor(
    private readonly policies: readonly Pick<Policy, 'name' | 'limit'>[] | readonly Policy[],
    style: HeaderStyle = 'ietf',
  ) {
    const styles = stylesOf(style);
    this.writesIetf = styles.includes('ietf');
    this.writesLegacy = styles.includes('legacy');
    this.labels = policies.map(({ name }) => fieldString(name));
    this.usualPolicy = this.policyField(policies);
  }

  write(decision: Decision): HeaderList {
    const { allowed, retryAfterMs } = decision;
    // A client must not be told to come back sooner by one header than by another.
    const longestMs = allowed || retryAfterMs === null ? Infinity : retryAfterMs;
    const hasFigures = decision.reason !== 'store-failure';
    const headers =
      hasFigures && this.writesIetf ? this.ietf(decision.rules ?? [decision], longestMs) : [];
    if (hasFigures && this.writesLegacy) {
      const resetSeconds = seconds(Date.now() + Math.min(decision.resetMs, longestMs));
      headers.push('x-ratelimit-limit', `${decision.limit}`);
      headers.push('x-ratelimit-remaining', `${decision.remaining}`);
      headers.push('x-ratelimit-reset', `${resetSeconds}`);
    }
    if (longestMs !== Infinity) headers.push('retry-after', `${seconds(longestMs)}`);
    return headers;
  }

  private ietf(statuses: readonly RuleStatus[], longestMs: number): HeaderList {
    let field = '';
    let isUsual = true;
    for (let index = 0; index < statuses.length; index++) {
      const { limit, remaining, resetMs } = statuses[index];
      const resetSeconds = seconds(Math.min(resetMs, longestMs));
      if (index > 0) field += ', ';
      field += `${this.labels[index]};r=${fieldInteger(remaining)};t=${resetSeconds}`;
      isUsual &&= limit === this.policies[index].limit;
    }
    const policy = isUsual ? this.usualPolicy : this.policyField(statuses);
    return ['ratelimit-policy', policy, 'ratelimit', field];
  }

  private policyField(limits: readonly { limit: number }[]): string {
    const item = (policy: Partial<Policy>, index: number) => {
      const quota = `${this.labels[index]};q=${fieldInteger(limits[index].limit)}`;
      if (policy.algorithm === 'concurrency') return `${quota};qu="concurrent-requests"`;
      return policy.windowMs ? `${quota};w=${seconds(policy.windowMs)}` : quota;
    };
    return this.policies.map(item).join(', ');
  }
}

const capitalised = (name: string) =>
  name.replace(/\b[a-z]|(?<=rate)l/g, (letter) => letter.toUpperCase());

function headerRecord(headers: HeaderList): Record<string, string> {
  const record: Record<string, string> = {};
  for (let at = 0; at < headers.length; at += 2) record[capitalised(headers[at])] = headers[at + 1];
  return record;
}

/**
 * The headers for a decision, `Retry-After` included, for a response that you build yourself.
 * Give the limiter too, and `RateLimit-Policy` also states each window.
 */
export function rateLimitHeaders(
  decision: Decision,
  options: { limiter?: { policies: readonly Policy[] }; headers?: HeaderStyle } = {},
): Record<string, string> {
  const policies =
    options.limiter?.policies ??
    (decision.rules ?? [decision]).map(({ rule, limit }) => ({ name: rule, limit }));
  return headerRecord(new HeaderWriter(policies, options.headers).write(decision));
}
