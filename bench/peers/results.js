// The raw results, from which the table and the chart are made.
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import os from 'node:os';
import path from 'node:path';

/**
 * @typedef {Record<string, import('./figures.js').Sample>} Round  By the contestants' names.
 *
 * @typedef {object} Conditions  Rounds belong together only if these are the same.
 * @property {string} machine
 * @property {boolean} sharedCores  A server on two threads had to share one with the generator.
 * @property {import('./trial.js').Settings} settings
 * @property {Pick<import('./scenarios.js').Contestant, 'name' | 'server' | 'aside'>[]} contestants
 * @property {string[]} builds  The fingerprints of the contestants' programs.
 * @property {string} generator  Its fingerprint.
 * @property {object[]} loads  Each contestant's, with its tuning.
 *
 * @typedef {object} Heat  One scenario's rounds.
 * @property {string} date
 * @property {Conditions} conditions
 * @property {Record<string, string>} versions  By the contestants' names.
 * @property {Round[]} rounds
 *
 * @typedef {Record<string, Heat>} Results  By the scenarios' names.
 */

const FORMAT = 1;
const FILE = 'results.json';

export function describeMachine() {
  const release = existsSync('/etc/os-release') ? readFileSync('/etc/os-release', 'utf8') : '';
  const processor = readFileSync('/proc/cpuinfo', 'utf8');
  const generation = /^cpu family\s*: (\d+)\nmodel\s*: (\d+)/m.exec(processor);
  const cpus = os.cpus();
  return [
    `${cpus.length} cores of ${cpus[0].model.trim()}` +
      (generation ? ` (family ${generation[1]}, model ${generation[2]})` : ''),
    /\bhypervisor\b/.test(processor) && 'virtualised',
    `${Math.round(os.totalmem() / 2 ** 30)} GiB`,
    /^PRETTY_NAME="(.*)"/m.exec(release)?.[1],
    `Linux ${/^[\d.]+/.exec(os.release())?.[0]}`,
  ]
    .filter(Boolean)
    .join(', ');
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
  mkdirSync(directory, { recursive: true });
  writeFileSync(`${file}.partial`, `${JSON.stringify({ format: FORMAT, scenarios })}\n`);
  renameSync(`${file}.partial`, file);
}
