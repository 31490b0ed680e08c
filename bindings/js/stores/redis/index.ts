import type { Store } from '../store.js';
import { type RedisClient, ScriptRunner } from './clients.js';
import { RedisConnection } from './connection.js';

export type { RedisClient };

/** A store on Redis, Valkey, Redis Cluster or Upstash. The client stays yours to open and close. */
export function redisStore(client: RedisClient): Store {
  const runner = new ScriptRunner(client);
  return { openLimiter: (settings) => new RedisConnection(runner, settings) };
}
