// Who is online over several nodes, while nodes, links and Redis fail.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { EDGES, NO_GRACE, startReceiver, startReporting } from '../support/js/events.js';
import {
  LEEWAY_S, PATIENT, Relay, crash, openChannels, range, takesAtLeast, until,
} from '../support/js/index.js';
import {
  LEAST_RIGHTS, TOPOLOGIES, assertNothingDenied, startCluster, startRedis, startSentinel,
} from '../support/js/redis/index.js';

const LEEWAY = `${LEEWAY_S}s`;
const keyOf = (name) => `centrifugo.gyre1.{events}.${name}`;

/** A receiver and two nodes. The first reaches Redis through `relay` if it has `relayed` options. */
async function startPair(t, redis, events, { relayed } = {}) {
  const receiver = await startReceiver(t);
  const start = (more) => startReporting(t, receiver, { types: EDGES, ...NO_GRACE, ...events }, {
    engine: redis.engine({ ...PATIENT, ...more }),
    // In any other namespace a cut link ends the subscriptions, and these clients do not renew them.
    channel: openChannels({ slow_consumer: 'latest' }),
  });
  const relay = relayed && await Relay.start(t, redis.server.port);
  const first = await start(relayed && { address: relay.address, ...relayed });
  return { receiver, relay, first, second: await start(), start };
}

/** Returns once all that `node` had to report, and all that was decided, has been delivered. */
async function flush(receiver, node, user = 'marker') {
  await node.connect({ user });
  await receiver.got(`user_online ${user}`);
}

const storyOf = (receiver, name) => receiver.story.filter((words) => words.endsWith(` ${name}`));

for (const [name, startTopology] of TOPOLOGIES) {
  test(`a user on two nodes is online once, until the last is killed: ${name}`, async (t) => {
    const redis = await startTopology(t, LEAST_RIGHTS);
    const { receiver, first, second } = await startPair(t, redis, { node_timeout: LEEWAY });
    const ann = await first.connect({ channels: ['news'] });
    await second.connect({ channels: ['news'] });
    await flush(receiver, second, 'bob');
    ann.destroy();
    await first.untilSubscribers('news', 1);
    await flush(receiver, first);
    assert.deepEqual(receiver.users.names, ['ann', 'bob', 'marker']);

    // Its lease was renewed no longer ago than a third of the timeout.
    await takesAtLeast(LEEWAY_S * 1000 * 2 / 3, () => crash(second).then(() => receiver.shows(['marker'])));

    await receiver.got('channel_vacated news');
    assert.deepEqual(storyOf(receiver, 'ann'), ['user_online ann', 'user_offline ann']);
    assert.deepEqual(storyOf(receiver, 'news'), ['channel_occupied news', 'channel_vacated news']);
    assert.deepEqual((await first.result('online_users')).users, [{ user: 'marker' }]);
    await assertNothingDenied(redis);
  });
}

for (const [how, end] of Object.entries({ stops: (node) => node.stop(), 'is killed': crash })) {
  test(`whoever moves to another node when theirs ${how} stays online`, async (t) => {
    const events = { grace: LEEWAY, node_timeout: LEEWAY, types: [] };
    const { receiver, first, second } = await startPair(t, await startRedis(t), events);
    await first.connect({ channels: ['news'] });
    await flush(receiver, first, 'bob');

    await end(first);
    await second.connect({ channels: ['news'] });

    await receiver.got('user_offline bob');
    await receiver.got(end === crash ? 'events_lost node_timeout' : 'disconnect ann');
    await flush(receiver, second);
    const edges = receiver.story.filter((words) => /^(user|channel)_\w+ (ann|news)/.test(words));
    assert.deepEqual(edges, ['user_online ann', 'channel_occupied news']);
  });
}

test('a grace outlives the node on which it began', async (t) => {
  const redis = await startRedis(t);
  const { receiver, first } = await startPair(t, redis, { grace: '2s', node_timeout: '1h' });
  const ann = await first.connect();
  await receiver.got('user_online ann');

  ann.destroy();
  await until(async () => (await redis.server.call('ZCARD', keyOf('leaving'))) === 1);
  await until(async () => (await redis.server.call('ZCARD', keyOf('outbox'))) === 0);
  await crash(first);

  await receiver.got('user_offline ann');
});

test('an event outlives the node that decided it, under the same id', async (t) => {
  const { receiver, first, second, start } = await startPair(t, await startRedis(t), { node_timeout: '1s' });
  await second.stop();
  await receiver.got('events_lost reset');
  receiver.refuse();
  await first.connect();
  const refused = await receiver.offered('user_online ann');

  await crash(first);
  receiver.recover();
  await start();

  await receiver.got('user_offline ann');
  assert.deepEqual(await receiver.got('user_online ann'), refused);
});

test('what a stopping node could not deliver is counted by another', async (t) => {
  const receiver = await startReceiver(t);
  const config = { engine: (await startRedis(t)).engine(PATIENT), shutdown: { timeout: LEEWAY } };
  const events = { types: ['connect', 'disconnect'] };
  const first = await startReporting(t, receiver, events, config);
  await startReporting(t, receiver, events, config);
  await receiver.got('events_lost reset');
  receiver.refuse();
  await first.connect();

  await first.stop();
  receiver.recover();

  assert.equal((await receiver.got('events_lost overflow')).count, 2);
});

test('a node that was cut off restores its own', async (t) => {
  const { receiver, relay, first } = await startPair(t, await startRedis(t), { node_timeout: '1s' }, { relayed: {} });
  await first.connect({ channels: ['news'] });
  const bob = await first.connect({ user: 'bob' });
  await receiver.shows(['ann', 'bob']);

  relay.cut();
  await receiver.shows([]);
  await receiver.got('channel_vacated news');
  bob.destroy();
  relay.restore();

  await receiver.shows(['ann']);
  await receiver.got('channel_occupied news', 2);
});

test('a report whose answer is lost is made again, and counts once', async (t) => {
  const relayed = { io_timeout: '1s' };
  const { receiver, relay, first, second } = await startPair(t, await startRedis(t), { node_timeout: '1h', timeout: LEEWAY }, { relayed });
  const bob = await first.connect({ user: 'bob' });
  await receiver.shows(['bob']);

  relay.silence();
  const ann = await first.connect();
  bob.destroy();
  await first.logged(/cannot report users/);
  relay.reset();
  await receiver.shows(['ann']);
  ann.destroy();
  await receiver.shows([]);

  await flush(receiver, second);
  assert.deepEqual(storyOf(receiver, 'ann'), ['user_online ann', 'user_offline ann']);
  assert.deepEqual(storyOf(receiver, 'bob'), ['user_online bob', 'user_offline bob']);
});

test('nobody goes offline because Redis was away for longer than node_timeout', async (t) => {
  const redis = await startRedis(t);
  const { receiver, first, second } = await startPair(t, redis, { node_timeout: LEEWAY });
  await flush(receiver, first, 'ann');
  await flush(receiver, second, 'bob');

  redis.freeze();
  await sleep((LEEWAY_S + 1) * 1000);
  redis.thaw();

  await flush(receiver, first, 'cy');
  await flush(receiver, second, 'dee');
  assert.deepEqual(receiver.story, ['ann', 'bob', 'cy', 'dee'].map((user) => `user_online ${user}`));
});

test('a Redis that comes back empty is filled again, with higher versions', async (t) => {
  const redis = await startRedis(t);
  const { receiver, first, second } = await startPair(t, redis);
  await first.connect();
  const bob = await second.connect({ user: 'bob' });
  await receiver.shows(['ann', 'bob']);
  const before = await receiver.got('user_online ann');

  await redis.kill();
  bob.destroy();
  await redis.start({ empty: true });

  assert.ok((await receiver.got('user_online ann', 2)).version > before.version);
  await receiver.got('events_lost reset', 2);
  await receiver.resynchronise(first);
  await receiver.shows(['ann']);
});

test('a Redis that goes back in time is put right', async (t) => {
  const redis = await startRedis(t);
  const { receiver, first } = await startPair(t, redis, { node_timeout: '1s' });
  const ann = await first.connect();
  const bob = await first.connect({ user: 'bob' });
  await receiver.shows(['ann', 'bob']);
  await redis.server.snapshot();
  ann.destroy();
  bob.destroy();
  const cy = await first.connect({ user: 'cy' });
  await receiver.shows(['cy']);

  await redis.kill();
  cy.destroy();
  await first.connect();
  await redis.start();

  await receiver.got('events_lost reset', 2);
  await first.logged(/reported anew/);
  await receiver.resynchronise(first);
  await receiver.shows(['ann']);
});

test('a node that comes late from a former master has the backend resynchronise', async (t) => {
  const [former, next] = [await startRedis(t), await startRedis(t)];
  const receiver = await startReceiver(t);
  async function startNode(user) {
    const target = { host: '127.0.0.1', port: former.server.port };
    const relay = await Relay.start(t, target);
    const engine = former.engine({ ...PATIENT, address: relay.address });
    const node = await startReporting(t, receiver, { types: EDGES, node_timeout: '1s' }, { engine });
    await flush(receiver, node, user);
    const move = () => {
      target.port = next.server.port;
      relay.reset();
    };
    return { node, move };
  }
  const [early, late] = [await startNode('ann'), await startNode('bob')];

  // The former master goes on, takes the node that has left for dead, and has the last word on ann.
  early.move();
  await receiver.got('events_lost reset', 2);
  await receiver.got('user_offline ann');
  late.move();

  await receiver.got('events_lost reset', 3);
  await receiver.resynchronise(early.node);
  await receiver.shows(['ann', 'bob']);
});

test('a node that Redis has partly forgotten is not said to have timed out', async (t) => {
  const redis = await startRedis(t);
  const receiver = await startReceiver(t);
  const node = await startReporting(t, receiver, { node_timeout: '1s' }, { engine: redis.engine(PATIENT) });
  await flush(receiver, node, 'ann');
  await redis.server.snapshot();
  await flush(receiver, node, 'bob');

  await redis.kill();
  await redis.start();

  await node.logged(/reported anew/);
  await flush(receiver, node, 'cy');
  await until(async () => (await redis.server.call('ZCARD', keyOf('leases'))) === 1);
  await flush(receiver, node, 'dee');
  assert.ok(receiver.events.every(({ reason }) => reason !== 'node_timeout'));
  assert.deepEqual(receiver.users.names, ['ann', 'bob', 'cy', 'dee']);
});

test('a full Redis still takes reports and gives the list', async (t) => {
  const redis = await startRedis(t);
  const { receiver, first, second } = await startPair(t, redis);

  await redis.server.call('CONFIG', 'SET', 'maxmemory', '1');

  await flush(receiver, first, 'ann');
  assert.deepEqual((await second.result('online_users')).users, [{ user: 'ann' }]);
});

test('a failover is told of, and takes nobody offline', async (t) => {
  const redis = await startSentinel(t);
  const { receiver, first, second } = await startPair(t, redis);
  await flush(receiver, first, 'ann');

  await redis.failover();

  await receiver.got('events_lost reset', 2);
  await until(() => second.api('online_users').then(({ result }) => result));
  await flush(receiver, second, 'bob');
  await receiver.shows(['ann', 'bob']);
});

test('a Cluster moves the keys of events one by one, and nothing is lost', async (t) => {
  const redis = await startCluster(t);
  const { receiver, first, second } = await startPair(t, redis);
  const ann = await first.connect();
  await flush(receiver, first, 'bob');

  const move = await redis.beginMove(await redis.slotOf('{events}'));
  await move.moveKeys(2);
  ann.destroy();
  await second.connect({ user: 'cy' });
  await move.finish();

  await receiver.shows(['bob', 'cy']);
  await receiver.got('events_lost reset', 2);
  assert.deepEqual(storyOf(receiver, 'bob'), ['user_online bob']);
});

test('a dead node with 20,000 channels is cleared in steps, and leaves nothing', async (t) => {
  const redis = await startRedis(t);
  const { receiver, first, second } = await startPair(t, redis, { node_timeout: LEEWAY });
  for (const i of range(1, 200)) {
    const channels = range(1, 100).map((j) => `c${i}-${j}`);
    await first.connect({ user: `u${i}`, claims: { channels } });
  }
  await until(() => receiver.story.length >= 20_200);

  await crash(first);

  await until(() => receiver.channels.names.length + receiver.users.names.length === 0);
  await second.stop();
  assert.deepEqual(await redis.server.call('KEYS', keyOf('*')), [keyOf('state')]);
});
