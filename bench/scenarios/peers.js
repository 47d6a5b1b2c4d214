// Gyre beside other servers and the floor, under loads that all of them can take.
import { CENTRIFUGO, FLOOR, GYRE, PACED, UNICAST } from './common.js';
import { BUSY, CLOSED_LOOP, CONNECT_CPU, CPU, MEMORY, OPEN_LOOP, P50, P99 } from './figures.js';

/** @satisfies {Record<string, import('./index.js').Contender>} */
const { BATCHED, NATS, NCHAN } = /** @type {const} */ ({
  // Of 16, 32 and 64 messages a call, 32 cost it least.
  BATCHED: { name: 'Centrifugo, batch API', server: 'centrifugo', load: { batch: 32 } },
  // Its publisher waits for no answer, and what comes in one read goes out in one write.
  NATS: { name: 'NATS', server: 'nats', load: { publishers: 1 } },
  NCHAN: { name: 'Nchan', server: 'nchan' },
});

const EVERYONE = [GYRE, FLOOR, CENTRIFUGO, NATS, NCHAN];
const IN_BURSTS = [GYRE, FLOOR, CENTRIFUGO, BATCHED, NATS, NCHAN];

// With a connection for each, all 64 messages can reach a server at once.
const BURST = { clients: 1000, channels: 1, outstanding: 64, publishers: 64 };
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
