import { createHash, timingSafeEqual } from 'node:crypto';
import { commandTable } from '../keyspace/command-table.js';
import type { Keyspace } from '../keyspace/keyspace.js';
import { ReplyError } from '../keyspace/reply.js';
import type { Session } from '../keyspace/session.js';
import { ClientKind } from '../runtime/constants.js';
import { keyspaceWasm } from '../runtime/keyspace-core.js';
import { checkNames } from '../runtime/options.js';
import { sessionOf, textOption } from './options.js';
import { scriptsOf } from './scripts.js';

export interface RestOptions {
  /** What clients send as `Authorization: Bearer <token>`. */
  token: string;
}

const MAX_BODY_BYTES = 64 * 2 ** 20;
const MAX_REPLY_BYTES = 256 * 2 ** 20;

type Words = [name: string, ...args: string[]];

class Refusal extends Error {
  constructor(
    message: string,
    readonly status = 400,
  ) {
    super(message);
  }
}

const digestOf = (text: string) => createHash('sha256').update(text).digest();

/** A number would lose digits past 2^53. Node 20 does not give its source. */
function keepDigits(_: string, value: unknown, context?: { source: string }): unknown {
  if (typeof value !== 'number') return value;
  if (context === undefined && Math.abs(value) > Number.MAX_SAFE_INTEGER) {
    throw new Refusal('ERR send a number past 2^53 as a string');
  }
  return context?.source ?? value;
}

async function readJson(request: Request): Promise<unknown> {
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of request.body ?? []) {
    bytes += chunk.length;
    if (bytes > MAX_BODY_BYTES) throw new Refusal('ERR the request is larger than 64 MiB', 413);
    chunks.push(chunk);
  }
  try {
    return JSON.parse(new TextDecoder().decode(Buffer.concat(chunks)), keepDigits);
  } catch (error) {
    if (error instanceof Refusal) throw error;
    throw new Refusal('ERR the body must be JSON, such as ["GET", "key"]');
  }
}

function listOf(value: unknown, what: string): unknown[] {
  if (Array.isArray(value) && value.length > 0) return value;
  throw new Refusal(`ERR ${what} must be a JSON array that is not empty`);
}

function wordsOf(command: unknown): Words {
  const words = listOf(command, 'a command');
  if (words.some((word) => typeof word === 'object'))
    throw new Refusal('ERR arguments must be strings, numbers or booleans');
  return words.map(String) as Words;
}

/** Runs one request's commands, as a client of its own. */
class RestClient {
  private readonly nowMs: number;
  private readonly client: number;
  private replyBytes = 0;

  constructor(
    private readonly session: Session,
    private readonly isBase64: boolean,
  ) {
    this.nowMs = session.now();
    this.client = session.createClient(ClientKind.Rest);
    keyspaceWasm().exports.hooks.scripts = scriptsOf(session);
  }

  command([name, ...args]: Words): unknown {
    const command = commandTable().get(name.toLowerCase());
    if (command?.needsConnection)
      return new ReplyError(`ERR '${command.name}' needs a connection, which REST does not have`);
    return command ? this.send(command.address, args) : this.send(0, [name, ...args]);
  }

  transaction(commands: Words[]): unknown[] {
    const control = (name: string) => this.send(commandTable().get(name)?.address ?? 0, []);
    control('multi');
    for (const words of commands) {
      const queued = this.command(words);
      if (queued instanceof ReplyError) throw new Refusal(queued.message);
    }
    const replies = control('exec');
    if (replies instanceof ReplyError) throw new Refusal(replies.message);
    return replies as unknown[];
  }

  readonly resultOf = (reply: unknown): string => {
    if (reply instanceof ReplyError) return JSON.stringify({ error: reply.message });
    const json = this.jsonOf(reply);
    // Upstash does not encode this one.
    return `{"result":${json === '"T0s="' && this.isBase64 ? '"OK"' : json}}`;
  };

  close(): void {
    keyspaceWasm().exports.destroyClient(this.client);
  }

  private send(command: number, args: string[]): unknown {
    const reply = this.session.runAs(this.client, this.nowMs, command, args);
    const totalBytes = this.replyBytes + keyspaceWasm().numbers[2];
    if (totalBytes <= MAX_REPLY_BYTES) {
      this.replyBytes = totalBytes;
      return reply;
    }
    return new ReplyError('ERR the command has run, but the replies are larger than 256 MiB');
  }

  /** JSON.stringify would refuse an integer past 2^53. */
  private jsonOf(reply: unknown): string {
    if (Array.isArray(reply)) return `[${reply.map((item) => this.jsonOf(item))}]`;
    const bytes = reply instanceof ReplyError ? Buffer.from(reply.message) : reply;
    if (!Buffer.isBuffer(bytes)) return `${bytes}`;
    return JSON.stringify(bytes.toString(this.isBase64 ? 'base64' : 'utf8'));
  }
}

const respond = (json: string, status = 200) =>
  new Response(json, { status, headers: { 'Content-Type': 'application/json' } });

async function answer(request: Request, session: Session): Promise<Response> {
  if (request.method !== 'POST') throw new Refusal('ERR send the command as JSON, by POST', 405);
  const endpoint = /\/(pipeline|multi-exec)\/*$/.exec(new URL(request.url).pathname)?.[1];
  const body = await readJson(request);
  const commands = (endpoint ? listOf(body, 'the list of commands') : [body]).map(wordsOf);
  const isBase64 = request.headers.get('upstash-encoding')?.toLowerCase() === 'base64';
  const client = new RestClient(session, isBase64);
  try {
    const replies =
      endpoint === 'multi-exec'
        ? client.transaction(commands)
        : commands.map((words) => client.command(words));
    if (endpoint) return respond(`[${replies.map(client.resultOf)}]`);
    return respond(client.resultOf(replies[0]), replies[0] instanceof ReplyError ? 400 : 200);
  } finally {
    client.close();
  }
}

/** Upstash's REST protocol in front of a keyspace, for `@upstash/redis`. */
export function restHandler(
  keyspace: Keyspace,
  options: RestOptions,
): (request: Request) => Promise<Response> {
  const session = sessionOf(keyspace);
  checkNames(options ?? {}, ['token']);
  const tokenDigest = digestOf(textOption('token', options?.token).trim());
  return async (request) => {
    try {
      const given = /^bearer\s+(.+)/i.exec(request.headers.get('authorization') ?? '')?.[1];
      if (!timingSafeEqual(digestOf(given ?? ''), tokenDigest))
        throw new Refusal('WRONGPASS invalid or missing auth token', 401);
      return await answer(request, session);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      return respond(JSON.stringify({ error: error.message }), error.status);
    }
  };
}
