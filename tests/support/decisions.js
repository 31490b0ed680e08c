import { until } from './until.js';

export const atOnce = (count, call) =>
  Promise.all(Array.from({ length: count }, (_, at) => call(at)));

export async function inTurn(count, call) {
  const results = [];
  for (let at = 0; at < count; at++) results.push(await call(at));
  return results;
}

export const tally = (decisions) => ({
  allowed: decisions.filter((one) => one.allowed).length,
  degraded: decisions.filter((one) => one.degraded).length,
});

/** Waits until the store itself says that so much is left. */
export const untilRemaining = (limiter, key, wanted) =>
  until(async () => {
    const { degraded, remaining } = await limiter.peek(key);
    return !degraded && remaining === wanted;
  });

export const stall = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
