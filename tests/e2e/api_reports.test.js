// The server API's `connections`.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  ALL_TRANSPORTS, LENIENT_PINGS, THREADS, checkCases, openChannels, signToken, startProxied,
  startServer, until,
} from '../support/js/index.js';

const connectionsOf = async (server, user) =>
  (await server.result('connections', { user })).connections;

test('a connection is described, with what allowed each subscription', async (t) => {
  const { backend, server } = await startProxied(t, { subscribe: {} }, {
    client: { ping_interval: '1h', subscribe_to_user_personal_channel: { enabled: true } },
    channel: openChannels({ allow_user_limited_channels: true }, {
      asked: { subscribe_proxy_enabled: true },
    }),
  });
  backend.on('subscribe', {});
  const before = Date.now();
  const client = await server.open({ format: 'protobuf' });
  const { client: id } = await client.connect({
    token: signToken({ sub: 'ann', jti: 'c', iat: 10, meta: { a: 1 }, channels: ['inbox'] }),
    name: 'app "x"\n',
    version: '1.2',
    subs: { wanted: {} },
  });
  const token = signToken({ sub: 'ann', channel: '$signed', jti: 's', iat: 20 });
  await client.subscribe('$signed', { token });
  for (const channel of ['asked:a', 'room#ann', 'news']) await client.subscribe(channel);
  await server.result('subscribe', { user: 'ann', channel: 'ordered' });

  const { connected_at_ms: time, ...report } = (await connectionsOf(server, 'ann'))[id];

  assert.ok(time >= before && time <= Date.now());
  const sources = {
    inbox: 1, $signed: 3, 'asked:a': 4, 'room#ann': 5, news: 6, wanted: 8, '#ann': 9, ordered: 10,
  };
  assert.deepEqual(report, {
    app_name: 'app "x"\n', app_version: '1.2', transport: 'websocket', protocol: 'protobuf',
    user: 'ann', ping_pong_latency_ms: -1,
    state: {
      channels: Object.fromEntries(
        Object.entries(sources).map(([name, source]) => [name, { source }]),
      ),
      connection_token: { uid: 'c', issued_at: 10 },
      subscription_tokens: { $signed: { uid: 's', issued_at: 20 } },
      meta: { a: 1 },
    },
  });
});

test('a connection that the backend admitted has no token, and a latency in time', async (t) => {
  const { backend, server } = await startProxied(t, { connect: {} }, {
    ...ALL_TRANSPORTS,
    client: { insecure: true, ...LENIENT_PINGS },
  });
  backend.on('connect', { result: { user: 'ann', meta: [1], channels: ['inbox'] } });
  const client = await server.open({ transport: 'sse' });
  const { client: id } = await client.connect({});
  await client.subscribe('news');
  const report = async () => (await connectionsOf(server, 'ann'))[id];

  const { transport, state } = await report();

  assert.equal(transport, 'sse');
  assert.deepEqual(state, {
    channels: { inbox: { source: 2 }, news: { source: 7 } }, subscription_tokens: {}, meta: [1],
  });
  await until(async () => (await report()).ping_pong_latency_ms >= 0);
});

for (const [label, threads] of THREADS) {
  test(`${label}: all the user’s live connections are listed, and no others`, async (t) => {
    const server = await startServer(t, { node: { threads } });
    const clients = await server.connectMany(9, { user: 'ann' });
    await server.connect({ user: 'bob' });
    const [gone, ...ids] = clients.map(({ connection }) => connection.client);
    await server.result('disconnect', { user: 'ann', client: gone });

    assert.deepEqual(Object.keys(await connectionsOf(server, 'ann')).sort(), ids.sort());
    assert.deepEqual(await connectionsOf(server, 'nobody'), {});
  });
}

test('connections are selected by user, and by nothing else', async (t) => {
  const server = await startServer(t);
  await checkCases({
    nothing: [{}, 107],
    expression: [{ user: 'ann', expression: 'true' }, 108],
    label_filter: [{ user: 'ann', label_filter: { key: 'a', cmp: 'eq', val: 'b' } }, 108],
  }, async (params) => (await server.api('connections', params)).error.code);
});
