import { EMULATED, ONE_WAY, STANDARD, conversation, token, unixTime } from './support/index.js';

const over = ['json'];

const STREAMS = ['sse', 'http_stream', 'uni_sse', 'uni_http_stream'];
const PATHS = [...STREAMS.map((name) => `/connection/${name}`), '/emulation', '/connection/init'];
const UNI_SSE = '/connection/uni_sse';
const ALL_ON = Object.fromEntries(
  [...STREAMS, 'uni_websocket', 'init'].map((name) => [`${name}.enabled`, true]),
);

conversation('endpoints are off by default', { over, shows: [404] }, async (s) => {
  for (const path of PATHS) await s.http('POST', path);
});

conversation(
  'methods and CORS on each endpoint',
  {
    config: { ...ALL_ON, 'client.allowed_origins': ['https://app.example'] },
    over,
    shows: [200, 204, 400, 404, 405, /"access-control-allow-headers":"content-type"/],
  },
  async (s) => {
    const asking = (names) => ({
      Origin: 'https://APP.example',
      'Access-Control-Request-Headers': names,
    });
    for (const path of [...PATHS, '/connection/websocket']) {
      for (const method of ['GET', 'POST', 'OPTIONS', 'PUT']) {
        if (method === 'OPTIONS' && path === UNI_SSE) continue; // See differences/http.js.
        for (const headers of [{}, asking('content-type'), asking('null')]) {
          await s.http(method, path, { headers });
        }
      }
      await s.http('GET', `${path}/`);
    }
  },
);

conversation(
  'opening requests that are refused',
  {
    config: {
      ...ALL_ON,
      ...Object.fromEntries(
        [...STREAMS, 'emulation'].map((name) => [`${name}.max_request_body_size`, 100]),
      ),
    },
    over,
    shows: [400, 413, /3501/],
  },
  async (s) => {
    for (const path of PATHS.slice(0, -1)) {
      for (const body of ['{', '[]', '{"token":1}', '{\n}', '{}'.padEnd(100)]) {
        await s.http('POST', path, { body });
      }
      // Its text is listed in differences.test.js.
      const { status, headers } = await s.request('POST', path, { body: '{}'.padEnd(101) });
      await s.note(`too long for ${path}`, { status, headers: { ...headers, 'content-type': '' } });
    }
    for (const path of ['/connection/sse', '/connection/uni_sse']) {
      for (const query of ['', '%7B', '{+}']) await s.http('GET', `${path}?cf_connect=${query}`);
    }
  },
);

conversation(
  'EventSource’s way in',
  { config: STANDARD, over: ['sse', 'uni_sse'], shows: [/"pub"/] },
  async (s) => {
    await s.connect('ann', { method: 'GET', request: { name: 'a b+c', subs: { 'a b': {} } } });
    await s.publish('a b', 1);
  },
);

conversation(
  'the emulation endpoint',
  { config: STANDARD, over: EMULATED, shows: [204, 400, 404, 3503] },
  async (s) => {
    const ann = await s.connect('ann');
    const { node, session, client } = ann.connection;
    const data = '{"id":9,"subscribe":{"channel":"a"}}';
    for (const request of [
      { node, session: 'unknown', data },
      { node, session: client, data },
      { node, data },
      { node: 'unknown', session, data },
    ]) {
      await s.http('POST', '/emulation', { body: JSON.stringify(request) });
    }
    await s.http('POST', '/emulation', {
      headers: { 'Content-Type': 'application/octet-stream' },
      body: '\x0a\x09',
    });
    await s.api('disconnect', { user: 'ann', session }, () => ann.ended);
    await s.http('POST', '/emulation', { body: JSON.stringify({ node, session, data }) });
  },
);

conversation(
  'connection_limit',
  { config: { ...ALL_ON, 'client.connection_limit': 1 }, over, shows: [200, 204, 503] },
  async (s) => {
    await s.http('GET', '/connection/init');
    await s.connect('ann');
    for (const path of [...PATHS, '/connection/websocket', '/connection/uni_websocket'])
      await s.http('OPTIONS', path);
  },
);

conversation(
  'a one-way client’s life',
  {
    config: STANDARD,
    over: ONE_WAY,
    shows: [2000, 3001, 3503, /"recovered":true/, /"join"/, /"refresh"/],
  },
  async (s) => {
    const position = await s.publish('feed:a', 'seen');
    await s.publish('feed:a', 'missed');
    const ann = await s.connect('ann', {
      claims: { exp: unixTime(1000), subs: { 'room:a': { data: 'welcome' } } },
      request: { subs: { 'feed:a': { recover: true, ...position } } },
    });
    const other = await s.connect('other', { user: 'ann', claims: { channels: ['room:a'] } });
    await s.api('broadcast', { channels: ['feed:a', 'room:a', 'shut:a'], data: { text: 'héllo' } });
    const selection = { user: 'ann', session: ann.connection.session };
    await s.api('subscribe', { ...selection, channel: 'feed:b', data: 1 });
    await s.api('unsubscribe', { ...selection, channel: 'feed:a' });
    await s.api('refresh', { ...selection, expire_at: unixTime(2000) });
    await other.leave();
    await s.api('disconnect', selection, () => ann.ended);
    const last = await s.connect('last');
    await s.step('SIGTERM', async () => {
      s.server.process.signal('SIGTERM');
      await last.closed();
      await s.server.process.exited();
    });
  },
);

async function tryBadConnects(s) {
  for (const request of [
    {},
    { token: 'not a token' },
    { token: token({ exp: 1 }) },
    { token: token({ expire_at: 1 }) },
    { token: token({ channels: ['nowhere:a'] }) },
    { token: token(), subs: { 'nowhere:a': {} } },
    { token: token() },
  ]) {
    await s.attempt(request);
  }
}

const TO_DISCONNECT = {
  'client.connect_code_to_unidirectional_disconnect': {
    enabled: true,
    transforms: [{ code: 109, to: { code: 4109, reason: 'get a new token' } }],
  },
};

conversation(
  'a one-way connect that fails',
  { over: ONE_WAY, shows: [3004, 3005, 3500, 3501] },
  tryBadConnects,
);

conversation(
  'connect errors turned into other codes',
  { config: TO_DISCONNECT, over: ONE_WAY, shows: [4109] },
  tryBadConnects,
);

for (const transport of ['uni_sse', 'uni_http_stream']) {
  const transforms = [
    { code: 109, to: { status_code: 401, body: 'get a new token' } },
    { code: 3500, to: { status_code: 403 } },
    { code: 3005, to: { status_code: 410 } },
  ];
  conversation(
    'connect errors turned into HTTP answers',
    {
      config: {
        ...TO_DISCONNECT,
        [`${transport}.connect_code_to_http_response`]: { enabled: true, transforms },
      },
      over: [transport],
      shows: [200, 401, 403, 500],
    },
    tryBadConnects,
  );
}

conversation(
  'one-way clients are pinged, and expire',
  {
    config: {
      'client.ping_interval': '2500ms',
      'client.pong_timeout': '2s',
      'client.expired_close_delay': '1s',
    },
    over: ONE_WAY,
    shows: [3005, /"ping":2/],
  },
  (s) =>
    s.step('nobody answers or refreshes', async () => {
      const ann = await s.connect('ann', { claims: { expire_at: unixTime(5) } });
      await s.until(() => ann.pings > 0 && ann.ended);
    }),
);

conversation(
  'the first message of uni_websocket',
  { config: STANDARD, over: ['uni_websocket'], shows: [400, 3501, /"pub"/] },
  async (s) => {
    const request = JSON.stringify({ token: token(), subs: { a: {} } }, null, 1);
    const ann = s.open('ann', { query: new URLSearchParams({ cf_connect: request }) });
    await ann.send('ignored', () => ann.connection);
    await s.publish('a', 1);
    for (const text of ['{', '', '{"token":1}']) await s.open('bob').sendFatal(text);
    await s.http('GET', '/connection/uni_websocket?cf_connect=%7B');
  },
);

conversation(
  'uni_websocket without a first message',
  { config: { 'client.stale_close_delay': '300ms' }, over: ['uni_websocket'], shows: [3502] },
  (s) => s.open('idle').closed(),
);

for (const option of [
  'join_push_messages',
  'disable_disconnect_push',
  'disable_closing_handshake',
]) {
  conversation(
    option,
    { config: { [`uni_websocket.${option}`]: true }, over: ['uni_websocket'], shows: [3503] },
    async (s) => {
      const ann = await s.connect('ann', { claims: { channels: ['a'] } });
      const commands = Array.from({ length: 20 }, (_, data) => ({
        publish: { channel: 'a', data },
      }));
      await s.api('batch', { commands });
      if (option !== 'join_push_messages') await s.note('joined', ann.bytes.includes('\n'));
      await s.api('disconnect', { user: 'ann' }, () => ann.ended);
    },
  );
}
