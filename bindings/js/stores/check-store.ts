import { checkIsStore, type Store } from '../limiter/engine.js';
import { createLimiter } from '../limiter/limiter.js';
import type { Decision, Limiter, RuleSet } from '../limiter/types.js';
import { Max } from '../runtime/constants.js';
import { randomId } from '../runtime/journal.js';

const TIMEOUT_MS = 10_000;
const INSTANCES = 8;

/** Each limiter that it makes acts as an instance of its own. */
type Make = (rules: RuleSet<string>) => Limiter<string, Store>;

const sleep = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms));
const countAllowed = (decisions: Decision[]) => decisions.filter(({ allowed }) => allowed).length;

function expect(what: string, actual: unknown, wanted: unknown): void {
  if (actual !== wanted) throw new Error(`${what} was ${actual}, and should have been ${wanted}`);
}

const CHECKS: Record<string, (make: Make) => Promise<void>> = {
  async 'give back the value that was written for each id'(make) {
    const rule = { limit: 5, window: '1m' };
    await make(rule).consume('one');
    await make(rule).consume('two', { cost: 2 });
    await make(rule).consume('one', { cost: 3 });
    for (const [key, remaining] of Object.entries({ one: 1, two: 3, unused: 5 })) {
      expect(`What remained for key "${key}"`, (await make(rule).peek(key)).remaining, remaining);
    }
  },

  async 'update an id atomically, also one that has no value yet'(make) {
    const limiters = Array.from({ length: INSTANCES }, () => make({ limit: 20, window: '1m' }));
    for (const key of ['one', 'two', 'three']) {
      const decisions: Decision[] = [];
      const spend = async (limiter: Limiter<string, Store>) => {
        for (let call = 0; call < 4; call++) decisions.push(await limiter.consume(key));
      };
      await Promise.all(limiters.map(spend));
      expect('The number of calls allowed', countAllowed(decisions), 20);
    }
  },

  async 'keep a value for its ttlMs, however long or short'(make) {
    const limiter = make({ limit: 1, window: '1m' });
    await limiter.consume('spent');
    await limiter.block('blocked', '100d');
    await sleep(300);
    expect('The reason for a spent key', (await limiter.peek('spent')).reason, 'limited');
    expect('The reason for a blocked key', (await limiter.peek('blocked')).reason, 'blocked');
  },

  async 'give a time that runs at the usual speed, or none'(make) {
    const limiter = make({ limit: 1, window: '1m' });
    await limiter.consume('key');
    await sleep(300);
    const passedMs = 60_000 - (await limiter.peek('key')).resetMs;
    if (passedMs < 200) throw new Error(`Its clock moved by ${passedMs} ms in 300 ms`);
  },

  async 'hold values of several kilobytes'(make) {
    const rule = { limit: 32, window: '1m' };
    const rules = Object.fromEntries(
      Array.from({ length: Max.Rules }, (_, at) => [`r${at}`, rule]),
    );
    for (let call = 1; call <= INSTANCES; call++) {
      expect('What remained', (await make({ rules }).consume('key')).remaining, 32 - call);
    }
  },
};

/**
 * Tests a store by using it, for about a second. Rejects with an error that names the first thing
 * that the store gets wrong. Its ids start with `tidegate:check-`.
 *
 * ```ts
 * test('our store is sound', () => checkStore(store));
 * ```
 */
export async function checkStore(store: Store): Promise<void> {
  checkIsStore(store);
  for (const [duty, check] of Object.entries(CHECKS)) {
    const name = `check-${randomId().replace(/\W/g, '')}`;
    const limiters: Limiter<string, Store>[] = [];
    let failure: unknown;
    const make: Make = (rules) => {
      // Limiters with different timeouts do not merge their calls.
      const timeout = `${TIMEOUT_MS + limiters.length}ms`;
      const onError = (error: Error) => (failure ??= error);
      const limiter = createLimiter({ ...rules, name, store, timeout, onError });
      limiters.push(limiter);
      return limiter;
    };
    await check(make).catch((error) => (failure ??= error));
    for (const limiter of limiters) limiter.dispose();
    if (failure === undefined) continue;
    throw new Error(`A store must ${duty}. ${(failure as Error).message}`, { cause: failure });
  }
}
