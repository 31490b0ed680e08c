import { waitUntil } from 'cloudflare:workers';
import { digestKey } from '../../runtime/journal.js';
import { mustBe } from '../../runtime/options.js';
import { type Job, type Store, StoreError } from '../store.js';
import { Timeout } from '../timeout.js';
import type { RateLimiterObject } from './object.js';

export { RateLimiterObject } from './object.js';

/** A binding to the `RateLimiterObject` class. */
export interface ObjectNamespace {
  idFromName(name: string): unknown;
  get(id: never): unknown;
}

async function ask(namespace: ObjectNamespace, objectName: string, { call }: Job) {
  // A stub belongs to one request, and is unusable after an exception, so none is kept.
  const stub = namespace.get(namespace.idFromName(objectName) as never) as RateLimiterObject;
  let reply: ReturnType<RateLimiterObject['decide']>;
  try {
    reply = await stub.decide(call);
  } catch (cause) {
    if (!(cause as { overloaded?: boolean }).overloaded) throw cause;
    throw new StoreError(`Durable Object ${objectName} is overloaded`, 'overload', { cause });
  }
  if (typeof reply !== 'string') return Float64Array.from(reply);
  throw new StoreError(`The row of Durable Object ${objectName} ${reply}`, 'key');
}

/** A settlement or a probe may be under way as its request ends, which would cancel it. */
function outlivingRequest<Value>(call: Promise<Value>): Promise<Value> {
  waitUntil(call.catch(() => {}));
  return call;
}

/** A store with one Durable Object for each key. */
export function durableObjectStore(namespace: ObjectNamespace): Store {
  if (typeof namespace?.idFromName !== 'function') {
    throw mustBe('namespace', 'a Durable Object binding', namespace);
  }
  return {
    openLimiter({ name, timeoutMs }) {
      const timeout = new Timeout('The Durable Object', timeoutMs, false);
      return {
        submit: (job) =>
          timeout.run(
            () => outlivingRequest(ask(namespace, `${name}:${digestKey(job.key)}`, job)),
            (verdicts) => job.resolve(verdicts, 0),
            job.reject,
          ),
      };
    },
  };
}
