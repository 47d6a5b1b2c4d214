// The sockets under a Client: a WebSocket, or an HTTP stream with the same interface.
import { EventEmitter } from 'node:events';
import WebSocket from 'ws';
import { EmulationRequest, codecs } from './codecs.js';
import { DEADLINE_MS } from './waiting.js';

/** Configuration that turns on every transport that is off by default. */
export const ALL_TRANSPORTS = Object.fromEntries(
  ['sse', 'http_stream', 'uni_sse', 'uni_http_stream', 'uni_websocket', 'init']
    .map((section) => [section, { enabled: true }]),
);

/** Each two-way HTTP transport in each of its formats. */
export const EMULATED = [['sse', 'json'], ['http_stream', 'json'], ['http_stream', 'protobuf']];
export const ONE_WAY = ['uni_websocket', 'uni_sse', 'uni_http_stream'];

const BINARY = { 'Content-Type': 'application/octet-stream' };

export const withConnect = (path, text) => `${path}?${new URLSearchParams({ cf_connect: text })}`;

/**
 * A socket to one of a Listener's client endpoints. Options: `transport`, `format` and `headers`.
 * A WebSocket also takes `query` and the options of openWebSocket(), an HTTP stream those of
 * StreamSocket.
 */
export function openSocket(listener, { transport = 'websocket', query, ...options } = {}) {
  const path = `/connection/${transport}`;
  if (!transport.endsWith('websocket')) return new StreamSocket(listener, path, options);
  const url = listener.url.replace('http', 'ws') + path + (query ? `?${query}` : '');
  return openWebSocket(url, { ca: listener.ca, ...options });
}

/** With `compressed`, it compresses every message. Options not named here go to `ws`. */
export function openWebSocket(url, { format, compressed, subprotocols, ...options } = {}) {
  subprotocols ??= format === 'protobuf' ? ['centrifuge-protobuf'] : [];
  return new WebSocket(url, subprotocols, {
    perMessageDeflate: compressed ? { threshold: 0 } : false,
    handshakeTimeout: DEADLINE_MS,
    ...options,
  });
}

async function postToEmulation(listener, { node, session }, data, { format, headers }) {
  const body = format === 'protobuf'
    ? EmulationRequest.encode({ node, session, data }).finish()
    : JSON.stringify({ node, session, data: data.toString() });
  const options = { body, headers: { ...(format === 'protobuf' && BINARY), ...headers } };
  return (await listener.request('POST', '/emulation', options)).status;
}

/** Posts commands for `connection`, a connect result. Returns the response's status. */
export function emulate(listener, connection, commands, format = 'json') {
  return postToEmulation(listener, connection, codecs[format].encode(commands), { format });
}

/**
 * By content type. Each returns the first message of a body, the number of bytes that it takes up,
 * and whether it is malformed; or nothing, if the message has not fully arrived.
 */
const FRAMINGS = {
  'text/event-stream; charset=utf-8'(bytes) {
    const end = bytes.indexOf('\n\n');
    if (end < 0) return undefined;
    const event = bytes.toString('latin1', 0, end).replace(/^id: \S+\n|\nid: \S+$/, '');
    const [, field, data] = /^(?:\r\n)?(data: )?(.*)$/s.exec(event);
    return [Buffer.from(data, 'latin1'), end + 2, !field || /[\r\n]/.test(data)];
  },
  'text/plain; charset=utf-8'(bytes) {
    const end = bytes.indexOf('\n');
    return end < 0 ? undefined : [bytes.subarray(0, end), end + 1];
  },
  'application/octet-stream'(bytes) {
    const width = bytes.findIndex((byte) => byte < 0x80) + 1;
    const end = width + bytes.subarray(0, width).reduceRight((sum, b) => sum * 128 + (b & 0x7f), 0);
    return width === 0 || end > bytes.length ? undefined : [bytes.subarray(0, end), end];
  },
};

/**
 * An HTTP stream that looks like a WebSocket from `ws`, and also emits 'response' and 'malformed'.
 * Its close code is 1000 if the body ended properly, 1006 if it was cut off, or the status if that
 * is not 200. 'close' has a third argument: `{ complete, rest }`, where `rest` is unparsed text.
 */
class StreamSocket extends EventEmitter {
  #listener;
  #path;
  #options;
  #request;

  /** Options: `format`, `headers`, `agent`, and `method`, which by default is GET only for SSE. */
  constructor(listener, path, options) {
    super();
    this.#listener = listener;
    this.#path = path;
    this.#options = { method: path.endsWith('sse') ? 'GET' : 'POST', agent: false, ...options };
  }

  /** Whether send() has been called. Later messages must go through emulate(). */
  get isStreaming() {
    return Boolean(this.#request);
  }

  /** Makes the request, with `bytes` as its body, or for a GET in its query. */
  send(bytes) {
    const { method, agent, format, headers } = this.#options;
    const options = { agent, headers: { ...(format === 'protobuf' && BINARY), ...headers } };
    this.#request = method === 'GET'
      ? this.#listener.startRequest(method, withConnect(this.#path, bytes), options).end()
      : this.#listener.startRequest(method, this.#path, options).end(bytes);
    this.#request.on('error', () => this.emit('close', 1006, 'no response', { complete: false }));
    this.#request.on('response', (response) => this.#read(response));
  }

  emulate(connection, bytes) {
    return postToEmulation(this.#listener, connection, bytes, this.#options);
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
    this.emit('response', response);
    const { statusCode, headers } = response;
    let rest = Buffer.alloc(0);
    const firstMessage = () => statusCode === 200 && FRAMINGS[headers['content-type']](rest);
    response.on('data', (bytes) => {
      rest = Buffer.concat([rest, bytes]);
      for (let found; (found = firstMessage()); ) {
        const [message, size, malformed] = found;
        rest = rest.subarray(size);
        if (malformed) this.emit('malformed', `a malformed event: ${message}`);
        this.emit('message', message);
      }
    });
    response.on('close', () => {
      const details = { complete: response.complete, rest: rest.toString() };
      const code = details.complete && details.rest.trim() === '' ? 1000 : 1006;
      this.emit('close', statusCode === 200 ? code : statusCode, '', details);
    });
  }
}
