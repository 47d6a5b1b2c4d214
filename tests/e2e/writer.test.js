// Each connection's writer, through the `client` options: frames, delays and limits.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  THREADS, openChannels, range, signToken, startServer, takesAtLeast, until,
} from '../support/js/index.js';

const FLUSH_MODES = {
  immediate: { max_messages_in_frame: 1 },
  merged: {},
  delayed: { write_delay: '5ms' },
  'timer-driven': { write_delay: '5ms', write_with_timer: true },
};
const CONNECT = { id: 1, connect: { token: signToken({ sub: 'ann', channels: ['news'] }) } };

/** With one thread, a batch is queued before the first write, so frames are as full as allowed. */
const start = (t, client, threads = 1) =>
  startServer(t, { node: { threads }, client, channel: openChannels() });
const frameSizes = (client) => client.frames.map(({ replies }) => replies.length);
const noOps = (count) =>
  range(2, count + 1).map((id) => ({ id, unsubscribe: { channel: 'none' } }));

for (const [mode, delay] of Object.entries({
  'no delay': {},
  delayed: { write_delay: '50ms' },
  'timer-driven': { write_delay: '50ms', write_with_timer: true },
})) {
  for (const size of [1, 4, undefined, 64, -1]) {
    test(`${mode}: frames fill up to max_messages_in_frame ${size ?? 'unset'}`, async (t) => {
      const server = await start(t, { ...delay, max_messages_in_frame: size });
      const clients = await server.connectMany(2, { claims: { channels: ['news'] } });

      await server.publishAll('news', range(1, 200));

      for (const client of clients) {
        assert.deepEqual(await client.nextPayloads(200), range(1, 200));
        const fullest = Math.max(...frameSizes(client));
        assert.ok(size === -1 ? fullest > 64 : fullest === (size ?? 16), `${frameSizes(client)}`);
      }
    });
  }
}

for (const write_with_timer of [false, true]) {
  const mode = write_with_timer ? 'timer-driven' : 'delayed';

  test(`${mode}: each lone message waits for write_delay`, async (t) => {
    const server = await start(t, { write_delay: '200ms', write_with_timer });
    const client = await server.connect({ claims: { channels: ['news'] } });

    for (const n of [1, 2]) {
      await takesAtLeast(200, () => Promise.all([server.publish('news', n), client.nextPush()]));
    }
  });

  test(`${mode}: what comes during the delay shares a frame, which a close sends`, async (t) => {
    const server = await start(t, { write_delay: '1h', write_with_timer });
    const client = await server.open();
    client.send(CONNECT);
    await until(() => server.subscriberCount('news'));

    for (const n of range(1, 3)) await server.publish('news', n);
    assert.deepEqual(client.frames, []);
    await server.result('disconnect', { user: 'ann' });

    assert.equal(await client.closed(), 3503);
    assert.deepEqual(frameSizes(client), [4]);
  });

  test(`${mode}: full frames do not wait a delay each`, async (t) => {
    const server = await start(t, {
      write_delay: '300ms',
      write_with_timer,
      max_messages_in_frame: 2,
    });
    const client = await server.connect({ claims: { channels: ['news'] } });

    await server.publishAll('news', range(1, 2001));

    assert.deepEqual(await client.nextPayloads(2001), range(1, 2001));
  });
}

test('delayed: a frame that is already full does not wait', async (t) => {
  const client = await (await start(t, { write_delay: '1h', max_messages_in_frame: 1 })).open();

  client.send(CONNECT);

  await client.reply(1);
  assert.deepEqual(frameSizes(client), [1]);
});

test('timer-driven: even a full frame waits for the timer', async (t) => {
  const options = { write_delay: '300ms', write_with_timer: true, max_messages_in_frame: 4 };
  const client = await (await start(t, options)).open();

  await takesAtLeast(300, () => {
    client.send(CONNECT, ...noOps(3));
    return client.reply(1);
  });
});

for (const [label, threads] of THREADS) {
  for (const [mode, options] of Object.entries(FLUSH_MODES)) {
    test(`${label}, ${mode}: a queue that grows and shrinks keeps its order`, async (t) => {
      for (const queue of [
        { queue_shrink_delay: '-1s', queue_initial_cap: 1 },
        { queue_shrink_delay: '2ms', queue_initial_cap: 16 },
      ]) {
        const server = await start(t, { ...options, ...queue }, threads);
        const clients = await server.connectMany(4, { channels: ['news'] });

        for (const burst of [300, 1, 17, 500, 2, 64, 1].map((count) => range(1, count))) {
          await server.publishAll('news', burst);
          for (const client of clients) {
            assert.deepEqual(await client.nextPayloads(burst.length), burst);
          }
        }
      }
    });

    test(`${label}, ${mode}: a reader that pauses gets it all, then the close code`, async (t) => {
      const server = await start(t, { ...options, queue_max_size: 64 << 20 }, threads);
      const client = await server.connect({ channels: ['news'] });
      const payloads = range(1, 60).map((n) => String(n).padEnd(100_000));

      client.socket.pause();
      await server.publishAll('news', payloads);
      client.socket.resume();
      await client.until(() => client.pushes.length === payloads.length);
      await server.api('batch', {
        commands: [{ publish: { channel: 'news', data: 'last' } }, { disconnect: { user: 'ann' } }],
      });

      assert.equal(await client.closed(), 3503);
      assert.deepEqual(await client.nextPayloads(61), [...payloads, 'last']);
    });
  }
}

test('a reader that takes nothing for write_timeout is dropped with 3009', async (t) => {
  const server = await startServer(t, {
    log: { level: 'debug' },
    client: { queue_max_size: 1 << 30 },
    websocket: { write_timeout: '200ms' },
    channel: openChannels(),
  });
  const client = await server.connect({ channels: ['news'] });
  client.socket.pause();

  await server.publishAll('news', Array(16).fill('x'.repeat(1 << 20)));

  await server.untilSubscribers('news', 0);
  await server.logged(/\b3009\b|write error/);
});
