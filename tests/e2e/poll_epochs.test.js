// The epochs of shared polls, within which versions can be compared.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  NO_CYCLE, POLL, PUBLISHING, VERSIONED, connectTracking, nextUpdates, publishKey, range, startPolling,
  takesAtLeast, track, untilMetrics,
} from '../support/js/index.js';

const epochFor = async (client) => (await client.subscribe(POLL, { type: 4 })).epoch;
const untilForgotten = (server) =>
  untilMetrics(server, (metrics) => metrics.sum('centrifugo_shared_poll_num_channels'), 0);
const assertEnded = async (client) => assert.equal((await client.nextPush()).unsubscribe?.code, 2500);

test('4 threads: each new epoch, the first and an empty one too, unsubscribes those who track', async (t) => {
  const { server, backend } = await startPolling(t, { poll: VERSIONED, node: { threads: 4 } });
  backend.items.set('a', { data: 'none', version: 90 });
  const clients = await Promise.all(range(1, 8).map(() => connectTracking(server, ['a'])));
  for (const client of clients) await client.nextPush();

  for (const [epoch, version] of [['e1', 50], ['e2', 3], [undefined, 1]]) {
    Object.assign(backend, { epoch }).items.set('a', { data: version, version });
    for (const client of clients) await assertEnded(client);
    for (const client of clients) {
      assert.equal(await epochFor(client), epoch);
      await track(client, ['a']);
      assert.deepEqual(await nextUpdates(client, 1), [{ key: 'a', data: version, version }]);
    }
  }
});

test('a subscriber that tracked nothing stays, until it tracks with the versions of an old epoch', async (t) => {
  const { server, backend } = await startPolling(t, { poll: VERSIONED, node: { threads: 1 } });
  const idle = await connectTracking(server, []);
  backend.epoch = 'e1';
  await assertEnded(await connectTracking(server, ['a']));
  await idle.assertQuiet();
  await track(idle, [['a', 50]]);
  await assertEnded(idle);
});

test('an answer without a result is no news of the epoch', async (t) => {
  const { server, backend } = await startPolling(t, { poll: VERSIONED });
  backend.epoch = 'e1';
  const client = await connectTracking(server, ['a']);
  await assertEnded(client);
  await epochFor(client);
  await track(client, ['a']);
  for (const answer of [{}, { result: null }, { error: { code: 1000 } }]) {
    await backend.on('poll', answer).untilPolled('a');
  }
  await client.assertQuiet();
});

test('a direct publish brings a new epoch, and an answer from before it is ignored', async (t) => {
  const { server, backend } = await startPolling(t, { poll: { ...PUBLISHING, ...NO_CYCLE } });
  backend.hold();
  const client = await connectTracking(server, ['a']);
  const early = await backend.nextCall();
  await publishKey(server, 'untracked', 1, 1, { epoch: 'dropped' });
  await publishKey(server, 'a', 1, 1, { epoch: 'e1' });
  await assertEnded(client);
  assert.equal(await epochFor(client), 'e1');
  await track(client, ['a']);

  early.answer({ result: { items: [{ key: 'a', data: 'old', version: 70 }] } });
  (await backend.nextCall()).answer({ result: { epoch: 'e1', items: [{ key: 'a', data: 'new', version: 1 }] } });
  assert.deepEqual(await nextUpdates(client, 1), [{ key: 'a', data: 'new', version: 1 }]);
});

test('a new epoch is remembered for those it has unsubscribed, whatever channel_shutdown_delay is', async (t) => {
  const { server, backend } = await startPolling(t, { poll: { ...VERSIONED, channel_shutdown_delay: '-1s' } });
  backend.epoch = 'e1';
  const client = await connectTracking(server, ['a']);
  await assertEnded(client);
  await untilMetrics(server, (metrics) => metrics.sum('centrifugo_shared_poll_num_keys'), 0);
  assert.equal(await epochFor(client), 'e1');
});

test('an epoch is forgotten channel_shutdown_delay after the last subscriber', async (t) => {
  const { server, backend } = await startPolling(t, { poll: { ...VERSIONED, channel_shutdown_delay: '300ms' } });
  Object.assign(backend, { epoch: 'e1' }).items.set('a', { data: 1, version: 1 });
  const client = await connectTracking(server, ['a']);
  await assertEnded(client);
  await epochFor(client);
  await track(client, ['a']);
  await client.nextPayloads(1);
  await takesAtLeast(300, async () => {
    await client.result('unsubscribe', { channel: POLL });
    await untilForgotten(server);
  });
  assert.equal(await epochFor(client), undefined);
});

test('versionless: a client that returns after the channel was forgotten gets what has changed', async (t) => {
  const { server, backend } = await startPolling(t);
  const client = await server.connect();
  const epoch = await epochFor(client);
  await track(client, ['a']);
  let version;
  for (const data of [1, 2, 3]) {
    backend.items.set('a', { data });
    [{ version }] = await nextUpdates(client, 1);
  }
  await client.result('unsubscribe', { channel: POLL });
  await untilForgotten(server);

  backend.items.set('a', { data: 4 });
  assert.equal(await epochFor(client), epoch);
  await track(client, [['a', version]]);
  assert.deepEqual(await client.nextPayloads(1), [4]);
});

test('versionless: each node has an epoch of its own', async (t) => {
  const epochs = await Promise.all([1, 2].map(async () => epochFor(await (await startPolling(t)).server.connect())));
  assert.notEqual(epochs[0], epochs[1]);
});
