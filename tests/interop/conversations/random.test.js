// Conversations drawn from a seed. GYRE_INTEROP_SEED is the first seed (by default a new one on
// each run) and GYRE_INTEROP_RUNS how many are played. They steer clear of differences.test.js.
import { randomInt } from 'node:crypto';
import {
  Dice, FOSSIL, HISTORY, OPEN, RECOVERY, ROOM, conversation, namespaces, signToken,
} from './support/index.js';

const STEPS = 250;
const USERS = ['ann', 'ann', 'bob', ''];

const CHANNEL_METHODS = ['presence', 'presence_stats', 'channels', 'history_remove'];
const ORDERS = ['subscribe', 'unsubscribe'];
const ALL = { ...OPEN, allow_subscribe_for_anonymous: true, allow_tags_filter: true };

const NAMESPACES = {
  feed: { ...ALL, ...RECOVERY, ...ROOM },
  cache: { ...ALL, ...RECOVERY, force_recovery_mode: 'cache' },
  log: { ...ALL, ...HISTORY, presence: true, join_leave: true },
  versioned: { ...ALL, ...RECOVERY, allow_publish_for_client: false },
  doc: FOSSIL,
  club: {
    ...HISTORY,
    ...ROOM,
    allow_publish_for_subscriber: true,
    allow_history_for_subscriber: true,
  },
};

const CHANNELS = [
  'a',
  '$feed:a',
  'nowhere:a',
  ...Object.keys(NAMESPACES).flatMap((name) => [`${name}:a`, `${name}:a`]),
];

const config = {
  ...namespaces(NAMESPACES),
  'client.history_max_publication_limit': 4,
  'client.recovery_max_publication_limit': 4,
};

/** The moves of one conversation. Its choices depend on the seed and on nothing that varies. */
class Improviser {
  #stage;
  #dice;
  #peers = [];
  #positions = new Map();
  #serial = 0;

  constructor(stage, seed) {
    this.#stage = stage;
    this.#dice = new Dice(String(seed));
  }

  async move() {
    const dice = this.#dice;
    this.#peers = this.#peers.filter((peer) => peer.live);
    if (this.#peers.length < 2 || (this.#peers.length < 5 && dice.oneIn(8))) return this.#connect();

    const peer = dice.pick(this.#peers);
    const channel = dice.pick(CHANNELS);
    const selection = { user: peer.user, client: peer.connection.client };
    const api = (method, params, until) => this.#stage.api(method, params, until);
    const weighted = [
      [12, () => this.#publish(channel)],
      [8, () => peer.call('subscribe', { channel, ...this.#subscription(channel, peer.user) })],
      [3, () => peer.call('unsubscribe', { channel })],
      [3, () => peer.call('publish', { channel, data: this.#payload() })],
      [2, () => peer.call('history', { channel, ...this.#read(channel) })],
      [2, () => api('history', { channel, ...this.#read(channel) })],
      [2, () => peer.call(dice.pick(['presence', 'presence_stats']), { channel })],
      [2, () => api(dice.pick(CHANNEL_METHODS), { channel })],
      [2, () => api(dice.pick(ORDERS), { ...selection, channel, info: dice.below(9) })],
      [1, () => api('disconnect', selection, () => peer.ended)],
      [1, () => (dice.oneIn(2) ? peer.leave() : peer.sendFatal([{ id: 1 }]))],
    ];
    return dice.pick(weighted.flatMap(([weight, move]) => Array(weight).fill(move)))();
  }

  async #connect() {
    const dice = this.#dice;
    const channel = dice.pick(['feed:a', 'cache:a', 'club:a', 'log:a']);
    const peer = await this.#stage.connect(`peer${++this.#serial}`, {
      user: dice.pick(USERS),
      over: dice.pick(['json', 'protobuf', this.#stage.over]),
      claims: { info: dice.pick([undefined, this.#serial]), channels: dice.pick([[], [channel]]) },
      request: dice.pick([
        {},
        { subs: { [channel]: { recover: true, ...this.#position(channel) } } },
      ]),
    });
    this.#peers.push(peer);
  }

  async #publish(channel) {
    const dice = this.#dice;
    const answer = await this.#stage.api('publish', {
      channel,
      data: this.#payload(),
      tags: dice.pick([undefined, { n: `${dice.below(4)}` }, { n: `${dice.below(4)}` }]),
      idempotency_key: dice.oneIn(5) ? `key${dice.below(3)}` : undefined,
      skip_history: channel !== 'doc:a' && dice.oneIn(10),
      ...(channel === 'versioned:a' && {
        version: 1 + dice.below(6),
        version_epoch: dice.pick(['', 'x', 'y']),
      }),
    });
    if (answer.result?.epoch) this.#positions.set(channel, answer.result);
  }

  #payload() {
    return {
      serial: ++this.#serial,
      text: 'something that every payload has in common '.repeat(3),
    };
  }

  /** Somewhere near the top that the channel was last seen at. */
  #position(channel) {
    const { offset = 0, epoch = '' } = this.#positions.get(channel) ?? {};
    return {
      offset: Math.max(0, offset + 1 - this.#dice.below(8)),
      epoch: this.#dice.pick([epoch, epoch, epoch, '', 'another']),
    };
  }

  #read(channel) {
    const dice = this.#dice;
    return {
      limit: dice.below(7) - 1,
      reverse: dice.oneIn(2),
      since: dice.pick([undefined, this.#position(channel)]),
    };
  }

  #subscription(channel, user) {
    const dice = this.#dice;
    const request = {
      positioned: dice.oneIn(3),
      recoverable: dice.oneIn(3),
      join_leave: dice.oneIn(2),
    };
    if (dice.oneIn(3)) request.token = signToken({ sub: user, channel, info: dice.below(9) });
    if (channel === 'doc:a') return { ...request, delta: dice.pick(['', 'fossil', 'fossil']) };
    if (dice.oneIn(2)) Object.assign(request, { recover: true, ...this.#position(channel) });
    // Bit value 2 asks for error 112, which is a listed difference where there is presence.
    request.flag = dice.below(['versioned:a', 'cache:a'].includes(channel) ? 4 : 2);
    if (dice.oneIn(3)) {
      const cmp = dice.pick(['eq', 'neq', 'gt', 'lte']);
      request.tf = { key: 'n', cmp, val: `${dice.below(4)}` };
    }
    return request;
  }
}

function setting(name, otherwise) {
  const value = process.env[name] || `${otherwise}`;
  if (!/^\d{1,15}$/.test(value))
    throw new Error(`${name} is '${value}'; it must be a whole number`);
  return Number(value);
}

const firstSeed = setting('GYRE_INTEROP_SEED', randomInt(2 ** 32));
const runs = setting('GYRE_INTEROP_RUNS', 12);

for (let seed = firstSeed; seed < firstSeed + runs; seed++) {
  const over = [['json', 'sse', 'deflate', 'http_stream_protobuf'][seed % 4]];
  const hint = `Again: GYRE_INTEROP_SEED=${seed} GYRE_INTEROP_RUNS=1 ./dev interop conversations`;
  conversation(`seed ${seed}`, { config, over, shows: [/"pub"/], hint }, async (s) => {
    const improviser = new Improviser(s, seed);
    for (let step = 0; step < STEPS; step++) await improviser.move();
  });
}
