// The chat's backend: it serves the page, logs users in, and hears from Gyre who is online.
// Messages never pass through it; they go from browser to Gyre to browser.
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import * as gyre from './gyre.js';
import * as logins from './logins.js';
import * as online from './online.js';

const MAX_NAME_LENGTH = 32;
const MAX_EVENTS_BYTES = 1 << 20;
const port = Number(process.env.PORT || 3000);

/** @type {Map<string, [type: string, file: string]>} */
const files = new Map([
  ['/', ['text/html', 'public/index.html']],
  ['/chat.js', ['text/javascript', 'public/chat.js']],
  ['/outbox.js', ['text/javascript', 'public/outbox.js']],
  ['/view.js', ['text/javascript', 'public/view.js']],
  ['/style.css', ['text/css', 'public/style.css']],
  ['/centrifuge.js', ['text/javascript', '../../node_modules/centrifuge/build/index.mjs']],
]);

/** @typedef {{ status?: number, type: string, body: string | Buffer }} Answer */

/** @type {(value: unknown) => Answer} */
const json = (value) => ({ type: 'application/json', body: JSON.stringify(value) });

/** @type {(status: number, body: string) => Answer} */
const problem = (status, body) => ({ status, type: 'text/plain', body });

/** @type {(request: import('node:http').IncomingMessage) => Promise<Answer>} */
async function answer(request) {
  const { method, url = '/', headers } = request;
  const [path] = url.split('?');
  const login = logins.find(headers.authorization);

  switch (`${method} ${path}`) {
    case 'POST /login': {
      // A real application checks a password here, and never takes the request's word.
      const name = new URLSearchParams(url.slice(path.length)).get('name')?.trim();
      if (!name || name.length > MAX_NAME_LENGTH) return problem(400, `A name has 1 to ${MAX_NAME_LENGTH} characters.`);
      const { user, secret } = logins.start(name);
      return json({ user, secret, gyrePort: gyre.port });
    }
    case 'POST /token':
      return login ? json(await logins.signToken(login)) : problem(401, 'Not logged in.');
    case 'POST /logout':
      if (login) await logins.end(login);
      return json({});
    case 'GET /online':
      return json(online.list());
    case 'POST /gyre/events': {
      const fits = Number(headers['content-length']) <= MAX_EVENTS_BYTES;
      const events = fits && online.verify(await buffer(request), headers);
      if (!events) return problem(401, 'Not signed with events.secret.');
      await online.take(events);
      return json({});
    }
  }
  const [type, file] = files.get(path) ?? [];
  if (!type || !file) return problem(404, 'Not found.');
  return { type, body: readFileSync(new URL(file, import.meta.url)) };
}

const server = createServer(async (request, response) => {
  const { status = 200, type, body } = await answer(request).catch((error) => {
    console.error(error.message);
    return problem(500, 'The backend failed.');
  });
  response.writeHead(status, { 'Content-Type': `${type}; charset=utf-8`, 'Cache-Control': 'no-store' }).end(body);
});

server.on('error', (error) => {
  console.error(`Cannot listen on port ${port}: ${error.message}`);
  process.exit(1);
});

server.listen(port, '127.0.0.1', () => {
  const address = /** @type {import('node:net').AddressInfo} */ (server.address());
  console.log(`Open http://localhost:${address.port} in two tabs.`);
  // A Gyre that is not running yet will send events_lost when it starts.
  online.catchUp().catch((error) => console.error(`Cannot ask who is online: ${error.message}`));
});
