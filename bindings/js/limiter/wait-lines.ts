import { processWide } from '../runtime/shared.js';

/** A call's spot in a line. A line is a ring in order of arrival, so leaving it costs nothing. */
class Spot {
  before: Spot = this;
  after: Spot = this;

  constructor(readonly waiter: Waiter) {}
}

/** Where a process's waiting calls stand, whichever limiter or copy of this module they came by. */
export interface WaitLines {
  /** The first spot in each line. A place is one rule's count for one key. */
  readonly firstByPlace: Map<string, Spot>;
  arrivals: number;
}

export const waitLines = (): WaitLines =>
  processWide('wait lines', () => ({ firstByPlace: new Map(), arrivals: 0 }));

const FIRST_CLAIM_MS = 25;
const CLAIM_GROWTH = 4;

/**
 * A call that waits. It stands in the line of the place that is stopping it, so that a long wait
 * for one key does not hold up the calls that share another.
 */
export class Waiter {
  /** When it last went to sleep. */
  seenMs = Date.now();
  private readonly arrival: number;
  private readonly spots = new Map<string, Spot>();
  private waitMs = 0;
  /**
   * The longest wait through which it keeps its other spots too. This grows with each line that
   * it joins, or calls that need only one of its keys could overtake it on each in turn for ever.
   */
  private claimMs = FIRST_CLAIM_MS;
  private isRoused = false;
  private resume: (() => void) | undefined;

  constructor(
    private readonly lines: WaitLines,
    /** Its limiter's calls that are in some line. */
    private readonly company: Set<Waiter>,
  ) {
    this.arrival = ++lines.arrivals;
  }

  /** What is left of the wait that it was last told of. */
  get leftMs(): number {
    return Math.max(this.waitMs - (Date.now() - this.seenMs), 0);
  }

  /** The first in a place's line, if that came before this call. */
  aheadAt(place: string): Waiter | undefined {
    const first = this.lines.firstByPlace.get(place)?.waiter;
    return first && first.arrival < this.arrival ? first : undefined;
  }

  /** `waitMs` is unknown while others are ahead of it. */
  standAt(place: string, waitMs: number | undefined): void {
    this.waitMs = waitMs ?? 0;
    if (waitMs === undefined || waitMs > this.claimMs) {
      for (const other of this.spots.keys()) if (other !== place) this.leaveLine(other);
    }
    if (!this.spots.has(place)) this.joinLine(place);
    this.company.add(this);
  }

  leave(): void {
    for (const place of this.spots.keys()) this.leaveLine(place);
    this.company.delete(this);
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

  private joinLine(place: string): void {
    const { firstByPlace } = this.lines;
    const spot = new Spot(this);
    let { before } = firstByPlace.get(place) ?? spot;
    if (this.aheadAt(place)) while (before.waiter.arrival > this.arrival) before = before.before;
    else firstByPlace.set(place, spot);
    spot.before = before;
    spot.after = before.after;
    spot.after.before = spot;
    before.after = spot;
    this.spots.set(place, spot);
    this.claimMs *= CLAIM_GROWTH;
  }

  private leaveLine(place: string): void {
    const { firstByPlace } = this.lines;
    const spot = this.spots.get(place) as Spot;
    const { before, after } = spot;
    before.after = after;
    after.before = before;
    this.spots.delete(place);
    if (after === spot) {
      firstByPlace.delete(place);
    } else if (firstByPlace.get(place) === spot) {
      firstByPlace.set(place, after);
      after.waiter.rouse();
    }
  }
}
