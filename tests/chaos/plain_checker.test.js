import assert from 'node:assert/strict';
import { test } from 'node:test';
import { checkInterruptions, checkPlain } from './plain_checker.js';

/**
 * The violations in a story of one reader, who is subscribed when it begins. Its steps are:
 *
 *   send 1       publication 1 is sent; a second number is its size
 *   ack 1        it is acknowledged, and sent first if it was not
 *   switch       later publications are sent through another node
 *   got 1        the reader gets it; a second number is the size that arrived
 *   interrupted  the server ends the subscription
 *   subscribed   the reader has subscribed again
 *   fault 2      a fault begins that causes two outages
 */
function judge(story) {
  const attempts = new Map();
  const events = [];
  const periods = [];
  let [clock, node] = [0, 0];
  for (const step of `subscribed, ${story}`.split(',')) {
    const [verb, ...numbers] = step.trim().split(' ');
    const [id, size] = numbers.map(Number);
    if (verb === 'send' || verb === 'ack') {
      if (!attempts.has(id)) attempts.set(id, { id, size, node, sent: ++clock });
      if (verb === 'ack') attempts.get(id).ack = { at: ++clock };
    } else if (verb === 'got') {
      events.push({ type: 'publication', at: ++clock, id, size });
    } else if (verb === 'switch') {
      ++node;
    } else if (verb === 'fault') {
      periods.push({ start: ++clock, outages: Number(numbers[0]) });
    } else {
      events.push({ type: verb, at: ++clock, code: 2500 });
    }
  }
  const readers = [{ name: 'ann', events }];
  const record = { attempts: [...attempts.values()], readers };
  return [...checkPlain(record), ...checkInterruptions(readers, periods)];
}

function finds(story, ...kinds) {
  assert.deepEqual(judge(story).map(({ kind }) => kind), kinds, story);
}

test('every acknowledged publication once and in order is right', () => {
  finds('ack 1, got 1, send 2, got 2, ack 2');
  finds('send 1, send 2, got 2');
});

test('a loss that the reader is not told of is found', () => {
  finds('ack 1, ack 2, got 2', 'missed');
  assert.deepEqual(judge('ack 1'), [
    { kind: 'missed', text: 'ann never got #1, which was acknowledged, and was not told' },
  ]);
});

test('a new subscription excuses what was sent before it, and nothing later', () => {
  finds('ack 1, interrupted, ack 2, subscribed');
  finds('ack 1, ack 2, got 2, interrupted, subscribed');
  finds('interrupted, subscribed, ack 1', 'missed');
  finds('ack 1, interrupted', 'missed');
});

test('a repeated publication is found, even after a new subscription', () => {
  finds('ack 1, got 1, got 1', 'repeated');
  finds('send 1, got 1, interrupted, subscribed, got 1', 'repeated');
});

test('publications out of order are found, unless they were under way together', () => {
  finds('ack 1, ack 2, got 2, got 1', 'reordered');
  finds('send 1, send 2, ack 1, ack 2, got 2, got 1');
});

test('being told excuses a wrong order only between two nodes', () => {
  finds('ack 1, switch, ack 2, got 2, got 1', 'overtaken');
  finds('ack 1, switch, ack 2, got 2, got 1, interrupted, subscribed');
  finds('ack 1, ack 2, got 2, got 1, interrupted, subscribed', 'reordered');
});

test('a publication that nobody sent, or that arrives in part, is found', () => {
  finds('got 7', 'invented');
  finds('ack 1 3000, got 1 3000');
  finds('ack 1 3000, got 1 2999', 'damaged');
});

test('a reader may be told once for each outage', () => {
  finds('fault 1, interrupted, fault 2, interrupted, interrupted');
  finds('fault 2, interrupted, interrupted, interrupted', 'retold');
  assert.deepEqual(judge('fault 1, interrupted, subscribed, interrupted'), [
    { kind: 'retold', text: 'ann was interrupted with 2500, 2500 for 1 outages' },
  ]);
});

test('nobody may be told when nothing failed', () => {
  finds('fault 0, ack 1, interrupted, subscribed', 'retold');
  finds('fault 0, fault 0, interrupted', 'retold');
});

test('a notice may come during the next fault, but no later', () => {
  finds('fault 1, fault 1, interrupted, interrupted');
  finds('fault 1, interrupted, fault 1, interrupted, interrupted', 'retold');
  finds('fault 1, fault 1, fault 1, interrupted, interrupted, interrupted', 'retold');
});
