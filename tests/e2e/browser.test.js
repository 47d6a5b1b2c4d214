// The chat example in Chromium, on the configuration that ./dev run writes.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import YAML from 'yaml';
import { shows, startBrowser } from '../support/js/browser.js';
import { EVENTS_SECRET } from '../support/js/events.js';
import {
  API_KEY, Process, Relay, SECRET, defer, developmentYaml, inProject, range, reservePort,
  startServer, tempDir, until,
} from '../support/js/index.js';

const backendCommand = [process.execPath, inProject('examples/chat/server.js')];
const PHONE = { width: 320, height: 560 };

/** Starts Gyre and the example's backend. The backend and the pages reach Gyre through `relay`. */
async function startChat(t) {
  const config = YAML.parse(developmentYaml());
  config.http_api.key = API_KEY;
  config.client.token.hmac_secret_key = SECRET;
  config.client.allowed_origins = config.client.allowed_origins.map((o) => o.replace('3000', '*'));
  // Each must be told the other's port, so Gyre calls the backend through a relay too.
  const backendAddress = { host: '127.0.0.1', port: await reservePort(t) };
  config.events.endpoint = config.events.endpoint.replace('3000', (await Relay.start(t, backendAddress)).port);
  config.events.secret = EVENTS_SECRET;
  config.events.grace = '100ms';
  const server = await startServer(t, config);
  const relay = await Relay.start(t, server.port);

  config.http_server.port = relay.port;
  const cwd = tempDir(t, { 'config.yaml': YAML.stringify(config) });
  async function startBackend() {
    const backend = new Process(backendCommand, { cwd, env: { PORT: '0' } });
    // Gyre goes first, so that it has someone to tell of the users who leave with it.
    defer(t, () => server.dispose().finally(() => backend.signal('SIGTERM')));
    const [url] = await backend.until(() => backend.stdout.match(/http:\S+/), 'its address');
    backendAddress.port = new URL(url).port;
    return { backend, url: url.replace('localhost', '127.0.0.1') };
  }
  return { server, relay, startBackend, ...(await startBackend()) };
}

async function logIn(tab, name) {
  await tab.getByLabel('Your name').fill(name);
  await tab.keyboard.press('Enter');
  await tab.locator('#status.online').waitFor();
}

async function say(tab, ...texts) {
  for (const text of texts) {
    await tab.keyboard.insertText(text);
    await tab.keyboard.press('Enter');
  }
}

const logOut = (tab) => tab.getByRole('button', { name: 'Log out' }).click();
const isLoggedOut = (tab) => tab.getByLabel('Your name').waitFor();
const lastMessages = (count) => `#messages li:nth-last-child(-n+${count}) span`;

// Starting Chromium and its tabs takes most of the time, so the steps share them.
test('the chat example, in two tabs', async (t) => {
  const { server, relay, url, backend, startBackend } = await startChat(t);
  const browser = await startBrowser(t);
  const errors = [];
  browser.on('weberror', (error) => errors.push(error.error()));
  const tabs = [await browser.newPage(), await browser.newPage()];
  const [ann, bob] = tabs;
  const BOB = '<i>Bøb</i>; a=b';
  let annsToken;
  ann.on('websocket', (socket) => socket.once('framesent', ({ payload }) => {
    annsToken = JSON.parse(payload.split('\n')[0]).connect.token;
  }));
  await Promise.all(tabs.map((tab) => tab.goto(url)));

  await t.test('users and the backend write, and their text stays text', async () => {
    const texts = ['Anyone here?', '<img src=x onerror=alert(1)> & "ünïcode"', 'Hello from the backend'];
    await logIn(ann, 'Ann');
    await say(ann, texts[0]);
    await logIn(bob, BOB);
    await shows(bob, '#messages span', texts.slice(0, 1));
    await say(bob, texts[1]);
    await shows(ann, '#messages span', texts.slice(0, 2));
    await server.publish('chat:lobby', { text: texts[2] });

    for (const tab of tabs) {
      await shows(tab, '#messages span', texts);
      await shows(tab, '#members', [`${BOB}, Ann`]);
      assert.equal(await tab.locator('img, i').count(), 0);
    }
  });

  await t.test('each tab says who it is, and keeps its user and the conversation at a reload', async () => {
    await Promise.all(tabs.map((tab) => tab.reload()));
    await shows(ann, '#account span', ['You are Ann']);
    await shows(bob, '#account span', [`You are ${BOB}`]);
    await say(ann, 'Still me');
    for (const tab of tabs) await shows(tab, '#messages b', ['Ann', BOB, 'backend', 'Ann']);
  });

  await t.test('messages wait for Gyre, also across a reload, and arrive once and in order', async () => {
    const texts = ['Its reply is lost', 'First while down', 'Second while down'];
    const published = async () => (await server.result('history', { channel: 'chat:lobby' })).offset;
    const before = await published();
    relay.silence();
    await say(ann, texts[0]);
    await until(async () => (await published()) > before, 'the first message to reach Gyre');
    relay.cut();
    await shows(ann, '#status', ['connecting']);
    await say(ann, ...texts.slice(1));
    await shows(ann, '#outbox span', texts);
    await ann.reload();
    await shows(ann, '#outbox span', texts);

    relay.restore();
    for (const tab of tabs) {
      await shows(tab, lastMessages(4), ['Still me', ...texts]);
      await shows(tab, '#outbox span', []);
    }
  });

  await t.test('a new message moves only a reader who is at the end', async () => {
    for (const n of range(1, 19)) await server.publish('chat:lobby', { text: `Line ${n}` });
    const isInView = (tab, text) => tab.getByText(text, { exact: true }).evaluate((span) => {
      const [inner, outer] = [span, span.closest('#log')].map((e) => e.getBoundingClientRect());
      return inner.top >= outer.top && inner.bottom <= outer.bottom;
    });
    await ann.getByText('Line 19').waitFor();
    const reading = ann.getByText('Line 5');
    await reading.scrollIntoViewIfNeeded();
    const { y } = await reading.boundingBox();

    await say(bob, 'News');
    for (const tab of tabs) await shows(tab, lastMessages(1), ['News']);
    assert.ok(Math.abs((await reading.boundingBox()).y - y) < 1, 'the text has moved');
    assert.deepEqual([await isInView(ann, 'News'), await isInView(bob, 'News')], [false, true]);

    const unread = ann.getByRole('button', { name: 'New messages' });
    await unread.click();
    await unread.waitFor({ state: 'hidden' });
    assert.ok(await isInView(ann, 'News'));
  });

  await t.test('a phone shows the whole online list', async () => {
    const names = ['Christopher', 'Dee', 'Evangeline', 'W'.repeat(32)];
    const clients = await Promise.all(names.map((user) => server.connect({ user })));
    await bob.setViewportSize(PHONE);
    await shows(bob, '#members', [[BOB, 'Ann', ...names].join(', ')]);
    const overflowing = await bob.locator('html, header, #members, form').evaluateAll((all) =>
      all.filter((e) => e.scrollWidth > e.clientWidth || e.scrollHeight > e.clientHeight).map((e) => e.outerHTML));
    assert.deepEqual(overflowing, []);
    for (const client of clients) client.destroy();
  });

  await t.test("logging out ends that user's tabs and tokens, and nobody else's", async () => {
    await logOut(bob);
    await isLoggedOut(bob);
    await shows(ann, '#members', ['Ann']);
    await shows(ann, '#status', ['online']);

    await logIn(bob, 'Ann');
    await logOut(bob);
    for (const tab of tabs) await isLoggedOut(tab);
    assert.equal(await (await server.open()).outcome('connect', { token: annsToken }), 3500);
    assert.equal((await fetch(`${url}/token?name=Ann`, { method: 'POST' })).status, 401);
  });

  await t.test('logging out ends the other tab also while Gyre is down', async () => {
    await Promise.all(tabs.map((tab) => logIn(tab, 'Ann')));
    relay.cut();
    await ann.getByRole('alert').getByText('Cannot reach').waitFor();
    await logOut(bob);
    await isLoggedOut(bob);
    relay.restore();
    await isLoggedOut(ann);
  });

  await t.test('who is online comes from signed events, and outlasts the backend', async () => {
    await logIn(ann, 'Ann');
    const [leaver] = [await server.connect({ user: 'Bob' }), await server.connect({ user: 'Cy' })];
    await shows(ann, '#members', ['Ann, Bob, Cy']);

    const events = [{ type: 'user_online', user: 'Unsigned', version: Number.MAX_SAFE_INTEGER }];
    const post = { method: 'POST', body: JSON.stringify({ events }) };
    assert.equal((await fetch(`${url}/gyre/events`, post)).status, 401);

    backend.signal('SIGKILL');
    await backend.exited();
    leaver.destroy();
    await server.connect({ user: 'Dee' });
    const restarted = await startBackend();
    await shows(ann, '#members', ['Ann, Cy, Dee']);

    // Its API is closed by the time it says that they have left.
    await server.stop();
    assert.deepEqual((await (await fetch(`${restarted.url}/online`)).json()).users, []);
    assert.ok(restarted.backend.stderr.split('\n').length < 5, restarted.backend.stderr);
  });

  assert.deepEqual(errors, []);
});

test('the example says what to do when it has no secret', async (t) => {
  const backend = new Process(backendCommand, { cwd: tempDir(t) });

  assert.equal(await backend.exited(), 1);
  assert.match(backend.stderr, /\.\/dev run.*GYRE_CLIENT_TOKEN_HMAC_SECRET_KEY/);
});
