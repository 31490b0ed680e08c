import type { StoreSettings } from '../limiter/engine.js';
import type { Rule } from '../limiter/rules.js';
import { horizonMs, type Step } from '../limiter/step.js';
import { Action, Max } from '../runtime/constants.js';
import { notify } from '../runtime/maybe-async.js';
import { hostWaitUntil } from '../runtime/wait-until.js';
import { CallEncoder } from './call-encoder.js';
import { Call, type Purpose, type Sender } from './dispatch/call.js';
import type { Dispatcher } from './dispatch/dispatcher.js';
import type { StoreError } from './errors.js';
import { KnownKeys } from './known-keys.js';

type OnEnd = (call: Call) => void;

const isExcess = ({ cost, ticket }: Step) => cost > (ticket?.step.cost ?? 0);

/** The TTL that a call needs for its key, if that may exceed the limiter's horizon; otherwise 0. */
function lifetimeMsOf(action: Action, steps: readonly Step[]): number {
  const isLong =
    action === Action.Block ||
    action === Action.Override ||
    action === Action.Lease ||
    (action === Action.Settle && steps.some(isExcess));
  if (!isLong) return 0;
  return Math.max(...steps.map(horizonMs)) + (action === Action.Lease ? Max.LeaseMs : 0);
}

/** Connects one set of rules to one store: sends their calls, and caches the store's replies. */
export class Connection implements Sender {
  readonly known: KnownKeys;
  readonly encoder: CallEncoder;
  /** The calls that no caller waits for. */
  readonly backgroundCalls = new Set<Promise<Call>>();
  private readonly reported = new WeakSet<StoreError>();

  constructor(
    rules: readonly Rule[],
    public settings: StoreSettings,
    readonly dispatcher: Dispatcher,
  ) {
    this.known = new KnownKeys(rules, settings, dispatcher);
    this.encoder = new CallEncoder(rules);
  }

  send(
    action: Action,
    purpose: Purpose,
    steps: readonly Step[],
    clockMs: number | undefined,
  ): Promise<Call> {
    return new Promise((resolve) => this.submit(action, purpose, steps, clockMs, resolve));
  }

  sendInBackground(
    action: Action,
    purpose: Purpose,
    steps: readonly Step[],
    onEnd: OnEnd,
  ): Promise<Call> {
    const clockMs = this.known.readOwnClock();
    return this.runInBackground((end) => this.submit(action, purpose, steps, clockMs, end), onEnd);
  }

  /** Tracks a call that no caller awaits. `submit` must create it with `end` as its callback. */
  runInBackground(submit: (end: OnEnd) => void, onEnd: OnEnd = () => {}): Promise<Call> {
    const ended = new Promise<Call>((resolve) =>
      submit((call) => {
        notify('a background call', onEnd, call);
        resolve(call);
      }),
    );
    this.backgroundCalls.add(ended);
    this.keepAlive(ended.then(() => this.backgroundCalls.delete(ended)));
    return ended;
  }

  keepAlive(work: Promise<unknown>): void {
    const waitUntil = this.settings.waitUntil ?? hostWaitUntil();
    try {
      waitUntil?.(work);
    } catch {
      // `waitUntil` throws outside a request, such as in a timer. The next call resumes the work.
    }
  }

  report(error: StoreError): void {
    const { onError, name } = this.settings;
    if (onError === undefined) {
      if (!this.dispatcher.diagnosis.shouldLog(error)) return;
      console.error(`tidegate: limiter "${name}" is degraded. ${error.message}`);
    } else if (!this.reported.has(error)) {
      // All calls of a batch fail with the same error, which is reported only once.
      this.reported.add(error);
      notify('onError', onError, error);
    }
  }

  private submit(
    action: Action,
    purpose: Purpose,
    steps: readonly Step[],
    clockMs: number | undefined,
    onEnd: OnEnd,
  ): void {
    // Send a consume as a reservation: any call may need a rollback, and only those support one.
    const sent = action === Action.Consume ? Action.Reserve : action;
    const call = new Call(this, sent, purpose, steps, clockMs, onEnd);
    call.lifetimeMs = lifetimeMsOf(action, steps);
    this.dispatcher.submit(call);
  }
}
