import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { createLimiter } from 'tidegate';
import { fakeClock } from '../support/clock.js';

const check = (...parts) => fc.assert(fc.property(...parts), { seed: 20270102, numRuns: 300 });

const WINDOW_MS = 1000;
const algorithms = fc.constantFrom('sliding-window', 'fixed-window', 'token-bucket');
const limits = fc.oneof(fc.integer({ min: 1, max: 32 }), fc.integer({ min: 33, max: 150 }));
const gaps = fc.oneof(fc.constant(0), fc.nat(20), fc.nat(20), fc.nat(1200));
const calls = fc.array(fc.record({ gapMs: gaps, cost: fc.integer({ min: 1, max: 6 }) }), {
  maxLength: 150,
  size: 'max',
});

function setUp(algorithm, limit) {
  const clock = fakeClock();
  return { clock, limiter: createLimiter({ algorithm, limit, window: '1s', clock }) };
}

const total = (log) => log.reduce((sum, hit) => sum + hit.cost, 0);
const usedAt = (log, nowMs, spanMs = WINDOW_MS) =>
  total(log.filter((hit) => hit.atMs > nowMs - spanMs));

/** What a plain model has left, given the log of admitted hits. */
const MODELS = {
  'sliding-window': (log, nowMs, limit) => limit - usedAt(log, nowMs),
  'fixed-window'(log, nowMs, limit) {
    let openedMs = -Infinity;
    for (const { atMs } of [...log, { atMs: nowMs }])
      if (atMs >= openedMs + WINDOW_MS) openedMs = atMs;
    return limit - total(log.filter((hit) => hit.atMs >= openedMs));
  },
  'token-bucket'(log, nowMs, limit) {
    let debt = 0;
    let lastMs = 0;
    for (const { atMs, cost } of [...log, { atMs: nowMs, cost: 0 }]) {
      debt = Math.max(debt - (atMs - lastMs) * limit, 0) + cost * WINDOW_MS;
      lastMs = atMs;
    }
    return limit - Math.ceil(debt / WINDOW_MS);
  },
};

test('decisions agree with a plain model, so a refusal charges nothing', async () => {
  await check(algorithms, limits, calls, (algorithm, limit, sequence) => {
    const { clock, limiter } = setUp(algorithm, limit);
    const log = [];
    for (const { gapMs, cost } of sequence) {
      const nowMs = clock.advance(gapMs);
      const left = MODELS[algorithm](log, nowMs, limit);
      const { allowed, remaining } = limiter.consume('k', cost === 1 ? undefined : { cost });
      if (algorithm === 'sliding-window' && limit > 32) {
        // Never more than the limit in a span; and no hit lingers past 1/32 of a window.
        assert.ok(allowed ? cost <= left : cost > limit - usedAt(log, nowMs, WINDOW_MS + 32));
      } else {
        assert.deepEqual([allowed, remaining], cost <= left ? [true, left - cost] : [false, left]);
      }
      if (allowed) log.push({ atMs: nowMs, cost });
    }
  });
});

test('a refused call fails 1 ms before retryAfterMs and passes at it', async () => {
  await check(algorithms, limits, calls, (algorithm, limit, sequence) => {
    const { clock, limiter } = setUp(algorithm, limit);
    for (const { gapMs, cost } of sequence) {
      clock.advance(gapMs);
      const { retryAfterMs } = limiter.consume('k', { cost });
      if (!retryAfterMs) continue;
      clock.advance(retryAfterMs - 1);
      assert.equal(limiter.consume('k', { cost }).allowed, false);
      clock.advance(1);
      assert.equal(limiter.consume('k', { cost }).allowed, true);
    }
  });
});

test('no order of settles and cancels creates allowance', async () => {
  const moves = fc.array(
    fc.record({ gapMs: gaps, cost: fc.nat(12), settles: fc.option(fc.nat(), { freq: 2 }) }),
    { maxLength: 100, size: 'max' },
  );
  await check(algorithms, limits, moves, (algorithm, limit, sequence) => {
    const { clock, limiter } = setUp(algorithm, limit);
    // The model is told each final cost as if it had been known from the start. A fixed window
    // keeps the time at which a refunded hit opened it, so it is held to its worst case instead.
    const log = [];
    const holds = [];
    for (const { gapMs, cost, settles } of sequence) {
      const nowMs = clock.advance(gapMs);
      if (settles === null || holds.length === 0) {
        const hold = limiter.reserve('k', { cost });
        if (hold.allowed) holds.push({ hold, hit: log[log.push({ atMs: nowMs, cost }) - 1] });
      } else {
        const { hold, hit } = holds[settles % holds.length];
        if (cost === 0) hold.cancel();
        else hold.settle(Math.min(cost, hit.cost));
        if (!hit.isSettled) Object.assign(hit, { cost: Math.min(cost, hit.cost), isSettled: true });
      }
      const { remaining, resetMs } = limiter.peek('k');
      const most =
        algorithm === 'fixed-window'
          ? limit - (resetMs ? usedAt(log, nowMs, WINDOW_MS - resetMs + 1) : 0)
          : MODELS[algorithm](log, nowMs, limit);
      assert.ok(remaining <= most, `${remaining} left where the model has ${most}`);
    }
  });
});

test('held concurrency never passes the limit', async () => {
  await check(
    limits,
    fc.array(fc.tuple(fc.nat(5), fc.option(fc.nat())), { maxLength: 150, size: 'max' }),
    (limit, moves) => {
      const { clock, limiter } = setUp('concurrency', limit);
      const held = [];
      for (const [gapMs, releases] of moves) {
        clock.advance(gapMs);
        if (releases !== null && releases % 3 === 0)
          held.splice(releases % (held.length || 1), 1)[0]?.settle();
        const hold = limiter.reserve('k');
        assert.equal(hold.allowed, held.length < limit);
        if (hold.allowed) held.push(hold);
      }
    },
  );
});
