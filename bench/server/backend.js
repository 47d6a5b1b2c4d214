// The application's side: calls of the server API, over a few kept-alive connections.
import { API_KEY, HOST } from './server.js';

const CONNECTIONS = 16;

/** One connection. It has one call under way at a time, so its calls take effect in order. */
class Lane {
  #socket;
  /** @type {{ request: string, resolve: (result: any) => void }[]} */
  #calls = [];
  #unread = '';

  /** @param {import('node:net').Socket} socket */
  constructor(socket) {
    this.#socket = socket.on('data', (chunk) => this.#read(chunk.toString('latin1')));
  }

  /**
   * @param {string} method
   * @param {object} params
   * @returns {Promise<any>}
   */
  call(method, params) {
    const body = JSON.stringify(params);
    const request =
      `POST /api/${method} HTTP/1.1\r\nHost: ${HOST}\r\nX-API-Key: ${API_KEY}\r\n` +
      `Content-Type: application/json\r\nContent-Length: ${body.length}\r\n\r\n${body}`;
    return new Promise((resolve) => {
      if (this.#calls.push({ request, resolve }) === 1) this.#socket.write(request);
    });
  }

  /** @param {string} chunk */
  #read(chunk) {
    const response = (this.#unread += chunk);
    const blankLine = response.indexOf('\r\n\r\n');
    if (blankLine < 0) return;
    const length = /^HTTP\/1.1 200.*?\ncontent-length: (\d+)/is.exec(response)?.[1];
    const body = response.slice(blankLine + 4);
    if (!length || body.includes('"error"')) throw new Error(`the API answered ${response}`);
    if (body.length < Number(length)) return;

    this.#unread = '';
    this.#calls.shift()?.resolve(JSON.parse(body).result);
    if (this.#calls.length > 0) this.#socket.write(this.#calls[0].request);
  }
}

export class Backend {
  #lanes;

  /** @param {import('./server.js').Server} server */
  constructor(server) {
    this.#lanes = Array.from({ length: CONNECTIONS }, () => new Lane(server.dial()));
    // A server closes a connection that makes no request in its first ten seconds.
    for (const lane of this.#lanes) lane.call('channels', {});
  }

  /**
   * Calls with the same `key` take effect in order.
   * @param {string} method
   * @param {object} params
   * @param {number} key
   */
  call(method, params, key = 0) {
    return this.#lanes[key % CONNECTIONS].call(method, params);
  }
}
