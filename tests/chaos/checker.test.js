import assert from 'node:assert/strict';
import { test } from 'node:test';
import { check } from './checker.js';

/**
 * The violations in a story of one reader, who starts at a:0. Its steps are:
 *
 *   send 1         publication 1 is sent
 *   ack 1 a:1      it is acknowledged at offset 1 of epoch a, and sent first if it was not
 *   got 1 1        the reader gets it with offset 1
 *   told b:0       the reader subscribes, and recovery fails
 *   recovered a:1  it subscribes, and recovery succeeds
 *   fresh a:1      it subscribes with no attempt at recovery
 */
function judge(story) {
  const attempts = new Map();
  const events = [];
  const position = (text) => ({ epoch: text.split(':')[0], offset: Number(text.split(':')[1]) });
  let clock = 0;
  for (const step of `fresh a:0, ${story}`.split(',')) {
    const [verb, first, second] = step.trim().split(' ');
    const id = Number(first);
    if (verb === 'send' || verb === 'ack') {
      if (!attempts.has(id)) attempts.set(id, { id, sent: ++clock });
      if (verb === 'ack') attempts.get(id).ack = { at: ++clock, ...position(second) };
    } else if (verb === 'got') {
      events.push({ type: 'publication', at: ++clock, id, offset: Number(second) });
    } else {
      const flags = { wasRecovering: verb !== 'fresh', recovered: verb === 'recovered' };
      events.push({ type: 'subscribed', at: ++clock, ...flags, ...position(first) });
    }
  }
  return check({ attempts: [...attempts.values()], readers: [{ name: 'ann', events }] });
}

function finds(story, ...kinds) {
  assert.deepEqual(judge(story).map(({ kind }) => kind), kinds, story);
}

test('every publication once and in order is right, live or recovered', () => {
  finds('ack 1 a:1, got 1 1, send 2, got 2 2, ack 2 a:2');
  finds('ack 1 a:1, got 1 1, ack 2 a:2, ack 3 a:3, recovered a:1, got 2 2, got 3 3');
});

test('a publication with no acknowledgement may arrive or not, but leaves no hole', () => {
  finds('send 1, got 1 1');
  finds('send 1, ack 2 a:1, got 2 1');
  finds('send 1, ack 2 a:2, got 2 2', 'skipped');
});

test('a missed publication is found, also when nothing follows it', () => {
  finds('ack 1 a:1, ack 2 a:2, got 2 2', 'skipped', 'missed');
  assert.deepEqual(judge('ack 1 a:1, got 1 1, ack 2 a:2'), [
    { kind: 'missed', text: 'ann never got #2, acknowledged at a:2, and was not told' },
  ]);
});

test('a repeated publication is found, even after a failed recovery', () => {
  finds('ack 1 a:1, got 1 1, got 1 1', 'repeated');
  finds('send 1, got 1 1, got 1 2', 'repeated', 'moved');
  finds('ack 1 a:1, got 1 1, told a:0, got 1 1', 'repeated');
});

test('publications out of order are found, by their offsets or by when they were sent', () => {
  finds('send 1, send 2, got 2 2, got 1 1', 'skipped', 'reordered');
  finds('ack 1 a:2, ack 2 a:1, got 2 1, got 1 2', 'reordered');
  finds('send 1, send 2, ack 1 a:2, ack 2 a:1, got 2 1, got 1 2');
});

test('an offset may be used again only under another epoch', () => {
  finds('ack 1 a:1, got 1 1, told b:0, ack 2 b:1, got 2 1');
  finds('ack 1 a:1, got 1 1, told a:0, ack 2 a:1, got 2 1', 'reused', 'reused');
  finds('ack 1 a:1, send 2, got 2 1', 'reused', 'missed');
});

test('readers must agree on what is at an offset, acknowledged or not', () => {
  const start = { type: 'subscribed', at: 0, epoch: 'a', offset: 0 };
  const reader = (name, id) => ({ name, events: [start, { type: 'publication', id, offset: 1 }] });
  const attempts = [1, 2].map((id) => ({ id, sent: id }));
  assert.deepEqual(check({ attempts, readers: [reader('ann', 1), reader('bob', 2)] }), [
    { kind: 'reused', text: 'bob has #2 at a:1, where #1 is' },
  ]);
});

test('a change of epoch or position that the reader is not told of is found', () => {
  finds('ack 1 a:1, got 1 1, ack 2 b:2, got 2 2', 'moved');
  finds('recovered b:0', 'untold');
  finds('ack 1 a:1, recovered a:1', 'untold', 'missed');
  finds('ack 1 a:1, fresh a:1', 'untold', 'missed');
});

test('a publication that nobody sent is found', () => {
  finds('got 7 1', 'invented');
});

test('a large publication that arrives in part is found', () => {
  const start = { type: 'subscribed', at: 0, epoch: 'a', offset: 0 };
  const record = (size) => ({
    attempts: [{ id: 1, sent: 1, size: 3000 }],
    readers: [{ name: 'ann', events: [start, { type: 'publication', id: 1, offset: 1, size }] }],
  });
  assert.deepEqual(check(record(3000)), []);
  assert.deepEqual(check(record(2999)), [
    { kind: 'damaged', text: 'ann got #1 at a:1 with 2999 of its 3000 bytes' },
  ]);
});

test('what a replaced master acknowledged is not covered by a recovery that succeeds', () => {
  finds('told b:0, ack 1 a:1, ack 2 b:1, recovered b:0, got 2 1', 'missed');
});

test('a failed recovery excuses what lies between the two positions', () => {
  finds('ack 1 a:1, ack 2 a:2, told a:2');
  finds('ack 1 a:1, ack 2 b:1, ack 3 c:1, told c:1');
  finds('ack 1 b:1, ack 2 a:1, got 2 1, told c:1');
  finds('send 1, told b:0, ack 1 a:1');
});

test('a failed recovery does not excuse what came before the reader lost its place', () => {
  finds('ack 1 a:1, ack 2 a:2, got 2 2, told b:0', 'skipped', 'missed');
});

test('a failed recovery does not excuse what lies past the new position', () => {
  finds('ack 1 a:1, ack 2 a:2, told a:1', 'missed');
  finds('ack 1 b:1, ack 2 b:2, told b:1', 'missed');
});

test('what an old master acknowledges after a failed recovery needs another', () => {
  finds('told b:0, ack 1 a:1', 'missed');
  finds('told b:0, ack 1 a:1, told c:0');
});
