// An application's backend: whatever Gyre calls over HTTP.
import http from 'node:http';
import https from 'node:https';
import { listenOnLoopback } from './ports.js';
import { Changes, DEADLINE_MS } from './waiting.js';

/** The error that a client gets when the proxy call for its command fails. */
export const CALL_FAILED = { code: 100, message: 'internal server error', temporary: true };

/** An answer for Backend.on() that has exactly this status, body and headers. */
export const verbatim = (status, body, headers) => ({ response }) => {
  response.writeHead(status, headers).end(body);
};

/** A backend on a free port, until test `t` ends. With `tls`, Node's options, it speaks HTTPS. */
export async function startBackend(t, tls) {
  const server = tls ? https.createServer(tls) : http.createServer();
  server.keepAliveTimeout = 0;
  const port = await listenOnLoopback(t, server);
  return new Backend(server, `${tls ? 'https' : 'http'}://127.0.0.1:${port}`);
}

/**
 * A Backend that serves `sets`, from a path to a list of JWKs, and answers 503 at other paths.
 * Once a test has set its `held` to a list, calls wait there until release().
 */
export async function startKeyServer(t, sets) {
  const backend = await startBackend(t);
  const answer = ({ path, response }) =>
    void response.writeHead(sets[path] ? 200 : 503).end(JSON.stringify({ keys: sets[path] }));
  backend.otherwise((call) => (backend.held ? void backend.held.push(call) : answer(call)));
  function release() {
    backend.held?.forEach(answer);
    backend.held = undefined;
  }
  return Object.assign(backend, { sets, release });
}

/** A proxy object of the configuration, whose calls do not time out on a loaded machine. */
export const proxy = (endpoint, options) => ({ endpoint, timeout: `${DEADLINE_MS}ms`, ...options });

class Backend {
  /** Every call so far: `{ event, path, text, body, headers, request, response, answer(json) }`. */
  calls = [];
  /** The most calls that were unanswered at one time. */
  mostAtOnce = 0;

  #answers = new Map();
  #otherwise;
  #held = [];
  #unanswered = new Set();
  #changes = new Changes();

  constructor(server, url) {
    this.server = server;
    this.url = url;
    server.on('request', (request, response) => {
      let text = '';
      request.setEncoding('utf8').on('data', (piece) => (text += piece));
      request.on('end', () => this.#receive(request, response, text));
    });
  }

  /** A proxy object whose calls come here as `event`. */
  proxy(event, options) {
    return proxy(`${this.url}/${event}`, options);
  }

  /**
   * From now on, `event` gets `answer`. That is a value to send as JSON, or a function of the call
   * that either returns such a value or responds by itself. Calls that have no answer are held.
   */
  on(event, answer) {
    this.#answers.set(event, answer);
    return this;
  }

  /** As on(), for every event that has no answer of its own. */
  otherwise(answer) {
    this.#otherwise = answer;
    return this;
  }

  /** The next `count` calls that were held, for the test to answer. */
  async nextCalls(count) {
    await this.#changes.until(() => this.#held.length >= count, `${count} calls to the backend`);
    return this.#held.splice(0, count);
  }

  async nextCall() {
    return (await this.nextCalls(1))[0];
  }

  get lastCall() {
    return this.calls.at(-1);
  }

  /** The path and query of every call. */
  get paths() {
    return this.calls.map(({ path }) => path);
  }

  /** One field of every call's body. */
  seen(field) {
    return this.calls.map(({ body }) => body[field]);
  }

  #receive(request, response, text) {
    const call = {
      event: request.url.slice(1).split('?')[0],
      path: request.url,
      text,
      body: JSON.parse(text || '{}'),
      headers: request.headers,
      request,
      response,
      answer: (json) => {
        this.#unanswered.delete(call);
        response.end(JSON.stringify(json));
      },
    };
    this.calls.push(call);
    this.mostAtOnce = Math.max(this.mostAtOnce, this.#unanswered.add(call).size);
    response.on('close', () => this.#unanswered.delete(call));

    const answer = this.#answers.has(call.event) ? this.#answers.get(call.event) : this.#otherwise;
    const json = typeof answer === 'function' ? answer(call) : answer;
    if (json !== undefined) call.answer(json);
    if (answer === undefined) this.#held.push(call);
    this.#changes.notify();
  }
}
