// @ts-check
// Publishers on every node, subscribers on the official SDK and on EventSource, and the record of
// what each saw.
// @ts-expect-error: it comes without types.
import WebSocket from 'ws';
import { FORMATS, signToken } from '../support/js/index.js';
import { newSdk, sdkPayload } from '../support/js/sdk.js';
import { PLAIN_NAMESPACE } from './nodes.js';
import { StreamClient } from './stream_client.js';

/**
 * @typedef {import('centrifuge').Centrifuge} Centrifuge
 * @typedef {import('./nodes.js').Node} Node
 * @typedef {import('./checker.js').Reader} Reader
 * @typedef {import('./checker.js').Attempt
 *   & { channel: string, node: Node, answered: boolean, receipts: number }} Attempt
 */

export const BUSY_CHANNELS = ['news', 'sport', 'weather'];
/** Gets little, and nothing after a fault, so no later publication gives a loss away. */
export const QUIET_CHANNEL = 'alerts';
const POSITIONED_CHANNELS = [...BUSY_CHANNELS, QUIET_CHANNEL];

/** @param {string} name */
export const plainChannel = (name) => `${PLAIN_NAMESPACE}:${name}`;
/** @param {string} channel */
export const isPlain = (channel) => channel.startsWith(plainChannel(''));

export const BUSY_PLAIN_CHANNEL = plainChannel('chat');
const QUIET_PLAIN_CHANNEL = plainChannel('notices');
/** The channels that get steady traffic. */
export const ALL_BUSY_CHANNELS = [...BUSY_CHANNELS, BUSY_PLAIN_CHANNEL];

/** The kinds of EventSource client. */
const STREAM_KINDS = /** @type {const} */ ([
  { kind: 'plain-one', form: 'plain', channels: BUSY_CHANNELS.slice(0, 1) },
  { kind: 'plain-many', form: 'plain', channels: POSITIONED_CHANNELS },
  { kind: 'protocol', form: 'protocol', channels: POSITIONED_CHANNELS },
]);

/** Between two publications through one node. */
const INTERVAL_MS = 20;
const QUIET_ONE_IN = 6;
/** For each node. Past it, a publisher skips its turn. */
const MAX_UNANSWERED = 50;

/**
 * A WebSocket that goes to another node while its own is dead, as through a load balancer.
 * @param {Node[]} preferences
 */
function balanced(preferences) {
  return class extends WebSocket {
    /**
     * @param {string} url
     * @param {string} [protocol]
     */
    constructor(url, protocol) {
      super(preferences.find((node) => node.alive)?.server.websocketUrl ?? url, protocol);
    }
  };
}

/**
 * The API's answer for each channel.
 * @param {Node} node
 * @param {string[]} channels
 * @param {object} data
 * @returns {Promise<{ result?: import('./checker.js').Position }[]>}
 */
async function send({ server }, channels, data) {
  if (channels.length === 1) return [await server.api('publish', { channel: channels[0], data })];
  return (await server.api('broadcast', { channels, data })).result?.responses ?? [];
}

export class Traffic {
  /** @type {Attempt[]} By id. A broadcast has one for each channel, all with the first one's id. */
  attempts = [];
  /** @type {(Reader & { channel: string, subscription: { state: string } })[]} */
  readers = [];
  /** @type {(import('./stream_checker.js').Stream & { channel: string, subscription: StreamClient })[]} */
  streams = [];
  /** Whether the quiet channels get their share. */
  alerting = false;

  /** @type {(Centrifuge | StreamClient)[]} */
  #clients = [];
  /** @type {Set<{ node: Node }>} */
  #unanswered = new Set();
  /** @type {NodeJS.Timeout | undefined} */
  #timer;
  #clock = 0;
  #nodes;
  #dice;

  /**
   * Each node gets four clients, which subscribe to every channel with history: JSON and Protobuf,
   * that wait for it when it is dead and that go elsewhere.
   * @param {Node[]} nodes
   * @param {import('../support/js/dice.js').Dice} dice
   */
  constructor(nodes, dice) {
    this.#nodes = nodes;
    this.#dice = dice;
    for (const node of nodes) {
      for (const format of FORMATS) {
        const name = `${node.name}/${format}`;
        const roaming = balanced([node, ...dice.shuffled(nodes)]);
        this.#connect(`${name}/loyal`, node, format, WebSocket, POSITIONED_CHANNELS);
        this.#connect(`${name}/roaming`, node, format, roaming, POSITIONED_CHANNELS);
      }
    }
  }

  /**
   * Gives each node a plain subscriber in each format. They have connections of their own, because
   * a connection that is closed over a positioned subscription would tell them by accident.
   */
  addPlainClients() {
    const channels = [BUSY_PLAIN_CHANNEL, QUIET_PLAIN_CHANNEL];
    for (const node of this.#nodes) {
      for (const format of FORMATS) {
        this.#connect(`${node.name}/${format}/plain`, node, format, WebSocket, channels);
      }
    }
  }

  /**
   * Adds an EventSource client of each kind, which starts on `home`.
   * @param {Node} home
   * @param {{ lossy?: boolean }} [options]
   */
  addStreamClients(home, { lossy = false } = {}) {
    for (const { kind, form, channels } of STREAM_KINDS) {
      const name = `sse/${kind}/${lossy ? 'lossy' : home.name}`;
      const options = { name, form, channels, home, lossy };
      const client = new StreamClient(options, this.#nodes, this.#dice, this);
      this.#clients.push(client);
      for (const [channel, events] of client.events) {
        this.streams.push({ name, channel, subscription: client, events, isLossy: lossy });
      }
    }
  }

  /**
   * @param {Node} node
   * @param {string} name
   * @param {string[]} channels
   */
  addClient(node, name, channels) {
    this.#connect(`${node.name}/${name}`, node, 'json', WebSocket, channels);
  }

  /** @param {string} channel */
  readerCount(channel) {
    return [...this.readers, ...this.streams].filter((reader) => reader.channel === channel).length;
  }

  /**
   * Notes that a client has got publication `id` in `channel`.
   * @param {string} channel
   * @param {number} id
   */
  countReceipt(channel, id) {
    if (this.attempts[id]?.channel === channel) ++this.attempts[id].receipts;
  }

  /**
   * How often the EventSource clients have resumed a channel after the time `since`, and their gaps.
   * @param {number} since
   */
  streamCounts(since) {
    const events = this.streams.flatMap((stream) => stream.events.filter(({ at }) => at > since));
    return {
      resumed: events.filter((event) => event.type === 'connected' && event.lastId).length,
      gaps: events.filter(({ type }) => type === 'gap').length,
    };
  }

  /** The checker's time. */
  now() {
    return ++this.#clock;
  }

  /** The record of each channel that has readers. */
  records() {
    /** @type {Map<string, import('./stream_checker.js').StreamRecord>} */
    const records = new Map();
    for (const { channel, name, events } of this.readers) {
      if (!records.has(channel)) records.set(channel, { attempts: [], readers: [], streams: [] });
      records.get(channel)?.readers.push({ name, events });
    }
    for (const { channel, name, events, isLossy } of this.streams) {
      records.get(channel)?.streams.push({ name, events, isLossy });
    }
    for (const attempt of this.attempts) records.get(attempt.channel)?.attempts.push(attempt);
    return records;
  }

  resume() {
    this.#timer ??= setInterval(() => this.#nodes.forEach((n) => this.#takeTurn(n)), INTERVAL_MS);
  }

  pause() {
    clearInterval(this.#timer);
    this.#timer = undefined;
  }

  stop() {
    this.pause();
    for (const client of this.#clients) client.disconnect();
  }

  /**
   * Calls `publish`, or `broadcast` for several channels, and returns the answered attempts.
   * @param {Node} node
   * @param {string[]} channels
   * @param {number} [size] Bytes of padding.
   */
  async publish(node, channels, size) {
    const id = this.attempts.length;
    const common = { id, size, sent: this.now(), node, answered: false, receipts: 0 };
    /** @type {Attempt[]} */
    const attempts = channels.map((channel) => ({ ...common, channel }));
    this.attempts.push(...attempts);

    const data = { id, padding: size && 'x'.repeat(size) };
    const answers = await send(node, channels, data).catch(() => []);
    for (const [i, attempt] of attempts.entries()) {
      const result = answers[i]?.result;
      if (result) attempt.ack = { at: this.now(), epoch: result.epoch, offset: result.offset };
      attempt.answered = true;
    }
    return attempts;
  }

  /** @param {Node} node */
  async #takeTurn(node) {
    const waiting = [...this.#unanswered].filter((call) => call.node === node).length;
    if (!node.alive || waiting >= MAX_UNANSWERED) return;
    const quiet = this.alerting && this.#dice.oneIn(QUIET_ONE_IN);
    const channels = quiet ? [QUIET_CHANNEL, QUIET_PLAIN_CHANNEL] : ALL_BUSY_CHANNELS;
    const call = { node };
    this.#unanswered.add(call);
    await this.publish(node, [this.#dice.pick(channels)]);
    this.#unanswered.delete(call);
  }

  /**
   * @param {string} name
   * @param {Node} home
   * @param {string} format
   * @param {unknown} websocket
   * @param {string[]} channels
   */
  #connect(name, home, format, websocket, channels) {
    const client = newSdk(home.server.websocketUrl, format, {
      websocket,
      token: signToken({ sub: name }),
      // The SDK's own delays grow to 20 s, which would hide how soon the nodes heal.
      minReconnectDelay: 50,
      maxReconnectDelay: 500,
    });
    this.#clients.push(client);
    for (const channel of channels) this.#subscribe(client, name, channel);
    client.connect();
  }

  /**
   * @param {Centrifuge} client
   * @param {string} name
   * @param {string} channel
   */
  #subscribe(client, name, channel) {
    const delays = { minResubscribeDelay: 50, maxResubscribeDelay: 500 };
    const subscription = client.newSubscription(channel, delays);
    /** @type {Reader['events']} */
    const events = [];
    this.readers.push({ name, channel, subscription, events });

    subscription.on('subscribed', ({ streamPosition, wasRecovering, recovered }) => {
      const { epoch = '', offset = 0 } = streamPosition ?? {};
      const position = { epoch, offset: Number(offset) };
      events.push({ type: 'subscribed', at: this.now(), ...position, wasRecovering, recovered });
    });
    subscription.on('subscribing', ({ code }) => {
      if (events.length > 0) events.push({ type: 'interrupted', at: this.now(), code });
    });
    subscription.on('publication', ({ data, offset }) => {
      const { id, padding } = sdkPayload(data);
      const size = padding?.length;
      events.push({ type: 'publication', at: this.now(), id, offset: Number(offset), size });
      this.countReceipt(channel, id);
    });
    subscription.subscribe();
  }
}
