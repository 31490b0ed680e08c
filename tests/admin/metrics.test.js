import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { DiagLogLevel, diag, metrics } from '@opentelemetry/api';
import { PrometheusExporter } from '@opentelemetry/exporter-prometheus';
import { MeterProvider } from '@opentelemetry/sdk-metrics';
import { createLimiter } from 'tidegate';
import { instrument } from 'tidegate/otel';
import { redisStore } from 'tidegate/redis';
import { findProgram, root } from '../../scripts/lib/process.mjs';
import { freePort, HOST } from '../../scripts/lib/servers.mjs';
import { inTurn } from '../support/decisions.js';
import { redisFor } from '../support/redis.js';

const ALERTS = join(root, 'examples/alerts.yml');
const RULE = { limit: 2, window: '1h' };

async function startExporter(t) {
  const port = await freePort();
  const exporter = new PrometheusExporter({ host: HOST, port, preventServerStart: true });
  const provider = new MeterProvider({ readers: [exporter] });
  await exporter.startServer();
  t.after(() => provider.shutdown());
  async function scrape() {
    const text = await (await fetch(`http://${HOST}:${port}/metrics`)).text();
    const sum = (name, ...labels) =>
      text
        .split('\n')
        .filter(
          (line) =>
            line.startsWith(`tidegate_${name}{`) && labels.every((one) => line.includes(one)),
        )
        .reduce((total, line) => total + Number(line.split(' ').at(-1)), 0);
    return { text, sum };
  }
  return { provider, meter: provider.getMeter('test'), scrape };
}

test('decisions, memory and waiting calls reach Prometheus, and no key does', async (t) => {
  t.mock.method(console, 'warn', () => {});
  const { meter, scrape } = await startExporter(t);
  const plans = { free: { live: RULE, trial: { ...RULE, limit: 1, dryRun: true } } };
  const limiter = createLimiter({ name: 'api', plans, maxMemory: 65_536 });
  instrument(limiter, meter);
  const free = { plan: 'free' };
  await inTurn(5, () => limiter.consume('secret', free));
  limiter.block('banned secret', '1h');
  limiter.consume('banned secret', free);
  const waiting = limiter.wait('secret', { ...free, signal: t.signal }).catch(() => {});
  for (let key = 0; key < 20_000; key++) limiter.consume(`secret ${key}`, free);
  const { text, sum } = await scrape();
  const stats = limiter.stats();
  assert.deepEqual(
    [
      sum(
        'decisions_total',
        'reason="ok"',
        'allowed="true"',
        'plan_name="free"',
        'limiter_name="api"',
      ),
      sum('decisions_total', 'reason="limited"', 'rule_name="live"', 'allowed="false"'),
      sum('decisions_total', 'reason="blocked"'),
      sum('decisions_total'),
      sum('dry_run_refusals_total', 'rule_name="trial"', 'reason="limited"'),
      sum('wait_count'),
      sum('memory_limit'),
    ],
    [20_002, 3, 1, 20_006, 4, 1, 65_536],
  );
  assert.ok(stats.evictions > 0);
  assert.deepEqual(
    [sum('evictions_total'), sum('key_count'), sum('memory_usage')],
    [stats.evictions, stats.keys, stats.memoryBytes],
  );
  assert.doesNotMatch(text, /secret/);
  limiter.dispose();
  await waiting;
});

test("a store's round trips and failures are reported, under the names that the alerts use", async (t) => {
  const { meter, scrape } = await startExporter(t);
  const { client, signal } = await redisFor(t);
  const options = { ...RULE, name: 'shared', store: redisStore(client), limit: 9, onError() {} };
  const limiter = createLimiter({ ...options, timeout: '20s' });
  // As after a reload in a dev server.
  for (const one of [createLimiter(options), limiter]) instrument(one, meter);
  await inTurn(3, () => limiter.consume('k'));
  assert.equal((await scrape()).sum('store_duration_count'), 3);
  signal('SIGSTOP');
  await createLimiter({ ...options, timeout: '100ms' }).consume('k');
  const { text, sum } = await scrape();
  signal('SIGCONT');
  assert.ok(sum('store_failures_total', 'error_type="timeout"') >= 1);
  assert.deepEqual([sum('decisions_total'), sum('decisions_total', 'degraded="true"')], [4, 1]);
  for (const name of readFileSync(ALERTS, 'utf8').match(/tidegate_\w+/g)) {
    assert.match(text, new RegExp(`\\b${name}[{=]`));
  }
});

test('the global provider may be set up after instrument, and misuse is named', async (t) => {
  const limiter = createLimiter({ ...RULE, name: 'early' });
  instrument(limiter);
  limiter.consume('k');
  const { provider, scrape } = await startExporter(t);
  metrics.setGlobalMeterProvider(provider);
  limiter.consume('k');
  assert.equal((await scrape()).sum('decisions_total'), 2);
  assert.throws(() => instrument(createLimiter(RULE)), /name must be given/);
  assert.throws(() => instrument(limiter, provider), /meter must be an OpenTelemetry Meter/);
  assert.throws(() => instrument({ name: 'n' }), /limiter must be from createLimiter/);
});

const needsPromtool = {
  skip: !findProgram('promtool') && !process.env.CI && 'no promtool on PATH',
};

test('promtool accepts the alert rules', needsPromtool, () => {
  assert.match(
    execFileSync('promtool', ['check', 'rules', ALERTS], { encoding: 'utf8' }),
    /SUCCESS: 5 rules/,
  );
});

test("a disposed limiter's decisions stay, and collecting them does not fail", async (t) => {
  const { meter, scrape } = await startExporter(t);
  const errors = [];
  diag.setLogger({ error: (...parts) => errors.push(parts) }, DiagLogLevel.ERROR);
  t.after(() => diag.disable());
  const limiter = createLimiter({ name: 'disposed', ...RULE });
  instrument(limiter, meter);
  limiter.consume('a');
  limiter.dispose();
  assert.equal((await scrape()).sum('decisions_total'), 1);
  assert.deepEqual(errors, []);
});
