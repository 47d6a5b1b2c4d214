// @ts-check
// What the arrangements of Redis have in common.
import { ADMIN } from '../../../support/js/redis/index.js';

/**
 * @typedef {import('../../../support/js/redis/server.js').RedisServer} RedisServer
 * @typedef {import('../base_trial.js').BaseTrial} Trial
 */

/**
 * @template [T=Trial]
 * @typedef {object} Stage Running Redis servers.
 * @property {object[]} engines Each node's `engine` section.
 * @property {Record<string, (trial: T) => Promise<void>>} strikes Each causes a fault and ends
 *   it, leaving the nodes to heal by themselves.
 */

export const NODES = 3;

/**
 * @template T
 * @param {() => Promise<T>} start
 */
export const forEachNode = (start) => Promise.all(Array.from({ length: NODES }, start));

/**
 * Kills a master once it has acknowledged writes that its replica lacks.
 * @param {Trial} trial
 * @param {RedisServer} master
 * @param {RedisServer} replica
 */
export async function killAhead(trial, master, replica) {
  await replica.call('CONFIG', 'SET', 'masterauth', 'wrong');
  await replica.call('CLIENT', 'KILL', 'TYPE', 'master');
  await trial.acknowledged(trial.dice.between(40, 80));
  await master.kill();
  await replica.call('CONFIG', 'SET', 'masterauth', ADMIN.password);
  await trial.unready(trial.nodes);
  await trial.linger();
}
