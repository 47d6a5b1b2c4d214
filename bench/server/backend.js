// The application's side: calls of the server API, over a few kept-alive connections.
import { HOST } from './program.js';
import { API_KEY } from './server.js';

/** One connection. It has one call under way at a time, so its calls take effect in order. */
class Lane {
  #server;
  /** @type {import('node:net').Socket | undefined} */
  #socket;
  /** @type {{ request: string, resolve: (result: any) => void }[]} */
  #calls = [];
  #unread = '';

  /** @param {import('./server.js').Server} server */
  constructor(server) {
    this.#server = server;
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
      if (this.#calls.push({ request, resolve }) === 1) this.#sendNext();
    });
  }

  #sendNext() {
    this.#socket ??= this.#server
      .dial(() => this.#closed())
      .on('data', (chunk) => this.#read(chunk.toString('latin1')));
    this.#socket.write(this.#calls[0].request);
  }

  // A server may close a connection that is idle.
  #closed() {
    if (this.#calls.length > 0) throw new Error('the server closed a connection during a call');
    this.#socket = undefined;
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
    if (this.#calls.length > 0) this.#sendNext();
  }
}

export class Backend {
  #server;
  /** @type {Lane[]} */
  #lanes = [];

  /** @param {import('./server.js').Server} server */
  constructor(server) {
    this.#server = server;
  }

  /**
   * Calls in the same `lane` take effect in order.
   * @param {string} method
   * @param {object} params
   * @param {number} lane
   */
  call(method, params, lane = 0) {
    return (this.#lanes[lane] ??= new Lane(this.#server)).call(method, params);
  }
}
