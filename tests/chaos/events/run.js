// @ts-check
// Three nodes tell a flaky backend who is online, while they are killed, restarted and reloaded.
// The backend never resynchronises: its picture is made of events alone.
//
// Tabs open, reload and close, while a third of the POSTs fail or time out, some after the backend
// has acted on them. These must hold:
// - The backend's picture ends equal to the truth, for users and for channels.
// - In the order of their versions, each one's events come and go in turn.
// - Every connection is reported in order, unless its node was killed, or gave up on the backend
//   while it stopped. Then the backend is told that events are lost.
// - A user who only reloads never goes offline, unless away for over half the grace period, or the
//   machine stalled a node.
// - Every POST passes the check of the `standardwebhooks` library, and an id always has the same
//   event.
import { setTimeout as sleep } from 'node:timers/promises';
import { startReceiver, startReporting } from '../../support/js/events.js';
import { Dice, Scope, crash, saveFiles, until } from '../../support/js/index.js';
import { startRedis } from '../../support/js/redis/index.js';
import { brokenTurns, differences, untoldConnections } from './checks.js';
import { Crowd } from './crowd.js';

/** @typedef {import('./crowd.js').Server} Server */
/** @typedef {Awaited<ReturnType<typeof startReceiver>>} Receiver */

export const summary = 'Three nodes tell a flaky backend who is online, through kills and reloads';

export const USAGE = `Usage: ./dev chaos events [FLAG...]

  --seed N        Chooses the faults' order, victims and timing (a new one each run)
  --rounds N      Times that it is played, on new servers each time (1)`;

const GRACE_MS = 2000;
const POST_TIMEOUT_MS = 500;
const EVENTS = { grace: `${GRACE_MS}ms`, node_timeout: '3s', timeout: `${POST_TIMEOUT_MS}ms` };
const FAULTS = ['kill', 'kill', 'kill', 'kill', 'restart', 'restart', 'SIGHUP', 'SIGHUP', 'outage'];
const MAX_SHOWN = 8;

/**
 * Has a third of the POSTs fail, some of them after the backend has acted on them.
 * @param {Receiver} receiver
 * @param {Dice} dice
 */
function makeFlaky(receiver, dice) {
  /** @type {((call: any) => unknown)[]} */
  const failures = [
    ({ response }) => response.writeHead(500).end(),
    ({ response }) => response.destroy(),
    (call) => (receiver.accept(call), call.response.destroy()),
    (call) => sleep(3 * POST_TIMEOUT_MS).then(() => receiver.acknowledge(call)),
  ];
  receiver.behave = (call) =>
    void (dice.oneIn(3) ? dice.pick(failures)(call) : receiver.acknowledge(call));
}

class Stage {
  /** @type {Server[]} Every node that there has been. */
  servers = [];
  /** @type {Set<Server>} */
  running = new Set();
  #launch;

  /**
   * @param {Receiver} receiver
   * @param {() => Promise<Server>} launch
   */
  constructor(receiver, launch) {
    this.receiver = receiver;
    this.#launch = launch;
  }

  async addNode() {
    const server = await this.#launch();
    this.servers.push(server);
    this.running.add(server);
  }

  /**
   * @param {string} fault
   * @param {Dice} dice
   */
  async strike(fault, dice) {
    const victim = dice.pick([...this.running]);
    const lengthMs = dice.between(0, 1500);
    if (fault === 'SIGHUP') return victim.process.signal('SIGHUP');
    if (fault === 'outage') {
      const { behave } = this.receiver;
      this.receiver.refuse();
      await sleep(lengthMs);
      this.receiver.behave = behave;
      return;
    }
    this.running.delete(victim);
    await (fault === 'kill' ? crash(victim) : victim.stop());
    await sleep(lengthMs);
    await this.addNode();
  }

  /** @param {Crowd} crowd */
  problems(crowd) {
    const { events, users, channels } = this.receiver;
    const gaveUp = this.servers.filter(({ process }) => process.stderr.includes('stopping with events'));
    const isTold = gaveUp.length === 0 || events.some(({ reason }) => reason === 'overflow');
    const connections = crowd.connections
      .filter(({ server }) => !server.expectedStatus && !gaveUp.includes(server))
      .map(({ id, client }) => ({ id, ended: Boolean(client.ending) }));
    return [
      ...(crowd.settled ? [] : ['some tabs cannot connect']),
      ...(isTold ? [] : ['a node gave up on its events, and the backend was not told']),
      ...differences('online', users.names, crowd.truth.users),
      ...differences('occupied', channels.names, crowd.truth.channels),
      ...brokenTurns(events),
      ...untoldConnections(events, connections),
    ];
  }

  /**
   * Not judged: a regular who was slow to return, and all if the machine stalled a node.
   * @param {Crowd} crowd
   */
  flickers(crowd) {
    if (this.servers.some(({ process }) => process.stderr.includes('reported anew'))) return [];
    return [...crowd.longestAbsenceMs]
      .filter(([user, ms]) => ms < GRACE_MS / 2 && this.receiver.story.includes(`user_offline ${user}`))
      .map(([user, ms]) => `${user} went offline, and was away for at most ${Math.round(ms)} ms`);
  }

  saveEvidence() {
    const logs = this.servers.map(({ process }, i) => [`node${i + 1}.log`, process.stderr]);
    const events = JSON.stringify(this.receiver.events);
    return saveFiles('gyre-chaos-', { ...Object.fromEntries(logs), 'events.json': events });
  }
}

/**
 * @param {Scope} scope
 * @param {number} seed
 */
async function play(scope, seed) {
  const receiver = await startReceiver(scope, undefined);
  const engine = (await startRedis(scope, {})).engine({});
  const stage = new Stage(receiver, () => startReporting(scope, receiver, EVENTS, { engine }, {}));
  while (stage.running.size < 3) await stage.addNode();
  // How often the others' dice are thrown depends on timing, so the faults have their own.
  const dice = new Dice(`${seed} events`);
  makeFlaky(receiver, new Dice(`${seed} backend`));
  const crowd = new Crowd(() => [...stage.running], new Dice(`${seed} crowd`));

  try {
    for (const fault of dice.shuffled(FAULTS)) {
      await sleep(dice.between(200, 1500));
      await stage.strike(fault, dice);
    }
    crowd.restless = false;
    await until(() => stage.problems(crowd).length === 0).catch(() => {});
    const problems = [...stage.problems(crowd), ...stage.flickers(crowd), ...receiver.faults];
    if (problems.length > 0) {
      console.log([`Seed ${seed}: FAILED`, ...problems.slice(0, MAX_SHOWN)].join('\n  '));
      console.log(`The logs and the events are in ${stage.saveEvidence()}`);
      console.log(`To play it again: ./dev chaos events --seed ${seed}`);
      return false;
    }
    const { users, channels } = crowd.truth;
    console.log(`Seed ${seed}: ${crowd.connections.length} connections, ${crowd.reloads} page reloads, ` +
      `${receiver.events.length} events and ${receiver.repeats} repeats; ` +
      `${users.length} online, ${channels.length} occupied: ok`);
    return true;
  } finally {
    receiver.recover();
    await crowd.end();
  }
}

/** @param {number} seed */
export const playRound = (seed) => Scope.run((scope) => play(scope, seed));
