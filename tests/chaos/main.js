// @ts-check
// Breaks a cluster of three nodes under load, and checks what its clients saw. See docs/chaos.md.
import { randomInt } from 'node:crypto';
import { mkdtempSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { Dice } from './dice.js';
import { FAULTS } from './faults.js';
import { Node } from './nodes.js';
import { Scope } from './scope.js';
import { CHANNELS, Traffic } from './traffic.js';
import { Trial } from './trial.js';

const USAGE = `Usage: ./dev chaos [FLAG...]

  --seed N        Chooses the faults' order, victims and timing (a new one each run)
  --rounds N      Times that each fault is played, on new servers each time (1)
  --faults A,B    Which to play; one that is named twice is played twice (all)

${Object.entries(FAULTS).map(([name, { summary }]) => `  ${name.padEnd(16)}${summary}`).join('\n')}

GYRE_BIN and GYRE_REDIS_SERVER name ready programs. The status is 1 if a check failed.`;

const COLUMNS = [
  'acknowledged', 'failed', 'delivered', 'recovered', 'told', '503 after', 'healed in',
];

/**
 * @param {string} fault
 * @param {(string | number)[]} cells
 * @param {string} verdict
 */
function printRow(fault, cells, verdict) {
  const aligned = cells.map((cell, i) => String(cell).padStart(COLUMNS[i].length));
  console.log([fault.padEnd(12), ...aligned, verdict].join('  ').trimEnd());
}

/**
 * @param {string} fault
 * @param {Trial} trial
 * @param {string} verdict
 */
function printTrial(fault, trial, verdict) {
  const { acknowledged, failed, delivered, recovered, told } = trial.counts();
  const times = [trial.noticeMs, trial.healMs].map((ms) =>
    ms === undefined ? '-' : `${(ms / 1000).toFixed(1)} s`);
  printRow(fault, [acknowledged, failed, delivered, recovered, told, ...times], verdict);
}

/**
 * Saves the nodes' logs and each channel's record, and returns the directory.
 * @param {Node[]} nodes
 * @param {Traffic} traffic
 */
function saveEvidence(nodes, traffic) {
  const directory = mkdtempSync(path.join(tmpdir(), 'gyre-chaos-'));
  for (const { name, log } of nodes) writeFileSync(path.join(directory, `${name}.log`), log);
  for (const channel of CHANNELS) {
    const record = JSON.stringify(traffic.recordOf(channel), (_, value) =>
      value instanceof Node ? value.name : value);
    writeFileSync(path.join(directory, `${channel}.json`), record);
  }
  return directory;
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
  try {
    for (const fault of dice.shuffled(faults)) {
      const trial = new Trial(nodes, traffic, dice);
      try {
        await trial.run(strikes[fault], FAULTS[fault].losesHistory ?? false);
        printTrial(fault, trial, 'ok');
      } catch (error) {
        printTrial(fault, trial, 'FAILED');
        console.log(/** @type {Error} */ (error).message);
        console.log(`The logs and the record are in ${saveEvidence(nodes, traffic)}`);
        return false;
      }
    }
    return true;
  } finally {
    traffic.stop();
  }
}

/**
 * @param {string} flag
 * @param {string | undefined} text
 * @param {number} least
 */
function wholeNumber(flag, text, least) {
  if (/^\d{1,15}$/.test(text ?? '') && Number(text) >= least) return Number(text);
  throw new Error(`--${flag} is '${text}'; it must be a whole number, ${least} or more`);
}

/** @param {string | undefined} text */
function faultsNamed(text) {
  const names = text?.split(',') ?? Object.keys(FAULTS);
  const unknown = names.find((name) => !Object.hasOwn(FAULTS, name));
  if (unknown === undefined) return names;
  throw new Error(`no fault '${unknown}'; choose from: ${Object.keys(FAULTS).join(' ')}`);
}

async function main() {
  const { values } = parseArgs({
    options: {
      seed: { type: 'string', default: String(randomInt(2 ** 32)) },
      rounds: { type: 'string', default: '1' },
      faults: { type: 'string' },
      help: { type: 'boolean', short: 'h' },
    },
  });
  if (values.help) return console.log(USAGE);
  const firstSeed = wholeNumber('seed', values.seed, 0);
  const rounds = wholeNumber('rounds', values.rounds, 1);
  const faults = faultsNamed(values.faults);

  for (let seed = firstSeed; seed < firstSeed + rounds; ++seed) {
    console.log(`\nSeed ${seed}`);
    printRow('fault', COLUMNS, '');
    for (const stage of new Set(faults.map((fault) => FAULTS[fault].stage))) {
      const own = faults.filter((fault) => FAULTS[fault].stage === stage);
      const scope = new Scope();
      // Ending the scope stops the nodes, and throws unless they exit cleanly.
      const passed = await play(scope, own, `${seed} ${stage.name}`).finally(() => scope.end());
      if (passed) continue;
      console.log(`To play it again: ./dev chaos --seed ${seed} --faults ${own.join(',')}`);
      process.exitCode = 1;
    }
  }
}

await main().catch((error) => {
  console.error(`chaos: ${error.message}`);
  process.exit(1);
});
