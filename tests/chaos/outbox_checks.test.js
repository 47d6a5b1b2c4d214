import assert from 'node:assert/strict';
import { test } from 'node:test';
import { checkPartition } from './outbox/checks.js';

/** The first two overlap, the third is rolled back, and the last loses the answer to its COMMIT. */
const TRANSACTIONS = [
  { rows: [1, 2], began: 10, confirmed: 30, committed: true },
  { rows: [3], began: 20, confirmed: 40, committed: true },
  { rows: [4], began: 50, committed: false },
  { rows: [5], began: 60, committed: true },
];

const reader = (name, ids) => ({ name, events: ids.map((id) => ({ type: 'publication', id })) });
const judge = (ids, transactions = TRANSACTIONS) => checkPartition(transactions, [reader('ann', ids)]);
const kinds = (ids, transactions) => judge(ids, transactions).map(({ kind }) => kind);

test('transactions that overlap may arrive in any order', () => {
  for (const ids of [[1, 2, 3, 5], [3, 1, 2, 5], [1, 3, 2, 5]]) assert.deepEqual(judge(ids), []);
});

test('a commit without an answer may be overtaken', () => {
  const later = { rows: [6], began: 70, confirmed: 80, committed: true };
  assert.deepEqual(judge([1, 2, 3, 6, 5], [...TRANSACTIONS, later]), []);
});

test('a committed row that is missing is found, with or without an answer to its commit', () => {
  assert.deepEqual(judge([1, 3, 5]), [{ kind: 'missed', text: 'ann never got #2, which was committed' }]);
  assert.deepEqual(kinds([1, 2, 3]), ['missed']);
});

test('a repeated row is found', () => {
  assert.deepEqual(kinds([1, 2, 1, 2, 3, 5]), ['repeated', 'repeated']);
});

test('a row that was rolled back, or never written, is found', () => {
  assert.deepEqual(judge([1, 2, 3, 4, 5]), [{ kind: 'invented', text: 'ann got #4, which was rolled back' }]);
  assert.deepEqual(kinds([1, 2, 3, 5, 9]), ['invented']);
});

test('a wrong order is found, within a transaction and between two', () => {
  assert.deepEqual(kinds([2, 1, 3, 5]), ['reordered']);
  assert.deepEqual(kinds([1, 2, 5, 3]), ['reordered']);
});

test('each reader is judged by itself', () => {
  const found = checkPartition(TRANSACTIONS, [reader('ann', [1, 2, 3, 5]), reader('bob', [1, 2, 5])]);
  assert.deepEqual(found.map(({ text }) => text), ['bob never got #3, which was committed']);
});
