// Keeps the list of who is online from Gyre's events, and publishes it to the pages.
import { Webhook } from 'standardwebhooks';
import { Roster } from './roster.js';

const CHANNEL = 'online';
const API_TIMEOUT_MS = 30_000;

/** @typedef {{ type: string, user: string, version: number }} GyreEvent */

export class Online {
  #roster = new Roster();
  #revision = 0;
  #webhook;
  #gyre;

  /** @param {{ port: number | string, apiKey: string, eventsSecret: string }} gyre */
  constructor(gyre) {
    this.#gyre = gyre;
    this.#webhook = new Webhook(gyre.eventsSecret);
  }

  /** A page gets this both by asking and by subscribing, and keeps the higher revision. */
  get list() {
    return { revision: this.#revision, users: this.#roster.names };
  }

  /**
   * The events of a POST, or nothing unless Gyre has signed it.
   * @param {Buffer} body
   * @param {import('node:http').IncomingHttpHeaders} headers
   */
  verify(body, headers) {
    try {
      const post = this.#webhook.verify(body, /** @type {Record<string, string>} */ (headers));
      return /** @type {{ events: GyreEvent[] }} */ (post).events;
    } catch {
      return undefined;
    }
  }

  /**
   * If this fails, Gyre sends them again. A Gyre that is stopping says who has left, but has closed
   * its API, so a failure to publish must not count: each page asks for the list when it is back.
   * @param {GyreEvent[]} events
   */
  async take(events) {
    for (const { type, user, version } of events) {
      if (type === 'user_online') this.#roster.set(user, true, version);
      if (type === 'user_offline') this.#roster.set(user, false, version);
    }
    if (events.some(({ type }) => type === 'events_lost')) return this.catchUp();
    await this.#publish().catch((error) => console.error(`Cannot publish the list: ${error.message}`));
  }

  /** Asks Gyre for the whole list. */
  async catchUp() {
    await this.#roster.resynchronise(async (cursor) => {
      /** @type {{ users: { user: string }[], version: number, next_cursor?: string }} */
      const { users, ...page } = await this.#call('online_users', { cursor });
      return { names: users.map(({ user }) => user), ...page };
    });
    await this.#publish();
  }

  async #publish() {
    this.#revision = Math.max(this.#revision + 1, Date.now());
    await this.#call('publish', { channel: CHANNEL, data: this.list });
  }

  /**
   * @param {string} method
   * @param {object} params
   */
  async #call(method, params) {
    const response = await fetch(`http://127.0.0.1:${this.#gyre.port}/api/${method}`, {
      method: 'POST',
      headers: { 'X-API-Key': this.#gyre.apiKey },
      body: JSON.stringify(params),
      signal: AbortSignal.timeout(API_TIMEOUT_MS),
    });
    if (!response.ok) throw new Error(`Gyre answered ${method} with ${response.status}`);
    const { result, error } = await response.json();
    if (error) throw new Error(`Gyre answered ${method} with "${error.message}"`);
    return result;
  }
}
