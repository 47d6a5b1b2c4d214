// Thousands of clients stop reading. Each has a channel of its own, so their queues share nothing,
// and no timeout ends them: only the node's budget for queued bytes does.
import net from 'node:net';
import { format } from '../comparison.js';
import { peakGrowthDuring } from '../machine.js';
import { inParallel } from '../pacing.js';
import { HOST } from '../program.js';
import { signToken } from '../server.js';
import { webSocket } from '../transports.js';
import { channelNames } from '../trial.js';

const STALLED = 10_000;
const HEALTHY = 100;
const MIB = 1 << 20;
const FILLER = 'x'.repeat(32 << 10);
const CHANNELS_PER_CALL = 500;

/**
 * Subscribes, and then reads no more.
 * @param {number} port
 * @param {string} channel
 * @returns {Promise<net.Socket>}
 */
export function stall(port, channel) {
  const lines = [
    { id: 1, connect: { token: signToken(channel) } },
    { id: 2, subscribe: { channel } },
  ].map((command) => JSON.stringify(command));
  const socket = net.connect(port, HOST).on('error', () => {});
  return new Promise((resolve) => {
    webSocket(socket, lines.join('\n'), (replies) => {
      if (replies.includes('"subscribe"')) resolve(socket.pause());
    });
  });
}

/** @type {import('../comparison.js').Scenario} */
export function stalls({ scaled }) {
  const channels = channelNames('inbox', scaled(STALLED));

  /**
   * @param {number} budget
   * @returns {import('../comparison.js').Contender}
   */
  const within = (budget) => ({
    name: `${format(budget / MIB)} MiB`,
    program: 'gyre',
    config: { 'client.total_queue_max_size': budget, 'websocket.write_timeout': '1h' },
    async run(trial) {
      await trial.connect(HEALTHY, () => ['news']);
      const sockets = /** @type {net.Socket[]} */ ([]);
      await inParallel(channels.length, 64, async (i) => {
        sockets.push(await stall(trial.port, channels[i]));
      });

      const peak = await peakGrowthDuring(trial.pid, async () => {
        while ((await trial.clientCount()) > HEALTHY + channels.length / 2) {
          for (let start = 0; start < channels.length; start += CHANNELS_PER_CALL) {
            await trial.broadcast(channels.slice(start, start + CHANNELS_PER_CALL), FILLER);
            await trial.reach(['news']);
          }
        }
      });
      for (const socket of sockets) socket.destroy();
      return { peak: peak / MIB, share: peak / budget, deliveries: trial.deliveries };
    },
  });

  return [
    {
      title: `${format(channels.length)} stalled clients until half are gone, with a budget of`,
      figures: [
        { key: 'peak', label: 'Peak memory, MiB' },
        { key: 'share', label: 'The same, in budgets' },
        { key: 'deliveries', label: `Deliveries to ${HEALTHY} healthy clients, none lost` },
      ],
      contenders: [within(scaled(512 * MIB)), within(scaled(64 * MIB))],
    },
  ];
}
