import { notify } from '../runtime/maybe-async.js';
import type { FailureScope, StoreError } from '../stores/store.js';

const PROBE_INTERVAL_MS = 100;
/** With no news for this long past the timeout, the next call finds out for itself. */
const STALE_MS = 2000;

/**
 * Keeps calls away from a store that is down. The calls themselves start its probes, as a timer
 * would not outlive a request on an edge runtime.
 */
export class Breaker {
  private outage: StoreError | undefined;
  private failedMs = 0;
  private isProbing = false;
  private readonly logged = new Set<FailureScope>();

  constructor(
    private readonly name: string,
    private readonly timeoutMs: number,
    private readonly onError: ((error: Error) => void) | undefined,
    /** Sends a call that charges nothing, and reports how it went to this breaker. */
    private readonly probe: () => void,
  ) {}

  /** The failure that stands, if calls should not go to the store now. */
  check(): StoreError | undefined {
    if (this.outage === undefined) return undefined;
    const sinceMs = performance.now() - this.failedMs;
    if (sinceMs > this.timeoutMs + STALE_MS) return undefined;
    if (!this.isProbing && sinceMs >= PROBE_INTERVAL_MS) {
      this.isProbing = true;
      this.probe();
    }
    return this.outage;
  }

  succeeded(): void {
    if (this.outage === undefined) return;
    this.outage = undefined;
    this.isProbing = false;
    this.logged.delete('outage');
  }

  failed(error: StoreError): void {
    // The calls of one batch fail with one error.
    if (error === this.outage) return;
    if (error.scope === 'outage') {
      this.outage = error;
      this.failedMs = performance.now();
    }
    this.isProbing = false;
    if (this.onError) {
      notify('onError', this.onError, error);
    } else if (!this.logged.has(error.scope)) {
      this.logged.add(error.scope);
      console.error(`tidegate: limiter "${this.name}" is degraded. ${error.message}`);
    }
  }
}
