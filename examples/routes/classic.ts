import { Keyspace } from 'tidegate';

export interface Redis {
  get(key: string): string | null;
  setex(key: string, seconds: number, value: number): unknown;
}

/** The well-known GET + SETEX recipe, faults included: see docs/classic-recipe.md. */
export function classic(request: Request, redis: Redis, limit = 5, seconds = 60): Response {
  const ip = request.headers.get('x-forwarded-for');
  if (!ip) return new Response('Invalid IP', { status: 400 });

  const stored = redis.get(`rate-limit:${ip}`);
  const count = stored === null ? null : Number(stored);
  if ((count ?? 0) >= limit) return new Response('Rate limit exceeded', { status: 429 });

  redis.setex(`rate-limit:${ip}`, seconds, (count ?? 0) + 1);
  return Response.json({ ratelimit: count, ip });
}

const redis = new Keyspace({ name: 'classic' });

export function GET(request: Request): Response {
  return classic(request, redis);
}
