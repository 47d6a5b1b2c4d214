// @ts-check
import { once } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';
import { API_KEY, DEADLINE_MS } from '../support/js/index.js';

/**
 * One of the server's ports, with or without TLS. It stands in for the end-to-end tests' server,
 * which speaks no TLS and keeps every client until its end.
 */
export class Listener {
  #web;
  #agent;

  /**
   * @param {number} port
   * @param {string} [ca] The root of its certificate, if it has one.
   */
  constructor(port, ca) {
    this.ca = ca;
    this.url = `${ca ? 'https' : 'http'}://127.0.0.1:${port}`;
    this.#web = ca ? https : http;
    this.#agent = new this.#web.Agent({ keepAlive: true, maxSockets: 4 });
  }

  /** Each actor ends its own clients. */
  own() {}

  /**
   * @param {string} method
   * @param {string} target
   * @param {{ headers?: Record<string, string>, body?: string, alone?: boolean }} [options]
   *   `alone` gives the request a connection of its own.
   */
  async request(method, target, { headers, body, alone } = {}) {
    const options = { method, headers, ca: this.ca, agent: alone ? false : this.#agent };
    const request = this.#web.request(this.url + target, options);
    request.setTimeout(DEADLINE_MS, () => request.destroy(new Error(`no answer to ${target}`)));
    const [response] = await once(request.end(body), 'response');
    return { status: response.statusCode, body: await text(response) };
  }

  /**
   * The result of an API call that must succeed; of a batch, the whole answer.
   * @param {string} method
   * @param {object} params
   * @param {{ alone?: boolean }} [options]
   */
  async call(method, params, options) {
    const { status, body } = await this.request('POST', `/api/${method}`, {
      headers: { 'X-API-Key': API_KEY }, body: JSON.stringify(params), ...options,
    });
    if (status !== 200 || body.includes('"error":')) {
      throw new Error(`${method} was answered with ${status} ${body.slice(0, 300)}`);
    }
    const answer = JSON.parse(body);
    return answer.result ?? answer;
  }

  /** Closes the connections that are kept alive. */
  hangUp() {
    this.#agent.destroy();
  }
}
