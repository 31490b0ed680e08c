import assert from 'node:assert/strict';
import { test } from 'node:test';
import { createLimiter } from 'tidegate';
import { adminHandler } from 'tidegate/admin';
import { withRateLimit } from 'tidegate/http';
import { createStore } from 'tidegate/store';
import { fakeClock } from '../support/clock.js';
import { atOnce, inTurn } from '../support/decisions.js';

const TOKEN = 'a token that is long enough';
const RULE = { limit: 2, window: '1h' };
const from = (hostname) => ({ remoteAddr: { hostname } });

function adminOf(limiter, options) {
  const handler = adminHandler({ limiters: [limiter], token: TOKEN, ...options });
  const send = (endpoint, fields, { headers, peer = '203.0.113.1', ...init } = {}) =>
    handler(
      new Request(`https://app.example/any/where/api/${endpoint}`, {
        method: fields ? 'POST' : 'GET',
        body: JSON.stringify(fields),
        headers: {
          authorization: `Bearer ${TOKEN}`,
          'content-type': 'application/json',
          ...headers,
        },
        ...init,
      }),
      from(peer),
    );
  return { handler, send, ask: async (...given) => (await send(...given)).json() };
}

test('it does not start without a sound token or authorize, and quotes no token', () => {
  const limiters = [createLimiter(RULE)];
  for (const token of [undefined, '', ' '.repeat(40), 'hunter2', 1e20, 'é'.repeat(20)]) {
    assert.throws(
      () => adminHandler({ limiters, token }),
      ({ message }) => /at least 16/.test(message) && !message.includes('hunter2'),
    );
  }
  for (const [options, message] of [
    [{ limiters, authorize: () => true }, /authorize must be left out/],
    [{ limiters: [] }, /number of limiters/],
    [{ limiters: [...limiters, ...limiters] }, /name of its own/],
    [{ limiters: { api: {} } }, /limiters\.api must be from createLimiter/],
  ]) {
    assert.throws(() => adminHandler({ token: TOKEN, ...options }), message);
  }
});

test('without the token there is no data, and only POST from its own site changes any', async () => {
  const limiter = createLimiter({ ...RULE, name: 'closed to all', track: true });
  const { handler, send } = adminOf(limiter, { token: `${TOKEN}\r\n` });
  const block = { key: 'k', for: '1h' };
  for (const endpoint of [
    'limiters',
    'top',
    'key',
    'block',
    'unblock',
    'override',
    'reset',
    'other',
  ]) {
    assert.equal((await send(endpoint, block, { headers: { authorization: '' } })).status, 401);
  }
  for (const [status, init] of [
    [401, { headers: { authorization: `Bearer ${TOKEN}x` } }],
    [403, { headers: { origin: 'https://other.example' } }],
    [403, { headers: { origin: 'null' } }],
    [403, { headers: { 'sec-fetch-site': 'same-site', origin: 'https://app.example' } }],
    [415, { headers: { 'content-type': 'text/plain' } }],
    [405, { method: 'PUT' }],
    [413, { body: ' '.repeat(600_000) }],
    [400, { body: '{' }],
    [400, { body: 'null' }],
  ]) {
    assert.equal(
      (await send('block', block, init)).status,
      status,
      JSON.stringify(init).slice(0, 80),
    );
  }
  assert.equal((await send('block?key=k&for=1h')).status, 405);
  assert.equal((await send('other')).status, 404);
  assert.equal(limiter.peek('k').allowed, true);
  const headers = { origin: 'https://app.example', authorization: `bearer  ${TOKEN}` };
  assert.equal((await send('block', block, { headers })).status, 200);

  const page = await handler(new Request('https://app.example/any/where'));
  assert.doesNotMatch(await page.text(), /closed to all/);
  assert.match(
    page.headers.get('content-security-policy'),
    /^default-src 'none';.*frame-ancestors 'none';.*script-src 'sha256-[^ ]+'; style-src 'sha256-[^ ]+'$/,
  );
});

test('guesses are limited for each address, even when they come at once', async () => {
  const { send } = adminOf(createLimiter(RULE));
  const guesses = await atOnce(50, (at) =>
    send('limiters', {}, { headers: { authorization: `Bearer ${at}` } }),
  );
  assert.deepEqual(
    [401, 429].map((status) => guesses.filter((one) => one.status === status).length),
    [10, 40],
  );
  assert.equal((await send('limiters')).status, 429);
  const others = await inTurn(20, () => send('limiters', {}, { peer: '203.0.113.2' }));
  assert.ok(others.every(({ ok }) => ok));
});

test("behind an undeclared proxy, a stranger's guesses do not lock an operator out", async () => {
  const { send } = adminOf(createLimiter(RULE));
  const statusOf = async (client, token) => {
    const headers = { authorization: `Bearer ${token}`, 'x-forwarded-for': client };
    return (await send('limiters', {}, { peer: '10.0.0.1', headers })).status;
  };
  const countOf401 = (statuses) => statuses.filter((status) => status === 401).length;
  assert.equal(countOf401(await atOnce(2000, () => statusOf('198.51.100.1', 'guess'))), 10);
  assert.equal(await statusOf('198.51.100.1', TOKEN), 429);
  assert.equal(await statusOf('198.51.100.2', TOKEN), 200);
  const forged = await atOnce(2000, (at) => statusOf(`203.0.${at >> 8}.${at & 255}`, 'guess'));
  assert.equal(countOf401(forged), 990);
  assert.equal((await send('limiters')).status, 200);
});

test('authorize lets in only on true, and its own error is not sent', async () => {
  const statusUnder = async (authorize) =>
    (await adminOf(createLimiter(RULE), { token: undefined, authorize }).send('limiters')).status;
  const results = [
    true,
    Promise.resolve(true),
    false,
    undefined,
    'yes',
    new Response(null, { status: 401 }),
  ];
  assert.deepEqual(
    await atOnce(6, (at) => statusUnder(() => results[at])),
    [200, 200, 403, 403, 403, 403],
  );
  await assert.rejects(
    statusUnder(() => Promise.reject(new TypeError('secret'))),
    /secret/,
  );
});

test('an address finds the key that the adapter gave it, and a reset says when there was nothing', async () => {
  for (const [ipv6Prefix, client, key, spellings] of [
    [
      undefined,
      '2001:db8:1:2::9',
      '2001:db8:1::/56',
      ['2001:db8:1:2::5', ' [2001:DB8:1:2::5]:443\n', '2001:db8:1:0::/56'],
    ],
    [64, '2001:db8:1:2::9', '2001:db8:1:2::/64', ['2001:db8:1:2::5']],
    [undefined, '203.0.113.7', '203.0.113.7', ['::ffff:203.0.113.7', '203.0.113.7 ']],
  ]) {
    const limiter = createLimiter(RULE);
    const route = withRateLimit(() => new Response(), { limiter, ipv6Prefix });
    const { ask } = adminOf(limiter);
    for (const typed of spellings) {
      await route(new Request('https://app.example/'), from(client));
      const found = await ask(`key?key=${encodeURIComponent(typed)}`);
      assert.deepEqual([found.key, found.found, found.rules[0].used], [key, true, 1]);
      assert.equal((await ask('reset', { key: typed })).changed, true);
      const again = await ask('reset', { key: typed });
      assert.deepEqual([again.changed, again.message], [false, 'There was nothing to reset.']);
    }
  }
});

test("text that is no client's key cannot be blocked, and an unknown key is pointed out", async () => {
  const limiter = createLimiter({ ...RULE, track: true });
  limiter.consume('é'.repeat(200));
  const { ask } = adminOf(limiter);
  const block = (key) => ask('block', { key, for: '1h' });
  assert.match((await block(limiter.top({ by: 'used' })[0].key)).error, /was cut/);
  for (const range of ['203.0.113.0/24', '2001:db8:1:2::/64'])
    assert.match((await block(range)).error, /is a range/);
  for (const key of ['2001:db8:1::/56', 'team/24'])
    assert.match((await block(key)).message, /had no usage/);
});

test('each change is made, shown and reported', async (t) => {
  const month = { limit: 9, calendar: 'month' };
  const plans = { free: { rate: RULE, month }, pro: { month: { ...month, limit: Infinity } } };
  const limiter = createLimiter({ plans, clock: fakeClock() });
  const log = [];
  const { ask } = adminOf(limiter, {
    onChange: (change, { method }) => log.push({ ...change, method }),
  });
  limiter.consume(7, { plan: 'free' });
  assert.equal((await ask('block', { key: 7, for: ' 2 Hours' })).blockedMs, 7_200_000);
  const unblocked = await ask('unblock', { key: '7' });
  assert.deepEqual(
    unblocked.rules.map(({ plan, used, limit }) => [plan, used, limit]),
    [
      ['free', 1, 2],
      ['free', 1, 9],
      ['pro', 1, 'unlimited'],
    ],
  );
  assert.equal((await ask('unblock', { key: '7' })).changed, false);
  const { override } = await ask('override', {
    key: '7',
    limit: { month: '5,000', rate: 'Unlimited' },
    for: '1d',
  });
  assert.deepEqual(override, { limit: { rate: 'unlimited', month: 5000 }, leftMs: 86_400_000 });
  assert.match(
    (await ask('override', { key: '7', limit: { month: '5,00' }, for: '1d' })).error,
    /limit\.month must be/,
  );
  assert.match((await ask('block', { key: '7' })).error, /for must be a duration/);
  assert.match(
    (await ask('block', { key: '7', for: '1h', rule: 'week' })).error,
    /rule must be one of/,
  );
  assert.equal((await ask('override', { key: '7', limit: null })).override, null);
  await ask('block', { key: '7', for: '1h', rule: 'rate' });
  assert.deepEqual(
    ['free', 'pro'].map((plan) => limiter.peek(7, { plan }).allowed),
    [false, true],
  );
  assert.deepEqual(
    log.map(({ action }) => action),
    ['block', 'unblock', 'unblock', 'override', 'override', 'block'],
  );
  assert.deepEqual(log[0], {
    action: 'block',
    limiter: 'default',
    key: '7',
    details: { for: ' 2 Hours' },
    changed: true,
    method: 'POST',
  });

  const errors = t.mock.method(console, 'error', () => {}).mock;
  const failing = adminOf(limiter, { onChange: () => Promise.reject(new Error('no log')) });
  assert.deepEqual(
    [(await failing.ask('reset', { key: 7 })).changed, errors.callCount()],
    [true, 1],
  );
});

test("it counts all limiters of a name, and shows the store's failure", async () => {
  const values = new Map();
  const changes = [];
  let isDown = false;
  const update = (id, change) => {
    if (isDown) throw new Error('no route');
    const next = change(values.get(id));
    if (next) values.set(id, next.value);
  };
  const rules = { live: { ...RULE, limit: 3 }, trial: { ...RULE, limit: 1, dryRun: true } };
  const options = { name: 'watched', store: createStore({ update }), rules, onError() {} };
  const { ask, send } = adminOf(createLimiter(options), { onChange: (one) => changes.push(one) });
  await inTurn(4, () => createLimiter(options).consume('k'));
  const [report] = (await ask('limiters')).limiters;
  assert.deepEqual(report.instance, {
    id: report.instance.id,
    allowed: 3,
    refused: 1,
    dryRunRefused: 3,
    degraded: 0,
  });
  assert.deepEqual([report.rules.map(({ refused }) => refused), report.store.isUp], [[1, 3], true]);
  isDown = true;
  assert.match((await ask('limiters')).limiters[0].store.error, /no route/);
  assert.equal((await send('block', { key: 'other', for: '1h' })).status, 503);
  assert.equal((await createLimiter(options).consume('other')).reason, 'blocked');
  assert.match(changes[0].error.message, /no route/);
  assert.match((await ask('top')).error, /track: true/);
});
