// How Gyre's costs change with the size of the load, its threads and io_uring.
import { FLOOR, GYRE, PACED, UNICAST } from './common.js';
import { BUSY, CPU, OPEN_LOOP, P99, QUIET_P50, QUIET_P99, times } from './figures.js';

/**
 * Gyre under the scenario's load and under a tenth of it. The floor shows how much of the
 * difference is the kernel's.
 * @param {string} large
 * @param {string} small
 * @param {import('./index.js').Load} load  Where the small load differs.
 */
const fullAndTenth = (large, small, load) => ({
  contenders: [
    { ...GYRE, name: `Gyre, ${large}` },
    { ...GYRE, name: `Gyre, ${small}`, load },
    { ...FLOOR, name: `Floor, ${large}` },
    { ...FLOOR, name: `Floor, ${small}`, load, noRatio: true },
  ],
  figures: OPEN_LOOP,
});

/** @type {import('./figures.js').Figure} */
const IMBALANCE = {
  label: 'Busiest thread, over the next',
  // With one loop, the next thread does next to nothing.
  of: ({ thread_cpu_shares: shares }) => (shares?.[1] > 0.01 ? shares[0] / shares[1] : null),
  show: times,
};

// Gyre runs a loop for each core that it may use.
const TWO_THREADS_OR_ONE = {
  contenders: [
    { ...GYRE, name: 'Gyre, two threads', twoCores: true },
    { ...GYRE, name: 'Gyre, one thread' },
  ],
  figures: [CPU, IMBALANCE, P99, BUSY],
};

/** @type {import('./index.js').Group} */
export const SCALING = {
  subscribers: {
    title: '15,000 subscribers or 1,500, 4 messages a second',
    command: 'paced',
    load: { clients: 15000, rate: 4 },
    ...fullAndTenth('15,000', '1,500', { clients: 1500 }),
  },
  channels: {
    title: '15,000 channels or 1,500, 10,000 publishes a second',
    command: 'unicast',
    load: { ...UNICAST, clients: 15000, channels: 15000 },
    ...fullAndTenth('15,000', '1,500', { clients: 1500, channels: 1500 }),
  },
  rate: {
    title: '1,500 subscribers, 40 messages a second or 4',
    command: 'paced',
    load: { clients: 1500, rate: 40 },
    ...fullAndTenth('40 a second', '4 a second', { rate: 4 }),
  },
  threads: {
    title: 'Two threads or one, 5,000 subscribers',
    command: 'paced',
    load: PACED,
    ...TWO_THREADS_OR_ONE,
  },
  'threads-unicast': {
    title: 'Two threads or one, 5,000 channels',
    command: 'unicast',
    load: UNICAST,
    ...TWO_THREADS_OR_ONE,
  },
  ring: {
    title: 'With io_uring or without, 5,000 subscribers',
    rounds: 20,
    command: 'paced',
    load: PACED,
    contenders: [GYRE, { ...GYRE, name: 'Gyre, without io_uring', config: { 'node.io_uring': false } }],
    figures: OPEN_LOOP,
  },
  quiet: {
    title: 'A quiet channel beside 15,000 subscribers with 2 messages a second',
    command: 'quiet',
    load: { clients: 15000, rate: 2, 'quiet-rate': 200 },
    contenders: [GYRE],
    figures: [QUIET_P99, QUIET_P50, CPU, BUSY],
  },
};
