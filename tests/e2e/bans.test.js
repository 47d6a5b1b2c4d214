// block_user, unblock_user, revoke_token and invalidate_user_tokens.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setImmediate } from 'node:timers/promises';
import {
  ALL_TRANSPORTS, LEEWAY_S, OneWayClient, THREADS, checkCases, openChannels, range, startProxied,
  startServer, token, unixTime, until,
} from '../support/js/index.js';

const config = { ...ALL_TRANSPORTS, channel: openChannels() };

/** How a connect ends, with a token of Ann's that has `claims`. */
const connectWith = async (server, claims) =>
  (await server.open()).outcome('connect', { token: token(claims) });

const subscribeWith = (client, channel, claims) =>
  client.outcome('subscribe', { channel, token: token({ channel, ...claims }) });

const clientCount = async (server) => (await server.nodeInfo()).num_clients;

for (const [label, threads] of THREADS) {
  test(`${label}: a blocked user is closed and refused with 3503, until unblocked`, async (t) => {
    const server = await startServer(t, { ...config, node: { threads } });
    const clients = await server.connectMany(6, { user: 'ann' });
    const emulated = await server.connect({ transport: 'sse' });
    const oneWay = await OneWayClient.connect(server, 'uni_http_stream');
    const bob = await server.connect({ user: 'bob' });

    assert.deepEqual(await server.result('block_user', { user: 'ann' }), {});

    assert.equal(await clientCount(server), 1, 'the answer came before the closes');
    for (const client of clients) assert.equal(await client.closed(), 3503);
    assert.equal(await emulated.disconnected(), 3503);
    assert.equal((await oneWay.rest()).at(-1).disconnect.code, 3503);
    assert.equal(await connectWith(server), 3503);
    await bob.sync();

    assert.deepEqual(await server.result('unblock_user', { user: 'ann' }), {});
    assert.equal(await connectWith(server), 'ok');
  });

  test(`${label}: a revoked token is closed and refused with 3500, whoever has it`, async (t) => {
    const server = await startServer(t, { ...config, node: { threads } });
    const holders = await server.connectMany(6, { claims: { jti: 'lost' } });
    const others = [await server.connect({ claims: { jti: 'kept' } }), await server.connect()];

    assert.deepEqual(await server.result('revoke_token', { uid: 'lost' }), {});

    for (const client of holders) assert.equal(await client.closed(), 3500);
    for (const client of others) await client.sync();
    assert.equal(await connectWith(server, { jti: 'lost' }), 3500);
    assert.equal(await others[0].outcome('refresh', { token: token({ jti: 'lost' }) }), 3500);
  });
}

for (const [method, params, code] of [
  ['block_user', { user: 'ann' }, 3503],
  ['revoke_token', { uid: 'lost' }, 3500],
]) {
  test(`4 threads: nobody slips past ${method} by connecting meanwhile`, async (t) => {
    const server = await startServer(t, { node: { threads: 4 } });
    const clients = await Promise.all(range(1, 40).map(() => server.open()));
    const connect = (client) => client.send({ id: 1, connect: { token: token({ jti: 'lost' }) } });

    clients.slice(0, 20).forEach(connect);
    const banning = server.result(method, params);
    for (const client of clients.slice(20)) connect(await setImmediate(client));
    await banning;

    for (const client of clients) assert.equal(await client.closed(), code);
  });
}

test('a block holds against a user whom the connect proxy names', async (t) => {
  const { backend, server } = await startProxied(t, { connect: {} });
  const outcome = (await server.open()).outcome('connect');
  const call = await backend.nextCall();

  await server.result('block_user', { user: 'ann' });
  call.answer({ result: { user: 'ann' } });

  assert.equal(await outcome, 3503);
});

test('after a refresh, it is the new token that counts', async (t) => {
  const server = await startServer(t);
  const client = await server.connect({ claims: { jti: 'old' } });
  await client.result('refresh', { token: token({ jti: 'new' }) });

  await server.result('revoke_token', { uid: 'old' });
  await client.sync();

  await server.result('revoke_token', { uid: 'new' });
  assert.equal(await client.closed(), 3500);
});

test('a revoked subscription token ends that subscription alone', async (t) => {
  const server = await startServer(t, config);
  const client = await server.connect();
  await subscribeWith(client, '$a', { jti: 'lost' });
  await subscribeWith(client, '$b', { jti: 'kept' });

  await server.result('revoke_token', { uid: 'lost' });

  const { channel, unsubscribe } = await client.nextPush();
  assert.deepEqual([channel, unsubscribe.code], ['$a', 2000]);
  assert.equal(await subscribeWith(client, '$a', { jti: 'lost' }), 103);
  for (const name of ['$a', '$b']) await server.publish(name, name);
  assert.deepEqual(await client.nextPayloads(1), ['$b']);
  assert.equal(await subscribeWith(client, '$a', { jti: 'fresh' }), 'ok');
  const renewal = { channel: '$a', token: token({ channel: '$a', jti: 'lost' }) };
  assert.equal(await client.outcome('sub_refresh', renewal), 3500);
});

test('after a sub_refresh, it is the new subscription token that counts', async (t) => {
  const server = await startServer(t, config);
  const client = await server.connect();
  assert.equal(await subscribeWith(client, 'news', { jti: 'old' }), 'ok');
  const renewal = { channel: 'news', token: token({ channel: 'news', jti: 'new' }) };
  assert.equal(await client.outcome('sub_refresh', renewal), 'ok');

  await server.result('revoke_token', { uid: 'old' });
  assert.deepEqual(await server.result('channels'), { channels: { news: { num_clients: 1 } } });
  await server.result('revoke_token', { uid: 'new' });
  assert.equal((await client.nextPush()).unsubscribe.code, 2000);
});

test('invalidate_user_tokens takes the user’s tokens that were issued earlier', async (t) => {
  const server = await startServer(t, config);
  const old = await server.connect({ claims: { iat: 999 } });
  const fresh = await server.connect({ claims: { iat: 1000 } });
  await subscribeWith(fresh, '$a', { iat: 999 });

  await server.result('invalidate_user_tokens', { user: 'ann', issued_before: 1000 });
  await server.result('invalidate_user_tokens', { user: 'ann', issued_before: 10 });

  assert.equal(await old.closed(), 3500);
  assert.equal((await fresh.nextPush()).unsubscribe.code, 2000);
  await checkCases({
    earlier: [{ iat: 999 }, 3500],
    'no iat': [{}, 3500],
    'that second': [{ iat: 1000 }, 'ok'],
    'another user': [{ sub: 'bob', iat: 999 }, 'ok'],
  }, (claims) => connectWith(server, claims));
});

test('issued_before is now, unless given', async (t) => {
  const server = await startServer(t);
  const before = unixTime(-1);

  await server.result('invalidate_user_tokens', { user: 'ann' });

  assert.equal(await connectWith(server, { iat: before }), 3500);
  assert.equal(await connectWith(server, { iat: unixTime() }), 'ok');
});

test('with a channel, only the subscription tokens for it are invalidated', async (t) => {
  const server = await startServer(t, config);
  const client = await server.connect();
  for (const channel of ['$a', '$b']) await subscribeWith(client, channel);

  await server.result('invalidate_user_tokens', { user: 'ann', channel: '$a' });

  assert.equal((await client.nextPush()).channel, '$a');
  await client.assertQuiet();
  assert.equal(await subscribeWith(client, '$a'), 103);
  assert.equal(await connectWith(server), 'ok');
});

const BANS = [
  ['block_user', { user: 'ann' }, { sub: 'ann' }],
  ['revoke_token', { uid: 'lost' }, { sub: 'bob', jti: 'lost' }],
  ['invalidate_user_tokens', { user: 'eve' }, { sub: 'eve' }],
];
const outcomesOfBanned = (server) =>
  Promise.all(BANS.map(([, , claims]) => connectWith(server, claims)));

test('a ban ends at its expire_at', async (t) => {
  const server = await startServer(t);
  const end = unixTime(LEEWAY_S);
  for (const [method, params] of BANS) await server.result(method, { ...params, expire_at: end });
  assert.deepEqual(await outcomesOfBanned(server), [3503, 3500, 3500]);

  await until(() => unixTime() >= end);

  assert.deepEqual(await outcomesOfBanned(server), ['ok', 'ok', 'ok']);
});

test('bans may come in a batch', async (t) => {
  const server = await startServer(t);
  await server.api('batch', { commands: BANS.map(([method, params]) => ({ [method]: params })) });
  assert.deepEqual(await outcomesOfBanned(server), [3503, 3500, 3500]);
});

test('the legacy route knows them by number', async (t) => {
  const server = await startServer(t);
  const call = (method, params) => server.post('/api', { method, params });

  for (const [i, method] of [18, 20, 21].entries()) await call(method, BANS[i][1]);
  assert.deepEqual(await outcomesOfBanned(server), [3503, 3500, 3500]);
  await call(19, { user: 'ann' });
  assert.deepEqual(await outcomesOfBanned(server), ['ok', 3500, 3500]);
});

test('a ban that names nobody, or is over already, is error 107 and closes nothing', async (t) => {
  const server = await startServer(t);
  const clients = [await server.connect({ user: '' })];
  for (const [, , claims] of BANS) clients.push(await server.connect({ claims }));

  assert.equal((await server.api('unblock_user')).error.code, 107);
  for (const [method, params] of BANS) {
    for (const bad of [{}, { ...params, expire_at: unixTime(-1) }]) {
      assert.equal((await server.api(method, bad)).error.code, 107, method);
    }
  }

  for (const client of clients) await client.sync();
});
