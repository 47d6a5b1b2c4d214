// The stage between the engine and a channel's subscribers. Its order is in fanout.test.js, its
// delta base in deltas.test.js, and its shared position check in recovery.test.js.
import assert from 'node:assert/strict';
import { readdirSync } from 'node:fs';
import { test } from 'node:test';
import {
  DELTAS, HISTORY, JOIN_LEAVE, NO_PINGS, THREADS, openChannels, range, rebuild, revision, signToken,
  startServer, takesAtLeast, until,
} from '../support/js/index.js';

const isAscending = (numbers) => numbers.every((n, i) => i === 0 || n > numbers[i - 1]);

for (const [label, threads] of THREADS) {
  const start = (t, options, client = {}) =>
    startServer(t, { node: { threads }, channel: openChannels(options), client });

  for (const [limit, medium_queue_max_size] of [['within', undefined], ['past', 100]]) {
    test(`${label}: broadcast_delay sends only the newest, ${limit} the size limit`, async (t) => {
      const server = await start(t, { broadcast_delay: '200ms', medium_queue_max_size });
      const clients = await server.connectMany(4, { channels: ['news'] });

      for (const burst of [range(1, 300), range(301, 600)]) {
        await takesAtLeast(200, async () => {
          await server.publishAll('news', burst);
          await clients[0].until(() => clients[0].pushes.at(-1)?.pub.data === burst.at(-1));
        });
      }

      const sent = clients[0].pushes.map(({ pub }) => pub.data);
      assert.ok(isAscending(sent) && sent.length < 100, `${sent}`);
      for (const client of clients) assert.deepEqual(await client.nextPayloads(sent.length), sent);
    });
  }

  test(`${label}: 10,000 mediums take no thread, and go with their subscribers`, async (t) => {
    const server = await start(t, { broadcast_delay: '1h' }, { channel_limit: 1000, ...NO_PINGS });
    const clients = await server.connectMany(10);
    const threadCount = () => readdirSync(`/proc/${server.process.pid}/task`).length;
    const before = threadCount();

    await Promise.all(clients.map(async (client, i) => {
      const channels = range(1, 1000).map((n) => `${i}-${n}`);
      client.send(...channels.map((channel, n) => ({ id: n + 10, subscribe: { channel } })));
      await client.reply(1009);
      // Each medium now holds a publication and a timer, which LeakSanitizer would report.
      await server.result('broadcast', { channels, data: 1 });
    }));

    const channelCount = async () => Object.keys((await server.result('channels')).channels).length;
    assert.deepEqual([await channelCount(), threadCount()], [10_000, before]);
    for (const client of clients) client.destroy();
    await until(async () => (await channelCount()) === 0, 'the channels to go');
  });
}

test('past medium_queue_max_size it drops, and every subscriber is told', async (t) => {
  const server = await startServer(t, {
    // With one thread, the medium cannot drain while a short batch is being published.
    node: { threads: 1 },
    channel: openChannels({
      ...HISTORY,
      allow_recovery: true,
      medium_queue: true,
      medium_queue_max_size: 4000,
    }),
  });
  const [plain, positioned] = await server.connectMany(2);
  await plain.subscribe('news');
  const { epoch } = await positioned.subscribe('news', { recoverable: true });
  const offsets = (publications) => publications.map(({ offset }) => offset);

  await server.publishAll('news', Array(20).fill('x'.repeat(1000)));

  await positioned.until(() => positioned.pushes.at(-1)?.unsubscribe);
  assert.equal(positioned.pushes.pop().unsubscribe.code, 2500);
  const live = offsets(positioned.pushes.map(({ pub }) => pub));
  const request = { recoverable: true, recover: true, epoch, offset: live.length };
  const { publications } = await positioned.subscribe('news', request);
  assert.deepEqual([...live, ...offsets(publications)], range(1, 20));

  await plain.until(() => plain.pushes.at(-1)?.unsubscribe);
  assert.equal(plain.pushes.pop().unsubscribe.code, 2500);
  assert.deepEqual(offsets(plain.pushes.map(({ pub }) => pub)), live);
});

test('only publications wait in a medium', async (t) => {
  const server = await startServer(t, {
    channel: openChannels({ ...JOIN_LEAVE, broadcast_delay: '1h' }),
  });
  const client = await server.connect({ channels: ['room'] });
  await server.publish('room', 'waiting');

  await server.connect({ user: 'bob', channels: ['room'] });

  assert.deepEqual((await client.nextPushes(2)).map(({ join }) => join?.info.user), ['ann', 'bob']);
});

test('under broadcast_delay, a delta is from what was really sent', async (t) => {
  const channel = openChannels({
    ...DELTAS, broadcast_delay: '20ms', keep_latest_publication: true,
  });
  const server = await startServer(t, { channel });
  const client = await server.connect();
  await client.subscribe('doc', { delta: 'fossil' });
  const payload = (n) => ({ pad: 'x'.repeat(n), ...revision(n) });
  const rebuilt = () => rebuild(client.pushes.map(({ pub }) => pub), 'json');

  for (const last of [3, 6, 9]) {
    await server.publishAll('doc', range(last - 2, last).map(payload));
    await client.until(() => rebuilt().at(-1)?.n === last);
  }

  assert.equal(client.pushes.at(-1).pub.delta, true);
});

test('under broadcast_delay, no permission or override grants a position', async (t) => {
  const channel = openChannels({
    ...HISTORY,
    allow_history_for_client: true,
    broadcast_delay: '20ms',
  });
  const server = await startServer(t, { channel });
  const override = { force_positioning: { value: true }, force_recovery: { value: true } };
  const client = await server.connect({ claims: { subs: { a: { override } } } });
  const token = signToken({ sub: 'ann', channel: 'c', override });

  assert.deepEqual(client.connection.subs, { a: {} });
  assert.deepEqual(await client.subscribe('b', { positioned: true, recoverable: true }), {});
  assert.deepEqual(await client.subscribe('c', { token }), {});
  await server.result('subscribe', { user: 'ann', channel: 'd', override });
  assert.deepEqual(await client.nextPush(), { channel: 'd', subscribe: {} });
});
