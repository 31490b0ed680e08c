import { readdirSync } from 'node:fs';
import { basename, join } from 'node:path';
import { progress, root, run } from './process.mjs';
import { scratchFolder } from './servers.mjs';

export function configureNative() {
  run('cmake', ['-B', 'build/native', '-GNinja', '--log-level=WARNING']);
}

export function buildNative() {
  progress('Compiling the C++ tests, with AddressSanitizer and UBSan');
  configureNative();
  run('cmake', ['--build', 'build/native']);
}

/** Runs each fuzz target, or those named. An input that fails is left in build/.
 * @param {string[]} flags libFuzzer's @param {string[]} [names] */
export function fuzz(flags, names = []) {
  const all = readdirSync(join(root, 'tests', 'fuzz')).filter((file) => file.endsWith('.cpp'));
  for (const name of names.length > 0 ? names : all.map((file) => basename(file, '.cpp'))) {
    progress(`Fuzzing ${name}`);
    const common = [
      '-verbosity=0',
      '-print_final_stats=1',
      '-timeout=20',
      '-artifact_prefix=build/',
    ];
    run(`build/native/tests/fuzz_${name}`, [...common, ...flags, scratchFolder()]);
  }
}
