// What the stores that update a key atomically have in common: Durable Objects, and users' own.
import { checkpoint, EMPTY_JOURNAL, randomId, replay } from '../runtime/journal.js';
import type { Backend, Batch, Delivery, Reply, Result } from './backend.js';

/** More than this many senders with recent batches on one key push out each other's receipts. */
const MAX_RECEIPTS = 32;

/** One batch's calls on its one key. The times are those of `Batch`. */
export interface Update {
  readonly sender: string;
  /** Rises with each of the sender's batches. */
  readonly number: number;
  readonly calls: string;
  readonly sentMs: number;
  readonly slackMs: number;
  readonly receiptMs: number;
  readonly confirmsEarlier: boolean;
  readonly isInquiry: boolean;
}

/** A stored format. With an empty `before`, it says that the update was cancelled. */
type Receipt = readonly [
  sender: string,
  number: number,
  confirmsEarlier: boolean,
  expiresMs: number,
  timeMs: number,
  before: string,
];

/** A stored format. Version 0.2.0 wrote only the checkpoint. */
export interface KeyRecord {
  readonly checkpoint: string;
  readonly receipts?: readonly Receipt[];
  /** The latest expiry among the receipts that were dropped before their sender confirmed them. */
  readonly forgottenMs?: number;
}

export interface Change {
  readonly record: KeyRecord;
  /** How long the key's counts matter from now. */
  readonly lifetimeMs: number;
  /** The same for its receipts. */
  readonly receiptsMs: number;
}

export interface UpdateOutcome {
  readonly result: Result;
  /** What to write, if anything. */
  readonly change?: Change;
}

const idOf = (sender: string, number: number) => sender + number.toString(36);

const applied = (before: string, timeMs: number): Result => ({
  status: 'applied',
  before,
  timeMs,
  expiryMs: undefined,
});

const isReceipt = (value: unknown) =>
  Array.isArray(value) && `${value.map((field) => typeof field)}` === RECEIPT_TYPES;
const RECEIPT_TYPES = 'string,number,boolean,number,number,string';

function isRecord(value: unknown): value is KeyRecord {
  const { checkpoint: text, receipts = [], forgottenMs = 0 } = Object(value);
  const hasReceipts = Array.isArray(receipts) && receipts.every(isReceipt);
  return typeof text === 'string' && hasReceipts && typeof forgottenMs === 'number';
}

/** A pure function, which applies an update at most once. `stored` is undefined for a new key. */
export function applyUpdate(stored: unknown, update: Update, nowMs: number): UpdateOutcome {
  const record = stored === undefined ? { checkpoint: EMPTY_JOURNAL } : stored;
  if (!isRecord(record)) return { result: { status: 'damaged' } };
  const { sender, number, sentMs, slackMs, receiptMs } = update;
  const { checkpoint: before, receipts = [], forgottenMs = 0 } = record;
  const own = receipts.filter(([from]) => from === sender);
  const [, , , , timeMs = 0, seen] = own.find(([, one]) => one === number) ?? [];
  if (seen) return { result: applied(seen, timeMs) };

  const expiresMs = sentMs + slackMs + receiptMs;
  if (update.isInquiry) {
    const unchanged = replay(before);
    if (unchanged === undefined) return { result: { status: 'damaged' } };
    const status = expiresMs > Math.max(nowMs, forgottenMs) ? 'void' : 'unknown';
    // The write also makes a conditional write of the update fail, should one still be under way.
    const cancelled: Receipt = [sender, number, false, nowMs + 2 * slackMs + receiptMs, nowMs, ''];
    return {
      result: { status },
      change: changeOf(record, before, unchanged.lifetimeMs, cancelled),
    };
  }
  const isCancelled = seen === '' || own.some(([, one, confirms]) => confirms && one > number);
  if (isCancelled || Math.abs(nowMs - sentMs) > slackMs) return { result: { status: 'void' } };

  const replayed = replay(before, update.calls, idOf(sender, number), nowMs);
  if (replayed === undefined) return { result: { status: 'damaged' } };
  const result = applied(before, nowMs);
  if (!replayed.changedState) return { result };
  const receipt: Receipt = [sender, number, update.confirmsEarlier, expiresMs, nowMs, before];
  return { result, change: changeOf(record, checkpoint(), replayed.lifetimeMs, receipt) };
}

function changeOf(record: KeyRecord, text: string, lifetimeMs: number, added: Receipt): Change {
  const [sender, number, confirmsEarlier, , nowMs] = added;
  const isReplaced = ([from, one]: Receipt) =>
    from === sender && (one === number || (confirmsEarlier && one < number));
  const others = (record.receipts ?? [])
    .filter((receipt) => !isReplaced(receipt))
    .sort(([, , , oneMs], [, , , otherMs]) => otherMs - oneMs);
  const kept = others.slice(0, MAX_RECEIPTS - 1).filter(([, , , expiresMs]) => expiresMs > nowMs);
  const forgottenMs = Math.max(record.forgottenMs ?? 0, others[kept.length]?.[3] ?? 0);
  return {
    record: { checkpoint: text, receipts: [added, ...kept], forgottenMs },
    lifetimeMs,
    receiptsMs: Math.max(added[3], kept[0]?.[3] ?? 0) - nowMs,
  };
}

/** Runs `applyUpdate` atomically on the key's record, wherever that is. */
export type RunUpdate = (digest: string, update: Update) => Promise<Reply>;

/** The part of a backend that follows from its way to run an update. */
export function updating(
  run: RunUpdate,
): Pick<Backend, 'maxKeysPerBatch' | 'maxBatchesInFlight' | 'groupOf' | 'prepare'> {
  const sender = randomId();
  let count = 0;
  return {
    maxKeysPerBatch: 1,
    maxBatchesInFlight: 256,
    groupOf: () => '',
    prepare({ entries, sentMs, slackMs, receiptMs, confirmsEarlier }: Batch): Delivery {
      const [{ digest, calls }] = entries;
      const number = ++count;
      const ask = (isInquiry: boolean) =>
        run(digest, {
          sender,
          number,
          calls,
          sentMs,
          slackMs,
          receiptMs,
          confirmsEarlier,
          isInquiry,
        });
      return { id: idOf(sender, number), send: () => ask(false), inquire: () => ask(true) };
    },
  };
}
