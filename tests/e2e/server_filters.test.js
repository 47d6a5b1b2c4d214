// Tag filters that a token or the backend imposes with server_tags_filter.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  DELTAS, ENGINES, HISTORY, LEEWAY_S, RECOVERY, onNats, openChannels, range, reload, startProxied,
  startServer, tagIs, token, unixTime, until, wildcards,
} from '../support/js/index.js';

const READABLE = { ...RECOVERY, allow_history_for_client: true, allow_tags_filter: true };
const only = (team) => ({ server_tags_filter: tagIs('team', team) });
const signedFor = (channel, team) => ({ channel, token: token({ channel, ...only(team) }) });
const payloads = ({ publications = [] }) => publications.map(({ data }) => data);

/** Publishes each word with its first letter as the tag `team`. */
async function publishWords(server, channel, ...words) {
  const commands = words.map((data) => ({ publish: { channel, data, tags: { team: data[0] } } }));
  await server.api('batch', { commands });
}

/** Publishes for three teams, and returns the teams whose publication reached the client. */
async function passing(server, client, channel) {
  await publishWords(server, channel, 'a', 'b', 'c');
  await client.sync();
  return client.pushes.splice(0).map(({ pub }) => pub.data);
}

for (const [name, engine] of ENGINES) {
  test(`${name}: it holds live, in recovery and in cache mode`, async (t) => {
    const cache = { ...READABLE, force_recovery_mode: 'cache' };
    const channel = openChannels({ ...READABLE, ...DELTAS }, { cache });
    const server = await startServer(t, { ...(await engine(t)), channel });
    const client = await server.connect();
    for (const stream of ['feed', 'cache:a']) await publishWords(server, stream, 'a1', 'b1', 'a2', 'b2');

    const feed = await client.result('subscribe', { ...signedFor('feed', 'a'), recover: true, delta: 'fossil' });
    const latest = await client.result('subscribe', { ...signedFor('cache:a', 'a'), recover: true });
    await publishWords(server, 'feed', 'b3', 'a3');

    assert.deepEqual([feed.recovered, feed.delta, payloads(feed)], [true, undefined, ['a1', 'a2']]);
    assert.deepEqual(payloads(latest), ['a2']);
    assert.deepEqual(await client.nextPayloads(1), ['a3']);
  });

  test(`${name}: a history read counts only what passes, so a client can page`, async (t) => {
    const channel = openChannels({ ...READABLE, history_size: 1000 });
    const server = await startServer(t, { ...(await engine(t)), channel });
    const words = range(1, 700).map((n) => (n % 200 === 0 ? `a${n}` : `b${n}`));
    await publishWords(server, 'feed', ...words);
    const client = await server.connect();
    const { epoch } = await client.result('subscribe', signedFor('feed', 'a'));
    const read = async (query) => payloads(await client.result('history', { channel: 'feed', ...query }));

    assert.deepEqual(await read({ limit: -1 }), ['a200', 'a400', 'a600']);
    assert.deepEqual(await read({ limit: 2 }), ['a200', 'a400']);
    assert.deepEqual(await read({ limit: 2, since: { offset: 400, epoch } }), ['a600']);
    assert.deepEqual(await read({ limit: 2, reverse: true }), ['a600', 'a400']);
    assert.equal((await client.result('history', { channel: 'feed' })).offset, 700);
    assert.equal(await client.refusal('history', { channel: 'feed', limit: 1, since: { offset: 1, epoch: 'x' } }), 112);
  });
}

test('the client can narrow it, and cannot widen it', async (t) => {
  const server = await startServer(t, { channel: openChannels(READABLE) });
  const client = await server.connect();
  const server_tags_filter = { key: 'team', cmp: 'in', vals: ['a', 'b'] };
  const tf = { key: 'team', cmp: 'in', vals: ['b', 'c'] };
  await client.subscribe('feed', { tf, token: token({ channel: 'feed', server_tags_filter }) });

  await publishWords(server, 'feed', 'a1', 'c1', 'b1');

  assert.deepEqual(await client.nextPayloads(1), ['b1']);
});

test("one in a connection token's subs holds however the client reaches the channel", async (t) => {
  const server = await startServer(t, { channel: openChannels({}, { doc: { ...READABLE, allow_wildcards: true } }) });
  const claims = { subs: { 'doc:a': only('a') }, caps: [wildcards(['sub'], 'doc:*')] };
  const client = await server.connect({ claims });
  const nextAfterWords = async () => {
    await publishWords(server, 'doc:a', 'b', 'a');
    return client.nextPayloads(1);
  };
  assert.deepEqual(await nextAfterWords(), ['a']);

  await client.result('unsubscribe', { channel: 'doc:a' });
  assert.deepEqual(payloads(await client.result('history', { channel: 'doc:a', limit: 9 })), ['a']);
  await client.subscribe('doc:a');
  assert.deepEqual(await nextAfterWords(), ['a']);

  await client.result('unsubscribe', { channel: 'doc:a' });
  await client.subscribe('doc:*');
  assert.deepEqual(await nextAfterWords(), ['a']);
  await publishWords(server, 'doc:other', 'b');
  assert.deepEqual(await client.nextPayloads(1), ['b']);
});

test('one on a pattern holds for each of its channels, even after a reload', async (t) => {
  const server = await startServer(t, { channel: openChannels({}, { doc: { ...READABLE, allow_wildcards: true } }) });
  const server_tags_filter = { op: 'and', nodes: [tagIs('team', 'a'), { key: '$channel', cmp: 'neq', val: 'doc:secret' }] };
  const client = await server.connect({ claims: { subs: { 'doc:*': { server_tags_filter } } } });
  const read = async (channel) => payloads(await client.result('history', { channel, limit: 9 }));
  for (const channel of ['doc:secret', 'doc:open']) await publishWords(server, channel, `a in ${channel}`, 'b');

  assert.deepEqual(await client.nextPayloads(1), ['a in doc:open']);
  assert.deepEqual([await read('doc:secret'), await read('doc:open')], [[], ['a in doc:open']]);
  await reload(server, (config) => (config.channel.namespaces[0].allow_wildcards = false));
  assert.deepEqual([await read('doc:secret'), await read('doc:open')], [[], ['a in doc:open']]);
});

test("the server API's subscribe keeps the one of the subscription that it replaces", async (t) => {
  const server = await startServer(t, { channel: openChannels() });
  const client = await server.connect();
  await client.result('subscribe', signedFor('feed', 'a'));

  await server.result('subscribe', { user: 'ann', channel: 'feed' });
  await publishWords(server, 'feed', 'b', 'a');

  assert.ok((await client.nextPush()).subscribe);
  assert.deepEqual(await client.nextPayloads(1), ['a']);
});

test('one with a member that would be ignored is refused', async (t) => {
  const server = await startServer(t, { channel: openChannels() });
  const client = await server.connect();
  const leaf = tagIs('team', 'a');

  for (const server_tags_filter of [{ ...leaf, not: true }, { ...leaf, nodes: [leaf] }, { ...leaf, op: 'or', nodes: [leaf] }]) {
    const signed = token({ channel: 'feed', server_tags_filter: { op: 'and', nodes: [server_tags_filter] } });
    assert.equal(await client.refusal('subscribe', { channel: 'feed', token: signed }), 103);
  }
});

test('a refresh that carries a new one swaps it, and one that carries none keeps it', async (t) => {
  const server = await startServer(t, { channel: openChannels(HISTORY) });
  const client = await server.connect({ claims: { subs: { given: only('a') } } });
  await client.result('subscribe', signedFor('asked', 'a'));
  await client.subscribe('unfiltered');

  await client.result('refresh', { token: token({ subs: { given: only('b') } }) });
  await client.result('sub_refresh', signedFor('asked', 'c'));
  await client.result('sub_refresh', signedFor('unfiltered', 'a'));
  assert.deepEqual(await passing(server, client, 'given'), ['b']);
  assert.deepEqual(await passing(server, client, 'asked'), ['c']);
  assert.deepEqual(await passing(server, client, 'unfiltered'), ['a']);

  await client.result('refresh', { token: token({ subs: { given: {} } }) });
  await client.result('sub_refresh', { channel: 'asked', token: token({ channel: 'asked' }) });
  assert.deepEqual([await passing(server, client, 'given'), await passing(server, client, 'asked')], [['b'], ['c']]);
});

test('each proxy can impose one', async (t) => {
  const { backend, server } = await startProxied(t, { connect: {}, refresh: {}, subscribe: {}, sub_refresh: {} }, {
    client: { expired_sub_close_delay: '1s', presence_update_interval: '100ms' },
    channel: { without_namespace: { subscribe_proxy_enabled: true, sub_refresh_proxy_enabled: true } },
  });
  const subs = { given: only('a'), swapped: { ...only('a'), allow: ['pub'] } };
  backend.on('connect', () => ({ result: { user: 'ann', subs, expire_at: unixTime(LEEWAY_S) } }));
  backend.on('refresh', { result: { expire_at: unixTime(3600), subs: { swapped: { ...only('b'), allow: [] } } } });
  backend.on('subscribe', ({ body }) =>
    ({ result: { ...only('b'), expire_at: body.channel === 'renewed' ? unixTime(LEEWAY_S) : 0 } }));
  backend.on('sub_refresh', { result: only('c') });
  const client = await server.open();
  await client.connect();
  for (const channel of ['asked', 'renewed']) await client.subscribe(channel);

  await until(async () => (await passing(server, client, 'renewed')).includes('c'));
  await until(async () => (await passing(server, client, 'swapped')).includes('b'));
  assert.deepEqual([await passing(server, client, 'given'), await passing(server, client, 'asked')], [['a'], ['b']]);
  assert.equal(await client.refusal('publish', { channel: 'swapped', data: 1 }), 103);
});

test('NATS in raw mode carries no tags, so a subscription that has one is refused', async (t) => {
  const { broker } = await onNats(t);
  broker.nats.raw_mode = { enabled: true };
  const server = await startServer(t, { broker, channel: openChannels() });
  const client = await server.connect({ channels: ['open'] });

  assert.equal(await client.refusal('subscribe', signedFor('feed', 'a')), 108);
  await server.logged(/server_tags_filter needs tags/);
  assert.equal(await client.outcome('sub_refresh', signedFor('open', 'a')), 3508);
});
