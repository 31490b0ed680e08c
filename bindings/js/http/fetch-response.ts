import type { Reservation } from '../limiter/types.js';
import { type MaybePromise, then } from '../runtime/maybe-async.js';
import { finish, type Gate, type Passage } from './gate.js';
import { nodeResponseOf } from './readers.js';
import { REFUSAL_HEADERS, type Refusal } from './refusals.js';
import { unfinishedBody, whenClosed, whenSent } from './response-end.js';
import { type Turn, withHeaders } from './response-headers.js';

export function refuse(
  { refusal, headers }: Passage,
  custom: MaybePromise<Response | undefined>,
  turn: Turn,
): MaybePromise<Response> {
  const { status, body } = refusal as Refusal;
  return then(custom, (response) =>
    withHeaders(
      response || new Response(body, { status, headers: REFUSAL_HEADERS }),
      response ? [...headers, 'Cache-Control', 'no-store'] : headers,
      turn,
    ),
  );
}

/** Runs a handler under a hold, and ends the hold as the response calls for. */
export async function respondUnderHold<Answer extends Response | undefined>(
  gate: Gate<never, Response>,
  hold: Reservation,
  request: Request,
  host: unknown,
  handle: () => MaybePromise<Answer>,
): Promise<Answer | Response> {
  let isCounted = true;
  const end = () => {
    request.signal.removeEventListener('abort', end);
    return finish(hold, isCounted);
  };
  try {
    if (gate.holdsToEnd) {
      request.signal.addEventListener('abort', end);
      if (request.signal.aborted) await end();
    }
    const response = await handle();
    if (response) isCounted = await gate.counts(response);
    const outgoing = gate.holdsToEnd && nodeResponseOf(host);
    if (outgoing) {
      whenClosed(outgoing, end);
      return response;
    }
    // A server drops the body of an answer to HEAD unread.
    const body =
      gate.holdsToEnd && response && request.method !== 'HEAD' && unfinishedBody(response);
    if (body) return whenSent(response, body, end);
    await end();
    return response;
  } catch (error) {
    await end();
    throw error;
  }
}
