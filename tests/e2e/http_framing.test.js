// Requests that a proxy in front and Gyre could read differently (RFC 9112).
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { API_KEY, HISTORY, checkCases, openChannels, startServer } from '../support/js/index.js';

const config = { channel: openChannels(HISTORY) };

const BODY = '{"channel":"news","data":1}';
const SIZE = BODY.length.toString(16);
const CHUNKS = `${SIZE}\r\n${BODY}\r\n0\r\n\r\n`;
const HOST = 'Host: localhost';
const KEY = `X-API-Key: ${API_KEY}`;
const LENGTH = `Content-Length: ${BODY.length}`;
const CHUNKED = 'Transfer-Encoding: chunked';

function request(lines, body, { target = '/api/publish', version = '1.1' } = {}) {
  return `POST ${target} HTTP/${version}\r\n${[KEY, ...lines].join('\r\n')}\r\n\r\n${body}`;
}
const sized = (...lines) => request([LENGTH, ...lines], BODY);
const coded = (...lines) => request([HOST, ...lines], CHUNKS);
const chunked = (body) => request([HOST, CHUNKED], body);
const aimedAt = (target, lines = [HOST]) => request([LENGTH, ...lines], BODY, { target });
const old = (lines, body) => request(['Connection: keep-alive', ...lines], body, { version: '1.0' });

const REFUSED = {
  'no Host': [sized(), 400],
  'two Hosts': [sized(HOST, HOST), 400],
  'two Hosts in HTTP/1.0': [old([LENGTH, HOST, 'Host:'], BODY), 400],
  ...Object.fromEntries(
    ['a b', 'a, b', 'a/b', 'user@a', 'a:b', 'a:80:80', '::1', '[::1', '[::1]x', '[a]', 'é']
      .map((host) => [`Host: ${host}`, [sized(`Host: ${host}`), 400]]),
  ),
  'a URL and no Host': [aimedAt('http://localhost/api/publish', []), 400],
  'a URL with a user': [aimedAt('http://a@localhost/api/publish'), 400],
  'a URL with no host': [aimedAt('http:///api/publish'), 400],
  'a URL of another scheme': [aimedAt('ftp://localhost/api/publish'), 400],
  'a relative target': [aimedAt('api/publish'), 400],
  'a huge target': [aimedAt(`/api/publish?${'a'.repeat(70_000)}`), 414],
  'two Origins': [sized(HOST, 'Origin:', 'Origin: http://a.test'), 400],
  'two Authorizations': [sized(HOST, 'Authorization: apikey a', 'authorization: apikey b'), 400],

  'chunked in HTTP/1.0': [old([CHUNKED], CHUNKS), 400],
  'another coding in HTTP/1.0': [old(['Transfer-Encoding: identity', LENGTH], BODY), 400],
  'a length, then chunked': [coded(LENGTH, CHUNKED), 400],
  'chunked, then a length': [coded(CHUNKED, LENGTH), 400],
  'an empty coding, then a length': [request([HOST, 'Transfer-Encoding:', LENGTH], BODY), 400],
  'an empty coding': [coded('Transfer-Encoding:'), 400],
  'an unknown coding': [coded('Transfer-Encoding: gzip'), 400],
  'chunked before another': [coded('Transfer-Encoding: chunked, gzip'), 400],
  'chunked twice': [coded(CHUNKED, CHUNKED), 400],
  'chunked with a parameter': [coded('Transfer-Encoding: chunked;a=b'), 400],
  'chunked and a word': [coded('Transfer-Encoding: chunked a'), 400],
  'chunked after another': [coded('Transfer-Encoding: gzip, chunked'), 501],
  'lengths that differ': [sized(HOST, 'Content-Length: 0'), 400],
  ...Object.fromEntries(['', '+27', '0x1b', '2 7', '27, 0', '27,'].map((length) =>
    [`Content-Length: ${length}`, [request([HOST, `Content-Length: ${length}`], BODY), 400]])),

  'a space before the colon': [coded('Transfer-Encoding : chunked'), 400],
  'a space before the first header': [sized(HOST).replace('\r\n', '\r\n '), 400],
  'a folded coding': [coded('Transfer-Encoding:', ' chunked'), 400],
  'a folded value': [sized(HOST, 'A: b', '\tc'), 400],
  'a bare line feed': [sized(HOST, `A: b\n${CHUNKED}`), 400],
  'a bare carriage return': [sized(HOST, `A: b\r${CHUNKED}`), 400],
  'a NUL': [sized(HOST, 'A: b\0c'), 400],
  'a bare line feed after the request line': [sized(HOST).replace('\r\n', '\n'), 400],
  'two spaces in the request line': [sized(HOST).replace(' ', '  '), 400],

  'a bare line feed after a size': [chunked(CHUNKS.replace('\r\n', '\n')), 400],
  'a line feed in a quoted extension': [chunked(CHUNKS.replace('\r\n', ';a="\n"\r\n')), 400],
  'a chunk longer than its size': [chunked(`1\r\n${BODY}\r\n0\r\n\r\n`), 400],
  'a size with a prefix': [chunked(`0x${CHUNKS}`), 400],
  'a size beyond 64 bits': [chunked(`1${'0'.repeat(16)}${CHUNKS}`), 400],
  'extensions that add up': [chunked(`1;${'a'.repeat(40_000)}\r\n \r\n`.repeat(2) + CHUNKS), 431],
  'a bare line feed in the trailers': [chunked(`${CHUNKS.slice(0, -2)}A: b\nC: d\r\n\r\n`), 400],
};

test('an ambiguous request is refused, and nothing after it on the connection runs', async (t) => {
  const server = await startServer(t, config);

  await checkCases(REFUSED, async (bytes) => {
    const raw = await server.rawSocket();
    raw.write(bytes + sized(HOST));
    const { status, headers } = await raw.readResponse();
    assert.equal(headers.connection, 'close');
    assert.equal((await raw.readToEnd()).length, 0);
    return status;
  });

  assert.equal((await server.publish('news', 2)).offset, 1);
  await server.logged(/no Host header/);
});

test('what the RFC allows is served, on one connection', async (t) => {
  const raw = await (await startServer(t, config)).rawSocket();

  await checkCases({
    ...Object.fromEntries(
      ['', 'my_app-1.Example.', 'a:', '10.0.0.1:8000', '[::1]:8000', '[fe80::1%25eth0]']
        .map((host) => [`Host: ${host}`, [sized(`Host: ${host}`), 200]]),
    ),
    'no Host in HTTP/1.0': [old([LENGTH], BODY), 200],
    'a URL': [aimedAt('HTTP://localhost:8000/api/publish?a=b'), 200],
    'a URL whose query looks like a path': [aimedAt('http://localhost?/api/publish'), 404],
    'one length twice': [sized(HOST, LENGTH), 200],
    'chunked in capitals': [coded('Transfer-Encoding: CHUNKED'), 200],
    'a quoted extension': [chunked(CHUNKS.replace('\r\n', ';a="b c"\r\n')), 200],
    'an empty line first': [`\r\n${sized(HOST)}`, 200],
    'a key in the trailers, where it does not count': [
      chunked(`${CHUNKS.slice(0, -2)}${KEY}\r\n\r\n`).replace(`${KEY}\r\n`, ''), 401,
    ],
  }, async (bytes) => {
    raw.write(bytes);
    return (await raw.readResponse()).status;
  });
});

test('the host in a URL takes the place of the Host header', async (t) => {
  const server = await startServer(t, { init: { enabled: true } });

  await checkCases({ URL: ['url.test', 200], header: ['header.test', 403] }, async (host) => {
    const head = 'GET http://url.test/connection/init HTTP/1.1\r\nHost: header.test\r\n';
    return (await server.rawRequest(`${head}Origin: http://${host}\r\n\r\n`)).status;
  });
});
