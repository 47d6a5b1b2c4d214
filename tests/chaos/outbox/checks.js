// @ts-check
// Judges what the subscribers of one outbox partition got. Times are as in checker.js.

/**
 * @typedef {import('../checker.js').Reader} Reader
 * @typedef {import('../checker.js').Violation} Violation
 *
 * @typedef {object} Transaction
 * @property {number[]} rows The payloads of its rows, in the order of their insertion.
 * @property {number} began
 * @property {number} [confirmed] When PostgreSQL answered its COMMIT, if it did.
 * @property {boolean} committed What the database says at the end.
 */

/**
 * Everything that is wrong. Only `missed` can be put right by later events.
 * @param {Transaction[]} transactions
 * @param {Reader[]} readers
 * @returns {Violation[]}
 */
export function checkPartition(transactions, readers) {
  const byRow = new Map(transactions.flatMap((each) => each.rows.map((row) => [row, each])));
  return readers.flatMap((reader) => checkReader(reader, byRow));
}

/**
 * Transactions that overlap may arrive in either order, and their rows may interleave.
 * @param {Reader} reader
 * @param {Map<number, Transaction>} byRow
 */
function checkReader({ name, events }, byRow) {
  /** @type {Violation[]} */
  const violations = [];
  /** @type {(kind: Violation['kind'], text: string) => unknown} */
  const report = (kind, text) => violations.push({ kind, text: `${name} ${text}` });
  const received = new Set();
  let latestBegin = -Infinity;

  for (const event of events) {
    if (event.type !== 'publication') continue;
    const { id } = event;
    const transaction = byRow.get(id);
    if (!transaction?.committed) {
      const origin = transaction ? 'was rolled back' : 'nobody wrote to this partition';
      report('invented', `got #${id}, which ${origin}`);
      continue;
    }
    const { rows, began, confirmed = Infinity } = transaction;
    if (received.has(id)) {
      report('repeated', `got #${id} again`);
    } else if (rows.slice(rows.indexOf(id)).some((later) => received.has(later))) {
      report('reordered', `got #${id} after a later row of its transaction`);
    } else if (confirmed < latestBegin) {
      report('reordered', `got #${id} after a row of a transaction that began after its commit`);
    }
    received.add(id);
    latestBegin = Math.max(latestBegin, began);
  }

  for (const [id, { committed }] of byRow) {
    if (committed && !received.has(id)) report('missed', `never got #${id}, which was committed`);
  }
  return violations;
}
