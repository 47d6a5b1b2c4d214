// @ts-check
import { createHash } from 'node:crypto';

/** Choices that depend on the seed and on nothing else. */
export class Dice {
  #seed;
  #throws = 0;

  /** @param {string} seed */
  constructor(seed) {
    this.#seed = seed;
  }

  /**
   * A whole number from `low` to `high`, both included.
   * @param {number} low
   * @param {number} high
   */
  between(low, high) {
    const hash = createHash('sha256').update(`${this.#seed} ${++this.#throws}`).digest();
    return low + (hash.readUInt32BE() % (high - low + 1));
  }

  /**
   * @template T
   * @param {T[]} items
   */
  pick(items) {
    return items[this.between(0, items.length - 1)];
  }

  /**
   * @template T
   * @param {T[]} items
   */
  shuffled(items) {
    const left = [...items];
    return items.map(() => left.splice(this.between(0, left.length - 1), 1)[0]);
  }
}
