import assert from 'node:assert/strict';
import { test } from 'node:test';
import { createLimiter } from 'tidegate';

const flush = () => new Promise(setImmediate);

/** Moves fake timers a millisecond at a time, so that each wake-up can run. */
function timers(t) {
  t.mock.timers.enable({ apis: ['Date', 'setTimeout'], now: 0 });
  return async (ms) => {
    for (let left = ms; left > 0; left--) {
      await flush();
      t.mock.timers.tick(1);
    }
    await flush();
  };
}

test('calls pass in order, each as soon as it fits', async (t) => {
  const run = timers(t);
  const limiter = createLimiter({ algorithm: 'token-bucket', limit: 10, window: '100ms' });
  const passes = [];
  for (const cost of [10, 8, 1, 1])
    limiter.wait('k', { cost }).then(() => passes.push([cost, Date.now()]));
  limiter.wait('other').then(() => passes.push(['other', Date.now()]));
  await run(120);
  assert.deepEqual(passes, [
    [10, 0],
    ['other', 0],
    [8, 80],
    [1, 90],
    [1, 100],
  ]);
  assert.equal(limiter.stats().waiting, 0);
});

test('an abort rejects, a timeout refuses, and neither charges or holds up the line', async (t) => {
  const run = timers(t);
  const limiter = createLimiter({ limit: 1, window: '100ms', blockFor: '1h' });
  limiter.consume('k');
  const controller = new AbortController();
  const aborted = assert.rejects(
    limiter.wait('k', { signal: controller.signal }),
    /changed my mind/,
  );
  const impatient = limiter.wait('k', { timeout: '10ms' });
  const patient = limiter.wait('k').then(({ allowed }) => [allowed, Date.now()]);
  await run(20);
  assert.deepEqual([(await impatient).allowed, (await impatient).retryAfterMs], [false, 90]);
  controller.abort(new Error('changed my mind'));
  await aborted;
  await run(80);
  assert.deepEqual(await patient, [true, 100]);
  await assert.rejects(limiter.wait('k', { signal: AbortSignal.abort() }), { name: 'AbortError' });
});

test('a release wakes the next call at once', async (t) => {
  timers(t);
  const limiter = createLimiter({ algorithm: 'concurrency', limit: 1, window: '1h' });
  const first = await limiter.wait('k');
  const second = limiter.wait('k');
  await flush();
  first.settle();
  assert.equal((await second).allowed, true);
});

test('the queue is bounded, and what never fits does not join it', async (t) => {
  timers(t);
  const limiter = createLimiter({ limit: 1, window: '90d', maxWaiting: 2 });
  limiter.consume('k');
  const waiting = [1, 2].map(() => assert.rejects(limiter.wait('k'), /disposed/));
  await assert.rejects(limiter.wait('k'), /maxWaiting is 2/);
  assert.equal((await limiter.wait('k', { cost: 2 })).reason, 'never-fits');
  limiter.dispose();
  await Promise.all(waiting);
});
