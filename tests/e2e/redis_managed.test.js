// Every use of Redis works on the managed services, and for a user with few rights.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { EDGES, NO_GRACE, startReceiver } from '../support/js/events.js';
import {
  PATIENT, connectOutcome, crash, range, statusOf, until, untilClustered,
} from '../support/js/index.js';
import {
  DRAGONFLY, ELASTICACHE_SERVERLESS, REDIS_CLOUD, SERVICES, converse, startManaged, startNode,
  startTwoNodes,
} from '../support/js/redis/index.js';

/** A name whose braces must not decide the slot of its keys or of its topic. */
const ODD = 'a{b}%';

async function assertPublishes(a, b) {
  for (const channel of ['plain', ODD, 'kept:a', `kept:${ODD}`]) {
    const clients = [await a.connect({ channels: [channel] }), await b.connect({ channels: [channel] })];
    await a.publish(channel, 1);
    const first = await a.publish(channel, 2, { idempotency_key: 'k' });
    const repeated = await b.publish(channel, 2, { idempotency_key: 'k' });
    await b.publish(channel, 3);

    assert.deepEqual([repeated.offset, repeated.epoch], [first.offset, first.epoch]);
    for (const client of clients) assert.deepEqual(await client.nextPayloads(3), [1, 2, 3]);
  }
}

async function assertRecovers(a, b) {
  const channel = 'stream:a';
  const seen = await a.publish(channel, 1);
  await b.publishAll(channel, [2, 3]);

  const client = await b.connect();
  const { recovered, publications } = await client.subscribe(channel, { recover: true, ...seen });
  await a.publish(channel, 4);

  assert.deepEqual([recovered, publications.map(({ data }) => data)], [true, [2, 3]]);
  assert.deepEqual(await client.nextPayloads(1), [4]);
  await a.result('history_remove', { channel });
  assert.deepEqual((await b.result('history', { channel, limit: -1 })).publications ?? [], []);
}

async function assertKeepsPresence(a, b) {
  const channel = 'room:a';
  const ann = await a.connect({ channels: [channel] });
  await b.connect({ channels: [channel] });
  const bob = await b.connect({ user: 'bob', channels: [channel] });
  const stats = () => a.result('presence_stats', { channel });

  await ann.until(() => ann.pushes.some(({ join }) => join?.info.user === 'bob'), 'a join');
  const { presence } = await a.result('presence', { channel });
  assert.deepEqual(Object.values(presence).map(({ user }) => user).sort(), ['ann', 'ann', 'bob']);
  assert.deepEqual(await stats(), { num_clients: 3, num_users: 2 });

  bob.destroy();
  await until(async () => (await stats()).num_clients === 2, 'the entry to go');
  assert.deepEqual(await stats(), { num_clients: 2, num_users: 1 });
}

describe('managed services', { concurrency: true }, () => {
  for (const [name, service] of SERVICES) {
    test(`${name}: publishing, idempotency, recovery and presence`, async (t) => {
      const redis = await startManaged(t, service);
      const [a, b] = await startTwoNodes(t, redis.engine(PATIENT));

      await assertPublishes(a, b);
      await assertRecovers(a, b);
      await assertKeepsPresence(a, b);

      for (const node of [a, b]) {
        assert.equal(await statusOf(node, '/ready'), 200);
        assert.deepEqual(node.log.filter(({ level }) => level === 'error'), []);
      }
    });

    test(`${name}: shared rate limits, events and bans`, async (t) => {
      const engine = (await startManaged(t, service)).engine(PATIENT);
      const receiver = await startReceiver(t);
      // An hour is no multiple of 7 microseconds, so the script has fractions to round.
      const publish = { enabled: true, buckets: [{ rate: 7, interval: '1h' }] };
      const [a, b] = await startTwoNodes(t, engine, {
        client: { rate_limit: { redis_user_command: { enabled: true, redis: engine.redis, publish } } },
        events: receiver.options({ types: EDGES, ...NO_GRACE }),
      });
      await untilClustered([a, b]);
      const clients = [await a.connect(), await b.connect()];

      const outcomes = [];
      for (const data of range(1, 9)) {
        outcomes.push(await clients[data % 2].outcome('publish', { channel: 'a', data }));
      }
      assert.deepEqual(outcomes, [...Array(7).fill('ok'), 111, 111]);

      await receiver.got('user_online ann');
      assert.deepEqual((await b.result('online_users')).users, [{ user: 'ann' }]);
      await a.result('block_user', { user: 'ann', expire_at: 4_000_000_000 });
      assert.deepEqual(await Promise.all(clients.map((client) => client.closed())), [3503, 3503]);
      await receiver.got('user_offline ann');
      assert.deepEqual(receiver.story, ['user_online ann', 'user_offline ann']);

      await Promise.all([a, b].map(crash));
      assert.equal(await connectOutcome(await startNode(t, engine), { sub: 'ann' }), 3503);
    });
  }

  test('ElastiCache Serverless: the presence of a killed node lapses, without TIME', async (t) => {
    const redis = await startManaged(t, ELASTICACHE_SERVERLESS);
    const engine = redis.engine({ ...PATIENT, presence_ttl: '2s' });
    const [a, b] = await startTwoNodes(t, engine, { client: { presence_update_interval: '200ms' } });
    await a.connect({ user: 'ann', channels: ['room:a'] });
    await b.connect({ user: 'bob', channels: ['room:a'] });

    await crash(b);

    await until(async () => {
      const { presence = {} } = await a.result('presence', { channel: 'room:a' });
      return String(Object.values(presence).map(({ user }) => user)) === 'ann';
    }, 'only ann to be present');
  });

  test('the imitations refuse what the services do', async (t) => {
    for (const [service, script, keys, refusal] of [
      [REDIS_CLOUD, "redis.call('INFO')", ['a'], /not allowed from script/],
      [ELASTICACHE_SERVERLESS, "redis.call('TIME')", ['a'], /not allowed from script/],
      [ELASTICACHE_SERVERLESS, "redis.call('PUBLISH', 'b', '')", ['a'], /same slot/],
      [ELASTICACHE_SERVERLESS, 'return 1', ['a', 'b'], /CROSSSLOT/],
      [ELASTICACHE_SERVERLESS, 'return 1', [], /without any input keys/],
      [DRAGONFLY, "redis.call('MGET', 'a', 'b')", ['a'], /undeclared key/],
      [DRAGONFLY, "string.format('%s %d', 'a', 1 / 2)", ['a'], /no integer representation/],
    ]) {
      const { proxy } = await startManaged(t, service);
      const target = { host: '127.0.0.1', port: proxy.port };
      await assert.rejects(converse(target, [['EVAL', script, keys.length, ...keys]]), refusal);
    }
  });
});
