import assert from 'node:assert/strict';
import { test } from 'node:test';
import { MAX_GAPS, checkGaps, checkStreams } from './stream_checker.js';

/**
 * The record of a story with one stream. Its steps are:
 *
 *   send 1      publication 1 is sent
 *   ack 1 a:1   it is acknowledged at offset 1 of epoch a, and sent first if it was not
 *   seen 1 a:1  a positioned subscriber gets it there
 *   got 1       the stream gets it in the plain form
 *   got 1 1     the stream gets it in the protocol form, with offset 1
 *   gap         the stream gets a gap
 *   reconnect   the stream gets a new connection
 */
function recordOf(story) {
  const attempts = new Map();
  const [events, readers] = [[], []];
  let clock = 0;
  for (const step of story.split(',')) {
    const [verb, first, second] = step.trim().split(' ');
    const id = Number(first);
    const [epoch, offset] = [second?.split(':')[0], second && Number(second.split(':').at(-1))];
    if (verb === 'send' || verb === 'ack') {
      if (!attempts.has(id)) attempts.set(id, { id, sent: ++clock });
      if (verb === 'ack') attempts.get(id).ack = { at: ++clock, epoch, offset };
    } else if (verb === 'seen') {
      readers.push({ events: [{ type: 'subscribed', epoch }, { type: 'publication', id, offset }] });
    } else if (verb === 'got') {
      events.push({ type: 'publication', at: ++clock, id, offset });
    } else if (verb === 'gap') {
      events.push({ type: 'gap', at: ++clock, reason: 'lost' });
    } else {
      events.push({ type: 'connected', at: ++clock, lastId: 'opaque' });
    }
  }
  return { attempts: [...attempts.values()], readers, streams: [{ name: 'ann', events }] };
}

function finds(story, ...kinds) {
  assert.deepEqual(checkStreams(recordOf(story)).map(({ kind }) => kind), kinds, story);
}

test('every publication once and in order is right, in either form', () => {
  finds('ack 1 a:1, got 1, ack 2 a:2, reconnect, got 2, send 3, got 3, ack 3 a:3');
  finds('ack 1 a:1, got 1 1, ack 2 a:2, got 2 2');
});

test('a publication with no acknowledgement may arrive or not, but leaves no hole', () => {
  finds('ack 1 a:1, send 2, ack 3 a:3, got 1, got 2, got 3');
  finds('ack 1 a:1, send 2, ack 3 a:2, got 1, got 3');
  finds('ack 1 a:1, send 2, ack 3 a:3, got 1, got 3', 'skipped');
  finds('ack 1 a:1, send 2, send 3, seen 3 a:3, got 1, got 3', 'skipped');
});

test('a missed publication is found, and a reconnect does not excuse it', () => {
  finds('ack 1 a:1, ack 2 a:2, ack 3 a:3, got 1, reconnect, got 3', 'skipped', 'missed');
  finds('ack 1 a:1, ack 2 b:1, got 2', 'missed');
  assert.deepEqual(checkStreams(recordOf('ack 1 a:1, got 1, ack 2 a:2, reconnect')), [
    { kind: 'missed', text: 'ann never got #2, acknowledged at a:2, and had no gap' },
  ]);
});

test('a repeated publication is found, even after a gap', () => {
  finds('ack 1 a:1, got 1, reconnect, got 1', 'repeated');
  finds('send 1, got 1, gap, got 1', 'repeated');
});

test('publications out of order are found, by their offsets or by when they were sent', () => {
  finds('send 1, send 2, ack 1 a:1, ack 2 a:2, got 2, got 1', 'reordered');
  finds('ack 1 a:1, ack 2 a:2, got 2, gap, got 1', 'reordered');
  finds('ack 1 a:1, send 2, got 2, got 1', 'reordered');
  finds('ack 1 a:1, ack 2 b:1, got 2, gap, got 1');
});

test('a publication that nobody sent, has the wrong offset or arrives in part is found', () => {
  finds('got 7', 'invented');
  finds('ack 1 a:1, got 1 2', 'moved');
  const record = recordOf('ack 1 a:1, got 1');
  record.attempts[0].size = 3000;
  record.streams[0].events[0].size = 2999;
  assert.deepEqual(checkStreams(record), [
    { kind: 'damaged', text: 'ann got #1 of a:1 with 2999 of its 3000 bytes' },
  ]);
});

test('a gap excuses what was sent before it', () => {
  finds('ack 1 a:1, got 1, ack 2 a:2, ack 3 a:3, gap, got 3');
  finds('ack 1 a:1, got 1, ack 2 a:2, ack 3 b:1, gap, ack 4 b:2, got 4');
  finds('send 1, gap, ack 1 a:1');
});

test('a gap does not excuse what was sent after it, or what the stream had gone past', () => {
  finds('gap, ack 1 a:1', 'missed');
  finds('gap, ack 1 a:1, gap');
  finds('ack 1 a:1, ack 2 a:2, got 2, gap', 'missed');
  finds('ack 1 a:1, ack 2 a:2, ack 3 a:3, gap, got 1, got 3', 'skipped');
});

test('a fault that loses no history explains no gap', () => {
  const { streams } = recordOf('gap, got 1, reconnect, gap');
  assert.deepEqual(checkGaps(streams, 4, false), []);
  assert.deepEqual(checkGaps(streams, 1, false), [
    { kind: 'retold', text: 'ann had 1 gaps, and may have 0: lost' },
  ]);
});

test('a reconnect may repeat a gap that no publication has followed', () => {
  assert.deepEqual(checkGaps(recordOf('gap, reconnect, gap, reconnect, gap').streams, 1, false), []);
  assert.equal(checkGaps(recordOf('gap, reconnect, gap, gap').streams, 1, false).length, 1);
});

test('only a client that breaks its connections may be told of a large publication instead', () => {
  const events = [{ type: 'gap', at: 1, reason: 'it has left before it had read such a recovery' }];
  const counts = [true, false].map((isLossy) => checkGaps([{ name: 'ann', events, isLossy }], 0, false).length);
  assert.deepEqual(counts, [0, 1]);
});

test('a loss of history explains a few gaps, and one more for each reconnect during it', () => {
  const explained = (story, since = 0) => checkGaps(recordOf(story).streams, since, true).length === 0;
  const most = Array(MAX_GAPS).fill('gap').join();
  assert.ok(explained(most));
  assert.ok(!explained(`${most}, gap`));
  assert.ok(explained(`reconnect, ${most}, gap`));
  assert.ok(!explained(`reconnect, ${most}, gap, gap`));
  assert.ok(!explained(`reconnect, ${most}, gap`, 1));
});
