import { Action, Algorithm, Outcome } from '../runtime/limiter-core.js';
import type { Step } from './step.js';

/** How stale a refusal may get, and so how late another process's refund or reset is seen. */
const MAX_AGE_MS = 1000;
const MAX_KEYS = 10_000;
/** Longer keys are rare, and would let a flood fill the memory. */
const MAX_KEY_LENGTH = 1024;

interface Refusal {
  readonly steps: readonly Step[];
  readonly madeMs: number;
  readonly endsMs: number;
  readonly mayLock: boolean;
  /** How many calls in a row the store has refused. */
  readonly count: number;
}

const mayLock = (action: Action) => action === Action.Consume || action === Action.Reserve;

/** Repeats a store's recent refusals, so that a flood does not reach it. */
export class RefusalCache {
  private readonly refusals = new Map<string, Refusal>();

  /** Takes the verdicts of steps on one key. `askedMs` is when the store was asked. */
  record(action: Action, steps: readonly Step[], askedMs: number): void {
    const { key } = steps[0];
    let lastsMs = MAX_AGE_MS;
    let isRefused = false;
    for (const step of steps) {
      if (step.outcome === Outcome.Ok) continue;
      // A hold may be released at any moment.
      lastsMs = Math.min(
        lastsMs,
        step.rule.algorithm === Algorithm.Concurrency ? 0 : step.retryAfterMs,
      );
      isRefused ||= step.refuses;
    }
    if (!isRefused || lastsMs === 0 || key.length > MAX_KEY_LENGTH) {
      this.forget(key);
      return;
    }
    if (this.refusals.size >= MAX_KEYS) this.refusals.clear();
    this.refusals.set(key, {
      steps: steps.map((step) => Object.assign(step.settledAt(step.cost), step)),
      madeMs: askedMs,
      endsMs: askedMs + lastsMs,
      mayLock: mayLock(action),
      count: (this.refusals.get(key)?.count ?? 0) + 1,
    });
  }

  /** Gives the steps their verdicts if the store has just refused the same, `minCount` times. */
  recall(action: Action, steps: readonly Step[], nowMs: number, minCount: number): boolean {
    const refusal = this.refusals.size === 0 ? undefined : this.refusals.get(steps[0].key);
    if (!refusal || nowMs < refusal.madeMs || nowMs >= refusal.endsMs) return false;
    if (refusal.count < minCount || refusal.mayLock !== mayLock(action)) return false;
    const isSame = (step: Step, index: number) => {
      const { rule, cost, limit } = refusal.steps[index];
      return step.rule === rule && step.cost === cost && step.limit === limit;
    };
    if (steps.length !== refusal.steps.length || !steps.every(isSame)) return false;

    const elapsedMs = nowMs - refusal.madeMs;
    for (const [index, step] of steps.entries()) {
      const { outcome, remaining, retryAfterMs, resetMs } = refusal.steps[index];
      const hasLocked = outcome === Outcome.Limited && refusal.mayLock && step.blockMs > 0;
      step.outcome = hasLocked ? Outcome.Blocked : outcome;
      step.remaining = remaining;
      step.retryAfterMs = Math.max(retryAfterMs - elapsedMs, 0);
      step.resetMs = Math.max(resetMs - elapsedMs, 0);
    }
    return true;
  }

  forget(key: string): void {
    if (this.refusals.size !== 0) this.refusals.delete(key);
  }
}
