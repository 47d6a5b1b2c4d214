// Runs scenarios. A round has one run for each contender, and a run is a fresh server on one core
// with gyre-bench on another.
//
// - Every other round runs in reverse order. A ratio is the median of the rounds' own ratios.
// - A load lasts 2 or 3 s after a warm-up. NATS is published to over one WebSocket and answers
//   nothing, while the others answer an HTTP request for each message. In `rooms`, NATS and Nchan
//   do not answer the sender.
// - TLS is version 1.3 with a P-256 certificate. Clients prefer X25519 and AES-128-GCM, as browsers
//   do.
// - Pings come every 3 s, to clients that connected evenly over 6 s. Nchan's are WebSocket frames,
//   and the floor pings all clients at once.
// - CPU is the user and system time of all the server's threads. On loopback that includes the
//   kernel's receive path for the client. Memory is the growth of resident memory.
// - Latency runs from when a message was due to be sent until a client has read it.
// - For a stall, the server is stopped while the crowd sends, so it finds all of that input ahead
//   of the probe's, which asks every 2 ms.
// - Every run checks for loss, duplicates, damage, and order within each publisher. The harness
//   exits with status 1 if a run fails or Gyre loses a message.
import { execFile } from 'node:child_process';
import { API_KEY, SERVERS, TOKEN_SECRET, locate, withServer } from './servers.js';
import { WARNINGS } from './statistics.js';

/**
 * @typedef {import('../scenarios/index.js').Load} Load
 * @typedef {import('../scenarios/figures.js').Sample} Sample
 * @typedef {{ seconds: number, scale: number }} Settings
 *
 * @typedef {object} Run
 * @property {import('../scenarios/index.js').Scenario} scenario
 * @property {import('../scenarios/index.js').Contender} contender
 * @property {Settings} settings
 * @property {import('./machine.js').Cores} cores
 * @property {Record<string, string>} [versions]  The server's version is added to these.
 *
 * @typedef {object} Testbed  What a scenario's `measure` is given, once the server listens.
 * @property {import('./servers.js').RunningServer} server
 * @property {(changes?: Load) => Promise<Sample>} generate  Runs the load, with these changes.
 *
 * @typedef {(work: (testbed: Testbed) => Promise<Sample>) => Promise<Sample>} WithTestbed
 * @typedef {import('./results.js').Entry & { rounds: number }} Plan  `rounds` includes saved ones.
 */

const WARM_UP_SECONDS = 0.5;
/** gyre-bench is killed if it takes this much longer than its timed phases. */
const GRACE_SECONDS = 600;

/**
 * The flags of gyre-bench that describe the load, at the size that was asked for.
 * @param {Pick<Run, 'scenario' | 'contender' | 'settings'>} run
 * @returns {Load}
 */
export function loadOf({ scenario, contender, settings: { seconds, scale } }) {
  const load = { ...scenario.load, ...contender.load };
  if (scenario.command?.startsWith('crowd ')) return { ...load, scale: Number(load.scale ?? 1) * scale };

  for (const count of ['clients', 'channels', 'subscriptions']) {
    if (count in load) load[count] = Math.ceil(Number(load[count]) * scale);
  }
  const publishes = 'rate' in load || 'outstanding' in load;
  const timing = publishes && { duration: seconds, warmup: WARM_UP_SECONDS };
  const { dialect } = SERVERS[contender.server];
  return { dialect, json: true, 'no-progress': true, ...timing, ...load };
}

/**
 * Runs gyre-bench on this process's core, and returns the JSON that it prints.
 * @param {string} command
 * @param {Load} flags
 * @returns {Promise<Sample>}
 */
function runGenerator(command, flags) {
  const args = command.split(' ');
  for (const [flag, value] of Object.entries(flags)) args.push(`--${flag}=${value}`);
  const { warmup = 0, duration = 0, settle = 0 } = flags;
  const options = {
    env: { GYRE_BENCH_API_KEY: API_KEY, GYRE_BENCH_TOKEN_SECRET: TOKEN_SECRET },
    timeout: 1000 * Math.ceil(Number(warmup) + Number(duration) + Number(settle) + GRACE_SECONDS),
    killSignal: /** @type {const} */ ('SIGKILL'),
  };
  return new Promise((resolve, reject) => {
    const child = execFile(locate('generator'), args, options, (error, stdout, stderr) => {
      process.off('exit', kill);
      // A load that lost messages fails too, but it has a result.
      if (stdout.startsWith('{')) resolve(JSON.parse(stdout));
      else reject(new Error(stderr.trim() || `gyre-bench ended with ${error?.signal ?? error?.code}`));
    });
    const kill = () => child.kill('SIGKILL');
    process.once('exit', kill);
  });
}

/**
 * Starts the run's server, and lets `work` put load on it.
 * @param {Run} run
 * @param {Parameters<WithTestbed>[0]} work
 */
function withTestbed(run, work) {
  const { scenario, contender, cores, versions } = run;
  return withServer({ ...scenario.setup, ...contender }, cores, async (server) => {
    if (versions) versions[contender.name] ??= await server.version();
    /** @type {Testbed['generate']} */
    const generate = (changes) =>
      runGenerator(contender.command ?? scenario.command ?? '', { ...loadOf(run), ...server.flags, ...changes });
    return work({ server, generate });
  });
}

/**
 * @param {Run['scenario']} scenario
 * @returns {import('../scenarios/index.js').Measure}
 */
export const measureOf = ({ measure }) => measure ?? ((start) => start(({ generate }) => generate()));

/**
 * A run that fails gives a sample with `failure`. The other runs go on, and the report shows it.
 * @param {Run} run
 * @returns {Promise<Sample>}
 */
export async function runOnce(run) {
  try {
    return await measureOf(run.scenario)((work) => withTestbed(run, work), loadOf(run), run);
  } catch (error) {
    return { failure: /** @type {Error} */ (error).message.trim() };
  }
}

/**
 * The contenders of each round that is left. Every other round is in reverse, so that a drift in
 * the machine's speed favours nobody.
 * @param {Plan} plan
 */
export function roundsLeft({ scenario: { contenders }, result, rounds }) {
  return Array.from({ length: rounds }, (_, round) =>
    round % 2 === 0 ? contenders : [...contenders].reverse(),
  ).slice(result.rounds.length);
}

/**
 * @param {Run['scenario']} scenario
 * @param {Sample} sample
 */
function summarise({ figures: [figure] }, sample) {
  if (sample.failure) return `failed: ${sample.failure}`;
  const warnings = WARNINGS.filter(({ applies }) => applies(sample)).map(({ text }) => text);
  return [figure.show(figure.of(sample) ?? NaN), ...warnings].join(', ');
}

/**
 * Adds the missing rounds to each plan's result, and prints a line of progress for each run.
 * @param {Plan[]} plans
 * @param {Pick<Run, 'settings' | 'cores'>} conditions
 * @param {(plan: Plan) => void} [onRound]
 */
export async function runRounds(plans, conditions, onRound) {
  const total = plans.flatMap(roundsLeft).flat().length;
  let done = 0;
  for (const plan of plans) {
    const { name, scenario, result } = plan;
    for (const contenders of roundsLeft(plan)) {
      /** @type {import('./results.js').Round} */
      const round = {};
      for (const contender of contenders) {
        const sample = await runOnce({ scenario, contender, ...conditions, versions: result.versions });
        round[contender.name] = sample;
        const where = `[${++done}/${total}] ${name}, round ${result.rounds.length + 1} of ${plan.rounds}`;
        console.error(`${where}: ${contender.name}: ${summarise(scenario, sample)}`);
      }
      result.rounds.push(round);
      onRound?.(plan);
    }
  }
}
