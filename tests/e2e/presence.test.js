// Who is in a channel, and news of those who join and leave it.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  ALL_TRANSPORTS, EMULATED, FORMATS, JOIN_LEAVE, THREADS, checkCases, openChannels, range,
  signToken, startServer, until,
} from '../support/js/index.js';

const PRESENCE = { presence: true, allow_presence_for_client: true };
const room = { channel: 'room' };

test('a large list is the same on every transport, compressed or not, on 4 threads', async (t) => {
  const server = await startServer(t, {
    ...ALL_TRANSPORTS,
    node: { threads: 4 },
    websocket: { compression: true },
    channel: openChannels(PRESENCE),
  });
  const info = 'x'.repeat(20_000);
  const members = await server.connectMany(5, { claims: { info }, channels: ['room'] });
  const presence = Object.fromEntries(members.map(({ connection: { client } }, i) => (
    [client, { user: `u${i}`, client, conn_info: info }])));
  const askers = await Promise.all([
    ...FORMATS.flatMap((format) => [false, true].map(
      (perMessageDeflate) => server.connect({ format, perMessageDeflate }))),
    ...EMULATED.map(([transport, format]) => server.connect({ transport, format })),
  ]);

  const replies = [...askers, ...askers].map((client) => client.result('presence', room));
  for (const reply of await Promise.all(replies)) assert.deepEqual(reply, { presence });
});

for (const format of FORMATS) {
  test(`${format}: presence lists each connection, and counts users`, async (t) => {
    const channel = openChannels({ ...PRESENCE, allow_subscribe_for_anonymous: true });
    const server = await startServer(t, { channel });
    const ann = await server.connect({ format, claims: { info: { name: 'Ann' } } });
    await ann.subscribe('room', { token: signToken({ sub: 'ann', ...room, info: 'host' }) });

    const { client } = ann.connection;
    assert.deepEqual(await ann.result('presence', room), {
      presence: {
        [client]: { user: 'ann', client, conn_info: { name: 'Ann' }, chan_info: 'host' },
      },
    });

    for (const user of ['ann', 'bob', '', '']) await server.connect({ user, channels: ['room'] });
    assert.deepEqual(await ann.result('presence_stats', room), { num_clients: 5, num_users: 3 });
    await ann.result('unsubscribe', room);
    assert.deepEqual(await ann.result('presence_stats', room), { num_clients: 4, num_users: 3 });
  });

  test(`${format}: a client sees its own join, after the reply, and not its leave`, async (t) => {
    const server = await startServer(t, { channel: openChannels(JOIN_LEAVE) });
    const client = await server.connect({ format, claims: { info: [1] }, channels: ['room'] });

    const info = { user: 'ann', client: client.connection.client, conn_info: [1] };
    assert.deepEqual(await client.nextPush(), { ...room, join: { info } });
    assert.ok(client.received[1].subscribe);
    await client.result('unsubscribe', room);
    await client.assertQuiet();
  });
}

test('an empty channel has empty presence', async (t) => {
  const client = await (await startServer(t, { channel: openChannels(PRESENCE) })).connect();
  assert.deepEqual(await client.result('presence', room), { presence: {} });
  assert.deepEqual(await client.result('presence_stats', room), { num_clients: 0, num_users: 0 });
});

test('however a subscription ends, its member goes and a leave follows its join', async (t) => {
  const server = await startServer(t, { channel: openChannels({ ...PRESENCE, ...JOIN_LEAVE }) });
  const watcher = await server.connect({ channels: ['room'] });
  await watcher.nextPush();

  for (const [user, end] of Object.entries({
    unsubscribes: (client) => client.result('unsubscribe', room),
    closes: (client) => client.socket.close(),
    vanishes: (client) => client.destroy(),
    misbehaves: (client) => client.socket.send('oops'),
    'is unsubscribed': (_, user) => server.result('unsubscribe', { user, ...room }),
    'is disconnected': (_, user) => server.result('disconnect', { user }),
  })) {
    const client = await server.connect({ user, channels: ['room'] });
    await client.nextPush();
    await end(client, user);

    const info = { user, client: client.connection.client };
    assert.deepEqual(await watcher.nextPushes(2), [
      { ...room, join: { info } },
      { ...room, leave: { info } },
    ]);
    assert.equal((await watcher.result('presence_stats', room)).num_clients, 1, user);
  }
});

test('joins go to those who are made to take them, or ask and may read presence', async (t) => {
  const server = await startServer(t, {
    channel: openChannels({}, {
      forced: JOIN_LEAVE,
      readable: { join_leave: true, allow_presence_for_subscriber: true },
      unreadable: { join_leave: true },
      silent: { force_push_join_leave: true, allow_presence_for_subscriber: true },
    }),
  });
  await checkCases({
    forced: ['forced:a', false, true],
    'asked for': ['readable:a', true, true],
    'not asked for': ['readable:b', false, false],
    'not permitted': ['unreadable:a', true, false],
    'not emitted': ['silent:a', true, false],
  }, async (channel, join_leave) => {
    const watcher = await server.connect();
    await watcher.subscribe(channel, { join_leave });
    const bob = await server.connect({ user: 'bob', channels: [channel] });
    await bob.publish(channel, 'after the join');
    await watcher.until(() => watcher.pushes.some(({ pub }) => pub));
    return watcher.pushes.some(({ join }) => join?.info.user === 'bob');
  });
});

for (const [label, threads] of THREADS) {
  test(`${label}: under churn, each client's joins and leaves alternate`, async (t) => {
    const channel = openChannels({ ...PRESENCE, join_leave: true });
    const server = await startServer(t, { node: { threads }, channel });
    const watcher = await server.connect();
    await watcher.subscribe('room', { join_leave: true });
    await watcher.nextPush();
    const clients = await server.connectMany(8);
    const rounds = range(1, 20);

    await Promise.all(clients.map(async (client) => {
      await Promise.all(
        rounds.flatMap(() => [client.subscribe('room'), client.result('unsubscribe', room)]),
      );
    }));

    const pushes = await watcher.nextPushes(clients.length * rounds.length * 2);
    for (const { connection } of clients) {
      const own = pushes.filter(
        ({ join, leave }) => (join ?? leave).info.client === connection.client,
      );
      const kinds = own.map(({ join }) => (join ? 'join' : 'leave'));
      assert.deepEqual(kinds, rounds.flatMap(() => ['join', 'leave']));
    }
    await until(async () => (await watcher.result('presence_stats', room)).num_clients === 1);
  });
}
