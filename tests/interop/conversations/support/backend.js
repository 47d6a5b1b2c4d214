// The application's backend, as the proxies see it: it answers as told, and keeps what it was asked.
import { once } from 'node:events';
import http from 'node:http';
import { text } from 'node:stream/consumers';
import { closeServer } from '../../../support/js/cleanup.js';
import { parseIfJson } from './transcript.js';

/** These say where a request went and in what pieces, not what it is. */
const CARRIAGE = ['host', 'content-length', 'transfer-encoding', 'connection'];

/** One entry of proxy_differences.js, which would otherwise show in every call. */
const LISTED = { 'user-agent': /^Go-http-client\//, 'accept-encoding': /^gzip$/, referer: /^http:/ };

const isCompared = ([name, values]) => !CARRIAGE.includes(name) && !LISTED[name]?.test(values);

/** An answer given as HTTP. */
export const reply = (status, body = '', headers = {}) => ({ http: { status, body, headers } });
export const HANG = { http: 'hang' };
export const RESET = { http: 'reset' };

/** The ways in which a call fails. A hang is not among them: it takes a short `timeout`. */
export const FAILURES = [
  ...[201, 204, 304, 400, 403, 500].map((status) => reply(status, '{"result":{}}')),
  ...['', ' ', 'hello', '[]', '1', '{"result":', '{"result":[]}'].map((body) => reply(200, body)),
  { error: 'no' },
  { error: { code: '1000' } },
  { disconnect: { code: -1 } },
  RESET,
];

/** The ways in which a backend says no. */
export const REFUSALS = [
  { error: { code: 1000, message: 'custom' } },
  { error: { code: 400, message: 'é "later"', temporary: true } },
  ...[103, 109, 111, 70000].map((code) => ({ error: { code } })),
  { disconnect: { code: 4000, reason: 'come back' } },
  { disconnect: { code: 4501 } },
  { disconnect: { code: 3503, reason: 'built in' } },
  { result: {}, error: { code: 1001 } },
  { result: {}, error: { code: 1001 }, disconnect: { code: 4502 } },
  { result: null, error: { code: 1002 }, disconnect: null },
];

export class Backend {
  /** A JSON body, one of the answers above, or a function from the call to (a promise of) either. */
  answer = { result: {} };
  /** The calls since the last step ended, as they are compared. */
  events = [];
  /** Every call so far, in full: `{ path, headers, text, json, socket }`. */
  calls = [];

  #server = http.createServer((request, response) =>
    this.#serve(request, response).catch(() => response.destroy()),
  );

  static async start() {
    const backend = new Backend();
    backend.#server.keepAliveTimeout = 0;
    await once(backend.#server.listen(0, '127.0.0.1'), 'listening');
    return backend;
  }

  get url() {
    return `http://127.0.0.1:${this.#server.address().port}`;
  }

  destroy() {
    closeServer(this.#server);
  }

  async #serve(request, response) {
    const { method, url: path, headersDistinct, socket } = request;
    const body = await text(request);
    const { json } = parseIfJson(body);
    json?.channels?.sort(); // They come in no set order.
    const headers = Object.fromEntries(Object.entries(headersDistinct).filter(isCompared));
    const call = { path, headers: request.headers, text: body, json, socket };
    this.calls.push(call);
    this.events.push({ method, path, headers, body: json ?? body });

    const answer = typeof this.answer === 'function' ? await this.answer(call) : this.answer;
    if (answer === HANG) return;
    if (answer === RESET) return void socket.resetAndDestroy();
    const { http: given } = answer.http ? answer : reply(200, JSON.stringify(answer));
    response.writeHead(given.status, given.headers).end(given.body);
  }
}
