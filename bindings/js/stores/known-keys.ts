import {
  disposedError,
  limitMemory,
  logEviction,
  type MemoryUse,
  type StoreSettings,
  tooManyRulesError,
} from '../limiter/engine.js';
import type { Rule } from '../limiter/rules.js';
import { Step, writeAccount, writeStep, writeSteps } from '../limiter/step.js';
import { readVerdicts, type Verdict } from '../limiter/verdict.js';
import {
  type Action,
  HeadField,
  Layout,
  Max,
  type SpendResult,
  SyncKind,
  type SyncTrigger,
} from '../runtime/constants.js';
import { allocated, checked } from '../runtime/faults.js';
import { type Handle, retain } from '../runtime/lifetime.js';
import { limiterWasm, shapeId, writeKey } from '../runtime/limiter-core.js';
import { readClock } from '../runtime/options.js';
import type { Call } from './dispatch/call.js';
import type { Dispatcher } from './dispatch/dispatcher.js';
import { monotonicMs, type StoreClock } from './dispatch/store-clock.js';

/** See `SyncRequest` in src/limiter/account.hpp. */
export interface SyncRequest {
  readonly kind: SyncKind;
  readonly units: number;
  readonly granted: number;
  readonly markMs: number;
  readonly generation: number;
}

/** This is a separate function so that the handle's closures do not keep their owner alive. */
function retainTable(owner: object, { name, clock, maxMemoryBytes }: StoreSettings): Handle {
  const wasm = limiterWasm();
  const create = () => {
    wasm.seedHash();
    return allocated(wasm.refresh(wasm.exports.createKnownKeys(maxMemoryBytes)));
  };
  const label = `known keys on ${clock ? 'a given' : 'the monotonic'} clock:${name}`;
  return retain(owner, label, create, wasm.exports.destroyKnownKeys);
}

/**
 * A local cache of the keys on a store; see src/limiter/known_keys.hpp. It runs on the limiter's
 * `clock` if there is one, and otherwise on the monotonic clock.
 */
export class KnownKeys {
  private readonly wasm = limiterWasm();
  private readonly held: Handle;
  /** Table addresses by rule index. Undefined if there was no room, or after `dispose`. */
  private tables: number[] | undefined;
  private isDisposed = false;

  constructor(
    rules: readonly Rule[],
    private readonly settings: StoreSettings,
    private readonly dispatcher: Dispatcher,
  ) {
    const { wasm } = this;
    const { exports } = wasm;
    this.held = retainTable(this, settings);
    const { address } = this.held;
    const tables: number[] = [];
    for (const { index, shape, algorithm, windowMs, dryRun } of rules) {
      tables[index] = wasm.refresh(
        exports.knownTablesFor(address, shapeId(shape), algorithm, windowMs, dryRun ? 1 : 0),
      );
    }
    this.tables = tables.includes(0) ? undefined : tables;
    limitMemory(exports.memoryOf(address), rules, settings);
  }

  /**
   * Reads the limiter's `clock`. Returns undefined without one, as the store's clock then applies.
   */
  readOwnClock(): number | undefined {
    const { clock } = this.settings;
    return clock && Math.floor(readClock(clock));
  }

  /** Caches the state from the latest replay, which ended with `call`. `nowMs` is monotonic. */
  learn(call: Call, isRefused: boolean, storeClock: StoreClock, nowMs: number): void {
    if (this.tables === undefined) return;
    const { wasm, dispatcher } = this;
    const clockMs = call.clockMs ?? nowMs;
    wasm.numbers[HeadField.ClockMs] = clockMs;
    const keyBytes = writeKey(wasm, call.key, 0);
    const shiftMs = call.clockMs === undefined ? -storeClock.offsetMs : 0;
    const { address } = this.held;
    wasm.refresh(wasm.exports.learn(address, keyBytes, shiftMs, dispatcher.id, isRefused ? 1 : 0));
    if (isRefused) dispatcher.lastRefusalMs = clockMs;
  }

  /**
   * Repeats a refusal locally, if the store has just refused this key at least `minCount` times.
   */
  repeatRefusal(
    action: Action,
    steps: readonly Step[],
    ownClockMs: number | undefined,
    minCount: number,
  ): Verdict[] | undefined {
    const { dispatcher } = this;
    if (dispatcher.lastRefusalMs === undefined) return undefined;
    const clockMs = ownClockMs ?? monotonicMs();
    if (clockMs - dispatcher.lastRefusalMs >= Max.RefusalAgeMs) {
      dispatcher.lastRefusalMs = undefined;
      return undefined;
    }
    if (this.tables === undefined || dispatcher.queues.isAmending(steps[0].key)) return undefined;
    return this.recall(action, steps, clockMs) >= minCount
      ? this.verdicts(steps, false)
      : undefined;
  }

  /** The verdicts that steps on one key would get if nothing had changed on the store. */
  lastKnown(action: Action, steps: readonly Step[]): Verdict[] {
    this.recall(action, steps, this.readClock());
    return this.verdicts(steps, false);
  }

  /** Decides a request with the fallback, or amends the fallback's earlier decisions. */
  applyFallback(action: Action, steps: readonly Step[]): Verdict[] {
    const { wasm } = this;
    this.write(steps, this.readClock());
    const result = wasm.exports.applyFallback(this.held.address, action, steps.length);
    const hasEvicted = checked(wasm.refresh(result)) !== 0;
    const verdicts = this.verdicts(steps, true);
    // Log evictions only here, because they affect no decision while the store answers.
    if (hasEvicted) logEviction(this.settings);
    return verdicts;
  }

  /** Applies an amendment to the cached state, until the amendment reaches the store. */
  amendStored(action: Action, steps: readonly Step[]): void {
    const { wasm } = this;
    const shiftMs = this.write(steps, this.readClock());
    checked(
      wasm.refresh(wasm.exports.amendStored(this.held.address, action, steps.length, shiftMs)),
    );
  }

  /** Removes and returns the fallback's charges: `granted` units, which expire within `resetMs`. */
  takeFallback(step: Step): Verdict {
    this.write([step], this.readClock());
    this.wasm.refresh(this.wasm.exports.takeFallback(this.held.address));
    return this.verdicts([step], true)[0];
  }

  /** `accounts` has an address for each step. If the call is allowed, read `verdicts` next. */
  spend(steps: readonly Step[], accounts: readonly number[], clockMs: number): SpendResult {
    const { wasm } = this;
    this.write(steps, clockMs);
    for (let index = 0; index < steps.length; index++)
      writeAccount(wasm.numbers, index, accounts[index]);
    return wasm.refresh(wasm.exports.spend(this.held.address, steps.length, this.dispatcher.id));
  }

  nextSyncRequest(trigger: SyncTrigger, step: Step, account: number): SyncRequest | undefined {
    const { wasm } = this;
    this.writeWithAccount(step, account);
    const kind = wasm.refresh(
      wasm.exports.nextSyncRequest(this.held.address, trigger, this.dispatcher.id),
    );
    if (kind === SyncKind.None) return undefined;
    const [{ remaining: units, granted, markMs, generation }] = this.verdicts([step], false);
    return { kind, units, granted, markMs, generation };
  }

  /**
   * Reports a sync request's result. `asked` is its step, and `verdict` is undefined on failure.
   */
  finishSyncRequest(
    kind: SyncKind,
    units: number,
    asked: Step,
    account: number,
    verdict: Verdict | undefined,
  ): void {
    const { rule, key } = asked;
    const { limit } = verdict?.usage ?? asked;
    const ticket = verdict && { ...verdict, step: new Step(rule, key, verdict.granted, limit) };
    this.writeWithAccount(new Step(rule, key, units, limit, verdict?.resetMs, ticket), account);
    this.wasm.refresh(this.wasm.exports.finishSyncRequest(this.held.address, kind));
  }

  /** Returns the units that the account holds, and that the store counts as spent. */
  noteDemand(step: Step, account: number): number {
    this.writeWithAccount(step, account);
    return this.wasm.refresh(this.wasm.exports.noteDemand(this.held.address));
  }

  isIdle(step: Step, account: number): boolean {
    this.writeWithAccount(step, account);
    return this.wasm.refresh(this.wasm.exports.isAccountIdle(this.held.address)) !== 0;
  }

  syncIntervalMs(rule: Rule): number {
    writeStep(this.wasm.numbers, 0, new Step(rule, '', 0, rule.limit), 0, Date.now());
    return this.wasm.exports.syncIntervalMs();
  }

  verdicts(steps: readonly Step[], isFallback: boolean): Verdict[] {
    return readVerdicts(steps, this.wasm.numbers, Layout.VerdictsAt, isFallback);
  }

  get isOpen(): boolean {
    return this.tables !== undefined;
  }

  measure(): MemoryUse {
    const { exports } = this.wasm;
    this.write([], this.readClock());
    return {
      memoryBytes: exports.sweepAndMeasure(exports.memoryOf(this.held.address)),
      tables: this.openTables().map((tables) => ({
        keys: exports.knownKeyCount(tables),
        evictions: exports.knownEvictionCount(tables),
      })),
    };
  }

  dispose(): void {
    if (!this.isDisposed) this.held.release();
    this.isDisposed = true;
    this.tables = undefined;
  }

  private readClock(): number {
    return this.readOwnClock() ?? monotonicMs();
  }

  private recall(action: Action, steps: readonly Step[], clockMs: number): number {
    const { wasm } = this;
    this.write(steps, clockMs);
    return wasm.exports.recall(this.held.address, action, steps.length, this.dispatcher.id);
  }

  /** Writes steps to Wasm. Returns the offset from the store's clock to the table's. */
  private write(steps: readonly Step[], clockMs: number): number {
    const shiftMs = this.settings.clock === undefined ? -this.dispatcher.clock.offsetMs : 0;
    writeSteps(this.wasm, steps, this.openTables(), clockMs - shiftMs, shiftMs);
    this.wasm.numbers[HeadField.ClockMs] = clockMs;
    return shiftMs;
  }

  private openTables(): number[] {
    if (this.tables !== undefined) return this.tables;
    throw this.isDisposed ? disposedError() : tooManyRulesError();
  }

  private writeWithAccount(step: Step, account: number): void {
    this.write([step], this.readClock());
    writeAccount(this.wasm.numbers, 0, account);
  }
}
