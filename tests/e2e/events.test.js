// Events for the backend, as one node sends them: with its own store, and with Redis.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import {
  EDGES, EVENTS_SECRET, NO_GRACE, brief, startReceiver, startReporting,
} from '../support/js/events.js';
import {
  LEEWAY_S, crash, makeCertificate, onNats, onRedis, openChannels, range, runWithConfig, signToken,
  sqliteEngine, startServer, takesAtLeast, until, untilMetrics,
} from '../support/js/index.js';

const CONNECTIONS = ['connect', 'disconnect', 'subscribe', 'unsubscribe'];
const STORES = Object.entries({ 'in memory': async () => ({}), 'on Redis': onRedis });

async function start(t, events, config) {
  const receiver = await startReceiver(t);
  return { receiver, server: await startReporting(t, receiver, events, config) };
}

const without = (keys, event) =>
  Object.fromEntries(Object.entries(event).filter(([key]) => !keys.includes(key)));

test('a connection is told of from start to end, in order', async (t) => {
  const { receiver, server } = await start(t, { types: CONNECTIONS });
  const began = Date.now();

  const ann = await server.connect({ claims: { channels: ['given'] }, channels: ['asked'] });
  await ann.result('unsubscribe', { channel: 'asked' });
  await server.result('subscribe', { user: 'ann', channel: 'ordered' });
  await server.result('subscribe', { user: 'ann', channel: 'ordered' });
  await server.result('unsubscribe', { user: 'ann', channel: 'ordered' });
  await server.result('disconnect', { user: 'ann', disconnect: { code: 4600, reason: 'bye' } });
  await receiver.got('disconnect ann');

  const who = { user: 'ann', client: ann.connection.client };
  const events = receiver.events.filter(({ client }) => client);
  assert.deepEqual(events.map((event) => without(['id', 'time'], event)), [
    { type: 'connect', ...who },
    { type: 'subscribe', ...who, channel: 'given' },
    { type: 'subscribe', ...who, channel: 'asked' },
    { type: 'unsubscribe', ...who, channel: 'asked' },
    { type: 'subscribe', ...who, channel: 'ordered' },
    { type: 'unsubscribe', ...who, channel: 'ordered' },
    { type: 'unsubscribe', ...who, channel: 'given' },
    { type: 'disconnect', ...who, code: 4600, reason: 'bye' },
  ]);
  assert.ok(events.every(({ time }) => time >= began && time <= Date.now()));
  assert.deepEqual(receiver.story, events.map(brief), 'a type that was not asked for');
  assert.equal((await server.api('occupied_channels')).error.code, 108);
});

test('what is refused is not told of, and an anonymous client is never online', async (t) => {
  const client = { allow_anonymous_connect_without_token: true };
  const { receiver, server } = await start(t, NO_GRACE, { client });

  assert.equal(await (await server.open()).outcome('connect', { token: 'forged' }), 3500);
  const nobody = await server.open();
  await nobody.connect();
  assert.equal(await nobody.outcome('subscribe', { channel: 'unknown:namespace' }), 102);
  await server.result('subscribe', { user: '', channel: 'news' });
  nobody.destroy();
  await receiver.got('channel_vacated news');

  assert.equal((await receiver.got('disconnect')).user, '');
  assert.deepEqual(receiver.story.sort(), [
    'channel_occupied news', 'channel_vacated news', 'connect', 'disconnect', 'subscribe news',
    'unsubscribe news',
  ]);
});

test('a POST is repeated as it was, after growing pauses, until a 2xx', async (t) => {
  const { receiver, server } = await start(t, { types: ['connect'] });
  await receiver.got('events_lost reset');
  const failures = [
    ({ response }) => response.writeHead(500).end(),
    ({ response }) => response.writeHead(302, { Location: '/login' }).end(),
    ({ response }) => response.destroy(),
  ];
  receiver.behave = (call) => (failures.shift() ?? receiver.acknowledge).call(receiver, call);

  await takesAtLeast(100 + 200 + 400, () => server.connect().then(() => receiver.got('connect ann')));

  const attempts = receiver.posts.slice(1).map(({ text, headers }) => headers['webhook-id'] + text);
  assert.deepEqual(attempts, Array(4).fill(attempts[0]));
  await server.logged(/takes events again/);
  assert.equal(server.log.filter(({ level }) => level === 'warn').length, 1);
});

test('a POST is not repeated before its Retry-After', async (t) => {
  const { receiver, server } = await start(t, { types: ['connect'] });
  await receiver.got('events_lost reset');
  receiver.behave = ({ response }) => {
    response.writeHead(429, { 'retry-after': '1' }).end();
    receiver.recover();
  };

  await takesAtLeast(1000, () => server.connect().then(() => receiver.got('connect ann')));

  await server.logged(/status 429; waiting 1 s for its Retry-After/);
});

test('a node that stops during a long Retry-After makes one more attempt', async (t) => {
  const { receiver, server } = await start(t, { types: ['connect'] });
  await receiver.got('events_lost reset');
  receiver.refuse(503, { 'Retry-After': '3600' });
  await server.connect();
  await server.logged(/waiting 300 s/);
  receiver.recover();

  await server.stop();

  assert.deepEqual(receiver.story, ['connect ann']);
});

test('a backend that has yet to start is no cause for a warning until it misses something', async (t) => {
  const receiver = await startReceiver(t);
  receiver.refuse();
  const server = await startReporting(t, receiver);
  await until(() => receiver.posts.length >= 3);
  const levels = () => server.log.filter(({ message }) => /take events/.test(message)).map(({ level }) => level);
  await server.logged(/does not take events yet/);
  assert.deepEqual(levels(), ['info']);

  await server.connect();

  await server.logged(/they are kept/);
  assert.deepEqual(levels(), ['info', 'warn']);
  receiver.recover();
});

test('a backend that never answers holds up no client, and a POST times out', async (t) => {
  const { receiver, server } = await start(t, { timeout: '300ms' });
  receiver.behave = () => {};

  const ann = await server.connect({ channels: ['news'] });
  await server.publish('news', 'on time');
  assert.deepEqual(await ann.nextPayloads(1), ['on time']);
  await server.logged(/does not take events/);

  receiver.recover();
  await receiver.got('subscribe ann news');
});

test('an https endpoint is verified by events.tls, and its password is not logged', async (t) => {
  const pair = makeCertificate();
  const receiver = await startReceiver(t, pair);
  const endpoint = receiver.options().endpoint.replace('://', '://gyre:hunter2@');

  const wary = await startReporting(t, receiver, { endpoint });
  await wary.logged(/does not take events.*certificate/);
  assert.doesNotMatch(wary.process.stderr, /hunter2/);
  await crash(wary);

  await startReporting(t, receiver, { endpoint, tls: { enabled: true, server_ca_pem: pair.cert } });
  await receiver.got('events_lost reset');
  assert.equal(receiver.posts[0].headers.authorization, `Basic ${btoa('gyre:hunter2')}`);
});

test('a node that stops gives up on a backend that is down, in time', async (t) => {
  const { receiver, server } = await start(t, {}, { shutdown: { timeout: `${LEEWAY_S}s` } });
  receiver.refuse();
  await server.connect();

  await server.stop();

  assert.equal((await server.logged(/stopping with events/)).count, 2);
});

for (const [where, startStore] of STORES) {
  describe(where, () => {
    test('a user is online from the first connection until a grace after the last', async (t) => {
      const { receiver, server } = await start(t, { grace: '400ms' }, await startStore(t));
      const tabs = [await server.connect({ channels: ['news'] }), await server.connect()];
      const online = await receiver.got('user_online ann');

      tabs[0].destroy();
      await receiver.got('channel_vacated news');
      assert.deepEqual(receiver.users.names, ['ann']);
      const offline = await takesAtLeast(400, () => {
        tabs[1].destroy();
        return receiver.got('user_offline ann');
      });
      (await server.connect()).destroy();
      const again = await receiver.got('user_offline ann', 2);

      assert.deepEqual(Object.keys(online), ['id', 'type', 'time', 'user', 'version']);
      assert.ok(online.version < offline.version && offline.version < again.version);
      assert.deepEqual(receiver.story.filter((words) => EDGES.includes(words.split(' ')[0])), [
        'user_online ann', 'channel_occupied news', 'channel_vacated news', 'user_offline ann',
        'user_online ann', 'user_offline ann',
      ]);
    });

    test('a return within grace says nothing', async (t) => {
      const events = { grace: `${LEEWAY_S}s`, types: [...EDGES, 'disconnect'] };
      const { receiver, server } = await start(t, events, await startStore(t));
      const [ann, bob] = [await server.connect({ channels: ['news'] }), await server.connect({ user: 'bob' })];
      await receiver.shows(['ann', 'bob']);

      ann.destroy();
      await receiver.got('disconnect ann');
      bob.destroy();
      await receiver.got('disconnect bob');
      await server.connect({ channels: ['news'] });
      await receiver.got('user_offline bob');

      assert.deepEqual(receiver.story.filter((words) => !words.endsWith('bob')), [
        'user_online ann', 'channel_occupied news', 'disconnect ann',
      ]);
    });

    test('every event of 200 clients comes once, in bounded batches (4 threads)', async (t) => {
      const config = { ...(await startStore(t)), node: { threads: 4 } };
      const { receiver, server } = await start(t, { grace: '1h' }, config);
      await server.connectMany(200, { channels: ['one', 'two'] });

      await server.stop();

      const counts = {};
      for (const { type } of receiver.events) counts[type] = (counts[type] ?? 0) + 1;
      assert.deepEqual(counts, {
        events_lost: 1, connect: 200, disconnect: 200, subscribe: 400, unsubscribe: 400,
        user_online: 200, user_offline: 200, channel_occupied: 2, channel_vacated: 2,
      });
      assert.equal(receiver.repeats, 0);
      assert.ok(receiver.events.every(({ type, code }) => type !== 'disconnect' || code === 3001));
      assert.ok(receiver.posts.every(({ text }) => text.length <= 64 * 1024));
      assert.ok(receiver.posts.length < receiver.events.length / 2, 'events are not batched');
    });

    test('overflow is counted, and the lists put the picture right', async (t) => {
      const events = { ...NO_GRACE, max_backlog_size: 2048 };
      const config = { ...(await startStore(t)), prometheus: { enabled: true } };
      const { receiver, server } = await start(t, events, config);
      const backlog = (metrics) => metrics.by('queue', 'gyre_events_backlog');
      const ann = await server.connect();
      await Promise.all([receiver.got('connect ann'), receiver.got('user_online ann')]);
      const online = async () => (await server.result('online_users')).users.map(({ user }) => user);

      receiver.refuse();
      await server.connectMany(60);
      await until(async () => (await online()).length === 61);
      ann.destroy();
      await until(async () => !(await online()).includes('ann'));
      await untilMetrics(server, (m) => Object.values(backlog(m)).map((size) => size > 0), [true, true]);
      await untilMetrics(server, (m) => m.sum('gyre_events_failed_posts_total') > 0, true);
      receiver.recover();

      const accountedFor = () => receiver.events.reduce((sum, { count }) => sum + (count ?? 1), 0);
      await until(() => accountedFor() >= 1 + 2 * 62, 'each event, or its loss');
      assert.equal(accountedFor(), 1 + 2 * 62);
      assert.ok(receiver.users.names.includes('ann') && receiver.users.names.length < 60);
      const metrics = await untilMetrics(server, backlog, { node: 0, cluster: 0 });
      const lost = receiver.events.reduce((sum, { count = 0 }) => sum + count, 0);
      assert.equal(metrics.sum('gyre_events_lost_total'), lost);
      assert.equal(metrics.sum('gyre_events_delivered_total'), receiver.events.length);
      await receiver.resynchronise(server, 7);
      await receiver.shows(range(0, 59).map((i) => `u${i}`));
    });

    test('pages miss nobody while users come and go', async (t) => {
      const { receiver, server } = await start(t, NO_GRACE, await startStore(t));
      const clients = [];
      for (const user of ['a', 'b', 'c']) clients.push(await server.connect({ user }));
      const { version } = await receiver.got('user_online c');

      const first = await server.result('online_users', { limit: 2 });
      clients[0].destroy();
      await server.connect({ user: 'd' });
      const gone = await receiver.got('user_offline a');
      await receiver.got('user_online d');
      const last = await server.result('online_users', { limit: 2, cursor: first.next_cursor });

      assert.deepEqual(first.users, [{ user: 'a' }, { user: 'b' }]);
      assert.deepEqual(without(['version'], last), { users: [{ user: 'c' }, { user: 'd' }] });
      assert.ok(version <= first.version && first.version < gone.version && gone.version <= last.version);
      for (const params of [{ limit: -1 }, { limit: 10_001 }, { cursor: 'x' }, { cursor: '-5' }]) {
        assert.equal((await server.api('online_users', params)).error.code, 107);
      }
    });

    test('any bytes are a name', async (t) => {
      const config = { ...(await startStore(t)), channel: openChannels({ channel_regex: '^a' }) };
      const { receiver, server } = await start(t, NO_GRACE, config);
      const user = '"}]} {a} %s \0\r\n</script> ü';
      const client = await server.connect({ user });
      const [head, tail] = [Buffer.from('{"id":99,"subscribe":{"channel":"a'), Buffer.from('"}}')];
      client.socket.send(Buffer.concat([head, Buffer.of(0xff), tail]), { binary: true });

      const occupied = await receiver.got('channel_occupied a\ufffd');
      const name = { channel: 'a\ufffd', b64channel: btoa('a\xff') };
      assert.equal(occupied.b64channel, name.b64channel);
      assert.deepEqual((await server.result('occupied_channels')).channels, [name]);
      assert.deepEqual((await server.result('online_users')).users, [{ user }]);
      client.destroy();
      await receiver.got(`user_offline ${user}`);
    });
  });
}

test('a node that starts says that events may be lost, and versions go on rising (SQLite)', async (t) => {
  const config = { engine: sqliteEngine(t) };
  const { receiver, server } = await start(t, {}, config);
  await server.connect();
  await server.connect({ user: 'bob' });
  const before = await receiver.got('user_online bob');
  await crash(server);

  const next = await startReporting(t, receiver, {}, config);
  await next.connect({ user: 'bob' });
  await receiver.got('events_lost reset', 2);
  await receiver.resynchronise(next);

  assert.ok((await receiver.got('user_online bob', 2)).version > before.version);
  await receiver.shows(['bob']);
});

test('several nodes without Redis are warned at start-up', async (t) => {
  const receiver = await startReceiver(t);
  const nats = await onNats(t);
  const { engine } = await onRedis(t);
  const warning = /each node alone/;

  const alone = await startReporting(t, receiver, {}, nats);
  assert.match(alone.process.stderr, warning);
  await alone.stop();

  const shared = { ...nats, presence_manager: { enabled: true, ...engine } };
  const nodes = [await startReporting(t, receiver, {}, shared), await startReporting(t, receiver, {}, shared)];
  assert.doesNotMatch(nodes[0].process.stderr, warning);
  await nodes[0].connect();
  await receiver.got('user_online ann');
  assert.deepEqual((await nodes[1].result('online_users')).users, [{ user: 'ann' }]);
});

test('without events the lists are not available', async (t) => {
  const server = await startServer(t);
  await (await server.open()).connect({ token: signToken({ sub: 'ann' }) });

  assert.equal((await server.api('online_users')).error.code, 108);
});

test('a wrong option is named, and no secret is shown', async (t) => {
  const good = { enabled: true, endpoint: 'http://127.0.0.1/events', secret: EVENTS_SECRET };
  for (const [change, expected] of [
    [{ endpoint: '' }, /events\.endpoint: is missing/],
    [{ endpoint: 'ftp://u:hunter2@127.0.0.1' }, /events\.endpoint: is not an HTTP URL/],
    [{ endpoint: 'http://u:hunter2@127.0.0.1:port' }, /events\.endpoint: is not a valid URL/],
    [{ secret: '' }, /events\.secret: is missing/],
    [{ secret: 'hunter2=' }, /events\.secret: is not whsec_/],
    [{ secret: 'whsec_hunter2!' }, /events\.secret: is not whsec_/],
    [{ types: ['online'] }, /events\.types: .*online.* is not a type.*user_online/],
    [{ node_timeout: '10ms' }, /events\.node_timeout: /],
    [{ tls: { enabled: true, server_ca_pem: 'none.pem' } }, /events\.tls\.server_ca_pem: /],
  ]) {
    const events = { ...good, ...change };
    const { status, stdout, stderr } = await runWithConfig(t, { events }, ['checkconfig']);
    assert.equal(status, 1);
    assert.match(stdout + stderr, expected);
    assert.doesNotMatch(stdout + stderr, /hunter2/);
  }
});
