import { ClientFinder } from '../http/client-address.js';
import { fetchReader } from '../http/readers.js';
import type { ClientOptions } from '../http/trust.js';
import { createLimiter } from '../limiter/limiter.js';
import type { MaybePromise } from '../runtime/maybe-async.js';
import { mustBe, optional } from '../runtime/options.js';
import { AdminError } from './responses.js';

const MIN_TOKEN_LENGTH = 16;
const WRONG_TOKENS = {
  rules: {
    client: { limit: 10, window: '5m' },
    // A client that may have forged its address must not get new guesses without end.
    unverified: { limit: 1000, window: '5m', optional: true },
  },
  maxMemory: 2 ** 20,
} as const;

export interface AccessOptions extends Pick<ClientOptions, 'trustProxy'> {
  /** A secret of at least 16 characters, which requests send as `Authorization: Bearer <token>`. */
  token?: string | undefined;
  /** Your own access check, in place of `token`. A request is allowed only if it returns `true`. */
  authorize?: (request: Request) => MaybePromise<boolean>;
}

function parseToken(token: unknown): string {
  // A token read from a file often ends in a newline. Error messages must never quote the token.
  const text = typeof token === 'string' ? token.trim() : '';
  if (text.length >= MIN_TOKEN_LENGTH && /^[ -~]+$/.test(text)) return text;
  throw new TypeError(
    `adminHandler needs authorize, or a token of at least ${MIN_TOKEN_LENGTH} printable ASCII characters, ` +
      `such as the output of "openssl rand -hex 24"; ${text ? 'this one is too short or has other characters' : 'got none'}`,
  );
}

const digestOf = async (text: string) =>
  new Uint8Array(await crypto.subtle.digest('SHA-256', new TextEncoder().encode(text)));

/** Compares digests, so that the time taken says nothing about the token or its length. */
async function isSameToken(given: string, token: string): Promise<boolean> {
  const [one, other] = await Promise.all([digestOf(given), digestOf(token)]);
  return one.reduce((difference, byte, at) => difference | (byte ^ other[at]), 0) === 0;
}

const unauthorized = (message: string) =>
  new AdminError(401, message, { 'WWW-Authenticate': 'Bearer' });

/** Rejects unless a request may see and change data. `context` is the handler's second argument. */
export type AccessCheck = (request: Request, context: unknown) => Promise<void>;

function tokenCheck(token: string, { trustProxy }: AccessOptions): AccessCheck {
  const finder = new ClientFinder({ trustProxy }, fetchReader, '');
  const claimFinder = new ClientFinder({ trustProxy: 1 }, fetchReader, '');
  const guesses = createLimiter(WRONG_TOKENS);
  return async (request, context) => {
    const given = /^bearer\s+(.+)/i.exec(request.headers.get('authorization') ?? '')?.[1];
    if (given === undefined)
      throw unauthorized('Send the token as "Authorization: Bearer <token>"');
    const isRight = await isSameToken(given, token);
    // Nothing below awaits, so concurrent guesses cannot race past the limit.
    const { key } = finder.find(request, context, undefined);
    // Behind an undeclared proxy, one count for all would let ten guesses lock the operators out.
    const client = key ?? claimFinder.find(request, context, undefined).key;
    const keys = key ? { client: key } : { client: `claimed ${client}`, unverified: '*' };
    const { allowed, rule, retryAfterMs } = isRight ? guesses.peek(keys) : guesses.consume(keys);
    if (!allowed) {
      const from =
        (rule === 'client' && client) ||
        'clients whose address is unknown (see the option trustProxy)';
      const seconds = `${Math.ceil(Number(retryAfterMs) / 1000)}`;
      const message = `Too many wrong tokens from ${from}. Try again in ${seconds} s`;
      throw new AdminError(429, message, { 'Retry-After': seconds });
    }
    if (!isRight) throw unauthorized('The token is wrong');
  };
}

export function accessCheck(options: AccessOptions): AccessCheck {
  const { token } = options;
  const authorize = optional('authorize', options.authorize, 'function');
  if (authorize === undefined) return tokenCheck(parseToken(token), options);
  if (token !== undefined) throw mustBe('authorize', 'left out when token is given', authorize);
  return async (request) => {
    if ((await authorize(request)) !== true) throw new AdminError(403, 'You are not allowed in');
  };
}

/** Prevents CSRF: a browser sends cookies, which `authorize` may trust, even for another site. */
export function checkIsSameOrigin({ headers, url }: Request): void {
  const site = headers.get('sec-fetch-site');
  const origin = headers.get('origin');
  // Browsers send Sec-Fetch-Site only over HTTPS and to localhost.
  const ownHosts = [new URL(url).host, headers.get('host'), headers.get('x-forwarded-host')];
  const isOwn = site
    ? site === 'same-origin' || site === 'none'
    : origin === null || ownHosts.includes(origin.replace(/^https?:\/\//, ''));
  if (!isOwn) throw new AdminError(403, 'Requests from another site are refused');
}
