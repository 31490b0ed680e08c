import type { IncomingMessage } from 'node:http';
import { checkNames } from '../runtime/options.js';
import { ClientFinder, type ClientOptions } from './client-address.js';
import { GATE_OPTIONS } from './gate.js';
import { fetchReader, nodeReader } from './readers.js';

/** An `IncomingMessage`, spelled out for projects that lack Node's types. */
interface NodeRequest {
  headers: Record<string, string | string[] | undefined>;
  socket: { remoteAddress?: string };
}

/** Options are often written inline, so their text identifies them better than their identity. */
const finders = new Map<string, ClientFinder>();
const MAX_FINDERS = 64;

function finderFor({ trustProxy, ipv6Prefix }: ClientOptions): ClientFinder {
  if (typeof trustProxy !== 'object') return new ClientFinder({ trustProxy, ipv6Prefix });
  const text = JSON.stringify([trustProxy, ipv6Prefix]);
  const finder = finders.get(text) ?? new ClientFinder({ trustProxy, ipv6Prefix });
  if (finders.size >= MAX_FINDERS) finders.clear();
  finders.set(text, finder);
  return finder;
}

/**
 * The key that the adapters count a request under: its client's normalised address, or `null` when
 * the trusted source is missing or malformed. On Bun and Deno, `context` is the handler's second
 * argument.
 */
export function clientKey(
  request: Request | NodeRequest,
  options: Pick<ClientOptions, 'trustProxy' | 'ipv6Prefix'> = {},
  context?: unknown,
): string | null {
  checkNames(options, GATE_OPTIONS);
  const finder = finderFor(options);
  return typeof request.headers.get === 'function'
    ? finder.find(fetchReader, request as Request, context, true).key
    : finder.find(nodeReader, request as IncomingMessage, context, true).key;
}
