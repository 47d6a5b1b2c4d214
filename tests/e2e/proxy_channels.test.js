// The subscribe and publish proxies.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  FORMATS, HISTORY, PROXIED, RECOVERY, THREADS, checkCases, rebuild, revision, signToken,
  startProxied, unixTime, until, verbatim,
} from '../support/js/index.js';

/** Nothing but the backend allows a client anything, unless `options` do. */
function start(t, options = {}, config = {}) {
  const channel = { without_namespace: { ...PROXIED, presence: true, ...options } };
  return startProxied(t, { subscribe: {}, publish: {} }, { channel, ...config });
}

const ANSWERS = {
  result: [{ result: {} }, 'ok'],
  'no result': [{}, 'ok'],
  error: [{ error: { code: 1000, message: 'no' } }, 1000],
  disconnect: [{ disconnect: { code: 4501, reason: 'no' } }, 4501],
  failure: [verbatim(500), 100],
  'bad base64': [{ result: { b64data: '!' } }, 100],
};

for (const format of FORMATS) {
  test(`${format}: the backend hears a subscribe and a publish`, async (t) => {
    const { backend, server } = await start(t);
    backend.on('subscribe', { result: { info: 'seat 1', data: { motd: 'hi' } } }).on('publish', {});
    const ann = await server.connect({ format, claims: { info: 'Ann' } });
    const { client } = ann.connection;

    assert.deepEqual(await ann.subscribe('room', { data: [1] }), { data: { motd: 'hi' } });
    await ann.publish('room', [2]);

    const asked = { client, transport: 'websocket', protocol: format, encoding: 'json' };
    assert.deepEqual(backend.calls.map(({ event, body }) => [event, body]), [
      ['subscribe', { ...asked, user: 'ann', channel: 'room', data: [1] }],
      ['publish', { ...asked, user: 'ann', channel: 'room', data: [2] }],
    ]);
    assert.deepEqual((await ann.nextPush()).pub, {
      data: [2], info: { user: 'ann', client, conn_info: 'Ann', chan_info: 'seat 1' },
    });
  });
}

test('the answer decides a subscribe, whatever the namespace allows', async (t) => {
  const { backend, server } = await start(t, { allow_subscribe_for_client: true });
  await checkCases({
    ...ANSWERS,
    'an end in the past': [{ result: { expire_at: unixTime(-1) } }, 110],
    'a negative end, which is none': [{ result: { expire_at: -1 } }, 'ok'],
  }, async (answer) => {
    backend.on('subscribe', answer);
    return (await server.connect()).outcome('subscribe', { channel: 'room' });
  });
  assert.equal(await server.subscriberCount('room'), 3);
});

test('the answer decides a publish, subscribed or not', async (t) => {
  const { backend, server } = await start(t, { allow_publish_for_client: true });
  const watcher = await server.connect({ claims: { channels: ['room'] } });

  await checkCases(ANSWERS, async (answer) => {
    backend.on('publish', answer);
    const data = backend.calls.length;
    return (await server.connect()).outcome('publish', { channel: 'room', data });
  });

  assert.deepEqual(await watcher.nextPayloads(2), [0, 1]);
  await watcher.assertQuiet();
});

test('what other rules settle does not reach the backend', async (t) => {
  const { backend, server } = await start(t, {
    allow_user_limited_channels: true, publication_data_format: 'json_object',
  });
  const client = await server.connect({ claims: { channels: ['inbox'] } });
  const token = signToken({ sub: 'ann', channel: 'signed' });

  await checkCases({
    'a token': ['subscribe', { channel: 'signed', token }, 'ok'],
    private: ['subscribe', { channel: '$secret' }, 103],
    'limited to the user': ['subscribe', { channel: 'room#ann' }, 'ok'],
    'limited to another': ['subscribe', { channel: 'room#bob' }, 103],
    'already subscribed': ['subscribe', { channel: 'inbox' }, 105],
    unsubscribe: ['unsubscribe', { channel: 'signed' }, 'ok'],
    'an unknown namespace': ['publish', { channel: 'nowhere:a', data: {} }, 102],
    'a payload of the wrong form': ['publish', { channel: 'room', data: 1 }, 107],
  }, (method, request) => client.outcome(method, request));
  await server.result('subscribe', { user: 'ann', channel: 'ordered' });
  await server.publish('ordered', {});

  assert.deepEqual(backend.calls, []);
});

test('the backend is asked in insecure mode too, about the user ""', async (t) => {
  const { backend, server } = await start(t, {}, { client: { insecure: true } });
  backend.on('subscribe', { error: { code: 403 } }).on('publish', { error: { code: 404 } });
  const client = await server.open();
  await client.connect();

  assert.equal(await client.refusal('subscribe', { channel: 'room' }), 403);
  assert.equal(await client.refusal('publish', { channel: 'room', data: 1 }), 404);
  assert.deepEqual(backend.seen('user'), ['', '']);
});

test('a subscription has the features that the backend gives, not those asked for', async (t) => {
  const { backend, server } = await start(t, {
    ...HISTORY, allow_recovery: true, allow_positioning: true, join_leave: true,
    allow_presence_for_client: true,
  });
  const client = await server.connect();
  const request = { positioned: true, recoverable: true, join_leave: true };

  backend.on('subscribe', {});
  assert.deepEqual(await client.subscribe('plain', request), {});
  await client.assertQuiet();

  const on = { value: true };
  backend.on('subscribe', {
    result: { override: { force_recovery: on, force_push_join_leave: on } },
  });
  assert.equal((await client.subscribe('rich')).recoverable, true);
  assert.equal((await client.nextPush()).join.info.user, 'ann');
});

test('without a sub_refresh proxy, an expiry is for the client to refresh', async (t) => {
  const { backend, server } = await start(t);
  backend.on('subscribe', { result: { expire_at: unixTime(3600) } });
  const client = await server.connect();

  const { expires, ttl } = await client.subscribe('room');

  assert.ok(expires && ttl > 3000 && ttl <= 3600);
  const token = signToken({ sub: 'ann', channel: 'room' });
  await client.result('sub_refresh', { channel: 'room', token });
});

test('the backend may replace the payload', async (t) => {
  const { backend, server } = await start(t);
  const client = await server.connect({ claims: { channels: ['room'] } });
  await checkCases({
    neither: [{}, { own: true }],
    data: [{ data: 'json' }, 'json'],
    b64data: [{ b64data: btoa('"base64"') }, 'base64'],
    both: [{ data: 'json', b64data: btoa('"base64"') }, 'json'],
    null: [{ data: null }, null],
  }, async (result) => {
    backend.on('publish', { result });
    await client.publish('room', { own: true });
    return (await client.nextPush()).pub.data;
  });
});

test('the backend has the options of an API publish', async (t) => {
  const { backend, server } = await start(t, HISTORY);
  const client = await server.connect({ claims: { channels: ['room'] } });

  for (const [data, result] of Object.entries({
    tagged: { tags: { kind: 'a' } },
    fleeting: { skip_history: true },
    first: { idempotency_key: 'k' },
    repeat: { idempotency_key: 'k' },
    newer: { version: 5, version_epoch: 'x' },
    older: { version: 4, version_epoch: 'x' },
    anew: { version: 1, version_epoch: 'y' },
  })) {
    backend.on('publish', { result });
    await client.publish('room', data);
  }

  assert.deepEqual(await client.nextPayloads(5), ['tagged', 'fleeting', 'first', 'newer', 'anew']);
  const { publications } = await server.result('history', { channel: 'room', limit: -1 });
  assert.deepEqual(publications.map(({ data }) => data), ['tagged', 'first', 'newer', 'anew']);
  assert.deepEqual(publications[0].tags, { kind: 'a' });
});

for (const [name, options, result] of [
  ['the backend’s delta', {}, { delta: true }],
  ['the namespace’s delta_publish', { delta_publish: true }, {}],
]) {
  test(`${name} makes deltas`, async (t) => {
    const { backend, server } = await start(t, {
      ...RECOVERY, allowed_delta_types: ['fossil'], ...options,
    });
    backend.on('subscribe', {}).on('publish', { result });
    const client = await server.connect();
    await client.subscribe('room', { delta: 'fossil' });

    for (const n of [1, 2]) await client.publish('room', revision(n));

    const publications = (await client.nextPushes(2)).map(({ pub }) => pub);
    assert.equal(publications[1].delta, true);
    assert.deepEqual(rebuild(publications, 'json'), [revision(1), revision(2)]);
  });
}

for (const [label, threads] of THREADS) {
  test(`${label}: what overtakes a subscribe that the backend is deciding`, async (t) => {
    const config = { node: { threads }, client: { concurrency: 4 } };
    const { backend, server } = await start(t, {}, config);
    const subscribeSlowly = async (user) => {
      const client = await server.connect({ user });
      client.send({ id: 100, subscribe: { channel: user } });
      return [client, await backend.nextCall()];
    };
    const assertNobodyIn = async (channel) => {
      await server.untilSubscribers(channel, 0);
      await until(async () => !(await server.result('presence_stats', { channel })).num_clients);
    };

    await t.test('an unsubscribe ends it, and nothing is delivered afterwards', async () => {
      const [client, call] = await subscribeSlowly('ann');
      client.send({ id: 101, rpc: {} }, { id: 102, unsubscribe: { channel: 'ann' } });
      await client.reply(101);
      call.answer({});
      assert.deepEqual(await client.reply(102), { id: 102, unsubscribe: {} });

      await server.publish('ann', 'too late');
      await client.assertQuiet();
      await assertNobodyIn('ann');
    });

    await t.test('a second subscribe is error 105, and there are no duplicates', async () => {
      const [client, call] = await subscribeSlowly('bob');
      assert.equal(await client.refusal('subscribe', { channel: 'bob' }), 105);
      call.answer({});
      await client.reply(100);

      await server.publish('bob', 'once');
      assert.deepEqual(await client.nextPayloads(1), ['once']);
      await client.assertQuiet();
    });

    await t.test('a close leaves no ghost', async () => {
      const [client, call] = await subscribeSlowly('eve');
      client.destroy();
      call.answer({});

      const isGone = async () =>
        Object.keys((await server.result('connections', { user: 'eve' })).connections).length === 0;
      await until(isGone);
      await assertNobodyIn('eve');
    });
  });
}
