import { randomId } from '../runtime/journal.js';
import type { Backend, Batch, Delivery, Reply } from './backend.js';
import { entryIdOf, type Update } from './update.js';

/** An update names at most this many open batches, and confirms none beyond the last of them. */
const MAX_OPEN_NUMBERS = 64;

/** Runs `applyUpdate` atomically on the key's record, wherever that is. */
export type RunUpdate = (digest: string, update: Update) => Promise<Reply>;

/** The part of a backend that follows from its way to run an update. */
export function updating(
  run: RunUpdate,
): Pick<Backend, 'maxKeysPerBatch' | 'maxBatchesInFlight' | 'groupOf' | 'prepare'> {
  const sender = randomId();
  const openByDigest = new Map<string, Set<number>>();
  let batchCount = 0;

  function prepare({ entries, sentMs, slackMs, receiptMs }: Batch): Delivery {
    const [{ digest, calls }] = entries;
    const number = ++batchCount;
    const open = openByDigest.get(digest) ?? new Set();
    openByDigest.set(digest, open.add(number));
    const ask = (isInquiry: boolean) => {
      const openNumbers: number[] = [];
      for (const other of open) {
        if (other >= number || openNumbers.push(other) === MAX_OPEN_NUMBERS) break;
      }
      const confirmsBelow = openNumbers[MAX_OPEN_NUMBERS - 1] ?? number;
      const times = { sentMs, slackMs, receiptMs };
      return run(digest, {
        sender,
        number,
        openNumbers,
        confirmsBelow,
        calls,
        isInquiry,
        ...times,
      });
    };
    return {
      id: entryIdOf(sender, number),
      send: () => ask(false),
      inquire: () => ask(true),
      release() {
        if (open.delete(number) && open.size === 0) openByDigest.delete(digest);
      },
    };
  }

  return { maxKeysPerBatch: 1, maxBatchesInFlight: 256, groupOf: () => '', prepare };
}
