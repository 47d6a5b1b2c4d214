// A Redis that answers, but is full, is busy, refuses writes, or is slow to connect to.
import assert from 'node:assert/strict';
import net from 'node:net';
import { describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { PATIENT, listenOnLoopback, until, untilReady } from '../support/js/index.js';
import {
  assertDelivers, redisTls, startNode, startNodeOnRedis, startRedis, startSentinel, untilDelivered,
} from '../support/js/redis/index.js';

const DEFAULT_IO_TIMEOUT_MS = 4000;

/** The address of a way to `server` on which the first connection is held up. */
async function slowAtFirst(t, server, delayMs) {
  let delay;
  const listener = net.createServer(async (near) => {
    near.on('error', () => {});
    await (delay ??= sleep(delayMs));
    const far = net.connect(server.port, '127.0.0.1').on('error', () => near.destroy());
    near.on('close', () => far.destroy()).pipe(far).pipe(near);
  });
  return `127.0.0.1:${await listenOnLoopback(t, listener)}`;
}

describe('a Redis under strain', { concurrency: true }, () => {
  test('one that is out of memory takes no new stream', async (t) => {
    const { redis, node } = await startNodeOnRedis(t);

    await redis.server.call('CONFIG', 'SET', 'maxmemory', 1);

    assert.equal((await node.api('publish', { channel: 'kept:a', data: 1 })).error?.code, 100);
    assert.equal((await node.api('history', { channel: 'kept:b' })).error?.code, 100);
    assert.deepEqual(await redis.server.call('KEYS', '*{kept:*'), []);
  });

  test('one that is out of memory lets clients leave presence', async (t) => {
    const { redis, node } = await startNodeOnRedis(t);
    const channel = 'room:a';
    await node.connect({ user: 'ann', channels: [channel] });
    const bob = await node.connect({ user: 'bob', channels: [channel] });

    await redis.server.call('CONFIG', 'SET', 'maxmemory', 1);
    await bob.call('unsubscribe', { channel });

    const stats = () => node.result('presence_stats', { channel });
    await until(async () => (await stats()).num_clients === 1, 'the entry to go');
    assert.deepEqual(await stats(), { num_clients: 1, num_users: 1 });
  });

  test("one that is busy with another's script fails calls, and keeps its streams", async (t) => {
    const redis = await startRedis(t, { settings: ['lua-time-limit 10'] });
    const node = await startNode(t, redis.engine(PATIENT));
    const { epoch } = await node.publish('kept:a', 1);

    const killed = assert.rejects(redis.server.call('EVAL', 'while true do end', 0), /killed/);
    await untilReady(node, 503);
    assert.equal((await node.api('publish', { channel: 'kept:a', data: 2 })).error?.code, 100);
    await node.logged(/BUSY/);
    await redis.server.call('SCRIPT', 'KILL');
    await killed;

    await untilReady(node, 200);
    assert.deepEqual(await node.publish('kept:a', 3), { offset: 2, epoch });
  });

  test('a new master that refuses writes still carries what is not stored', async (t) => {
    const redis = await startSentinel(t);
    const node = await startNode(t, redis.engine());
    await redis.settled();
    const { master, replica } = await redis.roles();
    await replica.call('CONFIG', 'SET', 'min-replicas-to-write', 1);

    await master.kill();
    await redis.failover();

    await untilDelivered(node, node, 'plain');
    await node.logged(/Redis refuses writes.*NOREPLICAS/);
    await replica.call('CONFIG', 'SET', 'min-replicas-to-write', 0);
    await node.logged(/Redis takes writes again/);
    await assertDelivers(node, node);
  });

  test('connecting may take all of connect_timeout, though io_timeout is less', async (t) => {
    const redis = await startRedis(t, { tls: redisTls() });
    const address = await slowAtFirst(t, redis.server, DEFAULT_IO_TIMEOUT_MS + 200);

    const { connect_timeout } = PATIENT;
    const node = await startNode(t, redis.engine({ address, connect_timeout }));

    await assertDelivers(node, node);
  });
});

// It runs alone, since a probe that waits 4 s behind these publications is an outage.
test('no publication is so large that Redis drops the subscribed nodes', async (t) => {
  const client = { queue_max_size: 64 << 20 };
  const { redis, node } = await startNodeOnRedis(t, { client });
  const channel = 'stream:large';
  const reader = await node.connect({ channels: [channel] });
  const publish = (mebibytes) =>
    node.api('publish', { channel, data: 'x'.repeat(mebibytes << 20), delta: true });

  assert.equal((await publish(24)).error?.code, 100);
  await node.logged(/the call to Redis has \d+ bytes, and the limit is 25165824/);
  // The second would take the first along, as the base of a delta.
  for (const offset of [1, 2]) {
    assert.equal((await publish(15)).result.offset, offset);
    assert.equal((await reader.nextPayloads(1))[0].length, 15 << 20);
  }
  assert.doesNotMatch(redis.server.process.stdout, /output buffer limits/);
});
