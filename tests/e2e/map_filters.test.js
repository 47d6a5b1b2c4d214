// Tag filters in maps: the client's own, and a server_tags_filter.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  DELTAS, FORMATS, MAP_MODES, MapMirror, PHASE, inEachMode, keysOf, mapNamespace, removeKey,
  startProxied, startWithMaps, tagIs, token, unixTime, writeKey,
} from '../support/js/index.js';

const FILTERED = { allow_tags_filter: true, ...DELTAS };
const only = (channel, team) => token({ channel, server_tags_filter: tagIs('team', team) });

/** Writes each key with its first letter as the tag `team`. */
async function writeTagged(server, channel, ...keys) {
  for (const key of keys) await writeKey(server, channel, key, key, { tags: { team: key[0] } });
}

/** Each gives the fields of a MapMirror that is to see only the team `b`. */
const FILTERS = {
  tf: () => ({ tf: tagIs('team', 'b') }),
  server_tags_filter: (channel) => ({ token: only(channel, 'b'), skips: true }),
};

for (const [i, [name, fieldsFor]] of Object.entries(FILTERS).entries()) {
  test(`${name} holds in the state, in the catch-up and live`, async (t) => {
    const server = await startWithMaps(t, inEachMode({}, FILTERED));
    for (const mode of MAP_MODES) {
      const channel = `${mode}:a`;
      await writeTagged(server, channel, 'a1', 'a2', 'b1', 'b2', 'c1');
      const client = await server.connect({ format: FORMATS[i] });
      const mirror = new MapMirror(client, channel, { limit: 2, ...fieldsFor(channel) });

      const { subscribe: first } = await mirror.step();
      assert.deepEqual([first.state, Boolean(first.cursor)], [undefined, true]);
      await writeTagged(server, channel, 'b0', 'a3', 'c2', 'c3', 'c4');
      await mirror.load();
      await writeTagged(server, channel, 'a4');
      for (const key of ['a1', 'b1']) await removeKey(server, channel, key);
      await writeKey(server, channel, 'b2', 'no longer matches', { tags: { team: 'c' } });
      await writeTagged(server, channel, 'b3');

      await mirror.untilEquals({ b0: 'b0', b3: 'b3' });
      assert.doesNotMatch(JSON.stringify(client.received), /"key":"[ac]/);
      if (mode === 'ephemeral') continue;
      const pages = mirror.results.filter(({ phase }) => phase === PHASE.stream);
      assert.deepEqual(pages.map((page) => [page.offset, keysOf(page.publications)]), [[7, ['b0']], [9, []]]);

      await mirror.unsubscribe();
      await writeTagged(server, channel, 'a5', 'b4');
      assert.deepEqual(keysOf((await mirror.resume().load()).publications), ['b4']);
    }
  });

  test(`a write that stops matching ${name} is a removal, during a load, live and in a recovery`, async (t) => {
    const short = mapNamespace('short', 'persistent', { stream_size: 1 }, FILTERED);
    const server = await startWithMaps(t, [...inEachMode({}, FILTERED), short]);
    for (const namespace of [...MAP_MODES, 'short']) {
      const channel = `${namespace}:a`;
      const move = (key) => writeKey(server, channel, key, 'secret', { tags: { team: 'secret' } });
      await writeTagged(server, channel, 'b1', 'b2', 'b3', 'b4', 'c1');
      const unfiltered = await MapMirror.load(await server.connect(), channel);
      const client = await server.connect({ format: FORMATS[i] });
      const mirror = new MapMirror(client, channel, { limit: 1, ...fieldsFor(channel) });

      await mirror.step();
      for (const key of ['b1', 'b1', 'c1']) await move(key);
      await client.assertQuiet();
      await mirror.load();
      await move('b2');
      await removeKey(server, channel, 'b3', { tags: { team: 'secret' } });

      await mirror.untilEquals({ b4: 'b4' });
      assert.deepEqual(mirror.changes.map(({ key, removed, tags }) => [key, removed, tags.team]),
        [['b2', true, 'b'], ['b3', true, 'b']]);
      await unfiltered.untilEquals({ b1: 'secret', b2: 'secret', b4: 'b4', c1: 'secret' });
      assert.deepEqual(keysOf(unfiltered.changes), ['b1', 'b1', 'c1', 'b2', 'b3']);
      if (namespace !== 'ephemeral') {
        await mirror.unsubscribe();
        await move('b4');
        assert.ok((await mirror.resume().load()).recovered);
        assert.deepEqual(mirror.values, {});
      }
      assert.doesNotMatch(JSON.stringify(client.received), /secret|"key":"c1"/);
    }
  });

  test(`beside ${name}, a key that is removed and gets other tags during a load is gone`, async (t) => {
    const server = await startWithMaps(t, [
      mapNamespace('ephemeral', 'ephemeral', {}, FILTERED),
      mapNamespace('short', 'persistent', { stream_size: 1 }, FILTERED),
    ]);
    for (const channel of ['ephemeral:a', 'short:a']) {
      await writeTagged(server, channel, 'b1', 'b2');
      const mirror = new MapMirror(await server.connect(), channel, { limit: 1, ...fieldsFor(channel) });
      await mirror.step();
      await removeKey(server, channel, 'b1');
      await writeKey(server, channel, 'b1', 'moved', { tags: { team: 'c' } });
      await mirror.client.assertQuiet();
      await mirror.load();
      await writeTagged(server, channel, 'b3');

      await mirror.client.until(() => mirror.entries.has('b3'));
      assert.deepEqual(mirror.values, { b2: 'b2', b3: 'b3' }, channel);
    }
  });

  test(`beside ${name}, deltas are declined in every phase`, async (t) => {
    const server = await startWithMaps(t, inEachMode({}, FILTERED));
    const channel = 'persistent:a';
    for (const key of ['b1', 'b2']) await writeKey(server, channel, key, { key }, { tags: { team: 'b' } });
    const mirror = new MapMirror(await server.connect(), channel, { limit: 1, ...fieldsFor(channel) });

    const { subscribe: page } = await mirror.step({ delta: 'fossil' });
    const { subscribe: live } = await mirror.step({ delta: 'fossil' });
    await writeKey(server, channel, 'b1', { n: 2 }, { tags: { team: 'b' } });

    assert.deepEqual([page.state[0].data, live.phase, live.delta], [{ key: 'b1' }, undefined, undefined]);
    await mirror.untilEquals({ b1: { n: 2 }, b2: { key: 'b2' } });
  });
}

test("a removal and an expiry pass a filter by the entry's tags", async (t) => {
  const modes = ['ephemeral', 'recoverable'];
  const server = await startWithMaps(t, modes.map((mode) => mapNamespace(mode, mode, { key_ttl: '200ms' }, FILTERED)));
  await Promise.all(modes.map(async (mode) => {
    const channel = `${mode}:a`;
    const mirror = await MapMirror.load(await server.connect(), channel, FILTERS.tf());
    await writeTagged(server, channel, 'a1', 'b1');
    await removeKey(server, channel, 'b1');
    await writeTagged(server, channel, 'b2');

    await mirror.client.until(() => mirror.changes.length === 4);
    const removals = mirror.changes.filter(({ removed }) => removed);
    assert.deepEqual(removals.map(({ key, tags }) => [key, tags.team]).sort(), [['b1', 'b'], ['b2', 'b']]);
  }));
});

test('a cursor does not reveal a key that the server_tags_filter hides', async (t) => {
  const server = await startWithMaps(t, inEachMode());
  for (const mode of MAP_MODES) {
    const channel = `${mode}:a`;
    await writeTagged(server, channel, 'a-secret', 'b1', 'c-secret', 'd-secret');
    const client = await server.connect();
    const mirror = await MapMirror.load(client, channel, { limit: 1, ...FILTERS.server_tags_filter(channel) });
    assert.deepEqual([mirror.values, mirror.results.length], [{ b1: 'b1' }, 4]);
    assert.doesNotMatch(JSON.stringify(client.received), /secret/);

    // Whether a page follows a cursor of the client's choice would show where the hidden keys are.
    await mirror.unsubscribe();
    await mirror.restart().step();
    assert.equal((await mirror.step({ cursor: 'c' })).error?.code, 107);
  }
});

test('a malformed filter is refused with 107', async (t) => {
  const server = await startWithMaps(t, inEachMode({}, FILTERED));
  const mirror = new MapMirror(await server.connect(), 'persistent:a', { tf: { key: 'team', cmp: 'like' } });
  assert.equal(await mirror.tryToLoad(), 107);
});

test('a later request can neither drop nor widen the server_tags_filter of the first', async (t) => {
  const namespaces = inEachMode({}, { ...FILTERED, subscribe_proxy_enabled: true });
  const { server, backend } = await startProxied(t, { subscribe: {} }, { channel: { namespaces } });
  backend.on('subscribe', { result: { server_tags_filter: tagIs('team', 'b') } });
  const channel = 'persistent:a';
  await writeTagged(server, channel, 'a1', 'a2', 'b1', 'c1');
  const client = await server.connect();
  const mirror = new MapMirror(client, channel, { limit: 1 });

  await mirror.step();
  await mirror.step({ token: only(channel, 'a'), tf: tagIs('team', 'a') });
  const { subscribe: live } = await mirror.step({ phase: PHASE.live, offset: 0, token: token({ channel }) });

  assert.deepEqual(keysOf(live.publications), ['b1']);
  assert.doesNotMatch(JSON.stringify(client.received), /"key":"[ac]/);
});

test('another server_tags_filter ends a live map with 2502, and the same one does not', async (t) => {
  const server = await startWithMaps(t, inEachMode());
  for (const mode of MAP_MODES) {
    const channel = `${mode}:a`;
    await writeTagged(server, channel, 'a1', 'b1');
    const client = await server.connect();
    const mirror = await MapMirror.load(client, channel, FILTERS.server_tags_filter(channel));

    for (const same of [only(channel, 'b'), token({ channel })]) await client.result('sub_refresh', { channel, token: same });
    await writeTagged(server, channel, 'a2', 'b2');
    await mirror.untilEquals({ b1: 'b1', b2: 'b2' });

    await client.result('sub_refresh', { channel, token: only(channel, 'a') });
    assert.equal(await mirror.ended(), 2502);
    const reloaded = await MapMirror.load(client, channel, { token: only(channel, 'a') });
    assert.deepEqual(reloaded.values, { a1: 'a1', a2: 'a2' });
  }
});

test('a client recovers only under the server_tags_filter that its copy was made with', async (t) => {
  const server = await startWithMaps(t, inEachMode());
  const channel = 'persistent:a';
  const tokens = [only(channel, 'a'), only(channel, 'b'), token({ channel })];
  const recover = async (subscriptionToken, position) => {
    const client = await server.connect();
    return client.outcome('subscribe', { channel, type: 1, phase: PHASE.stream, recover: true, token: subscriptionToken, ...position });
  };
  const mirrors = await Promise.all(tokens.map(async (each) => MapMirror.load(await server.connect(), channel, { token: each, skips: true })));

  for (const [i, { position }] of mirrors.entries()) {
    const outcomes = await Promise.all(tokens.map((each) => recover(each, position)));
    assert.deepEqual(outcomes, tokens.map((_, j) => (i === j ? 'ok' : 112)));
  }

  // The SDK takes the epoch from a map's first change too.
  await writeTagged(server, channel, 'a1');
  for (const mirror of [mirrors[0], mirrors[2]]) {
    await mirror.untilEquals({ a1: 'a1' });
    assert.equal(mirror.changes[0].epoch, mirror.results.at(-1).epoch);
  }
});

test("a filter in a refreshed connection token's subs ends a live map, and a load with it gets no further", async (t) => {
  const server = await startWithMaps(t, inEachMode());
  const exp = unixTime(3600);
  const filtering = (channel, team) => ({
    token: token({ exp, subs: { [channel]: { server_tags_filter: tagIs('team', team) } } }),
  });
  for (const mode of MAP_MODES) {
    const channel = `${mode}:a`;
    await writeTagged(server, channel, 'a1', 'a2', 'b1');
    const client = await server.connect({ claims: { exp } });
    const mirror = await MapMirror.load(client, channel, { limit: 1 });
    const other = await MapMirror.load(client, `${mode}:other`);

    await client.result('refresh', filtering(channel, 'b'));
    assert.equal(await mirror.ended(), 2502);
    await mirror.restart().load();
    assert.deepEqual([mirror.values, other.isLive], [{ b1: 'b1' }, true]);

    await mirror.unsubscribe();
    await mirror.restart().step();
    assert.equal(await client.outcome('refresh', filtering(channel, 'a')), 3010);
  }
});
