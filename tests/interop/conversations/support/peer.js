import assert from 'node:assert/strict';
import { codecs } from '../../../support/js/codecs.js';
import { applyDelta } from './fossil.js';
import { CARRIERS, createLink } from './links.js';
import { headersOf } from './transcript.js';

/** The channel, and the command id, of barriers. Neither shows in a transcript. */
export const BARRIER = 'barrier';
const BARRIER_ID = 0xfffffff0;

/** One client of a conversation. Each public method that sends or waits is a step of it. */
export class Peer {
  /** What has arrived since the last step ended. */
  events = [];
  /** Every push so far. */
  pushes = [];
  /** Every message so far, as it came. */
  bytes = Buffer.alloc(0);
  pings = 0;
  barriers = 0;
  /** The connect result. */
  connection;
  /** How the connection ended. */
  ended;
  /** The subscribe result of each channel that the server has said is subscribed. */
  channels = new Map();

  #stage;
  #options;
  #link;
  #replies = new Map();
  #requests = new Map();
  #bases = new Map();
  #lastId = 0;

  /** Options: `over` (a carrier), `user`, `answerPings`, and those of createLink. */
  constructor(stage, name, { over, user, answerPings = true, ...options }) {
    this.name = name;
    this.user = user;
    this.#stage = stage;
    this.#options = { ...CARRIERS[over], answerPings, ...options };
    this.#link = createLink(stage.server, this.#options, this);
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
    if (this.#options.oneWay) await this.send(JSON.stringify(request), settled);
    else await this.call('connect', request);
    return this.connection;
  }

  closed() {
    return this.#step('waits for the end', () => this.#stage.until(() => this.ended));
  }

  /** Drops the link with no farewell. */
  leave() {
    return this.#step('leaves', () => this.destroy());
  }

  destroy() {
    this.ended ??= 'left';
    this.#link.destroy();
  }

  /** Returns once the server has run every command sent so far. */
  async roundTrip() {
    if (!this.#options.oneWay) await this.#call(BARRIER_ID, 'unsubscribe', { channel: BARRIER });
  }

  onOpen(response) {
    this.#record({ status: response.statusCode, headers: headersOf(response) });
  }

  onMessage(bytes) {
    this.bytes = Buffer.concat([this.bytes, bytes]);
    let messages;
    try {
      messages = codecs[this.#options.format].decode(bytes);
    } catch {
      return this.onFault(`an undecodable message: ${bytes}`);
    }
    for (const message of messages) {
      if (Object.keys(message).length === 0) this.#onPing();
      else if (this.#options.oneWay) this.#onPush(message);
      else if (message.push) this.#onPush(message.push);
      else this.#onReply(message);
    }
    this.#stage.notify();
  }

  onFault(fault) {
    this.#record({ fault });
  }

  onEnd(how) {
    this.#record({ closed: how });
    this.ended ??= how;
    this.#stage.notify();
  }

  #step(what, action) {
    return this.#stage.step([this.name, what], action);
  }

  #record(event) {
    if (!this.ended) this.events.push(event);
  }

  #send(commands) {
    if (!Array.isArray(commands)) return this.#link.send(commands);
    for (const command of commands) this.#requests.set(command.id, command);
    return this.#link.send(codecs[this.#options.format].encode(commands));
  }

  async #call(id, method, request) {
    this.#replies.delete(id);
    await this.#send([{ id, [method]: request }]);
    await this.#stage.until(() => this.#replies.has(id) || this.ended, `the reply to ${method}`);
    return this.#replies.get(id);
  }

  #onPing() {
    this.pings += 1;
    if (!this.#options.answerPings || !this.connection?.pong) return;
    this.#send([{}]).catch((error) => this.onFault(error.message));
  }

  #onReply(reply) {
    this.#replies.set(reply.id, reply);
    if (reply.id === BARRIER_ID) return;
    const request = this.#requests.get(reply.id);
    if (reply.connect) this.#onConnect(reply.connect);
    if (reply.subscribe) this.#onSubscribe(request?.subscribe.channel, reply.subscribe);
    if (reply.unsubscribe) this.channels.delete(request?.unsubscribe.channel);
    this.#record(reply);
  }

  #onPush(push) {
    if (push.channel === BARRIER) {
      this.barriers += 1;
      return;
    }
    if (push.connect) this.#onConnect(push.connect);
    if (push.subscribe) this.#onSubscribe(push.channel, push.subscribe);
    if (push.unsubscribe) this.channels.delete(push.channel);
    if (push.pub) this.#rebuild(push.channel, push.pub);
    this.pushes.push(push);
    this.#record({ push });
  }

  #onConnect(result) {
    this.connection = result;
    for (const [channel, sub] of Object.entries(result.subs ?? {})) this.#onSubscribe(channel, sub);
  }

  #onSubscribe(channel, result) {
    this.channels.set(channel, result);
    for (const publication of result.publications ?? []) this.#rebuild(channel, publication);
  }

  /** Any valid delta will do, so what is compared is the payload that it gives. */
  #rebuild(channel, publication) {
    if (!this.channels.get(channel)?.delta) return;
    const { data = '', delta } = publication;
    const literal = Buffer.isBuffer(data) || this.#options.format === 'json';
    const sent = Buffer.from(literal ? data : JSON.stringify(data));
    const payload = delta ? applyDelta(this.#bases.get(channel) ?? Buffer.alloc(0), sent) : sent;
    this.#bases.set(channel, payload);
    publication.data = payload ?? 'a delta that does not apply';
    delete publication.epoch; // These two are listed in differences.js.
    delete publication.version;
  }
}
