// One address in front of a Redis server, as a managed service has.
import net from 'node:net';
import { defer } from '../cleanup.js';
import { listenOnLoopback } from '../ports.js';
import { decode, encode } from './client.js';
import { rewriter } from './rules.js';

const BARRIER = 'a barrier of the proxy';

/** Calls `receive(value, bytes)` for each RESP value. Strings have a character for each byte. */
function readValues(socket, receive) {
  let unread = Buffer.alloc(0);
  socket.on('data', (bytes) => {
    unread = Buffer.concat([unread, bytes]);
    for (let one; (one = decode(unread, 0, 'latin1')); unread = unread.subarray(one.end)) {
      receive(one.value, unread.subarray(0, one.end));
    }
  });
}

export class RedisProxy {
  port;
  /** The RedisServer behind it. */
  server;

  #connections = new Set();

  /** A proxy that keeps `rules`, as in rules.js, until test `t` ends. */
  static async start(t, server, rules) {
    const proxy = new RedisProxy();
    const listener = net.createServer({ noDelay: true });
    proxy.port = await listenOnLoopback(t, listener);
    proxy.server = server;
    const rewrite = rewriter(rules, proxy.port);
    listener.on('connection', (client) => {
      const connection = new Connection(client, proxy.server, rewrite);
      proxy.#connections.add(connection);
      client.on('close', () => proxy.#connections.delete(connection));
    });
    defer(t, () => proxy.dropConnections());
    return proxy;
  }

  get connectionCount() {
    return this.#connections.size;
  }

  dropConnections() {
    for (const connection of this.#connections) connection.drop();
  }

  /**
   * Leads to another server from now on. With `keepConnections` clients notice nothing: their
   * commands wait meanwhile, and their subscriptions are made again. A login is not repeated.
   */
  async switchTo(server, { keepConnections = false } = {}) {
    this.server = server;
    if (!keepConnections) return this.dropConnections();
    const connections = [...this.#connections];
    await Promise.all(connections.map((connection) => connection.pause()));
    await Promise.all(connections.map((connection) => connection.moveTo(server)));
    for (const connection of connections) connection.resume();
  }
}

/** A client's connection, and the one to the server that serves it. */
class Connection {
  #client;
  #upstream;
  #topics = new Set();
  /** Whether the server's replies are to the proxy's own commands. */
  #moving = false;
  #onBarrier;

  constructor(client, server, rewrite) {
    this.#client = client.on('error', () => {}).on('close', () => this.drop());
    this.#connect(server);
    readValues(client, (command) => {
      const [name, ...topics] = command;
      if (/^subscribe$/i.test(name)) topics.forEach((topic) => this.#topics.add(topic));
      if (/^unsubscribe$/i.test(name)) topics.forEach((topic) => this.#topics.delete(topic));
      this.#upstream.write(encode(rewrite(command.map((text) => Buffer.from(text, 'latin1')))));
    });
  }

  drop() {
    this.#client.destroy();
    this.#upstream.destroy();
    this.#onBarrier?.();
  }

  /** Stops taking commands, and waits for the replies to those that it has taken. */
  pause() {
    this.#client.pause();
    return this.#barrier();
  }

  resume() {
    this.#client.resume();
  }

  async moveTo(server) {
    if (this.#client.destroyed) return;
    this.#upstream.removeAllListeners('close').removeAllListeners('data').destroy();
    this.#connect(server);
    this.#moving = true;
    for (const topic of this.#topics) {
      this.#upstream.write(encode(['SUBSCRIBE', Buffer.from(topic, 'latin1')]));
    }
    await this.#barrier();
    this.#moving = false;
  }

  #connect({ port }) {
    this.#upstream = net.connect({ host: '127.0.0.1', port, noDelay: true });
    this.#upstream.on('error', () => {}).on('close', () => this.drop());
    readValues(this.#upstream, (reply, bytes) => {
      if ([reply].flat().includes(BARRIER)) this.#onBarrier();
      else if (!this.#moving) this.#client.write(bytes);
    });
  }

  /** Waits until the server has answered all that it was sent. */
  async #barrier() {
    if (this.#upstream.destroyed) return;
    this.#upstream.write(encode(['PING', BARRIER]));
    await new Promise((resolve) => (this.#onBarrier = resolve));
  }
}
