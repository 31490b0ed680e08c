import { createLimiter, LIMITER_OPTIONS } from '../limiter/limiter.js';
import type {
  Amounts,
  CallOptions,
  Key,
  Limiter,
  LimiterOptions,
  StoreOption,
} from '../limiter/types.js';
import type { MaybePromise } from '../runtime/maybe-async.js';
import { checkNames, mustBe, optional } from '../runtime/options.js';
import type { HeaderStyle } from './headers.js';
import { CLIENT_OPTIONS, type ClientOptions } from './trust.js';

export interface RequestOptions<
  Name extends string,
  Incoming,
  Outgoing,
  Plan extends string = never,
> extends ClientOptions {
  /**
   * Returns a request's key, plan, cost and limit in one lookup, in place of `key`, `cost` and
   * `limitFor`. It is required if the limiter has plans.
   */
  resolve?: (
    request: Incoming,
    client: string | null,
  ) => MaybePromise<Resolved<NoInfer<Name>, NoInfer<Plan>> | null | undefined>;
  /**
   * Returns the key to count a request under. The default is `client`: the normalised address,
   * which is `null` if the address is malformed.
   */
  key?: (request: Incoming, client: string | null) => MaybePromise<KeyResult<NoInfer<Name>>>;
  /** Returns the units to charge for a request. Default: 1 for each rule. */
  cost?: (request: Incoming) => MaybePromise<Amounts<NoInfer<Name>> | undefined>;
  /** Returns the limit for this request, such as that of its user's tier. */
  limitFor?: (request: Incoming) => MaybePromise<Amounts<NoInfer<Name>> | undefined>;
  /** Return true to let a request through without counting it. */
  skip?: (request: Incoming) => MaybePromise<boolean>;
  /** Return false to refund the request's charge, for example after a successful login. */
  countIf?: (response: Outgoing) => MaybePromise<boolean>;
  /**
   * Returns the peer's address, in place of the socket's. It also gets the handler's other
   * arguments.
   */
  // biome-ignore lint/suspicious/noExplicitAny: each host passes its own
  address?: (request: Incoming, ...rest: any[]) => MaybePromise<string | null | undefined>;
  /** Leaves the charge open, for the handler to settle or cancel through `rateLimitOf`. */
  reserve?: boolean;
  /** Which rate limit headers to send, or `false` for none. Default: `'ietf'`. */
  headers?: HeaderStyle;
}

/** A missing key is answered with 400. */
type KeyResult<Name extends string> = Key | { [Rule in Name]?: Key | null } | null | undefined;

export type Resolved<Name extends string, Plan extends string> = CallOptions<Name> & {
  /** Without this property, the key is the client's address. */
  key?: KeyResult<Name>;
} & ([Plan] extends [never]
    ? { plan?: undefined }
    : string extends Plan
      ? { plan?: string }
      : { plan: Plan });

export type LimiterSource<Name extends string, Plan extends string = never> =
  | (LimiterOptions<Name, StoreOption, Plan> & { limiter?: undefined })
  | { limiter: Limiter<Name, StoreOption, Plan>; store?: 'memory' };

export type GateOptions<Incoming, Outgoing> = RequestOptions<string, Incoming, Outgoing> &
  LimiterSource<string> & { onLimited?: unknown };

export const REPLACED_BY_RESOLVE = ['key', 'cost', 'limitFor'] as const;
const HOOKS = [
  ...REPLACED_BY_RESOLVE,
  'resolve',
  'skip',
  'countIf',
  'address',
  'onLimited',
] as const;
export const GATE_OPTIONS = [
  ...CLIENT_OPTIONS,
  ...HOOKS,
  'reserve',
  'headers',
  'limiter',
  ...LIMITER_OPTIONS,
];

export function checkGateOptions(options: GateOptions<never, never>): void {
  checkNames(options, GATE_OPTIONS);
  for (const hook of HOOKS) optional(hook, options[hook], 'function');
  const replaced = options.resolve && REPLACED_BY_RESOLVE.find((hook) => options[hook]);
  if (replaced) throw mustBe(replaced, 'left out when resolve is given', options[replaced]);
  optional('reserve', options.reserve, 'boolean');
}

export function limiterOf(options: LimiterSource<string>): Limiter<string, StoreOption> {
  const given = Object.entries(options).filter(([name]) => LIMITER_OPTIONS.includes(name));
  const { limiter } = options;
  if (limiter === undefined)
    return createLimiter(Object.fromEntries(given) as LimiterOptions<string>);
  if (!Array.isArray(limiter?.policies)) throw mustBe('limiter', 'from createLimiter', limiter);
  const stray = given.find(
    ([name, value]) => value !== undefined && !(name === 'store' && value === 'memory'),
  );
  if (stray) throw mustBe(stray[0], 'given to createLimiter when limiter is passed', stray[1]);
  return limiter;
}
