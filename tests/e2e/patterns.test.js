// Pattern subscriptions on one node.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  ALL_TRANSPORTS, DELTAS, ENGINES, FORMATS, JOIN_LEAVE, ONE_WAY, OneWayClient, RECOVERY, checkCases,
  openChannels, range, reload, startProxied, startServer, tagIs, token, wildcards,
} from '../support/js/index.js';

const PATTERNS = { allow_wildcards: true };
const claims = { caps: [wildcards(['sub', 'pub', 'hst', 'prs'], '*', '$*')] };
const channelsOf = (pushes) => pushes.map(({ pub }) => pub.channel);

const start = (t, options, config) =>
  startServer(t, { channel: openChannels({}, { doc: { ...PATTERNS, ...options } }), ...config });

for (const [name, engine] of ENGINES) {
  test(`${name}: a publication reaches each pattern once, and names its channel`, async (t) => {
    const server = await start(t, { ...RECOVERY, ...DELTAS, ...JOIN_LEAVE, presence: true }, await engine(t));
    for (const format of FORMATS) {
      const client = await server.connect({ format, claims });
      const patterns = ['doc:*', 'doc:a*', 'doc:ab*'];
      for (const pattern of [...patterns, 'doc:abc*', 'doc:b*']) {
        assert.deepEqual(await client.subscribe(pattern, { recover: true, delta: 'fossil' }), { was_recovering: true });
      }
      await server.connect({ channels: ['doc:ab'] });

      for (const skip_history of [false, true]) {
        await server.publish('doc:ab', 1, { tags: { $channel: 'forged', k: 'v' }, skip_history });
        const pub = { data: 1, channel: 'doc:ab', tags: { $channel: 'doc:ab', k: 'v' } };
        assert.deepEqual(await client.nextPushes(3), patterns.map((channel) => ({ channel, pub })));
      }
      await client.assertQuiet();
    }
  });
}

test('it delivers no private, user-limited or personal channel, and no other namespace', async (t) => {
  const server = await startServer(t, {
    client: { subscribe_to_user_personal_channel: { enabled: true, personal_channel_namespace: 'me' } },
    channel: openChannels(PATTERNS, { doc: { ...PATTERNS, allow_user_limited_channels: true }, me: PATTERNS }),
  });
  const client = await server.connect({ claims, channels: ['*', 'd*', 'doc:*', 'me:*'] });

  for (const channel of ['$doc:a', '$a', 'doc:a#ann', 'me:#bob', 'me:a', 'doc:a', 'a']) {
    await server.publish(channel, 1);
  }

  assert.deepEqual(channelsOf(await client.nextPushes(3)), ['me:a', 'doc:a', 'a']);
  await client.assertQuiet();
  for (const channel of ['$doc:*', 'doc:a#*', 'me:#*']) {
    assert.equal(await client.refusal('subscribe', { channel, token: token({ channel }) }), 107);
  }
  const outcome = (await server.open()).outcome('connect', { token: token({ sub: '*' }) });
  assert.equal(await outcome, 107, "a user's id must not make a personal channel a pattern");
});

test('it takes a grant, a token or the backend, and no option of the namespace', async (t) => {
  const { backend, server } = await startProxied(t, { subscribe: {} }, {
    channel: openChannels({}, { doc: PATTERNS, ask: { ...PATTERNS, subscribe_proxy_enabled: true } }),
  });
  backend.on('subscribe', ({ body }) => (body.channel === 'ask:yes*' ? {} : { error: { code: 403 } }));
  const client = await server.connect({ claims: { caps: [wildcards(['sub'], 'doc:org-1:*')] } });
  const signed = { token: token({ channel: 'doc:org-3:*' }) };

  await checkCases({
    'the grant itself': ['doc:org-1:*', {}, 'ok'],
    narrower: ['doc:org-1:a*', {}, 'ok'],
    wider: ['doc:org-1*', {}, 103],
    another: ['doc:org-2:*', {}, 103],
    'a token': ['doc:org-3:*', signed, 'ok'],
    'the backend agrees': ['ask:yes*', {}, 'ok'],
    'the backend refuses': ['ask:*', {}, 403],
    'wider than its token': ['doc:*', signed, 3500],
  }, (channel, request) => client.outcome('subscribe', { channel, ...request }));
});

test('a pattern has no publish, history or presence', async (t) => {
  const server = await start(t, { ...RECOVERY, presence: true });
  const client = await server.connect({ claims, channels: ['doc:*'] });

  for (const method of ['publish', 'history', 'presence', 'presence_stats']) {
    assert.equal(await client.refusal(method, { channel: 'doc:*', data: 1 }), 107);
  }
  assert.equal((await server.result('presence_stats', { channel: 'doc:a' })).num_clients, 0);
});

test('without the option, * is an ordinary character', async (t) => {
  const server = await start(t, { allow_wildcards: false });
  const client = await server.connect({ channels: ['doc:*'] });

  await server.publish('doc:a', 'another channel');
  await server.publish('doc:*', 'its own');

  assert.deepEqual(await client.nextPush(), { channel: 'doc:*', pub: { data: 'its own' } });
});

test("one channel's publications never replace another's", async (t) => {
  const server = await start(t, { batch_max_delay: '20ms', batch_flush_latest: true, broadcast_delay: '20ms' });
  const client = await server.connect({ claims, channels: ['doc:*'] });
  const channels = range(1, 20).map((n) => `doc:${n}`);

  await server.result('broadcast', { channels, data: 1 });

  assert.deepEqual(channelsOf(await client.nextPushes(20)).sort(), channels.sort());
});

test('filters see the tag $channel, and every transport gets it', async (t) => {
  const server = await start(t, { allow_tags_filter: true }, ALL_TRANSPORTS);
  const filtering = await server.connect({ claims });
  await filtering.subscribe('doc:*', { tf: tagIs('$channel', 'doc:b') });
  const others = await Promise.all([
    ...ONE_WAY.map((transport) => OneWayClient.connect(server, transport, { claims, subs: { 'doc:*': {} } })),
    server.connect({ transport: 'sse', claims: { channels: ['doc:*'] } }),
  ]);

  for (const channel of ['doc:a', 'doc:b']) await server.publish(channel, 1);

  assert.deepEqual(channelsOf(await filtering.nextPushes(1)), ['doc:b']);
  for (const client of others) assert.deepEqual(channelsOf(await client.nextPushes(2)), ['doc:a', 'doc:b']);
});

test('a reload that takes the option away ends the subscription', async (t) => {
  const server = await start(t, {}, { client: { presence_update_interval: '100ms' } });
  const client = await server.connect({ claims, channels: ['doc:*'] });

  await reload(server, (config) => (config.channel.namespaces[0].allow_wildcards = false));

  assert.equal((await client.nextPush()).unsubscribe.code, 2500);
});

test('4 threads: each channel keeps its order while patterns come and go', async (t) => {
  const server = await start(t, {}, { node: { threads: 4 } });
  const clients = await server.connectMany(4, { claims, channels: ['doc:*'] });
  const visitor = await server.connect({ claims });
  const channels = ['doc:a', 'doc:b', 'doc:c'];

  await Promise.all([
    ...channels.map(async (channel) => {
      for (const n of range(1, 50)) await server.publish(channel, n);
    }),
    ...['doc:a*', 'doc:*'].map(async (channel) => {
      for (let round = 0; round < 30; ++round) {
        await visitor.subscribe(channel);
        await visitor.result('unsubscribe', { channel });
      }
    }),
  ]);

  for (const client of clients) {
    const publications = (await client.nextPushes(150)).map(({ pub }) => pub);
    for (const name of channels) {
      const own = publications.filter(({ channel }) => channel === name);
      assert.deepEqual(own.map(({ data }) => data), range(1, 50));
    }
  }
});
