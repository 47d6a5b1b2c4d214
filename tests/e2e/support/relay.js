import { once } from 'node:events';
import net from 'node:net';
import { defer } from './cleanup.js';

/** A stretch of network that a test can break: a loopback port that leads to `target`. */
export class Relay {
  /** While true, whatever comes from the target is lost, and neither end is told. */
  losing = false;
  /** Bytes lost so. */
  lost = 0;
  #sockets = new Set();

  /** `target` is as for net.connect(). The relay lasts until test `t` ends. */
  static async start(t, target) {
    const relay = new Relay();
    const listener = net.createServer((near) => relay.#join(near, net.connect(target)));
    await once(listener.listen(0, '127.0.0.1'), 'listening');
    relay.port = listener.address().port;
    defer(t, () => {
      listener.close();
      relay.reset();
    });
    return relay;
  }

  /** Breaks every connection, and lets new ones work. */
  reset() {
    for (const socket of this.#sockets) socket.destroy();
    this.losing = false;
  }

  #join(near, far) {
    near.pipe(far);
    far.on('data', (bytes) => (this.losing ? (this.lost += bytes.length) : near.write(bytes)));
    for (const [socket, other] of [[near, far], [far, near]]) {
      this.#sockets.add(socket.setNoDelay());
      socket.on('error', () => other.destroy());
      socket.on('close', () => {
        this.#sockets.delete(socket);
        other.end();
      });
    }
  }
}
