/** A place where the calls of many processes are put in one order. */
export interface Store {
  /** For the limiter's use, and no stable interface. */
  openLimiter(settings: ConnectionSettings): Connection;
}

export interface ConnectionSettings {
  readonly name: string;
  readonly timeoutMs: number;
  /** The longest that an ordinary call can matter. */
  readonly horizonMs: number;
}

export interface Connection {
  /** Calls one of the job's two methods, once, later, and within the timeout. */
  submit(job: Job): void;
}

/** One call on one key. */
export interface Job {
  readonly key: string;
  /** Encoded by `encodeCall`. */
  readonly call: string;
  readonly stepCount: number;
  /** The verdicts start at `at`, and must be read at once. */
  resolve(verdicts: Float64Array, at: number): void;
  reject(error: StoreError): void;
}

/**
 * - `outage`: the store as a whole failed.
 * - `key`: only this key's record is unusable.
 * - `overload`: this key gets more calls than its owner can take.
 */
export type FailureScope = 'outage' | 'key' | 'overload';

export class StoreError extends Error {
  override name = 'StoreError';

  constructor(
    message: string,
    readonly scope: FailureScope,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

/** Reports a result, a failure or a timeout, whichever comes first, and nothing after it. */
export function withinTimeout<Value>(
  storeName: string,
  timeoutMs: number,
  start: () => PromiseLike<Value>,
  succeed: (value: Value) => void,
  fail: (error: StoreError) => void,
): void {
  let isOver = false;
  const finish = <Result>(report: (result: Result) => void, result: Result) => {
    if (isOver) return;
    isOver = true;
    clearTimeout(timer);
    report(result);
  };
  const failWith = (cause: unknown) => {
    const message = `${storeName} failed: ${(cause as Error | undefined)?.message ?? cause}`;
    finish(
      fail,
      cause instanceof StoreError ? cause : new StoreError(message, 'outage', { cause }),
    );
  };
  const timer = setTimeout(
    () => finish(fail, new StoreError(`${storeName} did not answer in ${timeoutMs} ms`, 'outage')),
    timeoutMs,
  );
  try {
    start().then((value) => finish(succeed, value), failWith);
  } catch (error) {
    queueMicrotask(() => failWith(error));
  }
}
