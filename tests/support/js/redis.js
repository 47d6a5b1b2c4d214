// Real Redis servers on loopback, in each arrangement that Gyre can use, until a test ends.
import { startCluster } from './redis_cluster.js';
import { startSentinel } from './redis_sentinel.js';
import { RedisServer } from './redis_server.js';
import { Topology, startMany } from './redis_topology.js';

export { MASTER_NAME } from './redis_sentinel.js';
export { ADMIN } from './redis_server.js';
export { clientTls, redisTls } from './redis_topology.js';
export { startCluster, startSentinel };

/** Independent servers. Options: `shards`, and those of RedisServer.start(). */
export async function startSharded(t, { shards = 3, ...options } = {}) {
  return new Topology(await startMany(shards, () => RedisServer.start(t, options)), options);
}

/** One server, which is also the topology's `server`. Options: those of RedisServer.start(). */
export async function startRedis(t, options) {
  const redis = await startSharded(t, { ...options, shards: 1 });
  return Object.assign(redis, { server: redis.servers[0] });
}

/** Each way to start one, by the words for a test's name. */
export const TOPOLOGIES = Object.entries({
  'one Redis': startRedis,
  'sharded Redis': startSharded,
  'Redis Sentinel': startSentinel,
  'Redis Cluster': startCluster,
});
