// Where Gyre's CPU goes in a scenario's measured phase, by perf.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { measureOf, runOnce } from './runner.js';

const TOP_SYMBOLS = 30;
const LINE_WIDTH = 160;

/**
 * Samples `pid` while `work` runs. The timer needs no hardware counters, which most guests lack.
 * @template Result
 * @param {number} pid
 * @param {string} file
 * @param {() => Promise<Result>} work
 */
async function recordDuring(pid, file, work) {
  const flags = ['--event=cpu-clock', '--freq=4999', '--clockid=monotonic', '--no-buildid-cache'];
  const perf = spawn('perf', ['record', ...flags, `--pid=${pid}`, `--output=${file}`], {
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  let stderr = '';
  perf.stderr.on('data', (text) => (stderr += text));
  const closed = once(perf, 'close');
  const result = await work().finally(() => perf.kill('SIGINT'));
  const [status] = await closed;
  if (status) throw new Error(`perf ended with ${status}: ${stderr}`);
  return result;
}

/**
 * @param {string} file
 * @param {string} period
 * @param {string} key
 */
function shares(file, period, key) {
  const flags = ['--stdio', '--quiet', '--field-separator=\t', `--time=${period}`, `--sort=${key}`];
  const text = execFileSync('perf', ['report', `--input=${file}`, ...flags], {
    encoding: 'utf8',
    maxBuffer: 2 ** 26,
    stdio: 'pipe',
  });
  return text
    .split('\n')
    .filter((line) => line.includes('%'))
    .map((line) => {
      const [share, name] = line.split('\t').map((cell) => cell.trim());
      return `${share.padStart(7)}  ${name}`.slice(0, LINE_WIDTH);
    });
}

/**
 * Makes `run` under perf, leaves the recording in `file`, and returns the top of it as text.
 * @param {import('./runner.js').Run} run
 * @param {string} file
 */
export async function profile(run, file) {
  /** @type {import('../scenarios/index.js').Measure} */
  const measure = (start, ...rest) =>
    measureOf(run.scenario)(
      (work) => start((testbed) => recordDuring(testbed.server.program.pid, file, () => work(testbed))),
      ...rest,
    );
  const sample = await runOnce({ ...run, scenario: { ...run.scenario, measure } });
  if (sample.failure) throw new Error(sample.failure);
  const phase = sample.load_began_ns ? 'load' : 'connect';
  const edges = ['began', 'ended'].map((edge) => sample[`${phase}_${edge}_ns`] / 1e9);
  // A crowd reports no times, so its profile covers the whole run.
  const period = edges.every(Number.isFinite) ? edges.map((edge) => edge.toFixed(6)).join() : '0,';

  const symbols = shares(file, period, 'symbol');
  const inUserSpace = symbols.filter((line) => !line.includes('[k]'));
  return [
    ...shares(file, period, 'dso').slice(0, 6),
    '\nTop symbols:',
    ...symbols.slice(0, TOP_SYMBOLS),
    '\nTop symbols outside the kernel:',
    ...inUserSpace.slice(0, TOP_SYMBOLS),
    `\nFor more: perf report --input=${file} --time=${period}`,
  ].join('\n');
}
