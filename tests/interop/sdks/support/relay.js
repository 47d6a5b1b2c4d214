import { once } from 'node:events';
import net from 'node:net';

/** A TCP relay on loopback that stands for a network which can fail. */
export class Relay {
  /** Every byte that the server has sent through it, a character each. */
  downstream = '';

  #listener = net.createServer((socket) => this.#accept(socket));
  #sockets = new Set();
  #serverPort;
  #isCut = false;

  static async open(serverPort) {
    const relay = new Relay();
    relay.#serverPort = serverPort;
    await once(relay.#listener.listen(0, '127.0.0.1'), 'listening');
    return relay;
  }

  get port() {
    return this.#listener.address().port;
  }

  /** Drops every connection with no close frame, and new ones until restore(). */
  cut() {
    this.#isCut = true;
    for (const socket of this.#sockets) socket.destroy();
  }

  restore() {
    this.#isCut = false;
  }

  destroy() {
    this.cut();
    this.#listener.close();
  }

  #accept(client) {
    if (this.#isCut) {
      client.destroy();
      return;
    }
    const server = net.connect(this.#serverPort, '127.0.0.1');
    server.on('data', (bytes) => (this.downstream += bytes.toString('latin1')));
    this.#forward(client, server);
    this.#forward(server, client);
  }

  #forward(from, to) {
    this.#sockets.add(from);
    from.on('close', () => this.#sockets.delete(from));
    from.on('error', () => to.destroy());
    from.pipe(to);
  }
}
