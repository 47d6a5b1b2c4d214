// A real Prometheus on loopback, and its promtool.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { defer } from './cleanup.js';
import { inProject, tempDir } from './files.js';
import { reservePort } from './ports.js';
import { Process } from './process.js';
import { DEADLINE_MS } from './waiting.js';

/** The path of a file in monitoring/. */
export const monitoring = (name) => inProject(`monitoring/${name}`);

export function promtool(args, input) {
  const options = { input, encoding: 'utf8', timeout: DEADLINE_MS };
  const { status, stdout, stderr, error } = spawnSync('promtool', args, options);
  if (error) throw error;
  return { status, output: stdout + stderr };
}

/** Scrapes `server` as the job "gyre" and evaluates alerts.yml, each every second. */
export async function startPrometheus(t, server) {
  const address = `127.0.0.1:${await reservePort(t)}`;
  const config = {
    global: { scrape_interval: '1s', evaluation_interval: '1s' },
    rule_files: [monitoring('alerts.yml')],
    scrape_configs: [
      { job_name: 'gyre', static_configs: [{ targets: [`127.0.0.1:${server.port}`] }] },
    ],
  };
  const cwd = tempDir(t, { 'prometheus.yml': JSON.stringify(config) });
  const flags = ['--config.file=prometheus.yml', '--storage.tsdb.path=data'];
  const child = new Process(['prometheus', ...flags, `--web.listen-address=${address}`], { cwd });
  defer(t, () => child.stop('SIGKILL'));
  await child.until(() => child.stderr.includes('Server is ready'), 'Prometheus to be ready');

  /** The `data` of a call to its API, which must succeed. */
  return async (path, parameters = {}) => {
    const url = `http://${address}/api/v1/${path}?${new URLSearchParams(parameters)}`;
    const answer = await (await fetch(url, { signal: AbortSignal.timeout(DEADLINE_MS) })).json();
    assert.equal(answer.status, 'success', `${JSON.stringify(parameters)}: ${answer.error}`);
    return answer.data;
  };
}
