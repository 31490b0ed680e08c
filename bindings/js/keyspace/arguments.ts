import { Layout } from '../runtime/constants.js';
import type { KeyspaceWasm } from '../runtime/keyspace-core.js';
import { bytesOf, mustBe } from '../runtime/options.js';
import { MAX_BYTES_PER_CHAR, writeUtf8 } from '../runtime/wasm.js';
import { ReplyError } from './reply.js';

export type Argument = string | number | bigint | Uint8Array;

const LENGTH_BYTES = 4;
const MAX_REQUEST_BYTES = 256 * 2 ** 20;

export function argumentValue(value: unknown, index: number): string | Uint8Array {
  if (typeof value === 'string') return value;
  if (typeof value === 'number' || typeof value === 'bigint') return `${value}`;
  if (ArrayBuffer.isView(value)) return bytesOf('An argument', value);
  throw mustBe(`Argument ${index + 1}`, 'a string, a number, a bigint or a Uint8Array', value);
}

/** Returns false if they do not fit. */
function writeInto(target: Uint8Array, args: readonly unknown[]): boolean {
  let end = 0;
  for (let index = 0; index < args.length; index++) {
    const value = argumentValue(args[index], index);
    const start = end + LENGTH_BYTES;
    if (start + value.length > target.length) return false;
    if (typeof value === 'string') {
      end = writeUtf8(value, target, start);
      if (end < 0) return false;
    } else {
      target.set(value, start);
      end = start + value.length;
    }
    const length = end - start;
    target[start - 4] = length;
    target[start - 3] = length >> 8;
    target[start - 2] = length >> 16;
    target[start - 1] = length >> 24;
  }
  return true;
}

/** Lays out arguments as bindings/wasm/keyspace.cpp reads them, and returns their address. */
export function writeArguments(wasm: KeyspaceWasm, args: readonly unknown[]): number {
  const fits = args.length * LENGTH_BYTES < Layout.TextBytes && writeInto(wasm.text, args);
  return fits ? wasm.textAddress : writeLargeArguments(wasm, args);
}

function writeLargeArguments(wasm: KeyspaceWasm, args: readonly unknown[]): number {
  let leastBytes = 0;
  for (const [index, arg] of args.entries())
    leastBytes += LENGTH_BYTES + argumentValue(arg, index).length;
  // Most text is ASCII, so the room for the worst case is taken only when it proves necessary.
  for (const bytes of [leastBytes, Math.min(leastBytes * MAX_BYTES_PER_CHAR, MAX_REQUEST_BYTES)]) {
    if (leastBytes > MAX_REQUEST_BYTES) break;
    const input = wasm.reserveInput(bytes);
    if (writeInto(input, args)) return input.byteOffset;
  }
  wasm.exports.releaseBuffers();
  throw new ReplyError('ERR command exceeds maximum allowed size (256 MiB)');
}
