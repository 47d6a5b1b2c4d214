// A program that runs during one run of a scenario.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import {
  accessSync,
  closeSync,
  constants,
  mkdtempSync,
  openSync,
  readFileSync,
  rmSync,
} from 'node:fs';
import net from 'node:net';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { lockFreePort } from '../../tools/ports.js';

export const HOST = '127.0.0.1';
const LOG_TAIL_BYTES = 4096;
const DEADLINE_SECONDS = 60;

/**
 * @param {() => boolean | Promise<boolean>} condition
 * @param {string} what
 */
export async function until(condition, what) {
  const deadline = performance.now() + DEADLINE_SECONDS * 1000;
  while (!(await condition())) {
    if (performance.now() > deadline) throw new Error(`waited ${DEADLINE_SECONDS} s in vain for ${what}`);
    await sleep(2);
  }
}

/** A port that nothing else takes while this process runs. */
export async function freePort() {
  const { port, lock } = await lockFreePort();
  lock.unref();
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

/**
 * The full path of `program`, which must be executable.
 * @param {string} program
 * @param {string} remedy
 */
export function executable(program, remedy) {
  const file = path.resolve(program);
  try {
    accessSync(file, constants.X_OK);
  } catch {
    throw new Error(`${file} is not a program; ${remedy}`);
  }
  return file;
}

/** Owns the process and its directory. */
export class Program {
  directory = mkdtempSync(path.join(tmpdir(), 'gyre-bench-'));
  #logFile = path.join(this.directory, 'log');
  /** @type {import('node:child_process').ChildProcess | undefined} */
  #child;
  #running = false;
  /** @type {Error | undefined} Set if the process ends without being told to. */
  crash;

  constructor() {
    process.once('exit', this.#discard);
  }

  get pid() {
    return Number(this.#child?.pid);
  }

  get log() {
    return readFileSync(this.#logFile, 'latin1');
  }

  /**
   * Runs `command` on `core`, and returns once it listens on `port`.
   * @param {string[]} command
   * @param {string} core
   * @param {number} port
   * @param {Record<string, string>} [env]
   */
  async start(command, core, port, env) {
    // With a pipe, this process would take the generator's core for every line.
    const log = openSync(this.#logFile, 'w');
    // Nothing of the caller's environment may configure the program or its runtime.
    const child = (this.#child = spawn('taskset', ['-c', core, ...command], {
      cwd: this.directory,
      env: { PATH: process.env.PATH, ...env },
      stdio: ['ignore', log, log],
    }));
    closeSync(log);
    this.#running = true;
    child.on('close', (status, signal) => {
      this.#running = false;
      if (child.killed) return;
      const tail = this.log.slice(-LOG_TAIL_BYTES);
      this.crash = new Error(`${command[0]} ended with ${status ?? signal}\n${tail}`);
    });
    await until(() => !this.#running || accepts(port), `${command[0]} to listen`);
    if (this.crash) throw this.crash;
  }

  /** Asks it to shut down, and waits until it has. Its log stays until `stop`. */
  async terminate() {
    this.#child?.kill('SIGTERM');
    await until(() => !this.#running, 'the server to shut down');
  }

  async stop() {
    process.off('exit', this.#discard);
    this.#discard();
    if (this.#child && this.#running) await once(this.#child, 'close');
  }

  #discard = () => {
    this.#child?.kill('SIGKILL');
    rmSync(this.directory, { recursive: true, force: true });
  };
}
