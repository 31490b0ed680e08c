import { createHash } from 'node:crypto';
import {
  copyFileSync,
  cpSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import { adminPageConstants } from './build-admin-page.mjs';
import { writeCommonJs } from './commonjs.mjs';
import { progress, root, run } from './process.mjs';

const WASM_MODULES = ['limiter', 'keyspace', 'replay'];
const dist = join(root, 'dist');
export const tarball = join(root, 'build', 'tidegate.tgz');

function compileWasm() {
  progress('Compiling C++ to WebAssembly (about two minutes the first time)');
  const quiet = '--log-level=WARNING';
  run('emcmake', ['cmake', '-B', 'build/wasm', '-GNinja', '-DCMAKE_BUILD_TYPE=Release', quiet]);
  run('cmake', ['--build', 'build/wasm']);
  const constants = run('node', ['build/wasm/constants.cjs'], { stdio: ['ignore', 'pipe', 2] });
  writeFileSync(join(root, 'bindings/js/runtime/constants.ts'), constants);
}

/** Copies of the package share their state only if they were built from the same code. */
function buildId() {
  const sources = readdirSync(join(root, 'bindings/js'), { recursive: true, encoding: 'utf8' })
    .filter((file) => file.endsWith('.ts'))
    .map((file) => `bindings/js/${file}`);
  const hash = createHash('sha256');
  for (const file of [
    ...sources.sort(),
    ...WASM_MODULES.map((name) => `build/wasm/${name}.wasm`),
  ]) {
    hash.update(readFileSync(join(root, file)));
  }
  return hash.digest('hex').slice(0, 16);
}

/** Writes one loader per condition of package.json's `imports`. @param {string} name */
function writeLoaders(name) {
  const folder = join(dist, 'wasm');
  const built = join(root, 'build', 'wasm', name);
  mkdirSync(folder, { recursive: true });
  copyFileSync(`${built}.wasm`, join(folder, `${name}.wasm`));
  const base64 = readFileSync(`${built}.wasm`, 'base64');
  // Edge runtimes forbid compiling from bytes, and bundlers lose track of a file read at run time.
  const loaders = {
    workerd: `import compiled from './${name}.wasm';\nexport const compile = () => compiled;`,
    // Netlify's adapter for Next.js supplies the bytes, and runs on Deno, which may compile them.
    'edge-light': `import imported from './${name}.wasm?module';\nexport const compile = () => ArrayBuffer.isView(imported) ? new WebAssembly.Module(imported) : imported;`,
    node: `export const compile = () => new WebAssembly.Module(Buffer.from('${base64}', 'base64'));`,
    inline: `export const compile = () => new WebAssembly.Module(Uint8Array.from(atob('${base64}'), (c) => c.charCodeAt(0)));`,
  };
  for (const [loader, source] of Object.entries(loaders)) {
    writeFileSync(
      join(folder, `${name}.${loader}.js`),
      `${source}\nexport const loader = '${loader}';\n${readFileSync(`${built}.js`)}`,
    );
  }
}

/** As a string, the thread's code needs no file of its own, which a bundler could leave behind. */
async function luaWorkerSource() {
  const { outputFiles } = await build({
    entryPoints: [join(root, 'bindings/js/server/lua/worker.ts')],
    bundle: true,
    platform: 'node',
    minifyWhitespace: true,
    write: false,
  });
  return outputFiles[0].text;
}

/**
 * esbuild makes a chunk for each set of entry points that share code, and Node takes most of a
 * millisecond to load each. When all that reach a part of the limiter reach the whole of it, it is
 * one chunk.
 * @type {import('esbuild').Plugin}
 */
const oneLimiterChunk = {
  name: 'one-limiter-chunk',
  setup({ onLoad }) {
    onLoad({ filter: /(limiter-core|observers)\.ts$/ }, ({ path }) => ({
      contents: `${readFileSync(path)}export {} from '../limiter/limiter.js';`,
      loader: 'ts',
    }));
  },
};

async function compileTypeScript() {
  progress('Compiling TypeScript');
  const manifest = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
  const entryPoints = Object.values(manifest.exports)
    .flatMap((entry) => entry.import ?? [])
    .map((entry) => ({
      in: entry.types.replace('dist/types', 'bindings/js').replace('.d.ts', '.ts'),
      out: entry.default.replace('./dist/', '').replace('.js', ''),
    }));
  const conditionalEntryPoints = [
    ...['node', 'web'].map((name) => ({
      in: `bindings/js/runtime/text/${name}.ts`,
      out: `text/${name}`,
    })),
    ...['workerd', 'other'].map((name) => ({
      in: `bindings/js/stores/cloudflare/runtime-${name}.ts`,
      out: `cloudflare/${name}`,
    })),
  ];
  await build({
    absWorkingDir: root,
    entryPoints: [
      ...entryPoints,
      ...conditionalEntryPoints,
      { in: 'bindings/js/cli/main.ts', out: 'cli' },
    ],
    outdir: dist,
    bundle: true,
    splitting: true,
    plugins: [oneLimiterChunk],
    format: 'esm',
    platform: 'neutral',
    target: 'es2022',
    // Folds in the constants of the hot paths, which the bundler would otherwise make variables.
    minifySyntax: true,
    external: [
      '#text',
      '#wasm/*',
      '#cloudflare',
      'node:*',
      'cloudflare:*',
      '@nestjs/*',
      '@opentelemetry/api',
    ],
    define: {
      BUILD_ID: JSON.stringify(buildId()),
      PACKAGE_VERSION: JSON.stringify(manifest.version),
      LUA_WORKER: JSON.stringify(await luaWorkerSource()),
      ...(await adminPageConstants()),
    },
  });
  run('tsc', ['--project', 'bindings/js']);
}

/** Builds dist/, which is what the package ships. */
export async function buildPackage() {
  compileWasm();
  rmSync(dist, { recursive: true, force: true });
  for (const name of WASM_MODULES) writeLoaders(name);
  await compileTypeScript();
  writeCommonJs(dist);
}

/** Packs dist/ and unpacks it as node_modules/tidegate, so that the worker, page, examples, tests
 * and benchmarks all import just what a user would get. */
export function installPackage() {
  progress('Packing');
  const staging = join(root, 'build', 'package');
  rmSync(staging, { recursive: true, force: true });
  mkdirSync(staging);
  // Packing the checkout itself would run `prepare`, and so the whole build, again.
  const manifest = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
  for (const file of [...manifest.files, 'README.md', 'LICENSE']) {
    cpSync(join(root, file), join(staging, file), { recursive: true });
  }
  const packed = JSON.stringify({ ...manifest, scripts: {}, devDependencies: {} }, null, 2);
  writeFileSync(join(staging, 'package.json'), packed);
  const file = run('npm', ['pack', '--silent'], { cwd: staging, stdio: ['ignore', 'pipe', 2] });
  copyFileSync(join(staging, file.trim()), tarball);
  unpackInto(root);
}

/** @param {string} project */
export function unpackInto(project) {
  const installed = join(project, 'node_modules', 'tidegate');
  rmSync(installed, { recursive: true, force: true });
  mkdirSync(installed);
  run('tar', ['-xzf', tarball, '-C', installed, '--strip-components=1']);
}
