// The consumer of Redis Streams.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import {
  LEEWAY_S, PATIENT, Relay, THREADS, crash, range, reservePort, startServer, statusOf, takesAtLeast,
  tryStartServer, until,
} from '../support/js/index.js';
import { untilConsumer } from '../support/js/consumer_metrics.js';
import {
  assertPublished, consumerConfig, envelope, startFallibleEngine, untilPublications,
} from '../support/js/queue_consumers.js';
import {
  assertNothingDenied, fields, redisTls, startCluster, startRedis, startSentinel,
} from '../support/js/redis/index.js';

const STREAM = 'events';
const GROUP = 'gyre';

const configFor = (redis, settings, more) => consumerConfig('redis_stream', {
  ...redis.engine(PATIENT).redis, streams: [STREAM], consumer_group: GROUP, ...settings,
}, more);

const start = (t, ...options) => startServer(t, configFor(...options));

/** Adds an entry that publishes each of `payloads` in `news`, and returns their ids. */
const add = (server, payloads, { key = STREAM, id = () => '*' } = {}) => server.callAll(
  payloads.map((data, i) => ['XADD', key, id(i), 'payload', envelope('news', data)]),
);

const pending = (server) => server.call('XPENDING', STREAM, GROUP, '-', '+', 1000);
const untilNonePending = (server) => until(async () => (await pending(server)).length === 0);
const members = async (server) =>
  (await server.call('XINFO', 'CONSUMERS', STREAM, GROUP)).map((one) => fields(one).name);

/** Leaves the entries pending under the name of a consumer that never returns. */
async function abandon(server, payloads) {
  await server.call('XGROUP', 'CREATE', STREAM, GROUP, '$', 'MKSTREAM');
  const ids = await add(server, payloads);
  await server.call('XREADGROUP', 'GROUP', GROUP, 'dead', 'STREAMS', STREAM, '>');
  return ids;
}

describe('Redis Streams', { concurrency: 4 }, () => {
  test('an envelope, a payload in a string and a method field give the same', async (t) => {
    const redis = await startRedis(t);
    const node = await start(t, redis);
    const client = await node.connect({ channels: ['news'] });
    const request = JSON.stringify({ channel: 'news', data: { n: 1 } });

    await redis.server.callAll([
      ['payload', envelope('news', { n: 1 })],
      ['payload', JSON.stringify({ method: 'publish', payload: request })],
      ['method', 'publish', 'payload', request],
      ['method', '', 'payload', 'the last of a repeated field counts', 'payload', envelope('news', { n: 1 })],
    ].map((entry) => ['XADD', STREAM, '*', ...entry]));

    assert.deepEqual(await client.nextPayloads(4), Array(4).fill({ n: 1 }));
    await untilConsumer(node, { processed: 4, dropped: 0, failed: 0, up: 1, lag: 0 });
  });

  test('in publication-data mode, fields give the channels, tags and idempotency key', async (t) => {
    const redis = await startRedis(t);
    const node = await start(t, redis, { publication_data_mode: { enabled: true } });
    const entry = ['XADD', STREAM, '*', 'payload', '{"n":1}', 'centrifugo-channels', 'unused',
      'centrifugo-channels', 'a,b', 'centrifugo-tag-kind', 'order',
      'centrifugo-idempotency-key', 'once', 'centrifugo-version', '', 'centrifugo-delta', ''];

    await redis.server.callAll([entry, entry]);

    await untilConsumer(node, { processed: 2, dropped: 0 });
    for (const channel of ['a', 'b']) {
      const publications = await untilPublications(node, channel, 1);
      assert.deepEqual(publications, [{ data: { n: 1 }, tags: { kind: 'order' }, offset: 1 }]);
    }
  });

  test('a bad entry is logged with its id and acknowledged, and the next one runs', async (t) => {
    const redis = await startRedis(t);
    const node = await start(t, redis, { publication_data_mode: { enabled: true } });
    const ids = await redis.server.callAll([
      ['payload', '1', 'centrifugo-version', 'x'],
      ['body', '2'],
      ['payload', '3'],
    ].map((entry) => ['XADD', STREAM, '*', 'centrifugo-channels', 'news', ...entry]));

    await assertPublished(node, 'news', [3]);
    await node.logged(new RegExp(`stream events, id ${ids[0]}.*version`));
    await node.logged(new RegExp(`stream events, id ${ids[1]}.*no field named payload`));
    await untilConsumer(node, { processed: 3, dropped: 2, failed: 0 });
    await untilNonePending(redis.server);
  });

  test('the group starts at the end, and keeps its place while the node is down', async (t) => {
    const redis = await startRedis(t);
    await add(redis.server, ['before the group']);
    const first = await start(t, redis);
    await add(redis.server, ['first']);
    await assertPublished(first, 'news', ['first']);
    assert.equal((await members(redis.server)).length, 1);

    await first.stop();
    assert.deepEqual(await members(redis.server), []);
    await add(redis.server, ['meanwhile']);

    await assertPublished(await start(t, redis), 'news', ['meanwhile']);
    await untilNonePending(redis.server);
    assert.equal(await redis.server.call('XLEN', STREAM), 3);
  });

  test('what a dead consumer held is taken over after visibility_timeout', async (t) => {
    const redis = await startRedis(t);
    let node;
    let ids;
    await takesAtLeast(1500, async () => {
      ids = await abandon(redis.server, [1, 2, 3]);
      // A scan pauses at a deleted entry, so one behind it could fall due before those ahead of it.
      await redis.server.call('XDEL', STREAM, ids[2]);
      node = await start(t, redis, { visibility_timeout: '1500ms' });
      await assertPublished(node, 'news', [1, 2]);
    });
    await node.logged(new RegExp(`${ids[2]}.*deleted or trimmed`));
    await untilConsumer(node, { processed: 3, dropped: 1 });
    await untilNonePending(redis.server);
  });

  for (const [label, threads] of THREADS) {
    test(`${label}: while the engine is down, entries wait in order and stay claimed`, async (t) => {
      const redis = await startRedis(t);
      const { engine, relay } = await startFallibleEngine(t);
      const settings = { num_workers: 5, visibility_timeout: '1s' };
      const node = await start(t, redis, settings, { engine, node: { threads } });

      relay.cut();
      await add(redis.server, range(1, 50));
      await untilConsumer(node, { failed: true, processed: 0, lag: 50, up: 1 });
      const idleTime = async () => (await pending(redis.server))[0][2];
      let before = 0;
      await until(async () => {
        const now = await idleTime();
        return [now < before, (before = now)][0];
      }, 'the claim to be renewed');
      assert.ok((await pending(redis.server)).length <= 5);

      relay.restore();
      await assertPublished(node, 'news', range(1, 50));
      await untilConsumer(node, { processed: 50, dropped: 0, lag: 0 });
    });
  }

  test('a shutdown finishes what it has read, and the next node goes on from there', async (t) => {
    const redis = await startRedis(t);
    const first = await start(t, redis, { num_workers: 10 });
    const client = await first.connect({ channels: ['news'] });
    await add(redis.server, range(1, 2000));
    await client.until(() => client.pushes.length > 0);

    await first.stop();
    await client.closed();
    assert.deepEqual(await pending(redis.server), []);

    await add(redis.server, [2001]);
    const taken = client.pushes.flatMap(({ pub }) => pub?.data ?? []);
    assert.deepEqual(taken, range(1, taken.length));
    const second = await start(t, redis, { num_workers: 100 });
    await assertPublished(second, 'news', range(taken.length + 1, 2001));
  });

  test('a shutdown hands back a failing entry, which the next node runs first', async (t) => {
    const redis = await startRedis(t);
    const { engine, relay } = await startFallibleEngine(t);
    const first = await start(t, redis, { visibility_timeout: '1m' }, { engine });
    relay.cut();
    await add(redis.server, [1, 2, 3]);
    await untilConsumer(first, { failed: true });

    await first.stop();

    await assertPublished(await start(t, redis, { visibility_timeout: '1m' }), 'news', [1, 2, 3]);
  });

  test('a crash between publishing and acknowledging delivers once', async (t) => {
    const redis = await startRedis(t);
    const engine = (await startRedis(t)).engine(PATIENT);
    await redis.server.call('ACL', 'SETUSER', 'default', '-xack');
    const first = await start(t, redis, {}, { engine });
    await add(redis.server, [1]);
    await assertPublished(first, 'news', [1]);
    await untilConsumer(first, { up: 0, failed: true });
    await crash(first);

    await redis.server.call('ACL', 'SETUSER', 'default', '+xack');
    const second = await start(t, redis, { visibility_timeout: '100ms' }, { engine });
    await untilConsumer(second, { processed: true });
    await untilNonePending(redis.server);
    await assertPublished(second, 'news', [1]);
  });

  test('an entry whose answer was lost runs before later ones', async (t) => {
    const redis = await startRedis(t);
    const relay = await Relay.start(t, redis.server.port);
    const settings = { address: [relay.address], io_timeout: `${LEEWAY_S}s`, visibility_timeout: '1h' };
    const node = await start(t, redis, settings);
    await until(async () => (await redis.server.info('clients')).blocked_clients === '1');

    relay.silence();
    await add(redis.server, [1, 2]);
    await untilConsumer(node, { up: 0, failed: true });
    assert.equal(await statusOf(node, '/health'), 200);
    relay.restore();

    await assertPublished(node, 'news', [1, 2]);
    await untilConsumer(node, { up: 1, processed: 2 });
  });

  test('a group that is destroyed comes back after the last entry that was read', async (t) => {
    const redis = await startRedis(t);
    await add(redis.server, ['before the group']);
    const node = await start(t, redis);
    for (const n of [1, 2]) {
      await redis.server.callAll([
        ['XGROUP', 'DESTROY', STREAM, GROUP],
        ['XADD', STREAM, '*', 'payload', envelope('news', n)],
      ]);
      await assertPublished(node, 'news', range(1, n));
    }
    await untilConsumer(node, { processed: 2, up: 1 });
  });

  test('a stream that is made again is read from its start, even with the same ids', async (t) => {
    const redis = await startRedis(t);
    const node = await start(t, redis);
    const expected = [];
    // The second stream is longer than the first, and the third is shorter.
    for (const payloads of [['a', 'b'], ['c', 'd', 'e'], ['f']]) {
      await redis.server.callAll([
        ['MULTI'],
        ['DEL', STREAM],
        ...payloads.map((data, i) => ['XADD', STREAM, `1-${i}`, 'payload', envelope('news', data)]),
        ['EXEC'],
      ]);
      expected.push(...payloads);
      await assertPublished(node, 'news', expected);
    }
  });

  test('after Redis restarts empty, the same message is a new one', async (t) => {
    const redis = await startRedis(t);
    const node = await start(t, redis);
    await add(redis.server, [1]);
    await assertPublished(node, 'news', [1]);

    await redis.kill();
    await untilConsumer(node, { up: 0 });
    node.process.freeze();
    await redis.start({ empty: true });
    await add(redis.server, [1]);
    node.process.signal('SIGCONT');

    await assertPublished(node, 'news', [1, 1]);
  });

  test('a node whose Redis is down stops cleanly, and logs no password', async (t) => {
    const redis = await startRedis(t, { user: 'gyre', password: 'stream-password', tls: redisTls() });
    const node = await start(t, redis, { db: 3 }, { log: { level: 'debug' } });
    await redis.server.callAll([['SELECT', 3], ['XADD', STREAM, '*', 'payload', envelope('news', 1)]]);
    await assertPublished(node, 'news', [1]);

    await redis.kill();
    await untilConsumer(node, { up: 0 });
    await node.stop();
    assert.doesNotMatch(node.process.stderr, /stream-password/);
  });

  test('a Redis that is absent, refuses the password or has another type of key stops the start', async (t) => {
    const redis = await startRedis(t, { password: 'stream-password' });
    await redis.server.call('SET', 'text', '');
    for (const [settings, cause] of [
      [{ address: [`redis://:stream-password@127.0.0.1:${await reservePort(t)}`] }, /refused/],
      [{ password: 'wrong-password' }, /AUTH refused/],
      [{ streams: ['text'] }, /stream text: .*WRONGTYPE/],
    ]) {
      const { refusal } = await tryStartServer(t, configFor(redis, settings));
      assert.match(refusal, cause);
      assert.doesNotMatch(refusal, /(stream|wrong)-password/);
    }
  });

  test('two nodes share the entries, and each runs once', async (t) => {
    const redis = await startRedis(t);
    const nodes = [await start(t, redis), await start(t, redis)];
    await add(redis.server, range(1, 200));

    const seen = async (node) =>
      ((await node.result('history', { channel: 'news', limit: -1 })).publications ?? []);
    const all = async () => (await Promise.all(nodes.map(seen))).flat().map(({ data }) => data);
    await until(async () => (await all()).length >= 200);
    assert.deepEqual((await all()).sort((a, b) => a - b), range(1, 200));
  });

  test('with Sentinel, reading follows a failover', async (t) => {
    const redis = await startSentinel(t);
    const node = await start(t, redis);
    const { master } = await redis.roles();
    await add(master, [1, 2]);
    await assertPublished(node, 'news', [1, 2]);
    await untilNonePending(master);
    await redis.settled();

    await master.kill();
    await add(await redis.failover(), [3, 4]);

    await assertPublished(node, 'news', [1, 2, 3, 4]);
  });

  test('in a Cluster, each stream is read from its master, also while its slot moves', async (t) => {
    // These are the rights that docs/consumers.md lists.
    const rights = '~* +xreadgroup +xack +xautoclaim +xclaim +xpending +xrange +xgroup +xinfo ' +
      '+ping +info +cluster|slots +asking';
    const redis = await startCluster(t, { user: 'gyre', password: 'stream-password', rights });
    const streams = ['a', 'b', 'c', 'orders{b}', '{}c'];
    const node = await start(t, redis, { streams });
    const expected = [];
    const assertReads = async (server, key, before = []) => {
      expected.push(expected.length);
      await server.callAll([...before, ['XADD', key, '*', 'payload', envelope('news', expected.at(-1))]]);
      await assertPublished(node, 'news', expected);
    };
    for (const key of streams) await assertReads(await redis.ownerOf(await redis.slotOf(key)), key);
    for (const server of redis.servers) {
      assert.equal((await server.info('errorstats')).errorstat_MOVED, undefined);
    }

    const move = await redis.beginMove(await redis.slotOf('a'));
    await move.moveKeys();
    await assertReads(move.to, 'a', [['ASKING']]);
    await move.finish();
    await assertReads(move.to, 'a');
    await node.stop();
    await assertNothingDenied(redis);
  });
});
