// Bans and the redis_user_command limiter, across nodes.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import {
  BROKERS, PATIENT, connectOutcome, crash, openChannels, range, startNode, startNodes, until,
  untilReady,
} from '../support/js/index.js';
import { startRedis } from '../support/js/redis/index.js';

const untilOutcome = (node, claims, outcome) =>
  until(async () => (await connectOutcome(node, claims)) === outcome, `${claims.sub}: ${outcome}`);

const storedKeys = (redis) => redis.server.call('HKEYS', 'centrifugo.gyre1.{records}.records');

describe('bans', { concurrency: true }, () => {
  for (const [name, startBroker] of BROKERS) {
    test(`${name}, 4 threads: they close connections on every node, and a new node knows them`, async (t) => {
      const config = { ...(await startBroker(t)), node: { threads: 4 } };
      const [a, b] = await startNodes(t, config, config);
      const claims = [{ sub: 'ann' }, { sub: 'bob', jti: 'lost' }, { sub: 'cy', iat: 1 }, { sub: 'di' }];
      const clients = await Promise.all(claims.map((own) => b.connect({ claims: own })));

      await a.result('block_user', { user: 'ann' });
      await a.result('revoke_token', { uid: 'lost' });
      await a.result('invalidate_user_tokens', { user: 'cy' });
      await a.result('block_user', { user: 'di' });
      assert.deepEqual(await Promise.all(clients.map((c) => c.closed())), [3503, 3500, 3500, 3503]);
      await b.result('unblock_user', { user: 'di' });
      await untilOutcome(a, claims[3], 'ok');

      // More than one page of the store, and of a node's answer.
      const commands = range(1, 1200).map((i) => ({ block_user: { user: `u${i}` } }));
      const { replies } = await a.api('batch', { commands, parallel: true });
      assert.ok(replies.every((reply) => reply.block_user));
      if (name === 'Redis') await Promise.all([a, b].map(crash));

      const heir = await startNode(t, config);
      // On a loaded machine the others may greet it too late to be asked before it serves.
      if (name === 'NATS') await untilOutcome(heir, claims[2], 3500);
      const all = [...claims, { sub: 'u1' }, { sub: 'u999' }];
      const outcomes = await Promise.all(all.map((own) => connectOutcome(heir, own)));
      assert.deepEqual(outcomes, [3503, 3500, 3500, 'ok', 3503, 3503]);
    });
  }

  test('a node catches up on the block and the unblock that it did not hear', async (t) => {
    const redis = await startRedis(t);
    const relay = await redis.server.pubsubRelay(t);
    const [a, b] = await startNodes(t, { engine: redis.engine(PATIENT) },
      { engine: redis.engine({ address: [relay.address] }) });
    await a.result('block_user', { user: 'ann' });
    await untilOutcome(b, { sub: 'ann' }, 3503);
    const bob = await b.connect({ user: 'bob' });

    relay.cut();
    const answers = await Promise.all([
      a.api('unblock_user', { user: 'ann' }), a.api('block_user', { user: 'bob' }),
    ]);
    assert.deepEqual(answers.map(({ error }) => error?.code), [100, 100]);
    relay.restore();

    assert.equal(await bob.closed(), 3503);
    await untilOutcome(b, { sub: 'ann' }, 'ok');
  });

  for (const [how, empty] of Object.entries({
    'restarts empty': (redis) => redis.restart({ empty: true }),
    'is flushed': (redis) => redis.server.call('FLUSHALL'),
  })) {
    test(`when Redis ${how}, a running node keeps them and puts them back`, async (t) => {
      const redis = await startRedis(t);
      const config = { engine: redis.engine(PATIENT) };
      const node = await startNode(t, config);
      await node.result('block_user', { user: 'ann' });

      await empty(redis);
      await until(async () => (await storedKeys(redis)).includes('bans-complete'));
      assert.equal(await connectOutcome(node, { sub: 'ann' }), 3503);
      await crash(node);
      assert.equal(await connectOutcome(await startNode(t, config), { sub: 'ann' }), 3503);
    });
  }

  test('one that Redis cannot take is an error, holds on its node, and spreads later', async (t) => {
    const redis = await startRedis(t);
    const config = { engine: redis.engine(PATIENT) };
    const [a, b] = await startNodes(t, config, config);
    const [here, there] = [await a.connect(), await b.connect()];

    await redis.stop();
    await untilReady(a, 503);
    assert.equal((await a.api('block_user', { user: 'ann' })).error.code, 100);
    assert.equal(await here.closed(), 3503);
    await there.sync();

    await redis.start();
    assert.equal(await there.closed(), 3503);
  });

  test('a record in another format is logged and left alone', async (t) => {
    const redis = await startRedis(t);
    const field = ['centrifugo.gyre1.{records}.records', 'ban:1:3:ann'];
    await redis.server.call('HSET', ...field, '0 2future');

    const node = await startNode(t, { engine: redis.engine(PATIENT) });
    await node.logged(/ban skipped.*unknown format version/);
    assert.equal(await redis.server.call('HGET', ...field), '0 2future');
  });
});

describe('redis_user_command', { concurrency: true }, () => {
  const hourly = (rate) => ({ enabled: true, buckets: [{ rate, interval: '1h' }] });
  const limiter = (redis, limits) => ({
    channel: openChannels({}, { feed: {} }),
    client: { concurrency: 8, rate_limit: { redis_user_command: { enabled: true, redis, ...limits } } },
  });
  const publish = (client, channel = 'news') => client.outcome('publish', { channel, data: 1 });

  test('4 threads: a user has one allowance on all nodes, for each operation and override', async (t) => {
    const redis = await startRedis(t);
    const config = {
      engine: redis.engine(PATIENT),
      node: { threads: 4 },
      ...limiter({ reuse_from_engine: true }, {
        connect: hourly(2),
        default: hourly(5),
        publish: { namespace_overrides: [{ namespace_name: 'feed', ...hourly(5) }] },
      }),
    };
    const [a, b] = await startNodes(t, config, config);
    const anns = [await a.connect(), await b.connect()];
    assert.equal(await connectOutcome(a, { sub: 'ann' }), 111);

    for (const channel of ['news', 'feed:a']) {
      const outcomes = await Promise.all(range(1, 8).map((i) => publish(anns[i % 2], channel)));
      assert.deepEqual(outcomes.sort(), [111, 111, 111, 'ok', 'ok', 'ok', 'ok', 'ok']);
    }
    await a.logged(/over client.rate_limit.redis_user_command/);
    await anns[0].subscribe('sport');
    assert.equal(await publish(await b.connect({ user: 'bob' })), 'ok');
    const anonymous = await a.connect({ user: '' });
    await Promise.all(range(1, 6).map(() => anonymous.sync()));
  });

  test('a command that is not limited does not overtake one that is', async (t) => {
    const { redis } = (await startRedis(t)).engine(PATIENT);
    const node = await startNode(t, limiter(redis, { subscribe: hourly(5) }));
    const client = await node.connect();

    const channel = 'news';
    client.send({ id: 8, subscribe: { channel } }, { id: 9, unsubscribe: { channel } });
    assert.ok((await client.reply(8)).subscribe && (await client.reply(9)).unsubscribe);
    assert.equal(await node.subscriberCount(channel), 0);
  });

  test('while its Redis is down each node counts alone, and stays ready', async (t) => {
    const redis = await startRedis(t);
    const config = limiter(redis.engine(PATIENT).redis, { publish: hourly(2) });
    const node = await startNode(t, config);
    const ann = await node.connect();

    await redis.kill();
    assert.deepEqual([await publish(ann), await publish(ann), await publish(ann)], ['ok', 'ok', 111]);
    await node.logged(/counts on this node alone/);
    assert.equal((await node.request('GET', '/ready')).status, 200);

    await redis.start();
    await until(async () => (await publish(ann)) === 'ok');
    await node.logged(/counts across nodes again/);
  });
});
