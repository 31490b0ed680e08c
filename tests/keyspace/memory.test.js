import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Keyspace } from 'tidegate';
import { fakeClock } from '../support/clock.js';
import { commandSource } from './command-generator.js';

const MAX_MEMORY = 256 * 1024;
const VALUE = 'v'.repeat(100);
const OOM = {
  name: 'ReplyError',
  message: "OOM command not allowed when used memory > 'maxmemory'.",
};

/** Writes until even a tiny key is refused, and returns how many large ones fit. */
function fill(redis, ...options) {
  const fitting = (write) => {
    for (let count = 0; ; count++)
      if (
        redis
          .pipeline()
          .set(...write(count), ...options)
          .exec()[0][0]
      )
        return count;
  };
  const count = fitting((id) => [`key${id}`, VALUE]);
  fitting((id) => [`tiny${id}`, '']);
  return count;
}

test('at the cap a write is refused, and nothing is lost', () => {
  const redis = new Keyspace({ maxMemory: MAX_MEMORY });
  redis.hset('h', 'f', VALUE);
  redis.sadd('s', 'a', 'b');
  redis.zadd('z', 1, 'a');
  const count = fill(redis);
  const before = redis.snapshot();
  const large = VALUE.repeat(100);
  assert.throws(() => redis.set('new', large), OOM);
  assert.throws(() => redis.mset('key0', 'short', 'new', 'x', 'key1', large), OOM);
  assert.throws(() => redis.hset('h', 'f', 'short', 'g', large), OOM);
  assert.throws(() => redis.sadd('new', large), OOM);
  assert.throws(() => redis.append('key0', large), OOM);
  assert.deepEqual(redis.snapshot(), before);
  assert.ok(count > 1000 && redis.stats().memoryBytes <= MAX_MEMORY);

  assert.equal(redis.set('key0', 'w'.repeat(100)), 'OK');
  assert.equal(redis.hset('h', 'f', 'w'.repeat(100)), 0);
  assert.equal(redis.zadd('z', 2, 'a'), 0);
  assert.deepEqual(redis.sunion('s', 's').sort(), ['a', 'b']);
  assert.equal(redis.set('h', VALUE), 'OK');
});

test('at the cap a write succeeds once all else has expired', () => {
  const clock = fakeClock();
  const redis = new Keyspace({ maxMemory: MAX_MEMORY, clock });
  fill(redis, 'EX', 10);
  clock.at(10_000);
  assert.equal(redis.set('new', 'x'.repeat(MAX_MEMORY * 0.9)), 'OK');
});

test('at the cap each write finds the one key that has expired', () => {
  const clock = fakeClock();
  const redis = new Keyspace({ maxMemory: MAX_MEMORY, clock });
  const write = (id, lifetimeMs) =>
    redis
      .pipeline()
      .psetex(`key${10_000 + id}`, lifetimeMs, VALUE.repeat(5))
      .exec()[0][0];
  let count = 0;
  while (!write(count, count + 1)) count++;
  for (let id = count; id < 10 * count; id++) {
    assert.equal(write(id, count)?.message, OOM.message);
    clock.advance(1);
    assert.equal(write(id, count), null);
  }
});

test('lru eviction keeps what is in use', () => {
  const redis = new Keyspace({ maxMemory: MAX_MEMORY, eviction: 'lru' });
  redis.set('hot', VALUE);
  for (let id = 0; id < 20_000; id++) {
    redis.set(`key${id}`, VALUE);
    if (id % 50 === 0) assert.equal(redis.get('hot'), VALUE);
  }
  const { keys, evictions, memoryBytes } = redis.stats();
  assert.ok(keys > 1000 && keys + evictions === 20_001 && memoryBytes <= MAX_MEMORY);
  assert.throws(() => redis.set('huge', 'x'.repeat(MAX_MEMORY)), OOM);
  assert.equal(redis.dbsize(), keys);
});

test('ttl eviction takes the soonest deadlines, and never a key without one', () => {
  const redis = new Keyspace({ maxMemory: MAX_MEMORY, eviction: 'ttl', clock: fakeClock() });
  redis.set('forever', VALUE);
  redis.setex('late', 9999, VALUE);
  for (let id = 0; id < 10_000; id++) redis.setex(`key${id}`, 10, VALUE);
  assert.equal(redis.exists('forever', 'late'), 2);
  fill(redis);
  assert.deepEqual([redis.exists('forever'), redis.exists('late')], [1, 0]);
});

test('under pressure, every command keeps to the cap or changes nothing', () => {
  const maxMemory = 65_536;
  const redis = new Keyspace({ maxMemory, clock: fakeClock() });
  const next = commandSource(7);
  const contents = () =>
    redis
      .keys('*')
      .sort()
      .map((key) => [
        key,
        redis.pttl(key),
        redis.type(key),
        redis
          .pipeline([
            ['get', key],
            ['hgetall', key],
            ['smembers', key],
            ['zrange', key, 0, -1, 'withscores'],
          ])
          .exec()
          .map(([, reply]) => reply),
      ]);
  let refusals = 0;
  for (let index = 0; index < 4000; index++) {
    redis.del('ballast');
    const room = maxMemory - Math.max(redis.stats().memoryBytes, 4200);
    redis
      .pipeline()
      .set('ballast', 'x'.repeat(Math.max(room - 48 - ((index * 37) % 500), 0)))
      .exec();
    const before = contents();
    const [[error]] = redis.pipeline([next()]).exec();
    assert.ok(redis.stats().memoryBytes <= maxMemory);
    if (error) assert.deepEqual(contents(), before);
    if (error?.message === OOM.message) refusals++;
  }
  assert.ok(refusals > 100);
  redis.flushall();
  assert.equal(redis.stats().memoryBytes, 0);
});
