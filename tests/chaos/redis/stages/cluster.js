// @ts-check
import { startCluster } from '../../../support/js/redis/index.js';
import { NODES, killAhead } from './stage.js';

/** @typedef {import('./stage.js').RedisServer} RedisServer */

/**
 * Three masters, each with a replica.
 * @param {import('../../../support/js/index.js').Scope} scope
 * @returns {Promise<import('./stage.js').Stage>}
 */
export async function cluster(scope) {
  const redis = await startCluster(scope, { replicas: true });
  return {
    engines: Array(NODES).fill(redis.engine()),
    strikes: {
      async 'move-slot'(trial) {
        for (const channel of [trial.dice.pick(trial.channels.busy), trial.channels.quiet]) {
          const move = await redis.beginMove(await redis.slotOf(`{${channel}}`));
          // The channel's keys are all on the old master, then on both, then all on the new one.
          await trial.linger();
          await move.moveKeys(1);
          await trial.linger();
          await move.moveKeys();
          await trial.linger();
          await move.finish();
        }
      },
      async 'kill-shard'(trial) {
        const channel = trial.dice.pick(trial.channels.busy);
        const master = await redis.ownerOf(await redis.slotOf(`{${channel}}`));
        const { slave0 } = await master.info('replication');
        const replica = redis.servers.find((/** @type {RedisServer} */ { port }) =>
          slave0.includes(`port=${port},`));
        await killAhead(trial, master, replica);
        await redis.failover(master);
        await master.start({ empty: true });
        await redis.settled();
      },
    },
  };
}
