import { deflateRawSync, constants } from 'node:zlib';
import {
  Opcode, STANDARD, closeFrame, conversation, frame, handshake, headersOf, signToken,
} from './support/index.js';

const over = ['json'];
const token = signToken({ sub: 'ann' });
const CONNECT = JSON.stringify({ id: 1, connect: { token } });

async function noteHandshake(s, options) {
  const socket = await s.server.rawSocket();
  socket.write(handshake(options));
  const response = await socket.readResponse();
  await s.note(['handshake', options], { ...response, headers: headersOf(response) });
  socket.destroy();
}

for (const transport of ['websocket', 'uni_websocket']) {
  const path = `/connection/${transport}`;
  const enabled = { 'uni_websocket.enabled': transport === 'uni_websocket' };

  conversation(
    `the handshake of ${transport}`,
    { config: enabled, over, shows: [101, 400, 403, 404, 405] },
    async (s) => {
      for (const headers of [
        {},
        { Connection: 'keep-alive, UPGRADE', Upgrade: 'WebSocket' },
        { Connection: 'keep-alive' },
        { Upgrade: null },
        { Upgrade: 'h2c' },
        ...['8', '8, 13', null].map((version) => ({ 'Sec-WebSocket-Version': version })),
        ...['c2hvcnQ=', '!'.repeat(24), null].map((key) => ({ 'Sec-WebSocket-Key': key })),
        ...['', 'http://other.example'].map((origin) => ({ Origin: origin })),
        ...['centrifuge-json', 'chat', 'chat, centrifuge-protobuf, centrifuge-json'].map(
          (offer) => ({
            'Sec-WebSocket-Protocol': offer,
          }),
        ),
        { 'Sec-WebSocket-Extensions': 'permessage-deflate' },
      ]) {
        await noteHandshake(s, { path, headers });
      }
      await noteHandshake(s, { path, method: 'POST' });
      await noteHandshake(s, { path, method: 'POST', headers: { Upgrade: null } });
      await noteHandshake(s, { path: `${path}/` });
    },
  );

  conversation(
    `compression offers to ${transport}`,
    {
      config: { ...enabled, [`${transport}.compression`]: true },
      over,
      shows: [/no_context_takeover/],
    },
    async (s) => {
      for (const offer of [
        null,
        'x-webkit-deflate-frame',
        'permessage-deflate',
        'permessage-deflate; client_max_window_bits',
        'permessage-deflate; client_max_window_bits=10',
        'permessage-deflate; server_no_context_takeover; client_no_context_takeover',
        'other; a="b", permessage-deflate',
      ]) {
        await noteHandshake(s, { path, headers: { 'Sec-WebSocket-Extensions': offer } });
      }
    },
  );
}

conversation(
  'allowed origins',
  {
    config: {
      'client.allowed_origins': [
        'https://*.app.example',
        'http://{a,b}.example:300?',
        'https://UPPER.example',
      ],
    },
    over,
    shows: [101, 403],
  },
  async (s) => {
    for (const origin of [
      ...[
        'https://a.b.app.example',
        'HTTPS://A.APP.EXAMPLE',
        'https://app.example',
        'https://a.app.example:443',
      ],
      ...['http://b.example:3001', 'http://c.example:3001', 'https://UPPER.example', 'null'],
    ]) {
      await noteHandshake(s, { headers: { Origin: origin } });
    }
  },
);

conversation(
  'WebSocket switched off, or moved',
  {
    config: {
      'websocket.disabled': true,
      uni_websocket: { enabled: true, handler_prefix: '/ws/' },
    },
    over,
    shows: [101, 404],
  },
  async (s) => {
    for (const path of ['/connection/websocket', '/connection/uni_websocket', '/ws', '/ws/']) {
      await noteHandshake(s, { path });
    }
  },
);

conversation(
  'Protobuf chosen by the query',
  { over: ['protobuf'], shows: [/"connect"/] },
  async (s) => {
    for (const query of ['format=protobuf', 'a=b&cf_protocol=protobuf'])
      await s.attempt({ token }, { query });
  },
);

conversation(
  'keep-alive by ping frames',
  {
    config: { 'client.ping_interval': '1500ms', 'client.pong_timeout': '1s' },
    over,
    shows: [/"opcode":9/],
  },
  async (s) => {
    const path = '/connection/websocket?cf_ws_frame_ping_pong=true';
    const socket = await s.server.rawWebSocket({ path });
    socket.write(frame(Opcode.text, CONNECT));
    await s.note('the reply', JSON.parse((await socket.readFrame()).payload));
    await s.note('a ping, answered', await socket.readFrame());
    socket.write(frame(Opcode.pong));
    await s.note('a ping, unanswered', await socket.readFrame());
    await s.note('the rest', await socket.readToEnd());
  },
);

/** Sends frames on a new connection, and notes the first frame that comes back. */
async function noteAnswer(s, label, frames, options) {
  const socket = await s.server.rawWebSocket(options);
  socket.write(Buffer.concat(frames));
  const { fin, opcode, payload } = await socket.readFrame();
  socket.destroy();
  // The text beside a framing error is each library's own.
  if (opcode === Opcode.close)
    return s.note(label, { code: payload.length > 0 && payload.readUInt16BE() });
  return s.note(label, {
    fin,
    opcode,
    payload: opcode === Opcode.text ? JSON.parse(payload) : payload,
  });
}

conversation(
  'frames',
  { config: { 'websocket.message_size_limit': 500 }, over, shows: [1002, 1009, 4000, /"connect"/] },
  async (s) => {
    const halves = (text) => [
      frame(Opcode.text, text.slice(0, 9), { fin: false }),
      frame(Opcode.continuation, text.slice(9)),
    ];
    const cases = {
      'JSON in a binary frame': [frame(Opcode.binary, CONNECT)],
      fragments: halves(CONNECT),
      'a pong between fragments': [halves(CONNECT)[0], frame(Opcode.pong), halves(CONNECT)[1]],
      'a ping': [frame(Opcode.ping, 'hello')],
      'at the size limit': [frame(Opcode.text, CONNECT.padEnd(500))],
      'above it': [frame(Opcode.text, CONNECT.padEnd(501))],
      'above it in fragments': halves(CONNECT.padEnd(501)),
      'a huge declared length': [frame(Opcode.text, 'x', { length: 2n ** 40n })],
      unmasked: [frame(Opcode.text, CONNECT, { masked: false })],
      'the compression bit, not agreed': [frame(Opcode.text, CONNECT, { rsv: 4 })],
      'a reserved bit': [frame(Opcode.text, CONNECT, { rsv: 1 })],
      'a reserved opcode': [frame(3)],
      'a continuation of nothing': [frame(Opcode.continuation, 'x')],
      'a message inside a message': [halves(CONNECT)[0], frame(Opcode.text, 'x')],
      'a fragmented ping': [frame(Opcode.ping, '', { fin: false })],
      'a long ping': [frame(Opcode.ping, 'x'.repeat(126))],
      'close without a status': [frame(Opcode.close)],
      ...Object.fromEntries(
        [999, 1000, 1001, 1005, 1011, 1013, 2999, 3000, 4000, 5000].map((code) => [
          `close ${code}`,
          [closeFrame(code, 'bye')],
        ]),
      ),
    };
    for (const [label, frames] of Object.entries(cases)) await noteAnswer(s, label, frames);
  },
);

conversation(
  'compressed frames and their limits',
  {
    config: {
      ...STANDARD,
      'websocket.compression': true,
      'websocket.compression_min_size': 1000,
      'websocket.message_size_limit': 500,
    },
    over,
    shows: [1009, /"connect"/, /"compressed":true/, /"compressed":false/],
  },
  async (s) => {
    const options = { headers: { 'Sec-WebSocket-Extensions': 'permessage-deflate' } };
    const deflate = (text) =>
      deflateRawSync(text, { finishFlush: constants.Z_SYNC_FLUSH }).subarray(0, -4);
    for (const size of [0, 4999, 5001]) {
      await noteAnswer(
        s,
        `${size} bytes inflated`,
        [frame(Opcode.text, deflate(CONNECT.padEnd(size)), { rsv: 4 })],
        options,
      );
    }
    await noteAnswer(s, 'not compressed', [frame(Opcode.text, CONNECT)], options);

    const socket = await s.server.rawWebSocket(options);
    socket.write(
      frame(Opcode.text, JSON.stringify({ id: 1, connect: { token, subs: { a: {} } } })),
    );
    await socket.readFrame();
    for (const size of [900, 1100]) {
      await s.publish('a', 'x'.repeat(size));
      await s.note(`${size} bytes`, {
        compressed: (await socket.readFrame()).payload.length < size,
      });
    }
  },
);
