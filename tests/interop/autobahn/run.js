// Runs the Autobahn suite against the echo program, and counts its verdicts.
// AUTOBAHN_CASES narrows it, as in "6.4.*,12.1.1". The reports are left in build/autobahn/reports.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { Process } from '../../support/js/index.js';

const ECHO = process.env.ECHO_BIN ?? 'build/test/tests/interop/autobahn/autobahn_echo';
const REPORTS = path.resolve('build/autobahn/reports');
const TIME_LIMIT_MS = 60 * 60_000;
const CASES = process.env.AUTOBAHN_CASES?.split(',');
const ALL_CASES = 517;

// These offer compression only with a server window of 512 bytes, which Gyre declines.
const DECLINED = /^13\.[35]\./;

function runSuite(port) {
  rmSync(REPORTS, { recursive: true, force: true });
  mkdirSync(REPORTS, { recursive: true });
  const spec = path.join(REPORTS, 'spec.json');
  const servers = [{ agent: 'gyre', url: `ws://127.0.0.1:${port}/echo` }];
  writeFileSync(spec, JSON.stringify({ outdir: REPORTS, servers, cases: CASES ?? ['*'] }));

  const args = ['--mode=fuzzingclient', `--spec=${spec}`, '--webport=0'];
  const options = { stdio: 'inherit', timeout: TIME_LIMIT_MS };
  const { status, error } = spawnSync(process.env.WSTEST_BIN, args, options);
  assert.equal(status, 0, `wstest failed: ${error?.message ?? status}`);
  return Object.entries(JSON.parse(readFileSync(path.join(REPORTS, 'index.json'))).gyre ?? {});
}

/** A case is judged twice: for what was exchanged, and for how the connection ended. */
function verdictOf([id, { behavior, behaviorClose }]) {
  if (!['OK', 'INFORMATIONAL'].includes(behaviorClose)) return 'FAILED';
  return behavior === 'UNIMPLEMENTED' && !DECLINED.test(id) ? 'FAILED' : behavior;
}

const echo = new Process([ECHO]);
const port = await echo.until(() => echo.stdout.endsWith('\n') && Number(echo.stdout), 'its port');
const results = runSuite(port);
echo.signal('SIGTERM');
assert.equal(await echo.exited(), 0, `the echo program failed:\n${echo.stderr}`);

const ids = { OK: [], 'NON-STRICT': [], INFORMATIONAL: [], UNIMPLEMENTED: [], FAILED: [] };
for (const result of results) (ids[verdictOf(result)] ?? ids.FAILED).push(result[0]);
for (const [verdict, { length }] of Object.entries(ids)) console.log(verdict.padEnd(14), length);
console.log(`Reports: ${path.join(REPORTS, 'index.html')}`);

assert.deepEqual(ids.FAILED, []);
// The suite stops quietly if it cannot connect.
assert.ok(results.length >= (CASES ? 1 : ALL_CASES), `only ${results.length} cases were run`);
