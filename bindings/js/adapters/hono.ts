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

/** Nothing if the handler returned nothing, which is for Hono to report. */
const answerIn = (context: Context) => (context.finalized ? context.res : undefined);

/** Keeps what earlier middleware set, such as CORS headers. */
function withEarlierHeaders(context: Context, refusal: Response): Response {
  const response = context.newResponse(refusal.body, refusal);
  // A refusal that was built through the context has its cookies already.
  const cookies = new Set(response.headers.getSetCookie());
  response.headers.delete('set-cookie');
  for (const cookie of cookies) response.headers.append('set-cookie', cookie);
  return response;
}

/** Hono middleware. The option functions get Hono's context as the request. */
// biome-ignore lint/suspicious/noExplicitAny: as in Hono's own middleware, so any app's variables can be read
export function rateLimit<Name extends string = 'default', AppEnv extends Env = any>(
  options: RateLimitOptions<Name, Context<AppEnv>>,
): MiddlewareHandler<AppEnv> {
  const general = options as RateLimitOptions<string, Context>;
  const gate = new Gate<Context, Response>(general, reader);
  return async (context, next) => {
    const turn = takeTurn(gate);
    const entered = gate.enter(context, undefined);
    const passage = isThenable(entered) ? await entered : entered;
    const { limited, hold } = passage;
    if (passage.refusal) {
      const refusal = await refuse(passage, limited && general.onLimited?.(context, limited), turn);
      return withEarlierHeaders(context, refusal);
    }
    let response: Response | undefined;
    if (hold) {
      const handle = () => next().then(() => answerIn(context));
      response = await respondUnderHold(gate, hold, context.req.raw, context.env, handle);
    } else {
      await next();
      response = answerIn(context);
    }
    if (!response) return undefined;
    response = withHeaders(response, passage.headers, turn);
    if (response !== context.res) {
      // Cleared first, or Hono would copy the old headers over the new.
      context.res = undefined;
      context.res = response;
    }
    return undefined;
  };
}
