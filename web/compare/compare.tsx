import { useCallback, useMemo, useState } from 'preact/hooks';
import { Chart, type Palette } from '../parts/chart.js';
import { Choice } from '../parts/choice.js';
import { METHODS, type Method, type Settings, simulate, TRAFFIC } from './simulate.js';
import { timeline } from './timeline.js';

const MAX_LIMIT = 20;
const MAX_WINDOW_SECONDS = 300;
const TRAFFIC_LABELS = Object.fromEntries(
  Object.entries(TRAFFIC).map(([name, { label }]) => [name, label]),
);

function settingsFromUrl(): Settings {
  const query = new URLSearchParams(location.search.toLowerCase());
  const number = (name: string, usual: number, max: number) =>
    Math.min(Math.max(Number.parseInt(query.get(name) ?? '', 10) || usual, 1), max);
  const traffic = query.get('traffic') ?? '';
  return {
    traffic: Object.hasOwn(TRAFFIC, traffic) ? (traffic as Settings['traffic']) : 'edge',
    limit: number('limit', 5, MAX_LIMIT),
    windowSeconds: number('window', 60, MAX_WINDOW_SECONDS),
  };
}

function codeFor(method: Method, { limit, windowSeconds }: Settings): string {
  if (method === 'classic') {
    return `import { Keyspace } from 'tidegate';

const redis = new Keyspace();
const count = Number(redis.get(key));
const allowed = count < ${limit};
if (allowed) redis.setex(key, ${windowSeconds}, count + 1);`;
  }
  return `import { createLimiter } from 'tidegate';

const limiter = createLimiter({
  algorithm: '${method}',
  limit: ${limit},
  window: '${windowSeconds}s',
});
const { allowed } = limiter.consume(key);`;
}

function Slider(props: {
  label: string;
  unit: string;
  value: number;
  max: number;
  onChange(value: number): void;
}) {
  return (
    <label class="slider">
      <span>
        {props.label}{' '}
        <b>
          {props.value}
          {props.unit}
        </b>
      </span>
      <input
        type="range"
        min={1}
        max={props.max}
        value={props.value}
        onInput={(event) => props.onChange(event.currentTarget.valueAsNumber)}
      />
    </label>
  );
}

function Code({ settings }: { settings: Settings }) {
  const [method, setMethod] = useState<Method>('sliding-window');
  const [copy, setCopy] = useState({ code: '', result: '' });
  const code = codeFor(method, settings);
  async function copyCode() {
    try {
      await navigator.clipboard.writeText(code);
      setCopy({ code, result: 'Copied' });
    } catch {
      setCopy({ code, result: 'Select the code to copy it' });
    }
  }
  return (
    <div class="card stack">
      <Choice<Method> legend="Code for" labels={METHODS} value={method} onChange={setMethod} />
      <pre>{code}</pre>
      <div class="row">
        <button type="button" onClick={copyCode}>
          Copy the code
        </button>
        <span role="status">{copy.code === code && copy.result}</span>
      </div>
    </div>
  );
}

export function Compare() {
  const [settings, setSettings] = useState(settingsFromUrl);
  const { traffic, limit, windowSeconds } = settings;
  const runs = useMemo(() => simulate(settings), [settings]);
  const plot = useCallback(
    (colour: Palette) => timeline(runs, windowSeconds, colour),
    [runs, windowSeconds],
  );

  function change(changed: Partial<Settings>) {
    const next = { ...settings, ...changed };
    setSettings(next);
    history.replaceState(
      null,
      '',
      `?traffic=${next.traffic}&limit=${next.limit}&window=${next.windowSeconds}#compare`,
    );
  }

  return (
    <div class="stack">
      <div class="card stack timeline">
        <div class="row controls">
          <Choice<string>
            legend="Traffic"
            labels={TRAFFIC_LABELS}
            value={traffic}
            onChange={(name) => change({ traffic: name as typeof traffic })}
          />
          <Slider
            label="Limit"
            unit=""
            value={limit}
            max={MAX_LIMIT}
            onChange={(value) => change({ limit: value })}
          />
          <Slider
            label="Window"
            unit=" s"
            value={windowSeconds}
            max={MAX_WINDOW_SECONDS}
            onChange={(value) => change({ windowSeconds: value })}
          />
        </div>
        <p>{TRAFFIC[traffic].moral}</p>
        <Chart
          label="When each method passed and refused requests. The table below has the totals."
          plot={plot}
        />
        <p class="legend">
          <span class="good">● passed</span> <span class="bad">✕ refused</span>
        </p>
      </div>
      <div class="columns">
        <div class="card">
          <table>
            <thead>
              <tr>
                <th scope="col">Method</th>
                <th scope="col">Passed</th>
                <th scope="col">Refused</th>
                <th scope="col">Worst window</th>
              </tr>
            </thead>
            <tbody>
              {runs.map(({ method, passedMs, refusedMs, worst }) => (
                <tr key={method}>
                  <th scope="row">{METHODS[method]}</th>
                  <td>{passedMs.length}</td>
                  <td>{refusedMs.length}</td>
                  <td class={worst > limit ? 'bad' : ''}>
                    {worst > limit ? `${worst}, over` : worst}
                  </td>
                </tr>
              ))}
            </tbody>
          </table>
        </div>
        <Code settings={settings} />
      </div>
    </div>
  );
}
