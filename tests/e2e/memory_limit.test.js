// The bounds that follow from the node's memory limit.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { totalmem } from 'node:os';
import { test } from 'node:test';
import {
  HISTORY, MIB, NO_PINGS, THREADS, limitsOf, openChannels, range, rawPostHead, reload, scrape,
  startServer, until,
} from '../support/js/index.js';

function start(t, mebibytes, { threads = 2, ...config } = {}) {
  return startServer(t, {
    node: { threads, memory_limit: mebibytes * MIB },
    prometheus: { enabled: true },
    ...config,
  });
}

/** The unsent bytes that the kernel holds for each socket of the server, closed ones included. */
function sendQueues({ port }) {
  const local = `:${port.toString(16).toUpperCase().padStart(4, '0')}`;
  const rows = readFileSync('/proc/net/tcp', 'utf8').split('\n').map((row) => row.trim().split(/ +/));
  const own = rows.filter(([, address, , state]) => address?.endsWith(local) && state !== '0A');
  // A row can appear twice, because the table changes while it is read.
  return [...new Map(own.map(([, , peer, , queues]) => [peer, parseInt(queues, 16)])).values()];
}

test('the defaults are shares of the limit, up to their full sizes', async (t) => {
  const sharesAt = async (mebibytes) => {
    const limits = limitsOf(await start(t, mebibytes));
    return [limits.history, limits.client_queues, limits.api_body].map((bytes) => bytes / MIB);
  };

  assert.deepEqual(await sharesAt(256), [64, 32, 8]);
  assert.deepEqual(await sharesAt(65_536), [1024, 512, 64]);
  const { memory } = limitsOf(await startServer(t));
  assert.ok(memory > 0 && memory <= totalmem());
});

test('an option wins over its share, until a reload removes it', async (t) => {
  const server = await start(t, 32, {
    channel: { ...openChannels(HISTORY), history_memory_limit: 100 * MIB },
  });
  const held = async () => (await scrape(server)).sum('gyre_history_bytes');
  await server.logged(/history_memory_limit and client.total_queue_max_size exceed the memory/);
  for (const n of range(1, 24)) await server.publish(`c${n}`, 'x'.repeat(MIB / 2));
  assert.ok((await held()) > 12 * MIB);

  const { applied, deferred } = await reload(server, (config) => {
    delete config.channel.history_memory_limit;
    config.node.memory_limit *= 2;
  });

  assert.deepEqual([applied, deferred], [['channel.history_memory_limit'], ['node.memory_limit']]);
  assert.equal(limitsOf(server).history, 8 * MIB);
  await until(async () => (await held()) <= 8 * MIB, 'history to shrink');
});

test('memory limits the clients, unless connection_limit asks for more', async (t) => {
  const server = await start(t, 32);
  const { clients, clients_limited_by: cause } = limitsOf(server);
  assert.deepEqual([clients < 900, cause], [true, 'memory']);

  await reload(server, (config) => (config.client.connection_limit = 900));
  assert.ok(limitsOf(server).clients > 900);
});

const UNFINISHED = {
  'one long field': `GET /health HTTP/1.1\r\nHost: gyre\r\nCookie: ${'x'.repeat(60_000)}`,
  'many short fields': `GET /health HTTP/1.1\r\nHost: gyre\r\n${'a:\r\n'.repeat(15_000)}\r\n`.replace(
    'Host',
    'Content-Length: 1\r\nHost',
  ),
  'a body': `POST /emulation HTTP/1.1\r\nHost: gyre\r\nContent-Length: 60001\r\n\r\n${'x'.repeat(60_000)}`,
};

for (const [name, request] of Object.entries(UNFINISHED)) {
  test(`unfinished requests with ${name} give way at their share`, async (t) => {
    const server = await start(t, 32, { sse: { enabled: true } });
    const fitting = Math.floor(limitsOf(server).unfinished_input / 60_000);
    const small = await server.rawSocket();
    small.write('GET /health HTTP/1.1\r\n');
    const crowd = await Promise.all(range(1, 60).map(() => server.rawSocket()));

    for (const raw of crowd) raw.write(request);

    await server.logged(/unfinished input has used up its share of memory/);
    await until(() => crowd.filter(({ ended }) => !ended).length <= fitting, 'the rest to be closed');
    const { status, body } = await crowd.find(({ ended, error }) => ended && !error).readResponse();
    assert.deepEqual([status, body], [503, 'too much unfinished input is held\n']);
    await server.publish('news', 'x'.repeat(MIB / 2));
    small.write('Host: gyre\r\n\r\n');
    assert.equal((await small.readResponse()).status, 200);
  });
}

test('API bodies in progress share a bound, which spares small calls', async (t) => {
  const server = await start(t, 32);
  const begin = async (length) => {
    const raw = await server.rawSocket();
    raw.write(rawPostHead('/api/info', length, 'Expect: 100-continue\r\n'));
    return { raw, ...(await raw.readResponse()) };
  };
  assert.equal((await begin(MIB + 1)).status, 413);
  const [first, second, third] = [await begin(MIB), await begin(MIB), await begin(MIB)];

  assert.deepEqual([first.status, second.status, third.status], [100, 100, 503]);
  assert.equal(third.headers['retry-after'], '1');
  await server.result('info');
  first.raw.write('{}'.padEnd(MIB));
  assert.equal((await first.raw.readResponse()).status, 200);
  await until(async () => (await begin(MIB)).status === 100, 'the freed room');
});

test('a body as large as max_request_body_size gets in when it is alone', async (t) => {
  const server = await start(t, 32, { http_api: { max_request_body_size: 3 * MIB } });

  await server.result('info', '{}'.padEnd(3 * MIB));
});

for (const [label, threads] of THREADS) {
  test(`${label}: the kernel holds no more than its share for stalled clients`, async (t) => {
    const server = await start(t, 64, { threads, client: NO_PINGS, channel: openChannels() });
    const [prompt, ...stalled] = await server.connectMany(21, { channels: ['news'] });
    for (const client of stalled) client.socket.pause();
    const filler = 'x'.repeat(48 << 10);

    let most = 0;
    for (let n = 1; (await server.subscriberCount('news')) > 1; n++) {
      assert.ok(n < 1000, 'still subscribed with 48 MiB unread');
      await server.publish('news', { n, filler });
      assert.deepEqual(await prompt.nextPayloads(1), [{ n, filler }]);
      if (n % 8 === 0) most = Math.max(most, sendQueues(server).reduce((a, b) => a + b));
    }

    assert.ok(most > MIB && most <= limitsOf(server).send_buffers, `${most} bytes`);
  });
}

test('a client is not slow for what the kernel refuses only because of that share', async (t) => {
  const server = await start(t, 32, { client: NO_PINGS, channel: openChannels() });
  const client = await server.connect({ channels: ['news'] });
  const payloads = range(1, 70).map((n) => ({ n, filler: 'x'.repeat(48 << 10) }));

  client.socket.pause();
  for (const data of payloads) await server.publish('news', data);
  await until(async () => (await scrape(server)).sum('gyre_queued_bytes') > MIB, 'a queue past its limit');
  client.socket.resume();

  assert.deepEqual(await client.nextPayloads(payloads.length), payloads);
});

test('long API responses share a bound, which spares short ones and writes', async (t) => {
  const server = await start(t, 64, { channel: openChannels(HISTORY) });
  for (let i = 0; i < 10; i++) await server.publish('long', 'x'.repeat(1_400_000));
  await server.publish('short', 1);
  const read = (channel) => server.api('history', { channel, limit: -1 });
  const slow = await server.rawSocket();
  const body = JSON.stringify({ channel: 'long', limit: -1 });
  const began = once(slow.socket, 'data').then(() => slow.socket.pause());
  slow.write(rawPostHead('/api/history', body.length) + body);
  await began;

  const { error } = await read('long');
  assert.equal(error.code, 100);
  assert.match(error.message, /other long responses have yet to be read/);
  assert.equal((await read('short')).result.publications.length, 1);
  const channels = range(1, 3000).map((n) => `c${n}`);
  assert.equal((await server.result('broadcast', { channels, data: 1 })).responses.length, 3000);

  slow.destroy();
  await until(async () => (await read('long')).result, 'the freed room');
});

test('the queues of all mediums share a bound', async (t) => {
  const channel = openChannels({ medium_queue: true, medium_queue_max_size: MIB });
  channel.namespaces = [{ name: 'held', allow_subscribe_for_client: true, broadcast_delay: '1h' }];
  const server = await start(t, 32, { threads: 1, client: NO_PINGS, channel });
  const held = range(1, 5).map((n) => `held:${n}`);
  await server.connect({ channels: ['news', ...held] });
  for (const name of held) await server.publish(name, 'x'.repeat(MIB / 2));

  // With one thread, the medium cannot drain during a time slice of a batch.
  await until(async () => {
    await server.publishAll('news', range(1, 100));
    return (await scrape(server)).sum('gyre_medium_dropped_publications_total') > 0;
  }, 'a publication to be dropped');

  await server.logged(/the mediums have used up their share of memory/);
});

test('a client that is dropped with a full socket leaves nothing in the kernel', async (t) => {
  const server = await start(t, 256, {
    client: { ...NO_PINGS, queue_max_size: 64 * MIB, total_queue_max_size: MIB },
    channel: openChannels(),
  });
  const client = await server.connect({ channels: ['news'] });
  client.socket.pause();

  await until(async () => {
    await server.publishAll('news', Array(10).fill('x'.repeat(48 << 10)));
    return (await server.subscriberCount('news')) === 0;
  }, 'the client to be dropped');

  await until(() => sendQueues(server).every((bytes) => bytes === 0), 'the buffer to be freed');
});
