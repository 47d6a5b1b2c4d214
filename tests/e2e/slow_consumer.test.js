// slow_consumer: latest, on real sockets.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  ALL_TRANSPORTS, THREADS, makeCertificate, openChannels, range, scrape, startServer, tlsOptions,
} from '../support/js/index.js';

const LATEST = { slow_consumer: 'latest' };
const PADDING = 'x'.repeat(40_000);
const COUNT = 200; // 8 MB: more than the kernel and the queue would hold together.
const PAYLOADS = range(1, COUNT).map((n) => ({ n, PADDING }));

const numbers = (client) => client.pushes.map(({ pub }) => pub.data.n);

const start = (t, config) =>
  startServer(t, { prometheus: { enabled: true }, channel: openChannels(LATEST), ...config });

/** Both are subscribed to `state`. */
async function assertOnlyTheStalledOneSkips(server, stalled, prompt) {
  stalled.socket.pause();
  for (const payload of PAYLOADS) {
    await server.publish('state', payload);
    assert.equal((await prompt.nextPayloads(1))[0].n, payload.n);
  }
  stalled.socket.resume();
  await stalled.until(() => numbers(stalled).at(-1) === COUNT);

  const got = numbers(stalled);
  assert.ok(got.every((n, i) => i === 0 || n > got[i - 1]), `out of order: ${got}`);
  assert.equal((await scrape(server)).sum('gyre_skipped_publications_total'), COUNT - got.length);
  // What came before the first skip was in the kernel, most of it at the client's own end.
  const stale = got.filter((n, i) => n === i + 1).length;
  assert.ok(stale * PADDING.length < 1_000_000, `${stale} stale publications`);

  stalled.pushes.length = 0;
  await server.publishAll('state', [1, 2, 3]);
  assert.deepEqual(await stalled.nextPayloads(3), [1, 2, 3]);
}

for (const [label, threads] of THREADS) {
  test(`${label}: a stalled client skips to the newest, and a prompt one gets all`, async (t) => {
    const server = await start(t, { node: { threads } });
    const [stalled, prompt] = await server.connectMany(2, { channels: ['state'] });
    await assertOnlyTheStalledOneSkips(server, stalled, prompt);
  });
}

test('over SSE, a stalled client skips and a prompt one gets all', async (t) => {
  const server = await start(t, ALL_TRANSPORTS);
  const connect = () => server.connect({ transport: 'sse', channels: ['state'] });
  await assertOnlyTheStalledOneSkips(server, await connect(), await connect());
});

test('over TLS, a stalled client skips and a prompt one gets all', async (t) => {
  const root = makeCertificate({ name: 'root' });
  const tls = tlsOptions(makeCertificate({ issuer: root }));
  const server = await start(t, { http_server: { tls, tls_external: true, internal_port: '0' } });
  const secure = server.overTls(root.cert);
  server.port = (await server.internal()).port;

  const connect = () => secure.connect({ channels: ['state'] });
  await assertOnlyTheStalledOneSkips(server, await connect(), await connect());
});

test('a stalled client outlasts write_timeout, which ends one in another namespace', async (t) => {
  const server = await start(t, {
    channel: openChannels({}, { state: LATEST }),
    client: { queue_max_size: 100_000_000, ping_interval: '1h' },
    websocket: { write_timeout: '200ms' },
  });
  const skipping = await server.connect({ channels: ['state:a'] });
  const ordinary = await server.connect({ channels: ['a'] });
  skipping.socket.pause();
  ordinary.socket.pause();

  await server.publishAll('state:a', PAYLOADS);
  await server.publishAll('a', PAYLOADS);
  await server.untilSubscribers('a', 0);

  skipping.socket.resume();
  await skipping.until(() => numbers(skipping).at(-1) === COUNT);
});

test('a client that has stopped reading for good is dropped at its pong deadline', async (t) => {
  const client = { ping_interval: '2s', pong_timeout: '1s' };
  const server = await start(t, { client, log: { level: 'debug' } });
  (await server.connect({ channels: ['state'] })).socket.pause();
  await server.publishAll('state', PAYLOADS);

  await server.logged((entry) => entry.code === 3012);
  await server.untilSubscribers('state', 0);
});

test('a subscription that a token makes positioned never skips', async (t) => {
  const channel = openChannels({ ...LATEST, history_size: 1, history_ttl: '1m' });
  const server = await start(t, { channel });
  const override = { force_positioning: { value: true } };
  const client = await server.connect({ claims: { subs: { state: { override } } } });
  client.socket.pause();

  await server.publishAll('state', PAYLOADS);
  await server.untilSubscribers('state', 0);
  client.socket.resume();

  await client.closed();
  assert.deepEqual(numbers(client), range(1, client.pushes.length));
});
