import assert from 'node:assert/strict';
import { test } from 'node:test';
import { gunzipSync } from 'node:zlib';
import * as fc from 'fast-check';
import { Keyspace } from 'tidegate';
import full from '../fixtures/full-keyspace-v1.json' with { type: 'json' };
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
  assert.deepEqual([copy.ttl('long'), copy.getBuffer('long')], [50, Buffer.of(0, 255)]);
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

const WRITES = {
  strings: (id, text) => ['set', id, text],
  'expiring strings': (id, text) => ['setex', id, 100 + (id % 50), text],
  'small hashes': (id, text) => ['hset', `h${id >> 2}`, id, text],
  'one set': (id, text) => ['sadd', 's', id + text],
  'sorted sets': (id, text) => ['zadd', `z${id % 3}`, id, id + text],
  deletions: (id) => (id % 2 ? ['del', id - 7] : ['zpopmin', `z${id % 3}`, 2]),
};

test('whatever is saved at the cap restores under the same options', () => {
  const settings = fc.record({
    maxMemory: fc.integer({ min: 65_536, max: 200_000 }),
    eviction: fc.constantFrom('none', 'lru', 'ttl'),
    kinds: fc.subarray(Object.values(WRITES), { minLength: 1 }),
    length: fc.constantFrom(0, 8, 100, 3000),
  });
  const property = fc.property(settings, ({ kinds, length, ...given }) => {
    const options = { ...given, clock: fakeClock() };
    const redis = new Keyspace(options);
    const write = (_, id) => kinds[id % kinds.length](id, 'x'.repeat(length));
    redis.pipeline(Array.from({ length: 8000 }, write)).exec();
    const copy = Keyspace.restore(redis.snapshot(), options);
    assert.deepEqual(copy.keys('*').sort(), redis.keys('*').sort());
    assert.ok(copy.stats().memoryBytes <= given.maxMemory);
    for (const keyspace of [redis, copy]) keyspace.dispose();
  });
  return fc.assert(property, { seed: 20270102, numRuns: 100 });
});

test('a full snapshot without a hash key restores whole, whichever key it gets', () => {
  const bytes = gunzipSync(Buffer.from(full.gzippedSnapshot, 'base64'));
  for (let run = 0; run < 50; run++) {
    const options = { maxMemory: full.maxMemory };
    const again = Keyspace.restore(Keyspace.restore(bytes, options).snapshot(), options);
    assert.equal(again.dbsize(), full.keys);
  }
  assert.throws(() => Keyspace.restore(bytes, { maxMemory: 65_536 }), /does not fit/);
});
