import type { Observer } from '../../limiter/observers.js';
import type { Backend, Delivery, Reply } from '../backend.js';
import { StoreError } from '../errors.js';
import { batchOf, MAX_LONG_RECEIPT_MS, probeBatchOf } from './batch.js';
import { type Call, Purpose } from './call.js';
import { Diagnosis } from './diagnosis.js';
import { BatchInDoubt } from './doubt.js';
import type { KeyBatch } from './key-batch.js';
import { KeyQueues } from './key-queues.js';
import { type Deferred, type OnProbeEnd, Outages } from './outages.js';
import { type Group, Outbox } from './outbox.js';
import { Results } from './results.js';
import { RoundTrip, type TripListener } from './round-trip.js';
import { type Scope, Scopes } from './scopes.js';
import { monotonicMs, StoreClock } from './store-clock.js';
import type { TrafficCounts } from './traffic.js';

/** The most calls that may be queued or in flight. Further calls are refused. */
const MAX_PENDING_CALLS = 250_000;
/**
 * A failure counts as overload if one key has more pending batches than this. That happens on edge
 * runtimes, where each request sends its own batch and one Durable Object cannot keep up.
 */
const FLOOD_BATCHES = 1000;

export interface DispatchSettings {
  readonly timeoutMs: number;
  /** The longest that a request can affect its key. */
  readonly horizonMs: number;
}

/**
 * Carries the calls of one limiter name to one store. Each call ends once, with verdicts or with an
 * error. docs/architecture.md describes the parts.
 */
export class Dispatcher {
  /** Keeps this store's cached refusals apart from another store's under the same limiter name. */
  readonly id = crypto.getRandomValues(new Uint32Array(1))[0];
  readonly timeoutMs: number;
  readonly horizonMs: number;
  readonly diagnosis = new Diagnosis();
  readonly queues = new KeyQueues();
  /** The clock of the group that answered last. */
  clock = new StoreClock();
  /** When the store last refused a call, if that was recently. */
  lastRefusalMs: number | undefined;
  lastFailureMs = -Infinity;
  private readonly groups = new Map<string, Group>();
  private readonly outages: Outages;
  private readonly results: Results;
  private readonly scopes: Scopes;
  private tooManyCalls: StoreError | undefined;

  constructor(
    readonly backend: Backend,
    private readonly traffic: TrafficCounts,
    { timeoutMs, horizonMs }: DispatchSettings,
    readonly observers: ReadonlyMap<unknown, Observer>,
  ) {
    this.timeoutMs = timeoutMs;
    this.horizonMs = horizonMs;
    this.scopes = new Scopes(timeoutMs);
    this.outages = new Outages({
      timeoutMs,
      keepAlive: backend.keepAlive,
      probe: (digest, onEnd) => this.probe(digest, undefined, onEnd),
    });
    this.results = new Results(this, this.outages);
  }

  submit(call: Call): void {
    const { queues } = this;
    const isSettlement = call.purpose === Purpose.Settlement;
    if (isSettlement) call.expiresMs ||= monotonicMs() + Math.max(this.horizonMs, call.lifetimeMs);
    const scope = this.scopes.current();
    const digest = queues.digestOf(call.key);
    // Computed even without an outage, so that an error in a user's `shardOf` reaches the caller.
    const domain = this.backend.domainOf(digest);
    const error = this.outages.isEmpty ? undefined : this.outages.check(domain, digest);
    if (error) {
      this.results.failUnsent(call, digest, error);
    } else if (queues.callCount >= MAX_PENDING_CALLS && !isSettlement) {
      this.failOverloaded(call);
    } else {
      const text = call.sender.encoder.encode(call, this.clock);
      const keyBatch = queues.add(digest, scope, call, text);
      if (keyBatch) this.enqueue(keyBatch, false);
    }
  }

  /** Whether any work that an outage delayed has yet to reach the store. */
  get hasBacklog(): boolean {
    return this.outages.hasBacklog || this.queues.followUpCount > 0;
  }

  isInOutage(key: string): boolean {
    const { outages, backend, queues } = this;
    return !outages.isEmpty && outages.has(backend.domainOf(queues.digestOf(key)));
  }

  /** Queues work for a key until the key's failure domain recovers. */
  defer(key: string, work: Deferred): void {
    const digest = this.queues.digestOf(key);
    this.outages.addSettlement(this.backend.domainOf(digest), digest, work);
  }

  inquire(doubt: BatchInDoubt, onEnd: OnProbeEnd): void {
    this.probe(doubt.keyBatches[0].digest, doubt, onEnd);
  }

  private groupNamed(name: string): Group {
    let group = this.groups.get(name);
    if (group === undefined) {
      group = { name, clock: new StoreClock(this.clock), checkpoints: [] };
      this.groups.set(name, group);
    }
    return group;
  }

  enqueue(keyBatch: KeyBatch, mayWait: boolean): void {
    const { scope, queue } = keyBatch;
    const name = this.backend.groupOf(queue.digest);
    let outbox = scope.outboxes.get(name);
    if (outbox === undefined) {
      outbox = new Outbox(this.groupNamed(name), scope, this.backend, this.send);
      scope.outboxes.set(name, outbox);
    }
    outbox.add(keyBatch, mayWait);
  }

  private readonly send = (outbox: Outbox, taken: KeyBatch[]): void => {
    for (const keyBatch of taken) keyBatch.isSent = true;
    const keyBatches = this.outages.isEmpty
      ? taken
      : taken.filter((one) => this.passesBreaker(one));
    const checkpoints = outbox.takeCheckpoints(keyBatches);
    const digest = keyBatches[0]?.digest ?? checkpoints[0]?.digest;
    if (digest === undefined) return;
    const domain = this.backend.domainOf(digest);
    const batch = batchOf(this, outbox.group, keyBatches, checkpoints);
    const delivery = this.backend.prepare(batch);
    const freeSlot = outbox.takeSlot();
    let doubt: BatchInDoubt | undefined;
    const giveUp = (error: StoreError, failsQueue: boolean) => {
      freeSlot();
      this.lastFailureMs = monotonicMs();
      if (keyBatches.length > 0) {
        const expiresMs = this.lastFailureMs + Math.min(this.horizonMs, MAX_LONG_RECEIPT_MS);
        doubt = new BatchInDoubt(this, delivery, keyBatches, expiresMs);
        this.outages.addDoubt(domain, digest, doubt);
      } else {
        delivery.release();
      }
      for (const keyBatch of keyBatches) this.results.fail(keyBatch, error, true);
      if (failsQueue)
        for (const keyBatch of outbox.take()) this.results.fail(keyBatch, error, false);
    };
    this.tripOf(delivery, outbox.scope, outbox.group, domain, keyBatches.length > 0, {
      onReply: (reply, askedMs) => {
        freeSlot();
        delivery.release();
        const nowMs = this.noteReply(outbox.group, domain, reply, askedMs);
        for (const [index, keyBatch] of keyBatches.entries()) {
          try {
            this.results.receive(keyBatch, reply.results[index], delivery.id, outbox, nowMs);
          } catch (cause) {
            // With no Wasm memory left for the replay, the calls must still end.
            this.results.failPermanently(keyBatch, new StoreError(`${cause}`, 'damage', { cause }));
          }
        }
      },
      onFailure: (cause, isSilent) => {
        // Only if the key has a breaker of its own, or the domain's other keys would be denied too.
        const isFlooded = domain === digest && keyBatches[0]?.queue.batchCount > FLOOD_BATCHES;
        const error = this.diagnosis.noteError(isFlooded ? cause.as('overload') : cause);
        giveUp(this.outages.open(domain, digest, error), isSilent);
      },
      onAbandon: (error) => giveUp(error, true),
      onLate: (result) => this.receiveLate(result, domain, doubt),
      onStall: freeSlot,
    }).start('send');
  };

  private passesBreaker(keyBatch: KeyBatch): boolean {
    const error = this.outages.check(this.backend.domainOf(keyBatch.digest), keyBatch.digest);
    if (error) this.results.fail(keyBatch, error, false);
    return error === undefined;
  }

  private tripOf(
    delivery: Delivery,
    { watchdog }: Scope,
    { name }: Group,
    domain: string,
    isAwaited: boolean,
    listener: TripListener,
  ): RoundTrip {
    const positions = [this.traffic.join(name)];
    if (domain !== name) positions.push(this.traffic.join(domain));
    return new RoundTrip(this, delivery, watchdog, positions, isAwaited, listener);
  }

  /** Sends an inquiry about an in-doubt batch or, as a health check, about an unsent batch. */
  private probe(digest: string, doubt: BatchInDoubt | undefined, onEnd: OnProbeEnd): void {
    const group = this.groupNamed(this.backend.groupOf(digest));
    const domain = this.backend.domainOf(digest);
    const delivery = doubt?.delivery ?? this.backend.prepare(probeBatchOf(this, group, digest));
    // A health check's receipt is never needed again.
    if (doubt === undefined) delivery.release();
    this.tripOf(delivery, this.scopes.current(), group, domain, false, {
      onReply: (reply, askedMs) => {
        this.receiveLate(reply, domain, doubt);
        this.noteReply(group, domain, reply, askedMs);
        onEnd();
      },
      onFailure: (error) => onEnd(this.diagnosis.noteError(error)),
      onAbandon: onEnd,
      onLate: (result) => this.receiveLate(result, domain, doubt),
    }).start('inquire');
  }

  /** Returns the monotonic time. */
  private noteReply(group: Group, domain: string, reply: Reply, askedMs: number): number {
    const nowMs = monotonicMs();
    if (reply.nowMs !== undefined) {
      group.clock.observe(reply.nowMs, askedMs, nowMs);
      this.clock = group.clock;
    }
    if (!this.outages.isEmpty) this.outages.close(domain);
    if (reply.nowMs !== undefined) this.diagnosis.noteAnswer(this.outages.isEmpty);
    return nowMs;
  }

  private receiveLate(result: Reply | StoreError, domain: string, doubt?: BatchInDoubt): void {
    if (result instanceof StoreError) {
      this.diagnosis.noteError(result);
    } else if (doubt) {
      this.outages.removeDoubt(domain, doubt);
      doubt.resolve(result);
    }
  }

  private failOverloaded(call: Call): void {
    const message = `More than ${MAX_PENDING_CALLS} calls are waiting for ${this.backend.label}`;
    // Share one error until the next microtask, so that `onError` runs once for the whole burst.
    if (this.tooManyCalls === undefined)
      Promise.resolve().then(() => (this.tooManyCalls = undefined));
    this.tooManyCalls ??= new StoreError(message, 'overload');
    call.end(this.tooManyCalls);
  }
}
