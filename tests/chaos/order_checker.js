// @ts-check
// Judges the API's `disconnect` and `unsubscribe`. Times are as in checker.js.

/**
 * @typedef {object} Order One call, and what the connection that it was aimed at saw.
 * @property {string} name
 * @property {'disconnect' | 'unsubscribe'} method
 * @property {number} [succeeded] When it returned success. Without that, it promises nothing.
 * @property {number[]} received The ids of the publications that the connection got.
 * @property {number[]} unsubscribes The codes of the unsubscribe pushes that it got.
 * @property {number} [closeCode] Set once it has ended.
 */

/**
 * Everything that is wrong with the orders. Only `unapplied` can be put right by later events.
 * @param {Order[]} orders
 * @param {import('./checker.js').Attempt[]} attempts
 * @returns {import('./checker.js').Violation[]}
 */
export function checkOrders(orders, attempts) {
  const sentAt = new Map(attempts.map(({ id, sent }) => [id, sent]));
  /** @type {import('./checker.js').Violation[]} */
  const violations = [];
  for (const { name, method, succeeded, received, unsubscribes, closeCode } of orders) {
    if (succeeded === undefined) continue;
    const leaked = received.find((id) => (sentAt.get(id) ?? -Infinity) > succeeded);
    // A subscription that a gap has already ended gets no second push.
    const unsubscribed = method === 'unsubscribe' && unsubscribes.length > 0;
    if (leaked !== undefined) {
      const text = `${name} got #${leaked}, which was sent after ${method} had succeeded`;
      violations.push({ kind: 'leaked', text });
    } else if (closeCode === undefined && !unsubscribed) {
      violations.push({ kind: 'unapplied', text: `${name} saw no ${method}, though it succeeded` });
    }
  }
  return violations;
}
