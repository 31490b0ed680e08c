import {
  disposedError,
  logEviction,
  type MemoryUse,
  type StoreSettings,
  tooManyRulesError,
} from '../limiter/engine.js';
import type { Rule } from '../limiter/rules.js';
import { type Step, writeSteps } from '../limiter/step.js';
import { readVerdicts, type Verdict } from '../limiter/verdict.js';
import { type Action, HeadField, Layout, Max } from '../runtime/constants.js';
import { allocated, checked } from '../runtime/faults.js';
import { type Lease, lease } from '../runtime/lifetime.js';
import { limiterWasm, shapeId, writeKey } from '../runtime/limiter-core.js';
import { readClock } from '../runtime/options.js';
import type { Call } from './dispatch/call.js';
import type { Dispatcher } from './dispatch/dispatcher.js';
import { monotonicMs, type StoreClock } from './dispatch/store-clock.js';

/** A function of its own, as the lease must not refer to its owner. */
function leaseTable(owner: object, { name, clock, maxMemoryBytes }: StoreSettings): Lease {
  const wasm = limiterWasm();
  const create = () => {
    wasm.seedHash();
    return allocated(wasm.refresh(wasm.exports.createKnownKeys(maxMemoryBytes)));
  };
  const label = `known keys on ${clock ? 'a given' : 'the monotonic'} clock:${name}`;
  return lease(owner, label, create, wasm.exports.destroyKnownKeys);
}

/**
 * What this instance knows of the keys on a store; see src/limiter/known_keys.hpp. It runs on the
 * limiter's `clock` if there is one, and otherwise on a clock that is never set.
 */
export class KnownKeys {
  private readonly wasm = limiterWasm();
  private readonly held: Lease;
  /** By the index of the rule. Nothing if there was no room for them, or after `dispose`. */
  private tables: number[] | undefined;
  private isDisposed = false;

  constructor(
    private readonly rules: readonly Rule[],
    private readonly settings: StoreSettings,
    private readonly dispatcher: Dispatcher,
  ) {
    const { wasm } = this;
    const { exports } = wasm;
    this.held = leaseTable(this, settings);
    const { address } = this.held;
    const tables = rules.map(({ shape, algorithm, windowMs }) =>
      wasm.refresh(exports.knownTablesFor(address, shapeId(shape), algorithm, windowMs)),
    );
    this.tables = tables.includes(0) ? undefined : tables;
    wasm.refresh(exports.setMaxBytes(exports.memoryOf(address), settings.maxMemoryBytes));
  }

  /** The time that a call carries. Without a `clock` it has none, as the store's counts. */
  readOwnClock(): number | undefined {
    const { clock } = this.settings;
    return clock && Math.floor(readClock(clock));
  }

  /** Takes in the latest replay, whose last call this was. `nowMs` is monotonic. */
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

  /** The verdicts for steps on one key, if the store has just refused it `minCount` times. */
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

  /** Decides a request, or amends earlier decisions of this kind, in the store's place. */
  applyFallback(action: Action, steps: readonly Step[]): Verdict[] {
    const { wasm } = this;
    this.write(steps, this.readClock());
    const result = wasm.exports.applyFallback(this.held.address, action, steps.length);
    const hasEvicted = checked(wasm.refresh(result)) !== 0;
    const verdicts = this.verdicts(steps, true);
    // Only now, as what was evicted makes no difference while the store answers.
    if (hasEvicted) logEviction(this.settings);
    return verdicts;
  }

  /** Lets an amendment that has not reached the store hold here meanwhile. */
  amendStored(action: Action, steps: readonly Step[]): void {
    const { wasm } = this;
    const shiftMs = this.write(steps, this.readClock());
    checked(
      wasm.refresh(wasm.exports.amendStored(this.held.address, action, steps.length, shiftMs)),
    );
  }

  get isOpen(): boolean {
    return this.tables !== undefined;
  }

  measure(): MemoryUse {
    const { exports } = this.wasm;
    this.write([], this.readClock());
    return {
      memoryBytes: exports.sweepAndMeasure(exports.memoryOf(this.held.address)),
      tables: this.rules.map(({ index }) => ({
        keys: exports.knownKeyCount(this.openTables()[index]),
        evictions: exports.knownEvictionCount(this.openTables()[index]),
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

  /** Returns what leads from the store's clock to the table's. */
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

  private verdicts(steps: readonly Step[], isFallback: boolean): Verdict[] {
    return readVerdicts(steps, this.wasm.numbers, Layout.VerdictsAt, isFallback);
  }
}
