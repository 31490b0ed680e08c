const encoder = new TextEncoder();
const decoder = new TextDecoder();
const scratch = new Uint8Array(16_384);

/** A new, flat string whose hash is not yet known, as a parsed header is. */
export const fresh = (text: string) =>
  decoder.decode(scratch.subarray(0, encoder.encodeInto(text, scratch).written));

const mix = (value: number) => Math.imul(value + 1, 0x9e3779b1) >>> 0;
const hex = (value: number) => mix(value).toString(16).padStart(8, '0');

export const KEY_KINDS = {
  IPv4(id: number) {
    const bits = mix(id);
    return `${bits >>> 24}.${(bits >>> 16) & 255}.${(bits >>> 8) & 255}.${bits & 255}`;
  },
  IPv6: (id: number) =>
    `2001:${hex(id).replace(/..../, '$&:')}:${hex(~id).slice(4)}:8a2e:370:7334:${hex(id + 7).slice(4)}`,
  UUIDs: (id: number) =>
    `${hex(id)}-${hex(~id).replace(/..../, '$&-')}-a${hex(id + 1).slice(5)}-${hex(id + 2)}beef`,
  '200-byte API keys': (id: number) => `sk_live_${hex(id).repeat(24)}`,
  'e-mail with accents': (id: number) => `zoë.müller${id}@bücher.example`,
};

export type KeyKind = keyof typeof KEY_KINDS;

/** Seeded, from 0 up to 1. */
export function randomSource(): () => number {
  let state = 0x2545f491;
  return () => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return (state >>> 0) / 2 ** 32;
  };
}
