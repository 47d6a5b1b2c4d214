// The application's side: calls of the server API, over a few kept-alive connections.
import { HOST } from './program.js';
import { API_KEY } from './server.js';

/** One connection, whose calls take effect in order. Each waits for the answer to the one before. */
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
      if (this.#calls.push({ request, resolve }) === 1) this.#send(request);
    });
  }

  /** @param {string} request */
  #send(request) {
    this.#socket ??= this.#server
      .dial(() => this.#closed())
      .on('data', (chunk) => this.#read(chunk.toString('latin1')));
    this.#socket.write(request);
  }

  // A server may close a connection that is idle.
  #closed() {
    if (this.#calls.length > 0) throw new Error('the server closed a connection during a call');
    this.#socket = undefined;
  }

  /** @param {string} chunk */
  #read(chunk) {
    this.#unread += chunk;
    for (let blankLine; (blankLine = this.#unread.indexOf('\r\n\r\n')) >= 0; ) {
      const head = this.#unread.slice(0, blankLine + 4);
      const length = /^HTTP\/1.1 200.*?\ncontent-length: (\d+)/is.exec(head)?.[1];
      const end = head.length + Number(length);
      const body = this.#unread.slice(head.length, end);
      if (!length || body.includes('"error"')) throw new Error(`the API answered ${this.#unread}`);
      if (this.#unread.length < end) return;

      this.#unread = this.#unread.slice(end);
      this.#calls.shift()?.resolve(JSON.parse(body).result);
      if (this.#calls.length > 0) this.#send(this.#calls[0].request);
    }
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
