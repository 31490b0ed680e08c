import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { test } from 'node:test';
import { createLimiter, Keyspace } from 'tidegate';

const RULE = { limit: 2, window: '1h' };
const runFixture = (flag, file, ...args) =>
  execFileSync(process.execPath, [flag, join(import.meta.dirname, '../fixtures', file), ...args], {
    encoding: 'utf8',
  });

test('use after dispose throws, and harms no other instance', () => {
  const [limiter, redis] = [createLimiter(RULE), new Keyspace()];
  limiter.consume('k');
  const hold = limiter.reserve('k');
  const batch = redis.multi().set('k', 1);
  redis.ping();
  for (const instance of [limiter, redis, limiter, redis]) instance[Symbol.dispose]();
  const [nextLimiter, nextRedis] = [createLimiter(RULE), new Keyspace()];
  nextLimiter.consume('k');
  hold.cancel();
  for (const use of [
    () => limiter.consume('k'),
    () => limiter.stats(),
    () => limiter.reset('k'),
    () => redis.get('k'),
    () => batch.exec(),
  ]) {
    assert.throws(use, /has been disposed/);
  }
  assert.deepEqual([nextLimiter.peek('k').remaining, nextRedis.dbsize()], [1, 0]);
});

test('a clock or hook that calls back in, grows the memory or throws spoils nothing', (t) => {
  const logged = t.mock.method(console, 'error', () => {});
  const [otherLimiter, otherRedis] = [createLimiter(RULE), new Keyspace()];
  let meddled = 0;
  function meddle() {
    for (let id = 0; id < 30_000; id++) otherLimiter.consume(`${meddled} ${id}`);
    otherRedis.set(meddled++, 'x'.repeat(2 ** 21));
    return 1000;
  }
  const limiter = createLimiter({
    ...RULE,
    clock: meddle,
    onDecision: () => assert.fail(`${meddle()}`),
  });
  const redis = new Keyspace({ clock: meddle });
  assert.deepEqual(
    [1, 2, 3].map(() => limiter.consume('k').remaining),
    [1, 0, 0],
  );
  assert.deepEqual([redis.set('k', 'v'), redis.get('k')], ['OK', 'v']);
  assert.equal(logged.mock.callCount(), 3);

  const suicidal = createLimiter({ ...RULE, clock: () => suicidal.dispose() ?? 0 });
  assert.throws(() => suicidal.consume('k'), /has been disposed/);
});

test('running out of Wasm memory leaves every instance usable', () => {
  assert.equal(runFixture('--wasm-max-mem-pages=256', 'exhaust-memory.js'), 'usable\n');
});

test('memory stays flat through mixed use, and as instances are dropped', () => {
  assert.match(runFixture('--expose-gc', 'soak.js', '2000000', '20000'), /flat\n$/);
});
