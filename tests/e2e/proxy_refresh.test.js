// The refresh and sub_refresh proxies. Every test waits for an expiry, so they run side by side.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import {
  LEEWAY_S, checkCases, signToken, startProxied, unixTime, until, verbatim,
} from '../support/js/index.js';

const EXPIRED = { code: 2501, reason: 'subscription expired' };
const soon = () => unixTime(LEEWAY_S);
const later = { result: { expire_at: unixTime(3600), info: 'renewed' } };

function start(t, threads = 2) {
  const options = {
    include_connection_meta: true,
    emulated_headers: ['X-Device'],
    http: { status_to_code_transforms: [{ status_code: 403, to_error: { code: 403, message: 'no' } }] },
  };
  return startProxied(t, { connect: {}, refresh: options, subscribe: {}, sub_refresh: options }, {
    node: { threads },
    client: {
      expired_close_delay: '1h',
      expired_sub_close_delay: '1s',
      presence_update_interval: '100ms',
    },
    channel: {
      without_namespace: {
        subscribe_proxy_enabled: true,
        sub_refresh_proxy_enabled: true,
        allow_publish_for_client: true,
      },
    },
  });
}

/** checkCases() for rows that all run at once, and whose `run` is given the name first. */
function checkTogether(cases, run) {
  const started = Object.entries(cases).map(([name, [answer, expected]]) =>
    [name, [run(name, answer).catch((error) => `threw: ${error.message}`), expected]]);
  return checkCases(Object.fromEntries(started), (outcome) => outcome);
}

/** The info that the client's publications in `channel` now carry. */
async function infoIn(client, channel) {
  await client.publish(channel, 'probe');
  return client.received.findLast(({ push }) => push?.pub).push.pub.info;
}

const failed = (server, pattern) =>
  server.log.some(({ message, reason }) => message === 'refresh failed' && pattern.test(reason));

const answerAsIn = (cases, field) => (call) => {
  const [answer] = cases[call.body[field]];
  return typeof answer === 'function' ? answer(call) : answer;
};

describe('at the expiry', { concurrency: true }, () => {
  test('4 threads: the answer decides about a connection', async (t) => {
    const { backend, server } = await start(t, 4);
    const cases = {
      later: [later, 'stays'],
      'later, beside nulls': [{ ...later, error: null, disconnect: null }, 'stays'],
      'later, with a refusal': [{ ...later, error: { code: 1 } }, 3005],
      'another protocol': [{ success: false }, 3004],
      'a login page': [verbatim(200, '<html>'), 3004],
      'a redirect': [verbatim(302, '', { Location: '/login' }), 3004],
      unauthorized: [verbatim(401), 3004],
      'no such user': [verbatim(404), 3004],
      'too long an answer': [verbatim(200, '', { 'Content-Length': 1 << 30 }), 3004],
      'a restriction': [{ result: { ...later.result, server_tags_filter: { key: 'a', cmp: 'ex' } } }, 3004],
      failure: [verbatim(500), 'stays'],
      expired: [{ result: { ...later.result, expired: true } }, 3005],
      'no time': [{ result: {} }, 3005],
      'a time in the past': [{ result: { expire_at: unixTime(-1) } }, 3005],
      'no result': [{}, 3005],
      disconnect: [{ disconnect: { code: 4501 } }, 3005],
      'a status with a transform': [verbatim(403), 3005],
      'bad base64': [{ result: { ...later.result, b64info: '!' } }, 3004],
    };
    backend.on('refresh', answerAsIn(cases, 'user'));
    const immortal = await server.connect({ user: 'immortal' });

    await checkTogether(cases, async (user) => {
      const client = await server.connect({ user, claims: { exp: soon(), channels: [user] } });
      if (cases[user][1] !== 'stays') return client.closed();
      await until(async () => user === 'failure'
        ? failed(server, /status 500/)
        : (await infoIn(client, user)).conn_info === 'renewed');
      await client.sync();
      return 'stays';
    });

    assert.deepEqual(backend.seen('user').sort(), Object.keys(cases).sort());
    await until(() => failed(server, /\{"success":false\}/));
    await immortal.assertQuiet();
  });

  test('a call that cannot be sent is no outage, and extends nothing', async (t) => {
    const { backend, server } = await start(t);
    backend.on('connect', ({ response }) =>
      void response.end(Buffer.from(`{"result":{"user":"bob","expire_at":${soon()},"meta":"\xe9"}}`, 'latin1')));
    const [withHeader, withMeta] = [await server.open(), await server.open()];

    await withHeader.connect({ token: signToken({ sub: 'eve', exp: soon() }), headers: { 'X-Device': 'a\nb' } });
    await withMeta.connect();

    assert.deepEqual([await withHeader.closed(), await withMeta.closed()], [3004, 3004]);
  });

  test('a connection is asked about each time, with the latest meta, and told nothing', async (t) => {
    const { backend, server } = await start(t);
    let expiry;
    backend.on('connect', () => ({ result: { user: 'ann', expire_at: (expiry = soon()), meta: 1 } }));
    const client = await server.open();
    const connection = await client.connect();

    const first = await backend.nextCall();
    assert.ok(Date.now() / 1000 >= expiry - 0.1, 'asked before the expiry');
    first.answer({ result: { expire_at: soon(), meta: 2 } });
    const second = await backend.nextCall();

    const asked = {
      client: connection.client, transport: 'websocket', protocol: 'json', encoding: 'json',
      user: 'ann',
    };
    assert.deepEqual([first.body, second.body], [{ ...asked, meta: 1 }, { ...asked, meta: 2 }]);
    await client.assertQuiet();
  });

  test('4 threads: the answer decides about a subscription', async (t) => {
    const { backend, server } = await start(t, 4);
    const cases = {
      later: [later, 'stays'],
      'later, beside nulls': [{ ...later, error: null, disconnect: null }, 'stays'],
      'later, with a refusal': [{ ...later, error: { code: 1 } }, EXPIRED],
      'another protocol': [{ success: false }, EXPIRED],
      'a login page': [verbatim(200, '<html>'), EXPIRED],
      'a redirect': [verbatim(302, '', { Location: '/login' }), EXPIRED],
      unauthorized: [verbatim(401), EXPIRED],
      'no such channel': [verbatim(404), EXPIRED],
      'a malformed filter': [{ result: { ...later.result, server_tags_filter: { cmp: 'like' } } }, EXPIRED],
      'no time': [{ result: { info: 'renewed' } }, 'stays'],
      failure: [verbatim(500), 'stays'],
      expired: [{ result: { ...later.result, expired: true } }, EXPIRED],
      'a time in the past': [{ result: { expire_at: unixTime(-5) } }, EXPIRED],
      'no result': [{}, EXPIRED],
      'a status with a transform': [verbatim(403), EXPIRED],
      'bad base64': [{ result: { ...later.result, b64info: '!' } }, EXPIRED],
    };
    backend.on('subscribe', () => ({ result: { expire_at: soon() } }));
    backend.on('sub_refresh', answerAsIn(cases, 'channel'));

    await checkTogether(cases, async (channel) => {
      const client = await server.connect({ channels: [channel] });
      if (cases[channel][1] !== 'stays') return (await client.nextPush()).unsubscribe;
      await until(async () => channel === 'failure'
        ? failed(server, /status 500/)
        : (await infoIn(client, channel)).chan_info === 'renewed');
      await client.sync();
      return (await server.subscriberCount(channel)) === 1 && 'stays';
    });

    await until(() => failed(server, /server_tags_filter/));
    const asked = backend.calls.filter(({ event }) => event === 'sub_refresh');
    assert.deepEqual(asked.map(({ body }) => body.channel).sort(), Object.keys(cases).sort());
  });

  test('a subscription of the server’s is asked about, and ends with 3006', async (t) => {
    const { backend, server } = await start(t);
    const client = await server.connect({ claims: { meta: { plan: 'gold' } } });
    const expiry = soon();
    await server.result('subscribe', { user: 'ann', channel: 'room', expire_at: expiry });

    const call = await backend.nextCall();
    assert.ok(unixTime() > expiry + 1, 'asked before expired_sub_close_delay was over');
    call.answer({ result: { expired: true } });

    assert.deepEqual(call.body, {
      client: client.connection.client, transport: 'websocket', protocol: 'json', encoding: 'json',
      user: 'ann', meta: { plan: 'gold' }, channel: 'room',
    });
    assert.equal(await client.closed(), 3006);
  });

  test('a late answer leaves a new subscription alone', async (t) => {
    const { backend, server } = await start(t);
    const client = await server.connect();
    const subscribe = (channel, exp) =>
      client.subscribe(channel, { token: signToken({ sub: 'ann', channel, exp }) });
    await subscribe('room', soon());
    await subscribe('witness', soon());
    const calls = await backend.nextCalls(2);
    const about = (channel) => calls.find(({ body }) => body.channel === channel);

    await client.result('unsubscribe', { channel: 'room' });
    await subscribe('room');
    for (const channel of ['room', 'witness']) about(channel).answer({ result: { expired: true } });

    assert.deepEqual(await client.nextPush(), { channel: 'witness', unsubscribe: EXPIRED });
    await server.publish('room', 'still here');
    assert.deepEqual(await client.nextPayloads(1), ['still here']);
    await client.assertQuiet();
  });
});

test('a client is not told of an expiry, and may not refresh', async (t) => {
  const { server } = await start(t);
  const exp = unixTime(3600);
  const token = signToken({ sub: 'ann', channel: 'room', exp });

  const client = await server.connect({ claims: { exp } });
  assert.deepEqual([client.connection.expires, client.connection.ttl], [undefined, undefined]);
  assert.deepEqual(await client.subscribe('room', { token }), {});

  assert.equal(await client.outcome('sub_refresh', { channel: 'room', token }), 3501);
  const other = await server.connect({ claims: { exp } });
  assert.equal(await other.outcome('refresh', { token: signToken({ sub: 'ann', exp }) }), 3501);
});
