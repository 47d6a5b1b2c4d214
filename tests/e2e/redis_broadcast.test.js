// A broadcast that is three times Redis's default limit on what a pub/sub connection may have unread.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { NO_PINGS, PATIENT, defer, range, untilClustered } from '../support/js/index.js';
import { Publisher, startNode, startRedis } from '../support/js/redis/index.js';

const CHANNEL_COUNT = 1000;
const PAYLOAD = 'x'.repeat(100_000);

/** So few that all of a client's publications fit the default client.queue_max_size. */
const CHANNELS_PER_CLIENT = 8;

const channelsIn = (prefix) => range(1, CHANNEL_COUNT).map((n) => `${prefix}${n}`);

/** Two nodes on a Redis with default limits. The second's pub/sub passes through `relay`. */
async function startPair(t, { relayed = false } = {}) {
  const redis = await startRedis(t);
  const relay = relayed && await redis.server.pubsubRelay(t);
  const start = (more) => startNode(t, redis.engine({ ...PATIENT, ...more }), { client: NO_PINGS });
  const nodes = [await start(), await start(relayed && { address: relay.address })];
  await untilClustered(nodes);
  return { redis, relay, nodes };
}

/** Subscribes to `channels` on `node`, and returns a function that requires PAYLOAD in each. */
async function subscribeAll(node, channels) {
  const shares = range(0, channels.length / CHANNELS_PER_CLIENT - 1).map((i) =>
    channels.slice(i * CHANNELS_PER_CLIENT, (i + 1) * CHANNELS_PER_CLIENT));
  const clients = await Promise.all(shares.map((share) => node.connect({ channels: share })));
  return async () => {
    for (const [i, client] of clients.entries()) {
      const pushes = await client.nextPushes(CHANNELS_PER_CLIENT);
      const whole = pushes.filter(({ pub }) => pub?.data === PAYLOAD).map(({ channel }) => channel);
      assert.deepEqual(whole.sort(), shares[i].sort());
    }
  };
}

/**
 * Broadcasts from `publisher` while it also publishes in an unrelated channel, and requires that
 * everything arrives on each of `readers`. `hinder` is called as the broadcast begins.
 */
async function assertBroadcastArrives(t, { redis, publisher, readers, channels, hinder }) {
  const checks = await Promise.all(readers.map((node) => subscribeAll(node, channels)));
  const bystanders = await Promise.all(readers.map((node) => node.connect({ channels: ['unrelated'] })));
  const unrelated = new Publisher(t, publisher, 'unrelated');
  await unrelated.progress();

  const [, { responses }] = await Promise.all([
    hinder?.(),
    publisher.result('broadcast', { channels, data: PAYLOAD }),
  ]);

  assert.deepEqual(responses.filter(({ error }) => error), []);
  assert.doesNotMatch(redis.server.process.stdout, /output buffer limits/);
  for (const check of checks) await check();
  const replies = await unrelated.stop();
  assert.deepEqual(replies.filter(({ error }) => error), []);
  for (const client of bystanders) {
    assert.deepEqual(await client.nextPayloads(replies.length), range(1, replies.length));
  }
}

test('100 KB to 1,000 channels arrives on the publishing node and on another', async (t) => {
  const { redis, nodes } = await startPair(t);
  const channels = channelsIn('plain');

  await assertBroadcastArrives(t, { redis, publisher: nodes[0], readers: nodes, channels });
});

test('it arrives, with history, on a node whose link is slow', async (t) => {
  const { redis, relay, nodes: [publisher, slow] } = await startPair(t, { relayed: true });
  const hinder = () => relay.throttle(40e6);
  const channels = channelsIn('stream:');

  await assertBroadcastArrives(t, { redis, publisher, readers: [slow], channels, hinder });
});

test('it arrives on a node that stands still for a moment', async (t) => {
  const { redis, nodes: [publisher, stalled] } = await startPair(t);
  defer(t, () => stalled.process.signal('SIGCONT'));
  const hinder = async () => {
    stalled.process.freeze();
    await sleep(1000); // The length of the fault.
    stalled.process.signal('SIGCONT');
  };
  const channels = channelsIn('plain');

  await assertBroadcastArrives(t, { redis, publisher, readers: [stalled], channels, hinder });
});
