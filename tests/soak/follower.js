// @ts-check
// Judges what one subscriber gets of one channel, as it comes and in constant memory. It knows
// nothing of servers or clocks, and throws at the first thing that is wrong.

/** A channel whose one publisher numbers the payloads from 1. In a stream, that is the offset. */
export class Feed {
  /** The highest number that may have been published. */
  sent = 0;
  /** The highest that is known to be. */
  acknowledged = 0;
  /** @type {Set<Follower>} Those that are subscribed. */
  audience = new Set();

  /**
   * @param {string} channel
   * @param {string} text What every payload holds beside its number.
   * @param {{ history?: number, skips?: boolean }} [options] A stream's `history_size`, and whether
   *   the channel has `slow_consumer: latest`.
   */
  constructor(channel, text, { history = 0, skips = false } = {}) {
    this.channel = channel;
    this.text = text;
    this.history = history;
    this.skips = skips;
  }

  /** @param {number} n */
  payload(n) {
    return { channel: this.channel, text: this.text, n };
  }

  /** Whether no subscriber lacks more than `count` publications. @param {number} count */
  isWithin(count) {
    return [...this.audience].every((follower) => follower.has(this.acknowledged - count));
  }
}

/** @typedef {ReturnType<Feed['payload']>} Payload */

export class Follower {
  /** The newest number that it has, or has been told to do without. */
  #last = 0;
  /** The highest number that may come next. */
  #due = 1;
  /** @type {string | undefined} */
  #epoch;
  /** @type {Payload | undefined} The base of the next delta. */
  newest;

  /** @param {Feed} feed */
  constructor(feed) {
    this.feed = feed;
  }

  /** The fields of a subscribe that ask for what was missed. */
  get recovery() {
    return this.#epoch ? { recover: true, epoch: this.#epoch, offset: this.#last } : {};
  }

  /** Whether it has all that is owed to it, up to number `n`. @param {number} n */
  has(n) {
    return this.#due > n;
  }

  /**
   * Takes the result of a subscribe that had `recovery`. Its publications go to received().
   * @param {{ epoch?: string, offset?: number, recovered?: boolean }} result
   */
  subscribed({ epoch, offset = 0, recovered }) {
    const { history, sent } = this.feed;
    if (history === 0) {
      // Whatever is sent from now on is owed.
      this.#due = sent + 1;
      return;
    }
    if (!epoch || epoch !== (this.#epoch ?? epoch)) this.#fail(`the epoch became '${epoch}'`);
    if (recovered) return;
    if (offset > sent) this.#fail(`the stream is at ${offset}, though only ${sent} were sent`);
    if (this.#epoch && offset - this.#last <= history) {
      this.#fail(`no recovery from ${this.#last} to ${offset}, which history holds`);
    }
    this.#epoch = epoch;
    this.#last = offset;
    this.#due = offset + 1;
  }

  /**
   * @param {Payload} payload
   * @param {number} [offset]
   * @returns {number} How many were skipped, in a channel that allows it.
   */
  received(payload, offset) {
    const { feed } = this;
    const { channel, text, n } = payload;
    if (channel !== feed.channel || text !== feed.text || !(n <= feed.sent)) {
      this.#fail(`a payload that nobody sent: ${JSON.stringify(payload).slice(0, 200)}`);
    }
    if (n <= this.#last) this.#fail(`a duplicate or a step back: ${n} came after ${this.#last}`);
    const skipped = Math.max(0, n - this.#due);
    if (skipped > 0 && !feed.skips) this.#fail(`a gap: ${n} came when ${this.#due} was due`);
    if (feed.history > 0 && offset !== n) this.#fail(`${n} came with the offset ${offset}`);
    this.newest = payload;
    this.#last = n;
    this.#due = n + 1;
    return skipped;
  }

  /** @param {string} problem */
  #fail(problem) {
    throw new Error(`${this.feed.channel}: ${problem}`);
  }
}
