// What channels do across two nodes, on each topology of Redis.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { FORMATS, PATIENT, crash, range, rebuild, revision, until } from '../support/js/index.js';
import {
  LEAST_RIGHTS, TOPOLOGIES, assertNothingDenied, insufficient, startNode, startRedis, startSharded,
  startTwoNodes,
} from '../support/js/redis/index.js';

const payloads = ({ publications = [] }) => publications.map(({ data }) => data);

/** Each takes the two nodes and the Redis, and has channels of its own. */
const PROMISES = {
  async 'a publication reaches both nodes, with its publisher and tags'(a, b) {
    const ann = await a.connect({ claims: { info: { name: 'Ann' } }, channels: ['news'] });
    const bob = await b.connect({ user: 'bob', format: 'protobuf', channels: ['news'] });

    await ann.publish('news', 'é\r\n');
    await b.publish('news', [2], { tags: { kind: 'late' } });

    const info = { user: 'ann', client: ann.connection.client, conn_info: { name: 'Ann' } };
    for (const client of [ann, bob]) {
      assert.deepEqual((await client.nextPushes(2)).map(({ pub }) => pub), [
        { data: 'é\r\n', info },
        { data: [2], tags: { kind: 'late' } },
      ]);
      await client.assertQuiet();
    }
  },

  async 'history written on one node is read, and removed, on the other'(a, b) {
    const channel = 'kept:log';
    const { epoch } = await b.result('history', { channel });
    await a.publishAll(channel, range(1, 103));
    const read = async (query) => payloads(await b.result('history', { channel, ...query }));

    assert.deepEqual(await read({ limit: -1 }), range(4, 103));
    assert.deepEqual(await read({ limit: 2, since: { epoch, offset: 50 } }), [51, 52]);
    assert.deepEqual(await read({ limit: 2, reverse: true }), [103, 102]);
    await b.result('history_remove', { channel });
    assert.deepEqual(await a.publish(channel, 'next'), { epoch, offset: 104 });
    assert.deepEqual(await read({ limit: -1 }), ['next']);
  },

  async 'a repeated key or a stale version is suppressed, whichever node has it'(a, b) {
    const channel = 'stream:once';
    const client = await b.connect({ channels: [channel] });

    const first = await a.publish(channel, 1, { idempotency_key: 'k' });
    assert.deepEqual(await b.publish(channel, 'repeat', { idempotency_key: 'k' }), first);
    const second = await b.publish(channel, 2, { version: 7 });
    assert.deepEqual(await a.publish(channel, 'stale', { version: 7 }), second);
    await a.publish(channel, 3, { version: 8 });

    assert.deepEqual(await client.nextPayloads(3), [1, 2, 3]);
  },

  async 'a client that left one node recovers on the other'(a, b) {
    const channel = 'stream:moving';
    const before = await a.connect();
    const { epoch } = await before.subscribe(channel);
    await a.publish(channel, 1);
    const { offset } = (await before.nextPush()).pub;
    before.destroy();
    await a.publishAll(channel, [2, 3]);

    const after = await b.connect();
    const result = await after.subscribe(channel, { recover: true, epoch, offset });
    await a.publish(channel, 4);

    assert.deepEqual([result.recovered, payloads(result)], [true, [2, 3]]);
    assert.deepEqual(await after.nextPayloads(1), [4]);
  },

  async 'a delta is made from a publication that another node took'(a, b) {
    for (const format of FORMATS) {
      const channel = `stream:${format}`;
      const client = await b.connect({ format });
      await client.subscribe(channel, { delta: 'fossil' });

      for (const [i, node] of [b, a, b].entries()) {
        await node.publish(channel, revision(i + 1), { delta: true });
      }

      const publications = (await client.nextPushes(3)).map(({ pub }) => pub);
      assert.deepEqual(publications.map(({ delta }) => delta), [undefined, true, true]);
      assert.deepEqual(rebuild(publications, format), range(1, 3).map(revision));
    }
  },

  async 'presence, joins and leaves cover both nodes'(a, b) {
    const room = { channel: 'room:hall' };
    const ann = await a.connect({ channels: [room.channel] });
    await ann.nextPush();
    await b.connect({ channels: [room.channel] });
    await ann.nextPush();

    const bob = await b.connect({ user: 'bob', claims: { info: [1] }, channels: [room.channel] });
    const info = { user: 'bob', client: bob.connection.client, conn_info: [1] };
    assert.deepEqual(await ann.nextPush(), { ...room, join: { info } });
    assert.deepEqual((await ann.result('presence', room)).presence[info.client], info);
    assert.deepEqual(await ann.result('presence_stats', room), { num_clients: 3, num_users: 2 });

    bob.destroy();
    assert.deepEqual(await ann.nextPush(), { ...room, leave: { info } });
    await until(async () => (await ann.result('presence_stats', room)).num_clients === 2);
    assert.deepEqual(await b.result('presence_stats', room), { num_clients: 2, num_users: 1 });
  },

  async 'names with braces, and names that look like their escapes, are channels apart'(a, b) {
    const names = ['{', '}', '{}', '}{', '{a}b', '{a}c', '%7B', '%', 'a}.top', '*', 'a b'];
    const channels = names.flatMap((name) => [`stream:${name}`, `room:${name}`]);
    const client = await b.connect({ channels });

    for (const channel of channels) await a.publish(channel, channel, { idempotency_key: '}{' });

    const received = () => client.pushes.filter(({ pub }) => pub?.data);
    await client.until(() => received().length === channels.length);
    for (const { channel, pub } of received()) assert.equal(pub.data, channel);
    for (const name of names) {
      const history = await a.result('history', { channel: `stream:${name}`, limit: -1 });
      assert.deepEqual(payloads(history), [`stream:${name}`]);
      assert.equal((await a.result('presence_stats', { channel: `room:${name}` })).num_clients, 1);
    }
  },

  async 'a node is subscribed to a channel only while it has a subscriber'(a, b, redis) {
    const nodesSubscribed = async () => {
      // The second is a Cluster's.
      const topics = ['x', '{x}'].map((name) => `centrifugo.gyre1.db0.channel.${name}`);
      const replies = await redis.callMasters('PUBSUB', 'NUMSUB', ...topics);
      return replies.reduce((sum, [, plain, , tagged]) => sum + plain + tagged, 0);
    };
    await a.publish('x', 1);
    assert.equal(await nodesSubscribed(), 0);

    const [leaving, staying] = await a.connectMany(2, { channels: ['x'] });
    assert.equal(await nodesSubscribed(), 1);
    const remote = await b.connect({ channels: ['x'] });
    assert.equal(await nodesSubscribed(), 2);

    await leaving.result('unsubscribe', { channel: 'x' });
    remote.destroy();
    await until(async () => (await nodesSubscribed()) === 1);
    await b.publish('x', 2);
    await staying.until(() => staying.pushes.at(-1)?.pub.data === 2);
    staying.destroy();
    await until(async () => (await nodesSubscribed()) === 0);
  },

  async 'a deleted top starts a new epoch, and subscribers are told'(a, b, redis) {
    const channel = 'stream:evicted';
    const client = await b.connect({ channels: [channel] });
    const old = await a.publish(channel, 1);
    await client.nextPush();

    for (const master of await redis.masters()) {
      const [key] = await master.call('KEYS', `*{${channel}}.top`);
      if (key) await master.call('DEL', key);
    }
    const { epoch, offset } = await a.publish(channel, 2);

    assert.notEqual(epoch, old.epoch);
    assert.equal(offset, 1);
    assert.deepEqual(await client.nextPush(), insufficient(channel));
    assert.deepEqual(payloads(await b.result('history', { channel, limit: -1 })), [2]);
  },
};

describe('two nodes', { concurrency: true }, () => {
  for (const [name, start] of TOPOLOGIES) {
    test(`on ${name}`, async (t) => {
      const redis = await start(t, LEAST_RIGHTS);
      const [a, b] = await startTwoNodes(t, redis.engine(PATIENT));
      for (const [promise, check] of Object.entries(PROMISES)) {
        await t.test(promise, () => check(a, b, redis));
      }
      await assertNothingDenied(redis);
    });
  }

  test('4 threads: all subscribers see one order, while others come and go', async (t) => {
    const redis = await startSharded(t, { shards: 2 });
    const nodes = await startTwoNodes(t, redis.engine(PATIENT), { node: { threads: 4 } });
    const channels = range(1, 4).map((n) => `stream:${n}`);
    const onEach = async (make) => (await Promise.all(nodes.map(make))).flat();
    const clients = await onEach((node) => node.connectMany(4, { channels }));
    const visitors = await onEach((node) => node.connectMany(4));

    await Promise.all([
      ...clients.flatMap((client, i) =>
        range(1, 10).flatMap((n) => channels.map((channel) => client.publish(channel, [i, n])))),
      ...visitors.flatMap((visitor) => range(1, 10).flatMap((n) => [
        visitor.subscribe(`room:${n % 2}`),
        visitor.result('unsubscribe', { channel: `room:${n % 2}` }),
      ])),
    ]);

    for (const client of clients) await client.until(() => client.pushes.length === 4 * 80);
    for (const channel of channels) {
      const stored = payloads(await nodes[0].result('history', { channel, limit: -1 }));
      for (const [i, { pushes }] of clients.entries()) {
        const seen = pushes.filter((push) => push.channel === channel).map(({ pub }) => pub.data);
        assert.deepEqual(seen, stored);
        assert.deepEqual(stored.filter(([by]) => by === i).map(([, n]) => n), range(1, 10));
      }
    }
    for (const channel of ['room:0', 'room:1']) {
      await until(async () => !(await nodes[0].result('presence_stats', { channel })).num_clients);
    }
  });

  test('the members of a killed node lapse, and those of a living one stay', async (t) => {
    const engine = (await startRedis(t)).engine({ ...PATIENT, presence_ttl: '5s' });
    const client = { presence_update_interval: '200ms' };
    const [a, b] = await startTwoNodes(t, engine, { client });
    const room = { channel: 'room:hall' };
    const ann = await a.connect({ channels: [room.channel] });
    await b.connect({ user: 'bob', channels: [room.channel] });

    await crash(b);

    await until(async () => (await a.result('presence_stats', room)).num_clients < 2);
    assert.deepEqual(await a.result('presence_stats', room), { num_clients: 1, num_users: 1 });
    const { presence } = await a.result('presence', room);
    assert.deepEqual(Object.keys(presence), [ann.connection.client]);
  });

  test('the members of a node that is stopped go at once, with a leave', async (t) => {
    const engine = (await startRedis(t)).engine({ ...PATIENT, presence_ttl: '1h' });
    const ann = await (await startNode(t, engine)).connect({ channels: ['room:hall'] });
    const stopping = await startNode(t, engine);
    await stopping.connect({ user: 'bob', channels: ['room:hall'] });

    await stopping.stop();

    await ann.until(() => ann.pushes.some(({ leave }) => leave?.info.user === 'bob'));
    assert.equal((await ann.result('presence_stats', { channel: 'room:hall' })).num_clients, 1);
  });
});
