// Clients that write to a map, and remove from it.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  FORMATS, MapMirror, OPEN, checkCases, inEachMode, mapNamespace, range, readMap, startWithMaps, token,
  until, writeKey,
} from '../support/js/index.js';

const ANYONE = { allow_publish_for_client: true, allow_remove_for_client: true };
const CURSORS = { allow_publish_for_subscriber: true, client_key: 'client_id', remove_client_on_unsubscribe: true };

const write = (client, channel, fields) => client.outcome('publish', { channel, type: 1, key: 'k', data: 1, ...fields });
const remove = (client, channel, fields) => write(client, channel, { data: undefined, removed: true, ...fields });

for (const format of FORMATS) {
  test(`${format}: an entry has its writer's info, and a writer may change any key`, async (t) => {
    const server = await startWithMaps(t, inEachMode(ANYONE));
    const channel = 'persistent:a';
    const ann = await server.connect({ format, claims: { info: { name: 'Ann' } } });
    const bob = await server.connect({ format, user: 'bob' });
    const mirror = await MapMirror.load(ann, channel, { token: token({ channel, info: { seat: 1 } }) });

    assert.deepEqual(await ann.result('publish', { channel, type: 1, key: 'k', data: { x: 1 } }), {});
    assert.equal(mirror.changes.length, 1, 'its own change comes before the reply');
    const { entries } = await MapMirror.load(bob, channel);
    assert.deepEqual(entries.get('k').info, {
      user: 'ann', client: ann.connection.client, conn_info: { name: 'Ann' }, chan_info: { seat: 1 },
    });

    assert.equal(await remove(bob, channel, { data: 'ignored' }), 'ok');
    assert.equal(await remove(bob, channel), 'ok', 'a suppressed removal');
    await mirror.untilEquals({});
    assert.deepEqual(mirror.changes[1], { key: 'k', removed: true, offset: 2 });
  });
}

test("a writer's info that is not JSON is left out for JSON clients, in pages and pushes", async (t) => {
  const server = await startWithMaps(t, inEachMode(ANYONE));
  const channel = 'persistent:a';
  const writer = await server.connect({ format: 'protobuf', claims: { b64info: btoa('{') } });
  const live = await MapMirror.load(await server.connect(), channel);

  assert.equal(await write(writer, channel), 'ok');

  await live.untilEquals({ k: 1 });
  for (const { entries } of [live, await MapMirror.load(await server.connect(), channel)]) {
    assert.deepEqual(entries.get('k').info, { user: 'ann', client: writer.connection.client });
  }
});

test('writing and removing each have their own options', async (t) => {
  const open = { allow_subscribe_for_anonymous: true };
  const allowing = (name, ...options) =>
    mapNamespace(name, 'ephemeral', Object.fromEntries(options.map((option) => [`allow_${option}`, true])), open);
  const server = await startWithMaps(t, [
    mapNamespace('streams', 'ephemeral', {}, { ...open, ...OPEN, allow_publish_for_anonymous: true }),
    allowing('write', 'publish_for_client'),
    allowing('remove', 'remove_for_client'),
    allowing('members', 'publish_for_subscriber', 'remove_for_subscriber'),
    allowing('guests-write', 'publish_for_client', 'remove_for_client', 'publish_for_anonymous'),
    allowing('guests-remove', 'publish_for_subscriber', 'remove_for_subscriber', 'remove_for_anonymous'),
    allowing('only-guests', 'publish_for_anonymous', 'remove_for_anonymous'),
  ]);
  const outcomes = async (name, user, isSubscribed) => {
    const client = await server.connect({ user });
    if (isSubscribed) await MapMirror.load(client, `${name}:a`);
    return [await write(client, `${name}:a`), await remove(client, `${name}:a`)];
  };

  await checkCases({
    'the options of streams': ['streams', 'ann', true, [103, 103]],
    'publish_for_client': ['write', 'ann', false, ['ok', 103]],
    'remove_for_client': ['remove', 'ann', false, [103, 'ok']],
    'a subscriber': ['members', 'ann', true, ['ok', 'ok']],
    'no subscriber': ['members', 'ann', false, [103, 103]],
    'an anonymous subscriber': ['members', '', true, [103, 103]],
    'publish_for_anonymous': ['guests-write', '', false, ['ok', 103]],
    'remove_for_anonymous': ['guests-remove', '', true, [103, 'ok']],
    'those alone': ['only-guests', '', true, [103, 103]],
  }, outcomes);
});

test('client.insecure allows both', async (t) => {
  const server = await startWithMaps(t, inEachMode(), { client: { insecure: true } });
  const client = await server.connect({ user: '' });
  assert.deepEqual([await write(client, 'ephemeral:a'), await remove(client, 'ephemeral:a')], ['ok', 'ok']);
});

test('a write is checked in order: channel, data, permission, key, type', async (t) => {
  const server = await startWithMaps(t, [
    mapNamespace('open', 'ephemeral', ANYONE, { channel_regex: '^[a-z]+$' }),
    mapNamespace('objects', 'ephemeral', { allow_remove_for_client: true }, { publication_data_format: 'json_object' }),
    { name: 'stream', map: ANYONE },
  ]);
  const attempt = async (channel, fields) => write(await server.connect({ format: 'protobuf' }), channel, fields);

  await checkCases({
    'no channel': ['', {}, 3501],
    'an unknown namespace': ['nowhere:a', {}, 102],
    'a bad name': ['open:1', {}, 107],
    'data of the wrong format': ['objects:a', {}, 107],
    'no data, where there is a format': ['objects:a', { data: undefined }, 107],
    'data that fits, without permission': ['objects:a', { data: {}, key: '' }, 103],
    'a removal, which needs no data': ['objects:a', { data: undefined, removed: true }, 'ok'],
    'data that is not JSON': ['open:a', { data: Buffer.from('{') }, 107],
    'no data': ['open:a', { data: undefined }, 'ok'],
    'no key': ['open:a', { key: '' }, 107],
    'no key in a removal': ['open:a', { key: '', removed: true }, 107],
    'no key in a stream': ['stream:a', { key: '' }, 107],
    'a stream': ['stream:a', {}, 100],
  }, attempt);
});

test('client_key replaces the key, in removals too', async (t) => {
  const guests = { ...ANYONE, allow_publish_for_anonymous: true, allow_remove_for_anonymous: true };
  const server = await startWithMaps(t, ['client_id', 'user_id'].map((client_key) =>
    mapNamespace(client_key, 'ephemeral', { ...guests, client_key })));
  const ann = await server.connect();
  const guest = await server.connect({ user: '' });

  for (const [channel, own] of [['client_id:a', ann.connection.client], ['user_id:a', 'ann']]) {
    await writeKey(server, channel, 'k', 'kept');
    assert.equal(await write(ann, channel, { key: '' }), 'ok');
    assert.equal(await write(ann, channel, { data: 2 }), 'ok');
    assert.deepEqual(await readMap(server, channel), { k: 'kept', [own]: 2 });
    assert.equal(await remove(ann, channel), 'ok');
    assert.deepEqual(await readMap(server, channel), { k: 'kept' });
  }
  assert.equal(await write(guest, 'client_id:a'), 'ok');
  assert.deepEqual([await write(guest, 'user_id:a'), await remove(guest, 'user_id:a')], [103, 103]);
});

test('remove_client_on_unsubscribe removes the key however the subscription ends', async (t) => {
  const server = await startWithMaps(t, inEachMode(CURSORS));
  const channel = 'recoverable:a';
  const watcher = await MapMirror.load(await server.connect({ user: 'watcher' }), channel);
  const endings = [
    (mirror) => mirror.unsubscribe(),
    ({ client }) => client.destroy(),
    () => server.result('unsubscribe', { channel, user: 'ann' }),
    () => server.result('revoke_token', { uid: 'lost' }),
    () => server.result('disconnect', { user: 'ann' }),
  ];

  for (const [n, end] of endings.entries()) {
    const client = await server.connect();
    const mirror = await MapMirror.load(client, channel, { token: token({ channel, jti: n === 3 ? 'lost' : 'kept' }) });
    assert.equal(await write(client, channel), 'ok');
    await watcher.untilEquals({ [client.connection.client]: 1 });
    await end(mirror);
    await watcher.untilEquals({});
  }
  assert.equal(watcher.changes.length, 2 * endings.length);
});

for (const concurrency of [0, 8]) {
  test(`4 threads, concurrency ${concurrency}: no key stays of a client that writes as it leaves`, async (t) => {
    const server = await startWithMaps(t, inEachMode(CURSORS), { node: { threads: 4 }, client: { concurrency } });
    const channel = 'ephemeral:a';
    const watcher = await MapMirror.load(await server.connect(), channel);
    const clients = await server.connectMany(12);
    const writes = range(1, 5).map((n) => ({ id: 100 + n, publish: { channel, type: 1, data: n } }));

    await Promise.all(clients.map(async (client, i) => {
      await MapMirror.load(client, channel);
      assert.equal(await write(client, channel), 'ok');
      if (i % 3 === 0) {
        client.send(...writes, { id: 200, unsubscribe: { channel } });
        await Promise.all([...writes, { id: 200 }].map(({ id }) => client.reply(id)));
      } else {
        client.send(...writes);
        i % 3 === 1 ? client.destroy() : client.socket.close();
      }
    }));

    await server.untilSubscribers(channel, 1);
    await until(async () => Object.keys(await readMap(server, channel)).length === 0);
    await writeKey(server, channel, 'marker', 0);
    await watcher.untilEquals({ marker: 0 });
  });
}
