// A crowd connects at once through a slow backend, while a channel that has nothing to do with it
// stays busy. gyre-bench plays the crowd, the backend and that channel.
import { format } from '../comparison.js';
import { HOST, freePort } from '../program.js';

const CLIENTS = 10_000;
const CAP = 256; // The default of max_concurrent_calls.
const BUSY_CHANNEL = { 'probe-subscribers': 20, 'probe-rate': 200, 'probe-pipelined': 'true' };

async function reserveBackendPort() {
  const port = await freePort();
  const connect = { enabled: true, endpoint: `http://${HOST}:${port}/connect` };
  return { port, config: { 'client.proxy.connect': connect }, stop: async () => {} };
}

/** @type {import('../comparison.js').Scenario} */
export function storm({ scale, scaled, seconds }) {
  const common = /** @type {const} */ ({ program: 'gyre', config: {}, needs: reserveBackendPort });
  return [
    {
      title: `${format(scaled(CLIENTS))} clients connect at once`,
      figures: [
        { key: 'admitted', label: 'clients that got in' },
        { key: 'elapsed_ms', label: 'until the last, ms' },
        { key: 'retries', label: 'retries' },
        { key: 'backend_calls', label: 'calls to the backend' },
        { key: 'backend_most_at_once', label: 'most of them at once', max: CAP },
        { key: 'backend_mean_ms', label: 'its mean time to answer, ms' },
        { key: 'delivery_p50_ms', label: 'delivery on another channel, median, ms' },
        { key: 'delivery_p99_ms', label: 'p99, ms', maxRatio: 2 },
        { key: 'delivery_max_ms', label: 'worst, ms' },
        { key: 'lateness_p99_ms', label: "the probe's own lateness, p99, ms" },
        { key: 'command_stall_ms', label: 'longest stall of a command, ms' },
        { key: 'cpu_ms', label: "the server's CPU, ms" },
        { key: 'generator_cpu_ms', label: "the generator's CPU, ms" },
      ],
      contenders: [
        {
          name: 'storm',
          ...common,
          run: (trial, { port }) =>
            trial.crowd('storm', { ...BUSY_CHANNEL, scale, settle: 0, 'backend-port': port }),
        },
        {
          name: 'quiet',
          ...common,
          async run(trial) {
            const sample = await trial.crowd('none', { ...BUSY_CHANNEL, settle: seconds });
            const ofProbe = /^(delivery|lateness|command)_/;
            return Object.fromEntries(Object.entries(sample).filter(([key]) => ofProbe.test(key)));
          },
        },
      ],
    },
  ];
}
