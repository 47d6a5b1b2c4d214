// What every call of the server API goes through: the key, parsing, errors, and many in one.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { API_KEY, startServer } from '../support/js/index.js';

const channel = {
  without_namespace: { allow_subscribe_for_client: true },
  namespaces: [{ name: 'kept', history_size: 10, history_ttl: '1h' }],
};

const UNKNOWN_CHANNEL = '{"code":102,"message":"unknown channel"}';
const NOT_FOUND = '{"code":104,"message":"not found"}';
const BAD_REQUEST = '{"code":107,"message":"bad request"}';
const MALFORMED = [400, 'Bad Request\n'];

/** `[status, body]` of a request that has the key. */
async function post(server, target, body, headers) {
  const response = await server.post(target, body, { headers });
  return [response.status, response.body];
}

async function statusWith(server, headers, query = '') {
  return (await server.request('POST', `/api/info${query}`, { headers, body: '{}' })).status;
}

test('the key may be in either header or in the query', async (t) => {
  const key = 'k&e=y';
  const query = `?other=1&api_key=${encodeURIComponent(key)}`;
  const server = await startServer(t, { http_api: { key } });

  for (const [expected, headers, inQuery] of [
    [200, { 'x-api-key': key }],
    [200, { Authorization: `apikey ${key}` }],
    [200, { Authorization: `APIKey ${key}`, 'X-API-Key': '' }],
    [200, {}, query],
    [200, { 'X-API-Key': 'wrong' }, query],
    [401, {}],
    [401, { 'X-API-Key': key.slice(0, -1) }],
    [401, { 'X-API-Key': `${key}y` }],
    [401, { 'X-API-Key': 'wrong', Authorization: `apikey ${key}` }],
    [401, { Authorization: `Bearer ${key}` }],
    [401, { Authorization: `apikey ${key} more` }],
    [401, { Authorization: 'apikey' }],
    [401, {}, '?api_key=wrong'],
  ]) {
    assert.equal(await statusWith(server, headers, inQuery), expected, JSON.stringify(headers));
  }

  await server.stop();
  assert.match(server.process.stderr, /the key is not http_api\.key/);
  assert.doesNotMatch(server.process.stderr, /wrong|k(&|%26|\\u0026)e/);
});

test('with no key configured nobody gets in, unless the API is insecure', async (t) => {
  const locked = await startServer(t, { http_api: { key: undefined } });
  assert.equal(await statusWith(locked, { 'X-API-Key': '' }, '?api_key='), 401);
  await locked.logged(/http_api\.key is not set/);

  const open = await startServer(t, { http_api: { insecure: true } });
  assert.equal(await statusWith(open, {}), 200);
});

test('the path is checked first, then the HTTP method, the key and the body', async (t) => {
  const server = await startServer(t);
  const answer = async (method, target) => {
    const { status, body } = await server.request(method, target);
    return [status, body];
  };

  for (const target of ['/api/nothing', '/api/info/', '/api/INFO', '/api/device_list']) {
    assert.deepEqual(await answer('GET', target), [404, '404 page not found\n']);
  }
  for (const target of ['/api/info', '/api/batch', '/api']) {
    assert.deepEqual(await answer('GET', target), [405, '']);
    assert.deepEqual(await answer('POST', target), [401, '']);
    assert.deepEqual(await post(server, target, ''), MALFORMED);
  }
});

test('the API can be moved, bounded and switched off', async (t) => {
  const http_api = { handler_prefix: '/control', max_request_body_size: 100 };
  const moved = await startServer(t, { http_api });
  assert.equal((await post(moved, '/api/info', '{}'))[0], 404);
  assert.equal((await post(moved, '/control', '{"method":"info"}'))[0], 200);
  assert.equal((await post(moved, '/control/info', '{}'.padEnd(100)))[0], 200);
  assert.equal((await post(moved, '/control/info', '{}'.padEnd(101)))[0], 413);

  const off = await startServer(t, { http_api: { disabled: true } });
  assert.equal((await post(off, '/api/info', '{}'))[0], 404);
});

test('a malformed body is refused whole, and the log says why', async (t) => {
  const server = await startServer(t, { channel });

  for (const fields of [
    '"data":[1,tru]',
    '"data":1}{',
    '"data":1,',
    '"data":1,"channel":7',
    '"data":1,"skip_history":"true"',
    '"data":1,"tags":{"a":1}',
    ...['"1"', '1.5', '1e3', '-1', '18446744073709551616'].map((n) => `"data":1,"version":${n}`),
  ]) {
    const answer = await post(server, '/api/publish', `{"channel":"kept:a",${fields}}`);
    assert.deepEqual(answer, MALFORMED, fields);
  }
  const commands = [{ publish: { channel: 'kept:a', data: 1 } }, { history: { limit: 'all' } }];
  assert.deepEqual(await post(server, '/api/batch', JSON.stringify({ commands })), MALFORMED);

  assert.equal((await server.result('history', { channel: 'kept:a' })).offset, 0);
  await server.logged((entry) => entry.method === 'publish' && entry.last_key === 'skip_history');
});

test('fields match in any case, the last one wins, and null is absence', async (t) => {
  const server = await startServer(t, { channel });
  const client = await server.connect({ channels: ['a'] });

  await server.result(
    'publish',
    '{"channel":"b","Channel":"a","data":1,"DATA":2,"tags":null,"version":null,"new":[{}]}',
  );
  assert.deepEqual(await client.nextPush(), { channel: 'a', pub: { data: 2 } });
  assert.deepEqual((await server.result('channels', 'null')).channels, { a: { num_clients: 1 } });
});

test('an error is in the body of a 200', async (t) => {
  const server = await startServer(t);
  const { status, headers, body } = await server.request('POST', '/api/publish', {
    headers: { 'X-API-Key': API_KEY },
    body: '{"channel":"x:a","data":1}',
  });

  assert.deepEqual([status, body], [200, `{"error":${UNKNOWN_CHANNEL}}`]);
  assert.equal(headers['content-type'], 'application/json');
  await server.logged((entry) => entry.channel === 'x:a' && /namespaces/.test(entry.reason));
});

for (const [source, http_api, headers] of [
  ['option', { error_mode: 'transport' }, {}],
  ['header', {}, { 'X-Centrifugo-Error-Mode': 'transport' }],
]) {
  test(`the transport mode, by ${source}, turns top-level errors into statuses`, async (t) => {
    const server = await startServer(t, { channel, http_api });
    const call = (path, params) => post(server, `/api${path}`, JSON.stringify(params), headers);

    for (const [path, params, status, code] of [
      ['/channels', { pattern: '[' }, 500, 100],
      ['/history', { channel: 'x:a' }, 404, 102],
      ['/rpc', { method: 'any' }, 404, 104],
      ['/publish', {}, 400, 107],
      ['/history', { channel: 'a' }, 400, 108],
      ['/history', { channel: 'kept:a', since: { epoch: 'gone' } }, 416, 112],
    ]) {
      const answer = await call(path, params);
      assert.deepEqual([answer[0], JSON.parse(answer[1]).code], [status, code]);
    }

    const error = `{"error":${UNKNOWN_CHANNEL}}`;
    const publish = { channel: 'x:a', data: 1 };
    for (const [path, params, body] of [
      ['/publish', { channel: 'a', data: 1 }, '{"result":{}}'],
      ['/broadcast', { channels: ['x:a'], data: 1 }, `{"result":{"responses":[${error}]}}`],
      ['/batch', { commands: [{ publish }] }, `{"replies":[${error}]}`],
      ['', { params: publish }, error],
    ]) {
      assert.deepEqual(await call(path, params), [200, body]);
    }
  });
}

test('a batch answers each command in its place, and an error stops nothing', async (t) => {
  const server = await startServer(t, { channel });
  const commands = [
    { publish: { channel: 'x:a', data: 1 } },
    null,
    { batch: {} },
    { publish: null },
    { channels: {}, publish: { channel: 'a', data: 1 }, info: {} },
    { disconnect: { user: 'nobody' } },
    { channels: {} },
  ];
  const errors = [UNKNOWN_CHANNEL, BAD_REQUEST, NOT_FOUND, NOT_FOUND];
  const replies = [
    ...errors.map((error) => ({ error: JSON.parse(error) })),
    { publish: {} },
    { disconnect: {} },
    { channels: { channels: {} } },
  ];

  assert.deepEqual(await server.api('batch', { commands }), { replies });
  assert.deepEqual(await server.api('batch', { commands, parallel: true }), { replies });
  assert.deepEqual(await server.api('batch', { commands: [] }), {});
});

test("a batch's commands take effect in order, on every loop", async (t) => {
  const server = await startServer(t, { node: { threads: 4 } });
  const clients = await Promise.all([1, 2, 3, 4].map(() => server.connect()));
  const numbers = [...Array(300).keys()];
  const publish = (data) => ({ publish: { channel: 'a', data } });
  const target = { user: 'ann', channel: 'a' };

  await server.api('batch', {
    commands: [
      publish('early'),
      { subscribe: target },
      ...numbers.map(publish),
      { unsubscribe: target },
      publish('late'),
      { disconnect: { user: 'ann' } },
    ],
  });

  for (const client of clients) {
    assert.equal(await client.closed(), 3503);
    const seen = client.pushes.map((push) => push.pub?.data ?? Object.keys(push).at(-1));
    assert.deepEqual(seen, ['subscribe', ...numbers, 'unsubscribe']);
  }
});

test('a long parallel batch keeps its replies in order', async (t) => {
  const server = await startServer(t, { channel, node: { threads: 4 } });
  const commands = Array.from({ length: 600 }, (_, i) =>
    i % 3 ? { refresh: { user: 'nobody' } } : { publish: { channel: `kept:${i}`, data: i } },
  );

  const { replies } = await server.api('batch', { commands, parallel: true });
  assert.deepEqual(replies.map(Object.keys), commands.map(Object.keys));
});

test('the legacy route takes commands in a row, by name or number', async (t) => {
  const server = await startServer(t, { channel });
  const client = await server.connect({ channels: ['a'] });
  const exchanges = [
    ['{"params":{"channel":"a","data":1}}', '{"result":{}}'],
    ['{"id":2,"method":"Publish","params":{"channel":"a","data":2}}\n', '{"id":2,"result":{}}'],
    ['{"id":3,"method":8,"params":{"pattern":"b*"}} ', '{"id":3,"result":{"channels":{}}}'],
    ['{"method":"history"}', `{"error":${BAD_REQUEST}}`],
    ['{"method":"history","params":[]}', `{"error":${BAD_REQUEST}}`],
    ['{"method":99,"params":{}}', `{"error":${NOT_FOUND}}`],
    ['{"method":"device_list","params":{}}\n', `{"error":${NOT_FOUND}}`],
  ];

  assert.deepEqual(await post(server, '/api', exchanges.map(([command]) => command).join('')), [
    200,
    exchanges.map(([, reply]) => reply).join('\n'),
  ]);
  assert.deepEqual(await client.nextPayloads(2), [1, 2]);
  assert.match((await post(server, '/api', '{"method":"info"}'))[1], /^{"result":{"nodes":/);
});

test('the legacy route runs the commands that precede a broken one', async (t) => {
  const server = await startServer(t, { channel });
  const publish = '{"params":{"channel":"kept:a","data":1}}';

  for (const broken of ['{"method":"batch"}', '{"id":-1}', '{"id"']) {
    assert.deepEqual(await post(server, '/api', publish + broken + publish), MALFORMED);
  }
  assert.equal((await server.result('history', { channel: 'kept:a' })).offset, 3);
});
