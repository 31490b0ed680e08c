// npm run lint checks; npm run lint -- --fix formats first, and rewrites docs/commands.md.
import { writeFileSync } from 'node:fs';
import { buildPackage, installPackage } from '../lib/build-package.mjs';
import { commandReference } from '../lib/command-reference.mjs';
import { configureNative } from '../lib/native.mjs';
import { progress, run } from '../lib/process.mjs';

const fixes = process.argv.includes('--fix');
const listing = ['ls-files', '--cached', '--others', '--exclude-standard', '*.cpp', '*.hpp'];
const cppFiles = run('git', listing, { stdio: 'pipe' }).trim().split('\n');

progress('Biome and clang-format');
run('biome', fixes ? ['check', '--write'] : ['ci', '--error-on-warnings']);
run('clang-format', [...(fixes ? ['-i'] : ['--dry-run', '--Werror']), ...cppFiles]);

// The build checks the types of bindings/js, and the rest import what it makes.
await buildPackage();
installPackage();
if (fixes) writeFileSync('docs/commands.md', await commandReference());
progress('Types');
for (const project of ['scripts', 'bench', 'worker', 'web', 'examples/nextjs']) {
  run('tsc', ['--project', project]);
}

progress('clang-tidy');
configureNative();
run('run-clang-tidy', ['-quiet', '-p', 'build/native']);
const sysroot = `${run('em-config', ['CACHE'], { stdio: 'pipe' }).trim()}/sysroot`;
const asWasm = [
  '--target=wasm32-unknown-emscripten',
  `--sysroot=${sysroot}`,
  `-isystem${sysroot}/include/c++/v1`,
  `-isystem${sysroot}/include/compat`,
];
run('run-clang-tidy', [
  '-quiet',
  '-p',
  'build/wasm',
  ...asWasm.map((flag) => `-extra-arg=${flag}`),
  'bindings/wasm',
]);
