import assert from 'node:assert/strict';
import { AsyncLocalStorage } from 'node:async_hooks';
import { randomUUID } from 'node:crypto';
import { test } from 'node:test';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { createLimiter, Keyspace } from 'tidegate';
import { checkStore, createStore } from 'tidegate/store';
import { atOnce, inTurn, tally, untilRemaining } from '../support/decisions.js';
import { digestOf } from '../support/digest.js';
import { runTimeline, timelines } from '../support/timelines.js';

const limiterOn = (options, given) =>
  createLimiter({
    name: randomUUID(),
    store: createStore(options),
    limit: 5,
    window: '1h',
    onError() {},
    ...given,
  });

/** `around` gets the atomic update as a function, and can delay, repeat or spoil it. */
function inMap(around = (update) => update()) {
  const values = new Map();
  const update = (id, change) =>
    around(() => {
      const next = change(values.get(id) ?? null);
      if (next) values.set(id, next.value);
    }, id);
  return Object.defineProperty({ update }, 'values', { value: values });
}

function compareAndSet() {
  const values = new Keyspace();
  return {
    async update(id, change) {
      for (;;) {
        const value = values.get(id);
        const next = change(value, new Date());
        await sleep(1);
        if (!next) return;
        if (values.get(id) === value) return values.set(id, next.value, 'PX', next.ttlMs);
      }
    },
  };
}

for (const [label, options] of Object.entries({
  'a Map': inMap(),
  'compare-and-set': compareAndSet(),
})) {
  test(`a store on ${label}`, async (t) => {
    const store = createStore(options);
    await t.test('it passes checkStore', () => checkStore(store));
    for (const title of Object.keys(timelines))
      await t.test(title, () => runTimeline(title, store));
  });
}

/** A store that is wrong in how it reads or writes. */
function flawed({ idOf = (id) => id, now = () => undefined, pause, write }) {
  const values = new Map();
  return async (given, change) => {
    const id = idOf(given);
    const next = change(values.get(id) ?? null, now());
    if (pause?.(values.has(id))) await sleep(2);
    if (next) (write ?? (() => values.set(id, next.value)))(values, id, next);
  };
}

const FLAWS = {
  'reads and writes without a lock': [/atomically/, flawed({ pause: () => true })],
  'locks only rows that exist': [/atomically/, flawed({ pause: (exists) => !exists })],
  'never writes': [/give back the value/, flawed({ write() {} })],
  'mixes ids up': [/give back the value/, flawed({ idOf: (id) => id.slice(0, 64) })],
  'ignores letter case': [/letter case/, flawed({ idOf: (id) => id.toLowerCase() })],
  hangs: [/did not answer/, () => new Promise(() => {})],
  'cuts values short': [
    /several kilobytes.*damaged/,
    flawed({ write: (values, id, { value }) => values.set(id, value.slice(0, 2000)) }),
  ],
  'overflows on a long ttlMs': [
    /for its ttlMs/,
    flawed({
      write: (values, id, { value, ttlMs }) => (ttlMs | 0) > 0 && values.set(id, value),
    }),
  ],
  'gives its time in seconds': [
    /time must be epoch milliseconds/,
    flawed({ now: () => Date.now() / 1000 }),
  ],
  'does not wait for its work': [
    /must call change/,
    (_, change) => void sleep(5).then(() => change(null)),
  ],
  'gives a Buffer': [
    /must be a string or null; got a Uint8Array/,
    (_, change) => change(Buffer.alloc(1)),
  ],
  throws: [/no route to host/, () => Promise.reject(new Error('no route to host'))],
};

for (const [flaw, [complaint, update]] of Object.entries(FLAWS)) {
  test(`checkStore rejects a store that ${flaw}`, () =>
    assert.rejects(checkStore(createStore({ update })), complaint));
}

test('misuse of createStore and checkStore names its cause', async () => {
  assert.throws(() => createStore(), /options must be an object/);
  assert.throws(() => createStore({}), /update must be a function/);
  assert.throws(() => createStore({ update() {}, prefix: 'a' }), /Unknown option "prefix"/);
  await assert.rejects(checkStore({ update() {} }), /store must be from .* createStore/);
});

test('a store that has never answered and refuses its password makes calls reject', async () => {
  const update = () => Promise.reject(new Error('password authentication failed for user "app"'));
  await assert.rejects(limiterOn({ update }).consume('k'), /The store failed: password/);
});

test('a burst on one key is a few updates, and one on many keys is bounded', async () => {
  let [count, running, mostRunning] = [0, 0, 0];
  const options = inMap(async (update) => {
    count++;
    mostRunning = Math.max(mostRunning, ++running);
    await sleep(1);
    update();
    running--;
  });
  const limiter = limiterOn(options, { timeout: '20s' });
  assert.deepEqual(tally(await atOnce(10_000, () => limiter.consume('k'))), {
    allowed: 5,
    degraded: 0,
  });
  assert.equal(count, 10);
  assert.deepEqual(tally(await atOnce(10_000, (key) => limiter.consume(key))), {
    allowed: 10_000,
    degraded: 0,
  });
  assert.equal(mostRunning, 256);
});

test('a queue in front of a slow store is no outage', async () => {
  let turn = Promise.resolve();
  const limiter = limiterOn(
    inMap((update) => (turn = turn.then(() => sleep(5)).then(update))),
    { timeout: '500ms' },
  );
  assert.deepEqual(tally(await atOnce(300, (key) => limiter.consume(key))), {
    allowed: 300,
    degraded: 0,
  });
});

test('a store that hangs answers a burst on many keys within about its timeout', async () => {
  const limiter = limiterOn({ update: () => new Promise(() => {}) }, { timeout: '200ms' });
  assert.deepEqual(tally(await atOnce(50_000, (key) => limiter.consume(key))), {
    allowed: 50_000,
    degraded: 50_000,
  });
});

test('an id that fails spoils no other, unless shardOf puts them together', async () => {
  const failing = inMap((update, id) =>
    id.endsWith(digestOf('bad')) ? Promise.reject(new Error('down')) : update(),
  );
  for (const [shardOf, degraded] of [
    [undefined, false],
    [() => 'one', true],
  ]) {
    const limiter = limiterOn({ ...failing, shardOf });
    assert.equal((await limiter.consume('bad')).degraded, true);
    assert.equal((await limiter.consume('good')).degraded, degraded);
  }
});

test('an id that always fails does not keep its shard degraded', async () => {
  const isBad = (id) => id.endsWith(digestOf('bad'));
  const failing = inMap((update, id) =>
    isBad(id) ? Promise.reject(new Error('deadlock')) : update(),
  );
  const limiter = limiterOn({ ...failing, shardOf: () => 'one' }, { onStoreError: 'deny' });
  await limiter.consume('bad');
  await untilRemaining(limiter, 'good', 5);
});

test('a database that hangs does not collect an update for every key, and is used again', async () => {
  let [startedCount, hangs] = [0, true];
  const options = inMap((update) => (++startedCount && hangs ? new Promise(() => {}) : update()));
  const limiter = limiterOn(options, { timeout: '50ms' });
  const wave = (round) => atOnce(200, (key) => limiter.consume(`${round} ${key}`));
  await inTurn(25, wave);
  const before = startedCount;
  await inTurn(25, (round) => wave(100 + round));
  assert.ok(startedCount - before < 500, `${startedCount - before}`);
  hangs = false;
  await untilRemaining(limiter, 'k', 5);
});

test('an update that runs twice counts once', async () => {
  const limiter = limiterOn(inMap((update) => inTurn(2, update)));
  const decisions = await inTurn(6, () => limiter.consume('k'));
  assert.deepEqual(
    decisions.map(({ remaining }) => remaining),
    [4, 3, 2, 1, 0, 0],
  );
  assert.deepEqual(tally(decisions), { allowed: 5, degraded: 0 });
});

test('a write that lands after its timeout is undone', async () => {
  const answer = Promise.withResolvers();
  const options = inMap(async (update) => {
    update();
    await answer.promise;
  });
  const limiter = limiterOn(options, { timeout: '100ms', onStoreError: 'deny' });
  assert.equal((await limiter.consume('k', { cost: 3 })).allowed, false);
  answer.resolve();
  await untilRemaining(limiter, 'k', 5);
});

test('a foreign value degrades its own key, and is left as it is', async () => {
  const options = inMap();
  const errors = [];
  const limiter = limiterOn(options, {
    name: 'foreign',
    onError: ({ message }) => errors.push(message),
  });
  const id = `tidegate:foreign:${digestOf('k')}`;
  for (const value of [
    '',
    'junk',
    'T1',
    'T1null',
    'T2{}',
    'T1{"checkpoint":"!"}',
    'T1{"checkpoint":";","receipts":[1]}',
  ]) {
    options.values.set(id, value);
    assert.equal((await limiter.peek('k')).degraded, true);
    assert.equal(errors.pop(), `The value of ${id} is damaged, foreign or of a newer format`);
    assert.equal(options.values.get(id), value);
  }
  assert.equal((await limiter.peek('other')).degraded, false);
});

test('at maxMemory, an outage forgets light users before it forgets offenders', async () => {
  let isDown = false;
  const options = inMap((update) => (isDown ? Promise.reject(new Error('down')) : update()));
  const limiter = limiterOn(
    { ...options, shardOf: () => 0 },
    { maxMemory: 65_536, timeout: '20s' },
  );
  await limiter.block('blocked', '1h');
  await inTurn(6, () => limiter.consume('refused'));
  await limiter.consume('heavy', { cost: 4 });
  await atOnce(20_000, (key) => limiter.consume(key));
  isDown = true;
  await atOnce(20_000, (key) => limiter.consume(`more ${key}`));
  const left = await inTurn(
    3,
    async (at) => (await limiter.peek(['blocked', 'refused', 'heavy'][at])).remaining,
  );
  assert.deepEqual(left, [0, 0, 1]);
  const { memoryBytes, evictions, keys } = limiter.stats();
  assert.ok(memoryBytes <= 65_536 && evictions > 30_000 && keys > 1000);
});

test("onDecision runs in its own call's context, though calls share a batch", async () => {
  const context = new AsyncLocalStorage();
  const seen = [];
  const limiter = limiterOn(inMap(), { onDecision: () => seen.push(context.getStore()) });
  await atOnce(3, (request) => context.run(request, () => limiter.consume('k')));
  assert.deepEqual(seen, [0, 1, 2]);
});

test('on an edge runtime, a flood on one key in an outage does not deny its neighbours', async (t) => {
  globalThis.EdgeRuntime = 'test';
  t.after(() => delete globalThis.EdgeRuntime);
  const update = () => new Promise(() => {});
  const limiter = limiterOn({ update, shardOf: () => 0 }, { timeout: '500ms' });
  const calls = [];
  while (calls.length < 1100) {
    calls.push(limiter.consume('flooded'));
    await nextTurn();
  }
  const allowed = (await Promise.all(calls)).filter((decision) => decision.allowed);
  assert.equal(allowed.length, 5);
  assert.equal((await limiter.consume('neighbour')).allowed, true);
});

test("updates that hang on one shard do not hold back another shard's", async () => {
  const options = inMap((update, id) => (id.includes(':hung') ? new Promise(() => {}) : update()));
  const store = createStore({ ...options, shardOf: (id) => String(id.includes(':hung')) });
  await atOnce(5, (at) => {
    const limiter = limiterOn(options, { store, name: `hung ${at}`, timeout: '100ms' });
    return atOnce(256, (key) => limiter.consume(key));
  });
  await sleep(1100);
  const healthy = limiterOn(options, { store });
  const decisions = await atOnce(10, (key) => healthy.consume(key));
  assert.ok(decisions.every(({ degraded }) => !degraded));
});
