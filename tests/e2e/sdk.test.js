// The official JavaScript SDK, in its JSON and its Protobuf build.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import {
  DELTAS, FORMATS, LEEWAY_S, RECOVERY, openChannels, range, signToken, startServer, unixTime, until,
} from '../support/js/index.js';
import { REPLAY_CASES, checkReplay, startJavaScriptClient } from '../support/js/replay.js';
import { SdkClient } from '../support/js/sdk.js';

/** Successive pages differ in the middle of a multi-byte character, and in little else. */
const page = (n) => ({
  text: 'żółć 😀 '.repeat(20) + String.fromCodePoint(0x1f600 + n) + ' 日本語'.repeat(20),
});

test('both builds talk on one channel', async (t) => {
  const server = await startServer(t, { channel: openChannels() });
  const clients = await Promise.all(FORMATS.map((format) => SdkClient.connect(server, { format })));
  const rooms = await Promise.all(clients.map((client) => client.subscribe('room')));

  await server.publish('room', { from: 'the backend' });
  for (const client of clients) await client.publish('room', { from: client.format });

  for (const room of rooms) {
    const senders = (await room.nextPayloads(3)).map((payload) => payload.from);
    assert.deepEqual(senders, ['the backend', ...FORMATS]);
    assert.deepEqual(
      room.events.publication.map(({ info }) => info?.user),
      [undefined, ...FORMATS],
    );
  }
});

for (const format of FORMATS) {
  test(`${format}: history, presence, join and leave`, async (t) => {
    const channel = openChannels({
      ...RECOVERY,
      presence: true,
      join_leave: true,
      allow_history_for_subscriber: true,
      allow_presence_for_subscriber: true,
    });
    const server = await startServer(t, { channel });
    await server.publishAll('room', ['a', 'b', 'c']);
    const client = await SdkClient.connect(server, { format, user: 'ann' });
    const room = await client.subscribe('room', { joinLeave: true });
    assert.equal((await room.next('join')).info.user, 'ann');

    const bob = await server.connect({ user: 'bob', channels: ['room'] });
    assert.equal((await room.next('join')).info.client, bob.connection.client);
    assert.equal((await room.sdk.presence()).clients[bob.connection.client].user, 'bob');
    assert.deepEqual(await room.sdk.presenceStats(), { numClients: 2, numUsers: 2 });
    const { publications } = await room.sdk.history({ limit: 2, reverse: true });
    assert.deepEqual(publications.map(({ offset }) => Number(offset)), [3, 2]);

    bob.destroy();
    assert.equal((await room.next('leave')).info.user, 'bob');
  });

  test(`${format}: what was missed while away is recovered`, async (t) => {
    const server = await startServer(t, { channel: openChannels(RECOVERY) });
    const client = await SdkClient.connect(server, { format, claims: { channels: ['inbox'] } });
    const news = await client.subscribe('news');
    const publish = (payloads) =>
      Promise.all(['news', 'inbox'].map((channel) => server.publishAll(channel, payloads)));
    await publish([1]);
    for (const reader of [news, client]) assert.deepEqual(await reader.nextPayloads(1), [1]);

    client.sdk.disconnect();
    await publish([2, 3]);
    await client.reconnect();
    assert.equal((await news.next('subscribed')).recovered, true);
    await publish([4]);

    for (const reader of [news, client]) assert.deepEqual(await reader.nextPayloads(3), [2, 3, 4]);
  });

  test(`${format}: deltas are rebuilt, live and across a reconnect`, async (t) => {
    const server = await startServer(t, { channel: openChannels({ ...RECOVERY, ...DELTAS }) });
    const client = await SdkClient.connect(server, { format });
    const doc = await client.subscribe('doc', { delta: 'fossil' });
    await server.publishAll('doc', range(1, 3).map(page));
    assert.deepEqual(await doc.nextPayloads(3), range(1, 3).map(page));

    client.sdk.disconnect();
    await server.publishAll('doc', range(4, 6).map(page));
    await client.reconnect();
    await doc.next('subscribed');
    await server.publishAll('doc', range(7, 9).map(page));

    assert.deepEqual(await doc.nextPayloads(6), range(4, 9).map(page));
    assert.ok(doc.sdk.deltaStats().numDeltaPayloads >= 6, JSON.stringify(doc.sdk.deltaStats()));
  });

  test(`${format}: a tag filter holds, live and in recovery`, async (t) => {
    const channel = openChannels({ ...RECOVERY, allow_tags_filter: true });
    const server = await startServer(t, { channel });
    const client = await SdkClient.connect(server, { format });
    const tagsFilter = {
      op: 'and',
      nodes: [
        { key: 'ticker', cmp: 'in', vals: ['AAA', 'BBB'] },
        { key: 'price', cmp: 'gte', val: '10' },
      ],
    };
    const quotes = await client.subscribe('quotes', { tagsFilter });
    const publishRound = async (round) => {
      for (const [ticker, price] of [['AAA', '9.5'], ['CCC', '11'], ['BBB', '10']]) {
        await server.publish('quotes', `${ticker} ${round}`, { tags: { ticker, price } });
      }
    };

    await publishRound('live');
    assert.deepEqual(await quotes.nextPayloads(1), ['BBB live']);
    client.sdk.disconnect();
    await publishRound('missed');
    await client.reconnect();
    assert.deepEqual(await quotes.nextPayloads(1), ['BBB missed']);
  });

  test(`${format}: where compaction is allowed, each push finds its channel`, async (t) => {
    const channel = openChannels({ allow_channel_compaction: true });
    const server = await startServer(t, { channel });
    const client = await SdkClient.connect(server, { format });
    const names = ['compact-one', 'compact-two'];
    const subscriptions = await Promise.all(names.map((name) => client.subscribe(name)));

    for (const [i, name] of names.entries()) await server.publish(name, i);

    for (const [i, subscription] of subscriptions.entries()) {
      assert.deepEqual(await subscription.nextPayloads(1), [i]);
      assert.equal(subscription.events.publication[0].channel, names[i]);
    }
  });

  test(`${format}: an expired token is replaced, with subscribes already sent`, async (t) => {
    const server = await startServer(t, { channel: openChannels() });
    const client = await SdkClient.connect(server, {
      format,
      getToken: async () => signToken({ sub: format }),
    });
    const news = await client.subscribe('news');

    client.sdk.disconnect();
    client.sdk.setToken(signToken({ sub: format, exp: unixTime(-1) }));
    await client.reconnect();
    await news.next('subscribed');

    assert.equal(client.events.error[0].error.code, 109);
    await server.publish('news', 'back');
    assert.deepEqual(await news.nextPayloads(1), ['back']);
  });

  test(`${format}: the close code decides whether it comes back`, async (t) => {
    const server = await startServer(t);
    const client = await SdkClient.connect(server, { format, user: 'ann' });

    await server.result('disconnect', { user: 'ann', disconnect: { code: 4000, reason: 'move' } });
    await client.next('connected');
    await server.result('disconnect', { user: 'ann' });

    assert.deepEqual(await client.next('disconnected'), { code: 3503, reason: 'force disconnect' });
  });
}

describe('a long replay that is cut off goes on from the right position', { concurrency: true }, () => {
  for (const format of FORMATS) {
    for (const options of REPLAY_CASES) {
      test(`${format}: ${options.name}`, (t) => checkReplay(t, startJavaScriptClient, format, options));
    }
  }
});

describe('tokens that run out', { concurrency: true }, () => {
  for (const format of FORMATS) {
    test(`${format}: are refreshed, with no break in connection or subscription`, async (t) => {
      const server = await startServer(t, {
        client: { presence_update_interval: '100ms' },
        channel: openChannels({ presence: true }),
      });
      const token = (claims, seconds) =>
        signToken({ sub: 'ann', exp: unixTime(seconds), ...claims });
      const client = await SdkClient.connect(server, {
        format,
        token: token({}, LEEWAY_S),
        getToken: async () => token({ info: 'renewed' }, 3600),
      });
      const secrets = await client.subscribe('$secrets', {
        token: token({ channel: '$secrets' }, LEEWAY_S),
        getToken: async ({ channel }) => token({ channel, info: 'renewed' }, 3600),
      });

      await until(async () => {
        const [member] = Object.values(
          (await server.result('presence', { channel: '$secrets' })).presence,
        );
        return member.conn_info === 'renewed' && member.chan_info === 'renewed';
      }, 'the claims of both new tokens');

      assert.equal(client.events.connected.length, 1);
      assert.equal(secrets.events.subscribed.length, 1);
    });
  }

  test('a subscription comes back after a refresh with a token that has expired', async (t) => {
    const server = await startServer(t);
    const token = (seconds) => signToken({ sub: 'ann', channel: '$secrets', exp: unixTime(seconds) });
    const lifetimes = [-60, 3600];
    const client = await SdkClient.connect(server, { user: 'ann' });
    const secrets = await client.subscribe('$secrets', {
      token: token(LEEWAY_S),
      getToken: async () => token(lifetimes.shift()),
    });

    await secrets.next('subscribed');
    await server.publish('$secrets', 'again');

    assert.deepEqual(await secrets.nextPayloads(1), ['again']);
    assert.equal(client.events.connecting.at(-1).code, 3006);
    assert.deepEqual(secrets.events.unsubscribed, []);
  });
});
