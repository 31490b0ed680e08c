import type { Backend, Checkpoint } from '../backend.js';
import type { KeyBatch } from './key-batch.js';
import type { StoreClock } from './store-clock.js';
import type { Watchdog } from './watchdog.js';

/** Few enough that the store works on one batch while this process prepares the next. */
const USUAL_KEYS_PER_BATCH = 16;
/** Checkpoints ride on the next batch, unless this many have piled up. */
const MAX_WAITING_CHECKPOINTS = 48;

/** Keys that may share a batch: those of a whole server, or of one slot of a cluster. */
export interface Group {
  readonly name: string;
  readonly clock: StoreClock;
  /** By digest. */
  readonly checkpoints: Map<string, Checkpoint>;
}

/**
 * The calls that may share batches and timers. On a server those are all calls. On an edge runtime
 * they are the calls of one microtask run, as nothing else shows that they belong to one request.
 */
export interface Scope {
  readonly isForOneRequest: boolean;
  readonly watchdog: Watchdog;
  /** By the name of their group. */
  readonly outboxes: Map<string, Outbox>;
}

/** A queue of key batches in front of a bounded number of round trips. */
export class Outbox {
  private ready: KeyBatch[] = [];
  private readyStart = 0;
  private slotsInUse = 0;
  private hasUrgentCheckpoint = false;
  private isScheduled = false;
  private isFlushing = false;

  constructor(
    readonly group: Group,
    readonly scope: Scope,
    private readonly backend: Backend,
    private readonly send: (outbox: Outbox, keyBatches: KeyBatch[]) => void,
  ) {}

  /** `mayWait` is for a batch that more calls are about to join. */
  add(keyBatch: KeyBatch, mayWait: boolean): void {
    this.ready.push(keyBatch);
    const fillsBatch = this.size === USUAL_KEYS_PER_BATCH && this.backend.maxKeysPerBatch > 1;
    if (fillsBatch && !mayWait) this.flush();
    else this.schedule(mayWait);
  }

  addCheckpoint(checkpoint: Checkpoint, isUrgent: boolean): void {
    const { checkpoints } = this.group;
    checkpoints.set(checkpoint.digest, checkpoint);
    if (!isUrgent && checkpoints.size < MAX_WAITING_CHECKPOINTS) return;
    this.hasUrgentCheckpoint = true;
    this.schedule(true);
  }

  /** The checkpoints for a batch: those of its own keys, and some others. */
  takeCheckpoints(keyBatches: readonly KeyBatch[]): Checkpoint[] {
    const { checkpoints } = this.group;
    const taken: Checkpoint[] = [];
    for (const { checkpoint, queue } of keyBatches) {
      const own = checkpoint ?? (checkpoints.size > 0 && checkpoints.get(queue.digest));
      if (!own) continue;
      taken.push(own);
      checkpoints.delete(queue.digest);
    }
    for (const other of checkpoints.values()) {
      if (taken.length >= MAX_WAITING_CHECKPOINTS) break;
      taken.push(other);
      checkpoints.delete(other.digest);
    }
    return taken;
  }

  /** Returns the function that frees the slot again. Only its first call counts. */
  takeSlot(): () => void {
    let isTaken = true;
    this.slotsInUse++;
    return () => {
      if (!isTaken) return;
      isTaken = false;
      this.slotsInUse--;
      if (this.size > 0 || this.hasUrgentCheckpoint) this.schedule(true);
    };
  }

  take(count = this.size): KeyBatch[] {
    const taken = this.ready.slice(this.readyStart, this.readyStart + count);
    this.readyStart += taken.length;
    if (2 * this.readyStart >= this.ready.length) {
      this.ready = this.ready.slice(this.readyStart);
      this.readyStart = 0;
    }
    return taken;
  }

  private get size(): number {
    return this.ready.length - this.readyStart;
  }

  private schedule(mayWait: boolean): void {
    if (this.isScheduled) return;
    this.isScheduled = true;
    // Under load, waiting for the rest of this turn's requests fills the batch.
    const waitsForTurn = (mayWait || this.slotsInUse > 0) && !this.scope.isForOneRequest;
    if (waitsForTurn && typeof setImmediate === 'function') setImmediate(this.flushScheduled);
    else Promise.resolve().then(this.flushScheduled);
  }

  private readonly flushScheduled = (): void => {
    this.isScheduled = false;
    this.flush();
  };

  private flush(): void {
    if (this.isFlushing) return;
    this.isFlushing = true;
    const { maxKeysPerBatch, maxBatchesInFlight } = this.backend;
    try {
      while (this.slotsInUse < maxBatchesInFlight && (this.size > 0 || this.hasUrgentCheckpoint)) {
        this.hasUrgentCheckpoint = false;
        const wanted = Math.max(USUAL_KEYS_PER_BATCH, this.size >> 2);
        this.send(this, this.take(Math.min(wanted, maxKeysPerBatch)));
      }
    } finally {
      this.isFlushing = false;
    }
  }
}
