import { serve } from '@hono/node-server';
import express from 'express';
import { HOST } from '../../scripts/lib/servers.mjs';
import { expressLimiter, fastifyApp, honoApp } from '../lib/apps.ts';

const [framework, contender] = process.argv.slice(2);
const port = Number(process.argv[4]);
const ready = () => console.log('listening');

if (framework === 'Express') {
  const app = express()
    .set('trust proxy', 1)
    .use(await expressLimiter(contender));
  app.get('/', (_request, response) => response.end('ok')).listen(port, HOST, ready);
} else if (framework === 'Hono') {
  serve({ fetch: (await honoApp(contender)).fetch, port, hostname: HOST }, ready);
} else {
  (await fastifyApp(contender)).listen({ port, host: HOST }, ready);
}
