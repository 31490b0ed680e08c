import type { ErrorKind } from '../backend.js';
import { StoreError } from '../errors.js';

/** Tells a store that is set up wrongly from one that is down, and new trouble from old. */
export class Diagnosis {
  /** It stands until the store answers, as a client that reconnects may only time out meanwhile. */
  mistake: StoreError | undefined;
  private hasAnswered = false;
  private readonly logged = new Set<ErrorKind>();

  /** Returns the error that calls should fail with. */
  noteError(error: StoreError): StoreError {
    if (error.kind === 'setup' && this.hasAnswered) {
      return new StoreError(error.message, 'outage', { cause: error.cause });
    }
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
    const isNews = !this.logged.has(kind);
    this.logged.add(kind);
    return isNews;
  }
}
