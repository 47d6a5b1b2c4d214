import assert from 'node:assert/strict';
import { test } from 'node:test';
import { brokenSequence, differences, lostWrites, reusedPositions } from './maps/checks.js';

const load = (values, offset) => ({ type: 'load', values, offset });
const change = (key, data, offset) => ({ type: 'change', key, data, offset, epoch: 'E' });
const mirror = (...events) => ({ name: 'm', events });

test('a mirror is its last load and the changes since', () => {
  const seen = mirror(load({ old: 1 }), load({ a: 1, b: 2 }), change('a'), change('c', 0));
  assert.deepEqual(differences(seen, { b: 2, c: 0 }), []);
  assert.deepEqual(differences(seen, { a: 1, b: 3 }), [
    'm has 2 at b, the server 3',
    'm has 0 at c, the server nothing',
    'm has nothing at a, the server 1',
  ]);
});

test('offsets follow each other, except across a load', () => {
  const start = [load({}, 4), change('a', 1, 5)];
  assert.deepEqual(brokenSequence(mirror(...start, load({ b: 1 }, 2), change('b', undefined, 3))), []);
  assert.deepEqual(brokenSequence(mirror(...start, change('a', 2, 7))), ['m got 7 after 5']);
  assert.deepEqual(brokenSequence(mirror(...start, change('a', 1, 5))), ['m got 5 after 5']);
});

test('a key that expires twice is found', () => {
  const seen = mirror(load({ a: 1 }, 1), change('a', undefined, 2), change('a', undefined, 3));
  assert.deepEqual(brokenSequence(seen), ['m was told twice that a is gone']);
});

test('an offset may have another change only under another epoch', () => {
  const first = change('a', 1, 1);
  assert.deepEqual(reusedPositions([first, first, { ...change('b', 1, 1), epoch: 'F' }]), []);
  assert.deepEqual(reusedPositions([first, change('a', undefined, 1)]), ['E:1 is a=1 and a=removed']);
});

test('an acknowledged write must be in the state', () => {
  const writes = [change('a', 1), change('b', 2)];
  assert.deepEqual(lostWrites(writes, { a: 1, b: 2, c: 3 }), []);
  assert.deepEqual(lostWrites(writes, { a: 1 }), ['the acknowledged write of b is lost']);
});
