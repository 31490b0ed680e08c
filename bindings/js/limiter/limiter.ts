import { Action, Min, Reason } from '../runtime/constants.js';
import { type MaybePromise, notify, then } from '../runtime/maybe-async.js';
import {
  bytesOf,
  checkNames,
  INSTANCE_OPTIONS,
  instanceSettings,
  mustBe,
  optional,
  wholeNumber,
} from '../runtime/options.js';
import {
  type Amounts,
  amountFor,
  CALL_OPTIONS,
  CallParser,
  type GivenOptions,
  isConcurrency,
  keyText,
} from './call.js';
import { uncounted } from './decision.js';
import { parseDuration } from './duration.js';
import { type Conclude, disposedError, type Engine, openStore, STORE_OPTIONS } from './engine.js';
import { KeyOperations } from './key-operations.js';
import { MemoryEngine } from './memory-engine.js';
import { OBSERVERS, type Observers, observersNamed, REQUEST, WANTS_REQUEST } from './observers.js';
import { distinctBy, parseRules, policyOf, RULE_OPTIONS, type Rule } from './rules.js';
import { isPlainRule, type Shortcut } from './shortcut.js';
import { isAlwaysRefused, Step } from './step.js';
import { Tally } from './tally.js';
import { parseTopQuery } from './top-keys.js';
import type {
  Decision,
  Inspection,
  Keys,
  Limiter,
  LimiterOptions,
  LimiterStats,
  OptionalFlags,
  OptionalNames,
  Policy,
  Reservation,
  StoreOption,
  TopKey,
} from './types.js';
import type { Verdict } from './verdict.js';
import { WaitQueue } from './wait-queue.js';

export const LIMITER_OPTIONS = [
  ...RULE_OPTIONS,
  ...INSTANCE_OPTIONS,
  ...STORE_OPTIONS,
  'rules',
  'plans',
  'track',
  'onDecision',
  'maxWaiting',
];
const WAIT_OPTIONS = [...CALL_OPTIONS, 'signal', 'timeout', 'priority'];

/** With a store, a rule has two tables. */
const MIN_BYTES_PER_RULE = 2 * Min.TableBytes;

type Key = Keys<string>;
type Options = GivenOptions & { readonly [REQUEST]?: unknown };
type WaitOptions = Options & { signal?: AbortSignal; timeout?: unknown; priority?: number };

class RuleLimiter {
  readonly name: string | undefined;
  readonly policies: readonly Policy[];
  readonly store: StoreOption;
  readonly [OBSERVERS]: Observers;
  readonly [WANTS_REQUEST]: boolean;
  isDisposed = false;
  private readonly parser: CallParser;
  private readonly memory: MemoryEngine;
  private readonly engine: Engine;
  private readonly tally: Tally;
  private readonly queue: WaitQueue;
  private readonly operations: KeyOperations;
  private readonly observers: Observers;
  private readonly onDecision: LimiterOptions<string>['onDecision'];
  private readonly tracks: boolean;
  private readonly hasHooks: boolean;
  private readonly maxMemoryBytes: number;
  private readonly hasHolds: boolean;
  /** Set only for an in-process limiter with one plain rule, which can use the fastest path. */
  private readonly onlyRule: Rule | undefined;
  private shortcut: Shortcut | undefined;

  constructor(options: LimiterOptions<string>) {
    checkNames(options, LIMITER_OPTIONS);
    const rules = parseRules({ ...options });
    const settings = instanceSettings(options);
    const minBytes = distinctBy('index', rules).length * MIN_BYTES_PER_RULE;
    wholeNumber('maxMemory', settings.maxMemoryBytes, minBytes);
    const shared = openStore(options, rules, settings);
    this.name = settings.name;
    this.policies = rules.map(policyOf);
    this.store = options.store;
    this.parser = new CallParser(rules);
    this.memory = new MemoryEngine(rules, settings);
    this.engine = shared ?? this.memory;
    this.tally = new Tally(rules);
    this.onDecision = optional('onDecision', options.onDecision, 'function');
    this.tracks = optional('track', options.track, 'boolean') === true;
    this[WANTS_REQUEST] = this.onDecision !== undefined;
    this.hasHooks = this.tracks || this.onDecision !== undefined;
    this[OBSERVERS] = this.observers = observersNamed(settings.name);
    this.maxMemoryBytes = settings.maxMemoryBytes;
    this.hasHolds = rules.some(isConcurrency);
    this.onlyRule = !shared && rules.length === 1 && isPlainRule(rules[0]) ? rules[0] : undefined;
    this.queue = new WaitQueue({
      scope: settings.name && `${shared ? 'store' : 'process'} ${settings.name}`,
      maxSize: wholeNumber('maxWaiting', options.maxWaiting ?? 10_000),
      hasHolds: this.hasHolds,
    });
    this.operations = new KeyOperations(
      rules,
      this.parser,
      this.engine,
      this.queue,
      settings.clock,
    );
  }

  consume(key: Key, options?: Options): MaybePromise<Decision> {
    const rule = this.onlyRule;
    if (rule === undefined || this.hasHolds || typeof key === 'object') {
      return this.consumeSeveral(key, options);
    }
    const decision =
      options === undefined
        ? this.openShortcut().consume(keyText(key), 1, rule.limit)
        : this.consumeWith(rule, key, options);
    return decision ? this.report(decision, key, options) : this.consumeInSteps(key, options);
  }

  private consumeWith(rule: Rule, key: Key, options: Options): Decision | undefined {
    const limit = this.shortcutLimit(rule, options);
    const cost = this.parser.onlyAmount('cost', options.cost) ?? 1;
    return limit === Infinity ? undefined : this.openShortcut().consume(keyText(key), cost, limit);
  }

  /** The call's limit, or Infinity if its options need the general path. */
  private shortcutLimit(rule: Rule, options: Options): number {
    checkNames(options, CALL_OPTIONS);
    if (options.plan !== undefined || options.anchor !== undefined) return Infinity;
    return this.parser.onlyAmount('limit', options.limit) ?? rule.limit;
  }

  private consumeSeveral(key: Key, options?: Options): MaybePromise<Decision> {
    const isPlain =
      this.engine === this.memory &&
      !this.hasHolds &&
      (typeof key === 'string' || typeof key === 'number') &&
      options?.cost === undefined &&
      options?.limit === undefined;
    const decision = isPlain && this.consumeAll(keyText(key), options);
    return decision ? this.report(decision, key, options) : this.consumeInSteps(key, options);
  }

  private consumeAll(key: string, options: Options | undefined): Decision | undefined {
    if (options !== undefined) checkNames(options, CALL_OPTIONS);
    const rules = this.parser.rulesOf(options);
    const { plan, siblings } = rules[0];
    const shortcut = plan === undefined ? this.openShortcut() : this.memory.shortcutFor(siblings);
    return shortcut.consumeAll(key, rules);
  }

  private consumeInSteps(key: Key, options?: Options): MaybePromise<Decision> {
    const steps = this.stepsOf(key, options, CALL_OPTIONS);
    if (this.hasHolds && steps.some(({ rule }) => isConcurrency(rule))) {
      throw new TypeError('consume cannot release a concurrency hold: use reserve, then settle');
    }
    return this.request(Action.Consume, steps, options, (decision) =>
      this.report(decision, key, options),
    );
  }

  reserve(key: Key, options?: Options): MaybePromise<Reservation> {
    const rule = this.onlyRule;
    const reservation = rule && typeof key !== 'object' && this.reserveOnly(rule, key, options);
    if (reservation) return this.report(reservation, key, options);
    const steps = this.stepsOf(key, options, CALL_OPTIONS);
    return this.request(Action.Reserve, steps, options, (decision, verdicts) =>
      this.report(this.reservationOf(decision, verdicts), key, options),
    );
  }

  private reserveOnly(rule: Rule, key: Key, options?: Options): Reservation | undefined {
    const limit = options === undefined ? rule.limit : this.shortcutLimit(rule, options);
    if (limit === Infinity) return undefined;
    const reserved = this.parser.onlyAmount('cost', options?.cost) ?? 1;
    const text = keyText(key);
    const shortcut = this.openShortcut();
    const reservation = shortcut.reserve(text, reserved, limit) as Reservation | undefined;
    if (reservation === undefined) return undefined;
    const { markMs, generation } = shortcut;
    let isOpen = reservation.reason === 'ok';
    const settle = (given: unknown) => {
      const cost = this.parser.onlyAmount('cost', given) ?? reserved;
      if (!isOpen || this.isDisposed) return;
      if (!shortcut.settle(text, cost, limit, reserved, markMs, generation)) {
        this.memory.settle(
          [{ step: new Step(rule, text, reserved, limit), markMs, generation }],
          cost,
        );
      }
      isOpen = false;
      if (!this.queue.isIdle) this.queue.wake([new Step(rule, text, cost, limit)]);
    };
    reservation.settle = settle;
    reservation.cancel = () => settle(0);
    if (this.hasHolds) reservation.releaseSlots = reservation.cancel;
    return reservation;
  }

  peek(key: Key, options?: Options): MaybePromise<Decision> {
    const steps = this.stepsOf(key, options, CALL_OPTIONS);
    return this.request(Action.Peek, steps, options, (decision) => decision);
  }

  async wait(key: Key, options?: WaitOptions): Promise<Reservation> {
    const steps = this.stepsOf(key, options, WAIT_OPTIONS);
    const { signal, timeout, priority = 0 } = options ?? {};
    if (signal !== undefined && typeof signal?.addEventListener !== 'function') {
      throw mustBe('signal', 'an AbortSignal', signal);
    }
    if (!Number.isFinite(priority)) throw mustBe('priority', 'a finite number', priority);
    const timeoutMs = timeout === undefined ? undefined : parseDuration('timeout', timeout, 0);
    const ask = (action: Action, conclude: Conclude<Reservation>) => {
      this.checkIsAlive();
      return this.request(action, steps, options, conclude);
    };
    const attempt = () =>
      ask(Action.ReservePatiently, (decision, verdicts) => this.reservationOf(decision, verdicts));
    const giveUp = (aheadMs: number) =>
      ask(Action.Peek, (decision) => this.reservationOf(refusedInQueue(decision, aheadMs), []));
    // A call that can never fit is refused at once, without joining the queue.
    const refusal = steps.some(isAlwaysRefused) ? await giveUp(0) : undefined;
    const reservation =
      refusal?.retryAfterMs === null
        ? refusal
        : await this.queue.join({ steps, signal, timeoutMs, priority, attempt, giveUp });
    return this.report(reservation, key, options);
  }

  inspect(key: Key, options?: Options): MaybePromise<Inspection> {
    return this.operations.inspect(key, options);
  }

  reset(key: Key): MaybePromise<void> {
    return this.operations.reset(key);
  }

  block(key: Key, until: unknown): MaybePromise<void> {
    return this.operations.block(key, until);
  }

  unblock(key: Key): MaybePromise<boolean> {
    return this.operations.unblock(key);
  }

  override(key: Key, change: unknown): MaybePromise<void> {
    return this.operations.override(key, change);
  }

  top(options?: unknown): MaybePromise<TopKey[]> {
    const query = parseTopQuery(options);
    if (!this.tracks) throw new TypeError('top needs the option track: true in createLimiter');
    this.checkIsAlive();
    return this.engine.topKeys().list(query);
  }

  flush(): MaybePromise<void> {
    return this.engine.flush?.();
  }

  stats(): LimiterStats {
    const { memoryBytes, tables } = this.engine.measure();
    const { maxMemoryBytes } = this;
    return { ...this.tally.summary(tables), waiting: this.queue.size, memoryBytes, maxMemoryBytes };
  }

  snapshot(): Uint8Array<ArrayBuffer> {
    return this.inProcess('snapshot').snapshot();
  }

  restore(snapshot: Uint8Array): void {
    this.inProcess('restore').restore(bytesOf('The snapshot', snapshot));
    this.queue.wakeAll();
  }

  dispose(): void {
    this.isDisposed = true;
    this.shortcut = undefined;
    this.engine.dispose();
    this.queue.wakeAll(disposedError());
  }

  [Symbol.dispose](): void {
    this.dispose();
  }

  private openShortcut(): Shortcut {
    this.shortcut ??= this.memory.shortcutFor(this.parser.rulesOf(undefined));
    return this.shortcut;
  }

  private inProcess(method: string): MemoryEngine {
    if (this.engine === this.memory) return this.memory;
    throw new TypeError(`${method} is for limiters in process: a store keeps its own data`);
  }

  private checkIsAlive(): void {
    if (this.isDisposed) throw disposedError();
  }

  private stepsOf(key: Key, options: Options | undefined, known: readonly string[]): Step[] {
    if (options !== undefined) checkNames(options, known);
    this.checkIsAlive();
    return this.parser.request(key, options);
  }

  private request<Result>(
    action: Action,
    steps: readonly Step[],
    options: Options | undefined,
    conclude: Conclude<Result>,
  ): MaybePromise<Result> {
    if (steps.length > 0) return this.engine.request(action, steps, conclude);
    return this.asResult(conclude(uncounted(this.parser.rulesOf(options)[0]), []));
  }

  /** Wraps the value in a promise if there is a store, whose methods are always asynchronous. */
  private asResult<Value>(value: MaybePromise<Value>): MaybePromise<Value> {
    return this.engine === this.memory ? value : Promise.resolve(value);
  }

  private report<Made extends Decision>(decision: Made, key: Key, options?: Options): Made {
    this.tally.count(decision);
    this.observers.counts?.add(decision);
    if (this.hasHooks) this.runHooks(decision, key, options);
    return decision;
  }

  private runHooks(decision: Decision, key: Key, options: Options | undefined): void {
    const costs = options?.cost as Amounts;
    if (this.tracks && !this.isDisposed) this.engine.topKeys().add(decision, key, costs);
    if (this.onDecision === undefined) return;
    const costOf = ({ rule }: { rule: string }) => amountFor(rule, costs) ?? 1;
    const cost =
      this.parser.names.length === 1
        ? costOf(decision)
        : Object.fromEntries((decision.rules ?? [decision]).map((one) => [one.rule, costOf(one)]));
    const context = { name: this.name, cost, request: options?.[REQUEST] };
    notify('onDecision', this.onDecision, decision, key, context);
  }

  /** Adds `settle` and `cancel` to a decision, which makes it a reservation. */
  private reservationOf(decision: Decision, verdicts: readonly Verdict[]): Reservation {
    let open = decision.allowed ? verdicts : [];
    const close = (costs: Amounts, kept: readonly Verdict[] = []) => {
      const closed = kept.length === 0 ? open : open.filter((one) => !kept.includes(one));
      const done = this.settle(closed, costs);
      open = kept;
      return this.asResult(done);
    };
    const reservation = decision as Reservation;
    reservation.settle = (cost) => close(this.parser.amounts('cost', cost));
    reservation.cancel = () => close(0);
    if (this.hasHolds) reservation.releaseSlots = () => close(undefined, open.filter(isRateCharge));
    return reservation;
  }

  private settle(verdicts: readonly Verdict[], costs: Amounts): MaybePromise<void> {
    // A dry-run rule that would have refused was not charged.
    const charges = verdicts.every(isCharged) ? verdicts : verdicts.filter(isCharged);
    if (charges.length === 0) return;
    const done = this.engine.settle(charges, costs);
    if (this.queue.isIdle && done === undefined) return;
    return then(done, () => this.queue.wake(verdicts.map(({ step }) => step)));
  }
}

const isRateCharge = ({ step }: Verdict) => !isConcurrency(step.rule);
const isCharged = (verdict: Verdict) => verdict.reason === Reason.Ok;

/**
 * Turns an allowed decision into a refusal, for a call that has others ahead of it in the queue.
 */
function refusedInQueue(decision: Decision, aheadMs: number): Decision {
  if (!decision.allowed) return decision;
  return { ...decision, allowed: false, reason: 'limited', retryAfterMs: Math.max(aheadMs, 1) };
}

/**
 * Creates a limiter. Its methods are synchronous, or return promises when `store` is a shared
 * store.
 *
 * ```ts
 * const limiter = createLimiter({ limit: 5, window: '60s' });
 * if (!limiter.consume(userId).allowed) refuse();
 * ```
 */
export function createLimiter<
  Name extends string = 'default',
  Where extends StoreOption = undefined,
  Plan extends string = never,
  Flags = unknown,
>(
  options: LimiterOptions<Name, Where, Plan> & OptionalFlags<Flags>,
): Limiter<Name, Where, Plan, OptionalNames<Name, Plan, Flags>> {
  return new RuleLimiter(options as LimiterOptions<string>) as never;
}
