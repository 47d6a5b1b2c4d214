// client.rate_limit. A bucket that takes a day to fill makes the counts exact.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  READABLE, THREADS, checkCases, connectOutcome, openChannels, range, rpcThrough, signToken,
  startBackend, startServer, takesAtLeast, until,
} from '../support/js/index.js';

const daily = (rate, more) => ({ enabled: true, buckets: [{ rate, interval: '24h' }], ...more });

function start(t, limiters, config) {
  const enabled = Object.entries(limiters).map(([name, own]) => [name, { enabled: true, ...own }]);
  return startServer(t, {
    client: { rate_limit: Object.fromEntries(enabled) },
    channel: openChannels(READABLE, { feed: READABLE, bare: READABLE, other: READABLE }),
    ...config,
  });
}

/** How many of eight such commands get past the limits. */
async function allowed(client, method, request = { channel: 'news' }) {
  const outcomes = await Promise.all(range(1, 8).map(() => client.outcome(method, request)));
  return outcomes.filter((outcome) => outcome !== 111).length;
}

const PUBLISH = { channel: 'news', data: 1 };

test('a command over the limit gets a temporary error, and has no effect', async (t) => {
  const server = await start(t, { client_command: { publish: daily(2) } });
  const client = await server.connect({ channels: ['news'] });
  for (const data of [1, 2]) await client.publish('news', data);

  const { error } = await client.call('publish', { channel: 'news', data: 3 });

  assert.deepEqual(error, { code: 111, message: 'too many requests', temporary: true });
  assert.deepEqual(await client.nextPayloads(2), [1, 2]);
  await client.assertQuiet();
  await server.logged(/client\.rate_limit\.client_command/);
  assert.equal(await allowed(await server.connect(), 'publish', PUBLISH), 2, 'a new connection');
});

const OPERATIONS = {
  subscribe: { channel: 'news' },
  unsubscribe: { channel: 'news' },
  publish: PUBLISH,
  history: { channel: 'news' },
  presence: { channel: 'news' },
  presence_stats: { channel: 'news' },
  refresh: { token: signToken({ sub: 'ann' }) },
  sub_refresh: { channel: 'elsewhere', token: 'any' },
  rpc: { method: 'any' },
};

for (const limiter of ['client_command', 'user_command']) {
  test(`${limiter}: every operation has a limit of its own`, async (t) => {
    const rates = Object.keys(OPERATIONS).map((name, i) => [name, 1 + (i % 7)]);
    const limits = Object.fromEntries(rates.map(([name, rate]) => [name, daily(rate)]));
    const client = await (await start(t, { [limiter]: limits })).connect();

    for (const [name, rate] of rates) {
      assert.equal(await allowed(client, name, OPERATIONS[name]), rate, name);
    }
  });

  test(`${limiter}: default limits each of the other operations separately`, async (t) => {
    const server = await start(t, {
      [limiter]: { default: daily(2), publish: daily(5), history: daily(7, { enabled: false }) },
    });
    const client = await server.connect();

    for (const [name, request] of Object.entries(OPERATIONS)) {
      assert.equal(await allowed(client, name, request), name === 'publish' ? 5 : 2, name);
    }
  });
}

test('total is charged only by commands that pass their own limit', async (t) => {
  const server = await start(t, { client_command: { total: daily(5), history: daily(2) } });
  const client = await server.connect();

  assert.equal(await allowed(client, 'history'), 2);
  assert.equal(await allowed(client, 'presence'), 3);
  assert.equal(await allowed(client, 'publish', PUBLISH), 0);
});

test('a limiter that is not enabled does nothing', async (t) => {
  const off = { enabled: false, total: daily(1) };
  const server = await start(t, { client_command: off, user_command: off, client_error: off });
  const client = await server.connect();

  assert.equal(await allowed(client, 'history', { channel: 'nowhere:a' }), 8);
  await client.sync();
});

test('a namespace or a method may have other buckets', async (t) => {
  const backend = (await startBackend(t)).on('rpc', {});
  const server = await start(t, {
    client_command: {
      default: daily(4),
      history: daily(2, {
        namespace_overrides: [
          daily(3, { namespace_name: 'feed' }),
          { enabled: true, namespace_name: 'bare' },
          daily(7, { namespace_name: 'other', enabled: false }),
        ],
      }),
      rpc: daily(1, { method_overrides: [daily(5, { method: 'search' })] }),
    },
  }, { rpc: rpcThrough(backend.proxy('rpc')) });
  const client = await server.connect();

  await checkCases({
    override: ['history', { channel: 'feed:a' }, 3],
    'the same namespace': ['history', { channel: 'feed:b' }, 0],
    'no buckets': ['history', { channel: 'bare:a' }, 4],
    'not enabled': ['history', { channel: 'other:a' }, 2],
    'which used up the operation’s': ['history', { channel: 'news' }, 0],
    method: ['rpc', { method: 'search' }, 5],
    'another method': ['rpc', { method: 'search_more' }, 1],
  }, (method, request) => allowed(client, method, request));
  assert.equal(backend.calls.length, 6);
});

test('a bucket fills again, and every bucket must have a token', async (t) => {
  const buckets = [{ rate: 1, interval: '200ms' }, { rate: 3, interval: '24h' }];
  const server = await start(t, { client_command: { history: { enabled: true, buckets } } });
  const client = await server.connect();
  const passes = async () => (await client.outcome('history', { channel: 'news' })) === 'ok';

  await takesAtLeast(400, async () => {
    for (let i = 0; i < 3; i++) await until(passes);
  });

  for (const end = performance.now() + 300; performance.now() < end; ) assert.ok(!(await passes()));
});

for (const [label, threads] of THREADS) {
  test(`${label}: a user’s connections share an allowance, which outlives them`, async (t) => {
    const server = await start(t, { user_command: { history: daily(20) } }, { node: { threads } });
    const clients = await server.connectMany(8, { user: 'ann' });

    const counts = await Promise.all(clients.map((client) => allowed(client, 'history')));

    assert.equal(counts.reduce((sum, count) => sum + count), 20);
    await server.result('disconnect', { user: 'ann' });
    assert.equal(await allowed(await server.connect(), 'history'), 0);
    assert.equal(await allowed(await server.connect({ user: 'bob' }), 'history'), 8);
  });
}

test('user_command limits connects, and leaves anonymous users alone', async (t) => {
  const server = await start(t, { user_command: { connect: daily(2), history: daily(1) } });

  const outcomes = [];
  for (const sub of ['ann', 'ann', 'ann', 'bob', '', '', '']) {
    outcomes.push(await connectOutcome(server, { sub }));
  }

  assert.deepEqual(outcomes, ['ok', 'ok', 111, 'ok', 'ok', 'ok', 'ok']);
  assert.equal(await allowed(await server.connect({ user: '' }), 'history'), 8);
});

test('what client_command refuses costs the user nothing', async (t) => {
  const server = await start(t, {
    client_command: { history: daily(2) }, user_command: { history: daily(3) },
  });

  assert.equal(await allowed(await server.connect(), 'history'), 2);
  assert.equal(await allowed(await server.connect(), 'history'), 1);
});

test('client_error closes a connection for its own errors, not for the server’s', async (t) => {
  const backend = (await startBackend(t)).on('rpc', 'not an object');
  const server = await start(
    t,
    { client_error: { total: daily(2) }, client_command: { history: daily(1) } },
    { rpc: rpcThrough(backend.proxy('rpc')) },
  );
  const [client, other] = await server.connectMany(2, { user: 'ann' });

  for (let i = 0; i < 4; i++) assert.equal(await client.outcome('rpc'), 100);
  const outcomes = [];
  for (let i = 0; i < 3; i++) outcomes.push(await client.outcome('history', { channel: 'no:a' }));

  assert.deepEqual(outcomes, [102, 111, 3509]);
  assert.equal(await other.outcome('history', { channel: 'no:a' }), 102);
});
