import type { Decision, Reservation } from '../limiter/types.js';
import { mustBe } from '../runtime/options.js';

/** This symbol omits the build ID, so that every copy and version of the package finds it. */
const ATTACHED = /* @__PURE__ */ Symbol.for('tidegate/decision');

interface Attached {
  readonly decision: Decision;
  readonly isDryRun: boolean;
}

interface Carrier {
  [ATTACHED]?: Attached;
  raw?: Carrier;
  req?: Carrier;
  request?: Carrier;
}

const isReservation = (decision: Decision): decision is Reservation => 'settle' in decision;

/** Makes settling `live` settle `dry` too. A dry run's failure must not reach the handler. */
function withDryRun(live: Reservation, dry: Reservation): Reservation {
  const quietly = async (close: () => unknown) => {
    try {
      await close();
    } catch {
      // The cost names a rule that the dry run lacks, so its reserved cost stays charged.
    }
  };
  return {
    ...live,
    settle(cost) {
      void quietly(() => dry.settle(cost));
      return live.settle(cost);
    },
    cancel() {
      void quietly(dry.cancel);
      return live.cancel();
    },
  };
}

/** Picks the decision that can be settled, or else the live one, or else the later one. */
function preferred(earlier: Attached, later: Attached): Attached {
  const canSettle = isReservation(earlier.decision);
  if (canSettle !== isReservation(later.decision)) return canSettle ? earlier : later;
  if (earlier.isDryRun === later.isDryRun) return later;
  const [live, dry] = later.isDryRun ? [earlier, later] : [later, earlier];
  if (!canSettle) return live;
  return {
    ...live,
    decision: withDryRun(live.decision as Reservation, dry.decision as Reservation),
  };
}

/** `isDryRun` says that all rules of this decision's limiter are dry runs. */
export function attachDecision(request: object, decision: Decision, isDryRun: boolean): void {
  const carrier = request as Carrier;
  const earlier = carrier[ATTACHED];
  const later = { decision, isDryRun };
  carrier[ATTACHED] = earlier === undefined ? later : preferred(earlier, later);
}

/** Frameworks wrap the request at most twice. */
function decisionIn(carrier: Carrier | undefined, depth: number): Decision | undefined {
  if (typeof carrier !== 'object' || carrier === null || depth < 0) return undefined;
  return (
    carrier[ATTACHED]?.decision ??
    decisionIn(carrier.raw ?? carrier.req ?? carrier.request, depth - 1)
  );
}

/**
 * Returns the decision that allowed this request, or `undefined` if it was exempt or skipped. Pass
 * the request, or the framework's context. `settle` and `cancel` exist only with `reserve: true`.
 *
 * ```ts
 * await rateLimitOf(request)?.settle({ tokens: usage.total_tokens });
 * ```
 */
export function rateLimitOf<Name extends string = string>(
  request: object,
): Reservation<Name> | undefined {
  if (typeof request !== 'object' || request === null)
    throw mustBe('request', 'a request', request);
  return decisionIn(request, 2) as Reservation<Name> | undefined;
}
