// The official SDK's shared-poll subscription in Node, and the manual's example of it.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import YAML from 'yaml';
import {
  DEADLINE_MS, FORMATS, POLL, POLL_SECRET, snippet, snippets, startPollBackend, startServer, token, until,
} from '../support/js/index.js';
import { newSdk } from '../support/js/sdk.js';
import { createPollApp, runPollScenario, startPollScenario } from '../support/js/sdk_shared_poll.js';

function sdkFor(server, format) {
  const client = newSdk(server.websocketUrl, format, { token: token(), timeout: DEADLINE_MS });
  server.own({ destroy: () => client.disconnect() });
  return client;
}

test('the SDK follows changes, deltas, removals, a reconnect and a new epoch', { concurrency: true }, (all) =>
  Promise.all(FORMATS.map((format) => all.test(format, async (t) => {
    const stage = await startPollScenario(t);
    const app = createPollApp(sdkFor(stage.server, format), POLL, stage.sign);
    await runPollScenario(stage, (method, ...args) => app[method](...args));
  }))));

test('the manual\'s configuration, signing and page work together', async (t) => {
  const section = 'maps.md#Shared poll';
  const [request, answer] = snippet(section, 'text').trim().split('\n').map((line) => JSON.parse(line));
  const backend = (await startPollBackend(t)).on('poll', answer);
  const yaml = snippet(section, 'yaml', { 'http://127.0.0.1:3000': backend.url, '/poll\n': `/poll\n      timeout: ${DEADLINE_MS}ms\n` });
  process.env.POLL_SECRET = POLL_SECRET;
  const server = await startServer(t, YAML.parse(yaml), { env: { POLL_SECRET } });

  const [signing, page] = snippets(section, 'js');
  const { signKeys } = await import(`data:text/javascript,${encodeURIComponent(signing)}`);
  const shown = new Map();
  const client = sdkFor(server, 'json');
  const askYourBackend = async (keys) => signKeys('ann', 'votes:all', keys);
  new Function('client', 'askYourBackend', 'show', page)(client, askYourBackend, (key, data) => shown.set(key, data));
  client.connect();

  await until(() => shown.size === 2);
  assert.deepEqual(Object.fromEntries(shown), { post1: { votes: 7 }, post2: null });
  assert.deepEqual(backend.calls[0].body, request);

  const other = await server.connect();
  await other.subscribe('votes:all', { type: 4 });
  const { signature } = signKeys('ann', 'votes:all', ['post1\0secret']);
  const track = [{ signature, items: [{ key: 'post1' }, { key: 'secret' }] }];
  const { error } = await other.call('sub_refresh', { channel: 'votes:all', type: 1, track });
  assert.equal(error?.code, 103, 'a signature for one key must not fit its two halves');
});
