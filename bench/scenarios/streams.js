// What the ids of uni_sse's events cost, and what a long replay from history costs.
//
// Channels with `force_positioning` keep the same history and offsets as those with
// `force_recovery`, but their events have no id. Both are read with `cf_connect`.
//
// In a catch-up, WebSocket clients subscribe with `recover` from offset 0. Plain streams are opened
// with `from=start`, so their figures include setting up each client. One more publication is made
// as the replay begins, and every client must get all of them once and in order, with that one
// last. Redis shares the generator's core, and its CPU includes storing the history.
import { readFileSync } from 'node:fs';
import { BURST, GYRE, QUIET, crowd, history } from './common.js';
import {
  BUSY, CPU, ELAPSED, GROWTH, IN_MS, MICROSECONDS, PEAK, PER_READ, STALL, field, inUnits,
} from './figures.js';

/**
 * @typedef {import('./index.js').Load} Load
 * @typedef {import('./index.js').Scenario} Scenario
 */

const UNI_SSE = { 'uni_sse.enabled': true };
const PACED_STREAMS = { clients: 5000, channels: 1, rate: 8 };
/** `--scale` multiplies these too. */
const IN_EIGHT = { channels: 8, subscriptions: 8 };

/** @param {object} options */
const streaming = (options) => ({
  ...QUIET,
  ...UNI_SSE,
  'channel.without_namespace': { allow_subscribe_for_client: true, ...history(100), ...options },
});

/**
 * @param {string} title
 * @param {string} command
 * @param {Load} load
 * @returns {Scenario}
 */
const withIds = (title, command, load) => ({
  title,
  command,
  load: { ...load, transport: 'uni_sse' },
  setup: { config: streaming({}) },
  contenders: [
    { ...GYRE, name: 'With ids' },
    { ...GYRE, name: 'Without', config: streaming({ force_recovery: false, force_positioning: true }) },
    { ...GYRE, name: 'Plain form, with ids', load: { transport: 'plain_sse' } },
  ],
  figures: [CPU, field('bytes_per_delivery', 'Bytes per delivery', inUnits('B', 1)), PER_READ, BUSY],
  note: 'Without ids, the channels have the same history and offsets, but are not recoverable.',
});

/**
 * The CPU of a process's main thread so far, in nanoseconds.
 * @param {string} pid
 */
const cpuOf = (pid) => parseInt(readFileSync(`/proc/${pid}/schedstat`, 'utf8'), 10);

/**
 * @param {string} title
 * @param {string} name  The crowd's.
 * @returns {Scenario}
 */
const replaying = (title, name) => ({
  title,
  ...crowd(name, { namespace: history(10000), config: UNI_SSE, load: { timeout: 300 } }),
  contenders: [2000, 500, 8000].map((publications) => ({
    ...GYRE,
    name: `${publications.toLocaleString('en-US')} publications`,
    load: { publications },
  })),
  figures: [
    GROWTH,
    PEAK,
    ELAPSED,
    { label: 'CPU per publication', of: (sample) => (1e6 * sample.cpu_ms) / sample.replayed, show: MICROSECONDS },
    STALL,
    // A stall is the node's CPU, so it leaves out the time that the probe waits for Redis.
    field('longest_wait_ms', 'Longest wait', IN_MS),
  ],
});

/**
 * A crowd measures one process, which is the node. Redis's CPU is read around the whole run.
 * @param {Scenario} scenario
 * @returns {Scenario}
 */
const fromRedis = (scenario) => ({
  ...scenario,
  title: 'The same from Redis',
  setup: { ...scenario.setup, redis: 'load' },
  tools: ['redis'],
  measure: (start) =>
    start(async ({ server, generate }) => {
      const [node, redis] = String(server.flags.pid).split(',');
      const before = cpuOf(redis);
      const sample = await generate({ pid: node });
      return { ...sample, redisCpu: (cpuOf(redis) - before) / sample.replayed };
    }),
  figures: [...scenario.figures, field('redisCpu', "Redis's CPU per publication", MICROSECONDS)],
});

const OVER_WEBSOCKET = replaying('2,000 WebSocket clients replay a long history at once', 'catch-up');
const IN_PLAIN_FORM = replaying('2,000 plain SSE streams replay a long history at once', 'catch-up-plain');

/** @type {import('./index.js').Group} */
export const STREAMS = {
  'event-ids/paced': withIds('5,000 streams of uni_sse, 8 messages a second', 'paced', PACED_STREAMS),
  'event-ids/burst': withIds('1,000 streams of uni_sse, 64 messages outstanding', 'burst', BURST),
  'event-ids-8/paced': withIds('`event-ids/paced` with each stream in 8 channels', 'paced', {
    ...PACED_STREAMS,
    ...IN_EIGHT,
  }),
  'event-ids-8/burst': withIds('`event-ids/burst` with each stream in 8 channels', 'burst', {
    ...BURST,
    ...IN_EIGHT,
  }),

  'catch-up/memory': OVER_WEBSOCKET,
  'catch-up/redis': fromRedis(OVER_WEBSOCKET),
  'catch-up-plain/memory': IN_PLAIN_FORM,
  'catch-up-plain/redis': fromRedis(IN_PLAIN_FORM),
};
