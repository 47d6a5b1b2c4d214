// shutdown.drain. The evenness of its pace is tested under a manual clock, in C++.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  EMULATED, ONE_WAY, OneWayClient, THREADS, handshake, onRedis, rawGet, rawPostHead, reload,
  startNode, startNodes, startServer, takesAtLeast, untilClustered, untilReady,
} from '../support/js/index.js';

// Nobody's turn comes while a test runs.
const ENDLESS = { shutdown: { drain: '1h' } };

async function beginDrain(server) {
  server.process.signal('SIGTERM');
  await server.logged((entry) => entry.message === 'draining');
}

for (const [label, threads] of THREADS) {
  test(`${label}: new clients are refused and all else goes on, until a second signal`, async (t) => {
    const server = await startNode(t, { ...ENDLESS, node: { threads } });
    const client = await server.connect({ channels: ['news'] });
    const emulated = await server.connect({ transport: 'sse' });
    await untilReady(server, 200);

    await beginDrain(server);

    const get = (target) => server.rawRequest(rawGet(target));
    const ready = await get('/ready');
    assert.deepEqual([ready.status, ready.body], [503, '{"error":"the node is shutting down"}']);
    assert.equal((await get('/health')).status, 200);
    for (const name of ['websocket', 'sse', 'http_stream', 'init', ...ONE_WAY]) {
      const refusal = await server.rawRequest(handshake({ path: `/connection/${name}` }));
      assert.equal(refusal.status, 503, name);
    }
    await emulated.subscribe('news');
    const legacy = '{"params":{"channel":"news","data":1}}';
    assert.equal((await server.rawRequest(rawPostHead('/api', legacy.length) + legacy)).status, 200);
    assert.ok((await reload(server)).ok);
    await server.publish('news', 2);
    await client.publish('news', 3);
    for (const one of [client, emulated]) assert.deepEqual(await one.nextPayloads(3), [1, 2, 3]);

    await server.stop('SIGINT');

    assert.equal(await client.closed(), 3001);
    assert.equal(await emulated.disconnected(), 3001);
  });

  test(`${label}: clients of every transport get 3001 over the whole period`, async (t) => {
    const server = await startNode(t, { shutdown: { drain: '1s' }, node: { threads } });
    const sockets = await server.connectMany(18);
    const emulated = await Promise.all(
      EMULATED.map(([transport, format]) => server.connect({ transport, format })),
    );
    const oneWay = await Promise.all(ONE_WAY.map((name) => OneWayClient.connect(server, name)));

    await takesAtLeast(1000, () => server.stop());

    for (const client of sockets) assert.equal(await client.closed(), 3001);
    for (const client of emulated) assert.equal(await client.disconnected(), 3001);
    for (const client of oneWay) assert.equal((await client.rest()).at(-1).disconnect.code, 3001);
  });
}

test('it is over when the last client has left', async (t) => {
  const server = await startServer(t, ENDLESS);
  const client = await server.connect();
  await server.rawSocket();
  await beginDrain(server);

  client.destroy();

  assert.equal(await server.process.exited(), 0);
});

test('shutdown.timeout counts from its end, and both reload', async (t) => {
  const server = await startServer(t, { node: { threads: 1 } });
  await reload(server, (config) => (config.shutdown = { drain: '600ms', timeout: '500ms' }));
  (await server.connect()).socket.pause();
  server.expectedStatus = 1;

  await takesAtLeast(1100, () => server.stop());

  assert.match(server.process.stderr, /still open after shutdown\.timeout/);
});

test('other nodes still reach the clients of a node that drains', async (t) => {
  const redis = await onRedis(t);
  const [leaving, staying] = await startNodes(t, { ...redis, ...ENDLESS }, redis);
  const ann = await leaving.connect({ channels: ['news'] });
  await beginDrain(leaving);

  await untilClustered([leaving, staying]);
  await staying.publish('news', 'hello');
  assert.deepEqual(await ann.nextPayloads(1), ['hello']);
  await staying.result('disconnect', { user: 'ann' });

  assert.equal(await ann.closed(), 3503);
  assert.equal(await leaving.process.exited(), 0);
});

test('a legacy API call whose body comes after the stop has begun gets 503', async (t) => {
  const server = await startServer(t);
  const client = await server.connect();
  const raw = await server.rawSocket();
  const body = '{"method":"info"}';
  raw.write(rawPostHead('/api', body.length, 'Expect: 100-continue\r\n'));
  assert.equal((await raw.readResponse()).status, 100);

  server.process.signal('SIGTERM');
  await client.closed();
  raw.write(body);

  assert.equal((await raw.readResponse()).status, 503);
});
