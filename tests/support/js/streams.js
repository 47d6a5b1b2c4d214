// Clients of the transports other than the two-way WebSocket.
import { EventEmitter, once } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import WebSocket from 'ws';
import { Client } from './client.js';
import { EmulationRequest, codecs } from './codecs.js';
import { signToken } from './tokens.js';
import { Changes, DEADLINE_MS } from './waiting.js';

/** Configuration that turns them all on. */
export const ALL_TRANSPORTS = Object.fromEntries(
  ['sse', 'http_stream', 'uni_sse', 'uni_http_stream', 'uni_websocket', 'init']
    .map((section) => [section, { enabled: true }]),
);

/** Each two-way HTTP transport in each of its formats. */
export const EMULATED = [['sse', 'json'], ['http_stream', 'json'], ['http_stream', 'protobuf']];
export const ONE_WAY = ['uni_sse', 'uni_http_stream', 'uni_websocket'];

const BINARY = { 'Content-Type': 'application/octet-stream' };

export const withConnect = (path, text) => `${path}?${new URLSearchParams({ cf_connect: text })}`;

// Each gives the first message of a body and the bytes that it takes up, if it is all there.
const cutters = {
  'text/event-stream; charset=utf-8'(bytes) {
    const end = bytes.indexOf('\n\n');
    if (end < 0) return [];
    const [, json] = bytes.subarray(0, end).toString().match(/^(?:\r\n)?data: ([^\r\n]*)$/);
    return [Buffer.from(json), end + 2];
  },
  'text/plain; charset=utf-8'(bytes) {
    const end = bytes.indexOf('\n');
    return end < 0 ? [] : [bytes.subarray(0, end), end + 1];
  },
  'application/octet-stream'(bytes) {
    const width = bytes.findIndex((byte) => byte < 0x80) + 1;
    const end = width + bytes.subarray(0, width).reduceRight((sum, b) => sum * 128 + (b & 0x7f), 0);
    return width === 0 || end > bytes.length ? [] : [bytes.subarray(0, end), end];
  },
};

/** Posts commands for `connection`, a connect result. Returns the response's status. */
export async function emulate(server, { node, session }, commands, format = 'json') {
  const fields = { node, session, data: codecs[format].encode(commands) };
  const options = format === 'json'
    ? { body: JSON.stringify(fields) }
    : { body: EmulationRequest.encode(fields).finish(), headers: BINARY };
  return (await server.request('POST', '/emulation', options)).status;
}

/**
 * An HTTP stream that looks like a WebSocket from `ws`. Its close code is 1000 if the body ended
 * as it should, and 1006 if it was cut off.
 */
class StreamSocket extends EventEmitter {
  #request;

  /** SSE takes its first input in the query, unless `method` is POST. HTTPS needs `server.ca`. */
  open(server, transport, input, { format, method = /sse/.test(transport) ? 'GET' : 'POST' }) {
    const path = `${server.url}/connection/${transport}`;
    const headers = format === 'protobuf' ? BINARY : {};
    const options = { method, agent: false, headers, ca: server.ca };
    const { request } = server.ca ? https : http;
    this.#request = method === 'GET'
      ? request(withConnect(path, input), options).end()
      : request(path, options).end(input);
    this.#request.on('error', () => this.emit('close', 1006, 'no response'));
    this.#request.on('response', (response) => this.#read(response));
  }

  pause() {
    this.response.pause();
  }

  resume() {
    this.response.resume();
  }

  terminate() {
    this.#request?.destroy();
  }

  #read(response) {
    this.response = response;
    if (response.statusCode !== 200) return this.emit('close', response.statusCode, 'its status');
    const cut = cutters[response.headers['content-type']];
    let rest = Buffer.alloc(0);
    response.on('data', (bytes) => {
      rest = Buffer.concat([rest, bytes]);
      for (let [message, size] = cut(rest); message; [message, size] = cut(rest)) {
        rest = rest.subarray(size);
        this.emit('message', message);
      }
    });
    response.on('close', () => {
      const whole = response.complete && rest.toString().trim() === '';
      this.emit('close', whole ? 1000 : 1006, '');
    });
  }
}

/** A Client whose first send() opens a stream, and whose others go to the emulation endpoint. */
export class EmulatedClient extends Client {
  /** The status of each emulation request, as a promise. */
  posts = [];
  #open;
  #server;

  /** Connected as `user` and subscribed to `channels`. */
  static async connect(server, transport, { user = 'ann', channels = [], ...options } = {}) {
    const client = new EmulatedClient(server, transport, options);
    await client.connect({ token: signToken({ sub: user }) });
    for (const channel of channels) await client.subscribe(channel);
    return client;
  }

  constructor(server, transport, { format = 'json', answerPings = true, method } = {}) {
    super(new StreamSocket(), format, answerPings);
    this.#server = server;
    this.#open = (input) => this.socket.open(server, transport, input, { format, method });
    server.own(this);
  }

  send(...commands) {
    if (this.#open) {
      this.#open(codecs[this.format].encode(commands));
      this.#open = undefined;
    } else {
      const { connect } = this.received[0];
      this.posts.push(emulate(this.#server, connect, commands, this.format).catch((error) => error));
    }
  }

  /** Waits for the end. Returns the code of the last push, if the body ended well after it. */
  async disconnected() {
    const code = await this.closed();
    return code === 1000 ? this.received.at(-1)?.push?.disconnect?.code : code;
  }
}

/** A client of a one-way transport. */
export class OneWayClient {
  /** The text of each WebSocket message, event or line. */
  messages = [];
  /** The close code, once it has ended. */
  ending;
  #pushes = [];
  #changes = new Changes();

  /**
   * Sends `request`; with none, uni_websocket waits for a first message. Options: `method` for
   * uni_sse, and those of `ws`.
   */
  static async open(server, transport, request, options = {}) {
    const text = JSON.stringify(request);
    if (transport !== 'uni_websocket') {
      const client = server.own(new OneWayClient(new StreamSocket()));
      client.socket.open(server, transport, text, options);
      return client;
    }
    const url = `ws://127.0.0.1:${server.port}/connection/uni_websocket`;
    const socket = new WebSocket(request ? withConnect(url, text) : url, {
      perMessageDeflate: false, handshakeTimeout: DEADLINE_MS, ...options,
    });
    const client = server.own(new OneWayClient(socket));
    await once(socket, 'open');
    return client;
  }

  /** Connected with a token that has `claims`; the connect push is its `connection`. */
  static async connect(server, transport, { claims, subs, ...options } = {}) {
    const token = signToken({ sub: 'ann', ...claims });
    const client = await OneWayClient.open(server, transport, { token, subs }, options);
    client.connection = (await client.nextPush()).connect;
    return client;
  }

  constructor(socket) {
    this.socket = socket;
    socket.on('message', (bytes) => {
      this.messages.push(bytes.toString());
      this.#pushes.push(...codecs.json.decode(bytes));
      this.#changes.notify();
    });
    socket.on('error', () => {});
    socket.on('close', (code) => {
      this.ending = code;
      this.#changes.notify();
    });
  }

  async nextPushes(count) {
    await this.#changes.until(() => {
      if (this.#pushes.length >= count) return true;
      if (!this.ending) return false;
      throw new Error(`closed with ${this.ending} after ${JSON.stringify(this.#pushes)}`);
    }, `${count} pushes`);
    return this.#pushes.splice(0, count);
  }

  async nextPush() {
    return (await this.nextPushes(1))[0];
  }

  /** Waits for the end, and returns the pushes not yet taken. */
  async rest() {
    await this.#changes.until(() => this.ending, 'the connection to close');
    return this.#pushes.splice(0);
  }

  destroy() {
    this.socket.terminate();
  }
}
