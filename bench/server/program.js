// A program that runs for one trial, and whose ending before that voids the run.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, mkdtempSync, openSync, readFileSync, rmSync } from 'node:fs';
import net from 'node:net';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { until } from './pacing.js';

export const HOST = '127.0.0.1';
const LOG_TAIL_BYTES = 4096;

export async function freePort() {
  const listener = net.createServer().listen(0, HOST);
  await once(listener, 'listening');
  const { port } = /** @type {net.AddressInfo} */ (listener.address());
  await once(listener.close(), 'close');
  return port;
}

/** @param {number} port */
function accepts(port) {
  const socket = net.connect(port, HOST);
  return once(socket, 'connect')
    .then(
      () => true,
      () => false,
    )
    .finally(() => socket.destroy());
}

/** Owns the process and its directory. */
export class Program {
  directory = mkdtempSync(path.join(tmpdir(), 'gyre-bench-'));
  /** @type {import('node:child_process').ChildProcess | undefined} */
  #child;

  constructor() {
    process.once('exit', this.#discard);
  }

  get pid() {
    return Number(this.#child?.pid);
  }

  /**
   * Runs `command` on `core`, and returns once it listens on `port`.
   * @param {string[]} command
   * @param {string} core
   * @param {number} port
   */
  async start(command, core, port) {
    // A pipe would give the generator work for every line.
    const logFile = path.join(this.directory, 'log');
    const log = openSync(logFile, 'w');
    // Nothing of the caller's environment may configure the program or its runtime.
    const child = (this.#child = spawn('taskset', ['-c', core, ...command], {
      cwd: this.directory,
      env: { PATH: process.env.PATH },
      stdio: ['ignore', log, log],
    }));
    closeSync(log);
    child.on('close', (status, signal) => {
      if (child.killed) return;
      const tail = readFileSync(logFile).subarray(-LOG_TAIL_BYTES);
      throw new Error(`${command[0]} ended with ${status ?? signal}\n${tail}`);
    });
    await until(
      () => accepts(port),
      () => `${command[0]} to listen`,
    );
  }

  async stop() {
    process.off('exit', this.#discard);
    this.#discard();
    if (this.#child) await once(this.#child, 'close');
  }

  #discard = () => {
    this.#child?.kill('SIGKILL');
    rmSync(this.directory, { recursive: true, force: true });
  };
}
