// Real Redis servers on loopback, in each arrangement that Gyre can use, until a test ends.
import { startCluster } from './cluster.js';
import { startSentinel } from './sentinel.js';
import { RedisServer } from './server.js';
import { Topology, startMany } from './topology.js';

export * from './client.js';
export * from './cluster.js';
export * from './managed.js';
export * from './nodes.js';
export * from './sentinel.js';
export * from './server.js';
export * from './topology.js';

/** Independent servers. Options: `shards`, and those of RedisServer.start(). */
export async function startSharded(t, { shards = 3, ...options } = {}) {
  return new Topology(await startMany(shards, () => RedisServer.start(t, options)), options);
}

/** One server, which is also the topology's `server`. Options: those of RedisServer.start(). */
export async function startRedis(t, options) {
  const redis = await startSharded(t, { ...options, shards: 1 });
  return Object.assign(redis, { server: redis.servers[0] });
}

/** Pairs of a name for a test's title and a function that starts that topology. */
export const TOPOLOGIES = Object.entries({
  'one Redis': startRedis,
  'sharded Redis': startSharded,
  'Redis Sentinel': startSentinel,
  'Redis Cluster': startCluster,
});
