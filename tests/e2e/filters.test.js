// Tag filters.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  FORMATS, JOIN_LEAVE, RECOVERY, checkCases, openChannels, startServer,
} from '../support/js/index.js';

const FILTERED = { ...RECOVERY, allow_tags_filter: true };
const VALUES = ['apple', 'pear', '9.5', '10', '1e3', null];

const leaf = (cmp, operand) => ({
  key: 'v',
  cmp,
  [Array.isArray(operand) ? 'vals' : 'val']: operand,
});

/** Publishes each value as the payload and as the tag `v`, which null leaves out. */
async function publishValues(server, channel, values) {
  for (const v of values) await server.publish(channel, v, { tags: v === null ? {} : { v } });
}

for (const format of FORMATS) {
  test(`${format}: each subscriber gets what its own filter lets through`, async (t) => {
    const server = await startServer(t, { channel: openChannels(FILTERED) });
    const cases = {
      eq: [leaf('eq', 'pear'), ['pear']],
      neq: [leaf('neq', 'pear'), ['apple', '9.5', '10', '1e3', null]],
      in: [leaf('in', ['pear', '10']), ['pear', '10']],
      nin: [leaf('nin', ['pear', '10']), ['apple', '9.5', '1e3', null]],
      ex: [leaf('ex'), VALUES.slice(0, -1)],
      nex: [leaf('nex'), [null]],
      sw: [leaf('sw', 'p'), ['pear']],
      ew: [leaf('ew', 'e'), ['apple']],
      ct: [leaf('ct', 'e'), ['apple', 'pear', '1e3']],
      gt: [leaf('gt', '9.50'), ['10']],
      gte: [leaf('gte', '9.50'), ['9.5', '10']],
      lt: [leaf('lt', '10'), ['9.5']],
      lte: [leaf('lte', '10'), ['9.5', '10']],
      and: [{ op: 'and', nodes: [leaf('ct', 'p'), leaf('ct', 'r')] }, ['pear']],
      not: [{ op: 'not', nodes: [leaf('ct', 'e')] }, ['9.5', '10', null]],
    };
    const clients = new Map();
    for (const [filter] of Object.values(cases)) {
      clients.set(filter, await server.connect({ format }));
      const tf = { op: 'or', nodes: [filter, { key: 'last', cmp: 'ex' }] };
      await clients.get(filter).subscribe('a', { tf });
    }

    await publishValues(server, 'a', VALUES);
    await server.publish('a', 'end', { tags: { last: 'yes' } });

    await checkCases(cases, async (filter) => {
      const client = clients.get(filter);
      await client.until(() => client.pushes.at(-1)?.pub.data === 'end');
      return client.pushes.slice(0, -1).map(({ pub }) => pub.data);
    });
  });

  test(`${format}: a filter must be allowed and well formed`, async (t) => {
    const server = await startServer(t, { channel: openChannels(FILTERED, { plain: {} }) });
    const client = await server.connect({ format });
    await checkCases({
      'not allowed': ['plain:a', leaf('ex'), 107],
      empty: ['a', {}, 107],
      'an unknown op': ['a', { op: 'xor', nodes: [leaf('ex')] }, 107],
      'an unknown cmp': ['a', leaf('like', 'x'), 107],
      'no operand': ['a', leaf('eq'), 107],
      'the wrong operand': ['a', leaf('in', 'x'), 107],
      'no key': ['a', { cmp: 'eq', val: 'x' }, 107],
      'no nodes': ['a', { op: 'and' }, 107],
      'two nodes under not': ['a', { op: 'not', nodes: [leaf('ex'), leaf('ex')] }, 107],
      'well formed, after all those': ['a', leaf('ex'), 'ok'],
    }, (channel, tf) => client.outcome('subscribe', { channel, tf }));
  });
}

test('a null node makes a filter invalid', async (t) => {
  const client = await (await startServer(t, { channel: openChannels(FILTERED) })).connect();
  for (const op of ['and', 'or', 'not']) {
    const tf = { op, nodes: [leaf('ex'), null] };
    assert.equal(await client.outcome('subscribe', { channel: 'a', tf }), 107);
  }
  assert.equal(await client.outcome('subscribe', { channel: 'a', tf: null }), 'ok');
});

test('a filter of great depth is refused, and the server lives', async (t) => {
  const server = await startServer(t, { channel: openChannels(FILTERED) });
  const client = await server.connect();
  const tf = `${'{"op":"not","nodes":['.repeat(2500)}{"key":"v","cmp":"ex"}${']}'.repeat(2500)}`;

  client.socket.send(`{"id":2,"subscribe":{"channel":"a","tf":${tf}}}`);

  const outcome = await client.reply(2).then(({ error }) => error?.code, () => client.ending?.code);
  assert.ok([107, 3501].includes(outcome), `the outcome is ${outcome}`);
  assert.equal(await server.subscriberCount('a'), 0);
});

test('recovery is filtered like live delivery, in both modes', async (t) => {
  const channel = openChannels(FILTERED, { cache: { ...FILTERED, force_recovery_mode: 'cache' } });
  const server = await startServer(t, { channel });
  for (const name of ['a', 'cache:a']) await publishValues(server, name, VALUES);

  await checkCases({
    stream: ['a', leaf('ct', 'p'), [true, ['apple', 'pear']]],
    'stream, no match': ['a', leaf('eq', 'plum'), [true, []]],
    cache: ['cache:a', leaf('ct', 'p'), [true, ['pear']]],
    'cache, no match': ['cache:a', leaf('eq', 'plum'), [false, []]],
  }, async (name, tf) => {
    const { recovered = false, publications = [] } = await server.recover(name, { tf });
    return [recovered, publications.map(({ data }) => data)];
  });
});

test('joins are not filtered', async (t) => {
  const server = await startServer(t, { channel: openChannels({ ...FILTERED, ...JOIN_LEAVE }) });
  const client = await server.connect();

  await client.subscribe('a', { tf: leaf('eq', 'plum') });

  assert.equal((await client.nextPush()).join.info.user, 'ann');
});
