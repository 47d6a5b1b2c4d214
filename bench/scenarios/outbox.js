// The PostgreSQL outbox, on one partition and the Redis engine.
//
// Both servers have the consumer's default settings, and LISTEN. PostgreSQL and Redis share the
// generator's core. The generator is this process: it writes rows through psql, and has one client
// that must get them all once and in order. A row's data takes about 128 bytes.
import { once } from 'node:events';
import { readFileSync, readdirSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { SignJWT } from 'jose';
// @ts-expect-error: it comes without types.
import WebSocket from 'ws';
import { HOST } from '../harness/program.js';
import { TOKEN_SECRET } from '../harness/servers.js';
import { CENTRIFUGO, GYRE, QUIET, history } from './common.js';
import { MICROSECONDS, P50, P99, field, rounded } from './figures.js';

/**
 * @typedef {import('../harness/postgres.js').Postgres} Postgres
 * @typedef {import('../harness/servers.js').RunningServer} RunningServer
 * @typedef {import('./index.js').Measure} Measure
 */

const CHANNEL = 'outbox';
const BACKLOG_ROWS = 30_000;
/** A run fails if its client gets nothing for this long. */
const SILENCE_MS = 60_000;

/**
 * SQL for the rows numbered from `first` up to, but not including, `end`.
 * @param {number} first
 * @param {number} end
 */
const insert = (first, end) => `
  INSERT INTO outbox (method, payload)
  SELECT 'publish', jsonb_build_object('channel', '${CHANNEL}', 'data', jsonb_build_object('n', n, 'text', repeat('x', 104)))
  FROM generate_series(${first}, ${end - 1}) AS n`;

/** A client of the channel, which notes when each row arrives. */
class Subscriber {
  /** @type {number[]} */
  arrivals = [];
  /** @type {string | undefined} */
  trouble;
  #socket;

  /** @param {number} port */
  static async connect(port) {
    const token = await new SignJWT({ sub: 'bench', channels: [CHANNEL] })
      .setProtectedHeader({ alg: 'HS256' })
      .sign(Buffer.from(TOKEN_SECRET));
    const socket = new WebSocket(`ws://${HOST}:${port}/connection/websocket`);
    const signal = AbortSignal.timeout(SILENCE_MS);
    await once(socket, 'open', { signal });
    socket.send(JSON.stringify({ id: 1, connect: { token } }));
    const [reply] = await once(socket, 'message', { signal });
    if (!JSON.parse(reply).connect) throw new Error(`the connect was answered with ${reply}`);
    return new Subscriber(socket);
  }

  /** @param {WebSocket} socket */
  constructor(socket) {
    this.#socket = socket;
    socket.on('message', (/** @type {Buffer} */ frame) => {
      const now = performance.now();
      for (const [, number] of frame.toString('latin1').matchAll(/"n": ?(\d+)/g)) {
        const due = this.arrivals.push(now) - 1;
        if (Number(number) !== due) this.trouble ??= `row ${number} came in place of row ${due}`;
      }
    });
  }

  /** @param {number} count */
  async untilReceived(count) {
    const since = performance.now();
    while (this.arrivals.length < count) {
      const silent = performance.now() - Math.max(since, this.arrivals.at(-1) ?? 0) > SILENCE_MS;
      if (silent || this.#socket.readyState !== WebSocket.OPEN) {
        throw new Error(`only ${this.arrivals.length} of ${count} rows arrived`);
      }
      await sleep(5);
    }
  }
}

/**
 * The CPU of all a process's threads so far, in nanoseconds. It is 0 if the process has ended.
 * @param {string} pid
 */
function cpuOf(pid) {
  try {
    const read = (/** @type {string} */ id) => parseInt(readFileSync(`/proc/${pid}/task/${id}/schedstat`, 'utf8'), 10);
    return readdirSync(`/proc/${pid}/task`).reduce((sum, id) => sum + read(id), 0);
  } catch (error) {
    if (/** @type {NodeJS.ErrnoException} */ (error).code !== 'ENOENT') throw error;
    return 0;
  }
}

/**
 * Runs `work`, which gets `rows` delivered, and returns the CPU per row of the node, of Redis, and
 * of PostgreSQL's processes for the node's connections.
 * @param {RunningServer} server
 * @param {Postgres} postgres
 * @param {number} rows
 * @param {() => Promise<void>} work
 */
async function cpuPerRow(server, postgres, rows, work) {
  const [node, redis] = String(server.flags.pid).split(',');
  const read = async () => {
    const backends = await postgres.query(`SELECT pg_stat_clear_snapshot() \\g /dev/null
      SELECT pid FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()`);
    return [[node], [redis], backends].map((pids) => pids.reduce((sum, pid) => sum + cpuOf(pid), 0));
  };
  const before = await read();
  await work();
  const [nodeCpu, redisCpu, postgresCpu] = (await read()).map((after, i) => (after - before[i]) / rows);
  return { nodeCpu, redisCpu, postgresCpu };
}

/**
 * Gives `work` a subscriber that has had the rows before `next`, which warm the server up.
 * @param {import('../harness/runner.js').WithTestbed} start
 * @param {number} next
 * @param {(server: RunningServer, postgres: Postgres, subscriber: Subscriber) => Promise<object>} work
 */
const afterWarmUp = (start, next, work) =>
  start(async ({ server }) => {
    const postgres = /** @type {Postgres} */ (server.postgres);
    const subscriber = await Subscriber.connect(server.port);
    await postgres.query(insert(0, next));
    await subscriber.untilReceived(next);
    const sample = await work(server, postgres, subscriber);
    return { ...sample, ok: !subscriber.trouble, first_trouble: subscriber.trouble };
  });

/** @type {Measure} */
function drainBacklog(start, _, { settings: { scale } }) {
  const rows = Math.ceil(BACKLOG_ROWS * scale);
  const first = Math.ceil(rows / 30);
  return afterWarmUp(start, first, async (server, postgres, subscriber) => {
    // With statistics, the planner does not depend on when autovacuum happens to run.
    await postgres.query(`BEGIN; ${insert(first, first + rows)}; ANALYZE outbox`);
    let committed = 0;
    const cpu = await cpuPerRow(server, postgres, rows, () => {
      committed = performance.now();
      postgres.send('COMMIT');
      return subscriber.untilReceived(first + rows);
    });
    const seconds = (subscriber.arrivals[first + rows - 1] - committed) / 1000;
    return { ...cpu, rows_per_second: rows / seconds };
  });
}

/** @type {Measure} */
function commitSteadily(start, { rate, duration }) {
  const rows = Math.ceil(Number(rate) * Number(duration));
  return afterWarmUp(start, rows, async (server, postgres, subscriber) => {
    /** @type {number[]} */
    const sent = [];
    const cpu = await cpuPerRow(server, postgres, rows, async () => {
      const began = performance.now();
      for (let n = rows; n < 2 * rows; ++n) {
        await sleep(Math.max(0, began + (1000 * (sent.length + 1)) / Number(rate) - performance.now()));
        sent.push(performance.now());
        postgres.send(insert(n, n + 1));
      }
      await subscriber.untilReceived(2 * rows);
    });
    const latencies = sent.map((at, i) => 1000 * (subscriber.arrivals[rows + i] - at)).sort((a, b) => a - b);
    const percentile = (/** @type {number} */ share) => latencies[Math.ceil(share * rows) - 1];
    return { ...cpu, latency_p50_us: percentile(0.5), latency_p99_us: percentile(0.99) };
  });
}

const CPU_OF_EACH = [
  field('nodeCpu', "The node's CPU per row", MICROSECONDS),
  field('redisCpu', "Redis's", MICROSECONDS),
  field('postgresCpu', "PostgreSQL's", MICROSECONDS),
];

/** @param {import('./index.js').Config} [config] */
const consuming = (config) => ({
  setup: /** @type {const} */ ({
    redis: 'load',
    outbox: true,
    // The client shares its core with PostgreSQL and Redis, so it may fall behind for a moment.
    config: { ...QUIET, 'client.queue_max_size': 1 << 26, ...config },
  }),
  tools: ['redis', 'postgres'],
  contenders: [GYRE, CENTRIFUGO],
});

const BACKLOG = {
  measure: drainBacklog,
  figures: [field('rows_per_second', 'Rows a second', rounded), ...CPU_OF_EACH],
  note: 'The time runs from the COMMIT until the client has the last row.',
};

/** @type {import('./index.js').Group} */
export const OUTBOX = {
  'outbox/backlog': {
    title: '30,000 rows of one partition, committed at once',
    ...consuming(),
    ...BACKLOG,
  },
  'outbox/history': {
    title: 'The same into a channel with history',
    ...consuming({ 'channel.without_namespace': history(100) }),
    ...BACKLOG,
  },
  'outbox/latency': {
    title: '100 transactions a second, each with one row and a NOTIFY',
    ...consuming(),
    load: { rate: 100 },
    measure: commitSteadily,
    figures: [P50, P99, ...CPU_OF_EACH],
    note: 'Latency runs from sending the INSERT, so it includes the commit and its wait for the disk.',
  },
};
