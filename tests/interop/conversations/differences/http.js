// Differences in origins, and the syntax of HTTP requests and responses.
import { STANDARD, handshake, token } from '../support/index.js';

const STREAMS = { ...STANDARD, 'uni_sse.enabled': true, 'uni_http_stream.enabled': true };

const statusOf = async (s, request) => (await s.server.rawRequest(request, { head: true })).status;

const upgrade = (s, headers) => statusOf(s, handshake({ headers }));

export const HTTP_DIFFERENCES = [
  {
    subject: 'An SSE, HTTP streaming, emulation or init request from an unlisted origin',
    config: STREAMS,
    async play(s) {
      const options = { headers: { Origin: 'https://other.example' }, body: '{}' };
      return (await s.request('POST', '/connection/uni_http_stream', options)).status;
    },
    centrifugo: 200,
    gyre: 403,
  },
  {
    subject: 'A link, a form or an image that points at a client endpoint',
    config: STREAMS,
    async play(s) {
      const headers = { 'Sec-Fetch-Site': 'cross-site', 'Sec-Fetch-Mode': 'navigate' };
      return (await s.request('GET', '/connection/uni_sse', { headers })).status;
    },
    centrifugo: 200,
    gyre: 403,
  },
  {
    subject: "A WebSocket from the server's own origin, unlisted",
    play: (s) => upgrade(s, { Origin: 'http://localhost' }),
    centrifugo: 403,
    gyre: 101,
  },
  {
    subject: "A page of the server's own origin under an unlisted name, over plain HTTP, where clients need no login",
    config: { ...STREAMS, 'client.allow_anonymous_connect_without_token': true },
    play: (s) => statusOf(s, 'POST /connection/uni_http_stream HTTP/1.1\r\nHost: rebound.example\r\n' +
      'Origin: http://rebound.example\r\nContent-Length: 2\r\n\r\n{}'),
    centrifugo: 200,
    gyre: 403,
  },
  {
    subject: 'The origin `http://192.168.*`',
    config: { ...STANDARD, 'client.allowed_origins': ['http://192.168.*'] },
    play: (s) => upgrade(s, { Origin: 'http://192.168.other.example' }),
    centrifugo: 101,
    gyre: 403,
  },
  {
    subject: 'Two `Origin`, `Authorization` or `user_id_http_header` headers',
    play: (s) => upgrade(s, { Authorization: 'a', authorization: 'b' }),
    centrifugo: 101,
    gyre: 400,
  },
  {
    subject: 'A folded header, or `Transfer-Encoding` with `Content-Length` or in HTTP/1.0',
    config: { ...STANDARD, 'health.enabled': true },
    play: (s) => Promise.all([
      'HTTP/1.1\r\nA: b\r\n c',
      'HTTP/1.1\r\nContent-Length: 5\r\nTransfer-Encoding: chunked',
      'HTTP/1.0\r\nTransfer-Encoding: chunked',
    ].map((head) => statusOf(s, `GET /health ${head}\r\nHost: a\r\n\r\n0\r\n\r\n`))),
    centrifugo: [200, 200, 200],
    gyre: [400, 400, 400],
  },
  {
    subject: 'A request head above 64 KiB, without carriage returns, or with a malformed `Host` or `Connection`',
    config: { 'health.enabled': true },
    play: (s) => Promise.all([
      `\r\nHost: a\r\nA: ${'b'.repeat(65_536)}\r\n\r\n`,
      '\nHost: a\n\n',
      '\r\nHost: ::1:80\r\n\r\n',
      '\r\nHost: a\r\nConnection: keep alive\r\n\r\n',
    ].map((rest) => statusOf(s, `GET /health HTTP/1.1${rest}`))),
    centrifugo: [200, 200, 200, 200],
    gyre: [431, 400, 400, 400],
  },
  {
    subject: '`OPTIONS` on `uni_sse`',
    config: STREAMS,
    play: async (s) => (await s.request('OPTIONS', '/connection/uni_sse')).status,
    centrifugo: 405,
    gyre: 204,
  },
  {
    subject: '`uni_sse` events in a channel with recovery',
    config: STREAMS,
    async play(s) {
      const connect = JSON.stringify({ token: token({ channels: ['feed:a'] }) });
      const stream = s.request('GET', `/connection/uni_sse?cf_connect=${encodeURIComponent(connect)}`);
      await s.server.untilSubscribers('feed:a', 1);
      await s.publish('feed:a', 1);
      await s.api('disconnect', { user: 'ann' });
      return /^id: /m.test((await stream).body);
    },
    centrifugo: false,
    gyre: true,
  },
  {
    subject: 'Extra HTTP headers',
    config: { 'uni_sse.enabled': true },
    async play(s) {
      const headersOf = async (options) => (await s.server.rawRequest(handshake(options))).headers;
      const plain = (path) => headersOf({ path, headers: { Connection: null, Upgrade: null } });
      const stream = await plain('/connection/uni_sse');
      return {
        upgrade: (await headersOf()).server,
        wrongMethod: (await plain('/api')).allow,
        notFound: (await plain('/none'))['x-content-type-options'],
        stream: [stream.connection, stream['x-content-type-options']],
      };
    },
    centrifugo: {
      upgrade: undefined,
      wrongMethod: undefined,
      notFound: 'nosniff',
      stream: ['keep-alive', undefined],
    },
    gyre: {
      upgrade: 'gyre',
      wrongMethod: 'POST',
      notFound: undefined,
      stream: ['close', 'nosniff'],
    },
  },
  {
    subject: 'The body of a 413',
    config: { sse: { enabled: true, max_request_body_size: 1 } },
    play: async (s) => (await s.request('POST', '/connection/sse', { body: '{}' })).body,
    centrifugo: '',
    gyre: 'Payload Too Large\n',
  },
  {
    subject: 'An API request above `http_api.max_request_body_size`',
    config: { 'http_api.max_request_body_size': 2000 },
    play: async (s) => (await s.server.post('/api/channels', '{}'.padEnd(2001))).status,
    centrifugo: 200,
    gyre: 413,
  },
  {
    subject: 'An emulation request whose JSON `data` is not a string',
    over: 'sse',
    config: STANDARD,
    async play(s) {
      const { node, session } = (await s.connect('ann')).connection;
      const body = JSON.stringify({ node, session, data: { id: 9, subscribe: { channel: 'a' } } });
      return (await s.request('POST', '/emulation', { body })).status;
    },
    centrifugo: 204,
    gyre: 400,
  },
  {
    subject: 'A broken percent escape in `cf_connect`',
    config: { 'uni_sse.enabled': true },
    play: async (s) => (await s.request('GET', '/connection/uni_sse?cf_connect=%zz')).status,
    centrifugo: 200,
    gyre: 400,
  },
  {
    subject: 'A compression offer with `server_max_window_bits`',
    config: { 'websocket.compression': true },
    async play(s) {
      const answerTo = async (bits) => {
        const offer = `permessage-deflate; server_max_window_bits=${bits}`;
        const socket = await s.server.rawSocket();
        const { headers } = await socket.upgrade({
          headers: { 'Sec-WebSocket-Extensions': offer },
        });
        return headers['sec-websocket-extensions']?.split('; ').at(-1);
      };
      return [await answerTo(15), await answerTo(10)];
    },
    centrifugo: ['client_no_context_takeover', 'client_no_context_takeover'],
    gyre: ['server_max_window_bits=15', undefined],
  },
];
