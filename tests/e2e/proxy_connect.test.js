// The connect proxy: the backend says who a client without a token is.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  ALL_TRANSPORTS, CALL_FAILED, EMULATED, FORMATS, ONE_WAY, OneWayClient, RECOVERY, checkCases,
  openChannels, signToken, startProxied, unixTime, verbatim,
} from '../support/js/index.js';
import { SdkClient } from '../support/js/sdk.js';

const ANN = { result: { user: 'ann' } };

async function start(t, client = {}) {
  const { backend, server } = await startProxied(t, { connect: {} }, {
    ...ALL_TRANSPORTS,
    client,
    channel: openChannels({ presence: true }, {
      cache: { ...RECOVERY, force_recovery_mode: 'cache' },
    }),
  });
  /** A client whose connect the backend has answered with `result`. */
  const admit = async (result, request, options) => {
    backend.on('connect', { result });
    const admitted = await server.open(options);
    await admitted.connect(request);
    return admitted;
  };
  return { backend, server, admit };
}

const presenceOf = async (server, channel) =>
  Object.values((await server.result('presence', { channel })).presence);

for (const format of FORMATS) {
  test(`${format}: the backend hears the command, and its result is the connection`, async (t) => {
    const { backend, server, admit } = await start(t);

    const { connection } = await admit(
      { user: 'ann', info: { age: 7 }, data: ['welcome'], channels: ['news'] },
      { name: 'app', version: '1.2', data: { a: 1 }, subs: { news: {}, more: {} } },
      { format },
    );

    const { client } = connection;
    const { channels, ...body } = backend.lastCall.body;
    assert.deepEqual(body, {
      client, transport: 'websocket', protocol: format, encoding: 'json',
      name: 'app', version: '1.2', data: { a: 1 },
    });
    assert.deepEqual(channels.sort(), ['more', 'news']);
    assert.deepEqual(connection.data, ['welcome']);
    assert.deepEqual(Object.keys(connection.subs), ['news'], 'asking for a channel is not enough');
    assert.deepEqual(await presenceOf(server, 'news'), [
      { user: 'ann', client, conn_info: { age: 7 } },
    ]);
  });
}

test('every transport asks, by its name, and empty fields are left out', async (t) => {
  const { backend, server } = await start(t);
  backend.on('connect', ANN);
  const assertAsked = ({ client }, transport, protocol) =>
    assert.deepEqual(Object.entries(backend.lastCall.body), Object.entries({
      client, transport, protocol, encoding: 'json',
    }));

  for (const [transport, format] of EMULATED) {
    const client = await server.open({ transport, format });
    assertAsked(await client.connect({}), transport, format);
  }
  for (const transport of ONE_WAY) {
    const client = await OneWayClient.open(server, transport, {});
    assertAsked((await client.nextPush()).connect, transport, 'json');
  }
});

test('a token, good or bad, is never the backend’s business', async (t) => {
  const { backend, server } = await start(t);
  backend.on('connect', ANN);

  await server.connect();
  const forged = signToken({ sub: 'ann' }, { secret: 'another secret' });
  assert.equal(await (await server.open()).outcome('connect', { token: forged }), 3500);

  assert.deepEqual(backend.calls, []);
});

test('the answer decides', async (t) => {
  const { backend, server } = await start(t, { disallow_anonymous_connection_tokens: true });
  await checkCases({
    'a user': [ANN, 'ok'],
    anonymous: [{ result: {} }, 'ok'],
    'no result': [{}, 3501],
    error: [{ error: { code: 1000, message: 'no' } }, 1000],
    disconnect: [{ disconnect: { code: 4501, reason: 'no' } }, 4501],
    failure: [verbatim(500), 100],
    'a numeric user': [{ result: { user: 7 } }, 100],
    'an end in the past': [{ result: { user: 'ann', expire_at: unixTime(-5) } }, 110],
    'an unknown namespace': [{ result: { channels: ['nowhere:a'] } }, 102],
    'an unknown namespace in subs': [{ result: { subs: { 'nowhere:a': {} } } }, 102],
    'a channel with no name': [{ result: { channels: [''] } }, 'ok'],
    'bad base64': [{ result: { b64info: '!' } }, 100],
    'bad base64 in subs': [{ result: { subs: { news: { b64data: '!' } } } }, 100],
    'fields that Gyre lacks': [{ result: { labels: { a: 'b' } } }, 'ok'],
  }, async (answer) => {
    backend.on('connect', answer);
    return (await server.open()).outcome('connect', {});
  });
});

for (const [option, value, user] of [
  ['allow_anonymous_connect_without_token', true, ''],
  ['insecure', true, ''],
  ['user_id_http_header', 'X-User', 'bob'],
]) {
  test(`with ${option} the backend is asked first, and no result falls back`, async (t) => {
    const { backend, server } = await start(t, { [option]: value });
    await checkCases({
      'a result': [ANN, 'ann'],
      'no result': [{}, user],
      failure: [verbatim(500), 100],
    }, async (answer) => {
      backend.on('connect', answer);
      const client = await server.open({ headers: { 'X-User': 'bob' } });
      const { connect, error } = await client.call('connect');
      if (error) return error.code;
      await server.result('subscribe', { user: answer.result?.user ?? user, channel: 'news' });
      const members = await presenceOf(server, 'news');
      return members.find((member) => member.client === connect.client).user;
    });
  });
}

test('channels and subs are merged, and the personal channel is added', async (t) => {
  const { server, admit } = await start(t, {
    subscribe_to_user_personal_channel: { enabled: true },
  });

  const client = await admit({
    user: 'ann',
    channels: ['listed', 'both'],
    subs: {
      both: { info: 'lost', b64info: btoa('"seat 1"'), data: 'hello' },
      hidden: { override: { presence: { value: false } } },
    },
  });

  const { subs } = client.connection;
  assert.deepEqual(Object.keys(subs).sort(), ['#ann', 'both', 'hidden', 'listed']);
  assert.deepEqual(subs.both, { data: 'hello' });
  assert.equal((await presenceOf(server, 'both'))[0].chan_info, 'seat 1');
  assert.deepEqual(await presenceOf(server, 'hidden'), []);
  await server.publish('listed', 1);
  assert.deepEqual(await client.nextPayloads(1), [1]);
});

test('cache_recover brings the latest publication at once', async (t) => {
  const { server, admit } = await start(t);
  await server.publishAll('cache:a', ['old', 'latest']);
  const received = async (sub) =>
    (await admit({ subs: { 'cache:a': sub } })).connection.subs['cache:a'].publications;

  assert.equal(await received({}), undefined);
  assert.deepEqual((await received({ cache_recover: true })).map(({ data }) => data), ['latest']);
});

test('without a refresh proxy, an expiry is for the client to refresh', async (t) => {
  const { admit } = await start(t);

  const client = await admit({ user: 'ann', expire_at: unixTime(3600) });

  assert.equal(client.connection.expires, true);
  assert.ok(client.connection.ttl > 3000 && client.connection.ttl <= 3600);
  await client.result('refresh', { token: signToken({ sub: 'ann', exp: unixTime(7200) }) });
});

test('a one-way client hears a refusal as a disconnect', async (t) => {
  const { backend, server } = await start(t, {
    connect_code_to_unidirectional_disconnect: {
      enabled: true,
      transforms: [{ code: 1000, to: { code: 4600, reason: 'pay first' } }],
    },
  });
  await checkCases({
    disconnect: [{ disconnect: { code: 4501, reason: 'no' } }, 4501],
    'an error with a transform': [{ error: { code: 1000, message: 'no' } }, 4600],
    'a built-in error in its own words': [{ error: { code: 103, message: 'no' } }, 3507],
    failure: [verbatim(500), 3004],
  }, async (answer) => {
    backend.on('connect', answer);
    const client = await OneWayClient.open(server, 'uni_sse', {});
    return (await client.rest()).at(-1).disconnect.code;
  });
});

test('the SDK tries again after a failure', async (t) => {
  const { backend, server } = await start(t);
  backend.on('connect', (call) => (backend.calls.length < 3 ? verbatim(503)(call) : ANN));

  const client = await SdkClient.connect(server, { token: '' });

  assert.deepEqual(client.events.error.map(({ error }) => error), [CALL_FAILED, CALL_FAILED]);
});
