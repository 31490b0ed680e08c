// Behind every npm script: sets up what a fresh clone lacks, then runs tasks/<name>.mjs on the
// toolchain's Node. It imports nothing from npm, as nothing may be installed yet.
import { spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { progress, root, run } from './lib/process.mjs';
import { activateToolchain } from './lib/toolchain.mjs';

const [task, ...args] = process.argv.slice(2);

function installDependencies() {
  const wanted = createHash('sha256')
    .update(readFileSync(join(root, 'package-lock.json')))
    .digest('hex');
  const mark = join(root, 'node_modules', '.lock-digest');
  if (existsSync(mark) && readFileSync(mark, 'utf8') === wanted) return;
  progress('Installing npm dependencies');
  run('npm', ['ci', '--include=dev', '--ignore-scripts', '--no-audit', '--no-fund']);
  writeFileSync(mark, wanted);
}

activateToolchain();
// `prepare` also runs inside npm's own install, which has just fetched the dependencies.
if (task !== 'prepare' || !existsSync(join(root, 'node_modules', 'esbuild'))) installDependencies();

const child = spawn('node', [join(root, 'scripts', 'tasks', `${task}.mjs`), ...args], {
  cwd: root,
  stdio: 'inherit',
  env: {
    ...process.env,
    PATH: join(root, 'node_modules', '.bin') + delimiter + process.env.PATH,
    CLOUDFLARE_CF_FETCH_ENABLED: 'false',
    DENO_NO_UPDATE_CHECK: '1',
    DO_NOT_TRACK: '1',
    NEXT_TELEMETRY_DISABLED: '1',
    WRANGLER_HIDE_BANNER: 'true',
    WRANGLER_SEND_ERROR_REPORTS: 'false',
    WRANGLER_SEND_METRICS: 'false',
  },
});
for (const signal of /** @type {const} */ (['SIGINT', 'SIGTERM'])) {
  process.on(signal, () => child.kill(signal));
}
child.on('exit', (code) => process.exit(code ?? 1));
