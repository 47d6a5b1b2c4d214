// A Redis that stops, stalls or forgets: the failure is loud, and heals by itself.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  PATIENT, cpuTicks, range, statusOf, takesAtLeast, until, untilReady,
} from '../support/js/index.js';
import {
  Publisher, TOPOLOGIES, assertDelivers, insufficient, publishOnceAble, startCluster, startNode,
  startNodeOnRedis, startRedis, startSharded, startTwoNodes,
} from '../support/js/redis/index.js';

/** How soon /ready is promised to change. */
const READY_WITHIN_MS = 10_000;

async function assertReadyBecomes(status, node) {
  const start = performance.now();
  await until(async () => {
    const asked = performance.now() - start;
    if ((await statusOf(node, '/ready')) === status) return true;
    assert.ok(asked < READY_WITHIN_MS, `/ready is not ${status} after ${asked} ms`);
    return false;
  });
  assert.equal(await statusOf(node, '/health'), 200);
}

/** Takes a node through an outage, with a subscriber of each kind. */
async function assertOutlives(node, { begin, meanwhile, end }) {
  const plain = await node.connect({ channels: ['plain'] });
  const positioned = await node.connect({ channels: ['stream:a'] });
  const serverSide = await node.connect({ claims: { channels: ['stream:a'] } });
  assert.equal(await statusOf(node, '/ready'), 200);

  await begin();
  await assertReadyBecomes(503, node);
  assert.deepEqual(await positioned.nextPush(), insufficient('stream:a'));
  assert.equal(await serverSide.closed(), 3010);
  const { level, error } = await node.logged(({ message }) => message === 'Redis is unavailable');
  assert.deepEqual([level, typeof error], ['error', 'string']);
  await meanwhile?.();
  await plain.assertQuiet();

  await end();
  await assertReadyBecomes(200, node);
  await node.logged(/Redis is available again/);
  assert.deepEqual(await plain.nextPush(), insufficient('plain'));
  await assertDelivers(node, node, 'plain');
  await assertDelivers(node, node, 'stream:a');
}

const refusesToPublish = (node) => async () => {
  assert.equal((await node.api('publish', { channel: 'kept:a', data: 1 })).error?.code, 100);
};

describe('outages', { concurrency: true }, () => {
  for (const [name, start] of TOPOLOGIES) {
    test(`${name} crashes, and comes back empty`, async (t) => {
      const redis = await start(t);
      const node = await startNode(t, redis.engine());
      const before = await node.publish('kept:log', 1);

      await assertOutlives(node, {
        begin: () => redis.kill(),
        meanwhile: refusesToPublish(node),
        end: () => redis.start({ empty: true }),
      });

      const after = await node.publish('kept:log', 2);
      assert.deepEqual([after.epoch === before.epoch, after.offset], [false, 1]);
    });

    test(`${name} freezes, and thaws with its streams intact`, async (t) => {
      const redis = await start(t);
      const node = await startNode(t, redis.engine());
      const { epoch } = await node.publish('kept:log', 1);

      await assertOutlives(node, {
        begin: () => redis.freeze(),
        meanwhile: refusesToPublish(node),
        async end() {
          // Each shard times out by itself, and one that thaws before that has had no outage.
          const shards = start === startSharded ? redis.servers.length : 1;
          const outages = () => node.log.filter(({ message }) => message === 'Redis is unavailable');
          await until(() => outages().length >= shards, 'every shard to time out');
          redis.thaw();
          return redis.settled();
        },
      });

      assert.deepEqual(await node.publish('kept:log', 2), { epoch, offset: 2 });
    });
  }

  for (const fault of ['silence', 'cut']) {
    test(`${fault} on the pub/sub connection alone is noticed, and nothing is lost`, async (t) => {
      const redis = await startRedis(t);
      const relay = await redis.server.pubsubRelay(t);
      const node = await startNode(t, redis.engine({ address: [relay.address] }));
      const sound = await startNode(t, redis.engine(PATIENT));
      const position = await sound.publish('stream:b', 'seen');

      await assertOutlives(node, {
        begin: () => relay[fault](),
        meanwhile: () => sound.publish('stream:b', 'missed'),
        end: () => relay.restore(),
      });

      const { publications } = await node.recover('stream:b', position);
      assert.deepEqual(publications, [{ data: 'missed', offset: 2 }]);
    });
  }

  test('a break that is mended at once is still told to all subscribers', async (t) => {
    const { redis, node } = await startNodeOnRedis(t);
    const client = await node.connect({ channels: ['plain', 'stream:a'] });

    await redis.server.dropSubscribers();

    assert.deepEqual(await client.nextPush(), insufficient('stream:a'));
    assert.deepEqual(await client.nextPush(), insufficient('plain'));
  });

  test('with Redis stopped, every call fails, and the node idles', async (t) => {
    const redis = await startRedis(t);
    const node = await startNode(t, redis.engine());
    const client = await node.connect();
    await node.connect({ user: 'bob' });
    await redis.stop();
    await untilReady(node, 503);

    for (const [method, params] of Object.entries({
      subscribe: { user: 'bob', channel: 'a' },
      history: { channel: 'kept:a' },
      history_remove: { channel: 'kept:a' },
      presence: { channel: 'room:a' },
      presence_stats: { channel: 'room:a' },
    })) {
      assert.equal((await node.api(method, params)).error?.code, 100, method);
    }
    const { error } = await client.call('publish', { channel: 'a', data: 1 });
    assert.deepEqual([error.code, error.temporary], [100, true]);
    await client.sync();
    assert.equal(await client.outcome('subscribe', { channel: 'b' }), 3004);

    const before = cpuTicks(node.process);
    await sleep(2000);
    assert.ok(cpuTicks(node.process) - before < 50, 'it is busy');
    assert.equal(node.log.filter(({ message }) => message === 'Redis is unavailable').length, 1);
  });

  test('a publish that times out may yet take effect, so a retry needs its key', async (t) => {
    const redis = await startRedis(t);
    const node = await startNode(t, redis.engine());
    const request = { channel: 'kept:a', data: 'once', idempotency_key: 'k' };
    await node.publish('kept:a', 'first');

    redis.freeze();
    assert.equal((await takesAtLeast(4000, () => node.api('publish', request))).error?.code, 100);
    redis.thaw();

    assert.equal((await until(async () => (await node.api('publish', request)).result)).offset, 2);
    assert.equal((await node.result('history', { channel: 'kept:a' })).offset, 2);
  });

  test('pings and closes do not wait for Redis, however many presence channels', async (t) => {
    const redis = await startRedis(t);
    const node = await startNode(t, redis.engine({ io_timeout: '1h' }), {
      client: { ping_interval: '200ms', pong_timeout: '-1s', presence_update_interval: '100ms' },
    });
    const channels = range(1, 100).map((n) => `room:${n}`);
    const ann = await node.connect({ channels, answerPings: false });
    const bob = await node.connect({ user: 'bob', channels, answerPings: false });

    redis.freeze();
    const { pings } = ann;
    await ann.until(() => ann.pings >= pings + 5);
    bob.socket.close(1000);
    assert.equal(await bob.closed(), 1000);
    const disconnecting = node.api('disconnect', { user: 'ann' });
    assert.equal(await ann.closed(), 3503);

    redis.thaw();
    await disconnecting;
  });

  test('a node can be stopped while Redis is frozen', async (t) => {
    const redis = await startRedis(t);
    const node = await startNode(t, redis.engine());
    const client = await node.connect({ channels: ['room:a'] });

    redis.freeze();
    await node.stop();

    assert.equal(await client.closed(), 3001);
  });

  test('SCRIPT FLUSH under load fails no publish and disorders none', async (t) => {
    const redis = await startRedis(t);
    const [a, b] = await startTwoNodes(t, redis.engine(PATIENT));
    const client = await b.connect({ channels: ['stream:a'] });
    const publisher = new Publisher(t, a, 'stream:a');

    for (let flushes = 0; flushes < 10; flushes++) {
      await redis.server.call('SCRIPT', 'FLUSH');
      await publisher.progress();
    }

    const replies = await publisher.stop();
    const all = range(1, replies.length);
    assert.deepEqual(replies.map(({ publish }) => publish?.offset), all);
    assert.deepEqual(await client.nextPayloads(all.length), all);
  });

  test('a Redis that is out of memory refuses a publish whole', async (t) => {
    const { redis, node } = await startNodeOnRedis(t);
    const client = await node.connect({ channels: ['stream:a'] });
    const { epoch } = await node.publish('stream:a', 1);

    await redis.server.call('CONFIG', 'SET', 'maxmemory', 1);
    assert.equal((await node.api('publish', { channel: 'stream:a', data: 0 })).error?.code, 100);
    await node.logged(/OOM/);
    assert.equal(await (await node.connect()).outcome('subscribe', { channel: 'room:a' }), 3004);
    assert.equal(await statusOf(node, '/ready'), 200);
    await redis.server.call('CONFIG', 'SET', 'maxmemory', 0);

    assert.deepEqual(await node.publish('stream:a', 2), { epoch, offset: 2 });
    assert.deepEqual(await client.nextPayloads(2), [1, 2]);
  });

  test('a node is not ready while the Cluster is down, though its masters answer', async (t) => {
    const redis = await startCluster(t);
    const node = await startNode(t, redis.engine(PATIENT));
    const slot = await redis.slotOf('{a}');
    const owner = await redis.ownerOf(slot);

    await owner.call('CLUSTER', 'DELSLOTS', slot);
    await untilReady(node, 503);
    await node.logged(/CLUSTERDOWN/);

    await owner.call('CLUSTER', 'ADDSLOTS', slot);
    await untilReady(node, 200);
  });

  test('presence fills again after Redis has been emptied', async (t) => {
    const client = { presence_update_interval: '200ms' };
    const { redis, node } = await startNodeOnRedis(t, { client });
    await node.connectMany(3, { channels: ['room:a'] });

    await redis.server.call('FLUSHALL');

    const stats = async () => (await node.api('presence_stats', { channel: 'room:a' })).result;
    await until(async () => (await stats())?.num_clients === 3);
    assert.deepEqual(await stats(), { num_clients: 3, num_users: 3 });
  });

  test('after a restore from an old snapshot, offsets repeat only in a new epoch', async (t) => {
    const { redis, node } = await startNodeOnRedis(t);
    await node.publish('stream:a', 'saved');
    await redis.server.snapshot();
    const lost = await node.publish('stream:a', 'lost');

    await redis.kill();
    await redis.start();
    const next = await publishOnceAble(node, 'stream:a', 'in its place');

    assert.deepEqual([next.offset, next.epoch === lost.epoch], [lost.offset, false]);
    await untilReady(node, 200);
    const result = await node.recover('stream:a', lost);
    // After a very quick restart the node raises the generation too, which may follow `next`.
    assert.deepEqual([result.recovered, result.offset, result.epoch === lost.epoch], [undefined, next.offset, false]);
    const { publications } = await node.result('history', { channel: 'stream:a', limit: -1 });
    assert.deepEqual(publications.map(({ data }) => data), ['saved', 'in its place']);
  });
});
