import type { Rule } from './rules.js';
import type { Decision, RuleStats } from './types.js';

/** Counts one limiter's decisions, per rule and never per key. */
export class Tally {
  /** Decisions that every rule passed, which are in none of the other counts of allowed calls. */
  private passed = 0;
  private allowed = 0;
  private refused = 0;
  private degraded = 0;
  private readonly perRule: { allowed: number; refused: number }[];

  constructor(private readonly rules: readonly Rule[]) {
    this.perRule = rules.map(() => ({ allowed: 0, refused: 0 }));
  }

  count(decision: Decision): void {
    if (decision.degraded) this.degraded++;
    if (decision.reason === 'ok') this.passed++;
    else this.countByRule(decision);
  }

  private countByRule(decision: Decision): void {
    if (decision.allowed) this.allowed++;
    else this.refused++;
    const { perRule } = this;
    for (let index = 0; index < perRule.length; index++) {
      const { reason } = perRule.length === 1 ? decision : (decision.rules?.[index] ?? UNKNOWN);
      if (reason === 'ok') perRule[index].allowed += decision.allowed ? 1 : 0;
      else if (reason !== 'store-failure') perRule[index].refused++;
    }
  }

  summary(tables: readonly { keys: number; evictions: number }[]) {
    const sum = (field: 'keys' | 'evictions') => tables.reduce((all, one) => all + one[field], 0);
    const statsOf = (index: number): RuleStats => {
      const { allowed, refused } = this.perRule[index];
      return { allowed: this.passed + allowed, refused, ...tables[index] };
    };
    const rules = Object.fromEntries(this.rules.map(({ name, index }) => [name, statsOf(index)]));
    const { refused, degraded } = this;
    const allowed = this.passed + this.allowed;
    return { allowed, refused, degraded, keys: sum('keys'), evictions: sum('evictions'), rules };
  }
}

const UNKNOWN = { reason: 'store-failure' } as const;
