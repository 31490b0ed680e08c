import { createHash } from 'node:crypto';

/** What a store holds in place of a key. */
export const digestOf = (key) =>
  createHash('sha256').update(key).digest().subarray(0, 16).toString('base64url');
