import { OPEN, STANDARD, TWO_WAY, conversation, namespaces, signToken } from './support/index.js';

const CHANNEL_COMMANDS = [
  'subscribe',
  'publish',
  'presence',
  'presence_stats',
  'history',
  'unsubscribe',
];

const requestFor = (method, channel) => (method === 'publish' ? { channel, data: 1 } : { channel });

conversation(
  'each command on each kind of channel',
  { config: STANDARD, over: TWO_WAY, shows: [102, 103, 107, 108, /num_clients/, /"history"/] },
  async (s) => {
    const ann = await s.connect('ann', { claims: { info: { name: 'Ann' } } });
    for (const channel of [
      'a',
      'log:a',
      'feed:a',
      'room:a',
      'shut:a',
      'nowhere:a',
      'log:é',
      '$room:a',
    ]) {
      for (const method of CHANNEL_COMMANDS) await ann.call(method, requestFor(method, channel));
    }
  },
);

conversation(
  'commands that end the connection',
  { config: STANDARD, over: TWO_WAY, shows: [3501, 3508] },
  async (s) => {
    const commands = [
      ...[...CHANNEL_COMMANDS, 'sub_refresh', 'refresh'].map((method) => ({ id: 2, [method]: {} })),
      { id: 2 },
      { id: 2, ping: {} },
      {},
      { subscribe: { channel: 'a' } },
      { id: 2, subscribe: { channel: 'a', delta: 'xdelta' } },
      { send: { data: 1 } },
      { id: 2, send: { data: 1 } },
    ];
    for (const command of commands) await (await s.connect('ann')).sendFatal([command]);
  },
);

conversation('subscription types', { config: STANDARD, shows: [103, 108] }, async (s) => {
  const ann = await s.connect('ann');
  for (const type of [1, 2, 3, 4]) await ann.call('subscribe', { channel: 'a', type });
});

conversation(
  'ids and commands with several requests',
  { config: STANDARD, shows: [108] },
  async (s) => {
    const ann = await s.connect('ann');
    const channel = 'room:a';
    await ann.send([{ id: 7, ping: {}, subscribe: { channel } }]);
    await ann.send([{ id: 7, subscribe: { channel }, unsubscribe: { channel } }]);
    await ann.send([{ id: 7, presence_stats: { channel }, history: { channel }, rpc: {} }]);
    await ann.send([0xffffffff, 9, 9, 1].map((id) => ({ id, presence: { channel } })));
    await ann.sendFatal([
      { id: 2, unsubscribe: { channel } },
      { id: 3 },
      { id: 4, presence: { channel } },
    ]);
  },
);

conversation(
  'publications reach subscribers of both encodings, and nobody else',
  { config: STANDARD, over: TWO_WAY, shows: [105, /"chan_info"/, /"tags"/] },
  async (s) => {
    const ann = await s.connect('ann', { claims: { info: { name: 'Ann' } } });
    const bob = await s.connect('bob', { over: 'protobuf', channels: ['a', 'log:a'] });
    await s.connect('cy', { over: 'json', channels: ['a', 'A'] });
    await ann.call('publish', { channel: 'a', data: 'before subscribing' });
    await ann.subscribe('a', {
      token: signToken({ sub: 'ann', channel: 'a', info: { seat: 1 } }),
      flag: 1,
    });
    await ann.call('subscribe', { channel: 'a' });
    await ann.call('publish', { channel: 'a', data: { text: 'héllo' } });
    await ann.call('publish', { channel: 'log:a', data: [1] });
    await bob.call('publish', { channel: 'a', data: null });
    await s.publish('a', 1, { tags: { kind: 'x', '': '' } });
    await ann.call('unsubscribe', { channel: 'a' });
    await s.publish('a', 2);
    const burst = Array.from({ length: 50 }, (_, i) => ({
      id: 10 + i,
      publish: { channel: 'log:a', data: i },
    }));
    await ann.send(burst);
  },
);

conversation('rpc without a method to call', { shows: [108] }, async (s) => {
  const ann = await s.connect('ann');
  for (const method of ['ping', '']) await ann.call('rpc', { method, data: {} });
});

conversation(
  'the built-in rpc',
  { config: { 'rpc.ping': { enabled: true, method: 'echo' } }, shows: [104, /"rpc":\{\}/] },
  async (s) => {
    const ann = await s.connect('ann');
    for (const method of ['echo', 'ping', '', 'nowhere:echo'])
      await ann.call('rpc', { method, data: 1 });
  },
);

const FORMATS = { any: '', json: 'json', object: 'json_object', binary: 'binary' };

conversation(
  'publication_data_format',
  {
    config: namespaces(
      Object.fromEntries(
        Object.entries(FORMATS).map(([name, format]) => [
          name,
          { ...OPEN, publication_data_format: format },
        ]),
      ),
    ),
    over: ['protobuf'],
    shows: [107, /<0xff00>/],
  },
  async (s) => {
    const texts = [
      '',
      '{}',
      ' {"a":1}\n',
      '[]',
      'null',
      '"x"',
      '{"a":',
      '{} {}',
      '[1,tru]',
      ' ',
      'text',
    ];
    const payloads = [...texts.map((text) => Buffer.from(text)), Buffer.from([0xff, 0])];
    const channels = Object.keys(FORMATS).map((name) => `${name}:a`);
    const ann = await s.connect('ann', { channels });
    for (const channel of channels) {
      for (const data of payloads) {
        // Without a format, Gyre holds a client to JSON: see differences.test.js.
        if (channel !== 'any:a') await ann.call('publish', { channel, data });
        await s.api('publish', { channel, b64data: data.toString('base64') });
      }
    }
  },
);

conversation(
  'concurrent commands are all answered',
  { config: { ...STANDARD, 'client.concurrency': 4 }, shows: [105] },
  (s) =>
    s.step('twenty subscribes and a repeat', async () => {
      const ann = await s.connect('ann');
      const channels = [...Array(20).keys(), 0].map((i) => `c${i}`);
      const commands = channels.map((channel, i) => ({ id: 2 + i, subscribe: { channel } }));
      await ann.send(commands, () => ann.events.length > commands.length);
      ann.events.sort((a, b) => a.id - b.id);
    }),
);
