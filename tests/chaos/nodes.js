// @ts-check
import { openChannels, reservePort, startServer } from '../support/js/index.js';

/** @typedef {import('../support/js/index.js').Scope} Scope */

/** More than a channel gets during any fault, so only a loss in Redis can fail a recovery. */
const KEPT = 10_000;

/** Its channels have no history, so their subscribers have no position. */
export const PLAIN_NAMESPACE = 'plain';

/** A Gyre process that keeps its port when it is started again. Its timeouts are the defaults. */
export class Node {
  alive = false;
  /** @type {Awaited<ReturnType<typeof startServer>>[]} */
  #servers = [];
  #launch;

  /**
   * @param {Scope} scope
   * @param {string} name
   * @param {object} engine That section of its configuration.
   * @param {object} [more] Other sections, or replacements.
   */
  static async start(scope, name, engine, more) {
    const config = {
      engine,
      uni_sse: { enabled: true },
      channel: openChannels(
        { history_size: KEPT, history_ttl: '1h', force_recovery: true },
        { [PLAIN_NAMESPACE]: {} },
      ),
      ...more,
    };
    const port = await reservePort(scope);
    const node = new Node(name, () => startServer(scope, config, { port }));
    await node.restart();
    return node;
  }

  /**
   * @param {string} name
   * @param {() => ReturnType<typeof startServer>} launch
   */
  constructor(name, launch) {
    this.name = name;
    this.#launch = launch;
  }

  get server() {
    return this.#servers[this.#servers.length - 1];
  }

  get log() {
    return this.#servers.map((server) => server.process.stderr).join('');
  }

  async kill() {
    this.alive = false;
    await this.server.stop('SIGKILL');
  }

  async stop() {
    this.alive = false;
    await this.server.stop('SIGTERM');
  }

  async restart() {
    this.#servers.push(await this.#launch());
    this.alive = true;
  }
}
