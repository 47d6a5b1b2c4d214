// Follows docs/tutorial.md in Chromium. Only the ports differ, and the packages are not downloaded.
import assert from 'node:assert/strict';
import { symlinkSync } from 'node:fs';
import { test } from 'node:test';
import { shows, startBrowser } from '../support/js/browser.js';
import { GYRE, Process, defer, readProjectFile, reservePort, snippets } from '../support/js/index.js';
import { nodeProject } from '../support/js/recipes.js';

test('the tutorial leads from genconfig to a browser that receives and recovers', async (t) => {
  const [gyrePort, appPort] = [await reservePort(t), await reservePort(t)];
  const ports = { 8000: gyrePort, 3000: appPort };
  const blocks = (language) =>
    snippets('tutorial.md', language).map((code) => code.replace(/\b[38]000\b/g, (port) => ports[port]));
  const [startGyre, startApp, publish] = blocks('sh');

  const cwd = nodeProject(t, { 'app.mjs': blocks('js')[0], 'index.html': blocks('html')[0] });
  symlinkSync(GYRE, `${cwd}/gyre`);
  const env = { PATH: `${cwd}:${process.env.PATH}`, GYRE_HTTP_SERVER_PORT: gyrePort, no_proxy: '*' };

  /** The script's last command takes the shell's place, so that a signal reaches it. */
  function terminal(script) {
    const shell = new Process(['sh', '-ec', script.replace(/.*\n$/, 'exec $&')], { cwd, env });
    defer(t, () => shell.stop('SIGKILL'));
    return shell;
  }
  const publishText = (text) => terminal(publish.replace('Hello, browser', text)).finished();

  const gyre = terminal(startGyre);
  await gyre.until(() => gyre.stderr.includes('"listening"'), 'Gyre to listen');

  const [install, packages] = startApp.match(/^npm install (.*)\n/);
  const { devDependencies } = JSON.parse(readProjectFile('package.json'));
  const imported = [...blocks('js')[0].matchAll(/(?:from '|node_modules\/)(\w+)['/]/g)].map(([, name]) => name);
  assert.deepEqual(packages.split(' ').sort(), imported.sort());
  assert.ok(imported.every((name) => name in devDependencies));
  const app = terminal(startApp.replace(install, ''));
  const [address] = await app.until(() => app.stdout.match(/http\S+(?=\n)/), 'the backend to listen');

  const tab = await (await startBrowser(t)).newPage();
  await tab.goto(address);
  await shows(tab, '#status', ['Up to date']);
  assert.equal(JSON.parse((await terminal(publish).finished()).stdout).result.offset, 1);
  await shows(tab, '#news li', ['Hello, browser']);

  await tab.getByLabel('Online').uncheck();
  await shows(tab, '#status', ['Not connected']);
  await publishText('<b>two</b>');
  await publishText('three');
  await shows(tab, '#news li', ['Hello, browser']);
  await tab.getByLabel('Online').check();
  await shows(tab, '#news li', ['Hello, browser', '<b>two</b>', 'three']);
  await shows(tab, '#status', ['Up to date']);

  assert.equal(await gyre.stop('SIGINT'), 0);
  terminal(startGyre.match(/.*\n$/)[0]);
  await shows(tab, '#status', ['Some news may be missing']);
});
