// This build beside the last release, and on what that has stored. Run by `./dev interop upgrade`.
import assert from 'node:assert/strict';
import path from 'node:path';
import { describe, test } from 'node:test';
import {
  PATIENT, RECOVERY, connectOutcome, crash, onNats, openChannels, range, sqliteEngine, startServer,
  tryStartServer,
} from '../../support/js/index.js';
import { TOPOLOGIES, startRedis } from '../../support/js/redis/index.js';

assert.ok(process.env.GYRE_OLD_BIN, 'GYRE_OLD_BIN must name a build of the last release');
const OLD = { program: path.resolve(process.env.GYRE_OLD_BIN) };

const channel = openChannels(RECOVERY, { room: { presence: true }, plain: {} });
const STREAMS = range(1, 8).map((n) => `stream-${n}`);
const BANS = [
  ['block_user', { user: 'eve' }, { sub: 'eve' }, 3503],
  ['revoke_token', { uid: 'lost' }, { sub: 'bob', jti: 'lost' }, 3500],
  ['invalidate_user_tokens', { user: 'cy' }, { sub: 'cy', iat: 1 }, 3500],
];

/** Has `node` store three publications in each stream, and bans. Gives each first position. */
async function store(node) {
  const positions = [];
  for (const stream of STREAMS) {
    positions.push(await node.publish(stream, 1));
    await node.publish(stream, 2);
    await node.publish(stream, 3, { idempotency_key: 'third' });
  }
  for (const [method, params] of BANS) await node.result(method, params);
  await node.result('block_user', { user: 'pardoned' });
  await node.result('unblock_user', { user: 'pardoned' });
  return positions;
}

/** Requires that `node` has all that store() left, and goes on from there. */
async function assertKept(node, positions) {
  const client = await node.connect();
  for (const [i, stream] of STREAMS.entries()) {
    const { recovered, publications } = await client.subscribe(stream, { recover: true, ...positions[i] });
    assert.equal(recovered, true, stream);
    assert.deepEqual(publications, [{ data: 2, offset: 2 }, { data: 3, offset: 3 }]);

    const history = await node.result('history', { channel: stream, limit: -1 });
    assert.deepEqual(history.publications.map(({ data }) => data), [1, 2, 3]);
    assert.equal((await node.publish(stream, 3, { idempotency_key: 'third' })).offset, 3);
    assert.equal((await node.publish(stream, 4)).offset, 4);
    assert.deepEqual(await client.nextPayloads(1), [4]);
  }
  for (const [method, , claims, code] of BANS) {
    assert.equal(await connectOutcome(node, claims), code, method);
  }
  assert.equal(await connectOutcome(node, { sub: 'pardoned' }), 'ok');
}

/** Requires that a new node refuses to start beside the node named "old", which goes on serving. */
async function assertRefusedBeside(t, old, config) {
  const client = await old.connect({ channels: ['plain:news'] });

  const { refusal } = await tryStartServer(t, config);

  assert.match(refusal, /node old \(.*version of the node protocol is 2 here and not stated there/);
  assert.match(refusal, /stop all the old nodes, and then start the new ones\. What is stored in Redis is kept/);
  await old.publish('plain:news', 1);
  assert.deepEqual(await client.nextPayloads(1), [1]);
}

describe('an upgrade', { concurrency: 2 }, () => {
  for (const [name, startTopology] of TOPOLOGIES) {
    test(`on ${name} is refused beside an old node, and keeps all once that has stopped`, async (t) => {
      const config = { engine: (await startTopology(t)).engine(PATIENT), channel };
      const old = await startServer(t, { ...config, node: { name: 'old' } }, OLD);
      const positions = await store(old);

      await assertRefusedBeside(t, old, config);
      await old.stop();

      await assertKept(await startServer(t, config), positions);
    });

    test(`on ${name} keeps the presence that a killed old node has left`, async (t) => {
      const config = { engine: (await startTopology(t)).engine(PATIENT), channel };
      const old = await startServer(t, config, OLD);
      await old.connectMany(3, { user: 'bob', claims: { info: { n: 1 } }, channels: ['room:a'] });
      const before = await old.result('presence', { channel: 'room:a' });
      await crash(old);

      const node = await startServer(t, config);

      assert.deepEqual(await node.result('presence', { channel: 'room:a' }), before);
      await node.connect({ channels: ['room:a'] });
      const stats = await node.result('presence_stats', { channel: 'room:a' });
      assert.deepEqual(stats, { num_clients: 4, num_users: 2 });
    });
  }

  test('on NATS is refused beside an old node', async (t) => {
    const config = { ...(await onNats(t)), channel: openChannels({}, { plain: {} }) };
    const old = await startServer(t, { ...config, node: { name: 'old' } }, OLD);

    await assertRefusedBeside(t, old, config);
    await old.stop();

    await startServer(t, config);
  });

  for (const [how, end] of Object.entries({ stopped: (node) => node.stop(), killed: crash })) {
    test(`keeps the SQLite file of an old node that was ${how}`, async (t) => {
      const config = { engine: sqliteEngine(t), channel };
      const old = await startServer(t, config, OLD);
      const positions = await store(old);
      await end(old);

      await assertKept(await startServer(t, config), positions);
    });
  }
});

test('an old node that starts among new ones is named, and exchanges publications', async (t) => {
  const config = { engine: (await startRedis(t)).engine(PATIENT), channel };
  const node = await startServer(t, config);
  const old = await startServer(t, { ...config, node: { name: 'old' } }, OLD);

  const line = await node.logged(/another version of the node protocol: orders fail/);
  assert.deepEqual([line.level, line.name], ['error', 'old']);
  for (const name of ['plain:news', 'stream']) {
    const clients = [await node.connect({ channels: [name] }), await old.connect({ channels: [name] })];
    await node.publish(name, 'from the new');
    await old.publish(name, 'from the old');
    for (const client of clients) {
      assert.deepEqual(await client.nextPayloads(2), ['from the new', 'from the old']);
    }
  }

  // The old node acknowledges no order, so none can succeed while it runs.
  assert.equal((await node.api('disconnect', { user: 'bob' })).error.code, 100);
  await old.stop();
  await node.logged(/node left/);
  await node.result('disconnect', { user: 'bob' });
});
