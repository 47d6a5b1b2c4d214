// @ts-check
import { Relay } from '../../../support/js/index.js';
import { ADMIN, startSentinel } from '../../../support/js/redis/index.js';
import { NODES, forEachNode, killAhead } from './stage.js';

/**
 * A master, a replica and three sentinels. Each node reaches the sentinels through its own relays.
 * @param {import('../../../support/js/index.js').Scope} scope
 * @returns {Promise<import('./stage.js').Stage>}
 */
export async function sentinel(scope) {
  const redis = await startSentinel(scope, { sentinels: 3 });
  /** @param {{ port: number }} server */
  const relayTo = ({ port }) => Relay.start(scope, port);
  /** @type {Relay[][]} */
  const relays = await forEachNode(() => Promise.all(redis.sentinels.map(relayTo)));

  /**
   * One node cannot reach the sentinels during a failover, so it goes on publishing to the old
   * master. It ends before it learns of the new one.
   * @param {'stop' | 'kill'} ending
   * @param {import('../base_trial.js').BaseTrial} trial
   */
  async function endStaleNode(ending, trial) {
    const victim = trial.dice.between(0, NODES - 1);
    const { master } = await redis.roles();
    for (const relay of relays[victim]) relay.cut();
    // The sentinels cannot demote the old master, as if it were on the node's side of a partition.
    await master.call('ACL', 'SETUSER', ADMIN.user, '-slaveof', '-replicaof');
    await redis.failover();
    await trial.outlastSwitch();
    await trial.nodes[victim][ending]();

    await master.call('ACL', 'SETUSER', ADMIN.user, '+@all');
    for (const relay of relays[victim]) relay.restore();
    await redis.settled();
    await trial.nodes[victim].restart();
  }

  return {
    engines: relays.map((own) =>
      redis.engine({ sentinel_address: [own.map(({ address }) => address).join(',')] })),
    strikes: {
      async 'kill-master'(trial) {
        const { master, replica } = await redis.roles();
        await killAhead(trial, master, replica);
        await redis.failover();
        // The old master starts as a master. A node that had not yet asked the sentinels again would
        // use it until its demotion, which is a second outage, like that of swap-master.
        await trial.unready([]);
        await master.start({ empty: true });
        await redis.settled();
      },
      async 'swap-master'() {
        await redis.failover();
        await redis.settled();
      },
      'stop-stale': (trial) => endStaleNode('stop', trial),
      'kill-stale': (trial) => endStaleNode('kill', trial),
    },
  };
}
