// Subscribing, unsubscribing and publishing, as seen on the wire.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { FORMATS, openChannels, signToken, startServer } from '../support/js/index.js';

const config = { channel: openChannels() };

for (const format of FORMATS) {
  test(`${format}: publications flow from subscribe to unsubscribe`, async (t) => {
    const server = await startServer(t, config);
    const client = await server.connect({ format, channels: ['marker'] });

    assert.deepEqual(await client.subscribe('news'), {});
    await server.publish('news', { n: 1 }, { tags: { kind: 'first' } });
    assert.deepEqual(await client.nextPush(), {
      channel: 'news',
      pub: { data: { n: 1 }, tags: { kind: 'first' } },
    });

    assert.deepEqual(await client.result('unsubscribe', { channel: 'news' }), {});
    await server.publish('news', 'unheard');
    await server.publish('marker', 'heard');
    assert.deepEqual(await client.nextPayloads(1), ['heard']);
    assert.ok(client.frames.every(({ binary }) => binary === (format === 'protobuf')));
  });

  test(`${format}: a client's publication says who sent it`, async (t) => {
    const server = await startServer(t, config);
    const reader = await server.connect({ format, channels: ['room'] });
    const writer = await server.connect({ format, user: 'bob', claims: { info: { name: 'Bob' } } });

    assert.deepEqual(await writer.publish('room', 'héllo\r\n<b>'), {});

    assert.deepEqual((await reader.nextPush()).pub, {
      data: 'héllo\r\n<b>',
      info: { user: 'bob', client: writer.connection.client, conn_info: { name: 'Bob' } },
    });
  });

  test(`${format}: commands in one message are answered in order`, async (t) => {
    const server = await startServer(t, config);
    const client = await server.open({ format });

    client.send(
      { id: 7, connect: { token: signToken({ sub: 'ann' }) } },
      { id: 3, subscribe: { channel: 'news' } },
      { id: 9, subscribe: { channel: 'news' } },
      { id: 4, subscribe: { channel: 'nowhere:news' } },
      { id: 5, unsubscribe: { channel: 'news' } },
    );
    await client.reply(5);

    const replies = client.received;
    assert.equal(replies[0].id, 7);
    assert.deepEqual(replies.slice(1), [
      { id: 3, subscribe: {} },
      { id: 9, error: { code: 105, message: 'already subscribed' } },
      { id: 4, error: { code: 102, message: 'unknown channel' } },
      { id: 5, unsubscribe: {} },
    ]);
  });
}

test('subscription types other than a stream are refused', async (t) => {
  const client = await (await startServer(t, config)).connect();
  const outcomes = [];
  for (const type of [1, 3, 4, 5, -1]) {
    outcomes.push(await client.outcome('subscribe', { channel: 'news', type }));
  }
  assert.deepEqual(outcomes, [103, 103, 108, 107, 107]);
});

test('a subscriber is told the client_publish_debounce_interval', async (t) => {
  const channel = openChannels({ client_publish_debounce_interval: '250ms' });
  const server = await startServer(t, { channel });
  for (const client of await server.connectMany(2)) {
    assert.deepEqual(await client.subscribe('news'), { publish_debounce: 250 });
  }
});

test('payload bytes pass through unchanged, but for line feeds in JSON', async (t) => {
  const server = await startServer(t, config);
  const json = await server.connect({ channels: ['news'] });
  const protobuf = await server.connect({ format: 'protobuf', channels: ['news'] });
  const payload = '{"z": 123456789012345678901234567890,\n "a": [1.0, 1E400, "\\u00e9\\n<é>"]}';

  await server.result('publish', `{"channel":"news","data":${payload}}`);
  await Promise.all([json.nextPush(), protobuf.nextPush()]);

  assert.ok(json.frames.at(-1).bytes.includes(payload.replace('\n', '')));
  assert.ok(protobuf.frames.at(-1).bytes.includes(payload));
});
