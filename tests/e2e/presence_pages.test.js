// The server API's presence in pages, on every engine.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { PATIENT, onRedis, openChannels, sqliteEngine, startNodes, startServer, until } from '../support/js/index.js';
import { TOPOLOGIES, startRedis } from '../support/js/redis/index.js';

const config = { channel: openChannels({}, { room: { presence: true } }) };
const channel = 'room:a';

const idOf = (client) => client.connection.client;
const join = (node, count) => node.connectMany(count, { channels: [channel] });

/**
 * The ids on all pages, sorted. The nodes and the limits take turns, and `between` runs after each
 * page.
 */
async function listAll(nodes, limits, between = () => {}) {
  const ids = [];
  for (let page = 0, cursor = ''; cursor !== undefined; page++) {
    const limit = limits[page % limits.length];
    const result = await nodes[page % nodes.length].result('presence', { channel, limit, cursor });
    const found = Object.keys(result.presence);
    assert.ok(found.length <= limit, `${found.length} entries for a limit of ${limit}`);
    ids.push(...found);
    cursor = result.cursor;
    await between(found);
  }
  return ids.sort();
}

async function assertListedOnce(nodes, clients) {
  for (const limits of [[1], [2], [17], [1, 12, 3], [clients.length], [1000]]) {
    assert.deepEqual(await listAll(nodes, limits), clients.map(idOf).sort(), `limits ${limits}`);
  }
}

const twoNodes = (t, redis) => {
  const shared = { ...config, engine: redis.engine(PATIENT) };
  return startNodes(t, shared, shared);
};

/** Redis keeps a hash of up to this many short entries as a list, which HSCAN returns whole. */
const setListSize = (redis, size) => redis.server.call('CONFIG', 'SET', 'hash-max-ziplist-entries', size);

const ENGINES = Object.entries({
  memory: async (t) => [await startServer(t, config)],
  SQLite: async (t) => [await startServer(t, { ...config, engine: sqliteEngine(t) })],
  ...Object.fromEntries(TOPOLOGIES.map(([name, start]) => [name, async (t) => twoNodes(t, await start(t))])),
});

describe('presence in pages', { concurrency: 2 }, () => {
  for (const [name, start] of ENGINES) {
    test(`lists each client once, on ${name}`, async (t) => {
      const nodes = await start(t);
      assert.deepEqual(await nodes[0].result('presence', { channel, limit: 5 }), { presence: {} });
      const clients = await join(nodes[0], 20);
      await assertListedOnce(nodes, clients);

      // With a long entry, Redis makes a hash table of the list.
      clients.push(await nodes.at(-1).connect({ claims: { info: 'x'.repeat(200) }, channels: [channel] }));
      await assertListedOnce(nodes, clients);
      const whole = await nodes[0].result('presence', { channel });
      assert.deepEqual(await nodes[0].result('presence', { channel, limit: 21 }), whole);
    });
  }

  for (const [name, listSize] of [['memory'], ['a list in Redis', 512], ['a hash table in Redis', 0]]) {
    test(`clients that leave do not hide or repeat the others, in ${name}`, async (t) => {
      const redis = listSize !== undefined && (await startRedis(t));
      if (redis) await setListSize(redis, listSize);
      const node = await startServer(t, { ...config, ...(redis && { engine: redis.engine(PATIENT) }) });
      const clients = await join(node, 15);
      let left = clients.length;

      const ids = await listAll([node], [2], async ([id]) => {
        if (!id) return;
        clients.find((client) => idOf(client) === id).destroy();
        left--;
        await until(async () => (await node.result('presence_stats', { channel })).num_clients === left);
      });
      assert.deepEqual(ids, clients.map(idOf).sort());
    });
  }

  test('nobody is missed while the room grows from a list to a larger and larger hash table', async (t) => {
    const redis = await startRedis(t);
    await setListSize(redis, 16);
    const node = await startServer(t, { ...config, engine: redis.engine(PATIENT) });
    const first = (await join(node, 14)).map(idOf);
    let joins = 30;

    const ids = await listAll([node], [1], () => joins-- > 0 && join(node, 2));
    assert.deepEqual(first.filter((id) => !ids.includes(id)), []);
  });

  test('a bad limit, and a damaged or foreign cursor, are refused with their cause', async (t) => {
    const nodes = [await startServer(t, config), await startServer(t, { ...config, ...(await onRedis(t)) })];
    const cursors = [];
    for (const node of nodes) {
      await join(node, 3);
      cursors.push((await node.result('presence', { channel, limit: 1 })).cursor);
    }

    for (const [i, node] of nodes.entries()) {
      const [own, foreign] = [cursors[i], cursors[1 - i]];
      async function assertRefused(params, cause) {
        const { error } = await node.api('presence', { channel, ...params });
        assert.deepEqual(error, { code: 107, message: `bad request: ${cause}` }, JSON.stringify(params));
      }
      for (const limit of [-1, 1001]) await assertRefused({ limit }, 'limit is not from 0 to 1000');

      const badCursor = 'cursor is not one that presence returned for this channel';
      const changed = own.slice(0, 30) + (own[30] === 'A' ? 'B' : 'A') + own.slice(31);
      for (const cursor of [foreign, changed, own.slice(0, -4), '0', '\0é', own.repeat(100)]) {
        await assertRefused({ cursor }, badCursor);
      }
      await assertRefused({ channel: 'room:b', cursor: own }, badCursor);
      const rest = await node.result('presence', { channel, cursor: own });
      assert.deepEqual([Object.keys(rest.presence).length, rest.cursor], [2, undefined]);
    }
  });
});
