// Counts the server's calls of malloc, calloc and realloc, with the counter that comes with glibc.
import { stripVTControlCharacters } from 'node:util';
import { withServer } from './trial.js';

/**
 * The calls in a server's whole life, with `duration` seconds of load.
 * @param {import('./trial.js').Trial} trial
 * @param {number} duration
 * @returns {Promise<import('./figures.js').Sample>}
 */
function countLifetime(trial, duration) {
  return withServer(
    trial,
    async (generate, server) => {
      const sample = await generate({ duration });
      await server.terminate();
      const rows = stripVTControlCharacters(server.log).matchAll(/^ *(?:m|c|re)alloc\| *(\d+)/gm);
      const calls = [...rows].reduce((sum, [, count]) => sum + Number(count), 0);
      if (calls >= sample.clients) return { ...sample, calls };
      throw new Error("libmemusage.so is missing, or the server does not use glibc's malloc");
    },
    { LD_PRELOAD: 'libmemusage.so' },
  );
}

/**
 * Starting, connecting, warming up and stopping are the same in a short life and a long one, so
 * the difference is the steady state's.
 * @type {import('./trial.js').Measure}
 */
export async function countAllocations(trial) {
  const short = await countLifetime(trial, 0.5);
  if (!short.ok) return short;
  const long = await countLifetime(trial, 0.5 + trial.settings.seconds);
  const callsPer = (/** @type {string} */ key) =>
    (long.calls - short.calls) / (long[key] - short[key]);
  return {
    ...long,
    allocations_per_delivery: callsPer('deliveries'),
    allocations_per_message: callsPer('published'),
  };
}
