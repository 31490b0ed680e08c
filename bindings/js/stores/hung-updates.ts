import { monotonicMs } from './dispatch/store-clock.js';

const MAX_UNSETTLED = 1024;
const SILENCE_MS = 1000;
const TRIAL_INTERVAL_MS = 100;

/**
 * Sheds load while a database hangs. An update that times out cannot be cancelled and stays queued
 * in the user's connection pool, which would otherwise collect one update for every key.
 */
export class HungUpdates {
  private unsettledCount = 0;
  private settledMs = 0;
  private startedMs = 0;

  get isIdle(): boolean {
    return this.unsettledCount === 0;
  }

  async guard<Value>(update: () => Promise<Value>): Promise<Value> {
    const nowMs = monotonicMs();
    if (this.unsettledCount === 0) this.settledMs = nowMs;
    const hangs = this.unsettledCount >= MAX_UNSETTLED && nowMs - this.settledMs >= SILENCE_MS;
    if (hangs && nowMs - this.startedMs < TRIAL_INTERVAL_MS) {
      throw new Error(
        `${this.unsettledCount} updates are still unanswered, so new ones are rejected`,
      );
    }
    this.startedMs = nowMs;
    this.unsettledCount++;
    try {
      return await update();
    } finally {
      this.unsettledCount--;
      this.settledMs = monotonicMs();
    }
  }
}
