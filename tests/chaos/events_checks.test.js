import assert from 'node:assert/strict';
import { test } from 'node:test';
import { brokenTurns, differences, untoldConnections } from './events/checks.js';

test('a picture differs from the truth either way', () => {
  assert.deepEqual(differences('online', ['ann', 'bob'], ['bob', 'cy']), [
    'ann is wrongly online', 'cy should be online',
  ]);
});

test('a lost event is noticed behind a later one, and a late one is not taken for lost', () => {
  const [first, gone, back] = ['user_online', 'user_offline', 'user_online']
    .map((type, version) => ({ type, user: 'ann', version }));

  assert.deepEqual(brokenTurns([back, first, gone]), []);
  assert.deepEqual(brokenTurns([first, back]), ['user_online ann is out of turn at version 2']);
});

test('a connection that ended must have been told of to its end', () => {
  const events = ['connect', 'subscribe'].map((type) => ({ type, client: 'c' }));

  assert.deepEqual(untoldConnections(events, [{ id: 'c', ended: false }]), []);
  assert.equal(untoldConnections(events, [{ id: 'c', ended: true }]).length, 1);
});
