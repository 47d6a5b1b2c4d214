// Keeps the list of who is online from Gyre's events, and publishes it to the pages.
import { Webhook } from 'standardwebhooks';
import * as gyre from './gyre.js';
import { Roster } from './roster.js';

/** @typedef {{ type: string, user: string, version: number }} GyreEvent */

const webhook = new Webhook(gyre.eventsSecret);
const roster = new Roster();
let revision = 0;

/** A page gets this both by asking and by subscribing, and keeps the higher revision. */
export const list = () => ({ revision, users: roster.names });

/**
 * The events of a POST, or nothing unless Gyre has signed it.
 * @param {Buffer} body
 * @param {import('node:http').IncomingHttpHeaders} headers
 */
export function verify(body, headers) {
  try {
    const post = webhook.verify(body, /** @type {Record<string, string>} */ (headers));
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
export async function take(events) {
  for (const { type, user, version } of events) {
    if (type === 'user_online') roster.set(user, true, version);
    if (type === 'user_offline') roster.set(user, false, version);
  }
  if (events.some(({ type }) => type === 'events_lost')) return catchUp();
  await publish().catch((error) => console.error(`Cannot publish the list: ${error.message}`));
}

/** Asks Gyre for the whole list. */
export async function catchUp() {
  await roster.resynchronise(async (cursor) => {
    /** @type {{ users: { user: string }[], version: number, next_cursor?: string }} */
    const { users, ...page } = await gyre.call('online_users', { cursor });
    return { names: users.map(({ user }) => user), ...page };
  });
  await publish();
}

async function publish() {
  revision = Math.max(revision + 1, Date.now());
  await gyre.call('publish', { channel: 'online', data: list() });
}
