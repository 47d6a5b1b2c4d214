import assert from 'node:assert/strict';
import { readFileSync, readdirSync, statSync } from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import {
  SECRET, configFile, inProject, makeCertificate, readProjectFile, runGyre, signToken, startServer,
  tempDir, tlsOptions, unixTime,
} from '../support/js/index.js';

/** `gyre(...args)` runs in a new directory, `gyre.cwd`, that holds `files`. */
function gyreIn(t, files, env) {
  const cwd = tempDir(t, files);
  return Object.assign((...args) => runGyre(args, { cwd, env }), { cwd });
}

function gyreWithTokens(t, token = {}, client = {}) {
  const config = { client: { token: { hmac_secret_key: SECRET, ...token }, ...client } };
  return gyreIn(t, configFile(config));
}

/** The output of a command that must succeed without a complaint. */
async function output(run) {
  const { status, stdout, stderr } = await run;
  assert.deepEqual({ status, stderr }, { status: 0, stderr: '' });
  return stdout;
}

async function assertFails(run, expected, message) {
  const { status, stdout, stderr } = await run;
  assert.match(stderr, message);
  assert.deepEqual({ status, stdout }, { status: expected, stdout: '' });
  return stderr;
}

const claimsOf = (token) => JSON.parse(Buffer.from(token.split('.')[1], 'base64url').toString());

test('version and help need no configuration', async (t) => {
  const gyre = gyreIn(t, { 'config.json': '{' });
  assert.match(await output(gyre('version')), /^Gyre v\d+\.\d+\.\d+\n$/);
  assert.match(await output(gyre('--help')), /--config[^]*checkconfig/);
  assert.match(await output(gyre('gentoken', '--help')), /--ttl/);
});

test('a command line that is not understood exits with 2 and names the cause', async (t) => {
  const gyre = gyreIn(t, { 'config.json': '{' });
  for (const [args, message] of [
    [['--http_server.prot=1'], /unknown flag; did you mean --http_server\.port\?/],
    [['--port', '1'], /--port: is a flag of Centrifugo v5 or older; write --http_server\.port/],
    [['--http_server.port'], /needs a value/],
    [['--config', ''], /--config: is empty/],
    [['-z'], /-z: unknown flag/],
    [['chekconfig'], /chekconfig: unexpected argument/],
    [['checkconfig', '--loose'], /--loose: unknown flag/],
    [['gensubtoken'], /--channel is required/],
    [['gentoken', '-t', '1h'], /--ttl/],
  ]) {
    await assertFails(gyre(...args), 2, message);
  }
});

test('checkconfig and the server list the same errors, all of them', async (t) => {
  const gyre = gyreIn(t, {
    'config.yaml': [
      'http_server: {address: 127.0.0.1, port: 80000}',
      'client.token.rsa_public_key: nonsense',
      'swagger.enabled: true',
      'channel.without_namespace: {broadcast_delay: 1s, allow_recovery: true}',
    ].join('\n'),
  });
  const errors = await assertFails(gyre('checkconfig'), 1, /^(error: .*; .*\n){4}$/);
  assert.match(errors, /config.yaml:1: http_server.port/);
  assert.match(errors, /config.yaml:2: client.token.rsa_public_key/);
  assert.match(errors, /config.yaml:3: swagger.enabled/);
  assert.match(errors, /config.yaml:4: .*broadcast_delay.*allow_recovery/);
  assert.deepEqual(await gyre(), { status: 1, stdout: '', stderr: errors });
});

test("checkconfig judges a proxy's URL and certificates, and shows no password", async (t) => {
  const check = (connect) => {
    const config = { client: { proxy: { connect: { enabled: true, ...connect } } } };
    return gyreIn(t, configFile(config))('checkconfig');
  };
  const endpoint = 'https://a:sesame-seeds-and-all@localhost';
  const withTls = (tls) => check({ endpoint, http: { tls } });
  const pair = makeCertificate();
  await output(withTls(tlsOptions(pair, { server_ca_pem: pair.cert, server_name: 'backend' })));
  for (const [run, message] of [
    [() => check({ endpoint: 'http://a:sesame@localhost:port' }), /endpoint: is not a valid URL/],
    [() => check({ endpoint: 'grpc://a:sesame@localhost' }), /endpoint: asks for a gRPC proxy/],
    [() => withTls({ enabled: true, server_ca_pem: pair.key }), /server_ca_pem: is not a readable/],
    [() => withTls(tlsOptions({ ...pair, key: makeCertificate().key })), /key_pem: is not the key/],
  ]) {
    const errors = await assertFails(run(), 1, message);
    assert.match(errors, /^error: .*client\.proxy\.connect\..*\n$/);
    assert.doesNotMatch(errors, /sesame/);
  }
});

test('-a and -p set the address and the port', async (t) => {
  const run = gyreIn(t, { 'config.json': '{}' })('-a', 'a b', '-p', '70000', 'checkconfig');
  await assertFails(run, 1, /http_server.port: "70000".*\n.*http_server.address: /);
});

test('a missing file is an error', async (t) => {
  const gyre = gyreIn(t);
  await assertFails(gyre('--config', 'absent.yaml'), 1, /absent.yaml: cannot be read/);
  await assertFails(gyre('checkconfig'), 1, /there is no config.json/);
});

test('an unknown key fails only a strict check', async (t) => {
  const gyre = gyreIn(t, { 'config.yml': 'helth: {enabled: true}' });
  await assertFails(gyre('checkconfig'), 0, /^warning: config.yml:1: .*health.enabled\?/);
  await assertFails(gyre('checkconfig', '--strict'), 1, /^error: config.yml:1: helth.enabled/);
});

test('genconfig makes a private, valid file with new secrets, and never overwrites', async (t) => {
  const gyre = gyreIn(t);
  const secrets = new Set();
  for (const name of ['config.json', 'a.yaml', 'a.toml']) {
    const file = path.join(gyre.cwd, name);
    await output(gyre('genconfig', '-c', name, '--http_server.port=9000'));
    assert.equal(statSync(file).mode & 0o077, 0);
    assert.equal(await output(gyre('checkconfig', '--strict', '-c', name)), '');
    const text = readFileSync(file, 'utf8');
    assert.match(text, /port\W+9000/);
    for (const secret of text.match(/[A-Za-z]{64}/g)) secrets.add(secret);
    await assertFails(gyre('genconfig', '-c', name), 1, /already exists/);
    assert.equal(readFileSync(file, 'utf8'), text);
  }
  assert.equal(secrets.size, 12);
  await assertFails(gyre('genconfig', '-c', 'no/a.json'), 1, /cannot be written: No such file/);
});

test('defaultconfig and defaultenv lay the base and the environment over the defaults', async (t) => {
  const base = 'http_server.tls: {enabled: true, cert_pem: a.crt, key_pem: a.key}';
  const gyre = gyreIn(t, { 'base.yaml': base }, { CENTRIFUGO_NODE_NAME: 'a b' });
  const config = JSON.parse(await output(gyre('defaultconfig', '-d', '-b', 'base.yaml')));
  assert.equal(config.http_server.tls.key_pem, 'a.key');
  assert.equal(config.node.name, 'a b');
  assert.equal(config.client.ping_interval, '25s');
  assert.deepEqual(readdirSync(gyre.cwd), ['base.yaml']);

  await output(gyre('defaultconfig', '-c', 'all.toml'));
  await output(gyre('checkconfig', '--strict', '-c', 'all.toml'));

  assert.match(await output(gyre('defaultenv')), /^GYRE_CLIENT_PING_INTERVAL=25s$/m);
  assert.equal(await output(gyre('defaultenv', '--base-non-zero-only')), "GYRE_NODE_NAME='a b'\n");
});

test('docs/options.md is what configdoc prints', async (t) => {
  const stored = readProjectFile('docs/options.md');
  const printed = await output(gyreIn(t)('configdoc'));
  assert.ok(stored === printed, 'stale: run build/gyre configdoc > docs/options.md');
});

test('the example configurations pass a strict check', async (t) => {
  const gyre = gyreIn(t);
  const names = readdirSync(inProject('examples/config'));
  assert.notEqual(names.length, 0);
  for (const name of names) {
    await output(gyre('checkconfig', '--strict', '-c', inProject(`examples/config/${name}`)));
  }
});

test('gentoken writes the claims that the configuration asks for', async (t) => {
  const gyre = gyreWithTokens(t, { audience: 'app', issuer: 'us', user_id_claim: 'uid' });
  const token = await output(gyre('gentoken', '-q', '-u', 'a"n', '-t', '3600'));
  const { iat, ...claims } = claimsOf(token);
  assert.deepEqual(claims, { uid: 'a"n', exp: iat + 3600, aud: 'app', iss: 'us' });
  assert.equal(
    await output(gyre('checktoken', token)),
    `valid token for user a"n\npayload: ${JSON.stringify(claimsOf(token))}\n`,
  );
  const [heading, endless] = (await output(gyre('gentoken', '-t', '-1'))).split('\n');
  assert.match(heading, /anonymous.*never expires/);
  assert.equal(claimsOf(endless).exp, undefined);
  await assertFails(gyreIn(t)('gentoken'), 1, /client.token.hmac_secret_key is not set/);
});

test('--claims adds to the claims, and replaces those that no flag has set', async (t) => {
  const gyre = gyreWithTokens(t, { audience: 'app' });
  const make = async (claims, ...args) =>
    claimsOf(await output(gyre(...args, '-q', '-u', 'ann', '--claims', JSON.stringify(claims))));
  const caps = [{ channels: ['doc-*'], match: 'wildcard', allow: ['sub'] }];
  const own = { caps, exp: unixTime(600), iat: 5, aud: ['app', 'other'] };
  assert.deepEqual(await make(own, 'gentoken'), { sub: 'ann', ...own });
  assert.deepEqual(await make({ allow: ['pub'], iat: 5 }, 'gensubtoken', '-s', 'news', '-t', '0'), {
    sub: 'ann', aud: 'app', channel: 'news', allow: ['pub'], iat: 5,
  });
});

test('--claims refuses bad JSON, a clash with a flag, and a token that cannot be valid', async (t) => {
  const gyre = gyreWithTokens(t);
  const badCaps = { caps: [{ channels: ['('], match: 'regex', allow: ['sub'] }] };
  for (const [args, status, message] of [
    [['{"a":'], 2, /--claims: is not a JSON object: .*5/],
    [['[]'], 2, /--claims: is not a JSON object/],
    [['{"a":1,"a":2}'], 2, /"a" occurs twice/],
    [['{"sub":"bob"}'], 2, /"sub" is the user; give it with --user/],
    [['{"channel":"a"}'], 2, /give it with gensubtoken --channel/],
    [['{"exp":1}', '-t', '60'], 2, /"exp" clashes with --ttl/],
    [[JSON.stringify(badCaps)], 1, /the server would refuse this token: claim "caps"/],
  ]) {
    await assertFails(gyre('gentoken', '--claims', ...args), status, message);
  }
  await assertFails(gyre('gensubtoken', '-s', 'a', '--claims', '{"allow":["fly"]}'), 1, /"allow"/);
  await assertFails(gyre('checktoken', signToken({ sub: 'ann', ...badCaps })), 1, /claim "caps"/);

  const expired = await gyre('gentoken', '-q', '--claims', '{"exp":1}');
  assert.match(expired.stderr, /^warning: the server will refuse this token: claim "exp" passed/);
  assert.equal(claimsOf(expired.stdout).exp, 1);
});

test('subscription tokens use their own secret when it is enabled', async (t) => {
  const own = gyreWithTokens(t, {}, { subscription_token: { enabled: true, hmac_secret_key: 'x' } });
  const token = await output(own('gensubtoken', '-q', '-u', 'ann', '-s', 'news'));
  assert.match(
    await output(own('checksubtoken', token)),
    /^valid subscription token for user "ann" and channel "news"\npayload: \{/,
  );
  await assertFails(gyreWithTokens(t)('checksubtoken', token), 1, /signature/);
});

test('checktoken says which claim or rule refuses a token', async (t) => {
  const gyre = gyreWithTokens(t, { issuer: 'us' }, { disallow_anonymous_connection_tokens: true });
  const good = { sub: 'ann', iss: 'us' };
  for (const [token, message] of [
    [signToken(good, { secret: 'another' }), /client.token.hmac_secret_key/],
    [signToken({ ...good, iss: 'them' }), /client.token.issuer/],
    [signToken({ ...good, exp: unixTime(-60) }), /exp/],
    [signToken({ ...good, expire_at: unixTime(-60) }), /expire_at/],
    [signToken({ iss: 'us' }), /disallow_anonymous_connection_tokens/],
    [signToken({ ...good, subs: { a: { server_tags_filter: {} } } }), /server_tags_filter.*malformed: a node needs op or cmp/],
    ['nonsense', /the token is refused/],
  ]) {
    await assertFails(gyre('checktoken', token), 1, message);
  }
});

test('the server accepts tokens made in its directory, with a secret from .env', async (t) => {
  const files = { '.env': 'GYRE_CLIENT_TOKEN_HMAC_SECRET_KEY=from-dot-env\n' };
  const server = await startServer(t, {}, { files });
  const make = (...args) => output(runGyre([...args, '-q', '-u', 'ann'], { cwd: server.directory }));
  const token = await make('gentoken');
  assert.equal(token, signToken(claimsOf(token), { secret: 'from-dot-env' }));
  const client = await server.open();
  await client.connect({ token });
  await client.subscribe('$news', { token: await make('gensubtoken', '-s', '$news') });
});

test('the server takes a flag over a variable over the file', async (t) => {
  const server = await startServer(
    t,
    { node: { name: 'file' }, health: { handler_prefix: '/file' } },
    {
      env: { GYRE_NODE_NAME: 'variable', CENTRIFUGO_HEALTH_HANDLER_PREFIX: '/variable' },
      args: ['--node.name', 'flag'],
    },
  );
  assert.equal((await server.nodeInfo()).name, 'flag');
  assert.equal((await server.request('GET', '/variable')).status, 200);
});

test('the server logs what it ignores', async (t) => {
  const server = await startServer(t, { helth: true, websocket: { read_buffer_size: 512 } });
  assert.equal((await server.logged(/helth: unknown key/)).level, 'warn');
  assert.equal((await server.logged(/read_buffer_size: has no effect/)).level, 'info');
});

test('a log file that cannot be opened stops the start', async (t) => {
  const gyre = gyreIn(t, { 'config.yaml': 'log.file: config.yaml/log' });
  await assertFails(gyre('-a', '127.0.0.1', '-p', '0'), 1, /config.yaml:1: log.file: /);
});
