// No mirror of a map goes wrong untold, whatever Redis loses.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import {
  MapMirror, PATIENT, mapNamespace, range, readMap, removeKey, runWithConfig, startServer, until,
  untilMetrics, untilReady, writeKey, writeKeys,
} from '../support/js/index.js';
import { assertDelivers, startNode, startRedis } from '../support/js/redis/index.js';

const MODES = ['ephemeral', 'recoverable', 'persistent'];
const NAMESPACES = [
  ...MODES.map((mode) => mapNamespace(mode, mode)),
  mapNamespace('brief', 'ephemeral', { key_ttl: '300ms' }),
];

/** Its position check is too rare to hide a lost notice. */
const configOf = (redis, namespaces = NAMESPACES) => ({
  engine: redis.engine(PATIENT),
  channel: { namespaces },
  client: { channel_position_check_delay: '1h' },
  prometheus: { enabled: true },
});

async function startOnRedis(t, options) {
  const redis = await startRedis(t, options);
  return { redis, node: await startServer(t, configOf(redis)) };
}

const keyOf = (channel, name) => `centrifugo.gyre1.{${channel}}.${name}`;
const mirrorOn = async (node, channel) => MapMirror.load(await node.connect(), channel);
const manyKeys = (count) => Object.fromEntries(range(1, count).map((key) => [key, key]));
const expiredKeys = (metrics) => metrics.sum('centrifugo_map_broker_cleanup_removed_count');

/** Requires that the mirror is told, and that a load of the state then gives `values`. */
async function assertReloads(mirror, values) {
  assert.equal(await mirror.ended(), 2500, mirror.channel);
  await until(async () => (await mirror.restart().tryToLoad()) === 'ok');
  assert.deepEqual(mirror.values, values);
}

describe('maps', { concurrency: true }, () => {
  for (const [name, strike, kept] of [
    ['restarts empty', (redis) => redis.restart({ empty: true }), {}],
    ['restarts from disk', (redis) => redis.restart(), { k: 1 }],
    ['is flushed', (redis) => redis.server.call('FLUSHALL'), {}],
  ]) {
    test(`are loaded again on both nodes when Redis ${name}`, async (t) => {
      const { redis, node: a } = await startOnRedis(t);
      const b = await startServer(t, configOf(redis));
      const mirrors = [];
      for (const mode of MODES) {
        await writeKey(a, `${mode}:a`, 'k', 1);
        for (const node of [a, b]) mirrors.push(await mirrorOn(node, `${mode}:a`));
      }

      await strike(redis);
      for (const mirror of mirrors) await mirror.ended();
      for (const node of [a, b]) await untilReady(node);

      for (const { client, channel, position } of mirrors.filter((mirror) => mirror.position)) {
        const request = { channel, type: 1, phase: 1, recover: true, ...position };
        assert.equal(await client.refusal('subscribe', request), 112);
      }
      // A gap may still be on its way, which then ends this subscription too.
      for (const mirror of mirrors) {
        await until(async () => {
          if (!mirror.isLive && (await mirror.restart().tryToLoad()) !== 'ok') return false;
          await writeKey(a, mirror.channel, 'new', 2);
          await mirror.client.until(() => mirror.values.new || mirror.ending);
          return mirror.isLive;
        });
        assert.deepEqual(mirror.values, { ...kept, new: 2 });
      }
    });
  }

  test('whose entries are deleted are loaded again at the next change', async (t) => {
    const { redis, node } = await startOnRedis(t);
    for (const mode of MODES) {
      const channel = `${mode}:a`;
      await writeKey(node, channel, 'old', 1);
      const mirror = await mirrorOn(node, channel);
      await redis.server.call('DEL', keyOf(channel, 'map'));
      await writeKey(node, channel, 'new', 2);
      await assertReloads(mirror, { new: 2 });
    }
  });

  test('that are ephemeral and lost are loaded again with no change after it', async (t) => {
    const { redis, node } = await startOnRedis(t);
    const mirror = await mirrorOn(node, 'brief:a');
    await until(async () => {
      await writeKey(node, mirror.channel, 'k', 1);
      return redis.server.call('DEL', keyOf(mirror.channel, 'map'));
    });
    await assertReloads(mirror, {});
  });

  test('rebuild their order and their expiry from the entries', async (t) => {
    const { redis, node } = await startOnRedis(t);
    await writeKeys(node, 'persistent:a', manyKeys(700));
    await redis.server.call('DEL', keyOf('persistent:a', 'map-order'));
    await writeKey(node, 'persistent:a', 'new', 0);
    assert.deepEqual(await readMap(node, 'persistent:a'), { ...manyKeys(700), new: 0 });

    await writeKeys(node, 'brief:a', manyKeys(700));
    await redis.server.call('DEL', keyOf('brief:a', 'map-expiry'));
    await untilMetrics(node, expiredKeys, 700);
  });

  test('are not loaded again because a node was slow to renew its registration', async (t) => {
    const { redis, node } = await startOnRedis(t);
    const mirror = await mirrorOn(node, 'ephemeral:a');
    for (let i = 0; i < 2; ++i) await until(() => redis.server.call('DEL', 'centrifugo.gyre1.nodes'));
    await until(() => redis.server.call('EXISTS', 'centrifugo.gyre1.nodes'));
    await writeKey(node, mirror.channel, 'k', 1);
    await mirror.untilEquals({ k: 1 });
  });

  test('that the schedule has lost expire once they are read', async (t) => {
    const redis = await startRedis(t);
    const map_broker = redis.engine({ ...PATIENT, cleanup_interval: '-1s' });
    const writer = await startServer(t, { ...configOf(redis), map_broker });
    await writeKey(writer, 'brief:a', 'k', 1);
    assert.equal(await redis.server.call('DEL', keyOf('maps', 'schedule'), keyOf('maps', 'leases')), 2);

    const mirror = await mirrorOn(await startServer(t, configOf(redis)), 'brief:a');
    await mirror.untilEquals({});
  });

  test('keep their keys when the mode changes, and follow the new one', async (t) => {
    const redis = await startRedis(t);
    const start = (modes) => startServer(t, configOf(redis, Object.entries(modes).map(
      ([name, [mode, map]]) => mapNamespace(name, mode, map))));
    const before = await start({ aa: ['persistent'], bb: ['ephemeral'], cc: ['persistent'] });
    for (const channel of ['aa:1', 'bb:1']) await writeKeys(before, channel, { x: 1, y: 2 });
    const { epoch } = await writeKey(before, 'cc:1', 'x', 1);
    await before.stop();

    const after = await start({
      aa: ['recoverable', { key_ttl: '300ms' }], bb: ['persistent'], cc: ['ephemeral'],
    });
    await (await mirrorOn(after, 'aa:1')).untilEquals({});
    assert.deepEqual((await mirrorOn(after, 'bb:1')).values, { x: 1, y: 2 });
    assert.equal(await redis.server.call('EXISTS', keyOf('bb:1', 'map-expiry')), 0);
    await writeKey(after, 'cc:1', 'y', 2);
    await after.stop();

    // The stream lacks the change that was made meanwhile, so no client may continue in it.
    const again = await start({ cc: ['persistent'] });
    assert.notEqual((await again.result('map_read_state', { channel: 'cc:1' })).epoch, epoch);
    assert.deepEqual(await readMap(again, 'cc:1'), { x: 1, y: 2 });
  });

  test('are not evicted from a full Redis, which refuses writes but not removals', async (t) => {
    const { redis, node } = await startOnRedis(t, { settings: ['maxmemory-policy volatile-lru'] });
    for (const mode of MODES) await writeKeys(node, `${mode}:a`, { a: 1, b: 2 });
    await writeKeys(node, 'brief:a', { a: 1, b: 2 });
    await redis.server.call('CONFIG', 'SET', 'maxmemory', 1);

    for (const mode of MODES) {
      const channel = `${mode}:a`;
      assert.equal((await node.api('map_publish', { channel, key: 'c', data: 3 })).error.code, 100);
      await removeKey(node, channel, 'a');
      assert.deepEqual(await readMap(node, channel), { b: 2 });
    }
    await untilMetrics(node, expiredKeys, 2);
  });

  test('refuse a Redis that may evict any key', async (t) => {
    const { redis, node } = await startOnRedis(t);
    await redis.server.call('CONFIG', 'SET', 'maxmemory-policy', 'allkeys-lru');
    await redis.server.call('CONFIG', 'SET', 'maxmemory', '1gb');

    await until(async () => (await node.api('map_publish', { channel: 'brief:a', key: 'k', data: 1 })).error);
    await node.logged(/the map would lose keys.*allkeys-lru/);
    const { status, stderr } = await runWithConfig(t, configOf(redis));
    assert.equal(status, 1);
    assert.match(stderr, /maps would lose keys.*allkeys-lru/);
  });

  test('cost a node without them neither calls nor rights', async (t) => {
    const settings = ['slowlog-log-slower-than 0', 'slowlog-max-len 100000'];
    const redis = await startRedis(t, { settings });
    const node = await startNode(t, redis.engine(PATIENT));
    await assertDelivers(node, node);
    const commands = JSON.stringify(await redis.server.call('SLOWLOG', 'GET', 100_000));
    assert.match(commands, /\}\.top/);
    assert.doesNotMatch(commands, /\{maps\}|\}\.map|flush-mark/);

    await redis.server.call('ACL', 'SETUSER', 'few', 'on', '>password', '~*', '&*', '+@all', '-unlink');
    const engine = redis.engine({ ...PATIENT, user: 'few', password: 'password' });
    const { status, stderr } = await runWithConfig(t, { ...configOf(redis), engine });
    assert.equal(status, 1);
    assert.match(stderr, /cannot run Gyre's scripts/);
    await startServer(t, { engine });
  });

  test('count and log a cleanup that fails, and then go on', async (t) => {
    const { redis, node } = await startOnRedis(t);
    await redis.server.call('SET', keyOf('maps', 'schedule'), 'not a sorted set');
    await writeKey(node, 'brief:a', 'k', 1);
    const hasFailed = (metrics) => metrics.sum('centrifugo_map_broker_cleanup_errors_count') > 0;
    await untilMetrics(node, hasFailed, true);
    await node.logged(/expired keys of maps could not be removed.*WRONGTYPE/);

    await redis.server.call('DEL', keyOf('maps', 'schedule'));
    await untilMetrics(node, expiredKeys, 1);
  });
});
