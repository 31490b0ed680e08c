import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { builtinModules } from 'node:module';
import { join } from 'node:path';
import { build } from 'esbuild';
import { launchBrowser, serveFolder } from '../../scripts/lib/browser.mjs';
import { scratchFolder } from '../../scripts/lib/servers.mjs';
import { pinnedProgram } from '../../scripts/lib/toolchain.mjs';

type Measure = (suite: string, index: number, contender: string) => Promise<number>;

const inProcess =
  (program: () => string, ...flags: string[]): Measure =>
  async (suite, index, contender) => {
    const args = [
      ...flags,
      join(import.meta.dirname, 'measure-one.ts'),
      suite,
      `${index}`,
      contender,
    ];
    return Number(execFileSync(program(), args, { stdio: ['ignore', 'pipe', 'inherit'] }));
  };

async function inChromium(suite: string, index: number, contender: string): Promise<number> {
  const folder = scratchFolder();
  // The peers' stores import Node's modules, but do not use them.
  const empty = join(folder, 'empty.cjs');
  writeFileSync(empty, 'module.exports = { EventEmitter: class {}, deprecate: (same) => same };');
  writeFileSync(join(folder, 'index.html'), '<title>bench</title>');
  const unused = [
    ...builtinModules.flatMap((name) => [name, `node:${name}`]),
    'ioredis-mock',
    'drizzle-orm',
  ];
  await build({
    entryPoints: { suite: join(import.meta.dirname, `../suites/${suite}.ts`) },
    alias: Object.fromEntries(unused.map((name) => [name, empty])),
    outdir: folder,
    bundle: true,
    format: 'esm',
    logLevel: 'error',
  });
  // Isolation gives the page a precise clock.
  const { url } = await serveFolder(folder, {
    'Cross-Origin-Opener-Policy': 'same-origin',
    'Cross-Origin-Embedder-Policy': 'require-corp',
  });
  const browser = await launchBrowser();
  try {
    const page = await browser.newPage();
    await page.goto(url);
    return await page.evaluate(
      `import('./suite.js').then(({ rows }) => rows[${index}].measure(${JSON.stringify(contender)}))`,
    );
  } finally {
    await browser.close();
  }
}

export const RUNTIMES: Record<string, Measure> = {
  Node: inProcess(() => process.execPath, '--expose-gc', '--max-old-space-size=8192'),
  Bun: inProcess(() => pinnedProgram('runtimes', 'bun')),
  Deno: inProcess(() => pinnedProgram('runtimes', 'deno'), 'run', '--allow-all', '--no-lock'),
  Chromium: inChromium,
};
