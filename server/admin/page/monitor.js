// Polls the nodes' figures, and keeps the last ten minutes of them.
import { asCallError, call, sleep } from './server.js';

export const INTERVAL_MS = 2000;
export const KEPT_MS = 600_000;
/** An answer that takes longer is overdue. The call itself waits much longer. */
const OVERDUE_MS = 2000;
const COLORS = 6;

/**
 * A node, as the API's `info` describes it.
 *
 * @typedef {object} Status
 * @property {string} uid
 * @property {string} name
 * @property {string} version
 * @property {number} num_clients
 * @property {number} num_users
 * @property {number} num_channels
 * @property {number} num_subs
 * @property {number} [uptime]
 * @property {{cpu?: number, rss?: number}} [process]
 * @property {{items: Record<string, number>}} [metrics]
 */

/** @typedef {'clients' | 'published' | 'sent' | 'queued' | 'memory' | 'cpu'} Figure */
/** @typedef {{time: number} & Record<Figure, number>} Sample NaN is a figure that is not known. */
/** @typedef {{status: Status, color: number, gone: boolean, samples: Sample[]}} Track */

/** @type {(status: Status | undefined, name: string) => number} */
export const metric = (status, name) => status?.metrics?.items[name] ?? NaN;

/** Fires `change` after each attempt, and when an answer becomes overdue. */
export class Monitor extends EventTarget {
  /** Sorted by node name. @type {Track[]} */
  tracks = [];
  /** Why the last attempt failed. @type {import('./server.js').CallError | undefined} */
  failure;
  /** Whether the current attempt has waited too long. */
  isOverdue = false;

  /** @param {AbortSignal} signal */
  async run(signal) {
    for (; !signal.aborted; await sleep(INTERVAL_MS)) {
      const timer = setTimeout(() => this.#report({ isOverdue: true }), OVERDUE_MS);
      try {
        this.#record((await call('info')).nodes, Date.now());
        this.failure = undefined;
      } catch (error) {
        this.failure = asCallError(error);
      }
      clearTimeout(timer);
      this.#report({ isOverdue: false });
    }
  }

  /** Whether the last samples are of now. */
  get isFresh() {
    return !this.failure && !this.isOverdue;
  }

  /** @param {{isOverdue: boolean}} state */
  #report({ isOverdue }) {
    this.isOverdue = isOverdue;
    this.dispatchEvent(new Event('change'));
  }

  /**
   * @param {Status[]} nodes
   * @param {number} time
   */
  #record(nodes, time) {
    for (const track of this.tracks) track.gone = true;
    for (const status of nodes.sort((a, b) => a.name.localeCompare(b.name))) {
      const track = this.#trackOf(status);
      const seconds = (time - (track.samples.at(-1)?.time ?? NaN)) / 1000;
      const rate = (/** @type {string} */ counter) =>
        (metric(status, counter) - metric(track.status, counter)) / seconds;
      track.samples.push({
        time,
        clients: status.num_clients,
        published: rate('gyre_publications_total'),
        sent: rate('gyre_messages_sent_total'),
        queued: metric(status, 'gyre_queued_bytes'),
        memory: status.process?.rss ?? NaN,
        cpu: status.process?.cpu ?? NaN,
      });
      Object.assign(track, { status, gone: false });
    }

    for (const track of this.tracks) {
      track.samples = track.samples.filter((sample) => sample.time > time - KEPT_MS);
    }
    this.tracks = this.tracks
      .filter((track) => track.samples.length > 0)
      .sort((a, b) => a.status.name.localeCompare(b.status.name));
  }

  /** @param {Status} status */
  #trackOf(status) {
    const known = this.tracks.find((track) => track.status.uid === status.uid);
    if (known) return known;
    const uses = Array(COLORS).fill(0);
    for (const { color } of this.tracks) uses[color]++;
    /** @type {Track} */
    const track = { status, color: uses.indexOf(Math.min(...uses)), gone: false, samples: [] };
    this.tracks.push(track);
    return track;
  }
}
