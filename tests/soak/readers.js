// @ts-check
// Clients that follow some channels, do other things, leave, and come back on another transport.
import assert from 'node:assert/strict';
import { Connection, WAYS, nameOf } from './connection.js';
import { Follower } from './follower.js';

/**
 * @typedef {import('./node.js').Node} Node
 * @typedef {import('./run.js').Run} Run
 * @typedef {import('../support/js/dice.js').Dice} Dice
 * @typedef {{ run: Run, node: Node, dice: Dice, connection: Connection, followers: Follower[] }}
 *   Visit
 * @typedef {{ count: number, actions: number, restMs: number }} Profile How many there are at
 *   scale 1, the most actions in a visit, and the longest rest after an action or a visit.
 */

/** @type {Record<string, Profile>} */
const PROFILES = {
  resident: { count: 30, actions: 200, restMs: 10_000 },
  visitor: { count: 12, actions: 6, restMs: 1500 },
  passer: { count: 3, actions: 0, restMs: 400 },
};
const CHANNELS_EACH = 3;
/** Visits in which a reader must catch up at the end. Each fails only if the backend does. */
const LAST_VISITS = 30;

/**
 * What any connection can do. Each gives whether it was done.
 * @type {Record<string, (visit: Visit) => Promise<unknown>>}
 */
const ACTIONS = {
  async 'reading slowly'({ run, dice, connection }) {
    connection.pause();
    await run.rest(dice.between(100, 1500));
    connection.resume();
    return true;
  },

  async 'a subscription by the API'({ run, node: { api }, connection: { user } }) {
    const channel = `brief:${run.freshName()}`;
    await api.result('subscribe', { user, channel });
    await api.result('publish', { channel, data: { user } });
    return api.result('unsubscribe', { user, channel });
  },
};

/**
 * What only a connection that can send commands can do.
 * @type {typeof ACTIONS}
 */
const TWO_WAY_ACTIONS = {
  async 'subscribing again'({ run, dice, connection, followers }) {
    const follower = dice.pick(followers);
    await connection.unsubscribe(follower);
    await run.rest(dice.between(0, 500));
    await connection.subscribe(follower);
    return true;
  },

  async 'a new channel, with presence'({ run, connection }) {
    const channel = `brief:${run.freshName()}`;
    await connection.command('subscribe', { channel });
    await connection.command('publish', { channel, data: { channel } });
    const { presence } = await connection.command('presence', { channel });
    assert.deepEqual(Object.keys(presence), [connection.id], `the presence of ${channel} is wrong`);
    return connection.command('unsubscribe', { channel });
  },

  async 'reading history'({ connection }) {
    const channel = [...connection.followers.keys()].find((name) => name.startsWith('news:'));
    return channel && connection.command('history', { channel, limit: 10, reverse: true });
  },

  async rpc({ run, connection }) {
    const data = { name: run.freshName() };
    const result = await connection.command('rpc', { method: 'echo', data }, true);
    if (result) assert.deepEqual(result.data, data, "an rpc got another's answer");
    return result;
  },
};

/** @type {Record<string, (connection: Connection) => unknown>} */
const DEPARTURES = {
  closed: (connection) => connection.close(),
  reset: (connection) => connection.reset(),
  kicked: (connection) => connection.kick(),
};

/**
 * Returns a promise for each reader. It resolves once `published` has, and the reader has received
 * everything that was published in its channels.
 * @param {Run} run
 * @param {Node} node
 * @param {import('./follower.js').Feed[]} feeds
 * @param {Promise<unknown>} published
 */
export function startReaders(run, node, feeds, published) {
  const allActions = { ...ACTIONS, ...TWO_WAY_ACTIONS };
  run.require([
    ...WAYS.map((way) => `connections: ${nameOf(way)}`),
    ...Object.keys(allActions).map((name) => `actions: ${name}`),
    ...Object.keys(DEPARTURES).map((name) => `departures: ${name}`),
    'deliveries: live', 'deliveries: recovered', 'deliveries: as deltas',
    'recoveries: complete', 'presence: joins', 'presence: leaves',
  ]);

  /**
   * @param {Dice} dice
   * @param {Profile} profile
   * @param {Follower[]} followers
   */
  async function read(dice, { actions, restMs }, followers) {
    const nextWay = dice.deck(WAYS);
    const nextDeparture = dice.deck(Object.keys(DEPARTURES));
    const nextAction = dice.deck(Object.keys(allActions));
    let caughtUp = false;

    /** @param {Connection} connection */
    const visit = async (connection) => {
      if (!(await connection.connect(followers, { proxied: dice.oneIn(3) }))) return;
      for (let left = dice.between(0, actions); left > 0 && !run.ending; --left) {
        if (connection.ended) return;
        const name = nextAction();
        const action = (connection.oneWay ? ACTIONS : allActions)[name];
        const done = await action?.({ run, node, dice, connection, followers });
        if (done) run.count(`actions: ${name}`);
        await run.rest(dice.between(0, restMs));
      }
      if (run.ending) {
        await published;
        await connection.catchUp();
        caughtUp = followers.every(({ feed }) => connection.followers.has(feed.channel));
      } else if (dice.between(0, 1)) {
        // The others leave with publications on the way.
        await connection.catchUp();
      }
      const departure = nextDeparture();
      await DEPARTURES[departure](connection);
      run.count(`departures: ${departure}`);
    };

    for (let lastVisits = 0; !caughtUp && !run.fault; lastVisits += Number(run.ending)) {
      assert.ok(lastVisits <= LAST_VISITS, `a reader has not caught up in ${LAST_VISITS} visits`);
      await Connection.with(run, node, nextWay(), visit);
      await run.rest(dice.between(0, restMs));
    }
    if (caughtUp) run.count('readers that caught up at the end');
  }

  // Dealt in turn, so that at any scale the visitors alone follow every channel.
  let dealt = 0;
  const order = run.dice('channels').shuffled(feeds);
  const least = Math.ceil(feeds.length / CHANNELS_EACH);
  return Object.entries(PROFILES).flatMap(([name, profile]) => {
    const length = Math.max(name === 'visitor' ? least : 1, Math.round(profile.count * run.scale));
    return Array.from({ length }, (_, i) => {
      const follow = () => new Follower(order[dealt++ % order.length]);
      return read(run.dice(`${name} ${i}`), profile, Array.from({ length: CHANNELS_EACH }, follow));
    });
  });
}
