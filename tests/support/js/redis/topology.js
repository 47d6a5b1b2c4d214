import { makeCertificate } from '../certificates.js';
import { allSettledOrThrow } from '../waiting.js';
import { RedisServer } from './server.js';

/** The `tls` option of a topology. With `mutual`, its servers ask for a client's certificate. */
export function redisTls({ mutual = false } = {}) {
  const authority = makeCertificate({ name: 'authority' });
  return {
    authority,
    server: makeCertificate({ issuer: authority }),
    client: mutual ? makeCertificate({ name: 'gyre', issuer: authority }) : undefined,
  };
}

/** Gyre's TLS object for servers that were started with `tls`. */
export function clientTls(tls) {
  if (!tls) return undefined;
  const { authority, client } = tls;
  return {
    enabled: true,
    server_ca_pem: authority.cert,
    cert_pem: client?.cert,
    key_pem: client?.key,
  };
}

/** Redis servers that together are one engine. In this base class, independent shards. */
export class Topology {
  #access;

  /** `servers` are those that hold data, and `options` what they were started with. */
  constructor(servers, { user, password, tls }) {
    this.servers = servers;
    this.#access = { user, password, tls: clientTls(tls) };
  }

  /** The keys of Gyre's Redis object that say where the servers are. */
  get location() {
    return { address: this.servers.map((server) => server.address) };
  }

  /** Gyre's `engine` section, with `more` merged into its Redis object. */
  engine(more) {
    return { type: 'redis', redis: { ...this.location, ...this.#access, ...more } };
  }

  /** The servers that are running and take writes. */
  async masters() {
    const running = this.servers.filter((server) => server.process);
    const roles = await Promise.all(running.map((server) => server.call('ROLE')));
    return running.filter((_, i) => roles[i][0] === 'master');
  }

  /** Each master's reply to a command. */
  async callMasters(...command) {
    return Promise.all((await this.masters()).map((master) => master.call(...command)));
  }

  /** Waits until the servers agree with each other and would serve any command. */
  async settled() {}

  // What follows is done to all the servers at once: see RedisServer.

  async start(options) {
    await Promise.all(this.servers.map((server) => server.start(options)));
    await this.settled();
  }

  async stop() {
    await Promise.all(this.servers.map((server) => server.stop()));
  }

  async kill() {
    await Promise.all(this.servers.map((server) => server.kill()));
  }

  async restart({ empty = false } = {}) {
    await (empty ? this.kill() : this.stop());
    await this.start({ empty });
  }

  freeze() {
    for (const server of this.servers) server.freeze();
  }

  thaw() {
    for (const server of this.servers) server.thaw();
  }
}

/** `count` results of `start`. None is still starting when a failure is thrown. */
export const startMany = (count, start) => allSettledOrThrow(Array.from({ length: count }, start));

/** Independent servers. Options: `shards`, and those of RedisServer.start(). */
export async function startSharded(t, { shards = 3, ...options } = {}) {
  return new Topology(await startMany(shards, () => RedisServer.start(t, options)), options);
}

/** One server, which is also the topology's `server`. Options: those of RedisServer.start(). */
export async function startRedis(t, options) {
  const redis = await startSharded(t, { ...options, shards: 1 });
  return Object.assign(redis, { server: redis.servers[0] });
}
