// npm run fuzz -- [seconds for each target] [target ...]
import { buildNative, fuzz } from '../lib/native.mjs';

const [seconds = '300', ...names] = process.argv.slice(2);
buildNative();
fuzz([`-max_total_time=${seconds}`], names);
