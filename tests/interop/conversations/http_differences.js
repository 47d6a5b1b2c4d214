// The entries of differences.js that concern origins and the syntax of HTTP requests.
import { handshake } from '../../support/js/index.js';
import { STANDARD } from './support/index.js';

const STREAMS = { ...STANDARD, 'uni_sse.enabled': true, 'uni_http_stream.enabled': true };

async function statusOf(s, request) {
  const socket = await s.rawSocket();
  socket.write(request);
  return (await socket.readResponse({ head: true })).status;
}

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
];
