// Differences in delta compression.
import { FOSSIL, namespaces } from '../support/index.js';

const DELTAS = namespaces({ doc: { ...FOSSIL, allow_tags_filter: true } });
const revision = (n) => `${'the quick brown fox jumps over the lazy dog '.repeat(3)}${n}`;
const lastApplies = (peer) => Buffer.isBuffer(peer.pushes.at(-1).pub.data);

async function deltaSubscriber(s, request) {
  const ann = await s.connect('ann');
  await ann.subscribe('doc:a', { delta: 'fossil', ...request });
  return ann;
}

export const DELTA_DIFFERENCES = [
  {
    subject: 'Deltas after a recovery that missed nothing',
    config: DELTAS,
    async play(s) {
      const ann = await deltaSubscriber(s, {
        recover: true,
        ...(await s.publish('doc:a', revision(1))),
      });
      await s.publish('doc:a', revision(2));
      return lastApplies(ann);
    },
    centrifugo: false,
    gyre: true,
  },
  {
    subject: 'Deltas after a `skip_history` publication',
    config: DELTAS,
    async play(s) {
      const ann = await deltaSubscriber(s);
      await s.publish('doc:a', revision(1));
      await s.publish('doc:a', 'aside', { skip_history: true });
      await s.publish('doc:a', revision(2));
      return lastApplies(ann);
    },
    centrifugo: false,
    gyre: true,
  },
  {
    subject: 'Deltas that end inside a UTF-8 character, in JSON',
    config: DELTAS,
    async play(s) {
      const ann = await deltaSubscriber(s);
      for (const letter of 'éè') await s.publish('doc:a', revision(letter));
      return lastApplies(ann);
    },
    centrifugo: false,
    gyre: true,
  },
  {
    subject: 'Deltas together with a tag filter',
    config: DELTAS,
    async play(s) {
      const ann = await deltaSubscriber(s, { tf: { key: 'k', cmp: 'ex' } });
      await s.publish('doc:a', 'without the tag');
      return { delta: 'delta' in ann.channels.get('doc:a'), delivered: ann.pushes.length };
    },
    centrifugo: { delta: true, delivered: 1 },
    gyre: { delta: false, delivered: 0 },
  },
  {
    subject: '`epoch` and `version` in the publications of a delta subscription',
    config: DELTAS,
    async play(s) {
      const ann = await deltaSubscriber(s);
      const start = ann.bytes.length;
      await s.publish('doc:a', revision(1), { version: 1 });
      return ['"epoch"', '"version"'].filter((field) => ann.bytes.includes(field, start));
    },
    centrifugo: [],
    gyre: ['"epoch"', '"version"'],
  },
];
