// Who may do what in which channel, and which names and payloads are valid.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { HISTORY, checkCases, openChannels, signToken, startServer } from '../support/js/index.js';

const FEATURES = { ...HISTORY, presence: true };
const request = (method, channel) => (method === 'publish' ? { channel, data: 1 } : { channel });

/** Checks a table of `[user, channel, outcome of subscribe]`. */
const checkSubscribes = (server, cases) =>
  checkCases(cases, async (user, channel) =>
    (await server.connect({ user })).outcome('subscribe', { channel }));

test('subscribing needs permission, and namespaces inherit none', async (t) => {
  const users = { allow_subscribe_for_client: true };
  const anonymous = { allow_subscribe_for_anonymous: true };
  const server = await startServer(t, {
    channel: {
      without_namespace: users,
      namespaces: [
        { name: 'closed' },
        { name: 'all', ...users, ...anonymous },
        { name: 'half', ...anonymous },
      ],
    },
  });
  await checkSubscribes(server, {
    'a user': ['ann', 'news', 'ok'],
    'an empty namespace': ['ann', ':news', 'ok'],
    anonymous: ['', 'news', 103],
    'anonymous, allowed': ['', 'all:news', 'ok'],
    'the anonymous option alone': ['', 'half:news', 103],
    closed: ['ann', 'closed:news', 103],
    unknown: ['ann', 'nowhere:news', 102],
    'another letter case': ['ann', 'ALL:news', 102],
    private: ['ann', '$news', 103],
    'private, in a namespace': ['ann', '$all:news', 103],
  });
});

for (const method of ['publish', 'history', 'presence', 'presence_stats']) {
  test(`${method} is for clients, subscribers and the anonymous as each is allowed`, async (t) => {
    const operation = method.replace('_stats', '');
    const grants = [
      'none', 'client', 'subscriber', 'anonymous', 'client-anonymous', 'subscriber-anonymous',
    ];
    const namespaces = grants.map((name) => ({
      name,
      ...FEATURES,
      ...Object.fromEntries(name.split('-').filter((who) => who !== 'none')
        .map((who) => [`allow_${operation}_for_${who}`, true])),
    }));
    const server = await startServer(t, { channel: { namespaces } });

    // The outcomes for: a user, a subscribed user, an anonymous client, a subscribed one.
    await checkCases({
      none: ['none', [103, 103, 103, 103]],
      client: ['client', ['ok', 'ok', 103, 103]],
      subscriber: ['subscriber', [103, 'ok', 103, 103]],
      anonymous: ['anonymous', [103, 103, 103, 103]],
      'client and anonymous': ['client-anonymous', ['ok', 'ok', 'ok', 'ok']],
      'subscriber and anonymous': ['subscriber-anonymous', [103, 'ok', 103, 'ok']],
      unknown: ['nowhere', [102, 102, 102, 102]],
    }, async (namespace) => {
      const channel = `${namespace}:room`;
      const outcomes = [];
      for (const user of ['ann', '']) {
        const client = await server.connect({ user });
        outcomes.push(await client.outcome(method, request(method, channel)));
        await client.call('subscribe', { channel, token: signToken({ sub: user, channel }) });
        outcomes.push(await client.outcome(method, request(method, channel)));
      }
      return outcomes;
    });
  });
}

test("a subscriber's rights last as long as the subscription, whoever made it", async (t) => {
  const without_namespace = { allow_publish_for_subscriber: true };
  const server = await startServer(t, { channel: { without_namespace } });
  const client = await server.connect({ claims: { channels: ['room'] } });

  await client.publish('room', 1);
  await client.result('unsubscribe', { channel: 'room' });

  assert.equal(await client.refusal('publish', { channel: 'room', data: 2 }), 103);
});

test('insecure grants permissions, and lifts no other rule', async (t) => {
  const server = await startServer(t, {
    client: { insecure: true },
    channel: { namespaces: [{ name: 'full', ...FEATURES, allow_user_limited_channels: true }] },
  });
  const client = await server.open();
  await client.connect({});

  await checkCases({
    subscribe: ['subscribe', 'news', 'ok'],
    publish: ['publish', 'other', 'ok'],
    history: ['history', 'full:a', 'ok'],
    presence: ['presence', 'full:a', 'ok'],
    'user-limited': ['subscribe', 'full:a#bob', 'ok'],
    private: ['subscribe', '$news', 103],
    unknown: ['subscribe', 'nowhere:a', 102],
    'an invalid name': ['publish', 'żółć', 107],
    'history, switched off': ['history', 'news', 108],
    'presence, switched off': ['presence', 'news', 108],
    'presence_stats, switched off': ['presence_stats', 'news', 108],
  }, (method, channel) => client.outcome(method, request(method, channel)));
});

test('a user-limited channel admits the users in its name', async (t) => {
  const limited = { allow_user_limited_channels: true };
  const closed = { ...limited, allow_subscribe_for_client: false };
  const server = await startServer(t, { channel: openChannels(limited, { closed, plain: {} }) });
  await checkSubscribes(server, {
    listed: ['ann', 'dialog#ann', 'ok'],
    'listed second': ['bob', 'dialog#ann,bob', 'ok'],
    'listed, with no other permission': ['ann', 'closed:dialog#ann', 'ok'],
    'not listed': ['eve', 'dialog#ann,bob', 103],
    'a part of a name': ['an', 'dialog#ann', 103],
    'before the last boundary': ['ann', 'dialog#ann#bob', 103],
    'where the boundary means nothing': ['eve', 'plain:dialog#ann', 'ok'],
  });
});

test('the markers in a name can be changed', async (t) => {
  const server = await startServer(t, {
    channel: {
      ...openChannels({}, { chat: { allow_user_limited_channels: true } }),
      private_prefix: '!!',
      namespace_boundary: '/',
      user_boundary: '@',
      user_separator: '+',
    },
  });
  await checkSubscribes(server, {
    'the old markers': ['ann', '$nowhere:a#bob', 'ok'],
    private: ['ann', '!!chat/a', 103],
    unknown: ['ann', 'nowhere/a', 102],
    listed: ['ann', 'chat/a@bob+ann', 'ok'],
    'not listed': ['ann', 'chat/a@bob,ann', 103],
  });
});

test('a name must be short, and ASCII or a match of channel_regex', async (t) => {
  const server = await startServer(t, {
    channel: { ...openChannels({}, { word: { channel_regex: '^\\pL+$' } }), max_length: 20 },
  });
  await checkSubscribes(server, {
    'at the limit': ['ann', 'x'.repeat(20), 'ok'],
    'too long': ['ann', 'x'.repeat(21), 107],
    'odd ASCII': ['ann', 'a "b"\r\n\\', 'ok'],
    'not ASCII': ['ann', 'żółć', 107],
    'a match': ['ann', 'word:żółć', 'ok'],
    'no match': ['ann', 'word:42', 107],
  });
});

test('a payload must have the publication_data_format', async (t) => {
  const formats = ['json', 'json_object', 'binary'];
  const namespaces = Object.fromEntries(
    formats.map((name) => [name, { publication_data_format: name }]),
  );
  const server = await startServer(t, { channel: openChannels({}, namespaces) });
  const client = await server.connect({ format: 'protobuf' });
  const payloads = ['', '[1,tru]', '[1]', '{"a":1}'].map((text) => Buffer.from(text));

  await checkCases({
    unset: ['a', [107, 107, 'ok', 'ok']],
    json: ['json:a', [107, 107, 'ok', 'ok']],
    json_object: ['json_object:a', [107, 107, 107, 'ok']],
    binary: ['binary:a', ['ok', 'ok', 'ok', 'ok']],
  }, (channel) =>
    Promise.all(payloads.map((data) => client.outcome('publish', { channel, data }))));
});

test('rpc has one method, and only when it is enabled', async (t) => {
  const without = await (await startServer(t)).connect();
  assert.equal(await without.refusal('rpc', { method: 'ping' }), 108);

  const server = await startServer(t, { rpc: { ping: { enabled: true, method: 'hello' } } });
  const client = await server.connect();
  assert.deepEqual(await client.result('rpc', { method: 'hello' }), {});
  assert.equal(await client.refusal('rpc', { method: 'ping' }), 104);
});
