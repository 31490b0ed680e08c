import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Redis as Upstash } from '@upstash/redis';
import { createClient, createCluster, RESP_TYPES } from 'redis';
import { createLimiter } from 'tidegate';
import { redisStore } from 'tidegate/redis';
import { checkStore } from 'tidegate/store';
import { HOST } from '../../scripts/lib/servers.mjs';
import {
  connectCluster,
  opened,
  redisFor,
  startCluster,
  startRestFront,
} from '../support/redis.js';
import { runTimeline, timelines } from '../support/timelines.js';

const CLIENTS = {
  'ioredis on Redis': async (t) => (await redisFor(t)).client,
  'ioredis on Valkey': async (t) => (await redisFor(t, { flavour: 'valkey' })).client,
  'ioredis on the oldest Redis': async (t) =>
    (await redisFor(t, { flavour: 'oldestRedis' })).client,
  'node-redis on Redis': async (t) =>
    opened(t, createClient({ socket: { host: HOST, port: (await redisFor(t)).port } })),
  async 'node-redis giving Buffers'(t) {
    const client = await CLIENTS['node-redis on Redis'](t);
    return client.withTypeMapping({ [RESP_TYPES.BLOB_STRING]: Buffer });
  },
  '@upstash/redis on a REST front': async (t) =>
    new Upstash({
      url: await startRestFront(t, (await redisFor(t)).client),
      token: 'test',
      enableTelemetry: false,
    }),
  'ioredis on a cluster': async (t) => connectCluster(t, await startCluster(t)),
  async 'ioredis on a cluster, with automatic pipelining'(t) {
    return connectCluster(t, await startCluster(t), { enableAutoPipelining: true });
  },
  async 'a client that does not say that it is on a cluster'(t) {
    const cluster = connectCluster(t, await startCluster(t), { enableAutoPipelining: true });
    const passOn = (name) => cluster[name].bind(cluster);
    return { eval: passOn('eval'), evalsha: passOn('evalsha'), sendCommand() {} };
  },
  async 'node-redis on a cluster'(t) {
    const rootNodes = (await startCluster(t)).map(({ port }) => ({ socket: { host: HOST, port } }));
    return opened(t, createCluster({ rootNodes }));
  },
};

for (const [label, connect] of Object.entries(CLIENTS)) {
  test(label, async (t) => {
    const store = redisStore(await connect(t));
    for (const title of Object.keys(timelines))
      await t.test(title, () => runTimeline(title, store));

    await t.test('it passes checkStore', () => checkStore(store));

    await t.test("many keys at once, on the server's clock, under a name with braces", async () => {
      const limiter = createLimiter({ name: '{a}', store, limit: 3, window: '1h', timeout: '20s' });
      const decisions = await Promise.all(
        Array.from({ length: 2000 }, (_, call) => limiter.consume(call % 400)),
      );
      assert.equal(decisions.filter((one) => one.allowed).length, 1200);
      assert.ok(decisions.every((one) => !one.degraded && one.resetMs > 3_500_000));
    });
  });
}
