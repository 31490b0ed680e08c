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
