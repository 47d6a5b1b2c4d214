import assert from 'node:assert/strict';
import { test } from 'node:test';
import { BUILD, JAVA, PYTHON, SOURCES } from './support/programs.js';
import { REFRAIN, TRANSCRIPT, playStory } from './support/story.js';

const SDKS = [
  { name: 'centrifuge-go', command: [`${BUILD}/go-story`] },
  { name: 'centrifuge-python', command: [...PYTHON, `${SOURCES}/python/story.py`] },
  { name: 'centrifuge-java', command: [...JAVA, 'Story'], formats: ['protobuf'], deltas: false },
];

// `whole`: how many of the backend's six publications cross the wire as they are. With deltas
// those are the one read from history, the one after the greeting, and the first recovered.
const SETTINGS = [
  { name: 'plain', options: {}, whole: 6 },
  { name: 'compressed', options: { compression: true }, whole: 0 },
  { name: 'with deltas', options: { deltas: true }, whole: 3 },
];

for (const { name: sdk, command, formats = ['json', 'protobuf'], deltas = true } of SDKS) {
  for (const format of formats) {
    for (const { name, options, whole } of SETTINGS) {
      if (options.deltas && !deltas) continue;
      test(`${sdk} goes through the story: ${format}, ${name}`, async (t) => {
        const { lines, downstream } = await playStory(t, command, format, options);
        assert.deepEqual(lines, TRANSCRIPT);
        assert.equal(downstream.split(REFRAIN).length - 1, whole, 'publications sent whole');
      });
    }
  }
}
