import assert from 'node:assert/strict';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { Process } from '../support/js/index.js';

const MAIN = fileURLToPath(new URL('main.js', import.meta.url));

async function refusal(args, env) {
  const child = new Process([process.execPath, MAIN, ...args], { env });
  assert.equal(await child.exited(), 1);
  return child.stderr;
}

test('a wrong argument is named', async () => {
  assert.match(await refusal(['redis', '--faults=cut-link,flood']), /no fault 'flood'; choose/);
  assert.match(await refusal(['postgres']), /no run 'postgres'; choose from/);
  assert.match(await refusal(['--faults=cut-link']), /--faults.*name a run/);
  assert.match(await refusal(['--rounds=0']), /--rounds is '0'/);
  assert.match(await refusal(['--seed=lucky']), /--seed is 'lucky'/);
});

test('a server that does not start fails the run', async () => {
  for (const args of [['redis', '--faults=cut-link'], ['sqlite']]) {
    assert.match(await refusal(args, { GYRE_BIN: '/bin/false' }), /ended with 1/);
  }
});
