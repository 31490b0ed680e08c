export type { Store } from '../limiter/engine.js';
export { checkStore } from './check-store.js';
export { type Change, createStore, type StoreOptions, type Write } from './create-store.js';
