import net from 'node:net';
import { defer } from './cleanup.js';
import { listenOnLoopback } from './ports.js';
import { Changes } from './waiting.js';

/** A TCP proxy on a loopback port, through which a test injects network faults. */
export class Relay {
  port = 0;
  /** How many bytes from the target silence() has discarded. */
  lost = 0;
  /** With `record`, every byte that the target has sent, a character each. */
  downstream = '';

  #options;
  #links = new Set();
  /** What is done to each connection until restore(). */
  #fault;

  /**
   * Forwards to `target`, a loopback port or the options of net.connect(), until test `t` ends.
   * Options: `record`, and `only`, a RegExp. With that, faults apply to a connection only after its
   * client has sent something that matches.
   */
  static async start(t, target, options = {}) {
    const relay = new Relay();
    relay.#options = options;
    const address = typeof target === 'number' ? { host: '127.0.0.1', port: target } : target;
    const listener = net.createServer((near) => relay.#join(near, net.connect(address)));
    relay.port = await listenOnLoopback(t, listener);
    defer(t, () => relay.#links.forEach(drop));
    return relay;
  }

  get address() {
    return `127.0.0.1:${this.port}`;
  }

  /** Drops every connection, and new ones until restore(). */
  cut() {
    this.#injectFault(drop);
  }

  /** Discards what the target sends, also on new connections until restore(). Nobody is told. */
  silence() {
    this.#injectFault((link) => (link.silent = true));
  }

  /** Reads no faster than this from the target, which has to keep the rest. */
  throttle(bytesPerSecond) {
    this.#injectFault((link) => (link.bytesPerSecond = bytesPerSecond));
  }

  /**
   * Passes on only the first bytes that the target sends on a new connection. `lengthOf` is given
   * all that it has sent so far, a character for each byte, and returns how many may pass as soon
   * as it knows. Resolves to those bytes as `passed`, and to `close`, which ends each such
   * connection after what has passed.
   */
  truncate(lengthOf) {
    const changes = new Changes();
    const links = [];
    let result;
    const done = (passed) => {
      result = { passed, close: () => links.forEach(({ far }) => far.destroy()) };
      changes.notify();
    };
    this.#fault = (link) => {
      link.truncation = { lengthOf, done, sent: '' };
      links.push(link);
    };
    return changes.until(() => result, 'a connection to truncate');
  }

  /** Lets new connections work. One that was silenced or throttled stays so. */
  restore() {
    this.#fault = undefined;
  }

  /** Drops every connection, and lets new ones work. */
  reset() {
    this.cut();
    this.restore();
  }

  #injectFault(fault) {
    this.#fault = fault;
    for (const link of this.#links) if (link.affected) fault(link);
  }

  #join(near, far) {
    const { only, record } = this.#options;
    const link = { near, far, affected: false, silent: false };
    const markAffected = () => {
      link.affected = true;
      this.#fault?.(link);
    };
    this.#links.add(link);
    for (const [socket, other] of [[near, far], [far, near]]) {
      socket.setNoDelay();
      socket.on('error', () => other.destroy());
      socket.on('close', () => (other.closed ? this.#links.delete(link) : other.end()));
    }

    near.on('data', (bytes) => {
      if (!link.affected && only.test(bytes.toString('latin1'))) markAffected();
    });
    near.pipe(far);
    far.on('data', (bytes) => {
      if (record) this.downstream += bytes.toString('latin1');
      if (link.silent) this.lost += bytes.length;
      else if (link.truncation) writeTruncated(link, bytes);
      else near.write(bytes);
      if (link.bytesPerSecond) {
        far.pause();
        setTimeout(() => far.resume(), (1000 * bytes.length) / link.bytesPerSecond);
      }
    });
    if (!only) markAffected();
  }
}

function writeTruncated(link, bytes) {
  const { near, truncation } = link;
  const written = truncation.sent.length;
  const sent = (truncation.sent += bytes.toString('latin1'));
  const length = truncation.lengthOf(sent) ?? Infinity;
  near.write(bytes.subarray(0, Math.max(length - written, 0)));
  if (length > sent.length) return;
  link.silent = true;
  truncation.done(sent.slice(0, Math.max(length, written)));
}

function drop({ near, far }) {
  near.destroy();
  far.destroy();
}
