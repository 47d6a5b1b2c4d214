// The maps that list a channel's connections and users.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  FORMATS, JOIN_LEAVE, LEEWAY_S, MAP_TYPES, MapMirror, mapNamespace, numberedKeys, range, readMap,
  startProxied, startWithMaps, token, until, writeKeys,
} from '../support/js/index.js';

const LISTED = { map_clients_presence_channel_prefix: 'clients:', map_users_presence_channel_prefix: 'users:' };

function namespaces({ map, options } = {}) {
  const presence = (name) =>
    mapNamespace(name, 'recoverable', map, { subscription_type: `map_${name}`, allowed_delta_types: ['fossil'] });
  return [
    presence('clients'),
    presence('users'),
    { name: 'room', allow_subscribe_for_client: true, allow_subscribe_for_anonymous: true, ...LISTED, ...options },
    mapNamespace('board', 'ephemeral', {}, { ...LISTED, ...options }),
  ];
}

/** Mirrors of both presence maps of a channel. */
async function watch(server, channel, options) {
  const client = await server.connect({ user: 'watcher', ...options });
  const load = (name) => MapMirror.load(client, `${name}:${channel}`, { type: MAP_TYPES[`map_${name}`] });
  return { clients: await load('clients'), users: await load('users') };
}

const idOf = (client) => client.connection.client;
const having = (...keys) => Object.fromEntries(keys.map((key) => [key, undefined]));

for (const format of FORMATS) {
  test(`${format}: two connections of a user make two client entries and one user entry`, async (t) => {
    const server = await startWithMaps(t, namespaces());
    const { clients, users } = await watch(server, 'room:a', { format });
    const first = await server.connect({ claims: { info: { name: 'Ann' } } });
    await first.subscribe('room:a', { token: token({ channel: 'room:a', info: { seat: 1 } }) });
    const second = await server.connect({ channels: ['room:a'] });
    const guest = await server.connect({ user: '', channels: ['room:a'] });

    await clients.untilEquals(having(...[first, second, guest].map(idOf)));
    assert.deepEqual(clients.entries.get(idOf(first)).info, {
      user: 'ann', client: idOf(first), conn_info: { name: 'Ann' }, chan_info: { seat: 1 },
    });
    await first.result('unsubscribe', { channel: 'room:a' });
    second.destroy();
    await clients.untilEquals(having(idOf(guest)));
    await users.untilEquals(having('ann'));
    assert.deepEqual(users.changes, [{ key: 'ann', offset: 1, epoch: users.position.epoch }]);

    const { entries } = await server.result('map_read_state', { channel: 'clients:room:a', limit: -1 });
    assert.deepEqual(entries.map(({ key, info }) => [key, info]), [[idOf(guest), undefined]]);
  });
}

test('renewals keep entries past key_ttl and send nothing, and a user expires after the last to leave', async (t) => {
  const server = await startWithMaps(t, namespaces({ map: { key_ttl: `${2 * LEEWAY_S}s` } }));
  const { clients, users } = await watch(server, 'room:a');
  const [first, second] = await Promise.all([1, 2].map(() => server.connect({ channels: ['room:a'] })));
  const bob = await server.connect({ user: 'bob', channels: ['room:a'] });
  await users.untilEquals(having('ann', 'bob'));

  // Bob's entry is the younger, so Ann's would expire first if it were not renewed.
  for (const client of [first, bob]) client.destroy();
  await users.untilEquals(having('ann'));

  assert.deepEqual(clients.values, having(idOf(second)));
  assert.deepEqual([clients.changes.length, users.changes.length], [5, 3]);
});

test('a renewal restores an entry that the API has removed', async (t) => {
  const server = await startWithMaps(t, namespaces(), { client: { presence_update_interval: '100ms' } });
  const client = await server.connect({ channels: ['room:a'] });
  const isListed = async () => idOf(client) in (await readMap(server, 'clients:room:a'));
  await until(isListed);
  await server.result('map_clear', { channel: 'clients:room:a' });
  await until(isListed);
});

test('a subscription is listed however it was granted, and a map only once it is live', async (t) => {
  const config = { channel: { namespaces: namespaces({ options: { subscribe_proxy_enabled: true } }) } };
  const { server, backend } = await startProxied(t, { subscribe: {} }, config);
  backend.on('subscribe', { result: {} });
  const room = await watch(server, 'room:a');
  const board = await watch(server, 'board:a');
  await writeKeys(server, 'board:a', numberedKeys(2));

  const ann = await server.connect({ claims: { channels: ['room:a'] } });
  const bob = await server.connect({ user: 'bob', channels: ['room:a'] });
  const cy = await server.connect({ user: 'cy' });
  for (const user of ['cy', 'ann']) await server.result('subscribe', { channel: 'room:a', user });
  await room.clients.untilEquals(having(...[ann, bob, cy].map(idOf)));
  await room.users.untilEquals(having('ann', 'bob', 'cy'));

  const loading = new MapMirror(cy, 'board:a', { limit: 1 });
  await loading.step();
  await MapMirror.load(ann, 'board:a', { token: token({ channel: 'board:a' }) });
  await MapMirror.load(bob, 'board:a');
  await board.clients.untilEquals(having(idOf(ann), idOf(bob)));
  await loading.load();
  await board.users.untilEquals(having('ann', 'bob', 'cy'));
  assert.equal(room.clients.changes.length, 3, 'a subscription that replaces another keeps its entry');
});

test("a presence map has its own namespace's permissions, and no deltas", async (t) => {
  const [clients, ...others] = namespaces();
  const server = await startWithMaps(t, [{ ...clients, allow_subscribe_for_client: false }, ...others]);
  const client = await server.connect({ channels: ['room:a'] });
  await until(async () => 'ann' in (await readMap(server, 'users:room:a')));

  assert.equal(await new MapMirror(client, 'clients:room:a', { type: 2 }).tryToLoad(), 103);
  const { results: [live] } = await MapMirror.load(client, 'users:room:a', { type: 3, delta: 'fossil' });
  assert.deepEqual([live.type, live.delta, live.state[0].data], [1, undefined, undefined]);
});

test('4 threads: clients that come and go between renewals are listed exactly while subscribed', async (t) => {
  const server = await startWithMaps(t, namespaces({ options: JOIN_LEAVE }), {
    node: { threads: 4 }, client: { concurrency: 8, presence_update_interval: '10ms' },
  });
  const channel = 'room:a';
  const { clients } = await watch(server, channel);
  const observer = await server.connect({ user: 'observer', channels: [channel] });
  const visitors = await server.connectMany(6);

  await Promise.all(visitors.map(async (client, i) => {
    for (const n of range(1, 6)) {
      await client.subscribe(channel);
      await sleep(3 * n); // This only moves the unsubscribe around the renewals.
      await client.result('unsubscribe', { channel });
    }
    if (i % 2 === 0) await client.subscribe(channel);
  }));

  const staying = visitors.filter((_, i) => i % 2 === 0);
  const total = 1 + visitors.length * 12 + staying.length;
  await clients.client.until(() => clients.changes.length >= total);
  await observer.until(() => observer.pushes.length >= total);
  for (const visitor of visitors) {
    const expected = range(0, staying.includes(visitor) ? 12 : 11).map((n) => n % 2 === 1);
    const changes = clients.changes.filter(({ key }) => key === idOf(visitor));
    const pushes = observer.pushes.filter(({ join, leave }) => (join ?? leave).info.client === idOf(visitor));
    assert.deepEqual(changes.map(({ removed }) => Boolean(removed)), expected);
    assert.deepEqual(pushes.map(({ leave }) => Boolean(leave)), expected);
  }
  assert.deepEqual(await readMap(server, `clients:${channel}`), having(...[observer, ...staying].map(idOf)));
});
