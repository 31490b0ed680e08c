import { buildPackage, installPackage } from '../lib/build-package.mjs';
import { run } from '../lib/process.mjs';

await buildPackage();
installPackage();
run('node', ['bench/main.ts', ...process.argv.slice(2)], { stdio: 'inherit' });
