import { HISTORY, OPEN, conversation, namespaces, signToken } from './support/index.js';

const FEATURES = { ...HISTORY, presence: true, join_leave: true };

/** Each non-empty choice of audiences, as a namespace that allows all four operations to it. */
const AUDIENCES = [
  ['client'],
  ['subscriber'],
  ['anonymous'],
  ['client', 'anonymous'],
  ['subscriber', 'anonymous'],
];

function allowing(audiences) {
  const options = { ...FEATURES };
  for (const audience of audiences) {
    for (const operation of ['subscribe', 'publish', 'history', 'presence']) {
      if (operation === 'subscribe' && audience === 'subscriber') continue;
      options[`allow_${operation}_for_${audience}`] = true;
    }
  }
  return options;
}

const MATRIX = Object.fromEntries([
  ['nobody', FEATURES],
  ...AUDIENCES.map((audiences) => [audiences.join('-'), allowing(audiences)]),
]);

async function tryEverything(peer, channel) {
  await peer.call('publish', { channel, data: 1 });
  for (const method of ['history', 'presence', 'presence_stats'])
    await peer.call(method, { channel });
}

for (const insecure of [false, true]) {
  conversation(
    `every permission for every kind of client${insecure ? ', in insecure mode' : ''}`,
    {
      config: { ...namespaces(MATRIX), 'client.insecure': insecure },
      over: ['json'],
      shows: [103, /"recoverable":true/, /"join"/],
    },
    async (s) => {
      const wishes = { positioned: true, recoverable: true, join_leave: true };
      for (const user of ['ann', '']) {
        const peer = await s.connect('peer', { user });
        for (const channel of Object.keys(MATRIX).map((name) => `${name}:a`)) {
          await tryEverything(peer, channel);
          await peer.call('subscribe', { channel, ...wishes });
          await peer.call('unsubscribe', { channel });
          await peer.subscribe(channel, { token: signToken({ sub: user, channel }), ...wishes });
          await tryEverything(peer, channel);
          await peer.call('unsubscribe', { channel });
        }
        await peer.call('subscribe', { channel: '$client:a' });
        await tryEverything(peer, '$client:a');
        await peer.leave();
      }
    },
  );
}

conversation(
  'what insecure mode leaves in force',
  {
    config: { ...namespaces({ shut: {} }), 'client.insecure': true },
    shows: [102, 108, 109, 3500],
  },
  async (s) => {
    await s.attempt({ subs: { 'shut:a': {}, '$shut:a': {} } });
    await s.attempt({ token: signToken({ sub: 'ann', exp: 4_000_000_000 }) });
    await s.attempt({ token: signToken({ sub: 'ann', exp: 1 }) });
    await s.attempt({ token: 'not a token' });
    const ann = await s.connect('ann');
    for (const channel of ['shut:a', 'nowhere:a', 'shut:é']) await tryEverything(ann, channel);
    await ann.call('subscribe', { channel: 'shut:a', token: 'not a token' });
  },
);

const NAMED = namespaces({
  'a.b-c_1': OPEN,
  digits: { ...OPEN, channel_regex: '^[0-9é]+$' },
  loose: { ...OPEN, channel_regex: 'x' },
  mail: { ...OPEN, allow_user_limited_channels: true },
});

async function tryNames(s, channels) {
  for (const user of ['ann', '']) {
    const peer = await s.connect('peer', { user });
    for (const channel of channels) {
      await peer.call('subscribe', { channel });
      if (user) await peer.call('publish', { channel, data: 1 });
    }
    await peer.leave();
  }
}

conversation('channel names', { config: NAMED, over: ['json'], shows: [102, 103, 107] }, (s) =>
  tryNames(s, [
    ...[
      'a b',
      ':a',
      ':',
      'a.b-c_1:',
      'a.b-c_1:x:y',
      'DIGITS:1',
      'é',
      '$',
      '$a',
      '$$digits:1',
      'a$',
    ],
    ...['digits:1', 'digits:é', 'digits:1x', 'digits:', 'digits:1#ann', 'digits:1\n', '$digits:1'],
    ...['loose:axb', 'loose:ab', 'x'.repeat(255), 'x'.repeat(256), `nowhere:${'x'.repeat(256)}`],
    ...[
      'a#bob',
      'mail:a',
      'mail:#ann',
      'mail:#bob',
      'mail:a#bob,ann',
      'mail:a#bob, ann',
      'mail:a#',
    ],
    ...['mail:a#bob,', 'mail:a#ann#bob', 'mail:a#bob#ann', 'mail:#anne', '$mail:#ann', '#a:b'],
  ]),
);

conversation(
  'other markers in channel names',
  {
    config: {
      ...NAMED,
      'channel.max_length': 20,
      'channel.private_prefix': '!!',
      'channel.namespace_boundary': '/',
      'channel.user_boundary': '@',
      'channel.user_separator': '+',
    },
    over: ['json'],
    shows: [102, 103, 107],
  },
  (s) =>
    tryNames(s, [
      ...['$a', '!a', '!!a', '!!digits/1', 'nowhere:a', 'nowhere/a', 'digits/1', 'digits/x'],
      ...[
        'mail/@ann',
        'mail/@bob+ann',
        'mail/@bob,ann',
        'mail/#bob',
        'x'.repeat(20),
        'x'.repeat(21),
      ],
    ]),
);
