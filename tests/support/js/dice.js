// @ts-check
import { createHash } from 'node:crypto';

/** Random choices that depend only on the seed, so that a run can be repeated. */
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

  /** A whole number from 0 up to, but not including, `bound`. @param {number} bound */
  below(bound) {
    return this.between(0, bound - 1);
  }

  /** @param {number} n */
  oneIn(n) {
    return this.below(n) === 0;
  }

  /**
   * @template T
   * @param {T[]} items
   */
  pick(items) {
    return items[this.below(items.length)];
  }

  /**
   * @template T
   * @param {T[]} items
   */
  shuffled(items) {
    const left = [...items];
    return items.map(() => left.splice(this.below(left.length), 1)[0]);
  }

  /**
   * Returns a function that deals `items` in shuffled rounds, so that each comes up regularly.
   * @template T
   * @param {T[]} items
   */
  deck(items) {
    /** @type {T[]} */
    let left = [];
    return () => {
      if (left.length === 0) left = this.shuffled(items);
      return /** @type {T} */ (left.pop());
    };
  }
}
