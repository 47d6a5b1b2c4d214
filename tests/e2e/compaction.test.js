// Numbers in place of channel names.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  JOIN_LEAVE, THREADS, openChannels, range, signToken, startServer,
} from '../support/js/index.js';

const COMPACT = { allow_channel_compaction: true };
const asking = { flag: 1 };

test('pushes carry the id, and an unsubscribe the name', async (t) => {
  const server = await startServer(t, { channel: openChannels({ ...COMPACT, ...JOIN_LEAVE }) });
  const client = await server.connect();
  const { id } = await client.subscribe('room', asking);
  await client.nextPush();
  assert.ok(id > 0);

  const bob = await server.connect({ user: 'bob', channels: ['room'] });
  await server.publish('room', 1);
  await bob.result('unsubscribe', { channel: 'room' });

  const info = { user: 'bob', client: bob.connection.client };
  assert.deepEqual(await client.nextPushes(3), [
    { id, join: { info } },
    { id, pub: { data: 1 } },
    { id, leave: { info } },
  ]);
  await server.result('unsubscribe', { user: 'ann', channel: 'room' });
  assert.equal((await client.nextPush()).channel, 'room');
});

test("Protobuf clients are declined, as the JavaScript SDK's would lose every push", async (t) => {
  const server = await startServer(t, { channel: openChannels(COMPACT) });
  const client = await server.connect({ format: 'protobuf' });

  assert.deepEqual(await client.subscribe('room', asking), {});
  await server.publish('room', 1);

  assert.deepEqual(await client.nextPush(), { channel: 'room', pub: { data: 1 } });
});

test('names stay where compaction is not asked for, not allowed, or server-side', async (t) => {
  const server = await startServer(t, { channel: openChannels(COMPACT, { plain: {} }) });
  await (await server.connect()).subscribe('unasked', asking);
  const client = await server.open();
  await client.connect({ token: signToken({ sub: 'ann' }), subs: { 'server-side': asking } });
  assert.deepEqual(await client.subscribe('unasked'), {});
  assert.deepEqual(await client.subscribe('plain:a', asking), {});

  for (const channel of ['unasked', 'plain:a', 'server-side']) {
    await server.publish(channel, 1);
    assert.deepEqual(await client.nextPush(), { channel, pub: { data: 1 } });
  }
});

for (const [label, threads] of THREADS) {
  test(`${label}: a channel has one id for everybody, and no two channels share one`, async (t) => {
    const server = await startServer(t, { node: { threads }, channel: openChannels(COMPACT) });
    const channels = range(1, 50).map(String);
    const clients = await server.connectMany(8, { format: 'json' });

    const [ids, ...others] = await Promise.all(clients.map((client) =>
      Promise.all(channels.map(async (channel) => (await client.subscribe(channel, asking)).id))));

    assert.equal(new Set(ids).size, channels.length);
    for (const other of others) assert.deepEqual(other, ids);
    await server.publish(channels[7], 1);
    for (const client of clients) assert.equal((await client.nextPush()).id, ids[7]);
  });
}
