// permessage-deflate on the two WebSocket endpoints.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { constants, deflateRawSync, inflateRawSync } from 'node:zlib';
import {
  FORMATS, Opcode, THREADS, checkCases, frame, openChannels, range, signToken, startServer,
} from '../support/js/index.js';

const ACCEPTED = 'permessage-deflate; server_no_context_takeover; client_no_context_takeover';
const CONNECT = JSON.stringify({ id: 1, connect: { token: signToken({ sub: 'ann' }) } });
const NEWS = { token: signToken({ sub: 'ann', channels: ['news'] }) };
const ENDPOINTS = {
  websocket: JSON.stringify({ id: 1, connect: NEWS }),
  uni_websocket: JSON.stringify(NEWS),
};

const FLUSHED = { finishFlush: constants.Z_SYNC_FLUSH };
const deflate = (bytes, level) => deflateRawSync(bytes, { ...FLUSHED, level }).subarray(0, -4);
const compressed = (bytes, level) => frame(Opcode.text, deflate(bytes, level), { rsv: 4 });
const prices = (count) => range(1, count).map((i) => ({ price: (i * i * 7919) % 1009 }));

function start(t, options = {}, config = {}) {
  const websocket = { compression: true, ...options };
  const uni_websocket = { enabled: true, ...websocket };
  return startServer(t, { websocket, uni_websocket, channel: openChannels(), ...config });
}

async function upgrade(server, { endpoint = 'websocket', offer = 'permessage-deflate' } = {}) {
  const raw = await server.rawSocket();
  const { headers } = await raw.upgrade({
    path: `/connection/${endpoint}`,
    headers: { 'Sec-WebSocket-Extensions': offer },
  });
  return Object.assign(raw, { extensions: headers['sec-websocket-extensions'] });
}

/** The next message, which must be one frame. It is inflated with no memory of the one before. */
async function readMessage(raw) {
  const { fin, opcode, payload, compressed = false } = await raw.readFrame();
  assert.deepEqual({ fin, opcode }, { fin: true, opcode: Opcode.text });
  const text = (compressed ? inflateRawSync(payload, FLUSHED) : payload).toString();
  return { compressed, text, size: payload.length };
}

async function subscriber(server, { endpoint = 'websocket', offer } = {}) {
  const raw = await upgrade(server, { endpoint, offer });
  const connect = ENDPOINTS[endpoint];
  raw.write(raw.extensions ? compressed(connect) : frame(Opcode.text, connect));
  assert.ok(JSON.parse((await readMessage(raw)).text).connect);
  return raw;
}

function payloadOf({ text }) {
  const message = JSON.parse(text);
  return (message.push ?? message).pub.data;
}

for (const endpoint of Object.keys(ENDPOINTS)) {
  test(`${endpoint} accepts an offer that allows shared frames, if it is told to`, async (t) => {
    const on = await start(t);
    const off = await start(t, { compression: undefined });
    const small = 'permessage-deflate; server_max_window_bits=10';
    await checkCases({
      "a browser's": [on, 'permessage-deflate; client_max_window_bits', ACCEPTED],
      none: [on, null, undefined],
      'a small window': [on, small, undefined],
      'a small window or any': [on, `${small}, permessage-deflate`, ACCEPTED],
      'by default': [off, 'permessage-deflate', undefined],
    }, async (server, offer) => (await upgrade(server, { endpoint, offer })).extensions);
  });

  test(`${endpoint} compresses a publication into one frame for those who asked`, async (t) => {
    const server = await start(t);
    const asking = await subscriber(server, { endpoint });
    const plain = await subscriber(server, { endpoint, offer: null });

    for (const data of [prices(40_000), prices(20), prices(20)]) {
      await server.publish('news', data);
      const [small, large] = [await readMessage(asking), await readMessage(plain)];
      assert.deepEqual([small.compressed, large.compressed], [true, false]);
      assert.equal(small.text, large.text);
      assert.deepEqual(payloadOf(small), data);
      assert.ok(small.size < large.size / 2);
    }
  });

  for (const [limit, options] of [
    [10_000, { message_size_limit: 1000 }],
    [2000, { decompressed_message_size_limit: 2000 }],
  ]) {
    test(`${endpoint} inflates a message to ${limit} bytes and no more`, async (t) => {
      const server = await start(t, options);
      const fitting = await upgrade(server, { endpoint });
      fitting.write(compressed(ENDPOINTS[endpoint].padStart(limit)));
      assert.ok(JSON.parse((await readMessage(fitting)).text).connect);

      const over = await upgrade(server, { endpoint });
      over.write(compressed(ENDPOINTS[endpoint].padStart(limit + 1)));
      const reason = 'message too big after decompression';
      assert.deepEqual(await over.readClose(), { code: 1009, reason });
      assert.equal((await over.readToEnd()).length, 0);
    });
  }
}

test('each endpoint compresses at its own level', async (t) => {
  const server = await start(t, { compression_level: 9 }, {
    uni_websocket: { enabled: true, compression: true, compression_level: -2 },
  });
  const best = await subscriber(server);
  const huffman = await subscriber(server, { endpoint: 'uni_websocket' });

  await server.publish('news', prices(5000));

  const [small, large] = [await readMessage(best), await readMessage(huffman)];
  assert.deepEqual([payloadOf(small), payloadOf(large)], [prices(5000), prices(5000)]);
  assert.ok(large.compressed && small.size < large.size / 4, `${small.size} and ${large.size}`);
});

test('only messages longer than compression_min_size are compressed', async (t) => {
  const server = await start(t, { compression_min_size: 500 });
  const raw = await subscriber(server);
  const envelope = '{"push":{"channel":"news","pub":{"data":""}}}'.length;

  await checkCases({ 'as long': [500, false], longer: [501, true] }, async (length) => {
    await server.publish('news', 'x'.repeat(length - envelope));
    return (await readMessage(raw)).compressed;
  });
});

test('a compressed command is read in fragments, however its bytes arrive', async (t) => {
  const server = await start(t);
  for (const level of [0, 9]) {
    const raw = await upgrade(server);
    const payload = deflate(CONNECT, level);
    await raw.trickle(Buffer.concat([
      frame(Opcode.text, payload.subarray(0, 3), { rsv: 4, fin: false }),
      frame(Opcode.pong, 'between'),
      frame(Opcode.continuation, payload.subarray(3)),
    ]));
    assert.ok(JSON.parse((await readMessage(raw)).text).connect);

    raw.write(frame(Opcode.text, '{"id":2,"subscribe":{"channel":"news"}}'));
    assert.deepEqual(JSON.parse((await readMessage(raw)).text), { id: 2, subscribe: {} });
  }
});

test('a faulty compressed message closes its own connection and no other', async (t) => {
  const server = await start(t, {}, { node: { threads: 1 } });
  const bystander = await subscriber(server);
  await checkCases({
    'not deflate': [frame(Opcode.text, CONNECT.replace('{', '\x07'), { rsv: 4 }), 1007],
    'cut short': [frame(Opcode.text, deflate(CONNECT, 0).subarray(0, 20), { rsv: 4 }), 1007],
    'not UTF-8': [compressed(Buffer.of(0x7b, 0xff)), 1007],
    'too long as sent': [compressed(CONNECT.padStart(65_536), 0), 1009],
    'a thousand times its size': [compressed(Buffer.alloc(32 << 20)), 1009],
    'a compressed ping': [frame(Opcode.ping, deflate(''), { rsv: 4 }), 1002],
  }, async (bytes) => {
    const raw = await upgrade(server);
    raw.write(bytes);
    return (await raw.readClose()).code;
  });

  bystander.write(compressed('{"id":2,"subscribe":{"channel":"sport"}}'));
  assert.deepEqual(JSON.parse((await readMessage(bystander)).text), { id: 2, subscribe: {} });
});

for (const [name, threads] of THREADS) {
  test(`clients with and without compression get one stream, on ${name}`, async (t) => {
    const server = await start(t, {}, { node: { threads } });
    const perMessageDeflate = { threshold: 0 };
    const compressing = await server.connectMany(6, { channels: ['news'], perMessageDeflate });
    const plain = await server.connectMany(2, { channels: ['news'] });
    const payloads = range(1, 200).map((i) => ({ i, prices: prices(i % 50) }));

    await server.publishAll('news', payloads);
    for (const [i, format] of FORMATS.entries()) {
      payloads.push({ format, prices: prices(1000) });
      await compressing[i].publish('news', payloads.at(-1));
    }

    for (const client of [...compressing, ...plain]) {
      assert.deepEqual(await client.nextPayloads(payloads.length), payloads);
      const expected = compressing.includes(client) ? 'permessage-deflate' : '';
      assert.equal(client.socket.extensions, expected);
      assert.ok(client.frames.every(({ binary }) => binary === (client.format === 'protobuf')));
    }
  });
}
