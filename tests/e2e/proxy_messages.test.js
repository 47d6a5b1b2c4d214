// What every proxy sends and understands: headers, payloads, meta, answers and statuses.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { CALL_FAILED, checkCases, signToken, startProxied, verbatim } from '../support/js/index.js';

const token = signToken({ sub: 'ann' });

/** `options` are the RPC proxy's, and `connect` the connect proxy's. */
async function start(t, options, connect) {
  const started = await startProxied(t, { rpc: options, connect });
  started.backend.on('rpc', {}).on('connect', { result: { user: 'ann' } });
  return started;
}

/** A call's headers, but for those that every request has. */
function extraHeaders({ request }) {
  const usual = ['host', 'connection', 'content-length', 'content-type', 'user-agent'];
  return Object.fromEntries(
    Object.entries(request.headersDistinct).filter(([name]) => !usual.includes(name)),
  );
}

test('a call is a POST of JSON, with none of the client’s headers', async (t) => {
  const { backend, server } = await start(t);
  const client = await server.open({ headers: { Cookie: 'id=1', 'X-Real-Ip': '192.0.2.1' } });

  await client.connect({ headers: { Authorization: 'Bearer x' } });

  const { request, headers } = backend.lastCall;
  assert.deepEqual([request.method, request.httpVersion], ['POST', '1.1']);
  assert.equal(headers['content-type'], 'application/json');
  assert.equal(`http://${headers.host}`, backend.url);
  assert.deepEqual(extraHeaders(backend.lastCall), {});
});

test('real headers win over emulated ones, and those over static ones', async (t) => {
  const names = ['X-A', 'x-b', 'X-C', 'Content-Type'];
  const { backend, server } = await start(t, {
    http_headers: names,
    emulated_headers: names,
    http: { static_headers: { 'x-a': 'static', 'x-b': 'static', 'x-c': 'static' } },
  });
  const client = await server.open({ headers: { 'x-c': ['one', 'two'], 'Content-Type': 'a/b' } });
  await client.connect({ token, headers: { 'X-B': 'emulated', 'x-c': 'emulated', 'x-d': 'no' } });

  for (let i = 0; i < 2; i++) {
    await client.result('rpc');
    assert.deepEqual(extraHeaders(backend.lastCall), {
      'x-a': ['static'], 'x-b': ['emulated'], 'x-c': ['one', 'two'],
    });
    assert.deepEqual(backend.lastCall.request.headersDistinct['content-type'], ['application/json']);
  }
});

test('an emulated header never passes for a real one, and each proxy has its lists', async (t) => {
  const { backend, server } = await start(
    t,
    { http_headers: ['X-Token'], emulated_headers: ['X-User'] },
    { http_headers: ['X-User', 'Cookie'], emulated_headers: ['X-Token'] },
  );
  const client = await server.open({ headers: { Cookie: 'id=1' } });

  await client.connect({ headers: { 'X-User': 'admin', Cookie: 'id=2', 'X-Token': 't' } });
  await client.result('rpc');

  assert.deepEqual(backend.calls.map(extraHeaders), [
    { cookie: ['id=1'], 'x-token': ['t'] },
    { 'x-user': ['admin'] },
  ]);
});

test('a line break fails a call in a header, and stays text elsewhere', async (t) => {
  const { backend, server } = await start(t, {}, { emulated_headers: ['X-Token'] });
  const text = 'a\r\nX-Added: "1"\r\n\r\n';

  for (const value of [text, 'a\nb', 'a\rb', 'a\0b']) {
    const client = await server.open();
    assert.equal(await client.refusal('connect', { headers: { 'X-Token': value } }), 100);
  }
  assert.deepEqual(backend.calls, []);

  await (await server.connect({ user: text })).result('rpc', { method: text.replace(':', '') });
  assert.equal(backend.lastCall.body.user, text);
  assert.equal(backend.lastCall.body.method, text.replace(':', ''));
  assert.deepEqual(extraHeaders(backend.lastCall), {});
});

test('a payload is embedded compact and unchanged, or not sent at all', async (t) => {
  const { backend, server } = await start(t);
  const client = await server.connect({ format: 'protobuf' });
  const send = (text) => client.outcome('rpc', { data: Buffer.from(text, 'latin1') });

  for (const text of ['not json', '1,"user":"admin"', '[1,tru]', '\xff']) {
    assert.equal(await send(text), 100, text);
  }
  assert.deepEqual(backend.calls, []);

  assert.equal(await send('{ "n":\n 123456789012345678901234567890, "s": "a b" }'), 'ok');
  assert.match(backend.lastCall.text, /"data":\{"n":123456789012345678901234567890,"s":"a b"\}/);
});

test('with binary_encoding payloads go as base64, and meta as JSON', async (t) => {
  const options = { binary_encoding: true, include_connection_meta: true };
  const { backend, server } = await start(t, options);
  backend.on('rpc', ({ body }) => ({ result: { data: 'lost', b64data: body.b64data } }));

  for (const [format, data, b64data] of [
    ['protobuf', Buffer.of(0, 0xff, 0xfe, 0xfb), 'AP/++w=='],
    ['json', { a: 1 }, btoa('{"a":1}')],
  ]) {
    const client = await server.connect({ format, claims: { meta: { plan: 'gold' } } });
    assert.deepEqual(await client.result('rpc', { data }), { data });
    assert.deepEqual(backend.lastCall.body, {
      client: client.connection.client, transport: 'websocket', protocol: format,
      encoding: 'binary', user: 'ann', meta: { plan: 'gold' }, b64data,
    });
  }
});

for (const included of [true, false]) {
  test(`meta is never for the client, and is${included ? '' : ' not'} included`, async (t) => {
    const { backend, server } = await start(t, { include_connection_meta: included });
    backend.on('connect', { result: { user: 'ann', meta: { plan: 'gold' } } });
    const client = await server.open();

    await client.connect();
    await client.result('rpc');

    assert.deepEqual(backend.lastCall.body.meta, included ? { plan: 'gold' } : undefined);
    assert.doesNotMatch(JSON.stringify(client.received), /gold/);
  });
}

/** What an RPC comes to when the backend gives `answer`: its result, its error or the close. */
const outcomeWith = (backend, server) => async (answer) => {
  backend.on('rpc', answer);
  const client = await server.connect();
  const { rpc, error } = await client.call('rpc').catch(() => ({}));
  return rpc ?? error ?? client.ending;
};

test('an answer is a JSON object with status 200', async (t) => {
  const { backend, server } = await start(t);
  const result = { data: 1 };
  const error = { code: 1000, message: 'a "b"\n', temporary: true };
  const disconnect = { code: 4501, reason: 'unauthorized' };

  await checkCases({
    'disconnect wins': [{ result, error, disconnect }, disconnect],
    'error wins': [{ result, error }, error],
    'null is absence': [{ result, error: null, disconnect: null }, result],
    'a built-in code': [{ error: { code: 103, message: 'no' } }, { code: 103, message: 'no' }],
    'any letter case within the result': [{ result: { Data: 1 } }, result],
    'unknown fields': [{ more: [{}], result: { ...result, more: 1 } }, result],
    'base64 in JSON mode': [{ result: { data: 2, b64data: btoa('1') } }, result],
    'empty base64': [{ result: { data: 1, b64data: '' } }, result],
    'any content type': [verbatim(200, '{}', { 'Content-Type': 'text/html' }), {}],
    'bad base64': [{ result: { b64data: '!' } }, CALL_FAILED],
    'a wrong type': [{ error: { code: '1000' } }, CALL_FAILED],
    empty: [verbatim(200, ''), CALL_FAILED],
    null: [null, CALL_FAILED],
    array: [[], CALL_FAILED],
    'cut short': [verbatim(200, '{"result":{}'), CALL_FAILED],
    201: [verbatim(201, '{}'), CALL_FAILED],
    204: [verbatim(204), CALL_FAILED],
    403: [verbatim(403, JSON.stringify({ error })), CALL_FAILED],
  }, outcomeWith(backend, server));
});

test('a status with a transform is an answer, and its body is not awaited', async (t) => {
  const error = { code: 429, message: 'later', temporary: true };
  const disconnect = { code: 4501, reason: 'unauthorized' };
  const { backend, server } = await start(t, {
    http: {
      status_to_code_transforms: [
        { status_code: 429, to_error: error },
        { status_code: 401, to_disconnect: disconnect },
      ],
    },
  });

  await checkCases({
    'to an error': [verbatim(429, '{"result":{}}'), error],
    'to a disconnect': [verbatim(401), disconnect],
    'a body without end': [({ response }) => void response.writeHead(429).write('...'), error],
    'another status': [verbatim(400), CALL_FAILED],
  }, outcomeWith(backend, server));
});
