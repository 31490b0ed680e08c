import * as loader from '#wasm/limiter';
import { HeadField, Layout } from './constants.js';
import { checked } from './faults.js';
import { processWide } from './shared.js';
import { type Loader, MAX_BYTES_PER_CHAR, Wasm } from './wasm.js';

/** See bindings/wasm/limiter.cpp, shortcut.cpp, journal.cpp, known_keys.cpp, top_keys.cpp and net.cpp. */
interface LimiterExports {
  createStore(maxBytes: number): number;
  destroyStore(store: number): void;
  setMaxBytes(store: number, maxBytes: number): void;
  shapeId(textBytes: number): number;
  tableFor(
    store: number,
    shapeId: number,
    algorithm: number,
    windowMs: number,
    isDryRun: number,
  ): number;
  noteStrikes(store: number, isDryRun: number): void;
  createShortcut(store: number, ruleCount: number): number;
  updateShortcut(shortcut: number): void;
  destroyShortcut(shortcut: number): void;
  consumeFunction(algorithm: number): number;
  holdFunction(): number;
  consumeAllFunction(): number;
  apply(store: number, action: number, stepCount: number): number;
  isAlwaysRefused(): number;
  horizonMs(): number;
  sweepAndMeasure(store: number): number;
  keyCount(table: number): number;
  evictionCount(table: number): number;
  snapshot(store: number): number;
  restore(store: number, snapshotBytes: number): number;

  digestKey(keyBytes: number): number;
  encodeCall(action: number, stepCount: number): number;
  replay(
    address: number,
    journalEnd: number,
    callsEnd: number,
    idEnd: number,
    timeMs: number,
  ): number;
  checkpoint(): number;

  createKnownKeys(maxBytes: number): number;
  destroyKnownKeys(known: number): void;
  memoryOf(known: number): number;
  knownTablesFor(
    known: number,
    shapeId: number,
    algorithm: number,
    windowMs: number,
    isDryRun: number,
  ): number;
  knownKeyCount(tables: number): number;
  knownEvictionCount(tables: number): number;
  learn(known: number, keyBytes: number, shiftMs: number, storeId: number, isRefused: number): void;
  recall(known: number, action: number, stepCount: number, storeId: number): number;
  applyFallback(known: number, action: number, stepCount: number): number;
  amendStored(known: number, action: number, stepCount: number, shiftMs: number): number;
  takeFallback(known: number): void;
  createAccount(consistency: number): number;
  destroyAccount(account: number): void;
  spend(known: number, stepCount: number, storeId: number): number;
  nextSyncRequest(known: number, trigger: number, storeId: number): number;
  noteDemand(known: number): number;
  finishSyncRequest(known: number, kind: number): void;
  isAccountIdle(known: number): number;
  syncIntervalMs(): number;

  createTopKeys(): number;
  destroyTopKeys(top: number): void;
  addTopKey(top: number, nowMs: number, ranking: number, keyBytes: number, units: number): void;
  takeTopCall(top: number, nowMs: number, isOwnClock: number): number;
  rankTopKeys(top: number, nowMs: number, ranking: number): void;
  takeTopKey(): number;

  createCidrSet(): number;
  destroyCidrSet(set: number): void;
  addCidr(set: number, textBytes: number): number;
  sealCidrSet(set: number): void;
  identifyFunction(): number;
}

/** The next four types are the C++ functions whose pointers the `…Function` exports return. */
export type ConsumeFunction = (
  shortcut: number,
  keyBytes: number,
  nowMs: number,
  cost: number,
  limit: number,
  capacity: number,
) => number;

export type HoldFunction = (
  shortcut: number,
  settles: number,
  keyBytes: number,
  nowMs: number,
  cost: number,
  limit: number,
  capacity: number,
  reserved: number,
  markMs: number,
  generation: number,
) => number;

export type ConsumeAllFunction = (shortcut: number, keyBytes: number, nowMs: number) => number;

export type IdentifyFunction = (
  socketEnd: number,
  chainEnd: number,
  hops: number,
  proxies: number,
  isRfc7239: number,
  ipv6Prefix: number,
  exempt: number,
  deny: number,
) => number;

export type LimiterWasm = Wasm<LimiterExports>;

let instance: LimiterWasm | undefined;

/** All copies of the package use the loader of whichever copy asks first. */
export const sharedLoader = (): Loader => processWide('limiter loader', () => loader);

export function limiterWasm(): LimiterWasm {
  instance ??= processWide('limiter', () => new Wasm<LimiterExports>(sharedLoader()));
  return instance;
}

/**
 * Reads the text that a Wasm call left in the output buffer. `result` is that call's return value.
 */
export function readOutput(result: number): string {
  const wasm = limiterWasm();
  const length = checked(wasm.refresh(result));
  return wasm.decode(wasm.numbers[HeadField.OutputAddress], length);
}

/** Writes a key to the text area and returns where it ends. Throws if it does not fit. */
export function writeKey(wasm: LimiterWasm, key: string, start: number): number {
  const end = wasm.writeText(key, start);
  if (end >= 0) return end;
  throw keyLengthError(key);
}

const keyLengthError = (key: string) =>
  new RangeError(
    `key is too long: the keys of one call may total ${Layout.TextBytes} bytes of UTF-8; got ${key.length} characters`,
  );

export function checkKeyLength(key: string): void {
  if (key.length * MAX_BYTES_PER_CHAR > Layout.TextBytes) writeKey(limiterWasm(), key, 0);
}

export function shapeId(shape: string): number {
  const wasm = limiterWasm();
  return wasm.exports.shapeId(wasm.writeText(shape, 0));
}
