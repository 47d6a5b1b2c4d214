// The server API's methods that write to channels and read them.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { HISTORY, OPEN, errorOf, startServer, until } from '../support/js/index.js';

const config = {
  channel: {
    without_namespace: OPEN,
    namespaces: [
      { name: 'kept', ...OPEN, history_size: 3, history_ttl: '1h' },
      { name: 'room', ...OPEN, presence: true },
      { name: 'doc', ...OPEN, ...HISTORY, presence: true, allow_wildcards: true },
      { name: 'strict', publication_data_format: 'json_object', channel_regex: '^[0-9]+$' },
    ],
  },
};

const BINARY = Buffer.from([0xff, 0, 1]);

const rawAnswer = (server, method, params, encoding = 'utf8') =>
  server.post(`/api/${method}`, Buffer.from(JSON.stringify(params), encoding));

test('publish passes a payload on byte for byte', async (t) => {
  const server = await startServer(t, config);
  const client = await server.connect({ channels: ['a'] });

  const huge = '123456789012345678901234567890';
  for (const data of [huge, `{"z": ${huge}, "a":"\\u00e9<"}`, 'null']) {
    assert.deepEqual(await server.result('publish', `{"channel":"a","data": ${data} }`), {});
    await client.nextPush();
    assert.ok(client.frames.at(-1).bytes.includes(`"data":${data}}`));
  }
});

test('b64data replaces data, and may hold any bytes', async (t) => {
  const server = await startServer(t, config);
  const binary = await server.connect({ format: 'protobuf', channels: ['a'] });
  const json = await server.connect({ channels: ['a'] });

  await server.publish('a', 'used', { b64data: '' });
  await server.publish('a', 'unused', { b64data: BINARY.toString('base64') });
  await server.result('broadcast', { channels: ['a'], b64data: `${BINARY.toString('base64')}\n` });

  assert.deepEqual(await binary.nextPayloads(3), ['used', BINARY, BINARY]);
  assert.equal(await json.closed(), 3506);
});

test('JSON that is not UTF-8 is refused before it costs a client its connection', async (t) => {
  const server = await startServer(t, config);
  const client = await server.connect({ channels: ['a'] });

  for (const [method, params] of [
    ['publish', { channel: 'a', data: 'café' }],
    ['broadcast', { channels: ['a'], data: 'café' }],
    ['subscribe', { user: 'ann', channel: 'b', data: 'café' }],
    ['subscribe', { user: 'ann', channel: 'b', info: 'café' }],
    ['refresh', { user: 'ann', info: 'café' }],
  ]) {
    const { body } = await rawAnswer(server, method, params, 'latin1');
    assert.equal(JSON.parse(body).error?.code, 107, method);
  }
  await server.publish('a', 'café');
  assert.deepEqual(await client.nextPayloads(1), ['café']);
  await server.logged(/not UTF-8/);
});

test('publish checks the namespace and the payload, and nothing else of a name', async (t) => {
  const server = await startServer(t, config);

  for (const [code, params] of [
    [107, { data: 1 }],
    [107, { channel: 'a' }],
    [107, { channel: 'x:a', b64data: 'MQ' }],
    [102, { channel: 'x:a' }],
    [107, { channel: 'strict:1', data: [] }],
    [undefined, { channel: `$strict:é#${'a'.repeat(300)}`, data: {} }],
  ]) {
    assert.equal(await errorOf(server, 'publish', params), code, JSON.stringify(params));
  }
});

test('publish returns the position, and can be skipped, repeated and versioned', async (t) => {
  const server = await startServer(t, config);
  const client = await server.connect({ channels: ['kept:a'] });
  const { epoch } = await server.result('history', { channel: 'kept:a' });

  for (const [data, params, offset] of [
    ['first', { idempotency_key: 'k' }, 1],
    ['unkept', { skip_history: true }],
    ['v5', { version: 5, version_epoch: 'x' }, 2],
    ['repeated', { idempotency_key: 'k' }, 1],
    ['stale', { version: 5, version_epoch: 'x' }, 2],
    ['restarted', { version: 1, version_epoch: 'y' }, 3],
  ]) {
    assert.deepEqual(await server.publish('kept:a', data, params), offset ? { offset, epoch } : {});
  }
  assert.deepEqual(await client.nextPayloads(4), ['first', 'unkept', 'v5', 'restarted']);
});

test('broadcast treats each channel by itself', async (t) => {
  const server = await startServer(t, config);
  const client = await server.connect({ channels: ['a'] });
  const channels = ['a', 'x:a', '', 'kept:a', 'strict:1', 'a'];
  const tags = { kind: 'news' };

  const { responses } = await server.result('broadcast', { channels, b64data: 'Nw==', tags });

  const { publications, epoch } = await server.result('history', { channel: 'kept:a', limit: 1 });
  assert.deepEqual(
    responses.map(({ result, error }) => result ?? error.code),
    [{}, 102, 107, { offset: 1, epoch }, 107, {}],
  );
  assert.deepEqual(publications, [{ data: 7, offset: 1, tags }]);
  const push = { channel: 'a', pub: { data: 7, tags } };
  assert.deepEqual(await client.nextPushes(2), [push, push]);

  assert.equal(await errorOf(server, 'broadcast', { channels: [], data: 1 }), 107);
  assert.equal(await errorOf(server, 'broadcast', { channels, b64data: '!' }), 107);
});

test('exclude_client may be as long as a connection id, and no client sees it', async (t) => {
  const server = await startServer(t, config);
  const client = await server.connect({ channels: ['a'] });
  const params = (length) => ({ channel: 'a', channels: ['a'], data: length, exclude_client: 'x'.repeat(length) });

  for (const method of ['publish', 'broadcast']) {
    const { error } = await server.api(method, params(37));
    assert.equal(error.code, 107);
    assert.match(error.message, /exclude_client is longer than a connection id/);
    await server.result(method, params(36));
    assert.deepEqual(await client.nextPush(), { channel: 'a', pub: { data: 36 } });
  }
});

test('a pattern is not a channel, in a namespace that has patterns', async (t) => {
  const server = await startServer(t, config);
  const message = 'bad request: with allow_wildcards, a name that ends in * is a pattern and not a channel';
  const refusal = { error: { code: 107, message } };

  for (const method of ['publish', 'history', 'history_remove', 'presence', 'presence_stats']) {
    assert.deepEqual(await server.api(method, { channel: 'doc:a*', data: 1 }), refusal, method);
    await server.result(method, { channel: 'doc:*a', data: 1 });
  }
  assert.deepEqual(await server.result('broadcast', { channels: ['doc:*', 'room:*'], data: 1 }), {
    responses: [refusal, { result: {} }],
  });
});

test('subscribe and unsubscribe take a pattern, and channels lists it', async (t) => {
  const server = await startServer(t, config);
  const client = await server.connect();
  const order = { user: 'ann', channel: 'doc:a*' };

  await server.result('subscribe', order);
  assert.equal((await client.nextPush()).channel, 'doc:a*');
  await server.publish('doc:ab', 1);
  assert.deepEqual(await client.nextPayloads(1), [1]);
  assert.deepEqual(await server.result('channels'), { channels: { 'doc:a*': { num_clients: 1 } } });

  await server.result('unsubscribe', order);
  assert.deepEqual(await server.result('channels'), { channels: {} });
});

test('a broadcast larger than the mailboxes arrives whole', async (t) => {
  const server = await startServer(t, { ...config, client: { queue_max_size: 16 << 20 } });
  const client = await server.connect({ channels: ['a', 'b', 'c'] });
  const channels = Array.from({ length: 600 }, (_, i) => 'abc'[i % 3]);

  const { responses } = await server.result('broadcast', { channels, data: 'x'.repeat(8000) });

  assert.deepEqual(responses, Array(600).fill({ result: {} }));
  const pushes = await client.nextPushes(600);
  assert.deepEqual(pushes.map((push) => push.channel).sort(), channels.sort());
});

test('history pages through what is kept, in both directions', async (t) => {
  const server = await startServer(t, { ...config, client: { history_max_publication_limit: 1 } });
  await server.publishAll('kept:a', [1, 2, 3, 4]);
  const { epoch } = await server.publish('kept:a', 5);

  for (const [query, offsets] of [
    [{}, []],
    [{ limit: -1 }, [3, 4, 5]],
    [{ limit: 2 }, [3, 4]],
    [{ limit: 2, reverse: true }, [5, 4]],
    [{ limit: -1, since: { offset: 3, epoch } }, [4, 5]],
    [{ limit: -1, since: { offset: 1 } }, [3, 4, 5]],
    [{ limit: -1, since: { offset: 5 } }, []],
    [{ limit: -1, since: { offset: 5 }, reverse: true }, [4, 3]],
  ]) {
    assert.deepEqual(await server.result('history', { channel: 'kept:a', ...query }), {
      publications: offsets.map((offset) => ({ data: offset, offset })),
      epoch,
      offset: 5,
    });
  }

  const query = { channel: 'kept:a', limit: 1 };
  assert.equal(await errorOf(server, 'history', { ...query, since: { epoch: 'gone' } }), 112);
  assert.equal(await errorOf(server, 'history', { ...query, since: {}, reverse: true }), 100);
});

test('history names the publisher, and writes payloads compact and inert', async (t) => {
  const server = await startServer(t, config);
  const client = await server.connect({ claims: { info: { name: 'Ann' } } });
  await client.publish('kept:a', 1);
  const { epoch } = await server.result('publish', '{"channel":"kept:a","data":[ "<b> ",\n1.0 ]}');

  const info = { user: 'ann', client: client.connection.client, conn_info: { name: 'Ann' } };
  const publications = [
    JSON.stringify({ data: 1, info, offset: 1 }),
    '{"data":["\\u003cb\\u003e ",1.0],"offset":2}',
  ];
  assert.equal(
    (await rawAnswer(server, 'history', { channel: 'kept:a', limit: 2 })).body,
    `{"result":{"publications":[${publications}],"epoch":"${epoch}","offset":2}}`,
  );
});

test('a payload or an info that is not JSON is read back in base64', async (t) => {
  const server = await startServer(t, config);
  const bytes = BINARY.toString('base64');
  const { epoch } = await server.publish('kept:a', undefined, { b64data: bytes });
  const writer = await server.connect({ format: 'protobuf', claims: { b64info: bytes } });
  await server.result('subscribe', { user: 'ann', channel: 'room:a', b64info: btoa('text') });
  await writer.publish('kept:a', 2);
  const info = { user: 'ann', client: writer.connection.client, b64conn_info: bytes };

  const history = { channel: 'kept:a', limit: 2 };
  const publications = [{ b64data: bytes, offset: 1 }, { data: 2, info, offset: 2 }];
  const page = { publications, epoch, offset: 2 };
  assert.deepEqual(await server.result('history', history), page);
  assert.deepEqual(await server.api('batch', { commands: [{ history }] }), { replies: [{ history: page }] });
  assert.deepEqual(await server.result('presence', { channel: 'room:a' }), {
    presence: { [info.client]: { ...info, b64chan_info: btoa('text') } },
  });
});

test('history_remove drops the publications and keeps the position', async (t) => {
  const server = await startServer(t, config);
  const position = await server.publish('kept:a', 1);

  assert.deepEqual(await server.result('history_remove', { channel: 'kept:a' }), {});
  assert.deepEqual(await server.result('history', { channel: 'kept:a', limit: -1 }), {
    publications: [],
    ...position,
  });
});

test('presence lists connections, and presence_stats counts them and their users', async (t) => {
  const server = await startServer(t, config);
  const channel = 'room:a';
  assert.deepEqual(await server.result('presence', { channel }), { presence: {} });
  assert.deepEqual(await server.result('presence_stats', { channel }), {
    num_clients: 0,
    num_users: 0,
  });

  const presence = {};
  for (const user of ['ann', 'ann', '']) {
    const claims = { info: 'mine', subs: { [channel]: { info: 'here' } } };
    const { client } = (await server.connect({ user, claims })).connection;
    presence[client] = { user, client, conn_info: 'mine', chan_info: 'here' };
  }
  assert.deepEqual(await server.result('presence', { channel }), { presence });
  assert.deepEqual(await server.result('presence_stats', { channel }), {
    num_clients: 3,
    num_users: 2,
  });
});

test('history and presence need a channel whose namespace has them', async (t) => {
  const server = await startServer(t, config);

  for (const method of ['history', 'history_remove', 'presence', 'presence_stats']) {
    const codes = ['', 'x:a', 'a'].map((channel) => errorOf(server, method, { channel }));
    assert.deepEqual(await Promise.all(codes), [107, 102, 108], method);
  }
});

test('channels and info count what all the loops hold', async (t) => {
  const server = await startServer(t, { ...config, node: { name: 'first', threads: 4 } });
  const odd = 'a"\n/';
  await server.connect({ channels: ['room:1', 'room:2'] });
  await server.connect({ channels: ['room:1'] });
  const bob = await server.connect({ user: 'bob', channels: ['room:1', odd] });
  await server.publish('kept:unheard', 1);

  const matching = async (pattern) => (await server.result('channels', { pattern })).channels;
  const rooms = { 'room:1': { num_clients: 3 }, 'room:2': { num_clients: 1 } };
  assert.deepEqual(await matching(), { ...rooms, [odd]: { num_clients: 1 } });
  assert.deepEqual(await matching('{hall,room}:[0-9]'), rooms);
  assert.deepEqual(await matching('room'), {});
  assert.equal(await errorOf(server, 'channels', { pattern: '[' }), 100);

  const counts = (n) => [n.num_clients, n.num_users, n.num_channels, n.num_subs];
  const before = await server.nodeInfo();
  assert.equal(before.name, 'first');
  assert.match(before.version, /^\d+\.\d+\.\d+/);
  assert.ok(before.uid);
  assert.deepEqual(counts(before), [3, 2, 3, 5]);

  bob.destroy();
  await until(async () => counts(await server.nodeInfo()).join() === '2,1,2,3');
  assert.deepEqual(Object.keys(await matching()), Object.keys(rooms));
});

test('rpc has no methods', async (t) => {
  const server = await startServer(t);

  assert.equal(await errorOf(server, 'rpc', {}), 107);
  assert.equal(await errorOf(server, 'rpc', { method: 'ping', params: {} }), 104);
});
