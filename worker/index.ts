import { env } from 'cloudflare:workers';
import { durableObjectStore } from 'tidegate/cloudflare';
import { limitedRoute } from '../examples/routes/limited.js';

export { RateLimiterObject } from 'tidegate/cloudflare';
export { ClassicObject } from './classic-object.js';

const { CLASSIC, RATE_LIMITER } = env as Record<'CLASSIC' | 'RATE_LIMITER', DurableObjectNamespace>;

const routes: Record<string, (request: Request) => Promise<Response> | Response> = {
  // The demo page's static copy of this file says that there is no worker.
  '/host.json': () => Response.json({ hasWorker: true }),
  // An object for each claimed address keeps every saved keyspace small.
  '/api/classic': (request) =>
    CLASSIC.getByName(request.headers.get('x-forwarded-for') || 'none').fetch(request),
  '/api/limited': limitedRoute({ store: durableObjectStore(RATE_LIMITER) }),
};

export default {
  fetch(request) {
    const route = routes[new URL(request.url).pathname];
    if (!route) return new Response('Not found', { status: 404 });
    if (request.method === 'GET' || request.method === 'HEAD') return route(request);
    return new Response('Method not allowed', { status: 405, headers: { Allow: 'GET, HEAD' } });
  },
} satisfies ExportedHandler;
