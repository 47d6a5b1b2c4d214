// Serves the page, and gives each visitor a token. Cursors never pass through it.
import { createHmac, randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { parse } from 'yaml';

const { http_server, client, channel } = parse(readFileSync('config.yaml', 'utf8'));
const port = Number(process.env.PORT ?? 3002);
const ANIMALS = ['Badger', 'Crane', 'Fox', 'Heron', 'Ibex', 'Lynx', 'Marten', 'Otter', 'Puffin', 'Wren'];
let visitors = 0;

if (!channel?.namespaces?.some((/** @type {{name: string}} */ { name }) => name === 'cursors')) {
  console.error('config.yaml lacks the namespace "cursors". Remove the file, and ./dev run writes a new one.');
  process.exit(1);
}

/** @type {Map<string, [type: string, file: string]>} */
const files = new Map([
  ['/', ['text/html', 'public/index.html']],
  ['/page.js', ['text/javascript', 'public/page.js']],
  ['/centrifuge.js', ['text/javascript', '../../node_modules/centrifuge/build/index.mjs']],
]);

/** A JWT for a new user, for a day. Gyre adds its `info` to each entry that the user writes. */
function newToken() {
  const info = { name: ANIMALS[visitors % ANIMALS.length], hue: (visitors++ * 137) % 360 };
  const claims = { sub: randomUUID(), info, exp: Math.floor(Date.now() / 1000) + 86_400 };
  const signed = [{ alg: 'HS256' }, claims].map((part) => Buffer.from(JSON.stringify(part)).toString('base64url')).join('.');
  return `${signed}.${createHmac('sha256', client.token.hmac_secret_key).update(signed).digest('base64url')}`;
}

createServer(({ method, url = '' }, response) => {
  if (method === 'POST' && url === '/token') {
    return response.end(JSON.stringify({ token: newToken(), gyrePort: http_server.port }));
  }
  const [type, file] = files.get(url) ?? [];
  if (!type || !file) return response.writeHead(404).end();
  response.setHeader('Content-Type', type).end(readFileSync(new URL(file, import.meta.url)));
}).listen(port, '127.0.0.1', () => console.log(`Open http://localhost:${port} in two windows`));
