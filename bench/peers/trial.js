// One contestant under one load: a fresh server on its core, and gyre-bench on the other.
import { runGenerator } from '../server/generator.js';
import { Program, freePort } from '../server/program.js';
import { SERVERS, locate } from './servers.js';

/**
 * @typedef {import('./figures.js').Sample} Sample
 * @typedef {import('./scenarios.js').Load} Load
 * @typedef {{ seconds: number, scale: number }} Settings
 *
 * @typedef {object} Trial
 * @property {import('./scenarios.js').Scenario} scenario
 * @property {import('./scenarios.js').Contestant} contestant
 * @property {Settings} settings
 * @property {import('../server/machine.js').Cores} cores
 * @property {(version: () => string | Promise<string>) => Promise<void>} [onVersion]
 *
 * @typedef {(trial: Trial) => Promise<Sample>} Measure
 * @typedef {(load?: Load) => Promise<Sample>} Generate  Runs the trial's load, with these changes.
 */

const WARM_UP_SECONDS = 0.5;
/** How much longer than planned the generator may take before it is ended. */
const GRACE_SECONDS = 120;

/**
 * @param {Pick<Trial, 'scenario' | 'contestant' | 'settings'>} trial
 * @returns {Load}
 */
export function loadOf({ scenario, contestant, settings: { seconds, scale } }) {
  /** @type {Load} */
  const load = { dialect: SERVERS[contestant.server].dialect, ...scenario.load, ...contestant.load };
  for (const count of ['clients', 'channels', 'subscriptions']) {
    if (count in load) load[count] = Math.ceil(Number(load[count]) * scale);
  }
  const publishes = 'rate' in load || 'outstanding' in load;
  return publishes ? { duration: seconds, warmup: WARM_UP_SECONDS, ...load } : load;
}

/**
 * Roughly how long a trial takes, with starting the server and connecting.
 * @param {Load} load
 */
export function expectedSeconds({ clients, duration = 0, warmup = 0, settle = 0 }) {
  return 0.5 + Number(clients) / 8000 + Number(duration) + Number(warmup) + Number(settle);
}

/**
 * Gives `work` a fresh server. Fails if that ends meanwhile.
 * @template Result
 * @param {Trial} trial
 * @param {(generate: Generate, server: Program) => Promise<Result>} work
 * @param {Record<string, string>} [moreEnv]
 */
export async function withServer(trial, work, moreEnv) {
  const { server: name, program = locate(name), tuning = {}, twoCores } = trial.contestant;
  /** @type {Error | undefined} */
  let death;
  const server = new Program((error) => (death = error));
  try {
    const port = await freePort();
    const { args, env } = SERVERS[name].prepare({ directory: server.directory, port, tuning });
    const cores = twoCores ? trial.cores.pair : trial.cores.server;
    await server.start([program, ...args], cores, port, { ...env, ...moreEnv });
    if (death) throw death;
    await trial.onVersion?.(() => SERVERS[name].version(program, port));

    /** @type {Generate} */
    const generate = async (changes) => {
      const load = { ...loadOf(trial), ...changes, port, pid: server.pid };
      const args = [trial.scenario.preset, '--json', '--no-progress'];
      const seconds = expectedSeconds(load) + GRACE_SECONDS;
      return { ...(await runGenerator(args, load, seconds)), two_cores: twoCores };
    };
    const result = await work(generate, server);
    if (death) throw death;
    return result;
  } catch (error) {
    throw death ?? error;
  } finally {
    await server.stop();
  }
}

/**
 * A trial that fails is a result like any other: the race goes on, and the report says so.
 * @type {Measure}
 */
export async function play(trial) {
  try {
    return await (trial.scenario.measure?.(trial) ?? withServer(trial, (generate) => generate()));
  } catch (error) {
    return { failure: /** @type {Error} */ (error).message.trim() };
  }
}
