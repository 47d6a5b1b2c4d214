// The load generator of bench/server. Its figures are not judged here.
import assert from 'node:assert/strict';
import { availableParallelism } from 'node:os';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { percentile, table } from '../../bench/server/comparison.js';
import { Ledger } from '../../bench/server/ledger.js';
import * as application from '../../bench/server/storm/application.js';
import * as crowd from '../../bench/server/storm/crowd.js';
import { startBackend } from './support/backend.js';
import { GYRE, Process, defer, startServer } from './support/index.js';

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

test('a percentile is one of the values, and the 100th the greatest', () => {
  const values = Array.from({ length: 200 }, (_, index) => 200 - index);
  assert.deepEqual(
    [50, 99, 100].map((rank) => percentile(values, rank)),
    [100, 198, 200],
  );
});

test('a crowd gets in through the application, which counts its calls', async (t) => {
  const endpoint = await application.listen(1);
  const connect = { enabled: true, endpoint, timeout: '1m', max_concurrent_calls: 1 };
  const server = await startServer(t, { client: { proxy: { connect } } });
  defer(t, crowd.leave);

  await crowd.arrive(server.port, 3);
  const { calls, mostAtOnce } = application.report();
  assert.ok(calls >= 3);
  assert.equal(mostAtOnce, 1);
});

test('a crowd tries again after a temporary error, and after no other', async (t) => {
  const backend = await startBackend(t);
  const connect = backend.proxy('connect', { enabled: true });
  const server = await startServer(t, { client: { proxy: { connect } } });
  backend.on('connect', () => ({ error: { code: 1000, temporary: backend.calls.length === 1 } }));

  await assert.rejects(crowd.arrive(server.port, 1), /sent visitor0 .*"code":1000/);
  assert.ok(backend.calls.length >= 2);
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

test('a server that ends fails the run', PINNED, async () => {
  const { status, stdout, stderr } = await bench(['history'], { GYRE_BIN: '/bin/false' });
  assert.deepEqual([status, stdout], [1, '']);
  assert.match(stderr, /false ended with 1/);
});

test('a wrong argument is named', async () => {
  assert.match((await bench(['histroy'])).stderr, /no scenario 'histroy'/);
  assert.match((await bench(['--scale=none'])).stderr, /--scale is 'none'/);
});
