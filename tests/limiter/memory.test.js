import assert from 'node:assert/strict';
import { test } from 'node:test';
import { createLimiter } from 'tidegate';
import { fakeClock } from '../support/clock.js';

const MIB = 2 ** 20;

function flood(limiter, count, each = () => {}) {
  for (let id = 0; id < count; id++) {
    limiter.consume(`flood-${id}`);
    each(id);
  }
}

test('a refused client outlives 5,000,000 other keys under an 8 MiB cap', () => {
  const limiter = createLimiter({ limit: 5, window: '1h', maxMemory: 8 * MIB, clock: fakeClock() });
  for (let call = 0; call < 6; call++) limiter.consume('offender');
  flood(limiter, 5_000_000, (id) => {
    if (id % 50_000 === 0) assert.ok(limiter.stats().memoryBytes <= 8 * MIB);
  });
  assert.equal(limiter.consume('offender').allowed, false);
  const { keys, evictions } = limiter.stats();
  assert.equal(keys + evictions, 5_000_001);
  assert.ok(keys > 250_000, `only ${keys} keys fit`);
});

for (const algorithm of ['sliding-window', 'fixed-window', 'token-bucket']) {
  test(`refused, blocked, holding and heavy clients outlive a flood (${algorithm})`, () => {
    const clock = fakeClock();
    const limiter = createLimiter({
      algorithm,
      limit: 10,
      window: '1h',
      maxMemory: MIB / 4,
      clock,
    });
    limiter.consume('refused');
    limiter.consume('refused', { cost: 10 });
    limiter.block('blocked', '1h');
    limiter.reserve('holding');
    limiter.consume('heavy', { cost: 9 });
    flood(limiter, 200_000, (id) => id % 100 === 0 && clock.advance(1));
    const left = ['refused', 'blocked', 'holding', 'heavy'].map(
      (key) => limiter.peek(key).remaining,
    );
    assert.deepEqual(left, [9, 0, 9, 1]);
  });
}

test('a newcomer is still limited when memory is full of blocked keys', () => {
  const limiter = createLimiter({ limit: 2, window: '1h', maxMemory: MIB / 8, clock: fakeClock() });
  for (let id = 0; id < 20_000; id++) limiter.block(id, '1h');
  assert.deepEqual(
    [1, 2, 3].map(() => limiter.consume('new').allowed),
    [true, true, false],
  );
  assert.ok(limiter.stats().memoryBytes <= MIB / 8);
});

test('expired state is reclaimed by ordinary calls', () => {
  const clock = fakeClock();
  const limiter = createLimiter({ limit: 1e9, window: '1s', clock });
  flood(limiter, 100_000);
  clock.advance(1000);
  for (let call = 0; call < 20_000; call++) limiter.consume('one');
  // stats() would sweep by itself, so look at the count that the calls left behind.
  const { wasm, tables } = limiter.memory;
  assert.equal(wasm.exports.keyCount(tables[0]), 1);
  assert.ok(limiter.stats().memoryBytes < 16_384);
});

test('sixteen rules keep deciding in the least memory allowed', () => {
  const clock = fakeClock();
  const rules = Object.fromEntries(
    Array.from({ length: 16 }, (_, index) => [`r${index}`, { limit: 30, window: '1h' }]),
  );
  assert.throws(
    () => createLimiter({ rules, maxMemory: 65_536 }),
    /maxMemory must be .* from 262144/,
  );
  const limiter = createLimiter({ rules, maxMemory: MIB / 4, clock });
  for (let call = 0; call < 30_000; call++) {
    clock.advance(1);
    limiter.reserve(call % 3 === 0 ? call : call % 500);
  }
  assert.ok(limiter.stats().memoryBytes <= MIB / 4);
});
