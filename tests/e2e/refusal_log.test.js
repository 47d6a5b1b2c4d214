// At the default level, the log names the cause of each refusal, abnormal close and failed recovery.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  Opcode, RECOVERY, frame, handshake, makeCertificate, openChannels, range, rawGet, rawPostHead,
  startServer, tlsOptions,
} from '../support/js/index.js';

const logs = (server, fields, reason) =>
  server.logged((entry) =>
    Object.entries(fields).every(([key, value]) => entry[key] === value) && reason.test(entry.reason));

test('a WebSocket that ends over an error, on either side', async (t) => {
  const server = await startServer(t, {
    websocket: { message_size_limit: 1000, compression: true },
    channel: openChannels(),
  });
  const message = 'WebSocket closed abnormally';

  for (const [bytes, code, reason] of [
    [frame(Opcode.text, 'x'.repeat(1001)), 1009, /websocket\.message_size_limit is 1000/],
    [frame(Opcode.text, Buffer.of(0xff)), 1007, /not UTF-8/],
    [frame(Opcode.text, '{}', { masked: false }), 1002, /unmasked/],
  ]) {
    const raw = await server.rawWebSocket();
    raw.write(bytes);
    assert.equal((await raw.readClose()).code, code);
    await logs(server, { message, code }, reason);
  }

  (await server.connect({ user: 'bob', perMessageDeflate: true })).socket.send(' '.repeat(10_001));
  await logs(server, { message, code: 1009, user: 'bob' }, /decompressed_message_size_limit is 10000/);

  (await server.connect({ user: 'cat' })).socket.close(1000);
  (await server.connect({ user: 'dan' })).socket.close(1009);
  await logs(server, { message, code: 1009, user: 'dan' }, /the client closed it.*its own limit/);
  assert.ok(!server.log.some((entry) => entry.user === 'cat'));
});

test('an HTTP request that is refused, or cut short', async (t) => {
  const server = await startServer(t, {
    http_api: { max_request_body_size: 100 },
    sse: { enabled: true, max_request_body_size: 10 },
  });

  for (const [request, status, reason] of [
    ['GET /nowhere HTTP/1.1\r\nHost: gyre\r\n\r\n', 404, /no enabled endpoint/],
    ['PUT /connection/sse HTTP/1.1\r\nHost: gyre\r\n\r\n', 405, /must be one of GET, POST/],
    [rawPostHead('/api/publish', 101), 413, /100 bytes, set by http_api\.max_request_body_size/],
    [rawPostHead('/connection/sse', 11), 413, /10 bytes, set by sse\.max_request_body_size/],
    [`${handshake()}early`, 400, /before the upgrade/],
    [handshake({ headers: { Upgrade: null } }), 400, /lacks the headers/],
    [handshake({ headers: { Origin: 'https://elsewhere.test' } }), 403, /allowed_origins/],
  ]) {
    assert.equal((await server.rawRequest(request)).status, status);
    await logs(server, { status }, reason);
  }

  (await server.rawSocket()).socket.end(`${rawPostHead('/api/publish', 50)}{`);
  await logs(server, { path: '/api/publish', address: '127.0.0.1' }, /hung up before/);
});

test('a TLS handshake that fails', async (t) => {
  const server = await startServer(t, { http_server: { tls: tlsOptions(makeCertificate()) } });
  (await server.rawSocket()).write('GET / HTTP/1.1\r\nHost: gyre\r\n\r\n');
  await logs(server, { message: 'TLS connection failed', address: '127.0.0.1' }, /http request/);
});

test('a flood of one refusal is throttled, and hides no other', async (t) => {
  const server = await startServer(t);
  const raw = await server.rawSocket();

  raw.write(range(1, 300).map((n) => rawGet(`/${n}`)).join(''));
  raw.write('not HTTP\r\n\r\n');

  await server.logged((entry) => entry.status === 400);
  await server.logged(/further lines of one kind are left out/);
  assert.ok(server.log.filter((entry) => entry.status === 404).length < 300);
});

test('a recovery that fails', async (t) => {
  const server = await startServer(t, {
    client: { recovery_max_publication_limit: 4 },
    channel: openChannels({ ...RECOVERY, history_size: 3 }, { plain: {} }),
  });
  const { epoch } = await server.publish('news', 1);
  await server.publishAll('news', Array(5).fill('x'));

  for (const [channel, since, reason] of [
    ['news', { epoch: 'other', offset: 6 }, /another epoch/],
    ['news', { epoch, offset: 7 }, /past the top/],
    ['news', { epoch, offset: 1 }, /client\.recovery_max_publication_limit/],
    ['news', { epoch, offset: 2 }, /no longer holds.*history_size/],
    ['plain:a', { epoch, offset: 1 }, /not recoverable/],
  ]) {
    assert.ok(!(await server.recover(channel, since)).recovered);
    await logs(server, { message: 'recovery failed', user: 'ann', channel, ...since }, reason);
  }
});
