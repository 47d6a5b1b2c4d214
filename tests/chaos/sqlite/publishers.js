// @ts-check
import { setTimeout as sleep } from 'node:timers/promises';
import { BUSY_CHANNELS } from '../traffic.js';

const COUNT = 16;
const RETRY_MS = 10;

/**
 * Publishers that keep a node's commits coming, and add to the traffic's record. Each repeats a
 * call under one idempotency key until it is acknowledged, so each publication must arrive once.
 */
export class Publishers {
  /** Calls that were under way when the node died. */
  interrupted = 0;
  #state = 'running';
  #busy = COUNT;
  #node;
  #traffic;

  /**
   * @param {import('../nodes.js').Node} node
   * @param {import('../traffic.js').Traffic} traffic
   */
  constructor(node, traffic) {
    this.#node = node;
    this.#traffic = traffic;
    for (let i = 0; i < COUNT; ++i) this.#work(BUSY_CHANNELS[i % BUSY_CHANNELS.length], i % 8);
  }

  /** Starts no new publication, and tells whether the last has been acknowledged. */
  finish() {
    this.#state = 'finishing';
    return this.#busy === 0;
  }

  stop() {
    this.#state = 'stopped';
  }

  /**
   * @param {string} channel
   * @param {number} pauseMs
   */
  async #work(channel, pauseMs) {
    while (this.#state === 'running') {
      await this.#publish(channel);
      await sleep(pauseMs);
    }
    --this.#busy;
  }

  /** @param {string} channel */
  async #publish(channel) {
    const [node, traffic] = [this.#node, this.#traffic];
    const id = traffic.attempts.length;
    /** @type {import('../traffic.js').Attempt} */
    const attempt = { id, sent: traffic.now(), channel, node, answered: false, receipts: 0 };
    traffic.attempts.push(attempt);

    const params = { channel, data: { id }, idempotency_key: String(id) };
    for (; this.#state !== 'stopped'; await sleep(RETRY_MS)) {
      if (!node.alive) continue;
      const { result } = await node.server.api('publish', params).catch(() => ({}));
      if (result) {
        attempt.ack = { at: traffic.now(), epoch: result.epoch, offset: result.offset };
        attempt.answered = true;
        return;
      }
      ++this.interrupted;
    }
  }
}
