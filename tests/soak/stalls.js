// @ts-check
// A client that stops reading while large publications fill its socket and then its queue.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { Connection, WAYS } from './connection.js';
import { Follower } from './follower.js';
import { feedOf } from './node.js';
import { publishNext } from './publishers.js';

/** A burst is 256 KiB. */
const PAYLOAD_BYTES = 32 * 1024;
const BURST = 8;
/** Far more than the kernel's buffers and the queue hold together. */
const MOST_BURSTS = 400;
const REST_MS = 10_000;

/**
 * Text that compression shrinks little, so that it fills any socket.
 * @param {import('../support/js/dice.js').Dice} dice
 */
function noise(dice) {
  const words = Uint32Array.from({ length: PAYLOAD_BYTES * 3 / 16 }, () =>
    dice.between(0, 2 ** 32 - 1));
  return Buffer.from(words.buffer).toString('base64');
}

/**
 * @param {import('./run.js').Run} run
 * @param {import('./node.js').Node} node
 */
export async function stall(run, node) {
  const dice = run.dice('stalls');
  const text = noise(dice);
  const bulk = new Follower(feedOf('bulk:a', text));
  const state = new Follower(feedOf('state:a', text));

  /**
   * @param {Follower} follower
   * @param {number} bursts
   */
  const flood = async ({ feed }, bursts) => {
    for (let i = 0; i < bursts; ++i) await publishNext(run, node, feed, BURST);
  };

  /** @type {Record<string, [Follower, (connection: Connection) => Promise<unknown>]>} */
  const outcomes = {
    dropped: [bulk, async (connection) => {
      const isThere = async () => {
        const { connections } = await node.api.result('connections', { user: connection.user });
        return connections?.[connection.id];
      };
      for (let bursts = 0; await isThere(); bursts += 2) {
        assert.ok(bursts < MOST_BURSTS, `still connected after ${bursts / 4} MiB unread`);
        await flood(bulk, 2);
      }
      // More than history holds, so that the next visit is told of a loss.
      await flood(bulk, 1);
      connection.resume();
      await connection.closed();
    }],
    resumed: [bulk, async (connection) => {
      await flood(bulk, dice.between(1, 12));
      connection.resume();
      await connection.catchUp();
    }],
    reset: [bulk, async (connection) => {
      await flood(bulk, dice.between(1, 16));
      connection.reset();
    }],
    'skipped to the newest': [state, async (connection) => {
      await flood(state, 6);
      // Skipping starts when publications have waited for 250 ms.
      await sleep(300);
      await flood(state, 1);
      connection.resume();
      await connection.catchUp();
    }],
  };
  const names = Object.keys(outcomes);
  run.require(names.map((name) => `stalls: ${name}`));
  run.require(['recoveries: told of a loss', 'skipped for slow clients']);

  const nextWay = dice.deck(WAYS);
  const nextOutcome = dice.deck(names);
  while (!run.ending) {
    const name = nextOutcome();
    const [follower, play] = outcomes[name];
    // Megabytes are slow to compress, and the warm-up should be short.
    const way = { ...nextWay(), ...(run.warmingUp && { compressed: false }) };
    await Connection.with(run, node, way, async (connection) => {
      await connection.connect([follower]);
      connection.stalled = true;
      connection.pause();
      await play(connection);
      run.count(`stalls: ${name}`);
    });
    if (!run.warmingUp) await run.pace(dice.between(0, REST_MS));
  }
}
