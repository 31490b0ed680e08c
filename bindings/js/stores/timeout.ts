import { StoreError } from './store.js';

/** Calls `expire` after the timeout, unless the function that it returns is called first. */
type StartTimer = (expire: () => void) => () => void;

function ownTimers(timeoutMs: number): StartTimer {
  return (expire) => {
    const timer = setTimeout(expire, timeoutMs);
    return () => clearTimeout(timer);
  };
}

/** A function of its own, so that the timer's closure keeps no finished call alive. */
function startCohort(startedMs: number, timeoutMs: number) {
  const pending = new Set<() => void>();
  const expireAll = () => {
    for (const expire of pending) expire();
  };
  // If this process was too busy to read its replies, it gets one more turn to do so.
  const timer = setTimeout(() => setImmediate(expireAll), timeoutMs + 1);
  return { startedMs, pending, timer };
}

/** One timer for each millisecond, as one for each call slows a local round trip by a twentieth. */
function sharedTimers(timeoutMs: number): StartTimer {
  let latest: ReturnType<typeof startCohort> | undefined;
  return (expire) => {
    const nowMs = performance.now();
    if (latest === undefined || nowMs - latest.startedMs >= 1) {
      if (latest?.pending.size === 0) clearTimeout(latest.timer);
      latest = startCohort(nowMs, timeoutMs);
    }
    const { pending, timer } = latest;
    pending.add(expire);
    timer.ref();
    return () => pending.delete(expire) && pending.size === 0 && timer.unref();
  };
}

/** Gives a store's errors and hangs the same treatment. */
export class Timeout {
  private readonly startTimer: StartTimer;

  /** An edge runtime ends a request's timers with it, so there they must not be shared. */
  constructor(
    private readonly storeName: string,
    readonly ms: number,
    sharesTimers: boolean,
  ) {
    this.startTimer = (sharesTimers ? sharedTimers : ownTimers)(ms);
  }

  /** Reports a result, a failure or the timeout, whichever comes first, and nothing after it. */
  run<Value>(
    start: () => PromiseLike<Value>,
    succeed: (value: Value) => void,
    fail: (error: StoreError) => void,
  ): void {
    let isOver = false;
    const finish = <Result>(report: (result: Result) => void, result: Result) => {
      if (isOver) return;
      isOver = true;
      stopTimer();
      report(result);
    };
    const failWith = (cause: unknown) => {
      const message = `${this.storeName} failed: ${(cause as Error | undefined)?.message ?? cause}`;
      finish(
        fail,
        cause instanceof StoreError ? cause : new StoreError(message, 'outage', { cause }),
      );
    };
    try {
      start().then((value) => finish(succeed, value), failWith);
    } catch (error) {
      Promise.resolve(error).then(failWith);
    }
    // Only now, while the store is at work.
    const stopTimer = this.startTimer(() =>
      failWith(new StoreError(`${this.storeName} did not answer in ${this.ms} ms`, 'outage')),
    );
  }
}
