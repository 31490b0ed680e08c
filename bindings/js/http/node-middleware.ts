import type { ServerResponse } from 'node:http';
import type { Decision } from '../limiter/types.js';
import { isThenable, type MaybePromise, then } from '../runtime/maybe-async.js';
import { show } from '../runtime/options.js';
import type { RequestReader } from './client-address.js';
import { finish, Gate, type LimiterSource, type Passage, type RequestOptions } from './gate.js';
import { isLegacyHeader, isListHeader, isTighter } from './headers.js';
import { REFUSAL_HEADERS } from './refusals.js';
import { whenClosed } from './response-end.js';

export type MiddlewareOptions<Name extends string, Incoming, Outgoing> = LimiterSource<Name> &
  RequestOptions<Name, Incoming, Outgoing> & {
    /** Sends the refusal. Its status and rate limit headers are already set. */
    onLimited?: (
      request: Incoming,
      response: Outgoing,
      decision: Decision<NoInfer<Name>>,
    ) => unknown;
  };

/** How to write one framework's responses. */
export interface ResponseWriter<Outgoing> {
  raw(response: Outgoing): ServerResponse;
  setHeader(response: Outgoing, name: string, value: string): void;
  send(response: Outgoing, body: string): void;
}

interface NodeStyleResponse {
  statusCode: number;
  getHeader(name: string): unknown;
}

/** `next` would take a failure without a reason for success. */
const fail = (next: (error: Error) => void, error: unknown) =>
  next((error as Error) || new Error(`A rate limit option's function failed with ${show(error)}`));

/** Middleware for the frameworks that answer through a `ServerResponse`. */
export function nodeMiddleware<Incoming, Outgoing extends NodeStyleResponse>(
  options: MiddlewareOptions<string, Incoming, Outgoing>,
  reader: RequestReader<Incoming>,
  writer: ResponseWriter<Outgoing>,
): (request: Incoming, response: Outgoing, next: (error?: Error) => void) => void {
  const gate = new Gate<Incoming, Outgoing>(options, reader);
  const { onLimited } = options;

  /** Whether the request goes on. */
  function admit(passage: Passage, request: Incoming, response: Outgoing): MaybePromise<boolean> {
    const { headers, refusal, limited, hold } = passage;
    const raw = writer.raw(response);
    if (hold) {
      // A request that was cut short counts, or hanging up early would be a way around the limit.
      whenClosed(raw, async () =>
        finish(hold, !raw.writableEnded || (await gate.counts(response))),
      );
    }
    // Something else has answered while the store was asked.
    if (raw.headersSent) return !refusal;
    const replaces = refusal || isTighter(headers, (name) => response.getHeader(name));
    for (let at = 0; at < headers.length; at += 2) {
      const name = headers[at];
      const earlier = response.getHeader(name);
      if (earlier && !replaces && isLegacyHeader(name)) continue;
      writer.setHeader(
        response,
        name,
        earlier && isListHeader(name) ? `${earlier}, ${headers[at + 1]}` : headers[at + 1],
      );
    }
    if (!refusal) return true;
    response.statusCode = refusal.status;
    writer.setHeader(response, 'Cache-Control', REFUSAL_HEADERS['Cache-Control']);
    if (limited && onLimited) return then(onLimited(request, response, limited), () => false);
    writer.setHeader(response, 'Content-Type', REFUSAL_HEADERS['Content-Type']);
    writer.send(response, refusal.body);
    return false;
  }

  return (request, response, next) => {
    let goesOn: MaybePromise<boolean>;
    try {
      goesOn = then(gate.enter(request, undefined), (passage) => admit(passage, request, response));
    } catch (error) {
      return fail(next, error);
    }
    if (isThenable(goesOn))
      goesOn.then(
        (admitted) => admitted && next(),
        (error) => fail(next, error),
      );
    else if (goesOn) next();
  };
}
