// Whether leaving and joining a channel costs more when it is large. Both contenders have the same
// connections, in one channel or in ten, so that only the channel's size differs.
import { format } from '../comparison.js';
import { cpuDuring } from '../machine.js';
import { inParallel } from '../pacing.js';
import { channelNames } from '../trial.js';

const SMALL_CHANNEL = 1500;
const TIMES_LARGER = 10;
const CHANGES_PER_CLIENT = 4;
const CHANGING_AT_ONCE = 64;

/**
 * `passes` orderings of the indices below `count`, the same in every trial.
 * @param {number} count
 * @param {number} passes
 */
function shuffles(count, passes) {
  let state = 1;
  const random = () => (state = (state * 48_271) % 2_147_483_647);
  return Array.from({ length: passes }, () =>
    Array.from({ length: count }, (_, index) => ({ index, rank: random() }))
      .sort((a, b) => a.rank - b.rank)
      .map(({ index }) => index),
  );
}

/** @type {import('../comparison.js').Scenario} */
export function subscriptions({ scaled }) {
  const count = scaled(SMALL_CHANNEL) * TIMES_LARGER;

  /**
   * @param {string[]} channels
   * @returns {import('../comparison.js').Contender}
   */
  const spreadOver = (channels) => ({
    name: `of ${format(count / channels.length)}`,
    program: 'gyre',
    config: {},
    async run(trial) {
      const channelsOf = (/** @type {number} */ index) => [channels[index % channels.length]];
      const clients = await trial.connect(count, channelsOf);
      const rejoin = (/** @type {number} */ index) =>
        clients[index].change({ leave: channelsOf(index), join: channelsOf(index) });

      // In random order: the first or the last of a list could be cheap to find by luck.
      const orders = shuffles(count, CHANGES_PER_CLIENT);
      const cpu = await cpuDuring(trial.pid, async () => {
        for (const order of orders)
          await inParallel(count, CHANGING_AT_ONCE, (i) => rejoin(order[i]));
      });
      await trial.reach(channels);
      return { cpu: cpu / (count * CHANGES_PER_CLIENT) };
    },
  });

  return [
    {
      title: 'Unsubscribe and subscribe, in a channel',
      figures: [{ key: 'cpu', label: 'CPU per pair, ns', maxRatio: 1.1 }],
      contenders: [spreadOver(['room-0']), spreadOver(channelNames('room', TIMES_LARGER))],
    },
  ];
}
