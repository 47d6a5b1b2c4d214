// What subscribers are promised while others publish, subscribe, stall and leave.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  JOIN_LEAVE, RECOVERY, THREADS, keepRepeating, openChannels, range, signToken, startServer, until,
} from '../support/js/index.js';

const DEEP_RECOVERY = { ...RECOVERY, history_size: 100_000 };

/** Publishes 1, 2, 3 and so on to each channel while `action` runs. Returns the last number. */
async function whilePublishing(server, channels, action) {
  const publish = (data) => server.result('broadcast', { channels, data });
  const stop = keepRepeating(publish);
  await action().finally(stop);
  const last = (await stop()) + 1;
  await publish(last);
  return last;
}

/** The channel's publications from a subscribe result and the pushes after it, up to `last`. */
async function payloadsUpTo(last, client, channel, result) {
  const payloads = () => [
    ...(result.publications ?? []).map(({ data }) => data),
    ...client.pushes.filter((push) => push.channel === channel).map(({ pub }) => pub?.data),
  ];
  await client.until(() => payloads().at(-1) === last, `publication ${last} of ${channel}`);
  return payloads();
}

for (const [label, threads] of THREADS) {
  const start = (t, options, client = {}) =>
    startServer(t, { node: { threads }, channel: openChannels(options), client });

  for (const [kind, options] of Object.entries({
    'a plain channel': {},
    'a channel with recovery': DEEP_RECOVERY,
    'a channel with a medium': { ...DEEP_RECOVERY, medium_queue: true },
  })) {
    test(`${label}: all subscribers of ${kind} see one order`, async (t) => {
      const server = await start(t, options);
      const readers = await server.connectMany(8, { channels: ['news'] });
      const numbers = range(1, 60);
      const publishers = [
        ...readers.slice(0, 4).map((client) => (data) => client.publish('news', data)),
        ...range(1, 4).map(() => (data) => server.publish('news', data)),
      ];

      await Promise.all(publishers.map(async (publish, from) => {
        for (const n of numbers) await publish({ from, n });
      }));

      const total = publishers.length * numbers.length;
      const [order, ...others] = await Promise.all(readers.map((r) => r.nextPayloads(total)));
      for (const other of others) assert.deepEqual(other, order);
      for (const from of publishers.keys()) {
        assert.deepEqual(order.filter((data) => data.from === from).map(({ n }) => n), numbers);
      }
    });

    test(`${label}: in ${kind}, nothing sent after a subscribe reply is missed`, async (t) => {
      const server = await start(t, options);
      const clients = await server.connectMany(8);

      // Pairs share a channel, so that its first subscriber and its last keep changing.
      await Promise.all(clients.map(async (client, me) => {
        const channel = `pair-${me >> 1}`;
        for (const round of range(1, 25)) {
          await client.subscribe(channel);
          const data = `${me}/${round}`;
          await (round % 2 ? server : clients[(me + 3) % 8]).publish(channel, data);
          await client.until(() => client.pushes.some(({ pub }) => pub.data === data), data);
          await client.result('unsubscribe', { channel });
        }
      }));
    });

    test(`${label}: in ${kind}, pushes come only while subscribed`, async (t) => {
      const server = await start(t, options);
      const clients = await server.connectMany(4);

      await whilePublishing(server, ['news'], () => Promise.all(clients.map(async (client) => {
        for (let round = 0; round < 20; round++) {
          await client.subscribe('news');
          if (round % 2) await client.nextPushes(client.pushes.length + 1);
          await client.result('unsubscribe', { channel: 'news' });
        }
      })));

      for (const client of clients) {
        await client.sync();
        let subscribed = false;
        for (const reply of client.received) {
          if (reply.push) assert.ok(subscribed, `${JSON.stringify(reply)} is out of place`);
          if (reply.id) subscribed = 'subscribe' in reply;
        }
      }
    });
  }

  test(`${label}: recovery under publishing gives every offset once`, async (t) => {
    const server = await start(t, DEEP_RECOVERY, { recovery_max_publication_limit: 100_000 });
    const clients = await server.connectMany(16);
    const results = [];

    const last = await whilePublishing(server, ['news'], async () => {
      for (const client of clients) {
        results.push(await client.subscribe('news', { recover: true }));
        await client.until(() => client.pushes.length > 0, 'a live publication');
      }
    });

    for (const [i, client] of clients.entries()) {
      assert.deepEqual(await payloadsUpTo(last, client, 'news', results[i]), range(1, last));
    }
  });

  test(`${label}: so does a connect that recovers several server-side channels`, async (t) => {
    const server = await start(t, DEEP_RECOVERY, { recovery_max_publication_limit: 100_000 });
    const channels = ['a', 'b', 'c', 'd'];
    const subs = Object.fromEntries(channels.map((channel) => [channel, { recover: true }]));
    const clients = await Promise.all(range(1, 8).map(() => server.open()));

    const last = await whilePublishing(server, channels, async () => {
      for (const client of clients) {
        await client.connect({ token: signToken({ sub: 'ann', channels }), subs });
        await client.until(() => client.pushes.length > 0, 'a live publication');
      }
    });

    for (const client of clients) {
      assert.ok(client.received[0].connect, 'the connect result comes before every push');
      for (const channel of channels) {
        const result = client.connection.subs[channel];
        assert.deepEqual(await payloadsUpTo(last, client, channel, result), range(1, last));
      }
    }
  });

  test(`${label}: a stalled reader is dropped, and its neighbours lose nothing`, async (t) => {
    const server = await start(t, {}, { queue_max_size: 256 * 1024 });
    const [stalled, ...neighbours] = await server.connectMany(5, { channels: ['news'] });
    const filler = 'x'.repeat(32 * 1024);
    stalled.socket.pause();

    let sent = 0;
    while ((await server.subscriberCount('news')) > neighbours.length) {
      assert.ok(sent < 2000, 'still subscribed with 64 MB unread');
      const payloads = range(sent + 1, (sent += 4)).map((n) => ({ n, filler }));
      await server.publishAll('news', payloads);
      for (const client of neighbours) assert.deepEqual(await client.nextPayloads(4), payloads);
    }

    await server.publish('news', 'afterwards');
    for (const client of neighbours) assert.deepEqual(await client.nextPayloads(1), ['afterwards']);
    stalled.socket.resume();
    // The close frame waits behind what the socket has refused, and not for long.
    assert.ok([3008, 1006].includes(await stalled.closed()), `closed with ${stalled.ending.code}`);
    const numbers = stalled.pushes.map(({ pub }) => pub.data.n);
    assert.deepEqual(numbers, range(1, numbers.length));
  });

  for (const [mode, writer] of Object.entries({
    'no delay': {},
    'a write delay': { write_delay: '50ms', max_messages_in_frame: -1 },
    'a write timer': { write_delay: '50ms', write_with_timer: true },
  })) {
    test(`${label}, ${mode}: a burst above queue_max_size drops no prompt reader`, async (t) => {
      const server = await start(t, {}, writer);
      const readers = await server.connectMany(4, { channels: ['news'] });

      const batch = range(1, 1500).map((n) => ({ n, filler: 'x'.repeat(1000) }));
      await server.publishAll('news', batch);
      for (const reader of readers) assert.deepEqual(await reader.nextPayloads(1500), batch);

      const large = 'x'.repeat(16 * 1024);
      await Promise.all(range(1, 64).map(() => server.publish('news', large)));
      for (const reader of readers) {
        assert.deepEqual(await reader.nextPayloads(64), Array(64).fill(large));
      }
    });
  }

  test(`${label}: clients that vanish in mid-command leave nothing behind`, async (t) => {
    const server = await start(t, { ...DEEP_RECOVERY, ...JOIN_LEAVE, presence: true });
    const watcher = await server.connect({ channels: ['room'] });

    await whilePublishing(server, ['room'], () => Promise.all(range(1, 40).map(async (n) => {
      const client = await server.open();
      client.send(
        { id: 1, connect: { token: signToken({ sub: `u${n}` }) } },
        { id: 2, subscribe: { channel: 'room' } },
        { id: 3, subscribe: { channel: `own-${n}` } },
        { id: 4, publish: { channel: 'room', data: n } },
      );
      if (n % 4) await client.reply(n % 4);
      client.destroy();
    })));

    const count = (kind) => watcher.pushes.filter((push) => push[kind]).length;
    await until(async () => {
      const { channels } = await server.result('channels');
      const { num_clients } = await server.result('presence_stats', { channel: 'room' });
      const alone = Object.keys(channels).length === 1 && channels.room.num_clients === 1;
      return alone && num_clients === 1 && count('leave') === count('join') - 1;
    }, 'the watcher to be alone, and to have seen a leave for every join');
  });
}
