// What the server API, the emulation endpoint and single_connection do across nodes.
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { describe, test } from 'node:test';
import {
  BROKERS, EMULATED, JOIN_LEAVE, RECOVERY, emulate, onNats, onRedis, openChannels, range, startNode,
  startNodes, unixTime, until,
} from '../support/js/index.js';

for (const [name, startBroker] of BROKERS) {
  describe(`two nodes on ${name}`, { concurrency: true }, () => {
    const start = async (t, more) => {
      const config = { ...(await startBroker(t)), ...more };
      const nodes = [{ name: 'a' }, { name: 'b', threads: 4 }];
      return startNodes(t, ...nodes.map((node) => ({ ...config, node })));
    };

    test('4 threads: orders reach the chosen connections of every node', async (t) => {
      const [a, b] = await start(t);
      const anns = [await a.connect(), await b.connect(), await b.connect({ format: 'protobuf' })];
      const bob = await b.connect({ user: 'bob' });

      await a.result('subscribe', { user: 'ann', channel: 'news', data: { hello: 1 } });
      for (const ann of anns) assert.deepEqual((await ann.nextPush()).subscribe.data, { hello: 1 });
      await a.publish('news', 1);
      for (const ann of anns) assert.deepEqual(await ann.nextPayloads(1), [1]);

      const client = anns[1].connection.client;
      await a.result('unsubscribe', { user: 'ann', client, channel: 'news' });
      assert.equal((await anns[1].nextPush()).unsubscribe.code, 2000);

      await b.result('refresh', { user: 'ann', expire_at: unixTime(3600) });
      for (const ann of anns) assert.equal((await ann.nextPush()).refresh.expires, true);

      const disconnect = { code: 4500, reason: 'bye' };
      await a.result('disconnect', { user: 'ann', whitelist: [client], disconnect });
      for (const ann of [anns[0], anns[2]]) assert.equal(await ann.closed(), 4500);
      assert.deepEqual(anns[2].ending, disconnect);
      await anns[1].assertQuiet();
      await bob.assertQuiet();
    });

    test('info, channels and connections count every node, until one leaves', async (t) => {
      const [a, b] = await start(t);
      const here = await a.connect({ channels: ['news'] });
      const there = await b.connect({ channels: ['news', 'sport'], claims: { meta: { n: 1 } } });
      await b.connect({ user: 'bob', channels: ['news'] });

      const { nodes } = await a.result('info');
      assert.deepEqual(nodes.map((n) => [n.name, n.num_clients, n.num_subs]), [['a', 1, 1], ['b', 2, 3]]);
      assert.deepEqual(await a.result('channels'), {
        channels: { news: { num_clients: 3 }, sport: { num_clients: 1 } },
      });
      assert.deepEqual(Object.keys((await a.result('channels', { pattern: 's*' })).channels), ['sport']);
      const { connections } = await a.result('connections', { user: 'ann' });
      assert.deepEqual(Object.keys(connections), [here, there].map((c) => c.connection.client));
      assert.deepEqual(connections, (await b.result('connections', { user: 'ann' })).connections);

      await b.stop();
      await a.logged(/node left/);
      assert.deepEqual(await a.result('channels'), { channels: { news: { num_clients: 1 } } });
    });

    test('long lists of channels are added up, and come in order', async (t) => {
      const [a, b] = await start(t, { client: { channel_limit: 200 } });
      const names = range(0, 1199).map((n) => `${'x'.repeat(200)}${1000 + n}`);
      for (const first of range(0, 7)) {
        await a.connect({ channels: names.slice(100 * first, 100 * first + 100) });
        await b.connect({ channels: names.slice(100 * first + 400, 100 * first + 500) });
      }

      const { channels } = await a.result('channels');

      const expected = names.map((name, n) => [name, { num_clients: n >= 400 && n < 800 ? 2 : 1 }]);
      assert.deepEqual(Object.entries(channels), expected);
    });

    test('an order and an answer may each be larger than a message of the broker', async (t) => {
      const [a, b] = await start(t, { client: { queue_max_size: 16 << 20 } });
      const client = await b.connect();
      const data = 'é'.repeat(1 << 20);
      await a.result('subscribe', { user: 'ann', channel: 'news', data });
      assert.ok((await client.nextPush()).subscribe.data === data);

      const meta = { text: 'x'.repeat(40_000) };
      await b.connectMany(40, { user: 'bob', claims: { meta } });
      const { connections } = await a.result('connections', { user: 'bob' });
      const whole = Object.values(connections).filter(({ state }) => state.meta.text === meta.text);
      assert.equal(whole.length, 40);
    });

    test('an emulation request may land on any node', async (t) => {
      const [a, b] = await start(t);
      let connection;
      for (const [transport, format] of EMULATED) {
        const client = await b.connect({ transport, format });
        connection = client.connection;
        const commands = [
          { id: 7, subscribe: { channel: 'news' } },
          { id: 8, publish: { channel: 'news', data: 1 } },
        ];
        assert.equal(await emulate(a, connection, commands, format), 204);
        assert.ok((await client.reply(8)).publish);
        assert.deepEqual(await client.nextPayloads(1), [1]);
      }

      assert.equal(await emulate(a, { ...connection, session: randomUUID() }, [{}]), 204);
      for (const node of [randomUUID(), '']) {
        assert.equal(await emulate(a, { ...connection, node }, [{}]), 404);
      }
      await b.stop();
      await a.logged(/node left/);
      assert.equal(await emulate(a, connection, [{}]), 404);
    });

    // On NATS, presence is each node's own.
    test('single_connection closes the connection on the other node', async (t) => {
      const [a, b] = await start(t, {
        channel: openChannels({ presence: true }),
        client: { subscribe_to_user_personal_channel: { enabled: true, single_connection: true } },
      });
      const bob = await a.connect({ user: 'bob' });
      const first = await a.connect();
      const second = await b.connect();
      assert.equal(await first.closed(), 3504);
      await second.sync();

      const rivals = await Promise.allSettled(range(1, 6).map((i) => [a, b][i % 2].connect()));
      const all = [second, ...rivals.flatMap((rival) => rival.value ?? [])];
      await until(() => all.filter((client) => !client.ending).length <= 1);
      await bob.sync();
    });
  });
}

test('a subscribe order brings its position and overrides along', async (t) => {
  const config = { ...(await onRedis(t)), channel: openChannels(RECOVERY) };
  const [a, b] = await startNodes(t, config, config);
  const client = await b.connect();
  const since = await a.publish('news', 1);
  await a.publish('news', 2);

  const on = { value: true };
  await a.result('subscribe', {
    user: 'ann', channel: 'news', info: { role: 'x' }, recover_since: since,
    override: { join_leave: on, force_push_join_leave: on },
  });
  // A join does not wait for a replay.
  const [subscribed, ...rest] = await client.nextPushes(3);
  const [missed, joined] = rest[0].pub ? rest : rest.reverse();
  assert.equal(subscribed.subscribe.offset, 1);
  assert.equal(missed.pub.data, 2);
  assert.deepEqual(joined.join.info.chan_info, { role: 'x' });
});

test('an order fails on a node that lacks its namespace, which answers with its API off', async (t) => {
  const config = await onRedis(t);
  const a = await startNode(t, { ...config, channel: openChannels({}, { fresh: {} }) });
  const b = await startNode(t, { ...config, http_api: { disabled: true } });
  const client = await b.connect();
  await a.logged(/node joined/);

  await a.result('subscribe', { user: 'nobody there', channel: 'fresh:news' });
  assert.equal((await a.api('subscribe', { user: 'ann', channel: 'fresh:news' })).error.code, 100);
  await b.logged(/channel.namespaces on this node lacks its namespace/);
  await client.assertQuiet();
  assert.equal((await a.result('info')).nodes[1].num_clients, 1);
});

test('NATS for the broker and Redis for presence: a node that stops takes its members along', async (t) => {
  const config = {
    ...(await onNats(t)),
    presence_manager: { enabled: true, ...(await onRedis(t)).engine },
    channel: openChannels({ presence: true, ...JOIN_LEAVE }),
  };
  const [a, b] = await startNodes(t, config, config);
  const watcher = await a.connect({ channels: ['room'] });
  const members = await b.connectMany(20, { channels: ['room'] });
  await watcher.nextPushes(21);
  assert.equal((await a.result('presence_stats', { channel: 'room' })).num_clients, 21);

  await b.stop();
  for (const member of members) assert.equal(await member.closed(), 3001);
  assert.equal((await a.result('presence_stats', { channel: 'room' })).num_clients, 1);
  assert.ok((await watcher.nextPushes(20)).every((push) => push.leave));
});
