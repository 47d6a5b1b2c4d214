// slow_consumer: latest, on real sockets.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { THREADS, openChannels, range, startServer, until } from './support/index.js';

const PADDING = 'x'.repeat(20_000);
const COUNT = 600; // 12 MB: more than the kernel and the queue would hold together.
const numbers = (client) => client.pushes.map(({ pub }) => pub.data.n);

const start = (t, options, threads = 2) =>
  startServer(t, { node: { threads }, channel: openChannels(options) });

for (const threads of THREADS) {
  test(`a stalled client skips to the newest, a prompt one gets all (${threads} threads)`, async (t) => {
    const server = await start(t, { slow_consumer: 'latest' }, threads);
    const [stalled, prompt] = await server.connectMany(2, { channels: ['state'] });
    stalled.socket.pause();

    for (const n of range(1, COUNT)) {
      await server.publish('state', { n, PADDING });
      assert.equal((await prompt.nextPayloads(1))[0].n, n);
    }
    stalled.socket.resume();
    await stalled.until(() => numbers(stalled).at(-1) === COUNT);

    // What came before the newest was in the kernel, most of it at the client's own end.
    const stale = numbers(stalled).slice(0, -1);
    assert.deepEqual(stale, range(1, stale.length));
    assert.ok(stale.length * PADDING.length < 1_000_000, `${stale.length} stale publications`);

    stalled.pushes.length = 0;
    await server.publishAll('state', [1, 2, 3]);
    assert.deepEqual(await stalled.nextPayloads(3), [1, 2, 3]);
  });
}

test('a stalled client outlasts write_timeout, which ends one in another namespace', async (t) => {
  const channel = openChannels();
  channel.namespaces = [{ ...channel.without_namespace, name: 'state', slow_consumer: 'latest' }];
  const server = await startServer(t, {
    channel,
    client: { queue_max_size: 100_000_000 },
    websocket: { write_timeout: '200ms' },
  });
  const skipping = await server.connect({ channels: ['state:a'] });
  const ordinary = await server.connect({ channels: ['a'] });
  skipping.socket.pause();
  ordinary.socket.pause();

  const payloads = range(1, COUNT).map((n) => ({ n, PADDING }));
  await server.publishAll('state:a', payloads);
  await server.publishAll('a', payloads);
  await until(async () => (await server.subscriberCount('a')) === 0);

  skipping.socket.resume();
  await skipping.until(() => numbers(skipping).at(-1) === COUNT);
  assert.ok(skipping.pushes.length < COUNT / 10);
});

test('a subscription that a token makes positioned never skips', async (t) => {
  const server = await start(t, { slow_consumer: 'latest', history_size: 1, history_ttl: '1m' });
  const override = { force_positioning: { value: true } };
  const client = await server.connect({ claims: { subs: { state: { override } } } });
  client.socket.pause();

  await server.publishAll('state', range(1, COUNT).map((n) => ({ n, PADDING })));
  await until(async () => (await server.subscriberCount('state')) === 0);
  client.socket.resume();

  await client.closed();
  assert.deepEqual(numbers(client), range(1, client.pushes.length));
});
