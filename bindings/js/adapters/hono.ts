import type { Context, Env, MiddlewareHandler } from 'hono';
import type { RequestReader } from '../http/client-address.js';
import { refuse, respondUnderHold } from '../http/fetch-response.js';
import { Gate } from '../http/gate.js';
import { fetchReader } from '../http/readers.js';
import { takeTurn, withHeaders } from '../http/response-headers.js';
import type { RateLimitOptions } from '../http/with-rate-limit.js';
import { isThenable } from '../runtime/maybe-async.js';

const reader: RequestReader<Context> = {
  header: (context, name) => context.req.raw.headers.get(name),
  socketAddress: (context) => fetchReader.socketAddress(context.req.raw, context.env),
};

/** Hono middleware. The option functions get Hono's context as the request. */
// biome-ignore lint/suspicious/noExplicitAny: as in Hono's own middleware, so any app's variables can be read
export function rateLimit<Name extends string = 'default', AppEnv extends Env = any>(
  options: RateLimitOptions<Name, Context<AppEnv>>,
): MiddlewareHandler<AppEnv> {
  const general = options as RateLimitOptions<string, Context>;
  const gate = new Gate<Context, Response>(general, reader);
  return async (context, next) => {
    const turn = takeTurn();
    const entered = gate.enter(context, undefined);
    const passage = isThenable(entered) ? await entered : entered;
    const { limited, hold } = passage;
    if (passage.refusal) {
      const refusal = await refuse(passage, limited && general.onLimited?.(context, limited), turn);
      // This keeps what earlier middleware set, such as CORS headers.
      return context.newResponse(refusal.body, refusal);
    }
    let response: Response;
    if (hold) {
      const handle = () => next().then(() => context.res);
      response = await respondUnderHold(gate, hold, context.req.raw, handle);
    } else {
      await next();
      response = context.res;
    }
    response = withHeaders(response, passage.headers, turn);
    if (response !== context.res) {
      // Cleared first, or Hono would copy the old headers over the new.
      context.res = undefined;
      context.res = response;
    }
    return undefined;
  };
}
