import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  All,
  Get,
  HttpException,
  Req,
  Res,
  UnauthorizedException,
  UseGuards,
} from '@nestjs/common';
import { APP_INTERCEPTOR } from '@nestjs/core';
import { of } from 'rxjs';
import { RateLimit, RateLimitGuard, RateLimitModule, SkipRateLimit } from 'tidegate/nest';
import { createStore } from 'tidegate/store';
import { listen } from '../../scripts/lib/servers.mjs';
import { answerOf, endlessStream, testAdapter } from '../../tests/support/adapter-suite.js';
import { inTurn } from '../../tests/support/decisions.js';
import { send } from '../../tests/support/requests.js';
import { controllerOf, nestServer, PLATFORMS } from './nest-app.js';

const perMinute = (limit, rest) => ({ limit, window: '1m', ...rest });

async function handler(request, response) {
  const { status, body } = await answerOf(request);
  response.status(status);
  if (body === undefined && !response.raw) endlessStream().pipe(response);
  else response.send(body ?? endlessStream());
}

class AuthGuard {
  canActivate(context) {
    const request = context.switchToHttp().getRequest();
    request.user = request.headers['x-user'];
    if (!request.user) throw new UnauthorizedException();
    return true;
  }
}

for (const platform of Object.keys(PLATFORMS)) {
  testAdapter(
    `Nest on ${platform}`,
    (options) =>
      nestServer(platform, {
        imports: [RateLimitModule.forRoot(options)],
        controllers: [controllerOf('App', [], { all: [[All(':path')], handler, [Req(), Res()]] })],
      }),
    () => new HttpException('later', 429),
  );

  async function serve(t, module, ...controllers) {
    const server = await nestServer(platform, { imports: [module], controllers });
    const port = await listen(server);
    t.after(() => server.close());
    return (count, path, user) =>
      inTurn(
        count,
        async () => (await send({ port, path, headers: user ? { 'x-user': user } : {} })).status,
      );
  }

  test(`Nest on ${platform}: limits run after authentication, in whatever order they are declared`, async (t) => {
    const limit = () => RateLimit(perMinute(1));
    const statuses = await serve(
      t,
      RateLimitModule.forRoot(perMinute(9, { key: (request) => request.user })),
      controllerOf('App', [], {
        above: [[Get('above'), limit(), UseGuards(AuthGuard)]],
        below: [[Get('below'), UseGuards(AuthGuard), limit()]],
      }),
    );
    for (const path of ['/above', '/below']) {
      assert.deepEqual(await statuses(2, path), [401, 401]);
      for (const user of ['a', 'b']) assert.deepEqual(await statuses(2, path, user), [200, 429]);
    }
  });

  test(`Nest on ${platform}: a route's resolve replaces the module's key`, async (t) => {
    const resolve = ({ headers }) => ({ key: headers['x-user'], plan: 'free' });
    const limit = RateLimit({ plans: { free: { rate: perMinute(1) } }, resolve });
    const statuses = await serve(
      t,
      RateLimitModule.forRoot({ key: () => 'everyone' }),
      controllerOf('App', [], { paid: [[Get('paid'), limit]] }),
    );
    for (const user of ['a', 'b']) assert.deepEqual(await statuses(2, '/paid', user), [200, 429]);
  });

  test(`Nest on ${platform}: the guard before a login counts its failures, and a success once`, async (t) => {
    const login = [[Get('login'), RateLimit(perMinute(4)), UseGuards(RateLimitGuard, AuthGuard)]];
    const statuses = await serve(t, RateLimitModule.forRoot(), controllerOf('App', [], { login }));
    assert.deepEqual(
      [await statuses(2, '/login', 'a'), await statuses(3, '/login')],
      [
        [200, 200],
        [401, 401, 429],
      ],
    );
  });

  test(`Nest on ${platform}: limits add up, can be skipped, and get names on a store`, async (t) => {
    const values = new Map();
    const store = createStore({
      update(id, change) {
        const next = change(values.get(id));
        if (next) values.set(id, next.value);
      },
    });
    const statuses = await serve(
      t,
      RateLimitModule.forRootAsync({ useFactory: async () => perMinute(4, { store }) }),
      controllerOf('Reports', [RateLimit(perMinute(2))], {
        one: [[Get('one')]],
        two: [[Get('two')]],
        own: [[Get('own'), SkipRateLimit(), RateLimit(perMinute(1))]],
      }),
      controllerOf('Health', [SkipRateLimit()], { health: [[Get('health')]] }),
      controllerOf('Other', [], { other: [[Get('other')]] }),
    );
    assert.deepEqual([await statuses(1, '/one'), await statuses(2, '/two')], [[200], [200, 429]]);
    assert.deepEqual(await statuses(2, '/other'), [200, 429]);
    assert.deepEqual(
      [await statuses(2, '/own'), await statuses(2, '/health')],
      [
        [200, 429],
        [200, 200],
      ],
    );
    assert.deepEqual(
      [...values.keys()].map((id) => id.split(':')[1]),
      ['app', 'Reports', 'Reports.own'],
    );
  });
}

test('Nest: a decorator without the module stops the start, and a wrong option the import', async () => {
  const controllers = [controllerOf('App', [], { one: [[Get(), RateLimit(perMinute(1))]] })];
  await assert.rejects(nestServer('Express', { controllers }), /RateLimitModule\.forRoot\(\)/);
  assert.throws(() => RateLimit({ limit: 5, ttl: 60_000 }), /Unknown option "ttl"/);
});

test('Nest: an interceptor that answers from a cache is no way round a limit', async (t) => {
  const server = await nestServer('Express', {
    imports: [RateLimitModule.forRoot(perMinute(1))],
    controllers: [controllerOf('App', [], { one: [[Get()]] })],
    providers: [{ provide: APP_INTERCEPTOR, useValue: { intercept: () => of('cached') } }],
  });
  const port = await listen(server);
  t.after(() => server.close());
  const [first, second] = await inTurn(2, () => send({ port, path: '/' }));
  assert.deepEqual([first.body, second.status], ['cached', 429]);
});

test('Nest: two routes that would share a name on a store stop the start', async () => {
  const controllers = ['a', 'b'].map((path) =>
    controllerOf('App', [], { one: [[Get(path), RateLimit(perMinute(1))]] }),
  );
  const imports = [RateLimitModule.forRoot({ store: createStore({ update() {} }) })];
  await assert.rejects(nestServer('Express', { imports, controllers }), /share the name "App.one"/);
});
