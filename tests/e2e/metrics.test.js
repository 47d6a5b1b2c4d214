// What /metrics and the API's `info` count. tests/interop compares the series with Centrifugo's.
import assert from 'node:assert/strict';
import { readdirSync } from 'node:fs';
import { test } from 'node:test';
import {
  ALL_TRANSPORTS, BROKERS, HISTORY, NO_PINGS, OneWayClient, PATIENT, RECOVERY, THREADS, inProject,
  openChannels, range, readProjectFile, reservePort, rpcThrough, scrape, signToken, startBackend,
  startNodes, startServer, until, untilMetrics,
} from '../support/js/index.js';
import { startRedis } from '../support/js/redis/index.js';

const prometheus = { enabled: true };
const PUSHED = { frame_type: 'push_publication' };
const start = (t, config) => startServer(t, { prometheus, channel: openChannels(), ...config });
const itemsOf = async (server) => (await server.nodeInfo()).metrics.items;

test('metrics are off by default, and otherwise at their path on the internal listener', async (t) => {
  assert.equal((await (await startServer(t)).request('GET', '/metrics')).status, 404);

  const internal_port = await reservePort(t);
  const server = await start(t, {
    http_server: { internal_port },
    prometheus: { enabled: true, handler_prefix: '/stats' },
  });
  assert.equal((await server.request('GET', '/stats')).status, 404);
  server.port = internal_port;
  const { status, headers } = await server.request('GET', '/stats');
  assert.deepEqual(
    [status, headers['content-type']],
    [200, 'text/plain; version=0.0.4; charset=utf-8'],
  );

  const { types } = await scrape(server, '/stats');
  assert.equal(types.centrifugo_node_incoming_http_requests_total, undefined);
});

for (const [label, threads] of THREADS) {
  test(`${label}: every delivery is counted, under its transport, amid scrapes`, async (t) => {
    const server = await start(t, { ...ALL_TRANSPORTS, node: { threads }, client: NO_PINGS });
    const channels = ['news'];
    const clients = await server.connectMany(6, { channels });
    const sse = await server.connect({ transport: 'sse', channels });
    const oneWay = await OneWayClient.connect(server, 'uni_sse', { claims: { channels } });

    await Promise.all([
      server.publishAll('news', range(1, 500)),
      ...range(1, 5).map(() => scrape(server)),
    ]);
    for (const client of [...clients, sse, oneWay]) await client.nextPushes(500);

    const sent = (m) => m.by('transport', 'centrifugo_transport_messages_sent', PUSHED);
    const metrics = await untilMetrics(server, sent, { websocket: 3000, sse: 500, uni_sse: 500 });
    const bytes = metrics.sum('centrifugo_transport_messages_sent_size', {
      ...PUSHED,
      transport: 'uni_sse',
    });
    assert.equal(bytes, oneWay.messages.slice(1).map((json) => `data: ${json}\n\n`).join('').length);
    assert.equal(
      metrics.sum('gyre_messages_per_write_sum'),
      metrics.sum('centrifugo_transport_messages_sent'),
    );
    assert.ok(metrics.sum('gyre_messages_per_write_count') < 4000);
    assert.equal(metrics.select('gyre_loop_overdue_seconds').length, threads);

    const gauges = (m) =>
      [
        'node_num_clients',
        'client_connections_inflight',
        'node_num_subscriptions',
        'client_subscriptions_inflight',
      ].map((name) => m.sum(`centrifugo_${name}`));
    assert.deepEqual(gauges(metrics), [8, 8, 8, 8]);
    for (const client of [...clients, sse, oneWay]) client.destroy();
    await untilMetrics(server, gauges, [0, 0, 0, 0]);
  });
}

test('publications that a batch skips are not counted as sent', async (t) => {
  const channel = openChannels({ batch_max_delay: '50ms', batch_flush_latest: true });
  const server = await start(t, { channel });
  const client = await server.connect({ channels: ['news'] });

  await server.publishAll('news', range(1, 100));
  await client.until(() => client.pushes.at(-1)?.pub.data === 100);

  assert.ok(client.pushes.length < 100);
  assert.equal(
    (await scrape(server)).sum('centrifugo_transport_messages_sent', PUSHED),
    client.pushes.length,
  );
});

test('4 threads: what waits for a client that does not read is shown, until it reads or is ended', async (t) => {
  const queue_max_size = 16 << 20;
  const server = await start(t, { node: { threads: 4 }, client: { queue_max_size, ...NO_PINGS } });
  const client = await server.connect({ channels: ['news'] });
  const state = (m) =>
    ['stalled_connections', 'queued_bytes', 'slow_disconnects_total'].map((name) =>
      m.sum(`gyre_${name}`),
    );
  const publishUntil = (item, count) =>
    until(async () => {
      await server.publishAll('news', Array(count).fill('x'.repeat(100_000)));
      return (await itemsOf(server))[item] > 0;
    }, item);

  // Slowly, so that a sample is taken long before the limit is reached.
  client.socket.pause();
  await publishUntil('gyre_queued_bytes', 2);
  const [stalled, bytes] = state(await scrape(server));
  assert.ok(stalled === 1 && bytes > 0 && bytes <= queue_max_size, `${stalled} with ${bytes}`);
  client.socket.resume();
  await untilMetrics(server, state, [0, 0, 0]);

  client.socket.pause();
  await publishUntil('gyre_slow_disconnects_total', 20);
  client.destroy();
  const metrics = await untilMetrics(server, state, [0, 0, 1]);
  assert.deepEqual(metrics.by('code', 'centrifugo_client_num_server_disconnects'), { 3008: 1 });
});

test("a medium's drops are counted", async (t) => {
  const channel = openChannels({ medium_queue: true, medium_queue_max_size: 4000 });
  const server = await start(t, { node: { threads: 1 }, channel });
  const client = await server.connect({ channels: ['news'] });

  await server.publishAll('news', Array(20).fill('x'.repeat(1000)));

  const dropped = (await scrape(server)).sum('gyre_medium_dropped_publications_total');
  await client.nextPayloads(20 - dropped);
  assert.equal((await client.nextPush()).unsubscribe.code, 2500);
  await client.assertQuiet();
  assert.ok(dropped > 0);
});

test('the line for the backend: who waits, who is turned away, and who leaves', async (t) => {
  const backend = await startBackend(t);
  const proxy = backend.proxy('rpc', { max_concurrent_calls: 1, max_waiting_calls: 2 });
  const server = await start(t, { rpc: rpcThrough(proxy) });
  const clients = await server.connectMany(4);
  const line = (m) =>
    [
      'centrifugo_proxy_inflight_requests',
      'gyre_proxy_waiting_calls',
      'gyre_proxy_turned_away_total',
    ].map((name) => m.sum(name, { type: 'rpc', name: 'default' }));
  await untilMetrics(server, line, [0, 0, 0]);

  for (const [i, expected] of [
    [1, 0, 0],
    [1, 1, 0],
    [1, 2, 0],
    [1, 2, 1],
  ].entries()) {
    clients[i].send({ id: 9, rpc: { method: 'm' } });
    await untilMetrics(server, line, expected);
  }
  clients[0].destroy(); // Its call is with the backend, and goes on.
  clients[1].destroy();
  await untilMetrics(
    server,
    (m) => [m.sum('centrifugo_node_num_clients'), ...line(m)],
    [2, 1, 1, 1],
  );
  (await backend.nextCall()).answer({ result: {} });
  (await backend.nextCall()).answer({ result: {} });

  const metrics = await untilMetrics(server, line, [0, 0, 1]);
  const counts = [
    'centrifugo_proxy_duration_seconds_count',
    'gyre_proxy_wait_seconds_count',
    'centrifugo_proxy_errors',
  ];
  assert.deepEqual(
    counts.map((name) => metrics.sum(name)),
    [2, 1, 1],
  );
});

test('no label grows with what clients, backends and callers send', async (t) => {
  const backend = (await startBackend(t)).on('rpc', ({ body }) => ({ error: { code: body.data } }));
  const server = await start(t, {
    prometheus: { enabled: true, instrument_http_handlers: true },
    rpc: rpcThrough(backend.proxy('rpc')),
  });
  const client = await server.open();
  await client.connect({ token: signToken({ sub: 'ann' }), name: 'mark"\n', version: 'mark' });

  for (const data of range(1000, 1099))
    await client.refusal('rpc', { method: `mark${data}`, data });
  await client.refusal('subscribe', { channel: 'mark:a' });
  await server.request('PURGE', '/health?mark');
  await server.request('GET', '/mark');
  await server.api('batch', { commands: [{ mark: {} }] });

  const metrics = await scrape(server);
  assert.doesNotMatch(metrics.text, /mark|PURGE/);
  const kept = Object.fromEntries(range(1000, 1063).map((code) => [code, 1]));
  assert.deepEqual(metrics.by('code', 'centrifugo_client_num_reply_errors'), {
    ...kept,
    102: 1,
    other: 36,
  });
  assert.deepEqual(
    metrics.by('method', 'centrifugo_node_incoming_http_requests_total', { path: '/health' }),
    { other: 1 },
  );
});

test('the publications of a recovery are counted, if that is turned on', async (t) => {
  const server = await start(t, {
    prometheus: { enabled: true, recovered_publications_histogram: true },
    channel: openChannels(RECOVERY),
  });
  const { epoch, offset } = await server.publish('news', 1);
  await server.publishAll('news', [2, 3, 4]);

  await server.recover('news', { epoch, offset });

  const metrics = await scrape(server);
  assert.equal(metrics.sum('centrifugo_client_recovered_publications_count'), 1);
  assert.equal(metrics.sum('centrifugo_client_recovered_publications_sum'), 3);
});

test('refusals at the connection limit and of an overlong API request are counted', async (t) => {
  const server = await start(t, {
    client: { connection_limit: 1 },
    http_api: { max_request_body_size: 100 },
  });
  await server.connect();

  await assert.rejects(server.open(), /503/);
  await assert.rejects(server.publish('news', 'x'.repeat(100)), /413/);

  const metrics = await scrape(server);
  assert.equal(metrics.sum('centrifugo_node_client_connection_limit'), 1);
  assert.deepEqual(
    metrics.by('error', 'centrifugo_api_command_errors_total', { method: 'publish' }),
    { read_body: 1 },
  );
});

test("the process's series agree with /proc", async (t) => {
  const before = Date.now() / 1000;
  const server = await start(t);
  await server.connectMany(50);

  const metrics = await scrape(server);

  const [, maxFiles] = server.process.procFile('limits').match(/open files +(\d+)/);
  assert.equal(metrics.sum('process_open_fds'), readdirSync(`/proc/${server.process.pid}/fd`).length);
  assert.equal(metrics.sum('process_max_fds'), Number(maxFiles));
  const share = metrics.sum('process_resident_memory_bytes') / server.process.memoryBytes();
  assert.ok(share > 0.5 && share < 2, `${share}`);
  const started = metrics.sum('process_start_time_seconds');
  assert.ok(before - 1 < started && started < Date.now() / 1000);
  assert.ok(metrics.sum('process_cpu_seconds_total') > 0);
  assert.deepEqual(metrics.by('engine', 'gyre_engine_up'), { memory: 1 });
});

test('Redis: suppressed publishes and an outage show', async (t) => {
  const redis = await startRedis(t);
  const channel = openChannels({}, { log: HISTORY });
  const server = await start(t, { engine: redis.engine(PATIENT), channel });
  await server.connect({ channels: ['news'] });
  const up = (m) => m.by('engine', 'gyre_engine_up');

  for (const name of ['news', 'news', 'log:a', 'log:a'])
    await server.publish(name, 1, { idempotency_key: 'k' });
  for (const version of [2, 1]) await server.publish('log:a', 1, { version });
  const healthy = await untilMetrics(server, up, { 'engine.redis': 1 });
  assert.deepEqual(healthy.by('reason', 'centrifugo_broker_publish_suppressed_count'), {
    idempotency: 2,
    version: 1,
  });
  assert.equal(healthy.select('centrifugo_broker_redis_pub_sub_buffered_messages').length, 2);

  await redis.server.kill();
  await untilMetrics(server, up, { 'engine.redis': 0 });
  await redis.server.start();
  const mended = await untilMetrics(server, up, { 'engine.redis': 1 });
  assert.ok(mended.sum('centrifugo_broker_redis_pub_sub_errors', { error: 'connection_lost' }) > 0);
  assert.ok(mended.sum('gyre_engine_gaps_total') > 0);
});

for (const [name, startBroker] of BROKERS) {
  test(`${name}: info has each node's use and traffic, with Prometheus on or off`, async (t) => {
    const broker = { ...(await startBroker(t)), client: NO_PINGS };
    const [on, off] = await startNodes(t, { ...broker, prometheus }, broker);
    const client = await off.connect({ channels: ['news'] });
    await on.publishAll('news', range(1, 3));
    await off.publish('news', 4);
    await client.nextPushes(4);

    const { nodes } = await until(async () => {
      const info = await on.result('info');
      return (
        info.nodes[1].metrics.items.gyre_messages_sent_total >= 6 &&
        info.nodes.every((node) => node.process.cpu > 0) &&
        info
      );
    }, 'both nodes to report some CPU');

    const calm = {
      gyre_queued_bytes: 0,
      gyre_slow_disconnects_total: 0,
      gyre_stalled_connections: 0,
    };
    assert.deepEqual(
      nodes.map((node) => node.metrics),
      [
        {
          interval: 1,
          items: { ...calm, gyre_publications_total: 3, gyre_messages_sent_total: 0 },
        },
        {
          interval: 1,
          items: { ...calm, gyre_publications_total: 1, gyre_messages_sent_total: 6 },
        },
      ],
    );
    for (const { process } of nodes) assert.ok(process.rss > 1 << 20);

    const known = (m) => m.sum('centrifugo_node_num_nodes');
    assert.equal(known(await scrape(on)), 2);
    await off.dispose();
    await untilMetrics(on, known, 1);
  });
}

test('the manual lists every family', async () => {
  const manual = readProjectFile('docs/metrics.md');
  const sources = readdirSync(inProject('server'), { recursive: true })
    .filter((path) => path.endsWith('.cpp'))
    .map((path) => readProjectFile(`server/${path}`));
  const names = sources.join('').match(/(?<=\{\s*")(centrifugo|gyre|process)_\w+(?=",\s+")/g);

  assert.ok(names.length > 50);
  assert.deepEqual(
    names.filter((name) => !manual.includes(`\`${name.replace(/^centrifugo_/, '')}\``)),
    [],
  );
});
