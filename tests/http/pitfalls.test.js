// Dry runs, several limiters on one request, and mistakes that used to pass silently.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { fastify } from 'fastify';
import { Hono } from 'hono';
import { createLimiter } from 'tidegate';
import fastifyPlugin, { rateLimitHook } from 'tidegate/fastify';
import { rateLimit as honoLimit } from 'tidegate/hono';
import { rateLimitHeaders, rateLimitOf, withRateLimit } from 'tidegate/http';
import { createStore } from 'tidegate/store';
import { inTurn } from '../support/decisions.js';
import { PREFLIGHT } from '../support/requests.js';

const RULE = { limit: 5, window: '1m' };
const TRIAL = { limit: 1, window: '1h', dryRun: true };
const key = () => 'k';
const ok = () => new Response('ok');
const request = (init) => new Request('http://localhost/', init);
const rateHeaders = ({ headers }) =>
  Object.fromEntries([...headers].filter(([name]) => /ratelimit/.test(name)));

test('clients see only live rules', async (t) => {
  t.mock.timers.enable({ apis: ['Date'], now: 1_000_000 });
  const rules = { trial: TRIAL, live: RULE };
  const [mixed, plain] = [rules, { live: RULE }].map((one) =>
    withRateLimit(ok, { rules: one, key, headers: 'both' }),
  );
  const limiter = createLimiter({ rules });
  for (let call = 0; call < 7; call++) {
    const [response, expected] = [await mixed(request()), await plain(request())];
    assert.deepEqual(
      [rateHeaders(response), await response.text()],
      [rateHeaders(expected), await expected.text()],
    );
    assert.equal(
      rateLimitHeaders(limiter.consume('k')).RateLimit,
      expected.headers.get('ratelimit'),
    );
  }
  assert.deepEqual(
    rateHeaders(await withRateLimit(ok, { ...TRIAL, key, headers: 'both' })(request())),
    {},
  );
});

test('nothing but deny stops a request that has only dry-run rules', async (t) => {
  const warned = t.mock.method(console, 'warn', () => {});
  const failing = (message) => createStore({ update: () => Promise.reject(new Error(message)) });
  const onStore = { name: 'trial', key, onError() {} };
  for (const options of [
    { key: () => undefined },
    { trustProxy: 1 },
    { ...onStore, store: failing('down'), onStoreError: 'deny' },
    { ...onStore, store: failing('wrong password') },
    {},
  ]) {
    const handler = withRateLimit(ok, { ...TRIAL, ...options });
    assert.deepEqual(
      await inTurn(3, async () => (await handler(request())).status),
      [200, 200, 200],
    );
  }
  assert.deepEqual(
    warned.mock.calls.map((call) => /dry run.*no socket/.test(call.arguments[0])),
    [true],
  );
  const denying = withRateLimit(ok, {
    ...TRIAL,
    address: () => '203.0.113.7',
    deny: ['203.0.113.0/24'],
  });
  assert.equal((await denying(request())).status, 403);
});

test('a dry-run rule without a key or a sound cost is left out, and the live one holds', async () => {
  for (const options of [
    { key: () => ({ live: 'k', trial: null }) },
    { key: () => ({ live: 'k' }) },
    { key: (_, client) => ({ live: 'k', trial: client }) },
    { key, cost: () => ({ trial: Number.NaN }) },
  ]) {
    const limiter = createLimiter({ rules: { live: { ...RULE, limit: 2 }, trial: TRIAL } });
    const handler = withRateLimit(ok, { limiter, ...options });
    assert.deepEqual(
      await inTurn(3, async () => (await handler(request())).status),
      [200, 200, 429],
    );
    assert.equal(limiter.peek('k').rules[1].remaining, 1);
  }
});

test("a live rule's key that is left out gets 400, and one that is misspelt is named", async () => {
  const send = async (keys) =>
    withRateLimit(ok, { rules: { ip: RULE, user: RULE }, key: () => keys })(request());
  assert.equal((await send({ ip: 'k' })).status, 400);
  await assert.rejects(send({ ip: 'k', usr: 'u' }), /usr/);
  await assert.rejects(send(new Map([['ip', 'k']])), /Map/);
});

test('limiters on one request have unique names, in the headers and in the refusal', async () => {
  const limit = (count, name = 'default') => ({
    rules: { [name]: { ...RULE, limit: count } },
    key,
  });
  const nested = withRateLimit(
    withRateLimit(withRateLimit(ok, limit(1)), limit(2)),
    limit(3, 'DEFAULT'),
  );
  assert.equal(
    (await nested(request())).headers.get('ratelimit-policy'),
    '"default";q=1;w=60, "default-2";q=2;w=60, "DEFAULT-3";q=3;w=60',
  );
  const upstream = () => new Response('ok', { headers: { 'RateLimit-Policy': 'default;q=9' } });
  assert.match(
    (await withRateLimit(upstream, limit(1))(request())).headers.get('ratelimit'),
    /^"default-2";r=0/,
  );

  const app = fastify();
  await app.register(fastifyPlugin, limit(9));
  const refusal = await app
    .get('/', { onRequest: rateLimitHook(limit(0)) }, () => 'ok')
    .inject('/');
  assert.match(refusal.headers.ratelimit, /^"default";r=8.*, "default-2";r=0/);
  assert.deepEqual(refusal.json()['violated-policies'], ['default-2']);
});

test('a settlement reaches the live limiter and the dry run, whichever is inside', async () => {
  const handler = async (one) => Response.json((await rateLimitOf(one).settle(5)) ?? null);
  for (const order of [
    [false, true],
    [true, false],
  ]) {
    const limiters = order.map((dryRun) => createLimiter({ limit: 100, window: '1m', dryRun }));
    const wrap = (inner, limiter) =>
      withRateLimit(inner, { limiter, key: () => 'k', cost: () => 40, reserve: true });
    await limiters.reduce(wrap, handler)(request());
    assert.deepEqual(
      limiters.map((limiter) => limiter.peek('k').remaining),
      [95, 95],
    );
  }
});

test("a body that an option's function has read gives the handler an error that names clone()", async (t) => {
  t.mock.method(console, 'warn', () => {});
  const post = () => request({ method: 'POST', body: '{"cost":2}' });
  const echo = async (one) => Response.json(await one.json());
  const costOf = async (one) => (await one.json()).cost;
  await assert.rejects(
    withRateLimit(echo, { ...RULE, key, cost: costOf })(post()),
    /cost.*read only once.*clone\(\)/,
  );
  const hono = new Hono()
    .use(honoLimit({ ...RULE, key, cost: ({ req }) => costOf(req) }))
    .post('/', ({ req }) => echo(req));
  for (const handler of [
    withRateLimit(echo, { ...RULE, key, cost: (one) => costOf(one.clone()) }),
    withRateLimit(ok, { ...RULE, key, cost: costOf }),
    hono.fetch,
  ]) {
    const { status, headers } = await handler(post());
    assert.deepEqual([status, /r=3/.test(headers.get('ratelimit'))], [200, true]);
  }
});

test('a middleware that is built for each request is reported once, unless it keeps its counts', async (t) => {
  const logged = t.mock.method(console, 'error', () => {});
  const limiter = createLimiter(RULE);
  for (const options of [{ ...RULE, name: 'rebuilt' }, { limiter }]) {
    await inTurn(10, () => withRateLimit(ok, { ...options, key })(request()));
  }
  for (const handler of [1, 2, 3, 4, 5].map(() => withRateLimit(ok, { ...RULE, key })))
    await handler(request());
  assert.equal(logged.mock.callCount(), 0);
  await inTurn(10, () => withRateLimit(ok, { ...RULE, key })(request()));
  assert.deepEqual(
    logged.mock.calls.map((call) => /anew for each request/.test(call.arguments[0])),
    [true],
  );
});

test('preflights keep up with a tier far above the limit, and one with a body is none', async () => {
  const handler = withRateLimit(ok, { ...RULE, limitFor: () => 500, address: () => '203.0.113.7' });
  const statuses = await inTurn(500, async () => [
    (await handler(request(PREFLIGHT))).status,
    (await handler(request())).status,
  ]);
  assert.deepEqual(new Set(statuses.flat()), new Set([200]));
  const headers = { ...PREFLIGHT.headers, 'content-length': '1' };
  assert.equal((await handler(request({ ...PREFLIGHT, headers, body: 'x' }))).status, 429);
});

test('a handler can settle after its client has left and its concurrency slot is free', async () => {
  const rules = {
    tokens: { limit: 5000, window: '1h' },
    running: { algorithm: 'concurrency', limit: 1, window: '1h' },
  };
  const limiter = createLimiter({ rules });
  const left = () => limiter.peek('k').rules.map(({ remaining }) => remaining);
  const stream = withRateLimit(() => new Response(new ReadableStream()), { ...RULE, key });
  const handler = withRateLimit(stream, {
    limiter,
    key,
    reserve: true,
    cost: () => ({ tokens: 4000 }),
  });
  const sent = request();
  const response = await handler(sent);
  assert.deepEqual(left(), [1000, 0]);
  await response.body.cancel();
  assert.deepEqual(left(), [1000, 1]);
  rateLimitOf(sent).settle({ tokens: 120 });
  assert.deepEqual(left(), [4880, 1]);
});
