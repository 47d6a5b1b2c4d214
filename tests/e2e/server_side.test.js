// Subscriptions that the server makes: from a token, a connect request, or the user's name.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  FORMATS, HISTORY, JOIN_LEAVE, RECOVERY, THREADS, openChannels, range, signToken, startServer,
  until,
} from '../support/js/index.js';

for (const format of FORMATS) {
  test(`${format}: a token's channels need no permission`, async (t) => {
    const server = await startServer(t);
    const client = await server.connect({ format, claims: { channels: ['news', '$private'] } });
    assert.deepEqual(client.connection.subs, { news: {}, $private: {} });

    await server.publish('$private', 1);

    assert.deepEqual(await client.nextPush(), { channel: '$private', pub: { data: 1 } });
    assert.equal(await client.refusal('subscribe', { channel: 'news' }), 105);
  });

  test(`${format}: they are recovered from the positions in the request`, async (t) => {
    const server = await startServer(t, { channel: openChannels(RECOVERY) });
    const { epoch } = await server.publish('news', 'seen');
    await server.publish('news', 'missed');
    const client = await server.open({ format });

    const { subs } = await client.connect({
      token: signToken({ sub: 'ann', channels: ['news'] }),
      subs: { news: { recover: true, offset: 1, epoch } },
    });

    assert.equal(subs.news.recovered, true);
    assert.deepEqual(subs.news.publications, [{ data: 'missed', offset: 2 }]);
  });

  test(`${format}: the API subscribes and unsubscribes a live connection`, async (t) => {
    const server = await startServer(t, { channel: openChannels({ ...RECOVERY, ...JOIN_LEAVE }) });
    const client = await server.connect({ format });
    const { epoch } = await server.publish('news', 'before');

    await server.result('subscribe', { user: 'ann', channel: 'news', data: 'welcome' });
    const [subscribed, joined] = await client.nextPushes(2);
    await server.publish('news', 'during');
    await server.result('unsubscribe', { user: 'ann', channel: 'news' });
    await server.publish('news', 'after');

    const position = { recoverable: true, positioned: true, epoch, offset: 1 };
    assert.deepEqual(subscribed, { channel: 'news', subscribe: { ...position, data: 'welcome' } });
    assert.equal(joined.join.info.user, 'ann');
    assert.deepEqual(await client.nextPushes(2), [
      { channel: 'news', pub: { data: 'during', offset: 2 } },
      { channel: 'news', unsubscribe: { code: 2000, reason: 'server unsubscribe' } },
    ]);
    await client.assertQuiet();
  });
}

test('the claim subs replaces channels, and carries data, info and overrides', async (t) => {
  const server = await startServer(t, { channel: openChannels({ ...HISTORY, ...JOIN_LEAVE }) });
  const subs = {
    room: { data: [1], info: 'host', override: { force_positioning: { value: true } } },
  };

  const client = await server.connect({ claims: { channels: ['ignored'], subs } });

  const { epoch } = await server.result('history', { channel: 'room' });
  assert.deepEqual(client.connection.subs, { room: { data: [1], positioned: true, epoch } });
  assert.equal((await client.nextPush()).join.info.chan_info, 'host');
  assert.ok(client.received[0].connect, 'the connect result comes before the join');
});

test('a request gets those of its channels that it could subscribe to', async (t) => {
  const server = await startServer(t, {
    channel: openChannels(
      { allow_user_limited_channels: true },
      { closed: { allow_subscribe_for_client: false } },
    ),
  });
  const token = signToken({ sub: 'ann' });
  const subs = { news: {}, 'a#ann': {}, 'a#bob': {}, $private: {}, 'closed:a': {}, żółć: {} };

  const result = await (await server.open()).connect({ token, subs });
  assert.deepEqual(result.subs, { news: {}, 'a#ann': {} });

  const lost = await server.open();
  assert.equal(await lost.outcome('connect', { token, subs: { 'nowhere:a': {} } }), 3501);
});

for (const [personal_channel_namespace, channel] of [['', '#ann'], ['users', 'users:#ann']]) {
  test(`a user has the personal channel ${channel}, and the anonymous have none`, async (t) => {
    const server = await startServer(t, {
      client: { subscribe_to_user_personal_channel: { enabled: true, personal_channel_namespace } },
      channel: { namespaces: [{ name: 'users' }] },
    });
    const [phone, laptop] = await server.connectMany(2, { user: 'ann' });

    await server.publish(channel, 'hello');

    for (const client of [phone, laptop]) {
      assert.deepEqual(client.connection.subs, { [channel]: {} });
      assert.deepEqual(await client.nextPayloads(1), ['hello']);
    }
    assert.equal((await server.connect({ user: '' })).connection.subs, undefined);
  });
}

for (const [label, threads] of THREADS) {
  const config = {
    node: { threads },
    client: { subscribe_to_user_personal_channel: { enabled: true, single_connection: true } },
    channel: openChannels({ presence: true }),
  };

  test(`${label}: with single_connection, a new connection replaces the old`, async (t) => {
    const server = await startServer(t, config);
    const bob = await server.connect({ user: 'bob' });
    const old = await server.connect();

    const current = await server.connect();

    assert.equal(await old.closed(), 3504);
    await Promise.all([current.sync(), bob.sync()]);
  });

  test(`${label}: with single_connection, at most one of several at once stays`, async (t) => {
    const server = await startServer(t, config);
    for (const user of range(1, 10).map(String)) {
      const clients = await Promise.all(range(1, 4).map(() => server.open()));
      const token = signToken({ sub: user });

      await Promise.all(clients.map((client) => client.outcome('connect', { token })));

      const replaced = () => clients.filter(({ ending }) => ending?.code === 3504);
      await until(() => replaced().length >= 3, 'all but one to be closed with 3504');
    }
  });
}
