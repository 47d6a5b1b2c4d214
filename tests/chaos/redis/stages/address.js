// @ts-check
import { Relay } from '../../../support/js/index.js';
import { startSharded } from '../../../support/js/redis/index.js';
import { forEachNode } from './stage.js';

/** @typedef {import('./stage.js').RedisServer} RedisServer */

/**
 * A master and a replica behind one address, as with DNS, a Kubernetes Service or HAProxy. Each
 * node has a relay that stands for the address.
 * @param {import('../../../support/js/index.js').Scope} scope
 * @returns {Promise<import('./stage.js').Stage>}
 */
export async function address(scope) {
  const redis = await startSharded(scope, { shards: 2 });
  /** @type {RedisServer[]} */
  let [master, replica] = redis.servers;
  // A relay reads this for each new connection, and leaves the open ones where they are.
  const target = { host: '127.0.0.1', port: master.port };
  const relays = await forEachNode(() => Relay.start(scope, target));

  /** Does nothing more if the replica already follows the master. */
  async function replicate() {
    await replica.call('REPLICAOF', '127.0.0.1', master.port);
    await replica.caughtUpWith(master);
  }

  /**
   * Promotes the replica and points the address at it. One node connects again, and so moves to it.
   * The others keep their connections to the old master, which takes their writes.
   * @param {import('../base_trial.js').BaseTrial} trial
   */
  async function swap(trial) {
    await replicate();
    [master, replica] = [replica, master];
    await master.call('REPLICAOF', 'NO', 'ONE');
    target.port = master.port;
    trial.dice.pick(relays).reset();
    await trial.outlastSwitch();
  }

  await replicate();
  return {
    engines: relays.map((relay) => redis.engine({ address: [relay.address] })),
    strikes: {
      'swap-keep': swap,
      async 'swap-demote'(trial) {
        await swap(trial);
        await replicate();
      },
      async 'swap-kill'(trial) {
        await swap(trial);
        await replica.restart({ empty: true });
      },
    },
  };
}
