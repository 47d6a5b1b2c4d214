// A crowd connects at once through a slow backend, while a channel that has nothing to do with it
// stays busy. This process only publishes to that channel and times the deliveries.
import { setTimeout as sleep } from 'node:timers/promises';
import { Background } from '../background.js';
import { format, percentile } from '../comparison.js';
import { usageDuring } from '../machine.js';
import { BUSY_GENERATOR } from '../trial.js';

const CLIENTS = 10_000;
const BACKEND_MS = 50;
const CAP = 256; // The default of max_concurrent_calls.
const CHANNEL = 'ticker';
const SUBSCRIBERS = 20;
const PUBLICATIONS_PER_SECOND = 200;
const WARM_UP_MS = 1000;

/** @typedef {import('../trial.js').Trial} Trial */

async function startApplication() {
  const application = await Background.start(new URL('../storm/application.js', import.meta.url));
  const endpoint = await application.call('listen', BACKEND_MS);
  return Object.assign(application, {
    config: { 'client.proxy.connect': { enabled: true, endpoint } },
  });
}

/**
 * The busy channel's figures while `work` runs.
 * @param {Trial} trial
 * @param {() => Promise<unknown>} work
 */
async function watchChannel(trial, work) {
  await trial.connect(SUBSCRIBERS, () => [CHANNEL]);
  await trial.latenciesDuring(CHANNEL, PUBLICATIONS_PER_SECOND, () => sleep(WARM_UP_MS));
  const { latencies, lateness } = await trial.latenciesDuring(
    CHANNEL,
    PUBLICATIONS_PER_SECOND,
    work,
  );
  const [p99, late] = [percentile(latencies, 99), percentile(lateness, 99)];
  if (late > p99 / 2) {
    console.error('  the generator was the limit: its own lateness is over half of the p99');
  }
  return { p99, p50: percentile(latencies, 50), worst: percentile(latencies, 100), late };
}

/** @type {import('../comparison.js').Scenario} */
export function storm({ scaled, seconds }) {
  const count = scaled(CLIENTS);

  /**
   * @param {Trial} trial
   * @param {Background} application
   */
  const stormy = async (trial, application) => {
    const crowd = await Background.start(new URL('../storm/crowd.js', import.meta.url));
    const arrival = { retries: 0, elapsed: 0, serverBusy: 0, loadBusy: 0 };
    const channel = await watchChannel(trial, async () => {
      const sides = [[trial.pid], [process.pid, crowd.pid, application.pid]];
      const { elapsed, cpu } = await usageDuring(sides, async () => {
        arrival.retries = await crowd.call('arrive', trial.port, count);
      });
      arrival.elapsed = elapsed / 1e6;
      [arrival.serverBusy, arrival.loadBusy] = cpu.map((time) => (100 * time) / elapsed);
    });
    const admitted = (await trial.clientCount()) - SUBSCRIBERS;
    const backend = await application.call('report');
    await crowd.call('leave');
    await crowd.stop();

    if (admitted !== count) throw new Error(`the server has ${admitted} of the ${count} clients`);
    if (backend.mostAtOnce > CAP) throw new Error(`the backend had ${backend.mostAtOnce} calls`);
    if (arrival.loadBusy > BUSY_GENERATOR * 100) {
      console.error('  the generator was the limit on how fast the clients came');
    }
    return { ...channel, ...arrival, ...backend, admitted };
  };

  /** @param {Trial} trial */
  const quiet = (trial) => watchChannel(trial, () => sleep(seconds * 1000));

  const common = /** @type {const} */ ({ program: 'gyre', config: {}, needs: startApplication });
  return [
    {
      title: `${format(count)} clients connect at once`,
      figures: [
        { key: 'admitted', label: 'clients that got in' },
        { key: 'elapsed', label: 'until the last, ms' },
        { key: 'retries', label: 'retries' },
        { key: 'calls', label: 'calls to the backend' },
        { key: 'mostAtOnce', label: 'most of them at once', max: CAP },
        { key: 'answerMs', label: 'its mean time to answer, ms' },
        { key: 'p50', label: 'delivery on another channel, median, µs' },
        { key: 'p99', label: 'p99, µs', maxRatio: 2 },
        { key: 'worst', label: 'worst, µs' },
        { key: 'late', label: "the generator's own lateness, p99, µs" },
        { key: 'serverBusy', label: "the server's core busy, %" },
        { key: 'loadBusy', label: "the generator's core busy, %" },
      ],
      contenders: [
        { name: 'storm', ...common, run: stormy },
        { name: 'quiet', ...common, run: quiet },
      ],
    },
  ];
}
