// The plain form of uni_sse: its request, its events, its gaps and its end.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  ENGINES, EventStream, HISTORY, JOIN_LEAVE, PATIENT, RECOVERY, checkCases, edKey, jwkOf, keepRepeating,
  openChannels, range, signToken, startBackend, startProxied, startServer, token, unixTime, verbatim, wildcards,
} from '../support/js/index.js';
import { publishOnceAble, startRedis, untilDelivered } from '../support/js/redis/index.js';

const CLOSED = { allow_subscribe_for_client: false };
const CHANNELS = openChannels({ ...RECOVERY, history_size: 10_000 }, {
  short: { ...RECOVERY, history_size: 3 },
  live: {},
  kept: HISTORY,
  allowed: { ...HISTORY, allow_recovery: true },
  readable: { allow_history_for_subscriber: true },
  positioned: { ...HISTORY, force_positioning: true },
  room: JOIN_LEAVE,
  wild: { allow_wildcards: true },
  closed: { ...RECOVERY, ...CLOSED },
  me: { presence: true, allow_user_limited_channels: true },
});
const FINAL = { tags: { $final: '' } };

const start = (t, config) => startServer(t, { uni_sse: { enabled: true }, channel: CHANNELS, ...config });

/** A stream of ann's whose `connect` event has been taken. */
async function open(server, query, options) {
  const stream = await EventStream.open(server, { token: token(), ...query }, options);
  await stream.next('connect');
  return stream;
}

/** Each of the next `count` events as its payload, or as `gap CHANNEL`, or as its type. */
async function summary(stream, count) {
  const all = [];
  while (all.length < count) {
    const { type, data } = await stream.next();
    const parsed = JSON.parse(data);
    all.push({ message: parsed, gap: `gap ${parsed.channel}` }[type] ?? type);
  }
  return all;
}

/** Requires that the response has ended, and that a reconnect gets `status`. */
async function assertEnded(server, stream, query, status = 204) {
  assert.deepEqual([await stream.ended(), stream.events], [true, []]);
  const again = await EventStream.open(server, query, { lastId: stream.lastId });
  assert.equal(again.status, status);
}

test('an event has the bare payload, and a tag names it without forging a field', async (t) => {
  const server = await start(t);
  const stream = await open(server, { channel: 'a' });
  const bytes = (text, encoding) => ({ b64data: Buffer.from(text, encoding).toString('base64') });

  await checkCases({
    'an object': [{ data: { text: 'é\n' } }, ['message', '{"text":"é\\n"}']],
    'a string': [{ data: 'word' }, ['message', '"word"']],
    'text that is not JSON': [bytes(' one\n\nid: 1end\n'), ['message', ' one\n\nid: 1end\n']],
    'JSON with Windows line ends': [bytes('[1,\r\n2,\r3]'), ['message', '[1,\n2,\n3]']],
    'a name': [{ data: 1, tags: { $event: 'done' } }, ['done', '1']],
    'an empty name': [{ data: 1, tags: { $event: '' } }, ['message', '1']],
    'a name with fields in it': [{ data: 1, tags: { $event: 'x\n\ndata: 2\rid: 3' } }, ['x  data: 2 id: 3', '1']],
    'bytes that are not UTF-8': [bytes('ff00', 'hex'), ['gap', 'a']],
    'text with a carriage return': [bytes('one\rtwo'), ['gap', 'a']],
  }, async (params) => {
    await server.result('publish', { channel: 'a', ...params });
    const { type, data, id } = await stream.next();
    assert.match(id, /^1[\w.-]{20,}$/);
    return [type, type === 'gap' ? JSON.parse(data).channel : data];
  });
});

test('pings are comments, and joins and the subscribes of the server API are left out', async (t) => {
  const server = await start(t, { client: { ping_interval: '1s', pong_timeout: '500ms' } });
  const stream = await open(server, { channel: 'room:a' });

  await open(server, { channel: 'room:a' });
  await server.result('subscribe', { user: 'ann', channel: 'other' });
  await server.publish('other', 'unrelated');
  await stream.until(() => stream.pings > 0, 'a ping');
  await server.publish('room:a', 1);
  await server.result('unsubscribe', { user: 'ann', channel: 'room:a' });

  assert.deepEqual(await summary(stream, 2), [1, 'unsubscribe']);
  await assertEnded(server, stream, { channel: 'room:a', token: token() }, 403);
});

test('over HTTP/1.0 the events are the same, with no chunks', async (t) => {
  const server = await start(t);
  await server.publishAll('a', [1, 'x'.repeat(100_000)]);
  await server.publish('a', 3, FINAL);
  const raw = await server.rawSocket();

  raw.write(`GET /connection/uni_sse?channel=a&from=start&token=${token()} HTTP/1.0\r\n\r\n`);

  assert.match((await raw.readToEnd()).toString(), /\n\ndata: 1\nid: \S+\n\ndata: "x+"\nid: \S+\n\ndata: 3\nid: 1end\n\n$/);
});

test('who may read a channel, and what the others are told', async (t) => {
  const server = await start(t, { client: { channel_limit: 3 } });
  await server.result('block_user', { user: 'blocked' });
  const bearer = (value) => ({ Authorization: `Bearer ${value}` });
  const closed = (claims) => ({ channel: 'closed:a', token: token(claims) });

  const cases = {
    'a token in the query': [{ channel: 'a', token: token() }, {}, 200, ''],
    'a token in the header': [{ channel: 'a' }, bearer(token()), 200, ''],
    'the header before the query': [{ channel: 'a', token: 'x' }, bearer(token()), 200, ''],
    'listed in the token': [closed({ channels: ['closed:a'] }), {}, 200, ''],
    'within its caps': [closed({ caps: [wildcards(['sub'], 'closed:*')] }), {}, 200, ''],
    'no token': [{ channel: 'a' }, {}, 401, 'there is no token'],
    'a forged token': [{ channel: 'a', token: token({}, { secret: 'other' }) }, {}, 401, 'the signature does not match'],
    'an expired token': [{ channel: 'a', token: token({ exp: unixTime(-60) }) }, {}, 401, 'token expired'],
    'a blocked user': [{ channel: 'a', token: signToken({ sub: 'blocked' }) }, {}, 403, 'block_user'],
    'a closed channel': [closed(), {}, 403, 'channel "closed:a": there is no subscription token'],
    'one closed among several': [{ ...closed(), channel: ['a', 'closed:a'] }, {}, 403, '"closed:a"'],
    'another channel listed': [closed({ channels: ['closed:b'] }), {}, 403, 'permission denied'],
    "another user's channel": [{ channel: 'me:#bob', token: token() }, {}, 403, 'user-limited'],
    'a pattern': [{ channel: 'wild:*', token: token() }, {}, 403, 'a pattern needs'],
    'an unknown namespace': [{ channel: 'none:a', token: token() }, {}, 403, 'unknown channel'],
    'too many channels': [{ channel: [...'abcd'], token: token() }, {}, 403, 'client.channel_limit'],
    'an empty name': [{ channel: '', token: token() }, {}, 400, 'empty'],
    'a long name': [{ channel: 'a'.repeat(256), token: token() }, {}, 400, 'channel.max_length'],
    'an offset for a start': [{ channel: 'a', from: '0', token: token() }, {}, 400, 'from must be "start"'],
    'a misspelt start': [{ channel: 'a', from: 'begin', token: token() }, {}, 400, 'from must be "start"'],
  };

  for (const [name, [query, headers, expected, cause]] of Object.entries(cases)) {
    const { status, text, response } = await EventStream.open(server, query, { headers });
    assert.equal(status, expected, `${name}: ${text}`);
    assert.ok(text.includes(cause), `${name}: ${text}`);
    assert.equal(response.headers['www-authenticate'], status === 401 ? 'Bearer' : undefined, name);
  }
  await server.untilSubscribers('a', 3);
});

test('a token is never logged', async (t) => {
  const server = await start(t, { log: { level: 'trace' } });
  const tokens = [token(), token({}, { secret: 'other' })];

  for (const offered of tokens) {
    for (const channel of ['a', 'closed:a', '']) await EventStream.open(server, { channel, token: offered });
  }
  await server.stop();

  assert.ok(server.log.some(({ message }) => message === 'command refused'));
  for (const offered of tokens) assert.ok(!JSON.stringify(server.log).includes(offered.split('.')[2]));
});

test('a refusal does not name the JWKS endpoint', async (t) => {
  const backend = await startBackend(t);
  backend.otherwise({ keys: [jwkOf(edKey(), { kid: 'a' })] });
  const keys = { hmac_secret_key: undefined, jwks_public_endpoint: `${backend.url}/jwks`, audience: 'app' };
  const server = await start(t, { client: { token: keys } });
  const offered = token({ aud: 'app' }, { alg: 'EdDSA', key: edKey().privateKey, kid: 'unknown' });

  const { status, text } = await EventStream.open(server, { channel: 'a', token: offered });

  assert.deepEqual([status, text], [401, 'invalid token\n']);
});

test('a channel that only the token allows has history only if the client could get that otherwise', async (t) => {
  const channel = openChannels({}, {
    open: { ...HISTORY, allow_recovery: true },
    closed: { ...HISTORY, ...CLOSED, allow_recovery: true },
    readable: { ...HISTORY, ...CLOSED, allow_history_for_subscriber: true },
  });
  const server = await start(t, { channel });
  await server.result('broadcast', { channels: ['open:a', 'closed:a', 'readable:a'], data: 1 });

  await checkCases({
    'anyone may subscribe': ['open:a', {}, 1],
    'only the token allows it': ['closed:a', {}, 'gap closed:a'],
    'the token grants history': ['closed:a', { allow: ['hst'] }, 1],
    'subscribers may read history': ['readable:a', {}, 1],
  }, async (name, grant) => {
    const query = { channel: name, from: 'start', token: token({ subs: { [name]: grant } }) };
    return (await summary(await open(server, query), 1))[0];
  });
});

test('the proxies decide by the cookie, and a failure of theirs lets a reconnect try again', async (t) => {
  const channel = openChannels(RECOVERY, {
    closed: CLOSED, asked: { ...HISTORY, allow_recovery: true, subscribe_proxy_enabled: true },
  });
  const transforms = [{ code: 1234, to: { status_code: 402 } }];
  const { server, backend } = await startProxied(t, { connect: { http_headers: ['Cookie'] }, subscribe: {} }, {
    channel, uni_sse: { enabled: true, connect_code_to_http_response: { enabled: true, transforms } },
  });
  const request = (name, options) =>
    EventStream.open(server, { channel: name, from: 'start' }, { headers: { Cookie: 'who=ann' }, ...options });
  const allowed = { result: { user: 'ann', channels: ['closed:listed'] } };
  await server.result('broadcast', { channels: ['a', 'asked:a'], data: 1 });

  await checkCases({
    'the namespace allows it': [allowed, {}, 'a', 200],
    'the connect proxy lists it': [allowed, {}, 'closed:listed', 200],
    'nothing allows it': [allowed, {}, 'closed:a', 403],
    'the subscribe proxy allows it': [allowed, { result: {} }, 'asked:a', 200],
    'the subscribe proxy refuses': [allowed, { error: { code: 103, message: 'no' } }, 'asked:a', 403],
    'nobody is logged in': [{ error: { code: 101, message: 'unauthorized' } }, {}, 'a', 401],
    'the backend disconnects': [{ disconnect: { code: 4501, reason: 'away' } }, {}, 'a', 403],
    'a code with a status of its own': [{ error: { code: 1234, message: 'pay' } }, {}, 'a', 402],
    'the backend has an error': [{ error: { code: 100, message: 'oops' } }, {}, 'a', 503],
    'the backend fails': [verbatim(500, ''), {}, 'a', 503],
  }, async (connect, subscribe, name) => {
    backend.on('connect', connect);
    backend.on('subscribe', subscribe);
    return (await request(name)).status;
  });
  assert.equal(backend.lastCall.headers.cookie, 'who=ann');
  assert.equal((await request('a')).text, 'internal server error\n');
  const again = await request('a', { lastId: '1' });
  assert.deepEqual([again.status, await again.ended(), again.events], [200, true, []]);

  backend.on('connect', { error: { code: 103, message: 'not you' } });
  assert.equal((await request('a')).text, 'not you\n');

  // What the backend allows has history only if it says so.
  backend.on('connect', allowed);
  for (const [result, first] of [[{}, 'gap asked:a'], [{ allow: ['hst'] }, 1]]) {
    backend.on('subscribe', { result });
    assert.deepEqual(await summary(await request('asked:a'), 2), ['connect', first]);
  }
});

test('a page of an allowed origin gets its preflight answered, and can read a refusal', async (t) => {
  const Origin = 'https://app.example.com';
  const server = await start(t, { client: { allowed_origins: [Origin] } });
  const asking = { 'Access-Control-Request-Method': 'GET', 'Access-Control-Request-Headers': 'authorization,last-event-id' };
  const preflight = (headers) => server.request('OPTIONS', '/connection/uni_sse?channel=a', { headers });

  const { status, headers } = await preflight({ Origin, ...asking });
  assert.deepEqual([status, headers['access-control-allow-origin'], headers['access-control-allow-headers']],
    [204, Origin, 'authorization,last-event-id']);
  assert.equal((await preflight({ Origin: 'https://other.example.com', ...asking })).status, 403);

  for (const [lastId, expected] of [[undefined, 403], ['1end', 204], ['1closed', 403]]) {
    const { response } = await EventStream.open(server, { channel: 'closed:a', token: token() }, { lastId, headers: { Origin } });
    assert.deepEqual([response.statusCode, response.headers['access-control-allow-origin']], [expected, Origin]);
  }
});

test("a stream has only the channels that it names, and still counts as its user's one connection", async (t) => {
  const personal = { enabled: true, personal_channel_namespace: 'me', single_connection: true };
  const server = await start(t, { client: { subscribe_to_user_personal_channel: personal } });
  const query = { channel: 'a', token: token({ channels: ['a', 'b'] }) };
  const first = await open(server, query);
  for (const channel of ['b', 'me:#ann', 'a']) await server.publish(channel, channel);
  assert.deepEqual(await first.messages(1), ['a']);

  const second = await open(server, query);

  assert.equal(JSON.parse((await first.next('disconnect')).data).disconnect.code, 3504);
  await assertEnded(server, first, query, 403);
  await server.publish('a', 1, FINAL);
  assert.deepEqual(await second.messages(1), [1]);
  await assertEnded(server, second, query);
});

for (const [name, onEngine] of ENGINES) {
  test(`${name}: from=start replays what history holds, and tells what it does not`, async (t) => {
    const server = await start(t, await onEngine(t));
    await server.publishAll('long', range(1, 2000));
    for (const channel of ['short:a', 'live:a', 'kept:a', 'allowed:a', 'readable:a']) await server.publishAll(channel, range(1, 5));

    for (const [channel, expected] of Object.entries({
      long: range(1, 2000),
      unused: [],
      'short:a': ['gap short:a', 3, 4, 5],
      'allowed:a': range(1, 5),
      'kept:a': ['gap kept:a'],
      'live:a': ['gap live:a'],
      'readable:a': ['gap readable:a'],
    })) {
      const [fromStart, fromNow] = [await open(server, { channel, from: 'start' }), await open(server, { channel })];
      assert.deepEqual(await summary(fromStart, expected.length), expected);
      await server.publish(channel, 'live');
      for (const stream of [fromStart, fromNow]) assert.deepEqual(await stream.messages(1), ['live']);
    }
  });

  test(`${name}: history that is trimmed under a slow reader is a gap, and the stream goes on`, async (t) => {
    const server = await start(t, { ...(await onEngine(t)), channel: openChannels({ ...RECOVERY, history_size: 600 }) });
    for (const first of [1, 201, 401]) await server.publishAll('a', range(first, first + 199).map((n) => `${n}`.padEnd(30_000)));
    const stream = await open(server, { channel: 'a', from: 'start' });
    await stream.until(() => stream.events.length > 0, 'the first page');
    stream.response.pause();

    await server.publishAll('a', range(601, 1199));
    await server.publish('a', 1200, FINAL);
    stream.response.resume();

    assert.ok(await stream.ended());
    const received = await summary(stream, stream.events.length);
    const numbers = received.map(Number);
    assert.deepEqual([numbers[0], numbers.at(-1), received.includes('gap a')], [1, 1200, true]);
    for (let i = 1; i < numbers.length; i++) {
      if (received[i] === 'gap a') continue;
      const last = numbers.slice(0, i).findLast(Number.isInteger);
      assert.ok(received[i - 1] === 'gap a' ? numbers[i] > last + 1 : numbers[i] === last + 1, `${last} to ${numbers[i]}`);
    }
  });
}

test('a gap moves the id, the header wins over from, and from takes an id too', async (t) => {
  const server = await start(t);
  await server.publishAll('short:a', range(1, 4));
  const query = { channel: 'short:a', from: 'start' };
  const { id } = await (await open(server, query)).next('gap');

  assert.deepEqual(await summary(await open(server, query, { lastId: id }), 3), [2, 3, 4]);
  assert.deepEqual(await summary(await open(server, { ...query, from: id }), 3), [2, 3, 4]);
});

test('past recovery_max_publication_limit, the newest follow a gap', async (t) => {
  const server = await start(t, { client: { recovery_max_publication_limit: 2 } });
  await server.publishAll('a', range(1, 400));

  assert.deepEqual(await summary(await open(server, { channel: 'a', from: 'start' }), 3), ['gap a', 399, 400]);
});

test('a reconnect gets a gap in each channel that cannot be recovered', async (t) => {
  const server = await start(t);
  const query = { channel: ['a', 'kept:a', 'live:a', 'readable:a'] };
  const { lastId } = await open(server, query);
  await server.result('broadcast', { channels: query.channel, data: 1 });

  const received = await summary(await open(server, query, { lastId }), 4);

  assert.deepEqual(received.sort(), [1, 'gap kept:a', 'gap live:a', 'gap readable:a']);
});

test('what a node fails to deliver comes from history, or is a gap, on the same response', async (t) => {
  const redis = await startRedis(t);
  const config = { engine: redis.engine(PATIENT) };
  const [server, other] = [await start(t, config), await start(t, config)];
  const channels = ['a', 'live:a', 'positioned:a'];
  const [recoverable, ...unrecoverable] = await Promise.all(channels.map((channel) => open(server, { channel })));
  const stop = keepRepeating(() => other.publish('a', 'busy'));

  await redis.server.call('CLIENT', 'KILL', 'TYPE', 'pubsub');

  for (const stream of unrecoverable) await stream.next('gap');
  const count = await stop();
  await untilDelivered(other, server, 'live:check');
  await other.result('broadcast', { channels, data: 'after' });
  assert.deepEqual(await recoverable.messages(count + 1), [...Array(count).fill('busy'), 'after']);
  for (const stream of unrecoverable) {
    await stream.until(() => stream.events.at(-1)?.data === '"after"', 'a publication after the gap');
  }
});

test('a crowd is told of every outage, but not of one in a channel that it did not name', async (t) => {
  const redis = await startRedis(t);
  const personal = { enabled: true, personal_channel_namespace: 'me', single_connection: true };
  const server = await start(t, { engine: redis.engine(PATIENT), client: { subscribe_to_user_personal_channel: personal } });
  // More than are told at once.
  const streams = await Promise.all(range(1, 40).map((n) => open(server, { channel: 'live:a', token: token({ sub: `u${n}` }) })));

  for (let outage = 0; outage < 3; outage++) {
    await redis.server.call('CLIENT', 'KILL', 'TYPE', 'pubsub');
    for (const stream of streams) assert.deepEqual(await summary(stream, 1), ['gap live:a']);
  }
});

test('an open stream that has had nothing gets all of a new epoch', async (t) => {
  const redis = await startRedis(t);
  const server = await start(t, { engine: redis.engine(PATIENT) });
  const stream = await open(server, { channel: 'a', from: 'start' });

  await redis.server.call('FLUSHALL');
  for (const data of [1, 2, 3]) await publishOnceAble(server, 'a', data);

  assert.deepEqual(await summary(stream, 4), ['gap a', 1, 2, 3]);
});

test('publications without history that pile up behind a replay are a gap, and the newest still come', async (t) => {
  const server = await start(t);
  for (let i = 0; i < 3; i++) await server.publishAll('a', Array(200).fill('x'.repeat(30_000)));
  const stream = await open(server, { channel: 'a', from: 'start' });
  stream.response.pause();

  for (const n of range(1, 60)) await server.publish('a', `${n}`.padEnd(30_000), { skip_history: true });
  await server.publish('a', 'last', { skip_history: true, ...FINAL });
  stream.response.resume();

  await stream.messages(600);
  assert.ok(await stream.ended());
  const rest = await summary(stream, stream.events.length);
  assert.deepEqual([rest[0], Number(rest.at(-2)), rest.at(-1)], ['gap a', 60, 'last']);
});

test('a gap that covers the $final ends the stream', async (t) => {
  const server = await start(t);
  const query = { channel: 'a', token: token() };
  await server.publish('a', 1, FINAL);

  const stream = await open(server, query, { lastId: 'damaged' });

  await stream.next('gap');
  await assertEnded(server, stream, query);
});

for (const channel of ['a', 'live:a']) {
  test(`${channel}: $final ends the response, and nothing follows it`, async (t) => {
    const server = await start(t);
    const query = { channel, token: token() };
    const stream = await open(server, query);

    const commands = [{}, {}, FINAL, {}].map((params, data) => ({ publish: { channel, data, ...params } }));
    await server.api('batch', { commands });

    assert.deepEqual(await stream.messages(3), [0, 1, 2]);
    await assertEnded(server, stream, query);
    await server.untilSubscribers(channel, 0);
  });
}

test('a stream of several channels ends when each has had its $final, over reconnects too', async (t) => {
  const server = await start(t);
  const query = { channel: ['a', 'b', 'c'], token: token() };
  const first = await open(server, query);
  await server.publish('a', 1, FINAL);
  await server.publish('a', 2);
  await server.publish('b', 3);
  await server.publish('b', 4, { ...FINAL, skip_history: true });
  assert.deepEqual(await first.messages(4), [1, 2, 3, 4]);
  await server.publish('b', 5);

  const second = await open(server, query, { lastId: first.lastId });
  assert.deepEqual(await second.messages(1), [5]);
  await server.publish('c', 'x'.repeat(100_000), FINAL);

  await second.messages(1);
  await assertEnded(server, second, query);
});

test('$final ends neither a pattern nor the protocol form', async (t) => {
  const server = await start(t);
  const pattern = await open(server, { channel: 'wild:*', token: token({ caps: [wildcards(['sub'], 'wild:*')] }) });
  const protocol = await EventStream.open(server, { cf_connect: JSON.stringify({ token: token({ channels: ['wild:a'] }) }) });
  await protocol.next();

  await server.publish('wild:a', 1, FINAL);
  await server.publish('wild:a', 2);

  assert.deepEqual(await pattern.messages(2), [1, 2]);
  assert.deepEqual((await protocol.messages(2)).map(({ pub }) => pub.data), [1, 2]);
});

test('a disconnect that allows a reconnect leaves the id as it was', async (t) => {
  const server = await start(t);
  const first = await open(server, { channel: 'a' });

  await server.result('disconnect', { user: 'ann', disconnect: { code: 4000, reason: 'come back' } });
  assert.equal((await first.next('disconnect')).id, undefined);
  assert.ok(await first.ended());
  await server.publish('a', 1);

  assert.deepEqual(await (await open(server, { channel: 'a' }, { lastId: first.lastId })).messages(1), [1]);
});
