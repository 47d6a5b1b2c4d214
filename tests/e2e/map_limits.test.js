// The bounds of a map and of its pages, and subscribers that cannot keep up.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  FORMATS, MAP_MODES, MapMirror, NO_PINGS, PHASE, THREADS, checkCases, errorOf, inEachMode, mapNamespace,
  numberedKeys, range, readMap, removeKey, scrape, startWithMaps, writeKey, writeKeys,
} from '../support/js/index.js';

const KIB = 1024;
const WRITABLE = { allow_publish_for_client: true, allow_remove_for_client: true };

/** numberedKeys(), with values of about this many bytes. */
const largeKeys = (count, bytes, mark = 'x') =>
  Object.fromEntries(Object.keys(numberedKeys(count)).map((key) => [key, mark.repeat(bytes)]));

const largestReply = ({ frames }) => Math.max(...frames.map(({ bytes }) => bytes.length));

test('a key has at most 1,024 bytes of UTF-8', async (t) => {
  const server = await startWithMaps(t, inEachMode(WRITABLE));
  const channel = 'persistent:a';
  const client = await server.connect();
  const outcomes = async (key) => [
    await client.outcome('publish', { channel, type: 1, key, data: 1 }),
    (await errorOf(server, 'map_publish', { channel, key, data: 2 })) ?? 'ok',
  ];

  await checkCases({
    'the longest': ['é'.repeat(512), ['ok', 'ok']],
    'a byte more': [`${'é'.repeat(512)}k`, [107, 107]],
    'quotes and control characters': ['"\\\n\0', ['ok', 'ok']],
  }, outcomes);

  const binary = await server.connect({ format: 'protobuf' });
  const command = Buffer.from([8, 99, 58, 19, 10, 12, ...Buffer.from(channel), 24, 1, 34, 1, 0xff]);
  binary.write(Buffer.from([command.length, ...command]));
  assert.equal((await binary.reply(99)).error.code, 107);

  for (const format of FORMATS) {
    const mirror = await MapMirror.load(await server.connect({ format }), channel, { limit: 1 });
    assert.deepEqual(mirror.values, { ['é'.repeat(512)]: 2, '"\\\n\0': 2 });
  }
});

test('max_keys and max_bytes refuse a write with 106, and drop nothing', async (t) => {
  const server = await startWithMaps(t, inEachMode({ ...WRITABLE, max_keys: 3, max_bytes: 8 * KIB }));
  const client = await server.connect();
  for (const mode of MAP_MODES) {
    const channel = `${mode}:a`;
    const mirror = await MapMirror.load(client, channel);
    const write = (key, data) => client.outcome('publish', { channel, type: 1, key, data });
    await writeKeys(server, channel, numberedKeys(3));

    assert.equal(await write('fourth', 4), 106);
    assert.equal(await write('k001', 'x'.repeat(8 * KIB)), 106);
    await mirror.untilEquals(numberedKeys(3));
    assert.equal(await write('k001', 'x'.repeat(4 * KIB)), 'ok');
    assert.equal(await write('k002', 'x'.repeat(4 * KIB)), 106);
    await removeKey(server, channel, 'k001');
    assert.equal(await write('fourth', 'x'.repeat(4 * KIB)), 'ok');

    assert.equal(mirror.changes.length, 6);
    assert.deepEqual(mirror.values, await readMap(server, channel));
  }
});

test('channel.map_memory_limit refuses a write to any map with 106, until a key is removed', async (t) => {
  const server = await startWithMaps(t, inEachMode(), { channel: { map_memory_limit: 1024 * KIB } });
  const data = 'x'.repeat(200 * KIB);
  const write = (n) => errorOf(server, 'map_publish', { channel: `ephemeral:${n}`, key: 'k', data });
  const outcomes = [];
  for (const n of range(1, 6)) outcomes.push(await write(n));

  assert.deepEqual([outcomes[0], outcomes[5]], [undefined, 106]);
  assert.deepEqual(await readMap(server, 'ephemeral:1'), { k: data });
  await removeKey(server, 'ephemeral:1', 'k');
  assert.equal(await write(6), undefined);
});

for (const format of FORMATS) {
  test(`${format}: pages of state and of changes are cut at 128 KiB`, async (t) => {
    const server = await startWithMaps(t, inEachMode());
    for (const mode of ['ephemeral', 'persistent']) {
      const channel = `${mode}:a`;
      await writeKeys(server, channel, largeKeys(60, 20 * KIB));
      const mirror = new MapMirror(await server.connect({ format }), channel);
      assert.equal((await mirror.step()).subscribe.state.length, 7);
      await writeKeys(server, channel, largeKeys(20, 20 * KIB, 'y'));
      await mirror.load();

      await mirror.untilEquals({ ...largeKeys(60, 20 * KIB), ...largeKeys(20, 20 * KIB, 'y') });
      const counts = mirror.results.flatMap(({ state = [], publications = [] }) => [state.length, publications.length]);
      assert.equal(Math.max(...counts), 7);
    }
  });
}

test('a small client.queue_max_size makes pages smaller, and an entry above it comes whole', async (t) => {
  const server = await startWithMaps(t, inEachMode(), { client: { queue_max_size: 16 * KIB } });
  const channel = 'persistent:a';
  await writeKeys(server, channel, largeKeys(40, KIB));
  const mirror = await MapMirror.load(await server.connect(), channel);
  assert.ok(largestReply(mirror.client) < 8 * KIB);

  await mirror.unsubscribe();
  await writeKeys(server, channel, largeKeys(2, 100 * KIB));
  for (const begin of ['resume', 'restart']) {
    await mirror[begin]().load();
    assert.deepEqual(mirror.values, await readMap(server, channel));
    await mirror.unsubscribe();
  }
});

test('more changes during the load of an ephemeral map than a client may queue end it with 112', async (t) => {
  const server = await startWithMaps(t, inEachMode(), { node: { threads: 1 }, client: { queue_max_size: 64 * KIB } });
  const outcome = async (channel, changes) => {
    await writeKeys(server, channel, numberedKeys(2));
    const mirror = new MapMirror(await server.connect(), channel, { limit: 1 });
    await mirror.step();
    const live = await MapMirror.load(await server.connect(), channel);
    for (const [key, data] of changes) {
      await writeKey(server, channel, key, data);
      await live.client.nextPush();
    }
    return mirror.tryToLoad();
  };
  const value = 'x'.repeat(10 * KIB);

  assert.equal(await outcome('ephemeral:same', range(1, 10).map(() => ['a', value])), 'ok');
  assert.equal(await outcome('ephemeral:many', range(1, 10).map((n) => [`a${n}`, value])), 112);
});

test('an entry that is not JSON closes a JSON client with 3506, and reaches a Protobuf one', async (t) => {
  const server = await startWithMaps(t, inEachMode({}, { publication_data_format: 'binary' }));
  const channel = 'persistent:a';
  const data = Buffer.from([0, 255]);
  await writeKey(server, channel, 'k', undefined, { b64data: data.toString('base64') });

  assert.deepEqual((await MapMirror.load(await server.connect({ format: 'protobuf' }), channel)).values, { k: data });
  assert.equal(await (await server.connect()).outcome('subscribe', { channel, type: 1, phase: PHASE.state }), 3506);
});

test('a load counts as one subscribe, and writes and removals have rate limits of their own', async (t) => {
  const daily = (rate) => ({ enabled: true, buckets: [{ rate, interval: '24h' }] });
  const limits = { enabled: true, subscribe: daily(2), publish: daily(1), map_publish: daily(2), map_remove: daily(3) };
  const server = await startWithMaps(t, inEachMode(WRITABLE), { client: { rate_limit: { client_command: limits } } });
  const channel = 'persistent:a';
  await writeKeys(server, channel, numberedKeys(5));
  const client = await server.connect();

  const mirror = new MapMirror(client, channel, { limit: 1 });
  await mirror.step();
  await writeKeys(server, channel, numberedKeys(5));
  await mirror.load();
  await mirror.unsubscribe();
  await mirror.restart().step();
  assert.equal((await mirror.step({ cursor: 'k000' })).error.code, 111, 'going back is another subscribe');

  const allowed = async (fields) => {
    const outcomes = await Promise.all(range(1, 5).map(() => client.outcome('publish', { channel, type: 1, key: 'k', ...fields })));
    return outcomes.filter((outcome) => outcome === 'ok').length;
  };
  assert.deepEqual([await allowed({ data: 1 }), await allowed({ removed: true })], [2, 3]);
});

const PADDING = 'x'.repeat(40_000);

const startLatest = (t, config) =>
  startWithMaps(t, [mapNamespace('cursors', 'ephemeral', {}, { slow_consumer: 'latest' })], {
    prometheus: { enabled: true }, client: NO_PINGS, ...config,
  });

for (const [label, threads] of THREADS) {
  test(`${label}: with slow_consumer: latest, a stalled subscriber ends with the newest of each key`, async (t) => {
    const server = await startLatest(t, { node: { threads } });
    const channel = 'cursors:a';
    const [stalled, prompt] = await Promise.all((await server.connectMany(2)).map((one) => MapMirror.load(one, channel)));
    await writeKey(server, channel, 'leaver', 0);
    stalled.client.socket.pause();

    // 8 MB: more than the kernel and the queue would hold together.
    for (const n of range(1, 200)) {
      await writeKey(server, channel, `k${n % 5}`, { n, PADDING });
      if (n === 100) await writeKey(server, channel, 'rare', n);
      if (n === 101) await removeKey(server, channel, 'leaver');
      await prompt.client.until(() => prompt.values[`k${n % 5}`]?.n === n);
    }
    stalled.client.socket.resume();

    await stalled.untilEquals(await readMap(server, channel));
    assert.equal(prompt.changes.length, 203);
    const skipped = (await scrape(server)).sum('gyre_skipped_publications_total');
    assert.ok(skipped > 0);
    assert.equal(stalled.changes.length + skipped, 203);
    const numbers = stalled.changes.flatMap(({ data }) => data?.n ?? []);
    assert.deepEqual(numbers, [...numbers].sort((a, b) => a - b));
  });
}

test('with slow_consumer: latest, a subscriber that is behind on too many keys is told to reload', async (t) => {
  const server = await startLatest(t);
  const channel = 'cursors:a';
  const mirror = await MapMirror.load(await server.connect(), channel);
  mirror.client.socket.pause();
  for (const n of range(1, 10)) await writeKey(server, channel, `k${n}`, 'x'.repeat(1024 * KIB));
  await server.untilSubscribers(channel, 0);
  mirror.client.socket.resume();

  assert.equal(await mirror.ended(), 2500);
  await mirror.restart().load();
  assert.equal(mirror.entries.size, 10);
});
