import { DurableObject } from 'cloudflare:workers';
import { checkpoint, EMPTY_JOURNAL, randomId, replay } from '../../runtime/journal.js';

const ROW = 'record';
const FORMAT_VERSION = 1;
/** Alarms cost a request and a row, so a key that comes back soon should not cause another. */
const MIN_ALARM_DELAY_MS = 600_000;
const MAX_ALARM_DELAY_MS = 365 * 86_400_000;

interface Row {
  version: number;
  checkpoint: string;
  expiryMs: number;
  alarmMs: number;
}

/** The part of a SQLite-backed `DurableObjectState` that is used. */
interface State {
  storage: {
    kv: { get(key: string): unknown; put(key: string, value: unknown): void };
    setAlarm(timeMs: number): unknown;
    deleteAll(): Promise<void>;
  };
}

/** The verdicts' numbers, or why the stored row is unusable. */
export type ObjectReply = number[] | string;

/** Owns one key of one limiter. Export it from your Worker, and bind it as a SQLite class. */
export class RateLimiterObject extends DurableObject {
  readonly #storage: State['storage'];

  constructor(state: State, env: unknown) {
    super(state as never, env as never);
    this.#storage = state.storage;
  }

  /** Reads, decides and writes with no `await` between, so calls cannot interleave. */
  decide(call: string): ObjectReply {
    const nowMs = Date.now();
    const row = this.#storage.kv.get(ROW) as Row | undefined;
    if (row && row.version !== FORMAT_VERSION) return 'is foreign or of a newer format';
    const id = randomId();
    const journal = replay(`${row?.checkpoint ?? EMPTY_JOURNAL}${nowMs},${call}#${id};`, id);
    if (!journal) return 'is damaged';
    const { verdicts, at, numberCount, changedState, lifetimeMs } = journal;
    const reply = Array.from(verdicts.subarray(at, at + numberCount));
    if (changedState) {
      const expiryMs = nowMs + lifetimeMs;
      // An alarm whose time has passed was missed.
      const alarmMs = row && row.alarmMs > nowMs ? row.alarmMs : this.#arm(expiryMs);
      const next: Row = { version: FORMAT_VERSION, checkpoint: checkpoint(), expiryMs, alarmMs };
      this.#storage.kv.put(ROW, next);
    }
    return reply;
  }

  /** Only tidies up: a state expires by its own times, whether or not this runs. */
  async alarm(): Promise<void> {
    const row = this.#storage.kv.get(ROW) as Row | undefined;
    if (row && row.expiryMs > Date.now()) {
      this.#storage.kv.put(ROW, { ...row, alarmMs: this.#arm(row.expiryMs) });
    } else {
      await this.#storage.deleteAll();
    }
  }

  #arm(expiryMs: number): number {
    const nowMs = Date.now();
    const delayMs = Math.min(Math.max(expiryMs - nowMs, MIN_ALARM_DELAY_MS), MAX_ALARM_DELAY_MS);
    this.#storage.setAlarm(nowMs + delayMs);
    return nowMs + delayMs;
  }
}
