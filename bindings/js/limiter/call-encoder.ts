import { checked } from '../runtime/faults.js';
import {
  Action,
  fieldsOf,
  limiterWasm,
  StepField,
  shapeId,
  VerdictField,
} from '../runtime/limiter-core.js';
import type { Rule } from './rules.js';
import type { Step } from './step.js';

/** Writes calls as the text that stores carry. */
export class CallEncoder {
  private shapeIds: number[] | undefined;
  /** Most calls are the same but for their key, which is no part of the text. */
  private readonly plainCalls: (string | undefined)[] = [];

  constructor(
    private readonly rules: readonly Rule[],
    private readonly hasOwnClock: boolean,
  ) {}

  encode(action: Action, steps: readonly Step[], nowMs: number): string {
    const isPlain =
      action <= Action.Peek &&
      !this.hasOwnClock &&
      steps.length === this.rules.length &&
      steps.every(isPlainStep);
    if (!isPlain) return this.encodeAfresh(action, steps, nowMs);
    this.plainCalls[action] ??= this.encodeAfresh(action, steps, nowMs);
    return this.plainCalls[action];
  }

  private encodeAfresh(action: Action, steps: readonly Step[], nowMs: number): string {
    const wasm = limiterWasm();
    this.shapeIds ??= this.rules.map((rule) => shapeId(rule.shape));
    wasm.numbers[0] = this.hasOwnClock ? nowMs : -1;
    for (const [index, step] of steps.entries()) {
      step.write(wasm.numbers, index, this.shapeIds[step.rule.index], nowMs);
    }
    return wasm.readText(checked(wasm.refresh(wasm.exports.encodeCall(action, steps.length))));
  }
}

const isPlainStep = ({ rule, cost, limit }: Step) =>
  cost === 1 && limit === rule.limit && rule.calendar === undefined;

/** The index of the step that speaks for verdicts that came from a store. */
export function decidingIndex(steps: readonly Step[], nowMs: number): number {
  if (steps.length === 1) return 0;
  const { numbers, exports } = limiterWasm();
  for (const [index, step] of steps.entries()) {
    step.write(numbers, index, 0, nowMs);
    const at = fieldsOf(index) + StepField.Verdict;
    numbers[at + VerdictField.Outcome] = step.outcome;
    numbers[at + VerdictField.Remaining] = step.remaining;
    numbers[at + VerdictField.RetryAfterMs] = step.retryAfterMs;
  }
  return exports.decidingRule(steps.length);
}
