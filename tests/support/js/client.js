import assert from 'node:assert/strict';
import { once } from 'node:events';
import WebSocket from 'ws';
import { codecs } from './codecs.js';
import { Changes, DEADLINE_MS } from './waiting.js';

export const FORMATS = ['json', 'protobuf'];

/**
 * A client of the protocol that hides nothing: no reconnecting, no recovery, no command of its
 * own but the pong. Every wait has a deadline, and fails at once if the connection ends.
 */
export class Client {
  /** Each WebSocket message received: `{ bytes, binary, replies }`. */
  frames = [];
  /** Pushes that nextPush() has not yet taken. */
  pushes = [];
  /** Protocol pings received. */
  pings = 0;
  /** The connect result, once connect() has succeeded. */
  connection;
  /** `{ code, reason }`, once the connection has ended. */
  ending;

  #codec;
  #changes = new Changes();
  #replies = new Map();
  #lastId = 0;

  /** Opens the WebSocket and sends nothing. Options not named here go to `ws`. */
  static async open(url, { format = 'json', answerPings = true, ...options } = {}) {
    const subprotocols = format === 'protobuf' ? ['centrifuge-protobuf'] : [];
    const socket = new WebSocket(url, subprotocols, {
      perMessageDeflate: false,
      handshakeTimeout: DEADLINE_MS,
      ...options,
    });
    const client = new Client(socket, format, answerPings);
    await once(socket, 'open');
    return client;
  }

  constructor(socket, format, answerPings) {
    this.socket = socket;
    this.format = format;
    this.#codec = codecs[format];
    socket.on('message', (bytes, binary) => {
      const replies = this.#codec.decode(bytes);
      this.frames.push({ bytes, binary, replies });
      for (const reply of replies) {
        if (reply.id) {
          this.#replies.set(reply.id, reply);
        } else if (reply.push) {
          this.pushes.push(reply.push);
        } else {
          this.pings += 1;
          if (answerPings) this.send({});
        }
      }
      this.#changes.notify();
    });
    socket.on('error', (error) => (this.error = error));
    socket.on('close', (code, reason) => {
      this.ending = { code, reason: reason.toString() };
      this.#changes.notify();
    });
  }

  /** Everything received so far, in order: replies, pushes and pings. */
  get received() {
    return this.frames.flatMap((frame) => frame.replies);
  }

  /** Sends the commands as they are, in one WebSocket message. */
  send(...commands) {
    this.socket.send(this.#codec.encode(commands));
  }

  /** The first truthy value of `condition`, which is tried after each message. */
  until(condition, what = String(condition)) {
    return this.#changes.until(() => {
      const value = condition();
      if (value || !this.ending) return value;
      const cause = this.error?.message ?? this.ending.reason;
      throw new Error(`closed with ${this.ending.code} (${cause}) while waiting for ${what}`);
    }, what);
  }

  /** The whole reply to the command sent with this id. */
  async reply(id) {
    const reply = await this.until(() => this.#replies.get(id), `reply ${id}`);
    this.#replies.delete(id);
    return reply;
  }

  /** Sends one command and returns its whole reply: `{ id, [method] }` or `{ id, error }`. */
  call(method, request = {}) {
    const id = ++this.#lastId;
    this.send({ id, [method]: request });
    return this.reply(id);
  }

  /** The result of a command that must succeed. */
  async result(method, request) {
    const reply = await this.call(method, request);
    assert.ok(reply[method], `${method} was answered with ${JSON.stringify(reply)}`);
    return reply[method];
  }

  /** The error code of a command that must be refused. */
  async refusal(method, request) {
    const reply = await this.call(method, request);
    assert.ok(reply.error, `${method} was answered with ${JSON.stringify(reply)}`);
    return reply.error.code;
  }

  /** How a command ends: 'ok', the code of its error reply, or the code of the close it causes. */
  async outcome(method, request) {
    try {
      return (await this.call(method, request)).error?.code ?? 'ok';
    } catch (error) {
      if (!this.ending) throw error;
      return this.ending.code;
    }
  }

  async connect(request) {
    this.connection = await this.result('connect', request);
    return this.connection;
  }

  subscribe(channel, request) {
    return this.result('subscribe', { channel, ...request });
  }

  publish(channel, data) {
    return this.result('publish', { channel, data });
  }

  /** A round trip that changes nothing. Whatever the server had queued has arrived after it. */
  async sync() {
    await this.result('unsubscribe', { channel: 'never-subscribed' });
  }

  async nextPushes(count) {
    await this.until(() => this.pushes.length >= count, `${count} pushes`);
    return this.pushes.splice(0, count);
  }

  async nextPush() {
    return (await this.nextPushes(1))[0];
  }

  /** The payloads of the next `count` pushes, which must be publications. */
  async nextPayloads(count) {
    return (await this.nextPushes(count)).map((push) => {
      assert.ok(push.pub, `expected a publication, got ${JSON.stringify(push)}`);
      return push.pub.data;
    });
  }

  /** Requires that no push is waiting, here or in the connection's queue. */
  async assertQuiet() {
    await this.sync();
    assert.deepEqual(this.pushes, []);
  }

  /** Waits for the end and returns its close code: 1006 if there was no close frame. */
  async closed() {
    return (await this.#changes.until(() => this.ending, 'the connection to close')).code;
  }

  /** Drops the socket, with no closing handshake. */
  destroy() {
    this.socket.terminate();
  }
}
