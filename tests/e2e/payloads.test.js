// What one client publishes, or is called, costs no other client its connection.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  DELTAS, HISTORY, JOIN_LEAVE, READABLE, RECOVERY, checkCases, openChannels, rebuild, revision,
  startProxied, startServer,
} from '../support/js/index.js';

const BINARY = Buffer.of(0x00, 0xff, 0x0a, 0x80);
const latin1 = (text) => Buffer.from(text, 'latin1');

test('a client’s payload that is not JSON is refused, and reaches nobody', async (t) => {
  const server = await startServer(t, { channel: openChannels(HISTORY) });
  const reader = await server.connect({ channels: ['news'] });
  const [protobuf, json] = [await server.connect({ format: 'protobuf' }), await server.connect()];

  for (const text of ['hello', '', ' ', '1 2', '1,"offset":9', '1}}}\n{"push":{"pub":{"data":2', '"\xff"']) {
    assert.equal(await protobuf.outcome('publish', { channel: 'news', data: latin1(text) }), 107, text);
  }
  // WebSocket checks the UTF-8 of text frames only.
  json.socket.send(latin1('{"id":9,"publish":{"channel":"news","data":"\xff"}}'), { binary: true });
  assert.equal((await json.reply(9)).error.code, 107);
  assert.equal(await json.outcome('publish', { channel: 'news' }), 107);
  await server.logged(/set publication_data_format: binary/);

  await protobuf.publish('news', 'hello');
  assert.deepEqual(await reader.nextPayloads(1), ['hello']);
  assert.equal((await server.result('history', { channel: 'news' })).offset, 1);
});

test('the publish proxy hears no such payload, and its own obeys the format', async (t) => {
  const asks = (format) => ({ publish_proxy_enabled: true, publication_data_format: format, ...HISTORY });
  const { backend, server } = await startProxied(t, { publish: { binary_encoding: true } }, {
    channel: {
      ...openChannels(asks(), { json: asks('json'), object: asks('json_object'), binary: asks('binary') }),
      max_publication_size: 100,
    },
  });
  const client = await server.connect({ format: 'protobuf' });
  assert.equal(await client.outcome('publish', { channel: 'a', data: latin1('hello') }), 107);
  assert.deepEqual(backend.calls, []);

  const results = [{ b64data: btoa('hello') }, { data: null }, { data: {} }, { data: { a: 'x'.repeat(100) } }];
  await checkCases({
    unset: ['a', [107, 'ok', 'ok', 106, 2]],
    json: ['json:a', [107, 'ok', 'ok', 106, 2]],
    json_object: ['object:a', [107, 107, 'ok', 106, 1]],
    binary: ['binary:a', ['ok', 'ok', 'ok', 106, 3]],
  }, async (channel) => {
    const outcomes = [];
    for (const result of results) {
      backend.on('publish', { result });
      outcomes.push(await client.outcome('publish', { channel, data: {} }));
    }
    return [...outcomes, (await server.result('history', { channel })).offset];
  });
  await server.logged(/in the publish proxy's result, the data is not a JSON object/);
});

test('a binary namespace carries any bytes, which a JSON subscriber cannot take', async (t) => {
  const server = await startServer(t, { channel: openChannels({ publication_data_format: 'binary' }) });
  const protobuf = await server.connect({ format: 'protobuf', channels: ['news'] });

  for (const payload of [BINARY, latin1('1,"offset":9'), latin1('1}}}\n{"push":{"pub":{"data":2')]) {
    const json = await server.connect({ channels: ['news'] });
    await protobuf.publish('news', payload);

    assert.deepEqual(await protobuf.nextPayloads(1), [payload]);
    assert.equal(await json.closed(), 3506);
    assert.deepEqual(json.pushes, []);
  }
});

test('an empty payload reaches a JSON subscription with deltas as null', async (t) => {
  const server = await startServer(t, { channel: openChannels({ ...RECOVERY, ...DELTAS, publication_data_format: 'binary' }) });
  const writer = await server.connect({ format: 'protobuf' });
  const reader = await server.connect();
  await reader.subscribe('doc', { delta: 'fossil' });

  for (const data of [revision(1), latin1(''), revision(3)]) await writer.publish('doc', data);

  const publications = (await reader.nextPushes(3)).map(({ pub }) => pub);
  assert.deepEqual(rebuild(publications, 'json'), [revision(1), null, revision(3)]);
});

test('no meta makes the API’s list of connections fail', async (t) => {
  const { backend, server } = await startProxied(t, { connect: {} });
  const describe = async (user, meta) => {
    backend.on('connect', ({ response }) => void response.end(latin1(`{"result":{"user":"${user}","meta":${meta}}}`)));
    const { client } = await (await server.open()).connect();
    return (await server.result('connections', { user })).connections[client];
  };

  assert.equal((await describe('ann', '"\xe9"')).state.b64meta, btoa('"\xe9"'));
  assert.deepEqual(await describe('bob', '['.repeat(10_000) + ']'.repeat(10_000)), {});
});

test('JSON clients are told of a client whose info is not JSON, without that info', async (t) => {
  const server = await startServer(t, { channel: openChannels({ ...RECOVERY, ...JOIN_LEAVE, ...READABLE }) });
  const json = await server.connect();
  const { epoch } = await json.subscribe('room');
  await json.nextPush();
  const b64info = BINARY.toString('base64');
  const eve = await server.connect({ format: 'protobuf', user: 'eve', claims: { b64info } });
  const info = { user: 'eve', client: eve.connection.client };

  await server.result('subscribe', { user: 'eve', channel: 'room', b64info });
  await eve.publish('room', 1);
  assert.deepEqual((await json.result('presence', { channel: 'room' })).presence[info.client], info);
  assert.deepEqual(eve.pushes.find(({ pub }) => pub).pub.info, { ...info, conn_info: BINARY, chan_info: BINARY });
  eve.destroy();

  const [{ join }, { pub }, { leave }] = await json.nextPushes(3);
  const history = await json.result('history', { channel: 'room', limit: 1 });
  const recovery = await server.recover('room', { epoch });
  for (const carrier of [join, pub, leave, history.publications[0], recovery.publications[0]]) {
    assert.deepEqual(carrier.info, info);
  }
});

test('a user or a tag that is not UTF-8 reaches Protobuf clients as valid text', async (t) => {
  const channel = openChannels({ publish_proxy_enabled: true });
  const { backend, server } = await startProxied(t, { connect: {}, publish: {} }, { channel });
  backend.on('connect', ({ response }) => void response.end(latin1('{"result":{"user":"Jos\xe9"}}')));
  backend.on('publish', ({ response }) => void response.end(latin1('{"result":{"tags":{"k\xff":"v\xff"}}}')));
  const reader = await server.connect({ format: 'protobuf', channels: ['a'] });
  const writer = await server.open();
  await writer.connect();

  await writer.publish('a', 1);

  await reader.nextPush();
  const { bytes } = reader.frames.at(-1);
  for (const text of ['Jos\ufffd', 'k\ufffd', 'v\ufffd']) assert.ok(bytes.includes(text), text);
});
