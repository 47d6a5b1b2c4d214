import {
  OPEN, conversation, namespaces, proxies, reply, signToken, soon, unixTime, until,
} from './support/index.js';

const config = (url) => ({
  ...proxies(url, ['connect', 'refresh', 'subscribe', 'sub_refresh', 'rpc'], {
    include_connection_meta: true,
    http_headers: ['Cookie'],
    http: { status_to_code_transforms: [{ status_code: 403, to_error: { code: 403, message: 'no' } }] },
  }),
  ...namespaces({
    ask: { ...OPEN, presence: true, subscribe_proxy_enabled: true, sub_refresh_proxy_enabled: true },
  }),
  'client.expired_close_delay': '1s',
  'client.expired_sub_close_delay': '1s',
  'client.presence_update_interval': '200ms',
});

/** Answers to either kind of refresh, by the name of the user who gets each. */
function answers() {
  const later = { expire_at: unixTime(1000) };
  return {
    extended: { result: later },
    informed: { result: { ...later, info: 'new', meta: { plan: 'new' } } },
    encoded: { result: { ...later, info: 1, b64info: btoa('"b64"') } },
    garbled: { result: { ...later, b64info: '!' } },
    expired: { result: { ...later, expired: true } },
    past: { result: { expire_at: 1 } },
    negative: { result: { expire_at: -1 } },
    timeless: { result: {} },
    empty: {},
    error: { error: { code: 1000 } },
    disconnect: { disconnect: { code: 4501 } },
    transformed: reply(403),
    failed: reply(500),
  };
}

/**
 * Has a peer for each answer `begin` something that expires, and then one more, whose end shows
 * that all the others have had their turn. Timers order the calls, so they are compared by user.
 */
async function expireEach(s, path, begin, isOver) {
  const byUser = { ...answers(), last: {} };
  const peers = [];
  await s.step(`each is answered differently at ${path}`, async () => {
    const asked = () => s.backend.calls.filter((call) => call.path === path).length;
    let granted;
    s.backend.answer = (call) => (call.path === path ? byUser[call.body.user] : granted);
    for (const user of Object.keys(byUser)) {
      if (user === 'last') await until(() => asked() >= peers.length, 'a call for each');
      granted = { result: { user, info: 'old', meta: { plan: 'old' }, expire_at: soon() } };
      peers.push(await begin(user, { headers: { Cookie: `user=${user}` } }));
    }
    await s.until(() => isOver(peers.at(-1)));
    const key = ({ path, body }) => `${path} ${body.user}`;
    s.backend.events.sort((a, b) => key(a).localeCompare(key(b)));
  });
  s.backend.answer = {};
  return peers.filter((peer) => !isOver(peer));
}

conversation(
  'each answer of the refresh proxy',
  {
    config,
    over: ['json', 'protobuf', 'uni_sse'],
    shows: [3004, 3005, /"conn_info":"new"/, /"channel":"ask:failed"/],
  },
  async (s) => {
    const begin = async (user, options) => {
      const peer = s.open(user, options);
      await peer.connect({});
      return peer;
    };
    for (const peer of await expireEach(s, '/refresh', begin, (peer) => peer.ended)) {
      await s.api('subscribe', { user: peer.user, channel: `ask:${peer.user}` });
      await s.api('presence', { channel: `ask:${peer.user}` });
      if (s.over !== 'uni_sse') await peer.call('rpc');
    }
  },
);

conversation(
  'each answer of the sub_refresh proxy',
  { config, shows: [2501, /"chan_info":"new"/] },
  async (s) => {
    const begin = (user, options) =>
      s.connect(user, { ...options, claims: { meta: { a: 1 } }, channels: [`ask:${user}`] });
    const isOver = (peer) => peer.channels.size === 0;
    for (const peer of await expireEach(s, '/sub_refresh', begin, isOver)) {
      await peer.call('publish', { channel: `ask:${peer.user}`, data: 1 });
    }
  },
);

conversation(
  'the refresh proxy takes over from tokens, and is asked again',
  { config, over: ['json'], shows: [3005, /"meta":\{"turn":1\}/] },
  async (s) => {
    await s.connect('lasting');
    s.backend.answer = () =>
      s.backend.calls.length === 1 ? { result: { expire_at: soon(), meta: { turn: 1 } } } : {};
    await s.step('extended once', async () => {
      const ann = await s.connect('ann', { claims: { expire_at: soon(), meta: { turn: 0 } } });
      await ann.closed();
    });
  },
);

conversation(
  'the sub_refresh proxy takes over from tokens and from the API',
  { config, over: ['json'], shows: [2501, 3006, /"path":"\/sub_refresh"/] },
  async (s) => {
    const channel = 'ask:a';
    s.backend.answer = { result: { expired: true } };
    const ann = await s.connect('ann');
    await s.step('by token', async () => {
      await ann.subscribe(channel, { token: signToken({ sub: 'ann', channel, expire_at: soon() }) });
      await s.until(() => !ann.channels.has(channel));
    });
    await s.api('subscribe', { user: 'ann', channel, expire_at: soon() }, () => ann.ended);
  },
);

conversation('clients may not refresh what a proxy does', { config, shows: [3501] }, async (s) => {
  const [channel, exp] = ['ask:a', unixTime(1000)];
  const ann = await s.connect('ann', { claims: { exp } });
  await s.api('refresh', { user: 'ann', expire_at: unixTime(2000) });
  await ann.call('refresh', { token: signToken({ sub: 'ann', exp }) });
  const token = signToken({ sub: 'bob', channel, exp });
  const bob = await s.connect('bob');
  await bob.subscribe(channel, { token });
  await bob.call('sub_refresh', { channel, token });
});
