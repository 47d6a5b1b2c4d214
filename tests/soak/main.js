// @ts-check
// Keeps one server under mixed load for a long time. See docs/testing.md.
import { randomInt } from 'node:crypto';
import { parseArgs } from 'node:util';
import { wholeNumber } from '../chaos/flags.js';
import { soak } from './soak.js';

const USAGE = `Usage: ./dev soak [--sanitize address|thread] [FLAG...]

  --minutes N     How long the load lasts, once each kind of it has happened (30)
  --seed N        Chooses what the clients and the backend do (a new one each time)
  --scale N       Multiplies the number of readers and the rate of all else (1)
  --tls           Put TLS on the clients' port, not on the API's
  --skip-memory   Do not require flat memory: for a sanitizer, or a short run

GYRE_BIN names a ready server. The status is 1 if a check failed.`;

const FLAGS = /** @type {const} */ ({
  minutes: { type: 'string' },
  seed: { type: 'string' },
  scale: { type: 'string' },
  tls: { type: 'boolean' },
  'skip-memory': { type: 'boolean' },
  help: { type: 'boolean', short: 'h' },
});

/**
 * @param {string} flag
 * @param {string} text
 * @param {number} least
 * @param {number} most
 */
function numberIn(flag, text, least, most) {
  if (Number(text) >= least && Number(text) <= most) return Number(text);
  throw new Error(`--${flag} is '${text}'; it must be a number from ${least} to ${most}`);
}

async function main() {
  const { values } = parseArgs({ options: FLAGS });
  if (values.help) {
    console.log(USAGE);
    return true;
  }
  return soak({
    minutes: numberIn('minutes', values.minutes ?? '30', 0.01, 720),
    seed: wholeNumber('seed', values.seed ?? String(randomInt(2 ** 32)), 0),
    scale: numberIn('scale', values.scale ?? '1', 0.05, 10),
    tls: values.tls ?? false,
    skipMemory: values['skip-memory'] ?? false,
  });
}

try {
  if (!(await main())) process.exit(1);
} catch (error) {
  console.error(`soak: ${/** @type {Error} */ (error).message}`);
  process.exit(1);
}
