// @ts-check
// The flags that every run takes.
import { randomInt } from 'node:crypto';

export const COMMON_FLAGS = /** @type {const} */ ({
  seed: { type: 'string' },
  rounds: { type: 'string' },
  help: { type: 'boolean', short: 'h' },
});

/**
 * @param {string} flag
 * @param {string | undefined} text
 * @param {number} least
 */
export function wholeNumber(flag, text, least) {
  if (/^\d{1,15}$/.test(text ?? '') && Number(text) >= least) return Number(text);
  throw new Error(`--${flag} is '${text}'; it must be a whole number, ${least} or more`);
}

/**
 * A seed for each round.
 * @param {{ seed?: string, rounds?: string }} flags
 */
export function* seedsOf({ seed = String(randomInt(2 ** 32)), rounds = '1' }) {
  const first = wholeNumber('seed', seed, 0);
  const count = wholeNumber('rounds', rounds, 1);
  for (let round = 0; round < count; ++round) yield first + round;
}
