// Deltas in maps, which build on each key's own previous value.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  DELTAS, FORMATS, MapMirror, PHASE, inEachMode, readMap, removeKey, revision, startWithMaps, writeKey,
} from '../support/js/index.js';

const channel = 'persistent:a';
const FOSSIL = { delta: 'fossil' };
const ALLOWED = { allowed_delta_types: ['fossil'] };

const kindOf = ({ removed, delta }) => (removed ? 'removed' : delta ? 'delta' : 'whole');

/** Makes the changes `key=n`, or `key` alone for a removal. Each key has a text of its own. */
async function apply(server, changes, params) {
  for (const change of changes.split(' ')) {
    const [key, n] = change.split('=');
    if (!n) await removeKey(server, channel, key);
    else await writeKey(server, channel, key, { ...revision(n), key: key.repeat(40) }, params);
  }
}

for (const format of FORMATS) {
  test(`${format}: every value decodes, live and after a reconnect`, async (t) => {
    const server = await startWithMaps(t, inEachMode({}, DELTAS));
    await apply(server, 'a=1 b=1 c=1');
    const mirror = await MapMirror.load(await server.connect({ format }), channel, { ...FOSSIL, limit: 2 });
    assert.deepEqual(mirror.results.map(({ delta }) => delta), [undefined, true]);

    // The two letters differ only in their second byte.
    await apply(server, 'a=é b=2 a=è d=1 b b=3 b=4');
    await mirror.untilEquals(await readMap(server, channel));
    assert.deepEqual(mirror.changes.map(kindOf), ['delta', 'delta', 'delta', 'whole', 'removed', 'whole', 'delta']);

    mirror.client.destroy();
    await apply(server, 'a=5 a=6');
    await mirror.resume(await server.connect({ format })).load();
    await apply(server, 'c=2 a=7');
    await mirror.untilEquals(await readMap(server, channel));
    assert.deepEqual(mirror.changes.map(kindOf), ['delta', 'delta']);
  });

  test(`${format}: pages are whole, and the live result has deltas however they were written`, async (t) => {
    const server = await startWithMaps(t, inEachMode({}, ALLOWED));
    await apply(server, 'a=1');
    const mirror = await MapMirror.load(await server.connect({ format }), channel, { ...FOSSIL, limit: 7 });
    await mirror.unsubscribe();
    await apply(server, 'a=2 a=3 a=4 a=5 a=6 a=7 a=8');
    await apply(server, 'a=9 b=1 a=10 a a=11 a=12 b=2');

    await mirror.resume().load();
    await apply(server, 'a=13');
    await apply(server, 'a=14', { delta: true });

    const [page, live] = mirror.results;
    assert.deepEqual([page.phase, page.publications.map(kindOf)], [PHASE.stream, Array(7).fill('whole')]);
    assert.deepEqual(live.publications.map(kindOf), ['whole', 'whole', 'delta', 'removed', 'whole', 'delta', 'delta']);
    await mirror.untilEquals(await readMap(server, channel));
    assert.deepEqual(mirror.changes.map(kindOf), ['whole', 'delta']);
  });
}

test('an entry without data reaches a JSON subscriber with deltas as null, and is no base', async (t) => {
  const server = await startWithMaps(t, inEachMode({}, DELTAS));
  await writeKey(server, channel, 'a');
  const mirror = await MapMirror.load(await server.connect(), channel, FOSSIL);
  assert.deepEqual(mirror.values, { a: null });

  await writeKey(server, channel, 'a', revision(1));
  await writeKey(server, channel, 'a');

  await mirror.client.until(() => mirror.changes.length === 2);
  assert.deepEqual([mirror.values, mirror.changes.map(kindOf)], [{ a: null }, ['whole', 'whole']]);
});

test('deltas are declined without a stream, or where the namespace does not allow them', async (t) => {
  const [ephemeral] = inEachMode({}, DELTAS);
  const server = await startWithMaps(t, [ephemeral, inEachMode()[2]]);
  const client = await server.connect();
  for (const declined of ['ephemeral:a', channel]) {
    await writeKey(server, declined, 'a', revision(1));
    const live = await client.subscribe(declined, { type: 1, phase: PHASE.state, ...FOSSIL });
    await writeKey(server, declined, 'a', revision(2), { delta: true });

    assert.deepEqual([live.delta, live.state[0].data], [undefined, revision(1)]);
    assert.deepEqual(await client.nextPayloads(1), [revision(2)]);
  }
});
