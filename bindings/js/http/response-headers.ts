import { bun } from '../runtime/platform.js';
import { processWide } from '../runtime/shared.js';
import { type HeaderList, isLegacyHeader, isListHeader, isTighter } from './headers.js';

/** One request's way through one limiter. */
export interface Turn {
  readonly gate: object;
  readonly number: number;
}

/** Headers that were put on a response in place. A handler may return that response again. */
interface Addition {
  readonly turn: Turn;
  readonly headers: HeaderList;
  readonly earlier: Addition | undefined;
}

const ADDITION = /* @__PURE__ */ Symbol.for(`tidegate@${BUILD_ID}/addition`);
type Marked = Response & { [ADDITION]?: Addition };

let turns: { count: number } | undefined;

/** To be taken before a handler runs, so that any limiter inside it gets a later one. */
export function takeTurn(gate: object): Turn {
  turns ??= processWide('turns', () => ({ count: 0 }));
  return { gate, number: ++turns.count };
}

/** Only another limiter that began later can be one inside this request's handler. */
function isOfOtherRequest(added: Addition | undefined, turn: Turn): boolean {
  if (added === undefined) return false;
  const { gate, number } = added.turn;
  return gate === turn.gate || number < turn.number || isOfOtherRequest(added.earlier, turn);
}

function addTo(target: Headers, headers: HeaderList): void {
  const replaces = isTighter(headers, (name) => target.get(name));
  for (let at = 0; at < headers.length; at += 2) {
    const name = headers[at];
    // Otherwise what an inner limiter or the handler said stands.
    if (isListHeader(name) || !target.has(name)) target.append(name, headers[at + 1]);
    else if (replaces && isLegacyHeader(name)) target.set(name, headers[at + 1]);
  }
}

function takeBack(response: Marked): void {
  for (let added = response[ADDITION]; added; added = added.earlier) {
    for (let at = 0; at < added.headers.length; at += 2) {
      const [name, item] = added.headers.slice(at);
      const field = response.headers.get(name);
      const tail = `, ${item}`;
      if (field === item) response.headers.delete(name);
      else if (field?.endsWith(tail)) response.headers.set(name, field.slice(0, -tail.length));
    }
  }
  response[ADDITION] = undefined;
}

/** Adds headers in place, or to a copy that shares the body and any WebSocket. */
export function withHeaders(response: Marked, headers: HeaderList, turn: Turn): Response {
  if (isOfOtherRequest(response[ADDITION], turn)) takeBack(response);
  if (headers.length === 0) return response;
  try {
    // One without a body is copied, as several requests may be sending it at once. A type is taken
    // as the sign of a body, to save a look at that, which on some servers is costly.
    if (bun || response.headers.has('content-type') || response.body !== null) {
      addTo(response.headers, headers);
      response[ADDITION] = { turn, headers, earlier: response[ADDITION] };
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
