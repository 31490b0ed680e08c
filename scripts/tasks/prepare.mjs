import { buildPackage } from '../lib/build-package.mjs';

await buildPackage();
