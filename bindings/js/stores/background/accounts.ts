import type { Rule } from '../../limiter/rules.js';
import { Step } from '../../limiter/step.js';
import { limitOf, type Verdict } from '../../limiter/verdict.js';
import {
  Action,
  Consistency,
  SpendResult,
  SyncKind,
  SyncTrigger,
} from '../../runtime/constants.js';
import { limiterWasm } from '../../runtime/limiter-core.js';
import { logHookFailure } from '../../runtime/maybe-async.js';
import type { Connection } from '../connection.js';
import { type Call, Purpose } from '../dispatch/call.js';
import { monotonicMs } from '../dispatch/store-clock.js';
import type { SyncRequest } from '../known-keys.js';
import { Ticker } from './ticker.js';

/** Accounts may use this share of `maxMemory`, in addition to the `KnownKeys` table. */
const MEMORY_SHARE = 1 / 8;
/** The size of one account in the JavaScript and Wasm heaps together, excluding its key. */
const ACCOUNT_BYTES = 400;
/** If the wall clock gains this much on the monotonic clock, assume the machine was suspended. */
const SUSPENSION_MS = 50;

/** See `Account` in src/limiter/account.hpp. */
interface Account {
  readonly address: number;
  /** The step of the latest call on this account. */
  step: Step;
  pendingSyncCount: number;
}

const bytesOf = (key: string) => ACCOUNT_BYTES + 2 * key.length;

/** Holds this instance's local allowance by rule and key, and keeps it in sync with the store. */
export class Accounts {
  private readonly exports = limiterWasm().exports;
  private readonly byRule: Map<string, Account>[];
  private readonly addresses: number[] = [];
  private readonly ticker: Ticker;
  private freeBytes: number;
  private clockGapMs = Infinity;

  constructor(
    private readonly connection: Connection,
    rules: readonly Rule[],
    private readonly consistency: Consistency,
    maxMemoryBytes: number,
  ) {
    this.byRule = rules.map(() => new Map());
    this.freeBytes = maxMemoryBytes * MEMORY_SHARE;
    const intervalMs = Math.min(...rules.map((rule) => connection.known.syncIntervalMs(rule)));
    this.ticker = new Ticker(
      intervalMs,
      () => this.tick(),
      (work) => connection.keepAlive(work),
    );
  }

  /** Allows a call locally if its accounts cover it. Returns undefined if the store must decide. */
  spend(steps: readonly Step[]): Verdict[] | undefined {
    const nowMs = monotonicMs();
    this.ticker.keepRunning(nowMs);
    this.flushIfSuspended(nowMs);
    const { known } = this.connection;
    const clockMs = known.readOwnClock() ?? nowMs;
    for (let index = 0; index < steps.length; index++) {
      const account = this.open(steps[index]);
      if (account === undefined || (!this.isLeased && this.mayOweMore(account))) return undefined;
      this.addresses[index] = account.address;
    }
    const result = known.spend(steps, this.addresses, clockMs);
    if (result === SpendResult.AskStore) return undefined;
    const verdicts = known.verdicts(steps, false);
    if (result === SpendResult.AllowedNeedsSync) this.syncSteps(steps, SyncTrigger.Allowed);
    return verdicts;
  }

  /** Sends the charges and lease returns that the store needs before it decides these steps. */
  beforeStoreCall(steps: readonly Step[]): void {
    this.syncSteps(steps, SyncTrigger.BeforeStoreCall);
  }

  /** Records a call that the store allowed, and adds our unspent leases to its `remaining`. */
  noteAllowed(verdicts: readonly Verdict[]): Verdict[] {
    const corrected = verdicts.map((verdict) => {
      const { step, remaining } = verdict;
      const account = this.open(step);
      const held = account ? this.connection.known.noteDemand(step, account.address) : 0;
      const most = Math.max((step.rule.burst ?? limitOf(verdict)) - step.cost, remaining);
      return held === 0 ? verdict : { ...verdict, remaining: Math.min(remaining + held, most) };
    });
    this.ticker.keepRunning(monotonicMs());
    this.syncSteps(
      verdicts.map(({ step }) => step),
      SyncTrigger.Allowed,
    );
    return corrected;
  }

  noteRefused(steps: readonly Step[]): void {
    this.syncSteps(steps, SyncTrigger.Timer);
  }

  /** Sends unsent charges and returns leases, for some keys or for all. */
  flush(steps?: readonly Step[]): void {
    if (steps) this.syncSteps(steps, SyncTrigger.Flush);
    else for (const account of this.all()) this.sync(account, SyncTrigger.Flush);
  }

  get isLeased(): boolean {
    return this.consistency === Consistency.Leased;
  }

  /** Call this only when no account has unsent charges, leases or requests in flight. */
  closeAll(): void {
    for (const account of this.all()) this.close(account);
  }

  /**
   * Whether there may be unconfirmed charges that the account does not know of. The dispatcher
   * retries a failed charge, and the account stops counting it.
   */
  private mayOweMore({ step: { key }, pendingSyncCount }: Account): boolean {
    const { dispatcher } = this.connection;
    return (
      dispatcher.isInOutage(key) || (pendingSyncCount === 0 && dispatcher.queues.isAmending(key))
    );
  }

  private *all(): Generator<Account> {
    for (const accounts of this.byRule) yield* accounts.values();
  }

  /**
   * Finds or creates an account. Returns undefined if memory is full: accounts are never evicted.
   */
  private open(step: Step): Account | undefined {
    const accounts = this.byRule[step.rule.index];
    let account = accounts.get(step.key);
    if (account === undefined) {
      if (this.freeBytes < bytesOf(step.key)) return undefined;
      const address = limiterWasm().refresh(this.exports.createAccount(this.consistency));
      if (address === 0) return undefined;
      this.freeBytes -= bytesOf(step.key);
      account = { address, step, pendingSyncCount: 0 };
      accounts.set(step.key, account);
    }
    account.step = step;
    return account;
  }

  private close({ address, step }: Account): void {
    this.byRule[step.rule.index].delete(step.key);
    this.freeBytes += bytesOf(step.key);
    this.exports.destroyAccount(address);
  }

  private tick(): boolean {
    try {
      for (const account of this.all()) {
        this.sync(account, SyncTrigger.Timer);
        const { address, step, pendingSyncCount } = account;
        if (pendingSyncCount === 0 && this.connection.known.isIdle(step, address))
          this.close(account);
      }
    } catch (error) {
      // A user's `clock` may throw, and an uncaught error in a timer would end the process.
      logHookFailure('background work', error);
      return false;
    }
    return this.byRule.some(({ size }) => size > 0);
  }

  /** The monotonic clock may stop while a machine is suspended, which would extend its leases. */
  private flushIfSuspended(nowMs: number): void {
    const gapMs = Date.now() - nowMs;
    const hasGrown = gapMs - this.clockGapMs > SUSPENSION_MS;
    this.clockGapMs = gapMs;
    if (hasGrown) this.flush();
  }

  private syncSteps(steps: readonly Step[], trigger: SyncTrigger): void {
    for (const step of steps) {
      const account = this.byRule[step.rule.index].get(step.key);
      if (account)
        this.sync(account, trigger, trigger === SyncTrigger.BeforeStoreCall ? step : undefined);
    }
  }

  private sync(account: Account, trigger: SyncTrigger, step = account.step): void {
    const { known } = this.connection;
    for (;;) {
      const request = known.nextSyncRequest(trigger, step, account.address);
      if (request === undefined) return;
      this.send(account, step, request);
    }
  }

  private send(account: Account, asked: Step, request: SyncRequest): void {
    const { connection } = this;
    const { kind, units } = request;
    const step = stepOf(asked, request);
    const isLease = kind === SyncKind.Lease;
    account.pendingSyncCount++;
    // Runs synchronously with the reply, so no decision sees the new state with a stale account.
    const onEnd = (call: Call) => {
      connection.known.finishSyncRequest(kind, units, asked, account.address, call.verdicts[0]);
      // The dispatcher will retry the settlement. Until then, apply it to the cached state.
      if (call.error && !isLease) connection.known.amendStored(Action.Settle, [step]);
      account.pendingSyncCount--;
    };
    if (isLease) connection.sendInBackground(Action.Lease, Purpose.Reservation, [step], onEnd);
    else connection.sendInBackground(Action.Settle, Purpose.Settlement, [step], onEnd);
  }
}

function stepOf(
  { rule, key, limit }: Step,
  { kind, units, granted, markMs, generation }: SyncRequest,
): Step {
  if (kind !== SyncKind.Return) return new Step(rule, key, units, limit);
  const ticket = { step: new Step(rule, key, granted, limit), markMs, generation };
  return new Step(rule, key, granted - units, limit, rule.blockMs, ticket);
}
