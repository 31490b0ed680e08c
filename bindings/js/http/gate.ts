import { createLimiter, LIMITER_OPTIONS } from '../limiter/limiter.js';
import type {
  Amounts,
  Decision,
  Keys,
  Limiter,
  LimiterOptions,
  Reservation,
  StoreOption,
} from '../limiter/types.js';
import { Standing } from '../runtime/constants.js';
import { logHookFailure, type MaybePromise, then } from '../runtime/maybe-async.js';
import { checkNames, mustBe, optional } from '../runtime/options.js';
import { detectPlatform } from '../runtime/platform.js';
import {
  CLIENT_OPTIONS,
  ClientFinder,
  type ClientOptions,
  type RequestReader,
} from './client-address.js';
import { type HeaderList, type HeaderStyle, HeaderWriter } from './headers.js';
import { DENIED, INVALID_ADDRESS, MISSING_KEY, type Refusal, refusalOf } from './refusals.js';

export interface RequestOptions<Name extends string, Incoming, Outgoing> extends ClientOptions {
  /** Default: `client`, which is the normalised address, or `null` where that is unknown. */
  key?: (request: Incoming, client: string | null) => MaybePromise<KeyResult<NoInfer<Name>>>;
  cost?: (request: Incoming) => MaybePromise<Amounts<NoInfer<Name>> | undefined>;
  /** The limit for this request, such as that of its user's tier. */
  limitFor?: (request: Incoming) => MaybePromise<Amounts<NoInfer<Name>> | undefined>;
  /** True lets a request through uncounted. */
  skip?: (request: Incoming) => MaybePromise<boolean>;
  /** False gives the charge back. */
  countIf?: (response: Outgoing) => MaybePromise<boolean>;
  /** Default: `'ietf'`. */
  headers?: HeaderStyle;
}

/** A missing key is answered with 400. */
type KeyResult<Name extends string> =
  Keys<Name> | Record<Name, string | number | null | undefined> | null | undefined;

export type LimiterSource<Name extends string> =
  | (LimiterOptions<Name> & { limiter?: undefined })
  | { limiter: Limiter<Name, StoreOption>; store?: 'memory' };

type GateOptions<Incoming, Outgoing> = RequestOptions<string, Incoming, Outgoing> &
  LimiterSource<string> & { onLimited?: unknown };

const HOOKS = ['key', 'cost', 'limitFor', 'skip', 'countIf', 'onLimited'] as const;
export const GATE_OPTIONS = [...CLIENT_OPTIONS, ...HOOKS, 'headers', 'limiter', ...LIMITER_OPTIONS];

/** What an adapter does with a request. */
export interface Passage {
  readonly headers: HeaderList;
  readonly refusal?: Refusal;
  /** The decision behind a 429, which `onLimited` may answer instead. */
  readonly limited?: Decision;
  /** To be given to `finish`. */
  readonly hold?: Reservation;
}

const FREE: Passage = { headers: [] };

const refused = (refusal: Refusal): Passage => ({ headers: [], refusal });

function limiterOf(options: LimiterSource<string>): Limiter<string, StoreOption> {
  const given = Object.entries(options).filter(([name]) => LIMITER_OPTIONS.includes(name));
  const { limiter } = options;
  if (limiter === undefined)
    return createLimiter(Object.fromEntries(given) as LimiterOptions<string>);
  if (!Array.isArray(limiter?.policies)) throw mustBe('limiter', 'from createLimiter', limiter);
  const stray = given.find(([, value]) => value !== undefined && value !== 'memory');
  if (stray) throw mustBe(stray[0], 'given to createLimiter when limiter is passed', stray[1]);
  return limiter;
}

const isMissing = (key: unknown) => key === null || key === undefined || key === '';

/** The HTTP logic that all adapters share. */
export class Gate<Incoming, Outgoing> {
  /** Whether a hold lasts until the response has been sent. */
  readonly holdsToEnd: boolean;
  private readonly limiter: Limiter<string, StoreOption>;
  private readonly finder: ClientFinder;
  private readonly headerWriter: HeaderWriter;
  private readonly options: GateOptions<Incoming, Outgoing>;

  constructor(
    options: GateOptions<Incoming, Outgoing>,
    private readonly reader: RequestReader<Incoming>,
  ) {
    checkNames(options, GATE_OPTIONS);
    for (const hook of HOOKS) optional(hook, options[hook], 'function');
    this.options = { ...options };
    this.limiter = limiterOf(options);
    this.finder = new ClientFinder(options);
    this.headerWriter = new HeaderWriter(this.limiter.policies, options.headers);
    this.holdsToEnd = this.limiter.policies.some(({ algorithm }) => algorithm === 'concurrency');
    const platform = detectPlatform();
    if (platform && platform !== 'fly' && !(options.store ?? this.limiter.store)) {
      throw new TypeError(
        `store is required on ${platform}, which runs many instances that would each allow the ` +
          "whole limit. Pass a shared store, or store: 'memory' to count per instance.",
      );
    }
  }

  /** `context` is what the host passed after the request. */
  enter(request: Incoming, context: unknown): MaybePromise<Passage> {
    const { key, skip } = this.options;
    const needsAddress = !key || key.length > 1 || this.finder.hasLists;
    const client = this.finder.find(this.reader, request, context, needsAddress);
    if (client.standing === Standing.Denied) return refused(DENIED);
    if (client.standing === Standing.Exempt) return FREE;
    if (!skip) return this.identify(request, client.key);
    return then(skip(request), (skips) => (skips ? FREE : this.identify(request, client.key)));
  }

  private identify(request: Incoming, client: string | null): MaybePromise<Passage> {
    const { key } = this.options;
    // An unknown client might be a denied one.
    if (client === null && (!key || this.options.deny)) return refused(INVALID_ADDRESS);
    if (!key) return this.price(request, client as string);
    return then(key(request, client), (keys) => {
      const parts = typeof keys === 'object' && keys !== null ? Object.values(keys) : [keys];
      if (!parts.some(isMissing)) return this.price(request, keys as Keys<string>);
      return refused(MISSING_KEY);
    });
  }

  private price(request: Incoming, key: Keys<string>): MaybePromise<Passage> {
    const { cost: costOf, limitFor } = this.options;
    if (!costOf && !limitFor) return this.charge(key, undefined);
    return then(costOf?.(request), (cost) =>
      then(limitFor?.(request), (limit) => this.charge(key, { cost, limit })),
    );
  }

  private charge(key: Keys<string>, call: object | undefined): MaybePromise<Passage> {
    const holds = this.holdsToEnd || this.options.countIf !== undefined;
    const decision = holds ? this.limiter.reserve(key, call) : this.limiter.consume(key, call);
    return then(decision, this.passageOf);
  }

  private readonly passageOf = (decision: Decision): Passage => {
    const headers = this.headerWriter.write(decision);
    if (decision.allowed) {
      return { headers, hold: 'settle' in decision ? (decision as Reservation) : undefined };
    }
    const limited = decision.reason === 'store-failure' ? undefined : decision;
    return { headers, refusal: refusalOf(decision), limited };
  };

  /** Whether a response counts. It does if `countIf` fails, as a failure must not open the gate. */
  async counts(response: Outgoing): Promise<boolean> {
    const { countIf } = this.options;
    try {
      return countIf === undefined || Boolean(await countIf(response));
    } catch (error) {
      logHookFailure('countIf', error);
      return true;
    }
  }
}

/** Ends a hold. Only the first call counts. */
export function finish(hold: Reservation, isCounted: boolean): MaybePromise<void> {
  return isCounted ? hold.settle() : hold.cancel();
}
