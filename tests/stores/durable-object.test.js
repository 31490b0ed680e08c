import assert from 'node:assert/strict';
import { once } from 'node:events';
import { get } from 'node:http';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { startWorker } from '../../scripts/lib/servers.mjs';
import { timelines } from '../support/timelines.js';
import { until } from '../support/until.js';

const worker = await startWorker(join(import.meta.dirname, '../fixtures/test-worker'));
after(worker.stop);

const ask = async (action, given) =>
  (await fetch(worker.url, { method: 'POST', body: JSON.stringify({ action, ...given }) })).json();
const consume = (name, options) =>
  ask('consume', { name, key: 'secret', limit: 2, window: '1h', ...options });
const object = (act) => ask('object', { act });

for (const title of Object.keys(timelines)) {
  test(title, async () => assert.equal(await ask('timeline', { title }), 'passed'));
}

test('instances made at module scope work, on the workerd loader', async () => {
  assert.deepEqual(await ask('local'), [true, false, 1, 16 * 2 ** 20, ['workerd', 'workerd']]);
});

test('requests wait in line, and one that has ended holds up nobody for long', async () => {
  const wait = () => ask('wait', { key: 'k' });
  assert.deepEqual(await Promise.all([1, 2, 3, 4].map(wait)), [true, true, true, true]);
  assert.equal(await ask('abandonWait', { key: 'k' }), 1);
  assert.equal(await wait(), true);
});

test('a WebSocket upgrade gets the headers and stays open', async () => {
  const headers = {
    Connection: 'Upgrade',
    Upgrade: 'websocket',
    'Sec-WebSocket-Version': 13,
    'Sec-WebSocket-Key': btoa('sixteen letters!'),
  };
  const [response, socket, head] = await once(get(worker.url, { headers }), 'upgrade');
  assert.equal(response.headers.ratelimit, '"default";r=4;t=60');
  assert.match(String(head.length > 0 ? head : (await once(socket, 'data'))[0]), /hello/);
  socket.destroy();
});

test('a decision is one request, a charge one row, and a refusal none', async () => {
  const decisions = await Promise.all(
    Array.from({ length: 30 }, () => consume('billing', { limit: 10 })),
  );
  assert.equal(decisions.filter((one) => one.allowed).length, 10);
  const { requests, writes, row } = await object();
  assert.deepEqual([requests, writes, row.version], [30, 10, 1]);
});

test('a refund that is not awaited outlives its request', async () => {
  const options = { name: 'refunds', limit: 2, window: '1h' };
  assert.equal(await ask('cancelUnawaited', options), true);
  await until(async () => (await ask('peek', options)).remaining === 2);
});

test('a count survives eviction, and expires though its alarm is lost', async () => {
  const options = { limit: 1, window: '3s' };
  assert.equal((await consume('evicted', options)).allowed, true);
  await object('evict');
  assert.equal((await object('lose-alarm')).requests, 0);
  const { allowed, retryAfterMs } = await consume('evicted', options);
  assert.equal(allowed, false);
  await sleep(retryAfterMs + 20);
  assert.equal((await consume('evicted', options)).allowed, true);
});

test('the alarm keeps live state and deletes idle state', async () => {
  await consume('idle', { window: '3s' });
  const live = await object('alarm');
  assert.ok(live.alarm > live.row.expiryMs);
  await sleep(3020);
  assert.equal((await object('alarm')).row, null);
  assert.equal((await consume('idle', { window: '3s' })).degraded, false);
});

test('a damaged row degrades its key, and an overloaded object refuses', async () => {
  await consume('damaged');
  await object('damage');
  assert.equal((await consume('damaged')).degraded, true);
  const { allowed, reason } = await ask('overloaded');
  assert.deepEqual([allowed, reason], [false, 'store-failure']);
});
