// Gyre beside other servers and the floor, under loads that all of them can take.
import { BURST, CENTRIFUGO, FLOOR, GYRE, PACED, UNICAST } from './common.js';
import {
  BUSY, CLOSED_LOOP, CONNECT_CPU, COUNT, CPU, MEMORY, MICROSECONDS, OPEN_LOOP, P50, P99, field,
} from './figures.js';

/** @satisfies {Record<string, import('./index.js').Contender>} */
const { BATCHED, NATS, NCHAN } = /** @type {const} */ ({
  // Of 16, 32 and 64 messages a call, 32 cost it least.
  BATCHED: { name: 'Centrifugo, batch API', server: 'centrifugo', load: { batch: 32 } },
  // It pings each client once, up to 2.4 s after the connect, which the warm-up has to outlast.
  NATS: { name: 'NATS', server: 'nats', load: { warmup: 2.5 } },
  NCHAN: { name: 'Nchan', server: 'nchan' },
});

const EVERYONE = [GYRE, FLOOR, CENTRIFUGO, NATS, NCHAN];
// The floor has no TLS.
const WITH_TLS = [GYRE, CENTRIFUGO, NATS, NCHAN].map((contender) => ({
  ...contender,
  tls: /** @type {const} */ ('ec'),
}));
// NATS's publisher waits for no answer, and what comes in one read goes out in one write. So it has
// only one, as gyre-bench gives it by default.
const NATS_IN_BURSTS = { ...NATS, load: { ...NATS.load, publishers: 1 } };
const IN_BURSTS = [GYRE, FLOOR, CENTRIFUGO, BATCHED, NATS_IN_BURSTS, NCHAN];

const MANY_CLIENTS = { clients: 10000, channels: 100 };

const COST = { contenders: EVERYONE, figures: OPEN_LOOP };
// These loads are ones that every contender sustains.
const LATENCY = { contenders: EVERYONE, figures: [P99, P50, CPU, BUSY] };

/** @type {import('./index.js').Group} */
export const HEADLINE = {
  paced: {
    title: '5,000 subscribers, 10 messages a second',
    headline: 'Paced',
    rounds: 5,
    command: 'paced',
    load: PACED,
    ...COST,
  },
  wss: {
    title: '5,000 subscribers over TLS, 4 messages a second',
    headline: 'Paced, over TLS',
    rounds: 5,
    command: 'paced',
    // At the rate of `paced`, the slower servers would fill their core.
    load: { ...PACED, rate: 4 },
    contenders: [
      ...WITH_TLS,
      { ...GYRE, name: 'Gyre without TLS' },
      { ...FLOOR, name: 'Floor without TLS' },
    ],
    figures: OPEN_LOOP,
    note: 'TLS is 1.3 with a P-256 key. Clients prefer AES-128-GCM, as browsers do.',
  },
  burst: {
    title: '1,000 subscribers, 64 messages outstanding',
    headline: 'Burst',
    rounds: 5,
    command: 'burst',
    load: BURST,
    contenders: IN_BURSTS,
    figures: CLOSED_LOOP,
  },
  unicast: {
    title: '5,000 channels, 10,000 publishes a second',
    headline: 'Unicast',
    rounds: 5,
    command: 'unicast',
    load: UNICAST,
    ...COST,
    note:
      'NATS is published to over one WebSocket, and answers nothing. ' +
      'The others read an HTTP request for each message, and answer it.',
  },
  connect: {
    title: '10,000 clients connect with a token and subscribe',
    headline: 'Connect',
    rounds: 5,
    command: 'connect',
    load: MANY_CLIENTS,
    contenders: EVERYONE,
    figures: [CONNECT_CPU],
    note:
      'Gyre and Centrifugo verify an HS256 token for each client. NATS and Nchan compare one ' +
      "shared secret: NATS's is in `CONNECT`, and Nchan's in the URL, which also subscribes. " +
      'The floor checks nothing.',
  },
  idle: {
    title: '10,000 idle, subscribed clients',
    headline: 'Idle',
    rounds: 5,
    command: 'idle',
    load: MANY_CLIENTS,
    setup: { tuning: { leastMemory: true } },
    contenders: EVERYONE,
    figures: [MEMORY],
    note:
      "The kernel's memory for sockets is left out, and so is what a server sets aside at its " +
      "start, such as nginx's table of connections.",
  },
};

/** @type {import('./index.js').Group} */
export const PEERS = {
  spikes: {
    title: '1,000 subscribers, 64 messages at once, twice a second',
    command: 'spikes',
    load: { clients: 1000, channels: 1, rate: 128, burst: 64, publishers: 64 },
    contenders: IN_BURSTS,
    figures: OPEN_LOOP,
  },
  // Order exists only within a publisher, so this is the burst in which all of it is checked.
  ordered: {
    title: '1,000 subscribers, 64 messages outstanding from one publisher',
    command: 'burst',
    load: { ...BURST, publishers: 1 },
    contenders: [{ ...GYRE, load: { batch: 64 } }, BATCHED, NATS],
    figures: CLOSED_LOOP,
  },
  protobuf: {
    title: '1,000 Protobuf subscribers, 64 messages outstanding',
    command: 'burst',
    load: { ...BURST, dialect: 'protobuf' },
    contenders: [GYRE, FLOOR, CENTRIFUGO, BATCHED],
    figures: CLOSED_LOOP,
  },
  '1k': {
    title: '1,000 subscribers, 20 messages of 1 KiB a second',
    command: 'paced',
    load: { clients: 1000, rate: 20, payload: 1024 },
    ...COST,
  },
  '16k': {
    title: '1,000 subscribers, 10 messages of 16 KiB a second',
    command: 'paced',
    load: { clients: 1000, rate: 10, payload: 16384 },
    setup: { tuning: { largeMessages: true } },
    ...COST,
  },
  multi: {
    title: '200 clients, each in 100 channels, 200 messages a second',
    command: 'multi',
    load: { clients: 200, channels: 100, subscriptions: 100, rate: 200 },
    ...COST,
  },
  rooms: {
    title: '500 rooms of 10, whose members publish 2,000 messages a second',
    command: 'rooms',
    load: { clients: 5000, channels: 500, rate: 2000 },
    setup: { config: { 'channel.without_namespace.allow_publish_for_subscriber': true } },
    contenders: EVERYONE,
    figures: [
      {
        label: 'CPU per publication',
        of: (sample) => (sample.cpu_ns_per_delivery * sample.deliveries) / sample.published,
        show: MICROSECONDS,
      },
      P99,
      BUSY,
    ],
    note:
      'Members take turns to publish on their own WebSockets, and all ten get each message. Gyre, ' +
      'Centrifugo and the floor also reply to the sender; NATS and Nchan do not.',
  },
  pings: {
    title: '15,000 idle clients, each pinged every 3 s',
    command: 'pings',
    // Clients that connect together are pinged together, which saves wake-ups. A deployment's clients
    // come at all times, so these are spread over two intervals, which every server keeps up with.
    load: { clients: 15000, channels: 100, ramp: 6, pings: 2 },
    setup: { pingSeconds: 3 },
    contenders: EVERYONE,
    figures: [
      field('cpu_ns_per_ping', 'CPU per ping and pong', MICROSECONDS),
      field('pings', 'Pings', COUNT),
      BUSY,
    ],
    note:
      "Two intervals are measured, once every client has had a ping. Nchan's pings are WebSocket " +
      'frames, and the others are messages of each protocol. The floor pings all clients at once.',
  },
  'idle-wss': {
    title: '10,000 idle, subscribed clients over TLS',
    command: 'idle',
    load: MANY_CLIENTS,
    setup: { tuning: { leastMemory: true } },
    contenders: WITH_TLS,
    figures: [MEMORY],
  },
  latency: {
    title: '1,000 subscribers, 20 messages a second',
    command: 'paced',
    load: { clients: 1000, rate: 20 },
    ...LATENCY,
  },
  'latency-unicast': {
    title: '1,000 channels, 2,000 publishes a second',
    command: 'unicast',
    load: { clients: 1000, channels: 1000, rate: 2000 },
    ...LATENCY,
  },
};
