/** Defined by scripts/lib/build-package.mjs, which also writes the #wasm loaders. */
declare const BUILD_ID: string;

declare module '#wasm/*' {
  export const loader: string;
  export function compile(): WebAssembly.Module;
  export function bind(module: object): void;
}

declare module 'cloudflare:workers' {
  export function waitUntil(promise: Promise<unknown>): void;
  export class DurableObject {
    constructor(state: unknown, env: unknown);
  }
}
