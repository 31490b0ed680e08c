import assert from 'node:assert/strict';
import { test } from 'node:test';
import { GET } from '../../examples/routes/classic.ts';

const get = (headers = { 'x-forwarded-for': '203.0.113.7' }) =>
  GET(new Request('http://localhost/', { headers }));

test('the classic recipe starts again 60 s after the last accepted request', async (t) => {
  t.mock.timers.enable({ apis: ['Date'], now: 0 });
  for (let call = 0; call < 5; call++) {
    t.mock.timers.tick(50_000);
    assert.equal(get().status, 200);
  }
  t.mock.timers.tick(59_999);
  assert.equal(get().status, 429);
  t.mock.timers.tick(1);
  assert.deepEqual(await get().json(), { ratelimit: null, ip: '203.0.113.7' });
  assert.deepEqual([get({}).status, await get({}).text()], [400, 'Invalid IP']);
});
