import { STANDARD, TWO_WAY, conversation, soon, token, unixTime } from './support/index.js';

const BRIEF_GRACE = {
  ...STANDARD,
  'client.expired_close_delay': '1s',
  'client.expired_sub_close_delay': '1s',
  'client.presence_update_interval': '200ms',
};

conversation(
  'refresh succeeds, or fails in each of its ways',
  {
    config: STANDARD,
    over: TWO_WAY,
    shows: [110, 3005, 3010, 3500, /<up to 2000>/, /"conn_info":"new"/],
  },
  async (s) => {
    const refresh = async (before, after, options) => {
      const ann = await s.connect('ann', { claims: { info: 'old', ...before }, channels: ['b'] });
      const reply = await ann.call('refresh', {
        token: token({ exp: unixTime(2000), ...after }, options),
      });
      if (reply) await ann.call('publish', { channel: 'b', data: 1 });
      await ann.leave();
    };
    const expiring = { exp: unixTime(1000) };
    await refresh({}, {});
    await refresh(expiring, {}, { secret: 'another secret' });
    for (const after of [
      { info: 'new' },
      { exp: undefined },
      { exp: 4e9 },
      { exp: unixTime(-10) },
      { expire_at: unixTime(-10), info: 'new' },
      { sub: 'bob' },
      { channel: 'a' },
      { channels: ['nowhere:a'] },
    ]) {
      await refresh(expiring, after);
    }
    for (const channels of [['a'], ['a', 'b'], ['a', 'c'], []]) {
      await refresh({ ...expiring, channels: ['a'] }, { channels });
    }
  },
);

conversation(
  'sub_refresh succeeds, or fails in each of its ways',
  { config: STANDARD, shows: [103, 107, 110, 3500, 3501, /<up to 2000>/, /"chan_info":"new"/] },
  async (s) => {
    const refresh = async (channel, signed) => {
      const ann = await s.connect('ann', { claims: { channels: ['given'] }, channels: ['plain'] });
      await ann.subscribe('a', {
        token: token({ channel: 'a', exp: unixTime(1000), info: 'old' }),
      });
      const reply = await ann.call('sub_refresh', { channel, token: signed });
      if (reply) await ann.call('publish', { channel: 'a', data: 1 });
      await ann.leave();
    };
    const exp = unixTime(2000);
    for (const channel of ['a', 'plain', 'given', 'other'])
      await refresh(channel, token({ channel, exp }));
    for (const claims of [
      { info: 'new' },
      { exp: undefined },
      { expire_at: unixTime(-10), info: 'new' },
      { sub: 'bob' },
      { channel: 'plain' },
      { channel: undefined },
      { client: 'another' },
    ]) {
      await refresh('a', token({ channel: 'a', exp, ...claims }));
    }
    for (const signed of ['', 'not a token']) await refresh('a', signed);
  },
);

conversation(
  'connections expire unless they are refreshed',
  { config: BRIEF_GRACE, shows: [3005, /"refresh"/] },
  (s) =>
    s.step('the refreshed ones would have expired first', async () => {
      const ann = await s.connect('ann', { claims: { expire_at: soon() } });
      await ann.result('refresh', { token: token({ exp: unixTime(1000) }) });
      for (const [user, expireAt] of Object.entries({ bob: unixTime(1000), cy: 0 })) {
        await s.connect(user, { claims: { expire_at: soon() } });
        await s.api('refresh', { user, expire_at: expireAt });
      }
      const di = await s.connect('di', { claims: { expire_at: soon() + 1 } });
      const ed = await s.connect('ed');
      await s.api('refresh', { user: 'ed', expire_at: soon() });
      await s.until(() => di.ended && ed.ended);
    }),
);

conversation(
  'subscriptions expire unless they are refreshed',
  { config: BRIEF_GRACE, shows: [2501, 3006] },
  async (s) => {
    await s.step('the refreshed ones would have expired first', async () => {
      const ann = await s.connect('ann');
      const signed = (channel, expireAt) => ({ token: token({ channel, expire_at: expireAt }) });
      for (const [channel, expireAt] of Object.entries({
        extended: unixTime(1000),
        permanent: 0,
      })) {
        await ann.subscribe(channel, signed(channel, soon()));
        await ann.result('sub_refresh', { channel, ...signed(channel, expireAt) });
      }
      await ann.subscribe('lapsing', signed('lapsing', soon() + 1));
      const bob = await s.connect('bob');
      await s.api('subscribe', { user: 'bob', channel: 'lapsing', expire_at: soon() });
      await s.until(() => !ann.channels.has('lapsing') && bob.ended);
    });
    await s.api('broadcast', { channels: ['extended', 'permanent', 'lapsing'], data: 1 });
  },
);

conversation(
  'a tick writes refreshed info into presence',
  { config: BRIEF_GRACE, over: ['json'], shows: [/"chan_info":"new".*"conn_info":"new"/] },
  async (s) => {
    const channel = 'room:a';
    const claims = (info) => ({ info, exp: unixTime(1000) });
    const ann = await s.connect('ann', { claims: claims('old') });
    await ann.subscribe(channel, { token: token({ channel, ...claims('old') }) });
    await ann.result('refresh', { token: token(claims('new')) });
    await ann.result('sub_refresh', { channel, token: token({ channel, ...claims('new') }) });
    await s.poll('presence', { channel }, (answer) => !JSON.stringify(answer).includes('old'));
    await ann.call('presence', { channel });
  },
);
