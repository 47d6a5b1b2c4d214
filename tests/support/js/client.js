import assert from 'node:assert/strict';
import { EventEmitter, once } from 'node:events';
import WebSocket from 'ws';
import { codecs } from './codecs.js';
import { openWebSocket } from './transports.js';
import { Changes } from './waiting.js';

export const FORMATS = ['json', 'protobuf'];

/**
 * A client of the protocol, on any transport, that hides nothing: it does not reconnect or recover,
 * and the only command that it sends by itself is the pong. Every wait has a deadline, and fails at
 * once if the connection ends. Tests get one from Listener's open() or connect().
 *
 * It emits 'reply', 'push' and 'ping' as they arrive, and 'close' at the end. It emits 'error' for
 * what an SDK could not parse, which fails the test unless something listens.
 */
export class Client extends EventEmitter {
  /** Each WebSocket message, event or line received: `{ bytes, binary, replies }`. */
  frames = [];
  /** Pushes that nextPush() has not yet taken. */
  pushes = [];
  /** Replies that reply() has not yet taken, by id. */
  replies = new Map();
  /** Protocol pings received. */
  pings = 0;
  /** The status of each request to the emulation endpoint, as a promise. */
  posts = [];
  /** The connect result, once it has arrived. */
  connection;

  #options;
  #ending;
  #changes = new Changes();
  #lastId = 0;

  /** Opens a WebSocket to any URL and sends nothing. Options: those of openWebSocket(). */
  static open(url, options) {
    return new Client(openWebSocket(url, options), options).opened();
  }

  /**
   * `socket` is from openSocket(), and `options` are those that it was given, and two more:
   * - `answerPings`: false to send no pongs. A one-way client never does.
   * - `record`: false to leave `frames`, `pushes` and `posts` empty, for a client that runs long.
   */
  constructor(socket, { transport = '', format = 'json', answerPings = true, record = true } = {}) {
    super();
    this.socket = socket;
    this.format = format;
    this.oneWay = transport.startsWith('uni_');
    this.#options = { answerPings: answerPings && !this.oneWay, record };
    socket.on('message', (bytes, binary) => this.#receive(bytes, binary));
    socket.on('malformed', (problem) => this.emit('error', new Error(problem)));
    socket.on('error', (error) => (this.error = error));
    socket.once('close', (code, reason) => {
      this.#ending = { code, reason: reason.toString() };
      this.emit('close', this.#ending);
      this.#changes.notify();
    });
  }

  /** `{ code, reason }`, once the connection has ended. */
  get ending() {
    return this.#ending;
  }

  /** Everything received so far, in order: replies, pushes and pings. */
  get received() {
    return this.frames.flatMap((frame) => frame.replies);
  }

  /** Waits for a WebSocket's handshake, and returns this. An HTTP stream opens when it sends. */
  async opened() {
    if (this.socket.readyState === WebSocket.CONNECTING) await once(this.socket, 'open');
    return this;
  }

  /** Sends the commands as they are, in one message. */
  send(...commands) {
    const post = this.write(codecs[this.format].encode(commands))?.catch((error) => error);
    if (post && this.#options.record) this.posts.push(post);
  }

  /** Sends one message. If it goes to the emulation endpoint, returns a promise of the status. */
  write(bytes) {
    if (this.socket.isStreaming) return this.socket.emulate(this.connection, bytes);
    return void this.socket.send(bytes, { binary: this.format === 'protobuf' });
  }

  /** The first truthy value of `condition`, which is tried after each message. */
  until(condition, what = String(condition)) {
    return this.#changes.until(() => {
      const value = condition();
      if (value || !this.#ending) return value;
      const cause = this.error?.message ?? this.#ending.reason;
      throw new Error(`closed with ${this.#ending.code} (${cause}) while waiting for ${what}`);
    }, what);
  }

  /** The whole reply to the command sent with this id. */
  async reply(id) {
    const reply = await this.until(() => this.replies.get(id), `reply ${id}`);
    this.replies.delete(id);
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
      if (!this.#ending) throw error;
      return this.#ending.code;
    }
  }

  connect(request) {
    return this.result('connect', request);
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

  /** The first `count` payloads of a recovery that has succeeded: in `result`, and then pushed. */
  async recovered({ recovered, publications = [] }, count) {
    assert.ok(recovered, 'the recovery has failed');
    const pushed = await this.nextPayloads(count - publications.length);
    return [...publications.map(({ data }) => data), ...pushed];
  }

  /** Requires that no push is waiting, here or in the connection's queue. */
  async assertQuiet() {
    await this.sync();
    assert.deepEqual(this.pushes, []);
  }

  /** Waits for the end and returns its close code: 1006 if there was no close frame. */
  async closed() {
    return (await this.#changes.until(() => this.#ending, 'the connection to close')).code;
  }

  /** Waits for the end of an HTTP stream. If it was orderly, returns the last push's code. */
  async disconnected() {
    const code = await this.closed();
    return code === 1000 ? this.received.at(-1)?.push?.disconnect?.code : code;
  }

  /** Drops the socket, with no closing handshake. */
  destroy() {
    this.socket.terminate();
  }

  #receive(bytes, binary) {
    const frame = { bytes, binary, replies: [] };
    if (this.#options.record) this.frames.push(frame);
    try {
      frame.replies = codecs[this.format].decode(bytes);
    } catch (cause) {
      this.emit('error', new Error(`an undecodable message: ${bytes}`, { cause }));
    }
    for (const message of frame.replies) {
      // A one-way transport sends each push bare, without a reply around it.
      const push = this.oneWay ? message : message.push;
      this.connection = message.connect ?? this.connection;
      if (Object.keys(message).length === 0) {
        this.pings += 1;
        if (this.#options.answerPings) this.send({});
        this.emit('ping');
      } else if (push) {
        if (this.#options.record) this.pushes.push(push);
        this.emit('push', push);
      } else {
        this.replies.set(message.id, message);
        this.emit('reply', message);
      }
    }
    this.#changes.notify();
  }
}
