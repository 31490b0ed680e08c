import { EMPTY_JOURNAL, randomId } from '../../runtime/journal.js';
import type { Backend, Batch, Delivery, ErrorKind, Reply, Result } from '../backend.js';
import { monotonicMs } from '../dispatch/store-clock.js';
import type { ScriptRunner } from './clients.js';
import { CROSS_SLOT } from './errors.js';

const FORMAT = 'T1';
const WHOLE_SERVER = '';
const VOID: Result = { status: 'void' };

/** Carries one batch at a time, so that a rising number shows up any batch that arrives twice. */
interface Lane {
  readonly id: string;
  readonly receiptKey: string;
  batchCount: number;
}

/** Keeps a journal for each key, through the script in script.ts. */
export class RedisBackend implements Backend {
  readonly label = 'Redis';
  readonly maxKeysPerBatch = 64;
  private readonly prefix: string;
  private readonly idleLanes = new Map<string, Lane[]>();

  constructor(
    private readonly runner: ScriptRunner,
    name: string,
  ) {
    // A brace in the name would become the hash tag.
    this.prefix = `tidegate:${name.replace(/[{}%]/g, encodeURIComponent)}:`;
  }

  /** A cluster has 64 groups. */
  get maxBatchesInFlight(): number {
    return this.runner.isCluster ? 4 : 64;
  }

  /** A key's hash tag is the first letter of its digest. On a cluster, that picks its slot. */
  groupOf(digest: string): string {
    return this.runner.isCluster ? digest[0] : WHOLE_SERVER;
  }

  domainOf(digest: string): string {
    return this.groupOf(digest);
  }

  kindOf(error: Error): ErrorKind | undefined {
    return this.runner.kindOf(error);
  }

  describe(digest: string): string {
    return `Redis key ${this.keyOf(digest)}`;
  }

  prepare(batch: Batch): Delivery {
    const lanes = this.idleLanes.get(batch.group) ?? [];
    this.idleLanes.set(batch.group, lanes);
    const lane = lanes.pop() ?? this.newLane(batch.group);
    const number = ++lane.batchCount;
    const id = lane.id + number.toString(36);
    const preparedMs = monotonicMs();
    const ask = (sentMs: number): Promise<Reply> =>
      this.runner.run(...this.scriptInput(batch, lane, number, id, sentMs)).then(
        (text) => this.parse(String(text), id, preparedMs + batch.receiptMs),
        (error) => {
          if (batch.group !== WHOLE_SERVER || !CROSS_SLOT.test(error?.message)) throw error;
          this.runner.isCluster = true;
          return { nowMs: undefined, results: batch.entries.map(() => VOID) };
        },
      );
    return {
      id,
      send: () => ask(batch.sentMs),
      inquire: () => ask(0),
      release: () => lanes.push(lane),
    };
  }

  private keyOf(digest: string): string {
    return `${this.prefix}{${digest[0]}}${digest}`;
  }

  private newLane(group: string): Lane {
    const id = randomId();
    return { id, receiptKey: `${this.prefix}{${group || 0}}lane:${id}`, batchCount: 0 };
  }

  private scriptInput(batch: Batch, lane: Lane, number: number, id: string, sentMs: number) {
    const { entries, slackMs, receiptMs, horizonMs } = batch;
    const last = (entries.length + 1) * (this.runner.allowsTime ? 1 : -1);
    const keys = [lane.receiptKey];
    const usual = entries[0]?.calls ?? '';
    const args = [
      `${id} ${number} ${sentMs} ${slackMs} ${receiptMs} ${horizonMs} ${last} ${usual}`,
    ];
    for (const { digest, calls, lifetimeMs } of entries) {
      const index = keys.push(this.keyOf(digest));
      if (calls === usual && lifetimeMs <= horizonMs) continue;
      args.push(`${index}`, `${Math.max(lifetimeMs, horizonMs)}`, calls);
    }
    const digests = batch.checkpoints.length > 0 ? entries.map(({ digest }) => digest) : [];
    for (const { digest, coversId, text } of batch.checkpoints) {
      let at = digests.indexOf(digest);
      if (at < 0) {
        at = digests.push(digest) - 1;
        keys.push(this.keyOf(digest));
      }
      args.push(`${at + 2}`, `#${coversId};`, text);
    }
    return [keys, args] as const;
  }

  /** A receipt is sure to be there until `receiptEndsMs`, on the monotonic clock. */
  private parse(text: string, id: string, receiptEndsMs: number): Reply {
    const [head, ...values] = text.split(`\n${id}`);
    const [, repeatedMs, status, time, clock] =
      /^(?:R(\d+) )?\d+ ([AV]) (\d+) (.)$/.exec(head) ?? [];
    if (status === undefined) throw new Error('Its reply is not that of the script');
    if (clock !== 'T') this.runner.allowsTime = false;
    const timeMs = Number(time);
    const absent: Result =
      status === 'A' || monotonicMs() < receiptEndsMs ? VOID : { status: 'unknown' };
    return {
      nowMs: Number(repeatedMs ?? time),
      results: values.map((value) =>
        status === 'A' ? resultOf(value, timeMs) : (findEntry(value, id) ?? absent),
      ),
    };
  }
}

function resultOf(value: string, timeMs: number): Result {
  if (value === '') return { status: 'applied', before: EMPTY_JOURNAL, timeMs, expiryMs: 0 };
  if (value === '!') return { status: 'damaged' };
  const headEnd = value.indexOf(':');
  const before = value.slice(headEnd + 1);
  if (value[0] === 'F') return { status: 'full', before };
  return {
    status: 'applied',
    before,
    timeMs,
    expiryMs: Number(value.slice(FORMAT.length, headEnd)),
  };
}

/** With the receipt gone, the entry itself shows that it was applied, until a checkpoint covers it. */
function findEntry(value: string, id: string): Result | undefined {
  const end = value.indexOf(`#${id};`);
  if (end < 0 || !value.startsWith(FORMAT)) return undefined;
  const start = value.lastIndexOf(';', end) + 1;
  return resultOf(value.slice(0, start), Number.parseInt(value.slice(start), 10));
}
