import { processWide } from './shared.js';

/** A C++ object, and the count of JavaScript objects that use it. */
interface Resource {
  address: number;
  users: number;
}

// Missing on Workers with an old compatibility date, whose isolates are short-lived anyway.
const collected =
  typeof FinalizationRegistry === 'function'
    ? /* @__PURE__ */ new FinalizationRegistry<() => void>((free) => free())
    : undefined;

export interface Lease {
  readonly address: number;
  release(): void;
}

/**
 * Ties a C++ object to `owner`, which `create` and `destroy` must not refer to. Owners that give
 * one `sharedName` get one object. That outlives their collection, as a dev reload needs, and ends
 * only when the last of them releases it.
 */
export function lease(
  owner: object,
  sharedName: string | undefined,
  create: () => number,
  destroy: (address: number) => void,
): Lease {
  const named = processWide('named', () => new Map<string | undefined, Resource>());
  const resource = named.get(sharedName) ?? { address: create(), users: 0 };
  if (sharedName !== undefined) named.set(sharedName, resource);
  resource.users++;
  const leave = (isCollected: boolean) => {
    if (--resource.users > 0 || (isCollected && sharedName !== undefined)) return;
    named.delete(sharedName);
    destroy(resource.address);
  };
  const held: Lease = {
    address: resource.address,
    release() {
      collected?.unregister(held);
      leave(false);
    },
  };
  collected?.register(owner, leave.bind(undefined, true), held);
  return held;
}
