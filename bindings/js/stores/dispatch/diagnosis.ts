import type { ErrorKind } from '../backend.js';
import type { StoreError } from '../errors.js';
import { monotonicMs } from './store-clock.js';

const MAX_LINES_PER_MINUTE = 5;

/** Tells a store that is set up wrongly from one that is down, and new trouble from old. */
export class Diagnosis {
  /** It stands until the store answers, as a client that reconnects may only time out meanwhile. */
  mistake: StoreError | undefined;
  private hasAnswered = false;
  private readonly logged = new Set<ErrorKind>();
  private loggedMs: number[] = [];

  /** Returns the error that calls should fail with. */
  noteError(error: StoreError): StoreError {
    if (error.kind === 'setup' && this.hasAnswered) return error.as('outage');
    if (error.isMistake) this.mistake = error;
    return this.mistake ?? error;
  }

  noteAnswer(isAllWell: boolean): void {
    this.hasAnswered = true;
    this.mistake = undefined;
    if (isAllWell && this.logged.size > 0) this.logged.delete('outage');
  }

  /** True once for each outage, and once in all for each other kind of error. */
  isNews({ kind }: StoreError): boolean {
    if (this.logged.has(kind)) return false;
    const nowMs = monotonicMs();
    // A store that fails some calls and answers others starts one outage after another.
    if (nowMs - (this.loggedMs.at(-MAX_LINES_PER_MINUTE) ?? -Infinity) < 60_000) return false;
    this.loggedMs = [...this.loggedMs, nowMs].slice(-MAX_LINES_PER_MINUTE);
    this.logged.add(kind);
    return true;
  }
}
