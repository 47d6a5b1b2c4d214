// Bounds on the size of an API request, and of history.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { test } from 'node:test';
import {
  API_KEY, RECOVERY, openChannels, reload, scrape, startServer,
} from '../support/js/index.js';

const PUBLISH = { channel: 'news', data: 1 };

for (const [path, bodyOf] of Object.entries({
  '/api/batch': (count) => JSON.stringify({ commands: Array(count).fill({ publish: PUBLISH }) }),
  '/api': (count) => JSON.stringify({ params: PUBLISH }).repeat(count),
})) {
  test(`${path} takes max_batch_commands, and of one more runs none`, async (t) => {
    const server = await startServer(t, {
      http_api: { max_batch_commands: 3 },
      channel: openChannels(RECOVERY),
    });
    assert.equal((await server.post(path, bodyOf(3))).status, 200);

    const { status, body } = await server.post(path, bodyOf(4));

    assert.equal(status, 400);
    assert.match(body, /http_api\.max_batch_commands, which is 3/);
    assert.equal((await server.result('history', { channel: 'news' })).offset, 3);
    await reload(server, (config) => (config.http_api.max_batch_commands = 4));
    assert.equal((await server.post(path, bodyOf(4))).status, 200);
  });
}

test('a broadcast takes max_broadcast_channels, and of one more reaches none', async (t) => {
  const server = await startServer(t, {
    http_api: { max_broadcast_channels: 3 },
    channel: openChannels(),
  });
  const client = await server.connect({ channels: ['a'] });
  const tooLong = { channels: [...'abcd'], data: 2 };
  const error = { code: 106, message: 'more channels than http_api.max_broadcast_channels' };

  await server.result('broadcast', { channels: [...'abc'], data: 1 });
  assert.deepEqual(await server.api('broadcast', tooLong), { error });
  const commands = [{ broadcast: tooLong }];
  assert.deepEqual(await server.api('batch', { commands }), { replies: [{ error }] });
  await reload(server, (config) => (config.http_api.max_broadcast_channels = 4));
  await server.result('broadcast', { ...tooLong, data: 3 });

  assert.deepEqual(await client.nextPayloads(2), [1, 3]);
});

test('a field far too long is error 106 for its own command, unless it is unknown', async (t) => {
  const server = await startServer(t, { channel: openChannels(RECOVERY) });
  const long = ['"]}\\', 'x'.repeat(8 << 20)];
  const commands = [{ publish: { ...PUBLISH, data: long } }, { publish: { long, ...PUBLISH } }];

  const { replies } = await server.api('batch', { commands });

  assert.deepEqual([replies[0].error.code, replies[1].publish.offset], [106, 1]);
  const cutShort = JSON.stringify({ ...PUBLISH, data: long }).slice(0, -3);
  assert.equal((await server.post('/api/publish', cutShort)).status, 400);
});

test('more history than one reply may hold is error 106, and can be read in pages', async (t) => {
  const server = await startServer(t, { channel: openChannels(RECOVERY) });
  const data = 'x'.repeat((4 << 20) - 2);
  for (let count = 0; count < 9; count++) await server.publish('news', data);

  const { error } = await server.api('history', { channel: 'news', limit: -1 });

  assert.equal(error.code, 106);
  assert.match(error.message, /33554432 bytes, so read it in pages, with limit and since/);
  const page = await server.result('history', { channel: 'news', limit: 2, since: { offset: 7 } });
  assert.deepEqual(page.publications.map((p) => [p.offset, p.data === data]), [[8, true], [9, true]]);
});

test('a payload may nest 10,000 deep and no more', async (t) => {
  const server = await startServer(t, { channel: openChannels() });
  const nested = (depth) => `{"channel":"a","data":${'['.repeat(depth)}${']'.repeat(depth)}}`;
  assert.equal((await server.post('/api/publish', nested(10_000))).status, 200);
  assert.equal((await server.post('/api/publish', nested(10_001))).status, 400);

  const client = await server.connect();
  client.socket.send(`{"id":8,"publish":${nested(10_000)}}`);
  assert.deepEqual(await client.reply(8), { id: 8, publish: {} });
  client.socket.send(`{"id":9,"publish":${nested(10_001)}}`);
  assert.equal(await client.closed(), 3501);
});

test('a client that sends all of an oversized request before it reads gets its 4xx', async (t) => {
  const server = await startServer(t, { http_api: { max_request_body_size: 1000 } });
  const bulk = 'x'.repeat(16 << 20);
  const start = `POST /api/publish HTTP/1.1\r\nHost: gyre\r\nX-API-Key: ${API_KEY}\r\n`;
  for (const [request, status] of [
    [`${start}Content-Length: ${bulk.length}\r\n\r\n${bulk}`, 413],
    [`${start}Cookie: ${bulk}\r\n\r\n`, 431],
  ]) {
    const raw = await server.rawSocket();
    raw.socket.pause();
    raw.write(request);
    if (raw.socket.writableNeedDrain) await once(raw.socket, 'drain');
    raw.socket.resume();
    assert.equal((await raw.readResponse()).status, status);
  }
});

test('recovery fails over what history_memory_limit has dropped, and only there', async (t) => {
  const server = await startServer(t, {
    prometheus: { enabled: true },
    channel: { ...openChannels(RECOVERY), history_memory_limit: 100_000 },
  });
  const recover = async (offset) => {
    const result = await server.recover('news', { offset, epoch });
    return [result.recovered ?? false, result.publications?.length ?? 0];
  };
  const large = 'x'.repeat(30_000);
  const { epoch } = await server.publish('news', large);
  await server.publishAll('news', [large, large]);
  assert.deepEqual(await recover(0), [true, 3]);

  await server.publish('other', large);

  assert.deepEqual(await recover(0), [false, 0]);
  assert.deepEqual(await recover(1), [true, 2]);
  const metrics = await scrape(server);
  assert.deepEqual(metrics.by('kind', 'gyre_history_evictions_total'), { publication: 1, stream: 0 });
  assert.ok(metrics.sum('gyre_history_bytes') > 90_000);
  await server.logged(/channel\.history_memory_limit/);

  await reload(server, (config) => (config.channel.history_memory_limit = 200_000));
  await server.publish('other', large);
  assert.deepEqual(await recover(1), [true, 2]);
});
