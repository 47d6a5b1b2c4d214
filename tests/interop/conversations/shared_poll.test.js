import {
  POLL, PUBLISHING, TWO_WAY, VERSIONED, conversation, revision, signKeys, signToken, trackBatch, trackRequest,
  unixTime, untrackRequest,
} from './support/index.js';
import { pollSubscriber, sharedPoll, trackAndWait } from './support/shared_poll.js';

const answering = (...items) => ({ result: { items } });
const tracking = (...track) => ({ channel: POLL, type: 1, track });

conversation('subscribing to a shared poll', {
  config: sharedPoll({ poll: VERSIONED, namespace: { presence: true, join_leave: true, force_push_join_leave: true } }),
  over: TWO_WAY,
  shows: [103, 105, 107, 108, 109, /"expires":true/, /"num_users":2/],
}, async (s) => {
  const ann = await pollSubscriber(s, 'ann', { recover: true, delta: 'fossil', flag: 1 });
  const token = (claims) => signToken({ sub: 'ann', channel: '$poll:a', ...claims });
  for (const request of [
    { channel: POLL }, { channel: 'news' }, { channel: 'nowhere:a' }, { channel: '$poll:a' },
    { channel: 'poll:b', type: 0 }, { channel: 'poll:b', type: 1, phase: 2 },
    { channel: 'poll:c', tf: { key: 'a', cmp: 'eq', val: 'b' } },
    { channel: '$poll:a', token: token({ exp: 1 }) },
    { channel: '$poll:a', token: token({ exp: unixTime(550), data: 1 }) },
  ]) await ann.call('subscribe', { type: 4, ...request });
  await ann.call('sub_refresh', { channel: '$poll:a', token: token({ exp: unixTime(950) }) });

  const bob = await pollSubscriber(s, 'bob');
  await s.api('presence_stats', { channel: POLL });
  await s.api('channels', {});
  await bob.call('unsubscribe', { channel: POLL });
});

conversation('what a track and an untrack are answered', {
  config: sharedPoll({ poll: { ...VERSIONED, max_keys_per_connection: 3 } }),
  shows: [103, 106, 107, 109, /"ttl":"<up to 600>"/],
}, async (s) => {
  const ann = await pollSubscriber(s, 'ann');
  await ann.subscribe('news');
  // A key that is tracked above 0 causes no poll.
  const held = (...keys) => keys.map((key) => [key, 1]);
  const { items } = trackBatch(held('a', 'b'));
  for (const request of [
    trackRequest(held('a')),
    trackRequest(held('a'), { channel: 'poll:b' }),
    trackRequest(held('a'), { channel: 'news' }),
    tracking(),
    tracking(trackBatch([])),
    ...[signKeys(['b', 'a']), signKeys(['a']), signKeys(['a', 'b'], { user: 'bob' }), signKeys(['a', 'b']).toUpperCase(), '', '1:2']
      .map((signature) => tracking({ items, signature })),
    tracking(trackBatch(held('c')), { items, signature: 'x' }),
    trackRequest(held('a'), { exp: unixTime(-60) }),
    trackRequest(held('a'), { iat: unixTime(3600) }),
    tracking(trackBatch(held('a'), { exp: unixTime(950) }), trackBatch(held('b', 'a'), { exp: unixTime(550) }), trackBatch(held('c'))),
    trackRequest(held('d')),
    trackRequest(held('d'), { secret: 'another' }),
    { ...trackRequest(held('d')), untrack: ['a'] },
    untrackRequest([]),
    untrackRequest(['b', 'unknown']),
    untrackRequest(['a'], 'poll:b'),
    untrackRequest(['a'], 'news'),
    trackRequest(held('e')),
  ]) await ann.call('sub_refresh', request);
});

for (const mode of ['versionless', 'versioned']) {
  conversation(`${mode}: the polls and pushes that a track causes`, {
    config: sharedPoll({ poll: { mode } }),
    over: TWO_WAY,
    shows: [/"path":"\/poll"/, /"removed":true/, /"votes":2/],
  }, async (s) => {
    const item = (votes) => ({ key: 'a', data: { votes }, version: mode === 'versioned' ? 6 + votes : undefined });
    const [ann, bob, cy] = [await pollSubscriber(s, 'ann'), await pollSubscriber(s, 'bob'), await pollSubscriber(s, 'cy')];
    s.backend.answer = answering(item(1));
    await trackAndWait(s, ann, ['a'], 1);
    await trackAndWait(s, bob, ['a'], 1);

    await s.step('a newcomer brings a change to light', async () => {
      s.backend.answer = answering(item(2));
      await trackAndWait(s, cy, ['a'], 1);
      await s.until(() => ann.pushes.length === 2 && bob.pushes.length === 2);
    });
    s.backend.answer = answering({ key: 'b', removed: true });
    await trackAndWait(s, ann, ['b'], 1);
  });
}

conversation('direct publishes to a shared poll, and its epochs', {
  config: sharedPoll({ poll: { ...PUBLISHING, channel_shutdown_delay: '1h' } }),
  shows: [102, 107, 2500, /"version":3/],
}, async (s) => {
  const [ann, idle] = [await pollSubscriber(s, 'ann'), await pollSubscriber(s, 'idle')];
  const publish = (params, condition) =>
    s.api('shared_poll_publish', { channel: POLL, key: 'a', version: 2, data: 1, ...params }, condition);
  await trackAndWait(s, ann, [['a', 1]]);
  for (const params of [{ channel: '' }, { channel: 'nowhere:a' }, { channel: 'news' }, { key: '' }, { version: 0 }, { b64data: '!' }, { key: 'b' }]) {
    await publish(params);
  }
  await publish({}, () => ann.pushes.length === 1);
  await publish({ data: 'the same version' });
  await publish({ version: 3, b64data: btoa('"b64"') }, () => ann.pushes.length === 2);

  await publish({ version: 1, epoch: 'e1' }, () => ann.pushes.length === 3);
  await ann.subscribe(POLL, { type: 4 });
  s.backend.answer = { result: { epoch: 'e2', items: [{ key: 'a', version: 1, data: 1 }] } };
  await trackAndWait(s, ann, ['a'], 1);
  await ann.subscribe(POLL, { type: 4 });
  await trackAndWait(s, ann, ['a'], 1);
  await idle.call('unsubscribe', { channel: POLL });
});

conversation('a direct publish needs publish_enabled', { config: sharedPoll({ poll: VERSIONED }), shows: [108] }, (s) =>
  s.api('shared_poll_publish', { channel: POLL, key: 'a', version: 1, data: 1 }));

conversation('deltas in a shared poll', {
  config: sharedPoll({ poll: VERSIONED, namespace: { allowed_delta_types: ['fossil'] } }),
  shows: [/"delta":true,"key":"a"/],
}, async (s) => {
  const ann = await pollSubscriber(s, 'ann', { delta: 'fossil' });
  const change = (version, prev_data) => (s.backend.answer = answering({ key: 'a', version, data: revision(version), prev_data }));
  change(1);
  await trackAndWait(s, ann, ['a'], 1);
  // Each newcomer causes a poll.
  for (const [version, previous] of [[2, revision(1)], [3, undefined]]) {
    const newcomer = await pollSubscriber(s, `user${version}`);
    await s.step(['version', version], async () => {
      change(version, previous);
      await trackAndWait(s, newcomer, ['a'], 1);
      await s.until(() => ann.pushes.length === version);
    });
  }
});
