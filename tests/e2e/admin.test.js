// The admin page's options, files and signing in.
import assert from 'node:assert/strict';
import { readFileSync, readdirSync } from 'node:fs';
import { test } from 'node:test';
import {
  ADMIN, Admin, FORM, GYRE, PASSWORD, Process, developmentYaml, inProject, offer, readProjectFile,
  runGyre, runWithConfig, startServer, tempDir,
} from '../support/js/index.js';

const VIEWS = ['channels', 'subscribers', 'presence', 'history', 'tail'];

const status = async (answer) => (await answer).status;
const info = (server, headers) =>
  server.request('POST', '/admin/api', { headers, body: '{"method":"info"}' });

test('is off unless enabled', async (t) => {
  const server = await startServer(t, { admin: { ...ADMIN, enabled: false } });
  for (const path of ['/', '/admin/init', '/admin/api', '/admin/ui/main.js', '/admin/ui/tail']) {
    assert.equal(await status(server.request('GET', path)), 404, path);
  }
});

test('serves every file of the page as it is, under a strict policy', async (t) => {
  const server = await startServer(t, { admin: { ...ADMIN, handler_prefix: '/a/ops/' } });
  for (const name of readdirSync(inProject('server/admin/page'))) {
    const path = name === 'index.html' ? '/a/ops/' : `/a/ops/admin/ui/${name}`;
    const { headers, body } = await server.request('GET', path);
    assert.equal(body, readProjectFile(`server/admin/page/${name}`), name);
    assert.match(
      headers['content-security-policy'],
      /^default-src 'none';.*frame-ancestors 'none'/,
    );
    assert.doesNotMatch(headers['content-security-policy'], /unsafe|\*|:/);
    assert.equal(headers['x-content-type-options'], 'nosniff');
  }
  const redirect = await server.request('GET', '/a/ops');
  assert.deepEqual([redirect.status, redirect.headers.location], [307, './ops/']);
  assert.equal(await status(server.request('POST', '/a/ops/')), 405);
  assert.equal(await status(server.request('GET', '/')), 404);
  assert.equal(await status(offer(server, PASSWORD, { prefix: '/a/ops' })), 200);
});

test('is on the internal listener, unless external', async (t) => {
  for (const external of [false, true]) {
    const http_server = { internal_address: '127.0.0.2', internal_port: 0 };
    const server = await startServer(t, { http_server, admin: { ...ADMIN, external } });
    const { port } = await server.logged(/listening for internal/);
    const inside = await fetch(`http://127.0.0.2:${port}/admin/init`);
    await inside.text();
    const outside = await server.request('GET', '/admin/init');
    assert.deepEqual([inside.status, outside.status], external ? [404, 200] : [200, 404]);
  }
});

test('a token opens the API and the views, on any server with its password and secret', async (t) => {
  const [first, twin, other, renewed] = await Promise.all([
    startServer(t, { admin: ADMIN }),
    startServer(t, { admin: ADMIN, http_api: { disabled: true } }),
    startServer(t, { admin: { ...ADMIN, secret: 'another' } }),
    startServer(t, { admin: { ...ADMIN, password: 'another' } }),
  ]);
  const { headers } = await Admin.signIn(first);
  assert.equal(JSON.parse((await info(twin, headers)).body).result.nodes.length, 1);
  assert.equal(await status(info(other, headers)), 401);
  assert.equal(await status(info(renewed, headers)), 401);
  assert.equal(await status(info(first)), 401);
  assert.equal(await status(first.request('POST', '/api/info', { headers, body: '{}' })), 401);
  for (const view of VIEWS) {
    const path = `/admin/ui/${view}?channel=a`;
    assert.equal(await status(first.request('GET', path)), 401, view);
    assert.equal(await status(other.request('GET', path, { headers })), 401, view);
  }
});

test('takes the password from a form of either kind or the query, and never logs it', async (t) => {
  const server = await startServer(t, { admin: ADMIN, log: { level: 'trace' } });
  const form = new FormData();
  form.append('password2', 'no');
  form.append('password', PASSWORD);
  assert.equal(
    await status(fetch(`${server.url}/admin/auth`, { method: 'POST', body: form })),
    200,
  );
  const query = new URLSearchParams({ password: PASSWORD });
  assert.equal(await status(server.request('POST', `/admin/auth?${query}`)), 200);

  const broken = {
    headers: { 'Content-Type': 'multipart/form-data; boundary="' },
    body: '--"\r\n',
  };
  assert.equal(await status(server.request('POST', '/admin/auth', broken)), 400);
  const large = { headers: FORM, body: `${query}&a=${'a'.repeat(1 << 20)}` };
  assert.equal(await status(server.request('POST', '/admin/auth', large)), 400);
  assert.equal(await status(offer(server, 'the admin typo')), 400);
  await server.stop();
  assert.doesNotMatch(server.process.stderr, /the.admin/);
});

test('five wrong passwords hold up their address, but no other and no known browser, on 4 threads', async (t) => {
  const server = await startServer(t, { admin: ADMIN, node: { threads: 4 } });
  const signedIn = await offer(server, PASSWORD);
  const [cookie, ...attributes] = signedIn.headers['set-cookie'][0].split('; ');
  assert.deepEqual(attributes.slice(0, 2), ['HttpOnly', 'SameSite=Strict']);

  const guess = (_, i) =>
    status(offer(server, `guess ${i}`, { headers: { 'X-Forwarded-For': `192.0.2.${i}` } }));
  const outcomes = await Promise.all(Array.from({ length: 12 }, guess));
  assert.deepEqual(outcomes.sort(), [...Array(5).fill(400), ...Array(7).fill(429)]);

  const held = await offer(server, PASSWORD, { headers: { Cookie: `${cookie}x` } });
  assert.equal(held.status, 429);
  assert.ok(held.headers['retry-after'] > 0 && held.headers['retry-after'] <= 60);
  await server.logged((e) => e.address === '127.0.0.1' && /too many wrong/.test(e.reason));
  assert.equal(await status(offer(server, PASSWORD, { from: '127.0.0.2' })), 200);

  const known = { headers: { Cookie: `a=b; ${cookie}` } };
  assert.equal(await status(offer(server, PASSWORD, known)), 200);
  for (let i = 0; i < 5; i++) assert.equal(await status(offer(server, 'wrong', known)), 400);
  assert.equal(await status(offer(server, PASSWORD, known)), 429);
  assert.equal(await status(info(server, { Authorization: `token ${cookie.split('=')[1]}` })), 401);
  assert.equal(
    await status(info(server, new Admin(server, JSON.parse(signedIn.body).token).headers)),
    200,
  );
});

test('with no password or no secret, nobody signs in and the log says why', async (t) => {
  for (const lacking of ['password', 'secret']) {
    const server = await startServer(t, { admin: { ...ADMIN, [lacking]: '' } });
    for (const password of ['', PASSWORD]) assert.equal(await status(offer(server, password)), 400);
    await server.logged((entry) => entry.reason === `admin.${lacking} is not set`);
    assert.equal(await status(info(server, { Authorization: 'token ' })), 401);
  }
});

test('insecure asks for no token, and still refuses pages of other origins', async (t) => {
  const server = await startServer(t, { admin: { enabled: true, insecure: true } });
  assert.equal(await status(info(server)), 200);
  assert.equal(await status(info(server, { 'Sec-Fetch-Site': 'same-origin' })), 200);
  // Over plain HTTP, a browser sends Origin and no Sec-Fetch-Site.
  const plain = { Origin: 'http://192.0.2.1' };
  assert.equal(await status(info(server, { ...plain, 'X-Requested-With': 'gyre' })), 200);
  const preflight = await server.request('OPTIONS', '/admin/api', { headers: plain });
  assert.equal(preflight.status, 405);
  for (const headers of [
    { 'Sec-Fetch-Site': 'cross-site' },
    { 'Sec-Fetch-Site': 'same-site' },
    plain,
    { ...plain, 'X-Requested-With': 'com.example.webview' },
    { Origin: 'null' },
  ]) {
    assert.equal(await status(info(server, headers)), 403);
    assert.equal(await status(offer(server, 'a', { headers })), 403);
  }
});

test('checkconfig names what is wrong with the options', async (t) => {
  const at = (handler_prefix) => ({ admin: { ...ADMIN, handler_prefix } });
  const health = (handler_prefix) => ({ health: { enabled: true, handler_prefix } });
  const cases = [
    [{ admin: { enabled: true } }, 0, /admin.password: is not set.*\n.*admin.secret: is not set/],
    [{ admin: { enabled: true, insecure: true } }, 0, /^warning: .*admin.insecure: gives.*\n$/],
    [{ admin: { ...ADMIN, web_path: '/srv' } }, 1, /admin.web_path: asks for/],
    [at('ops'), 1, /admin.handler_prefix: .* is not a path/],
    [at('/api'), 1, /admin.handler_prefix: is the same as http_api.handler_prefix/],
    [{ ...at('/'), ...health('/') }, 1, /is the same as/],
    [{ ...at('/a'), ...health('/a/admin/ui/x') }, 1, /health.handler_prefix: is one of the admin/],
    [{ ...at(''), http_api: { handler_prefix: '/admin/api' } }, 1, /is one of the admin page's/],
    [{ ...at('/'), ...health('/admin/health') }, 0, /^$/],
  ];
  for (const [config, code, pattern] of cases) {
    const outcome = await runWithConfig(t, config, ['checkconfig']);
    assert.match(outcome.stderr, pattern);
    assert.equal(outcome.status, code, outcome.stderr);
  }
});

test('genconfig writes a password and a secret, and leaves the page off', async (t) => {
  const cwd = tempDir(t);
  await runGyre(['genconfig'], { cwd });
  const { admin } = JSON.parse(readFileSync(`${cwd}/config.json`, 'utf8'));
  assert.equal(admin.enabled, false);
  assert.match(`${admin.password} ${admin.secret}`, /^(\w{64}) (?!\1)\w{64}$/);
});

test('./dev run says where the page is, and turns it on only on loopback', async (t) => {
  async function offered(config, ...flags) {
    const script =
      'set -eu; source "$0"; offer_admin_page "$@"; echo "on: ${GYRE_ADMIN_PASSWORD:-}"';
    const command = ['bash', '-c', script, inProject('tools/admin_page.sh'), GYRE, ...flags];
    const shell = new Process(command, { cwd: tempDir(t, { 'config.yaml': config }) });
    assert.equal(await shell.exited(), 0, shell.stderr);
    return shell.stdout;
  }
  const development = developmentYaml();
  assert.match(await offered(development), /127.0.0.1:8000\/\n {2}password: (ab){32}\n/);
  assert.match(
    await offered(
      development,
      '--http_server.internal_port=9',
      '--admin.handler_prefix=/o',
      '--admin.password=$(a)\'"`b`',
    ),
    /127.0.0.1:9\/o\/\n {2}password: \$\(a\)'"`b`\n/,
  );
  const loopback = 'http_server: {address: 127.0.0.1}';
  assert.match(await offered(loopback), /password: (\w{24}) .*\non: \1\n$/);
  assert.match(await offered(`${loopback}\nadmin: {enabled: false}`), /is off.*\non: \n$/);
  assert.match(await offered('log: {level: info}'), /is off.*\non: \n$/);
});
