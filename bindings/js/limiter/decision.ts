import { Outcome } from '../runtime/limiter-core.js';
import type { Rule } from './rules.js';
import type { Step } from './step.js';
import type { Decision, Reason } from './types.js';

/** In the order of `Outcome`. */
const REASONS: readonly Reason[] = ['ok', 'limited', 'blocked', 'never-fits'];

export function decisionOf(
  rule: Rule,
  limit: number,
  outcome: Outcome,
  remaining: number,
  retryAfterMs: number,
  resetMs: number,
): Decision {
  const allowed = outcome === Outcome.Ok || rule.dryRun;
  return {
    allowed,
    reason: REASONS[outcome],
    rule: rule.name,
    limit,
    remaining,
    retryAfterMs: allowed ? 0 : outcome === Outcome.NeverFits ? null : retryAfterMs,
    resetMs,
    degraded: false,
  };
}

const statusOf = (step: Step) =>
  decisionOf(step.rule, step.limit, step.outcome, step.remaining, step.retryAfterMs, step.resetMs);

export function decide(steps: readonly Step[], decidingIndex: number): Decision {
  const decision = statusOf(steps[decidingIndex]);
  if (steps.length > 1) decision.rules = steps.map(statusOf);
  return decision;
}

/** When neither the store nor this process decides. */
export function storeFailure({ rule, limit }: Step, allowed: boolean): Decision {
  const RETRY_AFTER_MS = 1000;
  return {
    allowed,
    reason: 'store-failure',
    rule: rule.name,
    limit,
    remaining: allowed ? limit : 0,
    retryAfterMs: allowed ? 0 : RETRY_AFTER_MS,
    resetMs: 0,
    degraded: true,
  };
}
