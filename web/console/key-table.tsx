import { useRef } from 'preact/hooks';
import type { Keyspace } from 'tidegate';
import { useTick } from '../parts/use-tick.js';
import type { Sandbox } from './sandbox.js';

const MAX_ROWS = 50;
const decoder = new TextDecoder();

function summary(redis: Keyspace, key: Uint8Array): string {
  const type = redis.type(key);
  if (type === 'hash') return `hash of ${redis.hlen(key)}`;
  if (type === 'set') return `set of ${redis.scard(key)}`;
  if (type === 'zset') return `sorted set of ${redis.zcard(key)}`;
  return `"${redis.getrange(key, 0, 29)}${redis.strlen(key) > 30 ? '…' : ''}"`;
}

export function KeyTable({ sandbox, act }: { sandbox: Sandbox; act(change: () => void): void }) {
  useTick(!sandbox.isPaused);
  const { redis } = sandbox;
  const keys = redis.keysBuffer('*');
  // A bar is full when its deadline is first seen.
  const fullMs = useRef(new Map<string, number>());
  const rows = keys.slice(0, MAX_ROWS).map((key) => {
    const id = `${key} ${redis.pexpiretime(key)}`;
    const leftMs = Number(redis.pttl(key));
    return {
      id,
      name: decoder.decode(key),
      value: summary(redis, key),
      leftMs,
      maxMs: fullMs.current.get(id) ?? leftMs,
    };
  });
  fullMs.current = new Map(rows.map(({ id, maxMs }) => [id, maxMs]));
  rows.sort((one, other) => one.name.localeCompare(other.name));

  return (
    <div class="card stack keys">
      <div class="row">
        <time role="timer" aria-label="Clock">
          {new Date(sandbox.now()).toLocaleTimeString('en-GB')}
        </time>
        <button type="button" onClick={() => act(() => sandbox.togglePause())}>
          {sandbox.isPaused ? 'Resume' : 'Pause'}
        </button>
        <button type="button" onClick={() => act(() => sandbox.skip(10_000))}>
          +10 s
        </button>
        <button type="button" onClick={() => act(() => sandbox.skip(60_000))}>
          +1 min
        </button>
      </div>
      <table>
        <caption>
          {keys.length === 1 ? '1 key' : `${keys.length} keys`}
          {keys.length > MAX_ROWS && `, ${MAX_ROWS} shown`}
        </caption>
        <thead>
          <tr>
            <th scope="col">Key</th>
            <th scope="col">Value</th>
            <th scope="col">TTL</th>
          </tr>
        </thead>
        <tbody>
          {rows.map(({ id, name, value, leftMs, maxMs }) => (
            <tr key={id}>
              <td>{name}</td>
              <td>{value}</td>
              <td>
                {leftMs < 0 ? 'none' : `${Math.ceil(leftMs / 1000)} s`}
                {leftMs >= 0 && (
                  <progress value={leftMs} max={maxMs} aria-label={`Time left for ${name}`} />
                )}
              </td>
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
