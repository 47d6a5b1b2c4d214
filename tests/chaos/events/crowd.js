// @ts-check
// Browser tabs that open, reload and close, and so know the truth.
import { setTimeout as sleep } from 'node:timers/promises';

/** @typedef {Awaited<ReturnType<typeof import('../../support/js/index.js').startServer>>} Server */
/** @typedef {import('../../support/js/client.js').Client} Client */
/** @typedef {{ user: string, channels: string[], open: boolean, client?: Client }} Tab */

/** Each has one tab, which only ever reloads. */
const REGULARS = 20;
/** Each has two tabs, which open and close. */
const VISITORS = 60;
const ROOMS = 60;
const RETRY_MS = 20;

export class Crowd {
  /** @type {Tab[]} */
  tabs = [];
  /** @type {{ id: string, server: Server, client: Client }[]} Every one that was accepted. */
  connections = [];
  /** @type {Map<string, number>} By regular: the longest time without a connection. */
  longestAbsenceMs = new Map();
  reloads = 0;
  /** Whether tabs open, reload and close. They reconnect in any case. */
  restless = true;

  #ended = false;
  #servers;
  #dice;
  #lives;

  /**
   * @param {() => Server[]} servers Those that are running.
   * @param {import('../../support/js/dice.js').Dice} dice
   */
  constructor(servers, dice) {
    this.#servers = servers;
    this.#dice = dice;
    for (let i = 0; i < REGULARS; ++i) {
      this.longestAbsenceMs.set(`regular${i}`, 0);
      this.tabs.push({ user: `regular${i}`, channels: [`desk${i}`], open: true });
    }
    for (let i = 0; i < 2 * VISITORS; ++i) {
      const channels = [`room${dice.between(1, ROOMS)}`];
      this.tabs.push({ user: `visitor${i % VISITORS}`, channels, open: dice.oneIn(3) });
    }
    this.#lives = Promise.all(this.tabs.map((tab) => this.#live(tab)));
  }

  /** Whether each tab is connected just if it is open. */
  get settled() {
    return this.tabs.every(({ open, client }) => open === Boolean(client && !client.ending));
  }

  get truth() {
    const open = this.tabs.filter((tab) => tab.open);
    return {
      users: [...new Set(open.map(({ user }) => user))].sort(),
      channels: [...new Set(open.flatMap(({ channels }) => channels))].sort(),
    };
  }

  async end() {
    this.#ended = true;
    await this.#lives;
  }

  /** @param {Tab} tab */
  async #live(tab) {
    const longest = this.longestAbsenceMs;
    let presentAt = performance.now();
    let nextMove = presentAt + this.#dice.between(0, 5000);
    for (; !this.#ended; await sleep(RETRY_MS)) {
      if (tab.client?.ending) tab.client = undefined;
      if (this.restless && performance.now() > nextMove) {
        this.#move(tab);
        nextMove = performance.now() + this.#dice.between(50, tab.open ? 3000 : 8000);
      }
      if (tab.open && !tab.client) await this.#connect(tab);
      if (!tab.client || !longest.has(tab.user)) continue;
      longest.set(tab.user, Math.max(longest.get(tab.user) ?? 0, performance.now() - presentAt));
      presentAt = performance.now();
    }
  }

  /** @param {Tab} tab */
  #move(tab) {
    tab.client?.destroy();
    tab.client = undefined;
    const reloads = tab.open && (this.longestAbsenceMs.has(tab.user) || this.#dice.oneIn(3));
    if (reloads) ++this.reloads;
    else tab.open = !tab.open;
  }

  /** @param {Tab} tab */
  async #connect(tab) {
    const server = this.#dice.pick(this.#servers());
    const options = { user: tab.user, claims: { channels: tab.channels } };
    // The node may be going down.
    tab.client = await server.connect(options).catch(() => undefined);
    if (tab.client) this.connections.push({ id: tab.client.connection.client, server, client: tab.client });
  }
}
