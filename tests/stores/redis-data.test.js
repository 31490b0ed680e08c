import assert from 'node:assert/strict';
import { test } from 'node:test';
import { createLimiter } from 'tidegate';
import { redisStore } from 'tidegate/redis';
import { fakeClock } from '../support/clock.js';
import { redisKey as keyUnder, redisFor } from '../support/redis.js';
import { until } from '../support/until.js';

const redisKey = (key) => keyUnder('test', key);

/** Limiters with different timeouts share no batches, as if they were in different processes. */
const asProcess = (index) => ({ timeout: `${20_000 + index}ms` });

async function setUp(t) {
  const { client } = await redisFor(t);
  const make = (options) =>
    createLimiter({
      name: 'test',
      store: redisStore(client),
      limit: 5,
      window: '60s',
      timeout: '20s',
      ...options,
    });
  const commandCounts = async () =>
    Object.fromEntries(
      [...(await client.info('commandstats')).matchAll(/cmdstat_(\w+):calls=(\d+)/g)].map(
        ([, name, calls]) => [name, +calls],
      ),
    );
  const scriptCalls = () =>
    commandCounts().then(({ eval: full = 0, evalsha = 0 }) => full + evalsha);
  return { client, make, commandCounts, scriptCalls };
}

test('a decision is one round trip, and leaves only digests that expire', async (t) => {
  const { client, make, commandCounts, scriptCalls } = await setUp(t);
  const limiter = make({ limit: 1000 });
  for (let call = 0; call < 300; call++) await limiter.consume(`secret-${call % 3}`);
  assert.equal(await scriptCalls(), 300);
  assert.deepEqual(
    Object.keys(await commandCounts()).filter((name) => /scan|keys/.test(name)),
    [],
  );
  const keys = await client.keys('*');
  assert.ok(keys.includes(redisKey('secret-0')));
  for (const key of keys) {
    const value = await client.get(key);
    assert.doesNotMatch(key + value, /secret/);
    const leastMs = key.includes('lane:') ? 0 : 59_000;
    assert.ok(value.length < 400 && (await client.pttl(key)) > leastMs, `${key} ${value}`);
  }
});

test('a key outlives a long block and a large debt', async (t) => {
  const { client, make } = await setUp(t);
  await make().block('blocked', '90d');
  assert.ok((await client.ttl(redisKey('blocked'))) >= 90 * 86_400);
  await (await make({ algorithm: 'token-bucket' }).reserve('debtor')).settle(5000);
  assert.ok((await client.ttl(redisKey('debtor'))) >= 1000 * 60);
  await make().consume('blocked');
  assert.ok((await client.ttl(redisKey('blocked'))) >= 89 * 86_400);
});

test('a journal stays short when each process sees its key only once', async (t) => {
  const { client, make } = await setUp(t);
  for (let process = 0; process < 200; process++) {
    assert.equal(
      (await make({ limit: 150, ...asProcess(process) }).consume('k')).allowed,
      process < 150,
    );
    assert.ok((await client.strlen(redisKey('k'))) < 2000);
  }
});

test('a crowd on one key fills its journal, and still gets exactly the limit', async (t) => {
  const { client, make } = await setUp(t);
  const decisions = await Promise.all(
    Array.from({ length: 1000 }, (_, process) =>
      make({ limit: 700, ...asProcess(process) }).consume('k'),
    ),
  );
  assert.equal(decisions.filter((one) => one.allowed).length, 700);
  assert.ok(decisions.every((one) => !one.degraded));
  assert.ok((await client.strlen(redisKey('k'))) < 20_000);
});

test('a refused client that keeps sending is answered locally', async (t) => {
  const { make, scriptCalls } = await setUp(t);
  const rule = { limit: 5, window: '60s' };
  const single = make();
  const login = make({ limit: undefined, window: undefined, rules: { ip: rule, account: rule } });
  for (let call = 0; call < 5000; call++) {
    assert.equal((await single.consume('k')).allowed, call < 5);
    assert.equal((await login.consume({ ip: 'a', account: call })).allowed, call < 5);
  }
  assert.ok((await scriptCalls()) <= 100);
  await single.reset('k');
  assert.equal((await single.consume('k')).allowed, true);
});

test('a repeated refusal on several keys gives the longest of their waits', async (t) => {
  const { make } = await setUp(t);
  const rules = { ip: { limit: 1, window: '1m' }, account: { limit: 1, window: '1h' } };
  const login = make({ limit: undefined, window: undefined, rules, clock: fakeClock() });
  await login.consume({ ip: 'a', account: 'b' });
  for (let call = 0; call < 20; call++) {
    const { rule, retryAfterMs } = await login.consume({ ip: 'a', account: 'b' });
    assert.deepEqual([rule, retryAfterMs], ['account', 3_600_000]);
  }
});

test('a small waiting call does not overtake a large one in the same round trip', async (t) => {
  const { make } = await setUp(t);
  const limiter = make({ algorithm: 'concurrency' });
  const hold = await limiter.reserve('k', { cost: 3 });
  const order = [];
  const waits = [4, 1].map((cost) => limiter.wait('k', { cost }).then(() => order.push(cost)));
  await limiter.peek('k');
  await hold.settle();
  await Promise.all(waits);
  assert.deepEqual(order, [4, 1]);
});

test('an abort does not wait for the store, and its charge is given back', async (t) => {
  const { make } = await setUp(t);
  const limiter = make();
  const controller = new AbortController();
  const waiting = limiter.wait('k', { signal: controller.signal });
  const charged = limiter.peek('k');
  controller.abort();
  await assert.rejects(Promise.race([waiting, charged]), { name: 'AbortError' });
  assert.equal((await charged).remaining, 4);
  await until(async () => (await limiter.peek('k')).remaining === 5);
});

test('a hold on a store can be released after its limiter is disposed', async (t) => {
  const { make } = await setUp(t);
  const limiter = make({ algorithm: 'concurrency' });
  const hold = await limiter.reserve('k');
  limiter.dispose();
  await hold.settle();
  assert.equal((await make({ algorithm: 'concurrency' }).peek('k')).remaining, 5);
});

test('old and new settings run side by side', async (t) => {
  const { make } = await setUp(t);
  const [old, raised, rewindowed] = [
    make(),
    make({ limit: 8 }),
    make({ algorithm: 'token-bucket', window: '1h' }),
  ];
  const passes = { old: 0, raised: 0, rewindowed: 0 };
  for (let round = 0; round < 10; round++) {
    for (const [name, limiter] of Object.entries({ old, raised, rewindowed })) {
      passes[name] += (await limiter.consume('k')).allowed ? 1 : 0;
    }
  }
  assert.deepEqual(passes, { old: 3, raised: 5, rewindowed: 5 });
});

test('a corrupt or foreign value is reported by its key, and spoils no other', async (t) => {
  const { client, make } = await setUp(t);
  const errors = [];
  const limiter = make({ onError: (error) => errors.push(error.message) });
  const later = Date.now() + 1e7;
  const values = [
    'junk',
    'T2999:;',
    `T1${later}:\xff\xfe;`,
    `T1${later}:;12,AAAA#id;`,
    `T1${later}:;12,AAABAABkBQAB#i`,
    `T1${later}:${'x'.repeat(20_000)}`,
  ];
  for (const [index, value] of values.entries())
    await client.set(redisKey(`bad${index}`), Buffer.from(value, 'latin1'));
  await client.hset(redisKey(`bad${values.length}`), 'a', 1);
  for (let index = 0; index <= values.length; index++) {
    const [bad, good] = await Promise.all([
      limiter.consume(`bad${index}`),
      limiter.consume(`good${index}`),
    ]);
    assert.deepEqual([bad.degraded, good.degraded], [true, false]);
    assert.equal(
      errors.pop(),
      `Redis key ${redisKey(`bad${index}`)} is damaged, foreign or of a newer format`,
    );
  }
  assert.equal(await client.get(redisKey('bad0')), 'junk');
  assert.equal(await client.hget(redisKey(`bad${values.length}`), 'a'), '1');
});

test("wait passes when another process's hold is released", async (t) => {
  const { make } = await setUp(t);
  const options = { algorithm: 'concurrency', limit: 1 };
  const hold = await make(options).reserve('k');
  const waiting = make(options).wait('k');
  setTimeout(hold.settle, 100);
  assert.equal((await waiting).allowed, true);
});

test('a store needs a name and a real client', () => {
  assert.throws(() => redisStore('redis://localhost'), /client must be from ioredis/);
  assert.throws(
    () => createLimiter({ store: redisStore({ eval() {} }), limit: 1, window: '1s' }),
    /name must be given/,
  );
});
