import { monotonicMs } from './store-clock.js';

const ROUND_MS = 150;
const MAX_WAIT_MS = 120_000;

/**
 * Paces the probes of limiters that get no calls any more. A client that retries a request keeps
 * the process alive meanwhile, so probes that overlapped would keep it from ever exiting. They
 * therefore start together, in rounds, and a round waits for the one before to end.
 */
class IdleProbes {
  private round = { startMs: -Infinity, unsettledCount: 0 };

  /** A probe may never settle, so the wait for it is no longer than the idle time before it. */
  mayStart(nowMs: number, idleMs: number): boolean {
    const sinceMs = nowMs - this.round.startMs;
    if (sinceMs < ROUND_MS) return true;
    const patienceMs = Math.min(idleMs - sinceMs, MAX_WAIT_MS);
    if (this.round.unsettledCount > 0 && sinceMs < patienceMs) return false;
    this.round = { startMs: nowMs, unsettledCount: 0 };
    return true;
  }

  track(probe: Promise<unknown>): void {
    const { round } = this;
    if (monotonicMs() - round.startMs >= ROUND_MS) return;
    round.unsettledCount++;
    probe.then(() => round.unsettledCount--);
  }
}

export const idleProbes = /* @__PURE__ */ new IdleProbes();
