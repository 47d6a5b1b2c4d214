// @ts-check
// Judges EventSource clients. An event's id is opaque, so where a publication lies is known only
// from its publisher and from the positioned subscribers. Records and times are as in checker.js.

/**
 * @typedef {import('./checker.js').Position} Position
 * @typedef {import('./checker.js').Violation} Violation
 *
 * @typedef {{ type: 'connected', at: number, node: string, lastId?: string }} Connection
 * @typedef {{ type: 'gap', at: number, reason: string }} Gap
 * @typedef {Omit<import('./checker.js').Delivery, 'offset'> & { offset?: number }} Delivery Only
 *   the protocol form has the offset.
 *
 * @typedef {object} Stream What an EventSource gave an application about one channel, in order.
 * @property {string} name
 * @property {boolean} [isLossy] Whether it breaks its own connections.
 * @property {(Connection | Gap | Delivery | import('./checker.js').Interruption)[]} events The
 *   first connection came before any attempt.
 *
 * @typedef {import('./checker.js').ChannelRecord & { streams: Stream[] }} StreamRecord
 */

/** For one fault. Each node that changes masters can end an epoch on both of them. */
export const MAX_GAPS = 8;
/** The server takes such a client for one that cannot receive a large message, and tells it. */
const LEFT_LARGE_RECOVERY = 'left before it had read such a recovery';

/**
 * Everything that is wrong in a record's streams. Only `missed` can be put right by later events.
 * @param {StreamRecord} record
 * @returns {Violation[]}
 */
export function checkStreams(record) {
  if (record.streams.length === 0) return [];
  const attempts = new Map(record.attempts.map((attempt) => [attempt.id, attempt]));
  const positions = knownPositions(record);
  return record.streams.flatMap((stream) => checkStream(stream, attempts, positions));
}

/**
 * Each publication's position by its id. check() requires that the witnesses agree.
 * @param {import('./checker.js').ChannelRecord} record
 */
function knownPositions({ attempts, readers }) {
  /** @type {Map<number, Position>} */
  const positions = new Map();
  for (const { events } of readers) {
    let epoch = '';
    for (const event of events) {
      if (event.type === 'subscribed') epoch = event.epoch;
      if (event.type === 'publication') positions.set(event.id, { epoch, offset: event.offset });
    }
  }
  for (const { id, ack } of attempts) if (ack) positions.set(id, ack);
  return positions;
}

/**
 * @param {Stream} stream
 * @param {Map<number, import('./checker.js').Attempt>} attempts
 * @param {Map<number, Position>} positions
 */
function checkStream({ name, events }, attempts, positions) {
  /** @type {Violation[]} */
  const violations = [];
  /** @type {(kind: Violation['kind'], text: string) => unknown} */
  const report = (kind, text) => violations.push({ kind, text: `${name} ${text}` });
  const received = new Set();
  /** @type {Map<string, number>} The last offset that has arrived in each epoch. */
  const reached = new Map();
  /** @type {{ at: number, reached: Map<string, number> }[]} */
  const gaps = [];
  /** @type {Position | undefined} That of the previous publication, unless a gap has followed. */
  let previous;
  let newestSent = -Infinity;

  /** @param {Gap} event */
  function onGap({ at }) {
    gaps.push({ at, reached: new Map(reached) });
    previous = undefined;
    // What follows may come from another master, and two masters' writes have no common order.
    newestSent = -Infinity;
  }

  /** @param {Delivery} event */
  function onPublication({ id, offset, size }) {
    const attempt = attempts.get(id);
    if (!attempt) return report('invented', `got #${id}, which nobody sent to this channel`);
    const position = positions.get(id);
    const got = `got #${id}${position ? ` of ${position.epoch}:${position.offset}` : ''}`;
    if (size !== attempt.size) report('damaged', `${got} with ${size} of its ${attempt.size} bytes`);
    if (position && offset !== undefined && offset !== position.offset) {
      report('moved', `${got} with offset ${offset}`);
    }

    const last = (position && reached.get(position.epoch)) ?? 0;
    if (received.has(id)) {
      report('repeated', `${got} again`);
    } else if (position && position.offset <= last) {
      report('reordered', `${got} after offset ${last}`);
    } else if (attempt.ack && attempt.ack.at < newestSent) {
      report('reordered', `${got} after one that was sent once it was acknowledged`);
    } else if (position && previous?.epoch === position.epoch && position.offset > last + 1) {
      report('skipped', `${got} straight after offset ${last}`);
    }
    received.add(id);
    if (position) reached.set(position.epoch, Math.max(last, position.offset));
    previous = position;
    newestSent = Math.max(newestSent, attempt.sent);
  }

  for (const event of events) {
    if (event.type === 'gap') onGap(event);
    if (event.type === 'publication') onPublication(event);
  }

  // A gap excuses what was sent before it, unless the stream had already gone past that.
  for (const { id, sent, ack } of attempts.values()) {
    if (!ack || received.has(id)) continue;
    const gap = gaps.find(({ at }) => sent < at);
    if (gap && (gap.reached.get(ack.epoch) ?? 0) < ack.offset) continue;
    report('missed', `never got #${id}, acknowledged at ${ack.epoch}:${ack.offset}, and had no gap`);
  }
  return violations;
}

/**
 * Leaves out each gap that only repeats the last on a new connection. An id stays before a gap in
 * an empty channel until that has a publication.
 * @param {Stream['events']} events
 */
function newGaps(events) {
  let isInGap = false;
  return events.flatMap((event, i) => {
    if (event.type === 'publication') isInGap = false;
    if (event.type !== 'gap') return [];
    const isRepeat = isInGap && events[i - 1].type === 'connected';
    isInGap = true;
    return isRepeat ? [] : [event];
  });
}

/**
 * Finds gaps after the time `since` that the fault does not explain. One that may lose history
 * explains MAX_GAPS, and one more for each reconnect, because no recovery succeeds until every node
 * has found the new master. In a Cluster that also holds for the other masters' channels.
 * @param {Stream[]} streams
 * @param {number} since
 * @param {boolean} losesHistory
 * @returns {Violation[]}
 */
export function checkGaps(streams, since, losesHistory) {
  return streams.flatMap(({ name, events, isLossy }) => {
    const recent = events.filter(({ at }) => at > since);
    const reasons = newGaps(events)
      .filter(({ at, reason }) => at > since && !(isLossy && reason.includes(LEFT_LARGE_RECOVERY)))
      .map(({ reason }) => reason);
    const reconnects = recent.filter((event) => event.type === 'connected' && event.lastId).length;
    const allowed = losesHistory ? MAX_GAPS + reconnects : 0;
    if (reasons.length <= allowed) return [];
    const causes = [...new Set(reasons)].join('; ');
    const text = `${name} had ${reasons.length} gaps, and may have ${allowed}: ${causes}`;
    return [{ kind: /** @type {const} */ ('retold'), text }];
  });
}
