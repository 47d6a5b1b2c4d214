// @ts-check
// Writers on every node, and mirrors of every map on the official SDK.
import { mapNamespace, signToken } from '../../support/js/index.js';
import { newSdk, sdkPayload } from '../../support/js/sdk.js';

/**
 * @typedef {import('../nodes.js').Node} Node
 * @typedef {import('./checks.js').Change} Change
 *
 * @typedef {Change & { channel: string, isOnlyWrite: boolean, answered: boolean, acknowledged: boolean }} Write
 * @typedef {import('./checks.js').Mirror & { channel: string, subscription: { state: string } }} Mirror
 */

const STREAM = { stream_size: 1000, stream_ttl: '1h' };
const BRIEF = { key_ttl: '700ms' };

/** The `channel` section of the nodes. */
export const CHANNEL_OPTIONS = {
  namespaces: [
    mapNamespace('ephemeral', 'ephemeral'),
    mapNamespace('recoverable', 'recoverable', STREAM),
    mapNamespace('persistent', 'persistent', STREAM),
    mapNamespace('brief-ephemeral', 'ephemeral', BRIEF),
    mapNamespace('brief-recoverable', 'recoverable', { ...STREAM, ...BRIEF }),
  ],
};

export const BUSY_MAPS = CHANNEL_OPTIONS.namespaces.map(({ name }) => `${name}:busy`);
/** These get no writes once a fault has ended, so a loss must be noticed with nothing after it. */
export const QUIET_MAPS = CHANNEL_OPTIONS.namespaces.map(({ name }) => `${name}:quiet`);
export const MAPS = [...BUSY_MAPS, ...QUIET_MAPS];

/** @param {string} channel */
export const hasStream = (channel) => !channel.includes('ephemeral');
/** @param {string} channel */
export const isBrief = (channel) => channel.startsWith('brief-');

const WRITE_INTERVAL_MS = 20;
const MAX_UNANSWERED = 300;
const SHARED_KEYS = 8;
const PAGE_SIZE = 20;

export class MapTraffic {
  /** @type {Write[]} */
  writes = [];
  /** @type {Mirror[]} */
  mirrors = [];
  /** @type {string[]} The maps that are being written. */
  channels = [];
  unanswered = 0;

  #dice;
  #timer;
  /** @type {ReturnType<typeof newSdk>[]} */
  #clients = [];

  /**
   * @param {Node[]} nodes
   * @param {import('../../support/js/dice.js').Dice} dice
   */
  constructor(nodes, dice) {
    this.#dice = dice;
    for (const node of nodes) for (const format of ['json', 'protobuf']) this.#connect(node, format);
    this.#timer = setInterval(() => {
      if (this.channels.length === 0 || this.unanswered >= MAX_UNANSWERED) return;
      for (const node of nodes.filter(({ alive }) => alive)) void this.#write(node);
    }, WRITE_INTERVAL_MS);
  }

  stop() {
    clearInterval(this.#timer);
    for (const client of this.#clients) client.disconnect();
  }

  /**
   * A third of the writes go to keys of their own, so that no later write can hide their loss.
   * @param {Node} node
   */
  async #write(node) {
    const dice = this.#dice;
    const id = this.writes.length;
    const channel = dice.pick(this.channels);
    const isOnlyWrite = dice.oneIn(3);
    const key = isOnlyWrite ? `own${id}` : `shared${dice.below(SHARED_KEYS)}`;
    const data = !isOnlyWrite && dice.oneIn(4) ? undefined : id;
    /** @type {Write} */
    const write = { channel, key, data, isOnlyWrite, answered: false, acknowledged: false };
    this.writes.push(write);

    ++this.unanswered;
    const method = data === undefined ? 'map_remove' : 'map_publish';
    // The call fails if its node is killed.
    const { result } = await node.server.api(method, { channel, key, data }).catch(() => ({}));
    --this.unanswered;
    write.answered = true;
    if (result && !result.suppressed) Object.assign(write, result, { acknowledged: true });
  }

  /**
   * @param {Node} node
   * @param {string} format
   */
  #connect(node, format) {
    const client = newSdk(node.server.websocketUrl, format, {
      token: signToken({ sub: format }),
      minReconnectDelay: 100,
      maxReconnectDelay: 500,
    });
    client.on('error', () => {});
    for (const channel of MAPS) {
      const subscription = client.newMapSubscription(channel, {
        pageSize: PAGE_SIZE,
        minResubscribeDelay: 100,
        maxResubscribeDelay: 500,
      });
      /** @type {Mirror} */
      const mirror = { name: `${node.name}/${format}`, channel, subscription, events: [] };
      /** @type {import('centrifuge').StreamPosition | undefined} */
      let position;
      subscription.on('error', () => {});
      subscription.on('subscribed', ({ streamPosition }) => (position = streamPosition));
      subscription.on('sync', ({ entries }) => {
        const values = Object.fromEntries(entries.map(({ key, data }) => [key, sdkPayload(data)]));
        mirror.events.push({ type: 'load', values, offset: Number(position?.offset ?? 0) });
      });
      subscription.on('update', ({ key, data, removed, offset }) => {
        const change = { key, data: removed ? undefined : sdkPayload(data), offset: Number(offset) };
        mirror.events.push({ type: 'change', ...change, epoch: position?.epoch });
      });
      subscription.subscribe();
      this.mirrors.push(mirror);
    }
    client.connect();
    this.#clients.push(client);
  }
}
