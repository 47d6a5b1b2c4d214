// Per-channel batching: batch_max_size, batch_max_delay and batch_flush_latest.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  FORMATS, HISTORY, JOIN_LEAVE, RECOVERY, THREADS, openChannels, range, signToken, startServer,
  takesAtLeast,
} from '../support/js/index.js';

/** A client of `held:a`, which has `options`, and of the ordinary channel `free`. */
async function start(t, options, format) {
  const server = await startServer(t, { channel: openChannels({}, { held: options }) });
  return [server, await server.connect({ format, channels: ['held:a', 'free'] })];
}

/** Shows that whatever is held stays held: a later publication elsewhere comes first. */
async function assertOvertaken(server, client) {
  await server.publish('free', 'overtaking');
  assert.deepEqual(await client.nextPayloads(1), ['overtaking']);
}

for (const format of FORMATS) {
  test(`${format}: a batch moves when it has batch_max_size items`, async (t) => {
    const [server, client] = await start(t, { batch_max_size: 3 }, format);

    for (const round of [[1, 2, 3], [4, 5, 6]]) {
      for (const n of round.slice(0, 2)) await server.publish('held:a', n);
      await assertOvertaken(server, client);
      await server.publish('held:a', round[2]);
      assert.deepEqual(await client.nextPayloads(3), round);
      assert.equal(client.frames.at(-1).replies.length, 3);
    }
  });
}

test('a batch moves batch_max_delay after its first item', async (t) => {
  const [server, client] = await start(t, { batch_max_size: 100, batch_max_delay: '200ms' });

  for (const round of [[1, 2], [3]]) {
    await takesAtLeast(200, async () => {
      await server.publishAll('held:a', round);
      assert.deepEqual(await client.nextPayloads(round.length), round);
    });
  }
});

test('a full batch does not wait for the delay', async (t) => {
  const [server, client] = await start(t, { batch_max_size: 2, batch_max_delay: '1h' });

  await server.publishAll('held:a', range(1, 5));

  assert.deepEqual(await client.nextPayloads(4), range(1, 4));
  await assertOvertaken(server, client);
});

test('an unsubscribe discards the batch, and a close sends it', async (t) => {
  const [server, client] = await start(t, { batch_max_delay: '1h' });
  await server.publish('held:a', 'discarded');
  await assertOvertaken(server, client);

  await client.result('unsubscribe', { channel: 'held:a' });
  await client.subscribe('held:a');
  await server.publish('held:a', 'sent');
  await server.result('disconnect', { user: 'ann' });

  assert.equal(await client.closed(), 3503);
  assert.deepEqual(client.pushes, [{ channel: 'held:a', pub: { data: 'sent' } }]);
});

test('batch_flush_latest sends joins and leaves, then the newest publication', async (t) => {
  const batching = { batch_max_size: 4, batch_max_delay: '1h', batch_flush_latest: true };
  const [server, client] = await start(t, { ...HISTORY, ...JOIN_LEAVE, ...batching });

  await server.publishAll('held:a', range(1, 10));
  const bob = await server.connect({ user: 'bob', channels: ['held:a'] });
  await server.publish('held:a', 11);
  await bob.result('unsubscribe', { channel: 'held:a' });

  const summary = ({ join, leave, pub }) =>
    pub?.offset ?? (join ? `+${join.info.user}` : `-${leave.info.user}`);
  assert.deepEqual((await client.nextPushes(4)).map(summary), ['+ann', '+bob', '-bob', 11]);
  await client.assertQuiet();
});

test('batch_flush_latest sends the newest publication after each delay', async (t) => {
  const options = { batch_max_delay: '200ms', batch_flush_latest: true };
  const [server, client] = await start(t, options);

  for (const last of [100, 200]) {
    await server.publishAll('held:a', range(last - 99, last));
    await client.until(() => client.pushes.at(-1)?.pub.data === last);
  }

  assert.ok(client.pushes.length < 50, `${client.pushes.length} of 200 were sent`);
});

test('batch_flush_latest skips nothing for a subscriber with a position', async (t) => {
  const options = { ...HISTORY, batch_max_delay: '20ms', batch_flush_latest: true };
  const namespaces = { forced: { ...options, ...RECOVERY }, asked: { ...options, allow_recovery: true } };
  const server = await startServer(t, { channel: openChannels(options, namespaces) });
  const override = { force_positioning: { value: true } };
  const client = await server.connect({ claims: { subs: { claim: { override } } } });
  await client.subscribe('forced:a');
  await client.subscribe('asked:a', { recoverable: true });
  await client.subscribe('token', { token: signToken({ sub: 'ann', channel: 'token', override }) });
  await server.result('subscribe', { user: 'ann', channel: 'api', override });
  assert.equal((await client.nextPush()).subscribe.positioned, true);

  for (const channel of ['forced:a', 'asked:a', 'claim', 'token', 'api']) {
    await server.publishAll(channel, range(1, 5));
    await client.until(() => client.pushes.at(-1)?.pub.data === 5);
    assert.deepEqual(client.pushes.splice(0).map(({ pub }) => pub.data), range(1, 5), channel);
  }
});

for (const [label, threads] of THREADS) {
  test(`${label}: batches of several channels each keep their order`, async (t) => {
    const channel = openChannels({ ...RECOVERY, batch_max_size: 7, batch_max_delay: '5ms' });
    const server = await startServer(t, { node: { threads }, channel });
    const channels = ['a', 'b', 'c'];
    const clients = await server.connectMany(6, { channels });

    await Promise.all(channels.map(async (name) => {
      for (let n = 0; n < 100; n += 10) await server.publishAll(name, range(n + 1, n + 10));
    }));

    for (const client of clients) {
      const pushes = await client.nextPushes(300);
      for (const name of channels) {
        const own = pushes.filter((push) => push.channel === name);
        assert.deepEqual(own.map(({ pub }) => pub.data), range(1, 100));
      }
    }
  });
}
