import type { Step } from '../../limiter/step.js';
import type { Verdict } from '../../limiter/verdict.js';
import type { Action } from '../../runtime/constants.js';
import type { StoreError } from '../errors.js';
import type { StoreClock } from './store-clock.js';

const NO_VERDICTS: readonly Verdict[] = [];

/** What a call is for, which decides what happens to it when the store fails. */
export enum Purpose {
  /** A plain consume or a peek. Its receipt is short, as the fallback would seldom refuse it. */
  Request,
  /** A request or a lease. Its receipt is long, so a lost charge is undone after a long outage too. */
  Reservation,
  /** A settlement or a rollback. It is retried until the store has applied it. */
  Settlement,
  /** An operator's command, such as a reset. A failure goes to the caller, and is not retried. */
  Command,
}

/** The limiter that a call comes from. */
export interface Sender {
  readonly encoder: { encode(call: Call, storeClock: StoreClock): string };
  readonly known: {
    learn(call: Call, isRefused: boolean, storeClock: StoreClock, nowMs: number): void;
  };
  report(error: StoreError): void;
  /** Runs right after the call's journal is replayed, while that replay is still in Wasm. */
  onReplay?(): void;
}

/** The steps of one limiter call that concern one key. */
export class Call {
  /** A call ends with either verdicts or an error. */
  verdicts = NO_VERDICTS;
  error: StoreError | undefined;
  /** For a settlement: when retrying it becomes pointless, on the monotonic clock. */
  expiresMs = 0;
  /** The TTL that the call needs for its key, if that may exceed the horizon. */
  lifetimeMs = 0;

  constructor(
    readonly sender: Sender,
    readonly action: Action,
    readonly purpose: Purpose,
    readonly steps: readonly Step[],
    /** The time of the call, if its limiter has a custom `clock`. */
    readonly clockMs: number | undefined,
    private onEnd: ((call: Call) => void) | undefined,
  ) {}

  /** A call without steps is about the top keys. */
  get key(): string {
    return this.steps[0]?.key ?? '';
  }

  /** Whether nothing waits for this call's end, as with a rollback or a settlement sent again. */
  get isFollowUp(): boolean {
    return this.onEnd === undefined;
  }

  get isAmendment(): boolean {
    return this.purpose === Purpose.Settlement || this.purpose === Purpose.Command;
  }

  /** Only the first `end` has an effect, because a failed settlement may be sent again. */
  end(error?: StoreError): void {
    const { onEnd } = this;
    if (onEnd === undefined) return;
    this.onEnd = undefined;
    this.error = error;
    if (error) this.sender.report(error);
    onEnd(this);
  }
}
