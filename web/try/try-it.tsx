import { useEffect, useState } from 'preact/hooks';
import { Choice } from '../parts/choice.js';
import { useTick } from '../parts/use-tick.js';
import { classicTtl, type Exchange, findWorker, LIMIT, type Sender, send } from './exchange.js';

const ROUTES = { limited: 'withRateLimit', classic: 'Classic recipe' };
const PLACES = { page: 'This page', worker: 'The worker' };
const ADDRESSES: Record<string, string> = Object.fromEntries(
  ['203.0.113.7', '198.51.100.4', '2001:db8::1'].map((address) => [address, address]),
);
const STATUS_TEXTS: Record<number, string> = { 200: 'OK', 429: 'Too Many Requests' };
const BURST = 8;
const SHOWN = 16;

const tone = (status: number) => (status === 200 ? 'good' : 'bad');
const mark = (status: number) => (status === 200 ? '✓' : '✕');

function Allowance({ last }: { last: Exchange | undefined }) {
  const seconds =
    last?.untilMs === undefined ? undefined : Math.ceil((last.untilMs - Date.now()) / 1000);
  const isOver = seconds !== undefined && seconds <= 0;
  useTick(seconds !== undefined && !isOver);
  const isRefused = last?.status === 429;
  const left = !last || (isOver && !isRefused) ? LIMIT : last.remaining;
  let countdown = isRefused && isOver ? 'Try again now' : '';
  if (seconds !== undefined && !isOver)
    countdown = `${isRefused ? 'Retry' : 'All back'} in ${seconds} s`;
  return (
    <div class="allowance">
      <p>
        <strong>{left}</strong> of {LIMIT} left <span role="timer">{countdown}</span>
      </p>
      <div class="pips" aria-hidden="true">
        {[...Array(LIMIT).keys()].map((pip) => (
          <i key={pip} class={pip < left ? 'full' : ''} />
        ))}
      </div>
    </div>
  );
}

function Trace({ last }: { last: Exchange }) {
  const ttl = classicTtl(last.forwardedFor);
  useTick(ttl >= 0);
  return (
    <>
      <h3>It ran</h3>
      <pre>
        {[...last.commands, ttl >= 0 ? `The key's TTL is ${ttl} s` : 'The key has expired'].join(
          '\n',
        )}
      </pre>
    </>
  );
}

function Answer({ last, route }: { last: Exchange | undefined; route: string }) {
  return (
    <div class="card answer">
      <p class={`status ${last ? tone(last.status) : 'idle'}`} role="status">
        {last
          ? `${mark(last.status)} ${last.status} ${STATUS_TEXTS[last.status] ?? ''}`
          : 'The answer shows here'}
      </p>
      {last && (
        <>
          <h3>Request</h3>
          <pre>{`GET /api/${route}\nx-forwarded-for: ${last.forwardedFor}`}</pre>
          {last.commands.length > 0 && <Trace last={last} />}
          <h3>Response</h3>
          <pre>{`${last.headers.map((header) => header.join(': ')).join('\n')}\n\n${last.body}`}</pre>
        </>
      )}
    </div>
  );
}

export function TryIt() {
  const [sender, setSender] = useState<Sender>({
    route: 'limited',
    place: 'page',
    address: '203.0.113.7',
    forges: false,
  });
  const [hasWorker, setHasWorker] = useState(false);
  const [histories, setHistories] = useState<Record<string, Exchange[]>>({});
  const [failure, setFailure] = useState('');
  useEffect(() => void findWorker().then(setHasWorker, () => {}), []);

  const change = (changed: Partial<Sender>) => setSender({ ...sender, ...changed });
  const usesTrueAddress = sender.place === 'worker' && sender.route === 'limited';
  const bucket = `${sender.route} ${sender.place} ${usesTrueAddress || sender.address}`;
  const history = histories[bucket] ?? [];

  async function sendSome(count: number) {
    setFailure('');
    try {
      for (let sent = 0; sent < count; sent++) {
        const exchange = await send(sender);
        setHistories((all) => ({
          ...all,
          [bucket]: [...(all[bucket] ?? []), exchange].slice(-SHOWN),
        }));
      }
    } catch (error) {
      setFailure(`The request failed: ${(error as Error).message}`);
    }
  }

  return (
    <div class="columns">
      <div class="card stack">
        <Allowance last={history.at(-1)} />
        <div class="row">
          <button type="button" class="primary" onClick={() => sendSome(1)}>
            Send a request
          </button>
          <button type="button" onClick={() => sendSome(BURST)}>
            Send {BURST}
          </button>
        </div>
        {failure && (
          <p class="notice" role="alert">
            {failure}
          </p>
        )}
        <ol class="history" aria-label="Answers so far">
          {history.map(({ status }, index) => (
            <li key={index} class={tone(status)}>
              {mark(status)} {status}
            </li>
          ))}
        </ol>
        <Choice
          legend="Handler"
          labels={ROUTES}
          value={sender.route}
          onChange={(route) => change({ route })}
        />
        <Choice
          legend={usesTrueAddress ? 'Client (the worker sees your true address)' : 'Client'}
          labels={ADDRESSES}
          value={sender.address}
          disabled={usesTrueAddress}
          onChange={(address) => change({ address })}
        />
        {hasWorker && (
          <Choice
            legend="Runs in"
            labels={PLACES}
            value={sender.place}
            onChange={(place) => change({ place })}
          />
        )}
        <label class="check">
          <input
            type="checkbox"
            checked={sender.forges}
            onChange={() => change({ forges: !sender.forges })}
          />
          Forge a new X-Forwarded-For each time
        </label>
      </div>
      <Answer last={history.at(-1)} route={sender.route} />
    </div>
  );
}
