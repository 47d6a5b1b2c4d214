// Loading a map's state, and how a load begins and ends.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  ALL_TRANSPORTS, Dice, EMULATED, FORMATS, JOIN_LEAVE, LEEWAY_S, MAP_MODES, MapMirror, PHASE, READABLE,
  RECOVERY, THREADS, checkCases, inEachMode, keepRepeating, mapNamespace, numberedKeys, range, readMap,
  removeKey, startWithMaps, takesAtLeast, token, unixTime, until, untilMetrics, writeKey, writeKeys,
} from '../support/js/index.js';

const FIRST = { type: 1, phase: PHASE.state };

/** A mirror that has the first of several pages of a new map. */
async function halfLoaded(server, channel, fields, options) {
  await writeKeys(server, channel, numberedKeys(5));
  const mirror = new MapMirror(await server.connect(options), channel, { limit: 2, ...fields });
  assert.ok((await mirror.step()).subscribe.cursor);
  return mirror;
}

test('a subscribe has the type of its namespace', async (t) => {
  const server = await startWithMaps(t, [
    { name: 'stream', allow_subscribe_for_client: true },
    ...['map', 'map_clients', 'map_users'].map((name) =>
      mapNamespace(name, 'ephemeral', {}, { subscription_type: name })),
  ]);
  const client = await server.connect();
  const expected = {
    'stream:a': [107, 0, 103, 103, 103, 108, 107],
    'map:a': [107, 103, 1, 103, 103, 108, 107],
    'map_clients:a': [107, 103, 103, 1, 103, 108, 107],
    'map_users:a': [107, 103, 103, 103, 1, 108, 107],
    'unknown:a': [107, 102, 102, 102, 102, 108, 107],
  };
  for (const [channel, outcomes] of Object.entries(expected)) {
    const actual = [];
    for (const type of range(-1, 5)) {
      const { error, subscribe } = await client.call('subscribe', { channel, type, phase: PHASE.state });
      actual.push(error?.code ?? subscribe.type ?? 0);
      await client.result('unsubscribe', { channel });
    }
    assert.deepEqual(actual, outcomes, channel);
  }
});

for (const format of FORMATS) {
  test(`${format}: pages repeat the first position, and a key rewritten meanwhile comes once, at the end`, async (t) => {
    const server = await startWithMaps(t, inEachMode());
    const channel = 'persistent:a';
    const mirror = await halfLoaded(server, channel, { asc: true }, { format });
    const { epoch } = await writeKey(server, channel, 'k004', 'new');
    await removeKey(server, channel, 'k001');
    await mirror.client.assertQuiet();
    await mirror.load();
    await writeKey(server, channel, 'z', 26);

    const entry = (n) => ({ key: `k00${n}`, data: n, offset: n });
    const page = { type: 1, phase: PHASE.state, epoch, offset: 5 };
    assert.deepEqual(mirror.results, [
      { ...page, cursor: 'k002', state: [{ ...entry(1), epoch }, entry(2)] },
      { ...page, cursor: 'k004', state: [entry(3)] },
      {
        type: 1, epoch, offset: 7, recoverable: true, state: [entry(5)],
        publications: [{ key: 'k004', data: 'new', offset: 6 }, { key: 'k001', removed: true, offset: 7 }],
      },
    ]);
    assert.deepEqual(await mirror.client.nextPush(), { channel, pub: { key: 'z', data: 26, offset: 8 } });
  });

  test(`${format}: an ephemeral map has no offsets, and its live result has what changed during the load`, async (t) => {
    const server = await startWithMaps(t, inEachMode());
    const channel = 'ephemeral:a';
    const mirror = await halfLoaded(server, channel, {}, { format });
    await writeKeys(server, channel, { k001: 'old', a: 'before the cursor' });
    await writeKey(server, channel, 'k001', 'new');
    await removeKey(server, channel, 'k002');
    await mirror.client.assertQuiet();
    await mirror.load();
    await mirror.untilEquals(await readMap(server, channel));

    assert.deepEqual(mirror.values, { a: 'before the cursor', k001: 'new', k003: 3, k004: 4, k005: 5 });
    assert.equal(new Set(mirror.results.map(({ epoch }) => epoch)).size, 1);
    assert.doesNotMatch(JSON.stringify(mirror.client.received), /"(offset|recoverable|positioned)"/);
  });
}

for (const [label, threads] of THREADS) {
  test(`${label}: mirrors loaded while keys are written, removed and expiring end equal to the map`, async (t) => {
    const roomy = { stream_size: 100_000, live_transition_max_publication_limit: -1 };
    const server = await startWithMaps(t, [
      mapNamespace('ephemeral', 'ephemeral', { key_ttl: '300ms' }),
      mapNamespace('recoverable', 'recoverable', { key_ttl: '300ms', ...roomy }),
      mapNamespace('persistent', 'persistent', roomy),
      mapNamespace('lasting', 'ephemeral'),
    ], { node: { threads } });
    const clients = await server.connectMany(4);
    const keys = Object.keys(numberedKeys(40));

    await Promise.all([...MAP_MODES, 'lasting'].map(async (name) => {
      const channel = `${name}:a`;
      const dice = new Dice(name);
      await writeKeys(server, channel, numberedKeys(40));
      const stop = keepRepeating((n) =>
        dice.oneIn(3) ? removeKey(server, channel, dice.pick(keys)) : writeKey(server, channel, dice.pick(keys), -n));
      const mirrors = await Promise.all(clients.map((client, i) => MapMirror.load(client, channel, { limit: i + 1 })));
      await stop();

      const expires = name === 'ephemeral' || name === 'recoverable';
      if (expires) await until(async () => Object.keys(await readMap(server, channel)).length === 0);
      // The marker is the last change, so a mirror that has it has had all the others.
      const state = await readMap(server, channel);
      await writeKey(server, channel, 'marker', 0);
      await removeKey(server, channel, 'marker');
      for (const mirror of mirrors) {
        await mirror.client.until(() => mirror.changes.some(({ key, removed }) => key === 'marker' && removed));
        assert.deepEqual(mirror.values, state, channel);
      }
    }));
  });
}

test('a map loads over SSE and HTTP streaming', async (t) => {
  const server = await startWithMaps(t, inEachMode(), ALL_TRANSPORTS);
  for (const [transport, format] of EMULATED) {
    const channel = `recoverable:${transport}-${format}`;
    const mirror = await halfLoaded(server, channel, {}, { transport, format });
    await mirror.load();
    await removeKey(server, channel, 'k005');
    await mirror.untilEquals(numberedKeys(4));
  }
});

test('the page size is the limit or the default, raised to the minimum and cut to the maximum', async (t) => {
  const server = await startWithMaps(t, [
    mapNamespace('usual', 'persistent', { min_page_size: 0 }),
    mapNamespace('own', 'persistent', { min_page_size: 3, default_page_size: 5, max_page_size: 8 }),
  ]);
  await writeKeys(server, 'usual:a', numberedKeys(1001));
  await writeKeys(server, 'own:a', numberedKeys(9));
  const client = await server.connect();
  const sizeOf = async (channel, limit) => {
    await client.result('unsubscribe', { channel });
    return (await client.subscribe(channel, { ...FIRST, limit })).state.length;
  };

  await checkCases({
    'no limit': ['usual:a', 0, 100],
    'below the usual minimum': ['usual:a', 99, 100],
    'above it': ['usual:a', 101, 101],
    'above the usual maximum': ['usual:a', 1001, 1000],
    'a negative limit': ['own:a', -1, 5],
    'below the minimum': ['own:a', 2, 3],
    'above the maximum': ['own:a', 9, 8],
  }, sizeOf);
});

test('a map that was never written to goes live at once, and its first change has the epoch', async (t) => {
  const ignored = { ...RECOVERY, force_positioning: true, allow_history_for_client: true };
  const server = await startWithMaps(t, inEachMode({}, ignored));
  const client = await server.connect();
  const asked = { ...FIRST, positioned: true, recoverable: true, recover: true, delta: 'unknown' };
  const channel = 'recoverable:a';

  const result = await client.subscribe(channel, { ...asked, token: token({ channel, data: { a: 1 } }) });
  const { epoch } = await writeKey(server, channel, 'bare');

  assert.deepEqual(result, { type: 1, epoch, recoverable: true });
  assert.deepEqual((await client.nextPush()).pub, { key: 'bare', offset: 1, epoch });
  assert.equal(await client.refusal('history', { channel }), 108);
});

test('only the live result has the id of compaction, and batches keep the order of changes', async (t) => {
  const server = await startWithMaps(t, inEachMode({}, { allow_channel_compaction: true, batch_max_delay: '20ms' }));
  const mirror = await halfLoaded(server, 'persistent:a', { flag: 1 });
  const { id } = await mirror.load();
  await writeKeys(server, mirror.channel, { b: 1, a: 2 });

  assert.deepEqual(mirror.results.map((result) => 'id' in result), [false, false, true]);
  assert.deepEqual(await mirror.client.nextPushes(2), [
    { id, pub: { key: 'b', data: 1, offset: 6 } },
    { id, pub: { key: 'a', data: 2, offset: 7 } },
  ]);
});

test('a wrong request is refused, and only 105 lets the load go on', async (t) => {
  const server = await startWithMaps(t, inEachMode());
  let maps = 0;
  const outcomes = async (mode, changes) => {
    const mirror = await halfLoaded(server, `${mode}:${++maps}`);
    return [(await mirror.step(changes)).error?.code ?? 'ok', await mirror.tryToLoad()];
  };

  await checkCases({
    'no cursor': ['persistent', { cursor: '' }, [105, 'ok']],
    'a stream subscribe': ['persistent', { type: 0 }, [105, 'ok']],
    'another type of map': ['persistent', { type: 2 }, [103, 103]],
    'phase 3': ['persistent', { phase: 3 }, [107, 103]],
    'phase -1': ['persistent', { phase: -1 }, [107, 103]],
    'the stream phase of an ephemeral map': ['ephemeral', { phase: PHASE.stream }, [107, 103]],
    'a filter that is not allowed': ['persistent', { tf: { key: 'k', cmp: 'ex' } }, [107, 103]],
    'another epoch': ['persistent', { epoch: 'other' }, [112, 103]],
    'an offset without an epoch': ['persistent', { epoch: '' }, [112, 103]],
    'neither': ['persistent', { epoch: '', offset: 0 }, ['ok', 'ok']],
  }, outcomes);

  const client = await server.connect();
  const first = (channel, request) => client.outcome('subscribe', { channel, type: 1, ...request });
  await checkCases({
    'a cursor': ['persistent:a', { phase: PHASE.state, cursor: 'k' }, 103],
    'the stream phase without recover': ['persistent:a', { phase: PHASE.stream }, 103],
    'recovering an ephemeral map': ['ephemeral:a', { phase: PHASE.stream, recover: true }, 107],
    'an unknown phase': ['persistent:a', { phase: 3 }, 107],
    'a long name': [`persistent:${'a'.repeat(255)}`, FIRST, 107],
    'a right one': ['persistent:a', FIRST, 'ok'],
    'the same again': ['persistent:a', FIRST, 105],
    'a page of a live map': ['persistent:a', { phase: PHASE.state, cursor: 'k' }, 105],
  }, first);
});

test('map_clear ends a load with 112, and a live subscription with 2500', async (t) => {
  const server = await startWithMaps(t, inEachMode());
  for (const mode of MAP_MODES) {
    const channel = `${mode}:a`;
    const loading = await halfLoaded(server, channel);
    const live = await MapMirror.load(await server.connect(), channel);

    await server.result('map_clear', { channel });
    assert.equal(await live.ended(), 2500, mode);
    await writeKey(server, channel, 'fresh', 1);

    assert.equal(await loading.tryToLoad(), 112, mode);
    if (live.position) assert.equal(await live.resume().tryToLoad(), 112, mode);
    for (const mirror of [loading, live]) {
      await mirror.restart().load();
      assert.deepEqual(mirror.values, { fresh: 1 });
    }
  }
});

test('an unsubscribe between pages is answered at once, and another load can follow', async (t) => {
  const server = await startWithMaps(t, inEachMode());
  for (const mode of MAP_MODES) {
    const channel = `${mode}:a`;
    const mirror = await halfLoaded(server, channel);
    const { client, nextRequest } = mirror;

    client.send({ id: 101, unsubscribe: { channel } }, { id: 102, subscribe: nextRequest });
    const reloaded = mirror.restart().load();

    assert.deepEqual(await client.reply(101), { id: 101, unsubscribe: {} });
    assert.equal((await client.reply(102)).error.code, 103);
    await reloaded;
    assert.deepEqual(mirror.values, numberedKeys(5));
  }
});

test('4 threads: with client.concurrency, a map gets one load, and channel_limit holds', async (t) => {
  const config = { node: { threads: 4 }, client: { concurrency: 8, channel_limit: 3 } };
  const server = await startWithMaps(t, inEachMode(), config);
  for (const n of range(1, 8)) await writeKeys(server, `persistent:${n}`, numberedKeys(3));
  const atOnce = async (client, requests) => {
    client.send(...requests.map((subscribe, i) => ({ id: 101 + i, subscribe })));
    const replies = await Promise.all(requests.map((_, i) => client.reply(101 + i)));
    return replies.map(({ error }) => error?.code ?? 'ok');
  };
  const first = (n) => ({ channel: `persistent:${n}`, ...FIRST, limit: 1 });

  const one = await server.connect();
  assert.deepEqual(await atOnce(one, [first(1), first(1)]), ['ok', 105]);
  const next = { ...first(1), cursor: 'k001' };
  const [served, overlapping] = await atOnce(one, [next, next]);
  assert.equal(served, 'ok');
  assert.ok([113, 'ok'].includes(overlapping), 'the second is refused if the first still runs');
  assert.equal((await one.result('subscribe', { ...next, cursor: 'k002' })).phase, undefined);
  assert.equal(await server.subscriberCount('persistent:1'), 1);

  const outcomes = await atOnce(await server.connect(), range(1, 8).map(first));
  assert.deepEqual(outcomes, ['ok', 'ok', 'ok', 106, 106, 106, 106, 106]);
});

test('an open load is no subscription yet, and the join follows the live result', async (t) => {
  const options = { ...READABLE, ...JOIN_LEAVE };
  const server = await startWithMaps(t, inEachMode({ allow_publish_for_subscriber: true }, options));
  for (const mode of ['ephemeral', 'persistent']) {
    const channel = `${mode}:a`;
    const mirror = await halfLoaded(server, channel);
    const { client } = mirror;
    const standing = async () => [
      (await server.result('presence_stats', { channel })).num_clients ?? 0,
      await server.subscriberCount(channel),
      await client.outcome('sub_refresh', { channel, token: token({ channel }) }),
      await client.outcome('publish', { channel, type: 1, key: 'k', data: 1 }),
    ];

    assert.deepEqual(await standing(), [0, 0, 103, 103]);
    await client.assertQuiet();
    await mirror.load();
    assert.equal((await client.nextPush()).join.info.user, 'ann');
    assert.deepEqual(await standing(), [1, 1, 'ok', 'ok']);
  }
});

test("a request's join_leave is ignored", async (t) => {
  const server = await startWithMaps(t, inEachMode({}, { ...READABLE, join_leave: true }));
  const { client } = await MapMirror.load(await server.connect(), 'persistent:a', { join_leave: true });
  await writeKey(server, 'persistent:a', 'k', 1);
  assert.equal((await client.nextPush()).pub.key, 'k');
});

/** A mirror of a new map for each phase: after a page of state, after one of changes, and live. */
async function inEachPhase(server, prefix) {
  const state = await halfLoaded(server, `persistent:${prefix}-state`);
  const ephemeral = await halfLoaded(server, `ephemeral:${prefix}-state`);
  const stream = await halfLoaded(server, `persistent:${prefix}-stream`);
  await writeKeys(server, stream.channel, numberedKeys(9));
  while ((await stream.step()).subscribe.phase !== PHASE.stream);
  const live = await halfLoaded(server, `persistent:${prefix}-live`);
  await live.load();
  return [state, ephemeral, stream, live];
}

test('4 threads: a close or an unsubscribe by the API, in each phase, leaves nothing behind', async (t) => {
  const config = { node: { threads: 4 }, prometheus: { enabled: true } };
  const server = await startWithMaps(t, inEachMode({}, READABLE), config);

  const closed = await inEachPhase(server, 'closed');
  for (const { client } of closed) client.destroy();

  const unsubscribed = await inEachPhase(server, 'api');
  for (const mirror of unsubscribed) {
    const { channel, client, isLive } = mirror;
    const call = server.result('unsubscribe', { channel, user: 'ann', client: client.connection.client });
    if (!isLive) await mirror.load();
    assert.equal(await mirror.ended(), 2000);
    await call;
    assert.equal(client.pushes.length, 1);
  }

  const gauges = ['node_num_subscriptions', 'node_num_channels', 'client_subscriptions_inflight'];
  await untilMetrics(server, (metrics) => gauges.map((name) => metrics.sum(`centrifugo_${name}`)), [0, 0, 0]);
  for (const { channel } of [...closed, ...unsubscribed]) {
    // A subscription leaves the hub before it leaves presence.
    await until(async () => Object.keys((await server.result('presence', { channel })).presence).length === 0);
  }
});

test('time limits', { concurrency: true }, async (t) => {
  const timeout = (subscribe_catch_up_timeout) => ({ subscribe_catch_up_timeout });
  const server = await startWithMaps(t, [
    mapNamespace('short', 'persistent', timeout('1ns')),
    mapNamespace('usual', 'persistent', timeout('0s')),
    mapNamespace('endless', 'persistent'),
  ], { client: { channel_limit: 2 } });
  const isClosedAsSlow = async ({ client, nextRequest }) =>
    assert.equal(await client.outcome('subscribe', nextRequest), 3008);

  // These wait for time itself to pass, so a busy machine only makes them more true.
  await Promise.all([
    t.test('a request after subscribe_catch_up_timeout closes with 3008, also after another load', async () => {
      const mirror = await halfLoaded(server, 'short:a');
      await sleep(1);
      await MapMirror.load(mirror.client, 'endless:other');
      await isClosedAsSlow(mirror);
    }),
    t.test('an overdue load gives up its place under channel_limit', async () => {
      const mirror = await halfLoaded(server, 'short:b');
      const { client } = mirror;
      await MapMirror.load(client, 'endless:other');
      await until(async () => (await client.outcome('subscribe', { channel: 'endless:third', ...FIRST })) === 'ok');
      await isClosedAsSlow(mirror);
    }),
    t.test('by default a pause may last 5 s, and with a negative timeout any time', async () => {
      const [usual, endless] = [await halfLoaded(server, 'usual:a'), await halfLoaded(server, 'endless:a')];
      await sleep(5200);
      await isClosedAsSlow(usual);
      await endless.load();
    }),
    t.test('by default a load that keeps going may take over 5 s', async () => {
      await writeKeys(server, 'usual:b', numberedKeys(28));
      const mirror = new MapMirror(await server.connect(), 'usual:b', { limit: 1 });
      while ((await mirror.step()).subscribe.phase) await sleep(200);
      assert.deepEqual(mirror.values, numberedKeys(28));
    }),
    t.test("the API's unsubscribe waits 5 s for a load, and then closes with 3004", async () => {
      const { client, channel } = await halfLoaded(server, 'endless:b', {}, { user: 'bob' });
      await takesAtLeast(5000, () => Promise.all([server.api('unsubscribe', { channel, user: 'bob' }), client.closed()]));
      assert.equal(client.ending.code, 3004);
    }),
    t.test('a subscription that expires during its load is refused with 110', async () => {
      const channel = 'endless:c';
      await writeKeys(server, channel, numberedKeys(5));
      const mirror = new MapMirror(await server.connect(), channel, { limit: 2 });
      const expiry = unixTime(LEEWAY_S);
      assert.ok((await mirror.step({ token: token({ channel, exp: expiry }) })).subscribe.cursor);
      await until(() => unixTime() > expiry);
      assert.equal(await mirror.tryToLoad(), 110);
    }),
  ]);
});
