// The official SDK's map subscriptions in Chromium, over each two-way transport.
import assert from 'node:assert/strict';
import http from 'node:http';
import { test } from 'node:test';
import { startBrowser } from '../support/js/browser.js';
import { listenOnLoopback, readProjectFile } from '../support/js/index.js';
import { createMapApp, runMapScenarios, sdkArguments, startMapServer } from '../support/js/sdk_maps.js';

const SDK_FILES = { json: 'centrifuge.js', protobuf: 'centrifuge.protobuf.js' };
const TRANSPORTS = [['websocket', 'json'], ['websocket', 'protobuf'], ['sse', 'json'], ['http_stream', 'protobuf']];

test('the SDK in Chromium', { concurrency: true }, async (all) => {
  const browser = await startBrowser(all);
  const errors = [];
  browser.on('weberror', (error) => errors.push(error.error()));
  const site = http.createServer((request, response) => response.setHeader('Content-Type', 'text/html').end());
  const origin = `http://127.0.0.1:${await listenOnLoopback(all, site)}`;

  await Promise.all(TRANSPORTS.map(([transport, format]) => all.test(`${transport} in ${format}`, { concurrency: 1 }, async (t) => {
    const server = await startMapServer(t, [origin]);
    const tab = await browser.newPage();
    await tab.goto(origin);
    await tab.addScriptTag({ content: readProjectFile(`node_modules/centrifuge/dist/${SDK_FILES[format]}`) });
    const args = JSON.stringify([format === 'protobuf', ...sdkArguments(server, transport)]);
    await tab.addScriptTag({ content: `const app = (${createMapApp})(Centrifuge, ...${args});` });
    await runMapScenarios(t, server, (method, ...rest) => tab.evaluate(`app.${method}(...${JSON.stringify(rest)})`));
  })));
  assert.deepEqual(errors, []);
});
