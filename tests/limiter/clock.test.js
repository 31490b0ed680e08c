// Clocks that are set. The timelines have the cases that hold on every store too.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { createLimiter } from 'tidegate';
import { fakeClock, START_MS } from '../support/clock.js';

const MINUTE = 60_000;
const HOUR = 3_600_000;
const DAY = 24 * HOUR;

test('with the default clock, time runs on after one reading that is a day ahead', (t) => {
  t.mock.timers.enable({ apis: ['Date'], now: START_MS + DAY });
  const limiter = createLimiter({ limit: 1, window: '1m' });
  limiter.consume('first');
  t.mock.timers.setTime(START_MS);
  limiter.consume('k');
  assert.equal(limiter.consume('k').retryAfterMs, MINUTE);
  t.mock.timers.tick(MINUTE);
  assert.deepEqual([limiter.consume('k').allowed, limiter.consume('first').allowed], [true, true]);
});

test('time runs on after restoring a snapshot from a clock that was ahead', () => {
  const clock = fakeClock();
  const options = {
    rules: { rate: { limit: 1, window: '1m' }, day: { limit: 1, calendar: 'day' } },
    clock,
  };
  const [before, after] = [createLimiter(options), createLimiter(options)];
  clock.at(DAY + HOUR);
  before.consume('k');
  const snapshot = before.snapshot();
  clock.at(HOUR);
  after.restore(snapshot);
  const waits = () => after.peek('k').rules.map(({ retryAfterMs }) => retryAfterMs);
  assert.deepEqual(waits(), [MINUTE, 23 * HOUR]);
  clock.advance(MINUTE);
  assert.deepEqual(waits(), [0, 23 * HOUR - MINUTE]);
});

test('a return from a step back creates no allowance across a restore', () => {
  const clock = fakeClock();
  const options = { limit: 1, window: '1m', clock };
  const [before, after] = [createLimiter(options), createLimiter(options)];
  before.consume('k');
  clock.at(-HOUR);
  const snapshot = before.snapshot();
  clock.at(10_000);
  after.restore(snapshot);
  assert.equal(after.consume('k').retryAfterMs, 50_000);
});

test('through steps back and returns, decisions are those of a true clock', () => {
  const moves = fc.array(fc.tuple(fc.nat(400), fc.constantFrom(0, 0, 0, 5000, MINUTE, DAY)), {
    maxLength: 200,
    size: 'max',
  });
  const algorithms = fc.constantFrom('sliding-window', 'fixed-window', 'token-bucket');
  const property = fc.property(algorithms, moves, (algorithm, sequence) => {
    const truth = fakeClock();
    let behindMs = 0;
    const rule = { algorithm, limit: 5, window: '2s' };
    const exact = createLimiter({ ...rule, clock: truth });
    const stepped = createLimiter({ ...rule, clock: () => truth() - behindMs });
    for (const [gapMs, stepMs] of [[0, 0], ...sequence]) {
      // No reading tells how much time has passed during a step back.
      if (behindMs === 0 && stepMs !== 0) behindMs = stepMs;
      else truth.advance(gapMs);
      if (behindMs !== stepMs && stepMs !== 0) behindMs = 0;
      assert.deepEqual(stepped.consume('k'), exact.consume('k'));
    }
  });
  return fc.assert(property, { seed: 20270102, numRuns: 200 });
});

test('three clocks that disagree do not keep making time pass', () => {
  const clock = fakeClock();
  const limiter = createLimiter({ limit: 1, window: '10s', clock });
  const passed = [];
  for (let call = 0; call < 3000; call++) {
    clock.at(call * 100 + [0, -25_000, -10_000][call % 3]);
    if (limiter.consume('k').allowed && call >= 100) passed.push(call);
  }
  // 290 seconds.
  assert.ok(passed.length >= 28 && passed.length <= 30, `${passed.length}`);
});
