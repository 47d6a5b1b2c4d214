// @ts-check
// What can go wrong, under the arrangement of Redis in which it does.
import { startCluster, startRedis, startSentinel } from '../e2e/support/redis.js';
import { ADMIN } from '../e2e/support/redis_server.js';
import { BUSY_CHANNELS, QUIET_CHANNEL } from './traffic.js';

/**
 * @typedef {import('../e2e/support/redis_server.js').RedisServer} RedisServer
 * @typedef {import('./scope.js').Scope} Scope
 * @typedef {import('./trial.js').Trial} Trial
 *
 * @typedef {object} Stage Running Redis servers.
 * @property {object[]} engines Each node's `engine` section.
 * @property {Record<string, (trial: Trial) => Promise<void>>} strikes Each causes a fault and ends
 *   it, leaving the nodes to heal by themselves.
 *
 * @typedef {object} Fault
 * @property {(scope: Scope) => Promise<Stage>} stage
 * @property {string} summary
 * @property {boolean} [losesHistory] Whether a stream may get a new epoch.
 */

const NODES = 3;

/** @type {Record<string, Fault>} */
export const FAULTS = {
  'kill-node': { stage: single, summary: 'A node is killed, and started again' },
  'empty-redis': { stage: single, summary: 'Redis dies, and starts empty', losesHistory: true },
  'freeze-redis': { stage: single, summary: 'Redis answers nothing, and then goes on' },
  'drop-links': { stage: single, summary: 'Redis closes every pub/sub connection, once' },
  'cut-link': { stage: single, summary: "A node's pub/sub connections are closed for a while" },
  'silence-link': { stage: single, summary: "A node's pub/sub connections stay open, and silent" },
  'kill-master': {
    stage: sentinel,
    summary: 'Sentinel replaces a dead master by a replica that lacks acknowledged writes',
    losesHistory: true,
  },
  'swap-master': {
    stage: sentinel,
    summary: 'Sentinel is told to fail over, and the old master takes writes a little longer',
    losesHistory: true,
  },
  'move-slot': {
    stage: cluster,
    summary: 'Two channels move to another master of a Cluster, key by key',
    losesHistory: true,
  },
  'kill-shard': {
    stage: cluster,
    summary: "A Cluster's dead master is replaced by a replica that lacks acknowledged writes",
    losesHistory: true,
  },
};

/**
 * One Redis, which each node reaches through a relay of its own.
 * @param {Scope} scope
 * @returns {Promise<Stage>}
 */
async function single(scope) {
  const redis = await startRedis(scope);
  const relays = await Promise.all(
    Array.from({ length: NODES }, () => redis.server.pubsubRelay(scope)),
  );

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
    engines: relays.map(({ port }) => redis.engine({ address: [`127.0.0.1:${port}`] })),
    strikes: {
      async 'kill-node'(trial) {
        const node = trial.dice.pick(trial.nodes);
        await node.kill();
        await trial.acknowledged(50);
        await trial.unready([]);
        await trial.linger();
        await node.revive();
      },
      async 'empty-redis'(trial) {
        await redis.kill();
        await trial.unready(trial.nodes);
        await trial.linger();
        await redis.start({ empty: true });
      },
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

/**
 * Kills a master once it has acknowledged writes that its replica lacks.
 * @param {Trial} trial
 * @param {RedisServer} master
 * @param {RedisServer} replica
 */
async function killAhead(trial, master, replica) {
  await replica.call('CONFIG', 'SET', 'masterauth', 'wrong');
  await replica.call('CLIENT', 'KILL', 'TYPE', 'master');
  await trial.acknowledged(trial.dice.between(40, 80));
  await master.kill();
  await replica.call('CONFIG', 'SET', 'masterauth', ADMIN.password);
  await trial.unready(trial.nodes);
  await trial.linger();
}

/**
 * A master, a replica and three sentinels.
 * @param {Scope} scope
 * @returns {Promise<Stage>}
 */
async function sentinel(scope) {
  const redis = await startSentinel(scope, { sentinels: 3 });
  return {
    engines: Array(NODES).fill(redis.engine()),
    strikes: {
      async 'kill-master'(trial) {
        const { master, replica } = await redis.roles();
        await killAhead(trial, master, replica);
        await redis.failover();
        await master.start({ empty: true });
        await redis.settled();
      },
      async 'swap-master'() {
        await redis.failover();
        await redis.settled();
      },
    },
  };
}

/**
 * Three masters, each with a replica.
 * @param {Scope} scope
 * @returns {Promise<Stage>}
 */
async function cluster(scope) {
  const redis = await startCluster(scope, { replicas: true });
  return {
    engines: Array(NODES).fill(redis.engine()),
    strikes: {
      async 'move-slot'(trial) {
        for (const channel of [trial.dice.pick(BUSY_CHANNELS), QUIET_CHANNEL]) {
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
        const channel = trial.dice.pick(BUSY_CHANNELS);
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
