// Differences in Redis and several nodes.
import { OPEN, PROGRAMS, RECOVERY, codeOf, namespaces, setStage } from '../support/index.js';

const ON_REDIS = { 'engine.type': 'redis', ...namespaces({ feed: { ...OPEN, ...RECOVERY } }) };

export const CLUSTER_DIFFERENCES = [
  {
    subject: 'Another node on the same Redis',
    bare: true,
    async play({ t, program }) {
      const first = await setStage(t, program, ON_REDIS, 'json');
      const config = { ...ON_REDIS, 'engine.redis.address': first.redis.server.address };
      const { epoch } = await first.publish('feed:a', 1);
      const joined = [];
      for (const [name, other] of Object.entries(PROGRAMS)) {
        const second = await setStage(t, other, config, 'json');
        if ((await second.publish('feed:a', 2)).epoch === epoch) joined.push(name);
      }
      return joined;
    },
    centrifugo: ['centrifugo'],
    gyre: ['gyre'],
  },
  {
    subject: 'Redis restarts with its data',
    config: ON_REDIS,
    async play(s) {
      const { epoch } = await s.publish('feed:a', 1);
      await s.redis.restart();
      const read = { channel: 'feed:a', limit: -1 };
      let stream;
      await s.poll('history', read, ({ result }) => (stream = result));
      return { sameEpoch: stream.epoch === epoch, kept: stream.publications.length };
    },
    centrifugo: { sameEpoch: true, kept: 1 },
    gyre: { sameEpoch: false, kept: 1 },
  },
  {
    subject: 'A stream that was never published to',
    config: ON_REDIS,
    async play(s) {
      await s.api('history', { channel: 'feed:unused' });
      const [key] = await s.redis.server.call('KEYS', '*feed:unused*');
      return { outlastsTwoMinutes: await s.redis.server.call('TTL', key) > 120 };
    },
    centrifugo: { outlastsTwoMinutes: true },
    gyre: { outlastsTwoMinutes: false },
  },
  {
    subject: 'On Redis, offset 1 read from history',
    config: ON_REDIS,
    async play(s) {
      await s.publish('feed:a', 1);
      const ann = await s.connect('ann');
      const { publications } = await ann.result('history', { channel: 'feed:a', limit: 1 });
      return 'epoch' in publications[0];
    },
    centrifugo: false,
    gyre: true,
  },
  {
    subject: 'On Redis, history in reverse from well past the top',
    config: ON_REDIS,
    async play(s) {
      const { epoch } = await s.publish('feed:a', 1);
      const read = { channel: 'feed:a', limit: -1, reverse: true, since: { offset: 3, epoch } };
      return (await s.api('history', read)).result.publications.length;
    },
    centrifugo: 1,
    gyre: 0,
  },
  {
    subject: 'On Redis, an `idempotency_key` repeated with another `skip_history`',
    config: ON_REDIS,
    async play(s) {
      const repeat = async (key, skipFirst) => {
        const params = { channel: 'feed:a', data: 1, idempotency_key: key };
        const first = await s.api('publish', { ...params, skip_history: skipFirst });
        const second = await s.api('publish', { ...params, skip_history: !skipFirst });
        return codeOf(second) || second.result.offset === first.result.offset;
      };
      return [await repeat('a', true), await repeat('b', false)];
    },
    centrifugo: [100, false],
    gyre: [true, true],
  },
  {
    subject: '`/ready`',
    config: { 'health.enabled': true },
    play: async (s) => (await s.request('GET', '/ready')).status,
    centrifugo: 404,
    gyre: 200,
  },
];
