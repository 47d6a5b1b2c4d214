// A node with few descriptors: clients and silent sockets leave enough for everything else.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  NO_PINGS, PATIENT, THREADS, handshake, limitsOf, range, rawGet, rawPostHead, reload, rpcThrough,
  scrape, startBackend, startServer, tryStartServer, until, untilReady,
} from '../support/js/index.js';
import { publishOnceAble, startNode, startRedis } from '../support/js/redis/index.js';

const within = (descriptors) => ({ launcher: ['prlimit', `--nofile=${descriptors}`] });
const openMany = (server, count) => Promise.all(range(1, count).map(() => server.rawSocket()));

/** The status of one request on a connection of its own, which stays open. */
const statusOf = async (listener, request) => (await listener.rawRequest(request)).status;

const INFO = `${rawPostHead('/api/info', 2)}{}`;

function assertNeverRanOut(server) {
  assert.doesNotMatch(server.process.stderr, /must wait|Too many open files/);
}

for (const [label, threads] of THREADS) {
  test(`${label}: 1,500 silent sockets leave a shared port usable`, async (t) => {
    const server = await startServer(t, { node: { threads } }, within(1024));
    await server.result('info');
    const silent = await openMany(server, 1500);

    assert.equal(await statusOf(server, rawGet('/health')), 200);
    assert.equal(await statusOf(server, INFO), 200);
    await server.connect();
    assert.equal((await silent[0].readResponse()).status, 503);
    assertNeverRanOut(server);
  });
}

test('1,500 silent sockets displace none of the internal port', async (t) => {
  const server = await startServer(t, { http_server: { internal_port: 0 } }, within(1024));
  const internal = await server.internal();
  const early = await internal.rawSocket();
  await openMany(server, 1500);
  await server.connect();

  early.write(rawGet('/health'));
  assert.equal((await early.readResponse()).status, 200);
  assert.equal(await statusOf(internal, rawGet('/health')), 200);
  assertNeverRanOut(server);
});

const OCCUPIERS = {
  'idle keep-alive connections': rawGet('/health'),
  'idle connections of the API': INFO,
  'lingering connections': 'GET /health HTTP/1.0\r\n\r\n',
};

for (const [name, request] of Object.entries(OCCUPIERS)) {
  test(`${name} give way to newcomers`, async (t) => {
    const server = await startServer(t, { prometheus: { enabled: true } }, within(128));
    for (let i = 0; i < 200; i++) {
      const raw = await server.rawSocket();
      raw.socket.allowHalfOpen = true;
      raw.write(request);
      assert.equal((await raw.readResponse()).status, 200);
    }

    await server.connect();
    assert.ok((await scrape(server)).sum('gyre_overload_refusals_total', { limit: 'sockets' }) > 0);
    assertNeverRanOut(server);
  });
}

test('requests whose body never comes give way, unless they have the key', async (t) => {
  const server = await startServer(t, { sse: { enabled: true } }, within(128));
  const caller = await server.rawSocket();
  caller.write(INFO.slice(0, -2).replace('Host', 'Expect: 100-continue\r\nHost'));
  assert.equal((await caller.readResponse()).status, 100);
  for (let i = 0; i < 200; i++) {
    const raw = await server.rawSocket();
    raw.write('POST /emulation HTTP/1.1\r\nHost: gyre\r\nContent-Length: 9\r\n\r\n');
  }

  assert.equal(await statusOf(server, rawGet('/health')), 200);
  caller.write('{}');
  assert.equal((await caller.readResponse()).status, 200);
  assertNeverRanOut(server);
});

test('a node that is full of clients reaches Redis again, reloads, and calls its proxy', async (t) => {
  const redis = await startRedis(t);
  const backend = await startBackend(t);
  const config = { client: NO_PINGS, rpc: rpcThrough(backend.proxy('rpc')) };
  const node = await startNode(t, redis.engine(PATIENT), config, within(256));
  const { clients: room, backend_calls: calls } = limitsOf(node);
  assert.equal(calls, 32);
  await node.logged(/rpc\.proxy\.max_concurrent_calls: defaults to 32/);
  const clients = await node.connectMany(room);
  assert.equal(await statusOf(node, handshake()), 503);
  await node.logged(/all the clients that its descriptors and memory allow/);
  await openMany(node, 300);
  assert.equal(await statusOf(node, INFO), 200);

  // Every call that the proxy may make is under way for the rest of the test.
  const answers = clients.map((client) => client.result('rpc', { method: 'm', data: 1 }));
  const held = await backend.nextCalls(calls);
  await redis.kill();
  await untilReady(node, 503);
  await redis.start();
  await untilReady(node, 200);
  await publishOnceAble(node, 'news', 1);
  const { applied } = await reload(node, (changed) => (changed.channel.max_length = 99));
  assert.deepEqual(applied, ['channel.max_length']);

  backend.on('rpc', { result: { data: 2 } });
  for (const call of held) call.answer({ result: { data: 2 } });
  assert.deepEqual(await Promise.all(answers), clients.map(() => ({ data: 2 })));
  clients[0].destroy();
  await until(async () => (await statusOf(node, handshake())) === 101, 'the freed place');
  assertNeverRanOut(node);
});

test('a stream is refused if the node has filled up while its body was arriving', async (t) => {
  const server = await startServer(t, { client: NO_PINGS, sse: { enabled: true } }, within(128));
  const late = await server.rawSocket();
  late.write(
    'POST /connection/sse HTTP/1.1\r\nHost: gyre\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n',
  );
  assert.equal((await late.readResponse()).status, 100);
  await server.connectMany(limitsOf(server).clients);

  late.write('{}');
  const { status, body } = await late.readResponse();
  assert.deepEqual([status, body], [503, 'the node is full\n']);
});

test('a connection_limit that the descriptors cannot honour gets a warning', async (t) => {
  const server = await startServer(t, { client: { connection_limit: 1000 } }, within(256));

  const { level, clients } = await server.logged(/client\.connection_limit is more than/);
  assert.deepEqual([level, clients], ['warn', limitsOf(server).clients]);
  assert.equal(limitsOf(server).clients_limited_by, 'descriptors');
});

test('a max_concurrent_calls that is set is never lowered', async (t) => {
  const backend = await startBackend(t);
  const rpc = rpcThrough(backend.proxy('rpc', { max_concurrent_calls: 256, timeout: '1m' }));
  const server = await startServer(t, { client: { concurrency: 140 }, rpc }, within(256));
  await server.logged(/calls to the backend may take the descriptors of clients/);
  assert.equal(limitsOf(server).backend_calls, 128);

  const client = await server.connect();
  client.send(...range(2, 141).map((id) => ({ id, rpc: { method: 'm' } })));

  assert.equal((await backend.nextCalls(140)).length, 140);
});

test('a limit that leaves no room for clients stops the start', async (t) => {
  const { refusal } = await tryStartServer(t, {}, within(48));

  assert.match(refusal, /limit of 48 leaves no room for clients; raise it with `ulimit -n 4096`/);
});
