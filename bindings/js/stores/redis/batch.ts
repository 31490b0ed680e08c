import { MAX_REPEATS } from '../../runtime/journal.js';
import type { Job, StoreError } from '../store.js';

const MAX_CALL_BYTES = 4096;

export interface Checkpoint {
  /** The suffix of the last entry that it covers. */
  readonly covers: string;
  readonly text: string;
  /** How long the key must now live, or 0. */
  readonly lifetimeMs: number;
  /** Told when the checkpoint has been delivered, or could not be. */
  readonly listeners: readonly ((error?: StoreError) => void)[];
}

/** What one script call does to one key. */
export class Parcel {
  readonly jobs: Job[] = [];
  checkpoint: Checkpoint | undefined;
  private earlierRuns = '';
  private call = '';
  private repeats = 0;

  constructor(
    readonly key: string,
    readonly redisKey: string,
  ) {}

  add(job: Job): void {
    if (job.call !== this.call) {
      this.earlierRuns = this.calls;
      this.call = job.call;
      this.repeats = 0;
    }
    this.repeats++;
    this.jobs.push(job);
  }

  /** The middle of a journal entry. */
  get calls(): string {
    if (this.repeats === 0) return '';
    return `${this.earlierRuns},${this.call}${this.repeats > 1 ? `*${this.repeats}` : ''}`;
  }

  get isFull(): boolean {
    return this.jobs.length >= MAX_REPEATS || this.earlierRuns.length >= MAX_CALL_BYTES;
  }
}

/** The parcels of one script call, by key. */
export class Batch {
  readonly parcels = new Map<string, Parcel>();
  calledKeyCount = 0;
  isScheduled = false;
}
