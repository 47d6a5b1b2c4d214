import { API_KEY, STANDARD, conversation, unixTime } from './support/index.js';

const config = STANDARD;
const over = ['json'];

const METHODS = [
  ...['publish', 'broadcast', 'subscribe', 'unsubscribe', 'disconnect', 'refresh', 'presence'],
  ...['presence_stats', 'history', 'history_remove', 'channels', 'rpc', 'batch'],
];

function post(s, target, body, headers) {
  const text = typeof body === 'string' ? body : JSON.stringify(body);
  return s.http('POST', target, { headers: { 'X-API-Key': API_KEY, ...headers }, body: text });
}

conversation('routes and keys', { config, over, shows: [200, 401, 404, 405] }, async (s) => {
  for (const target of [
    '/',
    '/api/',
    '/api/channels/',
    '/api/Channels',
    '/health',
  ]) {
    await post(s, target, '{}');
  }
  for (const method of ['GET', 'PUT', 'OPTIONS', 'HEAD']) {
    for (const target of ['/api', '/api/channels']) await s.http(method, target);
  }
  const credentials = [
    {},
    ...[API_KEY, 'wrong', `${API_KEY}x`].map((key) => ({ 'X-API-Key': key })),
    ...['apikey ', 'ApiKey ', 'apikey  ', 'Bearer ', 'apikey a ', ''].map((scheme) => ({
      Authorization: scheme + API_KEY,
    })),
    ...['', 'wrong'].map((key) => ({ 'X-API-Key': key, Authorization: `apikey ${API_KEY}` })),
  ];
  for (const headers of credentials) {
    for (const query of ['', `?api_key=${API_KEY}`, '?api_key=wrong']) {
      await s.http('POST', `/api/channels${query}`, { headers, body: '{}' });
    }
  }
  await s.http('POST', '/api/channels', { body: '{' });
  await post(s, '/api/channels', '{}', {
    Origin: 'https://app.example',
    'Content-Type': 'text/html',
  });
});

for (const [name, options, status] of [
  ['without a key', { 'http_api.key': '' }, 401],
  ['without authentication', { 'http_api.insecure': true }, 200],
  ['switched off', { 'http_api.disabled': true }, 404],
  ['under another prefix', { 'http_api.handler_prefix': '/v2/' }, 200],
]) {
  conversation(`the API ${name}`, { config: options, over, shows: [status] }, async (s) => {
    for (const target of ['/api/channels', '/v2/channels', '/v2']) {
      for (const key of [API_KEY, ''])
        await post(s, target, { method: 'channels', params: {} }, { 'X-API-Key': key });
    }
  });
}

conversation(
  'health',
  { config: { 'health.enabled': true }, over, shows: [200, 404] },
  async (s) => {
    for (const method of ['GET', 'POST', 'HEAD']) await s.http(method, '/health');
    await s.http('GET', '/health/');
  },
);

conversation('request bodies', { config, over, shows: [107, 400, /"pub"/] }, async (s) => {
  await s.connect('ann', { channels: ['log:a'] });
  for (const method of METHODS) {
    for (const body of ['', '{}', 'null', '[]', '{} {}']) await s.api(method, body);
  }
  for (const fields of [
    '"data":null',
    '"DATA":1,"unknown":[{}]',
    '"data":1,"data":2',
    '"data":1,"tags":null,"version":null,"b64data":null,"skip_history":null',
    '"data":1,"tags":{"a":null}',
    '"data":[1,tru]',
    '"data":1,',
    ...['"1"', '1.0', '1e0', '-1', '18446744073709551616'].map(
      (version) => `"data":1,"version":${version}`,
    ),
    ...['"tags":{"a":1}', '"tags":[]', '"delta":"true"', '"channel":1'].map(
      (field) => `"data":1,${field}`,
    ),
    ...['Mg==', 'Mg', '!', '', 'Ij8_Ig=='].map((b64) => `"data":1,"b64data":"${b64}"`),
  ]) {
    await s.api('publish', ` {"channel":"log:a",${fields}}\n`);
  }
  await s.api('history', '{"channel":"log:a","limit":2147483648}');
});

conversation(
  'each method on each kind of channel',
  { config, shows: [102, 107, 108] },
  async (s) => {
    const ann = await s.connect('ann');
    const channels = [
      'a',
      'feed:a',
      'room:a',
      '$shut:é#bob',
      `log:${'x'.repeat(300)}`,
      'nowhere:a',
      '',
    ];
    const methods = [
      'subscribe',
      'publish',
      'presence',
      'presence_stats',
      'history',
      'history_remove',
      'unsubscribe',
    ];
    for (const channel of channels) {
      for (const method of methods)
        await s.api(method, { user: ann.user, channel, data: 1, limit: 1 });
    }
    for (const method of ['', 'unknown']) await s.api('rpc', { method, params: {} });
    await s.api('publish', { channel: 'nowhere:a', b64data: '!' });
    await s.api('publish', { channel: 'nowhere:a' });
  },
);

conversation('stored payloads in answers', { config, over, shows: [/\\\\u003c/] }, async (s) => {
  await s.api('publish', '{"channel":"log:a","data":{ "b": 1.0,\n "a": "<&> é\u2028" }}');
  const { body } = await post(s, '/api/history', { channel: 'log:a', limit: 1 });
  await s.note('as text', /"data":(\{.*?\})/.exec(body)?.[1]);
});

conversation('broadcast', { config, shows: [102, 107, /"responses"/] }, async (s) => {
  await s.connect('ann', { channels: ['a', 'feed:a', 'feed:b'] });
  const channels = ['a', 'feed:a', 'nowhere:a', '', 'feed:b', 'a'];
  for (const params of [
    { data: 1, tags: { a: 'b' } },
    { b64data: btoa('2'), skip_history: true },
    { b64data: '!' },
    {},
    { data: 3, channels: [] },
    ...[4, 5].map((data) => ({ data, idempotency_key: 'once', channels: channels.slice(0, -1) })),
    ...[6, 7].map((data) => ({ data, version: 1 })),
  ]) {
    await s.api('broadcast', { channels, ...params });
  }
});

conversation('selecting connections', { config, over, shows: [2000, /"refresh"/] }, async (s) => {
  const first = await s.connect('first', { user: 'ann' });
  await s.connect('second', { user: 'ann' });
  await s.connect('bob');
  await s.connect('anonymous', { user: '' });
  const { client } = first.connection;
  for (const selection of [
    { user: 'ann' },
    { user: 'ann', client },
    { user: 'bob', client },
    { client },
    { user: 'ann', session: 'another' },
    { user: 'nobody' },
    {},
    { user: 'bob', all_users: true },
  ]) {
    await s.api('subscribe', { ...selection, channel: 'a' });
    await s.publish('a', 1);
    await s.api('unsubscribe', { ...selection, channel: 'a' });
    await s.api('refresh', { ...selection, expire_at: unixTime(1000) });
  }
});

conversation(
  'subscribe and its options',
  { config, shows: [100, 107, /"positioned"/, /"join"/] },
  async (s) => {
    const ann = await s.connect('ann', { channels: ['log:own'] });
    await s.connect('bob', { channels: ['room:a'] });
    const subscribe = (channel, params) => s.api('subscribe', { user: 'ann', channel, ...params });
    const set = (name, value) => ({ override: { [name]: { value } } });
    for (const [channel, params] of [
      ['room:a', { info: { seat: 1 }, data: 'welcome' }],
      ['room:a', { info: 1, b64info: btoa('2'), data: 3, b64data: btoa('4') }],
      ['room:a', { b64info: '!' }],
      ['room:a', { b64data: '!' }],
      ...['presence', 'join_leave', 'force_push_join_leave'].map((name) => [
        'room:a',
        set(name, false),
      ]),
      ['log:a', set('force_recovery', true)],
      ['log:a', set('force_positioning', true)],
      ['feed:a', set('force_recovery', false)],
      ['feed:a', { recover_since: { offset: 1, epoch: 'another' } }],
      ['a', { expire_at: unixTime(1000) }],
      ['a', { expire_at: unixTime(-10) }],
    ]) {
      await subscribe(channel, params);
      await s.api('presence', { channel });
      await s.publish(channel, 1);
      await s.api('unsubscribe', { user: 'ann', channel });
    }
    for (const channel of ['room:a', 'room:a', 'log:own']) {
      await subscribe(channel, { info: 'again' });
      await ann.call('publish', { channel, data: 1 });
    }
    await s.api('channels');
  },
);

conversation('disconnect', { config, shows: [3503, 4001, 4501] }, async (s) => {
  await s.connect('bob', { channels: ['room:a'] });
  const spared = await s.connect('spared', { user: 'ann' });
  const whitelist = [spared.connection.client];
  for (const disconnect of [
    undefined,
    { code: 4001, reason: 'läter' },
    { code: 4501 },
    { code: 3001, reason: 'r'.repeat(123) },
  ]) {
    const ann = await s.connect('ann', { channels: ['room:a'] });
    await s.api('disconnect', { user: 'ann', whitelist, disconnect }, () => ann.ended);
  }
  const ann = await s.connect('ann');
  await s.api('disconnect', { user: 'ann', client: ann.connection.client }, () => ann.ended);
});

conversation('refresh', { config, shows: [3005, /"conn_info":"new"/] }, async (s) => {
  const ann = await s.connect('ann', { claims: { info: 'old' }, channels: ['a'] });
  for (const params of [
    { info: 'ignored' },
    { expire_at: unixTime(1000) },
    { expire_at: 4e9, info: 'new' },
    { expire_at: -1 },
  ]) {
    await s.api('refresh', { user: 'ann', ...params });
    await ann.call('publish', { channel: 'a', data: 1 });
  }
  for (const params of [
    { expired: true, expire_at: unixTime(1000) },
    { expire_at: unixTime(-10) },
  ]) {
    const bob = await s.connect('bob');
    await s.api('refresh', { user: 'bob', ...params }, () => bob.ended);
  }
});

conversation('channels and info', { config, over, shows: [100, /"num_subs":5/] }, async (s) => {
  await s.connect('ann', { channels: ['a', 'b', 'log:a/b', 'log:c'] });
  await s.connect('ann', { channels: ['a'] });
  await s.connect('bob');
  for (const pattern of [
    '',
    '*',
    '?',
    'log:*',
    'log',
    '[a-b]',
    '[!a]',
    '{a,log:c}',
    '\\*',
    'A',
    '[',
  ]) {
    await s.api('channels', { pattern });
  }
  const node = await s.poll('info', {}, ({ result }) => {
    const [first] = result.nodes;
    return first.num_clients === 3 && first.uptime && first;
  });
  for (const name of ['uptime', 'name', 'version']) node[name] = typeof node[name];
  delete node.metrics; // These two are listed in differences.test.js.
  delete node.process;
  await s.note('the node', node);
});

conversation('batch', { config, over, shows: [102, 104, 107, /"replies"/] }, async (s) => {
  await s.connect('ann');
  const [user, channel] = ['ann', 'log:a'];
  const commands = [
    { subscribe: { user, channel } },
    { publish: { channel, data: 1 } },
    { publish: { channel: 'nowhere:a', data: 1 } },
    { broadcast: { channels: [channel, ''], data: 2 } },
    { history: { channel, limit: -1 } },
    { history_remove: { channel } },
    { presence: { channel: 'room:a' } },
    { presence_stats: { channel: 'room:a' } },
    { channels: {} },
    { refresh: { user } },
    { unsubscribe: { user, channel } },
    { disconnect: { user: 'nobody' } },
    { rpc: { method: 'a' } },
    ...[{}, null, { batch: {} }, { unknown: {} }, { publish: null }],
    { channels: {}, history: { channel } },
  ];
  await s.api('batch', { commands });
  await s.api('batch', { commands: [] });
  await s.api('batch', {
    commands: [{ publish: { channel, data: 3 } }, { publish: { channel: 1 } }],
  });
  await s.api('batch', {
    parallel: true,
    commands: commands.slice(1, 3).concat(commands.slice(6, 9)),
  });
});

for (const mode of ['', 'transport']) {
  conversation(
    `the transport error mode, by ${mode ? 'option' : 'header'}`,
    { config: { ...config, 'http_api.error_mode': mode }, over, shows: [400, 404, 416, 500] },
    async (s) => {
      const headers = mode ? {} : { 'X-Centrifugo-Error-Mode': 'transport' };
      const lost = { channel: 'nowhere:a', data: 1 };
      for (const [target, body] of [
        ['/api/publish', { channel: 'a', data: 1 }],
        ['/api/publish', lost],
        ['/api/publish', {}],
        ['/api/presence', { channel: 'a' }],
        ['/api/history', { channel: 'log:a', since: { epoch: 'another' } }],
        ['/api/channels', { pattern: '[' }],
        ['/api/rpc', { method: 'a' }],
        ['/api/broadcast', { channels: ['nowhere:a'], data: 1 }],
        ['/api/broadcast', {}],
        ['/api/batch', { commands: [{ publish: lost }] }],
        ['/api', { method: 'publish', params: lost }],
      ]) {
        await post(s, target, body, headers);
      }
    },
  );
}

conversation('the legacy route', { config, over, shows: [104, 107, 400, /"pub"/] }, async (s) => {
  await s.connect('ann', { channels: ['a'] });
  const params = { channel: 'a', channels: ['a'], data: 1, user: 'nobody', method: 'a' };
  const numbers = [0, 1, 2, 3, 4, 5, 6, 7, 8, 10, 11, 12, 13, 99];
  for (const method of [
    ...METHODS,
    ...numbers,
    'PUBLISH',
    'unknown',
    '',
    undefined,
    true,
  ]) {
    await post(s, '/api', { id: 1, method, params });
  }
  const publish = JSON.stringify({ params });
  for (const body of [
    ...[
      '',
      ' ',
      '{}',
      '[]',
      'null',
      '{"id":-1}',
      '{"method":"channels"}',
      '{"params":[]}',
      '{"params":null}',
    ],
    '{"params":{"channel":1}}',
    ...['', '\n', ' \r\n\n'].map((space) => publish + space + publish + space),
    `${publish}\n{`,
    `${publish}\n{"method":"unknown"}\n${publish}`,
  ]) {
    await post(s, '/api', body);
  }
});
