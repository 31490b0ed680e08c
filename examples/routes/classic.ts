import { Keyspace } from 'tidegate';

/** The well-known GET + SETEX recipe, faults included: see docs/classic-recipe.md. */
export function classic(request: Request, redis: Pick<Keyspace, 'get' | 'setex'>): Response {
  const ip = request.headers.get('x-forwarded-for');
  if (!ip) return new Response('Invalid IP', { status: 400 });

  const stored = redis.get(`rate-limit:${ip}`);
  const count = stored === null ? null : Number(stored);
  if ((count ?? 0) >= 5) return new Response('Rate limit exceeded', { status: 429 });

  redis.setex(`rate-limit:${ip}`, 60, (count ?? 0) + 1);
  return Response.json({ ratelimit: count, ip });
}

const redis = new Keyspace({ name: 'classic' });

export function GET(request: Request): Response {
  return classic(request, redis);
}
