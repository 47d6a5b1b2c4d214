// An order succeeds only when every known node has carried it out, whatever becomes of the links.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  PATIENT, Relay, connectOutcome, crash, onRedis, openChannels, startNode, startNodes, unixTime,
  until, untilClustered, untilReady,
} from '../support/js/index.js';
import { natsBroker, startNats } from '../support/js/nats.js';
import { startRedis } from '../support/js/redis/index.js';

/** Each starts a broker, and gives its port and a function from a port to a node's configuration. */
const BROKERS = Object.entries({
  async Redis(t) {
    const redis = await startRedis(t);
    const at = (port) => ({ engine: redis.engine({ ...PATIENT, address: [`127.0.0.1:${port}`] }) });
    return { port: redis.server.port, at };
  },
  async NATS(t) {
    const { port } = await startNats(t);
    return { port, at: (via) => ({ broker: natsBroker({ url: `nats://127.0.0.1:${via}` }) }) };
  },
});

// Its subscribers are not told of an outage, so only an order ends their subscriptions.
const UNINTERRUPTED = { channel: openChannels({ slow_consumer: 'latest' }) };

/** Two nodes, of which `far` reaches the broker through `relay`. */
async function startPair(t, startBroker, more = UNINTERRUPTED) {
  const { port, at } = await startBroker(t);
  const relay = await Relay.start(t, port);
  const [near, far] = await startNodes(t, { ...at(port), ...more }, { ...at(relay.port), ...more });
  return { near, far, relay };
}

const connectAll = (node, users) =>
  Promise.all(users.map((user) => node.connect({ user, channels: ['news'], claims: { jti: user } })));

const publicationsOf = (client) => client.received.filter(({ push }) => push?.pub);

describe('orders', { concurrency: true }, () => {
  for (const [name, startBroker] of BROKERS) {
    test(`${name}: a link that is down for a moment only delays them`, async (t) => {
      const { near, far, relay } = await startPair(t, startBroker);
      const users = ['closed', 'removed', 'added', 'refreshed', 'blocked', 'revoked'];
      const [closed, removed, added, refreshed, blocked, revoked] = await connectAll(far, users);
      const witness = await near.connect({ user: 'closed' });

      relay.cut();
      const calls = Promise.all([
        near.result('unsubscribe', { user: 'removed', channel: 'news' }),
        near.result('subscribe', { user: 'added', channel: 'extra' }),
        near.result('refresh', { user: 'refreshed', expire_at: unixTime(3600) }),
        near.result('block_user', { user: 'blocked' }),
        near.result('revoke_token', { uid: 'revoked' }),
        near.result('disconnect', { user: 'closed' }),
      ]);
      await witness.closed();
      await sleep(1000); // The far node knows the time of the order only to within its travel time.
      relay.restore();
      await calls;

      for (const channel of ['news', 'extra']) await near.publish(channel, channel);
      await added.until(() => added.pushes.some(({ pub }) => pub?.data === 'extra'));
      assert.equal(added.pushes.filter((push) => push.subscribe).length, 1);
      await refreshed.sync();
      assert.equal(refreshed.pushes.filter((push) => push.refresh).length, 1);
      await removed.sync();
      assert.equal(removed.pushes.filter((push) => push.unsubscribe?.code === 2000).length, 1);
      const codes = await Promise.all([closed, blocked, revoked].map((client) => client.closed()));
      assert.deepEqual(codes, [3503, 3503, 3500]);
      for (const client of [closed, removed, blocked, revoked]) {
        assert.deepEqual(publicationsOf(client), []);
      }
    });

    test(`${name}: one that is delayed spares a connection made after it`, async (t) => {
      const { near, far, relay } = await startPair(t, startBroker);
      const [witness, earlier] = await Promise.all([near.connect(), far.connect()]);

      relay.cut();
      const call = near.result('disconnect', { user: 'ann' });
      await witness.closed();
      await sleep(1000); // The far node knows the time of the order only to within its travel time.
      const later = await far.connect();
      relay.restore();
      await call;

      assert.equal(await earlier.closed(), 3503);
      await later.sync();
    });

    test(`${name}: a node that is killed starts again at once, with the bans`, async (t) => {
      const { port, at } = await startBroker(t);
      const [survivor, killed] = await startNodes(t, at(port), at(port));
      await survivor.result('block_user', { user: 'ann' });

      await crash(killed);
      const restarted = await startNode(t, at(port));

      assert.equal(await connectOutcome(restarted, { sub: 'ann' }), 3503);
    });

    test(`${name}: a node that was forgotten carries them out before it delivers again`, async (t) => {
      const { near, far, relay } = await startPair(t, startBroker);
      const users = ['closed', 'removed', 'added', 'blocked', 'bystander'];
      const [closed, removed, added, blocked, bystander] = await connectAll(far, users);

      relay.cut();
      assert.equal((await near.api('disconnect', { user: 'closed' })).error.code, 100);
      await near.logged(/node forgotten/);
      await near.result('disconnect', { user: 'closed', disconnect: { code: 4501, reason: 'bye' } });
      await near.result('unsubscribe', { user: 'removed', channel: 'news' });
      await near.result('subscribe', { user: 'added', channel: 'extra' });
      await near.result('block_user', { user: 'blocked' });
      // A connection that is made after the order is not concerned by it. The far node can tell
      // the order's time only as exactly as a message travels, so this one comes clearly later.
      await sleep(2000);
      const successor = await far.connect({ user: 'closed' });

      relay.restore();
      await until(async () => {
        await near.publish('news', 'secret');
        return closed.ending && (await far.request('GET', '/ready')).status === 200;
      }, 'the node to catch up');

      const codes = await Promise.all([closed, added, blocked].map((client) => client.closed()));
      assert.deepEqual(codes, [4501, 3010, 3503]);
      await removed.until(() => removed.pushes.some((push) => push.unsubscribe?.code === 2000));
      for (const client of [closed, removed, blocked]) assert.deepEqual(publicationsOf(client), []);
      await near.publish('news', 'public');
      await bystander.until(() => bystander.pushes.some(({ pub }) => pub.data === 'public'));
      await successor.sync();
    });
  }

  test('a node whose missed orders nobody has kept makes all its clients reconnect', async (t) => {
    const { port, at } = await BROKERS[0][1](t);
    const relay = await Relay.start(t, port);
    const [near, far] = await startNodes(t, at(port), at(relay.port));
    const client = await far.connect();

    relay.cut();
    await near.logged(/node forgotten/);
    await near.result('disconnect', { user: 'ann' });
    await near.stop();
    await startNodes(t, at(port));
    relay.restore();

    assert.equal(await client.closed(), 3010);
    await untilReady(far);
  });

  test('single_connection admits a client only once the other node has closed its rival', async (t) => {
    const { near, far, relay } = await startPair(t, BROKERS[0][1], {
      channel: openChannels({ presence: true, slow_consumer: 'latest' }),
      client: { subscribe_to_user_personal_channel: { enabled: true, single_connection: true } },
    });
    const first = await far.connect();

    relay.cut();
    assert.equal(await connectOutcome(near, { sub: 'ann' }), 3004);
    relay.restore();
    await untilClustered([near, far]);

    await near.connect();
    assert.equal(await first.closed(), 3504);
  });

  test('a node that was killed makes them fail until it is forgotten', async (t) => {
    const config = await onRedis(t);
    const [a, b] = await startNodes(t, config, config);

    await crash(b);
    const answers = await Promise.all(['disconnect', 'block_user'].map((m) => a.api(m, { user: 'ann' })));

    assert.deepEqual(answers.map(({ error }) => error?.code), [100, 100]);
    await a.logged(/has fallen silent/);
    await a.result('disconnect', { user: 'ann' });
  });
});
