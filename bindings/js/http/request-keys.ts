// Turns what `key`, `cost` and `resolve` have returned into the arguments of a call.
import type { Amounts, Key, Keys, Policy } from '../limiter/types.js';
import { isRecord } from '../runtime/options.js';

const CONFIG_ERROR = /* @__PURE__ */ Symbol('config error');

/**
 * The placeholder that a `key` function gets when the settings cannot identify the client. Any use
 * of it throws, so a function that ignores the address still works.
 */
export function throwingAddress(configError: string): string {
  const get = (_: object, property: unknown) => {
    if (property === CONFIG_ERROR) return configError;
    throw new Error(configError);
  };
  return new Proxy({}, { get }) as unknown as string;
}

const configErrorIn = (key: unknown) =>
  (typeof key === 'object' && (key as { [CONFIG_ERROR]?: string } | null)?.[CONFIG_ERROR]) ||
  undefined;

const isMissing = (key: unknown) =>
  key === null || key === undefined || key === '' || configErrorIn(key) !== undefined;

function throwIfPlaceholder(key: unknown): void {
  const configError = configErrorIn(key);
  if (configError) throw new Error(configError);
}

const namesOtherRule = (keys: object, policies: readonly Policy[]) =>
  Object.keys(keys).some((given) => !policies.some(({ name }) => name === given));

export interface RequestKeys {
  readonly keys: Keys<string>;
  /** Dry-run rules that have no key, which must not fail the request. */
  readonly keylessRules?: readonly string[];
}

/**
 * Returns `undefined` if a required rule has no key. A required dry-run rule instead borrows
 * another rule's key, and `costsOf` makes its cost 0. `policies` are those of the request's plan.
 */
export function keysOf(given: unknown, policies: readonly Policy[]): RequestKeys | undefined {
  if (isMissing(given)) {
    throwIfPlaceholder(given);
    return policies.every(({ optional }) => optional) ? { keys: {} } : undefined;
  }
  if (typeof given !== 'object') return { keys: given as Key };
  const keys = given as Record<string, Key>;
  const keyless = policies.filter(({ name }) => isMissing(keys[name]));
  if (keyless.length === 0) return { keys };
  // The limiter's own error names the cause of a misspelt rule, or of a Map.
  const omitsLiveRule = keyless.some(
    ({ name, dryRun, optional }) => !(name in keys || dryRun || optional),
  );
  if (!isRecord(keys) || (omitsLiveRule && namesOtherRule(keys, policies))) return { keys };
  const present = Object.values(keys).find((key) => !isMissing(key));
  const mayBorrowKey = ({ dryRun }: Policy) => dryRun && present !== undefined;
  const live = keyless.filter((policy) => !mayBorrowKey(policy));
  for (const { name } of live) throwIfPlaceholder(keys[name]);
  if (!live.every(({ optional }) => optional)) return undefined;
  const substitutes = keyless.map(({ name, optional }) => [name, optional ? null : present]);
  return {
    keys: { ...keys, ...Object.fromEntries(substitutes) },
    keylessRules: keyless.filter(({ optional }) => !optional).map(({ name }) => name),
  };
}

/** Sets the cost to 0 for dry-run rules whose key is missing or whose cost is invalid. */
export function costsOf(
  given: Amounts<string> | undefined,
  { keylessRules = [] }: RequestKeys,
  policies: readonly Policy[],
): Amounts<string> | undefined {
  if (given !== undefined && !isRecord(given)) return given;
  const isInvalid = (cost: unknown) =>
    cost !== undefined && !(Number.isSafeInteger(cost) && Number(cost) >= 0);
  const free = policies.filter(
    ({ name, dryRun }) => dryRun && (keylessRules.includes(name) || isInvalid(given?.[name])),
  );
  return free.length === 0
    ? given
    : { ...given, ...Object.fromEntries(free.map(({ name }) => [name, 0])) };
}
