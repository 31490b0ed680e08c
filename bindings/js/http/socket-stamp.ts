import type { IncomingMessage, ServerResponse } from 'node:http';
import { environmentVariable, isEdgeRuntime } from '../runtime/platform.js';
import { processWide } from '../runtime/shared.js';

const STAMP_HEADER = 'x-tidegate-socket';
/** The environment is all that Next.js shares with its edge sandboxes. */
const SECRET_VARIABLE = 'TIDEGATE_STAMP_SECRET';

/** `undefined` when no stamps are being made, and `''` when this one is missing or forged. */
export function stampedAddress(headers: Headers): string | undefined {
  const secret = environmentVariable(SECRET_VARIABLE);
  if (!secret) return undefined;
  const stamp = headers.get(STAMP_HEADER);
  return stamp?.startsWith(secret) ? stamp.slice(secret.length) : '';
}

type WithHandles = { _getActiveHandles?(): { _httpMessage?: ServerResponse | null }[] };

/**
 * Gives self-hosted Next.js handlers the socket's address, which Next.js itself withholds.
 * Export it from `instrumentation.ts`, or call it from your own `register` there.
 */
export function register(): void {
  // Looked up like this, as Next.js also compiles that file for its edge runtime.
  const host = globalThis.process;
  const channels = !isEdgeRuntime() && host?.getBuiltinModule?.('node:diagnostics_channel');
  if (!channels) return;
  processWide('socket stamp', () => {
    const secret = crypto.randomUUID();
    host.env[SECRET_VARIABLE] = secret;
    const stamp = (request: IncomingMessage) => {
      request.headers[STAMP_HEADER] = secret + (request.socket.remoteAddress ?? '');
    };
    channels.subscribe('http.server.request.start', (message) =>
      stamp((message as { request: IncomingMessage }).request),
    );
    // Requests that came during boot are waiting on their sockets. Any missed here gets a 400.
    for (const socket of (host as WithHandles)._getActiveHandles?.() ?? []) {
      const request = socket._httpMessage?.req;
      if (request?.headers) stamp(request);
    }
    return true;
  });
}
