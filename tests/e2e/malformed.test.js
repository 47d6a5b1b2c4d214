// Input that breaks the protocol closes its own connection and disturbs no other.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  THREADS, checkCases, hex, openChannels, range, signToken, startServer,
} from '../support/js/index.js';

const connect = JSON.stringify({ id: 9, connect: { token: signToken({ sub: 'ann' }) } });

const CASES = {
  'an empty message': ['json', '', 3501],
  'only line feeds': ['json', '\n'.repeat(60_000), 3501],
  'an empty line': ['json', '{"id":2,"unsubscribe":{"channel":"a"}}\n\n{"id":3}', 3501],
  'not JSON': ['json', 'hello', 3501],
  'cut short': ['json', '{"id":2,"subscribe":{"channel":"a"', 3501],
  'a command across lines': ['json', '{"id":2,\n"subscribe":{"channel":"a"}}', 3501],
  'a list': ['json', '[]', 3501],
  'a broken payload': ['json', '{"id":2,"publish":{"channel":"news","data":[1,tru]}}', 3501],
  'endless nesting': ['json', `{"id":2,"publish":{"data":${'['.repeat(60_000)}`, 3501],
  'a quoted id': ['json', '{"id":"2","subscribe":{"channel":"a"}}', 3501],
  'an id with a fraction': ['json', '{"id":2.0,"subscribe":{"channel":"a"}}', 3501],
  'an id out of range': ['json', '{"id":4294967296,"subscribe":{"channel":"a"}}', 3501],
  'a number for a channel': ['json', '{"id":2,"subscribe":{"channel":1}}', 3501],
  'no request': ['json', '{"id":2}', 3501],
  'a request without an id': ['json', '{"publish":{"channel":"news","data":1}}', 3501],
  'a pong without a ping': ['json', '{}', 3501],
  'a second connect': ['json', connect, 3501],
  'an unknown delta': ['json', '{"id":2,"subscribe":{"channel":"a","delta":"x"}}', 3501],
  send: ['json', '{"send":{"data":1}}', 3508],
  ...Object.fromEntries(
    ['subscribe', 'unsubscribe', 'publish', 'presence', 'presence_stats', 'history', 'sub_refresh']
      .map((method) => [`${method} without a channel`, ['json', `{"id":2,"${method}":{}}`, 3501]]),
  ),
  'Protobuf: an empty message': ['protobuf', hex(''), 3501],
  'Protobuf: a length past the end': ['protobuf', hex('09 08 02'), 3501],
  'Protobuf: a huge length': ['protobuf', hex('ff ff ff ff ff ff ff ff 7f 08 02'), 3501],
  'Protobuf: an endless varint': ['protobuf', hex('ff'.repeat(20)), 3501],
  'Protobuf: a field past the end': ['protobuf', hex('04 08 02 2a 7f'), 3501],
  'Protobuf: an unknown wire type': ['protobuf', hex('03 08 02 2f'), 3501],
  'Protobuf: JSON': ['protobuf', Buffer.from(connect), 3501],
};

for (const [label, threads] of THREADS) {
  test(`${label}: malformed input closes only its own connection`, async (t) => {
    const server = await startServer(t, {
      node: { threads },
      client: { ping_interval: '1h' },
      channel: openChannels(),
    });
    const neighbours = await server.connectMany(4, { channels: ['news'] });
    let published = 0;

    await checkCases(CASES, async (format, input) => {
      const client = await server.connect({ format, channels: ['news'] });
      client.socket.send(input);
      await server.publish('news', ++published);
      return client.closed();
    });

    for (const neighbour of neighbours) {
      assert.deepEqual(await neighbour.nextPayloads(published), range(1, published));
      await neighbour.assertQuiet();
    }
  });

  test(`${label}: thousands of tiny commands are all answered, in order`, async (t) => {
    const server = await startServer(t, { node: { threads }, channel: openChannels() });
    const [neighbour, busy] = await server.connectMany(2, { channels: ['news'] });
    const ids = range(10, 5000);

    busy.send(...ids.map((id) => ({ id, unsubscribe: { channel: 'a' } })));
    await neighbour.sync();

    await busy.reply(ids.at(-1));
    assert.deepEqual(busy.received.slice(2).map(({ id }) => id), ids);
  });
}

test('before connect, anything else is a bad request', async (t) => {
  const server = await startServer(t, { channel: openChannels() });
  for (const command of [{}, { id: 1, subscribe: { channel: 'news' } }]) {
    const client = await server.open();
    client.send(command);
    await client.closed();
    assert.deepEqual(client.ending, { code: 3501, reason: 'bad request' });
  }
});

test('commands before a bad line take effect, and those after it do not', async (t) => {
  const server = await startServer(t, { channel: openChannels() });
  const reader = await server.connect({ channels: ['news'] });
  const writer = await server.connect();
  const publish = (id, data) => JSON.stringify({ id, publish: { channel: 'news', data } });

  writer.socket.send([publish(2, 'before'), 'oops', publish(3, 'after')].join('\n'));

  assert.equal(await writer.closed(), 3501);
  assert.deepEqual(writer.received.slice(1), [{ id: 2, publish: {} }]);
  await server.publish('news', 'end');
  assert.deepEqual(await reader.nextPayloads(2), ['before', 'end']);
});

test('unknown keys, nulls and a final line end are not malformed', async (t) => {
  const server = await startServer(t, { channel: openChannels() });
  const client = await server.connect();

  client.socket.send('{"id":2,"new":[{"a":1}],"subscribe":{"channel":"a","tf":null,"x":1}}\r\n');

  assert.deepEqual(await client.reply(2), { id: 2, subscribe: {} });
});
