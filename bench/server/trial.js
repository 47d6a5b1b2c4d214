// One server, its clients and its backend: the steps that the scenarios are written in.
import { performance } from 'node:perf_hooks';
import { Backend } from './backend.js';
import { Client } from './client.js';
import { Ledger } from './ledger.js';
import { runGenerator } from './generator.js';
import { cpuDuring, residentBytes } from './machine.js';
import { inParallel, pace, settle, until } from './pacing.js';
import { webSocket } from './transports.js';

const CONNECTING_AT_ONCE = 64;
const PUBLISHING_AT_ONCE = 16;
const BATCH_SIZE = 500;
const CROWD_SECONDS = 600;
export const BUSY_GENERATOR = 0.9;

export class Trial {
  #ledger = new Ledger();
  #server;
  #backend;
  #unanswered = 0;

  /** @param {import('./server.js').Server} server */
  constructor(server) {
    this.#server = server;
    this.#backend = new Backend(server);
    this.pid = server.pid;
    this.port = server.port;
  }

  get deliveries() {
    return this.#ledger.delivered;
  }

  /**
   * @param {number} count
   * @param {(index: number) => string[]} channelsOf
   */
  async connect(count, channelsOf, transport = webSocket) {
    const clients = Array.from(
      { length: count },
      (_, index) => new Client(this.#server, this.#ledger, `user${index}`),
    );
    await inParallel(count, CONNECTING_AT_ONCE, (i) =>
      clients[i].connect(transport, channelsOf(i)),
    );
    return clients;
  }

  /**
   * Starts `count` publications, one call each, to the channels in turn.
   * @param {string[]} channels
   * @param {number} count
   * @param {number} perSecond
   */
  publish(channels, count, perSecond = Infinity) {
    return pace(count, perSecond, (index) => {
      const turn = index % channels.length;
      this.#call('publish', this.#publication(channels[turn]), turn % PUBLISHING_AT_ONCE);
    });
  }

  /**
   * Each channel has a publisher, which calls again as soon as it is answered, for as long as
   * `goesOn` says. Then waits for the deliveries.
   * @param {string[]} channels
   * @param {(sent: number) => boolean} goesOn
   */
  async flood(channels, goesOn) {
    await inParallel(channels.length, channels.length, async (lane) => {
      for (let sent = 0; goesOn(sent); ++sent) {
        await this.#backend.call('publish', this.#publication(channels[lane]), lane);
      }
    });
    await this.delivered();
  }

  /**
   * Publishes once to each channel, in batches, and waits for the deliveries.
   * @param {string[]} channels
   */
  async reach(channels) {
    for (let start = 0; start < channels.length; start += BATCH_SIZE) {
      const batch = channels.slice(start, start + BATCH_SIZE);
      const commands = batch.map((channel) => ({ publish: this.#publication(channel) }));
      this.#call('batch', { commands });
    }
    await this.delivered();
  }

  /**
   * For subscribers whose deliveries nobody checks.
   * @param {string[]} channels
   * @param {unknown} data
   */
  broadcast(channels, data) {
    return this.#backend.call('broadcast', { channels, data });
  }

  /**
   * Publishes a copy of `data` to each channel, for subscribers whose deliveries nobody checks.
   * @param {string[]} channels
   * @param {unknown} data
   */
  publishToEach(channels, data) {
    const commands = channels.map((channel) => ({ publish: { channel, data } }));
    return this.#backend.call('batch', { commands });
  }

  /** Waits until the server has answered every publication. */
  published() {
    return until(
      () => this.#unanswered === 0,
      () => `${this.#unanswered} answers from the API`,
    );
  }

  /** Waits until every publication has reached each of its subscribers. */
  async delivered() {
    await this.published();
    const ledger = this.#ledger;
    await until(
      () => ledger.outstanding === 0,
      () => `${ledger.outstanding} lost deliveries`,
    );
  }

  /** Waits until the server has no subscriber left. */
  emptied() {
    const isEmpty = async () => {
      const { channels = {} } = await this.#backend.call('channels', {});
      return Object.keys(channels).length === 0;
    };
    return until(isEmpty, () => 'the server to let go of its channels');
  }

  /** @returns {Promise<number>} */
  async clientCount() {
    return (await this.#backend.call('info', {})).nodes[0].num_clients;
  }

  /** The server's memory, once it has come to rest. */
  async restingBytes() {
    await settle();
    return residentBytes(this.pid);
  }

  /**
   * The server's nanoseconds of CPU for each delivery of a paced load.
   * @param {string[]} channels
   * @param {number} perSecond
   * @param {number} seconds
   */
  async cpuPerDelivery(channels, perSecond, seconds) {
    const before = this.#ledger.delivered;
    const idleness = performance.eventLoopUtilization();
    const cpu = await cpuDuring(this.pid, async () => {
      await this.publish(channels, Math.ceil(perSecond * seconds), perSecond);
      await this.delivered();
    });
    if (performance.eventLoopUtilization(idleness).utilization > BUSY_GENERATOR) {
      console.error('  the generator hardly kept the pace; try a lower --scale');
    }
    return cpu / (this.#ledger.delivered - before);
  }

  /**
   * Has gyre-bench play one of its crowds, and returns the figures.
   * @param {string} name
   * @param {Record<string, string | number>} flags
   * @returns {Promise<import('./comparison.js').Sample>}
   */
  crowd(name, flags) {
    const { pid, port, certificateFile } = this.#server;
    const tls = certificateFile ? ['--tls', '--ca-file', certificateFile] : [];
    return runGenerator(['crowd', name, ...tls], { ...flags, pid, port }, CROWD_SECONDS);
  }

  /** @param {string} channel */
  #publication(channel) {
    return { channel, data: this.#ledger.issue(channel) };
  }

  /** @param {Parameters<Backend['call']>} call */
  #call(...call) {
    ++this.#unanswered;
    this.#backend.call(...call).then(() => --this.#unanswered);
  }
}

/**
 * @param {string} prefix
 * @param {number} count
 */
export function channelNames(prefix, count) {
  return Array.from({ length: count }, (_, index) => `${prefix}-${index}`);
}
