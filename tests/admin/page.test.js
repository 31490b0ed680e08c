import assert from 'node:assert/strict';
import { createServer } from 'node:http';
import { describe, test } from 'node:test';
import { getRequestListener } from '@hono/node-server';
import { createLimiter } from 'tidegate';
import { adminHandler } from 'tidegate/admin';
import { redisStore } from 'tidegate/redis';
import { HOST, listen } from '../../scripts/lib/servers.mjs';
import { inTurn } from '../support/decisions.js';
import { checkAccessibility, click, needsBrowser, openPage } from '../support/page.js';
import { redisFor } from '../support/redis.js';
import { until } from '../support/until.js';

const TOKEN = 'a-token-that-is-long-enough';
const MARKUP_KEY = '<img src=x onerror="document.title=1">\u202e';
const PLANS = {
  free: { rate: { limit: 2, window: '1h' }, trial: { limit: 1, calendar: 'month', dryRun: true } },
  pro: { rate: { limit: Infinity, window: '1h' } },
};
const FREE = { plan: 'free' };

async function serveAdmin(t, options) {
  const listener = getRequestListener(adminHandler(options), { overrideGlobalObjects: false });
  const server = createServer(listener);
  const stop = () => server.close().closeAllConnections();
  t.after(stop);
  return { url: `http://${HOST}:${await listen(server)}/ops/limits`, stop };
}

async function busyAdmin(t) {
  const api = createLimiter({ plans: PLANS, track: true });
  const served = await serveAdmin(t, {
    limiters: { api, login: createLimiter({ limit: 5, window: '15m' }) },
    token: TOKEN,
  });
  for (const [at, key] of ['2001:db8:1::/56', MARKUP_KEY, 'x'.repeat(120)].entries()) {
    await inTurn(9 - at, () => api.consume(key, FREE));
  }
  return { api, ...served };
}

async function fill(page, fields, button) {
  for (const [label, value] of Object.entries(fields)) await page.getByLabel(label).fill(value);
  await click(page, button);
}

describe('the admin page', needsBrowser, () => {
  test('it asks for the token, and keeps it through a reload', async (t) => {
    const page = await openPage(t, (await busyAdmin(t)).url, { expectedErrors: /401/ });
    await fill(page, { 'Admin token': 'wrong' }, 'Sign in');
    await page.getByText('The token is wrong').waitFor();
    assert.doesNotMatch(await page.locator('main').innerText(), /login/);
    await fill(page, { 'Admin token': ` ${TOKEN} ` }, 'Sign in');
    await page.getByText('Traffic of api').waitFor();
    await page.reload();
    await page.getByText('For this instance only (').waitFor();
    assert.deepEqual(await page.locator('dd').allInnerTexts(), ['6', '18', '21', 'none']);
  });

  test('an operator finds an address, and blocks, unblocks, overrides and resets it', async (t) => {
    const { api, url } = await busyAdmin(t);
    const page = await openPage(t, `${url}/#token=${TOKEN}`, { expectedErrors: /400/ });
    const peek = () => api.peek('2001:db8:1::/56', FREE);
    await fill(page, { 'Key or address': '2001:db8:1:2::5' }, 'Look up');
    await page.getByText('2 of 2').waitFor();
    assert.equal(page.url(), `${url}/`);
    await fill(page, { 'Block for': '3' }, 'Block');
    await page.getByText('for needs a unit').waitFor();
    await fill(page, { 'Block for': '3d' }, 'Block');
    await page.getByText(/Blocked for another 3\sd\./).waitFor();
    assert.equal(peek().reason, 'blocked');
    await click(page, 'Unblock');
    await page.getByText('Its usage is kept').waitFor();
    await fill(page, { 'Limit of rate': '1,000' }, 'Override');
    await page.getByText('2 of 1,000').first().waitFor();
    assert.equal(peek().allowed, true);
    await fill(page, { 'Key or address': '2001:db8:1::1' }, 'Look up');
    await page.getByText('Override for another').waitFor();
    assert.equal(await page.getByLabel('Limit of rate').inputValue(), '1000');
    await click(page, 'Remove override');
    await page.getByText('The override is removed').waitFor();
    page.on('dialog', (dialog) => dialog.accept());
    await click(page, 'Reset usage');
    await page.getByText('This key has no usage').waitFor();
    assert.equal(peek().rules[0].remaining, 2);
    await page.getByRole('radio', { name: 'login' }).check();
    await page.getByText('track: true').waitFor();
  });

  test('keys stay text, traffic is drawn, and a server that is gone is noticed', async (t) => {
    const { api, url, stop } = await busyAdmin(t);
    const page = await openPage(t, `${url}#token=${TOKEN}`, { expectedErrors: /ERR_/ });
    await click(page, '<img src=x onerror="document.title=1">\\u{202e}');
    await page.getByText('2 of 2').waitFor();
    assert.deepEqual([await page.locator('img').count(), await page.title()], [0, 'Rate limits']);
    const traffic = setInterval(() => api.consume('steady', { plan: 'pro' }), 20);
    t.after(() => clearInterval(traffic));
    await page.waitForFunction(() => {
      const canvas = document.querySelector('canvas');
      const { data } = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height / 2);
      return new Uint32Array(data.buffer).includes(0xff3f6c14);
    });
    stop();
    await page.getByText('no longer live').waitFor();
  });

  test("with a cookie in place of a token, it shows the store's outage, and can block during it", async (t) => {
    const { client, signal } = await redisFor(t);
    const limiter = createLimiter({
      name: 'api',
      store: redisStore(client),
      limit: 1,
      window: '1h',
      track: true,
      onError() {},
    });
    const authorize = ({ headers }) => headers.get('cookie') === 'role=admin';
    const { url } = await serveAdmin(t, { limiters: [limiter], authorize });
    const page = await openPage(t, url, { expectedErrors: /403|503/ });
    await page.getByText('You are not allowed in').waitFor();
    await page.context().addCookies([{ name: 'role', value: 'admin', url }]);
    await page.getByText('✓ up').waitFor();
    signal('SIGSTOP');
    await page.getByText('✕ failing').waitFor();
    await fill(page, { 'Key or address': ' ::ffff:203.0.113.9' }, 'Look up');
    await click(page, 'Block');
    await until(async () => (await limiter.peek('203.0.113.9')).reason === 'blocked');
    signal('SIGCONT');
    await page.getByText('✓ up').waitFor();
  });

  for (const colorScheme of ['light', 'dark']) {
    for (const width of [360, 1280]) {
      test(`passes axe and fits at ${width} px, ${colorScheme}`, async (t) => {
        const { url } = await busyAdmin(t);
        const viewport = { width, height: 800 };
        const page = await openPage(t, url, { colorScheme, viewport, expectedErrors: /401/ });
        await page.getByLabel('Admin token').waitFor();
        await checkAccessibility(page);
        await fill(page, { 'Admin token': TOKEN }, 'Sign in');
        await click(page, 'x'.repeat(120));
        await click(page, 'Block');
        await page.getByText('Blocked for').waitFor();
        await checkAccessibility(page);
      });
    }
  }
});
