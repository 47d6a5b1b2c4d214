import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { DIFFERENCES } from './differences.js';
import { setStage } from './support/conversation.js';
import { PROGRAMS } from './support/servers.js';

for (const { subject, config, over = 'json', bare, play, ...expected } of DIFFERENCES) {
  test(subject, async (t) => {
    assert.notDeepEqual(expected.centrifugo, expected.gyre);
    const outcomes = {};
    for (const [name, program] of Object.entries(PROGRAMS)) {
      outcomes[name] = await play(bare ? { t, program } : await setStage(t, program, config, over));
    }
    assert.deepEqual(outcomes, expected);
  });
}

test('the manual lists the same differences', () => {
  const page = readFileSync(new URL('../../../docs/from-centrifugo.md', import.meta.url), 'utf8');
  const [section] = /^## What differs$.*?(?=^## )/ms.exec(page);
  const subjects = [...section.matchAll(/^\| (.+?) \|/gm)].map(([, subject]) => subject);
  assert.deepEqual(
    subjects.filter((subject) => !['Subject', '---'].includes(subject)),
    DIFFERENCES.map(({ subject }) => subject),
  );
});
