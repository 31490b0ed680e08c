/// <reference lib="esnext.disposable" preserve="true" />
import type { InstanceOptions } from '../runtime/options.js';
import type { Duration } from './duration.js';
import type { Store } from './engine.js';

export type AlgorithmName = 'sliding-window' | 'fixed-window' | 'token-bucket' | 'concurrency';

interface CommonRuleOptions {
  /** Units allowed per window: a whole number from 0 to 2^53 - 1, or `Infinity` to only count. */
  limit: number;
  /**
   * Locks the key out for at least this long after a refusal. With a list, each repeated lockout
   * uses the next length.
   */
  blockFor?: Duration | readonly Duration[];
  /** Makes the rule count and report, but never refuse. */
  dryRun?: boolean;
  /** Leaves the rule out of a call whose key for it is `null` or `undefined`. */
  optional?: boolean;
}

interface WindowRuleOptions extends CommonRuleOptions {
  /**
   * The period that `limit` applies to. For `'concurrency'`, it is how long an unreleased hold
   * lasts.
   */
  window: Duration;
  /** Default: `'sliding-window'`. */
  algorithm?: AlgorithmName;
  /** A token bucket's size. Default: `limit`. */
  burst?: number;
  calendar?: undefined;
  timeZone?: undefined;
}

interface CalendarRuleOptions extends CommonRuleOptions {
  /** The count starts again at local midnight, or at the call's `anchor`; weeks start on Monday. */
  calendar: 'day' | 'week' | 'month';
  /** An IANA time zone, such as `'Europe/Paris'`. Default: `'UTC'`. */
  timeZone?: string;
  window?: undefined;
}

export type RuleOptions = WindowRuleOptions | CalendarRuleOptions;

export type StoreOption = Store | 'memory' | undefined;

export interface LimiterSettings<Name extends string, Where extends StoreOption>
  extends InstanceOptions {
  /** A shared store makes the limit exact across machines, and the methods asynchronous. */
  store?: Where;
  /**
   * How a store is used. `'exact'` (default) asks the store for each decision. `'leased'` spends
   * allowance that was taken from the store in advance. `'eventual'` decides locally and charges
   * the store afterwards, so it may exceed the limit slightly.
   */
  consistency?: 'exact' | 'leased' | 'eventual';
  /**
   * Keeps background work alive on a serverless host. Pass it if the host's own is not detected.
   */
  waitUntil?: (work: Promise<unknown>) => unknown;
  /** How long to wait for the store. Default: `'1s'`. */
  timeout?: Duration;
  /**
   * What happens when the store fails. `'local'` (default) falls back to the counts that this
   * process knows. `'allow'` and `'deny'` give that answer instead. A key that overloads its store
   * is always refused, and a dry run never refuses.
   */
  onStoreError?: 'local' | 'allow' | 'deny';
  /** Called for each store failure. Without it, an outage is logged once. */
  onError?: (error: Error) => void;
  /** Called with each decision of `consume`, `reserve` and `wait`. */
  onDecision?: (
    decision: Decision<NoInfer<Name>>,
    key: Keys<NoInfer<Name>>,
    context: DecisionContext<NoInfer<Name>>,
  ) => void;
  /**
   * Records the most active keys in plain text, for `top`. With a store, they are saved there too.
   */
  track?: boolean;
  /** How many `wait` calls may be queued at once. Default: 10,000. */
  maxWaiting?: number;
}

export interface DecisionContext<Name extends string = string> {
  /** The limiter's name. */
  name: string | undefined;
  /** The call's cost: a number if the limiter has one rule, otherwise numbers by rule name. */
  cost: number | Partial<Record<Name, number>>;
  /** For a call made by an HTTP adapter, the request as its `key` function receives it. */
  // biome-ignore lint/suspicious/noExplicitAny: each framework has its own
  request: any;
}

export type RuleSet<Name extends string, Plan extends string = never> =
  | (RuleOptions & { rules?: undefined; plans?: undefined })
  | { rules: Record<Name, RuleOptions>; limit?: undefined; plans?: undefined }
  | {
      /** Rule sets by name. Rules with the same name, algorithm and window share their count. */
      plans: { [P in Plan]: { [Rule in Name]?: RuleOptions } };
      limit?: undefined;
      rules?: undefined;
    };

export type LimiterOptions<
  Name extends string = 'default',
  Where extends StoreOption = StoreOption,
  Plan extends string = never,
> = RuleSet<Name, Plan> & LimiterSettings<Name, Where>;

/** Lets the compiler infer each rule's `optional`. */
export type OptionalFlags<Flags> = {
  rules?: { [Rule in keyof Flags]: { optional?: Flags[Rule] & boolean } };
};

/**
 * The rules whose key may be omitted. With plans that depends on the plan, so it allows any rule.
 */
export type OptionalNames<Name extends string, Plan, Flags> = [Plan] extends [never]
  ? { [Rule in Name & keyof Flags]: Flags[Rule] extends true ? Rule : never }[Name & keyof Flags]
  : Name;

export type Key = string | number;
/** One key for all rules, or a key for each. */
export type Keys<Name extends string, Optional extends string = never> =
  Key | (Record<Exclude<Name, Optional>, Key> & { [Rule in Optional]?: Key | null });
/** One key for all rules, or keys for some of them. */
export type SomeKeys<Name extends string> = Key | Partial<Record<Name, Key>>;

/** Numbers by rule name. A limiter with one rule also accepts a plain number. */
export type Amounts<Name extends string, All = Name> =
  | Partial<Record<Name, number>>
  | (Name extends unknown ? ([All] extends [Name] ? number : never) : never);

export interface CallOptions<Name extends string = 'default'> {
  /** The units to charge. Default: 1 for each rule. */
  cost?: Amounts<Name>;
  /** Replaces the rule's limit for this call. The key's usage so far still counts. */
  limit?: Amounts<Name>;
  /** Calendar periods start on this date's day and time, such as a customer's billing date. */
  anchor?: Date | null;
}

/** A call's options. If the limiter has plans, they must include `plan`. */
export type WithPlan<Options, Plan extends string> = [Plan] extends [never]
  ? [options?: Options]
  : string extends Plan
    ? [options?: Options & { plan?: string }]
    : [options: Options & { plan: Plan }];

export interface WaitOptions<Name extends string = 'default'> extends CallOptions<Name> {
  /** Aborting it rejects the wait with the signal's reason. */
  signal?: AbortSignal;
  /** The longest time to wait. After that, the call resolves to a refusal. */
  timeout?: Duration;
  /** A higher priority goes first, and equal priorities keep their order. Default: 0. */
  priority?: number;
}

export interface Override<Name extends string = 'default'> {
  /** Takes precedence over the rule's limit and the call's `limit`, in every plan. */
  limit: Amounts<Name>;
  /** How long the override lasts. */
  for: Duration;
}

export interface RuleUsage {
  /** The units used, which may exceed the limit. */
  used: number;
  limit: number;
  remaining: number;
  resetMs: number;
}

export interface Inspection<Name extends string = string> {
  rules: Record<Name, RuleUsage>;
  /** The time left of a block or a lockout, or 0 if there is none. */
  blockedMs: number;
  override: { limit: Partial<Record<Name, number>>; leftMs: number } | null;
}

export interface TopOptions {
  /** Whether to rank keys by refused calls or by units used. Default: `'refused'`. */
  by?: 'refused' | 'used';
  /** How many keys to return, up to 100. Default: 10. */
  count?: number;
}

export interface TopKey {
  key: string;
  /** Refused calls, or units used. This estimate may be too low, but is never too high. */
  count: number;
}

export type Reason = 'ok' | 'limited' | 'blocked' | 'never-fits' | 'store-failure';

/** The status of one rule after a call. */
export interface RuleStatus<Name extends string = string> {
  reason: Reason;
  rule: Name;
  limit: number;
  remaining: number;
  /**
   * The shortest wait after which the same call would pass: 0 if allowed, `null` if it never can.
   */
  retryAfterMs: number | null;
  /** The wait until the rule's whole allowance is back. */
  resetMs: number;
  /** Present for a dry-run rule. */
  dryRun?: true;
}

/**
 * The result of a call. Its figures come from the rule that refused, or else from the rule that is
 * closest to refusing.
 */
export interface Decision<Name extends string = string> extends RuleStatus<Name> {
  allowed: boolean;
  /** True when the store could not decide, so that `onStoreError` applied. */
  degraded: boolean;
  /** Each rule's own status, when there are several. A rule that was left out has none. */
  rules?: RuleStatus<Name>[];
  /** Present when the limiter has plans. */
  plan?: string;
}

/** A plain value for an in-process limiter, and a promise for a limiter with a shared store. */
export type Result<Where extends StoreOption, Value> = Where extends 'memory' | undefined
  ? Value
  : Promise<Value>;

/**
 * A decision whose charge can still be corrected. Only the first call of `settle` or `cancel` has
 * an effect, and either one releases concurrency holds.
 */
export interface Reservation<Name extends string = string, Where extends StoreOption = StoreOption>
  extends Decision<Name> {
  /**
   * Replaces the reserved cost with the real one. A rule that `cost` omits keeps what it reserved.
   */
  settle(cost?: Amounts<Name>): Result<Where, void>;
  /** Refunds the charge. */
  cancel(): Result<Where, void>;
  /** @internal Releases the concurrency holds, if there are any, and leaves other charges open. */
  releaseSlots?(): Result<Where, void>;
}

export interface RuleStats {
  /** Calls that this rule was charged for. */
  allowed: number;
  /** Calls that this rule refused, or in a dry run would have. */
  refused: number;
  /** Keys held in this process. */
  keys: number;
  /** Live keys dropped to stay within `maxMemory`. */
  evictions: number;
}

/**
 * A limiter's counters in this process. The totals count each call once, however many rules it has.
 */
export interface LimiterStats<Name extends string = string> extends RuleStats {
  /** Decisions that the store could not make. */
  degraded: number;
  /** Calls of `wait` that are queued now. */
  waiting: number;
  memoryBytes: number;
  maxMemoryBytes: number;
  rules: Record<Name, RuleStats>;
}

/** A read-only description of one rule. */
export interface Policy<Name extends string = string> {
  readonly name: Name;
  readonly algorithm: AlgorithmName | 'calendar';
  readonly limit: number;
  /** The window's length. A calendar month is reported as 30 days. */
  readonly windowMs: number;
  /** Present for a dry-run rule. */
  readonly dryRun?: true;
  readonly optional?: true;
  readonly burst?: number;
  /** With plans, there is a policy for each rule of each plan. */
  readonly plan?: string;
}

/** A limiter with any rules, plans and store. */
export type AnyLimiter = Limiter<string, StoreOption, string, string>;

export interface Limiter<
  Name extends string = 'default',
  Where extends StoreOption = undefined,
  Plan extends string = never,
  Optional extends string = never,
> extends Disposable {
  readonly name: string | undefined;
  readonly policies: readonly Policy<Name>[];
  readonly store: Where;
  /** Charges all rules or none. A refusal charges nothing, and is returned rather than thrown. */
  consume(
    key: Keys<Name, Optional>,
    ...options: WithPlan<CallOptions<Name>, Plan>
  ): Result<Where, Decision<Name>>;
  /**
   * Like `consume`, but the cost can be corrected or refunded afterwards.
   *
   * ```ts
   * const reservation = await limiter.reserve(userId, { cost: estimate });
   * if (reservation.allowed) await reservation.settle(await doWork());
   * ```
   */
  reserve(
    key: Keys<Name, Optional>,
    ...options: WithPlan<CallOptions<Name>, Plan>
  ): Result<Where, Reservation<Name, Where>>;
  /** Tells whether the call would pass now, without charging anything. */
  peek(
    key: Keys<Name, Optional>,
    ...options: WithPlan<CallOptions<Name>, Plan>
  ): Result<Where, Decision<Name>>;
  /**
   * Waits until the call fits, then reserves. Calls are served by priority, then in order of
   * arrival.
   */
  wait(
    key: Keys<Name, Optional>,
    ...options: WithPlan<WaitOptions<Name>, Plan>
  ): Promise<Reservation<Name, Where>>;
  /** Returns a key's usage, block and override, without changing anything. */
  inspect(
    key: SomeKeys<Name>,
    ...options: WithPlan<Omit<CallOptions<Name>, 'cost'>, Plan>
  ): Result<Where, Inspection<Name>>;
  /** Clears a key's usage and blocks, in all rules or in those named. An override is kept. */
  reset(key: SomeKeys<Name>): Result<Where, void>;
  /** Blocks a key for at least a duration or until a date, in all rules or in those named. */
  block(key: SomeKeys<Name>, until: Duration | Date): Result<Where, void>;
  /** Ends a key's blocks and lockouts, and keeps its usage. Returns whether it was blocked. */
  unblock(key: SomeKeys<Name>): Result<Where, boolean>;
  /**
   * Gives one key temporary limits, replacing any earlier override. `null` removes the override.
   */
  override(key: SomeKeys<Name>, change: Override<Name> | null): Result<Where, void>;
  /**
   * Lists the most refused or most active keys of the last 5 to 10 minutes. Needs `track: true`.
   */
  top(options?: TopOptions): Result<Where, TopKey[]>;
  /** Sends unsent charges to the store, and returns unspent leases. Rejects if the store fails. */
  flush(): Result<Where, void>;
  /** Returns the counts of decisions and keys, and the memory in use, in this process. */
  stats(): LimiterStats<Name>;
  /**
   * Serialises the in-process state. The bytes include the hash's secret key, so keep them private.
   */
  snapshot(): Uint8Array<ArrayBuffer>;
  /** Replaces the in-process state. An unreadable snapshot throws and changes nothing. */
  restore(snapshot: Uint8Array | ArrayBuffer): void;
  /** Frees the memory now, rather than when the limiter is garbage collected. */
  dispose(): void;
}
