// @ts-check
// A backend that disconnects and unsubscribes users through every node, and what those users saw.
import { BUSY_PLAIN_CHANNEL as CHANNEL } from '../traffic.js';

/**
 * @typedef {import('../nodes.js').Node} Node
 * @typedef {import('../../support/js/client.js').Client} Client
 *
 * @typedef {object} Target A user with one connection, which neither reconnects nor resubscribes.
 * @property {string} user
 * @property {Node} home
 * @property {Client} [client] Set once it has subscribed.
 *
 * @typedef {object} Call
 * @property {Required<Target>} target
 * @property {Node} node The node that was called.
 * @property {'disconnect' | 'unsubscribe'} method
 * @property {number} sent
 * @property {boolean} answered
 * @property {number} [succeeded]
 */

const INTERVAL_MS = 60;
/** Targets wait on each node, so that there are some when a fault keeps new ones from coming. */
const TARGETS_PER_NODE = 4;
/** Past it, the backend skips its turn. */
const MAX_UNANSWERED = 40;

export class Orders {
  /** @type {Call[]} Those since the last clear(). */
  calls = [];

  /** @type {Set<Target>} */
  #waiting = new Set();
  /** @type {NodeJS.Timeout | undefined} */
  #timer;
  #users = 0;
  #nodes;
  #traffic;
  #dice;

  /**
   * @param {Node[]} nodes
   * @param {import('../traffic.js').Traffic} traffic
   * @param {import('../../support/js/dice.js').Dice} dice
   */
  constructor(nodes, traffic, dice) {
    this.#nodes = nodes;
    this.#traffic = traffic;
    this.#dice = dice;
  }

  resume() {
    this.#timer ??= setInterval(() => this.#takeTurn(), INTERVAL_MS);
  }

  pause() {
    clearInterval(this.#timer);
    this.#timer = undefined;
  }

  /** Forgets the calls so far, and closes the connections that they were aimed at. */
  clear() {
    for (const { target } of this.calls.splice(0)) target.client.destroy();
  }

  /** @returns {import('../order_checker.js').Order[]} */
  record() {
    return this.calls.map(({ target: { user, home, client }, node, method, sent, succeeded }) => ({
      name: `${user} on ${home.name}, ordered through ${node.name},`,
      method,
      sent,
      succeeded,
      received: client.pushes.flatMap(({ pub }) => pub?.data.id ?? []),
      unsubscribes: client.pushes.flatMap(({ unsubscribe }) => unsubscribe?.code ?? []),
      closeCode: client.ending?.code,
    }));
  }

  #takeTurn() {
    const living = this.#nodes.filter(({ alive }) => alive);
    for (const target of this.#waiting) if (target.client?.ending) this.#waiting.delete(target);
    for (const node of living) {
      const own = [...this.#waiting].filter(({ home }) => home === node);
      if (own.length < TARGETS_PER_NODE) this.#addTarget(node);
    }

    const target = this.#dice.pick([...this.#waiting]);
    const unanswered = this.calls.filter(({ answered }) => !answered).length;
    if (!target?.client || unanswered >= MAX_UNANSWERED) return;
    this.#waiting.delete(target);
    this.#order({ ...target, client: target.client }, this.#dice.pick(living));
  }

  /** @param {Node} home */
  async #addTarget(home) {
    /** @type {Target} */
    const target = { user: `user${++this.#users}`, home };
    this.#waiting.add(target);
    /** @type {Client | undefined} */
    let client;
    try {
      client = await home.server.connect(/** @type {object} */ ({ user: target.user }));
      await client?.subscribe(CHANNEL);
      target.client = client;
    } catch {
      // A node may refuse during a fault. The next turn tries again.
      client?.destroy();
      this.#waiting.delete(target);
    }
  }

  /**
   * @param {Required<Target>} target
   * @param {Node} node
   */
  async #order(target, node) {
    const method = this.#dice.pick(/** @type {Call['method'][]} */ (['disconnect', 'unsubscribe']));
    /** @type {Call} */
    const call = { target, node, method, sent: this.#traffic.now(), answered: false };
    this.calls.push(call);

    const params = { user: target.user, channel: method === 'unsubscribe' ? CHANNEL : undefined };
    const { result } = await node.server.api(method, params).catch(() => ({}));
    if (result) {
      call.succeeded = this.#traffic.now();
      // This reaches the user if the success came even a moment too early.
      if (target.home.alive) await this.#traffic.publish(target.home, [CHANNEL]);
    } else {
      target.client.destroy();
    }
    call.answered = true;
  }
}
