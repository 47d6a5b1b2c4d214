// @ts-check
// What can go wrong, under the arrangement of Redis in which it does.
import { address } from './stages/address.js';
import { cluster } from './stages/cluster.js';
import { healthy } from './stages/healthy.js';
import { sentinel } from './stages/sentinel.js';
import { single } from './stages/single.js';

/**
 * @typedef {import('../../support/js/index.js').Scope} Scope
 * @typedef {import('./stages/stage.js').Stage<import('./trial.js').Trial>} Stage
 *
 * @typedef {object} Fault
 * @property {(scope: Scope) => Promise<Stage>} stage
 * @property {string} summary
 * @property {boolean} [losesHistory] Whether a stream may get a new epoch.
 * @property {number} [outages] How often a plain subscriber may be told of a loss: once by default.
 *   With 0, no subscription of any kind may be interrupted.
 */

/**
 * Where two masters take writes, each node that leaves the old one is an outage of its own, and so
 * is each node's finding that another has not followed.
 */
const TWO_MASTERS = { losesHistory: true, outages: 2 };

/** @type {Record<string, Fault>} */
export const FAULTS = {
  broadcast: {
    stage: healthy,
    summary: '100 KB go to each of 1,000 channels, which have subscribers on every node',
    outages: 0,
  },
  large: { stage: healthy, summary: 'Two publications of 3 MB go among the others', outages: 0 },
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
    ...TWO_MASTERS,
  },
  'stop-stale': {
    stage: sentinel,
    summary: 'A node publishes to a master that Sentinel has replaced, and is then stopped',
    ...TWO_MASTERS,
  },
  'kill-stale': {
    stage: sentinel,
    summary: 'A node publishes to a master that Sentinel has replaced, and is then killed',
    ...TWO_MASTERS,
  },
  'swap-keep': {
    stage: address,
    summary: 'An address moves to a new master. Two nodes are on the old one, which stays a master',
    ...TWO_MASTERS,
  },
  'swap-demote': {
    stage: address,
    summary: 'The same, and the old master is then demoted',
    ...TWO_MASTERS,
  },
  'swap-kill': {
    stage: address,
    summary: 'The same, and the old master is then killed',
    ...TWO_MASTERS,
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
    // A node can learn of the master's death and of its successor separately.
    outages: 2,
  },
};
