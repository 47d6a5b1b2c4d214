// Every scenario of `./dev bench`, at a tiny size and with Gyre alone. No figure is judged here.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { describe, test } from 'node:test';
import { runOnce } from '../../bench/harness/runner.js';
import { SCENARIOS } from '../../bench/scenarios/index.js';
import { PROGRAMS } from '../support/js/bench.js';

Object.assign(process.env, PROGRAMS);
// Four scenarios run at once. Each has up to three programs, which are ended on exit.
process.setMaxListeners(20);

const [, ALL_CORES] = /^Cpus_allowed_list:\s*(.*)/m.exec(readFileSync('/proc/self/status', 'utf8'));
const cores = { server: ALL_CORES, load: ALL_CORES, pair: ALL_CORES };
const settings = { seconds: 0.05, scale: 0.002 };

/** Makes a crowd of 10,000 one of 20, and leaves out the waits that only steady the figures. */
async function runTiny(scenario, contender) {
  const brief = scenario.command?.startsWith('crowd') ? {} : { warmup: 0, duration: 0.05, burst: 1 };
  const load = { ...contender.load, ...brief, settle: 0 };
  const sample = await runOnce({ scenario, contender: { ...contender, load }, settings, cores });
  assert.equal(sample.failure, undefined);
  return sample;
}

const CHANGES = {
  // This one compares all of its clients with a tenth of them, so it needs more than one.
  allocations: { load: { clients: 5000 } },
  // No pong is awaited, because a loaded machine could not send one in so short a time.
  pings: {
    pingSeconds: 0,
    config: { 'client.ping_interval': '50ms', 'client.pong_timeout': '-1s' },
    load: { ramp: 0 },
  },
};

describe('scenarios', { concurrency: 4 }, () => {
  for (const [name, scenario] of SCENARIOS) {
    test(`${name} passes its checks and has its main figure`, async () => {
      const sample = await runTiny(scenario, { ...CHANGES[name], ...scenario.contenders[0] });
      assert.notEqual(sample.ok, false, sample.first_trouble);
      assert.deepEqual([sample.cut_off ?? 0, sample.refused ?? 0], [0, 0]);
      assert.ok(Number.isFinite(scenario.figures[0].of(sample)), JSON.stringify(sample));
    });
  }

  test('subscriptions has the same clients in ten channels', async () => {
    const scenario = SCENARIOS.get('subscriptions');
    assert.equal((await runTiny(scenario, scenario.contenders[1])).resubscribes, 4 * 30);
  });

  // Their namespace allows nothing, so a client subscribes only if its grants work.
  for (const name of ['grants', 'patterns/memory', 'patterns/redis']) {
    const scenario = SCENARIOS.get(name);
    for (const contender of scenario.contenders.slice(1)) {
      test(`${name} passes its checks with ${contender.name}`, async () => {
        const sample = await runTiny(scenario, contender);
        assert.equal(sample.ok, true, sample.first_trouble);
      });
    }
  }

  test('event-ids has ids in both forms, and none in the stream that they are compared with', async () => {
    const scenario = SCENARIOS.get('event-ids/paced');
    const bytes = [];
    for (const contender of scenario.contenders) {
      const sample = await runTiny(scenario, contender);
      assert.equal(sample.ok, true, sample.first_trouble);
      bytes.push(sample.bytes_per_delivery);
    }
    const [withIds, without, plain] = bytes;
    const [PAYLOAD_BYTES, LEAST_ID_BYTES] = [128, 20];
    assert.ok(withIds > without + LEAST_ID_BYTES, String(bytes));
    assert.ok(plain > PAYLOAD_BYTES + LEAST_ID_BYTES && plain < withIds, String(bytes));
  });

  test('tls-connect resumes sessions on two threads', async () => {
    const scenario = SCENARIOS.get('tls-connect');
    const contender = scenario.contenders.find(({ twoCores }) => twoCores);
    assert.equal((await runTiny(scenario, contender)).tls_resumed, 9);
  });

  for (const name of ['sizes/header', 'sizes/filter']) {
    test(`${name} is refused past its limit`, async () => {
      const scenario = SCENARIOS.get(name);
      assert.equal((await runTiny(scenario, scenario.contenders.at(-1))).accepted, 0);
    });
  }
});
