// Connections and subscriptions that expire, and the tokens that refresh them.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import {
  LEEWAY_S, checkCases, openChannels, signToken, startServer, token, unixTime,
} from '../support/js/index.js';

const config = {
  client: {
    expired_close_delay: '1s',
    expired_sub_close_delay: '1s',
    presence_update_interval: '100ms',
  },
  channel: openChannels(),
};

const FORGED = signToken({ sub: 'ann', channel: '$a' }, { secret: 'another secret' });
const EXPIRED = { code: 2501, reason: 'subscription expired' };

function assertTtl(result, seconds) {
  assert.equal(result.expires, true);
  assert.ok(result.ttl <= seconds && result.ttl > seconds - 600, `the ttl is ${result.ttl}`);
}

test('results say when to refresh', async (t) => {
  const server = await startServer(t, config);
  const connect = async (claims) => (await server.connect({ claims })).connection;
  const exp = unixTime(3600);

  assertTtl(await connect({ exp }), 3600);
  assertTtl(await connect({ exp, expire_at: unixTime(7200) }), 7200);
  assertTtl(await connect({ exp: unixTime(10 ** 9) }), 365 * 24 * 3600);
  assert.equal((await connect({ exp, expire_at: 0 })).expires, undefined);
  assert.equal((await connect({})).expires, undefined);

  const client = await server.connect();
  assertTtl(await client.result('refresh', { token: token({ exp }) }), 3600);
  assertTtl(await client.subscribe('$a', { token: token({ channel: '$a', exp }) }), 3600);
  const longer = token({ channel: '$a', exp: unixTime(7200) });
  assertTtl(await client.result('sub_refresh', { channel: '$a', token: longer }), 7200);
});

test('a refresh is checked', async (t) => {
  const server = await startServer(t, config);
  const channels = ['news'];
  await checkCases({
    valid: [token({ channels, exp: unixTime(3600) }), 'ok'],
    empty: ['', 3501],
    forged: [FORGED, 3500],
    'another user': [token({ channels, sub: 'bob' }), 3500],
    expired: [token({ channels, exp: unixTime(-1) }), 3005],
    'an end in the past': [token({ channels, expire_at: unixTime(-1) }), 110],
    'a channel more': [token({ channels: ['news', 'more'] }), 3010],
    'a channel less': [token({}), 3010],
  }, async (fresh) => {
    const client = await server.connect({ claims: { channels, exp: unixTime(3600) } });
    return client.outcome('refresh', { token: fresh });
  });
});

test('a sub_refresh is checked', async (t) => {
  const server = await startServer(t, config);
  const exp = unixTime(3600);
  await checkCases({
    valid: ['$a', token({ channel: '$a', exp }), 'ok'],
    'not subscribed': ['$b', token({ channel: '$b' }), 103],
    'server-side': ['inbox', token({ channel: 'inbox' }), 3501],
    empty: ['$a', '', 107],
    forged: ['$a', FORGED, 3500],
    'another channel': ['$a', token({ channel: '$b' }), 3500],
    'another user': ['$a', token({ channel: '$a', sub: 'bob' }), 3500],
    'another connection': ['$a', token({ channel: '$a', client: 'other' }), 3500],
    'an end in the past': ['$a', token({ channel: '$a', expire_at: unixTime(-5) }), 110],
    expired: ['$a', token({ channel: '$a', exp: unixTime(-1) }), 3006],
  }, async (channel, fresh) => {
    const client = await server.connect({ claims: { channels: ['inbox'] } });
    await client.subscribe('$a', { token: token({ channel: '$a', exp }) });
    return client.outcome('sub_refresh', { channel, token: fresh });
  });
});

describe('when the time comes', { concurrency: true }, () => {
  test('a connection is closed with 3005, after the grace', async (t) => {
    const server = await startServer(t, config);
    const exp = unixTime(LEEWAY_S);
    const client = await server.connect({ claims: { exp } });

    await client.closed();

    assert.deepEqual(client.ending, { code: 3005, reason: 'connection expired' });
    assert.ok(Date.now() / 1000 >= exp + 0.9, 'closed before the grace was over');
  });

  for (const [name, keepAlive] of Object.entries({
    'a later token': (client) =>
      client.result('refresh', { token: token({ exp: unixTime(3600) }) }),
    'a token without an end': (client) => client.result('refresh', { token: token({}) }),
    'a later time from the API': (_, server) =>
      server.result('refresh', { user: 'ann', expire_at: unixTime(3600) }),
    'no time from the API': (_, server) => server.result('refresh', { user: 'ann' }),
  })) {
    test(`a connection that was given ${name} stays`, async (t) => {
      const server = await startServer(t, config);
      const exp = unixTime(LEEWAY_S);
      const client = await server.connect({ claims: { exp } });
      await keepAlive(client, server);
      const later = await server.connect({ user: 'bob', claims: { exp: unixTime(LEEWAY_S + 2) } });

      assert.equal(await later.closed(), 3005);

      await client.sync();
    });
  }

  test('a subscription ends with 2501, unless it was refreshed', async (t) => {
    const client = await (await startServer(t, config)).connect();
    const subscribe = (channel, seconds) =>
      client.subscribe(channel, { token: token({ channel, exp: unixTime(seconds) }) });
    const refresh = (channel, exp) =>
      client.outcome('sub_refresh', { channel, token: token({ channel, exp }) });

    for (const [channel, exp] of [['$extended', unixTime(3600)], ['$permanent', undefined]]) {
      await subscribe(channel, LEEWAY_S);
      assert.equal(await refresh(channel, exp), 'ok');
    }
    await subscribe('$neglected', LEEWAY_S);

    assert.deepEqual(await client.nextPush(), { channel: '$neglected', unsubscribe: EXPIRED });
    await client.assertQuiet();
    await subscribe('$neglected', 3600);
  });

  test('a server-side subscription closes the connection with 3006', async (t) => {
    const server = await startServer(t, config);
    const client = await server.connect();

    await server.result('subscribe', { user: 'ann', channel: 'a', expire_at: unixTime(LEEWAY_S) });

    assert.equal(await client.closed(), 3006);
  });

  test('an entry of subs ends at the expire_at of the latest token', async (t) => {
    const server = await startServer(t, config);
    const endingAt = (time) => ({ subs: { a: { expire_at: time } } });
    const connectAndRefresh = async (first, second) => {
      const client = await server.connect({ claims: first });
      await client.result('refresh', { token: token(second) });
      return client;
    };
    const soon = endingAt(unixTime(LEEWAY_S));
    const [neglected, extended, shortened] = await Promise.all([
      server.connect({ claims: soon }),
      connectAndRefresh(soon, endingAt(unixTime(3600))),
      connectAndRefresh(endingAt(0), endingAt(unixTime(LEEWAY_S + 1))),
    ]);

    assert.deepEqual([await neglected.closed(), await shortened.closed()], [3006, 3006]);

    await extended.sync();
    assert.equal(await (await server.open()).outcome('connect', { token: token(soon) }), 109);
  });
});
