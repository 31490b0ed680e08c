import type { IncomingMessage, ServerResponse } from 'node:http';
import type { RequestReader } from './client-address.js';
import { stampedAddress } from './socket-stamp.js';

export const nodeReader: RequestReader<IncomingMessage> = {
  header: (request, name) => request.headers[name] as string | undefined,
  socketAddress: (request) => request.socket?.remoteAddress ?? '',
};

/** What Bun, Deno and @hono/node-server pass to a handler after the request. */
interface HostContext {
  requestIP?(request: Request): { address: string } | null;
  remoteAddr?: { hostname?: string };
  incoming?: IncomingMessage;
  outgoing?: ServerResponse;
  server?: HostContext;
}

/** Where a Fetch handler is served by Node, the response that its answer is written to. */
export function nodeResponseOf(context: unknown): ServerResponse | undefined {
  const host = context as HostContext | undefined;
  return host?.incoming?.socket && host.outgoing;
}

function addressFrom(host: HostContext | undefined, request: Request): string | undefined {
  if (host?.incoming?.socket) return nodeReader.socketAddress(host.incoming, undefined);
  if (typeof host?.requestIP === 'function') return host.requestIP(request)?.address ?? '';
  if (host?.remoteAddr) return host.remoteAddr.hostname ?? '';
  return host?.server ? addressFrom(host.server, request) : stampedAddress(request.headers);
}

export const fetchReader: RequestReader<Request> = {
  header: (request, name) => request.headers.get(name),
  socketAddress: (request, context) => addressFrom(context as HostContext | undefined, request),
};
