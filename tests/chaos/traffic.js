// @ts-check
// Publishers on every node, subscribers on the official SDK, and the record of what each saw.
import { Centrifuge } from 'centrifuge';
import { Centrifuge as ProtobufCentrifuge } from 'centrifuge/build/protobuf';
// @ts-expect-error: it comes without types.
import WebSocket from 'ws';
import { signToken } from '../e2e/support/index.js';

/**
 * @typedef {import('./nodes.js').Node} Node
 * @typedef {import('./checker.js').Reader} Reader
 * @typedef {import('./checker.js').Attempt
 *   & { channel: string, node: Node, answered: boolean, receipts: number }} Attempt
 */

export const BUSY_CHANNELS = ['news', 'sport', 'weather'];
/** Gets little, and nothing after a fault, so no later publication gives a loss away. */
export const QUIET_CHANNEL = 'alerts';
export const CHANNELS = [...BUSY_CHANNELS, QUIET_CHANNEL];

/** Between two publications through one node. */
const INTERVAL_MS = 20;
const QUIET_ONE_IN = 12;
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

export class Traffic {
  /** @type {Attempt[]} By id. */
  attempts = [];
  /** @type {(Reader & { channel: string, subscription: { state: string } })[]} */
  readers = [];
  /** Whether the quiet channel gets its share. */
  alerting = false;

  /** @type {Centrifuge[]} */
  #clients = [];
  /** @type {Set<Attempt>} */
  #unanswered = new Set();
  /** @type {NodeJS.Timeout | undefined} */
  #timer;
  #clock = 0;
  #nodes;
  #dice;

  /**
   * Each node gets four clients, which subscribe to every channel: JSON and Protobuf, that wait
   * for it when it is dead and that go elsewhere.
   * @param {Node[]} nodes
   * @param {import('./dice.js').Dice} dice
   */
  constructor(nodes, dice) {
    this.#nodes = nodes;
    this.#dice = dice;
    for (const node of nodes) {
      for (const format of ['json', 'protobuf']) {
        const roaming = balanced([node, ...dice.shuffled(nodes)]);
        this.#connect(`${node.name}/${format}/loyal`, node, format, WebSocket);
        this.#connect(`${node.name}/${format}/roaming`, node, format, roaming);
      }
    }
  }

  get clientCount() {
    return this.#clients.length;
  }

  /** The checker's time. */
  now() {
    return ++this.#clock;
  }

  /** @param {string} channel */
  recordOf(channel) {
    return {
      attempts: this.attempts.filter((attempt) => attempt.channel === channel),
      readers: this.readers
        .filter((reader) => reader.channel === channel)
        .map(({ name, events }) => ({ name, events })),
    };
  }

  resume() {
    this.#timer ??= setInterval(() => this.#nodes.forEach((n) => this.#publish(n)), INTERVAL_MS);
  }

  pause() {
    clearInterval(this.#timer);
    this.#timer = undefined;
  }

  stop() {
    this.pause();
    for (const client of this.#clients) client.disconnect();
  }

  /** @param {Node} node */
  async #publish(node) {
    const waiting = [...this.#unanswered].filter((attempt) => attempt.node === node).length;
    if (!node.alive || waiting >= MAX_UNANSWERED) return;
    const quiet = this.alerting && this.#dice.between(1, QUIET_ONE_IN) === 1;
    const channel = quiet ? QUIET_CHANNEL : this.#dice.pick(BUSY_CHANNELS);
    const id = this.attempts.length;
    /** @type {Attempt} */
    const attempt = { id, sent: this.now(), channel, node, answered: false, receipts: 0 };
    this.attempts.push(attempt);

    this.#unanswered.add(attempt);
    const answer = node.server.api('publish', { channel, data: { id } });
    const { result } = await answer.catch(() => ({}));
    if (result) attempt.ack = { at: this.now(), epoch: result.epoch, offset: result.offset };
    attempt.answered = true;
    this.#unanswered.delete(attempt);
  }

  /**
   * @param {string} name
   * @param {Node} home
   * @param {string} format
   * @param {unknown} websocket
   */
  #connect(name, home, format, websocket) {
    const Build = /** @type {typeof Centrifuge} */ (
      format === 'json' ? Centrifuge : ProtobufCentrifuge
    );
    const client = new Build(home.server.websocketUrl, {
      websocket,
      token: signToken({ sub: name }),
      // The SDK's own delays grow to 20 s, which would hide how soon the nodes heal.
      minReconnectDelay: 50,
      maxReconnectDelay: 500,
    });
    this.#clients.push(client);
    for (const channel of CHANNELS) this.#subscribe(client, name, channel);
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
    subscription.on('publication', ({ data, offset }) => {
      const { id } = data instanceof Uint8Array ? JSON.parse(Buffer.from(data).toString()) : data;
      events.push({ type: 'publication', at: this.now(), id, offset: Number(offset) });
      if (this.attempts[id]) ++this.attempts[id].receipts;
    });
    subscription.subscribe();
  }
}
