// @ts-check
// Chooses among the chaos runs. See docs/testing.md.
import { parseArgs } from 'node:util';
import * as events from './events/run.js';
import { COMMON_FLAGS, seedsOf } from './flags.js';
import * as maps from './maps/run.js';
import * as outbox from './outbox/run.js';
import * as redis from './redis/run.js';
import * as sqlite from './sqlite/run.js';

/**
 * @typedef {object} Run
 * @property {string} summary
 * @property {string} USAGE
 * @property {import('node:util').ParseArgsConfig['options']} [FLAGS] Those besides COMMON_FLAGS.
 * @property {(seed: number, flags: any) => Promise<boolean>} playRound Prints its own report, tells
 *   whether all passed, and throws if it could not be played.
 */

/** @type {Record<string, Run>} */
const RUNS = { redis, maps, sqlite, events, outbox };

const USAGE = `Usage: ./dev chaos [RUN] [FLAG...]

${Object.entries(RUNS).map(([name, { summary }]) => `  ${name.padEnd(16)}${summary}`).join('\n')}

  --seed N        Chooses the faults and their timing (a new one each time)
  --rounds N      Times that each run is played, with the next seed each time (1)

With no run, all are played. A run may have flags of its own: add --help after its name.
GYRE_BIN names a ready server. The status is 1 if a check failed.`;

/**
 * @param {Run} run
 * @param {string[]} args
 */
async function playRounds(run, args) {
  const { values } = parseArgs({ args, options: { ...COMMON_FLAGS, ...run.FLAGS } });
  if (values.help) {
    console.log(run.USAGE);
    return true;
  }
  let allPassed = true;
  for (const seed of seedsOf(values)) if (!(await run.playRound(seed, values))) allPassed = false;
  return allPassed;
}

/** @param {string[]} args */
async function playAll(args) {
  if (args.includes('--help') || args.includes('-h')) {
    console.log(USAGE);
    return true;
  }
  const flags = args.filter((arg) => arg.startsWith('--')).map((arg) => arg.slice(2).split('=')[0]);
  const own = flags.find((flag) => !Object.hasOwn(COMMON_FLAGS, flag));
  if (own !== undefined) throw new Error(`--${own} is not a flag of every run; name a run first`);

  let allPassed = true;
  for (const [name, run] of Object.entries(RUNS)) {
    console.log(`\n${name}: ${run.summary}`);
    if (!(await playRounds(run, args))) allPassed = false;
  }
  return allPassed;
}

/** @param {string[]} args */
async function play(args) {
  const [name, ...flags] = args;
  if (name === undefined || name.startsWith('-')) return playAll(args);
  if (Object.hasOwn(RUNS, name)) return playRounds(RUNS[name], flags);
  throw new Error(`no run '${name}'; choose from: ${Object.keys(RUNS).join(' ')}`);
}

try {
  if (!(await play(process.argv.slice(2)))) process.exitCode = 1;
} catch (error) {
  console.error(`chaos: ${/** @type {Error} */ (error).message}`);
  process.exit(1);
}
