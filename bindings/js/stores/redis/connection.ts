import { checkpoint, digestKey, EMPTY_JOURNAL, replay } from '../../runtime/journal.js';
import { VerdictField } from '../../runtime/limiter-core.js';
import { type Connection, type ConnectionSettings, type Job, StoreError } from '../store.js';
import { Batch, type Checkpoint, Parcel } from './batch.js';
import type { ScriptRunner } from './clients.js';
import { type Receipt, Transport } from './transport.js';

/** Few enough that Redis works on one batch while this process prepares the next. */
const MAX_BATCH_KEYS = 16;
/** A journal is due a checkpoint at this many entries, or at this many calls. */
const CHECKPOINT_ENTRIES = 4;
const CHECKPOINT_CALLS = 32;
/** The checkpoint rides on the next batch, but from this many entries it does not wait for one. */
const OVERDUE_ENTRIES = 16;
const MAX_LIFETIME_MS = 2 ** 46;
const LIFETIME_MARGIN_MS = 1000;

/** The keys that can share a script call: all of them, or on a cluster those of one hash tag. */
interface Group {
  readonly keyPrefix: string;
  batch: Batch;
}

/** One limiter's calls to Redis, which are batched, and decided by replaying their journals. */
export class RedisConnection implements Connection {
  private readonly prefix: string;
  private readonly horizonMs: number;
  private readonly transport: Transport;
  private readonly allKeys: Group;
  /** Filled once the server has said that it is a cluster, which not every client knows. */
  private groupsByTag: Map<string, Group> | undefined;

  constructor(
    private readonly runner: ScriptRunner,
    { name, timeoutMs, horizonMs }: ConnectionSettings,
  ) {
    // A brace in the name would become the hash tag.
    this.prefix = `tidegate:${name.replace(/[{}%]/g, encodeURIComponent)}:`;
    this.horizonMs = Math.min(horizonMs, MAX_LIFETIME_MS);
    this.transport = new Transport(runner, timeoutMs, this.horizonMs);
    this.allKeys = { keyPrefix: `${this.prefix}{0}`, batch: new Batch() };
  }

  submit(job: Job): void {
    const group = this.groupOf(job.key);
    const { batch } = group;
    const parcel = this.parcelIn(batch, job.key);
    if (parcel.jobs.length === 0) batch.calledKeyCount++;
    parcel.add(job);
    if (batch.calledKeyCount >= MAX_BATCH_KEYS || parcel.isFull) this.flush(group);
    else this.schedule(group);
  }

  private groupOf(key: string): Group {
    if (this.groupsByTag === undefined) return this.allKeys;
    const keyPrefix = this.keyPrefixOf(digestKey(key));
    const group = this.groupsByTag.get(keyPrefix) ?? { keyPrefix, batch: new Batch() };
    this.groupsByTag.set(keyPrefix, group);
    return group;
  }

  private keyPrefixOf(digest: string): string {
    return `${this.prefix}{${digest[0]}}`;
  }

  private parcelIn({ parcels }: Batch, key: string, redisKey?: string): Parcel {
    let parcel = parcels.get(key);
    if (parcel === undefined) {
      const digest = redisKey ? '' : digestKey(key);
      parcel = new Parcel(key, redisKey ?? this.keyPrefixOf(digest) + digest);
      parcels.set(key, parcel);
    }
    return parcel;
  }

  private schedule(group: Group): void {
    const { batch } = group;
    if (batch.isScheduled) return;
    batch.isScheduled = true;
    const flush = () => group.batch === batch && this.flush(group);
    // Under load, waiting for the rest of this turn's requests fills the batch.
    if (this.transport.batchesInFlight > 0 && this.runner.spansRequests) setImmediate(flush);
    else Promise.resolve().then(flush);
  }

  private flush(group: Group): void {
    const { batch } = group;
    group.batch = new Batch();
    this.transport.send(
      batch,
      group.keyPrefix,
      (receipt) => this.deliver(batch, receipt),
      (error) => {
        const isCluster = group === this.allKeys && /CROSSSLOT/.test(error.message);
        if (isCluster) this.groupsByTag ??= new Map();
        for (const parcel of batch.parcels.values()) {
          if (isCluster) {
            this.sendAgain(parcel, parcel.checkpoint);
          } else {
            for (const listener of parcel.checkpoint?.listeners ?? []) listener(error);
            reject(parcel.jobs, error);
          }
        }
      },
    );
  }

  private sendAgain(parcel: Parcel, saved: Checkpoint | undefined): void {
    if (saved) this.save(parcel, saved, true);
    for (const job of parcel.jobs) this.submit(job);
  }

  private save({ key, redisKey }: Parcel, saved: Checkpoint, isUrgent: boolean): void {
    const group = this.groupOf(key);
    const parcel = this.parcelIn(group.batch, key, redisKey);
    const { lifetimeMs, listeners } = parcel.checkpoint ?? { lifetimeMs: 0, listeners: [] };
    parcel.checkpoint = {
      ...saved,
      lifetimeMs: Math.max(lifetimeMs, saved.lifetimeMs),
      listeners: listeners.length === 0 ? saved.listeners : [...listeners, ...saved.listeners],
    };
    if (group.batch.parcels.size >= 4 * MAX_BATCH_KEYS) this.flush(group);
    else if (isUrgent) this.schedule(group);
  }

  private deliver(batch: Batch, receipt: Receipt): void {
    let index = 0;
    for (const parcel of batch.parcels.values()) {
      const value = String(receipt.values[++index] || `T10:${EMPTY_JOURNAL}`);
      if (parcel.checkpoint) for (const listener of parcel.checkpoint.listeners) listener();
      try {
        if (parcel.jobs.length > 0) this.answer(parcel, value, receipt);
      } catch (cause) {
        reject(parcel.jobs, new StoreError((cause as Error).message, 'key', { cause }));
      }
    }
  }

  private answer(parcel: Parcel, value: string, { stamp, suffix, isRepeat }: Receipt): void {
    const isFull = value[0] === 'F';
    const headEnd = value.indexOf(':');
    const entry = isFull || isRepeat ? '' : stamp + parcel.calls + suffix;
    const journal =
      value.startsWith('T1', isFull ? 1 : 0) &&
      replay(value.slice(headEnd + 1) + entry, suffix.slice(1, -1));
    if (!journal) {
      throw new Error(`Redis key ${parcel.redisKey} is damaged, foreign or of a newer format`);
    }
    const saved = (lifetimeMs = 0, listeners: Checkpoint['listeners'] = []): Checkpoint => ({
      covers: entry ? suffix : value.slice(Math.max(value.lastIndexOf('#'), headEnd)),
      text: checkpoint(),
      lifetimeMs,
      listeners,
    });
    if (isFull) {
      this.sendAgain(parcel, saved());
      return;
    }
    const { verdicts, at, numberCount, lifetimeMs, entryCount, callCount } = journal;
    if (numberCount === 0) {
      throw new Error('Redis counted a call but its reply was lost, so the verdict is unknown');
    }
    if (lifetimeMs > this.horizonMs && +stamp + lifetimeMs > +value.slice(2, headEnd)) {
      // A long block or a debt is answered only once the key is sure to outlast it.
      const kept = verdicts.slice(at, at + numberCount);
      const listener = (error?: StoreError) =>
        error ? reject(parcel.jobs, error) : resolve(parcel.jobs, kept, 0);
      const wantedMs = Math.min(lifetimeMs, MAX_LIFETIME_MS) + LIFETIME_MARGIN_MS;
      this.save(parcel, saved(wantedMs, [listener]), true);
      return;
    }
    resolve(parcel.jobs, verdicts, at);
    if (entryCount >= CHECKPOINT_ENTRIES || callCount >= CHECKPOINT_CALLS) {
      this.save(parcel, saved(), entryCount >= OVERDUE_ENTRIES);
    }
  }
}

function resolve(jobs: readonly Job[], verdicts: Float64Array, first: number): void {
  let at = first;
  for (const job of jobs) {
    job.resolve(verdicts, at);
    at += job.stepCount * VerdictField.Count;
  }
}

function reject(jobs: readonly Job[], error: StoreError): void {
  for (const job of jobs) job.reject(error);
}
