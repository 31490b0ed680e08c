import './build.mjs';
import { spawn } from 'node:child_process';
import { join } from 'node:path';
import { progress, root } from '../lib/process.mjs';

progress('Starting the worker on workerd');
const port = process.env.PORT ? ['--port', process.env.PORT] : [];
const options = ['--ip', '127.0.0.1', '--show-interactive-dev-session=false'];
const wrangler = spawn('wrangler', ['dev', ...options, ...port, ...process.argv.slice(2)], {
  cwd: join(root, 'worker'),
  stdio: 'inherit',
});
process.on('SIGINT', () => wrangler.kill('SIGINT'));
process.on('SIGTERM', () => wrangler.kill('SIGTERM'));
wrangler.on('exit', (code) => process.exit(code ?? 0));
