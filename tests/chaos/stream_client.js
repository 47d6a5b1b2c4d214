// @ts-check
// A client on the `eventsource` package, which leaves all resuming to Last-Event-ID.
import { EventSource } from 'eventsource';
import { signToken } from '../support/js/index.js';

/**
 * @typedef {import('./nodes.js').Node} Node
 * @typedef {import('./stream_checker.js').Stream['events'][number]} Event
 *
 * @typedef {object} Options
 * @property {string} name
 * @property {'plain' | 'protocol'} form
 * @property {string[]} channels
 * @property {Node} home Takes the first request. Each later one goes to any node that is alive.
 * @property {boolean} lossy Whether its own network keeps breaking its connection.
 */

/** Put before each response, because the package's own delay of 3 s would outlast most faults. */
const RETRY = Buffer.from('retry: 50\n\n');
/** A lossy client's connection breaks after up to this many publications. */
const MAX_BEFORE_BREAK = 80;

export class StreamClient {
  /** @type {'connecting' | 'subscribed' | 'closed'} */
  state = 'connecting';

  /** @type {{ node: string, lastId?: string } | undefined} */
  #request;
  /** How many more publications the current connection may carry. */
  #remaining = Infinity;
  #brokeItself = false;
  #disconnectCode = 0;
  #source;
  #options;
  #nodes;
  #dice;
  #traffic;

  /**
   * @param {Options} options
   * @param {Node[]} nodes
   * @param {import('../support/js/dice.js').Dice} dice
   * @param {import('./traffic.js').Traffic} traffic
   */
  constructor(options, nodes, dice, traffic) {
    this.#options = options;
    this.#nodes = nodes;
    this.#dice = dice;
    this.#traffic = traffic;
    /** @type {Map<string, Event[]>} By channel. */
    this.events = new Map(options.channels.map((channel) => [channel, []]));

    const source = new EventSource(urlOf(options), { fetch: (url, init) => this.#fetch(url, init) });
    this.#source = source;
    /** @type {(type: string, handle: (data: any) => void) => void} */
    const on = (type, handle) => source.addEventListener(type, ({ data }) => handle(JSON.parse(data)));
    if (options.form === 'plain') {
      on('message', (payload) => this.#onPublication(this.#channelOf(payload.id), payload));
      for (const type of ['connect', 'disconnect']) on(type, (push) => this.#onPush(push));
    } else {
      on('message', (push) => this.#onPush(push));
    }
    on('gap', ({ channel, reason }) => this.#record([channel], { type: 'gap', reason }));
    source.addEventListener('error', () => this.#onEnd());
  }

  disconnect() {
    this.#source.close();
  }

  /**
   * Stands for the load balancer and the network.
   * @param {string | URL} url
   * @param {import('eventsource').EventSourceFetchInit} init
   */
  async #fetch(url, { headers, signal }) {
    const { home, lossy } = this.#options;
    const node = (this.#request && this.#dice.pick(this.#nodes.filter(({ alive }) => alive))) ?? home;
    this.#request = { node: node.name, lastId: headers['Last-Event-ID'] };
    this.#brokeItself = false;
    this.#disconnectCode = 0;
    // One break in four comes in the response's first piece, with `connect` and what is replayed.
    if (lossy) this.#remaining = this.#dice.oneIn(4) ? 0 : this.#dice.between(1, MAX_BEFORE_BREAK);

    const { pathname, search } = new URL(url);
    const response = await fetch(node.server.url + pathname + search, { headers, signal });
    const network = new TransformStream({
      start: (output) => output.enqueue(RETRY),
      transform: (bytes, output) => {
        if (this.#remaining > 0) return output.enqueue(bytes);
        output.enqueue(bytes.subarray(0, this.#dice.between(0, bytes.length)));
        this.#brokeItself = true;
        output.terminate();
      },
    });
    const { status, redirected } = response;
    const body = response.body?.pipeThrough(network) ?? null;
    return { body, status, redirected, url: response.url, headers: response.headers };
  }

  /** @param {any} push */
  #onPush({ connect, disconnect, channel, pub }) {
    if (pub) this.#onPublication(channel, pub.data, pub.offset ?? 0);
    if (disconnect) this.#disconnectCode = disconnect.code;
    if (!connect) return;
    this.state = 'subscribed';
    this.#record(this.#options.channels, { type: 'connected', ...this.#request });
  }

  /**
   * A plain event does not name its channel. One that was sent to none of this client's channels
   * is recorded in the first, where the checker reports it.
   * @param {number} id
   */
  #channelOf(id) {
    const { channels } = this.#options;
    return channels.find((channel) => channel === this.#traffic.attempts[id]?.channel) ?? channels[0];
  }

  /**
   * @param {string} channel
   * @param {{ id: number, padding?: string }} payload
   * @param {number} [offset]
   */
  #onPublication(channel, { id, padding }, offset) {
    --this.#remaining;
    this.#record([channel], { type: 'publication', id, offset, size: padding?.length });
    this.#traffic.countReceipt(channel, id);
  }

  #onEnd() {
    if (this.state === 'subscribed' && !this.#brokeItself) {
      this.#record(this.#options.channels, { type: 'interrupted', code: this.#disconnectCode });
    }
    this.state = this.#source.readyState === EventSource.CLOSED ? 'closed' : 'connecting';
  }

  /**
   * @param {string[]} channels
   * @param {object} event An Event without its time.
   */
  #record(channels, event) {
    for (const channel of channels) {
      const events = this.events.get(channel);
      if (!events) throw new Error(`${this.#options.name} got an event of ${channel}`);
      events.push(/** @type {Event} */ ({ ...event, at: this.#traffic.now() }));
    }
  }
}

/** @param {Options} options */
function urlOf({ name, form, channels, home }) {
  const url = new URL('/connection/uni_sse', home.server.url);
  const token = signToken({ sub: name });
  if (form === 'plain') {
    for (const channel of channels) url.searchParams.append('channel', channel);
    url.searchParams.set('token', token);
  } else {
    const subs = Object.fromEntries(channels.map((channel) => [channel, {}]));
    url.searchParams.set('cf_connect', JSON.stringify({ token, subs }));
  }
  return url;
}
