// The server API's methods that act on a user's connections.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { startServer, unixTime } from '../support/js/index.js';

const config = {
  node: { threads: 4 },
  channel: {
    without_namespace: { allow_subscribe_for_client: true },
    namespaces: [
      { name: 'kept', history_size: 10, history_ttl: '1h', force_recovery: true },
      { name: 'room', presence: true },
    ],
  },
};

const UNSUBSCRIBED = { code: 2000, reason: 'server unsubscribe' };
const YEAR = 365 * 24 * 3600;

/** Takes all the pushes that the server has for this client. */
async function pushesOf(client) {
  await client.sync();
  return client.pushes.splice(0);
}

test('a call selects by user, then by client; no user means the anonymous', async (t) => {
  const server = await startServer(t, config);
  const users = ['ann', 'ann', 'bob', ''];
  const clients = await Promise.all(users.map((user) => server.connect({ user })));
  const client = clients[1].connection.client;

  for (const [selector, counts] of [
    [{ user: 'ann' }, [1, 1, 0, 0]],
    [{ user: 'ann', client }, [0, 1, 0, 0]],
    [{ user: 'bob', client }, [0, 0, 0, 0]],
    [{ user: 'ann', session: 'none' }, [0, 0, 0, 0]],
    [{ user: 'nobody' }, [0, 0, 0, 0]],
    [{ client }, [0, 0, 0, 0]],
    [{}, [0, 0, 0, 1]],
  ]) {
    for (const method of ['subscribe', 'unsubscribe', 'refresh']) {
      assert.deepEqual(await server.result(method, { ...selector, channel: 'a' }), {});
      const pushes = await Promise.all(clients.map(pushesOf));
      assert.deepEqual(pushes.map(({ length }) => length), counts, JSON.stringify(selector));
    }
  }
});

test('subscribe needs no permission, and carries data and info', async (t) => {
  const server = await startServer(t, config);
  const client = await server.connect();
  const channel = '$room:a';

  await server.result('subscribe', { user: 'ann', channel, data: 'hi', info: 1, b64info: 'Mg==' });
  await server.publish(channel, 'news');

  assert.deepEqual(await client.nextPushes(2), [
    { channel, subscribe: { data: 'hi' } },
    { channel, pub: { data: 'news' } },
  ]);
  const { presence } = await server.result('presence', { channel });
  assert.equal(presence[client.connection.client].chan_info, 2);
});

test('subscribing twice repeats the push but not the publications', async (t) => {
  const server = await startServer(t, config);
  const client = await server.connect({ channels: ['a'] });

  await server.result('subscribe', { user: 'ann', channel: 'a', b64data: 'MQ==' });
  await server.publishAll('a', [1, 2]);

  assert.deepEqual(await client.nextPush(), { channel: 'a', subscribe: { data: 1 } });
  assert.deepEqual(await client.nextPayloads(2), [1, 2]);
});

test("subscribe takes the namespace's options unless they are overridden", async (t) => {
  const server = await startServer(t, config);
  const client = await server.connect();
  const subscribe = async (channel, override) => {
    await server.result('subscribe', { user: 'ann', channel, override });
    return (await client.nextPush()).subscribe;
  };
  const position = await server.publish('kept:a', 1);

  assert.deepEqual(await subscribe('kept:a'), { recoverable: true, positioned: true, ...position });
  assert.deepEqual(await subscribe('kept:b', { force_recovery: { value: false } }), {});
  await subscribe('room:a', { presence: {} });
  assert.deepEqual(await server.result('presence', { channel: 'room:a' }), { presence: {} });
  const on = { value: true };
  await subscribe('a', { join_leave: on, force_push_join_leave: on });
  assert.equal((await client.nextPush()).join.info.user, 'ann');
});

test('subscribe with recover_since delivers what was missed, then what is new', async (t) => {
  const server = await startServer(t, config);
  const client = await server.connect();
  const recover_since = await server.publish('kept:a', 1);
  await server.publishAll('kept:a', [2, 3]);

  await server.result('subscribe', { user: 'ann', channel: 'kept:a', recover_since });
  await server.publish('kept:a', 4);

  assert.equal((await client.nextPush()).subscribe.offset, 1);
  assert.deepEqual(await client.nextPayloads(3), [2, 3, 4]);
});

test('subscribe refuses bad parameters, and subscribes nobody', async (t) => {
  const server = await startServer(t, config);
  const client = await server.connect();

  for (const [code, params] of [
    [107, {}],
    [102, { channel: 'x:a' }],
    [107, { channel: 'a', b64info: '!' }],
    [107, { channel: 'a', b64data: '!' }],
    [108, { channel: 'a', label_filter: { key: 'role', cmp: 'eq', val: 'admin' } }],
    [108, { channel: 'a', server_tags_filter: { key: 'role', cmp: 'eq', val: 'admin' } }],
    [100, { channel: 'a', expire_at: unixTime(-10) }],
  ]) {
    const { error } = await server.api('subscribe', { user: 'ann', ...params });
    assert.equal(error?.code, code, JSON.stringify(params));
  }
  assert.deepEqual(await pushesOf(client), []);
  assert.deepEqual(await server.result('channels'), { channels: {} });
});

test('subscribe closes a connection that is at its channel limit', async (t) => {
  const server = await startServer(t, { ...config, client: { channel_limit: 1 } });
  const client = await server.connect({ channels: ['a'] });

  await server.result('subscribe', { user: 'ann', channel: 'b' });
  assert.equal(await client.closed(), 3505);
});

test('unsubscribe ends one subscription, and pushes nothing if there is none', async (t) => {
  const server = await startServer(t, config);
  const client = await server.connect({ channels: ['a', 'b'] });

  for (const channel of ['a', 'a', '']) {
    await server.result('unsubscribe', { user: 'ann', channel });
  }
  await server.result('broadcast', { channels: ['a', 'b'], data: 1 });

  assert.deepEqual(await client.nextPushes(2), [
    { channel: 'a', unsubscribe: UNSUBSCRIBED },
    { channel: 'b', pub: { data: 1 } },
  ]);
  assert.equal((await server.api('unsubscribe', { user: 'ann', channel: 'x:a' })).error.code, 102);
});

test('disconnect spares the whitelist, and may give its own code', async (t) => {
  const server = await startServer(t, config);
  const [spared, dropped] = [await server.connect(), await server.connect()];
  const bob = await server.connect({ user: 'bob' });

  await server.result('disconnect', { user: 'ann', whitelist: [spared.connection.client] });
  await dropped.closed();
  assert.deepEqual(dropped.ending, { code: 3503, reason: 'force disconnect' });
  await spared.sync();

  const disconnect = { code: 4501, reason: 'banned' };
  await server.result('disconnect', { user: 'ann', disconnect });
  await spared.closed();
  assert.deepEqual(spared.ending, disconnect);
  await bob.sync();
});

test('refresh moves or lifts the expiry, and replaces the info with a new expiry', async (t) => {
  const server = await startServer(t, config);
  const client = await server.connect({ claims: { exp: unixTime(600), info: 'old' } });
  const refresh = async (params) => {
    await server.result('refresh', { user: 'ann', ...params });
    return (await client.nextPush()).refresh;
  };

  const { expires, ttl } = await refresh({ expire_at: unixTime(3600), info: 'new' });
  assert.ok(expires && ttl > 3000 && ttl <= 3600, `ttl ${ttl}`);
  const capped = await refresh({ expire_at: unixTime(2 * YEAR) });
  assert.ok(capped.ttl > YEAR - 600 && capped.ttl <= YEAR, `ttl ${capped.ttl}`);
  assert.deepEqual(await refresh({ info: 'ignored' }), {});

  await server.result('subscribe', { user: 'ann', channel: 'room:a' });
  const { presence } = await server.result('presence', { channel: 'room:a' });
  assert.equal(presence[client.connection.client].conn_info, 'new');
});

test('refresh closes a connection that it declares expired', async (t) => {
  const server = await startServer(t, config);

  for (const params of [{ expired: true, expire_at: unixTime(3600) }, { expire_at: 1 }]) {
    const client = await server.connect();
    await server.result('refresh', { user: 'ann', ...params });
    assert.equal(await client.closed(), 3005);
  }
});
