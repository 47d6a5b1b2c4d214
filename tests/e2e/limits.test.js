// Limits on connections and on each connection's channels.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  THREADS, connectOutcome, handshake, openChannels, range, rawGet, reload, scrape, signToken,
  startServer, takesAtLeast, until,
} from '../support/js/index.js';

const upgradeStatus = async (server) =>
  (await server.rawRequest(handshake(), { close: true })).status;

test('channel_limit counts subscriptions of both kinds', async (t) => {
  const server = await startServer(t, { client: { channel_limit: 3 }, channel: openChannels() });
  const client = await server.connect({ claims: { channels: ['a'] }, channels: ['b'] });
  assert.equal(await client.refusal('subscribe', { channel: '$refused' }), 103);
  await client.subscribe('c');

  assert.equal(await client.refusal('subscribe', { channel: 'd' }), 106);
  await client.result('unsubscribe', { channel: 'a' });
  await client.subscribe('d');

  await server.result('subscribe', { user: 'ann', channel: 'e' });
  assert.equal(await client.closed(), 3505);
});

test('a token with more channels than channel_limit closes the connection', async (t) => {
  const server = await startServer(t, { client: { channel_limit: 2 } });
  const connect = (channels) => connectOutcome(server, { sub: 'ann', channels });

  assert.equal(await connect(['a', 'b']), 'ok');
  assert.equal(await connect(['a', 'b', 'c']), 3505);
});

for (const [label, threads] of THREADS) {
  test(`${label}: user_connection_limit admits that many of a user's connections`, async (t) => {
    const server = await startServer(t, {
      node: { threads },
      client: { user_connection_limit: 2 },
    });
    const connect = (client) => client.outcome('connect', { token: signToken({ sub: 'ann' }) });
    const clients = await Promise.all(range(1, 8).map(() => server.open()));

    const outcomes = await Promise.all(clients.map(connect));

    assert.deepEqual([...outcomes].sort(), [...Array(6).fill(3504), 'ok', 'ok']);
    await server.connect({ user: 'bob' });
    await server.connectMany(3, { user: '' });
    clients[outcomes.indexOf('ok')].destroy();
    await until(async () => (await connect(await server.open())) === 'ok', 'the freed place');
  });

  test(`${label}: connection_limit counts connected clients, and spares the API`, async (t) => {
    const server = await startServer(t, { node: { threads }, client: { connection_limit: 3 } });
    await Promise.all(range(1, 4).map(() => server.open()));
    const [first] = await server.connectMany(3);

    assert.equal(await upgradeStatus(server), 503);
    await server.result('info');

    first.destroy();
    await until(async () => (await upgradeStatus(server)) === 101, 'the freed place');
  });
}

test('connection_rate_limit admits a burst of that many, then that many a second', async (t) => {
  const rate = 100;
  const server = await startServer(t, { client: { connection_rate_limit: rate } });
  const attempt = async (count) => {
    const statuses = await Promise.all(range(1, count).map(() => upgradeStatus(server)));
    assert.deepEqual(statuses.filter((status) => status !== 101 && status !== 503), []);
    return statuses.filter((status) => status === 101).length;
  };

  await takesAtLeast(1000, async () => {
    let admitted = await attempt(rate);
    assert.equal(admitted, rate);
    await until(async () => (admitted += await attempt(20)) >= 2 * rate, 'a second hundred');
  });
});

test('pending_connection_limit counts clients until they connect, and spares the API', async (t) => {
  const server = await startServer(t, {
    prometheus: { enabled: true },
    client: { pending_connection_limit: 2 },
  });
  for (let i = 0; i < 3; i++) await server.connect();
  const [first, second] = [await server.open(), await server.open()];

  const { status, body } = await server.rawRequest(handshake());
  assert.deepEqual([status, body], [503, 'too many connections are pending\n']);
  await server.logged(/client\.pending_connection_limit/);
  await server.result('info');
  assert.equal((await server.request('GET', '/health')).status, 200);
  assert.equal((await scrape(server)).sum('gyre_pending_refusals_total', { stage: 'connect' }), 1);

  await first.connect({ token: signToken({ sub: 'ann' }) });
  await server.open();
  assert.equal(await upgradeStatus(server), 503);
  second.destroy();
  await until(() => server.open().catch(() => false), 'the freed place');
  assert.equal(await upgradeStatus(server), 503);
  await reload(server, (config) => (config.client.pending_connection_limit = 3));
  assert.equal(await upgradeStatus(server), 101);
});

test('at pending_connection_limit the oldest socket without a request gives way', async (t) => {
  const server = await startServer(t, {
    node: { threads: 1 },
    client: { pending_connection_limit: 2 },
  });
  const get = async (raw, path) => {
    raw.write(rawGet(path));
    return (await raw.readResponse()).status;
  };
  const served = await server.rawSocket();
  assert.equal(await get(served, '/health'), 200);
  const [silent, lost] = [await server.rawSocket(), await server.rawSocket()];
  assert.equal(await get(lost, '/nowhere'), 404);
  assert.ok(!silent.ended);

  await server.result('info');
  assert.equal((await silent.readResponse()).status, 503);
  await silent.readToEnd();

  const newcomers = [await server.rawSocket(), await server.rawSocket()];
  await lost.readToEnd();
  for (const raw of [served, ...newcomers]) assert.equal(await get(raw, '/health'), 200);
});
