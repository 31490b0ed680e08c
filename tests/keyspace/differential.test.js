import assert from 'node:assert/strict';
import { test } from 'node:test';
import { inspect } from 'node:util';
import { Redis } from 'ioredis';
import { Keyspace } from 'tidegate';
import { HOST, startRedis } from '../../scripts/lib/servers.mjs';
import { commandSource } from './command-generator.js';

const SEEDS = Number(process.env.DIFFERENTIAL_SEEDS ?? 4);
const COMMANDS_PER_SEED = 25_000;

const plain = (reply) => {
  if (reply instanceof Error) return `(error) ${reply.message}`;
  if (reply instanceof Uint8Array) return `"${Buffer.from(reply).toString('latin1')}"`;
  return Array.isArray(reply) ? reply.map(plain) : `${reply}`;
};
const pairsOf = (items) => items.flatMap((item, at) => (at % 2 ? [] : `${item}=${items[at + 1]}`));
const has = (args, word) => args.some((arg) => `${arg}`.toLowerCase() === word);

/** Leaves out what Redis does not define: order, random picks, and the exact time. */
function comparable(name, args, reply) {
  if (typeof reply === 'string' && reply.startsWith('(error)')) return reply;
  if (/^(smembers|sunion|sinter|sdiff|keys|hkeys|hvals)$/.test(name)) return reply.toSorted();
  if (name === 'hgetall') return pairsOf(reply).sort();
  if (/^[hz]scan$/.test(name) && !has(args, 'novalues')) return pairsOf(reply[1]).sort();
  if (/^[hsz]scan$/.test(name)) return reply[1].toSorted();
  if (/^(scan|time)$/.test(name)) return reply.length;
  if (/rand|^spop$/.test(name)) return Array.isArray(reply) ? reply.length : reply === 'null';
  const unit = /^p?(ttl|expiretime)$/.test(name) && (name[0] === 'p' ? 1e6 : 1e3);
  return unit && reply > 0
    ? Math.round(
        (reply - (/time/.test(name) && reply < 3e6 * unit ? (Date.now() * unit) / 1e6 : 0)) / unit,
      )
    : reply;
}

/** Redis sometimes writes a score with 16 or 17 digits where fewer would read back alike. */
function agree(name, actual, expected) {
  if (name[0] !== 'z' || !/[\d.]{16}/.test(expected)) return actual === expected;
  const byValue = (text) => text.replace(/\d[\d.]*(e[+-]\d+)?/g, Number);
  return byValue(actual) === byValue(expected);
}

/** The deliberate differences of docs/keyspace.md, and what Redis itself leaves undefined. */
async function isOutOfScope([name, ...args], redis) {
  if (name === 'copy' && has(args, 'db'))
    return args.some((arg) => (arg > 0 && arg < 16) || `${arg}`.length > 9);
  if (name === 'setrange' || /rand/.test(name))
    return `${args[1]}`.length > 15 && !`${args[1]}`.endsWith('808');
  // Redis 8.8 answers this twice.
  if (name === 'set' && has(args, 'get') && has(args, 'abc')) return true;
  // One long value makes Redis scan even a small hash in pieces.
  if (name === 'hscan') return (await redis.object('ENCODING', args[0] ?? '')) === 'hashtable';
  // Two relative deadlines of one length are equal only within a millisecond.
  if (/^p?expire$/.test(name)) return has(args, 'gt') || has(args, 'lt');
  if (!/lex/.test(name) && !has(args, 'bylex')) return false;
  const members = await redis
    .zrange(args[name === 'zrangestore' ? 1 : 0] ?? '', 0, -1, 'WITHSCORES')
    .catch(() => []);
  return new Set(members.filter((_, at) => at % 2)).size > 1;
}

const READERS = {
  string: ['get'],
  hash: ['hgetall'],
  set: ['smembers'],
  zset: ['zrange', 0, -1, 'withscores'],
};

test('generated commands get the replies, errors and contents that Redis gives', async (t) => {
  const server = await startRedis();
  const redis = new Redis(server.port, HOST, { stringNumbers: true });
  t.after(() => redis.disconnect() ?? server.stop());
  const succeeded = new Set();

  async function runSeed(seed) {
    const ours = new Keyspace();
    await redis.flushall();
    const recent = [];
    const compare = async (name, ...args) => {
      recent.push([name, ...args]);
      const theirs = await redis.callBuffer(name.toUpperCase(), ...args).catch((error) => error);
      const [[error, reply]] = ours
        .pipeline()
        .callBuffer(name.toUpperCase(), ...args)
        .exec();
      const [actual, expected] = [error ?? reply, theirs].map((one) =>
        comparable(name, args, plain(one)),
      );
      if (!agree(name, JSON.stringify(actual), JSON.stringify(expected))) {
        assert.fail(
          inspect(
            { commands: recent.slice(-3), actual, expected },
            { depth: 5, breakLength: Infinity, compact: true },
          ),
        );
      }
      if (error) return undefined;
      succeeded.add(name);
      // Each side has popped its own pick, so both put theirs back.
      if (name === 'spop' && [reply ?? []].flat().length > 0) {
        ours.sadd(args[0], [reply].flat());
        await redis.sadd(args[0], [theirs].flat());
      }
      return reply;
    };
    const next = commandSource(seed);
    for (let index = 1; index <= COMMANDS_PER_SEED; index++) {
      const command = next();
      if (!(await isOutOfScope(command, redis))) await compare(...command);
      if (index % 25 !== 0) continue;
      for (const key of await compare('keys', '*')) {
        const [reader, ...rest] = READERS[ours.type(key)];
        await compare(reader, Buffer.from(key), ...rest);
        await compare('ttl', Buffer.from(key));
      }
    }
  }

  for (let seed = 1; seed <= SEEDS; seed++) await t.test(`seed ${seed}`, () => runSeed(seed));
  assert.deepEqual(
    Keyspace.commands().filter(({ name }) => !succeeded.has(name)),
    [],
  );
});
