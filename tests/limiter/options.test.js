import assert from 'node:assert/strict';
import { test } from 'node:test';
import { createLimiter } from 'tidegate';
import { fakeClock } from '../support/clock.js';

const RULE = { limit: 2, window: '60s' };

test('a decision has exactly the documented fields', () => {
  assert.deepEqual(createLimiter({ ...RULE, clock: fakeClock() }).consume('k'), {
    allowed: true,
    reason: 'ok',
    rule: 'default',
    limit: 2,
    remaining: 1,
    retryAfterMs: 0,
    resetMs: 60_000,
    degraded: false,
  });
});

test('durations and names are read as people write them', () => {
  for (const window of [
    '90s',
    '90 s',
    ' 90S\n',
    '1.5m',
    '1.5M',
    '1.5 Minutes',
    '1m30s',
    '1 min 30 sec',
    '90000ms',
    '.025h',
  ]) {
    assert.equal(createLimiter({ limit: 1, window }).policies[0].windowMs, 90_000, window);
  }
  for (const algorithm of ['Token Bucket', 'token_bucket', 'tokenBucket']) {
    assert.equal(createLimiter({ ...RULE, algorithm }).policies[0].algorithm, 'token-bucket');
  }
});

test('bad options are named, with their values', () => {
  const cases = [
    [{ limit: 1, window: 60 }, TypeError, /window needs a unit: write '60ms' or '60s'/],
    [{ limit: 1, window: '60' }, TypeError, /needs a unit/],
    [{ limit: 1, window: '1 month' }, TypeError, /calendar: 'month'/],
    [{ limit: 1, window: '1,5s' }, TypeError, /window must be a duration .* got "1,5s"/],
    [{ limit: 1, window: '0s' }, RangeError, /window must be/],
    [{ limit: 1, window: '0.5ms' }, RangeError, /whole milliseconds/],
    [{ limit: 1 }, TypeError, /window must be .* got undefined/],
    [{ ...RULE, limit: Number.NaN }, RangeError, /limit must be .* got NaN/],
    [{ ...RULE, limit: '5' }, TypeError, /limit must be .* got "5"/],
    [{ ...RULE, windowMs: 5 }, TypeError, /Unknown option "windowMs"; did you mean "window"/],
    [{ ...RULE, algorithm: 'leaky' }, RangeError, /algorithm must be one of/],
    [{ ...RULE, burst: 5 }, TypeError, /burst must be left out/],
    [{ ...RULE, calendar: 'day' }, TypeError, /window must be left out/],
    [{ limit: 1, calendar: 'day', timeZone: 'Mars/Base' }, RangeError, /timeZone .* "Mars\/Base"/],
    [{ rules: { a: { limit: -1, window: '1s' } } }, RangeError, /rules\.a\.limit/],
    [{ rules: {} }, RangeError, /number of rules/],
    [{ rules: { a: RULE }, limit: 5 }, TypeError, /inside each of the rules/],
    [{ ...RULE, maxMemory: 10 }, RangeError, /maxMemory/],
    [{ ...RULE, store: { connect() {} } }, TypeError, /store must be/],
    [undefined, TypeError, /options must be an object/],
  ];
  for (const [options, kind, message] of cases) {
    assert.throws(() => createLimiter(options), { name: kind.name, message });
  }
});

test('bad calls on several rules are named', () => {
  const limiter = createLimiter({ rules: { ip: RULE, user: RULE } });
  assert.throws(() => limiter.consume({ ip: 'a' }), /key\.user must be/);
  assert.throws(() => limiter.consume({ ip: 'a', usr: 'b' }), /"usr"/);
  assert.throws(() => limiter.consume('a', { cost: 2 }), /cost must be an object by rule name/);
  assert.throws(() => limiter.consume('a', { cost: { ip: -1 } }), /cost\.ip must be/);
  assert.throws(() => limiter.consume('a', { costs: 1 }), /Unknown option "costs"/);
  assert.throws(() => limiter.consume('a', { cost: new Map([['ip', 9]]) }), /cost .* got a Map/);
  assert.throws(() => limiter.consume(Buffer.from('a')), /key must be .* got a Uint8Array/);
  assert.throws(() => limiter.consume(new Date()), /key must be .* got a Date/);
  const hold = limiter.reserve('a');
  assert.throws(() => hold.settle({ nope: 1 }), /Unknown rule name "nope"/);
  hold.cancel();
  assert.equal(limiter.peek('a').remaining, 2);
  assert.throws(
    () => createLimiter({ ...RULE, algorithm: 'concurrency' }).consume('a'),
    /use reserve/,
  );
});

test('a clock that returns nonsense or throws changes nothing', () => {
  const clock = fakeClock();
  let read = clock;
  const limiter = createLimiter({ limit: 1, window: '60s', clock: () => read() });
  limiter.consume('k');
  for (const nonsense of [Number.NaN, Infinity, -1, '5', undefined, Date.now() * 1000]) {
    read = () => nonsense;
    assert.throws(() => limiter.consume('k'), /clock's time must be/);
  }
  read = () => assert.fail('broken clock');
  assert.throws(() => limiter.consume('k'), /broken clock/);
  read = clock;
  assert.equal(limiter.consume('k').retryAfterMs, 60_000);
});

test('fake timers drive the default clock', (t) => {
  const limiter = createLimiter({ limit: 1, window: '60s' });
  t.mock.timers.enable({ apis: ['Date'], now: Date.now() });
  limiter.consume('k');
  t.mock.timers.tick(60_000);
  assert.equal(limiter.consume('k').allowed, true);
});

test('limiters of one name share counts, and a new window counts afresh', () => {
  const make = (options) => createLimiter({ ...RULE, name: 'shared', ...options });
  const [first, raised, rewindowed] = [make(), make({ limit: 10 }), make({ window: '30s' })];
  first.consume('k', { cost: 2 });
  assert.equal(raised.consume('k').remaining, 7);
  assert.equal(rewindowed.consume('k').remaining, 1);
  first.dispose();
  assert.equal(raised.consume('k').remaining, 6);
  raised.dispose();
  rewindowed.dispose();
  assert.equal(make().consume('k').remaining, 1);
});

test('stats count by rule, and onDecision hears of each decision', () => {
  const heard = [];
  const limiter = createLimiter({
    rules: { tight: { limit: 1, window: '1m' }, loose: { limit: 9, window: '1m' } },
    onDecision: (decision, key) => heard.push([key, decision.allowed]),
  });
  for (const key of ['a', 'a', 'b']) limiter.consume(key);
  limiter.peek('a');
  assert.deepEqual(heard, [
    ['a', true],
    ['a', false],
    ['b', true],
  ]);
  const { allowed, refused, rules } = limiter.stats();
  assert.deepEqual([allowed, refused], [2, 1]);
  assert.deepEqual(rules, {
    tight: { allowed: 2, refused: 1, keys: 2, evictions: 0 },
    loose: { allowed: 2, refused: 0, keys: 2, evictions: 0 },
  });
});
