// Counts the server's calls of malloc, calloc and realloc, with the counter that comes with glibc.
import { stripVTControlCharacters } from 'node:util';
import { loadOf, withServer } from './trial.js';

/** @typedef {import('./trial.js').Trial} Trial */

/**
 * The calls in a server's whole life.
 * @param {Trial} trial
 * @param {import('./scenarios.js').Load} load
 * @returns {Promise<import('./figures.js').Sample>}
 */
function countLifetime(trial, load) {
  return withServer(
    trial,
    async (generate, server) => {
      const sample = await generate(load);
      if (!sample.ok) throw new Error('messages were lost or spoilt');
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
 * @param {Trial} trial
 * @param {number} clients
 */
async function countSteadyState(trial, clients) {
  const short = await countLifetime(trial, { clients, duration: 0.2 });
  const long = await countLifetime(trial, { clients, duration: 0.2 + trial.settings.seconds });
  return { sample: long, perMessage: (long.calls - short.calls) / (long.published - short.published) };
}

/**
 * A publication makes some calls whoever receives it. Those that grow with the number of its
 * subscribers are the deliveries'.
 * @type {import('./trial.js').Measure}
 */
export async function countAllocations(trial) {
  const all = Number(loadOf(trial).clients);
  const tenth = Math.ceil(all / 10);
  const many = await countSteadyState(trial, all);
  const few = await countSteadyState(trial, tenth);
  return {
    ...many.sample,
    allocations_per_delivery: Math.max(0, (many.perMessage - few.perMessage) / (all - tenth)),
    allocations_per_message: many.perMessage,
  };
}
