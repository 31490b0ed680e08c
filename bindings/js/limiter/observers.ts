import { mustBe } from '../runtime/options.js';
import { processWide } from '../runtime/shared.js';
import type { DecisionCounts } from './decision-counts.js';

/**
 * These symbols omit the build ID, so that every copy and version of the package agrees on them.
 */
export const OBSERVERS = /* @__PURE__ */ Symbol.for('tidegate/observers');
/** The call option in which an adapter passes its request on, for `onDecision`. */
export const REQUEST = /* @__PURE__ */ Symbol.for('tidegate/request');
/** True on a limiter that has `onDecision`. Adapters pass `REQUEST` only to such a limiter. */
export const WANTS_REQUEST = /* @__PURE__ */ Symbol.for('tidegate/wants request');

export interface Observer {
  onStoreAnswer(durationMs: number): void;
  onStoreFailure(kind: string): void;
  stop(): void;
}

/**
 * The metrics and admin state of a limiter. Limiters of one name share it, because a framework may
 * load a limiter's module once for a route and again for the admin page.
 */
export interface Observers {
  /**
   * Undefined until metrics or an admin handler need it, so that other limiters skip the counting.
   */
  counts: DecisionCounts | undefined;
  /** Keyed by whatever registered the observer, such as an OpenTelemetry meter. */
  readonly byOwner: Map<unknown, Observer>;
  /**
   * The option of an adapter that uses this limiter. The admin handler normalises addresses with
   * it.
   */
  ipv6Prefix: number | undefined;
}

export interface Observable {
  readonly [OBSERVERS]: Observers;
  readonly [WANTS_REQUEST]: boolean;
  readonly isDisposed: boolean;
}

export function observersOf(option: string, limiter: unknown): Observers {
  const observers = (limiter as Observable | undefined)?.[OBSERVERS];
  if (observers === undefined) throw mustBe(option, 'from createLimiter', limiter);
  return observers;
}

export function observersNamed(name: string | undefined): Observers {
  const named = processWide('observers', () => new Map<string | undefined, Observers>());
  const observers = named.get(name) ?? {
    counts: undefined,
    byOwner: new Map(),
    ipv6Prefix: undefined,
  };
  if (name !== undefined) named.set(name, observers);
  return observers;
}
