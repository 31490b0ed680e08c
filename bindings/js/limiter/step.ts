import { fieldsOf, Outcome, StepField, VerdictField } from '../runtime/limiter-core.js';
import { wholeAt } from '../runtime/wasm.js';
import type { Rule } from './rules.js';

/** One rule's part in a call: what is asked, and then the verdict. */
export class Step {
  // Declared without initialisers, so that each field is written once, with its final type.
  declare readonly rule: Rule;
  declare readonly key: string;
  declare readonly limit: number;
  declare cost: number;
  declare blockMs: number;
  declare reserved: number;
  declare outcome: Outcome;
  declare remaining: number;
  declare retryAfterMs: number;
  declare resetMs: number;
  declare markMs: number;
  declare generation: number;

  constructor(rule: Rule, key: string, cost: number, limit: number) {
    this.rule = rule;
    this.key = key;
    this.limit = limit;
    this.cost = cost;
    this.blockMs = rule.blockMs;
    this.reserved = 0;
    this.outcome = Outcome.Ok;
    this.remaining = 0;
    this.retryAfterMs = 0;
    this.resetMs = 0;
    this.markMs = 0;
    this.generation = 0;
  }

  get refuses(): boolean {
    return this.outcome !== Outcome.Ok && !this.rule.dryRun;
  }

  /** For a rule that was not asked, as another had already refused. */
  assumeUnused(): void {
    this.outcome = Outcome.Ok;
    this.remaining = this.limit;
    this.retryAfterMs = 0;
    this.resetMs = 0;
  }

  /** A step that corrects this one's charge to `cost`. */
  settledAt(cost: number): Step {
    const step = new Step(this.rule, this.key, cost, this.limit);
    step.reserved = this.cost;
    step.markMs = this.markMs;
    step.generation = this.generation;
    return step;
  }

  write(numbers: Float64Array, index: number, place: number, nowMs: number): void {
    const at = fieldsOf(index);
    const { rule } = this;
    numbers[at + StepField.Place] = place;
    numbers[at + StepField.Algorithm] = rule.algorithm;
    numbers[at + StepField.DryRun] = rule.dryRun ? 1 : 0;
    numbers[at + StepField.WindowMs] = rule.windowMs;
    numbers[at + StepField.Limit] = this.limit;
    numbers[at + StepField.Capacity] = rule.burst ?? this.limit;
    numbers[at + StepField.Cost] = this.cost;
    numbers[at + StepField.BlockMs] = this.blockMs;
    numbers[at + StepField.Reserved] = this.reserved;
    numbers[at + StepField.Verdict + VerdictField.MarkMs] = this.markMs;
    numbers[at + StepField.Verdict + VerdictField.Generation] = this.generation;
    if (rule.calendar)
      numbers.set(rule.calendar.boundariesAround(nowMs), at + StepField.BoundariesMs);
  }

  readVerdict(numbers: Float64Array, at: number): void {
    this.outcome = numbers[at + VerdictField.Outcome] | 0;
    this.remaining = wholeAt(numbers, at + VerdictField.Remaining);
    this.retryAfterMs = wholeAt(numbers, at + VerdictField.RetryAfterMs);
    this.resetMs = wholeAt(numbers, at + VerdictField.ResetMs);
    this.markMs = numbers[at + VerdictField.MarkMs];
    this.generation = numbers[at + VerdictField.Generation];
  }
}
