// The transports, behind one interface. A link has send(bytes), whose first call opens it, and
// destroy(). It tells its listener onOpen(answer), onMessage(bytes), onFault(text) for framing
// that an SDK would trip over, and onEnd(how).
import { once } from 'node:events';
import http from 'node:http';
import protobuf from 'protobufjs';
import WebSocket from 'ws';

/** The ways to reach a server, by the names that conversations use. */
export const CARRIERS = {
  json: { transport: 'websocket', format: 'json' },
  protobuf: { transport: 'websocket', format: 'protobuf' },
  deflate: { transport: 'websocket', format: 'json', deflate: true },
  sse: { transport: 'sse', format: 'json' },
  http_stream: { transport: 'http_stream', format: 'json' },
  http_stream_protobuf: { transport: 'http_stream', format: 'protobuf' },
  uni_websocket: { transport: 'uni_websocket', format: 'json', oneWay: true },
  uni_sse: { transport: 'uni_sse', format: 'json', oneWay: true },
  uni_http_stream: { transport: 'uni_http_stream', format: 'json', oneWay: true },
};

export const WEBSOCKET = ['json', 'protobuf'];
export const EMULATED = ['sse', 'http_stream', 'http_stream_protobuf'];
export const TWO_WAY = [...WEBSOCKET, 'deflate', ...EMULATED];
export const ONE_WAY = ['uni_websocket', 'uni_sse', 'uni_http_stream'];

/** The options that switch a carrier on. */
export function configFor(carrier) {
  const { transport, deflate } = CARRIERS[carrier];
  if (deflate) return { 'websocket.compression': true };
  return transport === 'websocket' ? {} : { [`${transport}.enabled`]: true };
}

/** Options: those of a carrier, `headers`, `query`, and for SSE `get`, as EventSource would. */
export function createLink(server, options, listener) {
  const Link = options.transport.endsWith('websocket') ? WebSocketLink : StreamLink;
  return new Link(server, options, listener);
}

class WebSocketLink {
  #socket;
  #opened;
  #binary;

  constructor({ port }, { transport, format, deflate, headers, query = '' }, listener) {
    this.#binary = format === 'protobuf';
    this.#socket = new WebSocket(
      `ws://127.0.0.1:${port}/connection/${transport}${query}`,
      this.#binary && !query ? ['centrifuge-protobuf'] : [],
      { headers, perMessageDeflate: deflate ? { threshold: 0 } : false },
    );
    this.#opened = new Promise((resolve) => this.#socket.on('open', resolve).on('close', resolve));
    this.#socket
      .on('message', (bytes, binary) => {
        if (binary !== this.#binary) listener.onFault('a message with the wrong opcode');
        listener.onMessage(bytes);
      })
      .on('error', (error) => error.code !== 'ECONNRESET' && listener.onFault(error.message))
      .on('close', (code, reason) => listener.onEnd({ code, reason: reason.toString() }));
  }

  async send(bytes) {
    await this.#opened;
    this.#socket.send(bytes, { binary: this.#binary });
  }

  destroy() {
    this.#socket.terminate();
  }
}

/** Each takes what has arrived, and returns its first message and that message's extent. */
const FRAMINGS = {
  events(input) {
    const event = /^(?:\r\n)?data: ([^\n]*)\n\n/.exec(input.toString('latin1'));
    return event && [Buffer.from(event[1], 'latin1'), event[0].length];
  },
  json(input) {
    const end = input.indexOf('\n');
    return end >= 0 && [input.subarray(0, end), end + 1];
  },
  protobuf(input) {
    if (input.every((byte) => byte >= 0x80)) return undefined;
    const reader = protobuf.Reader.create(input);
    const end = reader.uint32() + reader.pos;
    return end <= input.length && [input.subarray(0, end), end];
  },
};

class StreamLink {
  #server;
  #options;
  #listener;
  #request;

  constructor(server, options, listener) {
    this.#server = server;
    this.#options = options;
    this.#listener = listener;
  }

  async send(bytes) {
    if (this.#request) await this.#emulate(bytes);
    else this.#open(bytes);
  }

  destroy() {
    this.#request?.destroy();
  }

  #start(method, path) {
    const binary = this.#options.format === 'protobuf';
    const type = binary ? 'application/octet-stream' : 'application/json';
    const headers = { 'Content-Type': type, ...this.#options.headers };
    const { port, agent } = this.#server;
    return http.request({ host: '127.0.0.1', port, agent, method, path, headers });
  }

  #open(bytes) {
    const { transport, get } = this.#options;
    const path = `/connection/${transport}`;
    this.#request = get
      ? this.#start('GET', `${path}?${new URLSearchParams({ cf_connect: bytes })}`).end()
      : this.#start('POST', path).end(bytes);
    this.#request
      .on('response', (response) => this.#read(response))
      .on('error', () => this.#listener.onEnd({ complete: false }));
  }

  #read(response) {
    const { transport, format } = this.#options;
    const framing = FRAMINGS[transport.endsWith('sse') ? 'events' : format];
    const streaming = response.statusCode === 200;
    let input = Buffer.alloc(0);
    this.#listener.onOpen(response);
    response
      .on('data', (bytes) => {
        input = Buffer.concat([input, bytes]);
        for (let found; streaming && (found = framing(input)); input = input.subarray(found[1])) {
          this.#listener.onMessage(found[0]);
        }
      })
      .on('error', () => {}) // Shows as `complete`.
      .on('close', () => this.#listener.onEnd({ complete: response.complete, rest: `${input}` }));
  }

  async #emulate(data) {
    const { node, session } = this.#listener.connection;
    const body =
      this.#options.format === 'json'
        ? JSON.stringify({ node, session, data: data.toString() })
        : protobuf.Writer.create()
            .uint32(0x0a)
            .string(node)
            .uint32(0x12)
            .string(session)
            .uint32(0x1a)
            .bytes(data)
            .finish();
    const [response] = await once(this.#start('POST', '/emulation').end(body), 'response');
    await once(response.resume(), 'end');
    if (response.statusCode !== 204) this.#listener.onFault(`emulation: ${response.statusCode}`);
  }
}
