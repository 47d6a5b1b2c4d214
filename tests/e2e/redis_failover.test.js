// A channel's master changes: by Sentinel, by a Cluster's failover, or with its slot.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { PATIENT, range, takesAtLeast, until, untilReady } from '../support/js/index.js';
import {
  ADMIN, LEAST_RIGHTS, Publisher, insufficient, publishOnceAble, startCluster, startNode,
  startSentinel, startTwoNodes, untilDelivered,
} from '../support/js/redis/index.js';

const channel = 'stream:a';

function untilAnswered(server, error) {
  return until(async () => error.test(await server.call('INFO', 'errorstats')), String(error));
}

/** Keeps a master's replicas from getting any more of its writes. */
async function breakReplication(redis, master) {
  await redis.settled();
  await master.call('ACL', 'SETUSER', ADMIN.user, '-psync', '-sync');
  await master.call('CLIENT', 'KILL', 'TYPE', 'replica');
}

/** Has `master` acknowledge a publication that dies with it, and `failover` replace it. */
async function assertLossIsNoticed(t, redis, master, failover) {
  const [a, b] = await startTwoNodes(t, redis.engine());
  const plain = await b.connect({ channels: ['plain'] });
  const positioned = await b.connect({ channels: [channel] });
  await a.publish(channel, 'copied');
  await breakReplication(redis, master);
  const lost = await a.publish(channel, 'lost');
  assert.deepEqual(await positioned.nextPayloads(2), ['copied', 'lost']);

  await master.kill();
  for (const node of [a, b]) await untilReady(node, 503);
  await failover();
  const next = await publishOnceAble(a, channel, 'in its place');

  assert.deepEqual([next.offset, next.epoch === lost.epoch], [lost.offset, false]);
  assert.deepEqual(await positioned.nextPush(), insufficient(channel));
  assert.deepEqual(await plain.nextPush(), insufficient('plain'));
  await untilReady(b, 200);
  const result = await positioned.subscribe(channel, { recover: true, ...lost });
  assert.deepEqual([result.recovered, result.offset], [undefined, next.offset]);
}

describe('a change of master', { concurrency: true }, () => {
  test('Sentinel: a failover that loses a write reuses its offset in a new epoch', async (t) => {
    const redis = await startSentinel(t);
    await assertLossIsNoticed(t, redis, (await redis.roles()).master, () => redis.failover());
  });

  test('Cluster: a failover that loses a write reuses its offset in a new epoch', async (t) => {
    const redis = await startCluster(t, { replicas: true });
    const master = await redis.ownerOf(await redis.slotOf(`{${channel}}`));
    await assertLossIsNoticed(t, redis, master, () => redis.failover(master));
  });

  for (const [name, prepare] of Object.entries({
    'is still running': () => {},
    'is frozen': ({ master }) => master.freeze(),
    async 'was demoted before the sentinels knew'({ master, replica }, node) {
      await master.call('REPLICAOF', '127.0.0.1', replica.port);
      await master.dropSubscribers();
      await untilReady(node, 503);
    },
  })) {
    test(`Sentinel: delivery resumes unaided when the old master ${name}`, async (t) => {
      const redis = await startSentinel(t);
      const [a, b] = await startTwoNodes(t, redis.engine());
      const client = await b.connect({ channels: [channel] });
      const publisher = new Publisher(t, a, 'kept:load');

      await prepare(await redis.roles(), b);
      const master = await redis.failover();

      assert.deepEqual(await client.nextPush(), insufficient(channel));
      const served = () => master.call('PUBSUB', 'CHANNELS', '*.probe.*');
      await until(async () => (await served()).length === 2, 'the nodes to subscribe again');
      await untilDelivered(a, b, 'plain');
      await untilReady(b, 200);
      await publisher.progress();
      const acknowledged = (await publisher.stop()).filter(({ publish }) => publish);
      const positions = acknowledged.map(({ publish }) => `${publish.epoch} ${publish.offset}`);
      assert.equal(new Set(positions).size, positions.length);
      assert.ok(publisher.replies.at(-1).publish);
    });
  }

  test('Sentinel: two of three are enough to start, and none is needed to go on', async (t) => {
    const redis = await startSentinel(t, { sentinels: 3 });
    const [frozen, ...others] = redis.sentinels;
    frozen.freeze();
    const node = await startNode(t, redis.engine());
    const client = await node.connect({ channels: [channel] });

    for (const sentinel of others) await sentinel.kill();
    const publisher = new Publisher(t, node, channel);
    await node.logged(/cannot learn where Redis's masters are/);
    await publisher.progress();

    const { length } = await publisher.stop();
    assert.deepEqual(await client.nextPayloads(length), range(1, length));
  });

  test('Cluster: a slot moves under publishing, in order and with no failure', async (t) => {
    const redis = await startCluster(t, LEAST_RIGHTS);
    const [a, b] = await startTwoNodes(t, redis.engine(PATIENT));
    const plain = await b.connect({ channels: ['kept:a'] });
    const publisher = new Publisher(t, a, 'kept:a');
    await publisher.progress();

    const move = await redis.beginMove(await redis.slotOf('{kept:a}'));
    await publisher.progress();
    // With only some of its keys moved, neither master can serve the channel.
    await move.moveKeys(1);
    await untilAnswered(move.from, /TRYAGAIN|ASK/);
    await move.moveKeys();
    await publisher.progress();
    await untilAnswered(move.from, /ASK/);
    await move.finish();
    await untilAnswered(move.from, /MOVED/);
    await publisher.progress();

    const replies = await publisher.stop();
    const all = range(1, replies.length);
    assert.deepEqual(replies.map((reply) => reply.publish?.offset ?? reply), all);
    // The stream takes a new epoch on its new master, which a subscriber may be told of as a gap.
    await plain.until(() => plain.pushes.length === all.length || plain.pushes.some(({ pub }) => !pub));
    const received = plain.pushes.filter(({ pub }) => pub).map(({ pub }) => pub.data);
    assert.equal(new Set(received).size, received.length);
    const { publications } = await b.result('history', { channel: 'kept:a', limit: -1 });
    assert.deepEqual(publications.map(({ data }) => data), all.slice(-100));
  });

  test("Cluster: moving a master's lowest slot keeps the epochs of all others", async (t) => {
    const redis = await startCluster(t);
    const node = await startNode(t, redis.engine(PATIENT));
    const channels = range(1, 12).map((n) => `kept:${n}`);
    const epochs = () => Promise.all(channels.map(async (name) => (await node.publish(name, 1)).epoch));
    const before = await epochs();

    const move = await redis.beginMove(0);
    await move.moveKeys();
    await move.finish();

    const terms = (server) => server.call('KEYS', '*.term');
    await until(async () => (await terms(move.from)).length === 1, 'the node to notice the move');
    assert.deepEqual(await epochs(), before);
  });

  test('Cluster: a call that needs a new key waits for the end of a move', async (t) => {
    const redis = await startCluster(t);
    const node = await startNode(t, redis.engine(PATIENT));
    const move = await redis.beginMove(await redis.slotOf(`{${channel}}`));

    const publishing = node.publish(channel, 'first', { idempotency_key: 'k' });
    await untilAnswered(move.to, /TRYAGAIN/);
    await move.finish();

    const position = await publishing;
    assert.equal(position.offset, 1);
    assert.deepEqual(await node.publish(channel, 'repeat', { idempotency_key: 'k' }), position);
  });

  test('Cluster: a move that is never finished fails calls after io_timeout', async (t) => {
    const redis = await startCluster(t);
    const node = await startNode(t, redis.engine());
    await redis.beginMove(await redis.slotOf(`{${channel}}`));

    const { error } = await takesAtLeast(4000, () => node.api('publish', { channel, data: 1 }));

    assert.equal(error.code, 100);
    assert.equal((await node.publish('stream:elsewhere', 1)).offset, 1);
  });

  test('Cluster: a link between masters that breaks for a moment is a gap', async (t) => {
    const redis = await startCluster(t);
    const node = await startNode(t, redis.engine(PATIENT));
    const client = await node.connect({ channels: ['plain'] });

    // A master's timer drops the links on which too much is waiting. The script outlasts that
    // timer's period, so the timer runs before anything has been sent.
    await redis.callMasters('CONFIG', 'SET', 'cluster-link-sendbuf-limit', '1mb');
    await redis.callMasters('EVAL', `
      local function now() local time = redis.call('TIME') return time[1] + time[2] / 1e6 end
      redis.call('PUBLISH', 'elsewhere', string.rep('x', 2^21))
      local deadline = now() + 0.15
      while now() < deadline do end`, 0);

    assert.deepEqual(await client.nextPush(), insufficient('plain'));
  });

  test('Cluster: a node outlives the only master that it was given', async (t) => {
    const redis = await startCluster(t, { replicas: true });
    const [seed] = redis.servers;
    const node = await startNode(t, redis.engine({ cluster_address: [seed.address] }));
    const channels = range(1, 12).map((n) => `plain-${n}`);

    await seed.kill();
    await redis.failover(seed);

    for (const name of channels) await untilDelivered(node, node, name);
    await untilReady(node, 200);
  });
});
