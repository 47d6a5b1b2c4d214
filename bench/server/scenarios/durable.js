// Publications a second with history on disk, beside the memory engine and the disk's own pace.
// The load is gyre-bench's: one written in JavaScript would be the limit for the memory engine.
import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { closeSync, fdatasyncSync, mkdtempSync, openSync, rmSync, writeSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { API_KEY, TOKEN_SECRET, WITH_RECOVERY } from '../server.js';

/** @typedef {import('../comparison.js').Sample} Sample */

const PUBLISHERS = 64;
const TIMES_THE_DISK = 20;
const SHARE_OF_MEMORY = 0.5;
const DISK_TEST_MS = 1000;

const GENERATOR =
  process.env.GYRE_BENCH_BIN ||
  fileURLToPath(new URL('../../../build/gyre-bench', import.meta.url));

const ON_DISK = { ...WITH_RECOVERY, 'engine.type': 'sqlite', 'engine.sqlite.path': 'history.db' };

/** The least that a commit can be: a page overwritten and flushed, where the servers' files are. */
function singleCommitRate() {
  const directory = mkdtempSync(path.join(tmpdir(), 'gyre-bench-'));
  const file = openSync(path.join(directory, 'page'), 'w');
  const page = randomBytes(4096);
  const start = performance.now();
  let commits = 0;
  for (; performance.now() - start < DISK_TEST_MS; ++commits) {
    writeSync(file, page, 0, page.length, 0);
    fdatasyncSync(file);
  }
  const rate = (1000 * commits) / (performance.now() - start);
  closeSync(file);
  rmSync(directory, { recursive: true });
  return rate;
}

/**
 * Each publisher calls again once its publication has reached the channel's one subscriber.
 * @param {import('../trial.js').Trial} trial
 * @param {number} channels
 * @param {number} seconds
 * @returns {Promise<Sample>}
 */
async function saturate({ port, pid }, channels, seconds) {
  const load = { publishers: PUBLISHERS, outstanding: PUBLISHERS, channels, clients: channels };
  const flags = Object.entries({ ...load, port, pid, duration: seconds });
  const { stdout } = await promisify(execFile)(
    GENERATOR,
    ['burst', '--json', '--no-progress', ...flags.map(([name, value]) => `--${name}=${value}`)],
    { env: { GYRE_BENCH_API_KEY: API_KEY, GYRE_BENCH_TOKEN_SECRET: TOKEN_SECRET } },
  );
  const result = JSON.parse(stdout);
  if (result.generator_limited) console.error('  the generator was the limit on the rate');
  return {
    rate: result.deliveries_per_second,
    p99: result.latency_p99_us,
    nodeBusy: 100 * result.server_cpu_share,
    loadBusy: 100 * result.generator_busy_share,
  };
}

/** @type {import('../comparison.js').Scenario} */
export function durable({ seconds }) {
  return [1, PUBLISHERS].map((channels) => {
    /** @type {{ disk?: Sample, memory?: Sample }} */
    let round = {};

    /** @param {keyof typeof round} side */
    const measure = (side) => async (/** @type {import('../trial.js').Trial} */ trial) => {
      const single = side === 'disk' && { single: singleCommitRate() };
      const sample = { ...(await saturate(trial, channels, seconds)), ...single };
      const { disk, memory } = Object.assign(round, { [side]: sample });
      // The target takes both samples of a round, and either may come first.
      if (disk && memory) {
        disk.target = Math.min(TIMES_THE_DISK * disk.single, SHARE_OF_MEMORY * memory.rate);
        disk.verdict = disk.target / disk.rate;
        round = {};
      }
      return sample;
    };

    return {
      title: `${PUBLISHERS} publishers, ${channels === 1 ? 'one channel' : 'a channel each'}`,
      figures: [
        { key: 'rate', label: 'publications a second' },
        { key: 'single', label: "the disk's single commits a second" },
        { key: 'target', label: "the lower of 20 times those and half of memory's rate" },
        { key: 'verdict', label: "that over SQLite's rate", max: 1 },
        { key: 'p99', label: 'publish to delivery, p99, µs' },
        { key: 'nodeBusy', label: 'the node busy, %' },
        { key: 'loadBusy', label: 'the generator busy, %' },
      ],
      contenders: [
        { name: 'SQLite', program: 'gyre', config: ON_DISK, run: measure('disk') },
        { name: 'memory', program: 'gyre', config: WITH_RECOVERY, run: measure('memory') },
      ],
    };
  });
}
