import { Keyspace } from 'tidegate';
import { classic } from '../../examples/routes/classic.js';
import { limitedRoute } from '../../examples/routes/limited.js';

export const LIMIT = 5;

export interface Sender {
  route: 'classic' | 'limited';
  place: 'page' | 'worker';
  address: string;
  forges: boolean;
}

export interface Exchange {
  forwardedFor: string;
  status: number;
  headers: [string, string][];
  body: string;
  /** What the classic recipe asked its keyspace, where that is in this page. */
  commands: string[];
  remaining: number;
  /** When a refused client may return, or an admitted one has its whole allowance again. */
  untilMs: number | undefined;
}

const redis = new Keyspace();
// The page plays the one proxy that appends the client's address.
const limited = limitedRoute({ trustProxy: 1, store: 'memory' });
let forgeries = 0;

function runClassic(request: Request, commands: string[]): Response {
  return classic(request, {
    get(key) {
      const value = redis.get(key);
      commands.push(`GET "${key}" → ${value === null ? '(nil)' : `"${value}"`}`);
      return value;
    },
    setex: (key, seconds, value) =>
      commands.push(`SETEX "${key}" ${seconds} ${value} → ${redis.setex(key, seconds, value)}`),
  });
}

export const classicTtl = (forwardedFor: string) => redis.ttl(`rate-limit:${forwardedFor}`);

export async function send({ route, place, address, forges }: Sender): Promise<Exchange> {
  const forwardedFor = forges ? `192.0.2.${(++forgeries % 254) + 1}, ${address}` : address;
  const request = new Request(`api/${route}`, {
    headers: { 'X-Forwarded-For': forwardedFor },
    cache: 'no-store',
  });
  const commands: string[] = [];
  const inPage = () => (route === 'classic' ? runClassic(request, commands) : limited(request));
  const response = await (place === 'worker' ? fetch(request) : inPage());
  const text = await response.text();
  const json = /json/.test(response.headers.get('content-type') ?? '')
    ? JSON.parse(text)
    : undefined;

  const field = response.headers.get('ratelimit')?.match(/r=(\d+);t=(\d+)/);
  const classicLeft = response.ok ? LIMIT - 1 - (json?.ratelimit ?? 0) : 0;
  const seconds = field ? Number(field[2]) : commands.length > 0 && classicTtl(forwardedFor);
  return {
    forwardedFor,
    status: response.status,
    headers: [...response.headers],
    body: json ? JSON.stringify(json, null, 2) : text,
    commands,
    remaining: field ? Number(field[1]) : classicLeft,
    untilMs: seconds === false ? undefined : Date.now() + seconds * 1000,
  };
}

export async function findWorker(): Promise<boolean> {
  const response = await fetch('host.json');
  return response.ok && (await response.json()).hasWorker;
}
