// Tokens whose keys come from a JWKS endpoint, which Node serves here.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  ecKey, edKey, jwkOf, reload, rsaKey, runWithConfig, signJwt, signToken, startKeyServer,
  startServer, until,
} from '../support/js/index.js';

const KEY_TYPES = { RS256: rsaKey, ES256: ecKey, EdDSA: edKey };

/** A JWK, with a function that signs tokens with its private key. JSON leaves the function out. */
function newKey(kid, alg = 'ES256') {
  const pair = KEY_TYPES[alg]();
  const token = (claims = { sub: 'ann' }) =>
    signJwt({ alg, kid }, { aud: 'app', ...claims }, { key: pair.privateKey });
  return { ...jwkOf(pair, { kid }), token };
}

/** With one loop, so that a fetch which blocked would block everybody. */
function startVerifier(t, jwks_public_endpoint, token) {
  const client = { token: { jwks_public_endpoint, audience: 'app', ...token } };
  return startServer(t, { node: { threads: 1 }, client });
}

/** Tries again after a temporary error, as SDKs do: a busy machine can miss a fetch's deadline. */
async function connect(server, token) {
  const client = await server.open();
  await until(async () => (await client.call('connect', { token })).connect);
  return client;
}

async function closeCode(server, token) {
  const client = await server.open();
  client.send({ id: 1, connect: { token } });
  return client.closed();
}

test('keys are fetched on demand, kept, and used for both kinds of token', async (t) => {
  const keys = Object.keys(KEY_TYPES).map((alg) => newKey(alg, alg));
  const endpoint = await startKeyServer(t, { '/keys': keys });
  const server = await startVerifier(t, `${endpoint.url}/keys`);
  assert.deepEqual(endpoint.paths, []);

  await connect(server, keys[0].token());
  delete endpoint.sets['/keys'];
  for (const key of keys) {
    const client = await connect(server, key.token());
    await client.subscribe('$a', { token: key.token({ sub: 'ann', channel: '$a' }) });
  }

  assert.equal(await closeCode(server, newKey('ES256').token()), 3500);
  assert.equal(await closeCode(server, signToken({ sub: 'ann', aud: 'app' })), 3500);
  await server.logged(/rules out HMAC/);
});

test('an endpoint without an audience or an issuer is refused, with the line to add', async (t) => {
  const jwks_public_endpoint = 'http://127.0.0.1:1/keys';
  for (const [section, extra] of [['token', {}], ['subscription_token', { enabled: true }]]) {
    const config = {
      http_server: { address: '127.0.0.1', port: 0 },
      client: { [section]: { jwks_public_endpoint, ...extra } },
    };
    for (const args of [[], ['checkconfig']]) {
      const { status, stderr } = await runWithConfig(t, config, args);
      assert.equal(status, 1);
      assert.match(stderr, new RegExp(`no audience or issuer.*add client.${section}.audience: `));
    }
  }
});

test("another tenant's tokens are refused, and no reload drops the check", async (t) => {
  const shared = newKey('shared');
  const endpoint = await startKeyServer(t, { '/keys': [shared] });
  const server = await startVerifier(t, `${endpoint.url}/keys`);
  const client = await connect(server, shared.token());

  const { ok, problems } = await reload(server, (config) => delete config.client.token.audience);
  assert.equal(ok, false);
  assert.match(problems.join(), /no audience or issuer/);

  assert.equal(await closeCode(server, shared.token({ sub: 'admin', aud: 'theirs' })), 3500);
  const token = shared.token({ sub: 'ann', channel: '$a', aud: 'theirs' });
  assert.equal(await client.outcome('subscribe', { channel: '$a', token }), 103);
});

test('keys from a URL that ends in a slash outlast a reload during an outage', async (t) => {
  const key = newKey('only');
  const endpoint = await startKeyServer(t, { '/o/app/jwks/': [key] });
  const server = await startVerifier(t, `${endpoint.url}/o/app/jwks/`);
  await connect(server, key.token());

  delete endpoint.sets['/o/app/jwks/'];
  assert.equal((await reload(server)).ok, true);
  assert.equal(await (await server.open()).outcome('connect', { token: key.token() }), 'ok');
});

test('a key that joins the set works without a restart', async (t) => {
  const [old, next] = [newKey('old'), newKey('next')];
  const endpoint = await startKeyServer(t, { '/keys': [old] });
  const server = await startVerifier(t, `${endpoint.url}/keys`);
  await connect(server, old.token());

  endpoint.sets['/keys'] = [next];
  await (await connect(server, next.token())).sync();
});

test('a template finds each issuer its own keys', async (t) => {
  const [red, blue] = [newKey('same'), newKey('same')];
  const endpoint = await startKeyServer(t, { '/red/keys': [red], '/blue/keys': [blue] });
  const server = await startVerifier(t, `${endpoint.url}/{{realm}}/keys`, {
    issuer_regex: '^(?P<realm>red|blue)$',
  });

  await connect(server, red.token({ iss: 'red' }));
  await connect(server, blue.token({ iss: 'blue' }));
  assert.equal(await closeCode(server, red.token({ iss: 'blue' })), 3500);
  assert.equal(await closeCode(server, red.token({ iss: 'green' })), 3500);
  assert.deepEqual([...new Set(endpoint.paths)], ['/red/keys', '/blue/keys']);
});

test('a silent endpoint delays only those who need it, who are told to retry', async (t) => {
  const [known, unknown] = [newKey('known'), newKey('unknown')];
  const endpoint = await startKeyServer(t, { '/keys?key=hush': [known] });
  const server = await startVerifier(t, `${endpoint.url.replace('//', '//me:hush@')}/keys?key=hush`);
  const bystander = await connect(server, known.token({ channels: ['news'] }));
  endpoint.held = [];

  // A loop that waited for the fetch would answer these in the order they were sent.
  const [waiting, quick] = [await server.open(), await server.open()];
  const order = [];
  const replies = Promise.all([
    waiting.call('connect', { token: unknown.token() }).finally(() => order.push('waiting')),
    quick.call('connect', { token: known.token() }).finally(() => order.push('quick')),
  ]);
  await server.publish('news', 'meanwhile');

  const [refused, admitted] = await replies;
  assert.deepEqual(order, ['quick', 'waiting']);
  assert.ok(admitted.connect);
  assert.deepEqual(refused.error, { code: 100, message: 'internal server error', temporary: true });
  assert.deepEqual(await bystander.nextPayloads(1), ['meanwhile']);

  await server.logged(/timed out after 1000 ms/);
  await server.stop();
  assert.doesNotMatch(server.process.stderr, /hush/);
});

test('a client may leave, and the server may stop, while a key is being fetched', async (t) => {
  const [first, second] = [newKey('first'), newKey('second')];
  const endpoint = await startKeyServer(t, { '/keys': [first] });
  const server = await startVerifier(t, `${endpoint.url}/keys`);
  const startConnecting = async (key) => {
    endpoint.held = [];
    const client = await server.open();
    client.send({ id: 1, connect: { token: key.token() } });
    await until(() => endpoint.held.length > 0);
    return client;
  };

  (await startConnecting(first)).destroy();
  await server.result('info');
  endpoint.release();
  await connect(server, first.token());
  await until(async () => (await server.nodeInfo()).num_clients === 1);

  const waiting = await startConnecting(second);
  await server.stop();
  await waiting.closed();
});
