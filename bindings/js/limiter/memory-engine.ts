import { Action, HeadField, Layout } from '../runtime/constants.js';
import { allocated, checked } from '../runtime/faults.js';
import { type Handle, retain } from '../runtime/lifetime.js';
import { type LimiterWasm, limiterWasm, shapeId } from '../runtime/limiter-core.js';
import { type InstanceSettings, readClock } from '../runtime/options.js';
import type { Amounts } from './call.js';
import { decide } from './decision.js';
import {
  type Conclude,
  disposedError,
  type Engine,
  limitMemory,
  logEviction,
  type MemoryUse,
  tooManyRulesError,
} from './engine.js';
import type { Rule } from './rules.js';
import { Shortcut } from './shortcut.js';
import { type Step, type Ticket, writeSteps } from './step.js';
import { TopKeys } from './top-keys.js';
import { readVerdicts, settlementsOf, type Verdict } from './verdict.js';

function retainStore(owner: object, { name, maxMemoryBytes }: InstanceSettings): Handle {
  const wasm = limiterWasm();
  const create = () => {
    wasm.seedHash();
    return allocated(wasm.refresh(wasm.exports.createStore(maxMemoryBytes)));
  };
  return retain(owner, name && `limiter:${name}`, create, wasm.exports.destroyStore);
}

/**
 * Decides calls in this process. It allocates at first use, because the hash needs a random key and
 * Workers forbid random values at module scope.
 */
export class MemoryEngine implements Engine {
  private wasm!: LimiterWasm;
  private store = 0;
  private readonly tables: number[] = [];
  private readonly shortcuts = new Map<readonly Rule[], Shortcut>();
  private top: TopKeys | undefined;
  private held: Handle | undefined;
  private isDisposed = false;
  private readonly clock: (() => number) | undefined;

  constructor(
    private readonly rules: readonly Rule[],
    private readonly settings: InstanceSettings,
  ) {
    this.clock = settings.clock;
  }

  /** The fast path for the rules of one plan, created on first use. */
  shortcutFor(rules: readonly Rule[]): Shortcut {
    if (this.store === 0) this.open();
    let shortcut = this.shortcuts.get(rules);
    if (shortcut === undefined) {
      shortcut = new Shortcut(rules, this.settings, this.store, this.tables);
      this.shortcuts.set(rules, shortcut);
    }
    return shortcut;
  }

  request<Result>(action: Action, steps: readonly Step[], conclude: Conclude<Result>): Result {
    const verdicts = this.command(action, steps);
    return conclude(decide(verdicts), verdicts);
  }

  settle(charges: readonly Ticket[], costs: Amounts): void {
    if (this.isDisposed) return;
    if (this.apply(Action.Settle, settlementsOf(charges, costs)) !== 0) logEviction(this.settings);
  }

  command(action: Action, steps: readonly Step[]): Verdict[] {
    const result = this.apply(action, steps);
    const verdicts = readVerdicts(steps, this.wasm.numbers, Layout.VerdictsAt, false);
    if (result !== 0) logEviction(this.settings);
    return verdicts;
  }

  topKeys(): TopKeys {
    this.top ??= new TopKeys(this.settings.name, this.clock);
    return this.top;
  }

  /** Returns the eviction flag, or 0. */
  private apply(action: Action, steps: readonly Step[]): number {
    const nowMs = this.begin();
    const { wasm } = this;
    writeSteps(wasm, steps, this.tables, nowMs, 0);
    return checked(wasm.refresh(wasm.exports.apply(this.store, action, steps.length)));
  }

  measure(): MemoryUse {
    this.begin();
    const { exports } = this.wasm;
    return {
      memoryBytes: exports.sweepAndMeasure(this.store),
      tables: this.tables.map((table) => ({
        keys: exports.keyCount(table),
        evictions: exports.evictionCount(table),
      })),
    };
  }

  snapshot(): Uint8Array<ArrayBuffer> {
    this.begin();
    return this.wasm.save(() => this.wasm.exports.snapshot(this.store));
  }

  restore(snapshot: Uint8Array): void {
    this.begin();
    const { wasm, store } = this;
    const result = wasm.load(() => wasm.exports.restore(store, snapshot.length), snapshot);
    if (result !== 0) logEviction(this.settings);
  }

  dispose(): void {
    if (this.isDisposed) return;
    for (const shortcut of this.shortcuts.values()) shortcut.dispose();
    this.top?.dispose();
    this.held?.release();
    this.store = 0;
    this.isDisposed = true;
  }

  /**
   * Opens the engine if needed, writes the time to the buffer shared with Wasm, and returns the
   * time.
   */
  private begin(): number {
    const nowMs = readClock(this.clock);
    if (this.store === 0) this.open();
    this.wasm.numbers[HeadField.ClockMs] = nowMs;
    return nowMs;
  }

  private open(): void {
    if (this.isDisposed) throw disposedError();
    const wasm = limiterWasm();
    this.wasm = wasm;
    this.held ??= retainStore(this, this.settings);
    const store = this.held.address;
    for (const { index, shape, algorithm, windowMs, dryRun } of this.rules) {
      const table = wasm.exports.tableFor(
        store,
        shapeId(shape),
        algorithm,
        windowMs,
        dryRun ? 1 : 0,
      );
      if (wasm.refresh(table) === 0) throw tooManyRulesError();
      this.tables[index] = table;
    }
    limitMemory(store, this.rules, this.settings);
    this.store = store;
  }
}
