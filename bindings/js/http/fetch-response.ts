import type { Reservation } from '../limiter/types.js';
import { type MaybePromise, then } from '../runtime/maybe-async.js';
import { finish, type Gate, type Passage } from './gate.js';
import { type HeaderList, isListHeader } from './headers.js';
import { REFUSAL_HEADERS, type Refusal } from './refusals.js';

function addTo(target: Headers, headers: HeaderList): void {
  for (let at = 0; at < headers.length; at += 2) {
    // Otherwise what an inner limiter or the handler said stands.
    if (isListHeader(headers[at]) || !target.has(headers[at])) {
      target.append(headers[at], headers[at + 1]);
    }
  }
}

/** Adds headers in place, or to a copy that shares the body and any WebSocket. */
export function withHeaders(response: Response, headers: HeaderList): Response {
  if (headers.length === 0) return response;
  try {
    // One without a body may be a constant that is sent again and again. A type is taken
    // as the sign of a body, to save a look at that, which on some servers is costly.
    if (response.headers.has('content-type') || response.body !== null) {
      addTo(response.headers, headers);
      return response;
    }
  } catch {
    // The headers of a fetched response are immutable.
  }
  // No copy can be made of a network error, nor of an upgrade outside Workers.
  if (response.status < 200 && !('webSocket' in response)) return response;
  const copy = new Response(response.body, response);
  addTo(copy.headers, headers);
  return copy;
}

export function refuse(
  passage: Passage,
  custom: MaybePromise<Response | undefined>,
): MaybePromise<Response> {
  const { status, body } = passage.refusal as Refusal;
  return then(custom, (response) =>
    response
      ? withHeaders(response, [...passage.headers, 'Cache-Control', 'no-store'])
      : withHeaders(new Response(body, { status, headers: REFUSAL_HEADERS }), passage.headers),
  );
}

/** The same response, which calls `end` when its body has been read, has failed or is dropped. */
function whenSent(response: Response, source: ReadableStream, end: () => unknown): Response {
  const reader = source.getReader();
  const body = new ReadableStream(
    {
      async pull(controller) {
        try {
          const { done, value } = await reader.read();
          if (!done) return controller.enqueue(value);
          await end();
          controller.close();
        } catch (error) {
          await end();
          throw error;
        }
      },
      async cancel(reason) {
        await end();
        await reader.cancel(reason);
      },
    },
    { highWaterMark: 0 },
  );
  return new Response(body, response);
}

/** Runs a handler under a hold, and ends the hold as the response calls for. */
export async function respondUnderHold<Answer extends Response | undefined>(
  gate: Gate<never, Response>,
  hold: Reservation,
  request: Request,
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
    // A server drops the body of an answer to HEAD unread.
    if (gate.holdsToEnd && response?.body && request.method !== 'HEAD') {
      return whenSent(response, response.body, end);
    }
    await end();
    return response;
  } catch (error) {
    await end();
    throw error;
  }
}
