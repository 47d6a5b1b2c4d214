// Publications and replies that are larger than client.queue_max_size, and the limit on them.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { test } from 'node:test';
import WebSocket from 'ws';
import {
  ALL_TRANSPORTS, DELTAS, EMULATED, FORMATS, HISTORY, MIB, NO_PINGS, ONE_WAY, OneWayClient, PATIENT,
  READABLE, RECOVERY, THREADS, makeCertificate, openChannels, range, reload, rpcThrough, signToken,
  sqliteEngine, startBackend, startServer, tlsOptions, until, untilMetrics,
} from '../support/js/index.js';
import { startRedis } from '../support/js/redis/index.js';
import { SdkClient } from '../support/js/sdk.js';

const TOO_LARGE = { code: 106, message: 'larger than channel.max_publication_size' };

/** A payload whose JSON has so many bytes, and which compresses only a little. */
const payload = (bytes) => randomBytes(bytes).toString('base64').slice(0, bytes - 2);

/** As deepEqual, but a failure does not print megabytes. */
function assertSame(actual, expected) {
  assert.deepEqual(actual.map((data) => data.length), expected.map((data) => data.length));
  assert.ok(actual.every((data, i) => data === expected[i]), 'the payloads differ');
}

const start = (t, { client, channel, ...config } = {}) =>
  startServer(t, {
    ...config,
    client: { ...NO_PINGS, ...client },
    channel: { ...openChannels(), ...channel },
  });

test('every transport delivers a large publication whole, between small ones', async (t) => {
  const server = await start(t, { ...ALL_TRANSPORTS, websocket: { compression: true } });
  const channels = ['news'];
  const clients = await Promise.all([
    ...FORMATS.flatMap((format) => [false, true].map((perMessageDeflate) =>
      server.connect({ format, channels, perMessageDeflate }))),
    ...EMULATED.map(([name, format]) => server.connect({ transport: name, format, channels })),
    ...ONE_WAY.map((name) => OneWayClient.connect(server, name, { claims: { channels } })),
  ]);
  const payloads = ['before', payload(1_100_000), 'between', payload(70_000), 'after'];

  await server.publishAll('news', payloads);

  for (const client of clients) {
    assertSame((await client.nextPushes(payloads.length)).map(({ pub }) => pub.data), payloads);
  }
});

test('TLS delivers a large publication to a client that pauses', async (t) => {
  const pair = makeCertificate();
  const server = await start(t, {
    http_server: { tls: tlsOptions(pair) },
    websocket: { message_size_limit: 4 * MIB },
  });
  const secure = server.overTls(pair.cert);
  const [reader, publisher] = [await secure.connect(), await secure.connect()];
  await reader.subscribe('news');
  const payloads = [payload(2 * MIB), 'between', payload(MIB), 'after'];

  reader.socket.pause();
  for (const data of payloads) await publisher.publish('news', data);
  reader.socket.resume();

  assertSame(await reader.nextPayloads(payloads.length), payloads);
});

for (const [label, threads] of THREADS) {
  test(`${label}: blocked subscribers share one copy, in the queue budget too`, async (t) => {
    const server = await start(t, {
      node: { threads },
      prometheus: { enabled: true },
      client: { total_queue_max_size: 3 * MIB },
    });
    const clients = await server.connectMany(12, { format: 'json', channels: ['news'] });
    const payloads = [payload(2 * MIB), 'after'];

    for (const client of clients) client.socket.pause();
    await server.publishAll('news', payloads);

    const figures = (metrics) =>
      [metrics.sum('gyre_stalled_connections'), Math.floor(metrics.sum('gyre_queued_bytes') / MIB)];
    await untilMetrics(server, figures, [12, 2]);
    for (const client of clients) client.socket.resume();
    for (const client of clients) assertSame(await client.nextPayloads(2), payloads);
    await untilMetrics(server, figures, [0, 0]);
  });
}

test('the ciphertext that blocked TLS sockets hold counts in the queue budget', async (t) => {
  const pair = makeCertificate();
  const server = await start(t, {
    http_server: { tls: tlsOptions(pair) },
    websocket: { message_size_limit: 4 * MIB },
    // The one copy of the publication fits, with 3 KiB to spare for each client.
    client: { total_queue_max_size: 2 * MIB + (60 << 10) },
  });
  const [publisher, ...readers] = await Promise.all(range(0, 20).map((n) =>
    server.overTls(pair.cert).connect({ claims: { channels: n > 0 ? ['news'] : [] } })));

  for (const reader of readers) reader.socket.pause();
  await publisher.publish('news', payload(2 * MIB));

  await server.logged(/total_queue_max_size/);
});

test('sixteen large publications may wait, and a client with many more is slow', async (t) => {
  const server = await start(t, { client: { queue_max_size: 100_000 } });
  const client = await server.connect({ channels: ['news'] });
  const payloads = Array(16).fill(payload(400_000));

  client.socket.pause();
  await server.publishAll('news', payloads);
  client.socket.resume();
  assertSame(await client.nextPayloads(16), payloads);

  client.socket.pause();
  await until(async () => {
    await server.publishAll('news', payloads);
    return (await server.subscriberCount('news')) === 0;
  }, 'the client to be found slow');
  await server.logged((entry) => entry.code === 3008);
});

for (const [mode, client, options] of [
  ['at once', {}, {}],
  ['with no bound on their number', { max_messages_in_frame: -1 }, {}],
  ['after a write delay', { write_delay: '50ms' }, {}],
  ['in a batch', {}, { batch_max_delay: '50ms' }],
]) {
  test(`publications merged ${mode} cut off no client that takes 1 MiB`, async (t) => {
    const server = await start(t, {
      node: { threads: 1 },
      client: { queue_max_size: 8 * MIB, ...client },
      channel: openChannels(options),
    });
    const clients = await server.connectMany(2, { channels: ['news'], maxPayload: MIB });
    const payloads = [...Array(12).fill(payload(100_000)), ...Array(120).fill(payload(10_000))];

    await server.publishAll('news', payloads);

    for (const reader of clients) {
      assertSame(await reader.nextPayloads(payloads.length), payloads);
      const merged = reader.frames.filter(({ replies }) => replies.length > 1);
      assert.ok(merged.length > 0 && merged.every(({ bytes }) => bytes.length <= 64 * 1024));
    }
  });
}

test('the limit is 4 MiB, or client.queue_max_size if that is larger', async (t) => {
  for (const [client, limit] of [[{}, 4 * MIB], [{ queue_max_size: 5 * MIB }, 5 * MIB]]) {
    const server = await start(t, { client });
    const reader = await server.connect({ channels: ['news'] });
    const data = payload(limit);

    assert.deepEqual(await server.api('publish', { channel: 'news', data: `${data}x` }), { error: TOO_LARGE });
    await server.publish('news', data);

    assertSame(await reader.nextPayloads(1), [data]);
  }
});

test('every way to publish refuses more than the limit, and stores and closes nothing', async (t) => {
  const backend = await startBackend(t);
  const server = await start(t, {
    channel: {
      ...openChannels(HISTORY, { proxied: { ...HISTORY, publish_proxy_enabled: true } }),
      proxy: { publish: backend.proxy('publish') },
      max_publication_size: 1000,
    },
  });
  const channels = ['news', 'proxied:a'];
  const client = await server.connect({ channels });
  const [fits, over] = [payload(1000), payload(1001)];
  const tags = { a: '' };
  const error = TOO_LARGE;

  assert.deepEqual(await server.api('publish', { channel: 'news', data: over }), { error });
  assert.deepEqual(await server.api('publish', { channel: 'news', data: fits, tags }), { error });
  assert.deepEqual(await server.api('broadcast', { channels, data: over }), { error });
  assert.deepEqual(await server.api('subscribe', { user: 'ann', channel: 'a', data: over }), { error });
  const commands = [{ publish: { channel: 'news', data: over } }, { broadcast: { channels, data: over } }];
  assert.deepEqual(await server.api('batch', { commands }), { replies: [{ error }, { error }] });
  for (const channel of channels) {
    assert.deepEqual((await client.call('publish', { channel, data: over })).error, error);
  }
  assert.deepEqual(backend.calls, []);
  backend.on('publish', { result: { data: over } });
  assert.deepEqual((await client.call('publish', { channel: 'proxied:a', data: 1 })).error, error);

  await client.assertQuiet();
  for (const channel of channels) assert.ok(!(await server.result('history', { channel })).offset);
  await server.logged(/1001 bytes are more than channel\.max_publication_size, which is 1000/);

  await client.publish('news', fits);
  await reload(server, (config) => (config.channel.max_publication_size = 1001));
  await server.publish('news', over);
  assertSame(await client.nextPayloads(2), [fits, over]);
});

for (const format of FORMATS) {
  test(`${format}: history and presence are answered whole up to the limit`, async (t) => {
    const server = await start(t, { channel: openChannels({ ...READABLE, history_size: 300 }) });
    const payloads = range(1, 300).map(() => payload(4000));
    await server.publishAll('news', payloads);
    await server.connectMany(30, { claims: { info: payload(40_000) }, channels: ['room'] });
    const client = await server.connect({ format });

    const { publications } = await client.result('history', { channel: 'news', limit: 300 });
    assertSame(publications.map(({ data }) => data), payloads);
    const { presence } = await client.result('presence', { channel: 'room' });
    assert.equal(Object.keys(presence).length, 30);

    await reload(server, (config) => (config.channel.max_publication_size = 4000));
    for (const [method, request] of [['history', { channel: 'news', limit: 2 }], ['presence', { channel: 'room' }]]) {
      const { error } = await client.call(method, request);
      assert.deepEqual([error.code, error.message], [TOO_LARGE.code, TOO_LARGE.message]);
    }
    // What could be published can be read back.
    assert.equal((await client.result('history', { channel: 'news', limit: 1 })).publications.length, 1);
  });
}

for (const [name, engineFor] of Object.entries({
  Redis: async (t) => (await startRedis(t)).engine(PATIENT),
  SQLite: (t) => (sqliteEngine(t)),
})) {
  test(`${name} stops reading a history that is far over the limit, and recovers it in pages`, async (t) => {
    const options = { ...RECOVERY, history_size: 201, allow_history_for_client: true };
    const channel = { ...openChannels(options), max_publication_size: 10_000 };
    const server = await start(t, { engine: await engineFor(t), channel });
    const { epoch } = await server.publish('news', 0);
    const missed = range(1, 200).map(() => payload(9000));
    await server.publishAll('news', missed);
    const client = await server.connect();

    assert.equal(await client.refusal('history', { channel: 'news', limit: -1 }), TOO_LARGE.code);
    const result = await client.subscribe('news', { recover: true, epoch, offset: 1 });

    assertSame(await client.recovered(result, missed.length), missed);
    assert.equal((await server.result('history', { channel: 'news', limit: -1 })).publications.length, 201);
  });
}

test('an rpc is answered whole up to the limit', async (t) => {
  const backend = await startBackend(t);
  const server = await start(t, {
    rpc: rpcThrough(backend.proxy('rpc')),
    channel: { max_publication_size: 2 * MIB },
  });
  const client = await server.connect();
  const data = payload(2 * MIB);

  backend.on('rpc', { result: { data: `${data}x` } });
  assert.deepEqual((await client.call('rpc', { method: 'm' })).error, TOO_LARGE);
  backend.on('rpc', { result: { data } });
  assertSame([(await client.result('rpc', { method: 'm' })).data], [data]);
});

/** A WebSocket that takes at most 1 MiB in a message, as those of iOS and Python do by default. */
class LimitedWebSocket extends WebSocket {
  constructor(url, protocols) {
    super(url, protocols, { maxPayload: MIB });
  }
}

for (const [format, delta] of [['json'], ['protobuf'], ['json', 'fossil']]) {
  test(`${format} ${delta ?? 'plain'}: an SDK that takes 1 MiB recovers more than that`, async (t) => {
    const server = await start(t, { channel: openChannels({ ...RECOVERY, ...DELTAS }) });
    const client = await SdkClient.connect(server, { format, websocket: LimitedWebSocket });
    const subscription = await client.subscribe('news', { delta });
    const missed = range(1, 40).map(() => payload(40_000));

    client.sdk.disconnect();
    await server.publishAll('news', missed);
    await client.reconnect();
    assert.equal((await subscription.next('subscribed')).recovered, true);
    await server.publish('news', 'live');

    assertSame(await subscription.nextPayloads(41), [...missed, 'live']);
    assert.equal(client.events.connected.length, 2);
  });
}

test('an SDK that takes 1 MiB is told of a larger publication, and others recover it', async (t) => {
  const server = await start(t, { channel: openChannels(RECOVERY) });
  const limited = await SdkClient.connect(server, { user: 'ann', name: 'ios', websocket: LimitedWebSocket });
  const subscription = await limited.subscribe('news');
  const data = payload(2 * MIB);

  await server.publish('news', data);

  await until(() => {
    limited.sdk.connect(); // The SDK does not reconnect by itself if it sees the 1009.
    return subscription.events.subscribed.at(-1).wasRecovering && !subscription.events.subscribed.at(-1).recovered;
  }, 'a recovery that fails');
  await server.publish('news', 'live');
  assert.deepEqual(await subscription.nextPayloads(1), ['live']);
  await server.logged(/recovery failed.*1009/);

  const other = await server.connect({ user: 'ann' });
  assert.ok((await other.subscribe('news', { recover: true })).recovered);
  assertSame(await other.nextPayloads(2), [data, 'live']);
});

for (const leave of ['close', 'terminate']) {
  test(`a large recovery that is left unread by ${leave}() is not tried again`, async (t) => {
    const server = await start(t, { channel: openChannels(RECOVERY) });
    const data = payload(3 * MIB);
    await server.publish('news', data);

    // The reply does not wait for the publication, and a client that reads it may recover again.
    const reader = await server.connect();
    const { recovered, publications } = await reader.subscribe('news', { recover: true });
    assert.deepEqual([recovered, publications], [true, undefined]);
    assertSame(await reader.nextPayloads(1), [data]);
    reader.socket[leave]();
    await server.untilSubscribers('news', 0);

    const quitter = await server.connect();
    quitter.socket.pause();
    quitter.send({ id: 9, subscribe: { channel: 'news', recover: true } });
    await server.untilSubscribers('news', 1);
    assert.ok(!server.log.some(({ message }) => message === 'recovery failed'));
    quitter.socket[leave]();
    await server.untilSubscribers('news', 0);

    assert.ok(!(await server.recover('news')).recovered);
    await server.logged(/recovery failed.*left before it had read/);
  });
}

test('a client that leaves before a cached publication is pushed still lacks it', async (t) => {
  const server = await start(t, { channel: openChannels({ ...RECOVERY, force_recovery_mode: 'cache' }) });
  const data = payload(2 * MIB);
  await server.publish('news', data);
  const [first, second] = await server.connectMany(2);

  const { epoch, offset } = await first.subscribe('news', { recover: true, epoch: 'earlier', offset: 1 });
  await second.subscribe('news', { recover: true, epoch, offset });

  for (const client of [first, second]) assertSame(await client.nextPayloads(1), [data]);
});

test('recoveries that a client is slow to read do not make it slow', async (t) => {
  const server = await start(t, {
    client: { queue_max_size: 10_000, concurrency: 32 },
    channel: openChannels({ ...RECOVERY, history_size: 101 }),
  });
  const channels = range(1, 4).map((n) => `c${n}`);
  const missed = range(1, 100).map(() => payload(20_000));
  for (const channel of channels) await server.publishAll(channel, missed);
  const client = await server.connect();

  client.socket.pause();
  const subscribing = channels.map((channel) => client.subscribe(channel, { recover: true }));
  // Any of them may come first, and the others may then wait for the client.
  const [first] = await until(async () => {
    const subscribed = Object.keys((await server.result('channels')).channels ?? {});
    return subscribed.length > 0 && subscribed;
  }, 'the first recovery');
  await server.publish(first, 'live');
  client.socket.resume();

  const results = await Promise.all(subscribing);
  assert.ok(results.every(({ recovered }) => recovered));
  const inResults = results.map(({ publications = [] }) => publications);
  const pushes = await client.nextPushes(401 - inResults.flat().length);
  for (const [i, channel] of channels.entries()) {
    const pushed = pushes.filter((push) => push.channel === channel).map(({ pub }) => pub);
    const received = [...inResults[i], ...pushed].map(({ data }) => data);
    assertSame(received, channel === first ? [...missed, 'live'] : missed);
  }
});

test('the recoveries of one connect share its 1 MiB, and the rest is pushed whatever its size', async (t) => {
  const server = await start(t, {
    channel: { ...openChannels(RECOVERY), max_publication_size: 2 * MIB },
  });
  const channels = ['a', 'b', 'c'];
  const data = payload(800_000);
  await server.result('broadcast', { channels, data });
  const subs = Object.fromEntries(channels.map((channel) => [channel, { recover: true }]));
  const client = await server.open({ maxPayload: MIB });

  const result = await client.connect({ token: signToken({ sub: 'ann', channels }), subs });

  const outcome = ({ recovered, publications }) =>
    !recovered ? 'failed' : publications ? 'in the reply' : 'pushed';
  assert.deepEqual(Object.values(result.subs).map(outcome).sort(), ['in the reply', 'pushed', 'pushed']);
  assertSame(await client.nextPayloads(2), [data, data]);
  await client.assertQuiet();
});

for (const [kind, query] of [['ping frames', 'cf_ws_frame_ping_pong=true'], ['pings', undefined]]) {
  test(`${kind} that wait behind a large publication do not end a client that is reading`, async (t) => {
    const server = await startServer(t, {
      client: { ping_interval: '3100ms', pong_timeout: '3s' },
      channel: openChannels(),
    });
    const client = await server.connect({ query, channels: ['news'] });
    const data = payload(4 * MIB);

    // At most 64 KiB every 160 ms, so the first 2.5 MiB take longer than a ping and its timeout.
    // The rest is read at once: the server cannot see progress within the kernel's buffers.
    const tcp = client.socket._socket;
    tcp.on('data', () => tcp.bytesRead < 2.5 * MIB && tcp.pause());
    const link = setInterval(() => tcp.resume(), 160);
    server.own({ destroy: () => clearInterval(link) });
    await server.publish('news', data);

    assertSame(await client.nextPayloads(1), [data]);
    await client.assertQuiet();
  });
}
