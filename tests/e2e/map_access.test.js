// Who may load a map and write to it: tokens, grants and bans, in every phase.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  ALL_TRANSPORTS, LEEWAY_S, MapMirror, PHASE, checkCases, errorOf, inEachMode, numberedKeys, readMap,
  startWithMaps, token, unixTime, wildcards, writeKey, writeKeys,
} from '../support/js/index.js';

const CLOSED = inEachMode({}, { allow_subscribe_for_client: false });

test('every kind of first request needs permission', async (t) => {
  const server = await startWithMaps(t, CLOSED);
  const channel = 'persistent:a';
  const { epoch } = await writeKey(server, channel, 'secret', 1);
  const outcomes = async (claims, fields) => {
    const results = [];
    for (const phase of Object.values(PHASE)) {
      const client = await server.connect({ claims });
      results.push(await client.outcome('subscribe', { channel, type: 1, phase, recover: true, epoch, ...fields }));
    }
    return [...new Set(results)];
  };

  await checkCases({
    'nothing': [{}, {}, [103]],
    'a token': [{}, { token: token({ channel }) }, ['ok']],
    "another channel's token": [{}, { token: token({ channel: 'persistent:b' }) }, [3500]],
    'an expired token': [{}, { token: token({ channel, exp: unixTime(-10) }) }, [109]],
    'a token whose expire_at has passed': [{}, { token: token({ channel, expire_at: unixTime(-10) }) }, [110]],
    'the sub capability': [{ caps: [wildcards(['sub'], 'persistent:*')] }, {}, ['ok']],
    'the other capabilities': [{ caps: [wildcards(['pub', 'hst', 'prs'], 'persistent:*')] }, {}, [103]],
  }, outcomes);
});

test('the pub capability allows writes and removals', async (t) => {
  const server = await startWithMaps(t, CLOSED);
  const channel = 'persistent:a';
  const changes = async (client) => [
    await client.outcome('publish', { channel, type: 1, key: 'k', data: 1 }),
    await client.outcome('publish', { channel, type: 1, key: 'k', removed: true }),
  ];

  for (const [allow, expected] of [[['sub'], 103], [['pub'], 'ok']]) {
    const granted = await server.connect({ claims: { caps: [wildcards(allow, 'persistent:*')] } });
    const { client } = await MapMirror.load(await server.connect(), channel, { token: token({ channel, allow }) });
    assert.deepEqual([...(await changes(granted)), ...(await changes(client))], Array(4).fill(expected));
  }
});

/** Each gives a connection's claims and a mirror's fields, and a way to take the access away. */
const WITHDRAWALS = {
  'a revoked subscription token': (server, channel) => ({
    fields: { token: token({ channel, jti: channel }) },
    withdraw: () => server.result('revoke_token', { uid: channel }),
  }),
  'a refresh without the caps': (_, channel) => ({
    claims: { caps: [wildcards(['sub'], channel)], exp: unixTime(3600) },
    withdraw: (client) => client.result('refresh', { token: token({ exp: unixTime(3600) }) }),
  }),
};

for (const [name, arrange] of Object.entries(WITHDRAWALS)) {
  test(`${name} ends a load in any phase with 103, and a live map with 2000`, async (t) => {
    const server = await startWithMaps(t, CLOSED);
    const after = async (mode, steps) => {
      const channel = `${mode}:${steps}`;
      const { claims, fields, withdraw } = arrange(server, channel);
      await writeKeys(server, channel, numberedKeys(5));
      const mirror = new MapMirror(await server.connect({ claims }), channel, { limit: 2, ...fields });
      await mirror.step();
      await writeKeys(server, channel, { x: 1, y: 2, z: 3 }, { key_mode: mode === 'ephemeral' ? 'if_exists' : '' });
      for (let step = 1; step < steps; step += 1) await mirror.step();
      const phase = mirror.isLive ? 'live' : mirror.nextRequest.phase;

      await withdraw(mirror.client);
      return [phase, await (phase === 'live' ? mirror.ended() : mirror.step().then(({ error }) => error?.code))];
    };

    await checkCases({
      'before a page of state': ['persistent', 1, [PHASE.state, 103]],
      'before a page of changes': ['persistent', 4, [PHASE.stream, 103]],
      'before the live result': ['persistent', 5, [PHASE.stream, 103]],
      'live': ['persistent', 6, ['live', 2000]],
      'before the last page of an ephemeral map': ['ephemeral', 2, [PHASE.state, 103]],
      'live in that': ['ephemeral', 3, ['live', 2000]],
    }, after);
  });
}

test('a blocked user is closed during a load', async (t) => {
  const server = await startWithMaps(t, inEachMode());
  await writeKeys(server, 'persistent:a', numberedKeys(2));
  const mirror = new MapMirror(await server.connect(), 'persistent:a', { limit: 1 });
  await mirror.step();
  await server.result('block_user', { user: 'ann' });
  assert.equal(await mirror.client.closed(), 3503);
});

test("the live result has the token's ttl, and only a sub_refresh keeps the subscription", async (t) => {
  const client = { expired_sub_close_delay: '10ms', presence_update_interval: '100ms' };
  const server = await startWithMaps(t, CLOSED, { client });
  const channel = 'persistent:a';
  await writeKeys(server, channel, numberedKeys(3));
  const connections = await Promise.all([server.connect(), server.connect()]);
  const fields = { limit: 1, token: token({ channel, exp: unixTime(LEEWAY_S) }) };
  const [refreshed, expiring] = await Promise.all(connections.map((one) => MapMirror.load(one, channel, fields)));

  assert.deepEqual(refreshed.results.map(({ expires }) => expires), [undefined, undefined, true]);
  assert.ok(refreshed.results[2].ttl <= LEEWAY_S);
  const { ttl } = await refreshed.client.result('sub_refresh', { channel, token: token({ channel, exp: unixTime(3600) }) });
  assert.ok(ttl > LEEWAY_S);

  assert.equal(await expiring.ended(), 2501);
  await writeKey(server, channel, 'later', 1);
  await refreshed.untilEquals(await readMap(server, channel));
});

test('the server cannot subscribe a client to a map', async (t) => {
  const server = await startWithMaps(t, inEachMode(), ALL_TRANSPORTS);
  const channel = 'persistent:a';
  const client = await server.connect();

  assert.equal(await errorOf(server, 'subscribe', { channel, user: 'ann' }), 107);
  assert.equal(await (await server.open()).outcome('connect', { token: token({ channels: [channel] }) }), 107);
  const oneWay = await server.open({ transport: 'uni_websocket' });
  oneWay.write(JSON.stringify({ token: token(), subs: { [channel]: { type: 1, phase: PHASE.state } } }));
  await oneWay.until(() => oneWay.ending || oneWay.pushes.some(({ unsubscribe }) => unsubscribe));

  assert.equal(await server.subscriberCount(channel), 0);
  await writeKey(server, channel, 'k', 1);
  await client.assertQuiet();
});
