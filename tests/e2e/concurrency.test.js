// Commands that overlap one that is waiting. What makes it wait is a key set that is slow to come.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { test } from 'node:test';
import {
  THREADS, answered, ecKey, jwkOf, openChannels, range, signToken, startKeyServer, startServer,
  unixTime, until,
} from '../support/js/index.js';

const key = ecKey();

const token = (channel, claims) =>
  signToken({ sub: 'ann', iss: 'id', channel, ...claims }, { alg: 'ES256', key: key.privateKey, kid: 'only' });
const slowSubscribe = (id, channel) => ({ id, subscribe: { channel, token: token(channel) } });
const quickPublish = (id) => ({ id, publish: { channel: 'other', data: id } });

/** A server whose subscription tokens wait for `release()`. `asked` resolves once one does. */
async function start(t, concurrency) {
  const keys = await startKeyServer(t, { '/keys': [jwkOf(key, { kid: 'only' })] });
  keys.held = [];
  const asked = once(keys.server, 'request');

  const jwks_public_endpoint = `${keys.url}/keys`;
  const server = await startServer(t, {
    client: { concurrency, subscription_token: { enabled: true, jwks_public_endpoint, issuer: 'id' } },
    channel: openChannels({ presence: true }),
  });
  return { server, client: await server.connect(), asked, release: keys.release };
}

test('by default a command waits for the one before it, and no other client does', async (t) => {
  const { server, client, asked, release } = await start(t, 0);
  const neighbours = await server.connectMany(2);

  client.send(slowSubscribe(10, 'a'), quickPublish(11));
  client.send(quickPublish(12));
  await asked;
  await Promise.all(neighbours.map((neighbour) => neighbour.sync()));
  release();

  await client.reply(12);
  assert.deepEqual(answered(client), [10, 11, 12]);
});

test('with client.concurrency it overtakes', async (t) => {
  const { client, release } = await start(t, 2);

  client.send(slowSubscribe(10, 'a'), quickPublish(11), quickPublish(12));
  await client.reply(12);
  release();

  await client.reply(10);
  assert.deepEqual(answered(client), [11, 12, 10]);
});

test('no more than client.concurrency commands run at once', async (t) => {
  const { server, client, asked, release } = await start(t, 2);

  client.send(slowSubscribe(10, 'a'), slowSubscribe(11, 'b'), quickPublish(12));
  await asked;
  await server.result('info');
  release();

  await Promise.all([10, 11, 12].map((id) => client.reply(id)));
  assert.notEqual(answered(client)[0], 12);
});

test('of two overlapping subscribes, one is refused and nothing comes twice', async (t) => {
  const { server, client, release } = await start(t, 4);

  client.send(slowSubscribe(10, 'a'), { id: 11, subscribe: { channel: 'a' } });
  assert.equal((await client.reply(11)).error.code, 105);
  release();

  assert.deepEqual(await client.reply(10), { id: 10, subscribe: {} });
  await server.publishAll('a', [1, 2]);
  assert.deepEqual(await client.nextPayloads(2), [1, 2]);
});

test('an unsubscribe that overlaps its subscribe has the last word', async (t) => {
  const { server, client, asked, release } = await start(t, 4);

  client.send(slowSubscribe(10, 'a'), { id: 11, unsubscribe: { channel: 'a' } });
  await asked;
  release();

  await client.reply(11);
  assert.deepEqual(answered(client), [10, 11]);
  assert.equal(await server.subscriberCount('a'), 0);
  await server.publish('a', 'unheard');
  await client.assertQuiet();
});

test('a late sub_refresh leaves a newer subscription alone', async (t) => {
  const { server, client, asked, release } = await start(t, 4);
  await client.subscribe('a');
  const claims = { info: 'stale', exp: unixTime(3600) };

  client.send(
    { id: 10, sub_refresh: { channel: 'a', token: token('a', claims) } },
    { id: 11, unsubscribe: { channel: 'a' } },
    { id: 12, subscribe: { channel: 'a' } },
  );
  await Promise.all([asked, client.reply(12)]);
  release();
  await client.reply(10);

  await client.publish('a', 1);
  assert.equal((await client.nextPush()).pub.info.chan_info, undefined);
  assert.equal(await server.subscriberCount('a'), 1);
});

for (const concurrency of [0, 4]) {
  test(`concurrency ${concurrency}: a hang-up during a subscribe leaves no ghost`, async (t) => {
    const { server, client, asked, release } = await start(t, concurrency);
    const survivor = await server.connect();

    client.send(slowSubscribe(10, 'a'));
    await asked;
    client.destroy();
    survivor.send(slowSubscribe(10, 'a'));
    release();
    assert.ok((await survivor.reply(10)).subscribe);

    await until(async () => {
      const { presence } = await server.result('presence', { channel: 'a' });
      const alone = Object.keys(presence).join() === survivor.connection.client;
      return alone && (await server.subscriberCount('a')) === 1;
    }, 'the survivor to be alone');
  });
}

for (const [label, threads] of THREADS) {
  test(`${label}: with client.concurrency, every command gets one reply`, async (t) => {
    const server = await startServer(t, {
      node: { threads },
      client: { concurrency: 8 },
      channel: openChannels({ presence: true, allow_presence_for_client: true }),
    });
    const methods = ['subscribe', 'presence', 'unsubscribe', 'presence_stats'];
    const ids = range(100, 499);

    await Promise.all((await server.connectMany(4)).map(async (client) => {
      client.send(...ids.map((id) => ({ id, [methods[id % 4]]: { channel: 'room' } })));
      for (const id of ids) assert.ok((await client.reply(id))[methods[id % 4]], `reply ${id}`);
      assert.deepEqual(answered(client).sort(), ids);
    }));

    assert.equal(await server.subscriberCount('room'), 0);
  });
}
