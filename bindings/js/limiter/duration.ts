import { mustBe, show } from '../runtime/options.js';

/** A number with its unit: `'500ms'`, `'60s'`, `'1 minute'`, `'1.5h'`, `'90d'`, `'1h 30m'`. */
export type Duration = string;

const HOUR_MS = 3_600_000;
export const DAY_MS = 24 * HOUR_MS;
const MAX_DURATION_MS = 36_500 * DAY_MS;

const UNITS: readonly (readonly [RegExp, number])[] = [
  [/^(ms|msecs?|milliseconds?)$/, 1],
  [/^(s|secs?|seconds?)$/, 1000],
  [/^(m|mins?|minutes?)$/, 60_000],
  [/^(h|hrs?|hours?)$/, HOUR_MS],
  [/^(d|days?)$/, DAY_MS],
  [/^(w|wks?|weeks?)$/, 7 * DAY_MS],
  [/^(y|yrs?|years?)$/, 365 * DAY_MS],
];

export function parseDuration(option: string, value: unknown, minMs = 1): number {
  const text =
    typeof value === 'string' || typeof value === 'number' ? `${value}`.trim().toLowerCase() : '';
  if (/^\d+(\.\d+)?$/.test(text)) {
    throw new TypeError(
      `${option} needs a unit: write '${text}ms' or '${text}s'; got ${show(value)}`,
    );
  }
  const part = /(\d+(?:\.\d+)?|\.\d+)\s*([a-z]+)\s*/y;
  let totalMs = 0;
  do {
    const [, amount, unit = ''] = part.exec(text) ?? [];
    if (/^(mo|mos|months?)$/.test(unit)) {
      throw mustBe(option, "a fixed length, such as '30d' (or use calendar: 'month')", value);
    }
    const unitMs = UNITS.find(([spelling]) => spelling.test(unit))?.[1];
    if (!unitMs) throw mustBe(option, "a duration such as '500ms', '60s', '15m' or '1h'", value);
    totalMs += Number(amount) * unitMs;
  } while (part.lastIndex < text.length);

  const wholeMs = Math.round(totalMs);
  if (Math.abs(totalMs - wholeMs) > 0.001 || wholeMs < minMs || wholeMs > MAX_DURATION_MS) {
    throw mustBe(option, `whole milliseconds, from ${minMs} ms to 100 years`, value, RangeError);
  }
  return wholeMs;
}
