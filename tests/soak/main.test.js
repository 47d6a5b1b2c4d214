import assert from 'node:assert/strict';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { Process } from '../e2e/support/index.js';

const MAIN = fileURLToPath(new URL('main.js', import.meta.url));

async function soak(args, env) {
  const child = new Process([process.execPath, MAIN, ...args], {
    env: { GYRE_BIN: process.env.GYRE_BIN, ...env },
  });
  return { status: await child.exited(), output: child.stdout + child.stderr };
}

test('a short run passes, with TLS on either port', async () => {
  const args = ['--minutes=0.01', '--scale=0.2', '--seed=1', '--skip-memory'];
  for (const { status, output } of await Promise.all([soak(args), soak([...args, '--tls'])])) {
    assert.equal(status, 0, output);
    assert.match(output, /^readers that caught up at the end: 11$/m);
    assert.match(output, /^passed/m);
  }
});

test('a wrong argument, or a server that does not start, fails the run', async () => {
  const [wrong, dead] = await Promise.all([
    soak(['--minutes=long']), soak([], { GYRE_BIN: '/bin/false' }),
  ]);
  assert.deepEqual([wrong.status, dead.status], [1, 1]);
  assert.match(wrong.output, /--minutes is 'long'/);
  assert.match(dead.output, /ended with 1/);
});
