// The chat example in Chromium, on the configuration that ./dev run writes.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import YAML from 'yaml';
import { shows, startBrowser } from '../support/js/browser.js';
import { EVENTS_SECRET } from '../support/js/events.js';
import {
  API_KEY, DEADLINE_MS, Process, Relay, SECRET, defer, developmentYaml, inProject, reservePort,
  startServer, tempDir,
} from '../support/js/index.js';

const backendCommand = [process.execPath, inProject('examples/chat/server.js')];

/** Starts Gyre and the example's backend, and returns the former with the page's address. */
async function startChat(t, { proxied = true } = {}) {
  const config = YAML.parse(developmentYaml());
  config.http_api.key = API_KEY;
  config.client.token.hmac_secret_key = SECRET;
  config.client.allowed_origins = config.client.allowed_origins.map((o) => o.replace('3000', '*'));
  // Each must be told the other's port, so Gyre calls the backend through a relay.
  const backendAddress = { host: '127.0.0.1', port: await reservePort(t) };
  const relay = await Relay.start(t, backendAddress);
  const { connect } = config.client.proxy;
  connect.enabled &&= proxied;
  connect.endpoint = connect.endpoint.replace('3000', relay.port);
  connect.timeout = `${DEADLINE_MS}ms`;
  config.events.endpoint = config.events.endpoint.replace('3000', relay.port);
  config.events.secret = EVENTS_SECRET;
  const server = await startServer(t, config);

  config.http_server.port = server.port;
  const cwd = tempDir(t, { 'config.yaml': YAML.stringify(config) });
  async function startBackend() {
    const backend = new Process(backendCommand, { cwd, env: { PORT: '0' } });
    // Gyre goes first, so that it has someone to tell of the users who leave with it.
    defer(t, () => server.dispose().finally(() => backend.signal('SIGTERM')));
    const [url] = await backend.until(() => backend.stdout.match(/http:\S+/), 'its address');
    backendAddress.port = new URL(url).port;
    return { backend, url };
  }
  return { server, startBackend, ...(await startBackend()) };
}

async function join(browser, url, name) {
  const tab = await browser.newPage();
  await tab.goto(url);
  await tab.getByLabel('Your name').fill(name);
  await tab.keyboard.press('Enter');
  await tab.locator('#status.online').waitFor();
  return tab;
}

async function logIn(browser, url, name) {
  const tab = await browser.newPage();
  await tab.goto(url);
  await tab.getByLabel('Your name').fill(name);
  await tab.getByRole('button', { name: 'Log in with a cookie' }).click();
  return tab;
}

async function say(tab, text) {
  await tab.getByRole('textbox', { name: 'Message' }).fill(text);
  await tab.keyboard.press('Enter');
}

test('two tabs chat, and the backend joins in', async (t) => {
  const { server, url } = await startChat(t);
  const browser = await startBrowser(t);
  const errors = [];
  browser.on('weberror', (error) => errors.push(error.error()));
  const markup = '<img src=x onerror=alert(1)> & "ünïcode"';
  const texts = ['Anyone here?', markup, 'Hello from the backend'];

  const ann = await join(browser, url, 'Ann');
  await say(ann, texts[0]);
  await shows(ann, '#messages span', texts.slice(0, 1));

  const bob = await join(browser, url, '<i>Bob</i>');
  await shows(bob, '#messages span', texts.slice(0, 1));
  await say(bob, markup);
  await shows(ann, '#messages span', texts.slice(0, 2));
  await server.publish('chat:lobby', { text: texts[2] });

  for (const tab of [ann, bob]) {
    await shows(tab, '#messages span', texts);
    await shows(tab, '#messages b', ['Ann', '<i>Bob</i>', 'backend']);
    await shows(tab, '#members', ['<i>Bob</i>, Ann']);
    assert.equal(await tab.locator('img, i').count(), 0);
  }
  if (process.env.GYRE_SCREENSHOT) await ann.screenshot({ path: process.env.GYRE_SCREENSHOT });

  await bob.close();
  await shows(ann, '#members', ['Ann']);
  assert.deepEqual(errors, []);
});

test('a cookie logs in every tab through the connect proxy, until the logout', async (t) => {
  const { server, url } = await startChat(t);
  const browser = await startBrowser(t);
  const name = 'Ünï; <i>a=b</i>';
  const bob = await join(browser, url, 'Bob');

  const first = await logIn(browser, url, name);
  await shows(first, '#status', ['online']);
  const second = await browser.newPage();
  await second.goto(url);
  await shows(second, '#status', ['online']);
  await say(second, 'No token here');

  for (const tab of [bob, first, second]) await shows(tab, '#messages b', [name]);
  const tokensOf = async (user) =>
    Object.values((await server.result('connections', { user })).connections)
      .map(({ state }) => 'connection_token' in state);
  assert.deepEqual([await tokensOf(name), await tokensOf('Bob')], [[false, false], [true]]);
  assert.equal(await first.evaluate('document.cookie'), '', 'scripts can read the cookie');

  const [cookie] = await browser.cookies();
  await first.getByRole('button', { name: 'Log out' }).click();
  await first.getByLabel('Your name').waitFor();
  await server.result('disconnect', { user: name, disconnect: { code: 4000, reason: 'again' } });
  await shows(second, '#problem', ['Disconnected: not logged in.']);
  const replay = await server.open({ headers: { Cookie: `${cookie.name}=${cookie.value}` } });
  assert.equal(await replay.outcome('connect'), 4501);
});

test('who is online comes from signed events, and outlasts the backend', async (t) => {
  const { server, url, backend, startBackend } = await startChat(t);
  const ann = await join(await startBrowser(t), url, 'Ann');
  const [bob] = [await server.connect({ user: 'Bob' }), await server.connect({ user: 'Cy' })];
  await shows(ann, '#members', ['Ann, Bob, Cy']);

  const events = [{ type: 'user_online', user: 'Unsigned', version: Number.MAX_SAFE_INTEGER }];
  const post = { method: 'POST', body: JSON.stringify({ events }) };
  assert.equal((await fetch(`${url.replace('localhost', '127.0.0.1')}/gyre/events`, post)).status, 401);

  backend.signal('SIGKILL');
  await backend.exited();
  bob.destroy();
  await server.connect({ user: 'Dee' });
  const restarted = await startBackend();
  await shows(ann, '#members', ['Ann, Cy, Dee']);

  // Its API is closed by the time it says that they have left.
  await server.stop();
  assert.deepEqual((await (await fetch(`${restarted.url.replace('localhost', '127.0.0.1')}/online`)).json()).users, []);
  assert.ok(restarted.backend.stderr.split('\n').length < 5, restarted.backend.stderr);
});

test('the page says what a configuration without the connect proxy lacks', async (t) => {
  const { url } = await startChat(t, { proxied: false });

  const tab = await logIn(await startBrowser(t), url.replace('localhost', '127.0.0.1'), 'Ann');

  await tab.getByRole('alert').getByText('client.proxy').waitFor();
});

test('the example says what to do when it has no secret', async (t) => {
  const backend = new Process(backendCommand, { cwd: tempDir(t) });

  assert.equal(await backend.exited(), 1);
  assert.match(backend.stderr, /\.\/dev run.*GYRE_CLIENT_TOKEN_HMAC_SECRET_KEY/);
});
