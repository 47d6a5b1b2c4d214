// What history and recovery add to a delivery. With one subscriber a channel, each delivery bears
// the whole cost of storing its publication.
import { format } from '../comparison.js';
import { WITH_RECOVERY } from '../server.js';
import { channelNames } from '../trial.js';

const SUBSCRIBERS = 5000;

/** @type {import('../comparison.js').Scenario} */
export function history({ scaled, seconds }) {
  const subscribers = scaled(SUBSCRIBERS);
  const loads = [
    { shape: 'in one channel', channels: ['news'], perSecond: 5 },
    {
      shape: 'a channel each',
      channels: channelNames('inbox', subscribers),
      perSecond: 2 * subscribers,
    },
  ];

  return loads.map(({ shape, channels, perSecond }) => {
    /** @param {import('../trial.js').Trial} trial */
    const run = async (trial) => {
      await trial.connect(subscribers, (index) => [channels[index % channels.length]]);
      await trial.reach(channels);
      return { cpu: await trial.cpuPerDelivery(channels, perSecond, seconds) };
    };
    return {
      title: `History, ${format(subscribers)} subscribers, ${shape}`,
      figures: [{ key: 'cpu', label: 'CPU per delivery, ns', maxRatio: 1.2 }],
      contenders: [
        { name: 'on', program: 'gyre', config: WITH_RECOVERY, run },
        { name: 'off', program: 'gyre', config: {}, run },
      ],
    };
  });
}
