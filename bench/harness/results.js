// The raw results, from which the report and the chart are made.
import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { describeMachine } from './machine.js';
import { loadOf } from './runner.js';
import { fingerprint, locate } from './servers.js';

/**
 * @typedef {import('../scenarios/index.js').Scenario} Scenario
 * @typedef {Record<string, import('../scenarios/figures.js').Sample>} Round  By contender's name.
 *
 * @typedef {object} Result  One scenario's rounds.
 * @property {string} date
 * @property {ReturnType<typeof conditionsOf>} conditions
 * @property {Record<string, string>} versions  By contender's name.
 * @property {Round[]} rounds
 *
 * @typedef {Record<string, Result>} Results  By scenario's name.
 * @typedef {{ name: string, scenario: Scenario, result: Result }} Entry
 * @typedef {Pick<import('./runner.js').Run, 'settings' | 'cores'>} Environment
 */

const FORMAT = 2;
const FILE = 'results.json';

/**
 * Rounds belong together only if all of this is the same.
 * @param {Scenario} scenario
 * @param {Environment} environment
 */
function conditionsOf(scenario, { settings, cores }) {
  const { contenders } = scenario;
  return {
    machine: describeMachine(),
    // A server on two threads has to share a core with the generator.
    sharedCores: cores.pair.split(',').includes(cores.load),
    settings,
    contenders: contenders.map(({ name, server, noRatio = false }) => ({ name, server, noRatio })),
    builds: contenders.map(({ server, program = locate(server) }) => fingerprint(program)),
    generator: fingerprint(locate('generator')),
    loads: contenders.map((contender) => loadOf({ scenario, contender, settings })),
    setups: JSON.stringify([scenario.setup, contenders]),
  };
}

/**
 * A result without rounds, or else `earlier`, which must come from the same conditions.
 * @param {Scenario} scenario
 * @param {Environment} environment
 * @param {Result} [earlier]
 * @returns {Result}
 */
export function startResult(scenario, environment, earlier) {
  const conditions = conditionsOf(scenario, environment);
  if (!earlier) {
    return { date: new Date().toISOString().slice(0, 10), conditions, versions: {}, rounds: [] };
  }
  const before = new Map(Object.entries(earlier.conditions));
  const changed = Object.entries(conditions)
    .filter(([key, value]) => !isDeepStrictEqual(value, before.get(key)))
    .map(([key]) => key);
  if (changed.length === 0) return earlier;
  throw new Error(`cannot resume "${scenario.title}": it was run with other ${changed.join(' and ')}`);
}

/**
 * @param {string} directory
 * @returns {Results}
 */
export function loadResults(directory) {
  const file = path.join(directory, FILE);
  if (!existsSync(file)) return {};
  try {
    const { format, scenarios } = JSON.parse(readFileSync(file, 'utf8'));
    if (format !== FORMAT || !scenarios) throw new Error(`its format is not ${FORMAT}`);
    return scenarios;
  } catch (error) {
    const { message } = /** @type {Error} */ (error);
    throw new Error(`cannot read ${file}: ${message}; move it away, or choose another --out`);
  }
}

/**
 * An interruption leaves the file as it was.
 * @param {string} directory
 * @param {Results} scenarios
 */
export function saveResults(directory, scenarios) {
  const file = path.join(directory, FILE);
  writeFileSync(`${file}.partial`, `${JSON.stringify({ format: FORMAT, scenarios })}\n`);
  renameSync(`${file}.partial`, file);
}
