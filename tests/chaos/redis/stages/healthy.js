// @ts-check
import { startRedis } from '../../../support/js/redis/index.js';
import { BUSY_CHANNELS, BUSY_PLAIN_CHANNEL, plainChannel } from '../../traffic.js';
import { NODES } from './stage.js';

/** Together they get three times Redis's default limit on a subscriber's backlog. */
const BROADCAST_CHANNELS = 1000;
const BROADCAST_BYTES = 100_000;
/** What one connection gets of a broadcast must fit the default `client.queue_max_size`. */
const CHANNELS_PER_CLIENT = 8;
const LARGE_BYTES = 3_000_000;

/**
 * One Redis with its default limits, to which nothing is done. The nodes reach it directly, since a
 * relay would buffer what they are slow to read.
 * @param {import('../../../support/js/index.js').Scope} scope
 * @returns {Promise<import('./stage.js').Stage<import('../trial.js').Trial>>}
 */
export async function healthy(scope) {
  const redis = await startRedis(scope);
  let broadcasts = 0;

  return {
    engines: Array(NODES).fill(redis.engine()),
    strikes: {
      async broadcast(trial) {
        const prefix = `broadcast${++broadcasts}`;
        const channels = Array.from({ length: BROADCAST_CHANNELS }, (_, i) =>
          i % 10 === 0 ? `${prefix}-${i}` : plainChannel(`${prefix}-${i}`));
        for (let first = 0; first < channels.length; first += CHANNELS_PER_CLIENT) {
          const own = channels.slice(first, first + CHANNELS_PER_CLIENT);
          for (const node of trial.nodes) trial.traffic.addClient(node, `${prefix}-${first}`, own);
        }
        await trial.subscribed();
        // Every node sends a share at once, which fills the feeds faster than one node can.
        await Promise.all(trial.nodes.map((node, n) =>
          trial.publish(node, channels.filter((_, i) => i % NODES === n), BROADCAST_BYTES)));
      },
      async large(trial) {
        for (const channel of [trial.dice.pick(BUSY_CHANNELS), BUSY_PLAIN_CHANNEL]) {
          await trial.publish(trial.dice.pick(trial.nodes), [channel], LARGE_BYTES);
        }
      },
    },
  };
}
