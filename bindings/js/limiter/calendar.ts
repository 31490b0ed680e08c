import { mustBe } from '../runtime/options.js';
import { DAY_MS } from './duration.js';

export const PERIODS = ['day', 'week', 'month'] as const;
export type Period = (typeof PERIODS)[number];

const PERIOD_DAYS = { day: 1, week: 7, month: 31 };
/** 1 January 1970 was a Thursday, and weeks start on Monday. */
const EPOCH_WEEKDAY = 3;

/** Finds local midnights from the host's time zone data. */
export class Calendar {
  /** With room for a change of the clocks. */
  readonly longestMs: number;
  private readonly format: Intl.DateTimeFormat;
  private boundariesMs = [0, 0, 0];

  constructor(
    readonly period: Period,
    timeZone: string,
    option: string,
  ) {
    this.longestMs = PERIOD_DAYS[period] * DAY_MS + DAY_MS / 8;
    try {
      this.format = new Intl.DateTimeFormat('en-US', { timeZone });
    } catch {
      throw mustBe(option, "an IANA time zone such as 'America/New_York'", timeZone, RangeError);
    }
  }

  /** The start and the end of the current period, and the end of the next. */
  boundariesAround(nowMs: number): readonly number[] {
    if (nowMs < this.boundariesMs[0] || nowMs >= this.boundariesMs[1]) {
      const today = this.localDay(nowMs);
      this.boundariesMs = [0, 1, 2].map((ahead) => this.startOf(this.firstDay(today, ahead)));
    }
    return this.boundariesMs;
  }

  /** The local date, as days since 1970. */
  private localDay(instantMs: number): number {
    const parts = this.format.formatToParts(instantMs);
    const field = (type: string) => Number(parts.find((part) => part.type === type)?.value);
    return Date.UTC(field('year'), field('month') - 1, field('day')) / DAY_MS;
  }

  private firstDay(today: number, periodsAhead: number): number {
    if (this.period === 'day') return today + periodsAhead;
    if (this.period === 'week') return today - ((today + EPOCH_WEEKDAY) % 7) + 7 * periodsAhead;
    const date = new Date(today * DAY_MS);
    return Date.UTC(date.getUTCFullYear(), date.getUTCMonth() + periodsAhead) / DAY_MS;
  }

  /** By bisection, which also works where the clocks skip midnight itself. */
  private startOf(day: number): number {
    let beforeSeconds = ((day - 1) * DAY_MS) / 1000;
    let afterSeconds = ((day + 1) * DAY_MS) / 1000;
    while (afterSeconds - beforeSeconds > 1) {
      const middle = Math.floor((beforeSeconds + afterSeconds) / 2);
      if (this.localDay(middle * 1000) < day) beforeSeconds = middle;
      else afterSeconds = middle;
    }
    return afterSeconds * 1000;
  }
}
