import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Redis as Upstash } from '@upstash/redis';
import { Cluster } from 'ioredis';
import { createClient, createCluster, RESP_TYPES } from 'redis';
import { createLimiter } from 'tidegate';
import { redisStore } from 'tidegate/redis';
import { HOST } from '../../scripts/lib/servers.mjs';
import { redisFor, startCluster, startRestFront } from '../support/redis.js';
import { runTimeline, timelines } from '../support/timelines.js';

async function opened(t, client) {
  await client.on('error', () => {}).connect();
  t.after(() => client.destroy());
  return client;
}

const CLIENTS = {
  'ioredis on Redis': async (t) => (await redisFor(t)).client,
  'ioredis on Valkey': async (t) => (await redisFor(t, { flavour: 'valkey' })).client,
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
  async 'ioredis on a cluster'(t) {
    const cluster = new Cluster((await startCluster(t)).map(({ port }) => ({ host: HOST, port })));
    t.after(() => cluster.disconnect());
    return cluster.on('error', () => {});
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
