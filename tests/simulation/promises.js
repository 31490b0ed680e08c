// What the docs promise, as checks on the record of all calls. They know nothing of the dispatcher.
import assert from 'node:assert/strict';

/** How long after a fault's end calls may still be degraded, besides the timeout. */
const RECOVERY_MS = 2200;

const sum = (calls, amountOf) => calls.reduce((all, call) => all + amountOf(call), 0);

/** What a call counts for, given that a refund may have been made from the moment it was asked. */
const leastCost = (call) => Math.min(call.cost, call.finalCost ?? call.cost);

export class Promises {
  /** Allowed calls, by rule name and key. */
  allowed = new Map();
  /** The key that is blocked for the whole run, and since when each instance has known that. */
  block;

  constructor(world, network, store, rules, timeoutMs) {
    Object.assign(this, { world, network, store, rules, timeoutMs });
  }

  allowedOn(rule, key) {
    const place = `${rule} ${key}`;
    if (!this.allowed.has(place)) this.allowed.set(place, []);
    return this.allowed.get(place);
  }

  check(call) {
    const { decision, keys } = call;
    if (decision.degraded) this.onlyFaultsDegrade(call);
    this.blockHolds(call);
    this.usageCarriesOn(call);
    if (!decision.allowed) return;
    for (const [rule, key] of Object.entries(keys)) {
      const calls = this.allowedOn(rule, key);
      calls.push(call);
      // The store's decisions keep the limit together, and a fallback's on top of its instance's.
      const counted = decision.degraded
        ? calls.filter((one) => one.instance === call.instance)
        : calls.filter((one) => !one.decision.degraded);
      if (!decision.degraded || this.isFallbackOn(call, key)) this.limitHolds(call, rule, counted);
    }
  }

  /** Of a degraded call on two keys, one may still have been decided by the store. */
  isFallbackOn({ keys }, key) {
    return Object.values(keys).every((other) => other === key);
  }

  onlyFaultsDegrade({ instance, keys, calledMs }) {
    const { network, store, timeoutMs } = this;
    let sinceMs = calledMs - RECOVERY_MS - timeoutMs;
    // An instance cannot recover while it is frozen.
    for (const { startsMs, endsMs } of instance.freezes.toReversed()) {
      if (endsMs > sinceMs && startsMs < calledMs) sinceMs -= endsMs - startsMs;
    }
    const isExcused = (key) => network.wasFaulty(instance, store.shardOf(key), sinceMs);
    assert.ok(
      Object.values(keys).some(isExcused),
      'A call was degraded with no fault on its shard',
    );
  }

  noteBlock(instance, key) {
    this.block = { key, knownMs: new Map([[instance, this.world.nowMs]]) };
  }

  blockHolds({ instance, decision, calledMs, answeredMs, keys }) {
    if (keys.user !== this.block?.key) return;
    const knownMs = this.block.knownMs.get(instance) ?? Infinity;
    assert.ok(
      !decision.allowed || calledMs <= knownMs,
      'A key passed that was known to be blocked',
    );
    if (decision.reason === 'blocked' && !this.rules.user.blockFor && decision.rule === 'user') {
      this.block.knownMs.set(instance, Math.min(knownMs, answeredMs));
    }
  }

  /** In an outage an instance allows no more than the store last said was left, and its refunds. */
  usageCarriesOn(call) {
    const { instance, decision, keys } = call;
    const { algorithm, windowMs } = this.rules.user;
    const isSteady = windowMs > 10 * this.world.nowMs && /window/.test(algorithm);
    if (!isSteady || this.rules.address) return;
    const left = instance.leftByKey;
    if (!decision.degraded) {
      left.set(keys.user, { units: decision.remaining, seenMs: call.calledMs });
    } else if (decision.allowed && left.has(keys.user)) {
      const known = left.get(keys.user);
      const refunds = this.allowedOn('user', keys.user).filter(
        ({ isClosed, settledMs }) => isClosed && !(settledMs < known.seenMs),
      );
      known.units -= call.cost;
      const refunded = sum(refunds, (one) => one.cost - leastCost(one));
      assert.ok(
        known.units + refunded >= 0,
        'An outage forgave what its instance knew to be spent',
      );
    }
  }

  /** Each call was decided at some moment between being made and being answered. */
  limitHolds(call, rule, calls) {
    const { algorithm, limit, windowMs } = this.rules[rule];
    const since = (startMs) => calls.filter(({ calledMs }) => calledMs >= startMs);
    // An instance knows the store's time only to within a round trip.
    const inWindow = since(call.answeredMs - windowMs + 1 + (call.decision.degraded ? 100 : 0));
    let used = sum(inWindow, leastCost);
    let most = limit;
    if (algorithm === 'concurrency') used = sum(inWindow, (one) => (one.isClosed ? 0 : one.cost));
    if (algorithm === 'fixed-window' && windowMs < this.world.nowMs) most = 2 * limit;
    if (algorithm === 'token-bucket') {
      for (const { calledMs } of inWindow) {
        const refilled = ((call.answeredMs - calledMs + 100) * limit) / windowMs;
        assert.ok(sum(since(calledMs), leastCost) <= limit + refilled, 'A bucket was overdrawn');
      }
      return;
    }
    assert.ok(used <= most, `${used} passed a limit of ${limit}`);
  }

  /**
   * Once all is well again, the store must hold what it allowed, at its final cost, and nothing of
   * what was refused. It may hold calls that were allowed without its answer.
   */
  checkBalance(rule, key, remaining) {
    const { algorithm, limit, windowMs } = this.rules[rule];
    const calls = this.allowedOn(rule, key);
    const costOf = (call) => (algorithm === 'concurrency' ? 0 : (call.finalCost ?? call.cost));
    const refilled = algorithm === 'token-bucket' ? (this.world.nowMs * limit) / windowMs : 0;
    const sure = sum(calls, (call) => (call.decision.degraded ? 0 : costOf(call)));
    const used = limit - remaining;
    assert.ok(used >= Math.min(sure, limit) - Math.ceil(refilled), `${key} has lost charges`);
    // A bucket's refund leaves out what has been refilled since the charge, however late it comes.
    const unrefunded = sum(calls, (call) => Math.min(call.cost - leastCost(call), refilled));
    assert.ok(
      used <= sum(calls, costOf) + Math.ceil(unrefunded),
      `${key} is charged for what was refused or given back`,
    );
  }
}
