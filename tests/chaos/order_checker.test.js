import assert from 'node:assert/strict';
import { test } from 'node:test';
import { checkOrders } from './order_checker.js';

/** Publication 1 is sent before an order succeeds at time 20, and publication 2 after it. */
const ATTEMPTS = [{ id: 1, sent: 10 }, { id: 2, sent: 30 }];

function judge(method, seen) {
  const order = { name: 'ann', method, succeeded: 20, received: [], unsubscribes: [], ...seen };
  return checkOrders([order], ATTEMPTS);
}

function finds(method, seen, ...kinds) {
  assert.deepEqual(judge(method, seen).map(({ kind }) => kind), kinds);
}

test('an order that was applied is right, whatever was sent before its success', () => {
  finds('disconnect', { received: [1], closeCode: 3503 });
  finds('unsubscribe', { received: [1], unsubscribes: [2000] });
});

test('a connection that ended for another reason needs no order', () => {
  finds('disconnect', { closeCode: 1006 });
  finds('unsubscribe', { closeCode: 3001 });
});

test('an order that succeeded and was not applied is found', () => {
  assert.deepEqual(judge('disconnect', {}), [
    { kind: 'unapplied', text: 'ann saw no disconnect, though it succeeded' },
  ]);
  finds('disconnect', { unsubscribes: [2000] }, 'unapplied');
  finds('unsubscribe', {}, 'unapplied');
});

test('a subscription that a gap has ended needs no order', () => {
  finds('unsubscribe', { unsubscribes: [2500] });
});

test('a publication sent after the success is found, even if the order was applied later', () => {
  assert.deepEqual(judge('disconnect', { received: [1, 2], closeCode: 3503 }), [
    { kind: 'leaked', text: 'ann got #2, which was sent after disconnect had succeeded' },
  ]);
  finds('unsubscribe', { received: [2], unsubscribes: [2000] }, 'leaked');
});

test('an order that failed promises nothing', () => {
  finds('disconnect', { succeeded: undefined, received: [1, 2] });
  finds('unsubscribe', { succeeded: undefined, unsubscribes: [2000] });
});
