/**
 * One value per process, however many copies of this module a bundler or a dev reload makes.
 * Other builds of the package keep their own, as their Wasm differs.
 */
export function processWide<Value>(label: string, create: () => Value): Value {
  const scope = globalThis as Record<symbol, Value | undefined>;
  const key = Symbol.for(`tidegate@${BUILD_ID}/${label}`);
  scope[key] ??= create();
  return scope[key];
}
