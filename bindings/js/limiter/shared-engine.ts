import { Action, checkKeyLength, Outcome, VerdictField } from '../runtime/limiter-core.js';
import { mustBe, oneOf, optional, readClock } from '../runtime/options.js';
import type { Connection, StoreError } from '../stores/store.js';
import { Breaker } from './breaker.js';
import { CallEncoder, decidingIndex } from './call-encoder.js';
import { decide, storeFailure } from './decision.js';
import { parseDuration } from './duration.js';
import type { MemoryEngine } from './memory-engine.js';
import { RefusalCache } from './refusal-cache.js';
import type { Rule } from './rules.js';
import { Step } from './step.js';
import type { Decision, LimiterOptions } from './types.js';

export const STORE_OPTIONS = ['store', 'timeout', 'onStoreError', 'onError'];

const MAX_TIMEOUT_MS = 600_000;
const PROBE_KEY = 'tidegate probe';
/** A call on several keys is answered from one key's refusals only once they are a flood, as the
 * other keys might have had a longer wait to report. */
const FLOOD_REFUSALS = 5;

export function storeSettings(options: LimiterOptions<string>) {
  const { store, name, clock, timeout = '1s', onStoreError = 'local', onError } = options;
  const settings = {
    timeoutMs: Math.min(parseDuration('timeout', timeout), MAX_TIMEOUT_MS),
    policy: oneOf('onStoreError', onStoreError, ['local', 'allow', 'deny']),
    onError: optional('onError', onError, 'function'),
  };
  if (store === undefined || store === 'memory') return undefined;
  if (typeof store?.openLimiter !== 'function') {
    throw mustBe('store', "'memory', redisStore(client) or durableObjectStore(namespace)", store);
  }
  if (name === undefined) throw mustBe('name', 'given with a store, whose keys it prefixes', name);
  return { ...settings, store, name, clock };
}

type Settings = NonNullable<ReturnType<typeof storeSettings>>;

type Done = (error?: StoreError) => void;

function horizonMs({ windowMs, blockMs, burst, limit }: Rule): number {
  return Math.max(blockMs, Math.ceil(windowMs * Math.max((burst ?? 0) / Math.max(limit, 1), 1)));
}

/** Steps by key: each group has one owner on the store, and is atomic there. */
function groupByKey(steps: readonly Step[]): (readonly Step[])[] {
  if (steps.every((step) => step.key === steps[0].key)) return [steps];
  const keys = new Set(steps.map((step) => step.key));
  return [...keys].map((key) => steps.filter((step) => step.key === key));
}

const refuses = (step: Step) => step.refuses;

/** Decides on a shared store, and stands in for it when it fails. */
export class SharedEngine {
  private readonly connection: Connection;
  private readonly encoder: CallEncoder;
  private readonly breaker: Breaker;
  private readonly refusals = new RefusalCache();

  constructor(
    rules: readonly Rule[],
    private readonly settings: Settings,
    private readonly local: MemoryEngine,
  ) {
    const { store, name, timeoutMs, onError, clock } = settings;
    const longestMs = Math.max(...rules.map(horizonMs));
    this.connection = store.openLimiter({ name, timeoutMs, horizonMs: longestMs });
    this.encoder = new CallEncoder(rules, clock !== undefined);
    this.breaker = new Breaker(name, timeoutMs, onError, () =>
      this.send(Action.Peek, [new Step(rules[0], PROBE_KEY, 0, 1)], 0, () => {}),
    );
  }

  request(action: Action, steps: readonly Step[]): Promise<Decision> {
    const nowMs = this.begin(steps);
    const groups = groupByKey(steps);
    if (groups.length > 1) return this.requestAcrossKeys(action, steps, groups, nowMs);
    if (action !== Action.Peek && this.refusals.recall(action, steps, nowMs, 1)) {
      return Promise.resolve(decide(steps, decidingIndex(steps, nowMs)));
    }
    return new Promise((resolve, reject) => {
      this.sendUnlessDown(action, steps, nowMs, (error) => {
        try {
          if (error) resolve(this.standIn(action, steps, error));
          else resolve(decide(steps, decidingIndex(steps, nowMs)));
        } catch (failure) {
          reject(failure);
        }
      });
    });
  }

  /** A settlement never fails. A reset or a block does, as its caller must know. */
  amend(action: Action, steps: readonly Step[]): Promise<void> {
    const nowMs = this.begin(steps);
    const isSettlement = action === Action.Settle;
    // So that it also holds during an outage.
    if (!isSettlement && this.settings.policy === 'local') this.local.amend(action, steps);
    return this.sendAll(action, groupByKey(steps), nowMs).then((errors) => {
      const error = errors.find(Boolean);
      if (error && !isSettlement) throw error;
    });
  }

  /** Charges each key provisionally, and undoes that if any of them refuses or fails. */
  private async requestAcrossKeys(
    action: Action,
    steps: readonly Step[],
    groups: (readonly Step[])[],
    nowMs: number,
  ): Promise<Decision> {
    const asked = action === Action.Consume ? Action.Reserve : action;
    const recall = (group: readonly Step[], minCount: number) =>
      action !== Action.Peek && this.refusals.recall(asked, group, nowMs, minCount);
    if (groups.some((group) => recall(group, FLOOD_REFUSALS))) {
      for (const group of groups) {
        if (!recall(group, 1)) for (const step of group) step.assumeUnused();
      }
      return decide(steps, decidingIndex(steps, nowMs));
    }

    const errors = await this.sendAll(asked, groups, nowMs);
    const answered = groups.filter((_, index) => !errors[index]);
    const isRefused = answered.some((group) => group.some(refuses));
    const error = errors.find((one) => one?.scope === 'overload') ?? errors.find(Boolean);
    if ((isRefused || error) && action !== Action.Peek) {
      await this.rollBack(answered.filter((group) => !group.some(refuses)).flat(), nowMs);
    }
    if (error && !isRefused) return this.standIn(action, steps, error);
    for (const group of groups) {
      if (!answered.includes(group)) for (const step of group) step.assumeUnused();
    }
    return decide(steps, decidingIndex(steps, nowMs));
  }

  private async rollBack(passed: readonly Step[], nowMs: number): Promise<void> {
    const charged = passed.filter((step) => step.outcome === Outcome.Ok && step.cost > 0);
    if (charged.length === 0) return;
    const undoing = charged.map((step) => step.settledAt(0));
    const errors = await this.sendAll(Action.RollBack, groupByKey(undoing), nowMs);
    if (errors.some(Boolean)) return;
    for (const [index, step] of charged.entries()) {
      step.remaining += step.cost;
      step.resetMs = undoing[index].resetMs;
    }
  }

  private standIn(action: Action, steps: readonly Step[], error: StoreError): Decision {
    // An overloaded key is under a flood, which must not be let through.
    const policy = error.scope === 'overload' ? 'deny' : this.settings.policy;
    if (policy !== 'local') return storeFailure(steps[0], policy === 'allow');
    const decision = this.local.request(action, steps);
    decision.degraded = true;
    return decision;
  }

  private begin(steps: readonly Step[]): number {
    for (const step of steps) checkKeyLength(step.key);
    return Math.floor(readClock(this.settings.clock));
  }

  private sendAll(action: Action, groups: (readonly Step[])[], nowMs: number) {
    const ask = (group: readonly Step[]) =>
      new Promise<StoreError | undefined>((done) =>
        this.sendUnlessDown(action, group, nowMs, done),
      );
    return Promise.all(groups.map(ask));
  }

  private sendUnlessDown(action: Action, steps: readonly Step[], nowMs: number, done: Done): void {
    const outage = this.breaker.check();
    if (outage) done(outage);
    else this.send(action, steps, nowMs, done);
  }

  private send(action: Action, steps: readonly Step[], nowMs: number, done: Done): void {
    const { key } = steps[0];
    if (action > Action.Peek) this.refusals.forget(key);
    this.connection.submit({
      key,
      call: this.encoder.encode(action, steps, nowMs),
      stepCount: steps.length,
      resolve: (verdicts, at) => {
        for (let index = 0; index < steps.length; index++) {
          steps[index].readVerdict(verdicts, at + index * VerdictField.Count);
        }
        this.breaker.succeeded();
        if (action !== Action.Peek) this.refusals.record(action, steps, nowMs);
        done();
      },
      reject: (error) => {
        this.breaker.failed(error);
        done(error);
      },
    });
  }
}
