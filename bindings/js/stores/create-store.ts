import type { Store } from '../limiter/engine.js';
import { checkNames, mustBe, optional, readClock, YEAR_2200_MS } from '../runtime/options.js';
import type { Reply } from './backend.js';
import { HungUpdates } from './hung-updates.js';
import { storeOf } from './store.js';
import { applyToText, type Write } from './text-record.js';
import type { Update } from './update.js';
import { ONE_KEY_PER_BATCH, updating } from './update-backend.js';

export type { Write };

/**
 * Computes a key's next value from its current `value`, which is `null` for a new key. Pass the
 * store's own time as `now`, in epoch milliseconds; without it, each instance uses its own clock.
 * Returns `undefined` if there is nothing to write. The function is pure, so it is safe to call
 * again after a write conflict.
 */
export type Change = (value: string | null | undefined, now?: number | Date) => Write | undefined;

/** The options of `createStore`. */
export interface StoreOptions {
  /** Reads the value of `id`, calls `change`, and writes its result, all atomically for that id. */
  update(id: string, change: Change): unknown;
  /**
   * Returns the name of the server that holds `id`. After a call to that server fails, one circuit
   * breaker covers all of its ids. By default, each id has its own circuit breaker.
   */
  shardOf?(id: string): string | number;
}

/** The user's `update` called `change` incorrectly, so a retry cannot help. */
class ContractError extends Error {}

function textOf(value: unknown): string | undefined {
  if (value === null || value === undefined) return undefined;
  if (typeof value === 'string') return value;
  throw mustBe('The value', 'a string or null', value, ContractError);
}

function timeOf(now: unknown): number {
  if (now === undefined) return Math.floor(readClock(undefined));
  // Drivers give a 64-bit number as text or as a bigint.
  const nowMs = Math.floor(Number(now));
  const looksLikeSeconds = nowMs >= 1e9 && nowMs < 1e10;
  if (now !== null && nowMs >= 0 && nowMs < YEAR_2200_MS && !looksLikeSeconds) return nowMs;
  throw mustBe("The store's time", 'epoch milliseconds or a Date', now, ContractError);
}

async function run(options: StoreOptions, id: string, update: Update): Promise<Reply> {
  let reply: Reply | undefined;
  await options.update(id, (value, now) => {
    reply = undefined;
    const nowMs = timeOf(now);
    const { result, write } = applyToText(textOf(value), [{ update, nowMs }]);
    reply = { nowMs, results: [result] };
    return write;
  });
  if (reply === undefined) throw new ContractError('update must call change before it resolves');
  return reply;
}

/**
 * Creates a store on any database that can update one value atomically. Test it with `checkStore`.
 *
 * ```ts
 * const values = new Map<string, string>();
 * const store = createStore({
 *   update(id, change) {
 *     const next = change(values.get(id) ?? null);
 *     if (next) values.set(id, next.value);
 *   },
 * });
 * ```
 */
export function createStore(options: StoreOptions): Store {
  checkNames(options, ['update', 'shardOf']);
  if (typeof options.update !== 'function') throw mustBe('update', 'a function', options.update);
  optional('shardOf', options.shardOf, 'function');
  const hungByShard = new Map<unknown, HungUpdates>();
  const guarded = (id: string, update: Update) => {
    const shard = options.shardOf?.(id);
    const hung = hungByShard.get(shard) ?? new HungUpdates();
    hungByShard.set(shard, hung);
    return hung
      .guard(() => run(options, id, update))
      .finally(() => {
        if (hung.isIdle) hungByShard.delete(shard);
      });
  };
  return storeOf((name) => {
    const idOf = (digest: string) => `tidegate:${name}:${digest}`;
    return {
      ...ONE_KEY_PER_BATCH,
      ...updating(([{ digest, update }]) => guarded(idOf(digest), update)),
      label: 'The store',
      domainOf: (digest) => (options.shardOf ? `shard ${options.shardOf(idOf(digest))}` : digest),
      describe: (digest) => `The value of ${idOf(digest)}`,
      kindOf: (error) => (error instanceof ContractError ? 'misuse' : undefined),
    };
  });
}
