// Which store keeps maps, and the limit of the one in memory.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  BROKERS, JOIN_LEAVE, MapMirror, mapNamespace, onNats, onRedis, readMap, reload, scrape, startNodes, startServer,
  tryStartServer, untilMetrics, writeKey,
} from '../support/js/index.js';

const BOARD = 'board:1';
const IN_MEMORY = { map_broker: { type: 'memory' } };

const withBoard = (mode, map, options) => ({ channel: { namespaces: [mapNamespace('board', mode, map, options)] } });

test('channel.map_memory_limit refuses writes with 106, drops nothing, and can be raised by a reload', async (t) => {
  const { channel } = withBoard('persistent', { stream_size: 1 });
  const server = await startServer(t, { channel: { ...channel, map_memory_limit: 100_000 }, prometheus: { enabled: true } });
  const data = 'x'.repeat(30_000);
  const write = (key) => server.api('map_publish', { channel: BOARD, key, data });
  for (const key of ['a', 'b']) assert.equal((await write(key)).error, undefined);

  const { error } = await write('c');
  assert.equal(error.code, 106);
  assert.match(error.message, /channel.map_memory_limit/);
  assert.deepEqual(await readMap(server, BOARD), { a: data, b: data });
  assert.equal((await scrape(server)).sum('gyre_map_refused_writes_total'), 1);
  await untilMetrics(server, (metrics) => Math.round(metrics.sum('gyre_map_bytes') / 30_000), 3);

  const { applied } = await reload(server, (config) => (config.channel.map_memory_limit = 200_000));
  assert.deepEqual(applied, ['channel.map_memory_limit']);
  assert.equal((await write('c')).error, undefined);
});

for (const [name, startBroker] of BROKERS) {
  test(`${name}: with map_broker in memory, each node has its own maps, whose keys expire, and joins reach all`, async (t) => {
    const config = {
      ...(await startBroker(t)), ...IN_MEMORY, ...withBoard('recoverable', { key_ttl: '1s' }, JOIN_LEAVE),
      prometheus: { enabled: true },
    };
    const [here, there] = await startNodes(t, config, config);
    await here.logged(/each node of the cluster has maps of its own/);
    const watcher = await here.connect();
    const joined = [];
    watcher.on('push', ({ join }) => join && joined.push(join.info.user));
    const mirror = await MapMirror.load(watcher, BOARD);
    await MapMirror.load(await there.connect({ user: 'guest' }), BOARD);

    await writeKey(there, BOARD, 'elsewhere', 1);
    await writeKey(here, BOARD, 'a', 1);
    await watcher.until(() => mirror.changes.length === 2 && joined.includes('guest'));
    assert.deepEqual(mirror.changes.map(({ key, removed }) => [key, removed]), [['a', undefined], ['a', true]]);
    await untilMetrics(here, (metrics) => metrics.sum('centrifugo_map_broker_cleanup_removed_count'), 1);
  });
}

test('a node with only NATS refuses a reload that adds a map', async (t) => {
  const server = await startServer(t, await onNats(t));
  const { ok } = await reload(server, (config) => Object.assign(config, withBoard('persistent')));
  assert.equal(ok, false);
  await server.logged(/a NATS broker cannot keep maps/);
});

test('a node refuses to start beside one with another store, type or mode', async (t) => {
  const engine = await onRedis(t);
  await startServer(t, { ...engine, ...withBoard('persistent') });
  for (const [config, difference] of [
    [{ ...withBoard('persistent'), ...IN_MEMORY }, /the map store is the node's own memory here and Redis with 1 shard there/],
    [withBoard('recoverable'), /map.mode in channel.namespaces\[board\] is recoverable here and persistent there/],
    [{ channel: { namespaces: [{ name: 'board' }] } }, /subscription_type in \S+ is stream here and map there/],
  ]) {
    assert.match((await tryStartServer(t, { ...engine, ...config })).refusal, difference);
  }
});
