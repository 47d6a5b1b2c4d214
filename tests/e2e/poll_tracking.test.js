// Subscribing to a shared poll, and tracking its keys with signatures.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  FORMATS, JOIN_LEAVE, LEEWAY_S, MIB, NO_CYCLE, NO_PINGS, OPEN, POLL, POLL_SECRET, PUBLISHING, VERSIONED,
  checkCases, connectTracking, editConfig, nextUpdates, pollConfig, publishKey, range, reload, runGyre,
  signKeys, startPollBackend, startPolling, startServer, tagIs, takesAtLeast, token, track, trackBatch,
  trackRequest, unixTime, until, untilMetrics, untilPolledKeys, untrack, untrackRequest, wildcards,
} from '../support/js/index.js';

const ITEMS = { a: { data: 'a' }, b: { data: 'b' }, c: { data: 'c' } };
const tracking = (...track) => ({ channel: POLL, type: 1, track });
const keysOf = (updates) => updates.map(({ key }) => key).sort();

test('a subscribe must have the type 4, and is authorised like a stream\'s', async (t) => {
  const backend = await startPollBackend(t);
  const config = pollConfig(backend, { channel: { without_namespace: OPEN }, client: { channel_limit: 2 } });
  const server = await startServer(t, config);
  const client = await connectTracking(server, []);
  await checkCases({
    'as a stream': [{ channel: 'poll:b', type: 0 }, 107],
    'as a map': [{ channel: 'poll:b', type: 1, phase: 2 }, 107],
    'a stream': [{ channel: 'news' }, 108],
    'an unknown namespace': [{ channel: 'nowhere:a' }, 108],
    twice: [{ channel: POLL }, 105],
    'too long a name': [{ channel: `poll:${'x'.repeat(251)}` }, 107],
    'private, without a token': [{ channel: '$poll:a' }, 103],
    'an expired token': [{ channel: '$poll:a', token: token({ channel: '$poll:a', exp: 1 }) }, 109],
    'an expired subscription': [{ channel: '$poll:a', token: token({ channel: '$poll:a', expire_at: 1 }) }, 110],
    'with a token': [{ channel: '$poll:a', token: token({ channel: '$poll:a' }) }, 'ok'],
    'past channel_limit': [{ channel: 'poll:c' }, 106],
  }, (request) => client.outcome('subscribe', { type: 4, ...request }));

  assert.equal((await server.api('subscribe', { user: 'ann', channel: 'poll:d' })).error.code, 107);
  assert.deepEqual(await server.result('channels'), { channels: {} });
  assert.deepEqual(backend.calls, []);
});

test('the result has no recovery, compaction or data, and the client refreshes it', async (t) => {
  const namespace = {
    allow_channel_compaction: true, allowed_delta_types: ['fossil'], sub_refresh_proxy_enabled: true,
  };
  const backend = await startPollBackend(t, ITEMS);
  const channel = { proxy: { sub_refresh: backend.proxy('sub_refresh') } };
  const server = await startServer(t, pollConfig(backend, { namespace, channel }));
  const client = await server.connect();
  const { epoch, ttl, ...result } = await client.subscribe(POLL, {
    type: 4, token: token({ channel: POLL, exp: unixTime(3600), data: 1 }),
    recover: true, recoverable: true, flag: 1, tf: tagIs('team', 'a'), delta: 'fossil',
  });
  assert.deepEqual(result, { type: 4, delta: true, expires: true });
  assert.ok(epoch && ttl > 3000);

  const renewed = token({ channel: POLL, exp: unixTime(7200) });
  assert.ok((await client.result('sub_refresh', { channel: POLL, token: renewed })).ttl > 7000);
  await track(client, ['a']);
  assert.equal((await client.nextPush()).channel, POLL);
});

test('a subscriber has presence, and is sent no join or leave', async (t) => {
  const namespace = { ...JOIN_LEAVE, presence: true };
  const { server } = await startPolling(t, { namespace, items: ITEMS });
  const ann = await connectTracking(server, []);
  const bob = await connectTracking(server, [], { user: 'bob' });
  assert.equal((await server.result('presence_stats', { channel: POLL })).num_users, 2);
  await bob.result('unsubscribe', { channel: POLL });
  await ann.assertQuiet();
  const sent = (metrics) => metrics.by('type', 'centrifugo_node_messages_sent_count');
  await untilMetrics(server, (metrics) => [sent(metrics).join, sent(metrics).leave], [2, 1]);
});

test('a subscriber is listed in the presence maps', async (t) => {
  const config = pollConfig(await startPollBackend(t), { namespace: { map_users_presence_channel_prefix: 'users:' } });
  config.channel.namespaces.push({ name: 'users', subscription_type: 'map_users', map: { mode: 'ephemeral', key_ttl: '1h' } });
  const server = await startServer(t, config);
  await connectTracking(server, []);
  await until(async () => (await server.result('map_read_state', { channel: `users:${POLL}`, key: 'ann' })).entries);
});

test('the subscribe proxy and caps can allow it, and withdrawn caps end it', async (t) => {
  const backend = await startPollBackend(t, ITEMS);
  backend.on('subscribe', ({ body }) => (body.user === 'ann' ? { result: {} } : { error: { code: 103 } }));
  const server = await startServer(t, pollConfig(backend, {
    namespace: { allow_subscribe_for_client: false, subscribe_proxy_enabled: true },
    channel: { proxy: { subscribe: backend.proxy('subscribe') } },
  }));
  await (await connectTracking(server, ['a'])).nextPush();
  assert.equal(await (await server.connect({ user: 'cy' })).outcome('subscribe', { channel: POLL, type: 4 }), 103);

  const bob = await connectTracking(server, ['b'], { user: 'bob', claims: { caps: [wildcards(['sub'], 'poll:*')] } });
  await bob.nextPush();
  await bob.result('refresh', { token: token({ sub: 'bob' }) });
  assert.ok((await bob.nextPush()).unsubscribe);
  await untilPolledKeys(server, 1);
});

test('a server_tags_filter, which no item could be judged by, refuses or ends the subscription', async (t) => {
  const { server, backend } = await startPolling(t, { items: ITEMS });
  const allButSecret = { server_tags_filter: { op: 'not', nodes: [tagIs('level', 'secret')] } };
  const filtered = token({ channel: POLL, ...allButSecret });
  const client = await server.connect();
  assert.equal(await client.outcome('subscribe', { channel: POLL, type: 4, token: filtered }), 108);

  await client.subscribe(POLL, { type: 4, token: token({ channel: POLL }) });
  await track(client, ['a']);
  await client.nextPush();
  await client.result('sub_refresh', { channel: POLL, token: filtered });
  backend.items.set('a', { data: 'secret' });
  assert.equal((await client.nextPush()).unsubscribe.code, 2502);
  await untilPolledKeys(server, 0);
  await client.assertQuiet();
});

for (const format of FORMATS) {
  test(`${format}: a track is refused whole, and causes no poll, unless every batch is signed`, async (t) => {
    const { server, backend } = await startPolling(t, { items: ITEMS, channel: { without_namespace: OPEN } });
    const client = await connectTracking(server, [], { format, channels: ['news'] });
    const { items, signature } = trackBatch(['a', 'b']);
    const signedWith = (text) => tracking({ items, signature: text });
    const [iat, , mac] = signature.split(':');
    await checkCases({
      'not subscribed': [trackRequest(['a'], { channel: 'poll:b' }), 103],
      'a stream': [trackRequest(['a'], { channel: 'news' }), 107],
      'no batch': [tracking(), 107],
      'no item': [tracking(trackBatch([])), 107],
      'another user': [signedWith(signKeys(['a', 'b'], { user: 'bob' })), 103],
      'no user': [signedWith(signKeys(['a', 'b'], { user: '' })), 103],
      'another channel': [signedWith(signKeys(['a', 'b'], { channel: 'poll:b' })), 103],
      'fewer keys': [signedWith(signKeys(['a'])), 103],
      'more keys': [signedWith(signKeys(['a', 'b', 'c'])), 103],
      'another order': [signedWith(signKeys(['b', 'a'])), 103],
      'another secret': [signedWith(signKeys(['a', 'b'], { secret: 'another' })), 103],
      'an empty secret': [signedWith(signKeys(['a', 'b'], { secret: '' })), 103],
      'another expiry': [signedWith(`${iat}:${unixTime(60)}:${mac}`), 103],
      'upper case': [signedWith(signature.toUpperCase()), 103],
      'cut short': [signedWith(signature.slice(0, -1)), 103],
      'no MAC': [signedWith(`${iat}:0:`), 103],
      'no signature': [signedWith(''), 103],
      'one bad batch': [tracking(trackBatch(['c']), { items, signature: 'x' }, trackBatch(['a'])), 103],
      expired: [trackRequest(['a'], { exp: unixTime(-7) }), 109],
      'expired and forged': [trackRequest(['a'], { exp: 1, secret: 'another' }), 103],
      'two keys as one': [tracking({ items: [{ key: 'a\0b' }], signature }), 107],
      'an empty key': [trackRequest(['']), 107],
      'too long a key': [trackRequest(['é'.repeat(512) + 'x']), 107],
      'an empty untrack': [untrackRequest([]), 107],
    }, (request) => client.outcome('sub_refresh', request));

    const longest = 'é'.repeat(512);
    assert.deepEqual(await track(client, [longest], { iat: unixTime(3600) }), {});
    await backend.untilPolled(longest);
    assert.deepEqual([...new Set(backend.polledKeys().flat())], [longest]);
    await client.assertQuiet();
  });
}

test('a JSON null among the batches or the items is refused', async (t) => {
  const client = await connectTracking((await startPolling(t)).server, []);
  const batch = trackBatch(['a']);
  for (const request of [tracking(null), tracking(batch, null), tracking({ ...batch, items: [...batch.items, null] })]) {
    assert.equal(await client.outcome('sub_refresh', request), 107);
  }
});

test('an anonymous client tracks with a signature for the empty user', async (t) => {
  const { server } = await startPolling(t, { items: ITEMS, namespace: { allow_subscribe_for_anonymous: true } });
  assert.deepEqual(await (await connectTracking(server, ['a'], { user: '' })).nextPayloads(1), ['a']);
});

test('max_keys_per_connection counts the distinct keys that a track leaves', async (t) => {
  const { server } = await startPolling(t, { poll: { max_keys_per_connection: 3 } });
  const client = await connectTracking(server, []);
  await client.subscribe('poll:b', { type: 4 });
  await checkCases({
    'too many at first': [trackRequest(['a', 'b', 'c', 'd']), 106],
    'before the signature': [trackRequest(['a', 'b', 'c', 'd'], { secret: 'another' }), 106],
    repeated: [tracking(trackBatch(['a', 'b', 'a']), trackBatch(['b', 'c'])), 'ok'],
    again: [trackRequest(['a', 'b', 'c']), 'ok'],
    'one more': [trackRequest(['d']), 106],
    'for an unknown one': [{ ...trackRequest(['d']), untrack: ['x'] }, 106],
    'two for one': [{ ...trackRequest(['d', 'e']), untrack: ['a', 'a'] }, 106],
    'one for one': [{ ...trackRequest(['d']), untrack: ['a'] }, 'ok'],
    'less its own': [{ ...trackRequest(['b', 'c', 'd', 'e']), untrack: ['e'] }, 'ok'],
    'another channel': [trackRequest(['a', 'b', 'c'], { channel: 'poll:b' }), 'ok'],
  }, (request) => client.outcome('sub_refresh', request));
  await untilPolledKeys(server, 6);
});

test('tracked keys stay within their share of memory, which untracking frees', async (t) => {
  const { server } = await startPolling(t, {
    poll: NO_CYCLE, node: { memory_limit: 64 * MIB }, client: NO_PINGS, websocket: { message_size_limit: 2 * MIB },
  });
  const keys = (prefix) => range(1, 1000).map((n) => [`${prefix}${n}`.padEnd(1000, '.'), 1]);
  const ann = await connectTracking(server, keys('a'));
  await untilPolledKeys(server, 1000); // The keys are added after the reply.
  const bob = await connectTracking(server, []);
  const { error } = await bob.call('sub_refresh', trackRequest(keys('b')));
  assert.deepEqual([error.code, error.temporary], [111, true]);
  await track(ann, keys('a'));

  ann.destroy();
  await untilPolledKeys(server, 0);
  await track(bob, keys('b'));
});

test('a track adds keys, the last of a repeated key counts, and its untrack comes last', async (t) => {
  const items = Object.fromEntries(['a', 'b', 'c', 'd'].map((key) => [key, { data: key, version: 5 }]));
  const { server, backend } = await startPolling(t, { items, poll: VERSIONED });
  const client = await connectTracking(server, [['d', 5]]);
  const batches = [trackBatch([['a', 5], 'b', 'c']), trackBatch(['a', ['b', 5]])];
  await client.result('sub_refresh', { ...tracking(...batches), untrack: ['c'] });
  assert.deepEqual(await nextUpdates(client, 1), [{ key: 'a', data: 'a', version: 5 }]);
  await backend.untilPolled('b');
  await client.assertQuiet();
  assert.deepEqual(backend.polledKeys().at(-1), ['a', 'b', 'd']);

  await track(client, [['d', 4]]);
  assert.deepEqual(await client.nextPayloads(1), ['d']);
  assert.deepEqual(await untrack(client, ['a', 'unknown']), {});
  await untilPolledKeys(server, 2);
});

test('the result has the earliest expiry of its own batches', async (t) => {
  const client = await connectTracking((await startPolling(t)).server, []);
  const resultOf = (...expiries) =>
    client.result('sub_refresh', tracking(...expiries.map((exp) => trackBatch(['a'], { exp }))));
  const { expires, ttl } = await resultOf(unixTime(7200), 0, unixTime(600));
  assert.ok(expires && ttl <= 600 && ttl > 500);
  assert.deepEqual(await resultOf(0), {});
  assert.deepEqual(await resultOf(unixTime()), { expires: true });
  assert.deepEqual(await resultOf(2n ** 63n - 1n), { expires: true, ttl: 2 ** 32 - 1 });
});

test('keys are dropped silently after their signature and the extra delay, unless it is renewed', async (t) => {
  const { server, backend } = await startPolling(t, { items: ITEMS, poll: { track_expired_extra_delay: `${LEEWAY_S}s` } });
  const client = await connectTracking(server, []);
  const exp = unixTime();
  await takesAtLeast((exp + LEEWAY_S) * 1000 - Date.now(), async () => {
    await track(client, ['a', 'b'], { exp });
    await track(client, ['b'], { exp: unixTime(3600) });
    await until(() => backend.polledKeys().flat().includes('a'));
    await until(() => !backend.polledKeys().slice(-5).flat().includes('a'));
  });
  await client.sync();
  assert.ok(client.pushes.splice(0).every(({ pub }) => pub.data));

  for (const key of ['a', 'b']) backend.items.set(key, { data: 'new' });
  await backend.untilPolled('b');
  assert.deepEqual(keysOf(await nextUpdates(client, 1)), ['b']);
  await client.assertQuiet();
});

test('secrets reload, the previous one ends on time, and neither is printed', async (t) => {
  const { server } = await startPolling(t);
  const client = await connectTracking(server, []);
  const NEXT = 'the next shared poll secret of the tests';
  const outcomes = (iat) => Promise.all([POLL_SECRET, NEXT].map((secret) =>
    client.outcome('sub_refresh', trackRequest(['a'], { secret, iat }))));
  assert.deepEqual(await outcomes(), ['ok', 103]);

  const rotate = (validUntil) => reload(server, (config) => Object.assign(config.shared_poll, {
    hmac_secret_key: NEXT, hmac_previous_secret_key: POLL_SECRET, hmac_previous_secret_key_valid_until: validUntil,
  }));
  assert.deepEqual((await rotate(0)).deferred, []);
  assert.deepEqual(await outcomes(), ['ok', 'ok']);
  await rotate(unixTime(600));
  assert.deepEqual(await outcomes(), ['ok', 'ok']);
  assert.deepEqual(await outcomes(unixTime(700)), [103, 'ok']);
  await rotate(unixTime(-LEEWAY_S));
  assert.deepEqual(await outcomes(unixTime(-600)), [103, 'ok']);

  const env = { GYRE_SHARED_POLL_HMAC_SECRET_KEY: NEXT, GYRE_SHARED_POLL_HMAC_PREVIOUS_SECRET_KEY: POLL_SECRET };
  const printed = await runGyre(['defaultenv'], { env });
  assert.match(printed.stdout, /SHARED_POLL_HMAC_PREVIOUS_SECRET_KEY=/);
  assert.doesNotMatch(printed.stdout + printed.stderr + server.process.stderr, /shared poll secret/);

  editConfig(server, (config) => (config.channel.namespaces[0].shared_poll.mode = 'versioned'));
  assert.match((await reload(server)).problems.join(), /shared_poll.mode: cannot change/);
});

test('nothing that a batch holds back follows the reply to an untrack', async (t) => {
  const { server, backend } = await startPolling(t, { items: ITEMS, namespace: { batch_max_delay: '1h' } });
  const client = await connectTracking(server, ['a']);
  await backend.untilPolled('a');
  await client.assertQuiet();
  await untrack(client, ['a']);
  assert.equal(client.received.at(-2).push.pub.key, 'a');
});

for (const [method, request] of [['sub_refresh', untrackRequest], ['unsubscribe', () => ({ channel: POLL })]]) {
  test(`4 threads: with client.concurrency, a track and then ${method} take effect in order`, async (t) => {
    const { server, backend } = await startPolling(t, {
      poll: PUBLISHING, node: { threads: 4 }, client: { ...NO_PINGS, concurrency: 8 },
    });
    const keys = range(1, 200).map(String);
    let version = 0;
    backend.on('poll', ({ body }) => ({ result: { items: body.items.map(({ key }) => ({ key, data: 1, version: ++version })) } }));
    const witness = await connectTracking(server, ['1']);

    const clients = await server.connectMany(8, { user: 'ann' });
    await Promise.all(clients.map(async (client) => {
      client.send({ id: 10, subscribe: { channel: POLL, type: 4 } }, { id: 11, sub_refresh: trackRequest(keys) },
        { id: 12, [method]: request(keys) });
      await client.reply(12);
    }));
    await untilPolledKeys(server, 1);
    await publishKey(server, '1', 1e9);
    await witness.until(() => witness.pushes.at(-1)?.pub.version === 1e9);

    for (const client of clients) {
      await client.sync();
      const [, ...rest] = client.received.slice(0, -1);
      assert.deepEqual([rest[0].id, rest[1], rest.at(-1).id], [10, { id: 11, sub_refresh: {} }, 12]);
    }
  });
}

test('4 threads: subscriptions that end in the middle of large tracks leave nothing behind', async (t) => {
  const { server } = await startPolling(t, {
    poll: PUBLISHING, node: { threads: 4 }, client: NO_PINGS,
  });
  const request = trackRequest(range(1, 2000).map(String));
  await Promise.all(range(1, 8).map(async (n) => {
    const client = await connectTracking(server, []);
    const tracked = client.outcome('sub_refresh', request);
    if (n % 2 === 0) client.destroy();
    else await server.result('unsubscribe', { user: 'ann', client: client.connection.client, channel: POLL });
    assert.ok(['ok', 103, 1006].includes(await tracked));
  }));
  const left = (metrics) => ['keys', 'channels'].map((name) => metrics.sum(`centrifugo_shared_poll_num_${name}`));
  await untilMetrics(server, left, [0, 0]);
});

test('track and untrack have rate limits of their own', async (t) => {
  const once = { enabled: true, buckets: [{ interval: '1h', rate: 1 }] };
  const rate_limit = { client_command: { enabled: true, track: once, untrack: once } };
  const client = await connectTracking((await startPolling(t, { client: { rate_limit } })).server, ['a']);
  await untrack(client, ['a']);
  assert.equal(await client.outcome('sub_refresh', trackRequest(['a'])), 111);
  assert.equal(await client.outcome('sub_refresh', untrackRequest(['a'])), 111);
});
