// Every client loses its connection, and all come back at once. One that fails ends the run.
import { besideCentrifugo, format } from '../comparison.js';
import { cpuDuring } from '../machine.js';
import { inParallel } from '../pacing.js';
import { WITH_RECOVERY } from '../server.js';
import { webSocket } from '../transports.js';

const CLIENTS = 10_000;
const MISSED = 10;
const CHANNELS = ['news'];

/** @type {import('../comparison.js').Scenario} */
export function recovery({ scaled }) {
  const count = scaled(CLIENTS);

  /** @param {import('../trial.js').Trial} trial */
  const run = async (trial) => {
    const clients = await trial.connect(count, () => CHANNELS);
    await trial.reach(CHANNELS);
    for (const client of clients) client.drop();
    await trial.emptied();
    await trial.publish(CHANNELS, MISSED);
    await trial.published();

    let recovered = 0;
    const start = performance.now();
    const cpu = await cpuDuring(trial.pid, async () => {
      await inParallel(count, count, async (index) => {
        await clients[index].connect(webSocket);
        // Races with the recovery of those still on their way, who must get it exactly once too.
        if (++recovered === 1) await trial.publish(CHANNELS, 1);
      });
      await trial.delivered();
    });
    const elapsed = performance.now() - start;

    await trial.reach(CHANNELS);
    return { recovered, elapsed, cpu: cpu / 1e6 };
  };

  return [
    {
      title: `${format(count)} clients recover at once`,
      figures: [
        { key: 'recovered', label: 'clients recovered' },
        { key: 'elapsed', label: 'until the last, ms' },
        { key: 'cpu', label: 'CPU, ms' },
      ],
      contenders: besideCentrifugo(WITH_RECOVERY, run),
    },
  ];
}
