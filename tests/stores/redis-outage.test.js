// What an outage of Redis, or of a part of a cluster, leaves as it was.
import assert from 'node:assert/strict';
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { createClient } from 'redis';
import { HOST } from '../../scripts/lib/servers.mjs';
import { atOnce, inTurn, tally, untilRemaining } from '../support/decisions.js';
import {
  connectCluster,
  connectRedis,
  limitersWith,
  opened,
  redisFor,
  startCluster,
  startRelay,
} from '../support/redis.js';
import { until } from '../support/until.js';

async function duringPause({ signal }, work) {
  signal('SIGSTOP');
  try {
    return await work();
  } finally {
    signal('SIGCONT');
  }
}

test('lockouts, blocks and spent allowance carry on through an outage', async (t) => {
  const redis = await redisFor(t);
  const login = limitersWith({ limit: 5, window: '1m', blockFor: '1h' })(redis.client);
  const quota = limitersWith({ limit: 1000, calendar: 'month' })(redis.client);
  await inTurn(6, () => login.consume('locked'));
  await login.block('banned', '1d');
  await login.consume('partly', { cost: 3 });
  await quota.consume('spent', { cost: 1000 });
  await sleep(1100);
  const tries = (limiter, key) => atOnce(10, () => limiter.consume(key));
  const [locked, banned, partly, spent] = await duringPause(redis, () =>
    Promise.all([
      tries(login, 'locked'),
      tries(login, 'banned'),
      tries(login, 'partly'),
      tries(quota, 'spent'),
    ]),
  );
  for (const refused of [locked, banned, spent]) {
    assert.deepEqual(tally(refused), { allowed: 0, degraded: 10 });
  }
  assert.deepEqual(tally(partly), { allowed: 2, degraded: 10 });
  assert.equal(locked[0].reason, 'blocked');
  assert.ok(locked[0].retryAfterMs > 3_500_000 && locked[0].retryAfterMs < 3_599_000);
});

for (const algorithm of ['sliding-window', 'fixed-window', 'token-bucket']) {
  test(`a second outage remembers what the first allowed (${algorithm})`, async (t) => {
    const redis = await redisFor(t);
    const limiter = limitersWith({ algorithm, limit: 10, window: '1d', timeout: '300ms' })(
      redis.client,
    );
    await untilRemaining(limiter, 'k', 10);
    const spend = (count) =>
      duringPause(redis, async () => {
        // The batch in flight may yet be applied, so it is one that charges nothing.
        await limiter.peek('k');
        return tally(await atOnce(count, () => limiter.consume('k'))).allowed;
      });
    assert.equal(await spend(4), 4);
    await untilRemaining(limiter, 'k', 10);
    await limiter.consume('k', { cost: 3 });
    assert.equal(await spend(10), 3);
  });
}

const HOLDS = { algorithm: 'concurrency', limit: 2, window: '10m' };

test('holds that are settled during an outage are free here at once, and for all afterwards', async (t) => {
  const redis = await redisFor(t);
  const make = limitersWith(HOLDS);
  const limiter = make(redis.client);
  const holds = await atOnce(2, () => limiter.reserve('k'));
  await duringPause(redis, async () => {
    await holds[0].settle();
    await holds[1].cancel();
    assert.equal((await limiter.peek('k')).remaining, 2);
  });
  await untilRemaining(make(connectRedis(t, redis.port)), 'k', 2);
});

test("holds that are the process's first calls, made during an outage, leave nothing behind", async (t) => {
  const redis = await redisFor(t);
  await redis.client.ping();
  const make = limitersWith(HOLDS);
  const limiter = make(redis.client);
  await duringPause(redis, async () => {
    const holds = await atOnce(3, () => limiter.reserve('k'));
    assert.deepEqual(tally(holds), { allowed: 2, degraded: 3 });
    for (const hold of holds) await hold.settle();
  });
  await redis.client.ping();
  await untilRemaining(make(connectRedis(t, redis.port)), 'k', 2);
});

test("first calls that 'deny' refuses during an outage have charged nothing", async (t) => {
  const redis = await redisFor(t);
  await redis.client.ping();
  const limiter = limitersWith({ limit: 5, window: '1h', onStoreError: 'deny' })(redis.client);
  const refused = await duringPause(redis, () => atOnce(5, () => limiter.consume('k')));
  assert.deepEqual(tally(refused), { allowed: 0, degraded: 5 });
  await untilRemaining(limiter, 'k', 5);
});

const CLIENTS = {
  ioredis: connectRedis,
  'node-redis': (t, port) => opened(t, createClient({ socket: { host: HOST, port } })),
};

for (const [label, connect] of Object.entries(CLIENTS)) {
  test(`with replies lost, a refusal is undone and a refund is made once (${label})`, async (t) => {
    const { client, port } = await redisFor(t);
    const relay = await startRelay(t, port);
    const make = limitersWith({ limit: 100, window: '1h', onStoreError: 'deny' });
    const [limiter, witness] = [make(await connect(t, relay.port)), make(client)];
    const [hold] = await atOnce(2, () => limiter.reserve('refunded', { cost: 10 }));
    relay.dropsReplies = true;
    const [refused] = await Promise.all([limiter.consume('refused', { cost: 7 }), hold.cancel()]);
    assert.deepEqual([refused.allowed, (await witness.peek('refused')).remaining], [false, 93]);
    Object.assign(relay, { isDown: true, dropsReplies: false }).cut();
    // Another instance's checkpoints take the entries out of the journals meanwhile.
    await inTurn(20, () => Promise.all([witness.consume('refused'), witness.consume('refunded')]));
    relay.isDown = false;
    await untilRemaining(witness, 'refused', 80);
    await untilRemaining(limiter, 'refunded', 70);
  });

  test(`a connection that is cut and made again degrades nothing (${label})`, async (t) => {
    const { client, port } = await redisFor(t);
    const relay = await startRelay(t, port);
    const make = limitersWith({ limit: 100, window: '1h', timeout: '10s' });
    const [limiter, witness] = [make(await connect(t, relay.port)), make(client)];
    await limiter.consume('k');
    relay.dropsReplies = true;
    const pending = limiter.consume('k');
    await untilRemaining(witness, 'k', 98);
    await inTurn(20, () => witness.consume('k'));
    Object.assign(relay, { dropsReplies: false }).cut();
    const { degraded, remaining } = await pending;
    assert.deepEqual([degraded, remaining, (await witness.peek('k')).remaining], [false, 98, 78]);
  });
}

test('a process that is frozen between requests uses the store again at the next one', async (t) => {
  const redis = await redisFor(t);
  const child = fork(join(import.meta.dirname, '../fixtures/redis-function.js'), [redis.port]);
  t.after(() => child.kill('SIGKILL'));
  const request = async () => {
    child.send('call');
    child.kill('SIGCONT');
    const [decision] = await once(child, 'message');
    child.kill('SIGSTOP');
    return decision.degraded;
  };
  await once(child, 'message');
  assert.equal(await request(), false);
  assert.equal(await duringPause(redis, request), true);
  for (let again = 0; again < 2; again++) {
    await sleep(1500);
    assert.equal(await request(), false);
  }
});

test('a fault in a cluster reaches only its own keys', async (t) => {
  const nodes = await startCluster(t);
  const make = limitersWith({ limit: 1, window: '1h' });
  const limiter = make(connectCluster(t, nodes));
  const keys = Array.from({ length: 300 }, (_, index) => `key-${index}`);
  await until(
    async () => tally(await Promise.all(keys.map((key) => limiter.peek(key)))).degraded === 0,
  );
  // Spent by another instance, so that only the store can know.
  const other = make(connectCluster(t, nodes), { timeout: '20s', clock: Date.now });
  await Promise.all(keys.map((key) => other.consume(key)));
  const keysOf = async ({ client }) => new Set(await client.keys('*'));
  const [first, second] = nodes;
  const onFirst = await keysOf(first);

  async function expectDegradedOnly(isAffected) {
    for (let round = 0; round < 4; round++) {
      const decisions = await Promise.all(keys.map((key) => limiter.peek(key)));
      const healthy = decisions.filter((_, at) => !isAffected(make.redisKey(keys[at])));
      assert.deepEqual(tally(healthy), { allowed: 0, degraded: 0 });
      assert.ok(healthy.length >= 150 && tally(decisions).degraded > 0);
      await sleep(200);
    }
  }

  await t.test('when a node pauses', () =>
    duringPause(first, () => expectDegradedOnly((redisKey) => onFirst.has(redisKey))),
  );

  await t.test('when a slot migrates', async () => {
    const [moved] = [...onFirst].filter((redisKey) => !redisKey.includes('lane:'));
    const slot = await first.client.cluster('KEYSLOT', moved);
    await second.client.cluster('SETSLOT', slot, 'IMPORTING', await first.client.cluster('MYID'));
    const secondId = await second.client.cluster('MYID');
    await first.client.cluster('SETSLOT', slot, 'MIGRATING', secondId);
    const migrate = (...redisKeys) =>
      first.client.migrate(HOST, second.port, '', 0, 5000, 'KEYS', ...redisKeys);
    await migrate(moved);
    await until(
      async () => tally(await Promise.all(keys.map((key) => limiter.peek(key)))).degraded < 20,
    );
    const [tag] = /{.}/.exec(moved);
    await expectDegradedOnly((redisKey) => redisKey.includes(tag));
    await migrate(moved, ...(await first.client.cluster('GETKEYSINSLOT', slot, 1000)));
    for (const { client } of [second, first, nodes[2]])
      await client.cluster('SETSLOT', slot, 'NODE', secondId);
    await until(async () => {
      const { allowed, degraded } = tally(await Promise.all(keys.map((key) => limiter.peek(key))));
      return allowed + degraded === 0;
    });
  });

  await t.test('also within one call', async () => {
    const rule = { limit: 2, window: '1h' };
    const pair = limitersWith({ rules: { ip: rule, account: rule } });
    const both = pair(connectCluster(t, nodes));
    await Promise.all(keys.map((key) => both.block({ ip: key }, '1h')));
    await Promise.all(keys.map((key) => both.reset(key)));
    const paused = await keysOf(nodes[2]);
    const isPaused = (key) => paused.has(pair.redisKey(key));
    const [ip, account] = [keys.find((key) => !isPaused(key)), keys.find(isPaused)];
    const decision = await duringPause(nodes[2], () => both.consume({ ip, account }));
    assert.deepEqual(tally([decision]), { allowed: 1, degraded: 1 });
    const { degraded, rules } = await both.peek(ip);
    assert.deepEqual([degraded, rules[0].remaining], [false, 1]);
  });
});

test('ioredis with automatic pipelining follows slots that have moved', async (t) => {
  const nodes = await startCluster(t);
  const client = connectCluster(t, nodes, { enableAutoPipelining: true });
  const limiter = limitersWith({ limit: 5, window: '1h', timeout: '10s' })(client);
  await limiter.peek('k');
  await Promise.all(nodes.map((node) => node.client.flushall()));
  const newOwner = await nodes[1].client.cluster('MYID');
  for (const letter of 'ABCDEFGHIJKLMNOPQRSTUVWXYZ') {
    const slot = await nodes[0].client.cluster('KEYSLOT', `{${letter}}`);
    for (const at of [1, 0, 2]) await nodes[at].client.cluster('SETSLOT', slot, 'NODE', newOwner);
  }
  await nodes[1].client.cluster('BUMPEPOCH');
  const decisions = await atOnce(300, (key) => limiter.consume(key));
  assert.deepEqual(tally(decisions), { allowed: 300, degraded: 0 });
});
