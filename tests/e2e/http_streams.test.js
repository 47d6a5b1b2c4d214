// SSE and HTTP streaming as HTTP: their bytes, refusals, CORS and ends.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  OneWayClient, THREADS, checkCases, makeCertificate, range, rawPostHead, signToken, startNode,
  startServer, tlsOptions, until, withConnect,
} from '../support/js/index.js';

const STREAMS = ['sse', 'http_stream', 'uni_sse', 'uni_http_stream'];
const token = signToken({ sub: 'ann', channels: ['news'] });

const isOneWay = (transport) => transport.startsWith('uni_');
const connectInput = (transport) =>
  JSON.stringify(isOneWay(transport) ? { token } : { id: 1, connect: { token } });

function opening(transport, version = '1.1') {
  const body = connectInput(transport);
  return `POST /connection/${transport} HTTP/${version}\r\nHost: localhost\r\n` +
    `Content-Length: ${body.length}\r\n\r\n${body}`;
}

for (const [threadsName, threads] of THREADS) {
  for (const transport of STREAMS) {
    const isSse = transport.endsWith('sse');
    const wrap = (push) => (isOneWay(transport) ? push : `{"push":${push}}`);
    const framed = (push) => (isSse ? `data: ${wrap(push)}\n\n` : `${wrap(push)}\n`);

    test(`${transport}: the response, byte for byte, in HTTP/1.1 and 1.0, ${threadsName}`, async (t) => {
      const server = await startNode(t, { node: { threads } });
      const [modern, old] = [await server.rawSocket(), await server.rawSocket()];
      modern.write(opening(transport));
      old.write(opening(transport, '1.0'));
      await server.untilSubscribers('news', 2);

      await server.api('publish', '{"channel": "news", "data": {"a":\r\n"é\\n\\ndata: 1"}}');
      await server.publishAll('news', range(1, 40));
      await server.result('disconnect', { user: 'ann' });

      const pushes = [
        ...['{"a":"é\\n\\ndata: 1"}', ...range(1, 40)]
          .map((data) => `{"channel":"news","pub":{"data":${data}}}`),
        '{"disconnect":{"code":3503,"reason":"force disconnect"}}',
      ];
      for (const raw of [modern, old]) {
        const { status, headers, body } = await raw.readResponse();
        const [connect] = body.match(isSse ? /^\r\ndata: \{.*\}\n\n/ : /^\{.*\}\n/);
        assert.equal(status, 200);
        assert.match(connect, /"connect":\{"client"/);
        assert.equal(body.slice(connect.length), pushes.map(framed).join(''));
        assert.deepEqual(headers, {
          'content-type': `text/${isSse ? 'event-stream' : 'plain'}; charset=utf-8`,
          'cache-control': 'private, no-cache, no-store, must-revalidate, max-age=0',
          pragma: 'no-cache',
          expire: '0',
          'x-accel-buffering': 'no',
          'x-content-type-options': 'nosniff',
          'access-control-allow-origin': '',
          'access-control-allow-credentials': 'true',
          connection: 'close',
          ...(raw === modern && { 'transfer-encoding': 'chunked' }),
        });
        assert.deepEqual([(await raw.readToEnd()).length, raw.error], [0, undefined]);
      }
    });
  }

  test(`a hang-up is noticed with nothing to write, ${threadsName}`, async (t) => {
    const server = await startNode(t, { node: { threads }, client: { ping_interval: '1h' } });
    const ways = ['destroy', 'resetAndDestroy', 'end'];
    const hangUps = [];
    for (const transport of STREAMS) {
      for (const way of ways) {
        const raw = await server.rawSocket();
        raw.write(opening(transport));
        hangUps.push(() => raw.socket[way]());
      }
    }
    await server.untilSubscribers('news', STREAMS.length * ways.length);

    for (const hangUp of hangUps) hangUp();

    await server.untilSubscribers('news', 0);
  });

  test(`shutdown ends every stream with 3001, ${threadsName}`, async (t) => {
    const server = await startNode(t, { node: { threads } });
    const raws = await Promise.all(STREAMS.map(() => server.rawSocket()));
    raws.forEach((raw, i) => raw.write(opening(STREAMS[i])));
    await server.untilSubscribers('news', STREAMS.length);

    await server.stop();

    for (const raw of raws) {
      assert.match((await raw.readResponse()).body, /"code":3001,"reason":"shutdown"\}+\n+$/);
    }
  });
}

test('a client that keeps sending still gets to read the end', async (t) => {
  const server = await startNode(t);
  const raw = await server.rawSocket();
  raw.write(opening('uni_sse'));
  await server.untilSubscribers('news', 1);
  raw.socket.pause();

  raw.write('x'.repeat(200_000));
  await server.result('disconnect', { user: 'ann' });
  raw.write('x'.repeat(200_000));
  raw.socket.resume();

  assert.match((await raw.readResponse()).body, /"code":3503/);
  await raw.readToEnd();
  assert.equal(raw.error, undefined);
});

test('a client that never hangs up does not keep the server from stopping', async (t) => {
  const server = await startNode(t);
  const raw = await server.rawSocket();
  raw.socket.allowHalfOpen = true;
  raw.write(opening('sse'));
  await server.untilSubscribers('news', 1);

  await server.stop();

  assert.match((await raw.readResponse()).body, /"code":3001/);
});

test('a stream follows another request on its connection, over TLS', async (t) => {
  const pair = makeCertificate();
  const server = await startNode(t, { http_server: { tls: tlsOptions(pair) } });
  const secure = server.overTls(pair.cert);
  const [raw, backend] = [await secure.rawSocket(), await secure.rawSocket()];
  const call = async (method, body) => {
    backend.write(rawPostHead(`/api/${method}`, body.length) + body);
    return (await backend.readResponse()).body;
  };

  raw.write(`GET /connection/init HTTP/1.1\r\nHost: localhost\r\n\r\n${opening('uni_http_stream')}`);
  await until(async () => (await call('channels', '{}')).includes('news'));
  await call('disconnect', '{"user":"ann"}');

  assert.equal((await raw.readResponse()).body, '{}');
  assert.match((await raw.readResponse()).body, /^\{"connect".*\n\{"disconnect":\{"code":3503.*\n$/);
  await raw.readToEnd();
  assert.equal(raw.error, undefined);
});

test('a slow client gets the end of the body, and no push', async (t) => {
  const server = await startNode(t, { client: { queue_max_size: 4096 } });
  const client = await server.connect({ transport: 'sse', channels: ['news'] });

  client.socket.pause();
  await until(async () => {
    await server.publishAll('news', Array(32).fill('x'.repeat(50_000)));
    return server.log.some((entry) => entry.code === 3008);
  }, 'the client to be found slow');
  client.socket.resume();

  assert.equal(await client.closed(), 1000);
  assert.ok(client.pushes.every((push) => push.pub));
});

test('a reader that takes nothing is dropped with 3009', async (t) => {
  const server = await startNode(t, { client: { queue_max_size: 1 << 30 } });
  const client = await OneWayClient.connect(server, 'uni_sse', { subs: { news: {} } });
  client.socket.pause();

  await server.publishAll('news', Array(16).fill('x'.repeat(1 << 20)));

  await server.logged((entry) => entry.code === 3009);
  await server.untilSubscribers('news', 0);
});

test('requests that open no stream', async (t) => {
  const limited = { enabled: true, max_request_body_size: 100 };
  const server = await startNode(t, Object.fromEntries(STREAMS.map((name) => [name, limited])));
  const padded = (size) => '{}'.padEnd(size);

  await checkCases({
    init: ['GET', 'init', undefined, 200],
    'init by POST': ['POST', 'init', '', 405],
    'sse without cf_connect': ['GET', 'sse', undefined, 400],
    'sse with an empty one': ['GET', 'sse?cf_connect=', undefined, 400],
    'sse by PUT': ['PUT', 'sse', '{}', 405],
    'sse by HEAD': ['HEAD', 'sse', undefined, 405],
    'sse by OPTIONS': ['OPTIONS', 'sse', undefined, 405],
    'sse with a slash': ['GET', 'sse/', undefined, 404],
    'http_stream by GET': ['GET', 'http_stream', undefined, 405],
    'uni_sse, malformed': ['GET', withConnect('uni_sse', '{"token":1}'), undefined, 400],
    'uni_sse, an empty body': ['POST', 'uni_sse', '', 400],
    'uni_http_stream by GET': ['GET', 'uni_http_stream', undefined, 405],
    'uni_http_stream, malformed': ['POST', 'uni_http_stream', '{', 400],
    'uni_http_stream, an empty body': ['POST', 'uni_http_stream', '', 400],
    ...Object.fromEntries(STREAMS.flatMap((name) => [
      [`${name} at its limit`, ['POST', name, padded(100), 200]],
      [`${name} over it`, ['POST', name, padded(101), 413]],
    ])),
  }, async (method, target, body) =>
    (await server.request(method, `/connection/${target}`, { body })).status);
  await server.logged(/malformed connect request: .* at byte/);
});

test('an endpoint exists only if it is on, at its handler_prefix', async (t) => {
  const statuses = (server, paths) =>
    Promise.all(paths.map(async (path) => (await server.request('PUT', path)).status));
  const paths = [...STREAMS, 'init'].map((name) => `/connection/${name}`).concat('/emulation');

  const oneWay = await startServer(t, { uni_sse: { enabled: true } });
  assert.deepEqual(await statuses(oneWay, paths), [404, 404, 405, 404, 404, 404]);

  const moved = await startServer(t, {
    http_stream: { enabled: true, handler_prefix: '/stream/' },
    emulation: { handler_prefix: '/commands' },
  });
  assert.deepEqual(await statuses(moved, paths), paths.map(() => 404));
  assert.deepEqual(await statuses(moved, ['/stream', '/commands']), [405, 405]);
});

test('CORS headers go to allowed origins only, whatever the status', async (t) => {
  const server = await startNode(t, { client: { allowed_origins: ['https://*.example.com'] } });
  const requests = [
    ...STREAMS.map((name) => ['POST', `/connection/${name}`, 200]),
    ['OPTIONS', '/connection/http_stream', 204],
    ['OPTIONS', '/connection/uni_http_stream', 204],
    ['OPTIONS', '/emulation', 204],
    ['POST', '/emulation', 404],
    ['GET', '/connection/sse', 400],
    ['GET', '/connection/init', 200],
  ];

  for (const [method, path, status] of requests) {
    for (const [Origin, allowed] of [['https://App.example.com', true], ['https://example.org', false]]) {
      const response = await server.request(method, path, {
        headers: { Origin, 'Access-Control-Request-Headers': 'content-type' },
        body: method === 'POST' ? '{}' : undefined,
      });
      const cors = Object.entries(response.headers).filter(([name]) => name.startsWith('access-'));
      assert.deepEqual({ path, status: response.status, ...Object.fromEntries(cors) }, {
        path,
        status: allowed ? status : 403,
        ...(allowed && {
          'access-control-allow-origin': Origin,
          'access-control-allow-credentials': 'true',
          'access-control-allow-headers': 'content-type',
        }),
        ...(allowed && method === 'OPTIONS' && {
          'access-control-allow-methods': 'POST, OPTIONS',
          'access-control-max-age': '300',
        }),
      });
    }
  }
});

test('a full node refuses new streams, and still takes commands', async (t) => {
  const server = await startNode(t, { client: { connection_limit: 1 } });
  const client = await server.connect({ transport: 'http_stream' });

  for (const name of STREAMS) {
    assert.equal((await server.request('POST', `/connection/${name}`, { body: '{}' })).status, 503);
  }
  assert.equal((await server.request('GET', '/connection/init')).status, 503);
  assert.equal((await server.request('POST', '/connection/init')).status, 405);
  assert.equal(await client.outcome('subscribe', { channel: 'news' }), 'ok');
});

test('the user id header names a client that has no token', async (t) => {
  const server = await startNode(t, { client: { user_id_http_header: 'X-User' } });
  const response = server.request('GET', withConnect('/connection/uni_sse', '{}'), {
    headers: { 'X-User': 'bob' },
  });

  await until(async () => (await server.nodeInfo()).num_clients === 1);
  await server.result('disconnect', { user: 'bob' });

  assert.match((await response).body, /"connect".*"code":3503/s);
});
