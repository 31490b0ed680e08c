import { once } from 'node:events';
import { IncomingMessage, ServerResponse } from 'node:http';
import { connect, type Socket } from 'node:net';
import { join } from 'node:path';
import express from 'express';
import { freePort, HOST, startProgram } from '../../scripts/lib/servers.mjs';
import { expressLimiter, honoApp, NONE } from '../lib/apps.ts';
import { fresh, KEY_KINDS, type KeyKind, randomSource } from '../lib/keys.ts';
import { median, OURS, type Row } from '../lib/row.ts';
import { throughput, timeCalls } from '../lib/timing.ts';

const CLIENTS = 10_000;
const CALLS = 100_000;
/** Thousands of requests alive at once would mostly time the garbage collector moving them. */
const CHUNK = 100;
const random = randomSource();
const nextAddress = (kind: KeyKind) => fresh(KEY_KINDS[kind](Math.floor(random() * CLIENTS)));

/** The middleware alone, on Express's own request and response objects. */
async function expressMicros(contender: string, kind: KeyKind): Promise<number> {
  const app = express().set('trust proxy', 1);
  const middleware = await expressLimiter(contender);
  const socket = { remoteAddress: '10.0.0.1' } as Socket;
  // Express sets the prototypes anew for each request; made like this, all share one shape.
  class Request extends IncomingMessage {}
  class Response extends ServerResponse {}
  Object.setPrototypeOf(Request.prototype, app.request);
  Object.setPrototypeOf(Response.prototype, app.response);
  const exchange = () => {
    const request = new Request(socket);
    request.headers = { 'x-forwarded-for': nextAddress(kind) };
    return [request, new Response(request)] as unknown as Parameters<typeof middleware>;
  };
  const next = (error?: unknown) => {
    if (error) throw error;
  };
  const run = () =>
    timeCalls(CALLS, exchange, ([request, response]) => middleware(request, response, next), CHUNK);
  await run();
  return (await run()) / 1000;
}

async function honoAddedMicros(contender: string): Promise<number> {
  const request = () =>
    new Request('http://localhost/', { headers: { 'x-forwarded-for': nextAddress('IPv4') } });
  const apps = [await honoApp(contender), await honoApp(NONE)];
  const run = (index: number) =>
    timeCalls(CALLS / 50, request, async (made) => apps[index].fetch(made), CHUNK);
  // Short turns, so that a slow moment of the machine falls on both apps alike.
  const addedNs: number[] = [];
  for (let turn = 0; turn < 50; turn++) addedNs.push((await run(0)) - (await run(1)));
  return median(addedNs.slice(25)) / 1000;
}

async function requestsPerSecond(framework: string, contender: string): Promise<number> {
  const port = await freePort();
  const program = join(import.meta.dirname, '../programs/http-server.ts');
  const server = await startProgram(
    process.execPath,
    [program, framework, contender, `${port}`],
    /listening/,
  );
  const idle = Array.from({ length: 32 }, () => connect(port, HOST).setEncoding('latin1'));
  const rate = await throughput(idle.length, 2000, async () => {
    const socket = idle.pop() as Socket;
    socket.write(`GET / HTTP/1.1\r\nHost: a\r\nX-Forwarded-For: ${nextAddress('IPv4')}\r\n\r\n`);
    const [reply] = await once(socket, 'data');
    if (!reply.startsWith('HTTP/1.1 200')) throw new Error(reply);
    idle.push(socket);
  });
  for (const socket of idle) socket.destroy();
  await server.stop();
  return rate;
}

const PEERS = {
  Express: 'express-rate-limit',
  Hono: 'hono-rate-limiter',
  Fastify: '@fastify/rate-limit',
};

export const rows: Row[] = [
  ...(['IPv4', 'IPv6'] as const).map(
    (kind): Row => ({
      title: `Express middleware, ${kind}`,
      unit: 'µs',
      contenders: [OURS, PEERS.Express],
      measure: (contender) => expressMicros(contender, kind),
      targetRatio: 4,
    }),
  ),
  {
    title: 'cost added to a Hono request',
    unit: 'µs',
    contenders: [OURS, PEERS.Hono],
    measure: honoAddedMicros,
    targetRatio: 2,
  },
  ...Object.entries(PEERS).map(
    ([framework, peer]): Row => ({
      title: `${framework} over loopback`,
      unit: '/s',
      contenders: [OURS, peer, NONE],
      baseline: NONE,
      measure: (contender) => requestsPerSecond(framework, contender),
    }),
  ),
];
