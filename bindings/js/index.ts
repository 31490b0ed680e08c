export type { Argument } from './keyspace/arguments.js';
export type { Batch, BatchResult } from './keyspace/batch.js';
export type { CommandHelp } from './keyspace/command-table.js';
export { Keyspace, type KeyspaceOptions, type KeyspaceStats } from './keyspace/keyspace.js';
export { type BinaryReply, type Reply, ReplyError } from './keyspace/reply.js';
export type * from './limiter/index.js';
export { createLimiter } from './limiter/limiter.js';
