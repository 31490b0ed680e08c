import type { Reservation } from './types.js';

/** The longest wait that a timer can hold. */
const MAX_TIMER_MS = 2 ** 31 - 1;

export interface Waiting {
  /** Tries to reserve. */
  attempt(): Reservation | Promise<Reservation>;
  /** The refusal for a call whose time is up before its first turn. */
  giveUp(aheadMs: number): Reservation | Promise<Reservation>;
  signal: AbortSignal | undefined;
  timeoutMs: number | undefined;
}

/** The calls that wait on one key, in order. A call starts its turn when it is first in the set. */
interface Line {
  turns: Set<() => void>;
  /** What the first call was last told to wait. */
  aheadMs: number;
}

/** Gives waiting calls their turns, first come first served for each key. */
export class WaitQueue {
  size = 0;
  private readonly lines = new Map<string, Line>();
  /** The wake-up calls of those first in line, by the keys whose release may let them in. */
  private readonly sleepers = new Map<string, Set<() => void>>();

  /** `pollMs` bounds a sleep where allowance can come back without `wake` being called. */
  constructor(
    private readonly maxSize: number,
    private readonly pollMs: number,
  ) {}

  async join(keys: readonly string[], waiting: Waiting): Promise<Reservation> {
    const { signal, timeoutMs } = waiting;
    signal?.throwIfAborted();
    if (this.size >= this.maxSize) {
      throw new RangeError(`Too many calls are waiting: maxWaiting is ${this.maxSize}`);
    }
    const lineName = JSON.stringify(keys);
    const line = this.lines.get(lineName) ?? { turns: new Set(), aheadMs: 0 };
    let resume = () => {};
    let isRoused = false;
    let isTimeUp = timeoutMs === 0;
    const rouse = () => {
      isRoused = true;
      resume();
    };
    const isFirst = () => line.turns.values().next().value === rouse;
    const timeUp = () => {
      isTimeUp = true;
      rouse();
    };
    const deadline = timeoutMs ? setTimeout(timeUp, Math.min(timeoutMs, MAX_TIMER_MS)) : undefined;
    signal?.addEventListener('abort', rouse);
    this.lines.set(lineName, line);
    line.turns.add(rouse);
    this.size++;
    try {
      for (; ; signal?.throwIfAborted()) {
        isRoused = false;
        let retry: ReturnType<typeof setTimeout> | undefined;
        if (isFirst()) {
          this.listen(keys, rouse);
          const reservation = await waiting.attempt();
          if (signal?.aborted) await reservation.cancel();
          else if (isFinal(reservation) || isTimeUp) return reservation;
          line.aheadMs = reservation.retryAfterMs ?? 0;
          retry = setTimeout(rouse, Math.min(line.aheadMs, this.pollMs, MAX_TIMER_MS));
        } else if (isTimeUp) {
          return await waiting.giveUp(line.aheadMs);
        }
        if (!isRoused) await new Promise<void>((resolve) => (resume = resolve));
        clearTimeout(retry);
      }
    } finally {
      clearTimeout(deadline);
      signal?.removeEventListener('abort', rouse);
      this.stopListening(keys, rouse);
      this.size--;
      const wasFirst = isFirst();
      line.turns.delete(rouse);
      if (line.turns.size === 0) this.lines.delete(lineName);
      else if (wasFirst) line.turns.values().next().value?.();
    }
  }

  /** Lets those first in line try again: all of them, or those that wait on this key. */
  wake(key?: string): void {
    const groups = key === undefined ? this.sleepers.values() : [this.sleepers.get(key) ?? []];
    for (const group of groups) for (const rouse of group) rouse();
  }

  private listen(keys: readonly string[], rouse: () => void): void {
    for (const key of keys)
      this.sleepers.set(key, (this.sleepers.get(key) ?? new Set()).add(rouse));
  }

  private stopListening(keys: readonly string[], rouse: () => void): void {
    for (const key of keys) {
      const group = this.sleepers.get(key);
      if (group?.delete(rouse) && group.size === 0) this.sleepers.delete(key);
    }
  }
}

const isFinal = ({ allowed, retryAfterMs }: Reservation) => allowed || retryAfterMs === null;
