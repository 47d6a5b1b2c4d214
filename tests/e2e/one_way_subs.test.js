// The channels that a one-way client asks for: it gets each of them, or it is told.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  ALL_TRANSPORTS, LEEWAY_S, ONE_WAY, OneWayClient, PATIENT, checkCases, openChannels, range,
  startBackend, startServer, token, unixTime,
} from '../support/js/index.js';
import { insufficient, startRedis } from '../support/js/redis/index.js';

const refused = (channel, reason = 'permission denied') => ({ channel, unsubscribe: { code: 2000, reason } });
const loggedFor = async (server, channel) =>
  (await server.logged((entry) => entry.message === 'command refused' && entry.channel === channel)).reason;

async function start(t, client) {
  const backend = await startBackend(t);
  const channel = {
    ...openChannels({}, { closed: { allow_subscribe_for_client: false }, ask: { subscribe_proxy_enabled: true } }),
    proxy: { subscribe: backend.proxy('subscribe') },
  };
  const server = await startServer(t, { ...ALL_TRANSPORTS, channel, client: client?.(backend) ?? {} });
  return { server, backend };
}

for (const transport of ONE_WAY) {
  test(`${transport}: each channel is granted or refused as in a subscribe, and the log says why`, async (t) => {
    const { server, backend } = await start(t);
    backend.on('subscribe', ({ body }) =>
      body.channel === 'ask:yes' ? { result: { data: body.data } } : { error: { code: 403, message: 'not yours' } });
    await server.result('revoke_token', { uid: 'stolen' });

    const client = await OneWayClient.connect(server, transport, {
      subs: {
        news: {},
        'ask:no': {},
        'ask:yes': { data: 'echo' },
        'closed:bare': {},
        'closed:forged': { token: token({ channel: 'closed:forged' }, { secret: 'another' }) },
        'closed:revoked': { token: token({ channel: 'closed:revoked', jti: 'stolen' }) },
        'closed:signed': { token: token({ channel: 'closed:signed', data: 'welcome' }) },
        żółć: {},
      },
    });
    const channels = ['ask:no', 'ask:yes', 'closed:bare', 'closed:forged', 'closed:revoked', 'closed:signed'];
    for (const channel of channels) await server.publish(channel, 1);

    assert.deepEqual(client.connection.subs, {
      news: {}, 'ask:yes': { data: 'echo' }, 'closed:signed': { data: 'welcome' },
    });
    assert.deepEqual(await client.nextPushes(7), [
      refused('ask:no', 'not yours'),
      refused('closed:bare'),
      refused('closed:forged'),
      refused('closed:revoked'),
      refused('żółć', 'bad request'),
      { channel: 'ask:yes', pub: { data: 1 } },
      { channel: 'closed:signed', pub: { data: 1 } },
    ]);
    assert.match(await loggedFor(server, 'ask:no'), /channel\.proxy\.subscribe: it refused/);
    assert.match(await loggedFor(server, 'closed:bare'), /no subscription token/);
    assert.match(await loggedFor(server, 'closed:forged'), /signature/);
    assert.match(await loggedFor(server, 'closed:revoked'), /revoke_token/);
  });

  test(`${transport}: any other failure of a channel fails the connect`, async (t) => {
    const { server, backend } = await start(t, () => ({
      channel_limit: 3,
      rate_limit: { client_command: { enabled: true, subscribe: { enabled: true, buckets: [{ rate: 1, interval: '1h' }] } } },
    }));
    backend.on('subscribe', ({ body }) => body.data);

    await checkCases({
      'an expired token': [{ $a: { token: token({ channel: '$a', exp: unixTime(-60) }) } }, [3006]],
      "another channel's token": [{ $a: { token: token({ channel: '$b' }) } }, [3500]],
      'a backend that fails': [{ 'ask:a': { data: 'no object' } }, [3004]],
      'a backend that disconnects': [{ 'ask:a': { data: { disconnect: { code: 4500, reason: 'no' } } } }, [4500]],
      'the rate limit': [{ 'ask:a': { data: {} }, 'ask:b': { data: {} } }, [3013]],
      'more than channel_limit': [{ 'ask:a': {}, 'ask:b': {}, $c: {} }, [3505]],
    }, async (subs) => {
      const client = await OneWayClient.open(server, transport, { token: token(), subs: { news: {}, ...subs } });
      return (await client.rest()).map((push) => push.disconnect.code);
    });
    assert.equal(await server.subscriberCount('news'), 0);
  });
}

test('the subscribe proxy is asked about all channels at once', async (t) => {
  const { server, backend } = await start(t);
  const subs = Object.fromEntries(range(1, 100).map((n) => [`ask:${n}`, {}]));

  const connecting = OneWayClient.connect(server, 'uni_http_stream', { subs });
  for (const call of await backend.nextCalls(100)) call.answer({ result: {} });

  assert.deepEqual((await connecting).connection.subs, subs);
});

test('a subscription token that runs out, or is revoked, ends what it granted', async (t) => {
  const { server } = await start(t, () => ({ expired_sub_close_delay: '1ms', presence_update_interval: '50ms' }));
  const connect = (claims) =>
    OneWayClient.connect(server, 'uni_sse', { subs: { $a: { token: token({ channel: '$a', ...claims }) } } });
  const [revoked, expiring] = [await connect({ jti: 'stolen' }), await connect({ exp: unixTime(LEEWAY_S) })];

  await server.result('revoke_token', { uid: 'stolen' });

  assert.deepEqual(await revoked.nextPush(), refused('$a', 'server unsubscribe'));
  assert.equal((await expiring.nextPush()).disconnect.code, 3006);
});

test('after a gap, a plain subscriber of any kind is told, and so is the log', async (t) => {
  const redis = await startRedis(t);
  const server = await startServer(t, { ...ALL_TRANSPORTS, engine: redis.engine(PATIENT), channel: openChannels() });
  const oneWay = await Promise.all(ONE_WAY.map((name) => OneWayClient.connect(server, name, { subs: { news: {} } })));
  const serverSide = await server.connect({ claims: { channels: ['news'] } });
  const clientSide = await server.connect({ channels: ['news'] });

  await redis.server.call('CLIENT', 'KILL', 'TYPE', 'pubsub');

  for (const client of oneWay) {
    assert.deepEqual(await client.rest(), [{ disconnect: { code: 3010, reason: 'insufficient state' } }]);
  }
  assert.equal(await serverSide.closed(), 3010);
  assert.deepEqual(await clientSide.nextPush(), insufficient('news'));
  assert.match((await server.logged(({ code }) => code === 3010)).reason, /"news" may have missed/);
  assert.equal((await server.logged(({ code }) => code === 2500)).channel, 'news');
});

test('a channel that the connect proxy does not name is refused', async (t) => {
  const { server, backend } = await start(t, (own) => ({ proxy: { connect: own.proxy('connect', { enabled: true }) } }));
  backend.on('connect', { result: { user: 'ann', channels: ['named'] } });

  const client = await OneWayClient.open(server, 'uni_sse', { subs: { named: {}, other: {} } });

  assert.deepEqual((await client.nextPush()).connect.subs, { named: {} });
  assert.deepEqual(await client.nextPush(), refused('other'));
  assert.match(await loggedFor(server, 'other'), /connect proxy/);
});

test("a token's channels that its subs replace are refused", async (t) => {
  const { server } = await start(t);

  const client = await OneWayClient.connect(server, 'uni_sse', { claims: { channels: ['a', 'b'], subs: { b: {} } } });

  assert.deepEqual([client.connection.subs, await client.nextPush()], [{ b: {} }, refused('a')]);
  assert.match(await loggedFor(server, 'a'), /"channels".*subs/);
});

test('a user who is named by a header gets its channels too', async (t) => {
  const { server } = await start(t, () => ({
    user_id_http_header: 'X-User', subscribe_to_user_personal_channel: { enabled: true },
  }));

  const client = await OneWayClient.open(server, 'uni_websocket', { subs: { news: {}, $a: {} } }, {
    headers: { 'X-User': 'bob' },
  });

  assert.deepEqual((await client.nextPush()).connect.subs, { '#bob': {}, news: {} });
  assert.deepEqual(await client.nextPush(), refused('$a'));
});

test('a two-way client is left to its subscribe command, and the log says so', async (t) => {
  const { server, backend } = await start(t);
  const client = await server.open();
  const subs = { 'closed:a': { token: token({ channel: 'closed:a' }) }, 'ask:a': {} };

  assert.equal((await client.connect({ token: token(), subs })).subs, undefined);

  await client.assertQuiet();
  assert.deepEqual(backend.calls, []);
  assert.match(await loggedFor(server, 'closed:a'), /token in a subscribe command/);
  assert.match(await loggedFor(server, 'ask:a'), /subscribe proxy.*subscribe command/);
});
