// The chat's backend: it serves the page and signs connection tokens. Messages never pass
// through it; they go from browser to Gyre to browser.
import { createHmac } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { parse } from 'yaml';

const TOKEN_LIFE_SECONDS = 600;
const MAX_NAME_LENGTH = 32;

const { env } = process;
const config = existsSync('config.yaml') ? parse(readFileSync('config.yaml', 'utf8')) : {};
const secret = env.GYRE_CLIENT_TOKEN_HMAC_SECRET_KEY || config?.client?.token?.hmac_secret_key;
const gyrePort = env.GYRE_HTTP_SERVER_PORT || config?.http_server?.port || 8000;
const port = Number(env.PORT || 3000);

if (!secret) {
  console.error(
    'No token secret. Start Gyre with ./dev run, which writes one to config.yaml, ' +
      'or set GYRE_CLIENT_TOKEN_HMAC_SECRET_KEY.',
  );
  process.exit(1);
}

/** @type {Map<string, [type: string, file: string]>} */
const files = new Map([
  ['/', ['text/html', 'public/index.html']],
  ['/chat.js', ['text/javascript', 'public/chat.js']],
  ['/style.css', ['text/css', 'public/style.css']],
  ['/centrifuge.js', ['text/javascript', '../../node_modules/centrifuge/build/index.mjs']],
]);

/**
 * A JWT that lets its bearer connect as `user`.
 * @param {string} user
 */
function connectionToken(user) {
  const claims = { sub: user, exp: Math.floor(Date.now() / 1000) + TOKEN_LIFE_SECONDS };
  const signed = [{ alg: 'HS256', typ: 'JWT' }, claims]
    .map((part) => Buffer.from(JSON.stringify(part)).toString('base64url'))
    .join('.');
  return `${signed}.${createHmac('sha256', String(secret)).update(signed).digest('base64url')}`;
}

/**
 * @param {string} target A request's path and query.
 * @returns {[status: number, type: string, body: string | Buffer]}
 */
function answer(target) {
  const [path] = target.split('?');
  if (path === '/session') {
    // A real application takes the user from its login, never from the request's word.
    const name = new URLSearchParams(target.slice(path.length)).get('name')?.trim();
    if (!name || name.length > MAX_NAME_LENGTH) {
      return [400, 'text/plain', `A name has 1 to ${MAX_NAME_LENGTH} characters.`];
    }
    const url = `ws://127.0.0.1:${gyrePort}/connection/websocket`;
    return [200, 'application/json', JSON.stringify({ url, token: connectionToken(name) })];
  }
  const [type, file] = files.get(path) ?? [];
  if (!type || !file) return [404, 'text/plain', 'Not found.'];
  return [200, type, readFileSync(new URL(file, import.meta.url))];
}

const server = createServer((request, response) => {
  const [status, type, body] = answer(request.url ?? '/');
  response.writeHead(status, {
    'Content-Type': `${type}; charset=utf-8`,
    'Cache-Control': 'no-store',
  });
  response.end(body);
});

server.on('error', (error) => {
  console.error(`Cannot listen on port ${port}: ${error.message}`);
  process.exit(1);
});

server.listen(port, '127.0.0.1', () => {
  const address = /** @type {import('node:net').AddressInfo} */ (server.address());
  console.log(`Open http://localhost:${address.port} in two tabs.`);
});
