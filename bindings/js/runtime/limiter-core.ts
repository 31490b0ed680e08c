import * as loader from '#wasm/limiter';
import { processWide } from './shared.js';
import { MAX_BYTES_PER_CHAR, TEXT_BYTES, Wasm } from './wasm.js';

/** See bindings/wasm/limiter.cpp, journal.cpp and net.cpp. */
interface LimiterExports {
  createStore(maxBytes: number): number;
  destroyStore(store: number): void;
  setMaxBytes(store: number, maxBytes: number): void;
  shapeId(textBytes: number): number;
  tableFor(store: number, shapeId: number, algorithm: number): number;
  createShortcut(store: number): number;
  destroyShortcut(shortcut: number): void;
  consumeFunction(algorithm: number): number;
  apply(store: number, action: number, stepCount: number): number;
  sweepAndMeasure(store: number): number;
  keyCount(table: number): number;
  evictionCount(table: number): number;
  snapshot(store: number): number;
  restore(store: number): number;

  digestKey(keyBytes: number): number;
  encodeCall(action: number, stepCount: number): number;
  replay(address: number, idBytes: number, allBytes: number): number;
  checkpoint(): number;
  decidingRule(stepCount: number): number;

  createCidrSet(): number;
  destroyCidrSet(set: number): void;
  addCidr(set: number, textBytes: number): number;
  sealCidrSet(set: number): void;
  identifyClient(
    socketEnd: number,
    chainEnd: number,
    hops: number,
    proxies: number,
    isRfc7239: number,
    ipv6Prefix: number,
    exempt: number,
    deny: number,
  ): number;
}

/** What `consumeFunction` points to. */
export type ConsumeFunction = (
  shortcut: number,
  keyBytes: number,
  nowMs: number,
  cost: number,
  limit: number,
  capacity: number,
) => number;

export type LimiterWasm = Wasm<LimiterExports>;

let instance: LimiterWasm | undefined;

export function limiterWasm(): LimiterWasm {
  instance ??= processWide('limiter', () => new Wasm<LimiterExports>(loader));
  return instance;
}

// These three mirror src/limiter/step.hpp.
export enum Algorithm {
  SlidingWindow,
  FixedWindow,
  TokenBucket,
  Concurrency,
  Calendar,
}

export enum Action {
  Consume,
  Reserve,
  ReservePatiently,
  Peek,
  Settle,
  RollBack,
  Reset,
  Block,
}

export enum Outcome {
  Ok,
  Limited,
  Blocked,
  NeverFits,
}

// These two mirror bindings/wasm/steps.hpp.
export enum StepField {
  Place,
  KeyEnd,
  Algorithm,
  DryRun,
  WindowMs,
  Limit,
  Capacity,
  BlockMs,
  Cost,
  BoundariesMs,
  Reserved = 12,
  Verdict,
  Count = 19,
}

export enum VerdictField {
  Outcome,
  Remaining,
  RetryAfterMs,
  ResetMs,
  MarkMs,
  Generation,
  Count,
}

export const MAX_RULES = 16;

export const fieldsOf = (stepIndex: number): number => 1 + stepIndex * StepField.Count;

/** Returns where the key ends in the text area. */
export function writeKey(wasm: LimiterWasm, key: string, start: number): number {
  const end = wasm.writeText(key, start);
  if (end >= 0) return end;
  throw keyLengthError(key);
}

const keyLengthError = (key: string) =>
  new RangeError(
    `key is too long: the keys of one call may have ${TEXT_BYTES} bytes; got ${key.length} characters`,
  );

export function checkKeyLength(key: string): void {
  if (key.length * MAX_BYTES_PER_CHAR > TEXT_BYTES) writeKey(limiterWasm(), key, 0);
}

export function shapeId(shape: string): number {
  const wasm = limiterWasm();
  return wasm.exports.shapeId(wasm.writeText(shape, 0));
}
