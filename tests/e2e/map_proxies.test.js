// The backend's part in maps: the subscribe proxy, and those of writes and removals.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  CALL_FAILED, FORMATS, MapMirror, PHASE, checkCases, mapNamespace, numberedKeys, readMap, revision,
  startBackend, startProxied, startWithMaps, verbatim, writeKey, writeKeys,
} from '../support/js/index.js';

const PROXIED = { publish_proxy_enabled: true, remove_proxy_enabled: true };
const channel = 'board:a';

const start = (t, { map, options, client } = {}) =>
  startProxied(t, { subscribe: {}, map_publish: { include_connection_meta: true }, map_remove: {} }, {
    channel: { namespaces: [mapNamespace('board', 'persistent', { ...PROXIED, ...map }, options)] },
    client: { ...client },
  });

const change = (client, fields) => client.call('publish', { channel, type: 1, key: 'k', ...fields });

test('the subscribe proxy is asked once for a load, and again when the client comes back', async (t) => {
  const { server, backend } = await start(t, { options: { subscribe_proxy_enabled: true } });
  await writeKeys(server, channel, numberedKeys(5));
  backend.on('subscribe', { result: { data: 'never sent' } });

  const mirror = await MapMirror.load(await server.connect(), channel, { limit: 2, data: { a: 1 } });
  assert.deepEqual(mirror.values, numberedKeys(5));
  assert.equal(mirror.results.at(-1).data, undefined);
  assert.deepEqual(backend.seen('data'), [{ a: 1 }]);

  await mirror.unsubscribe();
  backend.on('subscribe', { error: { code: 1000 } });
  assert.equal(await mirror.resume().tryToLoad(), 1000);
  assert.equal(await mirror.restart().tryToLoad(), 1000);
});

test('a request that comes while the proxy decides gets 113, and the load goes on', async (t) => {
  const { server, backend } = await start(t, { options: { subscribe_proxy_enabled: true }, client: { concurrency: 8 } });
  await writeKeys(server, channel, numberedKeys(2));
  const mirror = new MapMirror(await server.connect(), channel);
  const loaded = mirror.load();
  const call = await backend.nextCall();

  const { error } = await mirror.client.call('subscribe', { channel, type: 1, phase: PHASE.state, cursor: 'k001' });
  call.answer({ result: {} });

  assert.deepEqual([error.code, error.temporary], [113, true]);
  await loaded;
  assert.deepEqual(mirror.values, numberedKeys(2));
});

for (const format of FORMATS) {
  test(`${format}: what a proxy approves is done, and answered with success`, async (t) => {
    const { server, backend } = await start(t);
    const client = await server.connect({ format, claims: { meta: { plan: 'pro' } } });
    const asked = { client: client.connection.client, transport: 'websocket', protocol: format, encoding: 'json', user: 'ann', channel, key: 'k' };

    for (const answer of [{}, { result: {} }]) {
      backend.otherwise(answer);
      assert.deepEqual((await change(client, { data: { x: 1 } })).publish, {});
      assert.deepEqual(backend.lastCall.body, { ...asked, data: { x: 1 }, meta: { plan: 'pro' } });
      assert.deepEqual(await readMap(server, channel), { k: { x: 1 } });

      assert.deepEqual((await change(client, { removed: true, data: 'ignored' })).publish, {});
      assert.deepEqual([backend.lastCall.event, backend.lastCall.body], ['map_remove', asked]);
      assert.deepEqual(await readMap(server, channel), {});
    }
  });
}

test("a proxy's result amends the change", async (t) => {
  const { server, backend } = await start(t, { options: { publication_data_format: 'json' } });
  const mirror = await MapMirror.load(await server.connect(), channel);
  const outcome = async (result, fields = { data: 'own' }) => {
    backend.otherwise({ result });
    const { error } = await change(mirror.client, fields);
    const { key, data, tags } = mirror.changes.pop() ?? {};
    return error?.code ?? (key ? [key, data, tags].filter(Boolean) : 'suppressed');
  };
  const tags = { team: 'a' };
  const removal = { removed: true };

  await checkCases({
    'key and tags': [{ key: 'chosen', tags }, ['chosen', 'own', tags]],
    'a key where the client has none': [{ key: 'given' }, { key: '', data: 1 }, ['given', 1]],
    'no key at all': [{}, { key: '', data: 1 }, 107],
    'a key that is too long': [{ key: 'k'.repeat(1025) }, 107],
    'data before b64data': [{ data: 'json', b64data: btoa('"b64"') }, ['k', 'json']],
    'b64data': [{ b64data: btoa('"b64"') }, ['k', 'b64']],
    'data of the wrong format': [{ b64data: btoa('{') }, 107],
    'what is ignored': [{ score: 1, stream_data: 2, b64stream_data: btoa('3') }, ['k', 'own']],
    'if_new': [{ key_mode: 'if_new' }, 'suppressed'],
    'if_exists': [{ key: 'absent', key_mode: 'if_exists' }, 'suppressed'],
    'an unknown key_mode': [{ key_mode: 'sometimes' }, ['k', 'own']],
    'a version': [{ version: 2, idempotency_key: 'once' }, ['k', 'own']],
    'an older one': [{ version: 1 }, 'suppressed'],
    'one of another epoch': [{ version: 1, version_epoch: 'b' }, ['k', 'own']],
    'the idempotency key again': [{ idempotency_key: 'once' }, 'suppressed'],
    'the same in a removal': [{ idempotency_key: 'once' }, removal, 'suppressed'],
    "a removal with the entry's tags": [{ key: 'chosen' }, removal, ['chosen', tags]],
    'a removal with its own': [{ tags: { team: 'b' } }, removal, ['k', { team: 'b' }]],
  }, outcome);
});

test('a proxy alone decides, and its refusal changes nothing', async (t) => {
  const map = { allow_publish_for_client: true, allow_remove_for_client: true };
  const { server, backend } = await start(t, { map });
  await writeKey(server, channel, 'k', 'kept');

  for (const fields of [{ data: 1 }, { removed: true }]) {
    const client = await server.connect({ claims: { caps: [{ channels: [channel], allow: ['pub'] }] } });
    backend.otherwise({ error: { code: 1000, message: 'no' } });
    assert.deepEqual((await change(client, fields)).error, { code: 1000, message: 'no' });
    backend.otherwise(verbatim(500, ''));
    assert.deepEqual((await change(client, fields)).error, CALL_FAILED);
    backend.otherwise({ disconnect: { code: 4501, reason: 'out' } });
    assert.equal(await client.outcome('publish', { channel, type: 1, key: 'k', ...fields }), 4501);
  }
  assert.deepEqual(await readMap(server, channel), { k: 'kept' });
});

test('a named proxy gets the calls, and delta_publish applies to what it approves', async (t) => {
  const backend = (await startBackend(t)).otherwise({});
  const map = { publish_proxy_enabled: true, publish_proxy_name: 'writes' };
  const options = { allowed_delta_types: ['fossil'], delta_publish: true };
  const server = await startWithMaps(t, [mapNamespace('board', 'persistent', map, options)], {
    proxies: [backend.proxy('writes', { name: 'writes' })],
  });
  const mirror = await MapMirror.load(await server.connect(), channel, { delta: 'fossil' });

  for (const n of [1, 2]) await change(mirror.client, { data: revision(n) });

  assert.deepEqual([mirror.values, mirror.changes[1].delta], [{ k: revision(2) }, true]);
  assert.equal((await change(mirror.client, { removed: true })).error.code, 103);
  assert.deepEqual(backend.paths, ['/writes', '/writes']);
});

test('binary data goes to the proxy as b64data, and a status can become an error', async (t) => {
  const http = { status_to_code_transforms: [{ status_code: 409, to_error: { code: 1409, message: 'taken' } }] };
  const { server, backend } = await startProxied(t, { map_publish: { binary_encoding: true, http }, map_remove: { http } }, {
    channel: { namespaces: [mapNamespace('board', 'persistent', PROXIED, { publication_data_format: 'binary' })] },
  });
  backend.otherwise(verbatim(409, ''));
  const client = await server.connect({ format: 'protobuf' });

  for (const fields of [{ data: Buffer.from([0, 255]) }, { removed: true }]) {
    assert.deepEqual((await change(client, fields)).error, { code: 1409, message: 'taken' });
  }
  assert.deepEqual(backend.seen('b64data'), ['AP8=', undefined]);
});

test('a write that is approved after its subscription has ended does not bring the key back', async (t) => {
  const { server, backend } = await start(t, { map: { remove_client_on_unsubscribe: true }, client: { concurrency: 8 } });
  const mirror = await MapMirror.load(await server.connect(), channel);
  const { client } = mirror;
  const written = change(client, { data: 1 });
  const call = await backend.nextCall();

  await mirror.unsubscribe();
  call.answer({ result: { key: client.connection.client } });

  assert.deepEqual((await written).publish, {});
  assert.deepEqual(await readMap(server, channel), {});
});
