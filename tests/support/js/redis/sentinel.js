import { DEADLINE_MS, until } from '../waiting.js';
import { fields } from './client.js';
import { ADMIN, RedisServer } from './server.js';
import { Topology, clientTls, startMany } from './topology.js';

export const MASTER_NAME = 'gyre';

/** How often sentinels send hello messages. After four such periods they demote a second master. */
const HELLO_PERIOD_MS = 100;

const setPeriods = (sentinel, ...periods) => sentinel.call('SENTINEL', 'DEBUG', ...periods);
const viewOf = async (sentinel) => fields(await sentinel.call('SENTINEL', 'MASTER', MASTER_NAME));

/**
 * A master, a replica and their sentinels. Options, besides those of RedisServer.start():
 * - `sentinels`: how many.
 * - `sentinelAccess`: their own `user`, `password`, `rights` and `tls`.
 * A master is replaced only by failover(), so that a loaded machine does not cause it.
 */
export async function startSentinel(t, options = {}) {
  const { sentinels: count = 1, sentinelAccess, ...data } = options;
  const master = await RedisServer.start(t, data);
  const settings = [...(data.settings ?? []), `replicaof 127.0.0.1 ${master.port}`];
  const replica = await RedisServer.start(t, { ...data, settings });
  await replica.caughtUpWith(master);

  const access = { tls: data.tls, ...sentinelAccess };
  const sentinels = await startMany(count, async () => {
    const sentinel = await RedisServer.start(t, {
      ...access,
      sentinel: true,
      settings: [
        `sentinel monitor ${MASTER_NAME} 127.0.0.1 ${master.port} ${Math.floor(count / 2) + 1}`,
        `sentinel known-replica ${MASTER_NAME} 127.0.0.1 ${replica.port}`,
        `sentinel down-after-milliseconds ${MASTER_NAME} ${10 * DEADLINE_MS}`,
        `sentinel failover-timeout ${MASTER_NAME} 5000`,
        `sentinel auth-user ${MASTER_NAME} ${ADMIN.user}`,
        `sentinel auth-pass ${MASTER_NAME} ${ADMIN.password}`,
        `sentinel sentinel-user ${ADMIN.user}`,
        `sentinel sentinel-pass ${ADMIN.password}`,
      ],
    });
    // At its usual pace a failover takes ten seconds, and any stall suspends it for thirty.
    await setPeriods(sentinel, 'INFO-PERIOD', 200, 'PING-PERIOD', 200,
      'PUBLISH-PERIOD', HELLO_PERIOD_MS, 'TILT-TRIGGER', DEADLINE_MS);
    return sentinel;
  });
  const topology = new SentinelTopology([master, replica], data, sentinels, access);
  await topology.settled();
  return topology;
}

class SentinelTopology extends Topology {
  #sentinelAccess;

  constructor(servers, options, sentinels, sentinelAccess) {
    super(servers, options);
    this.sentinels = sentinels;
    this.#sentinelAccess = sentinelAccess;
  }

  get location() {
    const { user, password, tls } = this.#sentinelAccess;
    return {
      sentinel_address: [this.sentinels.map((sentinel) => sentinel.address).join(',')],
      sentinel_master_name: MASTER_NAME,
      sentinel_user: user,
      sentinel_password: password,
      sentinel_tls: clientTls(tls),
    };
  }

  get #watching() {
    return this.sentinels.filter((sentinel) => sentinel.process);
  }

  /** `{ master, replica }`, as the first running sentinel has it. */
  async roles() {
    const { port } = await viewOf(this.#watching[0]);
    const master = this.servers.find((server) => server.port === Number(port));
    return { master, replica: this.servers.find((server) => server !== master) };
  }

  async #agreeOn(master) {
    for (const sentinel of this.#watching) {
      await until(async () => {
        const view = await viewOf(sentinel);
        const known = Number(view['num-other-sentinels']) + 1;
        return Number(view.port) === master.port && known === this.sentinels.length;
      }, 'the sentinels to agree');
    }
  }

  /** Waits until the sentinels agree, and the replica, if it runs, has caught up. */
  async settled() {
    const { master, replica } = await this.roles();
    await this.#agreeOn(master);
    if (replica.process) await replica.caughtUpWith(master);
  }

  /**
   * Promotes the replica, and returns it once the sentinels name it. The old master may be running,
   * frozen or dead. If it runs, it takes writes a little longer: settled() waits for its demotion.
   */
  async failover() {
    const [leader, ...others] = this.#watching;
    const { replica } = await this.roles();
    // Otherwise they would undo the promotion before they heard of it.
    for (const other of others) await setPeriods(other, 'PUBLISH-PERIOD', DEADLINE_MS);
    await until(async () => {
      const { flags, port } = await viewOf(leader);
      if (flags.includes('failover_in_progress')) return false;
      if (Number(port) === replica.port) return true;
      await leader.call('SENTINEL', 'FAILOVER', MASTER_NAME).catch((error) => {
        if (!/^(NOGOODSLAVE|INPROG)/.test(error.message)) throw error;
      });
      return false;
    }, 'the failover');
    await this.#agreeOn(replica);
    for (const other of others) await setPeriods(other, 'PUBLISH-PERIOD', HELLO_PERIOD_MS);
    return replica;
  }
}
