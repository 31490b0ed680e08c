import { randomId } from '../../runtime/journal.js';
import type { StoreError } from '../store.js';
import { Timeout } from '../timeout.js';
import type { Batch } from './batch.js';
import type { ScriptReply, ScriptRunner } from './clients.js';

/** How long a reading of the server's clock is trusted for setting deadlines. */
const CLOCK_READING_MS = 10_000;

/** Carries one batch at a time, so that a rising number shows up any batch that arrives twice. */
interface Lane {
  readonly id: string;
  readonly markerKey: string;
  sequence: number;
}

export interface Receipt {
  /** From index 1, each key's value before the batch's entry. */
  readonly values: ScriptReply;
  /** The server's time, as the entries have it. */
  readonly stamp: string;
  /** What ends each of the batch's entries. */
  readonly suffix: string;
  /** The client sent the batch again, and the values already include it. */
  readonly isRepeat: boolean;
}

/** Sends batches so that each counts at most once, and not at all once its callers have given up. */
export class Transport {
  batchesInFlight = 0;
  private readonly idleLanes = new Map<string, Lane[]>();
  private readonly timeout: Timeout;
  private readLocalMs = -Infinity;
  private readServerMs = 0;

  constructor(
    private readonly runner: ScriptRunner,
    timeoutMs: number,
    private readonly horizonMs: number,
  ) {
    this.timeout = new Timeout('Redis', timeoutMs, runner.spansRequests);
  }

  /** `keyPrefix` includes a hash tag, which on a cluster all of the batch's keys must share. */
  send(
    batch: Batch,
    keyPrefix: string,
    succeed: (receipt: Receipt) => void,
    fail: (error: StoreError) => void,
  ): void {
    const lanes = this.idleLanes.get(keyPrefix) ?? [];
    this.idleLanes.set(keyPrefix, lanes);
    const lane = lanes.pop() ?? newLane(keyPrefix);
    const suffix = `#${lane.id}${(++lane.sequence).toString(36)};`;
    const keys = [lane.markerKey];
    const args = [`${lane.sequence}`, '', `${this.horizonMs}`, suffix];
    const checkpoints: string[] = [];
    let previousCalls: string | undefined;
    for (const { redisKey, calls, checkpoint } of batch.parcels.values()) {
      keys.push(redisKey);
      args.push(calls === previousCalls ? '=' : calls);
      previousCalls = calls;
      if (!checkpoint) continue;
      const { covers, text, lifetimeMs } = checkpoint;
      checkpoints.push(`${keys.length}`, covers, text, `${lifetimeMs}`);
    }
    args.push(...checkpoints);

    let hasFailed = false;
    const run = (): Promise<Receipt> => {
      args[1] = `${this.deadlineMs()}`;
      return this.runner.run(keys, args).then((values) => {
        const status = `${values[0]}`;
        const stamp = status.slice(1);
        this.readLocalMs = Date.now();
        this.readServerMs = Number(stamp);
        // Late while its callers still wait: one of the two clocks has jumped.
        if (status[0] === 'L' && !hasFailed) return run();
        return { values, stamp, suffix, isRepeat: status[0] === 'R' };
      });
    };
    this.batchesInFlight++;
    this.timeout.run(
      run,
      (receipt) => {
        this.batchesInFlight--;
        lanes.push(lane);
        succeed(receipt);
      },
      (error) => {
        // The lane is dropped, as its batch may yet arrive.
        hasFailed = true;
        this.batchesInFlight--;
        fail(error);
      },
    );
  }

  /** By the server's clock; 0 if that has not been seen lately. */
  private deadlineMs(): number {
    const sinceMs = Date.now() - this.readLocalMs;
    const isFresh = sinceMs >= 0 && sinceMs < CLOCK_READING_MS;
    return isFresh ? this.readServerMs + sinceMs + this.timeout.ms : 0;
  }
}

function newLane(keyPrefix: string): Lane {
  const id = randomId();
  return { id, markerKey: `${keyPrefix}lane:${id}`, sequence: 0 };
}
