// A part of the load in a process of its own, which has the load's core only while the main process
// does not want it. What the main process times is then not held up by that part's work.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';

const HERE = fileURLToPath(import.meta.url);

export class Background {
  #child;

  /** @param {URL} module  Its exported functions are what may be called. */
  static async start(module) {
    const background = new Background(module);
    await once(background.#child, 'message');
    return background;
  }

  /** @param {URL} module */
  constructor(module) {
    const child = spawn('chrt', ['--idle', '0', process.execPath, HERE, module.href], {
      stdio: ['ignore', 'inherit', 'inherit', 'ipc'],
    });
    child.on('exit', (status, signal) => {
      if (!child.killed) throw new Error(`${fileURLToPath(module)} ended with ${status ?? signal}`);
    });
    this.#child = child;
    this.pid = Number(child.pid);
  }

  /**
   * One call at a time. Its arguments and its result travel as JSON.
   * @param {string} name
   * @param {unknown[]} args
   * @returns {Promise<any>}
   */
  async call(name, ...args) {
    this.#child.send({ name, args });
    const [{ result }] = await once(this.#child, 'message');
    return result;
  }

  async stop() {
    this.#child.kill('SIGKILL');
    await once(this.#child, 'exit');
  }
}

/** @param {string} module */
async function serve(module) {
  process.on('disconnect', () => process.exit());
  const functions = await import(module);
  process.on('message', async (/** @type {{ name: string, args: unknown[] }} */ { name, args }) => {
    process.send?.({ result: await functions[name](...args) });
  });
  process.send?.('ready');
}

if (process.argv[1] === HERE) await serve(process.argv[2]);
