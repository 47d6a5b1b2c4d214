// By default, subscribes to different channels run side by side, and nothing else does.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  FORMATS, PATIENT, Relay, THREADS, answered, openChannels, range, startProxied, startServer, until,
} from '../support/js/index.js';
import { startRedis } from '../support/js/redis/index.js';
import { SdkClient } from '../support/js/sdk.js';

const ALLOW = { result: {} };
const DENY = { error: { code: 403, message: 'forbidden' } };

const subscribe = (id, channel = `c${id}`) => ({ id, subscribe: { channel } });
const replies = (client, ids) => Promise.all(ids.map((id) => client.reply(id)));

/** A server whose subscribe proxy answers only when the test says so. */
function start(t, config) {
  const channel = openChannels({ subscribe_proxy_enabled: true });
  return startProxied(t, { subscribe: {} }, { channel, ...config });
}

for (const [i, [label, threads]] of THREADS.entries()) {
  const format = FORMATS[i];
  test(`${label}, ${format}: the SDK's 120 subscriptions are all with the backend at once`, async (t) => {
    const { server, backend } = await start(t, { node: { threads } });
    const client = await SdkClient.connect(server, { format });

    const subscribing = Promise.all(range(1, 120).map((n) => client.subscribe(`c${n}`)));
    for (const call of await backend.nextCalls(120)) call.answer(ALLOW);
    const subscriptions = await subscribing;

    // After a reconnect the SDK sends them all in one message.
    await server.result('disconnect', { user: format, disconnect: { code: 4000, reason: 'again' } });
    for (const call of await backend.nextCalls(120)) call.answer(ALLOW);
    await Promise.all(subscriptions.map((subscription) => subscription.next('subscribed')));

    await server.result('broadcast', { channels: range(1, 120).map((n) => `c${n}`), data: 'hello' });
    for (const subscription of subscriptions) assert.deepEqual(await subscription.nextPayloads(1), ['hello']);
    assert.equal(client.events.connected.length, 2);
  });
}

for (const [concurrency, most] of [[0, 128], [1, 1], [5, 5]]) {
  test(`with client.concurrency ${concurrency}, at most ${most} run at once`, async (t) => {
    const { server, backend } = await start(t, { client: { concurrency, channel_limit: 200 } });
    const client = await server.connect();
    const ids = range(10, 10 + most + 2);

    client.send(...ids.map((id) => subscribe(id)));
    const held = await backend.nextCalls(most);
    for (let extra = 0; extra < 3; extra++) {
      held.shift().answer(ALLOW);
      held.push(await backend.nextCall());
    }
    for (const call of held) call.answer(ALLOW);

    assert.ok((await replies(client, ids)).every((reply) => reply.subscribe));
    assert.equal(backend.mostAtOnce, most);
  });
}

test('another command waits for the subscribes before it, and those after it wait for it', async (t) => {
  const { server, backend } = await start(t);
  const client = await server.connect();

  client.send(subscribe(10), subscribe(11), { id: 12, publish: { channel: 'c10', data: 1 } }, subscribe(13));
  const calls = await backend.nextCalls(2);
  calls.find(({ body }) => body.channel === 'c11').answer(ALLOW);
  await client.reply(11);
  calls.find(({ body }) => body.channel === 'c10').answer(ALLOW);
  (await backend.nextCall()).answer(ALLOW);

  await client.reply(13);
  assert.deepEqual(answered(client), [11, 10, 12, 13]);
  assert.deepEqual(await client.nextPayloads(1), [1]);
  assert.equal(backend.mostAtOnce, 2);
});

test('a subscribe is not refused because of an earlier one that then fails', async (t) => {
  const { server, backend } = await start(t, { client: { channel_limit: 2 } });
  const client = await server.connect();
  backend.on('subscribe', () => (backend.calls.length % 2 === 1 ? DENY : ALLOW));

  // 11 has the channel of 10. 13 needs the last place under the limit, which 12 has reserved.
  client.send(subscribe(10, 'a'), subscribe(11, 'a'));
  const first = await replies(client, [10, 11]);
  client.send(subscribe(12), subscribe(13), subscribe(14), subscribe(15, 'a'));
  const second = await replies(client, [12, 13, 14, 15]);

  const outcomes = [...first, ...second].map(({ error }) => error?.code ?? 'ok');
  assert.deepEqual(outcomes, [403, 'ok', 403, 'ok', 106, 105]);
});

test('large replies wait for a client that is slow to read them', async (t) => {
  const { server, backend } = await start(t);
  const client = await server.connect();
  const ids = range(10, 129);
  const data = 'x'.repeat(100_000);

  client.socket.pause();
  client.send(...ids.map((id) => subscribe(id)));
  for (const call of await backend.nextCalls(ids.length)) call.answer({ result: { data } });
  await until(async () => (await server.nodeInfo()).num_subs > 0);
  await until(() => backend.calls.every(({ response }) => response.writableFinished));
  await server.result('info');
  client.socket.resume();

  assert.ok((await replies(client, ids)).every((reply) => reply.subscribe.data === data));
});

test('a pong that waits behind a command is not held against the client', async (t) => {
  const { server, backend } = await start(t, { client: { ping_interval: '1s', pong_timeout: '900ms' } });
  const client = await server.connect();

  client.send(subscribe(10), { id: 11, unsubscribe: { channel: 'other' } });
  const call = await backend.nextCall();
  const pings = client.pings + 2;
  await client.until(() => client.pings >= pings, 'a whole pong_timeout to pass');
  call.answer(ALLOW);

  await client.reply(11);
  await client.sync();
});

test('redis_user_command is asked about all of them at once, and still limits them', async (t) => {
  const redis = await startRedis(t);
  const relay = await Relay.start(t, redis.server.port);
  const redis_user_command = {
    enabled: true,
    redis: { address: relay.address, ...PATIENT },
    subscribe: { enabled: true, buckets: [{ rate: 20, interval: '1h' }] },
  };
  const server = await startServer(t, { channel: openChannels(), client: { rate_limit: { redis_user_command } } });
  const [ann, bob] = [await server.connect(), await server.connect({ user: 'bob' })];
  const ids = range(10, 34);

  ann.send(...ids.map((id) => subscribe(id)));
  const outcomes = (await replies(ann, ids)).map(({ error }) => error?.code ?? 'ok');
  assert.deepEqual(outcomes, [...Array(20).fill('ok'), ...Array(5).fill(111)]);

  // Redis gets all of Bob's calls, although none of its replies arrives.
  await redis.server.call('CONFIG', 'RESETSTAT');
  relay.silence();
  bob.send(...range(10, 29).map((id) => subscribe(id)));
  await until(async () => /cmdstat_pexpire:calls=20,/.test(await redis.server.call('INFO', 'commandstats')));
  assert.deepEqual(answered(bob), []);
  relay.reset();
});
