import { buildPackage, installPackage } from '../lib/build-package.mjs';
import { buildSite } from '../lib/build-site.mjs';
import { progress } from '../lib/process.mjs';

await buildPackage();
installPackage();
await buildSite();
progress('Built build/tidegate.tgz, the package, and build/web, the demo page');
