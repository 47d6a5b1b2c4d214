// @ts-check
// What a fault's script may ask of a trial, whatever its traffic is.
import { setTimeout as sleep } from 'node:timers/promises';
import { statusOf } from '../../support/js/index.js';

/** @typedef {import('../nodes.js').Node} Node */

/** How long /ready may be wrong, either way. */
export const READY_MS = 10_000;
/** How long anything else may take to come right. */
export const HEAL_MS = 20_000;
const POLL_MS = 25;
const MAX_SHOWN = 8;

/**
 * Polls until `problems` lists none, and returns the milliseconds that took. Throws past `limitMs`.
 * @param {number} limitMs
 * @param {() => string[] | Promise<string[]>} problems
 */
export async function within(limitMs, problems) {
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
export function fail(when, problems) {
  const lines = problems.slice(0, MAX_SHOWN);
  if (problems.length > MAX_SHOWN) lines.push(`and ${problems.length - MAX_SHOWN} more`);
  throw new Error([`${when}:`, ...lines].join('\n  '));
}

export class BaseTrial {
  /** @type {number | undefined} From the start of the fault until /ready said so. */
  noticeMs;

  /**
   * @param {Node[]} nodes
   * @param {import('../../support/js/dice.js').Dice} dice
   * @param {{ busy: string[], quiet: string }} channels The quiet one gets nothing after the fault.
   */
  constructor(nodes, dice, channels) {
    this.nodes = nodes;
    this.dice = dice;
    this.channels = channels;
  }

  /**
   * Returns a function that counts the calls that are sent from now on, and acknowledged.
   * @abstract
   * @returns {() => number}
   */
  countAcknowledged() {
    throw new Error('a trial must count its own traffic');
  }

  /**
   * Leaves two masters in use for longer than it takes a node to switch to the new one and tell its
   * subscribers. What the old one acknowledges after that needs a notice of its own.
   */
  outlastSwitch() {
    return sleep(this.dice.between(1500, 2200));
  }

  /** Leaves things as they are for a moment. */
  linger() {
    return sleep(this.dice.between(0, 800));
  }

  /**
   * Waits until `count` calls have been sent and acknowledged.
   * @param {number} count
   */
  async acknowledged(count) {
    const counted = this.countAcknowledged();
    await within(HEAL_MS, () =>
      counted() < count ? [`only ${counted()} of ${count} calls were acknowledged`] : []);
  }

  /**
   * Waits until `victims`, which have just lost Redis, say so, and no other living node does.
   * @param {Node[]} victims
   */
  async unready(victims) {
    const elapsed = await within(READY_MS, () => this.wrongOnReadiness(victims));
    if (victims.length > 0) this.noticeMs = elapsed;
  }

  /** @param {Node[]} victims */
  async wrongOnReadiness(victims) {
    const wrong = [];
    for (const node of this.nodes.filter(({ alive }) => alive)) {
      const status = await statusOf(node.server, '/ready');
      const due = victims.includes(node) ? 503 : 200;
      if (status !== due) wrong.push(`${node.name}: /ready is ${status}, and must be ${due}`);
    }
    return wrong;
  }
}
