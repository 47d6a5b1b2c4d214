// Nodes that share a NATS server: what they carry, and under which subjects.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  HISTORY, JOIN_LEAVE, RECOVERY, openChannels, range, snippet, startServer, until,
} from '../support/js/index.js';
import { startNats } from '../support/js/nats.js';
import { startRedis } from '../support/js/redis/index.js';

const CHANNELS = 'centrifugo.gyre1.client.';

function startNode(t, nats, options, config) {
  return startServer(t, { broker: nats.broker(options), channel: openChannels(), ...config });
}

function startPair(...parameters) {
  return Promise.all([startNode(...parameters), startNode(...parameters)]);
}

async function assertPublishFails(node, channel, cause, data = 1) {
  const logged = node.log.length;
  assert.equal((await node.api('publish', { channel, data })).error?.code, 100);
  await until(() => node.log.slice(logged).some((entry) => cause.test(entry.error)), `${cause}`);
}

test("each publisher's order holds on both nodes, on 4 threads", async (t) => {
  const nodes = await startPair(t, await startNats(t), {}, { node: { threads: 4 } });
  const connect = (node) => node.connectMany(4, { channels: ['news'] });
  const clients = (await Promise.all(nodes.map(connect))).flat();

  const sent = clients.map((_, from) => range(1, 50).map((n) => ({ from, n })));
  await Promise.all(clients.map(async (client, from) => {
    for (const data of sent[from]) await client.publish('news', data);
  }));
  for (const client of clients) {
    const received = await client.nextPayloads(sent.flat().length);
    assert.deepEqual(received.sort((a, b) => a.from - b.from), sent.flat());
    await client.assertQuiet();
  }
});

test('tags, the publisher, joins and leaves cross nodes', async (t) => {
  const [a, b] = await startPair(t, await startNats(t), {}, { channel: openChannels(JOIN_LEAVE) });
  const ann = await a.connect({ channels: ['room'] });
  assert.equal((await ann.nextPush()).join.info.user, 'ann');
  const bob = await b.connect({ user: 'bob', channels: ['room'] });
  const info = { user: 'bob', client: bob.connection.client };
  assert.deepEqual((await ann.nextPush()).join, { info });

  await bob.publish('room', 1);
  assert.deepEqual(await b.publish('room', 2, { tags: { kind: 'x' } }), {});
  bob.destroy();
  assert.deepEqual(await ann.nextPushes(3), [
    { channel: 'room', pub: { data: 1, info } },
    { channel: 'room', pub: { data: 2, tags: { kind: 'x' } } },
    { channel: 'room', leave: { info } },
  ]);
});

test('an order reaches a client of another node, but not under another prefix', async (t) => {
  const nats = await startNats(t);
  const [a, b] = await startPair(t, nats);
  const stranger = await startNode(t, nats, { prefix: 'other.app' });
  const ann = await a.connect({ channels: ['news'] });
  const namesake = await stranger.connect({ channels: ['news'] });

  await b.publish('news', 'ours');
  await b.result('disconnect', { user: 'ann', disconnect: { code: 4501, reason: 'enough' } });
  assert.equal(await ann.closed(), 4501);
  await stranger.publish('news', 'theirs');
  assert.deepEqual(await namesake.nextPayloads(1), ['theirs']);
});

test('a node holds one subscription for each channel that it serves', async (t) => {
  const nats = await startNats(t);
  const [a] = await startPair(t, nats);
  const served = async () => (await nats.subjects()).filter((name) => name.startsWith(CHANNELS));
  assert.deepEqual(await served(), []);

  const clients = await a.connectMany(6, { channels: ['news'] });
  assert.deepEqual(await served(), [`${CHANNELS}news`]);
  for (const client of clients) client.destroy();
  await until(async () => (await served()).length === 0);
});

test('names that are no subjects are escaped, and stay apart', async (t) => {
  const [a, b] = await startPair(t, await startNats(t));
  const names = ['a', 'a b', 'a%20b', 'a\tb', 'a\r\nPING', '.', '.a', 'a.', 'a..b', 'a.%.b'];
  const client = await a.connect({ channels: names });
  for (const name of names) await b.publish(name, name);
  assert.deepEqual(
    await client.nextPushes(names.length),
    names.map((name) => ({ channel: name, pub: { data: name } })),
  );

  await assertPublishFails(b, 'x'.repeat(5000), /the limit is 4000/);
  await b.publish('x'.repeat(4000 - CHANNELS.length), 1);
});

test('wildcards are refused unless allowed, and the connection stays', async (t) => {
  const node = await startNode(t, await startNats(t));
  const client = await node.connect();
  for (const channel of ['a.*', '>', 'x*y']) {
    assert.equal(await client.refusal('subscribe', { channel }), 107);
    await assertPublishFails(node, channel, /holds \* or >/);
  }
  await node.logged(/allow_wildcards is off/);
  await client.subscribe('a.b');
});

test("a wildcard's publications name their channel", async (t) => {
  const [a, b] = await startPair(t, await startNats(t), { allow_wildcards: true });
  const [one, all] = await a.connectMany(2);
  await one.subscribe('news.*');
  await all.subscribe('news.>');
  assert.equal(await all.refusal('subscribe', { channel: 'news.>.x' }), 107);
  await assertPublishFails(b, 'news.*', /holds \* or >/);

  for (const name of ['news', 'news.a.b', 'news.a b']) await b.publish(name, 1);
  const push = (channel, concrete) => ({ channel, pub: { data: 1, channel: concrete } });
  assert.deepEqual(await one.nextPush(), push('news.*', 'news.a b'));
  assert.deepEqual(await all.nextPushes(2), [
    push('news.>', 'news.a.b'),
    push('news.>', 'news.a b'),
  ]);
});

test('raw mode, as in the manual, exchanges bare payloads with any NATS client', async (t) => {
  const nats = await startNats(t);
  const { nats: options } = JSON.parse(snippet('nats.md', 'json')).broker;
  const node = await startNode(t, nats, options, {
    channel: openChannels({}, { orders: JOIN_LEAVE }),
  });
  const bare = await nats.client(t, ['app.>']);
  const client = await node.connect({ channels: ['orders:*'] });

  await node.publish('orders:7', { n: 1 }, { tags: { lost: 'yes' } });
  await client.publish('orders:8', 2);
  await bare.send();
  assert.deepEqual(bare.messages, [['app.orders.7', '{"n":1}'], ['app.orders.8', '2']]);

  const headers = 'NATS/1.0\r\nA: b\r\n\r\n';
  const other = await nats.client(t);
  await other.send('PUB app.orders.9 reply.here 1\r\n3\r\n');
  await other.send(`HPUB app.orders.9 ${headers.length} ${headers.length + 1}\r\n${headers}4\r\n`);
  assert.deepEqual((await client.nextPushes(4)).map((push) => push.pub), [
    { data: { n: 1 }, channel: 'orders.7' },
    { data: 2, channel: 'orders.8' },
    { data: 3, channel: 'orders.9' },
    { data: 4, channel: 'orders.9' },
  ]);
});

test("raw mode refuses names that are no subjects, and hides the nodes' own", async (t) => {
  const nats = await startNats(t);
  const node = await startNode(t, nats, { allow_wildcards: true, raw_mode: { enabled: true } });
  const client = await node.connect({ channels: ['>'] });
  for (const [channel, cause] of [
    ['a b', /space or a control character/],
    ['a\r\nPING', /space or a control character/],
    ['a..b', /two in a row/],
    ['centrifugo.gyre1.control', /the nodes' own/],
  ]) {
    assert.equal(await client.refusal('subscribe', { channel }), 107);
    await assertPublishFails(node, channel, cause);
  }

  await (await nats.client(t)).publish('centrifugo.gyre1.node.other', '"hidden"');
  await node.publish('plain', 'seen');
  assert.deepEqual(await client.nextPayloads(1), ['seen']);
});

test("a message that cannot be read is logged, and is a gap", async (t) => {
  const nats = await startNats(t);
  const node = await startNode(t, nats);
  const client = await node.connect({ channels: ['news'] });
  await (await nats.client(t)).publish(`${CHANNELS}news`, '{"not":"an event"}');
  await node.logged(/not in Gyre's format/);
  assert.equal((await client.nextPush()).unsubscribe.code, 2500);
  await client.subscribe('news');
  await node.publish('news', 1);
  assert.deepEqual(await client.nextPayloads(1), [1]);
});

test('a payload over max_payload fails alone', async (t) => {
  const nats = await startNats(t, { max_payload: 20_000 });
  const node = await startNode(t, nats, { raw_mode: { enabled: true } });
  const client = await node.connect({ channels: ['news'] });
  const largest = 'x'.repeat(20_000 - '""'.length);

  await assertPublishFails(node, 'news', /20001 bytes.*max_payload is 20000/, `${largest}x`);
  assert.equal(await client.refusal('publish', { channel: 'news', data: `${largest}x` }), 107);
  await node.publish('news', largest);
  assert.deepEqual(await client.nextPayloads(1), [largest]);
  assert.ok(!node.log.some((entry) => entry.message === 'NATS is unavailable'));
});

test("a payload over the max_payload of the node's account fails alone too", async (t) => {
  const account = { users: [{ user: 'u', password: 'p' }], limits: { max_payload: 2000 } };
  const nats = await startNats(t, { accounts: { account }, authorization: { timeout: 60 } });
  const node = await startNode(t, nats, { url: `nats://u:p@${nats.address}` });
  const client = await node.connect({ channels: ['news'] });

  await assertPublishFails(node, 'news', /max_payload is 2000/, 'x'.repeat(2000));
  await node.publish('news', 1);
  assert.deepEqual(await client.nextPayloads(1), [1]);
  assert.ok(!node.log.some((entry) => entry.message === 'NATS is unavailable'));
});

test('history fails, and keys and versions are ignored with a warning', async (t) => {
  const channel = openChannels({ ...HISTORY, allow_history_for_client: true }, { safe: RECOVERY });
  const node = await startNode(t, await startNats(t), {}, { channel });
  const client = await node.connect({ channels: ['news'] });
  for (const version of [2, 1]) {
    assert.deepEqual(await node.publish('news', version, { idempotency_key: 'k', version }), {});
  }
  assert.deepEqual((await client.nextPushes(2)).map(({ pub }) => pub), [{ data: 2 }, { data: 1 }]);
  await node.logged(/publications are not stored/);
  await node.logged(/ignores idempotency keys/);
  await node.logged(/ignores versions/);

  for (const method of ['history', 'history_remove']) {
    assert.equal((await node.api(method, { channel: 'news' })).error.code, 100);
  }
  assert.equal(await client.refusal('history', { channel: 'news' }), 108);
  assert.equal(await client.refusal('subscribe', { channel: 'safe:news' }), 108);
});

test('with presence in Redis, each node lists the clients of both', async (t) => {
  const redis = await startRedis(t);
  const [a, b] = await startPair(t, await startNats(t), {}, {
    presence_manager: { enabled: true, ...redis.engine() },
    channel: openChannels({ presence: true }),
  });
  const ann = await a.connect({ channels: ['room'] });
  await b.connect({ user: 'bob', channels: ['room'] });
  for (const node of [a, b]) {
    const { presence } = await node.result('presence', { channel: 'room' });
    assert.deepEqual(Object.values(presence).map(({ user }) => user).sort(), ['ann', 'bob']);
  }
  await b.publish('room', 1);
  assert.deepEqual(await ann.nextPayloads(1), [1]);
});
