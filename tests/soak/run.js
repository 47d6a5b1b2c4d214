// @ts-check
// What the actors of one run share: its pace, its counts and its end.
import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { Dice } from '../support/js/index.js';

const WARM_UP_SPEED = 5;

export class Run {
  /** @type {Map<string, number>} */
  counts = new Map();
  /** @type {Error | undefined} The first thing that went wrong. */
  fault;
  /** True until every kind of load has happened once. Meanwhile rests are shorter. */
  warmingUp = true;

  #seed;
  #names = 0;
  /** @type {Set<string>} */
  #required = new Set();
  #end = new AbortController();

  /**
   * @param {number} seed
   * @param {number} scale
   */
  constructor(seed, scale) {
    this.#seed = seed;
    this.scale = scale;
    setMaxListeners(0, this.#end.signal);
  }

  get ending() {
    return this.#end.signal.aborted;
  }

  /** The required kinds of load that have not happened. */
  get missing() {
    return [...this.#required].filter((kind) => !this.counts.get(kind));
  }

  /** @param {string[]} kinds */
  require(kinds) {
    for (const kind of kinds) this.#required.add(kind);
  }

  /** @param {string} kind */
  count(kind, amount = 1) {
    if (amount > 0) this.counts.set(kind, (this.counts.get(kind) ?? 0) + amount);
  }

  /** A name that was never used, so that whatever the server keeps by name would pile up. */
  freshName() {
    return `n${++this.#names}`;
  }

  /** @param {string} actor */
  dice(actor) {
    return new Dice(`${this.#seed} ${actor}`);
  }

  /** Waits, but not past the run's end. @param {number} ms */
  async rest(ms) {
    const { signal } = this.#end;
    await sleep(this.warmingUp ? ms / WARM_UP_SPEED : ms, null, { signal }).catch(() => {});
  }

  /** As rest(), but shorter at a larger scale, for an actor that is alone. @param {number} ms */
  pace(ms) {
    return this.rest(this.warmingUp ? ms : ms / this.scale);
  }

  end() {
    this.#end.abort();
  }

  /** @param {unknown} error */
  fail(error) {
    this.fault ??= /** @type {Error} */ (error);
    this.end();
  }
}
