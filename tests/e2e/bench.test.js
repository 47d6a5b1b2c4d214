// The load generator of bench/server. Its figures are not judged here.
import assert from 'node:assert/strict';
import { availableParallelism } from 'node:os';
import path from 'node:path';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { table } from '../../bench/server/comparison.js';
import { Ledger } from '../../bench/server/ledger.js';
import { GYRE, Process } from '../support/js/index.js';

const MAIN = fileURLToPath(new URL('../../bench/server/main.js', import.meta.url));
const PINNED = { skip: availableParallelism() < 2 && 'needs two cores' };

function twoIssued() {
  const ledger = new Ledger();
  const reader = ledger.open('news');
  const receive = (data, offset) => ledger.receive(reader, { data, offset });
  return { ledger, reader, receive, first: ledger.issue('news'), second: ledger.issue('news') };
}

async function bench(args, env) {
  const child = new Process([process.execPath, MAIN, ...args], { env: { GYRE_BIN: GYRE, ...env } });
  return { status: await child.exited(), stdout: child.stdout, stderr: child.stderr };
}

test('a delivery is outstanding until it arrives', () => {
  const { ledger, reader, receive, first, second } = twoIssued();
  receive(first);
  assert.equal(ledger.outstanding, 1);
  assert.throws(() => ledger.close(reader), /left at 1 of 2/);
  receive(second, 2);
  assert.deepEqual([ledger.outstanding, ledger.delivered], [0, 2]);
});

test('a skipped, repeated or altered delivery is a fault', () => {
  const { receive, first, second } = twoIssued();
  assert.throws(() => receive(second), /lost or out of order/);
  receive(first);
  assert.throws(() => receive(first), /repeated/);
  assert.throws(() => receive({ ...second, channel: 'sport' }), /wrong publication/);
  assert.throws(() => receive({ ...second, text: 'The ferry' }), /wrong publication/);
  assert.throws(() => receive(second, 3), /wrong publication/);
});

test('a target is judged by the median of the ratios within rounds', () => {
  const rounds = [
    [10, 20],
    [90, 30],
    [40, 40],
  ].map((pair) => pair.map((cpu) => ({ cpu })));
  const judged = (maxRatio) => {
    const figures = [{ key: 'cpu', label: 'CPU', maxRatio }];
    return table(
      new Map([[{ title: '', contenders: [{ name: 'a' }, { name: 'b' }], figures }, rounds]]),
    );
  };
  assert.match(judged(1), /CPU +40 +30 +1\.00x +0\.50-3\.00 +<= 1x +met/);
  assert.match(judged(0.99), /MISSED/);
});

test('a figure that the baseline lacks has no ratio', () => {
  const figures = [{ key: 'calls', label: 'calls', max: 4 }];
  const comparison = { title: '', contenders: [{ name: 'a' }, { name: 'b' }], figures };
  assert.match(table(new Map([[comparison, [[{ calls: 5 }, {}]]]])), /calls +5 +<= 4 +MISSED/);
});

test('a small run goes through and prints its table', PINNED, async () => {
  const { status, stdout, stderr } = await bench(['subscriptions', '--rounds=1', '--scale=0.002']);
  assert.equal(status, 0, stderr);
  assert.match(stdout, /of 30 +of 3 .*\n +CPU per pair/);
});

test('the Redis scenario goes through, here with Gyre on both sides', PINNED, async () => {
  const args = ['redis', '--rounds=1', '--scale=0.01', '--seconds=0.05'];
  const { status, stdout, stderr } = await bench(args, { CENTRIFUGO_BIN: GYRE });
  assert.equal(status, 0, stderr);
  assert.equal(stdout.match(/Redis's CPU per publication/g).length, 3);
});

test('one crowd runs at two sizes, and the storm beside a quiet run', PINNED, async () => {
  const args = ['crowds/revoke', 'storm', '--rounds=1', '--scale=0.002', '--seconds=0.05'];
  const env = { GYRE_BENCH_BIN: path.join(path.dirname(GYRE), 'gyre-bench') };
  const { status, stdout, stderr } = await bench(args, env);
  assert.equal(status, 0, stderr);
  assert.match(stdout, /crowds\/revoke +full +a tenth .*\n +longest stall of a command, ms +\d/);
  assert.match(stdout, /clients that got in +20\b/);
  assert.doesNotMatch(stdout, /NaN/);
});

test('a server that ends fails the run', PINNED, async () => {
  const { status, stdout, stderr } = await bench(['history'], { GYRE_BIN: '/bin/false' });
  assert.deepEqual([status, stdout], [1, '']);
  assert.match(stderr, /false ended with 1/);
});

test('a wrong argument is named', async () => {
  assert.match((await bench(['histroy'])).stderr, /no scenario 'histroy'/);
  assert.match((await bench(['crowds/jion'])).stderr, /no crowd 'jion'/);
  assert.match((await bench(['--scale=none'])).stderr, /--scale is 'none'/);
});
