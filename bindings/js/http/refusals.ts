import type { Decision } from '../limiter/types.js';

const PROBLEM_TYPES = 'https://iana.org/assignments/http-problem-types';

/** A problem+json answer (RFC 9457). */
export interface Refusal {
  readonly status: number;
  readonly body: string;
}

export const REFUSAL_HEADERS = {
  'Content-Type': 'application/problem+json',
  'Cache-Control': 'no-store',
};

const problem = (status: number, type: string, title: string, rest?: object): Refusal => ({
  status,
  body: JSON.stringify({ type, title, status, ...rest }),
});

export const INVALID_ADDRESS = /* @__PURE__ */ problem(400, 'about:blank', 'Invalid IP');
export const MISSING_KEY = /* @__PURE__ */ problem(400, 'about:blank', 'Missing rate limit key');
export const DENIED = /* @__PURE__ */ problem(403, 'about:blank', 'Forbidden');

export function refusalOf(decision: Decision): Refusal {
  if (decision.reason === 'store-failure') {
    return problem(503, `${PROBLEM_TYPES}#temporary-reduced-capacity`, 'Rate limiter unavailable');
  }
  // A dry-run rule has a reason but no wait.
  const violated = (decision.rules ?? [decision]).filter((status) => status.retryAfterMs !== 0);
  return problem(429, `${PROBLEM_TYPES}#quota-exceeded`, 'Rate limit exceeded', {
    'violated-policies': violated.map((status) => status.rule),
  });
}
