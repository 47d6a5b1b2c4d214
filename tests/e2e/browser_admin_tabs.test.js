// The admin page in daily use, in several tabs of one browser. To save time, the tests share the
// server and two tabs, and each has its own channels and users.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  control, listening, open, openTab, press, sees, signIn, visit,
} from '../support/js/admin_page.js';
import { shows } from '../support/js/browser.js';
import { ADMIN, HISTORY, NO_PINGS, openChannels, range, startServer } from '../support/js/index.js';

const LONG = 'long '.repeat(100);
/** Long enough for the server to answer the first click before the second. */
const SLOWLY = { delay: 100 };

test('the admin page in two tabs', async (t) => {
  const channel = openChannels({}, { room: { presence: true, ...HISTORY } });
  const server = await startServer(t, { admin: ADMIN, channel, client: NO_PINGS });
  const one = await visit(t, `${server.url}/`);
  await signIn(one);
  await sees(one, 'Nobody is connected yet');
  const two = await openTab(one.context(), `${server.url}/`);
  const inBoth = (action) => Promise.all([one, two].map(action));

  async function openConsole(tab, name, panel = 'History') {
    await open(tab, 'console', { channel: name });
    await shows(tab, '.publish .name', [name]);
    await listening(tab);
    await press(tab, panel, 'tab');
  }

  await t.test('a double click or a held key publishes once', async () => {
    await inBoth((tab) => openConsole(tab, 'room:once'));
    const data = one.getByLabel('Data, as JSON');
    const idle = () => one.locator('.publish button:not([aria-disabled])').waitFor();
    await data.fill('1');
    await control(one, 'Publish').dblclick(SLOWLY);
    await idle();

    await data.fill('2');
    await one.keyboard.down('Control');
    for (let i = 0; i < 3; i++) await one.keyboard.down('Enter').then(idle);
    await one.keyboard.up('Enter');
    await one.keyboard.up('Control');

    await press(one, 'Publish'); // To publish the same again on purpose still works.
    await idle();
    await server.publish('room:once', 3);
    await inBoth((tab) => shows(tab, '.tail pre', ['3', '2', '2', '1']));

    await control(two, 'Pause').dblclick();
    await shows(two, '.tail .state', ['Paused']);
  });

  await t.test('a dialog acts once, however often its button is pressed', async () => {
    await inBoth((tab) => open(tab, 'users', { user: 'eve' }));
    const calls = [];
    await one.route('**/api', (route) =>
      route.request().postData().includes('block_user') ? calls.push(route) : route.continue(),
    );
    await control(one, 'Block').dblclick();
    const confirm = control(one.getByRole('dialog'), 'Block');
    for (let i = 0; i < 3; i++) await confirm.press('Enter');
    await one.unroute('**/api'); // This lets the held calls go on.
    await inBoth((tab) => shows(tab, '.access .state', ['Blocked until unblocked']));
    assert.equal(calls.length, 1);
  });

  await t.test('all subscriptions, tags, subscribers and connections can be seen', async () => {
    const names = range(10, 29).map((n) => `c${n}`);
    const client = await server.connect({ user: 'sam', channels: names });
    await server.connectMany(103, { user: 'bot', channels: ['crowd'] });
    await open(one, 'users', { user: 'sam' });
    await press(one, 'Show all 20');
    await shows(one, '.chips a', names);
    await client.subscribe('c30');

    async function pagesThrough(all) {
      const ids = () => two.locator('td code').allTextContents();
      await shows(two, '.footnote span', [`100 of ${all}`]);
      const first = await ids();
      await press(two, 'Next');
      await shows(two, '.footnote span', [`3 of ${all}`]);
      assert.equal(new Set([...first, ...(await ids())]).size, 103);
    }
    await openConsole(two, 'crowd', 'Subscribers');
    await pagesThrough('103 subscribers');
    await server.publish('crowd', 1, { tags: Object.fromEntries(names.map((name) => [name, 'x'])) });
    await press(two, 'Show all 20');
    await shows(two, '.tail .badge', names.map((name) => `${name}=x`));
    await open(two, 'users', { user: 'bot' });
    await pagesThrough('103 connections');

    await shows(one, '.chips a', [...names, 'c30']);
    await shows(one, ':focus', ['Show less']);
  });

  await t.test('a refresh keeps what is expanded, focused and selected', async () => {
    await server.publish('room:read', LONG);
    await server.connect({ user: 'zoe', claims: { info: LONG }, channels: ['room:read'] });
    await openConsole(one, 'room:read', 'History');
    await openConsole(two, 'room:read', 'Presence');
    await inBoth(async (tab) => {
      await press(tab, 'Show more');
      await tab.evaluate("getSelection().selectAllChildren(document.querySelector('.inspector pre'))");
    });
    async function isUndisturbed(tab) {
      await shows(tab, ':focus', ['Show less']);
      assert.equal(await tab.evaluate('String(getSelection())'), JSON.stringify(LONG));
    }

    await server.publish('room:read', 2);
    await server.connect({ user: 'abe', channels: ['room:read'] });
    await shows(one, '.inspector pre', ['2', JSON.stringify(LONG)]);
    await shows(two, '.inspector td a', ['abe', 'zoe']);
    await inBoth(isUndisturbed);

    // Neither a page of newer publications nor a failed refresh takes it away.
    await server.publishAll('room:read', range(3, 30));
    await two.route('**/presence?*', (route) => route.abort());
    await sees(one, 'Top offset 30');
    await sees(two, 'This is not up to date');
    await inBoth(isUndisturbed);
    await two.unroute('**/presence?*');
    await press(one, 'Newer');
    await shows(one, '.inspector pre', range(6, 30).reverse().map(String));
  });

  await t.test("a reload keeps each tab's channel, draft and panel", async () => {
    const states = new Map([[one, ['room:x', '"x"', 'History']], [two, ['room:y', '"y"', 'Presence']]]);
    for (const [tab, [name, draft, panel]] of states) {
      await openConsole(tab, name, panel);
      await tab.getByLabel('Data, as JSON').fill(draft);
      await press(tab, 'Console', 'link');
    }
    for (const [tab, [name, draft, panel]] of states) {
      await tab.reload();
      await shows(tab, '.publish .name, [aria-selected=true]', [name, panel]);
      assert.equal(await tab.getByLabel('Data, as JSON').inputValue(), draft);
    }
  });

  await t.test('an older page that has aged out leads back to what is kept', async () => {
    await server.publishAll('room:old', range(1, 30));
    await inBoth((tab) => openConsole(tab, 'room:old'));
    await one.locator('.inspector li').last().scrollIntoViewIfNeeded();
    await press(one, 'Older');
    await shows(one, '.inspector pre', ['5', '4', '3', '2', '1']);
    assert.equal(await one.getByRole('tabpanel').evaluate((panel) => panel.scrollTop), 0);
    await server.publishAll('room:old', range(31, 109));
    await press(two, 'Publish');
    await sees(one, 'This page has aged out');
    await press(one, 'Newer');
    await inBoth((tab) => sees(tab.locator('.inspector'), /^offset 110$/));
  });

  await t.test('a taller data box lengthens the page, and a long list does not', async () => {
    await server.publishAll('room:tall', range(1, 25));
    await inBoth((tab) => openConsole(tab, 'room:tall').then(() => sees(tab, 'Top offset 25')));
    await one.getByLabel('Data, as JSON').evaluate((box) => (box.style.height = '900px'));
    assert.ok((await one.locator('.inspector').boundingBox()).height >= 280);
    assert.equal(await two.evaluate('document.documentElement.scrollHeight'), 800);
  });

  await t.test('a pasted name loses its padding, and a search ignores letter case', async () => {
    await server.connect({ user: 'pat', channels: ['room:Lobby', 'room:padded '] });
    async function enter(tab, label, text) {
      await tab.getByLabel(label).fill(text);
      await tab.keyboard.press('Enter');
    }
    await inBoth((tab) => openConsole(tab, 'room:start'));
    await enter(one, 'Channel name', 'room:Lobby ');
    await enter(two, 'Channel name', '\u00a0room:Lobby\u200b');
    await inBoth((tab) => shows(tab, '.publish .name', ['room:Lobby']).then(() => listening(tab)));
    await one.locator('input:focus').waitFor();
    await enter(one, 'Data, as JSON', '"here"');
    await press(one, 'Publish');
    await sees(two.locator('.tail'), '"here"');

    await open(one, 'users');
    await enter(one, 'User ID', ' pat\t');
    await shows(one, '.footnote', ['1 connection']);
    await open(one, 'trace');
    await one.getByLabel('User ID').fill('pat ');
    await enter(one, 'Channel name', ' room:Lobby');
    await one.waitForURL(/trace\?user=pat&channel=room%3ALobby$/);

    await open(two, 'channels');
    await enter(two, 'Search channels', ' lOBBY ');
    await shows(two, 'td a', ['room:Lobby']);

    // A name that really ends in a space shows it, and keeps it.
    await enter(two, 'Search channels', 'padded');
    await press(two, 'room:padded\\u{20}', 'link');
    await press(two, 'Open');
    await listening(two);
    await server.publish('room:padded ', 1);
    await shows(two, '.tail pre', ['1']);
  });

  await t.test('a frozen server is shown as not answering, and the tail outlasts it', async () => {
    await openConsole(one, 'room:frozen');
    await open(two, 'overview');
    server.process.freeze();
    try {
      await inBoth((tab) => shows(tab, '.top .state[data-tone=bad]', ['No answer']));
      await shows(one, '.tail .state[data-tone=bad]', ['No answer']);
    } finally {
      server.process.signal('SIGCONT');
    }
    await inBoth((tab) => shows(tab, '.top .state[data-tone=good]', ['1 node']));
    await listening(one);
    await server.publish('room:frozen', 1);
    await shows(one, '.tail pre', ['1']);
  });

  await t.test('more tabs can listen than a browser has connections to a server', async () => {
    await open(one, 'trace', { channel: 'room:tab1' });
    await openConsole(two, 'room:tab1');
    const tabs = [two];
    for (const n of range(2, 7)) {
      tabs.push(await openTab(one.context(), `${server.url}/#/console?channel=room:tab${n}`));
      await listening(tabs.at(-1));
    }
    await press(tabs.at(-1), 'Publish');
    await shows(tabs.at(-1), '.tail pre', ['{"text": "Hello from Gyre"}']);
    for (const [i, tab] of tabs.slice(0, -1).entries()) {
      await server.publish(`room:tab${i + 1}`, i);
      await shows(tab, '.tail pre', [String(i)]);
    }
    await sees(one.locator('.event'), 'room:tab1');
  });

  assert.deepEqual([...one.faults, ...two.faults], []);
});
