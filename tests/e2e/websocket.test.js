// The WebSocket transport: handshake, framing, limits and closing.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  Opcode, checkCases, closeFrame, frame, handshake, openChannels, signToken, startServer,
} from '../support/js/index.js';

const CONNECT = JSON.stringify({ id: 1, connect: { token: signToken({ sub: 'ann' }) } });

const answerTo = (server, options) => server.rawRequest(handshake(options));

async function assertConnects(raw) {
  const { fin, opcode, payload } = await raw.readFrame();
  assert.deepEqual({ fin, opcode }, { fin: true, opcode: Opcode.text });
  assert.ok(JSON.parse(payload).connect, payload.toString());
}

test('the handshake is answered as in RFC 6455', async (t) => {
  const server = await startServer(t);
  const { status, headers } = await answerTo(server, {
    headers: { Connection: 'keep-alive, UPGRADE', Upgrade: 'WebSocket' },
  });

  assert.equal(status, 101);
  assert.equal(headers.upgrade.toLowerCase(), 'websocket');
  assert.equal(headers.connection.toLowerCase(), 'upgrade');
  assert.equal(headers['sec-websocket-accept'], 's3pPLMBiTxaQ9kYGzzhZRbK+xOo=');
});

test('a faulty handshake is refused', async (t) => {
  const server = await startServer(t);
  await checkCases({
    'no Upgrade': [{ headers: { Upgrade: null } }, 400],
    'no Connection': [{ headers: { Connection: null } }, 400],
    'another protocol': [{ headers: { Upgrade: 'h2c' } }, 400],
    POST: [{ method: 'POST' }, 405],
    'an old version': [{ headers: { 'Sec-WebSocket-Version': '8' } }, 400],
    'no key': [{ headers: { 'Sec-WebSocket-Key': null } }, 400],
    'a short key': [{ headers: { 'Sec-WebSocket-Key': 'c2hvcnQ=' } }, 400],
    'an origin': [{ headers: { Origin: 'https://example.com' } }, 403],
  }, async (options) => {
    const { status, headers } = await answerTo(server, options);
    assert.equal(headers['sec-websocket-version'], '13');
    return status;
  });
});

test('an origin must match a pattern as a whole', async (t) => {
  const allowed_origins = ['https://*.example.com', 'http://localhost:{3000,400?}'];
  const server = await startServer(t, { client: { allowed_origins } });
  await checkCases({
    none: [null, 101],
    'a subdomain': ['https://app.example.com', 101],
    'upper case': ['https://APP.Example.com', 101],
    'an alternative': ['http://localhost:4001', 101],
    'another scheme': ['http://app.example.com', 403],
    'a port': ['https://app.example.com:8443', 403],
    'a longer name': ['https://app.example.com.example.net', 403],
    "the server's own": ['http://localhost', 101],
    null: ['null', 403],
  }, async (Origin) => (await answerTo(server, { headers: { Origin } })).status);
});

test('the first known subprotocol is echoed', async (t) => {
  const server = await startServer(t);
  await checkCases({
    none: [null, undefined],
    unknown: ['chat', undefined],
    JSON: ['centrifuge-json', 'centrifuge-json'],
    several: ['chat, centrifuge-protobuf, centrifuge-json', 'centrifuge-protobuf'],
  }, async (offer) => {
    const { status, headers } = await answerTo(server, {
      headers: { 'Sec-WebSocket-Protocol': offer },
    });
    assert.equal(status, 101);
    return headers['sec-websocket-protocol'];
  });
});

test('the query can choose Protobuf', async (t) => {
  const server = await startServer(t, { client: { insecure: true } });
  for (const query of ['format=protobuf', 'other=1&cf_protocol=protobuf']) {
    const raw = await server.rawWebSocket({ path: `/connection/websocket?${query}` });
    raw.write(frame(Opcode.binary, Buffer.from('0408012200', 'hex')));

    const { opcode, payload } = await raw.readFrame();
    assert.equal(opcode, Opcode.binary);
    assert.equal(payload.subarray(0, 4).toString('hex').slice(2), '08012a', 'id 1, connect');
  }
});

test('the endpoint can be moved, or switched off', async (t) => {
  const moved = await startServer(t, { websocket: { handler_prefix: '/ws/' } });
  const disabled = await startServer(t, { websocket: { disabled: true } });
  await checkCases({
    'the new path': [moved, '/ws', 101],
    'a trailing slash': [moved, '/ws/', 404],
    'the old path': [moved, '/connection/websocket', 404],
    disabled: [disabled, '/connection/websocket', 404],
  }, async (server, path) => (await answerTo(server, { path })).status);
});

test('fragments are joined, around control frames and however the bytes arrive', async (t) => {
  const raw = await (await startServer(t)).rawWebSocket();
  const bytes = Buffer.concat([
    frame(Opcode.binary, CONNECT.slice(0, 10), { fin: false }),
    frame(Opcode.ping, 'are you there'),
    frame(Opcode.continuation, '', { fin: false }),
    frame(Opcode.pong, 'unasked'),
    frame(Opcode.continuation, CONNECT.slice(10)),
  ]);

  await raw.trickle(bytes);

  const pong = { fin: true, opcode: Opcode.pong, payload: Buffer.from('are you there') };
  assert.deepEqual(await raw.readFrame(), pong);
  await assertConnects(raw);
});

test('pong frames never land inside a publication', async (t) => {
  const server = await startServer(t, {
    client: { queue_max_size: 64 << 20 },
    channel: openChannels(),
  });
  const client = await server.connect({ channels: ['news'] });
  let pongs = 0;
  client.socket.on('pong', () => pongs++);
  const payloads = [...'abcdefgh'].map((letter) => letter.repeat(1 << 20));

  client.socket.pause();
  for (const payload of payloads) {
    await server.publish('news', payload);
    client.socket.ping();
  }
  client.socket.resume();

  assert.deepEqual(await client.nextPayloads(payloads.length), payloads);
  await client.sync();
  assert.ok(pongs > 0);
});

test('messages of every length class arrive whole', async (t) => {
  const server = await startServer(t, { channel: openChannels() });
  const client = await server.connect({ channels: ['news'] });
  const envelope = '{"push":{"channel":"news","pub":{"data":""}}}'.length;

  for (const length of [125, 126, 127, 65_535, 65_536, 65_537]) {
    await server.publish('news', 'x'.repeat(length - envelope));
    await client.nextPush();
    assert.equal(client.frames.at(-1).bytes.length, length);
  }
});

for (const [limit, websocket] of [[65_536, {}], [1000, { message_size_limit: 1000 }]]) {
  test(`a message may have ${limit} bytes and no more`, async (t) => {
    const server = await startServer(t, { websocket });
    const fitting = await server.rawWebSocket();
    fitting.write(frame(Opcode.text, CONNECT.padStart(limit)));
    await assertConnects(fitting);

    const first = frame(Opcode.text, ' '.repeat(limit), { fin: false });
    await checkCases({
      'one more': [frame(Opcode.text, CONNECT.padStart(limit + 1)), 1009],
      'in fragments': [Buffer.concat([first, frame(Opcode.continuation, ' ')]), 1009],
      'only declared': [frame(Opcode.text, '', { length: 2n ** 62n }), 1009],
    }, async (bytes) => {
      const raw = await server.rawWebSocket();
      raw.write(bytes);
      return (await raw.readClose()).code;
    });
  });
}

test('a frame that breaks RFC 6455 closes the connection', async (t) => {
  const server = await startServer(t);
  const unfinished = frame(Opcode.text, '{', { fin: false });
  await checkCases({
    unmasked: [frame(Opcode.text, CONNECT, { masked: false }), 1002],
    'a reserved bit': [frame(Opcode.text, CONNECT, { rsv: 2 }), 1002],
    'compressed, which was not agreed': [frame(Opcode.text, CONNECT, { rsv: 4 }), 1002],
    'a reserved opcode': [frame(3, CONNECT), 1002],
    'a continuation of nothing': [frame(Opcode.continuation, CONNECT), 1002],
    'a message inside another': [Buffer.concat([unfinished, frame(Opcode.text, '}')]), 1002],
    'a fragmented ping': [frame(Opcode.ping, '', { fin: false }), 1002],
    'a long ping': [frame(Opcode.ping, 'x'.repeat(126)), 1002],
    'a reserved close status': [closeFrame(1005), 1002],
    'text that is not UTF-8': [frame(Opcode.text, Buffer.from([0x22, 0xc3, 0x28, 0x22])), 1007],
  }, async (bytes) => {
    const raw = await server.rawWebSocket();
    raw.write(bytes);
    return (await raw.readClose()).code;
  });
});

test("a client's close status is echoed, and nothing follows it", async (t) => {
  const server = await startServer(t);
  for (const code of [1000, 1001, 3000, 4999]) {
    const raw = await server.rawWebSocket();
    raw.write(closeFrame(code, 'goodbye'));
    assert.equal((await raw.readClose()).code, code);
    assert.equal((await raw.readToEnd()).length, 0);
  }
});

test("the server's close code reaches a client that is still sending", async (t) => {
  const raw = await (await startServer(t)).rawWebSocket();

  raw.write(frame(Opcode.text, 'oops'));
  for (let i = 0; i < 20; i++) raw.write(frame(Opcode.text, ' '.repeat(50_000)));

  assert.deepEqual(await raw.readClose(), { code: 3501, reason: 'bad request' });
  raw.write(closeFrame(3501));
  assert.equal((await raw.readToEnd()).length, 0);
  assert.equal(raw.error, undefined);
});

test('a close reason is never cut into text that is not UTF-8', async (t) => {
  const server = await startServer(t);
  const client = await server.connect();

  const disconnect = { code: 4000, reason: 'é'.repeat(100) };
  await server.result('disconnect', { user: 'ann', disconnect });

  await client.closed();
  assert.deepEqual(client.ending, { code: 4000, reason: 'é'.repeat(61) });
  assert.equal(client.error, undefined);
});
