// The stream phase of a map's load: catching up after the state, and coming back after a break.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  DELTAS, FORMATS, MapMirror, PHASE, checkCases, inEachMode, keepRepeating, mapNamespace, numberedKeys,
  range, readMap, removeKey, revision, startWithMaps, until, writeKey, writeKeys,
} from '../support/js/index.js';

const offsetsOf = ({ publications = [] }) => publications.map(({ offset }) => offset);

/** A mirror that was live on a new map of `keys` keys, and has unsubscribed. */
async function away(server, channel, keys, fields, options) {
  await writeKeys(server, channel, numberedKeys(keys));
  const mirror = await MapMirror.load(await server.connect(options), channel, fields);
  await mirror.unsubscribe();
  return mirror.resume();
}

for (const format of FORMATS) {
  test(`${format}: more changes than a page during the state phase come in pages of their own`, async (t) => {
    const server = await startWithMaps(t, inEachMode());
    const client = await server.connect({ format });
    const loadAcross = async (changes) => {
      const channel = `recoverable:${changes}`;
      await writeKeys(server, channel, numberedKeys(4));
      const mirror = new MapMirror(client, channel, { limit: 3 });
      await mirror.step();
      for (const n of range(1, changes)) await writeKey(server, channel, `a${n % 2}`, n);
      const live = await mirror.load();
      assert.deepEqual(mirror.values, await readMap(server, channel));
      assert.deepEqual([live.recovered, live.was_recovering], [undefined, undefined]);
      return mirror.results.slice(1).map((result) => [result.phase, result.cursor, result.offset, offsetsOf(result)]);
    };

    const [state, stream, live] = [PHASE.state, PHASE.stream, undefined];
    assert.deepEqual(await loadAcross(3), [[live, undefined, 7, [5, 6, 7]]]);
    assert.deepEqual(await loadAcross(7), [
      [state, undefined, 4, []],
      [stream, undefined, 7, [5, 6, 7]],
      [stream, undefined, 10, [8, 9, 10]],
      [live, undefined, 11, [11]],
    ]);
  });

  test(`${format}: a client that comes back gets only what it missed`, async (t) => {
    const server = await startWithMaps(t, inEachMode());
    const channel = 'persistent:a';
    const mirror = await away(server, channel, 3, {}, { format });
    await writeKey(server, channel, 'k001', 'once');
    await writeKey(server, channel, 'k001', 'twice');
    const { epoch } = await removeKey(server, channel, 'k002');

    await mirror.resume(await server.connect({ format })).load();
    await writeKey(server, channel, 'z', 0);

    assert.deepEqual(mirror.results, [{
      type: 1, epoch, offset: 6, recoverable: true, recovered: true, was_recovering: true,
      publications: [
        { key: 'k001', data: 'once', offset: 4 },
        { key: 'k001', data: 'twice', offset: 5 },
        { key: 'k002', removed: true, offset: 6 },
      ],
    }]);
    await mirror.untilEquals({ k001: 'twice', k003: 3, z: 0 });
  });
}

test('the stream phase ends at the top of its first request, however the map goes on', async (t) => {
  const server = await startWithMaps(t, inEachMode());
  const channel = 'persistent:a';
  const mirror = await away(server, channel, 1, { limit: 2 });
  await writeKeys(server, channel, numberedKeys(4));
  await mirror.step();
  await writeKeys(server, channel, numberedKeys(9));
  await mirror.client.assertQuiet();

  assert.equal((await mirror.load()).recovered, true);
  assert.deepEqual(mirror.results.map(offsetsOf), [[2, 3], range(4, 14)]);
  await mirror.client.assertQuiet();
});

test('a position from which the map cannot be continued is refused with 112', async (t) => {
  const server = await startWithMaps(t, [
    mapNamespace('short', 'persistent', { stream_size: 4 }),
    mapNamespace('strict', 'persistent', { live_transition_max_publication_limit: 3 }),
    mapNamespace('paged', 'persistent', { max_page_size: 3 }),
    mapNamespace('lax', 'persistent', { max_page_size: 3, live_transition_max_publication_limit: -1 }),
  ]);
  const client = await server.connect();
  let maps = 0;
  const comeBack = async (name, request) => {
    const channel = `${name}:${++maps}`;
    await writeKeys(server, channel, numberedKeys(9));
    const { epoch } = await writeKey(server, channel, 'last', 10);
    const position = { channel, type: 1, phase: PHASE.stream, recover: true, epoch };
    const { error, subscribe } = await client.call('subscribe', { ...position, ...request });
    return error?.code ?? [subscribe.phase ?? 0, subscribe.offset, offsetsOf(subscribe).length, subscribe.recovered];
  };

  await checkCases({
    'at the top': ['short', { offset: 10 }, [0, 10, 0, true]],
    'above it': ['short', { offset: 11 }, 112],
    'far above it': ['short', { offset: Number.MAX_SAFE_INTEGER }, 112],
    'before the oldest change': ['short', { offset: 6 }, [0, 10, 4, true]],
    'before one that is gone': ['short', { offset: 5 }, 112],
    'the same, in pages': ['short', { offset: 5, limit: 1 }, 112],
    'offset 0': ['short', { offset: 0 }, 112],
    'another epoch': ['short', { offset: 10, epoch: 'other' }, 112],
    'no epoch, for a page': ['short', { offset: 6, epoch: '', limit: 1 }, [1, 7, 1, undefined]],
    'no epoch, to go live': ['short', { offset: 9, epoch: '' }, 112],
    'the live phase': ['short', { offset: 6, phase: PHASE.live, limit: 1 }, [0, 10, 4, true]],
    'that, without recover': ['short', { offset: 8, phase: PHASE.live, recover: false }, [0, 10, 2, undefined]],
    'that, without an epoch': ['short', { offset: 10, phase: PHASE.live, epoch: '' }, 112],
    'at the live limit': ['strict', { offset: 7 }, [0, 10, 3, true]],
    'over it': ['strict', { offset: 6 }, 112],
    'over max_page_size': ['paged', { offset: 6, phase: PHASE.live }, 112],
    'over it, with no live limit': ['lax', { offset: 0, phase: PHASE.live }, [0, 10, 10, true]],
  }, comeBack);
});

test('a map that changes more during a load than it can replay sends the newest change of each key', async (t) => {
  const server = await startWithMaps(t, [
    mapNamespace('short', 'persistent', { stream_size: 2 }),
    mapNamespace('strict', 'persistent', { live_transition_max_publication_limit: 2 }),
  ]);
  const [state, stream, live] = [PHASE.state, PHASE.stream, undefined];
  const expected = {
    'short:a': [[state, 8, []], [live, 12, [10, 11, 12]]],
    'strict:a': [[state, 8, []], [stream, 11, [10, 11]], [live, 12, [12]]],
  };
  for (const [channel, results] of Object.entries(expected)) {
    await writeKeys(server, channel, numberedKeys(8));
    const mirror = new MapMirror(await server.connect(), channel, { limit: 4 });
    await mirror.step();
    await writeKeys(server, channel, { k001: 'old', k008: 'new' });
    await removeKey(server, channel, 'k002');
    await writeKey(server, channel, 'k001', 'new');
    await mirror.client.assertQuiet();
    await mirror.load();

    assert.deepEqual(mirror.results.slice(1).map((result) => [result.phase, result.offset, offsetsOf(result)]), results);
    assert.deepEqual(mirror.values, await readMap(server, channel));
    await writeKey(server, channel, 'z', 0);
    await mirror.untilEquals(await readMap(server, channel));
  }
});

test('4 threads: with the default sizes, a map loads although it has over 100 changes between any two pages', async (t) => {
  // The changes between two pages may take longer than a client may pause by default.
  const map = { mode: 'persistent', subscribe_catch_up_timeout: '-1s' };
  const usual = { name: 'usual', subscription_type: 'map', allow_subscribe_for_client: true, map, ...DELTAS };
  const server = await startWithMaps(t, [usual], { node: { threads: 4 } });
  const channel = 'usual:a';
  const rewrite = (n) => writeKeys(server, channel, Object.fromEntries(range(1, 110).map((i) => [`k${i * 3 + n % 3}`, revision(n)])));
  for (const n of range(1, 3)) await rewrite(n);

  const mirror = new MapMirror(await server.connect(), channel, { delta: 'fossil' });
  const stop = keepRepeating((n) => writeKey(server, channel, `k${n % 330}`, revision(-n)));
  for (let n = 4; !mirror.isLive; n++) {
    assert.equal((await mirror.step()).error, undefined);
    await rewrite(n);
  }
  await stop();
  await mirror.untilEquals(await readMap(server, channel));
});

test('a map loads although more than a page of it changes between any two requests', async (t) => {
  const server = await startWithMaps(t, [mapNamespace('busy', 'recoverable')]);
  const channel = 'busy:a';
  const rewrite = (n) => writeKeys(server, channel, Object.fromEntries(range(1, 300).map((i) => [`k${i}`, `${n}`.padEnd(800)])));
  await rewrite(0);

  const mirror = new MapMirror(await server.connect(), channel);
  for (let n = 1; !mirror.isLive; n++) {
    assert.ok(n < 10, 'the load does not end');
    assert.equal((await mirror.step()).error, undefined);
    await rewrite(n);
  }
  await mirror.untilEquals(await readMap(server, channel));
});

test('changes that neither the stream nor the load can keep end the load with 112', async (t) => {
  const namespaces = [mapNamespace('short', 'persistent', { stream_size: 2 })];
  const server = await startWithMaps(t, namespaces, { client: { queue_max_size: 65_536 } });
  await writeKeys(server, 'short:a', numberedKeys(5));
  const mirror = new MapMirror(await server.connect(), 'short:a', { limit: 3 });
  await mirror.step();
  for (const n of range(1, 10)) await writeKey(server, 'short:a', `a${n}`, 'x'.repeat(10_000));
  await mirror.client.assertQuiet();

  assert.equal(await mirror.tryToLoad(), 112);
  await mirror.restart().load();
  assert.deepEqual(mirror.values, await readMap(server, 'short:a'));
});

test('a client that comes back is never sent only the newest changes', async (t) => {
  const server = await startWithMaps(t, [mapNamespace('short', 'persistent', { stream_size: 4 })]);
  const mirror = await away(server, 'short:a', 1, { limit: 1 });
  await writeKeys(server, 'short:a', numberedKeys(2));
  await writeKeys(server, 'short:a', numberedKeys(1));
  await mirror.step();
  await writeKeys(server, 'short:a', numberedKeys(9));
  assert.equal(await mirror.tryToLoad(), 112);
});

test('the state outlives stream_ttl, after which only a client that missed nothing can come back', async (t) => {
  const server = await startWithMaps(t, [mapNamespace('brief', 'persistent', { stream_ttl: '200ms' })]);
  const channel = 'brief:a';
  const behind = await away(server, channel, 2);
  const current = await away(server, channel, 3);
  await until(async () => !(await server.result('map_read_stream', { channel, limit: -1 })).entries);

  assert.equal((await current.load()).recovered, true);
  assert.equal(await behind.tryToLoad(), 112);
  await behind.restart().load();
  assert.deepEqual([behind.values, behind.position], [numberedKeys(3), current.position]);
});

test('a position check tells a subscriber that its map was forgotten after meta_ttl', async (t) => {
  const brief = { key_ttl: '100ms', stream_ttl: '100ms' };
  const server = await startWithMaps(t, [
    mapNamespace('forgotten', 'recoverable', { ...brief, meta_ttl: '100ms' }),
    mapNamespace('kept', 'recoverable', { ...brief, meta_ttl: '1h' }),
  ], { client: { presence_update_interval: '1s', channel_position_check_delay: '1s' } });
  const client = await server.connect();
  const kept = await MapMirror.load(client, 'kept:a');
  const forgotten = await MapMirror.load(client, 'forgotten:a');
  for (const { channel } of [kept, forgotten]) await writeKey(server, channel, 'k', 1);

  assert.equal(await forgotten.ended(), 2500);
  assert.equal(await forgotten.resume().tryToLoad(), 112);
  await kept.untilEquals({});
  assert.equal(kept.isLive, true);
});
