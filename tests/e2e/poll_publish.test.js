// The server API's shared_poll_publish, on one node and across a cluster.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  BROKERS, ENGINES, NO_CYCLE, OPEN, PATIENT, POLL, PUBLISHING, VERSIONED, checkCases, connectTracking, nextUpdates,
  keepRepeating, onNats, pollConfig, pollNamespace, publishKey, range, revision, scrape, startNodes, startPollBackend,
  startPolling, startServer, track, until, untilMetrics,
} from '../support/js/index.js';
import { startRedis } from '../support/js/redis/index.js';

const QUIET = { ...PUBLISHING, ...NO_CYCLE };

test('it checks the namespace, the key, the version and the data', async (t) => {
  const backend = await startPollBackend(t);
  const config = pollConfig(backend, { poll: QUIET, channel: { without_namespace: OPEN, max_publication_size: 100 } });
  config.channel.namespaces.push(
    pollNamespace('off', VERSIONED), pollNamespace('object', QUIET, { publication_data_format: 'json_object' }));
  const server = await startServer(t, config);
  const valid = { channel: POLL, key: 'a', version: 1, data: 1 };
  await checkCases({
    'nobody tracks it': [{}, undefined],
    'no data': [{ data: undefined }, undefined],
    'no channel': [{ channel: '' }, 107],
    'an unknown namespace': [{ channel: 'nowhere:a' }, 102],
    'a stream': [{ channel: 'news' }, 107],
    'not enabled': [{ channel: 'off:a' }, 108],
    'no key': [{ key: '' }, 107],
    'a NUL': [{ key: 'a\0b' }, 107],
    'too long a key': [{ key: 'k'.repeat(1025) }, 107],
    'too long an epoch': [{ epoch: 'e'.repeat(1025) }, 107],
    'no version': [{ version: 0 }, 107],
    'bad base64': [{ b64data: '!' }, 107],
    'the wrong format': [{ channel: 'object:a' }, 107],
    'too large': [{ data: 'x'.repeat(100) }, 106],
  }, async (change) => (await server.api('shared_poll_publish', { ...valid, ...change })).error?.code);
  assert.equal((await server.api('publish', valid)).error.code, 107);
});

test('it works in a batch and at the legacy route, and carries bytes', async (t) => {
  const { server } = await startPolling(t, { poll: QUIET });
  const client = await connectTracking(server, [['a', 1]], { format: 'protobuf' });
  const params = (version) => ({ channel: POLL, key: 'a', version, data: version });
  const { replies } = await server.api('batch', { commands: [{ shared_poll_publish: params(2) }] });
  assert.deepEqual(replies, [{ shared_poll_publish: {} }]);
  await server.post('/api', JSON.stringify({ method: 39, params: params(3) }));
  await server.post('/api', JSON.stringify({ method: 'shared_poll_publish', params: params(4) }));
  await publishKey(server, 'a', 5, 'unused', { b64data: btoa('\xff') });
  assert.deepEqual(await client.nextPayloads(4), [2, 3, 4, Buffer.from([255])]);
});

for (const [name, engine] of ENGINES) {
  test(`${name}: it reaches only the key's trackers that are behind, whole, and is not kept`, async (t) => {
    const { server, backend } = await startPolling(t, {
      ...(await engine(t)), poll: QUIET, namespace: { allowed_delta_types: ['fossil'] }, node: { threads: 1 },
    });
    const client = await connectTracking(server, [['a', 1], ['z', 1]], { request: { delta: 'fossil' } });
    const ahead = await connectTracking(server, [['a', 3]]);
    await publishKey(server, 'b', 9);
    for (const version of [2, 3, 2, 3, 4]) await publishKey(server, 'a', version, revision(version));
    const whole = (version) => ({ key: 'a', version, data: JSON.stringify(revision(version)) });
    assert.deepEqual(await nextUpdates(client, 3), [2, 3, 4].map(whole));
    assert.deepEqual(await ahead.nextPayloads(1), [revision(4)]);
    assert.deepEqual((await scrape(server)).by('result', 'centrifugo_shared_poll_publish_count'), { applied: 3, skipped: 2 });

    await track(client, [['b', 1]]);
    await publishKey(server, 'b', 2);
    assert.deepEqual(await nextUpdates(client, 1), [{ key: 'b', version: 2, data: '2' }]);
    assert.deepEqual(backend.calls, []);
  });
}

for (const [what, late] of Object.entries({ 'a lower version': { data: 8, version: 8 }, 'a removal': { removed: true } })) {
  test(`a poll that was under way cannot undo it with ${what}`, async (t) => {
    const { server, backend } = await startPolling(t, { poll: PUBLISHING, node: { threads: 1 } });
    backend.hold();
    const client = await connectTracking(server, ['a']);
    const call = await backend.nextCall();
    await publishKey(server, 'a', 9);
    assert.deepEqual(await nextUpdates(client, 1), [{ key: 'a', data: 9, version: 9 }]);
    call.answer({ result: { items: [{ key: 'a', ...late }] } });
    assert.deepEqual((await backend.nextCall()).body.items, [{ key: 'a', version: 9 }]);
    await client.assertQuiet();
  });
}

test('a poll that was under way sends no delta against the version that it replaced', async (t) => {
  const { server, backend } = await startPolling(t, {
    poll: PUBLISHING, namespace: { allowed_delta_types: ['fossil'] }, items: { a: { data: revision(7), version: 7 } },
    node: { threads: 1 }, // With two, a cycle could overtake the track, whose own poll would then have no version.
  });
  const client = await connectTracking(server, ['a'], { request: { delta: 'fossil' } });
  await client.nextPush();
  backend.hold();
  const call = await backend.nextCall();
  assert.deepEqual(call.body.items, [{ key: 'a', version: 7 }]);
  await publishKey(server, 'a', 8, 'nothing like the other two');
  await client.nextPush();
  call.answer({ result: { items: [{ key: 'a', version: 9, data: revision(9), prev_data: revision(7) }] } });
  assert.deepEqual(await nextUpdates(client, 1), [{ key: 'a', data: JSON.stringify(revision(9)), version: 9 }]);
});

test('a newcomer never gets its version with the data of a backend that lags', async (t) => {
  const { server, backend } = await startPolling(t, { poll: PUBLISHING, items: { a: { data: 8, version: 8 } } });
  const first = await connectTracking(server, [['a', 8]]);
  await publishKey(server, 'a', 9);
  await first.nextPush();
  const newcomer = await connectTracking(server, ['a']);
  assert.deepEqual(await nextUpdates(newcomer, 1), [{ key: 'a', data: 8, version: 8 }]);
  backend.items.set('a', { data: 9, version: 9 });
  assert.deepEqual(await nextUpdates(newcomer, 1), [{ key: 'a', data: 9, version: 9 }]);
  await first.assertQuiet();
});

test('after a change, exactly one cycle skips the key', async (t) => {
  const { server, backend } = await startPolling(t, { poll: PUBLISHING, node: { threads: 1 } });
  backend.hold();
  const client = await connectTracking(server, [['a', 1], ['b', 1]]);
  let call = await backend.nextCall();
  await publishKey(server, 'a', 2);
  await client.nextPush();
  while (backend.calls.length < 3) {
    call.answer({});
    call = await backend.nextCall();
  }
  assert.deepEqual(backend.polledKeys(), [['a', 'b'], ['b'], ['a', 'b']]);
});

test('4 threads: under a stream of publishes, polls and newcomers, each version has its own data', async (t) => {
  const { server, backend } = await startPolling(t, { poll: PUBLISHING, node: { threads: 4 } });
  const keys = ['a', 'b', 'c'];
  const stop = keepRepeating(async (version) => {
    const key = keys[version % 3];
    backend.items.set(key, { version, data: version });
    // Every fourth publish is lost.
    await (version % 4 === 0 ? server.result('info') : publishKey(server, key, version));
  });
  const clients = [];
  while (clients.length < 40) {
    clients.push(await connectTracking(server, keys));
    if (clients.length % 4 === 0) (await connectTracking(server, keys)).destroy();
  }
  await until(() => backend.items.size === keys.length);
  await stop();

  for (const client of clients) {
    const updatesOf = (key) => client.pushes.map(({ pub }) => pub).filter((pub) => pub.key === key);
    await client.until(() => keys.every((key) => updatesOf(key).at(-1)?.version === backend.items.get(key).version));
    for (const updates of keys.map(updatesOf)) {
      assert.ok(updates.every(({ data, version }, i) => data === version && version > (updates[i - 1]?.version ?? 0)));
    }
  }
});

const onRawNats = async (t) => {
  const { broker } = await onNats(t);
  return { broker: { ...broker, nats: { ...broker.nats, raw_mode: { enabled: true } } } };
};

for (const [name, broker] of [...BROKERS, ['NATS in raw mode', onRawNats]]) {
  test(`${name}, 4 threads: it reaches the trackers on every node, in order and with its epoch`, async (t) => {
    const config = pollConfig(await startPollBackend(t), { ...(await broker(t)), poll: QUIET, node: { threads: 4 } });
    const nodes = await Promise.all([1, 2].map(() => startServer(t, config)));
    const clients = await Promise.all(range(0, 7).map((n) => connectTracking(nodes[n % 2], [['a', 1]])));
    for (const version of range(2, 21)) await publishKey(nodes[0], 'a', version);
    for (const client of clients) {
      assert.deepEqual(await nextUpdates(client, 20), range(2, 21).map((version) => ({ key: 'a', data: version, version })));
    }
    await publishKey(nodes[1], 'a', 1, 1, { epoch: 'e2' });
    for (const client of clients) {
      assert.equal((await client.nextPush()).unsubscribe.code, 2500);
      assert.equal((await client.subscribe(POLL, { type: 4 })).epoch, 'e2');
    }
  });
}

test('after Redis restarts, a poll makes up for what was lost, and publishes arrive again', async (t) => {
  const redis = await startRedis(t);
  const backend = await startPollBackend(t);
  const config = pollConfig(backend, { engine: redis.engine(PATIENT), poll: QUIET });
  const nodes = await startNodes(t, config, config);
  const clients = await Promise.all(nodes.map((node) => connectTracking(node, [['a', 1]])));
  await publishKey(nodes[0], 'a', 2);
  for (const client of clients) await client.nextPush();

  await redis.server.stop();
  backend.items.set('a', { data: 3, version: 3 });
  for (const node of nodes) await untilMetrics(node, (metrics) => metrics.sum('gyre_engine_gaps_total') > 0, true);
  await redis.server.start({ empty: true });
  for (const client of clients) assert.deepEqual(await nextUpdates(client, 1), [{ key: 'a', data: 3, version: 3 }]);

  let version = 3;
  await until(async () => {
    await nodes[0].api('shared_poll_publish', { channel: POLL, key: 'a', version: ++version, data: 'direct' });
    return clients.every(({ pushes }) => pushes.length > 0);
  });
  for (const client of clients) assert.deepEqual(await client.nextPayloads(1), ['direct']);
});
