// A map on the admin page, in Chromium.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { control, listening, open, press, sees, signIn, visit } from '../support/js/admin_page.js';
import { shows } from '../support/js/browser.js';
import { ADMIN, SECRET, range, startBackend, startServer } from '../support/js/index.js';

const MARKUP = '<img src=x onerror=alert(1)> & "é"';
const keyOf = (n) => `key ${String(n).padStart(2, '0')}`;

test('the console and the trace of a map', async (suite) => {
  const namespaces = [
    { name: 'board', subscription_type: 'map', map: { mode: 'persistent', max_keys: 30 } },
    { name: 'poll', subscription_type: 'shared_poll' },
  ];
  const proxy = { shared_poll_refresh: { endpoint: (await startBackend(suite)).url } };
  const server = await startServer(suite, {
    admin: ADMIN, shared_poll: { hmac_secret_key: SECRET }, channel: { namespaces, proxy },
  });
  const put = (channel, key, data, tags) => server.result('map_publish', { channel, key, data, tags });
  const tab = await visit(suite, `${server.url}/`);
  await signIn(tab);
  await sees(tab, 'Overview');
  async function openMap(channel) {
    await open(tab, 'console', { channel });
    await sees(tab, `Publish to ${channel}`);
    await press(tab, 'Entries', 'tab');
    await listening(tab);
  }

  await suite.test('lists the entries in pages, with their number, and keeps up', async () => {
    for (const n of range(1, 30)) await put('board:full', keyOf(n), { n });
    await openMap('board:full');
    await shows(tab, '.inspector .map-key', range(1, 25).map(keyOf));
    await shows(tab, '.inspector .footnote span', ['25 of 30 keys, top offset 30']);

    await press(tab, 'Next');
    await shows(tab, '.inspector pre', range(26, 30).map((n) => `{"n":${n}}`));
    await server.result('map_remove', { channel: 'board:full', key: keyOf(27) });
    await shows(tab, '.inspector .map-key', [26, 28, 29, 30].map(keyOf));
    await press(tab, 'Previous');
    await shows(tab, '.inspector .footnote span', ['25 of 29 keys, top offset 31']);

    await put('board:full', keyOf(27), 0);
    await tab.getByLabel('Key', { exact: true }).fill('one too many');
    await press(tab, 'Publish');
    await sees(tab, /^Not published\. .*max_keys/);
  });

  await suite.test('writes and removes a key, and shows what users wrote as text', async () => {
    await openMap('board:new');
    await sees(tab, 'The map is empty');

    await tab.getByLabel('Key', { exact: true }).fill(MARKUP);
    await tab.getByLabel('Data, as JSON').fill('[12345678901234567890]');
    await press(tab, 'Publish');
    await sees(tab, /^Published at .*, offset 1$/);
    await put('board:new', 'a\u202eb', MARKUP, { [MARKUP]: 'x' });
    await shows(tab, '.inspector .map-key', [MARKUP, 'a\\u{202e}b']);
    await shows(tab, '.inspector pre', ['[12345678901234567890]', JSON.stringify(MARKUP)]);

    await press(tab, 'Remove key');
    await sees(tab, /^Removed at .*, offset 3$/);
    await shows(tab, '.inspector .footnote span', ['1 key, top offset 3']);
    await shows(tab, '.tail .map-key', [MARKUP, 'a\\u{202e}b', MARKUP]);
    await shows(tab, '.tail li:first-child :is(.badge, pre)', ['removed']);
    assert.equal(await tab.locator('main img').count(), 0);

    await press(tab, 'Remove key');
    await sees(tab, 'Not removed. The map has no such key.');
  });

  await suite.test('a stream has its history in that tab, and no key', async () => {
    await open(tab, 'console', { channel: 'news' });
    await sees(tab, 'History is off');
    await press(tab, 'Publish');
    await sees(tab, /^Published at/);
    assert.equal(await control(tab, 'Remove key').count(), 0);
  });

  await suite.test('a shared poll says why it has no tail, and offers neither publishing nor history', async () => {
    await open(tab, 'console', { channel: 'poll:a' });
    await sees(tab, 'This is a shared poll.');
    await shows(tab, '.inspector [role=tab]', ['Subscribers', 'Presence']);
    await sees(tab, 'No subscribers'); // History was the chosen tab until now.
    assert.equal(await tab.locator('.publish').count(), 0);
  });

  await suite.test('a trace names the key of each change', async () => {
    await open(tab, 'trace', { channel: 'board:traced' });
    await sees(tab, 'This node is recording');

    await put('board:traced', MARKUP, 1);
    await server.result('map_remove', { channel: 'board:traced', key: MARKUP });

    await shows(tab, '.event .facts :is(.map-key, .badge)', [MARKUP, 'removed', MARKUP]);
  });
  assert.deepEqual(tab.faults, []);
});
