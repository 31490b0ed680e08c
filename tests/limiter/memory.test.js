import assert from 'node:assert/strict';
import { test } from 'node:test';
import { createLimiter } from 'tidegate';
import { createStore } from 'tidegate/store';
import { fakeClock } from '../support/clock.js';
import { atOnce } from '../support/decisions.js';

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

const LIVE = { limit: 5, window: '1h' };
const TRIAL = { limit: 2, window: '2h', dryRun: true };

for (const clients of [5000, 40_000]) {
  test(`at the cap, a dry run costs ${clients} clients at most a few pages of counts`, (t) => {
    t.mock.method(console, 'warn', () => {});
    const liveKeysBeside = (others) => {
      const rules = { live: LIVE, ...others };
      const limiter = createLimiter({ rules, maxMemory: MIB / 4, clock: fakeClock() });
      flood(limiter, clients);
      return limiter.stats().rules.live.keys;
    };
    const alone = liveKeysBeside({});
    const beside = liveKeysBeside({ trial: TRIAL, other: { ...TRIAL, window: '3h' } });
    assert.ok(beside >= (alone === clients ? clients : alone * 0.85), `${beside} of ${alone}`);
  });
}

test("a dry run's growing lockouts evict no live count, and use up no warning", (t) => {
  const warn = t.mock.method(console, 'warn', () => {});
  const rules = { live: LIVE, trial: { ...TRIAL, limit: 1, blockFor: ['1h', '1d'] } };
  const limiter = createLimiter({ rules, maxMemory: MIB / 4, clock: fakeClock() });
  for (let call = 0; call < 10_000; call++) limiter.consume(`twice-${call >> 1}`);
  assert.equal(limiter.stats().rules.live.keys, 5000);
  assert.equal(warn.mock.callCount(), 0);
  flood(limiter, 40_000);
  assert.equal(warn.mock.callCount(), 1);
});

test('at the cap, a dry run still finds an offender', (t) => {
  t.mock.method(console, 'warn', () => {});
  const clock = fakeClock();
  const limiter = createLimiter({ rules: { live: LIVE, trial: TRIAL }, maxMemory: MIB / 4, clock });
  flood(limiter, 40_000);
  const reasons = Array.from({ length: 3 }, () => {
    clock.advance(10);
    return limiter.consume('offender').rules[1].reason;
  });
  assert.deepEqual(reasons, ['ok', 'ok', 'limited']);
});

test("counts that one plan enforces are not evicted as another plan's dry run", (t) => {
  t.mock.method(console, 'warn', () => {});
  const plans = {
    old: { shared: LIVE, other: { ...LIVE, window: '2h' } },
    next: { shared: { ...LIVE, dryRun: true } },
  };
  const limiter = createLimiter({ plans, maxMemory: MIB / 4, clock: fakeClock() });
  for (let id = 0; id < 40_000; id++) limiter.consume(`flood-${id}`, { plan: 'old' });
  const { shared, other } = limiter.stats().rules;
  assert.ok(shared.keys > other.keys / 3, `${shared.keys} beside ${other.keys}`);
});

test("in an outage, a dry run does not evict the fallback's live counts", async (t) => {
  t.mock.method(console, 'warn', () => {});
  const limiter = createLimiter({
    name: 'dry run at the cap',
    store: createStore({ update: () => Promise.reject(new Error('down')) }),
    onError() {},
    rules: { live: LIVE, trial: TRIAL, other: { ...TRIAL, window: '3h' } },
    maxMemory: MIB / 4,
  });
  t.after(() => limiter.dispose());
  await atOnce(4000, (id) => limiter.consume(`flood-${id}`));
  const { live, trial, other } = limiter.stats().rules;
  assert.equal(live.evictions, 0);
  assert.ok(trial.evictions + other.evictions > 0);
});

test("after a restore, the counts of a rule that is gone give way to the live rule's", (t) => {
  t.mock.method(console, 'warn', () => {});
  const open = (rules) => createLimiter({ rules, maxMemory: MIB / 4, clock: fakeClock() });
  const before = open({ live: LIVE, gone: { ...LIVE, window: '1d' } });
  flood(before, 4000);
  const after = open({ live: LIVE });
  after.restore(before.snapshot());
  flood(after, 40_000);
  // About 10,500 fit, or half as many if the other rule keeps its share.
  assert.ok(after.stats().keys > 8000);
});

test('under a small limit too, hits are merged before any key is evicted', () => {
  const clock = fakeClock();
  const limiter = createLimiter({ ...LIVE, maxMemory: MIB, clock });
  for (let pass = 0; pass < 10; pass++) {
    flood(limiter, 20_000);
    clock.advance(10);
  }
  const { allowed, evictions } = limiter.stats();
  assert.deepEqual([allowed, evictions], [100_000, 0]);
});
