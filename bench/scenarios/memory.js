// What Gyre allocates, what it gives back, and what it holds when clients stop reading.
import { execFile } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify, stripVTControlCharacters } from 'node:util';
import { GYRE, crowd, history } from './common.js';
import {
  COUNT, GROWTH, IN_MIB, PEAK, RSS_AFTER, RSS_IDLE, RSS_PEAK, field, rounded, times,
} from './figures.js';

const MIB = 2 ** 20;
/** An estimate of the kernel's objects for one socket, which no tool reports for a process. */
const SOCKET_OBJECT_BYTES = 4096;
/** Without timeouts, only the node's budgets drop a stalled client. */
const NO_TIMEOUTS = { 'client.ping_interval': '1h', 'websocket.write_timeout': '1h' };
/** These clients go on reading, and the run fails if one of them misses a publication. */
const HEALTHY_CLIENTS = { 'probe-subscribers': 100, 'probe-rate': 20 };

/**
 * Counts calls of malloc, calloc and realloc, with the counter that comes with glibc. A publication
 * makes some calls whoever receives it. Those that grow with its subscribers are the deliveries'.
 * @type {import('./index.js').Measure}
 */
async function countAllocations(start, load) {
  /** @param {import('./index.js').Load} changes */
  const inWholeLife = (changes) =>
    start(async ({ server: { program }, generate }) => {
      const sample = await generate(changes);
      if (!sample.ok) throw new Error('messages were lost or damaged');
      await program.terminate();
      const rows = stripVTControlCharacters(program.log).matchAll(/^ *(?:m|c|re)alloc\| *(\d+)/gm);
      const calls = [...rows].reduce((sum, [, count]) => sum + Number(count), 0);
      if (calls >= sample.clients) return { ...sample, calls };
      throw new Error("libmemusage.so is missing, or the server does not use glibc's malloc");
    });

  // Starting, connecting and stopping are the same in a short life and a long one, so the
  // difference between the two is the steady state.
  const perMessageWith = async (/** @type {number} */ clients) => {
    const short = await inWholeLife({ clients, duration: 0.2 });
    const long = await inWholeLife({ clients, duration: 0.2 + Number(load.duration) });
    return (long.calls - short.calls) / (long.published - short.published);
  };

  const all = Number(load.clients);
  const tenth = Math.ceil(all / 10);
  const perMessage = await perMessageWith(all);
  const extra = perMessage - (await perMessageWith(tenth));
  return { perMessage, perDelivery: Math.max(0, extra / (all - tenth)) };
}

/**
 * What the kernel has allocated for the buffers of the sockets that were accepted at `port`, also
 * of those that the server has closed. A cgroup is charged for this.
 * @param {number} port
 */
async function socketBufferBytes(port) {
  const flags = ['--tcp', '--memory', '--numeric', `sport = :${port}`];
  const { stdout } = await promisify(execFile)('ss', flags, { maxBuffer: Infinity });
  // Received, reserved in advance, and queued for sending.
  const sockets = [...stdout.matchAll(/skmem:\(r(\d+),.*?,f(\d+),w(\d+)/g)];
  return sockets.reduce((sum, [, r, f, w]) => sum + Number(r) + Number(f) + Number(w), 0);
}

/** @type {import('./index.js').Measure} */
const withSocketMemory = (start) =>
  start(async ({ server, generate }) => {
    const load = generate();
    let buffers = 0;
    let sample;
    while (!(sample = await Promise.race([load, sleep(250)]))) {
      buffers = Math.max(buffers, await socketBufferBytes(server.port));
    }
    const sockets = sample.clients + HEALTHY_CLIENTS['probe-subscribers'];
    return { ...sample, kernel_mib: (buffers + SOCKET_OBJECT_BYTES * sockets) / MIB };
  });

const STALLED = crowd('stalled', { config: NO_TIMEOUTS, load: HEALTHY_CLIENTS });

/** @type {import('./index.js').Group} */
export const MEMORY = {
  allocations: {
    title: 'Calls of malloc with 500 subscribers, 100 messages a second',
    command: 'paced',
    // Connecting varies by up to a call for each client, which many messages make negligible.
    load: { clients: 500, rate: 100 },
    setup: { env: { LD_PRELOAD: 'libmemusage.so' } },
    contenders: [GYRE],
    measure: countAllocations,
    figures: [
      field('perDelivery', 'Allocations per delivery', (count) => count.toFixed(3)),
      field('perMessage', 'All, per publication', rounded),
    ],
    note: 'A delivery is charged with the calls that a publication to 50 subscribers does not make.',
  },
  returns: {
    title: 'Memory 5 s after a burst of 20,000 messages of 1 KiB, to 20 subscribers each',
    command: 'spikes',
    // Through the batch API they arrive faster than they can leave, so that they pile up.
    load: {
      clients: 2000,
      channels: 100,
      payload: 1024,
      publishers: 100,
      batch: 200,
      burst: 20000,
      rate: 10000,
      warmup: 0,
      duration: 2,
      settle: 5,
    },
    contenders: [GYRE],
    figures: [
      {
        label: 'After, over before',
        of: (sample) => sample.rss_after_bytes / sample.rss_idle_bytes,
        show: times,
      },
      RSS_IDLE,
      RSS_PEAK,
      RSS_AFTER,
    ],
  },
  stalls: {
    title: '10,000 clients stop reading, with a large or a small budget for their queues',
    ...STALLED,
    contenders: [512, 64].map((budget) => ({
      ...GYRE,
      name: `${budget} MiB`,
      config: { ...STALLED.setup.config, 'client.total_queue_max_size': budget * MIB },
      noRatio: true,
    })),
    figures: [GROWTH],
  },
  capped: {
    title: 'A node of 256 MiB with a full history, 4,000 stalled clients and unfinished headers',
    ...crowd('overload', {
      namespace: history(100),
      config: { ...NO_TIMEOUTS, 'node.memory_limit': 256 * MIB },
      load: HEALTHY_CLIENTS,
    }),
    tools: ['ss'],
    contenders: [32, 2].map((size) => ({
      ...GYRE,
      name: `Publications of ${size} KiB`,
      load: { payload: size * 1024 },
      noRatio: true,
    })),
    measure: withSocketMemory,
    figures: [
      { label: 'Both peaks', of: (sample) => sample.peak_mib + sample.kernel_mib, show: IN_MIB },
      PEAK,
      field('kernel_mib', "Peak of the kernel's memory for sockets", IN_MIB),
      field('unfinished_headers', 'Unfinished headers of 60 KB', COUNT),
    ],
  },
};
