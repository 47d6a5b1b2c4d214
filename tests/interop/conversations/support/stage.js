import assert from 'node:assert/strict';
import { Changes, signToken, until } from '../../../support/js/index.js';
import { BARRIER, Peer } from './peer.js';
import { Transcript, headersOf, parseIfJson } from './transcript.js';

/**
 * One server and the clients that talk to it. A conversation is a sequence of steps: something is
 * done, a barrier lets its consequences arrive, and all that each party saw goes into the
 * transcript. So a push that should not come is noticed as surely as one that is missing.
 */
export class Stage {
  transcript = new Transcript();

  #peers = [];
  #notes = [];
  #changes = new Changes();
  #inStep = false;

  /** `over` is the carrier of peers that name no other. There may be no `backend` or `redis`. */
  constructor(server, over, { backend, redis } = {}) {
    this.server = server;
    this.over = over;
    this.backend = backend;
    this.redis = redis;
  }

  /**
   * Steps inside a step are part of it. That is how a conversation deals with what a timer does,
   * which might otherwise fall on either side of a barrier.
   */
  async step(label, action) {
    if (this.#inStep) return action();
    this.#inStep = true;
    try {
      const result = await action();
      await this.#barrier();
      return result;
    } finally {
      this.#inStep = false;
      const seen = this.#peers.map((peer) => [peer.name, peer.events.splice(0)]);
      const calls = this.backend?.events.splice(0) ?? [];
      const answered = calls.length > 0 ? ['answered with', this.backend.answer] : [];
      seen.push(['backend', calls], ['noted', this.#notes.splice(0)]);
      this.transcript.add([label, answered].flat(), seen);
      for (const { connection, name } of this.#peers)
        this.transcript.name(connection?.client, name);
      this.#peers = this.#peers.filter((peer) => !peer.ended);
    }
  }

  /** Puts a value into the transcript. */
  note(label, value) {
    return this.step(label, () => this.#notes.push(value));
  }

  /** Waits for a condition on the peers. */
  until(condition, what = String(condition)) {
    return this.#changes.until(condition, what);
  }

  notify() {
    this.#changes.notify();
  }

  /** A peer that has sent nothing. Its `user`, which barriers need, is by default its name. */
  open(name, options) {
    const peer = new Peer(this, name, { over: this.over, user: name, ...options });
    this.#peers.push(peer);
    return peer;
  }

  /** A connected peer. Options: `claims` for its token, `request`, `channels`, and a Peer's. */
  async connect(name, { claims, request, channels = [], ...options } = {}) {
    const peer = this.open(name, options);
    await peer.connect({ token: signToken({ sub: peer.user, ...claims }), ...request });
    assert.ok(peer.connection, `${name} could not connect`);
    for (const channel of channels) await peer.subscribe(channel);
    return peer;
  }

  /** Tries to connect, and leaves whatever the outcome: returns the reply or the ending. */
  attempt(request, options) {
    return this.step(['connect', request], async () => {
      const peer = this.open('visitor', options);
      await peer.connect(request);
      const outcome = peer.events.at(-1);
      peer.destroy();
      return outcome;
    });
  }

  /** Calls the server API and returns the parsed answer. `params` may be JSON text. */
  api(method, params, condition) {
    return this.step([`/api/${method}`, params], async () => {
      const { status, body } = await this.#call(method, params);
      const answer = parseIfJson(body);
      this.#notes.push({ status, ...answer });
      if (condition) await this.until(condition);
      return answer.json;
    });
  }

  /** Publishes through the API and returns the position. */
  async publish(channel, data, params) {
    const answer = await this.api('publish', { channel, data, ...params });
    assert.ok(answer?.result, `publish failed: ${JSON.stringify(answer)}`);
    return answer.result;
  }

  /** Repeats a call, without recording it, until its answer satisfies `condition`. */
  poll(method, params, condition) {
    const probe = async () => condition(JSON.parse((await this.#call(method, params)).body));
    return until(probe, `${method} to satisfy ${condition}`);
  }

  /** Any HTTP request; its answer's headers are compared too. Options: `headers`, `body`. */
  http(method, target, options) {
    return this.step([method, target, options], async () => {
      const { status, headers, body } = await this.request(method, target, options);
      this.#notes.push({ status, headers, ...parseIfJson(body) });
      return { status, headers, body };
    });
  }

  /** Like http(), but nothing is recorded. The path is sent as it is, without normalising. */
  async request(method, path, options) {
    const response = await this.server.request(method, '/', { path, ...options });
    return { ...response, headers: headersOf(response) };
  }

  destroy() {
    for (const peer of this.#peers) peer.destroy();
  }

  #call(method, params = {}) {
    const body = typeof params === 'string' ? params : JSON.stringify(params);
    return this.server.post(`/api/${method}`, body);
  }

  async #barrier() {
    const live = () => this.#peers.filter((peer) => peer.live);
    await Promise.all(live().map((peer) => peer.roundTrip()));

    // A client sees its connection end before the server has ended its subscriptions.
    if (this.#peers.some((peer) => peer.ended && peer.channels.size > 0)) {
      const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
      const expected = () => sum(live().map((peer) => peer.channels.size));
      const actual = ({ channels }) => sum(Object.values(channels).map((c) => c.num_clients));
      await this.poll('channels', {}, ({ result }) => actual(result) === expected());
    }

    // An order of the API reaches a connection after all earlier pushes. A two-way peer gets one
    // that spares it, and then makes a round trip. A one-way peer waits for an unsubscribe push.
    if (live().length === 0) return;
    const awaited = live().filter((peer) => peer.oneWay).map((peer) => [peer, peer.barriers]);
    const commands = live().flatMap(({ user, connection: { client }, oneWay }) => {
      if (!oneWay) return [{ disconnect: { user, client, whitelist: [client] } }];
      const order = { user, client, channel: BARRIER };
      return [{ subscribe: order }, { unsubscribe: order }];
    });
    await this.#call('batch', { commands });
    await Promise.all(live().map((peer) => peer.roundTrip()));
    const passed = () => awaited.every(([peer, before]) => peer.barriers > before || peer.ended);
    await this.until(passed, 'the barrier');
  }
}
