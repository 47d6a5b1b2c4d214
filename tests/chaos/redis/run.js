// @ts-check
// Breaks a cluster of three nodes under load, and checks what its clients saw. See docs/testing.md.
//
// Each node has the default timeouts, and takes 50 publications a second. The clients are:
// - Twelve on the JavaScript SDK that subscribe with recovery to four channels, and six more that
//   subscribe to two channels without history.
// - Twelve on the `eventsource` package that resume on any node. Four read one channel in the plain
//   form, four read all four, and four use the protocol form. One of each kind also breaks its own
//   connection at a random byte.
// - About 15 new users a second, each disconnected or unsubscribed through any node's API.
//
// One channel of each kind gets no publications once a fault has ended, so a loss must be noticed
// with nothing after it. Each fault is judged before the next begins, by the checkers in the parent
// folder. Being told of a loss excuses only what was sent before that, and nothing excuses a
// repeat.
//
// The report has a row for each fault. Its times depend on the machine's load. The columns are:
// - acknowledged, failed: publications whose call succeeded, and did not. A broadcast counts once
//   for each channel.
// - delivered: publications that reached a client on the SDK, live or recovered.
// - recovered, told: resubscriptions whose recovery succeeded, and failed.
// - plain told: subscriptions without history that were interrupted.
// - resumed, gaps: EventSource clients' reconnects, once for each channel, and their `gap` events.
// - orders: those that succeeded, and all that were given.
// - 503 after: the time from the fault's start until /ready showed it.
// - healed in: the time from its end until all nodes delivered and were ready.
import { setTimeout as sleep } from 'node:timers/promises';
import { Dice, Scope, allSettledOrThrow } from '../../support/js/index.js';
import { saveEvidence } from '../evidence.js';
import { Node } from '../nodes.js';
import { Traffic } from '../traffic.js';
import { FAULTS } from './faults.js';
import { Orders } from './orders.js';
import { healthy } from './stages/healthy.js';
import { Trial } from './trial.js';

export const summary = 'Three nodes and their Redis, under each fault in turn';

export const USAGE = `Usage: ./dev chaos redis [FLAG...]

  --seed N        Chooses the faults' order, victims and timing (a new one each run)
  --rounds N      Times that each fault is played, on new servers each time (1)
  --faults A,B    Which to play; one that is named twice is played twice (all)

${Object.entries(FAULTS).map(([name, { summary }]) => `  ${name.padEnd(16)}${summary}`).join('\n')}

GYRE_BIN and GYRE_REDIS_SERVER name ready programs. The status is 1 if a check failed.`;

export const FLAGS = /** @type {const} */ ({ faults: { type: 'string' } });

/** How many stages are played at the same time, each on servers of its own. */
const LANES = 2;

const COLUMNS = [
  'acknowledged', 'failed', 'delivered', 'recovered', 'told', 'plain told', 'resumed', 'gaps',
  ' orders', '503 after', 'healed in',
];

/**
 * @param {string} fault
 * @param {(string | number)[]} cells
 * @param {string} result
 */
function printRow(fault, cells, result) {
  const aligned = cells.map((cell, i) => String(cell).padStart(COLUMNS[i].length));
  console.log([fault.padEnd(12), ...aligned, result].join('  ').trimEnd());
}

/**
 * @param {string} fault
 * @param {Trial} trial
 * @param {string} result
 */
function printTrial(fault, trial, result) {
  const { acknowledged, failed, delivered, recovered, told, plainTold, orders } = trial.counts();
  const { resumed, gaps } = trial.streamCounts();
  const times = [trial.noticeMs, trial.healMs].map((ms) =>
    ms === undefined ? '-' : `${(ms / 1000).toFixed(1)} s`);
  const counts = [acknowledged, failed, delivered, recovered, told, plainTold, resumed, gaps, orders];
  printRow(fault, [...counts, ...times], result);
}

/**
 * Plays faults that share a stage on the same servers, up to the first that fails. Tells whether
 * all passed.
 * @param {Scope} scope
 * @param {string[]} faults
 * @param {string} seed
 */
async function play(scope, faults, seed) {
  const { engines, strikes } = await FAULTS[faults[0]].stage(scope);
  // How often the traffic's dice are thrown depends on timing, so the faults have their own.
  const dice = new Dice(seed);
  const nodes = [];
  for (const [i, engine] of engines.entries()) {
    nodes.push(await Node.start(scope, `node${i + 1}`, engine));
    // Nodes that start together would also notice everything together.
    await sleep(dice.between(0, 600));
  }
  const traffic = new Traffic(nodes, new Dice(`${seed} traffic`));
  traffic.addPlainClients();
  for (const node of nodes) traffic.addStreamClients(node);
  traffic.addStreamClients(nodes[0], { lossy: true });
  const orders = new Orders(nodes, traffic, new Dice(`${seed} orders`));
  /** @type {import('./trial.js').Setup} */
  const setup = { nodes, traffic, orders, dice, periods: [] };
  try {
    for (const fault of dice.shuffled(faults)) {
      const trial = new Trial(setup);
      try {
        await trial.run(strikes[fault], FAULTS[fault]);
        printTrial(fault, trial, 'ok');
      } catch (error) {
        printTrial(fault, trial, 'FAILED');
        console.log(/** @type {Error} */ (error).message);
        const directory = saveEvidence(nodes, traffic, { orders: orders.record() });
        console.log(`The logs and the record are in ${directory}`);
        return false;
      }
    }
    return true;
  } finally {
    orders.pause();
    traffic.stop();
  }
}

/**
 * Plays each fault once, and tells whether all passed.
 * @param {number} seed
 * @param {{ faults?: string }} flags
 */
export async function playRound(seed, flags) {
  const faults = faultsNamed(flags.faults);
  console.log(`\nSeed ${seed}`);
  printRow('fault', COLUMNS, '');
  let allPassed = true;

  /** @param {import('./faults.js').Fault['stage'][]} queue Lanes may share it. */
  async function playLane(queue) {
    for (let stage = queue.shift(); stage; stage = queue.shift()) {
      const own = faults.filter((fault) => FAULTS[fault].stage === stage);
      // Ending the scope stops the nodes, and throws unless they exit cleanly.
      if (await Scope.run((scope) => play(scope, own, `${seed} ${stage.name}`))) continue;
      console.log(`To play it again: ./dev chaos redis --seed ${seed} --faults ${own.join(',')}`);
      allPassed = false;
    }
  }

  const stages = [...new Set(faults.map((fault) => FAULTS[fault].stage))];
  // Large publications keep both this process and the nodes busy. The other stages mostly wait.
  await playLane(stages.filter((stage) => stage === healthy));
  const others = stages.filter((stage) => stage !== healthy);
  const lanes = Array.from({ length: LANES }, () => playLane(others));
  // If one lane throws, the other still stops its servers and removes their files.
  await allSettledOrThrow(lanes);
  return allPassed;
}

/** @param {string | undefined} text */
function faultsNamed(text) {
  const names = text?.split(',') ?? Object.keys(FAULTS);
  const unknown = names.find((name) => !Object.hasOwn(FAULTS, name));
  if (unknown === undefined) return names;
  throw new Error(`no fault '${unknown}'; choose from: ${Object.keys(FAULTS).join(' ')}`);
}
