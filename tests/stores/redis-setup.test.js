// Servers and clients as people really have them, rightly or wrongly set up.
import assert from 'node:assert/strict';
import { createServer } from 'node:http';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { Redis as Upstash } from '@upstash/redis';
import { createClient } from 'redis';
import { createClient as createClient4 } from 'redis-4';
import { redisStore } from 'tidegate/redis';
import { freePort, HOST, listen } from '../../scripts/lib/servers.mjs';
import { atOnce, inTurn, tally, untilRemaining } from '../support/decisions.js';
import { connectRedis, limitersWith, opened, redisFor, startCluster } from '../support/redis.js';
import { until } from '../support/until.js';

const RULE = { limit: 5, window: '1h' };
const withPassword = (t) => redisFor(t, { args: ['--requirepass', 'right'] });

async function asUser(t, rights, options) {
  const { client, port } = await redisFor(t, options);
  await client.acl('SETUSER', 'app', 'on', '>secret', ...rights.split(' '));
  return connectRedis(t, port, { username: 'app', password: 'secret', enableReadyCheck: false });
}

test('the script uses only the documented commands, with no option newer than Redis 6.0', async (t) => {
  const { client } = await redisFor(t, { flavour: 'oldestRedis' });
  const monitor = await client.monitor();
  t.after(() => monitor.disconnect());
  const words = new Set();
  monitor.on('monitor', (_, [command, , , ...options], source) => {
    if (command === 'ping') words.add('end');
    if (source !== 'lua') return;
    words.add(command);
    if (command === 'SET') for (const word of options) if (/\D/.test(word)) words.add(word);
  });
  const limiter = limitersWith({ limit: 100, window: '1h' })(client);
  await inTurn(10, () => limiter.consume('k'));
  await limiter.block('k', '90d');
  await client.ping();
  await until(() => words.delete('end'));
  assert.deepEqual([...words].sort(), ['APPEND', 'MGET', 'NX', 'PX', 'SET', 'TIME']);
});

for (const flavour of ['redis', 'oldestRedis']) {
  for (const rights of [
    '+@read +@write +@scripting',
    '+eval +evalsha +mget +set +append +pttl +pexpire +pexpireat',
  ]) {
    test(`without TIME it keeps the server's time (${flavour}, ${rights})`, async (t) => {
      const client = await asUser(t, `~tidegate:* ${rights}`, { flavour });
      const make = limitersWith({ limit: 2, window: '1s' });
      const realNow = Date.now;
      const wrong = t.mock.method(Date, 'now', () => realNow() + 86_400_000);
      const first = await make(client, { timeout: '10s' }).consume('k');
      wrong.mock.restore();
      const limiter = make(client, { timeout: '20s' });
      assert.deepEqual(tally([first, ...(await atOnce(3, () => limiter.consume('k')))]), {
        allowed: 2,
        degraded: 0,
      });
      await untilRemaining(limiter, 'k', 2);
    });
  }
}

test("a clock that is days ahead does not stretch a calendar's period", async (t) => {
  const { client } = await redisFor(t);
  const realNow = Date.now;
  t.mock.method(Date, 'now', () => realNow() + 10 * 86_400_000);
  const { resetMs, degraded } = await limitersWith({ limit: 5, calendar: 'day' })(client).consume(
    'k',
  );
  assert.ok(!degraded && resetMs <= 86_400_000, `${resetMs}`);
});

test('calls that are made while ioredis connects without an offline queue are exact', async (t) => {
  const client = connectRedis(t, (await redisFor(t)).port, { enableOfflineQueue: false });
  const limiter = limitersWith(RULE)(client);
  const decisions = await atOnce(10, () => limiter.consume('k'));
  decisions.push(...(await atOnce(10, () => limiter.consume('k'))));
  assert.deepEqual(tally(decisions), { allowed: 5, degraded: 0 });
});

/** A node-redis client that keeps trying to connect until the test ends. */
function connecting(t, port, password) {
  const reconnectStrategy = () => !t.signal.aborted && 50;
  const client = createClient({ socket: { host: HOST, port, reconnectStrategy }, password });
  client
    .on('error', () => {})
    .connect()
    .catch(() => {});
  return client;
}

const nodeRedis = (port) => createClient({ socket: { host: HOST, port } });

/** Each gives a client, beside the words that its error must have. */
const MISTAKES = {
  'no password': [/NOAUTH/, async (t) => connectRedis(t, (await withPassword(t)).port)],
  'a wrong password': [
    /WRONGPASS/,
    async (t) => connectRedis(t, (await withPassword(t)).port, { password: 'wrong' }),
  ],
  'a wrong password for node-redis': [
    /NOAUTH/,
    async (t) => connecting(t, (await withPassword(t)).port, 'wrong'),
  ],
  'no right to run scripts': [/NOPERM.*eval/, (t) => asUser(t, '~* +@read +@write')],
  'no right to write': [/'set'|can't run/, (t) => asUser(t, '~* +@read +@scripting')],
  'no right to the keys': [/NOPERM/, (t) => asUser(t, '~other:* +@all')],
  'scripts that are switched off': [
    /unknown command/,
    async (t) => (await redisFor(t, { args: ['--rename-command', 'EVAL', ''] })).client,
  ],
  'a replica': [
    /READONLY/,
    async (t) => (await redisFor(t, { args: ['--replicaof', HOST, `${await freePort()}`] })).client,
  ],
  'a client that was never connected': [
    /The client is closed/,
    async (t) => nodeRedis((await redisFor(t)).port),
  ],
  'the legacy client of node-redis': [
    /legacy mode/,
    async (t) => (await opened(t, nodeRedis((await redisFor(t)).port))).legacy(),
  ],
  'node-redis 4 in legacyMode': [
    /legacy mode/,
    async (t) => {
      const client = createClient4({
        socket: { host: HOST, port: (await redisFor(t)).port },
        legacyMode: true,
      });
      await client.on('error', () => {}).connect();
      t.after(() => client.disconnect());
      return client;
    },
  ],
  'a wrong REST token': [
    /Unauthorized/,
    async (t) => {
      const server = createServer((_, response) =>
        response.writeHead(401).end('{"error":"Unauthorized"}'),
      );
      t.after(() => server.close().closeAllConnections());
      return new Upstash({
        url: `http://${HOST}:${await listen(server)}`,
        token: 'wrong',
        enableTelemetry: false,
      });
    },
  ],
};

for (const [mistake, [words, connect]] of Object.entries(MISTAKES)) {
  test(`calls reject, and name the cause, with ${mistake}`, async (t) => {
    const client = await connect(t);
    const limiter = limitersWith(RULE)(client);
    for (const pauseMs of [0, 0, 250, 0]) {
      await assert.rejects(limiter.consume('k'), words);
      await sleep(pauseMs);
    }
    const { reason, allowed } = await limitersWith(RULE)(client, { onStoreError: 'allow' }).consume(
      'k',
    );
    assert.deepEqual([reason, allowed], ['store-failure', true]);
  });
}

test('a plain client on one node of a cluster rejects the keys that it cannot reach', async (t) => {
  const [{ client }] = await startCluster(t);
  const limiter = limitersWith(RULE)(client);
  const results = await inTurn(40, (key) => limiter.consume(key).catch(({ message }) => message));
  const messages = results.filter((result) => typeof result === 'string');
  assert.ok(messages.length > 10 && messages.every((message) => /MOVED/.test(message)));
  assert.equal(tally(results).degraded, 0);
});

test('a mistake that is mended needs no restart, and a later one is an outage', async (t) => {
  const { client, port } = await redisFor(t);
  await client.acl('SETUSER', 'app', 'on', '>secret', '~*', '+@all', '-@scripting');
  const limiter = limitersWith(RULE)(
    connectRedis(t, port, { username: 'app', password: 'secret' }),
  );
  await assert.rejects(limiter.consume('k'), /NOPERM/);
  await client.acl('SETUSER', 'app', '+@scripting');
  await until(() =>
    limiter.consume('k').then(
      ({ degraded }) => !degraded,
      () => false,
    ),
  );
  await client.acl('SETUSER', 'app', '-@scripting');
  const { degraded, remaining } = await limiter.consume('k');
  assert.deepEqual([degraded, remaining], [true, 3]);
});

test('a right that only some calls need is named in the log, which it does not flood', async (t) => {
  const logged = t.mock.method(console, 'error', () => {});
  const limiter = limitersWith(RULE)(await asUser(t, '~* +@all -append'), { onError: undefined });
  await inTurn(100, () => sleep(15).then(() => limiter.consume('k')));
  const lines = logged.mock.calls.map((call) => call.arguments[0]);
  assert.ok(lines.length > 0 && lines.length <= 5, `${lines.length}`);
  assert.match(lines[0], /'append'/);
});

test('an option that redisStore does not have throws', () => {
  assert.throws(
    () => redisStore({ eval() {} }, { prefix: 'app:' }),
    /Unknown option "prefix".*name/,
  );
  assert.throws(() => redisStore({ eval() {} }, 'app:'), /Unknown option "app:"/);
});
