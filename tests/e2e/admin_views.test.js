// What the admin page reads: its bounded lists, and the live tail.
import assert from 'node:assert/strict';
import { createHmac } from 'node:crypto';
import { once } from 'node:events';
import { test } from 'node:test';
import WebSocket from 'ws';
import { startReceiver } from '../support/js/events.js';
import {
  ADMIN, Admin, BROKERS, HISTORY, JOIN_LEAVE, LEEWAY_S, Metrics, PATIENT, eventCount, onRedis,
  openChannels, range, startNodes, startWithAdmin, texts, unixTime, until,
} from '../support/js/index.js';
import { startRedis } from '../support/js/redis/index.js';

const channel = openChannels({}, { room: { presence: true, ...JOIN_LEAVE, ...HISTORY } });

const start = (t, config) => startWithAdmin(t, { channel, ...config });

test('a tail shows publications, joins and leaves, and is itself unseen', async (t) => {
  const { server, admin } = await start(t);
  const ann = await server.connect({ channels: ['room:a'] });
  const [tail, alone] = [await admin.tail('room:a'), await admin.tail('room:alone')];
  const bob = await server.connect({ user: 'bob', channels: ['room:a'] });
  await server.api(
    'publish',
    '{"channel":"room:a","data":[12345678901234567890, 1.0],"tags":{"k":"v"}}',
  );
  await tail.until(() => tail.lines.length === 2);
  bob.destroy();
  await tail.until(() => tail.lines.length === 3);

  const [{ join }, { publication }, { leave }] = tail.lines;
  assert.deepEqual([join.user, leave.user], ['bob', 'bob']);
  const data = { size: 27, cut: false, text: '[12345678901234567890, 1.0]' };
  assert.deepEqual(publication, { data, offset: 1, tag_count: 1, tags: [['k', 'v']] });

  assert.deepEqual(await server.result('channels'), { channels: { 'room:a': { num_clients: 1 } } });
  const node = await server.nodeInfo();
  assert.deepEqual([node.num_clients, node.num_channels, node.num_subs], [1, 1, 1]);
  assert.equal((await server.result('presence_stats', { channel: 'room:a' })).num_clients, 1);

  // The channel stays open for the tail when its last subscriber goes.
  ann.destroy();
  await until(async () => (await server.nodeInfo()).num_channels === 0);
  await server.publish('room:a', 'after');
  await tail.until(() => texts(tail).includes('"after"'));
  await alone.until(() => alone.beats > 0);
  assert.deepEqual(alone.lines, []);
});

test('a tail occupies no channel, and no metric takes it for a client', async (t) => {
  const events = (await startReceiver(t)).options();
  const { server, admin } = await start(t, { events, prometheus: { enabled: true } });
  const tail = await admin.tail('a');
  await server.publish('a', 1);
  await tail.until(() => texts(tail).length === 1);
  await server.connect({ channels: ['b'] });

  const occupied = async () => (await server.result('occupied_channels')).channels;
  await until(async () => (await occupied()).length > 0);
  assert.deepEqual(await occupied(), [{ channel: 'b' }]);
  const metrics = new Metrics((await server.request('GET', '/metrics')).body);
  for (const name of ['clients', 'channels', 'subscriptions']) {
    assert.equal(metrics.sum(`centrifugo_node_num_${name}`), 1, name);
  }
  const pushes = { frame_type: 'push_publication' };
  assert.equal(metrics.sum('centrifugo_transport_messages_sent', pushes) ?? 0, 0);
});

test('a tail needs no permission, takes any payload, and cuts a long one', async (t) => {
  const { server, admin } = await start(t, { channel: {} });
  const name = '$private#1,2 <&"\n é';
  const tail = await admin.tail(name);
  await server.result('publish', { channel: name, b64data: '/wA=' });
  await server.publish(name, '€'.repeat(10_000));
  await tail.until(() => tail.lines.length === 2);
  assert.deepEqual(
    tail.lines.map((line) => line.publication.data),
    [
      { size: 2, cut: false, base64: '/wA=' },
      { size: 30_002, cut: true, text: `"${'€'.repeat(5461)}` },
    ],
  );
  assert.equal(await admin.view('tail', { channel: 'nowhere:a' }), 102);
  assert.equal(await admin.view('tail', {}), 107);
});

test('a tail accounts for every event of a flood, in its place, on 4 threads', async (t) => {
  const { server, admin } = await start(t, { node: { threads: 4 } });
  const tail = await admin.tail('flood');
  let sent = 0;
  await until(async () => {
    await server.publishAll(
      'flood',
      Array.from({ length: 500 }, () => sent++),
    );
    return tail.lines.some((line) => line.skipped);
  });
  await tail.until(() => eventCount(tail) === sent);
  let next = 0;
  for (const { publication, skipped = 1 } of tail.lines) {
    if (publication) assert.equal(publication.data.text, String(next));
    next += skipped;
  }
});

test('a node has 32 tails at most, and ends them when it stops', async (t) => {
  const { server, admin } = await start(t);
  const tails = await Promise.all(Array.from({ length: 32 }, () => admin.tail('a')));
  assert.equal((await admin.get('tail', { channel: 'a' })).status, 429);
  tails.pop().close();
  tails.push(await until(() => admin.tail('a').catch(() => false)));
  await server.stop();
  for (const tail of tails) await tail.until(() => tail.ended && tail.response.complete);
});

test('a tail is also a WebSocket, which frees its place when it closes, on 4 threads', async (t) => {
  const { server, admin } = await start(t, { node: { threads: 4 } });
  const url = `${server.url.replace('http', 'ws')}/admin/ui/tail?channel=a`;
  const token = admin.headers.Authorization.replace('token ', '');
  async function connect(offers = [token], options = {}) {
    const socket = new WebSocket(url, ['gyre-admin', ...offers], options);
    socket.lines = [];
    socket.on('message', (data) => socket.lines.push(...String(data).split('\n').map(JSON.parse)));
    await once(socket, 'open');
    return socket;
  }
  await assert.rejects(connect([]), /401/);
  await assert.rejects(connect([`${token}x`]), /401/);
  await assert.rejects(connect([token], { origin: 'https://example.com' }), /403/);
  const headers = { 'Sec-WebSocket-Protocol': `gyre-admin, ${token}` };
  assert.equal((await server.request('GET', '/admin/ui/tail?channel=a', { headers })).status, 400);

  const sockets = await Promise.all(Array.from({ length: 32 }, () => connect()));
  await assert.rejects(connect(), /429/);
  sockets.pop().close();
  const tail = await until(() => connect().catch(() => false));
  assert.equal(tail.protocol, 'gyre-admin');
  await server.publishAll('a', [1, 2, 3]);
  await until(() => texts(tail).length === 3);
  assert.deepEqual(texts(tail), ['1', '2', '3']);
  const [[status]] = await Promise.all([once(tail, 'close'), server.stop()]);
  assert.equal(status, 1005); // A close frame without a status.
});

test('a tail ends when its token does', async (t) => {
  const { server } = await start(t);
  const claims = `1.${unixTime() + LEEWAY_S}.nonce`;
  const key = `${ADMIN.secret.length}:${ADMIN.secret}${ADMIN.password}`;
  const hmac = createHmac('sha256', key).update(`gyre admin token ${claims}`);
  const admin = new Admin(server, `${claims}.${hmac.digest('base64url')}`);
  const tail = await admin.tail('a');
  await tail.until(() => tail.ended);
  assert.equal((await admin.get('tail', { channel: 'a' })).status, 401);
});

for (const [broker, startBroker] of BROKERS) {
  test(`a tail sees what is published on another node, on ${broker}`, async (t) => {
    const config = await startBroker(t);
    const [here, there] = await startNodes(t, { ...config, admin: ADMIN }, config);
    const tail = await (await Admin.signIn(here)).tail('far');
    await there.publishAll('far', [1, 2, 3]);
    await tail.until(() => texts(tail).length === 3);
    assert.deepEqual(texts(tail), ['1', '2', '3']);
  });
}

test('a tail says when its node may have missed publications', async (t) => {
  const redis = await startRedis(t);
  const { server, admin } = await start(t, { engine: redis.engine(PATIENT) });
  const tail = await admin.tail('a');
  await redis.server.call('CLIENT', 'KILL', 'TYPE', 'pubsub');
  await tail.until(() => tail.lines.some((line) => line.gap));
  await until(async () => {
    await server.api('publish', { channel: 'a', data: 1 });
    return texts(tail).length > 0;
  });
});

test('lists the 100 busiest channels of a cluster with exact counts, and searches all', async (t) => {
  const config = await onRedis(t);
  const [here, there] = await startNodes(t, { ...config, admin: ADMIN }, config);
  const admin = await Admin.signIn(here);
  const many = Array.from({ length: 120 }, (_, i) => `c${100 + i}`);
  await there.connect({ channels: [...many, 'z*'] }); // The last misses this node's own list.
  await here.connectMany(2, { channels: ['z*'] });

  const { channels, total, exact } = await admin.view('channels');
  assert.deepEqual([channels.length, total, exact], [100, 121, false]);
  assert.deepEqual(channels.slice(0, 2), [
    { name: 'z*', subscribers: 3 },
    { name: 'c100', subscribers: 1 },
  ]);
  const found = await admin.view('channels', { text: '219' });
  assert.deepEqual(found, { total: 1, exact: true, channels: [{ name: 'c219', subscribers: 1 }] });

  const { subscribers } = await admin.view('subscribers', { channel: 'z*' });
  const places = subscribers.map(({ user, node }) => [user, Number(node.split('_').pop())]);
  assert.deepEqual(places, [
    ['ann', there.port],
    ['u0', here.port],
    ['u1', here.port],
  ]);
  const cursor = `${subscribers[1].client} u0`;
  const after = await admin.view('subscribers', { channel: 'z*', cursor });
  assert.deepEqual(after.subscribers, subscribers.slice(2));
});

test('a search ignores letter case, and takes every character literally', async (t) => {
  const { server, admin } = await start(t);
  await server.connect({ claims: { channels: ['Lobby', 'Été', 'a.c', 'abc', 'x\\E(y'] } });
  const find = async (text) => (await admin.view('channels', { text })).channels.map((c) => c.name);
  assert.deepEqual(await find('lOB'), ['Lobby']);
  assert.deepEqual(await find('éTÉ'), ['Été']);
  assert.deepEqual(await find('A.'), ['a.c']);
  assert.deepEqual(await find('\\E('), ['x\\E(y']);
  assert.deepEqual(await find('\\'), ['x\\E(y']);
});

test("a publication's tags are shown up to 16 KiB", async (t) => {
  const { server, admin } = await start(t);
  const tags = Object.fromEntries(range(100, 199).map((n) => [n, 'v'.repeat(245)]));
  await server.publish('room:a', 1, { tags });
  const [shown] = (await admin.view('history', { channel: 'room:a' })).publications;
  assert.deepEqual([shown.tags.length, shown.tag_count], [64, 100]);
});

test('lists subscribers and presence in pages of 100, on 4 threads', async (t) => {
  const quiet = openChannels({}, { room: { presence: true } });
  const { server, admin } = await start(t, { channel: quiet, node: { threads: 4 } });
  await server.connectMany(105, { channels: ['room:a'] });
  await server.connect({ channels: ['other'] });
  const all = Array.from({ length: 105 }, (_, i) => `u${i}`).sort();
  const users = (list) => list.map(({ user }) => user);

  const first = await admin.view('subscribers', { channel: 'room:a' });
  assert.deepEqual([first.total, users(first.subscribers)], [105, all.slice(0, 100)]);
  const rest = await admin.view('subscribers', { channel: 'room:a', cursor: first.cursor });
  assert.deepEqual([rest.total, users(rest.subscribers), rest.cursor], [105, all.slice(100), '']);
  const { clients, entries, cursor } = await admin.view('presence', { channel: 'room:a' });
  assert.deepEqual([clients, entries.length, users(entries)], [105, 100, users(entries).sort()]);
  const last = await admin.view('presence', { channel: 'room:a', cursor });
  assert.deepEqual([users([...entries, ...last.entries]).sort(), last.cursor], [all, '']);
  assert.equal(await admin.view('presence', { channel: 'room:b', cursor }), 107);
  assert.equal(await admin.view('presence', { channel: 'other' }), 108);
  assert.equal(await admin.view('subscribers', { channel: 'nowhere:a' }), 102);
});

test('history comes in pages, newest first', async (t) => {
  const { server, admin } = await start(t);
  await server.publishAll('room:a', range(1, 30));
  const page = async (query) => {
    const { publications, more } = await admin.view('history', { channel: 'room:a', ...query });
    return [publications[0].offset, publications.at(-1).offset, more];
  };
  assert.deepEqual(await page(), [30, 6, true]);
  assert.deepEqual(await page({ before: 6 }), [5, 1, false]);
  for (const before of ['0', '-1', '1x', '9'.repeat(30)]) {
    assert.equal(await admin.view('history', { channel: 'room:a', before }), 107);
  }
  assert.equal(await admin.view('history', { channel: 'a' }), 108);
});
