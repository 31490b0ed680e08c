import type { Rule } from './rules.js';
import type { Decision, RuleStats } from './types.js';

/** Counts one limiter's decisions, per rule and never per key. */
export class Tally {
  private allowed = 0;
  private refused = 0;
  private degraded = 0;
  private readonly perRule: { allowed: number; refused: number }[];

  constructor(private readonly rules: readonly Rule[]) {
    this.perRule = rules.map(() => ({ allowed: 0, refused: 0 }));
  }

  count(decision: Decision): void {
    if (decision.allowed) this.allowed++;
    else this.refused++;
    if (decision.degraded) this.degraded++;
    const { perRule } = this;
    for (let index = 0; index < perRule.length; index++) {
      const { reason } = perRule.length === 1 ? decision : (decision.rules?.[index] ?? UNKNOWN);
      if (reason === 'ok') perRule[index].allowed += decision.allowed ? 1 : 0;
      else if (reason !== 'store-failure') perRule[index].refused++;
    }
  }

  summary(tables: readonly { keys: number; evictions: number }[]) {
    const sum = (field: 'keys' | 'evictions') => tables.reduce((all, one) => all + one[field], 0);
    const rules: Record<string, RuleStats> = Object.fromEntries(
      this.rules.map(({ name, index }) => [name, { ...this.perRule[index], ...tables[index] }]),
    );
    const { allowed, refused, degraded } = this;
    return { allowed, refused, degraded, keys: sum('keys'), evictions: sum('evictions'), rules };
  }
}

const UNKNOWN = { reason: 'store-failure' } as const;
