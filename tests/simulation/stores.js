// The three kinds of store. Each gives `connect(instance)`, and says on which shard a key lives.
import { LuaWasmEngine } from 'lua-redis-wasm';
import { Keyspace } from 'tidegate';
import { digestOf } from '../support/digest.js';
import { SHARD_COUNT } from './network.js';
import { Instance } from './world.js';

const DIGEST_LENGTH = 22;
const shardOfTag = (letter) => letter.charCodeAt(0) % SHARD_COUNT;
const shardOfId = (id) => shardOfTag(id.at(-DIGEST_LENGTH));
const shardOfKey = (key) => shardOfTag(digestOf(key));

let runCommand;
const redisCall = (args) => runCommand(...args.map(String));
const lua = await LuaWasmEngine.create({ host: { redisCall, redisPcall: redisCall, log() {} } });

function luaValueOf(reply) {
  if (Array.isArray(reply)) return reply.map(luaValueOf);
  return typeof reply === 'string' ? Buffer.from(reply) : reply;
}

/** The real script in Redis's Lua, on a keyspace that keeps virtual time. */
function redis(world, network, isCluster) {
  const keyspace = new Keyspace({ clock: () => world.epochMs });
  const allowsTime = world.chance.happens(0.7);
  runCommand = (name, ...args) => {
    if (name !== 'TIME') return luaValueOf(keyspace.call(name, ...args));
    if (!allowsTime) return { err: Buffer.from('NOPERM') };
    return luaValueOf([`${Math.floor(world.epochMs / 1000)}`, `${(world.epochMs % 1000) * 1000}`]);
  };
  let source;
  function evaluate(keys, args) {
    const reply = lua.evalWithArgs(source, luaValueOf(keys), luaValueOf(args));
    if (!Buffer.isBuffer(reply)) throw new Error(`The script failed: ${reply?.err}`);
    return reply;
  }
  return {
    shardOf: (key) => (isCluster ? shardOfKey(key) : 0),
    connect(instance) {
      const evalsha = (_, _count, keys, args) => {
        const shard = isCluster ? shardOfTag(/{(.)}/.exec(keys[0])[1]) : 0;
        return network.call(instance, shard, () => evaluate(keys, args), { mayDuplicate: true });
      };
      return instance.tidegate.redisStore({
        isCluster,
        sendCommand() {},
        evalsha,
        eval(script, ...rest) {
          source = script;
          return evalsha('', ...rest);
        },
      });
    },
  };
}

/** A user's store, which reads and then writes if nothing has changed. */
function compareAndSet(world, network) {
  const values = new Keyspace({ clock: () => world.epochMs });
  const update = (instance) => async (id, change) => {
    const ask = (work) => network.call(instance, shardOfId(id), work);
    for (let [value, nowMs] = await ask(() => [values.get(id), world.epochMs]); ; ) {
      const next = change(value, nowMs);
      if (!next) return;
      const conflict = await ask(() => {
        if (values.get(id) !== value) return [values.get(id), world.epochMs];
        values.set(id, next.value, 'PX', next.ttlMs);
      });
      if (!conflict) return;
      [value, nowMs] = conflict;
    }
  };
  return {
    shardOf: shardOfKey,
    connect: (instance) => instance.tidegate.createStore({ update: update(instance) }),
  };
}

function durableObjects(world, network, startPackage) {
  const { RateLimiterObject } = new Instance(world, startPackage, true).tidegate;
  const rows = new Map();
  const decide = (id, update) => {
    const kv = { get: () => rows.get(id), put: (_, row) => rows.set(id, structuredClone(row)) };
    return new RateLimiterObject({ storage: { kv, setAlarm() {} } }).decide(update);
  };
  return {
    shardOf: shardOfKey,
    isForWorkers: true,
    connect: (instance) =>
      instance.tidegate.durableObjectStore({
        idFromName: (name) => name,
        get: (id) => ({
          decide: (update) => network.call(instance, shardOfId(id), () => decide(id, update)),
        }),
      }),
  };
}

export const STORES = {
  Redis: (world, network) => redis(world, network, false),
  'Redis Cluster': (world, network) => redis(world, network, true),
  'a store of your own': compareAndSet,
  'Durable Objects': durableObjects,
};
