import assert from 'node:assert/strict';
import { once } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import net from 'node:net';
import { text } from 'node:stream/consumers';
import tls from 'node:tls';
import { Client, FORMATS } from './client.js';
import { RawSocket } from './raw_socket.js';
import { signToken } from './tokens.js';
import { openSocket } from './transports.js';
import { DEADLINE_MS, until } from './waiting.js';

export const API_KEY = 'end-to-end-api-key';

/** The head of a POST with the API key. `more` is further header lines, each with its CRLF. */
export const rawPostHead = (path, length, more = '') =>
  `POST ${path} HTTP/1.1\r\nHost: gyre\r\nX-API-Key: ${API_KEY}\r\n${more}` +
  `Content-Length: ${length}\r\n\r\n`;

/** One loopback port of a server, as its clients and a backend use it. */
export class Listener {
  #owned = [];

  /** With `ca`, the root of the port's certificate, everything uses TLS. */
  constructor(port, ca) {
    this.port = port;
    this.ca = ca;
    this.agent = this.own(new (ca ? https : http).Agent({ keepAlive: true }));
  }

  get url() {
    return `${this.ca ? 'https' : 'http'}://127.0.0.1:${this.port}`;
  }

  get websocketUrl() {
    return `${this.url.replace('http', 'ws')}/connection/websocket`;
  }

  /** Returns `resource`, and has destroy() call `resource.destroy()`. */
  own(resource) {
    this.#owned.push(resource);
    return resource;
  }

  destroy() {
    for (const resource of this.#owned) resource.destroy();
  }

  /** A Client that has sent nothing. Options: those of openSocket() and of Client. */
  open(options) {
    return this.own(new Client(openSocket(this, options), options)).opened();
  }

  /** A Client connected as `user` and subscribed to `channels`. `claims` are added to its token. */
  async connect({ user = 'ann', claims, channels = [], ...options } = {}) {
    const client = await this.open(options);
    await client.connect({ token: signToken({ sub: user, ...claims }) });
    for (const channel of channels) await client.subscribe(channel);
    return client;
  }

  /** `count` clients as from connect(), JSON and Protobuf in turn, each with a user of its own. */
  connectMany(count, options) {
    const connect = (_, i) => this.connect({ user: `u${i}`, format: FORMATS[i % 2], ...options });
    return Promise.all(Array.from({ length: count }, connect));
  }

  /** Subscribes a new client with `recover` and the fields of `request`, and returns the result. */
  async recover(channel, request) {
    return (await this.connect()).subscribe(channel, { recover: true, ...request });
  }

  /** A connected RawSocket. `options` are those of net.connect() or tls.connect(). */
  async rawSocket(options) {
    const { port, ca } = this;
    const socket = (ca ? tls : net).connect({ host: '127.0.0.1', port, ca, ...options });
    const raw = this.own(new RawSocket(socket.setNoDelay()));
    await once(socket, ca ? 'secureConnect' : 'connect');
    return raw;
  }

  /** A RawSocket that has become a WebSocket. Options: those of handshake(). */
  async rawWebSocket(options) {
    const raw = await this.rawSocket();
    await raw.upgrade(options);
    return raw;
  }

  /**
   * Writes `bytes` to a new connection, and returns the first response. The connection stays open
   * unless `close` is set. Other options are those of readResponse().
   */
  async rawRequest(bytes, { close = false, ...options } = {}) {
    const raw = await this.rawSocket();
    raw.write(bytes);
    const response = await raw.readResponse(options);
    if (close) raw.destroy();
    return response;
  }

  /** Node's ClientRequest, not yet ended. `options` are Node's. */
  startRequest(method, target, options) {
    const { ca, agent } = this;
    return (ca ? https : http).request(this.url + target, { method, ca, agent, ...options });
  }

  /** One request, without the API key: `{ status, headers, body }`. Options: `body`, and Node's. */
  async request(method, target, { body, ...options } = {}) {
    const request = this.startRequest(method, target, options);
    request.setTimeout(DEADLINE_MS, () => request.destroy(new Error(`no answer to ${target}`)));
    const [response] = await once(request.end(body), 'response');
    return { status: response.statusCode, headers: response.headers, body: await text(response) };
  }

  /** A POST with the API key. A `body` that is neither text nor bytes is sent as JSON. */
  post(target, body, { headers, ...options } = {}) {
    return this.request('POST', target, {
      ...options,
      headers: { 'X-API-Key': API_KEY, ...headers },
      body: body?.constructor === Object ? JSON.stringify(body) : body,
    });
  }

  /** An API call's parsed answer, which must come with 200. `params` may be JSON text. */
  async api(method, params = {}, options = {}) {
    const { status, body } = await this.post(`/api/${method}`, params, options);
    assert.equal(status, 200, `${method} was answered with ${status} ${body}`);
    return JSON.parse(body);
  }

  /** The result of an API call that must succeed. */
  async result(method, params) {
    const answer = await this.api(method, params);
    assert.ok(answer.result, `${method} was answered with ${JSON.stringify(answer)}`);
    return answer.result;
  }

  publish(channel, data, params = {}) {
    return this.result('publish', { channel, data, ...params });
  }

  /** Publishes each payload, in order, with one batch call. */
  async publishAll(channel, payloads) {
    const commands = payloads.map((data) => ({ publish: { channel, data } }));
    const { replies } = await this.api('batch', { commands });
    assert.deepEqual(replies.map(Object.keys), commands.map(Object.keys));
  }

  async subscriberCount(channel) {
    return (await this.result('channels')).channels[channel]?.num_clients ?? 0;
  }

  untilSubscribers(channel, count) {
    const reached = async () => (await this.subscriberCount(channel)) === count;
    return until(reached, `${count} subscribers of ${channel}`);
  }

  /** The first node in the API's `info`. */
  async nodeInfo() {
    return (await this.result('info')).nodes[0];
  }
}
