// @ts-check
// One fault: steady traffic, the blow, the wait for the nodes to heal, and the verdict.
import { setTimeout as sleep } from 'node:timers/promises';
import { check } from './checker.js';
import { BUSY_CHANNELS, CHANNELS } from './traffic.js';

/** @typedef {import('./nodes.js').Node} Node */

/** How long /ready may be wrong, either way. */
const READY_MS = 10_000;
/** How long anything else may take to come right. */
const HEAL_MS = 20_000;
const POLL_MS = 25;
const MAX_SHOWN = 8;

/**
 * Polls until `problems` lists none, and returns the milliseconds that took. Throws past `limitMs`.
 * @param {number} limitMs
 * @param {() => string[] | Promise<string[]>} problems
 */
async function within(limitMs, problems) {
  const start = performance.now();
  for (; ; await sleep(POLL_MS)) {
    // Judged by when it was asked, so that a stall of this process is not the nodes' fault.
    const late = performance.now() - start > limitMs;
    const left = await problems();
    if (left.length === 0) return performance.now() - start;
    if (late) fail(`after ${limitMs / 1000} s`, left);
  }
}

/**
 * @param {string} when
 * @param {string[]} problems
 */
function fail(when, problems) {
  const lines = problems.slice(0, MAX_SHOWN);
  if (problems.length > MAX_SHOWN) lines.push(`and ${problems.length - MAX_SHOWN} more`);
  throw new Error([`${when}:`, ...lines].join('\n  '));
}

export class Trial {
  /** @type {number | undefined} From the blow until /ready said so. */
  noticeMs;
  /** @type {number | undefined} From the end of the fault until all delivered and were ready. */
  healMs;

  #traffic;
  #start;

  /**
   * @param {Node[]} nodes
   * @param {import('./traffic.js').Traffic} traffic
   * @param {import('./dice.js').Dice} dice
   */
  constructor(nodes, traffic, dice) {
    this.nodes = nodes;
    this.dice = dice;
    this.#traffic = traffic;
    this.#start = traffic.now();
  }

  /**
   * Throws what went wrong.
   * @param {(trial: Trial) => Promise<void>} strike Causes the fault, and ends it.
   * @param {boolean} losesHistory If not, every recovery must succeed.
   */
  async run(strike, losesHistory) {
    const traffic = this.#traffic;
    await within(HEAL_MS, () => this.#unsubscribed());
    traffic.alerting = true;
    traffic.resume();
    await this.acknowledged(this.dice.between(50, 100));

    await strike(this);
    traffic.alerting = false;
    this.healMs = await this.#healed();

    await this.acknowledged(50);
    traffic.pause();
    await within(HEAL_MS, () => this.#unanswered());
    await within(HEAL_MS, () => [...this.#missed(), ...this.#unsubscribed()]);
    const { told } = this.counts();
    if (told > 0 && !losesHistory) throw new Error(`${told} recoveries failed with nothing lost`);
  }

  /** Leaves things as they are for a moment. */
  linger() {
    return sleep(this.dice.between(0, 800));
  }

  /**
   * Waits until `count` publications have been sent and acknowledged.
   * @param {number} count
   */
  async acknowledged(count) {
    const since = this.#traffic.now();
    await within(HEAL_MS, () => {
      const { length } = this.#attemptsSince(since).filter(({ ack }) => ack);
      return length < count ? [`only ${length} of ${count} publications were acknowledged`] : [];
    });
  }

  /**
   * Waits until `victims`, which have just lost Redis, say so, and no other living node does.
   * @param {Node[]} victims
   */
  async unready(victims) {
    const elapsed = await within(READY_MS, () => this.#wrongOnReadiness(victims));
    if (victims.length > 0) this.noticeMs = elapsed;
  }

  /** What has happened in this trial. Recoveries are counted by subscription. */
  counts() {
    const attempts = this.#attemptsSince(this.#start);
    const acknowledged = attempts.filter(({ ack }) => ack).length;
    const failed = attempts.length - acknowledged;
    const counts = { acknowledged, failed, delivered: 0, recovered: 0, told: 0 };
    for (const event of this.#traffic.readers.flatMap(({ events }) => events)) {
      if (event.at < this.#start) continue;
      if (event.type === 'publication') ++counts.delivered;
      else if (event.wasRecovering) ++counts[event.recovered ? 'recovered' : 'told'];
    }
    return counts;
  }

  /** Waits until all nodes deliver and all are ready, neither long before the other. */
  async #healed() {
    const since = this.#traffic.now();
    const undelivered = () => [...this.#unsubscribed(), ...this.#undelivered(since)];
    const unready = () => this.#wrongOnReadiness([]);
    const both = async () => [...undelivered(), ...(await unready())];
    const first = await within(HEAL_MS, async () => (undelivered().length > 0 ? unready() : []));
    return first + (await within(READY_MS, both));
  }

  /** @param {number} since */
  #attemptsSince(since) {
    return this.#traffic.attempts.filter(({ sent }) => sent > since);
  }

  /**
   * Each node must have carried a new publication of each busy channel to every client.
   * @param {number} since
   */
  #undelivered(since) {
    const { clientCount } = this.#traffic;
    const whole = this.#attemptsSince(since).filter((a) => a.ack && a.receipts >= clientCount);
    return this.nodes.flatMap((node) =>
      BUSY_CHANNELS
        .filter((channel) => !whole.some((a) => a.node === node && a.channel === channel))
        .map((channel) => `${channel}: nothing sent through ${node.name} reached all clients`));
  }

  /** @param {Node[]} victims */
  async #wrongOnReadiness(victims) {
    const wrong = [];
    for (const node of this.nodes.filter(({ alive }) => alive)) {
      const status = await node.readiness();
      const due = victims.includes(node) ? 503 : 200;
      if (status !== due) wrong.push(`${node.name}: /ready is ${status}, and must be ${due}`);
    }
    return wrong;
  }

  #unsubscribed() {
    return this.#traffic.readers
      .filter(({ subscription }) => subscription.state !== 'subscribed')
      .map(({ channel, name, subscription }) => `${channel}: ${name} is ${subscription.state}`);
  }

  #unanswered() {
    return this.#traffic.attempts
      .filter(({ answered }) => !answered)
      .map(({ node, id }) => `${node.name} has not answered the publishing of #${id}`);
  }

  /** What may still be on its way. Throws if the checker finds anything else. */
  #missed() {
    const violations = CHANNELS.flatMap((channel) =>
      check(this.#traffic.recordOf(channel)).map(({ kind, text }) => ({
        kind,
        text: `${channel}: ${kind}: ${text}`,
      })));
    const final = violations.filter(({ kind }) => kind !== 'missed');
    if (final.length > 0) fail('the checker found', final.map(({ text }) => text));
    return violations.map(({ text }) => text);
  }
}
