import { buildPackage, installPackage } from '../lib/build-package.mjs';
import { run } from '../lib/process.mjs';

await buildPackage();
installPackage();
run('node', ['bench/main.mjs', ...process.argv.slice(2)], { stdio: 'inherit' });
