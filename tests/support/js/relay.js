import { once } from 'node:events';
import net from 'node:net';
import { defer } from './cleanup.js';

/** A stretch of network that a test can break: a loopback port that leads to `target`. */
export class Relay {
  /** Bytes from the target that silence() has lost. */
  lost = 0;
  /** With `record`, every byte that the target has sent, a character each. */
  downstream = '';

  #options;
  #links = new Set();
  /** What is done to each connection until restore(). */
  #fault;

  /**
   * `target` is as for net.connect(). The relay lasts until test `t` ends. Options: `record`, and
   * `only`, a RegExp: faults then spare a connection until its client sends something that matches.
   */
  static async start(t, target, options = {}) {
    const relay = new Relay();
    relay.#options = options;
    const listener = net.createServer((near) => relay.#join(near, net.connect(target)));
    await once(listener.listen(0, '127.0.0.1'), 'listening');
    relay.port = listener.address().port;
    defer(t, () => {
      listener.close();
      relay.#links.forEach(drop);
    });
    return relay;
  }

  /** Drops every connection, and new ones until restore(). */
  cut() {
    this.#impose(drop);
  }

  /** Loses what the target sends, on new connections too until restore(). Neither end is told. */
  silence() {
    this.#impose((link) => (link.silent = true));
  }

  /** Reads no faster than this from the target, which has to keep the rest. */
  throttle(bytesPerSecond) {
    this.#impose((link) => (link.bytesPerSecond = bytesPerSecond));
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

  #impose(fault) {
    this.#fault = fault;
    for (const link of this.#links) if (link.exposed) fault(link);
  }

  #join(near, far) {
    const { only, record } = this.#options;
    const link = { near, far, exposed: false, silent: false };
    const expose = () => {
      link.exposed = true;
      this.#fault?.(link);
    };
    this.#links.add(link);
    for (const [socket, other] of [[near, far], [far, near]]) {
      socket.setNoDelay();
      socket.on('error', () => other.destroy());
      socket.on('close', () => (other.closed ? this.#links.delete(link) : other.end()));
    }

    near.on('data', (bytes) => {
      if (!link.exposed && only.test(bytes.toString('latin1'))) expose();
    });
    near.pipe(far);
    far.on('data', (bytes) => {
      if (record) this.downstream += bytes.toString('latin1');
      if (link.silent) this.lost += bytes.length;
      else near.write(bytes);
      if (link.bytesPerSecond) {
        far.pause();
        setTimeout(() => far.resume(), (1000 * bytes.length) / link.bytesPerSecond);
      }
    });
    if (!only) expose();
  }
}

function drop({ near, far }) {
  near.destroy();
  far.destroy();
}
