import type { Attributes, BatchObservableResult, Meter, Observable } from '@opentelemetry/api';
import type { DecisionCount, DecisionCounts } from '../limiter/decision-counts.js';
import type { Observable as ObservedLimiter, Observer } from '../limiter/observers.js';
import type { AnyLimiter } from '../limiter/types.js';

/** The buckets range from a store on the same machine to one that is about to time out. */
const DURATION_BOUNDARIES_SECONDS = [
  0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5,
];
const FAILURE_TYPES = ['timeout', 'outage', 'overload', 'setup'];

function createObservables(meter: Meter) {
  const counter = (name: string, unit: string, description: string) =>
    meter.createObservableCounter(`tidegate.${name}`, { unit, description });
  const level = (name: string, unit: string, description: string) =>
    meter.createObservableUpDownCounter(`tidegate.${name}`, { unit, description });
  return {
    decisions: counter('decisions', '{decision}', 'Decisions of consume, reserve and wait.'),
    dryRunRefusals: counter(
      'dry_run.refusals',
      '{decision}',
      'What dry-run rules would have refused.',
    ),
    evictions: counter('evictions', '{key}', 'Live keys dropped to stay within maxMemory.'),
    keyCount: level('key.count', '{key}', 'Keys held in this process.'),
    waitingCount: level('wait.count', '{call}', 'Calls of wait that are queued.'),
    memoryUsage: level('memory.usage', 'By', 'Memory in use.'),
    memoryLimit: level('memory.limit', 'By', 'The maxMemory option.'),
  };
}

const ruleAttributes = (rule: string, plan?: string): Attributes => ({
  'tidegate.rule.name': rule,
  ...(plan && { 'tidegate.plan.name': plan }),
});

function decisionAttributes({ rule, plan, reason, allowed, degraded }: DecisionCount): Attributes {
  return {
    ...ruleAttributes(rule, plan),
    'tidegate.decision.reason': reason,
    'tidegate.decision.allowed': allowed,
    'tidegate.decision.degraded': degraded,
  };
}

function storeReporter(
  meter: Meter,
  attributes: Attributes,
  hasStore: boolean,
): Omit<Observer, 'stop'> {
  const duration = meter.createHistogram('tidegate.store.duration', {
    unit: 's',
    description: 'Round trips that the store has answered.',
    advice: { explicitBucketBoundaries: DURATION_BOUNDARIES_SECONDS },
  });
  const failures = meter.createCounter('tidegate.store.failures', {
    unit: '{failure}',
    description: 'Round trips to the store that have failed.',
  });
  const addFailures = (count: number, type: string) =>
    failures.add(count, { ...attributes, 'error.type': type });
  // Start each counter at 0, because computing a rate needs a sample from before the first failure.
  for (const type of hasStore ? FAILURE_TYPES : []) addFailures(0, type);
  return {
    onStoreAnswer: (durationMs) => duration.record(durationMs / 1000, attributes),
    onStoreFailure: (type) => addFailures(1, type),
  };
}

/**
 * Reports a limiter to a meter. Everything except the store's metrics is read at collection time,
 * so that the SDK adds no time to a decision.
 */
export function report(limiter: AnyLimiter, counts: DecisionCounts, meter: Meter): Observer {
  const common = { 'tidegate.limiter.name': limiter.name };
  const instruments = createObservables(meter);
  const collect = (result: BatchObservableResult) => {
    const observe = (instrument: Observable, value: number, attributes?: Attributes) =>
      result.observe(instrument, value, { ...common, ...attributes });
    for (const one of counts.list())
      observe(instruments.decisions, one.count, decisionAttributes(one));
    for (const one of counts.listDryRunRefusals()) {
      observe(instruments.dryRunRefusals, one.count, decisionAttributes(one));
    }
    if ((limiter as AnyLimiter & ObservedLimiter).isDisposed) return;
    const stats = limiter.stats();
    for (const [rule, { keys, evictions }] of Object.entries(stats.rules)) {
      observe(instruments.keyCount, keys, ruleAttributes(rule));
      observe(instruments.evictions, evictions, ruleAttributes(rule));
    }
    observe(instruments.waitingCount, stats.waiting);
    observe(instruments.memoryUsage, stats.memoryBytes);
    observe(instruments.memoryLimit, stats.maxMemoryBytes);
  };
  const observables = Object.values(instruments);
  meter.addBatchObservableCallback(collect, observables);
  return {
    ...storeReporter(meter, common, typeof limiter.store === 'object'),
    stop: () => meter.removeBatchObservableCallback(collect, observables),
  };
}
