import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { connect as connectHttp2 } from 'node:http2';
import { connect } from 'node:net';
import { test } from 'node:test';
import { createAdaptorServer } from '@hono/node-server';
import express from 'express';
import { fastify } from 'fastify';
import { Hono } from 'hono';
import { createLimiter } from 'tidegate';
import fastifyPlugin, { rateLimitHook } from 'tidegate/fastify';
import { rateLimit as honoLimit } from 'tidegate/hono';
import { withRateLimit } from 'tidegate/http';
import { rateLimit } from 'tidegate/node';
import { redisStore } from 'tidegate/redis';
import { HOST, listen } from '../../scripts/lib/servers.mjs';
import { redisFor } from '../support/redis.js';
import { until } from '../support/until.js';

// Each app answers /<status> with that status, and /stream with a body that never ends.
function nodeHandler(request, response) {
  if (request.url === '/stream') response.write('started');
  else response.writeHead(Number(request.url.slice(1))).end('done');
}

function fetchHandler(request) {
  const path = new URL(request.url).pathname.slice(1);
  if (path === '302') return Response.redirect('http://localhost/', 302);
  if (path !== 'stream') return new Response('done', { status: Number(path) });
  return new Response(
    new ReadableStream({ start: (controller) => controller.enqueue(Buffer.from('started')) }),
  );
}

const SERVERS = {
  'node:http'(options) {
    const limit = rateLimit(options);
    return createServer((request, response) =>
      limit(request, response, (error) =>
        error ? response.writeHead(500).end() : nodeHandler(request, response),
      ),
    );
  },
  Express: (options) =>
    createServer(express().set('env', 'test').use(rateLimit(options), nodeHandler)),
  async Fastify(options) {
    const app = fastify();
    await app.register(fastifyPlugin, options);
    app.get('/:path', (request, reply) =>
      reply.send(fetchHandler({ url: `http://localhost${request.url}` })),
    );
    await app.ready();
    return app.server;
  },
  Hono(options) {
    const app = new Hono().onError((_, context) => context.text('', 500)).use(honoLimit(options));
    return createAdaptorServer({
      fetch: app.all('*', (context) => fetchHandler(context.req.raw)).fetch,
    });
  },
  'a Fetch handler': (options) =>
    createAdaptorServer({ fetch: withRateLimit(fetchHandler, options) }),
};

for (const [framework, makeServer] of Object.entries(SERVERS)) {
  async function serve(t, options) {
    const server = await makeServer(options);
    const port = await listen(server);
    t.after(() => server.close().closeAllConnections());
    const get = (path, init) =>
      fetch(`http://${HOST}:${port}/${path}`, { redirect: 'manual', ...init });
    const statuses = async (paths, init = () => ({})) => {
      const seen = [];
      for (const [index, path] of paths.entries()) seen.push((await get(path, init(index))).status);
      return seen;
    };
    return { get, statuses, port };
  }
  const forged = (index) => ({ headers: { 'x-forwarded-for': `198.51.100.${index}` } });

  test(`${framework}: counts by socket, whatever the client forwards`, async (t) => {
    t.mock.method(console, 'warn', () => {});
    const { get, statuses } = await serve(t, { limit: 3, window: '60s' });
    const redirect = await get(302);
    assert.deepEqual(
      [redirect.status, redirect.headers.get('ratelimit')],
      [302, '"default";r=2;t=60'],
    );
    assert.deepEqual(await statuses([200, 200, 200], forged), [200, 200, 429]);
    const refusal = await get(200);
    assert.ok(refusal.headers.get('retry-after') > 50);
    assert.equal(refusal.headers.get('cache-control'), 'no-store');
    assert.match(refusal.headers.get('content-type'), /^application\/problem\+json/);
    assert.deepEqual((await refusal.json())['violated-policies'], ['default']);
  });

  test(`${framework}: works behind a proxy, with lists and a store`, async (t) => {
    const store = redisStore((await redisFor(t)).client);
    const lists = { trustProxy: 1, deny: ['198.51.100.2'], exempt: ['198.51.100.3'] };
    const { statuses } = await serve(t, {
      name: 'app',
      store,
      timeout: '20s',
      limit: 1,
      window: '60s',
      ...lists,
    });
    assert.deepEqual(
      await statuses(Array(8).fill(200), (index) => forged(index >> 1)),
      [200, 429, 200, 429, 403, 403, 200, 200],
    );
    assert.deepEqual(await statuses([200]), [400]);
  });

  test(`${framework}: countIf gives the charge back`, async (t) => {
    const countIf = (response) => (response.statusCode ?? response.status) === 401;
    const { statuses } = await serve(t, { limit: 2, window: '60s', countIf });
    assert.deepEqual(
      await statuses([200, 200, 401, 200, 401, 200]),
      [200, 200, 401, 200, 401, 429],
    );
  });

  test(`${framework}: a hold lasts until the response ends or the client leaves`, async (t) => {
    const limiter = createLimiter({ algorithm: 'concurrency', limit: 1, window: '1h' });
    const { get } = await serve(t, { limiter });
    const released = () => until(() => limiter.peek(HOST).allowed);
    assert.equal(await (await get(200)).text(), 'done');
    await released();
    const controller = new AbortController();
    await (await get('stream', { signal: controller.signal })).body.getReader().read();
    assert.equal((await get(200)).status, 429);
    controller.abort();
    await released();
  });

  test(`${framework}: pipelined requests all release their holds when the client leaves`, async (t) => {
    const limiter = createLimiter({ algorithm: 'concurrency', limit: 20, window: '1h' });
    const socket = connect((await serve(t, { limiter })).port, HOST);
    socket.write('GET /stream HTTP/1.1\r\nHost: a\r\n\r\n'.repeat(15));
    await until(() => limiter.peek(HOST).remaining === 5);
    socket.destroy();
    await until(() => limiter.peek(HOST).remaining === 20);
  });

  test(`${framework}: a failing key function is a 500, and onLimited builds the refusal`, async (t) => {
    t.mock.method(console, 'error', () => {});
    const keys = [() => assert.fail('sync'), () => Promise.reject(new Error('async')), () => 'k'];
    const onLimited = (_, response) =>
      response.allowed === false
        ? new Response('later', { status: 429 })
        : (response.send ?? response.end).call(response, 'later');
    const { get, statuses } = await serve(t, {
      limit: 0,
      window: '60s',
      key: () => keys.shift()(),
      onLimited,
    });
    assert.deepEqual(await statuses([200, 200]), [500, 500]);
    const refusal = await get(200);
    assert.deepEqual(
      [refusal.status, await refusal.text(), refusal.headers.has('ratelimit')],
      [429, 'later', true],
    );
  });
}

test('Fastify: a route adds its own limit to that of the plugin', async () => {
  const app = fastify();
  await app.register(fastifyPlugin, { limit: 9, window: '60s' });
  const onRequest = rateLimitHook({ rules: { login: { limit: 0, window: '60s' } } });
  const { statusCode, headers } = await app.get('/', { onRequest }, () => 'ok').inject('/');
  assert.deepEqual([statusCode, headers.ratelimit], [429, '"default";r=8;t=60, "login";r=0;t=0']);
});

test('Fastify: an HTTP/2 request that is cancelled before its key is known holds nothing', async (t) => {
  const limiter = createLimiter({ algorithm: 'concurrency', limit: 1, window: '1h' });
  const app = fastify({ http2: true });
  async function key(request) {
    stream.close(8);
    await once(request.raw, 'close');
    return 'k';
  }
  await app.register(fastifyPlugin, { limiter, key });
  const session = connectHttp2(await app.get('/', () => 'ok').listen({ host: HOST, port: 0 }));
  t.after(() => session.destroy() ?? app.close());
  const stream = session.request({ ':path': '/' });
  await until(() => limiter.stats().allowed === 1 && limiter.peek('k').allowed);
});

test('a function that fails without a reason lets nothing through', async () => {
  const app = fastify();
  await app.register(fastifyPlugin, { limit: 9, window: '1m', key: () => Promise.reject() });
  const response = await app.get('/', () => 'ok').inject('/');
  assert.equal(response.statusCode, 500);
  assert.match(response.json().message, /failed with undefined/);
});

test('of nested limiters, the legacy headers tell of the one closest to refusing', async () => {
  const legacy = (limit) => ({ limit, window: '1m', headers: 'legacy', key: () => 'k' });
  for (const [outer, inner] of [
    [2, 100],
    [100, 2],
  ]) {
    const app = fastify();
    await app.register(fastifyPlugin, legacy(outer));
    app.get('/', { onRequest: rateLimitHook(legacy(inner)) }, () => 'ok');
    const wrapped = withRateLimit(withRateLimit(fetchHandler, legacy(inner)), legacy(outer));
    for (const remaining of ['1', '0', '0']) {
      const fetched = await wrapped(new Request('http://localhost/200'));
      for (const headers of [
        (await app.inject('/')).headers,
        Object.fromEntries(fetched.headers),
      ]) {
        const told = [headers['x-ratelimit-limit'], headers['x-ratelimit-remaining']];
        assert.deepEqual(told, ['2', remaining]);
      }
    }
  }
});
