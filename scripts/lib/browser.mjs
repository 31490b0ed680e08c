import { existsSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { extname, join } from 'node:path';
import { chromium } from 'playwright-core';
import { findProgram } from './process.mjs';
import { HOST, listen } from './servers.mjs';

const MAC_CHROME = '/Applications/Google Chrome.app/Contents/MacOS/Google Chrome';

export const browserPath =
  findProgram('chromium', 'chromium-browser', 'google-chrome', 'google-chrome-stable', 'chrome') ??
  (existsSync(MAC_CHROME) ? MAC_CHROME : undefined);

export function launchBrowser() {
  if (!browserPath) throw new Error('No Chromium or Chrome was found on PATH');
  return chromium.launch({
    executablePath: browserPath,
    args: ['--disable-gpu', '--disable-quic'],
  });
}

/** @type {Record<string, string>} */
const TYPES = {
  '.html': 'text/html',
  '.js': 'text/javascript',
  '.css': 'text/css',
  '.svg': 'image/svg+xml',
  '.json': 'application/json',
};

/** Serves a folder as a plain static host would, under a sub-path.
 * @param {string} folder @param {Record<string, string>} [headers] */
export async function serveFolder(folder, headers = {}) {
  const base = '/some/path/';
  const server = createServer((request, response) => {
    const { pathname } = new URL(request.url ?? '', `http://${HOST}`);
    const file = join(folder, pathname.slice(base.length) || 'index.html');
    if (!pathname.startsWith(base) || !existsSync(file)) return response.writeHead(404).end();
    response.writeHead(200, { 'Content-Type': TYPES[extname(file)], ...headers });
    return response.end(readFileSync(file));
  });
  return { url: `http://${HOST}:${await listen(server.unref())}${base}` };
}
