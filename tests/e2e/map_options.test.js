// The options of maps, at start-up and in a reload. tests/config checks each rule by itself.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  MapMirror, mapNamespace, numberedKeys, reload, runWithConfig, startWithMaps, writeKey, writeKeys,
} from '../support/js/index.js';

test('a server names every rule that its maps break, and does not start', async (t) => {
  const broken = {
    'map.mode': mapNamespace('a', undefined),
    'map.key_ttl': mapNamespace('b', 'persistent', { key_ttl: '1m' }),
    'map.stream_size': mapNamespace('c', 'ephemeral', { stream_size: 10 }),
    'map.meta_ttl': mapNamespace('d', 'recoverable', { meta_ttl: '30m' }),
    'map.min_page_size': mapNamespace('e', 'persistent', { min_page_size: 10, max_page_size: 5 }),
    'map.client_key': mapNamespace('f', 'persistent', { client_key: 'user_id', remove_proxy_enabled: true }),
    'map.remove_client_on_unsubscribe': { name: 'g', map: { remove_client_on_unsubscribe: true } },
    map_users_presence_channel_prefix: { name: 'h', map_users_presence_channel_prefix: 'b:' },
    slow_consumer: mapNamespace('i', 'recoverable', {}, { slow_consumer: 'latest' }),
  };
  const { status, stderr } = await runWithConfig(t, { channel: { namespaces: Object.values(broken) } });

  assert.equal(status, 1);
  for (const [key, { name }] of Object.entries(broken)) assert.ok(stderr.includes(`[${name}].${key}`), `${key}: ${stderr}`);
});

test('personal channels cannot be maps, since the server subscribes to them', async (t) => {
  const { status, stderr } = await runWithConfig(t, {
    client: { subscribe_to_user_personal_channel: { enabled: true, personal_channel_namespace: 'own' } },
    channel: { namespaces: [mapNamespace('own', 'persistent')] },
  }, ['checkconfig']);

  assert.equal(status, 1);
  assert.match(stderr, /personal_channel_namespace.*subscription_type/);
});

test('a reload can add the first map and change its options, but not its type or mode', async (t) => {
  const server = await startWithMaps(t, []);
  const become = (namespace) => reload(server, (config) => (config.channel.namespaces = [namespace]));
  const channel = 'board:a';

  assert.equal((await become(mapNamespace('board', 'recoverable'))).ok, true);
  await writeKeys(server, channel, numberedKeys(3));
  const live = await MapMirror.load(await server.connect(), channel);
  const loading = new MapMirror(await server.connect(), channel, { limit: 1 });
  await loading.step();

  for (const changed of [mapNamespace('board', 'ephemeral'), { name: 'board' }]) {
    const { ok, problems } = await become(changed);
    assert.equal(ok, false);
    assert.match(problems.join(), /cannot change while the server runs/);
  }
  assert.equal((await become(mapNamespace('board', 'recoverable', { max_page_size: 2 }))).ok, true);
  await loading.load();
  await writeKey(server, channel, 'k004', 4);

  for (const mirror of [live, loading]) await mirror.untilEquals(numberedKeys(4));
  assert.equal((await MapMirror.load(await server.connect(), channel)).results.length, 2);
});
