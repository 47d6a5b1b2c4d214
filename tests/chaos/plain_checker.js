// @ts-check
// Judges plain subscribers, which have no position. Records and times are as in checker.js.

/**
 * @typedef {import('./checker.js').Reader} Reader
 * @typedef {import('./checker.js').Violation} Violation
 *
 * @typedef {object} Period The time from the start of one fault to the start of the next.
 * @property {number} start
 * @property {number} outages How many the fault causes.
 */

/**
 * Everything that is wrong in the record of a channel without history. Only `missed` and
 * `overtaken` can be put right by later events.
 * @param {import('./checker.js').ChannelRecord} record
 * @returns {Violation[]}
 */
export function checkPlain({ attempts, readers }) {
  const byId = new Map(attempts.map((attempt) => [attempt.id, attempt]));
  return readers.flatMap((reader) => checkReader(reader, byId));
}

/**
 * @param {Reader} reader
 * @param {Map<number, import('./checker.js').Attempt>} attempts
 */
function checkReader({ name, events }, attempts) {
  /** @type {Violation[]} */
  const violations = [];
  /** @type {(kind: Violation['kind'], text: string) => unknown} */
  const report = (kind, text) => violations.push({ kind, text: `${name} ${text}` });
  const received = new Set();
  /** @type {Map<unknown, number>} By node: when the newest that has arrived was sent. */
  const newestSent = new Map();
  const lastSubscribed = events.findLast(({ type }) => type === 'subscribed')?.at ?? -Infinity;

  for (const event of events) {
    if (event.type !== 'publication') continue;
    const { id, size } = event;
    const attempt = attempts.get(id);
    if (!attempt) {
      report('invented', `got #${id}, which nobody sent to this channel`);
      continue;
    }
    const acknowledged = attempt.ack?.at ?? Infinity;
    const ownNewest = newestSent.get(attempt.node) ?? -Infinity;
    if (received.has(id)) {
      report('repeated', `got #${id} again`);
    } else if (acknowledged < ownNewest) {
      report('reordered', `got #${id} after one that was sent once it was acknowledged`);
    } else if (size !== attempt.size) {
      report('damaged', `got #${id} with ${size} of its ${attempt.size} bytes`);
    } else if (acknowledged < Math.max(...newestSent.values()) && event.at > lastSubscribed) {
      // Two nodes may be using two servers for a moment, whose publications have no common order.
      report('overtaken', `got #${id} after a later one from another node, and was not told`);
    }
    received.add(id);
    newestSent.set(attempt.node, Math.max(ownNewest, attempt.sent));
  }

  // An application loads its state whenever it has subscribed. That state covers what was sent
  // before, and cannot cover what was sent afterwards.
  for (const { id, sent, ack } of attempts.values()) {
    if (!ack || received.has(id) || sent < lastSubscribed) continue;
    report('missed', `never got #${id}, which was acknowledged, and was not told`);
  }
  return violations;
}

/**
 * Finds readers that were interrupted more than once for an outage. A node spreads its notices over
 * time, so one that a period left unused may still come in the next.
 * @param {(Reader | import('./stream_checker.js').Stream)[]} readers
 * @param {Period[]} periods In order.
 * @returns {Violation[]}
 */
export function checkInterruptions(readers, periods) {
  /** @type {Violation[]} */
  const violations = [];
  for (const { name, events } of readers) {
    const interruptions = events.filter((event) => event.type === 'interrupted');
    let overdue = 0;
    for (const [i, { start, outages }] of periods.entries()) {
      const end = periods[i + 1]?.start ?? Infinity;
      const own = interruptions.filter(({ at }) => start < at && at < end);
      const codes = own.map(({ code }) => code);
      if (codes.length > outages + overdue) {
        const text = `${name} was interrupted with ${codes.join(', ')} for ${outages} outages`;
        violations.push({ kind: 'retold', text });
      }
      overdue = codes.length - overdue < outages && outages > 0 ? 1 : 0;
    }
  }
  return violations;
}
