import { setTimeout as sleep } from 'node:timers/promises';
import {
  HISTORY, OPEN, RECOVERY, ROOM, STANDARD, TWO_WAY, conversation, namespaces, signToken,
} from './support/index.js';

async function publishUpTo(s, channel, count) {
  let position;
  for (let n = 1; n <= count; n++) position = await s.publish(channel, { n });
  return position;
}

/** Subscribes, and leaves the way clear for the next try. */
async function trySubscribe(peer, channel, request) {
  await peer.call('subscribe', { channel, ...request });
  await peer.call('unsubscribe', { channel });
}

conversation(
  'reading history from every position, in both directions',
  { config: { ...STANDARD, 'client.history_max_publication_limit': 3 }, shows: [100, 107, 112] },
  async (s) => {
    const channel = 'log:a';
    const ann = await s.connect('ann');
    const read = async (request) => {
      await ann.call('history', { channel, ...request });
      await s.api('history', { channel, ...request });
    };
    await read({ limit: -1, reverse: true });
    await read({ limit: -1, since: {} });
    const { epoch } = await publishUpTo(s, channel, 8);
    for (const reverse of [false, true]) {
      for (const limit of [0, 1, 4, -1, -7]) await read({ limit, reverse });
      for (let offset = 0; offset <= 10; offset++)
        await read({ limit: -1, reverse, since: { offset, epoch } });
      for (const limit of [0, 2]) await read({ limit, reverse, since: { offset: 6 } });
      for (const offset of [0, 6]) await read({ reverse, since: { offset, epoch: 'another' } });
    }
    await s.api('history_remove', { channel });
    await read({ limit: -1 });
    await ann.call('publish', { channel, data: 'from a client' });
    await s.publish(channel, 'not kept', { skip_history: true });
    await s.publish(channel, 'marked', { tags: { a: 'b' }, version: 3 });
    await read({ limit: -1 });
  },
);

conversation(
  'idempotent and versioned publishing',
  { config: STANDARD, shows: [/"version":7/] },
  async (s) => {
    await s.connect('ann', { channels: ['feed:a', 'feed:b', 'a'] });
    for (const channel of ['feed:a', 'feed:b', 'a']) {
      for (const key of ['one', 'two', 'one', '', ''])
        await s.publish(channel, key, { idempotency_key: key });
      for (const version of [5, 5, 4, 7]) await s.publish(channel, version, { version });
      for (const [version, epoch] of [
        [2, 'x'],
        [2, 'x'],
        [1, ''],
        [3, ''],
        [3, 'x'],
        [1, 'y'],
      ]) {
        await s.publish(channel, version, { version, version_epoch: epoch });
      }
      for (const version of [1, 9, 10])
        await s.publish(channel, version, { version, idempotency_key: 'three' });
      await s.publish(channel, 'skipped', { version: 1, skip_history: true });
      await s.api('history_remove', { channel });
      await s.publish(channel, 'stale', { version: 8 });
    }
  },
);

const POSITIONING = {
  plain: HISTORY,
  'allow-position': { ...HISTORY, allow_positioning: true },
  'allow-recovery': { ...HISTORY, allow_recovery: true },
  'allow-history': { ...HISTORY, allow_history_for_subscriber: true },
  'force-position': { ...HISTORY, force_positioning: true },
  'force-recovery': RECOVERY,
  'no-history': { force_positioning: true, allow_recovery: true },
};

conversation(
  'who is granted positioning and recovery',
  {
    config: namespaces(
      Object.fromEntries(
        Object.entries(POSITIONING).map(([name, options]) => [
          name,
          { allow_subscribe_for_client: true, ...options },
        ]),
      ),
    ),
    shows: [/"positioned":true/, /"recovered":true/],
  },
  async (s) => {
    const ann = await s.connect('ann');
    for (const channel of Object.keys(POSITIONING).map((name) => `${name}:a`)) {
      await s.publish(channel, 1);
      for (const wish of [{}, { positioned: true }, { recoverable: true }]) {
        for (const recover of [false, true]) await trySubscribe(ann, channel, { ...wish, recover });
      }
    }
  },
);

const CACHE = { ...OPEN, ...RECOVERY, force_recovery_mode: 'cache' };
const RECOVERING = {
  ...namespaces({
    feed: { ...OPEN, ...RECOVERY },
    cache: CACHE,
    auto: { ...CACHE, auto_cache_recover: true },
  }),
  'client.recovery_max_publication_limit': 4,
};

for (const channel of ['feed:a', 'cache:a', 'auto:a']) {
  conversation(
    `recovering ${channel} from every position`,
    { config: RECOVERING, shows: [/"publications"/, /"recovered":true/] },
    async (s) => {
      const ann = await s.connect('ann');
      const { epoch } = (await s.api('history', { channel })).result;
      const tryOffsets = async (offsets) => {
        await trySubscribe(ann, channel, {});
        await s.attempt({ token: signToken({ sub: 'bob', channels: [channel] }) });
        for (const offset of offsets) {
          for (const known of [epoch, '', 'another']) {
            await trySubscribe(ann, channel, { recover: true, offset, epoch: known });
          }
          await trySubscribe(ann, channel, { recover: true, offset, epoch, flag: 2 });
          const subs = { [channel]: { recover: true, offset, epoch } };
          await s.attempt({ token: signToken({ sub: 'bob', channels: [channel] }), subs });
          await s.attempt({ token: signToken({ sub: 'bob' }), subs });
        }
      };
      await tryOffsets([0, 1]);
      await publishUpTo(s, channel, 2);
      await tryOffsets([0, 1, 2, 3]);
      await publishUpTo(s, channel, 6);
      await tryOffsets([0, 2, 3, 4, 7, 8, 9]);
      await s.api('history_remove', { channel });
      await tryOffsets([0, 7, 8]);
    },
  );
}

conversation(
  'a client drops, recovers what it missed, and carries on live',
  { config: STANDARD, over: TWO_WAY, shows: [/"recovered":true/, /"offset":5/] },
  async (s) => {
    const channel = 'feed:a';
    const ann = await s.connect('ann', { channels: [channel] });
    const position = await s.publish(channel, 'seen');
    await ann.leave();
    await s.publish(channel, 'missed', { tags: { a: 'b' }, version: 2 });
    await (await s.connect('bob')).call('publish', { channel, data: 'missed too' });
    await (await s.connect('ann')).subscribe(channel, { recover: true, ...position });
    await s.publish(channel, 'live');
    await s.publish(channel, 'not kept', { skip_history: true });
    await s.api('history_remove', { channel });
    await s.publish(channel, 'live again');
  },
);

const BRIEF = { ...OPEN, ...RECOVERY, history_ttl: '1s' };

conversation(
  'expired history keeps its position',
  { config: namespaces({ brief: BRIEF }), over: ['json'], shows: [/"recovered":true/] },
  async (s) => {
    const channel = 'brief:a';
    const { epoch } = await publishUpTo(s, channel, 2);
    await s.poll(
      'history',
      { channel, limit: 1 },
      ({ result }) => result.publications.length === 0,
    );
    const ann = await s.connect('ann');
    for (const offset of [1, 2]) await trySubscribe(ann, channel, { recover: true, offset, epoch });
    await s.publish(channel, 3);
  },
);

const FORGETFUL = namespaces({ brief: { ...BRIEF, history_meta_ttl: '2s' } });

/** Subscribes one client each way to a channel with one publication. */
async function subscribeBothWays(s, channel) {
  const ann = await s.connect('ann', { channels: [channel] });
  const bob = await s.connect('bob', { claims: { channels: [channel] } });
  await s.publish(channel, 1);
  return () => ann.channels.size === 0 && bob.ended;
}

conversation(
  'a publication in a new epoch is insufficient state',
  { config: FORGETFUL, over: ['json'], shows: [2500, 3010] },
  (s) =>
    s.step('the stream is forgotten between two publications', async () => {
      const bothTold = await subscribeBothWays(s, 'brief:a');
      // Nothing can be polled: any look at a stream renews it.
      await sleep(5000);
      await s.api('publish', { channel: 'brief:a', data: 2 }, bothTold);
    }),
);

conversation(
  'the periodic check finds a forgotten stream',
  {
    config: {
      ...FORGETFUL,
      'client.presence_update_interval': '200ms',
      'client.channel_position_check_delay': '4s',
    },
    over: ['json'],
    shows: [2500, 3010],
  },
  (s) => s.step('nothing is published', async () => s.until(await subscribeBothWays(s, 'brief:a'))),
);

conversation(
  'presence, join and leave, however a subscription ends',
  { config: STANDARD, over: TWO_WAY, shows: [/"num_clients":5,"num_users":3/, /"leave"/] },
  async (s) => {
    const channel = 'room:a';
    const ann = await s.connect('ann', { channels: [channel], claims: { info: { name: 'Ann' } } });
    const join = (name, user) =>
      s.connect(name, { user, claims: { subs: { [channel]: { info: name } } } });
    const peers = [
      await join('b1', 'bob'),
      await join('b2', 'bob'),
      await join('x1', ''),
      await join('x2', ''),
    ];
    const look = async () => {
      await ann.call('presence', { channel });
      await ann.call('presence_stats', { channel });
    };
    await look();
    await peers[0].call('unsubscribe', { channel });
    await peers[1].leave();
    await look();
    await peers[2].sendFatal([{ id: 2 }]);
    await s.api('unsubscribe', { user: '', channel });
    await look();
  },
);

conversation(
  'emitting and receiving join and leave are separate',
  {
    config: namespaces({
      asked: { ...OPEN, join_leave: true },
      secret: { allow_subscribe_for_client: true, ...ROOM, force_push_join_leave: false },
      mute: { ...OPEN, force_push_join_leave: true },
    }),
    shows: [/"join"/, /"leave"/],
  },
  async (s) => {
    const [ann, bob, cy] = [await s.connect('ann'), await s.connect('bob'), await s.connect('cy')];
    for (const channel of ['asked:a', 'secret:a', 'mute:a']) {
      await ann.subscribe(channel, { join_leave: true });
      await bob.subscribe(channel);
      const override = { join_leave: { value: true } };
      await trySubscribe(cy, channel, { token: signToken({ sub: 'cy', channel, override }) });
      await bob.call('unsubscribe', { channel });
    }
  },
);
