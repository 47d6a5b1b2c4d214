// The stream example in Chromium, on the configuration that ./dev run writes.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import YAML from 'yaml';
import { shows, startBrowser } from '../support/js/browser.js';
import {
  API_KEY, EventStream, Process, Relay, SECRET, defer, developmentYaml, inProject, range,
  readProjectFile, reservePort, signToken, startServer, tempDir, unixTime, until,
} from '../support/js/index.js';

const FILLER = range(1, 6).map((n) => ` This is sentence ${n} of 6, and a reload loses nothing.`).join('');
// Its answer takes longer than any test.
const LONG_QUESTION = range(1, 2000).join(' ');

/** Starts Gyre and the example's backend, and opens the page. `namespace` changes that of answers. */
async function startExample(t, browser, namespace) {
  const port = await reservePort(t);
  const config = YAML.parse(developmentYaml().replaceAll(':3001', `:${port}`));
  config.http_api.key = API_KEY;
  config.client.token.hmac_secret_key = SECRET;
  // Events go to the chat's backend, which is not running.
  config.events.enabled = false;
  Object.assign(config.channel.namespaces.find(({ name }) => name === 'answer'), namespace);
  const server = await startServer(t, config);

  // The relay's faults apply to the page's stream, and not to the backend's calls.
  const relay = await Relay.start(t, server.port, { only: /uni_sse/ });
  config.http_server.port = relay.port;
  const backend = new Process([process.execPath, inProject('examples/stream/server.js')], {
    cwd: tempDir(t, { 'config.yaml': YAML.stringify(config) }),
    env: { PORT: String(port) },
  });
  defer(t, () => backend.stop('SIGTERM'));
  const [url] = await backend.until(() => backend.stdout.match(/http:\S+/), 'its address');

  async function openTab() {
    const tab = await browser.newPage();
    defer(t, () => tab.close());
    await tab.goto(url);
    return tab;
  }
  return { server, relay, backend, openTab, tab: await openTab() };
}

async function ask(tab, question) {
  await tab.getByLabel('Question').fill(question);
  await tab.keyboard.press('Enter');
}

const answerIn = (tab) => tab.locator('#answer').textContent();

/** Waits until the answer to LONG_QUESTION is well over `length`, checks it, and returns its length. */
async function growsPast(tab, length) {
  await until(async () => (await answerIn(tab)).length > length + 20, 'more of the answer');
  const text = await answerIn(tab);
  assert.equal(text, `You asked: ${LONG_QUESTION}`.slice(0, text.length));
  return text.length;
}

/** The query of the URL that the page reads. */
async function queryOf(tab) {
  const url = await until(() => tab.evaluate('sessionStorage.answerUrl'), "the answer's URL");
  return Object.fromEntries(new URL(url).searchParams);
}

test('the page and the backend have under 100 lines, as the README says', () => {
  const files = ['server.js', 'public/index.html', 'public/page.js'];
  const text = files.map((name) => readProjectFile(`examples/stream/${name}`)).join('');
  assert.ok(text.match(/\n/g).length < 100);
});

test('the stream example', { concurrency: 3 }, async (suite) => {
  const browser = await startBrowser(suite);
  const errors = [];
  browser.on('weberror', (error) => errors.push(error.error()));
  const scenario = (name, run, namespace) =>
    suite.test(name, async (t) => run(await startExample(t, browser, namespace)));

  await Promise.all([
    scenario('shows an answer as text, and again after its end', async ({ tab }) => {
      const question = '<img src=x onerror=alert(1)> &amp; "ünï€😀" a+b=100% #data: x';
      await ask(tab, question);

      for (const step of [() => {}, () => tab.reload()]) {
        await step();
        await shows(tab, '#status', ['Done.']);
        assert.equal(await answerIn(tab), `You asked: ${question}${FILLER}`);
        assert.equal(await tab.locator('img').count(), 0);
      }
    }),

    scenario('goes on after a reload and after a drop', async ({ tab, relay }) => {
      await ask(tab, LONG_QUESTION);
      const beforeReload = await growsPast(tab, 0);

      await tab.reload();
      await growsPast(tab, beforeReload);

      relay.cut();
      await shows(tab, '#status', ['Reconnecting…']);
      const beforeDrop = (await answerIn(tab)).length;
      relay.restore();
      await growsPast(tab, beforeDrop);
      await shows(tab, '#status', ['Answering…']);
    }),

    scenario('replaces an answer with the next, and says that one failed', async ({ tab, server }) => {
      await ask(tab, LONG_QUESTION);
      await growsPast(tab, 0);
      const { channel } = await queryOf(tab);

      await ask(tab, 'please fail now');

      await shows(tab, '#status', ['The answer failed before its end.']);
      await server.untilSubscribers(channel, 0);
      assert.equal(await answerIn(tab), 'You asked: please');
    }),

    scenario('marks what history no longer holds', async ({ tab }) => {
      await ask(tab, 'one two three four fail');
      await shows(tab, '#status', ['The answer failed before its end.']);

      await tab.reload();

      await shows(tab, '#answer', [' [words are missing here]  three four']);
    }, { history_size: 3 }),

    scenario("keeps a visitor from another's answer", async ({ tab, server, openTab }) => {
      const other = await openTab();
      await Promise.all([ask(tab, 'mine'), ask(other, 'theirs')]);
      const [own, { channel }] = await Promise.all([queryOf(tab), queryOf(other)]);
      const statusOf = async (query) => (await EventStream.open(server, query)).status;

      assert.equal(await statusOf(own), 200);
      assert.equal(await statusOf({ ...own, channel }), 403);
      assert.equal(await statusOf({ channel, token: signToken({ sub: 'a user of the chat' }) }), 403);
      assert.equal(await statusOf({ channel }), 401);
    }),

    scenario('says when the token has expired, and when the backend is down', async ({ tab, backend }) => {
      await ask(tab, 'anything');
      const { channel, token } = await queryOf(tab);
      const expired = signToken({ channels: [channel], exp: unixTime(-1) });
      await tab.evaluate(`sessionStorage.answerUrl = sessionStorage.answerUrl.replace('${token}', '${expired}')`);

      await tab.reload();
      await shows(tab, '#status', ['The answer cannot be read.']);

      await backend.stop('SIGTERM');
      await ask(tab, 'anything');
      await shows(tab, '#status', ['The question could not be sent.']);
    }),
  ]);
  assert.deepEqual(errors, []);
});
