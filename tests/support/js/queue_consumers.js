// What the tests of the Kafka and Redis Streams consumers share.
import assert from 'node:assert/strict';
import { PATIENT, openChannels } from './options.js';
import { startRedis } from './redis/index.js';
import { Relay } from './relay.js';
import { until } from './waiting.js';

/** A node's options, with one consumer named `app`, and history in every channel. */
export const consumerConfig = (type, settings, more) => ({
  consumers: [{ name: 'app', enabled: true, type, [type]: settings }],
  channel: openChannels({ history_size: 100_000, history_ttl: '1h' }),
  prometheus: { enabled: true },
  ...more,
});

/** The body of a message that publishes `data`. */
export const envelope = (channel, data) =>
  JSON.stringify({ method: 'publish', payload: { channel, data } });

/** A Redis engine behind a relay, whose cut() and restore() make an outage: `{ engine, relay }`. */
export async function startFallibleEngine(t) {
  const redis = await startRedis(t);
  const relay = await Relay.start(t, redis.server.port);
  return { engine: redis.engine({ ...PATIENT, address: [relay.address] }), relay };
}

/** Waits until a channel's history has at least `count` publications, and returns them all. */
export async function untilPublications(node, channel, count) {
  const top = async () => (await node.api('history', { channel, limit: 0 })).result?.offset;
  await until(async () => (await top()) >= count, `${count} publications in ${channel}`);
  return (await node.result('history', { channel, limit: -1 })).publications;
}

/** Requires that a channel's history comes to hold exactly these payloads. */
export async function assertPublished(node, channel, expected) {
  const publications = await untilPublications(node, channel, expected.length);
  assert.deepEqual(publications.map(({ data }) => data), expected);
}
