// Loading maps: each mode and phase, the errors, filters and deltas.
import {
  MAP_MODES, OPEN, PHASE, ROOM, TWO_WAY, conversation, eachMode, fill, load, mapOf, namespaces,
  nextRequest, range, remove, revision, signToken, tagIs, write,
} from './support/index.js';

const config = namespaces({
  ...eachMode({}, { allow_tags_filter: true }),
  clients: mapOf('ephemeral', {}, { subscription_type: 'map_clients' }),
  users: mapOf('recoverable', {}, { subscription_type: 'map_users' }),
  short: mapOf('persistent', { stream_size: 4 }),
  strict: mapOf('persistent', { live_transition_max_publication_limit: 3 }),
  sized: mapOf('persistent', { min_page_size: 2, default_page_size: 3, max_page_size: 4 }),
  shut: mapOf('persistent', {}, { allow_subscribe_for_client: false }),
  room: mapOf('persistent', {}, { ...OPEN, ...ROOM }),
  doc: mapOf('persistent', {}, { allowed_delta_types: ['fossil'] }),
  late: mapOf('persistent', { subscribe_catch_up_timeout: '1ns' }),
});

const first = (channel, fields) => ({ channel, type: 1, phase: PHASE.state, ...fields });

/** Asks for the first page, and returns the request for the next. */
async function begin(peer, channel, fields) {
  const request = first(channel, fields);
  return nextRequest(request, await peer.result('subscribe', request));
}

conversation(
  'a map in each mode: empty, in one page and in several, and then its changes',
  { config, over: TWO_WAY, shows: [/"cursor":"d"/, /"removed":true/, /"recoverable":true/] },
  async (s) => {
    const [ann, bob, cy] = [await s.connect('ann'), await s.connect('bob'), await s.connect('cy')];
    for (const mode of MAP_MODES) {
      const channel = `${mode}:a`;
      await load(ann, channel);
      await fill(s, channel, 'ebdac', { tags: { team: 'a' } });
      await load(bob, channel);
      await load(cy, channel, { limit: 2, asc: true });
      await write(s, channel, 'a', { again: true });
      await write(s, channel, 'bare');
      await remove(s, channel, 'b');
      await cy.call('unsubscribe', { channel });
      await load(cy, channel, { limit: 5 });
    }
  },
);

conversation('the size of a page', { config, shows: [/"cursor":"b"/, /"cursor":"c"/] }, async (s) => {
  const ann = await s.connect('ann');
  for (const limit of [-1, 0, 1, 4, 5]) {
    await fill(s, `sized:${limit}`, 'abcde');
    await load(ann, `sized:${limit}`, { limit });
  }
});

conversation(
  'changes during the state phase, up to a page of them and more',
  { config, shows: [/"phase":1/, /"publications":.*"state":/] },
  async (s) => {
    const ann = await s.connect('ann');
    for (const keys of ['', 'd', 'aed', 'aeda', 'dddxyzdd']) {
      const channel = `recoverable:${keys}`;
      await fill(s, channel, 'abcdefg');
      const next = await begin(ann, channel, { limit: 3 });
      await fill(s, channel, keys);
      await load(ann, channel, next);
      await remove(s, channel, 'a');
    }
  },
);

conversation(
  'coming back from each position, in the stream and the live phase',
  { config, shows: [112, /"recovered":true/, /"phase":1/] },
  async (s) => {
    const ann = await s.connect('ann');
    for (const channel of ['short:a', 'strict:a']) {
      await fill(s, channel, 'abcabc');
      const { epoch } = await remove(s, channel, 'a');
      const attempts = [
        ...range(1, 7).flatMap((offset) => [{ offset }, { offset, limit: 1 }, { offset, phase: PHASE.live }]),
        ...['', 'other'].flatMap((other) => [{ offset: 7, epoch: other }, { offset: 5, limit: 1, epoch: other }]),
        { offset: 6, phase: PHASE.live, recover: false },
      ];
      for (const fields of attempts) {
        await load(ann, channel, { phase: PHASE.stream, recover: true, epoch, ...fields });
        await ann.call('unsubscribe', { channel });
      }
    }
    await fill(s, 'ephemeral:a', 'a');
    await load(ann, 'ephemeral:a', { phase: PHASE.live });
    await fill(s, 'ephemeral:a', 'b');
  },
);

conversation('a type against each kind of namespace', { config, shows: [102, 103, 108] }, async (s) => {
  const ann = await s.connect('ann');
  for (const channel of ['plain', 'persistent:a', 'clients:a', 'users:a', 'nowhere:a']) {
    for (const type of range(0, 4)) {
      await load(ann, channel, { type });
      await ann.call('unsubscribe', { channel });
    }
  }
});

conversation('wrong requests', { config, shows: [103, 105, 107, 112] }, async (s) => {
  const ann = await s.connect('ann');
  const stream = { phase: PHASE.stream };
  for (const [channel, fields] of [
    ['persistent:a', { cursor: 'a' }],
    ['persistent:a', stream],
    ['persistent:a', { phase: 3 }],
    ['persistent:a', { tf: { key: 'k', cmp: 'like' } }],
    ['short:a', { tf: tagIs('k', 'v') }],
    ['ephemeral:a', { ...stream, recover: true }],
    [`persistent:${'a'.repeat(255)}`, {}],
    ['shut:a', {}],
    ['persistent:a', { delta: 'unknown', positioned: true, recoverable: true, join_leave: true }],
    ['persistent:a', {}],
    ['persistent:a', { cursor: 'a' }],
  ]) {
    await ann.call('subscribe', first(channel, fields));
  }

  for (const [n, fields] of [{ cursor: '' }, { epoch: 'other' }, { epoch: '' }, { epoch: '', offset: undefined, limit: 5 }, { phase: 3 }].entries()) {
    const channel = `persistent:${n}`;
    await fill(s, channel, 'abc');
    const next = await begin(ann, channel, { limit: 1 });
    await ann.call('subscribe', { ...next, ...fields });
    await load(ann, channel, next);
  }
});

conversation('tokens', { config, shows: [109, 3500, /"state"/] }, async (s) => {
  const ann = await s.connect('ann');
  const signed = (claims) => ({ limit: 1, token: signToken({ sub: 'ann', channel: 'shut:a', ...claims }) });
  await fill(s, 'shut:a', 'ab');
  await load(ann, 'shut:a', signed({ exp: 1 }));
  await load(ann, 'shut:a', signed({ data: { never: 'sent' } }));
  await load(ann, 'shut:b', signed());
});

conversation(
  'a load counts towards channel_limit',
  { config: { ...config, 'client.channel_limit': 1 }, shows: [106] },
  async (s) => {
    const ann = await s.connect('ann');
    await fill(s, 'persistent:a', 'ab');
    const next = await begin(ann, 'persistent:a', { limit: 1 });
    await load(ann, 'persistent:b');
    await ann.call('subscribe', { channel: 'plain' });
    await load(ann, 'persistent:a', next);
  },
);

conversation('a request after the catch-up timeout', { config, shows: [3008] }, async (s) => {
  const ann = await s.connect('ann');
  await fill(s, 'late:a', 'ab');
  await load(ann, 'late:a', { limit: 1 });
});

conversation('map_clear between two pages', { config, shows: [112] }, async (s) => {
  const ann = await s.connect('ann');
  await fill(s, 'persistent:a', 'abc');
  const next = await begin(ann, 'persistent:a', { limit: 1 });
  await s.api('map_clear', { channel: 'persistent:a' });
  await fill(s, 'persistent:a', 'xy');
  await load(ann, 'persistent:a', next);
  await load(ann, 'persistent:a');
});

conversation('presence, joins and leaves in a map', { config, shows: [/"join"/, /"leave"/, 108] }, async (s) => {
  const [ann, bob] = [await s.connect('ann'), await s.connect('bob')];
  const channel = 'room:a';
  await fill(s, channel, 'ab');
  await load(ann, channel);
  const next = await begin(bob, channel, { limit: 1 });
  await ann.call('presence', { channel });
  await load(bob, channel, next);
  for (const method of ['presence', 'presence_stats', 'history']) await ann.call(method, { channel });
  await s.api('channels');
  await bob.call('unsubscribe', { channel });
  await s.api('unsubscribe', { channel, user: 'ann' });
});

conversation('a filter in each phase', { config, shows: [/"phase":1/, /"removed":true/] }, async (s) => {
  const ann = await s.connect('ann');
  const [mine, theirs] = ['a', 'b'].map((team) => ({ tags: { team } }));
  const fields = { limit: 2, tf: tagIs('team', 'a') };
  for (const mode of MAP_MODES) {
    const channel = `${mode}:a`;
    await fill(s, channel, 'abe', theirs);
    await fill(s, channel, 'cd', mine);
    const next = await begin(ann, channel, fields);
    if (mode !== 'ephemeral') {
      await fill(s, channel, 'xyz', theirs);
      await fill(s, channel, 'ww', mine);
    }
    await load(ann, channel, next);
    await fill(s, channel, 'bf', theirs);
    await fill(s, channel, 'g', mine);
    for (const key of 'acd') await remove(s, channel, key);
  }
});

conversation('deltas by key', { config, shows: [/"delta":true,"key":"b"/] }, async (s) => {
  const channel = 'doc:a';
  const apply = async (changes, params) => {
    for (const [key, n] of changes.split(' ').map((change) => change.split('='))) {
      await (n ? write(s, channel, key, { key, ...revision(n) }, params) : remove(s, channel, key));
    }
  };
  const ann = await s.connect('ann');
  await apply('a=1 b=1 c=1');
  const { subscribe: { epoch, offset } } = await load(ann, channel, { delta: 'fossil', limit: 2 });
  await apply('a=2');
  await apply('b=2 a=3 d=1 b b=3 b=4', { delta: true });

  const bob = await s.connect('bob');
  await load(bob, channel);
  await ann.call('unsubscribe', { channel });
  await load(ann, channel, { delta: 'fossil', phase: PHASE.stream, recover: true, epoch, offset });
  await apply('c=2 a=4', { delta: true });
});
