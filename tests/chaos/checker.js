// @ts-check
// Judges the record of one channel with history. It knows nothing of servers, faults or clocks: a
// time is a number that only grows, and no two events share one.

/**
 * @typedef {{ epoch: string, offset: number }} Position
 *
 * @typedef {object} Attempt A publication that the API was asked to make in one channel.
 * @property {number} id Its payload, which no other in the channel has.
 * @property {number} [size] The bytes of padding in a large payload.
 * @property {unknown} [node] The node that was asked.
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
 *   | 'untold' | 'damaged' | 'retold' | 'leaked' | 'unapplied' | 'overtaken'} kind
 * @property {string} text
 *
 * @typedef {object} FailedRecovery After it, an application loads its state afresh.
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
  const place = positionChecker(violations);
  for (const { id, ack } of attempts) if (ack) place(id, ack, 'the publisher');

  const byId = new Map(attempts.map((attempt) => [attempt.id, attempt]));
  for (const reader of readers) checkReader(reader, byId, place, violations);
  return violations;
}

/**
 * Whether a publication lies in the span of a failed recovery. Epochs have no order, because two
 * masters may take writes at once, so one of a third epoch is placed by time alone.
 * @param {FailedRecovery} recovery
 * @param {number} sent
 * @param {Position} position
 */
function excuses({ at, from, to }, sent, { epoch, offset }) {
  const behind = epoch === from.epoch && offset <= from.offset;
  const ahead = epoch === to.epoch && offset > to.offset;
  // The state that the application loaded cannot hold what was sent afterwards.
  return sent < at && !behind && !ahead;
}

/**
 * Returns a function that takes a witness's claim of where a publication is. All claims must agree:
 * one publication at each position, and one position for each publication.
 * @param {Violation[]} violations
 * @returns {(id: number, position: Position, witness: string) => void}
 */
function positionChecker(violations) {
  const idAt = new Map();
  const placeOf = new Map();
  return (id, position, witness) => {
    const place = show(position);
    const holder = idAt.get(place) ?? id;
    const home = placeOf.get(id) ?? place;
    const claim = `${witness} has #${id} at ${place}`;
    if (holder !== id) {
      violations.push({ kind: 'reused', text: `${claim}, where #${holder} is` });
    } else if (home !== place) {
      violations.push({ kind: 'moved', text: `${claim}, though it is at ${home}` });
    }
    idAt.set(place, holder);
    placeOf.set(id, home);
  };
}

/**
 * @param {Reader} reader
 * @param {Map<number, Attempt>} attempts
 * @param {ReturnType<typeof positionChecker>} place
 * @param {Violation[]} violations
 */
function checkReader({ name, events }, attempts, place, violations) {
  /** @type {(kind: Violation['kind'], text: string) => unknown} */
  const report = (kind, text) => violations.push({ kind, text: `${name} ${text}` });
  /** @type {FailedRecovery[]} */
  const failedRecoveries = [];
  const received = new Set();
  /** @type {Position | undefined} */
  let position;
  let newestSent = -Infinity;

  /** @param {Subscribed} event */
  function onSubscribed({ at, epoch, offset, wasRecovering, recovered }) {
    const from = position;
    position = { epoch, offset };
    if (from && wasRecovering && !recovered) {
      failedRecoveries.push({ at, from, to: position });
    } else if (from && show(from) !== show(position)) {
      // A recovery that succeeds starts where the reader was.
      report('untold', `went from ${show(from)} to ${show(position)} without being told`);
    }
  }

  /** @param {Delivery} event */
  function onPublication({ id, offset, size }) {
    const last = position;
    if (!last) return report('invented', `got #${id} before it was subscribed`);
    position = { epoch: last.epoch, offset };
    const got = `got #${id} at ${show(position)}`;
    const attempt = attempts.get(id);
    if (!attempt) return report('invented', `${got}, which nobody sent to this channel`);
    if (size !== attempt.size) {
      report('damaged', `${got} with ${size} of its ${attempt.size} bytes`);
    }

    if (received.has(id)) {
      report('repeated', `${got} again`);
    } else if (offset <= last.offset) {
      report('reordered', `${got} after offset ${last.offset}`);
    } else if (attempt.ack && attempt.ack.at < newestSent) {
      report('reordered', `${got} after one that was sent once it was acknowledged`);
    } else if (offset > last.offset + 1) {
      report('skipped', `${got} straight after offset ${last.offset}`);
    }
    place(id, position, name);
    received.add(id);
    newestSent = Math.max(newestSent, attempt.sent);
  }

  for (const event of events) {
    if (event.type === 'subscribed') onSubscribed(event);
    if (event.type === 'publication') onPublication(event);
  }

  // What was acknowledged must have arrived, or lie in the span of a failed recovery.
  for (const { id, sent, ack } of attempts.values()) {
    if (!ack || received.has(id)) continue;
    if (failedRecoveries.some((recovery) => excuses(recovery, sent, ack))) continue;
    report('missed', `never got #${id}, acknowledged at ${show(ack)}, and was not told`);
  }
}
