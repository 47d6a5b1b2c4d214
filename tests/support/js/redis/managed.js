// Imitations of managed services: a real Redis behind a proxy that refuses what the service does.
// Where neither its documentation nor its users say what a service does, the stricter is assumed.
import { RedisProxy } from './proxy.js';
import { RedisServer } from './server.js';
import { Topology } from './topology.js';

const without = (...fields) => Object.fromEntries(fields.map((field) => [field, false]));

/** A service's own proxy answers INFO, and says nothing of the process behind it. */
const PROXY_INFO = without('master_replid', 'master_replid2', 'master_repl_offset', 'process_id',
  'uptime_in_seconds', 'maxmemory', 'maxmemory_policy');

const EVICTS_WHAT_EXPIRES = ['maxmemory 1gb', 'maxmemory-policy volatile-lru'];

// A service is its `rules`, as in rules.js, and options of RedisServer.start().

/** redis.io/docs/latest/operate/rs/references/compatibility/commands/ */
export const REDIS_CLOUD = {
  rules: {
    barred: ['CLUSTER', 'CONFIG', 'ROLE', 'SELECT'],
    barredInScripts: ['INFO'],
    info: { ...PROXY_INFO, run_id: 'c10d'.repeat(10) },
  },
  settings: EVICTS_WHAT_EXPIRES,
};

/**
 * docs.aws.amazon.com/AmazonElastiCache/latest/dg/SupportedCommands.html and
 * RedisConfiguration.html. The rules for scripts and the run id are as its users report them.
 */
export const ELASTICACHE_SERVERLESS = {
  rules: {
    barred: ['CLIENT ID', 'CLIENT INFO', 'CLIENT KILL', 'CLIENT LIST', 'CONFIG', 'FUNCTION', 'KEYS',
      'MEMORY', 'OBJECT', 'PSUBSCRIBE', 'SELECT', 'WAIT'],
    barredInScripts: ['INFO', 'TIME'],
    info: { ...PROXY_INFO, run_id: '0', redis_mode: 'cluster', cluster_enabled: '1' },
    maxArguments: 3999,
    cluster: true,
  },
  settings: EVICTS_WHAT_EXPIRES,
};

/** dragonflydb.io/docs/managing-dragonfly/scripting */
export const DRAGONFLY = {
  rules: {
    info: without('run_id', 'master_replid2', 'master_repl_offset'),
    declaredKeysOnly: true,
    strictIntegers: true,
  },
};

/** No imitation: Redis itself denies this user INFO, ROLE and CONFIG. */
const RESTRICTED_USER = {
  user: 'gyre',
  password: 'gyre-password',
  rights: '~* &* +@all -@dangerous',
};

/** Pairs of a name for a test's title and a service. */
export const SERVICES = Object.entries({
  'Redis Cloud': REDIS_CLOUD,
  'ElastiCache Serverless': ELASTICACHE_SERVERLESS,
  Dragonfly: DRAGONFLY,
  'a user without @dangerous': RESTRICTED_USER,
});

/** A service at one address, until test `t` ends. */
export async function startManaged(t, { rules = {}, ...options }) {
  const server = await RedisServer.start(t, options);
  return new ManagedTopology(await RedisProxy.start(t, server, rules), options);
}

class ManagedTopology extends Topology {
  #options;

  constructor(proxy, options) {
    super([proxy.server], options);
    this.proxy = proxy;
    this.#options = options;
  }

  get location() {
    return { address: `127.0.0.1:${this.proxy.port}` };
  }

  /** The server that the address leads to. */
  get server() {
    return this.proxy.server;
  }

  /** A replica that has been promoted, and so has all that is written now and nothing later. */
  async startStaleReplica(t) {
    const replica = await RedisServer.start(t, this.#options);
    await replica.call('REPLICAOF', '127.0.0.1', this.server.port);
    await replica.caughtUpWith(this.server);
    await replica.call('REPLICAOF', 'NO', 'ONE');
    this.servers.push(replica);
    return replica;
  }
}
