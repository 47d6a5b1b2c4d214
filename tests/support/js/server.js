import assert from 'node:assert/strict';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import http from 'node:http';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { defer } from './cleanup.js';
import { Client, FORMATS } from './client.js';
import { Process } from './process.js';
import { RawSocket } from './raw_socket.js';
import { SECRET, signToken } from './tokens.js';
import { DEADLINE_MS } from './waiting.js';

/** The binary under test. */
export const GYRE = path.resolve(
  process.env.GYRE_BIN ?? fileURLToPath(new URL('../../../build/gyre', import.meta.url)),
);

export const API_KEY = 'end-to-end-api-key';

const BASE_CONFIG = {
  http_server: { address: '127.0.0.1' },
  node: { threads: 2 },
  http_api: { key: API_KEY },
  health: { enabled: true },
  client: { token: { hmac_secret_key: SECRET }, stale_close_delay: `${DEADLINE_MS}ms` },
  // On a loaded machine a test can go without the CPU for longer than the default second.
  websocket: { write_timeout: `${DEADLINE_MS}ms` },
};

function merge(base, changes) {
  if (base?.constructor !== Object || changes?.constructor !== Object) return changes;
  const merged = { ...base };
  for (const [key, value] of Object.entries(changes)) merged[key] = merge(base[key], value);
  return merged;
}

/** A directory that holds `files` (name to content) until test `t` ends. */
export function tempDir(t, files = {}) {
  const directory = mkdtempSync(path.join(tmpdir(), 'gyre-e2e-'));
  defer(t, () => rmSync(directory, { recursive: true, force: true }));
  for (const [name, content] of Object.entries(files)) {
    writeFileSync(path.join(directory, name), content);
  }
  return directory;
}

/** Runs a command that ends by itself. Options: `cwd`, `env`. */
export async function runGyre(args, options) {
  const gyre = new Process([GYRE, ...args], options);
  return { status: await gyre.exited(), stdout: gyre.stdout, stderr: gyre.stderr };
}

/**
 * Starts a server on a free port, with `config` laid over BASE_CONFIG (undefined removes a key).
 * When test `t` ends its clients are dropped and it is stopped; the test fails unless it exits
 * with 0, which is how a sanitizer's report fails a test.
 *
 * Options: `args`, `env`, `port`, `files` for its directory, `launcher`, a command to run it
 * under, and `program`, another build to run.
 */
export async function startServer(t, config, options) {
  const server = launch(t, config, options);
  server.port = (await server.logged((entry) => entry.message === 'listening')).port;
  return server;
}

/** As startServer(), for one that may refuse to start: `{ server }`, or `{ refusal }` with why. */
export async function tryStartServer(t, config, options) {
  const server = launch(t, config, options);
  const { port, error } = await server.logged(
    ({ message }) => message === 'listening' || message === 'the server cannot run',
  );
  server.port = port;
  if (port) return { server };
  server.expectedStatus = 1;
  assert.equal(await server.process.exited(), 1);
  return { refusal: error };
}

function launch(t, config = {}, options = {}) {
  const { args = [], env, port = 0, files, launcher = [], program = GYRE } = options;
  const cwd = tempDir(t, { 'config.json': JSON.stringify(merge(BASE_CONFIG, config)), ...files });
  const flags = ['--config=config.json', `--http_server.port=${port}`, ...args];
  const server = new Server(new Process([...launcher, program, ...flags], { cwd, env }), cwd);
  defer(t, () => server.dispose());
  return server;
}

class Server {
  port;
  /** The exit status that stop() requires. */
  expectedStatus = 0;
  #agent = new http.Agent({ keepAlive: true });
  #owned = [this.#agent];

  constructor(process, directory) {
    this.process = process;
    this.directory = directory;
  }

  get url() {
    return `http://127.0.0.1:${this.port}`;
  }

  get websocketUrl() {
    return `ws://127.0.0.1:${this.port}/connection/websocket`;
  }

  /** The log's entries so far. */
  get log() {
    const lines = this.process.stderr.split('\n').slice(0, -1);
    return lines.filter((line) => line.startsWith('{')).map((line) => JSON.parse(line));
  }

  /** Waits for a log entry that satisfies a predicate, or whose JSON matches a RegExp. */
  logged(test) {
    const matches = test instanceof RegExp ? (entry) => test.test(JSON.stringify(entry)) : test;
    return this.process.until(() => this.log.find(matches), `the log entry ${test}`);
  }

  /** Has `resource.destroy()` called before the server is stopped at the end of the test. */
  own(resource) {
    this.#owned.push(resource);
    return resource;
  }

  /** A Client that has sent nothing. Options: `query`, and those of Client.open. */
  async open({ query, ...options } = {}) {
    return this.own(await Client.open(this.websocketUrl + (query ? `?${query}` : ''), options));
  }

  /** A Client connected as `user` and subscribed to `channels`. `claims` join its token. */
  async connect({ user = 'ann', claims, channels = [], ...options } = {}) {
    const client = await this.open(options);
    await client.connect({ token: signToken({ sub: user, ...claims }) });
    for (const channel of channels) await client.subscribe(channel);
    return client;
  }

  /** `count` clients as from connect(), JSON and Protobuf in turn, each with a user of its own. */
  connectMany(count, options) {
    const connect = (_, i) => this.connect({ user: `u${i}`, format: FORMATS[i % 2], ...options });
    return Promise.all(Array.from({ length: count }, connect));
  }

  async rawSocket() {
    return this.own(await RawSocket.open(this.port));
  }

  /** One HTTP request, with no API key: `{ status, headers, body }`. */
  async request(method, target, { headers, body } = {}) {
    const request = http.request(this.url + target, { method, headers, agent: this.#agent });
    request.setTimeout(DEADLINE_MS, () => request.destroy(new Error(`no answer to ${target}`)));
    const [response] = await once(request.end(body), 'response');
    return { status: response.statusCode, headers: response.headers, body: await text(response) };
  }

  /** An API call's parsed answer, which must come with 200. `params` may be JSON text. */
  async api(method, params = {}) {
    const { status, body } = await this.request('POST', `/api/${method}`, {
      headers: { 'X-API-Key': API_KEY },
      body: typeof params === 'string' ? params : JSON.stringify(params),
    });
    assert.equal(status, 200, `${method} was answered with ${status} ${body}`);
    return JSON.parse(body);
  }

  /** The result of an API call that must succeed. */
  async result(method, params) {
    const answer = await this.api(method, params);
    assert.ok(answer.result, `${method} was answered with ${JSON.stringify(answer)}`);
    return answer.result;
  }

  publish(channel, data, params) {
    return this.result('publish', { channel, data, ...params });
  }

  /** Publishes each payload, in order, with one batch call. */
  async publishAll(channel, payloads) {
    const commands = payloads.map((data) => ({ publish: { channel, data } }));
    const { replies } = await this.api('batch', { commands });
    assert.deepEqual(replies.map(Object.keys), commands.map(Object.keys));
  }

  async subscriberCount(channel) {
    return (await this.result('channels')).channels[channel]?.num_clients ?? 0;
  }

  /** Signals the server, with its clients still connected, and requires a clean exit. */
  async stop(signal = 'SIGTERM') {
    this.process.signal(signal);
    const status = await this.process.exited();
    const report = `the server ended with ${status}:\n${this.process.stderr}`;
    assert.ok(status === this.expectedStatus, report);
  }

  async dispose() {
    for (const resource of this.#owned) resource.destroy();
    await this.stop();
  }
}
