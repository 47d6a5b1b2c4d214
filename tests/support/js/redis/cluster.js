import { reservePort } from '../ports.js';
import { DEADLINE_MS, until } from '../waiting.js';
import { ADMIN, RedisServer } from './server.js';
import { Topology, startMany } from './topology.js';

const MASTERS = 3;
const SLOTS = 16384;

/**
 * A Redis Cluster of three masters, which takes the two seconds that Redis makes a new master wait.
 * Options: `replicas`, whether each master has one, and those of RedisServer.start(). A master is
 * replaced only by failover(), so that a loaded machine does not cause it.
 */
export async function startCluster(t, options = {}) {
  const { replicas = false, ...common } = options;
  const servers = await startMany(replicas ? 2 * MASTERS : MASTERS, () => startMember(t, common));

  const masters = servers.slice(0, MASTERS);
  const firstSlot = (i) => Math.floor((i * SLOTS) / MASTERS);
  for (const [i, server] of servers.entries()) {
    await server.call('CLUSTER', 'SET-CONFIG-EPOCH', i + 1);
    if (i >= MASTERS) continue;
    await server.call('CLUSTER', 'ADDSLOTSRANGE', firstSlot(i), firstSlot(i + 1) - 1);
  }
  // Each pair is introduced, since gossip is slow.
  for (const [i, server] of servers.entries()) {
    await meet(server, servers.slice(i + 1));
  }
  await Promise.all(servers.slice(MASTERS).map(async (replica, i) => {
    await until(async () => (await viewOf(replica)).has(masters[i].id), 'the nodes to meet');
    await replica.call('CLUSTER', 'REPLICATE', masters[i].id);
  }));
  const cluster = new ClusterTopology(servers, common);
  await cluster.settled();
  return cluster;
}

async function startMember(t, { settings = [], ...options } = {}) {
  const busPort = await reservePort(t);
  const server = await RedisServer.start(t, {
    ...options,
    settings: [
      'cluster-enabled yes',
      `cluster-port ${busPort}`,
      // Not a long timeout instead: Valkey takes a tenth of that to redial a node.
      'cluster-replica-no-failover yes',
      'cluster-allow-replica-migration no',
      ...settings,
    ],
  });
  return Object.assign(server, { busPort, id: await server.call('CLUSTER', 'MYID') });
}

const meet = (server, others) =>
  server.callAll(others.map((o) => ['CLUSTER', 'MEET', '127.0.0.1', o.port, o.busPort]));

/** The nodes that `server` knows, by id: `{ masterId, linked, slots }`. */
async function viewOf(server) {
  const lines = (await server.call('CLUSTER', 'NODES')).trim().split('\n');
  return new Map(lines.map((line) => {
    const [id, , , masterId, , , , link, ...ranges] = line.split(' ');
    // What is in brackets is a move under way, which only its two ends know of.
    const slots = ranges.filter((range) => !range.startsWith('[')).join();
    return [id, { masterId, linked: link === 'connected', slots }];
  }));
}

class ClusterTopology extends Topology {
  get location() {
    return { cluster_address: [this.servers.map((server) => server.address).join(',')] };
  }

  get #running() {
    return this.servers.filter((server) => server.process);
  }

  #byId(id) {
    return this.servers.find((server) => server.id === id);
  }

  /** Waits until the running nodes are linked and agree on slots, and replicas have caught up. */
  async settled() {
    await until(async () => {
      const opinions = await Promise.all(this.#running.map(async (server) => {
        const view = await viewOf(server);
        const ok = (await server.call('CLUSTER', 'INFO')).includes('cluster_state:ok');
        const whole = ok && this.servers.every(({ id, process }) =>
          view.has(id) && (view.get(id).linked || !process));
        return whole && this.servers.map(({ id }) => view.get(id).slots).join(' ');
      }));
      return opinions.every((opinion) => opinion && opinion === opinions[0]);
    }, 'the cluster to agree');
    for (const server of this.#running) {
      const master = await this.#masterFollowedBy(server);
      if (master?.process) await server.caughtUpWith(master);
    }
  }

  async #masterFollowedBy(server) {
    return this.#byId((await viewOf(server)).get(server.id).masterId);
  }

  /** The slot of a key. That of a channel is the slot of `{name}`. */
  slotOf(key) {
    return this.#running[0].call('CLUSTER', 'KEYSLOT', key);
  }

  /** The master that has a slot. */
  async ownerOf(slot) {
    const ranges = await this.#running[0].call('CLUSTER', 'SLOTS');
    const [, , [, , id]] = ranges.find(([first, last]) => first <= slot && slot <= last);
    return this.#byId(id);
  }

  /** Promotes the replica of `master`, which may be running or dead, and returns it. */
  async failover(master) {
    const followed = await Promise.all(this.#running.map((s) => this.#masterFollowedBy(s)));
    const replica = this.#running[followed.indexOf(master)];
    await replica.call('CLUSTER', 'FAILOVER', 'TAKEOVER');
    await this.settled();
    return replica;
  }

  /** Starts a master that has no slots, and returns it. Options: those of RedisServer.start(). */
  async addMaster(t, options) {
    const server = await startMember(t, options);
    await meet(server, this.servers);
    this.servers.push(server);
    await this.settled();
    return server;
  }

  /** Begins to move a slot to `target`, or any other master. The SlotMove does the rest. */
  async beginMove(slot, target) {
    const masters = await this.masters();
    const from = await this.ownerOf(slot);
    const to = target ?? masters[(masters.indexOf(from) + 1) % masters.length];
    await to.call('CLUSTER', 'SETSLOT', slot, 'IMPORTING', from.id);
    await from.call('CLUSTER', 'SETSLOT', slot, 'MIGRATING', to.id);
    return new SlotMove(this, slot, from, to);
  }
}

/** Until it is finished, the old master answers ASK for keys that it does not have. */
class SlotMove {
  #cluster;

  constructor(cluster, slot, from, to) {
    this.#cluster = cluster;
    Object.assign(this, { slot, from, to });
  }

  /** Moves up to `count` keys, and returns how many that was. */
  async moveKeys(count = 1000) {
    const keys = await this.from.call('CLUSTER', 'GETKEYSINSLOT', this.slot, count);
    if (keys.length > 0) {
      await this.from.call('MIGRATE', '127.0.0.1', this.to.port, '', 0, DEADLINE_MS,
        'AUTH2', ADMIN.user, ADMIN.password, 'KEYS', ...keys);
    }
    return keys.length;
  }

  /** Moves the keys that are left, and hands the slot over: the old master then answers MOVED. */
  async finish() {
    await until(async () => (await this.moveKeys()) === 0, 'the keys to move');
    for (const master of new Set([this.to, this.from, ...(await this.#cluster.masters())])) {
      await master.call('CLUSTER', 'SETSLOT', this.slot, 'NODE', this.to.id);
    }
    await this.#cluster.settled();
  }
}
