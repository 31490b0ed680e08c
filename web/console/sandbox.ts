import { Keyspace } from 'tidegate';

const STORAGE_KEY = 'tidegate console';
const FORMAT_VERSION = 1;
/** Small enough for its snapshot to fit in local storage. */
const MAX_MEMORY = 2 ** 20;

/** The console's keyspace and its clock, kept across reloads. */
export class Sandbox {
  redis: Keyspace;
  /** Why the keys were not loaded or saved, if they were not. */
  trouble = '';
  private aheadMs = 0;
  private pausedAtMs: number | null = null;

  constructor() {
    const options = { clock: () => this.now(), maxMemory: MAX_MEMORY };
    this.redis = new Keyspace(options);
    try {
      const saved = JSON.parse(localStorage.getItem(STORAGE_KEY) ?? 'null');
      if (saved === null) return;
      if (saved.version !== FORMAT_VERSION) throw new Error('they are in another format');
      this.aheadMs = saved.aheadMs;
      this.pausedAtMs = saved.pausedAtMs;
      this.redis = Keyspace.restore(
        Uint8Array.from(atob(saved.snapshot), (char) => char.charCodeAt(0)),
        options,
      );
    } catch (error) {
      this.aheadMs = 0;
      this.pausedAtMs = null;
      this.trouble = `Your saved keys could not be read: ${(error as Error).message}`;
    }
  }

  get isPaused(): boolean {
    return this.pausedAtMs !== null;
  }

  now(): number {
    return (this.pausedAtMs ?? Date.now()) + this.aheadMs;
  }

  togglePause(): void {
    const nowMs = this.now();
    this.pausedAtMs = this.isPaused ? null : Date.now();
    this.aheadMs = nowMs - (this.pausedAtMs ?? Date.now());
  }

  skip(ms: number): void {
    this.aheadMs += ms;
  }

  reset(): void {
    this.redis.flushall();
    this.aheadMs = 0;
    this.pausedAtMs = null;
  }

  save(): void {
    const snapshot = btoa(
      Array.from(this.redis.snapshot(), (byte) => String.fromCharCode(byte)).join(''),
    );
    const { aheadMs, pausedAtMs } = this;
    try {
      localStorage.setItem(
        STORAGE_KEY,
        JSON.stringify({ version: FORMAT_VERSION, aheadMs, pausedAtMs, snapshot }),
      );
      this.trouble = '';
    } catch (error) {
      this.trouble = `Your keys will not survive a reload: ${(error as Error).message}`;
    }
  }
}
