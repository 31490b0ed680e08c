import { mustBe } from '../../runtime/options.js';
import { isEdgeRuntime } from '../../runtime/platform.js';
import { SCRIPT } from './script.js';

/** An ioredis `Redis` or `Cluster`, a node-redis client or cluster, or an Upstash `Redis`. */
export interface RedisClient {
  eval(...parameters: never[]): unknown;
}

type Command = (...parameters: unknown[]) => Promise<unknown>;
/** A node-redis client can be set to give Buffers, which turn into their text. */
export type ScriptReply = readonly ({ toString(): string } | null | false)[];

/** Runs the journal script through whichever client it was given. */
export class ScriptRunner {
  /** Whether calls of different requests may share a batch and a timer. An edge runtime forbids that. */
  readonly spansRequests: boolean;
  private readonly send: (command: 0 | 1, first: string, keys: string[], args: string[]) => unknown;
  private sha: string | undefined;

  constructor(given: RedisClient) {
    const client = given as unknown as Record<string, Command>;
    if (typeof client?.eval !== 'function') {
      throw mustBe('client', 'from ioredis, redis or @upstash/redis', given);
    }
    const isRest = typeof client.sendCommand !== 'function';
    this.spansRequests = !isRest && !isEdgeRuntime();
    const names = ['eval', typeof client.evalSha === 'function' ? 'evalSha' : 'evalsha'];
    if (typeof client.evalSha === 'function') {
      this.send = (command, first, keys, args) =>
        client[names[command]](first, { keys, arguments: args });
    } else if (!isRest) {
      this.send = (command, first, keys, args) =>
        client[names[command]](first, keys.length, keys, args);
    } else {
      this.send = (command, first, keys, args) => client[names[command]](first, keys, args);
    }
  }

  run(keys: string[], args: string[]): Promise<ScriptReply> {
    if (this.sha === undefined) {
      crypto.subtle.digest('SHA-1', new TextEncoder().encode(SCRIPT)).then((digest) => {
        const hex = (byte: number) => byte.toString(16).padStart(2, '0');
        this.sha = Array.from(new Uint8Array(digest), hex).join('');
      });
      return this.runInFull(keys, args);
    }
    return (this.send(1, this.sha, keys, args) as Promise<ScriptReply>).catch((error) => {
      // The script cache empties on restart and on failover.
      if (/NOSCRIPT/.test(error?.message)) return this.runInFull(keys, args);
      throw error;
    });
  }

  private runInFull(keys: string[], args: string[]): Promise<ScriptReply> {
    return this.send(0, SCRIPT, keys, args) as Promise<ScriptReply>;
  }
}
