// @ts-check
// Each channel has one publisher, which waits for every acknowledgement, and for its readers.
import { until } from '../support/js/index.js';
import { Connection, WAYS } from './connection.js';
import { feedOf } from './node.js';

/**
 * @typedef {import('./follower.js').Feed} Feed
 * @typedef {import('./node.js').Node} Node
 * @typedef {import('./run.js').Run} Run
 */

const TEXT = 'a line that changes little from one publication to the next. '.repeat(3);
const REST_MS = 300;
/** How far a reader may fall behind before the publisher waits for it. */
const WINDOW = 25;
const PUBLISHES_PER_CONNECTION = 50;

/** The channels that readers choose from. */
export const makeFeeds = () => ['plain', 'news', 'room', 'doc', 'queued', 'gated']
  .flatMap((namespace) => ['a', 'b'].map((name) => feedOf(`${namespace}:${name}`, TEXT)));

/**
 * The wait between publications. Without the window, a generator that lacks CPU would outrun its
 * own readers, above all those that inflate each message on another thread.
 * @param {Run} run
 * @param {import('../support/js/dice.js').Dice} dice
 * @param {Feed} feed
 */
async function waitForReaders(run, dice, feed) {
  await run.pace(dice.between(0, 2 * REST_MS));
  await until(() => feed.isWithin(WINDOW), `the subscribers of ${feed.channel} to get what is due`);
}

/**
 * Publishes the next `count` payloads with one API call.
 * @param {Run} run
 * @param {Node} node
 * @param {Feed} feed
 * @param {number} count
 */
export async function publishNext(run, { api }, feed, count) {
  const payloads = Array.from({ length: count }, () => feed.payload(++feed.sent));
  if (count === 1) await api.publish(feed.channel, payloads[0]);
  else await api.publishAll(feed.channel, payloads);
  feed.acknowledged = feed.sent;
  run.count('publications: by the API', count);
}

/**
 * @param {Run} run
 * @param {Node} node
 * @param {Feed} feed
 */
async function publishByApi(run, node, feed) {
  const dice = run.dice(feed.channel);
  while (!run.ending) {
    await publishNext(run, node, feed, dice.oneIn(10) ? dice.between(2, 20) : 1);
    await waitForReaders(run, dice, feed);
  }
}

/**
 * A publish that the backend failed is made again, and would be a duplicate had it gone out.
 * @param {Run} run
 * @param {Node} node
 * @param {Feed} feed
 */
async function publishByClient(run, node, feed) {
  const dice = run.dice(feed.channel);
  const ways = WAYS.filter(({ transport }) => !transport.startsWith('uni_'));
  const { channel } = feed;
  while (!run.ending) {
    await Connection.with(run, node, dice.pick(ways), async (connection) => {
      await connection.connect([]);
      for (let i = 0; i < PUBLISHES_PER_CONNECTION && !run.ending; ++i) {
        const data = feed.payload(++feed.sent);
        if (await connection.command('publish', { channel, data }, channel.startsWith('gated:'))) {
          run.count('publications: by clients');
          feed.acknowledged = feed.sent;
        }
        feed.sent = feed.acknowledged;
        await waitForReaders(run, dice, feed);
      }
    });
    // The connection ended under a publish, so only the stream can say what became of it.
    if (feed.sent > feed.acknowledged) {
      feed.sent = feed.acknowledged = (await node.api.result('history', { channel })).offset ?? 0;
    }
  }
}

/**
 * @param {Run} run
 * @param {Node} node
 * @param {Feed[]} feeds
 */
export function startPublishers(run, node, feeds) {
  run.require(['publications: by the API', 'publications: by clients']);
  return feeds.map((feed) =>
    (/^(gated|room):/.test(feed.channel) ? publishByClient : publishByApi)(run, node, feed));
}
