// Which pages may use the client endpoints. browser_origins.test.js shows it with real requests.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  checkCases, handshake, makeCertificate, startCookieLogin, startServer, tlsOptions, withConnect,
} from '../support/js/index.js';

const CONNECT = '{"id":1,"connect":{}}';
const LISTED = 'https://app.example.com';
const STRANGER = 'https://stranger.example';
const BROWSER = { 'User-Agent': 'Mozilla/5.0 (X11; Linux x86_64)', Cookie: 'session=ann' };

const metadata = (site, mode = 'cors', destination = 'empty') =>
  ({ 'Sec-Fetch-Site': site, 'Sec-Fetch-Mode': mode, 'Sec-Fetch-Dest': destination });

function plain(method, path, body = '') {
  return (headers) => handshake({
    method,
    path,
    headers: {
      Connection: null, Upgrade: null, 'Sec-WebSocket-Key': null, 'Sec-WebSocket-Version': null,
      'Content-Type': 'text/plain', 'Content-Length': body.length, ...headers,
    },
  }) + body;
}

// Each endpoint's request, as a function of its headers, and its status when it is admitted.
const GETS = {
  'GET sse': [plain('GET', withConnect('/connection/sse', CONNECT)), 200],
  'GET uni_sse': [plain('GET', '/connection/uni_sse'), 200],
};
const INIT = { init: [plain('GET', '/connection/init'), 200] };
const POSTS = {
  sse: [plain('POST', '/connection/sse', CONNECT), 200],
  uni_sse: [plain('POST', '/connection/uni_sse', '{}'), 200],
  http_stream: [plain('POST', '/connection/http_stream', CONNECT), 200],
  uni_http_stream: [plain('POST', '/connection/uni_http_stream', '{}'), 200],
  emulation: [plain('POST', '/emulation', '{}'), 404],
  preflight: [plain('OPTIONS', '/emulation'), 204],
};
const WEBSOCKETS = {
  websocket: [(headers) => handshake({ headers }), 101],
  uni_websocket: [
    (headers) => handshake({ path: withConnect('/connection/uni_websocket', '{}'), headers }), 101,
  ],
};
const HTTP = { ...GETS, ...INIT, ...POSTS };
const ALL = { ...HTTP, ...WEBSOCKETS };

const answer = (server, request) => server.rawRequest(request, { close: true });

/** Runs a table of `name: [endpoints, headers, 'admitted' or 'refused']`. */
function checkSenders(server, cases) {
  return checkCases(cases, async (endpoints, headers) => {
    const outcomes = {};
    for (const [name, [request, admitted]] of Object.entries(endpoints)) {
      const response = await answer(server, request({ Host: 'gyre.example.com', ...headers }));
      const readable = 'access-control-allow-origin' in response.headers;
      outcomes[name] = response.status === admitted ? 'admitted'
        : response.status === 403 && !readable ? 'refused' : response.status;
    }
    const distinct = new Set(Object.values(outcomes));
    return distinct.size === 1 ? [...distinct][0] : outcomes;
  });
}

test('a page that is not allowed is refused everywhere, before the backend is called', async (t) => {
  // One connection a second: were a refused request counted, the last one would get 503.
  const { server, backend } = await startCookieLogin(t,
    { allowed_origins: [LISTED], connection_rate_limit: 1 });
  const refused = (endpoints, headers) => [endpoints, { ...BROWSER, ...headers }, 'refused'];
  const events = { Accept: 'text/event-stream' };
  const own = 'http://gyre.example.com';

  await checkSenders(server, {
    'another site': refused(ALL, { Origin: STRANGER, ...metadata('cross-site') }),
    'another site, without metadata': refused(ALL, { Origin: STRANGER, ...events }),
    'a sibling domain': refused(ALL, { Origin: 'https://a.example.com', ...metadata('same-site') }),
    'another port': refused(ALL, { Origin: 'https://gyre.example.com:8443', ...events }),
    'another scheme': refused(ALL, { Origin: own, ...metadata('cross-site') }),
    'another scheme, says the proxy': refused(ALL,
      { Origin: own, 'X-Forwarded-Proto': 'https', ...events }),
    'a longer name': refused(ALL, { Origin: `${LISTED}.stranger.example`, ...events }),
    'an opaque origin': refused(ALL, { Origin: 'null', ...events }),
    'metadata without an origin': refused(ALL, metadata('cross-site')),

    'a link': refused(HTTP, metadata('cross-site', 'navigate', 'document')),
    'a link in a mail program': refused(HTTP, metadata('none', 'navigate', 'document')),
    'a link on its own page': refused(HTTP, metadata('same-origin', 'navigate', 'document')),
    'an image on its own page': refused(HTTP, metadata('same-origin', 'no-cors', 'image')),
    'a prefetch on its own page': refused(GETS, metadata('same-origin', 'no-cors')),
    'a CORS image on a listed page': refused(HTTP,
      { Origin: LISTED, ...metadata('same-site', 'cors', 'image') }),
    'a form on a listed page': refused(POSTS, { Origin: LISTED, 'Upgrade-Insecure-Requests': 1 }),

    'plain HTTP, a forged Accept': refused({ ...GETS, ...INIT }, { Referer: STRANGER, ...events }),
    'plain HTTP, also no Referer': refused({ ...GETS, ...INIT }, events),
    'plain HTTP, also no cookie': refused(GETS, { Cookie: null, 'Accept-Language': '', ...events }),
    'plain HTTP, a listed origin in the path': refused(GETS,
      { Referer: `${STRANGER}/${LISTED}`, ...events }),
    'plain HTTP, an element on its own page': refused(GETS, { Referer: own, Accept: '*/*' }),
    'plain HTTP, a CORS element on a listed page': refused(GETS, { Origin: LISTED, Accept: '*/*' }),
    'a link in a renamed browser': refused(GETS, { 'User-Agent': 'x', Accept: 'text/html,*/*' }),
    'an image in a renamed browser': refused(GETS, { 'User-Agent': 'x', Accept: 'image/png,*/*' }),
  });

  assert.equal((await answer(server, POSTS.http_stream[0]({ Cookie: 'last' }))).status, 200);
  assert.deepEqual(backend.calls.map(({ headers }) => headers.cookie), ['last']);
});

test('listed pages, its own pages and programs are admitted', async (t) => {
  const { server } = await startCookieLogin(t, { allowed_origins: [LISTED] });
  const page = (endpoints, headers) =>
    [endpoints, { ...BROWSER, Accept: 'text/event-stream', ...headers }, 'admitted'];
  const program = (headers) => [ALL, headers, 'admitted'];
  const own = 'https://gyre.example.com';

  await checkSenders(server, {
    listed: page(ALL, { Origin: LISTED, ...metadata('same-site') }),
    'listed, without metadata': page(ALL, { Origin: LISTED }),
    'listed, with no cookie and any Accept': page(ALL,
      { Origin: LISTED, Cookie: null, Accept: '*/*' }),
    'listed, a beacon': page(POSTS, { Origin: LISTED, ...metadata('same-site', 'no-cors') }),
    'listed, behind a proxy that changes Host': page(GETS, { Referer: `${LISTED}/page` }),

    'own, behind a TLS proxy': page(ALL, { Origin: own, 'X-Forwarded-Proto': 'https' }),
    'own, with the default port in Host': page(ALL, { Origin: own, Host: 'GYRE.example.com:443' }),
    'own, by X-Forwarded-Host': page(ALL,
      { Origin: own, Host: 'upstream', 'X-Forwarded-Host': 'gyre.example.com' }),
    'own, by metadata alone': page(ALL, { Host: 'upstream', ...metadata('same-origin') }),
    'own, at an IPv6 address': page(ALL, { Origin: 'http://[::1]:8000', Host: '[::1]:8000' }),
    'own, by Referer': page(GETS, { Referer: 'http://gyre.example.com/a?b' }),
    'own, fetching init': page(INIT, { Referer: 'http://gyre.example.com/', Accept: '*/*' }),
    'an extension': page(GETS, metadata('none')),

    'no headers': program({}),
    'curl with a cookie': program({ 'User-Agent': 'curl/8', Accept: '*/*', Cookie: 'session=ann' }),
    Java: program({ 'User-Agent': 'Java/17', Accept: 'text/html, image/gif, */*; q=.2' }),
    'an uptime monitor': program({ 'User-Agent': 'Mozilla/5.0 (compatible; Monitor)' }),
    'a program named Mozilla, with a cookie': page({ ...POSTS, ...WEBSOCKETS }, { Accept: null }),
  });
});

test("Node's fetch is admitted, though it sends some fetch metadata", async (t) => {
  const { server } = await startCookieLogin(t);
  const headers = { Cookie: 'session=ann' };
  for (const options of [{ headers }, { headers, method: 'POST', body: '{}' }]) {
    const response = await fetch(`${server.url}/connection/uni_sse`, options);
    assert.match(await response.text(), /"code":4501/);
  }
});

const pageAt = (Host, scheme = 'http') => ({ Host, Origin: `${scheme}://${Host}` });
// As much as a script can hide of a GET to its own origin, where it may change User-Agent.
const disguisedAt = (Host) =>
  ({ Host, 'User-Agent': 'curl/8', 'Accept-Language': '', 'Accept-Encoding': 'gzip, deflate' });

test('with a login, a name that can be rebound must be listed only for WebSocket', async (t) => {
  const { server } = await startCookieLogin(t, {}, { http_server: { allowed_hosts: ['own.test'] } });
  await checkSenders(server, {
    WebSocket: [WEBSOCKETS, pageAt('rebound.test'), 'refused'],
    'WebSocket, at an allowed host': [WEBSOCKETS, pageAt('own.test:8000'), 'admitted'],
    'the others': [HTTP, pageAt('rebound.test'), 'admitted'],
    'a disguised GET': [GETS, disguisedAt('rebound.test'), 'admitted'],
  });
  await server.logged(/allowed_hosts: \[.*rebound\.test/);
});

for (const [option, value] of Object.entries({
  insecure: true,
  insecure_skip_token_signature_verify: true,
  allow_anonymous_connect_without_token: true,
  user_id_http_header: 'X-User',
})) {
  test(`with ${option}, a name that can be rebound must be listed everywhere`, async (t) => {
    const { server } = await startCookieLogin(t,
      { allowed_origins: ['http://listed.test'], [option]: value },
      { http_server: { allowed_hosts: ['own.test'] } });
    const program = { Host: 'gyre:8000', 'Accept-Language': '*' };

    await checkSenders(server, {
      'a name': [ALL, pageAt('rebound.test:8000'), 'refused'],
      'a name like an address': [ALL, pageAt('127.0.0.1.rebound.test'), 'refused'],
      'a name of hexadecimal digits': [ALL, pageAt('cafe'), 'refused'],
      'a name that a proxy replaces': [ALL,
        { ...pageAt('rebound.test'), Host: 'own.test', 'X-Forwarded-Host': 'rebound.test' }, 'refused'],
      'a disguised GET': [GETS, { ...disguisedAt('rebound.test'), 'X-Forwarded-Proto': 'https' }, 'refused'],

      'a listed origin': [ALL, pageAt('listed.test'), 'admitted'],
      'a listed origin, disguised': [GETS, disguisedAt('listed.test'), 'admitted'],
      'an allowed host': [ALL, pageAt('own.test:8000'), 'admitted'],
      'a name with a certificate': [ALL, pageAt('gyre.example.com', 'https'), 'admitted'],
      localhost: [ALL, pageAt('localhost:8000'), 'admitted'],
      'an address': [ALL, pageAt('192.168.1.5:8000'), 'admitted'],
      'a program': [ALL, { Host: 'gyre:8000' }, 'admitted'],
      "Node's fetch": [ALL, { ...program, 'Sec-Fetch-Mode': 'cors' }, 'admitted'],
      'an app behind a TLS proxy': [ALL, { ...program, 'Accept-Encoding': 'gzip, br' }, 'admitted'],
    });
  });
}

test('over TLS, a plain HTTP page of the same host is another origin', async (t) => {
  const pair = makeCertificate();
  const server = await startServer(t, { http_server: { tls: tlsOptions(pair) } });

  await checkCases({ https: ['https', 101], http: ['http', 403] }, async (scheme) => {
    const request = handshake({ headers: { Origin: `${scheme}://localhost` } });
    return (await answer(server.overTls(pair.cert), request)).status;
  });
});

test('`*` admits the scripts of every page, but no link', async (t) => {
  await checkSenders((await startCookieLogin(t, { allowed_origins: ['*'] })).server, {
    'a script': [ALL, { Origin: STRANGER }, 'admitted'],
    'a file': [ALL, { Origin: 'null' }, 'admitted'],
    'a link': [HTTP, metadata('cross-site', 'navigate', 'document'), 'refused'],
  });
});

test('a pattern for addresses matches no name', async (t) => {
  const allowed_origins = ['http://192.168.*', '*://10.0.0.*:3000'];
  await checkSenders((await startCookieLogin(t, { allowed_origins })).server, {
    'an address': [WEBSOCKETS, { Origin: 'http://192.168.1.20' }, 'admitted'],
    'with a port': [WEBSOCKETS, { Origin: 'http://192.168.1.20:3000' }, 'admitted'],
    'any scheme': [WEBSOCKETS, { Origin: 'https://10.0.0.7:3000' }, 'admitted'],
    'a name': [WEBSOCKETS, { Origin: 'http://192.168.stranger.example' }, 'refused'],
    'a name and port': [WEBSOCKETS, { Origin: 'http://10.0.0.a.example:3000' }, 'refused'],
  });
});

test('each refusal is logged with its cause and remedy', async (t) => {
  const { server } = await startCookieLogin(t);
  const events = { Accept: 'text/event-stream' };

  for (const [headers, reason] of [
    [{ Origin: STRANGER, ...events }, /add "https:\/\/stranger\.example" to client\.allowed_origins/],
    [{ Referer: 'http://b.test/?secret', ...events }, /add "http:\/\/b\.test" to/],
    [{ Origin: 'null', ...events }, /sandboxed frame/],
    [metadata('none', 'navigate', 'document'), /for a link/],
    [{}, /add the header Accept: text\/event-stream/],
    [events, /Referrer-Policy: same-origin/],
  ]) {
    await answer(server, GETS['GET sse'][0]({ ...BROWSER, ...headers }));
    await server.logged((entry) =>
      entry.status === 403 && entry.path === '/connection/sse' && reason.test(entry.reason));
  }
});

test('a request that names two users is refused', async (t) => {
  const { server, backend } = await startCookieLogin(t, { user_id_http_header: 'X-User' });

  for (const [request] of Object.values(ALL)) {
    const { status } = await answer(server, request({ 'X-User': 'admin', 'x-user': 'ann' }));
    assert.equal(status, 400);
  }

  await server.logged(/user_id_http_header more than once/);
  assert.deepEqual(backend.calls, []);
});
