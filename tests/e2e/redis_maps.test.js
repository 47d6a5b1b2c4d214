// Maps that two nodes share through Redis.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import {
  MAP_TYPES, MapMirror, PATIENT, crash, mapNamespace, range, readMap, removeKey, scrape,
  startServer, until, untilMetrics, writeKey, writeKeys,
} from '../support/js/index.js';
import { startNats } from '../support/js/nats.js';
import {
  LEAST_RIGHTS, SERVICES, TOPOLOGIES, assertNothingDenied, startCluster, startManaged, startRedis,
} from '../support/js/redis/index.js';

const MODES = ['ephemeral', 'recoverable', 'persistent'];
const BRIEF = { key_ttl: '300ms' };
const presenceMap = (name, subscription_type) =>
  mapNamespace(name, 'recoverable', { key_ttl: '3s' }, { subscription_type });

const OPTIONS = {
  prometheus: { enabled: true },
  channel: {
    namespaces: [
      ...MODES.map((mode) => mapNamespace(mode, mode, {}, { allow_tags_filter: true })),
      mapNamespace('brief', 'recoverable', { ...BRIEF, stream_size: 1000 }, { allow_tags_filter: true }),
      mapNamespace('brief-ephemeral', 'ephemeral', BRIEF),
      presenceMap('clients', 'map_clients'),
      presenceMap('users', 'map_users'),
      {
        name: 'room',
        allow_subscribe_for_client: true,
        map_clients_presence_channel_prefix: 'clients:',
        map_users_presence_channel_prefix: 'users:',
      },
    ],
  },
};

const startNode = (t, config) => startServer(t, { ...OPTIONS, ...config });
const startPair = async (t, config) => [await startNode(t, config), await startNode(t, config)];
const mirrorOn = async (node, channel, fields) => MapMirror.load(await node.connect(), channel, fields);
const story = ({ changes }) => changes.map(({ key, removed }) => (removed ? `-${key}` : key));
const untilChanges = (mirror, count) => mirror.client.until(() => mirror.changes.length >= count);
const expiredKeys = (metrics) => metrics.sum('centrifugo_map_broker_cleanup_removed_count');

/** In each mode, what one node writes reaches a mirror on the other, and so does a clear. */
async function assertShares(a, b) {
  for (const mode of MODES) {
    const channel = `${mode}:a{b}%`;
    await writeKeys(a, channel, { a: 1, b: 2, c: 3 });
    const mirror = await mirrorOn(b, channel, { limit: 2 });
    await removeKey(a, channel, 'a', { idempotency_key: 'once' });
    await removeKey(b, channel, 'b', { idempotency_key: 'once' });
    await writeKey(a, channel, 'd', 4);
    await mirror.untilEquals({ b: 2, c: 3, d: 4 });

    await a.result('map_clear', { channel });
    assert.equal(await mirror.ended(), 2500);
    assert.deepEqual(await readMap(b, channel), {});
  }

  const mirror = await mirrorOn(b, 'brief-ephemeral:shared');
  await writeKey(a, mirror.channel, 'k', 1);
  await untilChanges(mirror, 2);
  assert.deepEqual(story(mirror), ['k', '-k']);
}

describe('maps on each topology', { concurrency: true }, () => {
  for (const [name, start] of TOPOLOGIES) {
    test(`${name}: two nodes share maps, and the keys of a dead one expire`, async (t) => {
      const redis = await start(t, LEAST_RIGHTS);
      const engine = redis.engine(PATIENT);
      // Only the second node expires keys.
      const map_broker = (cleanup_interval) => redis.engine({ ...PATIENT, cleanup_interval });
      const a = await startNode(t, { engine, map_broker: map_broker('-1s') });
      const b = await startNode(t, { engine, map_broker: map_broker('50ms') });
      await assertShares(a, b);

      for (const i of range(1, 12)) await writeKeys(a, `brief-ephemeral:${i}`, { a: 1, b: 2 });
      assert.equal(expiredKeys(await scrape(a)), 0);
      await crash(a);
      await untilMetrics(b, expiredKeys, 25);
      assert.deepEqual((await redis.callMasters('KEYS', '*.map-[oe]*')).flat(), []);
      await assertNothingDenied(redis);
    });
  }

  for (const [name, service] of SERVICES) {
    test(`${name}: two nodes share maps`, async (t) => {
      const redis = await startManaged(t, service);
      const [a, b] = await startPair(t, { engine: redis.engine(PATIENT) });
      await assertShares(a, b);
      assert.deepEqual([a, b].flatMap(({ log }) => log.filter(({ level }) => level === 'error')), []);
    });
  }

  test('NATS carries the publications, and Redis keeps the maps', async (t) => {
    const [nats, redis] = [await startNats(t), await startRedis(t)];
    const broker = nats.broker();
    await assertShares(...(await startPair(t, { broker, map_broker: redis.engine(PATIENT) })));
  });

  test('a map_broker keeps the maps apart from the engine', async (t) => {
    const [main, maps] = [await startRedis(t), await startRedis(t)];
    const config = { engine: main.engine(PATIENT), map_broker: maps.engine(PATIENT) };
    await assertShares(...(await startPair(t, config)));
    assert.deepEqual(await main.server.call('KEYS', '*map*'), []);
  });
});

test('maps on two nodes, with 4 threads', { concurrency: true }, async (t) => {
  const redis = await startRedis(t);
  const [a, b] = await startPair(t, { engine: redis.engine(PATIENT), node: { threads: 4 } });

  await Promise.all([
    t.test('one of twenty writers of a new key wins', async () => {
      for (const mode of MODES) {
        const mirror = await mirrorOn(a, `${mode}:race`);
        const results = await Promise.all(range(1, 20).map((data) =>
          writeKey(data % 2 ? a : b, mirror.channel, 'k', data, { key_mode: 'if_new' })));
        await writeKey(b, mirror.channel, 'end', 0);

        const winner = results.findIndex(({ suppressed }) => !suppressed) + 1;
        assert.equal(results.filter((result) => result.suppress_reason === 'key_exists').length, 19);
        await mirror.untilEquals({ k: winner, end: 0 });
        assert.deepEqual(story(mirror), ['k', 'end']);
      }
    }),

    t.test('a version outlasts a write without one, but not a removal', async () => {
      const channel = 'persistent:versions';
      await writeKey(a, channel, 'k', 1, { version: 5 });
      await writeKey(b, channel, 'k', 2);
      assert.equal((await writeKey(a, channel, 'k', 3, { version: 4 })).suppress_reason, 'version');
      await removeKey(b, channel, 'k');
      await writeKey(a, channel, 'k', 4, { version: 1 });
      assert.deepEqual(await readMap(b, channel), { k: 4 });
    }),

    t.test('keys expire once each, while one is rewritten around its TTL', async () => {
      const mirrors = [await mirrorOn(a, 'brief:many'), await mirrorOn(b, 'brief:many')];
      const keys = range(1, 250).map(String);
      await writeKeys(a, 'brief:many', Object.fromEntries(keys.map((key) => [key, 0])));
      const removals = (mirror) => story(mirror).filter((line) => /^-\d/.test(line));
      await until(async () => {
        await writeKey(b, 'brief:many', 'busy', 1);
        return removals(mirrors[0]).length >= keys.length;
      });
      await writeKey(b, 'brief:many', 'last', 1);

      for (const mirror of mirrors) {
        await mirror.client.until(() => story(mirror).includes('-last'));
        await mirror.untilEquals({});
        assert.deepEqual(removals(mirror).sort(), keys.map((key) => `-${key}`).sort());
      }
      assert.deepEqual(await readMap(a, 'brief:many'), {});
    }),

    t.test('a filter passes the removal and the expiry of a key that it passed', async () => {
      const tf = { key: 'team', cmp: 'eq', val: 'red' };
      const lasting = await mirrorOn(b, 'ephemeral:filter', { tf });
      const brief = await mirrorOn(b, 'brief:filter', { tf });
      for (const { channel } of [lasting, brief]) {
        for (const team of ['blue', 'red']) await writeKey(a, channel, team, 1, { tags: { team } });
      }
      for (const key of ['blue', 'red']) await removeKey(a, lasting.channel, key);

      for (const mirror of [lasting, brief]) {
        await untilChanges(mirror, 2);
        assert.deepEqual(story(mirror), ['red', '-red']);
        assert.deepEqual(mirror.changes[1].tags, { team: 'red' });
      }
    }),
  ]);
});

test('a map takes writes while its slot moves to a master that has no other', async (t) => {
  const redis = await startCluster(t);
  const node = await startNode(t, { engine: redis.engine(PATIENT) });
  const channel = 'recoverable:a';
  await writeKey(node, channel, 'a', 1);
  const move = await redis.beginMove(await redis.slotOf(`{${channel}}`), await redis.addMaster(t));
  await move.moveKeys();

  await writeKey(node, channel, 'b', 2);

  await move.finish();
  assert.deepEqual(await readMap(node, channel), { a: 1, b: 2 });
});

test('presence maps span the nodes, and forget the clients of a dead one', async (t) => {
  const [a, b] = await startPair(t, { engine: (await startRedis(t)).engine(PATIENT) });
  const clients = await mirrorOn(b, 'clients:room:1', { type: MAP_TYPES.map_clients });
  const users = await mirrorOn(b, 'users:room:1', { type: MAP_TYPES.map_users });
  const untilUsers = (mirror, expected) => mirror.client.until(() =>
    [...mirror.entries.values()].map(({ key, info }) => info?.user ?? key).sort().join() === expected);

  for (const [node, user] of [[a, 'ann'], [a, 'bob'], [b, 'ann']]) {
    await node.connect({ user, channels: ['room:1'] });
  }
  await untilUsers(clients, 'ann,ann,bob');
  await untilUsers(users, 'ann,bob');

  await crash(a);
  await untilUsers(clients, 'ann');
  await untilUsers(users, 'ann');
});

describe('map_broker.redis', { concurrency: true }, () => {
  const startWith = async (t, options) => {
    const redis = await startRedis(t);
    return { redis, node: await startNode(t, { map_broker: redis.engine({ ...PATIENT, ...options }) }) };
  };

  test('skip_pub_sub stores changes and publishes none', async (t) => {
    const { redis, node } = await startWith(t, { skip_pub_sub: true });
    const mirror = await mirrorOn(node, 'ephemeral:a');
    await writeKey(node, mirror.channel, 'k', 1);
    await redis.server.call('PUBLISH', `centrifugo.gyre1.db0.channel.${mirror.channel}`, '1G');

    assert.equal(await mirror.ended(), 2500);
    assert.deepEqual(mirror.changes, []);
    assert.deepEqual(await readMap(node, mirror.channel), { k: 1 });
  });

  test('idempotent_result_ttl is how long a key is remembered', async (t) => {
    const { node } = await startWith(t, { idempotent_result_ttl: '1s' });
    const write = () => writeKey(node, 'persistent:a', 'k', 1, { idempotency_key: 'once' });
    await until(async () => (await write()).offset === 2);
  });

  test('cleanup_batch_size bounds the keys of one call', async (t) => {
    const { redis, node } = await startWith(t, { cleanup_batch_size: 3, cleanup_interval: '50ms' });
    await redis.server.call('CONFIG', 'SET', 'slowlog-log-slower-than', 0);
    await redis.server.call('CONFIG', 'SET', 'slowlog-max-len', 100_000);
    await writeKeys(node, 'brief:a', Object.fromEntries(range(1, 10).map((key) => [key, 0])));
    await untilMetrics(node, expiredKeys, 10);

    // The log has the newest first, and a script after the commands that it calls.
    const log = (await redis.server.call('SLOWLOG', 'GET', 100_000)).map(([, , , call]) => call);
    const removals = [];
    for (const [command, key] of log) {
      if (command.startsWith('EVAL')) removals.push(0);
      if (command === 'HDEL' && key.endsWith('}.map')) ++removals[removals.length - 1];
    }
    assert.ok(Math.max(...removals) <= 3, `calls removed ${removals.filter(Boolean)} keys`);
    assert.equal(removals.reduce((sum, count) => sum + count), 10);
  });
});
