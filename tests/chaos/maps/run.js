// @ts-check
// Breaks three nodes and their Redis while clients mirror maps. See docs/testing.md.
//
// Each node takes 50 writes and removals a second, over two maps of each mode and four whose keys
// expire within a second. On each node, a JSON and a Protobuf client of the JavaScript SDK mirror
// all ten. The faults are those of the `redis` run.
//
// The report has a row for each fault: the writes that were sent and those that were acknowledged,
// the changes that reached a mirror, and how often a mirror was loaded from the state.
import { Dice, Scope, allSettledOrThrow, saveFiles } from '../../support/js/index.js';
import { Node } from '../nodes.js';
import { FAULTS as REDIS_FAULTS } from '../redis/faults.js';
import { healthy } from '../redis/stages/healthy.js';
import { single } from '../redis/stages/single.js';
import { CHANNEL_OPTIONS, MapTraffic } from './traffic.js';
import { MapTrial } from './trial.js';

/**
 * @typedef {Omit<import('../redis/faults.js').Fault, 'stage'> & { stage: typeof single }} Fault
 */

/** The faults of `healthy` are loads of publications. Only those need that run's traffic. */
const FAULTS = /** @type {Record<string, Fault>} */ ({
  ...Object.fromEntries(Object.entries(REDIS_FAULTS).filter(([, { stage }]) => stage !== healthy)),
  'flush-redis': { stage: single, summary: 'Someone calls FLUSHALL', losesHistory: true },
});
const DEFAULT_FAULTS = 'kill-node,cut-link,flush-redis,kill-master';

export const summary = 'Clients mirror maps of each mode, while nodes and Redis fail';

export const USAGE = `Usage: ./dev chaos maps [FLAG...]

  --seed N        Chooses the faults' order, victims and timing (a new one each run)
  --rounds N      Times that each fault is played, on new servers each time (1)
  --faults A,B    Which to play, or all (${DEFAULT_FAULTS})

${Object.entries(FAULTS).map(([name, { summary }]) => `  ${name.padEnd(16)}${summary}`).join('\n')}`;

export const FLAGS = /** @type {const} */ ({ faults: { type: 'string' } });

/** How many stages are played at the same time, each on servers of its own. */
const LANES = 2;
const COLUMNS = ['writes', 'acknowledged', 'changes', 'loads'];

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
 * @param {Node[]} nodes
 * @param {MapTraffic} traffic
 */
function saveEvidence(nodes, { writes, mirrors }) {
  const logs = Object.fromEntries(nodes.map(({ name, log }) => [`${name}.log`, log]));
  const seen = mirrors.map(({ channel, name, events }) => ({ channel, name, events }));
  return saveFiles('gyre-chaos-', { ...logs, 'record.json': JSON.stringify({ writes, seen }) });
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
  const nodes = [];
  for (const [i, engine] of engines.entries()) {
    nodes.push(await Node.start(scope, `node${i + 1}`, engine, { channel: CHANNEL_OPTIONS }));
  }
  // How often the traffic's dice are thrown depends on timing, so the faults have their own.
  const dice = new Dice(seed);
  const traffic = new MapTraffic(nodes, new Dice(`${seed} traffic`));
  try {
    for (const fault of dice.shuffled(faults)) {
      const trial = new MapTrial(nodes, dice, traffic);
      const error = await trial.run(strikes[fault], FAULTS[fault].losesHistory ?? false)
        .catch((/** @type {Error} */ thrown) => thrown);
      printRow(fault, Object.values(trial.counts()), error ? 'FAILED' : 'ok');
      if (!error) continue;
      console.log(`${error.message}\nThe logs and the record are in ${saveEvidence(nodes, traffic)}`);
      return false;
    }
    return true;
  } finally {
    traffic.stop();
  }
}

/**
 * Plays each fault once, and tells whether all passed.
 * @param {number} seed
 * @param {{ faults?: string }} flags
 */
export async function playRound(seed, { faults: list = DEFAULT_FAULTS }) {
  const faults = list === 'all' ? Object.keys(FAULTS) : list.split(',');
  const unknown = faults.find((name) => !Object.hasOwn(FAULTS, name));
  if (unknown !== undefined) {
    throw new Error(`no fault '${unknown}'; choose from: all ${Object.keys(FAULTS).join(' ')}`);
  }
  console.log(`\nSeed ${seed}`);
  printRow('fault', COLUMNS, '');

  let allPassed = true;
  const stages = [...new Set(faults.map((fault) => FAULTS[fault].stage))];
  async function playLane() {
    for (let stage = stages.shift(); stage; stage = stages.shift()) {
      const own = faults.filter((fault) => FAULTS[fault].stage === stage);
      if (await Scope.run((scope) => play(scope, own, `${seed} ${stage.name}`))) continue;
      console.log(`To play it again: ./dev chaos maps --seed ${seed} --faults ${own.join(',')}`);
      allPassed = false;
    }
  }
  await allSettledOrThrow(Array.from({ length: LANES }, playLane));
  return allPassed;
}
