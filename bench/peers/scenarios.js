// The loads of the race, who runs under each, and what Gyre must achieve.
import { countAllocations } from './allocations.js';
import * as figure from './figures.js';
import { isPeer } from './servers.js';

/**
 * @typedef {import('./figures.js').Figure} Figure
 * @typedef {Record<string, string | number>} Load  gyre-bench's flags.
 *
 * @typedef {object} Contestant
 * @property {string} name
 * @property {import('./servers.js').ServerName} server
 * @property {string} [program]  In place of the server's usual one.
 * @property {import('./servers.js').Tuning} [tuning]
 * @property {Load} [load]  Where it differs from the scenario's.
 * @property {boolean} [twoCores]
 * @property {boolean} [aside]  Its load is not the first contestant's, and no ratio is taken.
 *
 * @typedef {object} Target  For the first contestant.
 * @property {Figure} figure
 * @property {string} goal
 * @property {(value: number) => boolean} allows  The median figure, or the median ratio.
 * @property {string[]} [against]  Makes it a ratio, which must hold against each of these.
 *
 * @typedef {object} Scenario
 * @property {string} title
 * @property {string} preset  gyre-bench's scenario.
 * @property {Load} load
 * @property {Contestant[]} contestants  Gyre is first.
 * @property {Figure[]} figures  The main one is first.
 * @property {Target[]} targets
 * @property {string} [headline]  Its title in the chart. It also gets more rounds.
 * @property {number} [rounds]  If the usual number cannot resolve its question.
 * @property {string} [note]
 * @property {import('./trial.js').Measure} [measure]  If it takes more than running the load once.
 */

/** @satisfies {Record<string, Contestant>} */
const { GYRE, FLOOR, CENTRIFUGO, BATCHED, NATS, NCHAN } = /** @type {const} */ ({
  GYRE: { name: 'Gyre', server: 'gyre' },
  FLOOR: { name: 'Floor', server: 'floor' },
  CENTRIFUGO: { name: 'Centrifugo', server: 'centrifugo' },
  // Of 16, 32 and 64 messages a call, 32 cost it least.
  BATCHED: { name: 'Centrifugo, batch API', server: 'centrifugo', load: { batch: 32 } },
  // Its publisher waits for no answer, and what comes in one read goes out in one write.
  NATS: { name: 'NATS', server: 'nats', load: { publishers: 1 } },
  NCHAN: { name: 'Nchan', server: 'nchan' },
});

/** @type {Contestant} */
const PLAIN = { ...GYRE, name: 'Gyre, without io_uring', tuning: { plain: true } };

const EVERYONE = [GYRE, FLOOR, CENTRIFUGO, NATS, NCHAN];
const IN_BURSTS = [GYRE, FLOOR, CENTRIFUGO, BATCHED, NATS, NCHAN];

const PACED = { clients: 5000, channels: 1, rate: 10 };
// With a connection for each, all 64 messages can reach a server at once.
const BURST = { clients: 1000, channels: 1, outstanding: 64, publishers: 64 };
const UNICAST = { clients: 5000, channels: 5000, rate: 10000 };
const CROWD = { clients: 10000, channels: 100 };

const OPEN_LOOP = [figure.CPU, figure.P99, figure.BUSY];
const CLOSED_LOOP = [figure.CPU, figure.THROUGHPUT, figure.P99, figure.PER_READ, figure.BUSY];

/** @param {Contestant['tuning']} tuning */
const everyoneWith = (tuning) => EVERYONE.map((contestant) => ({ ...contestant, tuning }));

/** @param {Contestant[]} contestants */
const peersOf = (contestants) => contestants.filter(({ server }) => isPeer(server));

/**
 * @param {number} most
 * @param {string} whose
 * @param {Contestant[]} others
 * @returns {Target}
 */
function within(most, whose, others, measured = figure.CPU) {
  const factor = most < 1 ? `1/${1 / most} of ` : most > 1 ? `${most}x ` : '';
  return {
    figure: measured,
    goal: `at most ${factor}${whose}`,
    allows: (ratio) => ratio <= most,
    against: others.map(({ name }) => name),
  };
}

/**
 * @param {Contestant[]} contestants
 * @returns {Target}
 */
function belowEachPeer(contestants, measured = figure.CPU) {
  const against = peersOf(contestants).map(({ name }) => name);
  return { figure: measured, goal: "below each peer's", allows: (ratio) => ratio < 1, against };
}

/**
 * @param {Figure} measured
 * @param {number} most
 * @returns {Target}
 */
function atMost(measured, most) {
  return { figure: measured, goal: `at most ${measured.show(most)}`, allows: (v) => v <= most };
}

/**
 * A load under which Gyre must simply cost less than every peer.
 * @param {string} title
 * @param {string} preset
 * @param {Load} load
 * @param {Contestant[]} contestants
 * @returns {Scenario}
 */
function ahead(title, preset, load, contestants = EVERYONE) {
  const figures = 'outstanding' in load ? CLOSED_LOOP : OPEN_LOOP;
  return { title, preset, load, contestants, figures, targets: [belowEachPeer(contestants)] };
}

/**
 * @param {string} title
 * @param {string} preset
 * @param {Load} load  One that every contestant sustains.
 * @returns {Scenario}
 */
function latency(title, preset, load) {
  const targets = [within(1, "each peer's", peersOf(EVERYONE), figure.P99)];
  const figures = [figure.P99, figure.P50, figure.CPU, figure.BUSY];
  return { title, preset, load, contestants: EVERYONE, figures, targets };
}

/**
 * Gyre under a load and under a tenth of it. The floor shows how much of a change is the kernel's.
 * @param {string} title
 * @param {string} preset
 * @param {[name: string, load: Load]} large
 * @param {[name: string, load: Load]} small
 * @returns {Scenario}
 */
function flat(title, preset, [largeName, load], [smallName, tenth]) {
  const baseline = { ...GYRE, name: `Gyre, ${smallName}`, load: tenth };
  const contestants = [
    { ...GYRE, name: `Gyre, ${largeName}` },
    baseline,
    { ...FLOOR, name: `Floor, ${largeName}` },
    { ...FLOOR, name: `Floor, ${smallName}`, load: tenth, aside: true },
  ];
  const targets = [within(1.2, `that at ${smallName}`, [baseline])];
  return { title, preset, load, contestants, figures: OPEN_LOOP, targets };
}

/**
 * Gyre runs a loop for each core that it may use.
 * @param {string} title
 * @param {string} preset
 * @param {Load} load
 * @returns {Scenario}
 */
function twoThreads(title, preset, load) {
  const one = { ...GYRE, name: 'Gyre, one thread' };
  return {
    title,
    preset,
    load,
    contestants: [{ ...GYRE, name: 'Gyre, two threads', twoCores: true }, one],
    figures: [figure.CPU, figure.IMBALANCE, figure.P99, figure.BUSY],
    targets: [within(1.2, "one thread's", [one]), atMost(figure.IMBALANCE, 1.2)],
  };
}

/** @type {Record<string, Scenario>} */
const BY_NAME = {
  paced: {
    title: '5,000 subscribers, 10 messages a second',
    headline: 'Paced',
    preset: 'paced',
    load: PACED,
    contestants: EVERYONE,
    figures: OPEN_LOOP,
    targets: [within(1.15, "the floor's", [FLOOR]), belowEachPeer(EVERYONE)],
  },
  burst: {
    title: '1,000 subscribers, 64 messages outstanding',
    headline: 'Burst',
    preset: 'burst',
    load: BURST,
    contestants: IN_BURSTS,
    figures: CLOSED_LOOP,
    targets: [
      within(1.3, "the floor's", [FLOOR]),
      within(1 / 3, "the best peer's", peersOf(IN_BURSTS)),
      within(1 / 5, "Centrifugo's", [CENTRIFUGO, BATCHED]),
    ],
  },
  unicast: {
    title: '5,000 channels, 10,000 publishes a second',
    headline: 'Unicast',
    preset: 'unicast',
    load: UNICAST,
    contestants: EVERYONE,
    figures: OPEN_LOOP,
    targets: [within(1.5, "the floor's", [FLOOR]), within(0.5, "Centrifugo's", [CENTRIFUGO])],
    note:
      'NATS is published to over one WebSocket, and answers nothing. ' +
      'The others read an HTTP request for each message, and answer it.',
  },
  connect: {
    title: '10,000 clients connect with a token and subscribe',
    headline: 'Connect',
    preset: 'connect',
    load: CROWD,
    contestants: EVERYONE,
    figures: [figure.CONNECT_CPU],
    targets: [
      within(2, "the floor's", [FLOOR], figure.CONNECT_CPU),
      within(0.5, "Centrifugo's", [CENTRIFUGO], figure.CONNECT_CPU),
    ],
    note:
      'Gyre and Centrifugo verify an HS256 token for each client. NATS and Nchan compare one ' +
      "shared secret: NATS's is in `CONNECT`, and Nchan's in the URL, which also subscribes. " +
      'The floor checks nothing.',
  },
  idle: {
    title: '10,000 idle, subscribed clients',
    headline: 'Idle',
    preset: 'idle',
    load: CROWD,
    contestants: everyoneWith({ thrifty: true }),
    figures: [figure.MEMORY],
    targets: [atMost(figure.MEMORY, 4500), belowEachPeer(EVERYONE, figure.MEMORY)],
    note:
      "The kernel's memory for sockets is left out, and so is what a server sets aside at its " +
      "start, such as nginx's table of connections.",
  },

  spikes: ahead(
    '1,000 subscribers, 64 messages at once, twice a second',
    'spikes',
    { clients: 1000, channels: 1, rate: 128, burst: 64, publishers: 64 },
    IN_BURSTS,
  ),
  // Order exists only within a publisher, so this is the burst in which all of it is checked.
  ordered: ahead(
    '1,000 subscribers, 64 messages outstanding from one publisher',
    'burst',
    { ...BURST, publishers: 1 },
    [{ ...GYRE, load: { batch: 64 } }, BATCHED, NATS],
  ),
  '1k': ahead('1,000 subscribers, 20 messages of 1 KiB a second', 'paced', {
    clients: 1000,
    rate: 20,
    payload: 1024,
  }),
  '16k': ahead(
    '1,000 subscribers, 10 messages of 16 KiB a second',
    'paced',
    { clients: 1000, rate: 10, payload: 16384 },
    everyoneWith({ bulky: true }),
  ),
  protobuf: ahead(
    '1,000 Protobuf subscribers, 64 messages outstanding',
    'burst',
    { ...BURST, dialect: 'protobuf' },
    [GYRE, FLOOR, CENTRIFUGO, BATCHED],
  ),
  multi: ahead('200 clients, each in 100 channels, 200 messages a second', 'multi', {
    clients: 200,
    channels: 100,
    subscriptions: 100,
    rate: 200,
  }),

  latency: latency('1,000 subscribers, 20 messages a second', 'paced', { clients: 1000, rate: 20 }),
  'latency-unicast': latency('1,000 channels, 2,000 publishes a second', 'unicast', {
    clients: 1000,
    channels: 1000,
    rate: 2000,
  }),
  quiet: {
    title: 'A quiet channel beside 15,000 subscribers with 2 messages a second',
    preset: 'quiet',
    load: { clients: 15000, rate: 2, 'quiet-rate': 200 },
    contestants: [GYRE],
    figures: [figure.QUIET_P99, figure.QUIET_P50, figure.CPU, figure.BUSY],
    targets: [{ figure: figure.QUIET_P99, goal: 'under 10 ms', allows: (us) => us < 10_000 }],
  },

  allocations: {
    title: 'Calls of malloc with 500 subscribers, 100 messages a second',
    preset: 'paced',
    // Connecting varies by up to a call for each client, which many messages make negligible.
    load: { clients: 500, rate: 100 },
    contestants: [GYRE],
    measure: countAllocations,
    figures: [figure.ALLOCATIONS, figure.PER_MESSAGE],
    targets: [{ figure: figure.ALLOCATIONS, goal: 'none (under 0.01)', allows: (n) => n < 0.01 }],
    note: 'A delivery is charged with the calls that a publication to 50 subscribers does not make.',
  },
  returns: {
    title: 'Memory 5 s after a burst of 20,000 messages of 1 KiB, to 20 subscribers each',
    preset: 'spikes',
    // Through the batch API they arrive faster than they can leave, so that they pile up.
    load: {
      clients: 2000,
      channels: 100,
      payload: 1024,
      publishers: 100,
      batch: 200,
      burst: 20000,
      rate: 10000,
      warmup: 0,
      duration: 2,
      settle: 5,
    },
    contestants: [GYRE],
    figures: [figure.RSS_KEPT, figure.RSS_IDLE, figure.RSS_PEAK, figure.RSS_AFTER],
    targets: [atMost(figure.RSS_KEPT, 1.1)],
  },

  subscribers: flat(
    '15,000 subscribers or 1,500, 4 messages a second',
    'paced',
    ['15,000', { clients: 15000, rate: 4 }],
    ['1,500', { clients: 1500 }],
  ),
  channels: flat(
    '15,000 channels or 1,500, 10,000 publishes a second',
    'unicast',
    ['15,000', { ...UNICAST, clients: 15000, channels: 15000 }],
    ['1,500', { clients: 1500, channels: 1500 }],
  ),
  rate: flat(
    '1,500 subscribers, 40 messages a second or 4',
    'paced',
    ['40 a second', { clients: 1500, rate: 40 }],
    ['4 a second', { rate: 4 }],
  ),

  ring: {
    title: 'With io_uring or without, 5,000 subscribers',
    preset: 'paced',
    load: PACED,
    contestants: [GYRE, PLAIN],
    rounds: 20,
    figures: OPEN_LOOP,
    targets: [within(1, 'that without it', [PLAIN])],
  },

  threads: twoThreads('Two threads or one, 5,000 subscribers', 'paced', PACED),
  'threads-unicast': twoThreads('Two threads or one, 5,000 channels', 'unicast', UNICAST),
};

export const SCENARIOS = new Map(Object.entries(BY_NAME));
