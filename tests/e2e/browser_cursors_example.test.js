// The cursors example in Chromium, on the configuration that ./dev run writes.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import YAML from 'yaml';
import { shows, startBrowser } from '../support/js/browser.js';
import {
  API_KEY, Process, SECRET, defer, developmentYaml, inProject, reservePort, startServer, tempDir, until,
} from '../support/js/index.js';

const READY = 'Open this page in another window, and move your pointer.';

const runBackend = (t, config, port) => new Process([process.execPath, inProject('examples/cursors/server.js')], {
  cwd: tempDir(t, { 'config.yaml': YAML.stringify(config) }),
  env: { PORT: String(port) },
});

/** Waits until `tab` shows the cursor of `name` with its tip at this point. */
const showsAt = (tab, name, x, y) => until(async () => {
  const box = await tab.locator('.cursor', { hasText: name }).boundingBox();
  return box && Math.abs(box.x - x) < 1 && Math.abs(box.y - y) < 1;
}, `${name} at ${x}, ${y}`);

test('pages show each other’s cursors, also after a restart, until they close', async (t) => {
  const [port, gyrePort] = [await reservePort(t), await reservePort(t)];
  const config = YAML.parse(developmentYaml().replaceAll(':3002', `:${port}`));
  config.http_server.port = gyrePort;
  config.http_api.key = API_KEY;
  config.client.token.hmac_secret_key = SECRET;
  // Events go to the chat's backend, which is not running.
  config.events.enabled = false;
  let server = await startServer(t, config, { port: gyrePort });
  const backend = runBackend(t, config, port);
  defer(t, () => backend.stop('SIGTERM'));
  const [url] = await backend.until(() => backend.stdout.match(/http:\S+/), 'its address');
  const browser = await startBrowser(t);
  const errors = [];
  browser.on('weberror', (error) => errors.push(error.error()));
  async function openPage() {
    const tab = await browser.newPage();
    await tab.goto(url);
    await shows(tab, '#status', [READY]);
    return tab;
  }

  const badger = await openPage();
  await badger.mouse.move(100, 120);
  await until(async () => (await server.result('map_stats', { channel: 'cursors:demo' })).num_keys === 1);
  const crane = await openPage();
  await showsAt(crane, 'Badger', 100, 120);
  await crane.mouse.move(500, 400);
  await badger.mouse.move(300, 60);
  await showsAt(badger, 'Crane', 500, 400);
  await showsAt(crane, 'Badger', 300, 60);
  await shows(badger, '.cursor', ['Crane']);

  await server.stop();
  await shows(crane, '#status, .cursor', ['Connecting…']);
  server = await startServer(t, config, { port: gyrePort });
  await showsAt(crane, 'Badger', 300, 60);
  await showsAt(badger, 'Crane', 500, 400);

  const name = '<img src=x onerror=alert(1)>';
  const other = await server.connect({ claims: { info: { name } } });
  await other.subscribe('cursors:demo', { type: 1, phase: 2 });
  const { entries } = await server.result('map_read_state', { channel: 'cursors:demo', limit: -1 });
  for (const { key } of entries) await other.result('publish', { channel: 'cursors:demo', type: 1, key, data: null });
  await shows(crane, '.cursor', ['Badger', name]);
  await showsAt(crane, 'Badger', 300, 60);

  // Number() would throw for this, and a handler that throws stops the SDK.
  await other.result('publish', { channel: 'cursors:demo', type: 1, data: { x: { toString: 0 }, y: 0 } });
  await badger.mouse.move(200, 90);
  await showsAt(crane, 'Badger', 200, 90);

  await badger.close();
  await shows(crane, '.cursor', [name]);
  assert.deepEqual(errors, []);
});

test('the backend says what to do about an older config.yaml', async (t) => {
  const { status, stderr } = await runBackend(t, { channel: { namespaces: [{ name: 'chat' }] } }, 0).finished();

  assert.equal(status, 1);
  assert.match(stderr, /lacks the namespace "cursors"/);
});
