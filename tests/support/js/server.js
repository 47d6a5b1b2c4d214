// Starts the server under test.
import assert from 'node:assert/strict';
import path from 'node:path';
import { defer } from './cleanup.js';
import { configFile, inProject, tempDir } from './files.js';
import { API_KEY, Listener } from './listener.js';
import { Process } from './process.js';
import { SECRET } from './tokens.js';
import { DEADLINE_MS } from './waiting.js';

/** The binary under test. */
export const GYRE = path.resolve(process.env.GYRE_BIN ?? inProject('build/gyre'));

const BASE_CONFIG = {
  http_server: { address: '127.0.0.1' },
  node: { threads: 2 },
  http_api: { key: API_KEY },
  health: { enabled: true },
  client: { token: { hmac_secret_key: SECRET }, stale_close_delay: `${DEADLINE_MS}ms` },
  // On a loaded machine a test can go without the CPU for longer than the default second.
  websocket: { write_timeout: `${DEADLINE_MS}ms` },
};

/** Merges objects at every depth. Any other value in `changes` replaces that in `base`. */
export function merge(base, changes) {
  if (base?.constructor !== Object || changes?.constructor !== Object) return changes;
  const merged = { ...base };
  for (const [key, value] of Object.entries(changes)) merged[key] = merge(base[key], value);
  return merged;
}

/** Runs a command that ends by itself: `{ status, stdout, stderr }`. Options: `cwd`, `env`. */
export const runGyre = (args, options) => new Process([GYRE, ...args], options).finished();

/** As runGyre(), with exactly `config`. By default it runs a server, which must refuse to start. */
export const runWithConfig = (t, config, args = ['-a', '127.0.0.1', '-p', '0']) =>
  runGyre(args, { cwd: tempDir(t, configFile(config)) });

/**
 * Starts a server on a free port, with `config` merged into BASE_CONFIG (undefined removes a key).
 * When test `t` ends its clients are dropped and it is stopped; the test fails unless it exits
 * with 0, which is how a sanitizer's report fails a test.
 *
 * Options: `args`, `env`, `port`, `files` for its directory, `launcher`, a command to run it
 * under, and `program`, another build to run.
 */
export async function startServer(t, config, options) {
  const server = launchGyre(t, config, options);
  server.port = (await server.logged((entry) => entry.message === 'listening')).port;
  return server;
}

/** As startServer(), for one that may refuse to start: `{ server }`, or `{ refusal }` with why. */
export async function tryStartServer(t, config, options) {
  const server = launchGyre(t, config, options);
  const { port, error } = await server.logged(
    ({ message }) => message === 'listening' || message === 'the server cannot run',
  );
  server.port = port;
  if (port) return { server };
  server.expectedStatus = 1;
  assert.equal(await server.process.exited(), 1);
  return { refusal: error };
}

function launchGyre(t, config = {}, options = {}) {
  const { args = [], env, port = 0, files, launcher = [], program = GYRE } = options;
  const flags = ['--config=config.json', `--http_server.port=${port}`, ...args];
  const allFiles = { ...configFile(merge(BASE_CONFIG, config)), ...files };
  return new Server(t, [...launcher, program, ...flags], { files: allFiles, env });
}

/** A server's process, and its main listener. Whoever makes one sets `port` once that is known. */
export class Server extends Listener {
  /** The exit status that stop() requires. */
  expectedStatus = 0;

  /** Runs `command` in a new directory that holds `files`, until test `t` ends. */
  constructor(t, command, { files, env }) {
    super();
    this.directory = tempDir(t, files);
    this.process = new Process(command, { cwd: this.directory, env });
    defer(t, () => this.dispose());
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

  /** The main port, reached with TLS. `ca` is the root of its certificate. */
  overTls(ca) {
    return this.own(new Listener(this.port, ca));
  }

  /** The port of `http_server.internal_port`. With `ca`, it is reached with TLS. */
  async internal(ca) {
    const { port } = await this.logged(/listening for internal endpoints/);
    return this.own(new Listener(port, ca));
  }

  /** Signals the server while its clients are connected. Only SIGKILL excuses an unclean exit. */
  async stop(signal = 'SIGTERM') {
    if (signal === 'SIGKILL') this.expectedStatus = signal;
    const status = await this.process.stop(signal);
    const report = `the server ended with ${status}:\n${this.process.stderr}`;
    assert.ok(status === this.expectedStatus, report);
  }

  async dispose() {
    this.destroy();
    await this.stop();
  }
}
