import type { IncomingMessage, ServerResponse } from 'node:http';
import { type MiddlewareOptions, nodeMiddleware } from '../http/node-middleware.js';
import { nodeReader } from '../http/readers.js';

export type RateLimitOptions<
  Name extends string = 'default',
  Incoming = IncomingMessage,
  Outgoing = ServerResponse,
> = MiddlewareOptions<Name, Incoming, Outgoing>;

/** Middleware for Express, Connect and `node:http`. An error is passed to `next`. */
export function rateLimit<
  Name extends string = 'default',
  Incoming extends IncomingMessage = IncomingMessage,
  Outgoing extends ServerResponse = ServerResponse,
>(
  options: RateLimitOptions<Name, Incoming, Outgoing>,
): (request: Incoming, response: Outgoing, next: (error?: Error) => void) => void {
  return nodeMiddleware(options as RateLimitOptions<string, Incoming, Outgoing>, nodeReader, {
    raw: (response) => response,
    setHeader: (response, name, value) => response.setHeader(name, value),
    send: (response, body) => response.end(body),
  });
}
