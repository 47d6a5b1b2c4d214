// Clients that do not read: the node's budget for them all, and the end of reading from each.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  HISTORY, MIB, NO_PINGS, THREADS, openChannels, range, reload, scrape, startServer, until,
  untilMetrics,
} from '../support/js/index.js';

const FILLER = 'x'.repeat(128 << 10);

function start(t, client, { threads = 2, channel = openChannels() } = {}) {
  return startServer(t, {
    node: { threads },
    prometheus: { enabled: true },
    client: { ...NO_PINGS, ...client },
    channel,
  });
}

const metric = async (server, name, labels) => (await scrape(server)).sum(name, labels) ?? 0;

for (const [label, threads] of THREADS) {
  test(`${label}: past total_queue_max_size the stalled go, and the rest lose nothing`, async (t) => {
    const limits = { queue_max_size: 64 * MIB, total_queue_max_size: 2 * MIB };
    const server = await start(t, limits, { threads });
    const [prompt, ...stalled] = await server.connectMany(7, { channels: ['news'] });
    for (const client of stalled) client.socket.pause();

    for (let n = 1; (await server.subscriberCount('news')) > 1; n++) {
      assert.ok(n < 400, 'still subscribed with 50 MiB unread');
      await server.publish('news', { n, FILLER });
      assert.deepEqual(await prompt.nextPayloads(1), [{ n, FILLER }]);
    }

    await server.logged((entry) => entry.code === 3008 && /total_queue_max_size/.test(entry.reason));
    const figures = (metrics) =>
      ['queue_budget_disconnects_total', 'slow_disconnects_total', 'queued_bytes'].map((name) =>
        metrics.sum(`gyre_${name}`),
      );
    await untilMetrics(server, figures, [6, 6, 0]);
    for (const client of stalled) {
      client.socket.resume();
      assert.equal(await client.closed(), 1006);
      assert.deepEqual(client.pushes.map(({ pub }) => pub.data.n), range(1, client.pushes.length));
    }
  });
}

test('a reload that lowers total_queue_max_size ends only the furthest behind', async (t) => {
  const server = await start(t, { queue_max_size: 64 * MIB });
  const far = await server.connect({ channels: ['far'] });
  const near = await server.connect({ channels: ['near'] });
  for (const client of [far, near]) client.socket.pause();
  await server.publishAll('far', Array(192).fill(FILLER));
  await server.publishAll('near', Array(64).fill(FILLER));

  await reload(server, (config) => (config.client.total_queue_max_size = 10 * MIB));

  await server.untilSubscribers('far', 0);
  near.socket.resume();
  assert.equal((await near.nextPayloads(64)).length, 64);
  await near.assertQuiet();
});

test('commands wait while their replies are unread, and all are answered in the end', async (t) => {
  const server = await start(t, {}, {
    channel: openChannels({ ...HISTORY, allow_history_for_client: true }),
  });
  await server.publish('news', FILLER);
  const client = await server.connect();
  const ids = range(100, 299);

  client.socket.pause();
  for (const id of ids) client.send({ id, history: { channel: 'news', limit: 1 } });
  await untilMetrics(server, (metrics) => metrics.sum('gyre_stalled_connections'), 1);
  const labels = { frame_type: 'history' };
  assert.ok((await metric(server, 'centrifugo_transport_messages_received', labels)) < ids.length);

  client.socket.resume();
  await client.reply(ids.at(-1));
  assert.deepEqual(client.received.slice(1).map(({ id }) => id), ids);
});

test('a client that is behind on publications alone is still heard', async (t) => {
  const server = await start(t, { queue_max_size: 64 * MIB });
  const client = await server.connect({ channels: ['news'] });
  client.socket.pause();
  await server.publishAll('news', Array(96).fill(FILLER));
  await untilMetrics(server, (metrics) => metrics.sum('gyre_stalled_connections'), 1);

  client.send({ id: 100, subscribe: { channel: 'other' } });
  client.send({ id: 101, unsubscribe: { channel: 'news' } });

  await server.untilSubscribers('news', 0);
});

test('ping frames wait while their pongs are unread, and all are answered in the end', async (t) => {
  const server = await start(t, { queue_max_size: 64 * MIB });
  const client = await server.connect({ channels: ['news'] });
  let pongs = 0;
  client.socket.on('pong', () => pongs++);
  client.socket.pause();
  await server.publishAll('news', Array(96).fill(FILLER));
  await untilMetrics(server, (metrics) => metrics.sum('gyre_stalled_connections'), 1);

  for (let i = 0; i < 600; i++) client.socket.ping('x'.repeat(125));
  client.send({ id: 100, unsubscribe: { channel: 'news' } });
  const before = await metric(server, 'gyre_loop_lag_seconds_count');
  const aWhile = async () => (await metric(server, 'gyre_loop_lag_seconds_count')) > before + 6;
  await until(aWhile, 'time for the server to read');
  assert.equal(await server.subscriberCount('news'), 1);

  client.socket.resume();
  await client.reply(100);
  assert.equal(pongs, 600);
});
