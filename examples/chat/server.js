// The chat's backend: it serves the page and tells Gyre who each user is, by a token or through
// the connect proxy, and hears from Gyre who is online. Messages never pass through it; they go from
// browser to Gyre to browser.
import { createHmac } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { parse } from 'yaml';
import * as logins from './logins.js';
import { Online } from './online.js';

const TOKEN_LIFE_SECONDS = 600;
const MAX_NAME_LENGTH = 32;
const MAX_EVENTS_BYTES = 1 << 20;
// After a code from 4500 to 4999, the SDK does not reconnect.
const NOT_LOGGED_IN = { code: 4501, reason: 'not logged in' };

const { env } = process;
const config = existsSync('config.yaml') ? parse(readFileSync('config.yaml', 'utf8')) : {};
const secret = env.GYRE_CLIENT_TOKEN_HMAC_SECRET_KEY || config?.client?.token?.hmac_secret_key;
const gyrePort = env.GYRE_HTTP_SERVER_PORT || config?.http_server?.port || 8000;
const apiKey = env.GYRE_HTTP_API_KEY || config?.http_api?.key;
const eventsSecret = env.GYRE_EVENTS_SECRET || config?.events?.secret;
const port = Number(env.PORT || 3000);

if (!secret) {
  console.error(
    'No token secret. Start Gyre with ./dev run, which writes one to config.yaml, ' +
      'or set GYRE_CLIENT_TOKEN_HMAC_SECRET_KEY.',
  );
  process.exit(1);
}

const online = eventsSecret ? new Online({ port: gyrePort, apiKey, eventsSecret }) : undefined;
if (!online) console.error('Nobody will be shown online: see events in tools/development.yaml.');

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

/** @typedef {import('node:http').IncomingMessage} Request */
/** @typedef {{ status?: number, type: string, body: string | Buffer, cookie?: string }} Answer */

/** @type {(value: unknown) => Answer} */
const json = (value) => ({ type: 'application/json', body: JSON.stringify(value) });

/** @type {(status: number, body: string) => Answer} */
const problem = (status, body) => ({ status, type: 'text/plain', body });

/**
 * @param {Request} request
 * @returns {Promise<Answer>}
 */
async function takeEvents(request) {
  const fits = Number(request.headers['content-length']) <= MAX_EVENTS_BYTES;
  const events = fits && online?.verify(await buffer(request), request.headers);
  if (!events) return problem(401, 'Not signed with events.secret.');
  await online?.take(events);
  return json({});
}

/**
 * @param {Request} request
 * @returns {Promise<Answer>}
 */
async function answer(request) {
  const { method, url = '/', headers } = request;
  const [path] = url.split('?');
  const user = logins.userOf(headers.cookie);

  // A real application checks a password here, and never takes the request's word.
  const name = new URLSearchParams(url.slice(path.length)).get('name')?.trim() ?? '';
  if (['/token', '/login'].includes(path) && (!name || name.length > MAX_NAME_LENGTH)) {
    return problem(400, `A name has 1 to ${MAX_NAME_LENGTH} characters.`);
  }

  switch (`${method} ${path}`) {
    case 'GET /session':
      return json({ gyrePort, user });
    case 'GET /online':
      return json(online?.list ?? { revision: 0, users: [] });
    case 'POST /token':
      return json({ token: connectionToken(name) });
    case 'POST /login':
      return { ...json({}), cookie: logins.start(name) };
    case 'POST /logout':
      return { ...json({}), cookie: logins.end(headers.cookie) };
    // The connect proxy. Gyre calls it with the Cookie header of the browser's WebSocket.
    case 'POST /gyre/connect':
      return json(user ? { result: { user } } : { disconnect: NOT_LOGGED_IN });
    case 'POST /gyre/events':
      return takeEvents(request);
  }
  const [type, file] = files.get(path) ?? [];
  if (!type || !file) return problem(404, 'Not found.');
  return { type, body: readFileSync(new URL(file, import.meta.url)) };
}

const server = createServer(async (request, response) => {
  const { status = 200, type, body, cookie } = await answer(request).catch((error) => {
    console.error(error.message);
    return problem(500, 'The backend failed.');
  });
  if (cookie) response.setHeader('Set-Cookie', cookie);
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
  // A Gyre that is not running yet will send events_lost when it starts.
  online?.catchUp().catch((error) => console.error(`Cannot ask who is online: ${error.message}`));
});
