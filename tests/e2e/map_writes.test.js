// What a write does to a map, and what its subscribers are sent.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  FORMATS, MAP_MODES, MapMirror, OPEN, checkCases, errorOf, inEachMode, keysOf, mapNamespace, range,
  readMap, removeKey, startWithMaps, takesAtLeast, until, wildcards, writeKey,
} from '../support/js/index.js';

/** The changes that a mirror has been pushed, once all that were made have arrived. */
async function settled(server, mirror) {
  await writeKey(server, mirror.channel, 'marker', 0);
  await mirror.client.until(() => mirror.entries.has('marker'));
  return mirror.changes.slice(0, -1);
}

test('4 threads: of twenty if_new writes at once, one wins and one change is sent', async (t) => {
  const server = await startWithMaps(t, inEachMode(), { node: { threads: 4 } });
  for (const mode of MAP_MODES) {
    const mirror = await MapMirror.load(await server.connect(), `${mode}:a`);
    const write = (n) => writeKey(server, mirror.channel, 'seat', n, { key_mode: 'if_new' });

    const reasons = (await Promise.all(range(0, 19).map(write))).map((result) => result.suppress_reason);

    assert.deepEqual(reasons.filter(Boolean), Array(19).fill('key_exists'));
    assert.deepEqual((await settled(server, mirror)).map(({ data }) => data), [reasons.indexOf(undefined)]);
  }
});

test('a suppressed write stores and sends nothing, and clients never see a version', async (t) => {
  const server = await startWithMaps(t, inEachMode());
  const channel = 'persistent:a';
  const mirror = await MapMirror.load(await server.connect(), channel);
  const call = async (method, params) => {
    const { suppress_reason, offset } = await server.result(method, { channel, key: 'k', data: 1, ...params });
    return [suppress_reason ?? 'written', offset];
  };
  const [write, remove] = ['map_publish', 'map_remove'];

  await checkCases({
    'version 5': [write, { version: 5 }, ['written', 1]],
    'no version, with the same data': [write, { idempotency_key: 'once' }, ['written', 2]],
    'version 4': [write, { version: 4 }, ['version', 2]],
    'version 5 again': [write, { version: 5, key_mode: 'if_new' }, ['version', 2]],
    'another key': [write, { key: 'other', version: 1 }, ['written', 3]],
    'another version epoch': [write, { version: 2, version_epoch: 'b' }, ['written', 4]],
    'no version epoch': [write, { version: 2 }, ['version', 4]],
    'the idempotency key, for another key': [write, { key: 'third', idempotency_key: 'once' }, ['idempotency', 2]],
    'the same, in a removal': [remove, { idempotency_key: 'once' }, ['idempotency', 2]],
    'a removal': [remove, {}, ['written', 5]],
    'a second removal': [remove, {}, ['key_not_found', 5]],
    'if it exists': [write, { key_mode: 'if_exists', idempotency_key: 'unused' }, ['key_not_found', 5]],
    'version 1, after the removal': [write, { version: 1, idempotency_key: 'unused' }, ['written', 6]],
  }, call);

  const changes = await settled(server, mirror);
  assert.deepEqual(keysOf(changes), ['k', 'k', 'other', 'k', 'k', 'k']);
  const { results } = await MapMirror.load(await server.connect(), channel);
  assert.doesNotMatch(JSON.stringify([changes, results]), /version/);
  assert.equal(await errorOf(server, write, { channel: 'ephemeral:a', key: 'k', version: 1 }), 100);
});

for (const format of FORMATS) {
  test(`${format}: a write replaces data, tags and info together, and a removal has only the tags`, async (t) => {
    const server = await startWithMaps(t, inEachMode({ allow_publish_for_client: true }));
    const channel = 'ephemeral:a';
    const mirror = await MapMirror.load(await server.connect({ format }), channel);
    const { client } = mirror;
    const tags = { team: 'a' };

    await writeKey(server, channel, 'é', 1, { tags });
    await client.result('publish', { channel, type: 1, key: 'é', data: 2 });
    await writeKey(server, channel, 'é', undefined, { tags });
    await removeKey(server, channel, 'é');

    assert.deepEqual(await settled(server, mirror), [
      { key: 'é', data: 1, tags },
      { key: 'é', data: 2, info: { user: 'ann', client: client.connection.client } },
      { key: 'é', tags },
      { key: 'é', removed: true, tags },
    ]);
  });
}

test('4 threads: keys rewritten just as they expire agree with mirrors, and all expire in the end', async (t) => {
  const TTL_MS = 200;
  const namespaces = ['ephemeral', 'recoverable'].map((mode) => mapNamespace(mode, mode, { key_ttl: `${TTL_MS}ms` }));
  const server = await startWithMaps(t, namespaces, { node: { threads: 4 } });

  await Promise.all(namespaces.map(async ({ name }) => {
    const channel = `${name}:a`;
    const mirror = await MapMirror.load(await server.connect(), channel);
    // The delays only spread the rewrites around the expiry. Any order of the two is right.
    await Promise.all(range(0, 19).map(async (n) => {
      await writeKey(server, channel, `k${n}`, 'first');
      await sleep(TTL_MS * (0.8 + n / 20));
      await writeKey(server, channel, `k${n}`, 'second');
    }));
    await mirror.client.until(() => mirror.changes.filter(({ data }) => data === 'second').length === 20);
    await mirror.untilEquals({});

    assert.deepEqual(await readMap(server, channel), {});
    for (const n of range(0, 19)) {
      const story = mirror.changes.filter(({ key }) => key === `k${n}`).map(({ data = 'removed' }) => data);
      assert.match(story.join(' '), /^first (removed )?second removed$/);
    }
  }));
});

test('an accepted write restarts key_ttl, a suppressed one does not, and expiry forgets the version', async (t) => {
  const server = await startWithMaps(t, [mapNamespace('brief', 'recoverable', { key_ttl: '400ms' })]);
  const channel = 'brief:a';
  await writeKey(server, channel, 'k', 1, { version: 9 });
  await until(async () => !(await writeKey(server, channel, 'k', 2, { version: 1 })).suppressed);

  await sleep(200);
  await takesAtLeast(400, async () => {
    await writeKey(server, channel, 'k', 3);
    await until(async () => !(await readMap(server, channel)).k);
  });
});

test("a stream's publication never reaches a map, nor a map's change a pattern", async (t) => {
  const server = await startWithMaps(t, inEachMode({}, OPEN), {
    channel: { without_namespace: { ...OPEN, allow_wildcards: true } },
  });
  const channel = 'persistent:a';
  const mirror = await MapMirror.load(await server.connect(), channel);
  const watcher = await server.connect({ claims: { caps: [wildcards(['sub'], 'p*')] }, channels: ['p*'] });

  for (const type of [0, 2]) {
    assert.equal(await mirror.client.refusal('publish', { channel, type, key: 'k', data: 1 }), 107);
  }
  assert.equal(await errorOf(server, 'publish', { channel, data: 1 }), 107);
  const { responses } = await server.result('broadcast', { channels: [channel], data: 1 });
  assert.equal(responses[0].error.code, 107);
  assert.deepEqual(await settled(server, mirror), []);

  await server.publish('plain', 'for the pattern');
  assert.deepEqual(await watcher.nextPayloads(1), ['for the pattern']);
});
