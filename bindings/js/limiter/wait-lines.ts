import { processWide } from '../runtime/shared.js';

/** Where a process's waiting calls stand, whichever limiter or copy of this module they came by. */
export interface WaitLines {
  /** The first call in each line. A place is one rule's count for one key. */
  readonly firstByPlace: Map<string, Waiter>;
  arrivals: number;
}

export const waitLines = (): WaitLines =>
  processWide('wait lines', () => ({ firstByPlace: new Map(), arrivals: 0 }));

/**
 * A call that waits. It stands in one line at most, that of the place which is stopping it, so it
 * never holds up calls that share only another of its keys.
 */
export class Waiter {
  /** What it was last told to wait. */
  retryAfterMs = 0;
  /** When it last went to sleep. */
  seenMs = Date.now();
  private readonly arrival: number;
  private place: string | undefined;
  /** A line is a ring in order of arrival, so that a call can leave it at no cost. */
  private before: Waiter = this;
  private after: Waiter = this;
  private isRoused = false;
  private resume: (() => void) | undefined;

  constructor(
    private readonly lines: WaitLines,
    /** Its limiter's calls that are in some line. */
    private readonly company: Set<Waiter>,
  ) {
    this.arrival = ++lines.arrivals;
  }

  /** The first in a place's line, if that came before this call. */
  aheadAt(place: string): Waiter | undefined {
    const first = this.lines.firstByPlace.get(place);
    return first && first.arrival < this.arrival ? first : undefined;
  }

  standAt(place: string): void {
    if (place === this.place) return;
    this.leave();
    const { firstByPlace } = this.lines;
    let before = (firstByPlace.get(place) ?? this).before;
    if (this.aheadAt(place)) while (before.arrival > this.arrival) before = before.before;
    else firstByPlace.set(place, this);
    this.before = before;
    this.after = before.after;
    this.after.before = this;
    before.after = this;
    this.place = place;
    this.company.add(this);
  }

  leave(): void {
    const { place, before, after } = this;
    if (place === undefined) return;
    before.after = after;
    after.before = before;
    this.before = this;
    this.after = this;
    this.place = undefined;
    this.company.delete(this);
    const { firstByPlace } = this.lines;
    if (after === this) {
      firstByPlace.delete(place);
    } else if (firstByPlace.get(place) === this) {
      firstByPlace.set(place, after);
      after.rouse();
    }
  }

  /** Ends its sleep, or its next one. */
  readonly rouse = (): void => {
    this.isRoused = true;
    this.resume?.();
  };

  async sleep(longestMs: number | undefined): Promise<void> {
    this.seenMs = Date.now();
    if (!this.isRoused) {
      const timer = longestMs === undefined ? undefined : setTimeout(this.rouse, longestMs);
      await new Promise<void>((resolve) => {
        this.resume = resolve;
      });
      clearTimeout(timer);
    }
    this.isRoused = false;
  }
}
