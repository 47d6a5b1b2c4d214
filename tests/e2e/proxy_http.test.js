// The proxies' connections to the backend, and backends that misbehave.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { Readable } from 'node:stream';
import { test } from 'node:test';
import {
  MIB, checkCases, makeCertificate, openChannels, range, rpcThrough, startBackend, startProxied,
  startServer, takesAtLeast, tlsOptions, until, verbatim,
} from '../support/js/index.js';

/** A server that sends RPCs to `backend`, and a client of it. `options` are the proxy's. */
async function start(t, backend, options, config, serverOptions) {
  const rpc = rpcThrough(backend.proxy('rpc', options));
  const server = await startServer(t, { rpc, ...config }, serverOptions);
  return { server, client: await server.connect() };
}

const socketsUsed = (backend) => new Set(backend.calls.map(({ request }) => request.socket)).size;

for (const scheme of ['http', 'https']) {
  const startBoth = async (t) => {
    const pair = scheme === 'https' ? makeCertificate() : undefined;
    const backend = (await startBackend(t, pair)).on('rpc', {});
    const options = pair && { http: { tls: { enabled: true, server_ca_pem: pair.cert } } };
    return { backend, ...(await start(t, backend, options)) };
  };

  test(`${scheme}: one connection serves many calls, chunked or not`, async (t) => {
    const { backend, client } = await startBoth(t);

    for (const n of range(1, 10)) {
      backend.on('rpc', n % 2 ? { result: { data: n } } : ({ response }) => {
        for (const character of JSON.stringify({ result: { data: n } })) response.write(character);
        response.end();
      });
      assert.deepEqual(await client.result('rpc'), { data: n });
    }

    assert.equal(socketsUsed(backend), 1);
  });

  test(`${scheme}: a backend may close idle connections`, async (t) => {
    const { backend, client } = await startBoth(t);

    for (const close of ['end', 'destroy', 'end']) {
      await client.result('rpc');
      await once(backend.lastCall.request.socket[close](), 'close');
    }
    backend.on('rpc', verbatim(200, '{}', { Connection: 'close' }));
    for (let i = 0; i < 2; i++) await client.result('rpc');

    assert.deepEqual([backend.calls.length, socketsUsed(backend)], [5, 5]);
  });

  test(`${scheme}: a call that may have reached the backend is not sent again`, async (t) => {
    const { backend, client } = await startBoth(t);
    backend.on('rpc', ({ body, request }) => (body.data ? void request.socket.destroy() : {}));

    assert.equal(await client.outcome('rpc', { data: 'on a new connection' }), 100);
    await client.result('rpc');
    assert.equal(await client.outcome('rpc', { data: 'on a used one' }), 100);
    await client.result('rpc');

    assert.deepEqual(backend.seen('data').filter(Boolean), ['on a new connection', 'on a used one']);
  });
}

test('a backend’s certificate is checked', async (t) => {
  const pair = makeCertificate();
  const backend = (await startBackend(t, pair)).on('rpc', {});
  const files = { 'roots.pem': pair.cert };
  const trusting = { enabled: true, server_ca_pem: pair.cert };

  await checkCases({
    'not among the system’s roots': [{}, {}, 100],
    'among them': [{}, { SSL_CERT_FILE: 'roots.pem' }, 'ok'],
    'another authority': [{ enabled: true, server_ca_pem: makeCertificate().cert }, {}, 100],
    'another name': [{ ...trusting, server_name: 'other.test' }, {}, 100],
    unchecked: [{ enabled: true, insecure_skip_verify: true }, {}, 'ok'],
  }, async (tls, env) => {
    const { client } = await start(t, backend, { http: { tls } }, {}, { env, files });
    return client.outcome('rpc');
  });
  assert.equal(backend.calls.length, 2);
});

test('a backend may ask for Gyre’s certificate, and be reached by name', async (t) => {
  const [theirs, ours] = [makeCertificate(), makeCertificate({ name: 'gyre' })];
  const backend = await startBackend(t, { ...theirs, requestCert: true, ca: ours.cert });
  backend.on('rpc', ({ request }) =>
    ({ result: { data: request.socket.getPeerCertificate().subject.CN } }));
  const { client } = await start(t, backend, {
    endpoint: `${backend.url.replace('127.0.0.1', 'localhost')}/rpc`,
    http: { tls: tlsOptions(ours, { server_ca_pem: theirs.cert }) },
  });

  assert.deepEqual(await client.result('rpc'), { data: 'gyre' });
});

test('HTTP_PROXY is not used', async (t) => {
  const [backend, other] = [await startBackend(t), await startBackend(t)];
  backend.on('rpc', {});
  const env = { HTTP_PROXY: other.url, http_proxy: other.url, NO_PROXY: '', no_proxy: '' };
  const { client } = await start(t, backend, {}, {}, { env });

  await client.result('rpc');

  assert.deepEqual(other.calls, []);
});

test('a redirect is followed only if it keeps the POST', async (t) => {
  const backend = await startBackend(t);
  backend.on('moved', ({ request, body }) => ({ result: { data: [request.method, body.data] } }));
  const { client } = await start(t, backend);

  await checkCases({
    301: [301, '/moved', 100],
    302: [302, '/moved', 100],
    303: [303, '/moved', 100],
    307: [307, '/moved', ['POST', 'payload']],
    308: [308, '/moved', ['POST', 'payload']],
    'in a circle': [307, '/rpc', 100],
  }, async (status, location) => {
    backend.on('rpc', verbatim(status, '', { location }));
    const { rpc, error } = await client.call('rpc', { data: 'payload' });
    return rpc?.data ?? error.code;
  });
});

test('a redirect to another origin takes no credentials along', async (t) => {
  const [backend, other] = [await startBackend(t), await startBackend(t)];
  other.on('rpc', {});
  const { server } = await start(t, backend, {
    endpoint: `${backend.url.replace('//', '//gyre:hush@')}/rpc?key=hush`,
    http_headers: ['Cookie'],
    http: { static_headers: { 'X-Key': 'hush' } },
  });
  const client = await server.connect({ headers: { Cookie: 'id=hush' } });

  for (const base of [other.url, other.url.replace('http:', '')]) {
    backend.on('rpc', verbatim(307, '', { Location: `${base}/rpc` }));
    await client.result('rpc');
    assert.equal(other.lastCall.request.url, '/rpc');
    assert.deepEqual(Object.keys(other.lastCall.headers), ['host', 'user-agent', 'content-length', 'content-type']);
  }
});

const writes = (bytes) => ({ request }) => void request.socket.end(bytes);

/** 100 MB of an answer, as fast as it is taken. */
const floods = (headers) => ({ response }) => {
  const block = Buffer.alloc(100_000, ' ');
  Readable.from(range(1, 1000).map(() => block)).pipe(response.writeHead(200, headers));
};

const FAULTS = {
  reset: ({ request }) => void request.socket.resetAndDestroy(),
  500: verbatim(500, 'Traceback'),
  'not HTTP': writes('\0\xff garbage\r\n\r\n'),
  'not JSON': verbatim(200, '<html>'),
  'deep JSON': verbatim(200, `{"result":{"data":${'['.repeat(500_000)}`),
  'half a body': writes('HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n{}'),
  'a broken chunk': writes('HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\n{}\r\nzz\r\n'),
  'a huge head': writes(`HTTP/1.1 200 OK\r\nX: ${'x'.repeat(MIB)}\r\n\r\n{}`),
  '100 MB, declared': floods({ 'Content-Length': 100_000_000 }),
  '100 MB, chunked': floods(),
};

test('4 threads: a backend’s fault costs only the call that meets it', async (t) => {
  const backend = await startBackend(t);
  backend.on('rpc', (call) => (call.body.method ? FAULTS[call.body.method](call) : {}));
  const config = { node: { threads: 4 }, channel: { ...openChannels(), max_publication_size: 100_000 } };
  const { server } = await start(t, backend, { max_concurrent_calls: 2 }, config);
  const clients = await server.connectMany(4, { channels: ['news'] });
  const peakBytes = () => server.process.memoryBytes('VmHWM');
  const peakBefore = peakBytes();

  for (const method of Object.keys(FAULTS)) {
    await Promise.all(clients.map(async (client) => {
      assert.equal(await client.outcome('rpc', { method }), method.startsWith('100 MB') ? 106 : 100, method);
      assert.equal(await client.outcome('rpc'), 'ok', `after ${method}`);
    }));
  }

  assert.equal(backend.calls.length, 2 * clients.length * Object.keys(FAULTS).length);
  assert.ok(peakBytes() - peakBefore < 90 * MIB, 'an answer was kept whole');
  await server.publish('news', 'still here');
  for (const client of clients) assert.deepEqual(await client.nextPayloads(1), ['still here']);
});

test('an answer is at most twice channel.max_publication_size and 1 MiB', async (t) => {
  const backend = await startBackend(t);
  backend.on('rpc', (call) => verbatim(200, '{}'.padEnd(call.body.data))(call));
  const { server, client } = await start(t, backend);

  assert.equal(await client.outcome('rpc', { data: 9 * MIB }), 'ok');
  assert.equal(await client.outcome('rpc', { data: 9 * MIB + 1 }), 106);
  await server.logged(/rpc\.proxy: .*larger than 9437184.*channel\.max_publication_size/);
});

test('the data of a connect or a subscribe is delivered up to channel.max_publication_size', async (t) => {
  const limit = 1.5 * MIB;
  const { backend, server } = await startProxied(t, { connect: {}, subscribe: {} }, {
    channel: { max_publication_size: limit, without_namespace: { subscribe_proxy_enabled: true } },
  });
  const text = (bytes) => 'x'.repeat(bytes - 2);
  backend.on('connect', ({ body: { data } }) => ({ result: { user: 'ann', data: text(data), subs: { a: { data: text(2) } } } }));
  backend.on('subscribe', ({ body }) => ({ result: { data: text(body.data) } }));
  const client = await server.open();

  assert.equal((await client.connect({ data: limit - 2 })).data.length, limit - 4);
  assert.equal((await client.subscribe('b', { data: limit })).data.length, limit - 2);
  assert.equal(await client.refusal('subscribe', { channel: 'c', data: limit + 1 }), 106);
  assert.equal(await (await server.open()).refusal('connect', { data: limit - 1 }), 106);
});

test('the timeout covers the whole answer, and a late one is given to nobody', async (t) => {
  const backend = await startBackend(t);
  const { server, client } = await start(t, backend, { timeout: '300ms' });

  for (const stall of [() => {}, ({ response }) => void response.write('{"result":')]) {
    backend.on('rpc', stall);
    assert.equal(await takesAtLeast(300, () => client.outcome('rpc', { data: 'stall' })), 100);
  }
  await server.logged(/rpc\.proxy: timed out after 300 ms/);

  for (const { response } of backend.calls) response.end('{"result":{"data":"late"}}');
  backend.on('rpc', { result: { data: 'fresh' } });
  assert.deepEqual(await until(async () => (await client.call('rpc')).rpc), { data: 'fresh' });
});

test('credentials reach the backend, and never the log', async (t) => {
  const backend = (await startBackend(t)).on('rpc', {});
  const { server } = await start(t, backend, {
    endpoint: `${backend.url.replace('//', '//gyre:hush%40url@')}/rpc?key=hush-query`,
    http_headers: ['Cookie'],
    http: { static_headers: { 'x-key': 'hush-static' } },
  }, { log: { level: 'trace' } });
  const client = await server.connect({ headers: { Cookie: 'id=hush-cookie' } });

  await client.result('rpc');
  const basic = btoa('gyre:hush@url');
  assert.equal(backend.lastCall.headers.authorization, `Basic ${basic}`);
  assert.equal(backend.lastCall.request.url, '/rpc?key=hush-query');

  for (const fault of [FAULTS.reset, FAULTS[500], FAULTS['not JSON']]) {
    backend.on('rpc', fault);
    assert.equal(await client.outcome('rpc'), 100);
  }
  await server.stop();
  assert.equal(server.log.filter(({ reason }) => reason?.startsWith('rpc.proxy: ')).length, 3);
  const output = server.process.stdout + server.process.stderr;
  assert.ok(!output.includes('hush') && !output.includes(basic), output);
});
