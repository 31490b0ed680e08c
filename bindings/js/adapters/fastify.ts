import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { type MiddlewareOptions, nodeMiddleware } from '../http/node-middleware.js';
import { nodeReader } from '../http/readers.js';

export type RateLimitOptions<Name extends string = string> = MiddlewareOptions<
  Name,
  FastifyRequest,
  FastifyReply
>;

/** A hook that limits one route: `{ onRequest: rateLimitHook(options) }`. */
export function rateLimitHook(
  options: RateLimitOptions,
): (request: FastifyRequest, reply: FastifyReply, done: (error?: Error) => void) => void {
  return nodeMiddleware(
    options,
    {
      header: (request, name) => nodeReader.header(request.raw, name),
      socketAddress: (request) => nodeReader.socketAddress(request.raw, undefined),
    },
    {
      raw: (reply) => reply.raw,
      setHeader: (reply, name, value) => reply.header(name, value),
      send: (reply, body) => reply.send(body),
    },
  );
}

/** A plugin that limits every route of the scope in which it is registered. */
export async function rateLimit(app: FastifyInstance, options: RateLimitOptions): Promise<void> {
  app.addHook('onRequest', rateLimitHook(options));
}
// Fastify's documented mark for a plugin whose hooks apply to its parent's routes.
Object.assign(rateLimit, { [Symbol.for('skip-override')]: true });

export default rateLimit;
