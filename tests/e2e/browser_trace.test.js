// The admin page's Trace view in Chromium.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { shows, startBrowser } from '../support/js/browser.js';
import {
  ADMIN, PASSWORD, onRedis, openChannels, startNodes, untilMetrics,
} from '../support/js/index.js';

test("the page traces a user on another node, shows text as text, and says what it left out", async (t) => {
  const channel = openChannels({}, { shut: { allow_subscribe_for_client: false } });
  const config = { ...(await onRedis(t)), admin: ADMIN, channel, prometheus: { enabled: true } };
  const [a, b] = await startNodes(t, ...['a', 'b'].map((name) => ({ ...config, node: { name } })));
  const tab = await (await startBrowser(t, { viewport: { width: 1200, height: 800 } })).newPage();
  const faults = [];
  tab.on('pageerror', (error) => faults.push(error.message));
  await tab.goto(`${a.url}/`);
  await tab.getByLabel('Password').fill(PASSWORD);
  await tab.keyboard.press('Enter');
  await tab.getByRole('link', { name: 'Trace', exact: true }).click();
  await tab.getByLabel('User ID').fill('ann');
  await tab.keyboard.press('Enter');
  await shows(tab, '.event > .badge', ['start', 'start']);

  const ann = await b.connect({ channels: ['news'] });
  await ann.refusal('subscribe', { channel: 'shut:<b>x</b>' });
  await a.publish('news', '<img src=x>');
  await shows(tab, '.event > .badge', ['delivery', 'refusal', 'subscribe', 'connect', 'start', 'start']);
  await shows(tab, '.event pre', ['"<img src=x>"']);
  await tab.getByRole('link', { name: 'shut:<b>x</b>' }).waitFor();
  await tab.getByText('allow_subscribe_for_client').first().waitFor();

  // A broadcast does not wait for Redis after each publish, so it is a flood on a busy machine too.
  await a.result('broadcast', { channels: Array(900).fill('news'), data: 1 });
  await tab.getByText(/delivery events of b not shown/).first().waitFor();
  await tab.getByText(/This is a sample: .* not shown so far/).waitFor();

  await tab.getByRole('link', { name: 'Users', exact: true }).click();
  await untilMetrics(b, (metrics) => metrics.sum('gyre_traces'), 0);
  assert.deepEqual(faults, []);
});
