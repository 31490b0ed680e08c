import type { IncomingMessage, ServerResponse } from 'node:http';
import { HttpException } from '@nestjs/common';
import { nodeFramework } from '../../http/frameworks.js';
import {
  type MiddlewareOptions,
  NodeLimiter,
  type ResponseWriter,
} from '../../http/node-middleware.js';
import { GATE_OPTIONS, REPLACED_BY_RESOLVE } from '../../http/options.js';
import { LIMITER_OPTIONS } from '../../limiter/limiter.js';
import { RULE_OPTIONS } from '../../limiter/rules.js';
import type { Decision } from '../../limiter/types.js';
import { checkNames } from '../../runtime/options.js';
import { metadataOf } from './decorators.js';
import type { RateLimitModuleOptions, RateLimitOptions } from './options.js';

/** The part of Nest's `ExecutionContext` that this adapter uses. */
export interface ExecutionContext {
  getType(): string;
  getClass(): { name: string };
  getHandler(): { name: string };
  switchToHttp(): { getRequest(): object; getResponse(): object };
}

export interface Controller {
  readonly type: { name: string; prototype: object };
  readonly handlers: Readonly<Record<string, object>>;
}

/** A request of Express or of Fastify, which keeps Node's request in `raw`. */
type Incoming = IncomingMessage & { raw?: IncomingMessage };
type Outgoing = ServerResponse & {
  raw?: ServerResponse;
  header(name: string, value: string): void;
};
type RouteLimiter = NodeLimiter<Incoming, Outgoing>;

/** These describe one limit, so a route does not inherit them from the module. */
const OWN_OPTIONS = [
  ...RULE_OPTIONS,
  'rules',
  'plans',
  'resolve',
  'limiter',
  'name',
  'cost',
  'limitFor',
  'countIf',
  'reserve',
];

const writer: ResponseWriter<Outgoing> = {
  raw: (response) => response.raw ?? response,
  getHeader: (response, name) => response.getHeader(name),
  setHeader(response, name, value) {
    // On Express, Nest replaces any type but application/json, and logs each time that it does.
    if (response.raw || name !== 'Content-Type') response.header(name, value);
  },
  // The exception that `send` throws carries the status.
  setStatus() {},
  send(_, { status, body }) {
    const problem = JSON.parse(body);
    throw Object.assign(new HttpException(problem, status), {
      message: problem.detail ?? problem.title,
    });
  },
};

const plainRefusal = () => new HttpException('Rate limit exceeded', 429);

function createRouteLimiter(options: RateLimitOptions): RouteLimiter {
  const { onLimited: exceptionFor } = options;
  const onLimited =
    exceptionFor &&
    (async (request: Incoming, _: Outgoing, decision: Decision) => {
      throw (await exceptionFor(request, decision)) ?? plainRefusal();
    });
  return new NodeLimiter<Incoming, Outgoing>(
    { ...options, onLimited } as MiddlewareOptions<string, Incoming, Outgoing>,
    nodeFramework((request) => request.raw ?? request),
    writer,
  );
}

const without = (options: object, names: readonly string[]) =>
  Object.fromEntries(Object.entries(options).filter(([name]) => !names.includes(name)));

/** The limiters of one application, and which of them apply to each route. */
export class RouteLimits {
  private readonly byController = new Map<object, Map<object, RouteLimiter[]>>();
  private readonly generatedNames = new Set<string>();

  constructor(
    private readonly options: RateLimitModuleOptions,
    controllers: readonly Controller[],
  ) {
    checkNames(options, GATE_OPTIONS);
    const hasLimit = [...RULE_OPTIONS, 'rules', 'plans', 'limiter'].some((name) => name in options);
    const ofModule = hasLimit ? [this.limiterOf(options as RateLimitOptions, 'app')] : [];
    for (const { type, handlers } of controllers) {
      const ofController = this.limitersOf(type, type.name, ofModule);
      const entries = Object.entries(handlers).map(
        ([name, handler]) =>
          [handler, this.limitersOf(handler, `${type.name}.${name}`, ofController)] as const,
      );
      this.byController.set(type, new Map(entries));
    }
  }

  /** Throws the refusal, if there is one. */
  async check(context: ExecutionContext): Promise<void> {
    const http = context.switchToHttp();
    const limiters = this.byController.get(context.getClass())?.get(context.getHandler());
    for (const limiter of limiters ?? []) {
      const isAdmitted = await limiter.admit(
        http.getRequest() as Incoming,
        http.getResponse() as Outgoing,
      );
      if (!isAdmitted) throw plainRefusal();
    }
  }

  /**
   * The limiters of a controller or a handler, preceded by the `outer` ones unless it skips them.
   */
  private limitersOf(
    target: object,
    place: string,
    outer: readonly RouteLimiter[],
  ): RouteLimiter[] {
    const { limits = [], skipsOuter = false } = metadataOf(target) ?? {};
    const own = limits.map((options, index) => {
      const dropped = [
        ...OWN_OPTIONS,
        ...('limiter' in options ? LIMITER_OPTIONS : []),
        ...(options.resolve ? REPLACED_BY_RESOLVE : []),
      ];
      const name = [this.options.name, place, index].filter(Boolean).join('.');
      return this.limiterOf({ ...without(this.options, dropped), ...options }, name);
    });
    return skipsOuter ? own : [...outer, ...own];
  }

  /**
   * Generates a name only for a store. In process, a name would make two applications share counts.
   */
  private limiterOf(options: RateLimitOptions, name: string): RouteLimiter {
    if (typeof options.store !== 'object' || options.name !== undefined)
      return createRouteLimiter(options);
    if (this.generatedNames.has(name)) {
      throw new TypeError(
        `Two limits would share the name "${name}" on the store. Give each @RateLimit a name`,
      );
    }
    this.generatedNames.add(name);
    return createRouteLimiter({ ...options, name });
  }
}
