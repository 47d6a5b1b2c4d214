import assert from 'node:assert/strict';
import { codecs } from '../../../support/js/codecs.js';
import { Client, applyDelta, openSocket, payloadBytes } from '../../../support/js/index.js';
import { CARRIERS } from './carriers.js';
import { headersOf } from './transcript.js';

/** The channel, and the command id, of barriers. Neither shows in a transcript. */
export const BARRIER = 'barrier';
const BARRIER_ID = 0xfffffff0;

/** The code of a refusal, or of the end of a connection; 0 for success. */
export const codeOf = (event) => event?.error?.code ?? event?.closed?.code ?? 0;

/** A Client in a conversation. Each public method that sends or waits is a step of it. */
export class Peer {
  /** What has arrived since the last step ended. */
  events = [];
  /** Every push so far, except those of barriers. */
  pushes = [];
  barriers = 0;
  /** How the connection ended. */
  ended;
  /** The subscribe result of each channel that the server has said is subscribed. */
  channels = new Map();

  #stage;
  #client;
  #requests = new Map();
  #bases = new Map();
  #lastId = 0;

  /**
   * Options: `over` (a carrier), `user`, `answerPings`, `headers`, a WebSocket's `query`, which
   * then replaces the subprotocol, and for SSE `method`.
   */
  constructor(stage, name, { over, user, answerPings = true, ...own }) {
    this.name = name;
    this.user = user;
    this.#stage = stage;
    const options = { ...CARRIERS[over], ...own };
    const socket = options.transport.endsWith('websocket')
      ? this.#openWebSocket(options)
      : this.#openStream(options);
    this.#client = new Client(socket, { ...options, answerPings: false })
      .on('reply', (reply) => this.#onReply(reply))
      .on('push', (push) => this.#onPush(push))
      .on('ping', () => answerPings && this.#answerPing())
      .on('error', (error) => this.#record({ fault: error.message }));
    socket.on('message', () => stage.notify());
    socket.on('close', (code, reason, how) => this.#onEnd(how ?? { code, reason: `${reason}` }));
  }

  /** The connect result. */
  get connection() {
    return this.#client.connection;
  }

  get oneWay() {
    return this.#client.oneWay;
  }

  get pings() {
    return this.#client.pings;
  }

  /** Every message so far, as it came. */
  get bytes() {
    return Buffer.concat(this.#client.frames.map(({ bytes }) => bytes));
  }

  get live() {
    return Boolean(this.connection) && !this.ended;
  }

  /** Sends commands as they are in one message, and waits for `until` if there is one. */
  send(commands, until) {
    return this.#step(commands, async () => {
      await this.#send(commands);
      if (until) await this.#stage.until(until);
    });
  }

  /** Sends commands, or raw text or bytes, that must end the connection. */
  sendFatal(commands) {
    return this.send(commands, () => this.ended);
  }

  /** Sends one command and returns its reply, or undefined if the connection ends instead. */
  call(method, request = {}) {
    return this.#step({ [method]: request }, () => this.#call(++this.#lastId, method, request));
  }

  /** The result of a command that the rest of the conversation needs to succeed. */
  async result(method, request) {
    const reply = await this.call(method, request);
    assert.ok(reply?.[method], `${method} failed: ${JSON.stringify(reply ?? this.ended)}`);
    return reply[method];
  }

  subscribe(channel, request) {
    return this.result('subscribe', { channel, ...request });
  }

  /** Returns the connect result, or undefined after a refusal. */
  async connect(request) {
    const settled = () => this.connection || this.ended;
    if (this.#client.oneWay) await this.send(JSON.stringify(request), settled);
    else await this.call('connect', request);
    return this.connection;
  }

  closed() {
    return this.#step('waits for the end', () => this.#stage.until(() => this.ended));
  }

  /** Drops the connection, with no closing handshake. */
  leave() {
    return this.#step('leaves', () => this.destroy());
  }

  destroy() {
    this.ended ??= 'left';
    this.#client.destroy();
  }

  /** Returns once the server has run every command sent so far. */
  async roundTrip() {
    if (!this.#client.oneWay) await this.#call(BARRIER_ID, 'unsubscribe', { channel: BARRIER });
  }

  #openWebSocket(options) {
    return openSocket(this.#stage.server, { ...options, subprotocols: options.query && [] })
      .on('error', ({ code, message }) => code !== 'ECONNRESET' && this.#record({ fault: message }))
      .on('message', (_, binary) => {
        if (binary !== (options.format === 'protobuf')) this.#record({ fault: 'the wrong opcode' });
      });
  }

  #openStream(options) {
    const { server } = this.#stage;
    const json = options.format === 'json' && { 'Content-Type': 'application/json' };
    const headers = { ...json, ...options.headers };
    return openSocket(server, { method: 'POST', ...options, headers, agent: server.agent })
      .on('response', (r) => this.#record({ status: r.statusCode, headers: headersOf(r) }));
  }

  #step(what, action) {
    return this.#stage.step([this.name, what], action);
  }

  #record(event) {
    if (!this.ended) this.events.push(event);
  }

  async #send(commands) {
    const client = this.#client;
    const raw = !Array.isArray(commands);
    if (!raw) for (const command of commands) this.#requests.set(command.id, command);
    await client.opened().catch(() => {}); // A failed handshake is recorded as a fault.
    const status = await client.write(raw ? commands : codecs[client.format].encode(commands));
    if (status && status !== 204) this.#record({ fault: `emulation: ${status}` });
  }

  async #call(id, method, request) {
    const { replies } = this.#client;
    replies.delete(id);
    await this.#send([{ id, [method]: request }]);
    await this.#stage.until(() => replies.has(id) || this.ended, `the reply to ${method}`);
    return replies.get(id);
  }

  #answerPing() {
    if (!this.connection?.pong) return;
    this.#send([{}]).catch((error) => this.#record({ fault: error.message }));
  }

  #onEnd(how) {
    this.#record({ closed: how });
    this.ended ??= how;
    this.#stage.notify();
  }

  #onReply(reply) {
    if (reply.id === BARRIER_ID) return;
    const request = this.#requests.get(reply.id);
    if (reply.connect) this.#onConnect(reply.connect);
    if (reply.subscribe) this.#onSubscribe(request?.subscribe.channel, reply.subscribe);
    if (reply.unsubscribe) this.channels.delete(request?.unsubscribe.channel);
    this.#record(reply);
  }

  #onPush(push) {
    if (push.channel === BARRIER) {
      if (push.unsubscribe) this.barriers += 1;
      return;
    }
    if (push.connect) this.#onConnect(push.connect);
    if (push.subscribe) this.#onSubscribe(push.channel, push.subscribe);
    if (push.pub) this.#rebuild(push.channel, push.pub);
    this.pushes.push(push);
    // An unsubscribe push without a subscription is a known difference (differences/protocol.js).
    if (push.unsubscribe && !this.channels.delete(push.channel)) return;
    this.#record({ push });
  }

  #onConnect(result) {
    for (const [channel, sub] of Object.entries(result.subs ?? {})) this.#onSubscribe(channel, sub);
  }

  #onSubscribe(channel, result) {
    if (result.phase) return this.#keepBases(channel, [result.state, result.publications]);
    this.channels.set(channel, result);
    this.#keepBases(channel, [result.state]);
    for (const publication of result.publications ?? []) this.#rebuild(channel, publication);
  }

  /** The entries in a map's pages are the bases of later deltas. In JSON those come as strings. */
  #keepBases(channel, lists) {
    const { format } = this.#client;
    for (const entry of lists.flatMap((list = []) => list)) {
      const { key, data } = entry;
      if (data === undefined || (format === 'json' && typeof data !== 'string')) continue;
      this.#bases.set(`${channel} ${key}`, payloadBytes(data, format));
      if (format === 'json') delete entry.epoch; // A known difference (differences/deltas.js).
    }
  }

  /** Any valid delta will do, so what is compared is the payload that it gives. */
  #rebuild(channel, publication) {
    if (!this.channels.get(channel)?.delta) return;
    const { data = '', delta, key = '' } = publication;
    const chain = `${channel} ${key}`;
    const sent = payloadBytes(data, this.#client.format);
    const payload = delta ? applyDelta(this.#bases.get(chain) ?? Buffer.alloc(0), sent) : sent;
    this.#bases.set(chain, payload);
    publication.data = payload ?? 'a delta that does not apply';
    delete publication.epoch; // These two are known differences (differences/deltas.js).
    delete publication.version;
  }
}
