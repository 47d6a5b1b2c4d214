// Changing maps: by clients, through proxies, by expiry and by presence; and the server API.
import {
  FAILURES, MAP_MODES, REFUSALS, TWO_WAY, conversation, eachMode, fill, load, mapOf, namespaces,
  proxies, remove, signToken, write,
} from './support/index.js';

const ANYONE = { allow_publish_for_client: true, allow_remove_for_client: true };
const MEMBERS = { allow_publish_for_subscriber: true, allow_remove_for_subscriber: true };
const GUESTS = { allow_publish_for_anonymous: true, allow_remove_for_anonymous: true };
const LISTED = { map_clients_presence_channel_prefix: 'clients:', map_users_presence_channel_prefix: 'users:' };
const open = { allow_subscribe_for_anonymous: true };

const config = namespaces({
  ...eachMode(ANYONE),
  none: mapOf('persistent', {}, open),
  write: mapOf('persistent', { allow_publish_for_client: true, allow_publish_for_anonymous: true }, open),
  members: mapOf('persistent', MEMBERS, open),
  guests: mapOf('persistent', { ...MEMBERS, ...GUESTS }, open),
  cursors: mapOf('recoverable', { ...MEMBERS, client_key: 'client_id', remove_client_on_unsubscribe: true }),
  seats: mapOf('persistent', { ...ANYONE, ...GUESTS, client_key: 'user_id' }),
  stream: { map: ANYONE },
  short: mapOf('persistent', { stream_size: 3 }),
  brief: mapOf('recoverable', { key_ttl: '1s' }),
  fleeting: mapOf('ephemeral', { key_ttl: '1s' }),
  clients: mapOf('recoverable', {}, { subscription_type: 'map_clients' }),
  users: mapOf('recoverable', {}, { subscription_type: 'map_users' }),
  room: { allow_subscribe_for_client: true, ...open, ...LISTED },
  board: mapOf('ephemeral', {}, LISTED),
});

const change = (peer, channel, fields) => peer.call('publish', { channel, type: 1, key: 'k', ...fields });

conversation(
  "a client's writes and removals",
  { config, over: TWO_WAY, shows: [/"chan_info"/, /"removed":true/, 100, 102, 107, 3501] },
  async (s) => {
    const ann = await s.connect('ann', { claims: { info: { name: 'Ann' } } });
    const bob = await s.connect('bob');
    for (const mode of MAP_MODES) {
      const channel = `${mode}:a`;
      await change(ann, channel, { key: 'early', data: 1 });
      await load(ann, channel, { token: signToken({ sub: 'ann', channel, info: { seat: 1 } }) });
      await change(ann, channel, { data: { x: 1 } });
      await load(bob, channel);
      for (const fields of [{}, { removed: true, data: 1 }, { removed: true }, { key: '', data: 1 }]) {
        await change(bob, channel, fields);
      }
    }
    for (const channel of ['nowhere:a', 'plain', 'stream:a', '']) await change(ann, channel, { data: 1 });
  },
);

conversation('who may write and remove', { config, shows: [103, /"publish":\{\}/] }, async (s) => {
  for (const user of ['ann', '']) {
    const peer = await s.connect(user || 'anonymous', { user });
    for (const channel of ['none:a', 'write:a', 'members:a', 'guests:a', 'seats:a']) {
      for (const isSubscribed of [false, true]) {
        if (isSubscribed) await load(peer, channel);
        await change(peer, channel, { data: 1 });
        await change(peer, channel, { removed: true });
      }
    }
    await peer.leave();
  }
});

conversation("a client's own key goes with its subscription", { config, shows: [/"removed":true/] }, async (s) => {
  const channel = 'cursors:a';
  const watcher = await s.connect('watcher');
  await load(watcher, channel);
  for (const end of [(peer) => peer.call('unsubscribe', { channel }), (peer) => peer.leave()]) {
    const ann = await s.connect('ann');
    await load(ann, channel);
    await change(ann, channel, { data: 1 });
    await s.step('leaves', async () => {
      await end(ann);
      await s.until(() => watcher.pushes.at(-1).pub.removed);
    });
  }
});

conversation('a key expires', { config, shows: [/"removed":true,"tags"/] }, async (s) => {
  const ann = await s.connect('ann');
  for (const channel of ['brief:a', 'fleeting:a']) {
    await load(ann, channel);
    await s.step('writes and waits', async () => {
      await write(s, channel, 'k', 1, { tags: { team: 'a' } });
      await s.until(() => ann.pushes.some((push) => push.channel === channel && push.pub.removed));
    });
    await s.api('map_stats', { channel });
  }
});

conversation('presence maps', { config, shows: [/"conn_info"/, /"key":"ann"/, /"removed":true/] }, async (s) => {
  const watcher = await s.connect('watcher');
  const changes = (count) => s.until(() => watcher.pushes.length === count);
  let expected = 0;
  for (const channel of ['room:a', 'board:a']) {
    await load(watcher, `clients:${channel}`, { type: 2 });
    await load(watcher, `users:${channel}`, { type: 3 });
    const join = (peer, count) => s.step('joins', async () => {
      await (channel === 'room:a' ? peer.subscribe(channel) : load(peer, channel));
      await changes((expected += count));
    });
    const first = await s.connect('first', { user: 'ann', claims: { info: { name: 'Ann' } } });
    await join(first, 2);
    await join(await s.connect('second', { user: 'ann' }), 1);
    if (channel === 'room:a') await join(await s.connect('anonymous', { user: '' }), 1);
    await s.step('leaves', async () => {
      await first.call('unsubscribe', { channel });
      await changes((expected += 1));
    });
    await s.api('map_read_stream', { channel: `clients:${channel}`, limit: -1 });
    await s.api('map_read_state', { channel: `users:${channel}`, limit: -1 });
  }
});

const proxied = (url) => ({
  ...proxies(url, ['map_publish', 'map_remove'], { include_connection_meta: true }),
  ...namespaces({ ask: mapOf('persistent', { publish_proxy_enabled: true, remove_proxy_enabled: true }) }),
});

conversation('what the proxies are asked, and their refusals', { config: proxied, shows: [100, 1000, 4000] }, async (s) => {
  for (const answer of [...REFUSALS, ...FAILURES.slice(0, 8)]) {
    s.backend.answer = answer;
    for (const fields of [{ data: { x: 1 } }, { removed: true, key: '' }]) {
      const ann = await s.connect('ann', { claims: { meta: { plan: 'pro' } } });
      await change(ann, 'ask:a', fields);
      await ann.leave();
    }
  }
});

// The reply to what a proxy approves is a known difference (differences/maps.js).
conversation("a proxy's result amends a change", { config: proxied, shows: [/"chosen"/, /"b64"/] }, async (s) => {
  const [ann, bob] = [await s.connect('ann'), await s.connect('bob')];
  await load(bob, 'ask:a');
  const tags = { team: 'a' };
  for (const [result, fields = { data: 'own' }] of [
    [{}],
    [{ key: 'chosen', tags }],
    [{ data: 'json', b64data: btoa('"b64"') }],
    [{ b64data: btoa('"b64"'), score: 1, stream_data: 2 }],
    ...['if_new', 'if_exists', 'sometimes'].map((key_mode) => [{ key_mode }]),
    [{ version: 2, idempotency_key: 'once' }],
    [{ version: 1 }],
    [{ version: 1, version_epoch: 'b' }],
    [{ idempotency_key: 'once' }],
    [{ idempotency_key: 'once' }, { removed: true }],
    [{ key: 'chosen' }, { removed: true }],
    [{ tags: { team: 'b' } }, { removed: true }],
  ]) {
    s.backend.answer = { result };
    await s.step(['is approved', fields], async () => {
      await change(ann, 'ask:a', fields);
      ann.events.length = 0;
    });
  }
});

conversation(
  'the server API writes, with conditions',
  { config, shows: ['idempotency', 'version', 'key_exists', 'key_not_found'].map((why) => `"suppress_reason":"${why}"`) },
  async (s) => {
    const ann = await s.connect('ann');
    for (const mode of MAP_MODES) {
      const channel = `${mode}:a`;
      await load(ann, channel);
      const versions = [{ version: 5 }, {}, { version: 4 }, { version: 5, key_mode: 'if_new' }, { version: 1, version_epoch: 'b' }];
      for (const params of [
        { key_mode: 'if_exists', idempotency_key: 'once' },
        { key_mode: 'if_new', idempotency_key: 'once', tags: { team: 'a' } },
        { key_mode: 'if_new' },
        { key: 'other', idempotency_key: 'once' },
        { key_mode: 'if_exists', b64data: btoa('"b64"'), score: 1, stream_data: 2 },
        ...(mode === 'ephemeral' ? [] : versions),
      ]) {
        await write(s, channel, 'k', 1, params);
      }
      for (const params of [{ idempotency_key: 'once' }, {}, {}]) await remove(s, channel, 'k', params);
    }
  },
);

conversation('the server API reads', { config, shows: [/"cursor":"b"/, /"num_keys":3/, /"removed":true/] }, async (s) => {
  for (const channel of ['ephemeral:a', 'persistent:a']) {
    await s.api('map_read_state', { channel, limit: -1 });
    await s.api('map_stats', { channel });
    await fill(s, channel, 'dcba', { tags: { team: 'a' } });
    const { epoch } = await remove(s, channel, 'c');
    for (const params of [
      ...[0, -1, 2, 3].map((limit) => ({ limit })),
      { limit: 2, cursor: 'b' },
      { limit: 2, asc: true, revision_epoch: epoch, revision_offset: 1 },
      ...['a', 'c'].map((key) => ({ key })),
    ]) {
      await s.api('map_read_state', { channel, ...params });
    }
    for (const limit of [0, -1, 2]) {
      for (const since of [{}, ...[0, 2, 5].map((since_offset) => ({ since_offset, since_epoch: epoch }))]) {
        for (const reverse of [false, true]) await s.api('map_read_stream', { channel, limit, reverse, ...since });
      }
    }
    const commands = ['map_stats', 'map_clear', 'map_stats'].map((method) => ({ [method]: { channel } }));
    await s.api('batch', { commands });
  }
});

// Gyre's messages also name the cause, which is a known difference (differences/maps.js).
conversation("the server API's refusals", { config, shows: [100, 102, 107, 112] }, async (s) => {
  await fill(s, 'short:a', 'abcde');
  const { epoch } = await write(s, 'short:a', 'f', 1);
  const methods = ['map_publish', 'map_remove', 'map_read_state', 'map_read_stream', 'map_stats', 'map_clear'];
  const channel = 'short:a';
  for (const [method, params] of [
    ...methods.flatMap((method) => ['', 'nowhere:a', 'plain'].map((other) => [method, { channel: other, key: 'k' }])),
    ['map_publish', { channel }],
    ['map_remove', { channel }],
    ['map_publish', { channel, key: 'k', b64data: '!' }],
    ['map_publish', { channel, key: 'k', key_mode: 'sometimes' }],
    ['map_publish', { channel: 'ephemeral:a', key: 'k', version: 1 }],
    ['map_read_state', { channel, limit: 1, revision_epoch: 'other' }],
    ['map_read_state', { channel, limit: 1, revision_offset: 1 }],
    ['map_read_stream', { channel, limit: 1, since_epoch: 'other' }],
    ['map_read_stream', { channel, limit: 1, since_epoch: epoch, since_offset: 1 }],
    ['publish', { channel, data: 1 }],
  ]) {
    const { error } = await s.server.api(method, params);
    await s.note([method, params], { code: error?.code });
  }
});
