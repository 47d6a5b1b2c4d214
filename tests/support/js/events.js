// A backend that takes Gyre's events, and checks every POST with the official library.
import assert from 'node:assert/strict';
import { Webhook } from 'standardwebhooks';
import { Roster } from '../../../examples/chat/roster.js';
import { startBackend } from './backend.js';
import { defer } from './cleanup.js';
import { openChannels } from './options.js';
import { startServer } from './server.js';
import { DEADLINE_MS, until } from './waiting.js';

export const EVENTS_SECRET = `whsec_${btoa('the key of the end-to-end tests')}`;

/** Not 0, which in a configuration file means the default. */
export const NO_GRACE = { grace: '1ms' };

/** The event types that are decided for the whole cluster, not by one node. */
export const EDGES = ['user_online', 'user_offline', 'channel_occupied', 'channel_vacated'];

/** A Receiver until test `t` ends. With `tls`, Node's options, it speaks HTTPS. */
export async function startReceiver(t, tls) {
  const receiver = new Receiver(await startBackend(t, tls));
  defer(t, () => assert.deepEqual(receiver.faults, []));
  return receiver;
}

/** A node with open channels that sends its events to `receiver`. */
export function startReporting(t, receiver, events, config, options) {
  const all = { channel: openChannels(), events: receiver.options(events), ...config };
  return startServer(t, all, options);
}

/** An event in a few words, such as 'subscribe ann news'. */
export const brief = ({ type, user, channel, reason }) =>
  [type, user, channel, type === 'events_lost' && reason].filter(Boolean).join(' ');

class Receiver {
  /** The events of the POSTs that were accepted, without duplicates. */
  events = [];
  /** How many duplicates were accepted. */
  repeats = 0;
  users = new Roster();
  channels = new Roster();
  /** What was wrong with any POST: a bad signature, or two different events with one id. */
  faults = [];
  /** Answers a call of the Backend, and accept()s it or not. */
  behave = this.acknowledge;

  #webhook = new Webhook(EVENTS_SECRET);
  #seen = new Map();
  #accepted = new Set();

  constructor(backend) {
    this.backend = backend.on('events', (call) => {
      try {
        this.#check(call);
      } catch (error) {
        this.faults.push(error.message);
      }
      this.behave(call);
    });
  }

  /** Gyre's `events` section. */
  options(more) {
    const endpoint = `${this.backend.url}/events`;
    return { enabled: true, endpoint, secret: EVENTS_SECRET, timeout: `${DEADLINE_MS}ms`, ...more };
  }

  /** Every POST, accepted or not. */
  get posts() {
    return this.backend.calls;
  }

  /** What was accepted, in brief, less any `events_lost`. */
  get story() {
    return this.events.filter(({ type }) => type !== 'events_lost').map(brief);
  }

  accept({ body }) {
    for (const event of body.events) {
      const { id, type, user, channel, version } = event;
      if (this.#accepted.has(id)) ++this.repeats;
      else this.events.push(event);
      this.#accepted.add(id);
      if (type.startsWith('user_')) this.users.set(user, type === 'user_online', version);
      if (type.startsWith('channel_')) this.channels.set(channel, type === EDGES[2], version);
    }
  }

  acknowledge(call) {
    this.accept(call);
    call.response.writeHead(204).end();
  }

  /** Until recover(), every POST gets this status. */
  refuse(status = 503, headers = {}) {
    this.behave = ({ response }) => response.writeHead(status, headers).end();
  }

  recover() {
    this.behave = this.acknowledge;
  }

  /** Waits for the `count`th event that is `words` in brief. */
  got(words, count = 1) {
    return until(() => this.events.filter((event) => brief(event) === words)[count - 1], words);
  }

  /** Waits for a POST, accepted or not, with an event that is `words` in brief. */
  offered(words) {
    const find = () => this.posts.flatMap(({ body }) => body.events).find((e) => brief(e) === words);
    return until(find, `a POST of ${words}`);
  }

  /** Waits until exactly these users are online, according to the events. */
  async shows(users) {
    const wanted = [...users].sort();
    await until(() => String(this.users.names) === String(wanted)).catch(() => {});
    assert.deepEqual(this.users.names, wanted);
  }

  /** Reads both lists from `node`, in pages of `limit`. */
  async resynchronise(node, limit) {
    const pages = (method, key) => async (cursor) => {
      const page = await node.result(method, { cursor, limit });
      return { ...page, names: page[`${key}s`].map((entry) => entry[key]) };
    };
    await this.users.resynchronise(pages('online_users', 'user'));
    await this.channels.resynchronise(pages('occupied_channels', 'channel'));
  }

  #check({ text, headers }) {
    for (const event of this.#webhook.verify(text, headers).events) {
      assert.deepEqual(event, this.#seen.get(event.id) ?? event, `two events are ${event.id}`);
      this.#seen.set(event.id, event);
    }
  }
}
