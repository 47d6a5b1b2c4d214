// Which of several Redis servers has what.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { PATIENT, range, until, untilReady } from '../support/js/index.js';
import {
  assertDelivers, insufficient, startCluster, startNode, startRedis, startSentinel, startSharded,
  startTwoNodes,
} from '../support/js/redis/index.js';

const CHANNELS = range(1, 300).map((n) => `stream:${n}`);

/** The channels for which a server has a key that ends in `suffix`. */
async function channelsOn(server, suffix = 'top') {
  return (await server.call('KEYS', `*}.${suffix}`)).map((key) => key.match(/{(.*)}/)[1]).sort();
}

/** Publishes to each of CHANNELS, and returns the positions. */
async function publishToAll(node) {
  const { responses } = await node.result('broadcast', { channels: CHANNELS, data: 1 });
  return responses.map(({ result }) => result);
}

describe('sharding', { concurrency: true }, () => {
  test('channels are spread evenly, and a new shard takes its share and no more', async (t) => {
    const redis = await startSharded(t, { shards: 4 });
    const addresses = redis.servers.map((server) => server.address);
    const three = await startNode(t, redis.engine({ ...PATIENT, address: addresses.slice(0, 3) }));
    const before = await publishToAll(three);
    const shares = await Promise.all(redis.servers.slice(0, 3).map((s) => channelsOn(s)));
    assert.deepEqual(shares.flat().sort(), [...CHANNELS].sort());
    for (const { length } of shares) assert.ok(length > 70 && length < 130, `a share of ${length}`);

    await three.stop();
    const after = await publishToAll(await startNode(t, redis.engine(PATIENT)));

    const moved = await channelsOn(redis.servers[3]);
    assert.ok(moved.length > 50 && moved.length < 100, `${moved.length} moved`);
    for (const [i, channel] of CHANNELS.entries()) {
      const expected = moved.includes(channel) ? [false, 1] : [true, 2];
      assert.deepEqual([after[i].epoch === before[i].epoch, after[i].offset], expected, channel);
    }
  });

  test('a shard may be a server, a Sentinel group or a Cluster', async (t) => {
    const [single, sentinel, cluster] = [
      await startRedis(t), await startSentinel(t), await startCluster(t),
    ];
    const [a, b] = await startTwoNodes(t, single.engine({
      ...PATIENT,
      address: [
        single.server.address,
        `redis+sentinel://${sentinel.sentinels[0].address}?sentinel_master_name=gyre`,
        `redis+cluster://${cluster.servers[0].address}`,
      ],
    }));
    const client = await b.connect({ channels: CHANNELS.slice(0, 60) });

    await publishToAll(a);

    assert.equal((await client.nextPayloads(60)).length, 60);
    for (const server of [single.server, sentinel.servers[0], ...cluster.servers]) {
      assert.notDeepEqual(await channelsOn(server), []);
    }
  });

  test('while a shard is down the node is not ready, and the other shards work', async (t) => {
    const redis = await startSharded(t, { shards: 2 });
    const node = await startNode(t, redis.engine(PATIENT));
    await publishToAll(node);
    const [[sound], [lost]] = await Promise.all(redis.servers.map((s) => channelsOn(s)));
    const client = await node.connect({ channels: [sound, lost] });

    await redis.servers[1].kill();

    assert.deepEqual(await client.nextPush(), insufficient(lost));
    await untilReady(node, 503);
    assert.equal((await node.api('publish', { channel: lost, data: 2 })).error.code, 100);
    await node.publish(sound, 2);
    assert.deepEqual(await client.nextPayloads(1), [2]);
  });

  test('the broker and presence can each have a server', async (t) => {
    const [broker, presence] = [await startRedis(t), await startRedis(t)];
    const [a, b] = await startTwoNodes(t, undefined, {
      broker: { enabled: true, ...broker.engine(PATIENT) },
      presence_manager: { enabled: true, ...presence.engine(PATIENT) },
    });

    await assertDelivers(a, b, 'stream:a');
    await a.connect({ channels: ['room:a'] });

    assert.equal((await b.result('presence_stats', { channel: 'room:a' })).num_clients, 1);
    const held = ({ server }) => Promise.all([channelsOn(server), channelsOn(server, 'presence')]);
    assert.deepEqual(await held(broker), [['stream:a'], []]);
    assert.deepEqual(await held(presence), [[], ['room:a']]);

    await presence.kill();
    await untilReady(a, 503);
    await assertDelivers(a, b, 'stream:b');
  });

  test('with a Redis broker alone, presence is that of each node', async (t) => {
    const redis = await startRedis(t);
    const broker = { enabled: true, ...redis.engine(PATIENT) };
    const [a, b] = await startTwoNodes(t, undefined, { broker });
    const watcher = await b.connect({ channels: ['room:a'] });

    await a.connect({ user: 'bob', channels: ['room:a'] });

    await until(() => watcher.pushes.some(({ join }) => join.info.user === 'bob'));
    assert.equal((await watcher.result('presence_stats', { channel: 'room:a' })).num_clients, 1);
    assert.deepEqual(await channelsOn(redis.server, 'presence'), []);
  });

  for (const [name, apart] of Object.entries({ prefix: { prefix: 'other' }, db: { db: 3 } })) {
    test(`deployments that differ in ${name} share a server and nothing else`, async (t) => {
      const redis = await startRedis(t);
      const ours = await startNode(t, redis.engine(PATIENT));
      const theirs = await startNode(t, redis.engine({ ...PATIENT, ...apart }));
      const client = await ours.connect({ channels: ['stream:a'] });

      await theirs.publish('stream:a', 'theirs');
      await theirs.result('disconnect', { user: 'ann' });

      assert.equal((await ours.publish('stream:a', 'ours')).offset, 1);
      assert.deepEqual(await client.nextPayloads(1), ['ours']);
    });
  }
});
