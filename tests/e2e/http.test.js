// HTTP/1.x as real clients send it.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  API_KEY, HISTORY, checkCases, openChannels, range, startServer,
} from '../support/js/index.js';

const config = { channel: openChannels(HISTORY) };
const HEALTH = 'GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n';

/** The head of a publish call. `headers` adds to the usual ones or replaces them. */
function head(headers, version = '1.1') {
  const lines = Object.entries({ Host: 'localhost', 'X-API-Key': API_KEY, ...headers })
    .map(([name, value]) => `${name}: ${value}\r\n`);
  return `POST /api/publish HTTP/${version}\r\n${lines.join('')}\r\n`;
}

const body = (data) => JSON.stringify({ channel: 'news', data });
const publish = (data, headers, version) =>
  head({ 'Content-Length': body(data).length, ...headers }, version) + body(data);
const chunk = (text, extension = '') => `${text.length.toString(16)}${extension}\r\n${text}\r\n`;

async function readOffset(raw) {
  const response = await raw.readResponse();
  assert.equal(response.status, 200);
  return JSON.parse(response.body).result.offset;
}

test('/health answers without a key, and only when enabled', async (t) => {
  const server = await startServer(t);
  const { status, headers, body } = await server.request('GET', '/health?from=probe');
  assert.deepEqual([status, headers['content-type'], body], [200, 'application/json', '{}']);

  const without = await startServer(t, { health: undefined });
  assert.equal((await without.request('GET', '/health')).status, 404);
});

test('one connection serves successes and refusals, then becomes a WebSocket', async (t) => {
  const raw = await (await startServer(t, config)).rawSocket();

  await checkCases({
    publish: [publish(1), 200],
    'a wrong key': [publish(2, { 'X-API-Key': 'wrong' }), 401],
    'a broken body': [`${head({ 'Content-Length': 1 })}{`, 400],
    'an unknown path': [publish(3).replace('/api/publish', '/nowhere'), 404],
    'a wrong method': [HEALTH.replace('/health', '/api/info'), 405],
    HEAD: [HEALTH.replace('GET', 'HEAD'), 200],
    GET: [HEALTH, 200],
  }, async (request) => {
    raw.write(request);
    const { version, status } = await raw.readResponse({ head: request.startsWith('HEAD') });
    assert.equal(version, 'HTTP/1.1');
    return status;
  });
  await raw.upgrade();
});

test('pipelined requests are answered in order', async (t) => {
  const raw = await (await startServer(t, config)).rawSocket();

  raw.write(range(1, 500).map((n) => publish(n)).join(''));

  for (const n of range(1, 500)) assert.equal(await readOffset(raw), n);
});

test('a request may arrive byte by byte', async (t) => {
  const raw = await (await startServer(t, config)).rawSocket();
  const chunked = head({ 'Transfer-Encoding': 'chunked' }) + chunk(body(2)) + chunk('');

  await raw.trickle(publish(1) + chunked);

  assert.deepEqual([await readOffset(raw), await readOffset(raw)], [1, 2]);
});

test('a body may be chunked, with extensions and trailers', async (t) => {
  const server = await startServer(t, config);
  const reader = await server.connect({ channels: ['news'] });
  const raw = await server.rawSocket();
  const data = 'x'.repeat(100_000);

  raw.write(head({ 'Transfer-Encoding': 'chunked' }));
  for (const piece of body(data).match(/.{1,7001}/g)) raw.write(chunk(piece, ';a=b'));
  raw.write(`0\r\nX-Checksum: none\r\n\r\n${publish('next')}`);

  assert.deepEqual([await readOffset(raw), await readOffset(raw)], [1, 2]);
  assert.deepEqual(await reader.nextPayloads(2), [data, 'next']);
});

test('Expect: 100-continue is answered before the body is sent', async (t) => {
  const raw = await (await startServer(t, config)).rawSocket();
  const forms = [
    [{ 'Content-Length': body(1).length }, body(1)],
    [{ 'Transfer-Encoding': 'chunked' }, chunk(body(1)) + chunk('')],
  ];

  for (const [i, [headers, rest]] of forms.entries()) {
    raw.write(head({ Expect: '100-Continue', ...headers }));
    assert.equal((await raw.readResponse()).status, 100);
    raw.write(rest);
    assert.equal(await readOffset(raw), i + 1);
  }
});

test('the connection ends after the answer when the client wants that', async (t) => {
  const server = await startServer(t, config);
  const requests = [publish(1, { Connection: 'close' }), publish(2, {}, '1.0')];
  for (const [i, request] of requests.entries()) {
    const raw = await server.rawSocket();
    raw.write(request);
    assert.equal(await readOffset(raw), i + 1);
    assert.equal((await raw.readToEnd()).length, 0);
  }
});

test('HTTP/1.0 can ask for keep-alive', async (t) => {
  const raw = await (await startServer(t, config)).rawSocket();
  for (const n of [1, 2]) {
    raw.write(publish(n, { Connection: 'keep-alive' }, '1.0'));
    assert.equal((await raw.readResponse()).headers.connection.toLowerCase(), 'keep-alive');
  }
});

test('a client that has closed its sending half still gets its answer', async (t) => {
  const raw = await (await startServer(t, config)).rawSocket();

  raw.socket.end(publish(1));

  assert.equal(await readOffset(raw), 1);
});

test('a request that is cut short publishes nothing', async (t) => {
  const server = await startServer(t, config);
  const raw = await server.rawSocket();

  raw.socket.end(head({ 'Content-Length': body(1).length + 1 }) + body(1));
  await raw.readToEnd();

  assert.equal((await server.publish('news', 2)).offset, 1);
});

test('a large answer reaches a client that reads late', async (t) => {
  const server = await startServer(t, config);
  const payloads = [...'abcdefgh'].map((letter) => letter.repeat(1 << 20));
  await server.publishAll('news', payloads);
  const raw = await server.rawSocket();
  const query = JSON.stringify({ channel: 'news', limit: -1 });

  raw.socket.pause();
  raw.write(head({ 'Content-Length': query.length }).replace('publish', 'history'));
  raw.write(query + HEALTH);
  await server.result('info');
  raw.socket.resume();

  const { publications } = JSON.parse((await raw.readResponse()).body).result;
  assert.deepEqual(publications.map(({ data }) => data), payloads);
  assert.equal((await raw.readResponse()).body, '{}');
});

test('an oversized or malformed request is refused, without waiting for its body', async (t) => {
  const server = await startServer(t, { ...config, http_api: { max_request_body_size: 1000 } });
  const chunked = head({ 'Transfer-Encoding': 'chunked' });

  await checkCases({
    'at the limit': [head({ 'Content-Length': 1000 }) + body(1).padEnd(1000), 200],
    'one byte over': [head({ 'Content-Length': 1001 }), 413],
    'a huge length': [head({ 'Content-Length': 2n ** 62n }), 413],
    'too much, asking first': [head({ 'Content-Length': 2 ** 40, Expect: '100-continue' }), 413],
    'a huge chunk': [`${chunked}fffffffffff\r\n`, 413],
    'chunks that add up': [chunked + chunk(' '.repeat(600)).repeat(2), 413],
    'a length beyond 64 bits': [head({ 'Content-Length': 2n ** 70n }), 400],
    'a negative length': [head({ 'Content-Length': -1 }), 400],
    'two lengths': [head({ 'Content-Length': 1, 'content-length': 2 }), 400],
    'a broken chunk': [`${chunked}zz\r\n`, 400],
    'huge headers': [head({ Cookie: 'x'.repeat(2 << 20) }), 431],
    'not HTTP': ['hello\r\n\r\n', 400],
  }, async (request) => (await server.rawRequest(request)).status);
  assert.equal((await server.publish('news', 2)).offset, 2);
});

test("a browser's large cookies do not prevent the upgrade", async (t) => {
  const server = await startServer(t);
  const client = await server.connect({ headers: { Cookie: `session=${'x'.repeat(30_000)}` } });
  await client.assertQuiet();
});
