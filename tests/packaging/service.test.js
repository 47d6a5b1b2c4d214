// The systemd service of the container whose process 1 is GYRE_INIT. `./dev package check deb` runs
// this in that container's network.
import { execFileSync } from 'node:child_process';
import { test } from 'node:test';
import { defer } from '../support/js/cleanup.js';
import { SECRET } from '../support/js/tokens.js';
import { startSources } from './sources.js';

const CONFIG_FILE = '/etc/gyre/config.yaml';

const inContainer = (command, input) =>
  execFileSync('nsenter', ['--target', process.env.GYRE_INIT, '--all', '--root', '--wd', ...command], { input });

function restartWith(config) {
  inContainer(['tee', CONFIG_FILE], config);
  inContainer(['systemctl', 'restart', 'gyre']);
}

test('the service consumes from PostgreSQL, Kafka and Redis inside its sandbox', async (t) => {
  const { consumers, assertConsumes } = await startSources(t);
  const installed = inContainer(['cat', CONFIG_FILE]);
  defer(t, () => restartWith(installed));

  restartWith(JSON.stringify({ client: { token: { hmac_secret_key: SECRET } }, consumers }));

  await assertConsumes();
});
