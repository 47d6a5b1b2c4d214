// What Centrifugo lets pass, Gyre lets pass, unless it is ambiguous or unsafe. The conversations
// of the same name hold Centrifugo to the same cases.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { gzipSync } from 'node:zlib';
import {
  API_KEY, GYRE, Server, checkCases, configFile, openChannels, range, rsaKey, rpcThrough, runGyre,
  signToken, startBackend, startProxied, startServer, tempDir, until, verbatim,
} from '../support/js/index.js';
import {
  LOOSE_START_UPS, LOOSE_WEBSOCKET_KEY, NO_LIMITS, REDIS_URL_ENDINGS, UNCLEAN_PATHS, looseKeySets,
  looseNatsUrls, looseReplies, rawReply,
} from '../support/js/loose_input.js';
import { startNats } from '../support/js/nats.js';
import { startRedis } from '../support/js/redis/index.js';

const sendBytes = (bytes) => ({ request }) => void request.socket.end(bytes);

/** A table for checkCases() in which every case is expected to give `expected`. */
const allGive = (cases, expected) =>
  Object.fromEntries(Object.entries(cases).map(([name, input]) => [name, [input, expected]]));

test('an unclean path is redirected with its method, body and query', async (t) => {
  const server = await startServer(t);
  for (const path of UNCLEAN_PATHS) {
    const { status, headers } = await server.request('POST', '/', { path: `${path}?a=%2F` });
    assert.deepEqual([status, headers.location], [307, '/api/channels?a=%2F'], path);
  }
  const response = await fetch(`${server.url}//api/publish`, {
    method: 'POST', headers: { 'X-API-Key': API_KEY }, body: '{"channel":"a","data":1}',
  });
  assert.deepEqual(await response.json(), { result: {} });

  for (const path of ['//other.example/', '//api/channels/', '/../..']) {
    assert.equal((await server.request('POST', '/', { path })).status, 404, path);
  }
});

test("a load balancer's OPTIONS and a loosely made WebSocket key pass", async (t) => {
  const server = await startServer(t, { admin: { enabled: true, insecure: true } });
  for (const target of ['*', '/']) {
    assert.equal((await server.rawRequest(`OPTIONS ${target} HTTP/1.0\r\n\r\n`)).status, 200);
  }
  await server.rawWebSocket({ headers: { 'Sec-WebSocket-Key': LOOSE_WEBSOCKET_KEY } });
});

test("a proxy call has a User-Agent, and never the client's Host or Connection", async (t) => {
  const rpc = { http_headers: ['User-Agent', 'Host', 'Connection'] };
  const { backend, server } = await startProxied(t, { rpc });
  backend.on('rpc', { result: {} });

  for (const headers of [{}, { 'User-Agent': 'app/1' }]) {
    await (await server.connect({ headers })).result('rpc', { method: 'a' });
  }
  const seen = ({ request: { headersDistinct: h } }) => [h['user-agent'], h.host, h.connection];
  const host = [new URL(backend.url).host];
  assert.deepEqual(backend.calls.map(seen), [[['gyre'], host, undefined], [['app/1'], host, undefined]]);
});

test("a proxy's answer may be loosely written, within bounds", async (t) => {
  const { backend, server } = await startProxied(t, { rpc: {} });
  const client = await server.connect();
  const body = '{"result":{"data":7}}';
  const OK = 'HTTP/1.0 200 OK';
  const gzipped = (bytes) => rawReply([OK, 'Content-Encoding: gzip'], bytes);

  await checkCases({
    ...allGive(looseReplies(body), 7),
    'a head above 1 MiB': [rawReply([OK, `A: ${'x'.repeat(2 ** 20)}`], body), 100],
    'two lengths': [rawReply([OK, 'Content-Length: 2', `Content-Length: ${body.length}`], body), 100],
    'no status': [rawReply(['HTTP/1.1'], body), 100],
    'gzip that is cut short': [gzipped(gzipSync(body).subarray(0, -4)), 100],
    'gzip of too much': [gzipped(gzipSync(body.padEnd(10 * 2 ** 20))), 106],
  }, async (bytes) => {
    backend.on('rpc', sendBytes(bytes));
    const { rpc, error } = await client.call('rpc', { method: 'a' });
    return rpc?.data ?? error.code;
  });
});

test('an endpoint and a redirect may have unescaped characters', async (t) => {
  const backend = await startBackend(t);
  const endpoint = `${backend.url.replace('//', '//ann:p@ss@')}/rpc?ids[]=é %41`;
  const server = await startServer(t, { rpc: rpcThrough(backend.proxy('rpc', { endpoint })) });
  backend.on('rpc', verbatim(307, '', { Location: '/moved?a={b c}' })).on('moved', { result: {} });

  await (await server.connect()).result('rpc', { method: 'a' });

  assert.deepEqual(backend.paths, ['/rpc?ids%5B%5D=%C3%A9%20%41', '/moved?a=%7Bb%20c%7D']);
  assert.equal(backend.calls[0].headers.authorization, `Basic ${btoa('ann:p@ss')}`);
});

test('a key set may be loosely written', async (t) => {
  const pair = rsaKey();
  const token = signToken({ sub: 'ann', aud: 'app' }, { alg: 'RS256', kid: 'a', key: pair.privateKey });
  const backend = await startBackend(t);
  for (const [name, bytes] of Object.entries(looseKeySets(pair))) {
    backend.on(name, sendBytes(bytes));
    const jwks = { jwks_public_endpoint: `${backend.url}/${name}`, audience: 'app' };
    const client = await (await startServer(t, { client: { token: jwks } })).open();
    // A busy machine can miss a fetch's deadline, which is a temporary error.
    await until(async () => (await client.call('connect', { token })).connect, name);
  }
});

test('a Redis or NATS URL may have what other clients read', async (t) => {
  const redis = (await startRedis(t)).server;
  for (const ending of REDIS_URL_ENDINGS) {
    const address = `redis://${redis.address}${ending}`;
    const server = await startServer(t, { engine: { type: 'redis', redis: { address, io_timeout: '1m', connect_timeout: '1m' } } });
    await server.logged(/has an unknown query key, which is ignored/);
    await server.publish('a', 1);
  }
  const nats = await startNats(t);
  for (const url of looseNatsUrls(nats.address)) {
    await (await startServer(t, { broker: nats.broker({ url }) })).publish('a', 1);
  }
});

test('files and flags may be loosely written', async (t) => {
  await checkCases(allGive(LOOSE_START_UPS, 200), async ({ files, args = [] }) => {
    const server = new Server(t, [GYRE, '-a=127.0.0.1', '-p=0', ...args], { files });
    ({ port: server.port } = await server.logged(({ message }) => message === 'listening'));
    return (await server.request('GET', '/health')).status;
  });
});

test('checkhealth takes the empty argument that the server was given', async (t) => {
  const server = await startServer(t, { health: { enabled: true } });
  const flags = ['--http_server.address=127.0.0.1', `--http_server.port=${server.port}`, '--health.enabled', ''];

  assert.equal((await runGyre(['checkhealth', ...flags], { cwd: tempDir(t) })).status, 0);
});

test('what is ambiguous or unsafe still stops the start', async (t) => {
  const redis = (address) => configFile({ engine: { type: 'redis', redis: { address } } });
  const nats = (url) => configFile({ broker: { enabled: true, type: 'nats', nats: { url } } });
  const json = (text) => ({ 'config.json': text });
  const envFile = (text) => ({ ...json('{}'), '.env': Buffer.from(text, 'latin1') });
  for (const [files, cause] of [
    [redis('redis://127.0.0.1:1?ssl=true'), /asks for TLS with an unknown query key/],
    [redis('redis://127.0.0.1:1?ssl_cert_reqs=CERT_REQUIRED'), /asks for TLS/],
    [redis('rediss://127.0.0.1:1?sentinel_master_name=m&sentinel_ssl=true'), /asks for TLS/],
    [redis('redis://127.0.0.1:1?db=3'), /has a db in its query/],
    [redis('redis://ann:12?ab@127.0.0.1:1'), /seems to have a \? in its password/],
    [nats('nats://127.0.0.1:1?tls=true'), /asks for TLS in its query/],
    [json('{"log":{"level":"info","level":"debug"}}'), /log.level: is given twice/],
    [json('{"log":{"level":"info"},"log":{"file":"a"}}'), /log: is given twice/],
    [json('{"channel":{"namespaces":{"chat":{}}}}'), /is not a list/],
    [json('{"client":{"queue_max_size":-1}}'), /is out of range/],
    [envFile('GYRE_HTTP_API_KEY=caf\xe9'), /not valid UTF-8/],
    [envFile("A='it\\'s'\nGYRE_HTTP_API_KEY=$A"), /text follows the closing quote/],
    [envFile('A="open\nGYRE_HTTP_API_KEY=a\nB="b"'), /text follows the closing quote/],
    [envFile('A="a" GYRE_HTTP_API_KEY=a'), /text follows the closing quote/],
    [envFile('GYRE HTTP_API_KEY=a'), /sets no variable/],
    [envFile('set GYRE_HTTP_API_KEY=a'), /sets no variable/],
  ]) {
    const { status, stdout, stderr } = await runGyre(['checkconfig'], { cwd: tempDir(t, files) });
    assert.match(stdout + stderr, cause);
    assert.equal(status, 1);
  }
});

test('a negative limit is no limit', async (t) => {
  const channel = openChannels({ history_size: 400, history_ttl: '10m', allow_history_for_client: true });
  const server = await startServer(t, { client: NO_LIMITS, channel });
  const client = await server.connect({ channels: range(1, 129).map(String) });
  await server.publishAll('a', range(1, 301));

  const { publications } = await client.result('history', { channel: 'a', limit: -1 });
  assert.equal(publications.length, 301);
});
