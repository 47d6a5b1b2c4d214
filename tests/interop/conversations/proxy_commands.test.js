import {
  FAILURES, HISTORY, OPEN, PROXIED, RECOVERY, REFUSALS, ROOM, TWO_WAY, conversation, namespaces,
  proxies, signToken, unixTime,
} from './support/index.js';

const configured = (more) => (url) => ({
  ...proxies(url, ['subscribe', 'publish', 'rpc']),
  ...namespaces({
    ask: { ...PROXIED, allow_user_limited_channels: true },
    room: { ...PROXIED, ...ROOM },
    log: { ...PROXIED, ...OPEN, ...HISTORY, presence: true, join_leave: true },
    feed: { ...PROXIED, ...RECOVERY, allow_tags_filter: true, allowed_delta_types: ['fossil'] },
    object: { ...PROXIED, publication_data_format: 'json_object' },
  }),
  ...more,
});
const config = configured();

const b64 = btoa('"b64"');
const token = (channel) => signToken({ sub: 'ann', channel });

const COMMANDS = {
  subscribe: { channel: 'ask:a', data: { a: 1 } },
  publish: { channel: 'ask:a', data: { a: 2 } },
  rpc: { method: 'sum', data: { a: 3 } },
};

conversation(
  'what the proxies of commands are asked',
  { config, over: TWO_WAY, shows: [/"user":""/, /"method":"sum"/, /"path":"\/publish"/] },
  async (s) => {
    for (const user of ['ann', '']) {
      const peer = await s.connect(user || 'anonymous', { user, claims: { meta: { a: 1 } } });
      for (const [method, request] of Object.entries(COMMANDS)) await peer.call(method, request);
      await peer.call('subscribe', { channel: 'ask:b' });
      for (const data of [undefined, null, '']) await peer.call('rpc', { data });
    }
  },
);

for (const insecure of [false, true]) {
  conversation(
    `when the subscribe and publish proxies are asked${insecure ? ', in insecure mode' : ''}`,
    { config: configured({ 'client.insecure': insecure }), shows: [102, 105, 107, 1000] },
    async (s) => {
      [s.backend.answer] = REFUSALS;
      const ann = await s.connect('ann', { claims: { channels: ['ask:given'] } });
      for (const channel of [
        ...['a', 'ask:a', 'log:a', '$ask:a', 'ask:a#ann', 'ask:a#bob', 'room:a#bob'],
        ...['ask:given', 'ask:é', 'nowhere:a', 'object:a'],
      ]) {
        await ann.call('subscribe', { channel });
        await ann.call('publish', { channel, data: 1 });
      }
      await ann.call('publish', { channel: 'ask:a' });
      await ann.call('subscribe', { channel: 'ask:b', token: token('ask:b') });
      await s.api('subscribe', { user: 'ann', channel: 'ask:c' });
      await s.publish('ask:c', 1);
      await ann.call('unsubscribe', { channel: 'ask:b' });
    },
  );
}

for (const [method, request] of Object.entries(COMMANDS)) {
  conversation(
    `the ${method} proxy refuses, fails or says nothing`,
    { config, shows: [100, 1000, 4000, 4502, new RegExp(`"${method}":\\{`)] },
    async (s) => {
      await s.connect('watcher', { claims: { channels: ['ask:a'] } });
      let ann;
      for (const answer of [...REFUSALS, ...FAILURES, {}]) {
        if (!ann?.live) ann = await s.connect('ann');
        s.backend.answer = answer;
        await ann.call(method, request);
        if (ann.channels.size > 0) await ann.call('unsubscribe', { channel: 'ask:a' });
      }
    },
  );
}

conversation(
  'the fields of a subscribe result',
  { config, shows: [100, 110, /"chan_info":"b64"/, /<up to 1000>/, /"recoverable":true/] },
  async (s) => {
    const ann = await s.connect('ann');
    const subscribe = async (channel, result, request) => {
      s.backend.answer = { result };
      await ann.call('subscribe', { channel, ...request });
      await s.api('presence', { channel });
      await ann.call('unsubscribe', { channel });
    };
    for (const result of [
      { info: { a: 1 }, data: [1] },
      { info: null, data: null, override: null },
      { info: 1, b64info: b64, data: 1, b64data: b64 },
      { b64info: '!' },
      { b64data: '!' },
      ...[-1, 1, unixTime(1000), '1'].map((time) => ({ expire_at: time })),
      { allow: ['pub'], unknown: 1 },
    ]) {
      await subscribe('room:a', result);
    }
    for (const option of [
      ...['presence', 'join_leave', 'force_push_join_leave'],
      ...['force_recovery', 'force_positioning'],
    ]) {
      await subscribe('log:a', { override: { [option]: { value: true } } });
      await subscribe('room:a', { override: { [option]: {} } });
    }
    await subscribe('log:a', {}, { positioned: true, recoverable: true, join_leave: true });
  },
);

conversation(
  'a subscription from the proxy recovers, filters and is refreshed by token',
  { config, shows: [/"recovered":true/, /"delta":true/, /<up to 2000>/] },
  async (s) => {
    const channel = 'feed:a';
    const position = await s.publish(channel, 'seen');
    await s.publish(channel, 'missed');
    await s.publish(channel, 'tagged', { tags: { k: 'v' } });
    s.backend.answer = { result: { expire_at: unixTime(1000) } };
    for (const request of [{}, { tf: { key: 'k', cmp: 'ex' } }, { delta: 'fossil' }]) {
      const ann = await s.connect('ann');
      await ann.subscribe(channel, { recover: true, ...position, ...request });
      const signed = signToken({ sub: 'ann', channel, exp: unixTime(2000) });
      await ann.call('sub_refresh', { channel, token: signed });
      await ann.leave();
    }
  },
);

conversation(
  'the fields of a publish result',
  { config, shows: [100, /"data":"b64"/, /"data":null/, /"tags":\{"k":"v"\}/, /"chan_info":2/] },
  async (s) => {
    s.backend.answer = { result: { info: 2 } };
    const ann = await s.connect('ann', { claims: { info: 1 }, channels: ['log:a', 'object:a'] });
    for (const result of [
      {},
      { data: { replaced: true } },
      { data: null },
      { b64data: b64 },
      { data: 'wins', b64data: '!' },
      { b64data: '!' },
      { skip_history: true },
      { tags: { k: 'v' } },
      { tags: { k: 1 } },
      ...['a', 'a', 'b'].map((key) => ({ idempotency_key: key })),
      ...[5, 4, 6].map((version) => ({ version })),
      { version: 1, version_epoch: 'next' },
    ]) {
      s.backend.answer = { result };
      await ann.call('publish', { channel: 'log:a', data: 'sent' });
    }
    await ann.call('history', { channel: 'log:a', limit: -1 });
    s.backend.answer = { result: { data: { an: 'object' } } };
    await ann.call('publish', { channel: 'object:a', data: {} });

    await ann.subscribe('feed:a', { delta: 'fossil' });
    for (const [n, delta] of [true, true, false].entries()) {
      s.backend.answer = { result: { delta } };
      await ann.call('publish', { channel: 'feed:a', data: `${'a long payload '.repeat(9)}${n}` });
    }
  },
);

conversation('the fields of an rpc result', { config, shows: [100, /"data":"b64"/] }, async (s) => {
  const ann = await s.connect('ann');
  for (const result of [
    {},
    { data: { a: ['é', null] } },
    { data: null },
    { data: 1, b64data: b64 },
    { data: 1, b64data: '' },
    { b64data: `${b64.slice(0, 4)}\r\n${b64.slice(4)}` },
    ...['!', 'MQ', '-_-_', 1].map((b64data) => ({ b64data })),
    { data: 'x'.repeat(200_000) },
  ]) {
    s.backend.answer = { result };
    await ann.call('rpc', COMMANDS.rpc);
  }
});

conversation(
  'commands wait for the one that is with the backend',
  { config, shows: [105, /"data":"second"/] },
  async (s) => {
    s.backend.answer = ({ body }) => ({ result: { data: body.data } });
    const ann = await s.connect('ann');
    await ann.send([
      { id: 11, rpc: { data: 'first' } },
      { id: 12, subscribe: { channel: 'ask:a' } },
      { id: 13, subscribe: { channel: 'ask:a' } },
      { id: 14, unsubscribe: { channel: 'ask:a' } },
      { id: 15, rpc: { data: 'second' } },
    ]);
  },
);

conversation(
  'with client.concurrency, a command overtakes one that is with the backend',
  { config: configured({ 'client.concurrency': 4 }), shows: [/"fast"\}\}.*"slow"\}\}/] },
  async (s) => {
    const ann = await s.connect('ann');
    let asked;
    const held = new Promise((resolve) => (asked = resolve));
    s.backend.answer = () => new Promise(asked);
    await s.step('a slow call and a fast one', async () => {
      const slow = ann.call('rpc');
      const release = await held;
      s.backend.answer = { result: { data: 'fast' } };
      await ann.call('rpc');
      release({ result: { data: 'slow' } });
      await slow;
    });
  },
);
