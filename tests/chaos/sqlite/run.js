// @ts-check
// Kills a node on SQLite again and again under load, and checks what its clients saw.
//
// Sixteen publishers repeat a call that was cut off under the same idempotency key. Four clients on
// the SDK subscribe with recovery to four channels, one of which never gets a publication. Up to 50
// ms after they are all back, the node is killed and started again on the same file. Three
// EventSource clients read too, but a kill does not wait for them. Being told of a loss fails the
// run.
import { setTimeout as sleep } from 'node:timers/promises';
import { Dice, Scope, sqliteEngine, until } from '../../support/js/index.js';
import { check } from '../checker.js';
import { saveEvidence } from '../evidence.js';
import { wholeNumber } from '../flags.js';
import { Node } from '../nodes.js';
import { checkGaps, checkStreams } from '../stream_checker.js';
import { BUSY_CHANNELS, Traffic } from '../traffic.js';
import { Publishers } from './publishers.js';

export const summary = 'One node with its history on disk, killed 100 times';

export const USAGE = `Usage: ./dev chaos sqlite [FLAG...]

  --seed N        Chooses the moments of the kills (a new one each run)
  --rounds N      Times that it is played, on a new file each time (1)
  --kills N       In each round (100)

GYRE_BIN names a ready server. The status is 1 if a check failed.`;

export const FLAGS = /** @type {const} */ ({ kills: { type: 'string' } });

const SHOWN_VIOLATIONS = 10;
const FIRST_EPOCH_LENGTH = 8;

/**
 * Waits until every subscription has been made again since `since`, and returns those events.
 * @param {Traffic} traffic
 * @param {number} since
 */
async function resubscriptions(traffic, since) {
  const latest = () => traffic.readers.map(({ events }) => {
    for (let i = events.length - 1; i >= 0 && events[i].at > since; --i) {
      const event = events[i];
      if (event.type === 'subscribed') return event;
    }
    return undefined;
  });
  await until(() => latest().every(Boolean), 'every client to subscribe');
  return latest();
}

/**
 * @param {Node} node
 * @param {Traffic} traffic
 * @param {Dice} dice
 * @param {number} kills
 */
async function killRepeatedly(node, traffic, dice, kills) {
  for (let kill = 1; kill <= kills; ++kill) {
    await sleep(dice.between(0, 50));
    await node.kill();
    const died = traffic.now();
    await node.restart();
    const failed = (await resubscriptions(traffic, died)).findIndex((event) => !event?.recovered);
    if (failed < 0) continue;
    const { name, channel } = traffic.readers[failed];
    throw new Error(`${name} did not recover ${channel} after kill ${kill}`);
  }
}

/**
 * Each start adds its own letters to a stream's first epoch. Without them, the checker requires
 * that an offset holds one publication through all the kills.
 * @param {import('../stream_checker.js').StreamRecord} record
 */
function keepFirstEpochs(record) {
  const positions = [
    ...record.attempts.map(({ ack }) => ack),
    ...record.readers.flatMap(({ events }) => events),
  ];
  for (const position of positions) {
    if (!position || !('epoch' in position)) continue;
    position.epoch = position.epoch.slice(0, FIRST_EPOCH_LENGTH);
  }
}

/** @param {Traffic} traffic */
async function judge(traffic) {
  const due = Object.fromEntries(BUSY_CHANNELS.map((name) => [name, traffic.readerCount(name)]));
  const delivered = () => traffic.attempts.every(({ channel, receipts }) => receipts >= due[channel]);
  // If they never all arrive, the checker says which are missing.
  await until(delivered).catch(() => {});
  const violations = [...traffic.records()].flatMap(([channel, record]) => {
    keepFirstEpochs(record);
    const found = [...check(record), ...checkStreams(record), ...checkGaps(record.streams, 0, false)];
    return found.map(({ text }) => `${channel}: ${text}`);
  });
  if (violations.length > 0) throw new Error(violations.slice(0, SHOWN_VIOLATIONS).join('\n'));
}

/**
 * @param {Scope} scope
 * @param {number} seed
 * @param {number} kills
 */
async function play(scope, seed, kills) {
  const node = await Node.start(scope, 'node', sqliteEngine(scope));
  const dice = new Dice(String(seed));
  // Its quiet channel gets nothing at all, so that its epoch has only ever been read.
  const traffic = new Traffic([node], new Dice(`${seed} traffic`));
  traffic.addStreamClients(node);
  /** @type {Publishers | undefined} */
  let publishers;
  try {
    await resubscriptions(traffic, 0);
    await until(() => traffic.streams.every(({ events }) => events.length > 0), 'every EventSource');
    publishers = new Publishers(node, traffic);
    await killRepeatedly(node, traffic, dice, kills);
    await until(() => publishers?.finish(), 'the last acknowledgements');
    await judge(traffic);

    const { attempts, readers } = traffic;
    const delivered = attempts.reduce((sum, { receipts }) => sum + receipts, 0);
    console.log(`Seed ${seed}: ${kills} kills, ${publishers.interrupted} calls cut off, ` +
      `${attempts.length} acknowledged, ${delivered} delivered, ` +
      `${kills * readers.length} recoveries, ${traffic.streamCounts(0).resumed} resumed: ok`);
    return true;
  } catch (error) {
    console.log(`Seed ${seed}: FAILED\n${/** @type {Error} */ (error).message}`);
    console.log(`The log and the record are in ${saveEvidence([node], traffic)}`);
    console.log(`To play it again: ./dev chaos sqlite --seed ${seed} --kills ${kills}`);
    return false;
  } finally {
    publishers?.stop();
    traffic.stop();
  }
}

/**
 * @param {number} seed
 * @param {{ kills?: string }} flags
 */
export function playRound(seed, { kills = '100' }) {
  const count = wholeNumber('kills', kills, 1);
  return Scope.run((scope) => play(scope, seed, count));
}
