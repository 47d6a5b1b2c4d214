// Differences in maps.
import { setTimeout as sleep } from 'node:timers/promises';
import {
  OPEN, PHASE, codeOf, configFile, eachMode, fill, keysOf, load, mapNamespace, mapOf, namespaces,
  nextRequest, proxies, readMap, signToken, tagIs, unixTime, write,
} from '../support/index.js';

const DELTAS = { allowed_delta_types: ['fossil'], allow_tags_filter: true };
const OWN_KEY = { allow_publish_for_client: true, client_key: 'client_id', remove_client_on_unsubscribe: true };

const config = namespaces({
  ...eachMode({}, { ...OPEN, ...DELTAS }),
  short: mapOf('persistent', { stream_size: 2 }),
  usual: mapOf('persistent', { subscribe_catch_up_timeout: undefined }),
  small: mapOf('persistent', { max_keys: 1 }),
  objects: mapOf('persistent', {}, { publication_data_format: 'json_object' }),
  clients: mapOf('recoverable', {}, { ...DELTAS, subscription_type: 'map_clients' }),
  cursors: mapOf('ephemeral', OWN_KEY, { map_clients_presence_channel_prefix: 'clients:' }),
  brief: mapOf('recoverable', { key_ttl: '2s' }, { subscription_type: 'map_clients' }),
  room: { ...OPEN, map_clients_presence_channel_prefix: 'brief:' },
});

const signed = (channel, claims) => ({ token: signToken({ sub: 'ann', channel, ...claims }) });
const apiCode = async (s, method, params) => codeOf(await s.api(method, params));
const keyCount = async (s, channel) => Object.keys(await readMap(s.server, channel)).length;

/** Fills a map and asks for its first entry. Returns the peer, and the request for the next. */
async function begin(s, channel, keys) {
  const ann = await s.connect('ann');
  await fill(s, channel, keys);
  const request = { channel, type: 1, phase: PHASE.state, limit: 1 };
  return { ann, next: nextRequest(request, await ann.result('subscribe', request)) };
}

export const MAP_DIFFERENCES = [
  {
    subject: 'A change to an ephemeral map between two pages of a load',
    config,
    async play(s) {
      const { ann, next } = await begin(s, 'ephemeral:a', 'ab');
      await write(s, 'ephemeral:a', 'a', 'new');
      const { publications } = await ann.result('subscribe', next);
      return [...keysOf(publications), ...ann.pushes.map(({ pub }) => pub.key)];
    },
    centrifugo: [],
    gyre: ['a'],
  },
  {
    subject: "A write that gives a map's key tags that a subscriber's filter rejects",
    config,
    async play(s) {
      const [ann, channel] = [await s.connect('ann'), 'persistent:a'];
      await fill(s, channel, 'a', { tags: { team: 'a' } });
      await load(ann, channel, { tf: tagIs('team', 'a') });
      await fill(s, channel, 'a', { tags: { team: 'b' } });
      await fill(s, channel, 'b', { tags: { team: 'a' } });
      return ann.pushes.map(({ pub }) => (pub.removed ? `-${pub.key}` : pub.key));
    },
    centrifugo: ['b'],
    gyre: ['-a', 'b'],
  },
  {
    subject: 'More changes during a load of the state than `map.stream_size`',
    config,
    async play(s) {
      const { ann, next } = await begin(s, 'short:a', 'ab');
      await fill(s, 'short:a', 'aaa');
      const last = nextRequest(next, await ann.result('subscribe', next));
      const { error, subscribe } = await ann.call('subscribe', last);
      return error?.code ?? keysOf(subscribe.publications);
    },
    centrifugo: 112,
    gyre: ['a'],
  },
  {
    subject: '`map_clear` under a subscriber',
    config,
    async play(s) {
      const ann = await s.connect('ann');
      await fill(s, 'persistent:a', 'a');
      await load(ann, 'persistent:a');
      await s.api('map_clear', { channel: 'persistent:a' });
      return ann.pushes.map(({ unsubscribe }) => unsubscribe.code);
    },
    centrifugo: [],
    gyre: [2500],
  },
  {
    subject: 'A position in a map that cannot be continued',
    config,
    async play(s) {
      await fill(s, 'short:a', 'abc');
      const { epoch } = await write(s, 'short:a', 'd', 1);
      const comeBack = async (offset) =>
        codeOf(await load(await s.connect('ann'), 'short:a', { phase: PHASE.stream, recover: true, epoch, offset }));
      const read = { channel: 'short:new', since_epoch: epoch, limit: 1 };
      return [await comeBack(9), await comeBack(0), await apiCode(s, 'map_read_stream', read)];
    },
    centrifugo: [0, 0, 0],
    gyre: [112, 112, 112],
  },
  {
    subject: 'An `unsubscribe` between two pages of a map',
    config,
    async play(s) {
      const { ann } = await begin(s, 'persistent:a', 'ab');
      await ann.call('unsubscribe', { channel: 'persistent:a' });
      return ann.ended?.code ?? 'answered';
    },
    centrifugo: 3004,
    gyre: 'answered',
  },
  {
    subject: 'A load of a map that takes over 5 s, by default',
    config,
    async play(s) {
      const { ann, next } = await begin(s, 'usual:a', 'abcdefg');
      for (let request = next; request; ) {
        await sleep(1000);
        const reply = await ann.call('subscribe', request);
        request = reply && nextRequest(request, reply.subscribe);
      }
      return ann.ended?.code ?? 'live';
    },
    centrifugo: 3008,
    gyre: 'live',
  },
  {
    subject: 'A page of a map above 128 KiB',
    config,
    async play(s) {
      for (const key of 'abc') await write(s, 'persistent:a', key, 'x'.repeat(100_000));
      const ann = await s.connect('ann');
      return keysOf((await ann.subscribe('persistent:a', { type: 1, phase: PHASE.state })).state);
    },
    centrifugo: ['a', 'b', 'c'],
    gyre: ['a', 'b'],
  },
  {
    subject: "A map subscription's expiry",
    config,
    async play(s) {
      const ann = await s.connect('ann');
      const later = await load(ann, 'persistent:a', signed('persistent:a', { exp: unixTime(600) }));
      const past = await load(ann, 'persistent:b', signed('persistent:b', { expire_at: unixTime(-10) }));
      return ['ttl' in later.subscribe, codeOf(past)];
    },
    centrifugo: [false, 0],
    gyre: [true, 110],
  },
  {
    subject: 'A map subscribe, write or removal that a proxy approves',
    config: (url) => ({
      ...proxies(url, ['subscribe', 'map_publish', 'map_remove']),
      ...namespaces({
        ask: mapOf('persistent', { publish_proxy_enabled: true, remove_proxy_enabled: true }, { subscribe_proxy_enabled: true }),
      }),
    }),
    async play(s) {
      const ann = await s.connect('ann');
      const change = async (fields) => [
        codeOf(await ann.call('publish', { channel: 'ask:a', type: 1, key: 'k', ...fields })),
        await keyCount(s, 'ask:a'),
      ];
      return [codeOf(await load(ann, 'ask:a')), await change({ data: 1 }), await change({ removed: true })];
    },
    centrifugo: [107, [107, 1], [107, 0]],
    gyre: [0, [0, 1], [0, 0]],
  },
  {
    subject: "A server-side subscription to a map, or a stream's publication in one",
    config,
    async play(s) {
      const channel = 'persistent:a';
      const ann = await s.connect('ann');
      const { result } = await s.api('broadcast', { channels: [channel], data: 1 });
      return [
        codeOf(result.responses[0]),
        codeOf(await ann.call('publish', { channel, data: 1 })),
        await apiCode(s, 'subscribe', { channel, user: 'ann' }),
      ];
    },
    centrifugo: [0, 0, 0],
    gyre: [107, 107, 107],
  },
  {
    subject: "A map's key above 1,024 bytes, or data that does not fit `publication_data_format`",
    config,
    play: async (s) => [
      await apiCode(s, 'map_publish', { channel: 'persistent:a', key: 'k'.repeat(1025), data: 1 }),
      await apiCode(s, 'map_publish', { channel: 'objects:a', key: 'k', data: 1 }),
    ],
    centrifugo: [0, 0],
    gyre: [107, 107],
  },
  {
    subject: 'A map above `map.max_keys` or `map.max_bytes`',
    config,
    async play(s) {
      await write(s, 'small:a', 'a', 1);
      return apiCode(s, 'map_publish', { channel: 'small:a', key: 'b', data: 1 });
    },
    centrifugo: 0,
    gyre: 106,
  },
  {
    subject: "Deltas in a presence map, an ephemeral map, or beside a map's filter",
    config,
    async play(s) {
      const ann = await s.connect('ann');
      const isGranted = async (channel, fields) =>
        'delta' in (await load(ann, channel, { delta: 'fossil', ...fields })).subscribe;
      return [
        await isGranted('clients:a', { type: 2 }),
        await isGranted('ephemeral:a'),
        await isGranted('persistent:a', { tf: tagIs('team', 'a') }),
      ];
    },
    centrifugo: [true, true, true],
    gyre: [false, false, false],
  },
  {
    subject: 'Presence maps and `remove_client_on_unsubscribe`, with a subscription token',
    config,
    async play(s) {
      const channel = 'cursors:a';
      const ann = await s.connect('ann');
      await load(ann, channel, signed(channel));
      await ann.call('publish', { channel, type: 1, data: 1 });
      const listed = await keyCount(s, `clients:${channel}`);
      await ann.call('unsubscribe', { channel });
      return { listed, left: await keyCount(s, channel) };
    },
    centrifugo: { listed: 0, left: 1 },
    gyre: { listed: 1, left: 0 },
  },
  {
    subject: 'A presence map whose `key_ttl` is below `client.presence_update_interval`',
    config,
    async play(s) {
      const ann = await s.connect('ann', { channels: ['room:a'] });
      await s.poll('map_stats', { channel: 'brief:room:a' }, ({ result }) => result.num_keys === 1);
      // This key is the younger, so it outlasts Ann's unless that is renewed.
      await sleep(100);
      await write(s, 'brief:room:a', 'younger', 1);
      await s.poll('map_read_state', { channel: 'brief:room:a', key: 'younger' }, ({ result }) => !result.entries);
      return ann.connection.client in (await readMap(s.server, 'brief:room:a'));
    },
    centrifugo: false,
    gyre: true,
  },
  {
    subject: 'Maps on the Redis engine, without `map_broker`',
    config: { ...config, 'engine.type': 'redis' },
    async play(s) {
      await write(s, 'persistent:a', 'k', 1);
      return (await s.redis.server.call('KEYS', '*persistent:a*')).length > 0;
    },
    centrifugo: false,
    gyre: true,
  },
  {
    subject: 'A `map.meta_ttl` below `key_ttl`, or in a persistent map',
    startsWith: {
      files: configFile({ channel: { namespaces: [mapNamespace('board', 'recoverable', { meta_ttl: '30m' })] } }),
    },
    centrifugo: 'listens',
    gyre: 1,
  },
  {
    subject: "The `message` of a map method's error",
    config,
    play: async (s) => (await s.api('map_publish', { channel: 'persistent:a' })).error.message,
    centrifugo: 'bad request',
    gyre: 'bad request: key is required',
  },
];
