// Also an entry point of its own, as wrangler uploads every Wasm file that it can reach, used or not.
export type { Duration } from './duration.js';
export type { Store } from './engine.js';
export { createLimiter } from './limiter.js';
export type * from './types.js';
