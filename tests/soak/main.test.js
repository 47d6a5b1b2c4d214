import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { DEADLINE_MS, GYRE, tempDir } from '../support/js/index.js';

const MAIN = fileURLToPath(new URL('main.js', import.meta.url));
const SHORT = ['--minutes=0.01', '--scale=0.2', '--seed=1', '--skip-memory'];

/** A run is many waits, so on a busy machine it may outlast the deadline of one. */
function soak(args, env) {
  const options = { env: { ...process.env, GYRE_BIN: GYRE, ...env }, timeout: 10 * DEADLINE_MS };
  return new Promise((resolve) => {
    const child = execFile(process.execPath, [MAIN, ...args], options, (_, stdout, stderr) =>
      resolve({ status: child.exitCode, output: stdout + stderr }));
  });
}

test('a short run passes', async () => {
  const { status, output } = await soak([...SHORT, '--tls']);
  assert.equal(status, 0, output);
  assert.match(output, /^readers that caught up at the end: 11$/m);
  assert.match(output, /^passed/m);
});

test('a server that drops publications without a word fails the run', async (t) => {
  const directory = tempDir(t);
  const lossy = path.join(directory, 'lossy');
  const options = '"batch_flush_latest":true,"batch_max_delay":"300ms",';
  const edit = `sed -i 's/"name":"plain",/&${options}/' config.json`;
  writeFileSync(lossy, `#!/bin/sh\n${edit}\nexec "$REAL" "$@"\n`, { mode: 0o755 });

  const { status, output } = await soak(SHORT, { GYRE_BIN: lossy, REAL: GYRE, TMPDIR: directory });
  assert.equal(status, 1);
  assert.match(output, /^FAILED: .*plain:.: a gap/m);
});

test('a wrong argument, or a server that does not start, fails the run', async () => {
  const [wrong, dead] = await Promise.all([
    soak(['--minutes=long']), soak([], { GYRE_BIN: '/bin/false' }),
  ]);
  assert.deepEqual([wrong.status, dead.status], [1, 1]);
  assert.match(wrong.output, /--minutes is 'long'/);
  assert.match(dead.output, /ended with 1/);
});
