// Pattern subscriptions and skipped connections, across two nodes. Prefixes end in a dot, as NATS
// needs.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import {
  HISTORY, MIB, NO_PINGS, PATIENT, Relay, onNats, openChannels, range, reload, startNodes, tryStartServer,
  until, untilReady, wildcards,
} from '../support/js/index.js';
import { startNats } from '../support/js/nats.js';
import {
  ELASTICACHE_SERVERLESS, LEAST_RIGHTS, SERVICES, TOPOLOGIES, assertNothingDenied, insufficient,
  publishOnceAble, startCluster, startManaged, startRedis, startSentinel, startSharded,
} from '../support/js/redis/index.js';

const channel = openChannels({}, {
  doc: { allow_wildcards: true },
  kept: { allow_wildcards: true, ...HISTORY },
  chat: { allow_wildcards: true, skip_sender: true },
});

/** The node to publish on and the node to follow on. `second` changes the latter's options. */
function startPair(t, config, second) {
  const common = { channel, client: NO_PINGS, ...config };
  return startNodes(t, common, { ...common, ...second });
}

const startPairOn = (t, redis) => startPair(t, { engine: redis.engine(PATIENT) });

const claims = { caps: [wildcards(['sub'], '*')] };
const follow = (node, ...channels) => node.connect({ claims, channels });
const outcomeOf = async (node, pattern) =>
  (await follow(node)).outcome('subscribe', { channel: pattern });

/** The next publications, each as "<pattern> <channel> <data>", sorted. */
async function nextLines(client, count) {
  const pushes = await client.nextPushes(count);
  return pushes.map((push) => `${push.channel} ${push.pub?.channel} ${push.pub?.data}`).sort();
}

/** Enough channels that every shard and master has some. */
const spread = (prefix) => [...'abcdefghijkl'].map((letter) => prefix + letter);

async function assertOverlappingPatterns(a, b) {
  for (const space of ['doc', 'kept']) {
    const [outer, inner] = [`${space}:org.*`, `${space}:org.1.*`];
    const clients = [await follow(a, outer, inner), await follow(b, outer, inner)];
    const channels = spread(`${space}:org.1.`);

    for (const data of [1, 2]) {
      await a.result('broadcast', { channels: [`${space}:other.1`, ...channels], data });
      const expected = [outer, inner].flatMap((pattern) =>
        channels.map((name) => `${pattern} ${name} ${data}`));
      for (const client of clients) {
        assert.deepEqual(await nextLines(client, expected.length), expected.sort());
      }
    }
  }
}

async function assertSkipsOneConnection(a, b) {
  const name = 'chat:room.1';
  const sender = await a.connect({ channels: [name] });
  const remote = await b.connect({ channels: [name] });
  const follower = await follow(b, 'chat:room.*');

  await sender.publish(name, 1);
  await a.publish(name, 2, { exclude_client: remote.connection.client });
  await a.publish(name, 3, { exclude_client: follower.connection.client });
  await a.publish(name, 4);

  assert.deepEqual(await sender.nextPayloads(3), [2, 3, 4]);
  assert.deepEqual(await remote.nextPayloads(3), [1, 3, 4]);
  assert.deepEqual(await follower.nextPayloads(3), [1, 2, 4]);
}

/** Requires that the client is told of a gap, and that the pattern then works again. */
async function assertToldAndResumes(client, [a, b], pattern) {
  assert.deepEqual(await client.nextPush(), insufficient(pattern));
  // An outage may end in more than one gap.
  await until(async () => {
    const again = await follow(b);
    if ((await again.outcome('subscribe', { channel: pattern })) !== 'ok') return false;
    const channels = spread(pattern.slice(0, -1));
    for (const name of channels) await publishOnceAble(a, name, 'again');
    const isTold = () => again.pushes.some(({ unsubscribe }) => unsubscribe);
    await again.until(() => again.pushes.length === channels.length || isTold());
    return !isTold();
  }, 'the pattern to deliver again');
}

describe('patterns and skipped connections', { concurrency: true }, () => {
  for (const [name, start] of TOPOLOGIES) {
    test(`${name}, with the documented rights`, async (t) => {
      const redis = await start(t, LEAST_RIGHTS);
      const [a, b] = await startPairOn(t, redis);

      await assertOverlappingPatterns(a, b);
      await assertSkipsOneConnection(a, b);
      await assertNothingDenied(redis);
    });
  }

  for (const [name, service] of SERVICES.filter(([, one]) => one !== ELASTICACHE_SERVERLESS)) {
    test(name, async (t) => {
      await assertOverlappingPatterns(...await startPairOn(t, await startManaged(t, service)));
    });
  }

  test('NATS', async (t) => {
    const [a, b] = await startPair(t, await onNats(t));

    await assertOverlappingPatterns(a, b);
    await assertSkipsOneConnection(a, b);
  });

  test('NATS in raw mode, where another program publishes', async (t) => {
    const nats = await startNats(t);
    const raw_mode = { enabled: true, prefix: 'app.', channel_replacements: { ':': '.' } };
    const [node] = await startNodes(t, {
      broker: nats.broker({ raw_mode }),
      channel: openChannels({}, { doc: { allow_wildcards: true } }),
    });
    const client = await follow(node, 'doc:org:*');

    await (await nats.client(t)).publish('app.doc.org.7.title', '1');

    assert.deepEqual(await nextLines(client, 1), ['doc:org:* doc:org:7:title 1']);
    const skipping = { channel: 'doc:org:7', data: 2, exclude_client: client.connection.client };
    assert.ok((await node.api('publish', skipping)).error);
    await node.logged(/raw_mode is only its payload, so it cannot skip a connection/);
  });
});

describe('what a node is sent', { concurrency: true }, () => {
  async function assertOnlyWhatItFollows([a, b], relay) {
    await follow(a, 'doc:theirs.*');
    const client = await follow(b, 'doc:ours.*');

    await a.publish('doc:theirs.1', 'followed elsewhere');
    await a.publish('doc:nobodys.1', 'followed nowhere');
    await a.publish('doc:ours.1', 'followed here');

    await client.nextPush();
    assert.deepEqual(relay.downstream.match(/followed \w+/g), ['followed here']);
  }

  test('by Redis is only what it follows', async (t) => {
    const redis = await startRedis(t);
    const relay = await Relay.start(t, redis.server.port, { record: true });
    const relayed = { engine: redis.engine({ ...PATIENT, address: relay.address }) };

    await assertOnlyWhatItFollows(await startPair(t, { engine: redis.engine(PATIENT) }, relayed), relay);
  });

  test('by NATS is only what it follows', async (t) => {
    const nats = await startNats(t);
    const relay = await Relay.start(t, nats.port, { record: true });
    const relayed = { broker: nats.broker({ url: `nats://${relay.address}` }) };

    await assertOnlyWhatItFollows(await startPair(t, { broker: nats.broker() }, relayed), relay);
  });

  test("stays within Redis's buffer, however many copies a burst has", async (t) => {
    const redis = await startRedis(t);
    const relay = await redis.server.pubsubRelay(t);
    const [a, b] = await startPair(t, { engine: redis.engine(PATIENT) }, {
      engine: redis.engine({ ...PATIENT, address: relay.address }),
      client: { ...NO_PINGS, queue_max_size: 64 * MIB },
    });
    const prefixes = range(1, 20).map((length) => `doc:${'a'.repeat(length)}`);
    const client = await follow(b, ...prefixes.map((prefix) => `${prefix}*`));
    const channels = range(1, 30).map((n) => prefixes.at(-1) + n);
    relay.throttle(40 * MIB);

    // The publications fit the publish window, and their copies are nearly twice Redis's limit.
    // The pause lets the node send all that it may before it learns how many copies each has.
    await redis.server.call('CLIENT', 'PAUSE', 500, 'WRITE');
    await Promise.all(channels.map((name) => a.publish(name, 'x'.repeat(100_000))));

    await client.until(() => client.pushes.length >= prefixes.length * channels.length ||
      client.pushes.some(({ pub }) => !pub));
    assert.doesNotMatch(redis.server.process.stdout, /output buffer limits/);
    assert.deepEqual(client.pushes.filter(({ pub }) => !pub), []);
  });
});

describe('a gap is told', { concurrency: true }, () => {
  const pattern = 'doc:org.*';

  test('when one shard has been down', async (t) => {
    const redis = await startSharded(t);
    const nodes = await startPairOn(t, redis);
    const client = await follow(nodes[1], pattern);

    await redis.servers.at(-1).restart();

    await assertToldAndResumes(client, nodes, pattern);
  });

  test('when Sentinel has replaced the master', async (t) => {
    const redis = await startSentinel(t);
    const nodes = await startPairOn(t, redis);
    const client = await follow(nodes[1], pattern);

    await redis.failover();

    await assertToldAndResumes(client, nodes, pattern);
  });

  test('when a Cluster has replaced a master', async (t) => {
    const redis = await startCluster(t, { replicas: true });
    const nodes = await startPairOn(t, redis);
    const client = await follow(nodes[1], pattern);

    await redis.failover(redis.servers[1]);

    await assertToldAndResumes(client, nodes, pattern);
  });

  test("to patterns alone, when a Cluster's master has forgotten who follows them", async (t) => {
    const redis = await startCluster(t);
    const nodes = await startPairOn(t, redis);
    const client = await follow(nodes[1], pattern);
    const bystander = await nodes[1].connect({ channels: ['doc:plain'] });
    const probes = await redis.callMasters('PUBSUB', 'CHANNELS', '*.probe.*');
    const master = redis.servers[probes.findIndex((topics) => topics.length === 0)];

    await master.dropSubscribers();

    await assertToldAndResumes(client, nodes, pattern);
    await bystander.assertQuiet();
  });

  test('when NATS has been down', async (t) => {
    const nats = await startNats(t);
    const nodes = await startPair(t, { broker: nats.broker() });
    const client = await follow(nodes[1], pattern);

    await nats.kill();
    await untilReady(nodes[1], 503);
    await nats.start();

    await assertToldAndResumes(client, nodes, pattern);
  });
});

test("a publish waits while a Cluster's new master imports its first slot", async (t) => {
  const redis = await startCluster(t);
  const nodes = await startPairOn(t, redis);
  const client = await follow(nodes[1], 'doc:*');
  const newcomer = await redis.addMaster(t);
  const move = await redis.beginMove(await redis.slotOf('{doc:a}'), newcomer);

  const publishing = nodes[0].publish('doc:a', 1);
  const redirects = async () => (await move.from.info('errorstats')).errorstat_ASK;
  await until(async () => /count=\d\d/.test(await redirects()), 'the publish to be retried');
  await move.finish();
  await publishing;

  // The follower's node may have found the new master in time.
  const { pub, unsubscribe } = await client.nextPush();
  assert.ok(pub?.data === 1 || unsubscribe?.code === 2500);
});

describe('what cannot work is refused with its cause', { concurrency: true }, () => {
  test('a pattern that no NATS subject matches', async (t) => {
    const [node] = await startNodes(t, { channel, ...await onNats(t) });

    assert.equal(await outcomeOf(node, 'doc:org:*'), 107);
    await node.logged(/a pattern's \* must follow a dot/);
  });

  test('a pattern on ElastiCache Serverless, whose channels still work', async (t) => {
    const redis = await startManaged(t, ELASTICACHE_SERVERLESS);
    const [node] = await startNodes(t, { channel, engine: redis.engine(PATIENT) });
    const client = await node.connect({ channels: ['doc:a'] });

    assert.equal(await outcomeOf(node, 'doc:*'), 108);
    await node.logged(/pattern subscriptions need .* do not hash to the same slot/);
    await node.publish('doc:a', 1);
    assert.deepEqual(await client.nextPayloads(1), [1]);
  });

  test('a namespace with patterns, to a user who may not count subscribers', async (t) => {
    const redis = await startRedis(t, { user: 'gyre', password: 'p', rights: '~* &* +@all -pubsub' });
    const [node] = await startNodes(t, { channel, engine: redis.engine(PATIENT) });

    assert.equal(await outcomeOf(node, 'kept:*'), 108);
    assert.equal((await node.api('publish', { channel: 'kept:a', data: 1 })).error?.code, 100);
    await node.logged(/allow_wildcards needs PUBSUB NUMSUB/);
    assert.equal((await node.result('history', { channel: 'kept:a' })).offset ?? 0, 0);
    await node.publish('elsewhere', 1);
  });

  test('a node whose publications would not reach the patterns of the others', async (t) => {
    const engine = (await startRedis(t)).engine(PATIENT);
    await startNodes(t, { channel, engine });

    const { refusal } = await tryStartServer(t, { channel: openChannels({}, { doc: {} }), engine });

    assert.match(refusal, /allow_wildcards in channel.namespaces\[doc\] is off here and on there/);
  });
});

test('while allow_wildcards rolls out, a pattern is told what it has missed', async (t) => {
  const [a, b] = await startPair(t, { engine: (await startRedis(t)).engine(PATIENT), channel: openChannels({}, { doc: {} }) });
  const turnOn = (node) => reload(node, (config) => (config.channel.namespaces[0].allow_wildcards = true));
  await turnOn(b);
  const client = await follow(b, 'doc:*');
  await a.publish('doc:1', 'missed');

  await turnOn(a);

  assert.equal((await client.nextPush()).unsubscribe.code, 2500);
  await client.subscribe('doc:*');
  await a.publish('doc:1', 'delivered');
  assert.deepEqual(await client.nextPayloads(1), ['delivered']);
});

test("a jump in one channel's offsets is a gap for its patterns too", async (t) => {
  const redis = await startRedis(t);
  const [a, b] = await startPairOn(t, redis);
  const client = await follow(b, 'kept:a', 'kept:*', 'kept:other*');
  await a.publish('kept:a', 1);
  await client.nextPushes(2);

  const key = 'centrifugo.gyre1.{kept:a}.top';
  const [server] = redis.servers;
  await server.call('SET', key, (await server.call('GET', key)).replace(/^(\S+ \S+) 1 /, '$1 2 '));
  await a.publish('kept:a', 3);

  const ended = () => client.pushes.filter(({ unsubscribe }) => unsubscribe).map((push) => push.channel);
  await client.until(() => ended().length === 2);
  assert.deepEqual(ended().sort(), ['kept:*', 'kept:a']);
});
