import { Client } from './client.js';
import { token } from './tokens.js';
import { openSocket } from './transports.js';

/** A Client of a one-way transport. Its pushes include the pings, each as `{}`. */
export class OneWayClient extends Client {
  /** Sends `request` with the HTTP request. With none, uni_websocket waits for a first message. */
  static open(server, transport, request, options) {
    const inQuery = request && transport === 'uni_websocket';
    const query = inQuery && new URLSearchParams({ cf_connect: JSON.stringify(request) });
    const socket = openSocket(server, { transport, query, ...options });
    const client = server.own(new OneWayClient(socket, { transport }));
    client.on('ping', () => client.pushes.push({}));
    if (request && !inQuery) client.send(request);
    return client.opened();
  }

  /** Connects with a token that has `claims`, and takes the first push, which is the result. */
  static async connect(server, transport, { claims, subs, ...options } = {}) {
    const request = { token: token(claims), subs };
    const client = await OneWayClient.open(server, transport, request, options);
    await client.nextPush();
    return client;
  }

  /** Only the close code, once it has ended. The reason is in the last push. */
  get ending() {
    return super.ending?.code;
  }

  /** The text of each WebSocket message, event or line. */
  get messages() {
    return this.frames.map(({ bytes }) => bytes.toString());
  }

  /** Waits for the end, and returns the pushes not yet taken. */
  async rest() {
    await this.closed();
    return this.pushes.splice(0);
  }
}
