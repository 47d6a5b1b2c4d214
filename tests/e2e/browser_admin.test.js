// The admin page in Chromium.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import YAML from 'yaml';
import {
  DESKTOP, follow, listening, open, openTab, press, sees, signIn, visit,
} from '../support/js/admin_page.js';
import { shows } from '../support/js/browser.js';
import {
  ADMIN, API_KEY, Admin, HISTORY, JOIN_LEAVE, NO_PINGS, Relay, developmentYaml,
  makeCertificate, onRedis, openChannels, range, startBackend, startNodes, startServer, until, verbatim,
} from '../support/js/index.js';
import { startNginx } from '../support/js/nginx.js';

const channel = openChannels({}, { room: { presence: true, ...JOIN_LEAVE, ...HISTORY } });

const chart = (title) => `.chart[aria-label="${title}"]`;

/** Presses Tab until the focus is on something with this text. */
async function tabTo(tab, text) {
  for (let left = 30; left > 0; left--) {
    await tab.keyboard.press('Tab');
    const label = 'document.activeElement.ariaLabel ?? document.activeElement.textContent';
    if ((await tab.evaluate(label)) === text) return;
  }
  assert.fail(`the keyboard does not reach ${text}`);
}

test("a newcomer sees a message arrive, by keyboard alone, on ./dev run's configuration", async (t) => {
  const noChat = (await startBackend(t)).on('gyre/events', verbatim(503));
  const yaml = developmentYaml().replaceAll('http://127.0.0.1:3000', noChat.url);
  const config = YAML.parse(yaml);
  config.http_api.key = API_KEY;
  const server = await startServer(t, config);
  const tab = await visit(t, `${server.url}/`);
  await tab.locator('#password:focus').waitFor();
  await tab.keyboard.type(`${config.admin.password}\n`);
  await sees(tab, 'Nobody is connected yet');
  await tabTo(tab, 'Send a first message');
  await tab.keyboard.press('Enter');
  await listening(tab);
  await tabTo(tab, 'Publish');
  const [publish] = await Promise.all([tab.waitForRequest(/api$/), tab.keyboard.press('Enter')]);
  assert.ok(publish.headers()['x-requested-with']); // Away from loopback, it is refused without.
  await shows(tab, '.tail pre', ['{"text": "Hello from Gyre"}']);

  await tabTo(tab, 'Subscribers');
  await sees(tab, 'No subscribers');
  await tab.keyboard.press('ArrowRight');
  await sees(tab, 'Presence is off');
  await tab.keyboard.press('End');
  await sees(tab, 'History is off');

  const data = tab.getByLabel('Data, as JSON');
  await data.fill('1, "channel": "other"');
  await data.press('Control+Enter');
  await sees(tab, 'Not JSON');
  await data.fill('[12345678901234567890]');
  await data.press('Control+Enter');
  await shows(tab, '.tail pre', ['[12345678901234567890]', '{"text": "Hello from Gyre"}']);

  await press(tab, 'Pause');
  await until(async () => {
    await server.publish('hello', 1);
    await press(tab, 'Resume');
    if (await tab.getByText('passed while paused').count()) return true;
    await press(tab, 'Pause');
  });
  await until(async () => {
    await server.publishAll('hello', range(1, 300));
    return tab.getByText(/This is a sample: [1-9]/).count();
  });
  assert.equal(await tab.locator('.tail li').count(), 200);

  await tab.getByLabel('Channel name').fill('nowhere:a');
  await tab.keyboard.press('Enter');
  await shows(tab, '.tail .state', ['Unavailable']);
  await press(tab, 'Publish');
  await sees(tab, 'Not published. The server has no such namespace');
  noChat.on('gyre/events', {}); // Or the server would keep trying for a while as it stops.
  assert.deepEqual(tab.faults, []);
});

test("hostile names and payloads stay text, and within a phone's width", async (t) => {
  const markup = '<img src=x onerror=alert(1)>"\'</pre>&amp;#?/../%00';
  const [name, user] = [`room:${markup}\u202e\n${'w'.repeat(150)}`, `${markup}\0`];
  const [shownName, shownUser] = [
    `room:${markup}\\u{202e}\\u{a}${'w'.repeat(150)}`,
    `${markup}\\u{0}`,
  ];
  const server = await startServer(t, { admin: ADMIN, channel, node: { name: markup } });
  const client = await server.connect({
    user,
    claims: { info: markup, channels: [name, '__proto__'] },
  });
  const phone = { viewport: { width: 340, height: 700 }, hasTouch: true, isMobile: true };
  const tab = await visit(t, `${server.url}/`, phone);
  const dialog = tab.getByRole('dialog');
  async function check(selector, texts) {
    await shows(tab, selector, texts);
    assert.equal(await tab.locator('main img').count(), 0);
    const overflowing = (all) => all.filter((e) => e.getBoundingClientRect().right > 340).length;
    assert.equal(await tab.locator('.top, .card, table, pre, button').evaluateAll(overflowing), 0);
  }

  await signIn(tab);
  await check('.nodes .name', [markup]);
  await follow(tab, 'Channels');
  await check('td .name', ['__proto__', shownName]);
  await tab.getByLabel('Search channels').fill('#?/../%');
  await check('td .name', [shownName]);
  await tab.locator('td a').click();
  await listening(tab);
  await check('.inspector .name', [shownUser, markup]);

  await server.publish(name, markup, { tags: { [markup]: markup } });
  await press(tab, 'Publish');
  await client.until(() => client.pushes.filter((push) => push.pub).length === 2);
  await server.publish(name, 'w'.repeat(20_000));
  await check('.tail .badge', [`${markup}=${markup}`]);
  await press(tab, 'Show more');
  await sees(tab, 'only the start of 19.5 KiB');
  await press(tab, 'Presence', 'tab');
  await check('.inspector pre', [JSON.stringify(markup)]);
  await press(tab, 'History', 'tab');
  await check('.inspector li:last-child pre', [JSON.stringify(markup)]);

  await press(tab, 'Subscribers', 'tab');
  await tab.locator('.inspector td a').click();
  await check('.chips .name', ['__proto__', shownName]);
  await press(tab, 'Disconnect');
  await check('dialog .name', [shownUser]);
  await tab.keyboard.press('Escape');
  await press(tab, 'Block');
  await check('dialog .name', [shownUser]);
  await dialog.getByLabel('Until').fill('2100-12-30T20:00');
  await press(dialog, 'Block');
  await check('.access .state', ['Blocked until Dec 30, 2100, 20:00']);

  await open(tab, 'console', { channel: 'room:binary' });
  await listening(tab);
  await server.result('publish', { channel: 'room:binary', b64data: '/wA8' });
  await press(tab, 'History', 'tab');
  await check('pre', ['ff 00 3c', 'ff 00 3c']);
  assert.deepEqual(tab.faults, []);
});

test('charts each node of a cluster, pages through history, and disconnects', async (t) => {
  const shared = { ...(await onRedis(t)), channel };
  const [here, there] = await startNodes(
    t,
    { ...shared, admin: ADMIN, node: { name: 'east' } },
    { ...shared, node: { name: 'west' } },
  );
  const older = await there.connect({ channels: ['room:a'] });
  await here.connect({ user: 'bob' });
  const others = [await here.connect(), await there.connect()];
  const tab = await visit(t, `${here.url}/`);
  await signIn(tab);
  await shows(tab, `${chart('Connections')} .total`, ['4']);
  await tabTo(tab, 'Connections over time');
  await tab.keyboard.press('Home');
  await shows(tab, '.cursor:not([hidden]) .tip div', ['east2', 'west2']);

  await there.publishAll('room:a', range(1, 30));
  await until(async () => {
    await there.publish('room:b', 1);
    const totals = await tab.locator('.total').allTextContents();
    return /^4,(?!0\/)[\d.]+\/s,[\d.]+\/s,0 B,[\d.]+ [MG]iB,[\d.]+%$/.test(totals.join());
  }, 'a figure on every chart');

  await open(tab, 'console', { channel: 'room:a' });
  await press(tab, 'History', 'tab');
  await shows(tab, '.inspector pre', range(6, 30).reverse().map(String));
  await press(tab, 'Older');
  await shows(tab, '.inspector pre', ['5', '4', '3', '2', '1']);
  await shows(tab, ':focus', ['Older']);

  await open(tab, 'users', { user: 'ann' });
  await tab.getByRole('row', { name: 'room:a' }).getByRole('button').click();
  await tab.getByLabel('Tell the client to reconnect').check();
  await press(tab.getByRole('dialog'), 'Disconnect');
  assert.equal(await older.closed(), 3011);
  await shows(tab, '.footnote', ['2 connections']);
  await press(tab, 'Disconnect all');
  await press(tab.getByRole('dialog'), 'Disconnect');
  for (const client of others) assert.equal(await client.closed(), 3503);
  await sees(tab, 'Not connected');

  await follow(tab, 'Overview');
  await there.stop();
  await shows(tab, '.nodes .badge', ['Gone']);
  await shows(tab, `${chart('Connections')} .total`, ['1']);
  assert.deepEqual(tab.faults, []);
});

test('blocks and unblocks a user on every node, and shows the block', async (t) => {
  const shared = await onRedis(t);
  const [here, there] = await startNodes(t, { ...shared, admin: ADMIN }, shared);
  const ann = await there.connect();
  const tab = await visit(t, `${here.url}/`, { ...DESKTOP, timezoneId: 'Asia/Tokyo' });
  const admin = await Admin.signIn(here);
  const dialog = tab.getByRole('dialog');
  const showsAccess = (text) => shows(tab, '.access .state', [text]);
  await signIn(tab);
  await open(tab, 'users', { user: 'ann' });
  await showsAccess('Not blocked');

  // A time that has passed, or is half typed, must not become a block without an end.
  await press(tab, 'Block');
  await dialog.getByLabel('Until').pressSequentially('12');
  await press(dialog, 'Block');
  await dialog.locator('input:invalid:focus').waitFor();
  await dialog.getByLabel('Until').fill('2001-01-01T09:00');
  await press(dialog, 'Block');
  await dialog.locator('input:invalid:focus').waitFor();
  assert.deepEqual(await admin.view('block', { user: 'ann' }), { blocked: false });

  await dialog.getByLabel('Until').fill('2100-01-01T09:00');
  await press(dialog, 'Block');
  assert.equal(await ann.closed(), 3503);
  await showsAccess('Blocked until Jan 1, 2100, 09:00');
  await sees(tab, 'Not connected');
  const expire_at = Date.UTC(2100, 0) / 1000;
  assert.deepEqual(await admin.view('block', { user: 'ann' }), { blocked: true, expire_at });

  await press(tab, 'Unblock');
  await press(dialog, 'Unblock');
  await showsAccess('Not blocked');
  await shows(tab, ':focus', ['Block']);
  const again = await there.connect();
  await press(tab, 'Block');
  await press(dialog, 'Block');
  assert.equal(await again.closed(), 3503);
  await showsAccess('Blocked until unblocked');
  assert.deepEqual(await admin.view('block', { user: 'ann' }), { blocked: true });

  await there.result('block_user', { user: 'bob', expire_at: 2 ** 53 });
  await open(tab, 'users', { user: 'bob' });
  await shows(tab, '[aria-label=Connections] h2', ['bob']);
  await showsAccess('Blocked until unblocked');
  assert.deepEqual(tab.faults, []);
});

test('leads from a user and from a channel to their traces', async (t) => {
  const server = await startServer(t, { admin: ADMIN, channel });
  const tab = await visit(t, `${server.url}/`);
  await signIn(tab);
  await sees(tab, 'Nobody is connected yet');

  for (const [view, subject, label] of [['users', 'user', 'User ID'], ['console', 'channel', 'Channel name']]) {
    await open(tab, view, { [subject]: 'a&b #c' });
    await follow(tab, `Trace this ${subject}`);
    await sees(tab, 'This node is recording');
    assert.equal(await tab.getByLabel(label).inputValue(), 'a&b #c');
  }
  assert.deepEqual(tab.faults, []);
});

test('says why a pattern cannot be used as a channel', async (t) => {
  const patterns = openChannels({}, { doc: { allow_wildcards: true } });
  const server = await startServer(t, { admin: ADMIN, channel: patterns });
  const tab = await visit(t, `${server.url}/`);
  await signIn(tab);
  await open(tab, 'console', { channel: 'doc:*' });
  await shows(tab, '.tail .state', ['Unavailable']);
  await sees(tab, 'No subscribers');
  await press(tab, 'Publish');
  await sees(tab, /Not published.*a name that ends in \* is a pattern/);
  assert.deepEqual(tab.faults, []);
});

test('pages through a large presence', async (t) => {
  const quiet = openChannels({}, { room: { presence: true } });
  const server = await startServer(t, { admin: ADMIN, channel: quiet });
  await server.connectMany(103, { channels: ['room:a'] });
  const tab = await visit(t, `${server.url}/`);
  await signIn(tab);
  const showsPage = (size) => shows(tab, '.footnote span', [`${size} of 103 connections of 103 users`]);
  const users = () => tab.locator('.inspector td a').allTextContents();

  await open(tab, 'console', { channel: 'room:a' });
  await press(tab, 'Presence', 'tab');
  await showsPage(100);
  const first = await users();
  await press(tab, 'Next');
  await showsPage(3);
  assert.equal(new Set([...first, ...(await users())]).size, 103);
  await shows(tab, '.footnote [aria-disabled=true]', ['Next']);
  await press(tab, 'Previous');
  await showsPage(100);
  assert.deepEqual(tab.faults, []);
});

test("charts what waits for a client that does not read, and the process's memory", async (t) => {
  const client = { queue_max_size: 64 << 20, ...NO_PINGS };
  const server = await startServer(t, { admin: ADMIN, channel, client });
  const { socket } = await server.connect({ channels: ['news'] });
  const queuedBytes = async () => (await server.nodeInfo()).metrics.items.gyre_queued_bytes;
  socket.pause();
  await until(async () => {
    await server.publishAll('news', Array(10).fill('x'.repeat(100_000)));
    return (await queuedBytes()) > 1 << 20;
  }, 'a backlog');
  const tab = await visit(t, `${server.url}/`);
  await signIn(tab);

  const charted = (title, bytes) =>
    until(async () => {
      const text = await tab.locator(`${chart(title)} .total`).textContent();
      const ratio = (Number(text.replace(' MiB', '')) * 2 ** 20) / (await bytes());
      return Math.abs(ratio - 1) < 0.1;
    }, title);
  await charted('Queue depth', queuedBytes);
  await charted('Memory', () => server.process.memoryBytes());
  socket.resume();
  await shows(tab, `${chart('Queue depth')} .total`, ['0 B']);
});

test('outlasts its server, asks again when the token is no good, and keeps the theme', async (t) => {
  const target = { host: '127.0.0.1' };
  const relay = await Relay.start(t, target);
  async function serve(admin) {
    const server = await startServer(t, { admin: { ...admin, handler_prefix: '/ops' } });
    target.port = server.port;
    return server;
  }
  let server = await serve(ADMIN);
  const tab = await visit(t, `http://127.0.0.1:${relay.port}/ops`);
  await signIn(tab);
  await follow(tab, 'Console');
  await listening(tab);

  const background = () => tab.evaluate('getComputedStyle(document.body).backgroundColor');
  const light = await background();
  await press(tab, 'Switch between light and dark');
  await tab.reload();
  await listening(tab);
  assert.notEqual(await background(), light);

  const first = server;
  await first.stop();
  await sees(tab, 'The server cannot be reached. Trying again');
  await shows(tab, '.tail li', ['The tail was interrupted, and may have missed events']);
  server = await serve(ADMIN);
  await listening(tab);
  await tab.locator('.banner').waitFor({ state: 'hidden' });

  await tab.getByLabel('Data, as JSON').fill('"a draft"');
  await server.stop();
  await serve({ ...ADMIN, secret: 'another' });
  await sees(tab, 'Your session has ended');
  await signIn(tab);
  assert.equal(await tab.getByLabel('Data, as JSON').inputValue(), '"a draft"');

  await press(tab, 'Sign out');
  await tab.reload();
  for (let i = 0; i < 5; i++) {
    await Promise.all([tab.waitForResponse(/auth$/), signIn(tab, 'wrong')]);
    await tab.locator('button:not([aria-disabled])').waitFor();
    await sees(tab, 'That is not the password');
  }
  await signIn(tab);
  await sees(tab, /Too many wrong attempts. Try again in \d+ s/);
  assert.deepEqual(tab.faults, []);
});

test('works behind nginx, as docs/admin.md configures it', async (t) => {
  const server = await startServer(t, { admin: ADMIN });
  const { socket } = await startNginx(t, server, makeCertificate(), { page: 'admin.md' });
  const relay = await Relay.start(t, { path: socket });
  const url = `https://127.0.0.1:${relay.port}/gyre/`;
  const tab = await visit(t, url, { ...DESKTOP, ignoreHTTPSErrors: true });
  const frames = [];
  tab.on('websocket', (socket) => socket.on('framereceived', ({ payload }) => frames.push(payload)));
  await signIn(tab);
  await follow(tab, 'Console');
  await listening(tab);
  await press(tab, 'Publish');
  await shows(tab, '.tail pre', ['{"text": "Hello from Gyre"}']);
  assert.deepEqual(
    (await tab.context().cookies()).map(({ path }) => path),
    ['/gyre/admin'],
  );
  await until(() => frames.join().includes('Hello from Gyre'), 'the tail to use a WebSocket');

  // A proxy that does not pass WebSockets carries the tail as a plain response.
  const changes = { 'proxy_set_header Upgrade $http_upgrade;': '' };
  const plain = await startNginx(t, server, makeCertificate(), { page: 'admin.md', changes });
  const plainRelay = await Relay.start(t, { path: plain.socket });
  const other = await openTab(tab.context(), `https://127.0.0.1:${plainRelay.port}/gyre/#/console`);
  await signIn(other);
  await listening(other);
  await server.publish('hello', 1);
  await shows(other, '.tail pre', ['1']);
  assert.deepEqual([...tab.faults, ...other.faults], []);
});
