export type DetectedPlatform = 'cloudflare' | 'vercel' | 'netlify' | 'fly';

export function environmentVariable(name: string): string | undefined {
  try {
    return globalThis.process?.env?.[name];
  } catch {
    return undefined; // Deno without --allow-env
  }
}

const isWorkerd = () => globalThis.navigator?.userAgent === 'Cloudflare-Workers';

/** Where a look at `response.body` loses the body's type, and the bounds of a file's slice. */
export const bun = (globalThis as { Bun?: { inspect(value: unknown): string } }).Bun;

export function detectPlatform(): DetectedPlatform | undefined {
  if (environmentVariable('VERCEL') === '1') return 'vercel';
  if (isWorkerd()) return 'cloudflare';
  if ('Netlify' in globalThis) return 'netlify';
  return environmentVariable('FLY_ALLOC_ID') ? 'fly' : undefined;
}

export function isEdgeRuntime(): boolean {
  // Netlify's edge functions run on Deno; its other functions run on Node.
  const isNetlifyEdge = 'Netlify' in globalThis && 'Deno' in globalThis;
  return isWorkerd() || 'EdgeRuntime' in globalThis || isNetlifyEdge;
}
