/** By the value of `Fault` in src/core/fault.hpp. */
const MESSAGES = [
  '',
  'WebAssembly memory is exhausted',
  'These bytes are not a tidegate snapshot',
  'The snapshot is of the other kind: limiters and keyspaces cannot restore each other',
  'The snapshot was written by a newer version of tidegate',
  'The snapshot is damaged or truncated',
  'The snapshot does not fit in maxMemory',
];

export const OUT_OF_MEMORY = -1;

function faultError(result: number): Error {
  return new (result === OUT_OF_MEMORY ? RangeError : Error)(MESSAGES[-result]);
}

/** Passes on a result from C++, unless it is a negated fault. */
export function checked(result: number): number {
  if (result < 0) throw faultError(result);
  return result;
}

/** Passes on the address of a new object, unless there was no room for it. */
export function allocated(address: number): number {
  return address || checked(OUT_OF_MEMORY);
}
