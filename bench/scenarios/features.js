// What transports, TLS handshakes, history, recovery, mediums and the engines cost.
import { randomBytes } from 'node:crypto';
import { closeSync, fdatasyncSync, openSync, writeSync } from 'node:fs';
import path from 'node:path';
import { CENTRIFUGO, GYRE, PACED, QUIET, RARE_PROBE, UNICAST, crowd, history, withCpuOfEach } from './common.js';
import {
  BUSY, CONNECT_CPU, COUNT, CPU, CROWD_CPU, ELAPSED, MICROSECONDS, NODE_AND_REDIS_CPU, OPEN_LOOP, P99,
  PERCENT, THROUGHPUT, field, inUnits,
} from './figures.js';

/**
 * @typedef {import('./figures.js').Figure} Figure
 * @typedef {import('./index.js').Load} Load
 * @typedef {import('./index.js').Scenario} Scenario
 */

const WITH_HISTORY = {
  ...QUIET,
  'channel.without_namespace': { allow_subscribe_for_client: true, ...history(100) },
};
const IN_SQLITE = { 'engine.type': 'sqlite', 'engine.sqlite.path': 'history.db' };
const WITH_MEDIUM = { ...QUIET, 'channel.without_namespace.medium_queue': true };
/** A connection's queue shrinks a second after its last use, so memory is read later than that. */
const AT_REST = { settle: 1.5 };
const RESUME = { 'tls-resume': true };

/**
 * The growth of memory from before the clients connect until after the load.
 * @param {'client' | 'channel'} unit
 * @returns {Figure}
 */
const memoryPer = (unit) => ({
  label: `Memory per ${unit}`,
  of: (sample) => (sample.rss_after_bytes - sample.rss_before_bytes) / sample[`${unit}s`],
  show: inUnits('B', 1),
});

/**
 * @param {string} title
 * @param {string} transport
 * @param {import('./index.js').Setup} [setup]
 * @returns {Scenario}
 */
const over = (title, transport, setup) => ({
  title: `${title}, 5,000 subscribers, 4 messages a second`,
  command: 'paced',
  load: { clients: 5000, rate: 4, transport, ...AT_REST },
  setup: { ...setup, config: { ...QUIET, ...setup?.config } },
  contenders: [GYRE, CENTRIFUGO],
  figures: [CPU, memoryPer('client'), BUSY],
  note: 'Centrifugo is tuned for CPU here. `idle` has its memory when it is tuned for that.',
});

const HISTORY_ON_OR_OFF = {
  contenders: [
    { ...GYRE, name: 'With history', config: WITH_HISTORY },
    { ...GYRE, name: 'Without', config: QUIET },
  ],
  figures: OPEN_LOOP,
};

/**
 * Each publication is stored, comes back through pub/sub, and goes to its channel's one subscriber.
 * The warm-up fills the histories, so that every measured publication also evicts one.
 * @param {string} title
 * @param {'server' | 'load'} core  On two cores, Redis has to share one.
 * @param {Load} load
 * @returns {Scenario}
 */
const onRedis = (title, core, load) => ({
  title,
  command: 'unicast',
  load: { clients: 100, channels: 100, publishers: 100, ...load },
  setup: { config: WITH_HISTORY, redis: core },
  tools: ['redis'],
  contenders: [GYRE, CENTRIFUGO],
  measure: withCpuOfEach,
  figures: [...NODE_AND_REDIS_CPU, THROUGHPUT, field('share', 'Node busy', PERCENT)],
});

/**
 * How often in a second the disk overwrites and flushes one page, which is the cheapest commit.
 * @param {string} directory
 * @param {number} seconds
 */
function flushRate(directory, seconds) {
  const file = openSync(path.join(directory, 'page'), 'w');
  const page = randomBytes(4096);
  const start = performance.now();
  let flushes = 0;
  for (; performance.now() - start < seconds * 1000; ++flushes) {
    writeSync(file, page, 0, page.length, 0);
    fdatasyncSync(file);
  }
  closeSync(file);
  return (1000 * flushes) / (performance.now() - start);
}

/**
 * Each publisher calls again once its publication has reached the channel's one subscriber.
 * @param {string} title
 * @param {number} channels
 * @returns {Scenario}
 */
const onDisk = (title, channels) => ({
  title: `History in SQLite or in memory, 64 publishers, ${title}`,
  command: 'burst',
  load: { clients: channels, channels, publishers: 64, outstanding: 64, warmup: 1 },
  contenders: [
    { ...GYRE, name: 'SQLite', config: { ...WITH_HISTORY, ...IN_SQLITE } },
    { ...GYRE, name: 'Memory', config: WITH_HISTORY },
  ],
  measure: (start, load) =>
    start(async ({ server, generate }) => ({
      ...(await generate()),
      flushes: flushRate(server.program.directory, Math.min(1, Number(load.duration))),
    })),
  figures: [THROUGHPUT, P99, BUSY, field('flushes', "The disk's flushes a second", COUNT)],
});

/** @type {import('./index.js').Group} */
export const FEATURES = {
  'transports/websocket': over('WebSocket', 'websocket'),
  'transports/deflate': over('Compressed WebSocket', 'deflate', {
    config: { 'websocket.compression': true },
  }),
  'transports/sse': over('SSE', 'sse', { config: { 'sse.enabled': true } }),

  'tls-connect': {
    title: '5,000 clients connect over TLS, with a full handshake or a resumed one',
    command: 'connect',
    load: { clients: 5000, channels: 100 },
    setup: { tls: 'ec', config: QUIET },
    contenders: [
      { ...GYRE, name: 'Gyre, full' },
      { ...GYRE, name: 'Gyre, resumed', load: RESUME },
      { ...GYRE, name: 'Gyre, resumed, two threads', load: RESUME, twoCores: true },
      { ...CENTRIFUGO, name: 'Centrifugo, full' },
    ],
    figures: [CONNECT_CPU, field('tls_resumed', 'Resumed', COUNT)],
    note:
      'The cost includes the token and the subscribe. To resume, all clients offer the ticket ' +
      'that the first one got, and still exchange keys.',
  },

  'history/paced': {
    title: '`paced` with history and without',
    command: 'paced',
    load: PACED,
    ...HISTORY_ON_OR_OFF,
  },
  'history/unicast': {
    title: '`unicast` with history and without',
    command: 'unicast',
    load: UNICAST,
    ...HISTORY_ON_OR_OFF,
  },

  recovery: {
    title: '10,000 clients connect at once and recover 10 publications',
    ...crowd('reconnect', { namespace: history(100), load: RARE_PROBE }),
    contenders: [GYRE, CENTRIFUGO],
    figures: [CROWD_CPU, ELAPSED],
  },
  subscriptions: {
    title: '15,000 clients unsubscribe and subscribe, in one channel or in ten',
    ...crowd('resubscribe', { load: RARE_PROBE }),
    contenders: [
      { ...GYRE, name: 'One of 15,000' },
      { ...GYRE, name: 'Ten of 1,500', command: 'crowd resubscribe-ten' },
    ],
    figures: [
      {
        label: 'CPU per pair',
        of: (sample) => (1e6 * sample.cpu_ms) / sample.resubscribes,
        show: MICROSECONDS,
      },
    ],
  },
  mediums: {
    title: '100,000 channels with a medium or without, 40,000 publications a second',
    command: 'unicast',
    load: { clients: 1000, subscriptions: 100, rate: 40000, batch: 500, ...AT_REST },
    contenders: [
      { ...GYRE, name: 'With a medium', config: WITH_MEDIUM },
      { ...GYRE, name: 'Without', config: QUIET },
    ],
    figures: [
      memoryPer('channel'),
      { label: 'Threads', of: (sample) => sample.thread_cpu_shares?.length, show: COUNT },
    ],
  },

  'redis/paced': onRedis('4,000 publications a second with history on Redis', 'load', {
    rate: 4000,
    warmup: 2.5,
  }),
  'redis/saturated': onRedis("As many as possible, with Redis on the node's core", 'server', {
    outstanding: 100,
    warmup: 1.5,
  }),

  'durable/one-channel': onDisk('one channel', 1),
  'durable/many-channels': onDisk('a channel each', 64),
};
