import { OPEN, RECOVERY, ROOM, conversation, namespaces } from './support/index.js';

const FILTERED = { ...OPEN, allow_tags_filter: true };

const config = namespaces({
  live: { ...FILTERED, ...ROOM },
  feed: { ...FILTERED, ...RECOVERY },
  cache: { ...FILTERED, ...RECOVERY, force_recovery_mode: 'cache' },
});

const leaf = (cmp, operand) => ({
  key: 'k',
  cmp,
  [Array.isArray(operand) ? 'vals' : 'val']: operand,
});

conversation(
  'every comparison against every kind of tag',
  { config, shows: [/"tags"/] },
  async (s) => {
    const filters = [
      ...['eq', 'neq', 'sw', 'ew', 'ct'].map((cmp) => leaf(cmp, 'ab')),
      ...['in', 'nin'].flatMap((cmp) => [leaf(cmp, ['ab', '2']), leaf(cmp, [''])]),
      ...['ex', 'nex'].flatMap((cmp) => [leaf(cmp), { cmp }]),
      ...['gt', 'gte', 'lt', 'lte'].flatMap((cmp) =>
        ['2', '-0.5', '0', 'x'].map((val) => leaf(cmp, val)),
      ),
      leaf('gt', '9007199254740992'),
      { op: 'not', nodes: [leaf('gt', '2')] },
      {
        op: 'and',
        nodes: [leaf('sw', 'a'), { op: 'or', nodes: [leaf('ew', 'c'), leaf('eq', 'ab')] }],
      },
    ];
    const values = [
      ...[
        '',
        'ab',
        'AB',
        'abc',
        'cab',
        'cabc',
        'é',
        '2',
        '2.0',
        '+2',
        '02',
        '10',
        '-0',
        '-0.5',
        '-0.50001',
        '-3',
      ],
      ...[
        '1e3',
        '.5',
        '5.',
        ' 3',
        '0x3',
        '-',
        '9007199254740993',
        '9'.repeat(200),
        '9'.repeat(201),
      ],
      ...[18, 19].map((zeros) => `2.${'0'.repeat(zeros)}1`),
    ];
    const channels = filters.map(({ op, cmp }, i) => `live:${op ?? cmp}-${i}`);
    const ann = await s.connect('ann');
    for (const [i, tf] of filters.entries()) await ann.subscribe(channels[i], { tf });
    for (const tags of [undefined, { '': 'ab' }, ...values.map((k) => ({ k }))]) {
      await s.api('broadcast', { tags, data: 1, channels });
    }
  },
);

conversation(
  'filters that are refused, and odd ones that are not',
  { config, shows: [107] },
  async (s) => {
    const ann = await s.connect('ann');
    const good = leaf('eq', 'a');
    const filters = [
      {},
      { key: 'k' },
      { cmp: 'eq', val: 'a' },
      ...[leaf('like', 'a'), leaf('EQ', 'a'), leaf('eq', ''), leaf('eq', ['a']), leaf('gt', '')],
      ...[leaf('in', []), leaf('in', 'a'), leaf('ex', 'a'), leaf('nex', ['a'])],
      { ...good, vals: ['a'] },
      { ...good, nodes: [{}] },
      { ...good, op: 'and', nodes: [good] },
      ...['and', 'or', 'not', 'xor'].flatMap((op) =>
        [[], [good], [good, good], [{}]].map((nodes) => ({ op, nodes })),
      ),
    ];
    for (const [i, tf] of filters.entries())
      await ann.call('subscribe', { channel: `live:${i}`, tf });
    await ann.call('subscribe', { channel: 'unfiltered', tf: good });
  },
);

conversation(
  'filters and recovery',
  { config, shows: [/"recovered":true/, /"publications"/] },
  async (s) => {
    for (const channel of ['feed:a', 'cache:a']) {
      const ann = await s.connect('ann');
      await ann.subscribe(channel, { tf: leaf('eq', 'a') });
      let epoch;
      for (const k of 'abbab') ({ epoch } = await s.publish(channel, k, { tags: { k } }));
      await ann.call('history', { channel, limit: -1 });
      for (const wanted of 'abc') {
        for (const offset of [0, 1, 4, 5]) {
          await ann.call('unsubscribe', { channel });
          await ann.subscribe(channel, { tf: leaf('eq', wanted), recover: true, offset, epoch });
        }
      }
      await s.publish(channel, 'c', { tags: { k: 'c' } });
    }
  },
);
