// What broadcasts, idempotency keys and subscribes to unused names leave in an engine.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import {
  HISTORY, MIB, NO_PINGS, PATIENT, RECOVERY, openChannels, range, scrape, sqliteEngine, startServer,
  until,
} from '../support/js/index.js';
import { natsBroker, startNats } from '../support/js/nats.js';
import { startRedis } from '../support/js/redis/index.js';

const names = (count) => range(1, count).map((n) => `c${n}`);
const onDisk = (t) => ({ engine: sqliteEngine(t) });
const onRedis = (redis) => ({ engine: redis.engine(PATIENT) });

function start(t, engine, options, channel = {}) {
  return startServer(t, {
    ...engine, channel: { ...openChannels(options), ...channel }, client: NO_PINGS, prometheus: { enabled: true },
  });
}

async function errorsOf(server, broadcast) {
  const { responses } = await server.result('broadcast', broadcast);
  assert.equal(responses.length, broadcast.channels.length);
  return responses.flatMap(({ error }) => error ?? []);
}

describe('a broadcast', { concurrency: true }, () => {
  test('into history counts its payload once, and evicts nothing', async (t) => {
    const server = await start(t, {}, HISTORY, { history_memory_limit: 4 * MIB });
    await server.result('publish', { channel: 'unrelated', data: 1 });
    const data = 'x'.repeat(100_000);
    assert.deepEqual(await errorsOf(server, { channels: names(1000), data, tags: { large: data } }), []);

    assert.ok((await scrape(server)).sum('gyre_history_bytes') < MIB);
    const kept = async (channel) => (await server.result('history', { channel, limit: -1 })).publications;
    assert.deepEqual(await kept('unrelated'), [{ data: 1, offset: 1 }]);
    assert.deepEqual(await kept('c1'), [{ data, offset: 1, tags: { large: data } }]);
  });

  test('is not refused for its width by SQLite', async (t) => {
    const server = await start(t, onDisk(t), HISTORY);
    assert.deepEqual(await errorsOf(server, { channels: names(24), data: 'x'.repeat(2 * MIB) }), []);
  });

  test('is not refused for its width by NATS', async (t) => {
    const nats = await startNats(t, { max_payload: 4 * MIB });
    const server = await start(t, { broker: natsBroker({ url: `nats://${nats.address}` }) });
    assert.deepEqual(await errorsOf(server, { channels: names(48), data: 'x'.repeat(2 * MIB) }), []);
  });
});

describe('idempotency keys', { concurrency: true }, () => {
  for (const [name, engine] of [['memory', () => ({})], ['SQLite', onDisk]]) {
    test(`are refused at their bound, and none is forgotten: ${name}`, async (t) => {
      const server = await start(t, engine(t), {}, { history_memory_limit: 65536 });
      const client = await server.connect({ channels: ['c1'] });
      const errors = await errorsOf(server, { channels: names(520), data: 1, idempotency_key: 'k' });
      assert.equal(errors.length, 8);
      assert.equal(errors[0].code, 100);
      assert.match(errors[0].message, /idempotency keys fill their half of channel.history_memory_limit/);

      await server.result('publish', { channel: 'c1', data: 2, idempotency_key: 'k' });
      await server.result('publish', { channel: 'c1', data: 3 });
      assert.deepEqual((await client.nextPushes(2)).map(({ pub }) => pub.data), [1, 3]);
    });
  }

  test('last for idempotent_result_ttl', async (t) => {
    const server = await start(t, {}, { ...HISTORY, idempotent_result_ttl: '1s' });
    const publish = () => server.result('publish', { channel: 'c1', data: 1, idempotency_key: 'k' });
    await until(async () => (await publish()).offset === 2, 'the repeat to be published');
  });
});

describe('a stream in Redis that was never published to', { concurrency: true }, () => {
  const TOP = 'centrifugo.gyre1.{inbox}.top';

  async function leave(t) {
    const redis = await startRedis(t);
    const server = await start(t, onRedis(redis), RECOVERY);
    const client = await server.connect();
    const { epoch } = await client.subscribe('inbox');
    await client.call('unsubscribe', { channel: 'inbox' });
    const recover = () => server.recover('inbox', { epoch });
    return { redis: redis.server, server, epoch, recover };
  }

  test('lasts up to two minutes, in which its client recovers', async (t) => {
    const { redis, server, epoch, recover } = await leave(t);
    const ttl = await redis.call('TTL', TOP);
    assert.ok(ttl > 0 && ttl <= 120, `${ttl} s`);
    await server.result('publish', { channel: 'inbox', data: 1 });

    const result = await recover();
    assert.deepEqual([result.recovered, result.epoch], [true, epoch]);
    assert.deepEqual(result.publications.map(({ data }) => data), [1]);
  });

  test('is not recovered from once it has gone, since a later stream may have gone too', async (t) => {
    const { redis, server, recover } = await leave(t);
    await redis.call('PEXPIRE', TOP, '0');
    await server.result('publish', { channel: 'inbox', data: 1 });
    assert.equal(await redis.call('DEL', TOP, 'centrifugo.gyre1.{inbox}.history'), 2);

    const result = await recover();
    assert.equal(result.was_recovering, true);
    assert.ok(!result.recovered);
  });
});

test('after a restart of the memory engine, the position of an empty stream is not recovered from', async (t) => {
  const [before, after] = await Promise.all([start(t, {}, RECOVERY), start(t, {}, RECOVERY)]);
  const { epoch } = await (await before.connect()).subscribe('inbox');
  const result = await after.recover('inbox', { epoch });
  assert.equal(result.was_recovering, true);
  assert.ok(!result.recovered);
});
