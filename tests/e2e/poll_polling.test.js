// How a node polls the backend, and what it makes of the answers.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { gzipSync } from 'node:zlib';
import {
  FORMATS, MIB, NO_CYCLE, NO_PINGS, POLL, THREADS, VERSIONED, applyDelta, connectTracking, nextUpdates,
  payloadBytes, pollConfig, range, reload, revision, scrape, startPollBackend, startPolling, startServer,
  takesAtLeast, track, until, untilMetrics, untilPolledKeys, untrack, verbatim,
} from '../support/js/index.js';

const resultOf = (...items) => ({ result: { items } });
const series = (metrics, name, labels) => metrics.sum(`centrifugo_shared_poll_${name}`, labels);

for (const [name, threads] of THREADS) {
  test(`${name}: a hundred trackers cost one item a cycle, and get one push for each change`, async (t) => {
    const { server, backend } = await startPolling(t, { items: { a: { data: 0 } }, node: { threads } });
    const clients = await Promise.all(range(1, 100).map((n) => connectTracking(server, ['a'], { format: FORMATS[n % 2] })));
    const bystander = await connectTracking(server, ['b']);
    let last = 0;
    for (const data of [0, 1, 2]) {
      backend.items.set('a', { data });
      const updates = await Promise.all(clients.map(async (client) => (await nextUpdates(client, 1))[0]));
      const { version } = updates[0];
      assert.deepEqual(updates, clients.map(() => ({ key: 'a', data, version })));
      assert.ok(version > last);
      last = version;
    }
    // A cycle leaves out a key whose first poll is still under way.
    await Promise.all(['a', 'b'].map(backend.untilPolled));
    await Promise.all([...clients, bystander].map((client) => client.assertQuiet()));
    assert.equal(backend.lastCall.text, '{"channel":"poll:a","items":[{"key":"a"},{"key":"b"}]}');
  });
}

for (const mode of ['versionless', 'versioned']) {
  test(`${mode}: a newcomer gets a watched key at once, and the others nothing`, async (t) => {
    const items = { a: { data: 1, version: mode === 'versioned' ? 7 : undefined } };
    const { server, backend } = await startPolling(t, { items, poll: { mode, ...NO_CYCLE } });
    const first = await connectTracking(server, ['a']);
    const updates = await nextUpdates(first, 1);
    const current = await connectTracking(server, [['a', updates[0].version]]);
    assert.deepEqual(await nextUpdates(await connectTracking(server, ['a']), 1), updates);
    for (const client of [first, current]) await client.assertQuiet();
    assert.deepEqual(backend.seen('items'), [[{ key: 'a' }], [{ key: 'a' }]]);
  });
}

test('one poll serves all who wait for it', async (t) => {
  const { server, backend } = await startPolling(t, { poll: { ...NO_CYCLE, ...VERSIONED }, node: { threads: 1 } });
  backend.hold();
  const clients = await Promise.all(range(1, 5).map(() => connectTracking(server, ['a'])));
  const call = await backend.nextCall();
  await track(clients[0], ['b']);
  (await backend.nextCall()).answer({});
  call.answer(resultOf({ key: 'a', data: 1, version: 1 }));
  for (const client of clients) await client.nextPush();
  await track(clients[0], ['c']);
  await backend.nextCall();
  assert.deepEqual(backend.polledKeys(), [['a'], ['b'], ['c']]);
});

test('a new key that is tracked above 0 waits for the cycle, but not if someone lacks it', async (t) => {
  const items = { a: { data: 'a', version: 7 }, b: { data: 'b', version: 1 } };
  const { server, backend } = await startPolling(t, { items, poll: { ...VERSIONED, ...NO_CYCLE } });
  const behind = await connectTracking(server, [['a', 3], 'b']);
  assert.deepEqual(await behind.nextPayloads(1), ['b']);
  assert.deepEqual(backend.polledKeys(), [['b']]);

  const empty = await connectTracking(server, ['a']);
  for (const client of [behind, empty]) assert.deepEqual(await client.nextPayloads(1), ['a']);
  assert.deepEqual(await (await connectTracking(server, [['a', 6]])).nextPayloads(1), ['a']);
});

test('a cycle starts after an interval, and spreads its sorted batches over the next', async (t) => {
  const poll = { ...VERSIONED, refresh_interval: '600ms', refresh_batch_size: 2 };
  const { server, backend } = await startPolling(t, { poll });
  const client = await connectTracking(server, []);
  await takesAtLeast(1000, async () => {
    await takesAtLeast(600, async () => {
      await track(client, ['e', 'c', 'a', 'd', 'b'].map((key) => [key, 1]));
      await until(() => backend.calls.length >= 1);
    });
    await until(() => backend.calls.length >= 3);
  });
  assert.deepEqual(backend.polledKeys().slice(0, 3).sort(), [['a', 'b'], ['c', 'd'], ['e']]);
});

test('a poll has static headers only, and the node\'s versions, never a client\'s', async (t) => {
  const backend = await startPollBackend(t, { a: { data: 1, version: 7 } });
  const proxy = backend.proxy('poll', { name: 'own', http_headers: ['Cookie'], http: { static_headers: { 'X-Key': 'k' } } });
  const server = await startServer(t, pollConfig(backend, {
    poll: { ...VERSIONED, proxy_name: 'own' }, proxies: [proxy], channel: { proxy: undefined },
  }));
  const ahead = await connectTracking(server, [['a', 1000], ['b', 1000]], { headers: { Cookie: 'c' } });
  await backend.untilPolled('a');
  const { body, headers } = backend.lastCall;
  assert.deepEqual(body, { channel: POLL, items: [{ key: 'a', version: 7 }, { key: 'b' }] });
  assert.deepEqual([headers['x-key'], headers.cookie, headers['content-type']], ['k', undefined, 'application/json']);

  assert.deepEqual(await nextUpdates(await connectTracking(server, ['a']), 1), [{ key: 'a', data: 1, version: 7 }]);
  await ahead.assertQuiet();
});

/** Answers one poll with each of `answers`, and returns what the client was sent for them. */
async function pushesFor(backend, client, answers) {
  for (const answer of answers) {
    const call = await backend.nextCall();
    typeof answer === 'function' ? answer(call) : call.answer(answer);
  }
  await backend.nextCall();
  await client.sync();
  return client.pushes.splice(0).map(({ pub }) => pub);
}

async function startHeld(t, options, clientOptions) {
  const { server, backend } = await startPolling(t, options);
  backend.hold();
  return { server, backend, client: await connectTracking(server, ['a'], clientOptions) };
}

test('versioned: only a higher version is a change', async (t) => {
  const { backend, client, server } = await startHeld(t, { poll: VERSIONED });
  const pushes = await pushesFor(backend, client, [
    resultOf({ key: 'a', data: 'no version' }, { key: 'other', data: 1, version: 9 }, null),
    resultOf({ key: 'a', data: 5, version: 5 }),
    resultOf({ key: 'a', data: 'other data', version: 5 }),
    resultOf({ key: 'a', version: 5 }),
    resultOf({ key: 'a', data: 4, version: 4 }),
    resultOf(),
    resultOf({ key: 'a', data: null, version: 8 }, { key: 'a', data: 7, version: 7 }),
    resultOf({ key: 'a', version: 9 }),
  ]);
  assert.deepEqual(pushes, [{ key: 'a', data: 5, version: 5 }, { key: 'a', data: null, version: 8 }, { key: 'a', version: 9 }]);
  assert.deepEqual((await scrape(server)).by('result', 'centrifugo_shared_poll_items_count'), { changed: 3, unchanged: 5, polled: 9 });
});

test('versionless: other bytes are a change, unless the item has a version', async (t) => {
  const { backend, client } = await startHeld(t);
  const pushes = await pushesFor(backend, client, [
    resultOf({ key: 'a', data: [1] }),
    { result: { epoch: 'ignored', items: [{ key: 'a', data: [1] }] } },
    verbatim(200, '{"result":{"items":[{"key":"a","data":[ 1 ]}]}}'),
    resultOf({ key: 'a', data: 2, version: 50 }),
    resultOf({ key: 'a', data: 3, version: 50 }),
  ]);
  assert.deepEqual(pushes.map(({ data, version }) => [data, version]), [[[1], 1], [[1], 2], [2, 50]]);
  assert.ok(backend.calls.every(({ text }) => !text.includes('version')));
});

for (const [what, late] of Object.entries({ 'older data': { data: 'old' }, 'a removal': { removed: true } })) {
  test(`versionless: a poll that did not ask for a key cannot undo its value with ${what}`, async (t) => {
    const { backend, client } = await startHeld(t, { poll: NO_CYCLE });
    const slow = await backend.nextCall();
    await track(client, ['b']);
    (await backend.nextCall()).answer(resultOf({ key: 'b', data: 'new' }));
    assert.deepEqual(await client.nextPayloads(1), ['new']);
    slow.answer(resultOf({ key: 'b', ...late }, { key: 'a', data: 'last' }));
    assert.deepEqual(await client.nextPayloads(1), ['last']);
  });
}

test('4 threads: a removed key is reported to its trackers, who stop tracking it', async (t) => {
  const items = { a: { data: 1, version: 5 }, b: { data: 1, version: 1 } };
  const { server, backend } = await startPolling(t, { items, poll: VERSIONED, node: { threads: 4 } });
  const clients = await Promise.all(range(1, 40).map(() => connectTracking(server, ['a', ['b', 1]])));
  for (const client of clients) await client.nextPush();
  backend.items.set('a', { removed: true });
  for (const client of clients) assert.deepEqual(await nextUpdates(client, 1), [{ key: 'a', removed: true }]);
  await untilPolledKeys(server, 1);

  backend.items.set('a', { data: 2, version: 1 });
  await track(clients[0], ['a']);
  assert.deepEqual(await nextUpdates(clients[0], 1), [{ key: 'a', data: 2, version: 1 }]);
  for (const client of clients) await client.assertQuiet();
});

test('an item that is too large or of the wrong format is left out, and the others count', async (t) => {
  const items = { a: { data: [] }, b: { data: { text: 'x'.repeat(100) } }, c: { data: {} } };
  const { server, backend } = await startPolling(t, {
    items, namespace: { publication_data_format: 'json_object' }, channel: { max_publication_size: 100 },
  });
  const client = await connectTracking(server, ['a', 'b', 'c']);
  assert.deepEqual(await client.nextPayloads(1), [{}]);
  await server.logged(/the item \\"a\\" is left out: .*object/);
  await server.logged(/the item \\"b\\" is left out: .*max_publication_size/);
  backend.items.set('a', { data: { fixed: true } });
  assert.deepEqual(await client.nextPayloads(1), [{ fixed: true }]);
});

test('a failed or senseless answer changes nothing, and delivery resumes', async (t) => {
  const transforms = [{ status_code: 403, to_disconnect: { code: 4500 } }];
  const { server, backend, client } = await startHeld(t, {
    poll: VERSIONED, channel: { proxy: { shared_poll_refresh: { http: { status_to_code_transforms: transforms } } } },
  });
  const item = '{"key":"a","data":"bad","version":9}';
  const failures = [
    verbatim(500, `{"result":{"items":[${item}]}}`),
    verbatim(403, ''),
    ...['', 'hello', '[]', 'null', '{"result":[]}', `{"result":{"items":[${item},`, `{"result":{"items":[${item},1]}}`,
      `{"result":{"items":[${item}]},"error":{"code":1000}}`, '{"result":{"items":[{"key":"a","version":-1}]}}',
      `{"result":{"epoch":"${'e'.repeat(1025)}"}}`,
      Buffer.from('{"result":{"items":[{"key":"a","data":"\xff","version":9}]}}', 'latin1'),
    ].map((body) => verbatim(200, body)),
  ];
  const pushes = await pushesFor(backend, client, [...failures, resultOf({ key: 'a', data: 'good', version: 1 })]);
  assert.deepEqual(pushes, [{ key: 'a', data: 'good', version: 1 }]);
  const metrics = await scrape(server);
  assert.equal(series(metrics, 'handler_error_count'), failures.length);
  assert.equal(metrics.sum('centrifugo_proxy_errors'), failures.length - 1, 'all but the one with a bad item');
});

test('a poll that stalls ends at the proxy\'s timeout, and the next cycle asks again', async (t) => {
  const { server, backend, client } = await startHeld(t, {
    items: { a: { data: 1 } }, channel: { proxy: { shared_poll_refresh: { timeout: '200ms' } } },
  });
  await server.logged(/shared poll failed.*shared_poll_refresh/);
  backend.serve();
  assert.deepEqual(await client.nextPayloads(1), [1]);
});

for (const [limit, config] of Object.entries({
  concurrency_limit: { shared_poll: { concurrency_limit: 3 } },
  max_concurrent_calls: { channel: { proxy: { shared_poll_refresh: { max_concurrent_calls: 3 } } } },
})) {
  test(`4 threads: polls of all channels stay within ${limit}, also when their clients leave`, async (t) => {
    const { server, backend } = await startPolling(t, { items: { a: { data: 1 } }, node: { threads: 4 }, ...config });
    async function trackInEach(prefix) {
      const client = await server.connect();
      for (const channel of range(1, 10).map((n) => `poll:${prefix}${n}`)) {
        await client.subscribe(channel, { type: 4 });
        await track(client, ['a'], { channel });
      }
      return client;
    }
    backend.hold();
    const leaver = await trackInEach('a');
    const stalled = await backend.nextCalls(3);
    leaver.destroy();
    await untilMetrics(server, (metrics) => series(metrics, 'num_channels'), 0);
    const client = await trackInEach('b');
    await untilPolledKeys(server, 10);

    backend.serve();
    for (const call of stalled) call.answer({});
    assert.equal(new Set((await client.nextPushes(10)).map(({ channel }) => channel)).size, 10);
    assert.equal(backend.mostAtOnce, 3);
  });
}

test('keys whose answer is too large are asked for in halves', async (t) => {
  const keys = range(10, 41).map(String);
  const items = Object.fromEntries(keys.map((key) => [key, { data: 'x'.repeat(key === '10' ? 2 * MIB : 60_000) }]));
  const { server } = await startPolling(t, { items, poll: NO_CYCLE, channel: { max_publication_size: 100_000 } });
  const client = await connectTracking(server, keys);
  assert.deepEqual((await nextUpdates(client, 31)).map(({ key }) => key).sort(), keys.slice(1));
  await server.logged(/shared poll failed.*max_publication_size/);
});

for (const [encoding, encode] of [['identity', (text) => text], ['gzip', gzipSync]]) {
  test(`${encoding}: answers that together are larger than their share of memory take turns`, async (t) => {
    const { server, backend } = await startPolling(t, { poll: NO_CYCLE, node: { memory_limit: 64 * MIB } });
    const body = encode(JSON.stringify({ ...resultOf({ key: 'a', data: 1 }), padding: 'x'.repeat(3 * MIB) }));
    backend.on('poll', verbatim(200, body, { 'Content-Encoding': encoding }));
    const client = await server.connect();
    const channels = range(1, 4).map((n) => `${POLL}${n}`);
    for (const channel of channels) await client.subscribe(channel, { type: 4 });
    await Promise.all(channels.map((channel) => track(client, [['a', 0]], { channel })));

    await client.until(() => client.pushes.length === channels.length);
    assert.deepEqual(client.pushes.map(({ channel }) => channel).sort(), channels);
  });
}

test('one client\'s long keys, for which the backend answers 413, do not hold up the others', async (t) => {
  const { server, backend } = await startPolling(t, { items: { a: { data: 1 } } });
  backend.on('poll', (call) => (call.text.length > 4000 ? verbatim(413, '') : backend.fromItems)(call));
  const client = await connectTracking(server, ['a']);
  await client.nextPush();
  await connectTracking(server, range(1, 20).map((n) => String(n).padEnd(1000, 'x')));
  await until(() => backend.polledKeys().some((keys) => keys.length === 21));
  backend.items.set('a', { data: 2 });
  assert.deepEqual(await client.nextPayloads(1), [2]);
});

test('4 threads: thousands of keys are tracked, polled in batches and delivered once', async (t) => {
  const keys = range(1, 3000).map(String);
  const items = Object.fromEntries(keys.map((key) => [key, { data: key, version: 1 }]));
  const { server, backend } = await startPolling(t, {
    items, poll: { ...VERSIONED, ...NO_CYCLE, refresh_batch_size: 500 }, node: { threads: 4 }, client: NO_PINGS,
  });
  const clients = await Promise.all(range(1, 3).map(() => connectTracking(server, keys)));
  for (const client of clients) {
    assert.deepEqual((await client.nextPayloads(keys.length)).sort(), [...keys].sort());
    await client.assertQuiet();
    await untrack(client, keys);
  }
  await untilPolledKeys(server, 0);
  assert.ok(backend.polledKeys().every((batch) => batch.length <= 500));
});

test('a channel that is being polled follows a reload, and outlasts its namespace', async (t) => {
  const { server, backend } = await startPolling(t, { poll: { refresh_batch_size: 2 } });
  await connectTracking(server, ['a', 'b']);
  await backend.untilPolled('a');
  await reload(server, (config) => (config.channel.namespaces[0].shared_poll.refresh_batch_size = 1));
  await until(() => backend.polledKeys().at(-1).length === 1);

  assert.ok((await reload(server, (config) => (config.channel.namespaces = []))).ok);
  await backend.untilPolled('b');
});

for (const format of FORMATS) {
  test(`${format}: a delta goes only to a client that holds the previous version whole`, async (t) => {
    const { server, backend } = await startPolling(t, { poll: VERSIONED, namespace: { allowed_delta_types: ['fossil'] } });
    const change = (version, fields) => backend.items.set('a', { data: revision(version), prev_data: revision(version - 1), version, ...fields });
    const request = { delta: 'fossil' };
    let base;
    async function next(client) {
      const [{ data, delta = false, version }] = await nextUpdates(client, 1);
      const bytes = payloadBytes(data, format);
      base = delta ? applyDelta(base, bytes) : bytes;
      return [version, delta, JSON.parse(base)];
    }

    change(1);
    const client = await connectTracking(server, ['a'], { format, request });
    const plain = await connectTracking(server, ['a'], { format });
    assert.deepEqual(await next(client), [1, false, revision(1)]);
    await plain.nextPush();
    change(2);
    assert.deepEqual(await next(client), [2, true, revision(2)]);
    assert.deepEqual(await nextUpdates(plain, 1), [{ key: 'a', data: revision(2), version: 2 }]);

    await track(client, [['a', 2]]);
    change(3);
    assert.deepEqual(await next(client), [3, false, revision(3)], 'after a new track');
    change(4, { prev_data: undefined });
    assert.deepEqual(await next(client), [4, false, revision(4)], 'without prev_data');
    change(5, { data: 5 });
    assert.deepEqual(await next(client), [5, false, 5], 'if the delta is no shorter');
    change(6, { removed: true });
    assert.deepEqual(await nextUpdates(client, 1), [{ key: 'a', removed: true }]);
  });
}

test('the metrics count channels, keys, cycles, calls and items', async (t) => {
  // With two threads, a cycle could find the key removed again before its tracker is known to have gone.
  const { server, backend } = await startPolling(t, { items: { a: { data: 1 }, b: { removed: true } }, node: { threads: 1 } });
  await (await connectTracking(server, ['a', 'b'])).nextPushes(2);
  await backend.untilPolled('a');
  const metrics = await untilPolledKeys(server, 1);
  assert.deepEqual(['num_channels', 'notify_count'].map((name) => series(metrics, name)), [1, 2]);
  assert.deepEqual(['changed', 'removed'].map((result) => series(metrics, 'items_count', { result })), [1, 1]);
  assert.ok(series(metrics, 'items_count', { trigger: 'timer', result: 'unchanged' }) > 0);
  for (const name of ['cycle', 'cycle_work', 'handler', 'sem_wait']) {
    assert.ok(series(metrics, `${name}_duration_seconds_count`) > 0, name);
  }
  assert.ok(metrics.sum('centrifugo_proxy_duration_seconds_count', { type: 'shared_poll_refresh' }) > 0);
});
