import { execFileSync, spawn } from 'node:child_process';
import { readFileSync, readdirSync } from 'node:fs';
import { Changes, DEADLINE_MS } from './waiting.js';

const running = new Set();

// A test that crashes or is interrupted never reaches its clean-up hooks.
process.on('exit', () => running.forEach((child) => child.kill('SIGKILL')));
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => process.exit(1));

/** The developer's own settings must not reach the programs under test. */
const baseEnvironment = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^(GYRE_|CENTRIFUGO_|STATE_DIRECTORY$)/.test(name)),
);

/** A program whose output is collected, and which cannot outlive the tests. */
export class Process {
  stdout = '';
  stderr = '';
  /** The exit status, or the name of the fatal signal, once it has ended. */
  status;

  #child;
  #changes = new Changes();

  constructor([program, ...args], { cwd, env } = {}) {
    this.#child = spawn(program, args, {
      cwd,
      env: { ...baseEnvironment, ...env },
      stdio: ['ignore', 'pipe', 'pipe'],
    });
    this.pid = this.#child.pid;
    running.add(this.#child);
    for (const stream of ['stdout', 'stderr']) {
      this.#child[stream].setEncoding('utf8').on('data', (text) => {
        this[stream] += text;
        this.#changes.notify();
      });
    }
    this.#child.on('error', (error) => (this.stderr += `${error.message}\n`));
    this.#child.on('close', (code, signal) => {
      running.delete(this.#child);
      this.status = signal ?? code;
      this.#changes.notify();
    });
  }

  /** The first truthy value of `condition`, which is tried after each piece of output. */
  until(condition, what) {
    return this.#changes.until(() => {
      const value = condition();
      if (value || this.status === undefined) return value;
      throw new Error(`ended with ${this.status} before ${what}:\n${this.stderr}`);
    }, what);
  }

  /** Leaves standard error unread, until the returned function is called. */
  stallStderr() {
    this.#child.stderr.pause();
    return () => this.#child.stderr.resume();
  }

  signal(name) {
    this.#child.kill(name);
  }

  /** The text of one of its files in /proc. */
  procFile(name) {
    return readFileSync(`/proc/${this.pid}/${name}`, 'utf8');
  }

  /** A size from its status file: by default the resident memory, and with 'VmHWM' its peak. */
  memoryBytes(field = 'VmRSS') {
    return this.procFile('status').match(`${field}:\\s*(\\d+)`)[1] * 1024;
  }

  /** Sends SIGSTOP, which takes effect a moment later, and returns once every thread has stopped. */
  freeze() {
    this.signal('SIGSTOP');
    const hasStopped = (id) => /\) [TtZ] /.test(this.procFile(`task/${id}/stat`));
    const deadline = performance.now() + DEADLINE_MS;
    while (!readdirSync(`/proc/${this.pid}/task`).every(hasStopped)) {
      if (performance.now() > deadline) throw new Error('the process did not stop');
    }
  }

  /** Waits for the end and returns `status`. Past the deadline the program is killed. */
  async exited() {
    const ended = () => this.#changes.until(() => this.status !== undefined, 'the exit');
    await ended().catch(() => {
      this.signal('SIGKILL');
      return ended();
    });
    return this.status;
  }

  /** Sends `signal`, and returns the exit status. */
  stop(signal) {
    this.signal(signal);
    return this.exited();
  }

  /** Waits for the end, and returns `{ status, stdout, stderr }`. */
  async finished() {
    return { status: await this.exited(), stdout: this.stdout, stderr: this.stderr };
  }
}

/** The CPU time that a Process or a Server has used, in hundredths of a second. */
export function cpuTicks(program) {
  const stat = (program.process ?? program).procFile('stat');
  const [user, system] = stat.split(') ')[1].split(' ').slice(11);
  return Number(user) + Number(system);
}

/** Makes the server's writes past `bytes` of any file fail, as on a full disk. */
export const limitFiles = (server, bytes) =>
  execFileSync('prlimit', [`--pid=${server.process.pid}`, `--fsize=${bytes}:`]);

/** The base of a Redis or NATS server, which keeps its loopback port when it is started again. */
export class BrokerProcess {
  port;
  /** Undefined while it is stopped. */
  process;

  get address() {
    return `127.0.0.1:${this.port}`;
  }

  /** A crash: whatever it has not saved is lost. */
  async kill() {
    const killed = this.process;
    this.process = undefined;
    await killed?.stop('SIGKILL');
  }

  /** Its connections stay open and new ones are accepted, but nothing is answered. */
  freeze() {
    this.process?.freeze();
  }

  thaw() {
    this.process?.signal('SIGCONT');
  }
}
