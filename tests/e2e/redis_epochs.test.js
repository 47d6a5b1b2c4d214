// Epochs last while Redis loses nothing, and end when it may have, with or without INFO.
import assert from 'node:assert/strict';
import path from 'node:path';
import { describe, test } from 'node:test';
import { PATIENT, Process, range, tempDir, until, untilReady } from '../support/js/index.js';
import {
  ELASTICACHE_SERVERLESS, REDIS_CLOUD, SERVICES, insufficient, publishOnceAble, startManaged,
  startNode, startNodeOnRedis, startRedis, startTwoNodes,
} from '../support/js/redis/index.js';

const CHANNEL = 'stream:a';

/** A stream with a positioned subscriber, whose assertGoesOn() requires that its epoch has held. */
async function watchStream(node) {
  const client = await node.connect({ channels: [CHANNEL] });
  let offset = 0;
  let firstEpoch;
  const assertGoesOn = async (publisher) => {
    const position = await publisher.publish(CHANNEL, ++offset);
    firstEpoch ??= position.epoch;
    assert.deepEqual(position, { epoch: firstEpoch, offset });
    assert.deepEqual(await client.nextPayloads(1), [offset]);
  };
  await assertGoesOn(node);
  return { assertGoesOn };
}

/** Waits until `server` has seen enough probes for a lone node to have checked it from end to end. */
async function untilProbed(server) {
  const publishes = async () => parseInt((await server.info('commandstats')).cmdstat_publish.slice(6));
  const goal = (await publishes()) + 2;
  await until(async () => (await publishes()) >= goal, 'two probes');
}

/** Requires that a client which saw the publication at `lost` is not told that it has recovered. */
async function assertCannotRecover(node, lost) {
  const next = await publishOnceAble(node, CHANNEL, 'in its place');
  assert.notEqual(next.epoch, lost.epoch);
  await untilReady(node, 200);
  const result = await until(async () => {
    const client = await node.connect();
    const request = { channel: CHANNEL, recover: true, ...lost };
    return (await client.call('subscribe', request).catch(() => ({}))).subscribe;
  }, 'a subscribe');
  assert.equal(result.recovered, undefined);
}

// Not all at once, since a node that is starved of CPU takes Redis to be unavailable.
describe('epochs', { concurrency: 8 }, () => {
  test('last through redis-cli --rdb, and the freeing of the backlog after it', async (t) => {
    const redis = await startRedis(t);
    const { server } = redis;
    const node = await startNode(t, redis.engine(PATIENT));
    const stream = await watchStream(node);

    const file = path.join(tempDir(t), 'backup.rdb');
    const backup = new Process(['redis-cli', '-s', server.socket, '--rdb', file]);
    assert.equal(await backup.exited(), 0, backup.stderr);
    await untilProbed(server);
    await stream.assertGoesOn(node);

    await server.call('CONFIG', 'SET', 'repl-backlog-ttl', 1);
    await until(async () => (await server.info('replication')).repl_backlog_active === '0');
    await untilProbed(server);
    await stream.assertGoesOn(node);
    await stream.assertGoesOn(await startNode(t, redis.engine(PATIENT)));
  });

  test('last when the first replica attaches', async (t) => {
    const { redis, node } = await startNodeOnRedis(t);
    const stream = await watchStream(node);

    const { server: replica } = await startRedis(t);
    await replica.call('REPLICAOF', '127.0.0.1', redis.server.port);
    await replica.caughtUpWith(redis.server);
    await untilProbed(redis.server);

    await stream.assertGoesOn(node);
    await stream.assertGoesOn(await startNode(t, redis.engine(PATIENT)));
  });

  test('end when the same process is master again, after it followed one that was behind', async (t) => {
    const redis = await startManaged(t, {});
    const node = await startNode(t, redis.engine(PATIENT));
    await node.publish(CHANNEL, 'replicated');
    const other = await redis.startStaleReplica(t);
    const lost = await node.publish(CHANNEL, 'lost');

    await redis.server.call('REPLICAOF', '127.0.0.1', other.port);
    await redis.server.caughtUpWith(other);
    await redis.server.call('REPLICAOF', 'NO', 'ONE');

    // No connection was closed, so the node may learn of it only at its next check.
    await until(async () => {
      const { result } = await node.api('history', { channel: CHANNEL });
      return result && result.epoch !== lost.epoch;
    }, 'a new epoch');
    await assertCannotRecover(node, lost);
  });

  for (const [name, service] of SERVICES) {
    test(`${name}: last while nodes come, go and come back`, async (t) => {
      const redis = await startManaged(t, service);
      const start = () => startNode(t, redis.engine(PATIENT));
      const first = await start();
      const stream = await watchStream(first);

      const second = await start();
      await stream.assertGoesOn(second);
      await stream.assertGoesOn(first);
      await second.stop();
      await untilProbed(redis.server);
      await stream.assertGoesOn(first);
      await stream.assertGoesOn(await start());
    });

    test(`${name}: last when one node of two loses its connections`, async (t) => {
      const redis = await startManaged(t, service);
      const stream = await watchStream(await startNode(t, redis.engine(PATIENT)));
      const node = await startNode(t, redis.engine({ ...PATIENT, client_name: 'cut-off' }));

      const returns = () => node.log.filter(({ message }) => message === 'Redis is available again').length;
      const before = returns();
      const named = (await redis.server.call('CLIENT', 'LIST')).matchAll(/^id=(\d+) .* name=cut-off /gm);
      await redis.server.callAll([...named].map(([, id]) => ['CLIENT', 'KILL', 'ID', id]));
      await until(() => returns() > before, 'the node to reconnect');

      await stream.assertGoesOn(node);
    });

    test(`${name}: are agreed by nodes that start at the same moment`, async (t) => {
      const redis = await startManaged(t, service);
      redis.freeze();
      const starts = range(1, 3).map(() => startNode(t, redis.engine(PATIENT)));
      await until(() => redis.proxy.connectionCount >= starts.length, 'the nodes to connect');
      redis.thaw();
      const nodes = await Promise.all(starts);

      const stream = await watchStream(nodes[0]);
      for (const node of nodes) await stream.assertGoesOn(node);
    });

    for (const [who, restartNode] of [['a running node', false], ['a new node', true]]) {
      test(`${name}: end on ${who} when Redis restarts from an older snapshot`, async (t) => {
        const redis = await startManaged(t, service);
        let node = await startNode(t, redis.engine(PATIENT));
        await node.publish(CHANNEL, 'saved');
        await redis.server.snapshot();
        const lost = await node.publish(CHANNEL, 'lost');

        if (restartNode) await node.stop();
        await redis.kill();
        await redis.start();
        if (restartNode) node = await startNode(t, redis.engine(PATIENT));

        await assertCannotRecover(node, lost);
      });
    }

    test(`${name}: end when a stale replica takes over`, async (t) => {
      const redis = await startManaged(t, service);
      const [a, b] = await startTwoNodes(t, redis.engine(PATIENT));
      await a.publish(CHANNEL, 'replicated');
      const replica = await redis.startStaleReplica(t);
      const lost = await a.publish(CHANNEL, 'lost');

      await redis.proxy.switchTo(replica);

      await assertCannotRecover(b, lost);
      await assertCannotRecover(a, lost);
    });
  }

  for (const [name, service] of SERVICES) {
    if (service !== REDIS_CLOUD && service !== ELASTICACHE_SERVERLESS) continue;

    test(`${name}: end when a stale replica takes over behind open connections`, async (t) => {
      const redis = await startManaged(t, service);
      const [a, b] = await startTwoNodes(t, redis.engine(PATIENT));
      await a.publish(CHANNEL, 'replicated');
      const replica = await redis.startStaleReplica(t);
      const client = await b.connect({ channels: [CHANNEL] });
      const lost = await a.publish(CHANNEL, 'lost');
      assert.deepEqual(await client.nextPayloads(1), ['lost']);

      await redis.proxy.switchTo(replica, { keepConnections: true });
      await publishOnceAble(a, CHANNEL, 'under the same offset');

      assert.deepEqual(await client.nextPush(), insufficient(CHANNEL));
      await assertCannotRecover(b, lost);
    });
  }
});
