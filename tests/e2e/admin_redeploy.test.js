// The admin routes through a reload, a drain and a stop.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  ADMIN, ALL_TRANSPORTS, Admin, HISTORY, eventCount, keepRepeating, offer, onRedis, openChannels,
  reload, startWithAdmin, texts, until, untilReady,
} from '../support/js/index.js';

const ROOM = { presence: true, medium_queue: true, ...HISTORY };

const start = (t, config) =>
  startWithAdmin(t, { ...ALL_TRANSPORTS, channel: openChannels({}, { room: ROOM }), ...config });

test('a reload changes the API key and the namespaces, and signs nobody out', async (t) => {
  const { server, admin } = await start(t);
  const tail = await admin.tail('room:a');
  const { applied } = await reload(server, (config) => {
    config.http_api.key = 'another';
    config.channel.namespaces[0].name = 'hall';
  });
  assert.deepEqual(applied, ['channel.namespaces[hall]', 'channel.namespaces[room]', 'http_api.key']);
  await assert.rejects(server.api('info'), /answered with 401/);

  for (const view of ['subscribers', 'presence', 'history', 'tail']) {
    assert.equal(await admin.view(view, { channel: 'room:a' }), 102, view);
  }
  assert.ok((await admin.call('publish', { channel: 'hall:a', data: 1 })).result);
  assert.equal((await admin.view('history', { channel: 'hall:a' })).offset, 1);

  await reload(server, (config) => (config.channel.namespaces[0].name = 'room'));
  await admin.call('publish', { channel: 'room:a', data: 2 });
  await tail.until(() => texts(tail).includes('2'));
});

for (const option of ['password', 'secret']) {
  test(`a new ${option} ends the tokens and the tails of the old one`, async (t) => {
    const { server, admin } = await start(t);
    const tail = await admin.tail('room:a');
    const { applied } = await reload(server, (config) => (config.admin[option] = 'another'));
    assert.deepEqual(applied, [`admin.${option}`]);
    assert.equal((await admin.get('channels')).status, 401);
    await tail.until(() => tail.ended);

    const { body } = await offer(server, option === 'password' ? 'another' : ADMIN.password);
    assert.ok((await new Admin(server, JSON.parse(body).token).call('info')).result);
  });
}

// A sanitizer sees it if one of them reads a configuration that was freed while it waited for Redis.
test('4 threads: tails and views are answered amid reloads', async (t) => {
  const { server, admin } = await start(t, { ...(await onRedis(t)), node: { threads: 4 } });
  const lasting = await admin.tail('room:a');
  const stops = [
    (n) => server.publish('room:a', n),
    async (n) => (await admin.tail(`room:${n}`)).close(),
    ...['channels', 'subscribers', 'presence', 'history'].map((view) => async () =>
      assert.equal((await admin.get(view, { channel: 'room:a' })).status, 200)),
  ].map(keepRepeating);
  for (let size = 1; size <= 10; size++) {
    const { ok } = await reload(server, ({ channel }) => (channel.namespaces[0].history_size = size));
    assert.ok(ok);
  }
  const [published] = await Promise.all(stops.map((stop) => stop()));
  await lasting.until(() => eventCount(lasting) === published);
});

test('tails and views go on through a drain, which does not wait for them', async (t) => {
  const { server, admin } = await start(t, { shutdown: { drain: '1h' } });
  const client = await server.connect({ channels: ['room:a'] });
  const before = await admin.tail('room:a');
  server.process.signal('SIGTERM');
  await untilReady(server, 503);

  const newcomer = await Admin.signIn(server);
  const during = await newcomer.tail('room:a');
  await newcomer.call('publish', { channel: 'room:a', data: 1 });
  for (const tail of [before, during]) await tail.until(() => texts(tail).includes('1'));
  assert.equal((await admin.view('subscribers', { channel: 'room:a' })).total, 1);

  client.destroy();
  assert.equal(await server.process.exited(), 0);
  for (const tail of [before, during]) await tail.until(() => tail.ended && tail.response.complete);
});

test('a tail that is not read does not hold up the stop', async (t) => {
  // Less than a tail's write timeout. The exit status is 1 if it passes.
  const { server, admin } = await start(t, { shutdown: { timeout: '15s' } });
  const raw = await server.rawSocket();
  const { Authorization } = admin.headers;
  raw.write(`GET /admin/ui/tail?channel=a HTTP/1.1\r\nAuthorization: ${Authorization}\r\n`);
  raw.write('Host: gyre\r\n\r\n');
  assert.equal((await raw.readResponse({ head: true })).status, 200);
  raw.socket.pause();
  await until(async () => {
    await server.publishAll('a', Array(20).fill('x'.repeat(16_000)));
    return (await server.nodeInfo()).metrics.items.gyre_stalled_connections;
  }, 'the tail to stall');
  await server.stop();
});
