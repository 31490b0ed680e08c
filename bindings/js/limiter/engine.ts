import { type Action, CONSISTENCY_NAMES, Consistency, Max } from '../runtime/constants.js';
import { limiterWasm } from '../runtime/limiter-core.js';
import type { MaybePromise } from '../runtime/maybe-async.js';
import { type InstanceSettings, mustBe, oneOf, optional } from '../runtime/options.js';
import type { WaitUntil } from '../runtime/wait-until.js';
import type { Amounts } from './call.js';
import { parseDuration } from './duration.js';
import type { Rule } from './rules.js';
import type { Step } from './step.js';
import type { TopQuery } from './top-keys.js';
import type { Decision, Keys, LimiterOptions, TopKey } from './types.js';
import type { Verdict } from './verdict.js';

/** Turns a decision into a method's result. It is a callback, to save chaining another promise. */
export type Conclude<Result> = (decision: Decision, verdicts: readonly Verdict[]) => Result;

export interface MemoryUse {
  readonly memoryBytes: number;
  /** One entry for each shape, indexed by `Rule.index`. */
  readonly tables: readonly { keys: number; evictions: number }[];
}

export interface TopKeyCounter {
  add(decision: Decision, keys: Keys<string>, costs: Amounts): void;
  list(query: TopQuery): MaybePromise<TopKey[]>;
}

/** Where a limiter's calls are decided: in this process, or on a store. */
export interface Engine {
  request<Result>(
    action: Action,
    steps: readonly Step[],
    conclude: Conclude<Result>,
  ): MaybePromise<Result>;
  /**
   * Corrects reserved charges to their real costs. A rule without a cost keeps what it reserved.
   */
  settle(charges: readonly Verdict[], costs: Amounts): MaybePromise<void>;
  /**
   * Runs an operator's command, such as a block. It fails if the store fails, despite
   * `onStoreError`.
   */
  command(action: Action, steps: readonly Step[]): MaybePromise<Verdict[]>;
  topKeys(): TopKeyCounter;
  flush?(): Promise<void>;
  measure(): MemoryUse;
  dispose(): void;
}

export interface StoreSettings extends InstanceSettings {
  readonly name: string;
  readonly timeoutMs: number;
  readonly consistency: Consistency;
  readonly waitUntil: WaitUntil | undefined;
  readonly policy: 'local' | 'allow' | 'deny';
  readonly onError: ((error: Error) => void) | undefined;
}

/**
 * Shares a limiter's counts between processes. To write your own, see `createStore` in
 * `tidegate/store`.
 */
export interface Store {
  /** Only the limiter calls this. It is not a stable interface. */
  openEngine(rules: readonly Rule[], settings: StoreSettings): Engine;
}

export const STORE_OPTIONS = [
  'store',
  'timeout',
  'onStoreError',
  'onError',
  'consistency',
  'waitUntil',
];
const MAX_TIMEOUT_MS = 600_000;

export function checkIsStore(store: Store, alternative = ''): void {
  if (typeof store?.openEngine === 'function') return;
  throw mustBe(
    'store',
    `${alternative}from a function such as redisStore, postgresStore or createStore`,
    store,
  );
}

/**
 * Validates the store options and opens the store's engine. Returns `undefined` without a store.
 */
export function openStore(
  options: LimiterOptions<string>,
  rules: readonly Rule[],
  instance: InstanceSettings,
): Engine | undefined {
  const {
    store,
    name,
    timeout = '1s',
    onStoreError = 'local',
    onError,
    consistency = 'exact',
  } = options;
  const settings = {
    timeoutMs: Math.min(parseDuration('timeout', timeout), MAX_TIMEOUT_MS),
    consistency: CONSISTENCY_NAMES.indexOf(oneOf('consistency', consistency, CONSISTENCY_NAMES)),
    waitUntil: optional('waitUntil', options.waitUntil, 'function'),
    policy: oneOf('onStoreError', onStoreError, ['local', 'allow', 'deny']),
    onError: optional('onError', onError, 'function'),
  };
  if (store === undefined && settings.consistency !== Consistency.Exact) {
    throw mustBe('store', `given with consistency '${consistency}'`, store);
  }
  if (store === undefined || store === 'memory') return undefined;
  checkIsStore(store, "'memory', or ");
  if (name === undefined) throw mustBe('name', 'given with a store, whose keys it prefixes', name);
  return store.openEngine(rules, { ...instance, ...settings, name });
}

export const disposedError = () => new Error('This limiter has been disposed');

export const tooManyRulesError = () =>
  new RangeError(`Out of memory, or more than ${Max.Shapes} different rules under one name`);

/** Caps a C++ store, which must know whether its strikes are only those of dry runs. */
export function limitMemory(
  store: number,
  rules: readonly Rule[],
  settings: InstanceSettings,
): void {
  const wasm = limiterWasm();
  for (const { lockoutsMs, dryRun } of rules) {
    if (lockoutsMs.length > 0) wasm.exports.noteStrikes(store, dryRun ? 1 : 0);
  }
  wasm.refresh(wasm.exports.setMaxBytes(store, settings.maxMemoryBytes));
}

export function logEviction({ name, maxMemoryBytes }: InstanceSettings): void {
  console.warn(
    `tidegate: ${name ? `limiter "${name}"` : 'a limiter'} has filled its maxMemory of ` +
      `${maxMemoryBytes} bytes, and is evicting the keys that have used the least. ` +
      'They may exceed their limit. Blocked keys go last. Raise maxMemory; stats().evictions counts them.',
  );
}
