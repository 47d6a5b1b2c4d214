// Differences in shared polls.
import {
  POLL, POLL_SECRET, PUBLISHING, VERSIONED, codeOf, signKeys, signToken, tagIs, trackRequest, unixTime, until,
} from '../support/index.js';
import { pollSubscriber, sharedPoll, trackAndWait } from '../support/shared_poll.js';

const tracksAs = async (s, request) => codeOf(await (await pollSubscriber(s, 'ann')).call('sub_refresh', request));

export const SHARED_POLL_DIFFERENCES = [
  {
    subject: 'A shared poll\'s key with a NUL or above 1,024 bytes, or its name above `channel.max_length`',
    config: sharedPoll(),
    async play(s) {
      const ann = await pollSubscriber(s, 'ann');
      const joined = { signature: signKeys(['a', 'b']), items: [{ key: 'a\0b', version: 1 }] };
      return [
        await ann.call('sub_refresh', { channel: POLL, type: 1, track: [joined] }),
        await ann.call('sub_refresh', trackRequest([['k'.repeat(1025), 1]])),
        await ann.call('subscribe', { channel: `poll:${'x'.repeat(300)}`, type: 4 }),
      ].map(codeOf);
    },
    centrifugo: [0, 0, 0],
    gyre: [107, 107, 107],
  },
  {
    subject: 'A backdated signature with the previous secret, after its end',
    config: sharedPoll({
      'shared_poll.hmac_secret_key': `${POLL_SECRET}, renewed`,
      'shared_poll.hmac_previous_secret_key': POLL_SECRET,
      'shared_poll.hmac_previous_secret_key_valid_until': unixTime(-60),
    }),
    play: (s) => tracksAs(s, trackRequest([['a', 1]], { iat: unixTime(-600) })),
    centrifugo: 0,
    gyre: 103,
  },
  {
    subject: 'A `server_tags_filter` on a shared poll',
    config: sharedPoll(),
    async play(s) {
      const token = signToken({ sub: 'ann', channel: POLL, server_tags_filter: tagIs('team', 'a') });
      return codeOf(await (await s.connect('ann')).call('subscribe', { channel: POLL, type: 4, token }));
    },
    centrifugo: 0,
    gyre: 108,
  },
  {
    subject: 'The polls for several new keys',
    config: sharedPoll(),
    async play(s) {
      await trackAndWait(s, await pollSubscriber(s, 'ann'), ['a', 'b', 'c']);
      await until(() => s.backend.seen('items').flat().length === 3);
      return s.backend.calls.length;
    },
    centrifugo: 3,
    gyre: 1,
  },
  {
    subject: 'A poll\'s answer without `result`',
    config: sharedPoll({ poll: { ...VERSIONED, refresh_interval: '20ms', channel_shutdown_delay: '1h' } }),
    async play(s) {
      const ann = await pollSubscriber(s, 'ann');
      s.backend.answer = { result: { epoch: 'e1' } };
      await trackAndWait(s, ann, ['a'], 1);
      await ann.subscribe(POLL, { type: 4 });
      await trackAndWait(s, ann, ['a']);
      s.backend.answer = {};
      const polls = s.backend.calls.length;
      await until(() => ann.pushes.length > 1 || s.backend.calls.length > polls + 20);
      return ann.pushes[1]?.unsubscribe.code ?? 'stays';
    },
    centrifugo: 2500,
    gyre: 'stays',
  },
  {
    subject: 'A first track after the epoch has changed',
    config: sharedPoll({ poll: { ...PUBLISHING, channel_shutdown_delay: '1h' } }),
    async play(s) {
      const [ann, late] = [await pollSubscriber(s, 'ann'), await pollSubscriber(s, 'late')];
      s.backend.answer = { result: { epoch: 'e1' } };
      await trackAndWait(s, ann, ['a'], 1);
      await trackAndWait(s, late, [['a', 50]]);
      await s.api('shared_poll_publish', { channel: POLL, key: 'a', version: 51, epoch: 'e1', data: 1 }, () => late.pushes[0]);
      return late.pushes[0].unsubscribe?.code ?? 'stays';
    },
    centrifugo: 'stays',
    gyre: 2500,
  },
  {
    subject: 'The versions that a node makes up, once it has forgotten a channel',
    config: sharedPoll({ poll: { channel_shutdown_delay: '-1s' } }),
    async play(s) {
      const versions = [];
      for (const data of [1, 2]) {
        const peer = await pollSubscriber(s, `user${data}`);
        s.backend.answer = { result: { items: [{ key: 'a', data }] } };
        await trackAndWait(s, peer, ['a'], 1);
        versions.push(peer.pushes[0].pub.version);
        await peer.call('unsubscribe', { channel: POLL });
      }
      return versions;
    },
    centrifugo: [1, 1],
    gyre: [1, 2],
  },
];
