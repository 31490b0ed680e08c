/**
 * What a store must do for the dispatcher: put each key's calls in one order, and say what the key
 * held before them. The dispatcher works out the verdicts from that.
 */
export interface Backend {
  /** How error messages name the store, such as "Redis". */
  readonly label: string;
  /** The queue is sent as soon as this many new keys wait, in batches of up to `maxKeysPerBatch`. */
  readonly usualKeysPerBatch: number;
  readonly maxKeysPerBatch: number;
  /** The limit applies to each group separately. */
  readonly maxBatchesInFlight: number;
  /** Keys of one group share a queue, and may share a batch. */
  groupOf(digest: string): string;
  /** Keys of one failure domain fail together. A batch never spans two. */
  domainOf(digest: string): string;
  /** How error messages name the row, document or Redis key that holds this key. */
  describe(digest: string): string;
  prepare(batch: Batch): Delivery;
  kindOf?(error: Error): ErrorKind | undefined;
  /** Keeps work going after its request has ended, on a host that would cancel it. */
  keepAlive?(work: Promise<unknown>): void;
}

/**
 * - `transient`: worth another try within the timeout, such as a connection that is being made.
 * - `outage`: the failure domain is down.
 * - `overload`: the store gets more calls than it can take.
 * - `setup`: a wrong password or the like. Once the store has answered, this counts as an outage.
 * - `misuse`: a set-up that cannot work, even if some calls have been answered.
 * - `damage`: only one key's value is unusable.
 */
export type ErrorKind = 'transient' | 'outage' | 'overload' | 'setup' | 'misuse' | 'damage';

export interface Batch {
  readonly group: string;
  readonly entries: readonly Entry[];
  /** Only for backends that keep journals. A checkpoint's key need not be among `entries`. */
  readonly checkpoints: readonly Checkpoint[];
  /** The estimated time on the store's clock when the batch is sent. */
  readonly sentMs: number;
  /** The batch must not be applied when the store's clock is further than this from `sentMs`. */
  readonly slackMs: number;
  /** How long after that deadline the store must remember whether it applied the batch. */
  readonly receiptMs: number;
  /** The longest that an ordinary call can affect its key. */
  readonly horizonMs: number;
}

export interface Entry {
  readonly digest: string;
  /** The encoded calls: the text of a journal entry between its timestamp and its "#". */
  readonly calls: string;
  /** The TTL that the key's journal needs, if that may exceed `horizonMs`; otherwise 0. */
  readonly lifetimeMs: number;
}

/** Compacts a journal by replacing its oldest entries with the state that they produce. */
export interface Checkpoint {
  readonly digest: string;
  /** The id of the last entry that `text` replaces. If that entry is gone, the journal stays. */
  readonly coversId: string;
  readonly text: string;
}

/**
 * Sends one batch idempotently: however often the store receives it, it is applied at most once.
 */
export interface Delivery {
  /** The id of the batch's entries. */
  readonly id: string;
  send(): Promise<Reply>;
  /** Finds out whether the batch was applied, and if not, makes sure that it never will be. */
  inquire(): Promise<Reply>;
  /** Called once, when there will be no more inquiries and the batch's receipt can be dropped. */
  release(): void;
}

export interface Reply {
  /** The store's clock, if it was read. */
  readonly nowMs: number | undefined;
  /** One result for each entry of the batch, in the same order. */
  readonly results: readonly Result[];
}

export interface Applied {
  readonly status: 'applied';
  /** The key's journal before the entry. */
  readonly before: string;
  readonly timeMs: number;
  /** When the journal expires. Undefined for backends that keep no journals. */
  readonly expiryMs: number | undefined;
}

export type Result =
  | Applied
  /** The journal is too long, and accepts no entry until a checkpoint has compacted it. */
  | { readonly status: 'full'; readonly before: string }
  /** The entry kept conflicting with other instances' writes, and will never be applied. */
  | { readonly status: 'contended' }
  /** The entry was not applied, and never will be. */
  | { readonly status: 'void' }
  /** The entry can no longer be applied, but may have been: its receipt would have expired. */
  | { readonly status: 'unknown' }
  | { readonly status: 'damaged' };

export const VOID: Result = { status: 'void' };
