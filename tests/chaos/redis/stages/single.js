// @ts-check
import { startRedis } from '../../../support/js/redis/index.js';
import { NODES, forEachNode } from './stage.js';

/** @typedef {import('../base_trial.js').BaseTrial} Trial */

/**
 * One Redis, which each node reaches through a relay of its own.
 * @param {import('../../../support/js/index.js').Scope} scope
 * @returns {Promise<import('./stage.js').Stage>}
 */
export async function single(scope) {
  const redis = await startRedis(scope);
  const relays = await forEachNode(() => redis.server.pubsubRelay(scope));

  /**
   * @param {'cut' | 'silence'} how
   * @param {Trial} trial
   */
  async function breakLink(how, trial) {
    const victim = trial.dice.between(0, NODES - 1);
    relays[victim][how]();
    await trial.unready([trial.nodes[victim]]);
    await trial.linger();
    relays[victim].restore();
  }

  return {
    engines: relays.map(({ address }) => redis.engine({ address: [address] })),
    strikes: {
      async 'kill-node'(trial) {
        const node = trial.dice.pick(trial.nodes);
        await node.kill();
        await trial.acknowledged(50);
        await trial.unready([]);
        await trial.linger();
        await node.restart();
      },
      async 'empty-redis'(trial) {
        await redis.kill();
        await trial.unready(trial.nodes);
        await trial.linger();
        await redis.start({ empty: true });
      },
      'flush-redis': () => redis.server.call('FLUSHALL'),
      async 'freeze-redis'(trial) {
        redis.freeze();
        await trial.unready(trial.nodes);
        await trial.linger();
        redis.thaw();
      },
      'drop-links': () => redis.server.dropSubscribers(),
      'cut-link': (trial) => breakLink('cut', trial),
      'silence-link': (trial) => breakLink('silence', trial),
    },
  };
}
