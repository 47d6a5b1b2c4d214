// The official SDK's shared-poll subscription in Chromium.
import assert from 'node:assert/strict';
import http from 'node:http';
import { test } from 'node:test';
import { startBrowser } from '../support/js/browser.js';
import { DEADLINE_MS, POLL, listenOnLoopback, readProjectFile, token } from '../support/js/index.js';
import { createPollApp, runPollScenario, startPollScenario } from '../support/js/sdk_shared_poll.js';

test('the SDK follows a shared poll in Chromium', async (t) => {
  const site = http.createServer((request, response) => response.setHeader('Content-Type', 'text/html').end());
  const origin = `http://127.0.0.1:${await listenOnLoopback(t, site)}`;
  const stage = await startPollScenario(t, { client: { allowed_origins: [origin] } });
  const tab = await (await startBrowser(t)).newPage();
  const errors = [];
  tab.on('pageerror', (error) => errors.push(error));
  await tab.exposeFunction('sign', stage.sign);
  await tab.goto(origin);

  const options = JSON.stringify({ token: token(), timeout: DEADLINE_MS });
  await tab.addScriptTag({ content: readProjectFile('node_modules/centrifuge/dist/centrifuge.js') });
  await tab.addScriptTag({
    content: `const app = (${createPollApp})(new Centrifuge('${stage.server.websocketUrl}', ${options}), '${POLL}', sign);`,
  });
  await runPollScenario(stage, (method, ...args) => tab.evaluate(`app.${method}(...${JSON.stringify(args)})`));
  assert.deepEqual(errors, []);
});
