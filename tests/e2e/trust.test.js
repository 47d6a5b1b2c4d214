// Who may use the endpoints that ask for no key. 127.0.0.2 plays an address on the internet.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  ADMIN, API_KEY, Admin, handshake, openChannels, reload, runGyre, startServer, untilReady,
} from '../support/js/index.js';

const STRANGER = '127.0.0.2';
const ONLY_SELF = { trusted_networks: ['127.0.0.1'] };
const KEYLESS = {
  http_api: { insecure: true },
  admin: { enabled: true, insecure: true },
  prometheus: { enabled: true },
  channel: openChannels(),
};
const ADMIN_PATHS = ['/', '/admin/init', '/admin/api', '/admin/auth', '/admin/ui/channels', '/admin/ui/tail'];

/** A POST if the path takes one, and otherwise a GET. `from` is the address to send it from. */
async function send(server, path, { from, headers, body = '{"method":"info"}' } = {}) {
  const post = /api|auth/.test(path);
  const options = { headers, body: post ? body : undefined, localAddress: from, agent: false };
  const response = await server.request(post ? 'POST' : 'GET', path, options);
  return { status: response.status, body: response.body };
}

const statusOf = async (...request) => (await send(...request)).status;

test('an untrusted address is refused, and told the line that admits it', async (t) => {
  const server = await startServer(t, { ...KEYLESS, http_server: ONLY_SELF });
  for (const path of ['/metrics', '/api', '/api/info', '/api/batch', ...ADMIN_PATHS]) {
    const headers = { 'X-Forwarded-For': '127.0.0.1' };
    const { status, body } = await send(server, path, { from: STRANGER, headers });
    assert.equal(status, 403, path);
    assert.match(body, /http_server.trusted_networks: \[private, "127.0.0.2"\]/);
  }
  await server.logged((entry) => entry.level === 'warn' && /trusted_networks/.test(entry.reason));
  assert.equal(await statusOf(server, '/health', { from: STRANGER }), 200);

  const { applied } = await reload(server, (config) => config.http_server.trusted_networks.push(STRANGER));
  assert.deepEqual(applied, ['http_server.trusted_networks']);
  for (const path of ['/metrics', '/api/info', '/admin/api']) {
    assert.equal(await statusOf(server, path, { from: STRANGER }), 200, path);
  }
});

test('by default a proxy does not bring the internet to the metrics or an insecure API', async (t) => {
  const server = await startServer(t, KEYLESS);
  for (const [headers, status] of [
    [{}, 200],
    [{ 'X-Forwarded-For': '10.1.2.3, [fd00::1]:443' }, 200],
    [{ 'X-Forwarded-For': '10.1.2.3, 203.0.113.7' }, 403],
    [{ 'X-Forwarded-For': ['203.0.113.7', '10.1.2.3'] }, 403],
    [{ 'X-Forwarded-For': 'unknown' }, 403],
    [{ Forwarded: 'for=10.1.2.3;by=203.0.113.1, for="[fd00::1]:443"' }, 200],
    [{ Forwarded: 'for=10.1.2.3, proto=https; For="203.0.113.7:443"' }, 403],
    [{ 'X-Real-IP': '2001:db8::1' }, 403],
  ]) {
    for (const path of ['/metrics', '/api/info']) {
      assert.equal(await statusOf(server, path, { headers }), status, JSON.stringify(headers));
    }
    // The admin page's proxy has authenticated its visitor, who may be anywhere.
    assert.equal(await statusOf(server, '/admin/api', { headers }), 200);
  }
});

test('a key or a password works from any address and by any name', async (t) => {
  const server = await startServer(t, { admin: ADMIN, http_server: ONLY_SELF });
  const admin = await Admin.signIn(server);
  const headers = { ...admin.headers, 'X-API-Key': API_KEY, Host: 'gyre.example' };
  for (const path of ['/', '/api/info', '/admin/api']) {
    assert.equal(await statusOf(server, path, { from: STRANGER, headers }), 200, path);
  }
});

test('only a trusted address learns why the node is not ready', async (t) => {
  const server = await startServer(t, { http_server: ONLY_SELF, shutdown: { drain: '1h' } });
  const client = await server.connect();
  server.process.signal('SIGTERM');
  await untilReady(server, 503);
  assert.match((await send(server, '/ready')).body, /shutting down/);
  assert.deepEqual(await send(server, '/ready', { from: STRANGER }), {
    status: 503,
    body: '{"error":"the node is not ready"}',
  });
  client.destroy();
  assert.equal(await server.process.exited(), 0);
});

test('only a trusted proxy may name the user', async (t) => {
  const server = await startServer(t, {
    http_server: { trusted_networks: [STRANGER] },
    client: { user_id_http_header: 'X-User' },
    uni_sse: { enabled: true },
  });
  const headers = { 'X-User': 'admin' };
  assert.equal((await server.rawRequest(handshake({ headers }))).status, 403);
  assert.equal(await statusOf(server, '/connection/uni_sse', { headers }), 403);
  await server.connect(); // A token needs no proxy.

  await reload(server, (config) => delete config.http_server.trusted_networks);
  await (await server.open({ headers: { ...headers, 'X-Forwarded-For': '203.0.113.7' } })).connect({});
  assert.equal(Object.keys((await server.result('connections', { user: 'admin' })).connections).length, 1);
});

test('an insecure API serves backends by any name, and browsers only for its own pages', async (t) => {
  const server = await startServer(t, { ...KEYLESS, http_server: { allowed_hosts: ['Gyre.example'] } });
  const client = await server.connect({ channels: ['a'] });
  const page = (Host) => ({ Host, Origin: `http://${Host}` });
  const cases = [
    [{ Origin: 'http://elsewhere.example', 'Content-Type': 'text/plain' }, 403],
    [{ Origin: 'null' }, 403],
    [{ Origin: 'http://127.0.0.1:1' }, 403],
    [page('rebound.example:8000'), 403],
    [{ ...page('rebound.example'), 'Sec-Fetch-Site': 'same-origin' }, 403],
    [{ Origin: 'http://rebound.example', 'X-Forwarded-Host': 'rebound.example' }, 403],
    [{ Origin: 'http://rebound.example', 'X-Requested-With': 'gyre' }, 403],
    [page('gyre.example:8000'), 200],
    [{ Origin: server.url }, 200],
    [{ Host: 'centrifugo:8000' }, 200],
  ];
  for (const [index, [headers, status]] of cases.entries()) {
    const body = JSON.stringify({ channel: 'a', data: index });
    assert.equal(await statusOf(server, '/api/publish', { headers, body }), status, `case ${index}`);
  }
  assert.deepEqual(await client.nextPayloads(3), [7, 8, 9]);
});

test('a browser reads the metrics only by an allowed host, and Prometheus by any', async (t) => {
  const server = await startServer(t, { ...KEYLESS, http_server: { allowed_hosts: ['ops.example'] } });
  const browser = { 'Accept-Language': 'en' };
  for (const [headers, status] of [
    [{ ...browser, Host: 'rebound.example' }, 403],
    [{ ...browser, Host: 'ops.example' }, 200],
    [browser, 200],
    [{ Host: 'gyre-1:9000' }, 200],
  ]) {
    assert.equal(await statusOf(server, '/metrics', { headers }), status, JSON.stringify(headers));
  }
});

test('an insecure admin page answers only to addresses, localhost and listed names', async (t) => {
  const server = await startServer(t, { ...KEYLESS, http_server: { allowed_hosts: ['ops.example'] } });
  for (const Host of ['rebound.example:8000', '127.0.0.1.example', 'localhost.example', 'x.ops.example']) {
    for (const path of ADMIN_PATHS) {
      const { status, body } = await send(server, path, { headers: { Host } });
      assert.equal(status, 403, `${Host}${path}`);
      assert.ok(body.includes(`http_server.allowed_hosts: ["${Host.split(':')[0]}"]`), body);
    }
  }
  // Through a proxy that replaces Host with the server's address.
  for (const headers of [
    { 'X-Forwarded-Host': 'rebound.example' },
    { Origin: 'http://rebound.example', 'X-Requested-With': 'gyre' },
  ]) {
    assert.match((await send(server, '/admin/api', { headers })).body, /allowed_hosts: \["rebound/);
  }
  for (const Host of ['10.0.0.1', '[::1]:8000', 'localhost:1', 'a.localhost', 'OPS.example:443']) {
    assert.equal(await statusOf(server, '/admin/api', { headers: { Host } }), 200, Host);
  }
});

test('a reload turns insecure off', async (t) => {
  const server = await startServer(t, KEYLESS);
  await reload(server, (config) => (config.http_api.insecure = config.admin.insecure = false));
  for (const path of ['/api/info', '/admin/api']) assert.equal(await statusOf(server, path), 401);
});

test('checkconfig refuses what is no network or no host name', async () => {
  const { status, stderr } = await runGyre([
    'checkconfig',
    '--http_server.trusted_networks=10.0.0.0/33',
    '--http_server.allowed_hosts=https://ops.example',
  ]);
  assert.equal(status, 1);
  assert.match(stderr, /"10.0.0.0\/33" is not a network/);
  assert.match(stderr, /"https:\/\/ops.example" is not a host name/);
});
