// A node does not serve beside others with which it would lose messages.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import {
  HISTORY, PATIENT, RECOVERY, Relay, crash, onRedis, openChannels, reload, startServer,
  tryStartServer, untilClustered, untilReady,
} from '../support/js/index.js';
import { startNats } from '../support/js/nats.js';
import { startCluster, startRedis, startSharded } from '../support/js/redis/index.js';

/** Starts the servers A, B and C. Gives a function from such letters to an `engine` section. */
async function startShards(t) {
  const redis = await startSharded(t);
  const addressOf = (letter) => redis.servers['ABC'.indexOf(letter)].address;
  return (letters) => redis.engine({ ...PATIENT, address: [...letters].map(addressOf) });
}

async function refusalOf(t, config) {
  const { refusal } = await tryStartServer(t, config);
  assert.ok(refusal, 'the node has started');
  return refusal;
}

/**
 * As refusalOf(), where the broker does not count its listeners. On a loaded machine the others may
 * then reply only after the node has started, and it turns unready instead.
 */
async function objectionOf(t, config) {
  const { refusal, server } = await tryStartServer(t, config);
  if (refusal) return refusal;
  const { error } = await server.logged(/disagrees with an older one/);
  await server.stop();
  return error;
}

const FIRST = { node: { name: 'first' } };

describe('a node refuses to start', { concurrency: true }, () => {
  for (const [running, starting, difference] of [
    ['A', 'AB', 'the broker is Redis with 2 shards here and Redis with 1 shard there'],
    ['AB', 'B', 'the broker is Redis with 1 shard here and Redis with 2 shards there'],
    ['AB', 'BA', 'the server that is shard 1 of the broker here is shard 2 of the broker there'],
    ['AB', 'AC', 'the server that is shard 2 of the broker here is not used, or not reached, there'],
    ['AC', 'BC', 'the server that is shard 1 of the broker here is not used, or not reached, there'],
  ]) {
    test(`with the shards ${starting} beside ${running}, and starts once that has stopped`, async (t) => {
      const shards = await startShards(t);
      const first = await startServer(t, { engine: shards(running), ...FIRST });

      const refusal = await refusalOf(t, { engine: shards(starting) });

      assert.match(refusal, /beside node first \(/);
      assert.ok(refusal.includes(difference), refusal);
      await first.result('disconnect', { user: 'ann' });
      await untilReady(first);

      await (running === 'A' ? crash(first) : first.stop());
      await startServer(t, { engine: shards(starting) });
    });
  }

  test('with other shards for presence', async (t) => {
    const shards = await startShards(t);
    const broker = { enabled: true, ...shards('A') };
    const withPresence = (letters) => ({ broker, presence_manager: { enabled: true, ...shards(letters) } });
    await startServer(t, withPresence('BC'));

    assert.match(await refusalOf(t, { broker }), /presence manager is the node's own memory here/);
    assert.match(await refusalOf(t, withPresence('B')), /presence manager is Redis with 1 shard here/);
    assert.match(await refusalOf(t, withPresence('CB')), /shard 1 of the presence manager here is shard 2/);
  });

  test('with a shard more than a node on a Redis Cluster has', async (t) => {
    const [cluster, single] = [await startCluster(t), await startRedis(t)];
    const seed = (i) => `redis+cluster://${cluster.servers[i].address}`;
    const on = (...address) => ({ engine: single.engine({ ...PATIENT, address }) });
    const nodes = [await startServer(t, on(seed(0))), await startServer(t, on(seed(1)))];

    assert.match(await objectionOf(t, on(seed(2), single.server.address)), /2 shards here/);
    await untilClustered(nodes);
  });

  test('with another raw mode on NATS', async (t) => {
    const nats = await startNats(t);
    const raw = { enabled: true, prefix: 'app.', channel_replacements: { ':': '.', '/': '.' } };
    const on = (changes) => ({ broker: nats.broker({ raw_mode: { ...raw, ...changes } }) });
    await startServer(t, on({}));

    assert.match(await objectionOf(t, on({ enabled: false })), /raw_mode.enabled is off here and on there/);
    assert.match(await objectionOf(t, on({ prefix: 'x.' })), /raw_mode.prefix is "x." here and "app." there/);
    assert.match(await objectionOf(t, on({ channel_replacements: {} })), /channel_replacements is {} here/);
    await startServer(t, on({ channel_replacements: { '/': '.', ':': '.' } }));
  });

  test('without the history that a namespace has on another node', async (t) => {
    const config = await onRedis(t);
    const channel = openChannels({}, { chat: RECOVERY });
    await startServer(t, { ...config, channel });

    assert.match(
      await refusalOf(t, { ...config, channel: openChannels({}, { chat: {} }) }),
      /history in channel.namespaces\[chat\] is off here and on there/,
    );
    assert.match(
      await refusalOf(t, { ...config, channel: { ...channel, namespace_boundary: '/' } }),
      /channel.namespace_boundary is "\/" here and ":" there/,
    );
  });

  for (const lists of [['A', 'AB'], ['AB', 'BA']]) {
    test(`or the other does, when ${lists.join(' and ')} start together`, async (t) => {
      const shards = await startShards(t);

      const outcomes = await Promise.all(lists.map((list) => tryStartServer(t, { engine: shards(list) })));

      assert.equal(outcomes.filter(({ server }) => server).length, 1, JSON.stringify(outcomes.map((o) => o.refusal)));
    });
  }
});

describe('nodes agree', { concurrency: true }, () => {
  test('that reach the same servers by other addresses and sections', async (t) => {
    const redis = await startSharded(t, { shards: 2 });
    const relays = await Promise.all(redis.servers.map(({ port }) => Relay.start(t, port)));
    const half = { enabled: true, ...redis.engine({ ...PATIENT, address: relays.map(({ port }) => `127.0.0.1:${port}`) }) };

    const nodes = await Promise.all([
      startServer(t, { engine: redis.engine(PATIENT) }),
      startServer(t, { broker: half, presence_manager: half }),
    ]);

    await untilClustered(nodes);
    for (const node of nodes) await node.result('disconnect', { user: 'ann' });
  });

  test('that differ in their namespaces, or in how much history they keep', async (t) => {
    const config = await onRedis(t);
    const longer = { ...HISTORY, history_size: 500, presence: true };

    await untilClustered([
      await startServer(t, { ...config, channel: openChannels({}, { chat: RECOVERY, gone: {} }) }),
      await startServer(t, { ...config, channel: openChannels({}, { chat: longer, fresh: RECOVERY }) }),
    ]);
  });
});

test('a node that started while another was cut off is not ready once it finds them to differ', async (t) => {
  const redis = await startRedis(t);
  const relay = await Relay.start(t, redis.server.port);
  const engine = redis.engine({ ...PATIENT, address: [relay.address] });
  const first = await startServer(t, { engine, channel: openChannels(RECOVERY), ...FIRST });
  relay.cut();
  const second = await startServer(t, { engine: redis.engine(PATIENT), channel: openChannels() });

  relay.restore();

  await second.logged(/disagrees with an older one.*node first.*history in channel.without_namespace/);
  assert.match((await untilReady(second, 503)).body, /loses messages beside node first/);
  await untilReady(first);
  await first.stop();
  await untilReady(second);
});

test('reloads turn on history first, and recovery once every node has that', async (t) => {
  const config = { ...(await onRedis(t)), channel: openChannels() };
  const [a, b] = [await startServer(t, config), await startServer(t, config)];
  const reloadWith = (node, ...options) => reload(node, (file) => (file.channel = openChannels(...options)));

  const refused = await reloadWith(a, RECOVERY);
  assert.equal(refused.ok, false);
  assert.match(refused.problems[0], /history in channel.without_namespace is on here and off there/);
  assert.equal((await a.publish('news', 1)).offset, undefined);

  assert.ok((await reloadWith(a, HISTORY)).ok);
  assert.equal((await reloadWith(a, RECOVERY)).ok, false);
  assert.ok((await reloadWith(b, HISTORY)).ok);
  assert.ok((await reloadWith(a, RECOVERY, { fresh: RECOVERY })).ok);
  assert.equal((await reloadWith(b, {})).ok, false);
});
