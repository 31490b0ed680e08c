import { checked, OUT_OF_MEMORY } from './faults.js';
import { limiterWasm, VerdictField, writeKey } from './limiter-core.js';
import { TEXT_BYTES, writeUtf8 } from './wasm.js';

/** As in src/limiter/journal.hpp, which describes the text. */
export const MAX_REPEATS = 1024;
export const EMPTY_JOURNAL = ';';

export interface Replay {
  /** The own entry's verdicts lie here, until the next call into Wasm. */
  readonly verdicts: Float64Array;
  readonly at: number;
  /** 0 if the journal lacks the own entry. */
  readonly numberCount: number;
  readonly changedState: boolean;
  readonly entryCount: number;
  readonly callCount: number;
  /** How long the key's state matters from now. */
  readonly lifetimeMs: number;
}

/** Nothing if the journal is damaged. */
export function replay(journal: string, ownId: string): Replay | undefined {
  const wasm = limiterWasm();
  const text = ownId + journal;
  const room = text.length <= TEXT_BYTES ? wasm.text : wasm.reserveInput(text.length);
  // A sound journal is ASCII.
  if (writeUtf8(text, room, 0) !== text.length) return undefined;
  const address = wasm.refresh(wasm.exports.replay(room.byteOffset, ownId.length, text.length));
  if (address < 0 && address !== OUT_OF_MEMORY) return undefined;
  const { numbers } = wasm;
  return {
    verdicts: wasm.doubles,
    at: checked(address) / 8,
    numberCount: numbers[0] * VerdictField.Count,
    changedState: numbers[1] !== 0,
    entryCount: numbers[2],
    callCount: numbers[3],
    lifetimeMs: numbers[4],
  };
}

/** A journal without entries that equals the one last replayed. */
export function checkpoint(): string {
  const wasm = limiterWasm();
  return wasm.readText(checked(wasm.refresh(wasm.exports.checkpoint())));
}

/** What a store holds in place of the key's text. */
export function digestKey(key: string): string {
  const wasm = limiterWasm();
  return wasm.readText(checked(wasm.refresh(wasm.exports.digestKey(writeKey(wasm, key, 0)))));
}

/** Unique enough to tell one entry, or one process, from all others. */
export function randomId(): string {
  return btoa(String.fromCharCode(...crypto.getRandomValues(new Uint8Array(9))));
}
