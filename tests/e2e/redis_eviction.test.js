// A Redis that is full, or evicts keys that expire, as managed services do by default.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { isDeepStrictEqual } from 'node:util';
import { PATIENT, connectOutcome, crash, until, untilMetrics } from '../support/js/index.js';
import {
  insufficient, publishOnceAble, startNode, startNodeOnRedis, startRedis, startTwoNodes,
} from '../support/js/redis/index.js';

/** Takes one of a channel's keys away, as eviction would. */
function evict(redis, channel, key) {
  return until(() => redis.server.call('DEL', `centrifugo.gyre1.{${channel}}.${key}`), `a key ${key}`);
}

const untilEngineUpIs = (value, node) =>
  untilMetrics(node, (metrics) => metrics.sum('gyre_engine_up', { engine: 'engine.redis' }), value);

/** Waits until a channel's presence has a client for each of `users`, and its counts agree. */
async function untilPresent(node, channel, users) {
  const expected = { users, num_clients: users.length, num_users: new Set(users).size };
  let actual;
  await until(async () => {
    const { presence = {} } = await node.result('presence', { channel });
    const present = Object.values(presence).map(({ user }) => user).sort();
    actual = { users: present, ...(await node.result('presence_stats', { channel })) };
    return isDeepStrictEqual(actual, expected);
  }).catch(() => assert.deepEqual(actual, expected));
}

describe('a full Redis', { concurrency: true }, () => {
  test('takes gyre_engine_up to 0 on an idle node, until there is room', async (t) => {
    const { redis, node } = await startNodeOnRedis(t, { prometheus: { enabled: true } });
    const { epoch } = await node.publish('kept:a', 1);
    await untilEngineUpIs(1, node);

    await redis.server.call('CONFIG', 'SET', 'maxmemory', 1);
    await untilEngineUpIs(0, node);
    await node.logged(/OOM/);

    await redis.server.call('CONFIG', 'SET', 'maxmemory', 0);
    await untilEngineUpIs(1, node);
    assert.deepEqual(await node.publish('kept:a', 2), { epoch, offset: 2 });
  });

  for (const key of ['presence', 'presence-expiry', 'presence-users']) {
    test(`presence heals after the key ${key} is evicted`, async (t) => {
      const redis = await startRedis(t);
      const engine = redis.engine({ ...PATIENT, presence_ttl: '2s' });
      const [a, b] = await startTwoNodes(t, engine, { client: { presence_update_interval: '200ms' } });
      const channel = 'room:a';
      const join = (node, user) => node.connect({ user, channels: [channel] });
      const [ann, , bob] = [await join(a, 'ann'), await join(a, 'ann'), await join(a, 'bob')];
      await join(b, 'ghost');

      await crash(b);
      await evict(redis, channel, key);

      await untilPresent(a, channel, ['ann', 'ann', 'bob']);
      bob.destroy();
      await untilPresent(a, channel, ['ann', 'ann']);
      ann.destroy();
      await untilPresent(a, channel, ['ann']);
    });
  }

  test('nothing is recovered across an evicted history', async (t) => {
    const { redis, node } = await startNodeOnRedis(t);
    const channel = 'stream:a';
    const seen = await node.publish(channel, 'seen');
    const evicted = await node.publish(channel, 'evicted');

    await evict(redis, channel, 'history');
    assert.equal((await node.recover(channel, seen)).recovered, undefined);
    await node.publish(channel, 'later');

    assert.equal((await node.recover(channel, seen)).recovered, undefined);
    const { publications } = await node.recover(channel, evicted);
    assert.deepEqual(publications, [{ data: 'later', offset: 3 }]);
  });

  test("a stream's evicted position ends its epoch, and subscribers are told", async (t) => {
    const { redis, node } = await startNodeOnRedis(t);
    const channel = 'stream:a';
    const seen = await node.publish(channel, 'seen');
    const client = await node.connect({ channels: [channel] });

    await evict(redis, channel, 'top');
    const next = await node.publish(channel, 'under the same offset');

    assert.deepEqual([next.offset, next.epoch === seen.epoch], [seen.offset, false]);
    assert.deepEqual(await client.nextPush(), insufficient(channel));
    assert.equal((await node.recover(channel, seen)).recovered, undefined);
  });

  test('when volatile-lru has evicted all that it may, bans remain and no loss is hidden', async (t) => {
    const redis = await startRedis(t, { settings: ['maxmemory-policy volatile-lru'] });
    const node = await startNode(t, redis.engine(PATIENT));
    await node.result('block_user', { user: 'bob', expire_at: 4_000_000_000 });
    const seen = await node.publish('stream:a', 'seen');
    await node.publish('stream:a', 'evicted');
    await crash(node);

    await redis.server.call('CONFIG', 'SET', 'maxmemory', 1);
    await until(async () => (await redis.server.call('KEYS', '*{stream:a}*')).length === 0);
    await redis.server.call('CONFIG', 'SET', 'maxmemory', 0);

    const heir = await startNode(t, redis.engine(PATIENT));
    assert.equal(await connectOutcome(heir, { sub: 'bob' }), 3503);
    await publishOnceAble(heir, 'stream:a', 'under the first offset');
    assert.equal((await heir.recover('stream:a', seen)).recovered, undefined);
  });
});
