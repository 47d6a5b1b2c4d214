// One user of the JSON protocol. Whatever it did not expect is thrown, and ends the run.
import { signToken } from './server.js';

/**
 * @typedef {import('./ledger.js').Ledger} Ledger
 * @typedef {import('./ledger.js').Reader} Reader
 * @typedef {import('./server.js').Server} Server
 * @typedef {import('./transports.js').Transport} Transport
 * @typedef {{ reader: Reader, epoch?: string }} Subscription
 * @typedef {{ command: object, onReply?: (reply: any) => void }} Call
 */

export class Client {
  #server;
  #ledger;
  #token;
  /** @type {Map<string, Subscription>} */
  #subscriptions = new Map();
  /** @type {Map<number, (reply: any) => void>} */
  #awaited = new Map();
  #lastId = 0;
  /** @type {{ socket: import('node:net').Socket, send: (lines: string) => void } | undefined} */
  #link;

  /**
   * @param {Server} server
   * @param {Ledger} ledger
   * @param {string} user
   */
  constructor(server, ledger, user) {
    this.#server = server;
    this.#ledger = ledger;
    this.#token = signToken(user);
  }

  /**
   * Connects, recovers what it was subscribed to, and subscribes to `channels`: in one message,
   * as the SDKs do.
   * @param {Transport} transport
   * @param {string[]} channels
   */
  async connect(transport, channels = []) {
    const { lines, answered } = this.#prepare([
      { command: { connect: { token: this.#token } } },
      ...[...this.#subscriptions.values()].map((subscription) => this.#recovering(subscription)),
      ...channels.map((channel) => this.#subscribing(channel)),
    ]);
    const socket = this.#server.dial();
    this.#link = { socket, send: await transport(socket, lines, (text) => this.#receive(text)) };
    await answered;
  }

  /** Loses the connection. What is published meanwhile stays due. */
  drop() {
    if (this.#link) this.#server.hangUp(this.#link.socket);
    this.#link = undefined;
  }

  /**
   * Unsubscribes from `leave`, then subscribes to `join`, in one message.
   * @param {{ leave?: string[], join?: string[] }} channels
   */
  change({ leave = [], join = [] }) {
    if (!this.#link) throw new Error('the client is not connected');
    const { lines, answered } = this.#prepare([
      ...leave.map((channel) => this.#unsubscribing(channel)),
      ...join.map((channel) => this.#subscribing(channel)),
    ]);
    this.#link.send(lines);
    return answered;
  }

  /**
   * @param {string} channel
   * @returns {Call}
   */
  #subscribing(channel) {
    return {
      command: { subscribe: { channel } },
      onReply: ({ subscribe: { epoch } }) => {
        this.#subscriptions.set(channel, { reader: this.#ledger.open(channel), epoch });
      },
    };
  }

  /**
   * @param {string} channel
   * @returns {Call}
   */
  #unsubscribing(channel) {
    return {
      command: { unsubscribe: { channel } },
      onReply: () => {
        this.#ledger.close(this.#readerOf(channel));
        this.#subscriptions.delete(channel);
      },
    };
  }

  /**
   * @param {Subscription} subscription
   * @returns {Call}
   */
  #recovering({ reader, epoch }) {
    const { channel, serial: offset } = reader;
    return {
      command: { subscribe: { channel, recover: true, offset, epoch } },
      onReply: ({ subscribe: { recovered, publications = [] } }) => {
        if (!recovered) throw new Error(`${channel}: not recovered from offset ${offset}`);
        for (const publication of publications) this.#ledger.receive(reader, publication);
      },
    };
  }

  /** @param {Call[]} calls */
  #prepare(calls) {
    /** @type {string[]} */
    const lines = [];
    let left = calls.length;
    const answered = new Promise((resolve) => {
      for (const { command, onReply } of calls) {
        lines.push(JSON.stringify({ id: ++this.#lastId, ...command }));
        // Not through the promise: a push that follows in the same frame needs the reply's effect.
        this.#awaited.set(this.#lastId, (reply) => {
          onReply?.(reply);
          if (--left === 0) resolve(undefined);
        });
      }
    });
    return { lines: lines.join('\n'), answered };
  }

  /** @param {string} lines */
  #receive(lines) {
    for (const line of lines.split('\n')) {
      const reply = JSON.parse(line);
      if (reply.push?.pub) {
        this.#ledger.receive(this.#readerOf(reply.push.channel), reply.push.pub);
        continue;
      }
      const onReply = this.#awaited.get(reply.id);
      if (!onReply || reply.error) throw new Error(`the server sent ${line}`);
      this.#awaited.delete(reply.id);
      onReply(reply);
    }
  }

  /** @param {string} channel */
  #readerOf(channel) {
    const subscription = this.#subscriptions.get(channel);
    if (!subscription) throw new Error(`${channel}: a publication for one who is not subscribed`);
    return subscription.reader;
  }
}
