// Recoveries that do not fit in a reply, and are replayed from history in pages.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import WebSocket from 'ws';
import {
  ALL_TRANSPORTS, DELTAS, ENGINES, FORMATS, JOIN_LEAVE, MIB, NO_PINGS, OneWayClient, RECOVERY, THREADS,
  keepRepeating, openChannels, range, startServer, tagIs, token, until,
} from '../support/js/index.js';
import { insufficient } from '../support/js/redis/index.js';
import { SdkClient } from '../support/js/sdk.js';

const LONG = { ...RECOVERY, history_size: 10_000 };

const start = (t, options, { client, ...config } = {}) =>
  startServer(t, { client: { ...NO_PINGS, ...client }, channel: openChannels({ ...LONG, ...options }), ...config });

/** Payloads of about `bytes` that start with their number, which numbersOf() gives back. */
const padded = (numbers, bytes) => numbers.map((number) => `${number}`.padEnd(bytes));
const numbersOf = (payloads) => payloads.map(Number);

/** More than the kernel's buffers hold, so that a paused client stays in the middle of its replay. */
const MANY = range(1, 800);
async function publishMany(server, channel) {
  for (let i = 0; i < MANY.length; i += 200) {
    await server.publishAll(channel, padded(MANY.slice(i, i + 200), 20_000));
  }
}

/** A client that has had the reply to its recovery from the start, and reads no more: `{ client, result }`. */
async function pausedInReplay(server, channel, request) {
  const client = await server.connect();
  const result = await client.subscribe(channel, { recover: true, ...request });
  client.socket.pause();
  return { client, result };
}

/** The pushes up to the first that is not a publication, or is the publication of `last`. */
async function pushesThrough(client, last) {
  const pushes = [await client.nextPush()];
  while (pushes.at(-1).pub && pushes.at(-1).pub.data !== last) pushes.push(await client.nextPush());
  return pushes;
}

for (const [name, onEngine] of ENGINES) {
  test(`${name}: all that history holds is recovered, once and in order, before what is live`, async (t) => {
    const server = await start(t, {}, await onEngine(t));
    const { epoch } = await server.publish('news', 0);
    await server.publishAll('news', range(1, 2500));

    for (const format of FORMATS) {
      const client = await server.connect({ format });
      const result = await client.subscribe('news', { recover: true, epoch, offset: 1 });
      assert.deepEqual([result.offset, result.publications.length], [1, 300]);
      assert.deepEqual(await client.recovered(result, 2500), range(1, 2500));
      await server.publish('news', 'live', { skip_history: true });
      assert.deepEqual(await client.nextPayloads(1), ['live']);
    }
  });

  for (const [label, threads] of THREADS) {
    test(`${name}, ${label}: replays join a channel that is being published to`, async (t) => {
      const server = await start(t, { history_size: 1_000_000 }, { ...(await onEngine(t)), node: { threads } });
      let count = 1000;
      await server.publishAll('news', range(1, count));
      const clients = await server.connectMany(8);
      const stop = keepRepeating(() => server.publishAll('news', range(count + 1, (count += 5))));

      const results = [];
      for (const client of clients) {
        results.push(await client.subscribe('news', { recover: true }));
        await client.until(() => client.pushes.length >= 700, 'most of the replay');
      }
      await stop();

      for (const [i, client] of clients.entries()) {
        assert.deepEqual(await client.recovered(results[i], count), range(1, count));
      }
    });
  }

  test(`${name}: a client is told if history is trimmed under its replay`, async (t) => {
    const server = await start(t, { history_size: MANY.length }, await onEngine(t));
    await publishMany(server, 'news');
    const { client, result } = await pausedInReplay(server, 'news');

    await server.publishAll('news', MANY);
    client.socket.resume();

    const pushes = await pushesThrough(client);
    assert.deepEqual(pushes.pop(), insufficient('news'));
    const offsets = [...result.publications, ...pushes.map(({ pub }) => pub)].map(({ offset }) => offset);
    assert.deepEqual(offsets, range(1, offsets.length));
    await server.logged(/recovery failed.*history no longer holds/);
    const again = await client.subscribe('news', { recover: true, epoch: result.epoch, offset: offsets.length });
    assert.deepEqual([again.was_recovering, again.recovered], [true, undefined]);
  });
}

test('recovery_max_publication_limit, if set, bounds a recovery, and all of it goes in the reply', async (t) => {
  const server = await start(t, {}, { client: { recovery_max_publication_limit: 500 } });
  await server.publishAll('news', range(1, 501));

  assert.equal((await server.recover('news', { offset: 1 })).publications.length, 500);
  assert.ok(!(await server.recover('news', { offset: 0 })).recovered);
});

test('a slow reader is not closed, holds up nobody, and gets what was published meanwhile', async (t) => {
  const server = await start(t, JOIN_LEAVE, { client: { queue_max_size: 400_000 } });
  await publishMany(server, 'news');
  const { client, result } = await pausedInReplay(server, 'news');
  assert.ok(result.publications.length < 4, 'the reply before a replay is small');

  // Far more than its queue holds.
  const later = range(801, 900);
  const other = await server.connect({ user: 'bob', channels: ['news'] });
  for (const data of padded(later, 20_000)) await server.publish('news', data);
  await server.publish('news', 'not kept', { skip_history: true });
  await pushesThrough(other, 'not kept');
  client.socket.resume();

  await client.until(() => client.pushes.at(-1)?.pub?.data === 'not kept', 'the last publication');
  assert.deepEqual(client.pushes.filter(({ join }) => join).map(({ join }) => join.info.user), ['ann', 'bob']);
  const publications = [...result.publications, ...client.pushes.flatMap(({ pub }) => pub ?? [])];
  assert.deepEqual(numbersOf(publications.slice(0, -1).map(({ data }) => data)), [...MANY, ...later]);
});

test('commands are answered during a replay, and an unsubscribe ends it', async (t) => {
  const server = await start(t);
  await publishMany(server, 'news');
  const { client } = await pausedInReplay(server, 'news');

  const leaving = client.result('unsubscribe', { channel: 'news' });
  await server.untilSubscribers('news', 0);
  client.socket.resume();

  await leaving;
  assert.ok(client.pushes.splice(0).length < MANY.length - 4);
  await client.assertQuiet();
});

test('a subscription that is replaced during its replay is closed as insufficient', async (t) => {
  const server = await start(t);
  await publishMany(server, 'news');
  const { client, result } = await pausedInReplay(server, 'news');

  await server.result('subscribe', { user: 'ann', channel: 'news' });
  client.socket.resume();

  assert.equal(await client.closed(), 3010);
  // A busy server may have sent only the publications of the reply.
  const received = [...result.publications, ...client.pushes.flatMap(({ pub }) => pub ?? [])];
  assert.equal(client.pushes.at(-1).subscribe.offset, received.at(-1).offset);
});

test('a replay applies the tag filters, the channel id and the batch of its subscription', async (t) => {
  const server = await start(t, { allow_tags_filter: true, allow_channel_compaction: true, batch_max_size: 7 });
  const commands = range(1, 1500).map((data) => ({ publish: { channel: 'news', data, tags: { kept: `${data % 5 === 0}` } } }));
  await server.api('batch', { commands });
  const client = await server.connect();

  const result = await client.subscribe('news', { recover: true, tf: tagIs('kept', 'true'), flag: 1 });

  await client.until(() => client.pushes.length > 0, 'a push');
  assert.equal(client.pushes[0].id, result.id);
  assert.deepEqual(await client.recovered(result, 300), range(1, 300).map((n) => 5 * n));
});

for (const format of FORMATS) {
  test(`${format}: deltas build on each other across pages, and on into live publications`, async (t) => {
    const server = await start(t, DELTAS);
    const document = (number) => ({ number, text: 'the same long text '.repeat(200) });
    const client = await SdkClient.connect(server, { format });
    const subscription = await client.subscribe('news', { delta: 'fossil' });
    client.sdk.disconnect();
    await server.publishAll('news', range(1, 600).map(document));

    await client.reconnect();
    assert.deepEqual(await subscription.nextPayloads(600), range(1, 600).map(document));
    await server.publish('news', document(601));
    assert.deepEqual(await subscription.nextPayloads(1), [document(601)]);

    const raw = await server.connect({ format });
    const { publications } = await raw.subscribe('news', { recover: true, delta: 'fossil' });
    const pushed = await raw.nextPushes(601 - publications.length);
    assert.ok(pushed.every(({ pub }) => pub.delta));
  });
}

test('the channels of a connect are all replayed, on every kind of connection', async (t) => {
  const server = await start(t, {}, ALL_TRANSPORTS);
  const channels = range(1, 5).map((n) => `c${n}`);
  for (const channel of channels) await server.publishAll(channel, range(1, 700));
  const subs = Object.fromEntries(channels.map((channel) => [channel, { recover: true }]));
  const twoWay = await server.open();
  await twoWay.connect({ token: token({ channels }), subs });
  const oneWay = await Promise.all(['uni_websocket', 'uni_sse', 'uni_http_stream'].map((transport) =>
    OneWayClient.connect(server, transport, { subs })));

  for (const client of [twoWay, ...oneWay]) {
    const inResult = (channel) => client.connection.subs[channel].publications ?? [];
    const pushes = await client.nextPushes(5 * 700 - channels.flatMap(inResult).length);
    for (const channel of channels) {
      const pushed = pushes.filter((push) => push.channel === channel).map(({ pub }) => pub);
      assert.deepEqual([...inResult(channel), ...pushed].map(({ data }) => data), range(1, 700));
    }
  }
});

test('the server API replays all that follows recover_since', async (t) => {
  const server = await start(t);
  const { epoch } = await server.publish('news', 0);
  await server.publishAll('news', range(1, 1000));
  const client = await server.connect();

  await server.result('subscribe', { user: 'ann', channel: 'news', recover_since: { epoch, offset: 1 } });

  assert.equal((await client.nextPush()).subscribe.offset, 1);
  assert.deepEqual(await client.nextPayloads(1000), range(1, 1000));
});

test('a client that takes 1 MiB is told of a larger publication that a filter hides far behind its position', async (t) => {
  class LimitedWebSocket extends WebSocket {
    constructor(url, protocols) {
      super(url, protocols, { maxPayload: MIB });
    }
  }
  const server = await start(t, { allow_tags_filter: true });
  const client = await SdkClient.connect(server, { websocket: LimitedWebSocket });
  const subscription = await client.subscribe('news', { tagsFilter: tagIs('kept', 'yes') });
  client.sdk.disconnect();
  await server.publishAll('news', range(1, 400));
  await server.publish('news', 'x'.repeat(2 * MIB), { tags: { kept: 'yes' } });

  await until(() => {
    client.sdk.connect(); // The SDK does not reconnect by itself if it sees the 1009.
    const { wasRecovering, recovered } = subscription.events.subscribed.at(-1);
    return wasRecovering && !recovered;
  }, 'a recovery that fails');

  await server.publish('news', 'live', { tags: { kept: 'yes' } });
  assert.deepEqual(await subscription.nextPayloads(1), ['live']);
});
