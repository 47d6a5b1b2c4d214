// What a medium adds to a channel, and whether a dropped channel leaves anything behind.
import { setTimeout as sleep } from 'node:timers/promises';
import { format } from '../comparison.js';
import { cpuDuring, residentBytes, threadCount } from '../machine.js';
import { inParallel } from '../pacing.js';
import { channelNames } from '../trial.js';

const CLIENTS = 1000;
const CHANNELS_PER_CLIENT = 100;
const REPEATS = 4;
const CHANGING_AT_ONCE = 16;
const WITH_MEDIUM = { 'channel.without_namespace.medium_queue': true };

/** @type {import('../comparison.js').Scenario} */
export function mediums({ scaled, seconds }) {
  const count = scaled(CLIENTS);
  const channelCount = count * CHANNELS_PER_CLIENT;

  /** @param {import('../trial.js').Trial} trial */
  const run = async (trial) => {
    const clients = await trial.connect(count, () => []);
    const empty = residentBytes(trial.pid);

    /**
     * @param {'join' | 'leave'} change
     * @param {string[]} channels
     */
    const everyClient = (change, channels) =>
      inParallel(count, CHANGING_AT_ONCE, (index) => {
        const start = index * CHANNELS_PER_CLIENT;
        return clients[index].change({
          [change]: channels.slice(start, start + CHANNELS_PER_CLIENT),
        });
      });

    /** @type {string[]} */
    let channels = [];
    // The names are new each time, so that nothing kept by name can be used again.
    const replaceChannels = async (/** @type {number} */ generation) => {
      if (generation > 0) await everyClient('leave', channels);
      await trial.emptied();
      channels = channelNames(`room${generation}`, channelCount);
      await everyClient('join', channels);
      await trial.reach(channels);
    };

    await replaceChannels(0);
    const first = (await trial.restingBytes()) - empty;
    const threads = threadCount(trial.pid);
    const idle = await cpuDuring(trial.pid, () => sleep(seconds * 1000));

    for (let generation = 1; generation <= REPEATS; ++generation) await replaceChannels(generation);
    const last = (await trial.restingBytes()) - empty;
    return {
      memory: first / channelCount,
      threads,
      idle: idle / 1e6 / seconds,
      growth: (last / first - 1) * 100,
    };
  };

  return [
    {
      title: `${format(channelCount)} channels`,
      figures: [
        { key: 'memory', label: 'bytes per channel and its subscription', maxRatio: 2 },
        { key: 'threads', label: 'threads', maxRatio: 1 },
        { key: 'idle', label: 'idle CPU, ms per second', max: 1 },
        { key: 'growth', label: `growth after replacing all ${REPEATS} times, %`, max: 5 },
      ],
      contenders: [
        { name: 'medium', program: 'gyre', config: WITH_MEDIUM, run },
        { name: 'none', program: 'gyre', config: {}, run },
      ],
    },
  ];
}
