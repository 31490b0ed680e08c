import type { Decision } from '../limiter/types.js';
import type { MaybePromise } from '../runtime/maybe-async.js';
import { mustBe } from '../runtime/options.js';
import { refuse, respondUnderHold } from './fetch-response.js';
import { Gate, type LimiterSource, type RequestOptions } from './gate.js';
import { fetchReader } from './readers.js';
import { takeTurn, withHeaders } from './response-headers.js';

export type RateLimitOptions<
  Name extends string = 'default',
  Incoming = Request,
> = LimiterSource<Name> &
  RequestOptions<Name, Incoming, Response> & {
    /** Builds the refusal. The rate limit headers are added to it. */
    onLimited?: (request: Incoming, decision: Decision<NoInfer<Name>>) => MaybePromise<Response>;
  };

/**
 * Limits a Fetch handler. Its other arguments pass through; on Bun and Deno the second of them
 * gives the socket address.
 */
export function withRateLimit<
  Incoming extends Request,
  Rest extends unknown[],
  Answer extends Response | undefined,
  Name extends string = 'default',
>(
  handler: (request: Incoming, ...rest: Rest) => MaybePromise<Answer>,
  options: RateLimitOptions<Name, NoInfer<Incoming>>,
): (request: Incoming, ...rest: Rest) => Promise<Answer | Response> {
  if (typeof handler !== 'function') throw mustBe('handler', 'a function', handler);
  const general = options as RateLimitOptions<string, Incoming>;
  const gate = new Gate<Incoming, Response>(general, fetchReader);
  return async function limited(this: unknown, request, ...rest) {
    const turn = takeTurn(gate);
    const passage = await gate.enter(request, rest[0]);
    const { limited, hold } = passage;
    if (passage.refusal)
      return refuse(passage, limited && general.onLimited?.(request, limited), turn);
    const handle = () => handler.call(this, request, ...rest);
    const response = await (hold
      ? respondUnderHold(gate, hold, request, rest[0], handle)
      : handle());
    return response && withHeaders(response, passage.headers, turn);
  };
}
