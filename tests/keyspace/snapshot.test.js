import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Keyspace } from 'tidegate';
import { fakeClock } from '../support/clock.js';

function sample(clock) {
  const redis = new Keyspace({ clock });
  redis.setex('short', 5, 'gone');
  redis.setex('long', 60, Uint8Array.of(0, 255));
  redis.hset('h', { a: 1, b: '' });
  redis.sadd(
    's',
    Array.from({ length: 5000 }, (_, id) => id),
  );
  redis.zadd('z', 0.1, 'a', '-inf', 'b');
  return redis;
}

test('a snapshot restores every type, with absolute deadlines', () => {
  const clock = fakeClock();
  const bytes = sample(clock).snapshot();
  clock.at(10_000);
  const copy = Keyspace.restore(bytes, { clock });
  assert.deepEqual(copy.keys('*').sort(), ['h', 'long', 's', 'z']);
  assert.deepEqual([copy.ttl('long'), copy.getBuffer('long')], [50, Uint8Array.of(0, 255)]);
  assert.deepEqual([copy.hgetall('h'), copy.scard('s')], [{ a: '1', b: '' }, 5000]);
  assert.deepEqual(copy.zrange('z', 0, -1, 'WITHSCORES'), ['b', '-inf', 'a', '0.1']);
});

test('a snapshot that is damaged or too large leaves a named keyspace as it was', () => {
  const bytes = sample(fakeClock()).snapshot();
  const redis = new Keyspace({ name: 'kept' });
  redis.set('k', 'v');
  assert.throws(
    () => Keyspace.restore(bytes.subarray(0, 900), { name: 'kept' }),
    /damaged or truncated/,
  );
  assert.throws(
    () => Keyspace.restore(bytes, { name: 'kept', maxMemory: 65_536 }),
    /does not fit in maxMemory/,
  );
  assert.deepEqual(redis.keys('*'), ['k']);
  assert.equal(redis.set('large', 'x'.repeat(100_000)), 'OK');
  Keyspace.restore(bytes, { name: 'kept' });
  assert.equal(redis.scard('s'), 5000);
});
