// npm test runs everything; npm test -- <file ...> only those node:test files.
import './build.mjs';
import { buildNative, fuzz } from '../lib/native.mjs';
import { progress, run } from '../lib/process.mjs';
import { installTestPrograms } from '../lib/toolchain.mjs';

const files = process.argv.slice(2);
if (files.length === 0) {
  buildNative();
  progress('Running the C++ tests');
  run('build/native/tests/unit_tests', []);
  fuzz(['-seed=1', '-runs=10000']);
}
installTestPrograms();
progress('Running the JavaScript tests, against the packed package');
const options = ['--test', '--test-concurrency=2', '--test-timeout=600000', '--test-reporter=spec'];
run('node', [...options, ...(files.length > 0 ? files : ['tests/*/*.test.js'])], {
  stdio: 'inherit',
});
