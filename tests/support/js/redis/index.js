// Real Redis servers on loopback, in each arrangement that Gyre can use, until a test ends.
import { startCluster } from './cluster.js';
import { startSentinel } from './sentinel.js';
import { startRedis, startSharded } from './topology.js';

export * from './client.js';
export * from './cluster.js';
export * from './managed.js';
export * from './nodes.js';
export * from './sentinel.js';
export * from './server.js';
export * from './topology.js';

/** Pairs of a name for a test's title and a function that starts that topology. */
export const TOPOLOGIES = Object.entries({
  'one Redis': startRedis,
  'sharded Redis': startSharded,
  'Redis Sentinel': startSentinel,
  'Redis Cluster': startCluster,
});
