// @ts-check
// Judges the record of one channel with history. It knows nothing of servers, faults or clocks: a
// time is a number that only grows, and no two events share one.

/**
 * @typedef {{ epoch: string, offset: number }} Position
 *
 * @typedef {object} Attempt A publication that the API was asked to make in one channel.
 * @property {number} id Its payload, which no other in the channel has.
 * @property {number} [size] The bytes of padding in a large payload.
 * @property {number} sent
 * @property {Position & { at: number }} [ack] Without one, it may or may not have been published.
 *
 * @typedef {{ type: 'subscribed', at: number, wasRecovering: boolean, recovered: boolean }
 *   & Position} Subscribed
 * @typedef {{ type: 'publication', at: number, id: number, offset: number, size?: number
 *   }} Delivery
 * @typedef {{ type: 'interrupted', at: number, code: number }} Interruption The server ended the
 *   subscription or the connection broke, and the SDK subscribes again.
 *
 * @typedef {object} Reader What the SDK gave an application, in order.
 * @property {string} name
 * @property {(Subscribed | Delivery | Interruption)[]} events The first subscribe came before any
 *   attempt.
 *
 * @typedef {{ attempts: Attempt[], readers: Reader[] }} ChannelRecord
 *
 * @typedef {object} Violation
 * @property {'missed' | 'repeated' | 'reordered' | 'skipped' | 'reused' | 'moved' | 'invented'
 *   | 'untold' | 'damaged' | 'retold' | 'leaked' | 'unapplied'} kind
 * @property {string} text
 *
 * @typedef {object} Telling A failed recovery, after which an application loads its state afresh.
 * @property {number} at
 * @property {Position} from
 * @property {Position} to
 */

/** @param {Position} position */
const show = ({ epoch, offset }) => `${epoch}:${offset}`;

/**
 * Everything that is wrong in a record. Only `missed` can be put right by later events.
 * @param {ChannelRecord} record
 * @returns {Violation[]}
 */
export function check({ attempts, readers }) {
  /** @type {Violation[]} */
  const violations = [];
  const stream = new Stream(violations);
  for (const { id, ack } of attempts) if (ack) stream.place(id, ack, 'the publisher');

  const byId = new Map(attempts.map((attempt) => [attempt.id, attempt]));
  for (const { name, events } of readers) {
    const replay = new Replay(name, stream, violations);
    for (const event of events) {
      if (event.type === 'subscribed') replay.subscribed(event);
      else if (event.type === 'publication') replay.received(event, byId.get(event.id));
    }
    for (const attempt of attempts) replay.demand(attempt);
  }
  return violations;
}

/**
 * Whether a publication lies in the span of a telling. Epochs have no order, for two masters may
 * take writes at once, so one of a third epoch is placed by time alone.
 * @param {Telling} telling
 * @param {number} sent
 * @param {Position} position
 */
function excuses({ at, from, to }, sent, { epoch, offset }) {
  const behind = epoch === from.epoch && offset <= from.offset;
  const ahead = epoch === to.epoch && offset > to.offset;
  // The state that the application loaded cannot hold what was sent afterwards.
  return sent < at && !behind && !ahead;
}

/** Checks that all parties agree: one publication at each position, and one position for each. */
class Stream {
  /** @type {Map<string, number>} */
  #ids = new Map();
  /** @type {Map<number, string>} */
  #places = new Map();
  #violations;

  /** @param {Violation[]} violations */
  constructor(violations) {
    this.#violations = violations;
  }

  /**
   * @param {number} id
   * @param {Position} position
   * @param {string} witness
   */
  place(id, position, witness) {
    const place = show(position);
    const holder = this.#ids.get(place) ?? id;
    const home = this.#places.get(id) ?? place;
    const claim = `${witness} has #${id} at ${place}`;
    if (holder !== id) {
      this.#violations.push({ kind: 'reused', text: `${claim}, where #${holder} is` });
    } else if (home !== place) {
      this.#violations.push({ kind: 'moved', text: `${claim}, though it is at ${home}` });
    }
    this.#ids.set(place, holder);
    this.#places.set(id, home);
  }
}

/** Follows one reader through its events. */
class Replay {
  /** @type {Position | undefined} */
  #position;
  /** When the newest publication so far was sent. */
  #passed = -Infinity;
  /** @type {Set<number>} */
  #received = new Set();
  /** @type {Telling[]} */
  #tellings = [];
  #name;
  #stream;
  #violations;

  /**
   * @param {string} name
   * @param {Stream} stream
   * @param {Violation[]} violations
   */
  constructor(name, stream, violations) {
    this.#name = name;
    this.#stream = stream;
    this.#violations = violations;
  }

  /** @param {Subscribed} event */
  subscribed({ at, epoch, offset, wasRecovering, recovered }) {
    const from = this.#position;
    const to = { epoch, offset };
    if (from && wasRecovering && !recovered) {
      this.#tellings.push({ at, from, to });
    } else if (from && show(from) !== show(to)) {
      // A recovery that succeeds starts where the reader was.
      this.#report('untold', `went from ${show(from)} to ${show(to)} without being told`);
    }
    this.#position = to;
  }

  /**
   * @param {Delivery} delivery
   * @param {Attempt | undefined} attempt
   */
  received({ id, offset, size }, attempt) {
    const last = this.#position;
    if (!last) return this.#report('invented', `got #${id} before it was subscribed`);
    const position = (this.#position = { epoch: last.epoch, offset });
    const got = `got #${id} at ${show(position)}`;
    if (!attempt) return this.#report('invented', `${got}, which nobody sent to this channel`);
    if (size !== attempt.size) {
      this.#report('damaged', `${got} with ${size} of its ${attempt.size} bytes`);
    }

    if (this.#received.has(id)) {
      this.#report('repeated', `${got} again`);
    } else if (offset <= last.offset) {
      this.#report('reordered', `${got} after offset ${last.offset}`);
    } else if (attempt.ack && attempt.ack.at < this.#passed) {
      this.#report('reordered', `${got} after one that was sent once it was acknowledged`);
    } else if (offset > last.offset + 1) {
      this.#report('skipped', `${got} straight after offset ${last.offset}`);
    }
    this.#stream.place(id, position, this.#name);
    this.#received.add(id);
    this.#passed = Math.max(this.#passed, attempt.sent);
  }

  /**
   * After the last event: what was acknowledged must have arrived, or lie in a telling's span.
   * @param {Attempt} attempt
   */
  demand({ id, sent, ack }) {
    if (!ack || this.#received.has(id)) return;
    if (this.#tellings.some((telling) => excuses(telling, sent, ack))) return;
    this.#report('missed', `never got #${id}, acknowledged at ${show(ack)}, and was not told`);
  }

  /**
   * @param {Violation['kind']} kind
   * @param {string} text
   */
  #report(kind, text) {
    this.#violations.push({ kind, text: `${this.#name} ${text}` });
  }
}
