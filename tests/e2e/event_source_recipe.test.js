// Runs the backend of "A streamed answer" in docs/recipes.md against the curl loop of
// docs/event-source.md. Both run as they stand, but for the address.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import YAML from 'yaml';
import { startCurlLoop } from '../support/js/curl_loop.js';
import { merge, snippet, startBackend, startServer, token } from '../support/js/index.js';
import { loadBackend } from '../support/js/recipes.js';

const CONFIG = YAML.parse(snippet('event-source.md', 'yaml'));
const CHANNEL = 'answer:7';
const TOKEN = token({ channels: [CHANNEL] });
const TEXTS = ['one', ' 100%s \\n "$HOME" `ü€😀` *', '\n\nid: 204', ' four'];

const linesOf = (texts) => texts.map((text) => `${JSON.stringify({ text })}\n`).join('');

/** Runs the backend's code to its end, with the API of `server`. */
async function runBackend(t, server, pieces = TEXTS) {
  const { streamAnswer } = await loadBackend(t, server, 'A streamed answer');
  await streamAnswer(CHANNEL, pieces);
}

const runLoop = (t, { url }, env = { TOKEN }) => startCurlLoop(t, url, env).finished();

test('the loop prints an answer as it comes, and once more after its end', async (t) => {
  const server = await startServer(t, CONFIG);
  const live = runLoop(t, server);
  await server.untilSubscribers(CHANNEL, 1);

  await runBackend(t, server);

  const expected = { status: 0, stdout: linesOf(TEXTS), stderr: '' };
  assert.deepEqual(await live, expected);
  assert.deepEqual(await runLoop(t, server), expected);
});

test('the backend repeats a publish whose reply is lost, and it is published once', async (t) => {
  const server = await startServer(t, CONFIG);
  const proxy = await startBackend(t);
  proxy.otherwise(({ path, text, response }) => {
    const losesReply = proxy.calls.length % 3 === 1;
    server.post(path, text).then(({ body }) => (losesReply ? response.destroy() : response.end(body)));
  });

  await runBackend(t, proxy);

  assert.ok(proxy.calls.length > TEXTS.length + 1);
  assert.deepEqual(await runLoop(t, server), { status: 0, stdout: linesOf(TEXTS), stderr: '' });
});

test('the loop takes only whole events, at whichever byte a response is cut', async (t) => {
  const server = await startServer(t, CONFIG);
  await runBackend(t, server);
  const proxy = await startBackend(t);
  // Each response has one byte more after its connect event than the one before.
  proxy.otherwise(({ path, headers, response }) => {
    server.request('GET', path, { headers }).then(({ status, body }) => {
      const bytes = Buffer.from(body);
      response.writeHead(status).end(bytes.subarray(0, bytes.indexOf('\n\n') + proxy.calls.length));
    });
  });

  assert.deepEqual(await runLoop(t, proxy), { status: 0, stdout: linesOf(TEXTS), stderr: '' });
  assert.ok(proxy.calls.length > 50);
});

test("the loop reports the model's failure", async (t) => {
  const server = await startServer(t, CONFIG);
  function* failingModel() {
    yield 'one';
    throw new Error('no tokens left');
  }

  await assert.rejects(runBackend(t, server, failingModel()), /no tokens left/);

  assert.deepEqual(await runLoop(t, server), { status: 1, stdout: linesOf(['one']), stderr: 'failed: {}\n' });
});

test('the loop reports a gap, and prints what history holds', async (t) => {
  const namespaces = [{ ...CONFIG.channel.namespaces[0], history_size: TEXTS.length }];
  const server = await startServer(t, merge(CONFIG, { channel: { namespaces } }));
  await runBackend(t, server);

  const { status, stdout, stderr } = await runLoop(t, server);

  assert.deepEqual([status, stdout], [1, linesOf(TEXTS.slice(1))]);
  assert.match(stderr, /^gap: .*"answer:7".*\n$/);
});

test('the loop stops when it is refused', async (t) => {
  const server = await startServer(t, CONFIG);
  for (const [code, TOKEN] of [[401, 'damaged'], [403, token({ channels: ['answer:8'] })]]) {
    const expected = { status: 1, stdout: '', stderr: `refused with status ${code}\n` };
    assert.deepEqual(await runLoop(t, server, { TOKEN }), expected);
  }
});
