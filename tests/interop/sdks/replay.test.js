import { describe, test } from 'node:test';
import { FORMATS } from '../../support/js/index.js';
import { REPLAY_CASES, checkReplay, startJavaScriptClient } from '../../support/js/replay.js';
import { BUILD, JAVA, PYTHON, Program, SOURCES } from './support/programs.js';

const program = (...command) => (t, args) => new Program(t, [...command, ...args]);

const SDKS = [
  { name: 'centrifuge-java', start: program(...JAVA, 'Replay'), formats: ['protobuf'], deltas: false },
  { name: 'centrifuge-python', start: program(...PYTHON, `${SOURCES}/python/replay.py`) },
  { name: 'centrifuge-go', start: program(`${BUILD}/go-replay`) },
  { name: 'centrifuge-js', start: startJavaScriptClient },
];

describe('a long replay that is cut off goes on from the right position', { concurrency: 4 }, () => {
  for (const { name: sdk, start, formats = FORMATS, deltas = true } of SDKS) {
    for (const format of formats) {
      for (const options of REPLAY_CASES) {
        if (options.deltas && !deltas) continue;
        test(`${sdk}: ${format}, ${options.name}`, (t) => checkReplay(t, start, format, options));
      }
    }
  }
});
