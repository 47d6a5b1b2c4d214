// @ts-check
// One run, from the server's start to its exit.
//
// The load is publishers, readers that come and go on every transport, a client that stalls, a
// backend that fails one call in ten, and an operator who reloads the configuration, every third
// time with a mistake. Each connection has a new user, and many channels are used once, so whatever
// the server keeps by name would pile up. Every actor waits for its acknowledgements, so a busy
// machine lowers the load. A wait fails after 60 s, or GYRE_TEST_DEADLINE_MS.
//
// The run stops at the first of these rules that is broken, and saves the server's log:
// - A subscriber gets each publication once, intact and in order. Only `slow_consumer: latest` may
//   skip.
// - A recovery brings all that was missed. It may fail only if history is too short.
// - A connection or a subscription ends only because it stalled, because the API or the backend's
//   failure ended it, or with a code that a lack of CPU can cause. Only a stalled one may end
//   without a code.
// - Before half of its departures, and at the end, a reader gets all that was acknowledged.
// - From the middle third of the samples to the last, the median of resident memory grows by at
//   most 2 MiB or 5%, whichever is more, and that of descriptors by at most 10 or 10%.
// - When all have left, no more descriptors are open than at the start, and the gauges of clients,
//   users, channels, subscriptions, queued bytes and proxy calls are 0.
// - Every kind of load happens within the first 5 minutes.
// - SIGTERM ends the server with status 0, and standard error holds no sanitizer's report.
import { DEADLINE_MS, Scope, saveFiles, until } from '../support/js/index.js';
import { startFlakyBackend } from './backend.js';
import { judge } from './flatness.js';
import { startNode } from './node.js';
import { callOften, reloadOften } from './operator.js';
import { makeFeeds, startPublishers } from './publishers.js';
import { startReaders } from './readers.js';
import { countLines, progressLine, seriesLine } from './report.js';
import { Run } from './run.js';
import { stall } from './stalls.js';

/**
 * @typedef {import('./node.js').Node} Node
 * @typedef {{ minutes: number, seed: number, scale: number, tls: boolean, skipMemory: boolean }}
 *   Settings
 */

const RSS_MIB_ALLOWANCE = { least: 2, share: 0.05 };
const DESCRIPTOR_ALLOWANCE = { least: 10, share: 0.1 };
const WARM_UP_LIMIT_MS = 5 * DEADLINE_MS;
const MOST_SAMPLES = 1800;
const LEAST_SAMPLES = 9;
const SANITIZER_REPORT = /^.*(\w+Sanitizer|runtime error:)[^]{0,6000}/m;

/**
 * Starts every actor. The promise resolves when all have finished.
 * @param {Run} run
 * @param {Node} node
 */
function startLoad(run, node) {
  /** @param {Promise<unknown>[]} actors */
  const all = (actors) => Promise.all(actors.map((actor) => actor.catch((e) => run.fail(e))));
  const feeds = makeFeeds();
  const published = all(startPublishers(run, node, feeds));
  const readers = startReaders(run, node, feeds, published);
  const others = [stall, reloadOften, callOften].map((actor) => actor(run, node));
  return all([published, ...readers, ...others]);
}

/** Waits until every kind of load has happened. @param {Run} run */
async function warmUp(run) {
  const deadline = performance.now() + WARM_UP_LIMIT_MS;
  while (run.missing.length > 0 && !run.ending) {
    if (performance.now() > deadline) throw new Error(`never happened: ${run.missing.join('; ')}`);
    await run.rest(250);
  }
  run.warmingUp = false;
}

/**
 * Samples the server for `minutes`, or until a fault.
 * @param {Run} run
 * @param {Node} node
 * @param {number} minutes
 */
async function watch(run, node, minutes) {
  /** @type {{ rss: number[], descriptors: number[] }} */
  const series = { rss: [], descriptors: [] };
  const start = performance.now();
  const elapsed = () => (performance.now() - start) / 60_000;
  for (let minute = 1; elapsed() < minutes || series.rss.length < LEAST_SAMPLES; ) {
    await run.rest(Math.max(50, minutes * 60_000 / MOST_SAMPLES));
    if (run.ending) break;
    const [rss, descriptors] = [node.rssMib(), node.descriptors()];
    series.rss.push(rss);
    series.descriptors.push(descriptors);
    if (elapsed() >= minute) console.log(progressLine(minute++, rss, descriptors, run.counts));
  }
  return series;
}

/**
 * Waits until `remains` finds nothing.
 * @param {() => string[] | Promise<string[]>} remains
 */
async function untilNone(remains) {
  /** @type {string[]} */
  let found = [];
  await until(async () => (found = await remains()).length === 0).catch((error) => {
    throw found.length > 0 ? new Error(`after all clients had left, ${found.join(', ')}`) : error;
  });
}

/**
 * Plays the load, prints the figures, and throws at a broken rule.
 * @param {Run} run
 * @param {Node} node
 * @param {{ server: import('node:http').Server }} backend
 * @param {Settings} settings
 */
async function play(run, node, backend, { minutes, skipMemory }) {
  const idle = node.descriptors();
  const load = startLoad(run, node);
  await warmUp(run);

  const cpuSeconds = async () => {
    const { user, system } = process.cpuUsage();
    return [await node.cpuSeconds(), (user + system) / 1e6, performance.now() / 1000];
  };
  const before = await cpuSeconds();
  const series = await watch(run, node, minutes);
  if (run.fault) throw run.fault;
  const [server, generator, wall] = (await cpuSeconds()).map((after, i) => after - before[i]);
  run.end();
  await load;
  if (run.fault) throw run.fault;

  const rss = judge(series.rss, RSS_MIB_ALLOWANCE);
  const descriptors = judge(series.descriptors, DESCRIPTOR_ALLOWANCE);
  const [serverShare, generatorShare] = [server, generator].map((s) => (100 * s / wall).toFixed(1));
  console.log(`CPU, of one core: the server ${serverShare}%, the generator ${generatorShare}%`);
  console.log(seriesLine(skipMemory ? 'RSS in MiB, not judged' : 'RSS in MiB', rss, 1));
  console.log(seriesLine('descriptors', descriptors, 0));

  await untilNone(node.busyGauges);
  node.api.agent.destroy();
  node.front.agent.destroy();
  backend.server.closeAllConnections();
  await untilNone(() => {
    const held = node.descriptors();
    return held > idle ? [`${held} descriptors are open, and ${idle} were at the start`] : [];
  });
  console.log(`idle again: ${node.descriptors()} descriptors (${idle} at the start), gauges at 0`);

  if (!rss.flat && !skipMemory) throw new Error('the memory is not flat');
  if (!descriptors.flat) throw new Error('the number of descriptors is not flat');
}

/**
 * Prints its own report, and tells whether all rules held. After a fault, actors may be left
 * waiting: the process should exit.
 * @param {Settings} settings
 */
export async function soak(settings) {
  const { minutes, seed, scale, tls } = settings;
  const secured = tls ? 'clients' : 'the API';
  console.log(`${minutes} min, seed ${seed}, scale ${scale}, TLS for ${secured}`);
  const scope = new Scope();
  const run = new Run(seed, scale);
  const backend = await startFlakyBackend(scope, run);
  const node = await startNode(scope, backend, tls);
  await play(run, node, backend, settings).catch((error) => run.fail(error));
  const problems = run.fault ? [run.fault.message] : [];
  for (const line of countLines(run.counts)) console.log(line);

  const gyre = node.server.process;
  const status = await gyre.stop('SIGTERM');
  if (status !== 0) problems.push(`the server ended with ${status}`);
  const report = SANITIZER_REPORT.exec(gyre.stderr);
  if (report) problems.push(`a sanitizer reported:\n${report[0]}`);
  // The status has been judged.
  node.server.expectedStatus = status;
  await scope.end();

  if (problems.length === 0) {
    console.log('passed: no silent loss, exit status 0, no sanitizer report');
    return true;
  }
  for (const problem of problems) console.log(`FAILED: ${problem}`);
  const directory = saveFiles('gyre-soak-', { 'server.log': gyre.stderr });
  console.log(`The server's log is ${directory}/server.log`);
  return false;
}
