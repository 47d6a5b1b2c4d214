import {
  FAILURES, ONE_WAY, OPEN, RECOVERY, REFUSALS, ROOM, STANDARD, TWO_WAY, conversation, namespaces,
  proxies, reply, signToken, unixTime,
} from './support/index.js';

const configured = (more) => (url) => ({ ...STANDARD, ...proxies(url, ['connect']), ...more });
const config = configured();

async function attempts(s, answers, request = {}, options) {
  for (const answer of answers) {
    s.backend.answer = answer;
    await s.attempt(request, options);
  }
}

/** Connects on the strength of `result`, is seen in a room, and leaves. */
async function visit(s, result, request = {}) {
  s.backend.answer = { result };
  const peer = s.open('visitor', { user: result.user ?? '' });
  if (await peer.connect(request)) await s.api('presence', { channel: 'room:a' });
  await peer.leave();
}

conversation(
  'what the connect proxy is asked',
  { config, over: [...TWO_WAY, ...ONE_WAY], shows: [/"channels":\["a","b"\]/, /"transport"/] },
  async (s) => {
    // It names the channels that are asked for, or Gyre would tell a one-way client that it did not.
    const result = { user: 'visitor', data: { hello: 'é' } };
    s.backend.answer = ({ body }) => ({ result: { ...result, channels: body.channels } });
    for (const request of [
      {},
      { name: 'app', version: '1.2', data: { a: [1, null, '<é>'] } },
      { name: 'n'.repeat(100), version: 'v'.repeat(100) },
      { data: null },
      { subs: { b: {}, a: { recover: true } } },
      { subs: { 'nowhere:a': {} } },
      { token: signToken({ sub: 'visitor' }) },
      { token: 'not a token' },
    ]) {
      await s.attempt(request);
    }
  },
);

conversation(
  'the fields of a connect result',
  { config, shows: [100, 102, 110, /"conn_info":"b64"/, /"chan_info":"own"/, /<up to 1000>/] },
  async (s) => {
    const b64 = btoa('"b64"');
    const off = { value: false };
    for (const fields of [
      {},
      { user: undefined },
      { user: '' },
      { info: { a: 1 }, data: [1], meta: { secret: 1 } },
      { info: null, data: null, meta: null, expire_at: null, subs: null },
      { info: 1, b64info: b64, data: 1, b64data: b64 },
      { info: 1, b64info: '', data: 1, b64data: '' },
      { b64info: '!' },
      { b64data: 'MQ' },
      ...[0, -1, 1, unixTime(1000), 1.5, '1'].map((time) => ({ expire_at: time })),
      { user: 7 },
      { channels: 'a' },
      { channels: ['a', 'a', 'shut:a', '$private', 'feed:a'] },
      { channels: ['nowhere:a'] },
      { channels: [''] },
      { subs: { 'nowhere:a': {} } },
      { subs: { b: {}, 'room:a': { info: 'own', data: 'welcome' } } },
      { subs: { 'room:a': { b64info: b64, b64data: b64 } } },
      { subs: { 'room:a': { b64info: '!' } } },
      { subs: { 'room:a': { override: { presence: off, join_leave: off } } } },
      { subs: { 'log:a': { override: { force_recovery: { value: true } } } } },
      { caps: [{ channels: ['a'], allow: ['sub'] }], unknown: { a: [] } },
    ]) {
      await visit(s, { user: 'ann', channels: ['room:a'], ...fields });
    }
    await attempts(s, [reply(200, ' {"result":{"User":"visitor","DATA":1}}\n')]);
  },
);

conversation(
  'channels from the connect proxy recover',
  {
    config: configured(
      namespaces({
        feed: { ...OPEN, ...RECOVERY },
        state: { ...OPEN, ...RECOVERY, force_recovery_mode: 'cache' },
        room: ROOM,
      }),
    ),
    over: ['json', 'protobuf', 'uni_sse'],
    shows: [/"recovered":true/, /"data":"latest"/],
  },
  async (s) => {
    const position = await s.publish('feed:a', 'seen');
    await s.api('broadcast', { channels: ['feed:a', 'state:a'], data: 'latest' });
    const subs = { 'feed:a': { recover: true, ...position } };
    if (s.over !== 'uni_sse') subs.unlisted = {};
    await visit(s, { user: 'ann', channels: ['feed:a', 'state:a'] }, { subs });
    const cached = { cache_recover: true };
    await visit(s, { user: 'ann', subs: { 'feed:a': cached, 'state:a': cached, a: cached } });
  },
);

conversation(
  'the connect proxy refuses or fails',
  { config, over: ['json', 'protobuf', 'sse', ...ONE_WAY], shows: [3501, 4000, 4502] },
  (s) => attempts(s, [...REFUSALS, ...FAILURES, {}]),
);

conversation(
  'a refusal by the connect proxy, turned into an HTTP answer',
  {
    config: configured({
      'uni_sse.connect_code_to_http_response': {
        enabled: true,
        transforms: [
          { code: 1000, to: { status_code: 403, body: 'no' } },
          { code: 4501, to: { status_code: 401 } },
        ],
      },
    }),
    over: ['uni_sse'],
    shows: [401, 403, 500],
  },
  (s) => attempts(s, [...REFUSALS, reply(500)]),
);

for (const [option, value, user] of [
  ['client.allow_anonymous_connect_without_token', true, ''],
  ['client.insecure', true, ''],
  ['client.user_id_http_header', 'X-User', 'hal'],
  ['client.disallow_anonymous_connection_tokens', true],
]) {
  conversation(
    `the connect proxy with ${option}`,
    { config: configured({ [option]: value }), over: ['json'], shows: [100, 1000, /"conn_info"/] },
    async (s) => {
      const headers = { 'X-User': 'hal' };
      await attempts(s, [REFUSALS[0], reply(500)], {}, { headers });
      for (const [answer, as] of [
        [{}, user],
        [{ result: {} }, ''],
        [{ result: { user: 'ann', info: 1, expire_at: unixTime(1000) } }, 'ann'],
      ]) {
        s.backend.answer = answer;
        const peer = s.open('visitor', { user: as, headers });
        // A header's user gets its `subs` on Gyre alone: see differences.test.js.
        if (await peer.connect(as === 'hal' ? {} : { subs: { a: {} } })) {
          await peer.call('subscribe', { channel: 'room:a' });
        }
        await peer.leave();
      }
    },
  );
}

conversation(
  'the limits and the personal channel hold for users from the connect proxy',
  {
    config: configured({
      'client.channel_limit': 2,
      'client.user_connection_limit': 1,
      'client.subscribe_to_user_personal_channel.enabled': true,
    }),
    over: ['json'],
    shows: [3504, 3505, /"#ann"/],
  },
  async (s) => {
    await visit(s, { user: 'ann', channels: ['a', 'b'] });
    await visit(s, { user: 'ann', subs: { '#ann': { data: 'own' } } });
    await visit(s, { user: '' });
    await s.connect('ann');
    await visit(s, { user: 'ann' });
  },
);
