import {
  OPEN, ROOM, STANDARD, TWO_WAY, conversation, namespaces, token, unixTime,
} from './support/index.js';

conversation(
  'connect succeeds, or fails in each of its ways',
  { config: STANDARD, over: TWO_WAY, shows: [102, 109, 110, 3500, 3501, /"ping":25/] },
  async (s) => {
    await s.attempt({ token: token() });
    await s.attempt({
      token: token(),
      name: 'js',
      version: '1.0',
      data: { a: 1 },
      headers: { A: 'b' },
    });
    await s.attempt({ token: token({ exp: unixTime(1000) }) });
    await s.attempt({ token: token({ sub: '' }) });
    await s.attempt({});
    await s.attempt({ token: 'not a token' });
    await s.attempt({ token: token({ exp: unixTime(-10) }) });
    await s.attempt({ token: token({ expire_at: unixTime(-10) }) });
    await s.attempt({ token: token({ channels: ['nowhere:a'] }) });
    await s.attempt({ token: token(), subs: { 'nowhere:a': {} } });
    const ann = await s.connect('ann');
    await ann.call('connect', { token: token() });
  },
);

conversation('nothing is accepted before connect', { over: TWO_WAY, shows: [3501] }, async (s) => {
  const requests = ['subscribe', 'unsubscribe', 'publish', 'presence', 'presence_stats', 'history'];
  for (const method of requests) await s.open('early').call(method, { channel: 'a' });
  for (const method of ['rpc', 'refresh', 'sub_refresh', 'send', 'ping']) {
    await s.open('early').call(method);
  }
  await s.open('early').sendFatal([{}]);
  await s.open('early').sendFatal([{ connect: { token: token() } }]);
});

conversation(
  'commands sent along with connect wait their turn',
  { config: STANDARD, over: TWO_WAY, shows: [105, /"id":4,"subscribe"/] },
  async (s) => {
    const ann = s.open('ann');
    const commands = [
      { id: 1, connect: { token: token() } },
      { id: 2, subscribe: { channel: 'a' } },
      { id: 3, subscribe: { channel: 'a' } },
      { id: 4, subscribe: { channel: 'feed:a' } },
    ];
    await ann.send(commands, () => ann.channels.size === 2);
  },
);

conversation(
  'after a refused connect, input is ignored and the socket dropped',
  { config: STANDARD, shows: [109, 1006] },
  (s) =>
    s.step('an expired token, then a good one', async () => {
      const ann = s.open('ann');
      const commands = [
        { id: 1, connect: { token: token({ exp: unixTime(-10) }) } },
        { id: 2, subscribe: { channel: 'a' } },
      ];
      await ann.send(commands, () => ann.events.length > 0);
      await ann.sendFatal([{ id: 3, connect: { token: token() } }]);
    }),
);

conversation(
  'a connection that never connects is stale',
  { config: { 'client.stale_close_delay': '300ms' }, shows: [3502] },
  (s) => s.open('idle').closed(),
);

conversation(
  'anonymous access',
  {
    config: {
      ...STANDARD,
      'client.allow_anonymous_connect_without_token': true,
      'client.disallow_anonymous_connection_tokens': true,
      'client.connect_include_server_time': true,
    },
    shows: [3500, 3507, /<now>/],
  },
  async (s) => {
    await s.attempt({});
    await s.attempt({ subs: { a: {} } });
    await s.attempt({ token: token({ sub: '' }) });
    await s.attempt({ token: 'not a token' });
  },
);

conversation(
  'the user id header',
  {
    config: { ...STANDARD, 'client.user_id_http_header': 'X-User' },
    over: TWO_WAY,
    shows: [3501, /"user":"bob"/],
  },
  async (s) => {
    const headers = { 'X-User': 'bob' };
    const bob = s.open('bob', { headers });
    await bob.connect({});
    await bob.subscribe('room:a');
    await s.connect('ann', { headers, channels: ['room:a'] });
    await s.attempt({});
    await s.attempt({ headers });
  },
);

conversation(
  'subscriptions from the token and from the request',
  {
    config: namespaces({
      room: { ...OPEN, ...ROOM },
      shut: {},
      mail: { allow_user_limited_channels: true },
      digits: { ...OPEN, channel_regex: '^\\d+$' },
    }),
    over: TWO_WAY,
    shows: [/"mail:#ann":\{\}/, /"welcome"/, /"join"/],
  },
  async (s) => {
    const wanted = ['a', 'shut:a', '$a', 'mail:#ann', 'mail:#bob', 'digits:1', 'digits:x', 'é'];
    await s.attempt({ token: token(), subs: Object.fromEntries(wanted.map((c) => [c, {}])) });
    await s.attempt({ token: token({ channels: ['a', 'shut:a', '$a', 'digits:x', 'a'] }) });
    await s.attempt({ token: token({ channels: ['a'], subs: { b: {} } }) });
    await s.attempt({ token: token({ channels: ['a'], subs: {} }) });

    await s.connect('bob', { channels: ['room:a'] });
    const subs = {
      'room:a': { info: { seat: 1 }, data: 'welcome' },
      'shut:a': { b64data: btoa('[1]'), override: { presence: { value: true } } },
      'room:b': { override: { join_leave: { value: false }, presence: {} } },
    };
    const ann = await s.connect('ann', { claims: { subs, info: { name: 'Ann' } } });
    for (const channel of Object.keys(subs)) {
      await s.api('presence', { channel });
      await s.publish(channel, 1);
      await ann.call('subscribe', { channel });
      await ann.call('unsubscribe', { channel });
      await s.publish(channel, 2);
    }
  },
);

conversation(
  'limits on channels and on a user’s connections',
  {
    config: { ...STANDARD, 'client.channel_limit': 2, 'client.user_connection_limit': 2 },
    shows: [106, 3504, 3505],
  },
  async (s) => {
    await s.attempt({ token: token({ sub: 'cy', channels: ['a', 'b'] }) });
    await s.attempt({ token: token({ sub: 'di', channels: ['a', 'b', 'c'] }) });
    await s.attempt({ token: token({ sub: 'ed', channels: ['a'] }), subs: { b: {}, c: {} } });

    const ann = await s.connect('ann', { claims: { channels: ['a'] }, channels: ['b'] });
    for (const channel of ['c', 'b', 'nowhere:a']) await ann.call('subscribe', { channel });
    await ann.call('unsubscribe', { channel: 'a' });
    await ann.subscribe('c');

    await s.connect('ann');
    await s.attempt({ token: token() });
    await s.api('subscribe', { user: 'ann', channel: 'd' }, () => ann.ended);
    await s.connect('ann');
    for (let i = 0; i < 3; i++) await s.connect('anonymous', { user: '' });
  },
);

const personal = (options) => ({
  ...STANDARD,
  'client.subscribe_to_user_personal_channel': { enabled: true, ...options },
});

conversation('the personal channel', { config: personal(), shows: [105, /"#ann"/] }, async (s) => {
  const ann = await s.connect('ann', { claims: { subs: { '#ann': { data: 'replaced' } } } });
  await s.connect('anonymous', { user: '' });
  await s.connect('bob', { channels: ['#ann'] });
  await s.publish('#ann', 'for Ann');
  await ann.call('subscribe', { channel: '#ann' });
});

conversation(
  'a single connection per user',
  {
    config: {
      ...personal({ personal_channel_namespace: 'own', single_connection: true }),
      ...namespaces({ own: { presence: true } }),
    },
    shows: [3504],
  },
  async (s) => {
    const first = await s.connect('first', { user: 'ann' });
    await s.connect('bob');
    await s.step('Ann connects again', async () => {
      await s.connect('second', { user: 'ann' });
      await first.closed();
    });
    await s.api('presence', { channel: 'own:#ann' });
  },
);

conversation(
  'pings are answered, once each',
  {
    config: { 'client.ping_interval': '2500ms', 'client.pong_timeout': '2s' },
    over: ['json', 'protobuf', 'sse'],
    shows: [3012, 3501, /"ping":2,"pong":true/],
  },
  (s) =>
    s.step('one answers, one does not, one answers twice', async () => {
      const polite = await s.connect('polite');
      const silent = await s.connect('silent', { answerPings: false });
      const eager = await s.connect('eager', { answerPings: false });
      await s.until(() => eager.pings > 0);
      await eager.sendFatal([{}, {}]);
      await s.until(() => silent.ended && polite.pings >= 2);
    }),
);

for (const [interval, timeout] of [
  ['1s', '-1s'],
  ['-1s', '-2s'],
]) {
  conversation(
    `ping_interval ${interval} with pong_timeout ${timeout}`,
    {
      config: { 'client.ping_interval': interval, 'client.pong_timeout': timeout },
      over: ['json'],
      shows: [/"connect"/],
    },
    async (s) => {
      const ann = await s.connect('ann');
      if (ann.connection.ping) await s.step('two pings', () => s.until(() => ann.pings >= 2));
    },
  );
}

conversation('shutdown', { config: STANDARD, over: TWO_WAY, shows: [3001] }, async (s) => {
  const ann = await s.connect('ann');
  await s.step('SIGTERM', async () => {
    s.server.process.signal('SIGTERM');
    await ann.closed();
    await s.note('exit status', await s.server.process.exited());
  });
});
