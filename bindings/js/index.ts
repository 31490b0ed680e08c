export { Keyspace, type KeyspaceOptions, type KeyspaceStats } from './keyspace/keyspace.js';
export type { Batch, BatchResult } from './keyspace/batch.js';
export type { CommandHelp } from './keyspace/command-table.js';
export { type Argument, type BinaryReply, type Reply, ReplyError } from './keyspace/protocol.js';
export type { Duration } from './limiter/duration.js';
export { createLimiter } from './limiter/limiter.js';
export type * from './limiter/types.js';
export type { Store } from './stores/store.js';
