// An application's backend, for Gyre's proxies to call.
import { once } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import { closeServer, defer } from './cleanup.js';
import { Changes, DEADLINE_MS } from './waiting.js';

/** What a client is told when the call made for it fails. */
export const CALL_FAILED = { code: 100, message: 'internal server error', temporary: true };

/** An answer with this status, and this body as it is. */
export const verbatim = (status, body, headers) => ({ response }) => {
  response.writeHead(status, headers).end(body);
};

/** A backend on a free port, until test `t` ends. With `tls`, Node's options, it speaks HTTPS. */
export async function startBackend(t, tls) {
  const server = tls ? https.createServer(tls) : http.createServer();
  server.keepAliveTimeout = 0;
  defer(t, () => closeServer(server));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return new Backend(server, `${tls ? 'https' : 'http'}://127.0.0.1:${server.address().port}`);
}

class Backend {
  /** Every call so far: `{ event, text, body, headers, request, response, answer(json) }`. */
  calls = [];
  /** The most calls that were unanswered at one time. */
  mostAtOnce = 0;

  #answers = new Map();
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

  /** A proxy object whose calls come as `event`, and do not time out on a loaded machine. */
  proxy(event, options) {
    return { endpoint: `${this.url}/${event}`, timeout: `${DEADLINE_MS}ms`, ...options };
  }

  /**
   * From now on, `event` gets `answer`: a value to send as JSON, or a function of the call that
   * returns one, or that returns nothing and sees to the response. Without one, calls are held.
   */
  on(event, answer) {
    this.#answers.set(event, answer);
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

  /** One field of every call's body. */
  seen(field) {
    return this.calls.map(({ body }) => body[field]);
  }

  #receive(request, response, text) {
    const call = {
      event: request.url.slice(1).split('?')[0],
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

    const answer = this.#answers.get(call.event);
    const json = typeof answer === 'function' ? answer(call) : answer;
    if (json !== undefined) call.answer(json);
    if (answer === undefined) this.#held.push(call);
    this.#changes.notify();
  }
}

/** The `rpc` section that sends every method but `ping` to `proxy`. */
export function rpcThrough(proxy) {
  return { proxy, without_namespace: { proxy_enabled: true }, ping: { enabled: true } };
}
