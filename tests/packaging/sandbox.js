// A program that runs as process 1 of a tree, under bubblewrap. It shares the tests' network.
import assert from 'node:assert/strict';
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { defer } from '../support/js/cleanup.js';
import { tempDir } from '../support/js/files.js';
import { SdkClient } from '../support/js/sdk.js';
import { DEADLINE_MS, until } from '../support/js/waiting.js';

/** A directory with `files`, which every user can read. */
export function sharedDir(t, files) {
  const directory = tempDir(t, files);
  chmodSync(directory, 0o755);
  return directory;
}

export class Sandbox {
  output = '';

  /**
   * Runs `command` with `root` as its root, until test `t` ends. `mounts` and `volumes` map paths
   * in the tree to the host's; the first are read-only. `prefix` goes before every command.
   */
  static async start(t, { root, command, cwd = '/', env, prefix = [], readOnly, mounts = {}, volumes = {} }) {
    const binds = (flag, paths) => Object.entries(paths).flatMap(([to, from]) => [flag, from, to]);
    const variables = Object.entries(env).map(([name, value]) => `${name}=${value}`);
    const sandbox = new Sandbox(['env', '-i', ...variables, ...prefix]);
    const child = spawn('bwrap', [
      '--unshare-pid', '--as-pid-1', '--die-with-parent', '--info-fd', '3',
      '--bind', root, '/', '--proc', '/proc', '--dev', '/dev',
      ...binds('--bind', volumes), ...binds('--ro-bind', mounts),
      ...(readOnly ? ['--remount-ro', '/'] : []),
      '--chdir', cwd, ...sandbox.prefix, ...command,
    ], { stdio: ['ignore', 'pipe', 'pipe', 'pipe'] });
    for (const stream of [child.stdout, child.stderr]) stream.on('data', (data) => (sandbox.output += data));
    sandbox.exited = once(child, 'close').then(([status]) => (sandbox.status = status));
    sandbox.pid = JSON.parse(await text(child.stdio[3]))['child-pid'];
    defer(t, () => sandbox.stop('SIGKILL'));
    return sandbox;
  }

  constructor(prefix) {
    this.prefix = prefix;
  }

  /** Waits for a line of the output. */
  logs(pattern) {
    return until(() => {
      if (pattern.test(this.output)) return true;
      assert.equal(this.status, undefined, `it has ended:\n${this.output}`);
    });
  }

  listening() {
    return this.logs(/"message":"listening"/);
  }

  /** As `docker exec`. Resolves to the output, and rejects if the command fails. */
  async exec(...command) {
    const args = ['--target', String(this.pid), '--mount', '--pid', '--root', '--wd', ...this.prefix, ...command];
    return (await promisify(execFile)('nsenter', args, { timeout: DEADLINE_MS })).stdout;
  }

  /** Resolves to the exit status. */
  stop(signal = 'SIGTERM') {
    try {
      if (this.status === undefined) process.kill(this.pid, signal);
    } catch (error) {
      if (error.code !== 'ESRCH') throw error;
    }
    return this.exited;
  }
}

export async function callApi(port, key, method, body) {
  const response = await fetch(`http://127.0.0.1:${port}/api/${method}`, {
    method: 'POST',
    headers: { 'X-API-Key': key, Connection: 'close' },
    body: JSON.stringify(body),
  });
  assert.equal(response.status, 200);
  assert.deepEqual(Object.keys(await response.json()), ['result']);
}

/** The official SDK, subscribed to "news" by its token. */
export function connect(t, { port = 8000, ...options } = {}) {
  const own = (client) => (defer(t, () => client.destroy()), client);
  const server = { websocketUrl: `ws://127.0.0.1:${port}/connection/websocket`, own };
  return SdkClient.connect(server, { claims: { channels: ['news'] }, ...options });
}

/** The SDK gets what the API publishes. */
export async function assertServes(t, { key, port = 8000, apiPort = port }) {
  const client = await connect(t, { port });
  await callApi(apiPort, key, 'publish', { channel: 'news', data: { text: 'Grüße' } });
  assert.deepEqual((await client.next('publication')).data, { text: 'Grüße' });
  client.destroy();
}
