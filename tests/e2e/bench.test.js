// The benchmark harness: its statistic, its report and its files. No speed is judged here.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import path from 'node:path';
import { test } from 'node:test';
import { chart } from '../../bench/harness/chart.js';
import { report } from '../../bench/harness/report.js';
import { roundsLeft } from '../../bench/harness/runner.js';
import { passed, ratioTo } from '../../bench/harness/statistics.js';
import { SCENARIOS, scenariosNamed } from '../../bench/scenarios/index.js';
import { PROGRAMS } from '../support/js/bench.js';
import { GYRE, Process, inProject, tempDir } from '../support/js/index.js';

const MAIN = inProject('bench/harness/main.js');
const PINNED = { skip: availableParallelism() < 2 && 'needs two cores' };
const TINY = ['--only=floor', '--scale=0.002', '--seconds=0.2'];

const PACED = SCENARIOS.get('paced');

/** Each round gives some contenders of `paced` a CPU figure, or a whole sample. */
function resultOf(...rounds) {
  const sample = (cpu) => (typeof cpu === 'number' ? { ok: true, cpu_ns_per_delivery: cpu } : cpu);
  return {
    date: '2026-01-01',
    conditions: {
      machine: 'a <small> machine',
      settings: { seconds: 3, scale: 1 },
      loads: [{}],
      contenders: PACED.contenders.filter(({ name }) => name in rounds[0]),
    },
    versions: {},
    rounds: rounds.map((round) =>
      Object.fromEntries(Object.entries(round).map(([name, cpu]) => [name, sample(cpu)])),
    ),
  };
}

const bench = (args, env) =>
  new Process([process.execPath, MAIN, ...args], { env: { ...PROGRAMS, ...env } }).finished();

const saved = (directory) => JSON.parse(readFileSync(path.join(directory, 'results.json'))).scenarios;

test('a ratio is the median of the ratios within rounds, without those that failed', () => {
  const result = resultOf(
    { Gyre: 10, Floor: 20 },
    { Gyre: 90, Floor: 30 },
    { Gyre: 115, Floor: 100 },
    { Gyre: 10, Floor: { failure: 'crashed' } },
  );
  assert.deepEqual(ratioTo(result, PACED.figures[0], 'Floor'), { median: 1.15, least: 0.5, most: 3 });
});

test('one round in which Gyre lost a message fails the run, and one in which a peer did does not', () => {
  const good = { Gyre: 10, NATS: 10 };
  const lossy = { ok: false, cpu_ns_per_delivery: 10 };
  assert.equal(passed(resultOf(good, { ...good, Gyre: lossy })), false);
  assert.equal(passed(resultOf(good, { ...good, NATS: lossy })), true);
});

test('a doubtful run counts, and is marked in the table and in the chart', () => {
  const limited = { ok: true, cpu_ns_per_delivery: 4000, generator_limited: true };
  const result = resultOf({ Gyre: 2000, Floor: 2000 }, { Gyre: 2000, Floor: limited });
  const entries = [{ name: 'paced', scenario: PACED, result }];
  assert.match(report(entries), /Floor \| 3\.00 µs \(2\.00 to 4\.00\).*by the generator in 1 of 2/);
  assert.match(chart(entries), />3\.00 µs \*<[^]*\* In some round: limited by the generator/);
  assert.match(chart(entries), /a &#60;small&#62; machine/);
});

test('the chart draws Gyre without TLS as a reference, and not as a rival of the peers', () => {
  const scenario = SCENARIOS.get('wss');
  const result = resultOf(Object.fromEntries(scenario.contenders.map(({ name }) => [name, 1000])));
  result.conditions.contenders = scenario.contenders;
  const bars = chart([{ name: 'wss', scenario, result }]).matchAll(/<rect class="(\w+)"/g);
  assert.equal([...bars].map(([, kind]) => kind).join(' '), 'page gyre peer peer peer reference reference');
});

test('a word names a scenario, a group, or what comes before a slash', () => {
  const named = (word) => scenariosNamed(word).map(([name]) => name);
  assert.deepEqual(named('latency'), ['latency']);
  assert.deepEqual(named('headline'), ['paced', 'wss', 'burst', 'unicast', 'connect', 'idle']);
  assert.deepEqual(named('history'), ['history/paced', 'history/unicast']);
});

test('rounds alternate in order, also after a break', () => {
  const left = roundsLeft({ scenario: { contenders: [1, 2, 3] }, result: { rounds: [{}] }, rounds: 3 });
  assert.deepEqual(left.map(String), ['3,2,1', '1,2,3']);
});

test('a small run is saved, resumed, joined by another scenario and reported again', PINNED, async (t) => {
  const directory = tempDir(t, {});
  const run = async (...args) => {
    const result = await bench([...args, `--out=${directory}`]);
    assert.equal(result.status, 0, result.stderr);
    return result;
  };

  const first = await run('paced', '--rounds=1', ...TINY);
  assert.match(first.stderr, /\[2\/2\] paced, round 1 of 1: Floor: [\d.,]+ µs/);
  const [round] = saved(directory).paced.rounds;
  assert.ok(round.Gyre.deliveries > 0 && round.Floor.deliveries > 0);

  await run('paced', '--rounds=2', '--resume', ...TINY);
  await run('connect', '--rounds=1', ...TINY);
  const { paced, connect } = saved(directory);
  assert.deepEqual([paced.rounds[0], paced.rounds.length, connect.rounds.length], [round, 2, 1]);
  assert.match(readFileSync(path.join(directory, 'chart.svg'), 'utf8'), /Paced[^]*Connect/);
  assert.match((await run('--report')).stdout, /## paced:[^]*Rounds: 2[^]*## connect:/);

  const other = await bench(['paced', '--resume', ...TINY, '--seconds=1', `--out=${directory}`]);
  assert.match(other.stderr, /cannot resume .* other settings/);
  assert.deepEqual(saved(directory).paced, paced);
});

test('a server that ends is reported, and the other runs go on', PINNED, async (t) => {
  const args = ['connect', '--rounds=2', ...TINY, `--out=${tempDir(t, {})}`];
  const { status, stdout } = await bench(args, { GYRE_FLOOR_BIN: '/bin/false' });
  assert.equal(status, 1);
  assert.match(stdout, /\| Gyre \| [\d.,]+ µs[^]*failed in 2 of 2[^]*Floor: \/bin\/false ended with 1/);
});

test('two builds of Gyre are compared', PINNED, async () => {
  const { status, stdout, stderr } = await bench(['connect', '--rounds=1', ...TINY, '--against', GYRE]);
  assert.equal(status, 0, stderr);
  assert.match(stdout, /\| \/.* \| [\d.,]+ µs \| [\d.]+x \|/);
});

test('a wrong argument is named, and unreadable results are left alone', async (t) => {
  assert.match((await bench(['pacde'])).stderr, /no scenario 'pacde'/);
  assert.match((await bench(['--only=nat'])).stderr, /no server 'nat'/);
  assert.match((await bench(['--report', '--profile'])).stderr, /do not go together/);
  const directory = tempDir(t, { 'results.json': '{"format":0}' });
  assert.match((await bench(['--report', `--out=${directory}`])).stderr, /its format is not 2/);
});
