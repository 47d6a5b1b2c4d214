// A node that is told that it has 256 MiB, and otherwise runs on its default bounds. Its history is
// filled, and then clients stop reading while others send headers that they never finish. No
// timeout ends the stalled clients, so only the node's budgets do.
import net from 'node:net';
import { format } from '../comparison.js';
import { peakResidentBytes, socketBufferBytes } from '../machine.js';
import { inParallel } from '../pacing.js';
import { HOST } from '../program.js';
import { WITH_RECOVERY } from '../server.js';
import { channelNames } from '../trial.js';
import { stall } from './stalls.js';

const MIB = 1 << 20;
const LIMIT = 256 * MIB;
const STALLED = 4000;
const HEALTHY = 100;
const HEADERS = 10_000;
const HEADERS_PER_CALL = 50;
const HEADERS_PER_SAMPLE = 1000;
const UNFINISHED_HEADER = `GET /health HTTP/1.1\r\nHost: gyre\r\nCookie: ${'x'.repeat(60_000)}`;
const BYTES_PER_CALL = 2 * MIB;
// An estimate of the kernel's objects for one socket, which no tool reports for a process.
const SOCKET_OBJECT_BYTES = 4096;

/**
 * @param {number} port
 * @returns {Promise<net.Socket>}
 */
function sendUnfinishedHeader(port) {
  const socket = net.connect(port, HOST).on('error', () => {}).resume();
  return new Promise((resolve) => socket.write(UNFINISHED_HEADER, () => resolve(socket)));
}

/** @type {import('../comparison.js').Scenario} */
export function capped({ scaled }) {
  const inboxes = channelNames('inbox', scaled(STALLED));

  /**
   * @param {number} size  Of a publication.
   * @returns {import('../comparison.js').Contender}
   */
  const publishing = (size) => ({
    name: `${format(size / 1024)} KiB`,
    program: 'gyre',
    config: {
      ...WITH_RECOVERY,
      'node.memory_limit': LIMIT,
      'client.ping_interval': '1h',
      'websocket.write_timeout': '1h',
    },
    async run(trial) {
      const data = 'x'.repeat(size);
      const perCall = BYTES_PER_CALL / size;
      for (let sent = 0; sent < scaled(LIMIT / 2); sent += BYTES_PER_CALL) {
        await trial.publishToEach(channelNames('archive', perCall), data);
      }
      await trial.connect(HEALTHY, () => ['news']);
      const sockets = /** @type {net.Socket[]} */ ([]);
      await inParallel(inboxes.length, 64, async (i) => {
        sockets.push(await stall(trial.port, inboxes[i]));
      });

      let [headers, buffers] = [0, 0];
      const isHalfGone = async () => (await trial.clientCount()) <= HEALTHY + inboxes.length / 2;
      while (headers < scaled(HEADERS) || !(await isHalfGone())) {
        for (let start = 0; start < inboxes.length; start += perCall) {
          await trial.publishToEach(inboxes.slice(start, start + perCall), data);
          await inParallel(HEADERS_PER_CALL, HEADERS_PER_CALL, async () => {
            ++headers;
            sockets.push(await sendUnfinishedHeader(trial.port));
          });
          if (headers % HEADERS_PER_SAMPLE > 0) continue;
          buffers = Math.max(buffers, await socketBufferBytes(trial.port));
        }
        await trial.reach(['news']);
      }

      const resident = peakResidentBytes(trial.pid);
      const kernel = buffers + SOCKET_OBJECT_BYTES * (inboxes.length + HEALTHY);
      for (const socket of sockets) socket.destroy();
      return {
        resident: resident / MIB,
        kernel: kernel / MIB,
        total: (resident + kernel) / MIB,
        headers,
        deliveries: trial.deliveries,
      };
    },
  });

  return [
    {
      title: `A node of 256 MiB with ${format(inboxes.length)} stalled clients, and publications of`,
      figures: [
        { key: 'resident', label: 'Peak resident memory, MiB' },
        { key: 'kernel', label: "Peak of the kernel's memory for sockets, MiB" },
        { key: 'total', label: 'Both, MiB', max: LIMIT / MIB },
        { key: 'headers', label: 'Unfinished headers of 60 KB' },
        { key: 'deliveries', label: `Deliveries to ${HEALTHY} healthy clients, none lost` },
      ],
      contenders: [publishing(32 << 10), publishing(2 << 10)],
    },
  ];
}
