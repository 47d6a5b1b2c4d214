// A master is replaced but goes on answering, so it acknowledges what the new one never sees.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { PATIENT, Relay, tryStartServer, until, untilReady } from '../support/js/index.js';
import {
  ADMIN, RedisServer, insufficient, publishOnceAble, startNode, startRedis, startSentinel,
} from '../support/js/redis/index.js';

const channel = 'stream:a';

/** Fails over, but the old master stays one, and a node hears nothing of it until catchUp(). */
async function splitSentinels(t) {
  const redis = await startSentinel(t);
  const relay = await Relay.start(t, redis.sentinels[0].port);
  const stale = await startNode(t, redis.engine({ ...PATIENT, sentinel_address: relay.address }));
  const sound = await startNode(t, redis.engine(PATIENT));
  const { master } = await redis.roles();
  await master.call('ACL', 'SETUSER', ADMIN.user, '-slaveof', '-replicaof');
  await redis.settled();
  relay.cut();
  await redis.failover();
  await sound.logged(/Redis is available again/);
  return { stale, sound, catchUp: () => relay.restore() };
}

/** Two nodes reach a master through one address. swap() promotes its replica and leads there. */
async function behindOneAddress(t, access = {}) {
  const redis = await startRedis(t, access);
  const settings = [`replicaof 127.0.0.1 ${redis.server.port}`];
  const replica = await RedisServer.start(t, { ...access, settings });
  const target = { host: '127.0.0.1', port: redis.server.port };
  const { port } = await Relay.start(t, target);
  const engine = redis.engine({ ...PATIENT, address: [`127.0.0.1:${port}`] });
  async function swap() {
    await replica.caughtUpWith(redis.server);
    await replica.call('REPLICAOF', 'NO', 'ONE');
    target.port = replica.port;
  }
  return { engine, replica, swap };
}

/** Subscribes with and without a position. assertTold() requires that both are told of a gap. */
async function watch(node) {
  const positioned = await node.connect();
  const plain = await node.connect({ channels: ['plain'] });
  const { epoch, offset = 0 } = await positioned.subscribe(channel);
  const isRecovered = async () => (await node.recover(channel, { epoch, offset })).recovered ?? false;
  async function assertTold() {
    assert.deepEqual(await positioned.nextPush(), insufficient(channel));
    assert.deepEqual(await plain.nextPush(), insufficient('plain'));
    assert.equal(await isRecovered(), false);
  }
  return { isRecovered, assertTold };
}

/** Whether the node acknowledged a publication. Once its lease has run out, it no longer does. */
const acknowledges = async (node) => !(await node.api('publish', { channel, data: 'lost' })).error;

describe('a replaced master', { concurrency: true }, () => {
  test('Sentinel: a node that published through it tells everybody when it follows', async (t) => {
    const { stale, sound, catchUp } = await splitSentinels(t);
    const { assertTold } = await watch(sound);

    await acknowledges(stale);
    catchUp();

    await assertTold();
  });

  for (const signal of ['SIGTERM', 'SIGKILL']) {
    test(`Sentinel: the others tell for a node that gets ${signal} before it follows`, async (t) => {
      const { stale, sound } = await splitSentinels(t);
      const { isRecovered, assertTold } = await watch(sound);

      await acknowledges(stale);
      await stale.stop(signal);

      assert.equal(await isRecovered(), false);
      await assertTold();
    });
  }

  test('Sentinel: a node that cannot confirm its master stops acknowledging', async (t) => {
    const { stale, catchUp } = await splitSentinels(t);

    await untilReady(stale, 503);
    assert.equal(await acknowledges(stale), false);
    await stale.logged(/its master may have been replaced: 0 of the 1 sentinels name it/);

    catchUp();
    await publishOnceAble(stale, channel, 'on the new master');
  });

  test('Sentinel: a node does not start on a master that only a minority names', async (t) => {
    const redis = await startSentinel(t, { sentinels: 3 });
    for (const sentinel of redis.sentinels.slice(1)) await sentinel.kill();

    const { refusal } = await tryStartServer(t, { engine: redis.engine(PATIENT) });

    assert.match(refusal, /1 of the 3 sentinels name it/);
  });

  test('one address: a presence manager of its own leaves it too', async (t) => {
    const { engine, replica, swap } = await behindOneAddress(t);
    const broker = await startRedis(t);
    const node = await startNode(t, broker.engine(PATIENT), {
      presence_manager: { enabled: true, ...engine },
    });

    await swap();

    await node.logged(/Redis is available again/);
    await node.connect({ channels: ['room:a'] });
    assert.equal(await replica.call('HLEN', 'centrifugo.gyre1.{room:a}.presence'), 1);
  });

  for (const [rights, access] of Object.entries({
    'with INFO': {},
    'without INFO': { user: 'gyre', password: 'secret', rights: '~* &* +@all -@dangerous' },
  })) {
    test(`one address, ${rights}: a node leaves it unaided, and nothing is lost untold`, async (t) => {
      const { engine, replica, swap } = await behindOneAddress(t, access);
      const stale = await startNode(t, engine);
      await stale.publish(channel, 'copied');
      await swap();
      const sound = await startNode(t, engine);
      const client = await sound.connect({ channels: [channel] });

      const { result } = await stale.api('publish', { channel, data: 'last' });

      if (result) {
        const push = await client.nextPush();
        if (push.pub?.data !== 'last') assert.deepEqual(push, insufficient(channel));
      }
      const nodes = () => replica.call('PUBSUB', 'CHANNELS', '*.probe.*');
      await until(async () => (await nodes()).length === 2, 'both nodes to use the new master');
      await untilReady(stale, 200);
      const { epoch, offset } = await publishOnceAble(stale, channel, 'shared');
      const top = await sound.result('history', { channel });
      assert.deepEqual([top.offset, typeof epoch], [offset, 'string']);
    });
  }

  test('nobody is missed once every node has followed', async (t) => {
    const { engine, replica, swap } = await behindOneAddress(t);
    const nodes = [await startNode(t, engine), await startNode(t, engine)];

    await swap();

    for (const node of nodes) await node.logged(/Redis is available again/);
    const states = async () => (await replica.call('HVALS', 'centrifugo.gyre1.nodes')).join();
    assert.doesNotMatch(await states(), /missing/);
    await until((await watch(nodes[0])).isRecovered, 'a recovery');
  });
});
