// Shared polls for clients whose sockets refuse bytes.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  LENIENT_PINGS, MIB, NO_CYCLE, POLL, PUBLISHING, THREADS, VERSIONED, applyDelta, connectTracking, payloadBytes,
  publishKey, range, revision, scrape, startPolling, track, untilMetrics, untilPolledKeys, untrack, untrackRequest,
} from '../support/js/index.js';

// 8 MB: more than the kernel and the queue would hold together.
const BULK = range(1000, 1399).map((n) => `bulk ${n}`);
const bulkItems = () => Object.fromEntries(BULK.map((key) => [key, { data: 'x'.repeat(20_000), version: 1 }]));

const updatesOf = (client, key) => client.pushes.map(({ pub }) => pub).filter((pub) => pub.key === key);
const keysOf = (client) => client.pushes.map(({ pub }) => pub.key).sort();
const changesIn = (metrics) => metrics.sum('centrifugo_shared_poll_items_count', { result: 'changed' }) ?? 0;

function start(t, { items, poll, node, ...options } = {}) {
  return startPolling(t, {
    items: { ...bulkItems(), ...items },
    poll: { ...VERSIONED, ...NO_CYCLE, refresh_batch_size: 100, ...poll },
    node: { threads: 1, ...node },
    client: { ping_interval: '1h' },
    ...options,
  });
}

/** Stops reading, and tracks `keys`. Returns once the node has had all their values. */
async function stall(server, client, keys = BULK) {
  const before = changesIn(await scrape(server));
  client.socket.pause();
  track(client, keys).catch(() => {}); // Its reply is lost if the client is closed.
  await untilMetrics(server, changesIn, before + keys.length);
}

for (const [name, threads] of THREADS) {
  test(`${name}: a stalled client gets every first value, from one poll of each key`, async (t) => {
    const { server, backend } = await start(t, { node: { threads } });
    const client = await connectTracking(server, []);
    await stall(server, client);

    client.socket.resume();
    await client.until(() => client.pushes.length >= BULK.length);
    await client.sync();
    assert.deepEqual(keysOf(client), BULK);
    assert.deepEqual(backend.polledKeys().flat().sort(), BULK);
  });
}

test('a stalled client skips to the newest value, and gets a delta only if it has the base', async (t) => {
  const itemAt = (version) => ({ data: revision(version), prev_data: revision(version - 1), version });
  const { server, backend } = await start(t, {
    items: { once: itemAt(1), often: itemAt(1) },
    poll: { refresh_interval: '100ms' },
    namespace: { allowed_delta_types: ['fossil'] },
  });
  const client = await connectTracking(server, ['once', 'often'], { request: { delta: 'fossil' } });
  const prompt = await connectTracking(server, ['once', 'often']);
  for (const one of [client, prompt]) await one.until(() => one.pushes.length === 2);
  await stall(server, client);
  for (const [key, version] of [['once', 2], ['often', 2], ['often', 3], ['often', 4]]) {
    backend.items.set(key, itemAt(version));
    await prompt.until(() => updatesOf(prompt, key).at(-1).version === version);
  }

  client.socket.resume();
  await client.until(() => updatesOf(client, 'often').at(-1).version === 4);
  const [base, change] = updatesOf(client, 'once');
  assert.equal(change.delta, true);
  assert.deepEqual(JSON.parse(applyDelta(payloadBytes(base.data, 'json'), payloadBytes(change.data, 'json'))), revision(2));
  assert.deepEqual(updatesOf(client, 'often').map(({ version, delta }) => [version, delta]), [[1, undefined], [4, undefined]]);
  assert.equal((await scrape(server)).sum('gyre_skipped_publications_total'), 2);
});

test('a removal reaches a stalled client, even if the key is made again meanwhile', async (t) => {
  const { server, backend } = await start(t, { items: { a: { data: 1, version: 1 } }, poll: { refresh_interval: '100ms' } });
  const client = await connectTracking(server, ['a']);
  const prompt = await connectTracking(server, ['a']);
  for (const one of [client, prompt]) await one.nextPush();
  await stall(server, client);
  for (const item of [{ data: 2, version: 2 }, { removed: true }]) {
    backend.items.set('a', item);
    await prompt.nextPush();
  }
  backend.items.set('a', { data: 3, version: 3 });
  // A poll that began before this change would remove the key again.
  await backend.untilPolled('a');
  await track(prompt, ['a']);
  assert.deepEqual(await prompt.nextPayloads(1), [3]);
  await untrack(prompt, ['a']);

  client.socket.resume();
  await untilPolledKeys(server, BULK.length);
  await client.sync();
  assert.deepEqual(updatesOf(client, 'a'), [{ key: 'a', removed: true }]);
});

for (const [method, request] of [['sub_refresh', untrackRequest(BULK)], ['unsubscribe', { channel: POLL }]]) {
  test(`no value that waited follows the reply to ${method}`, async (t) => {
    const { server } = await start(t);
    const client = await connectTracking(server, []);
    await stall(server, client);
    const dropping = client.result(method, request);
    await untilPolledKeys(server, 0);

    client.socket.resume();
    await dropping;
    assert.ok(client.pushes.splice(0).length < BULK.length);
    await client.assertQuiet();
  });
}

test('a key that is tracked again at a higher version is not sent the value that waited', async (t) => {
  const { server } = await start(t, { poll: PUBLISHING });
  const client = await connectTracking(server, [['a', 1]]);
  const prompt = await connectTracking(server, [['a', 1]]);
  await stall(server, client);
  await publishKey(server, 'a', 2);
  await prompt.nextPush();
  const tracking = track(client, [['a', 5], ['b', 1]]);
  await untilPolledKeys(server, BULK.length + 2);
  await publishKey(server, 'b', 2);

  client.socket.resume();
  await tracking;
  await client.until(() => updatesOf(client, 'b').length > 0);
  assert.deepEqual(updatesOf(client, 'a'), []);
});

test('values that wait are bounded by a share of memory, which is given back', async (t) => {
  const { server } = await start(t, { node: { memory_limit: 64 * MIB }, log: { level: 'debug' } });
  const greedy = await connectTracking(server, []);
  greedy.socket.pause();
  track(greedy, BULK).catch(() => {});
  await server.logged((entry) => entry.code === 3008);
  await untilPolledKeys(server, 0);

  // These fit the share of 4 MiB, but not the queue.
  const some = BULK.slice(0, 90);
  const client = await connectTracking(server, []);
  await stall(server, client, some);
  client.socket.resume();
  await client.nextPushes(some.length);
});

test('a client that reads nothing is dropped at its pong deadline', async (t) => {
  const { server } = await start(t, { client: LENIENT_PINGS, log: { level: 'debug' } });
  const client = await connectTracking(server, []);
  client.socket.pause();
  track(client, BULK).catch(() => {});
  await server.logged((entry) => entry.code === 3012);
  await untilPolledKeys(server, 0);
});
