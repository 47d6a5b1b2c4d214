// Every way in which Gyre is known to differ from Centrifugo on purpose.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { CLUSTER_DIFFERENCES } from './differences/cluster.js';
import { CONFIGURATION_DIFFERENCES } from './differences/configuration.js';
import { DELTA_DIFFERENCES } from './differences/deltas.js';
import { HTTP_DIFFERENCES } from './differences/http.js';
import { LIMIT_DIFFERENCES } from './differences/limits.js';
import { MAP_DIFFERENCES } from './differences/maps.js';
import { OPERATIONS_DIFFERENCES } from './differences/operations.js';
import { PROTOCOL_DIFFERENCES } from './differences/protocol.js';
import { PROXY_DIFFERENCES } from './differences/proxies.js';
import { SHARED_POLL_DIFFERENCES } from './differences/shared_poll.js';
import { TOKEN_DIFFERENCES } from './differences/tokens.js';
import { PROGRAMS, readProjectFile, setStage, startUpOutcome } from './support/index.js';

/**
 * In the order of docs/centrifugo-differences.md. Each has the `subject` of its row, and the results
 * expected of `centrifugo` and `gyre`. A result comes from one of:
 * - `play(stage)`, on a Stage with `config` and `over`.
 * - `play({ t, program })`, with `bare`. It starts what it needs.
 * - `startsWith`, the options of launch(). The result is that of startUpOutcome().
 */
const DIFFERENCES = [
  ...PROTOCOL_DIFFERENCES,
  ...DELTA_DIFFERENCES,
  ...MAP_DIFFERENCES,
  ...TOKEN_DIFFERENCES,
  ...HTTP_DIFFERENCES,
  ...LIMIT_DIFFERENCES,
  ...PROXY_DIFFERENCES,
  ...SHARED_POLL_DIFFERENCES,
  ...CLUSTER_DIFFERENCES,
  ...OPERATIONS_DIFFERENCES,
  ...CONFIGURATION_DIFFERENCES,
];

for (const { subject, config, over = 'json', bare, play, startsWith, ...expected } of DIFFERENCES) {
  test(subject, async (t) => {
    assert.notDeepEqual(expected.centrifugo, expected.gyre);
    const outcomes = {};
    for (const [name, program] of Object.entries(PROGRAMS)) {
      const side = { t, program };
      if (startsWith) outcomes[name] = await startUpOutcome(side, startsWith);
      else outcomes[name] = await play(bare ? side : await setStage(t, program, config, over));
    }
    assert.deepEqual(outcomes, expected);
  });
}

test('the manual lists the same differences', () => {
  const page = readProjectFile('docs/centrifugo-differences.md');
  const [section] = /^## What differs$.*?(?=^## )/ms.exec(page);
  const subjects = [...section.matchAll(/^\| (.+?) \|/gm)].map(([, subject]) => subject);
  assert.deepEqual(
    subjects.filter((subject) => !['Subject', '---'].includes(subject)),
    DIFFERENCES.map(({ subject }) => subject),
  );
});
