import { Layout } from './constants.js';
import { allocated, checked } from './faults.js';

/** Up to here, a loop beats the fixed cost of `encodeInto`. */
const SHORT_TEXT_LENGTH = 32;
export const MAX_BYTES_PER_CHAR = 3;

const encoder = /* @__PURE__ */ new TextEncoder();
export const decoder = /* @__PURE__ */ new TextDecoder('utf-8', { ignoreBOM: true });

export interface Loader {
  loader: string;
  compile(): WebAssembly.Module;
  bind(module: object): void;
}

export interface CommonExports {
  exchangeAddress(): number;
  reserveInput(bytes: number): number;
  outputAddress(): number;
  outputBytes(): number;
  releaseBuffers(): void;
}

/** An instance of one of the two modules, and views of its memory. */
export class Wasm<Exports> {
  readonly exports: Exports & CommonExports;
  readonly loader: string;
  /** These views are detached by any call that allocates, until `refresh` has run. */
  bytes!: Uint8Array<ArrayBuffer>;
  words!: Int32Array;
  doubles!: Float64Array;
  numbers!: Float64Array;
  text!: Uint8Array;
  readonly textAddress: number;
  private buffer!: ArrayBuffer;
  private readonly memory: WebAssembly.Memory;
  private readonly table: WebAssembly.Table;

  constructor({ loader, compile, bind }: Loader) {
    let instance: WebAssembly.Instance | undefined;
    let failure: unknown;
    const module = {
      instantiateWasm(imports: WebAssembly.Imports, receive: (made: unknown) => void) {
        // The glue would turn an exception into a rejected promise, and go on half built.
        try {
          instance = new WebAssembly.Instance(compile(), imports);
          receive(instance);
        } catch (error) {
          failure = error;
        }
      },
    };
    bind(module);
    if (!instance || failure) {
      throw new Error(`tidegate could not start its WebAssembly: ${failure}`, { cause: failure });
    }
    this.loader = loader;
    this.exports = { ...module } as unknown as Exports & CommonExports;
    // The linker has shortened their names.
    const parts = Object.values(instance.exports);
    this.memory = parts.find((part) => part instanceof WebAssembly.Memory) as WebAssembly.Memory;
    this.table = parts.find((part) => part instanceof WebAssembly.Table) as WebAssembly.Table;
    this.textAddress = this.exports.exchangeAddress() + Layout.NumberCount * 8;
    this.makeViews();
  }

  private makeViews(): void {
    const { buffer } = this.memory;
    this.buffer = buffer;
    this.bytes = new Uint8Array(buffer);
    this.words = new Int32Array(buffer);
    this.doubles = new Float64Array(buffer);
    this.numbers = new Float64Array(
      buffer,
      this.textAddress - Layout.NumberCount * 8,
      Layout.NumberCount,
    );
    this.text = new Uint8Array(buffer, this.textAddress, Layout.TextBytes);
  }

  /** A C++ function itself, which is quicker to call than its Embind export. */
  functionAt<Signature>(pointer: number): Signature {
    return this.table.get(pointer);
  }

  /** Wraps the result of a call that may have grown the memory. */
  refresh<Value>(result: Value): Value {
    if (this.numbers.length === 0) this.makeViews();
    return result;
  }

  /** Writes UTF-8 into the text area. Returns where it ends, or -1 if it does not fit. */
  writeText(value: string, start: number): number {
    return writeUtf8(value, this.text, start);
  }

  readText(length: number): string {
    return this.decode(this.textAddress, length);
  }

  decode(address: number, length: number): string {
    return decoder.decode(this.view(address, length));
  }

  view(address: number, length: number): Uint8Array {
    return new Uint8Array(this.buffer, address, length);
  }

  /** The input buffer, with room for this many bytes. */
  reserveInput(length: number): Uint8Array {
    return this.view(allocated(this.refresh(this.exports.reserveInput(length))), length);
  }

  /** Runs an export that writes a snapshot to the output buffer. */
  save(write: () => number): Uint8Array<ArrayBuffer> {
    try {
      checked(this.refresh(write()));
      const address = this.exports.outputAddress();
      return this.bytes.slice(address, address + this.exports.outputBytes());
    } finally {
      this.exports.releaseBuffers();
    }
  }

  /** Runs an export that reads a snapshot from the input buffer. */
  load(read: () => number, snapshot: Uint8Array): void {
    try {
      this.reserveInput(snapshot.length).set(snapshot);
      checked(this.refresh(read()));
    } finally {
      this.exports.releaseBuffers();
    }
  }

  /** Leaves a key for the hash where the next `create…` call looks for it. */
  seedHash(): void {
    this.text.set(crypto.getRandomValues(new Uint8Array(16)));
  }
}

/** Reads a whole number. V8 boxes a double from a typed array, but keeps a small integer inline. */
export function wholeAt(numbers: Float64Array, at: number): number {
  const whole = numbers[at];
  return whole < 2 ** 30 ? whole | 0 : whole;
}

/** Returns where the text ends, or -1 if it does not fit. */
export function writeUtf8(value: string, target: Uint8Array, start: number): number {
  const { length } = value;
  if (length > SHORT_TEXT_LENGTH || start + length > target.length)
    return encodeAt(value, target, start);
  for (let index = 0; index < length; index++) {
    const code = value.charCodeAt(index);
    if (code > 0x7f) return encodeAt(value, target, start);
    target[start + index] = code;
  }
  return start + length;
}

function encodeAt(value: string, target: Uint8Array, start: number): number {
  const { read, written } = encoder.encodeInto(value, start ? target.subarray(start) : target);
  return read === value.length ? start + written : -1;
}
