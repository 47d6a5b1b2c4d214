import assert from 'node:assert/strict';
import { test } from 'node:test';
import { range } from '../support/js/index.js';
import { judge } from './flatness.js';
import { Feed, Follower } from './follower.js';

/** A follower that subscribed to an empty channel, to which 20 have been sent since. */
function follow(options) {
  const feed = new Feed('news', 'text', options);
  const follower = new Follower(feed);
  follower.subscribed(feed.history ? { epoch: 'e' } : {});
  feed.sent = 20;
  const give = (...numbers) => numbers.map((n) => follower.received(feed.payload(n), n));
  return { feed, follower, give };
}

for (const [kind, options] of [['a plain channel', {}], ['a stream', { history: 5 }]]) {
  test(`${kind}: a gap, a duplicate and a step back are caught`, () => {
    assert.throws(() => follow(options).give(2), /a gap: 2 came when 1 was due/);
    assert.throws(() => follow(options).give(1, 2, 4), /a gap: 4 came when 3 was due/);
    assert.throws(() => follow(options).give(1, 2, 2), /a duplicate.*2 came after 2/);
    assert.throws(() => follow(options).give(1, 2, 1), /a step back: 1 came after 2/);
  });

  test(`${kind}: a follower that lacks the last publication has not caught up`, () => {
    const { follower, give } = follow(options);
    give(...range(1, 19));
    assert.equal(follower.has(20), false);
    give(20);
    assert.equal(follower.has(20), true);
  });

  test(`${kind}: a payload that nobody sent is caught`, () => {
    const { feed, follower } = follow(options);
    for (const change of [{ n: 21 }, { n: undefined }, { text: 'test' }, { channel: 'other' }]) {
      assert.throws(() => follower.received({ ...feed.payload(1), ...change }, 1), /nobody sent/);
    }
  });
}

test('a plain subscriber is owed what is sent after its subscribe, and no more', () => {
  const { feed, follower, give } = follow();
  follower.subscribed({});
  assert.equal(follower.has(20), true);
  feed.sent = 22;
  assert.throws(() => give(22), /a gap/);
  give(20, 21, 22);
});

test('a recovery that is said to be complete excuses nothing', () => {
  const { follower, give } = follow({ history: 5 });
  give(1);
  assert.deepEqual(follower.recovery, { recover: true, epoch: 'e', offset: 1 });
  follower.subscribed({ epoch: 'e', offset: 4, recovered: true });
  assert.throws(() => give(5), /a gap/);
});

test('a failed recovery excuses a loss only if history is too short', () => {
  const { follower, give } = follow({ history: 5 });
  assert.throws(() => follower.subscribed({ epoch: 'e', offset: 5 }), /which history holds/);
  assert.throws(() => follower.subscribed({ epoch: 'f', offset: 6 }), /the epoch became 'f'/);
  follower.subscribed({ epoch: 'e', offset: 6 });
  assert.throws(() => give(8), /a gap/);
  give(7);
});

test('a channel that skips may leave gaps, but not repeat', () => {
  const { give } = follow({ skips: true });
  assert.deepEqual(give(1, 5), [0, 3]);
  assert.throws(() => give(5), /a duplicate/);
});

const isFlat = (valueAt) => judge(range(0, 299).map(valueAt), { least: 10, share: 0.05 }).flat;

test('a series may grow by its allowance in a third of the run, and no more', () => {
  assert.equal(isFlat((i) => Math.floor(i * 10 / 100)), true);
  assert.equal(isFlat((i) => Math.floor(i * 11 / 100)), false);
  assert.equal(isFlat((i) => (i < 200 ? 1000 : 1050)), true);
  assert.equal(isFlat((i) => (i < 200 ? 1000 : 1051)), false);
});

test('warm-up and peaks are not growth', () => {
  assert.equal(isFlat((i) => Math.min(i, 100)), true);
  assert.equal(isFlat((i) => (i > 200 && i % 5 === 0 ? 900 : 100)), true);
});
