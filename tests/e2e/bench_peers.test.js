// The race of bench/peers: its statistics, its verdicts and its files. No speed is judged here.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import path from 'node:path';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { chart } from '../../bench/peers/chart.js';
import { roundsLeft } from '../../bench/peers/race.js';
import { report } from '../../bench/peers/report.js';
import { SCENARIOS } from '../../bench/peers/scenarios.js';
import { judge, peerWins } from '../../bench/peers/verdicts.js';
import { GYRE, Process, tempDir } from '../support/js/index.js';

const MAIN = fileURLToPath(new URL('../../bench/peers/main.js', import.meta.url));
const PINNED = { skip: availableParallelism() < 2 && 'needs two cores' };
const TINY = ['--only=floor', '--scale=0.002', '--seconds=0.2'];

const PACED = SCENARIOS.get('paced');
const [NEAR_FLOOR, BELOW_PEERS] = PACED.targets;

/** Each round gives some contestants of `paced` a CPU figure, or a whole sample. */
function heatOf(...rounds) {
  const sample = (cpu) => (typeof cpu === 'number' ? { ok: true, cpu_ns_per_delivery: cpu } : cpu);
  return {
    date: '2026-01-01',
    conditions: {
      machine: 'a <small> machine',
      settings: { seconds: 3, scale: 1 },
      contestants: PACED.contestants.filter(({ name }) => name in rounds[0]),
    },
    versions: {},
    rounds: rounds.map((round) =>
      Object.fromEntries(Object.entries(round).map(([name, cpu]) => [name, sample(cpu)])),
    ),
  };
}

async function bench(args, env) {
  const beside = (name) => path.join(path.dirname(GYRE), name);
  const programs = {
    GYRE_BIN: GYRE,
    GYRE_BENCH_BIN: beside('gyre-bench'),
    GYRE_FLOOR_BIN: beside('gyre-floor'),
  };
  const child = new Process([process.execPath, MAIN, ...args], { env: { ...programs, ...env } });
  return { status: await child.exited(), stdout: child.stdout, stderr: child.stderr };
}

const saved = (directory) => JSON.parse(readFileSync(path.join(directory, 'results.json'))).scenarios;

test('a ratio is the median of the ratios within rounds, and may equal its limit', () => {
  const judged = (cpu) =>
    judge(
      heatOf({ Gyre: 10, Floor: 20 }, { Gyre: 90, Floor: 30 }, { Gyre: cpu, Floor: 100 }),
      NEAR_FLOOR,
    );
  assert.deepEqual(judged(115).measured, { median: 1.15, least: 0.5, most: 3 });
  assert.equal(judged(115).outcome, 'met');
  assert.equal(judged(116).outcome, 'missed');
});

test('a target against several is judged by the hardest, and a tie is not below', () => {
  const judged = (NATS) => judge(heatOf({ Gyre: 10, Centrifugo: 40, NATS, Nchan: 20 }), BELOW_PEERS);
  assert.deepEqual([judged(11).outcome, judged(11).rival], ['met', 'NATS']);
  assert.deepEqual([judged(30).outcome, judged(30).rival], ['met', 'Nchan']);
  assert.equal(judged(10).outcome, 'missed');
});

test('a rival that failed or did not run leaves a target incomplete, unless it is missed anyway', () => {
  const judged = (Centrifugo) =>
    judge(heatOf({ Gyre: 10, Centrifugo, NATS: { failure: 'crashed' } }), BELOW_PEERS);
  assert.equal(judged(40).outcome, 'incomplete');
  assert.deepEqual(judged(40).doubts, [
    'NATS failed in 1 of 1',
    'no figure for NATS',
    'no figure for Nchan',
  ]);
  assert.equal(judged(5).outcome, 'missed');
});

test('one round in which Gyre lost a message misses the target, whatever the figures', () => {
  const good = { Gyre: 10, Floor: 10 };
  const heat = heatOf(good, good, { ...good, Gyre: { ok: false, cpu_ns_per_delivery: 10 } });
  assert.equal(judge(heat, NEAR_FLOOR).outcome, 'missed');
});

test('a peer that does better is listed, and the floor is not a peer', () => {
  const heat = heatOf({ Gyre: 10, Floor: 5, Centrifugo: 10, Nchan: 8 });
  const wins = peerWins(heat, PACED.figures).map(({ name, ratio }) => [name, ratio.median]);
  assert.deepEqual(wins, [['Nchan', 1.25]]);
  assert.match(report({ paced: heat }), /\| paced \| CPU per delivery \| Nchan \|.*\| 1\.25x \|/);
});

test('a doubtful trial counts, and is marked in the table and in the chart', () => {
  const limited = { ok: true, cpu_ns_per_delivery: 4000, generator_limited: true };
  const results = { paced: heatOf({ Gyre: 2000, Floor: 2000 }, { Gyre: 2000, Floor: limited }) };
  assert.match(report(results), /Floor \| 3\.00 µs \(2\.00 to 4\.00\).*by the generator in 1 of 2/);
  assert.match(chart(results), />3\.00 µs \*<[^]*\* In some round: limited by the generator/);
  assert.match(chart(results), /a &#60;small&#62; machine/);
});

test('every target names contestants of its scenario', () => {
  for (const [name, { contestants, targets }] of SCENARIOS) {
    const rivals = contestants.slice(1).map((contestant) => contestant.name);
    for (const { against = rivals } of targets) {
      assert.deepEqual(against.filter((rival) => !rivals.includes(rival)), [], name);
    }
  }
});

test('rounds alternate in order, also after a break', () => {
  const left = roundsLeft({ scenario: { contestants: [1, 2, 3] }, heat: { rounds: [{}] }, rounds: 3 });
  assert.deepEqual(left.map(String), ['3,2,1', '1,2,3']);
});

test('a small race is saved, resumed, joined by another scenario and reported again', PINNED, async (t) => {
  const directory = tempDir(t, {});
  const run = async (...args) => {
    const result = await bench([...args, `--out=${directory}`]);
    assert.equal(result.status, 0, result.stderr);
    return result;
  };

  const first = await run('paced', '--rounds=1', ...TINY);
  assert.match(first.stderr, /\[2\/2, 0 s left\] paced, round 1 of 1: Floor: [\d.,]+ µs/);
  const [round] = saved(directory).paced.rounds;
  assert.ok(round.Gyre.deliveries > 0 && round.Floor.deliveries > 0);

  await run('paced', '--rounds=2', '--resume', ...TINY);
  const last = await run('connect', '--rounds=1', ...TINY);
  const { paced, connect } = saved(directory);
  assert.deepEqual([paced.rounds[0], paced.rounds.length, connect.rounds.length], [round, 2, 1]);
  assert.match(readFileSync(path.join(directory, 'chart.svg'), 'utf8'), /Paced[^]*Connect/);
  assert.equal((await run('--report')).stdout, last.stdout);

  const other = await bench(['paced', '--resume', ...TINY, '--seconds=1', `--out=${directory}`]);
  assert.match(other.stderr, /cannot resume .* other settings/);
  assert.deepEqual(saved(directory).paced, paced);
});

test('a server that ends is reported, and the race goes on', PINNED, async (t) => {
  const args = ['connect', '--rounds=2', ...TINY, `--out=${tempDir(t, {})}`];
  const { status, stdout } = await bench(args, { GYRE_FLOOR_BIN: '/bin/false' });
  assert.equal(status, 1);
  assert.match(stdout, /\| Gyre \| [\d.,]+ µs[^]*failed in 2 of 2[^]*Floor: \/bin\/false ended with 1/);
});

test('two builds of Gyre race each other', PINNED, async () => {
  const { status, stdout, stderr } = await bench(['connect', '--rounds=1', ...TINY, '--against', GYRE]);
  assert.equal(status, 0, stderr);
  assert.match(stdout, /\| \/.* \| [\d.,]+ µs \| [\d.]+x \|/);
});

test('a wrong argument is named, and unreadable results are left alone', async (t) => {
  assert.match((await bench(['pacde'])).stderr, /no scenario 'pacde'/);
  assert.match((await bench(['--only=nat'])).stderr, /no server 'nat'/);
  assert.match((await bench(['--report', '--profile'])).stderr, /do not go together/);
  const directory = tempDir(t, { 'results.json': '{"format":2}' });
  assert.match((await bench(['--report', `--out=${directory}`])).stderr, /its format is not 1/);
});
