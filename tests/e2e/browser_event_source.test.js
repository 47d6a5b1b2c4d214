// Streams that resume, as they are deployed: two nodes on Redis, behind the nginx of
// docs/transports.md, read by Chromium from a page of another origin, by curl and by Node.js.
import assert from 'node:assert/strict';
import https from 'node:https';
import path from 'node:path';
import { test } from 'node:test';
import YAML from 'yaml';
import { startBrowser } from '../support/js/browser.js';
import { startCurlLoop } from '../support/js/curl_loop.js';
import {
  Listener, Process, Relay, allSettledOrThrow, crash, defer, inProject, listenOnLoopback,
  makeCertificate, merge, onRedis, parseEvent, range, reservePort, snippet, startBackend, startServer,
  tempDir, token, until, untilClustered, withProxies,
} from '../support/js/index.js';
import { startNginx } from '../support/js/nginx.js';

const CHANNEL = 'answer:7';
const TOKEN = token({ channels: [CHANNEL] });
const STREAM = `/connection/uni_sse?channel=${CHANNEL}&from=start`;
const ENDLESS_DRAIN = { shutdown: { drain: '1h' } };
const pair = makeCertificate();

const piece = (n) => ({ text: ` wörd${n}` });
const pieces = (count) => range(1, count).map(piece);

/** Two nodes behind nginx, the `relay` that leads there at `url`, and a site that may use them. */
class Deployment {
  /** How many pieces of the answer have been published. */
  published = 0;

  /** `config` changes that of the nodes, and `changes` that of nginx. */
  static async start(t, browser, { config = {}, changes } = {}) {
    const site = https.createServer(pair, (_, response) => response.setHeader('Content-Type', 'text/html').end());
    const origin = `https://127.0.0.1:${await listenOnLoopback(t, site)}`;
    const documented = YAML.parse(snippet('event-source.md', 'yaml', { 'https://app.example.com': origin }));
    const whole = [documented, await onRedis(t), config].reduce(merge);
    const startNode = (port) => startServer(t, whole, { port });
    const nodes = await allSettledOrThrow([1, 2].map(async () => startNode(await reservePort(t))));
    await untilClustered(nodes);
    const nginx = await startNginx(t, nodes, pair, { changes });
    const relay = await Relay.start(t, { path: nginx.socket });
    const certificate = path.join(tempDir(t, { 'cert.pem': pair.cert }), 'cert.pem');
    const url = `https://${relay.address}`;
    return Object.assign(new Deployment(), { t, browser, origin, startNode, nodes, nginx, relay, certificate, url });
  }

  /** Publishes the next `count` pieces, a multiple of 10, through `node`. */
  async publish(count, node = this.nodes[0]) {
    for (const end = this.published + count; this.published < end; this.published += 10) {
      await node.publishAll(CHANNEL, range(this.published + 1, this.published + 10).map(piece));
    }
  }

  finish(node = this.nodes[0]) {
    return node.publish(CHANNEL, {}, { tags: { $event: 'done', $final: 'true' } });
  }

  /** Waits until there is just one client, and returns its node and then the other. */
  servingNodeFirst() {
    return until(async () => {
      const counts = await Promise.all(this.nodes.map(async (node) => (await node.nodeInfo()).num_clients ?? 0));
      return counts[0] + counts[1] === 1 && (counts[0] ? [...this.nodes] : [...this.nodes].reverse());
    }, 'one client');
  }

  /** Starts a node in the place of one that has ended. */
  async replace(node) {
    this.nodes[this.nodes.indexOf(node)] = await this.startNode(node.port);
  }

  async openTab() {
    const tab = await this.browser.newPage();
    defer(this.t, () => tab.close());
    await tab.goto(this.origin);
    return tab;
  }
}

// A reader has three functions. received() gives the payloads so far, reload() starts again with
// nothing, and ended() waits until the reader has stopped by itself at a 204.

async function readInChromium(deployment, { query = `&token=${TOKEN}`, options = {} } = {}) {
  const tab = await deployment.openTab();
  const statuses = [];
  tab.on('response', (response) => response.url().includes('uni_sse') && statuses.push(response.status()));
  const listen = () => tab.addScriptTag({
    content: `
      const received = [];
      let source, lastId;
      function listen(url) {
        source = new EventSource(url, ${JSON.stringify(options)});
        source.onmessage = (event) => {
          received.push(JSON.parse(event.data));
          lastId = event.lastEventId;
        };
        source.addEventListener('gap', (event) => received.push(event.data));
      }
      listen('${deployment.url}${STREAM}${query}');`,
  });
  await listen();
  const closed = () => until(() => tab.evaluate('source.readyState === EventSource.CLOSED'), 'CLOSED');
  return {
    tab,
    statuses,
    closed,
    received: async () => JSON.parse(await tab.evaluate('JSON.stringify(received)')),
    reload: () => tab.reload().then(listen),
    ended: () => closed().then(() => until(() => statuses.at(-1) === 204, 'the status 204')),
  };
}

/** A reader of the program that `start` runs, which prints each payload and exits with 0 at a 204. */
function readInProgram(start) {
  let program = start();
  return {
    received: () => program.stdout.split('\n').slice(0, -1).map((line) => JSON.parse(line)),
    reload: () => program.kill().then(() => (program = start())),
    ended: async () => assert.equal(await program.exited(), 0, program.stderr),
  };
}

const readInCurl = ({ t, url, certificate }) =>
  readInProgram(() => startCurlLoop(t, url, { TOKEN, CURL_CA_BUNDLE: certificate }, { pauses: true }));

function readInNode({ t, url, certificate }) {
  const code = `
    import { EventSource } from 'eventsource';
    const source = new EventSource('${url}${STREAM}&token=${TOKEN}');
    source.onmessage = (event) => console.log(event.data);
    source.addEventListener('gap', (event) => console.log(event.data));
    source.onerror = (event) => (process.exitCode = event.code === 204 ? 0 : 1);`;
  return readInProgram(() => {
    const options = { cwd: inProject('.'), env: { NODE_EXTRA_CA_CERTS: certificate } };
    const program = new Process([process.execPath, '--input-type=module', '--eval', code], options);
    program.kill = () => program.stop('SIGKILL');
    defer(t, program.kill);
    return program;
  });
}

/** Waits for all that has been published, which must have come once and in order. */
async function catchesUp({ published }, reader) {
  await until(async () => (await reader.received()).length >= published, `${published} pieces`);
  assert.deepEqual(await reader.received(), pieces(published));
}

async function readsToTheEnd(deployment, reader, node) {
  await deployment.finish(node);
  await reader.ended();
  assert.deepEqual(await reader.received(), pieces(deployment.published));
}

async function survivesFaults(deployment, read) {
  const { relay, nginx } = deployment;
  const reader = await read(deployment);
  await deployment.servingNodeFirst();
  await deployment.publish(1000);
  await catchesUp(deployment, reader);

  await Promise.all([deployment.publish(1000), reader.reload()]);
  await catchesUp(deployment, reader);

  // The node sends the first half of these into a network that has already gone.
  relay.silence();
  await deployment.publish(500);
  await until(() => relay.lost > 0);
  relay.cut();
  await deployment.publish(500);
  relay.restore();
  await catchesUp(deployment, reader);

  const [serving, other] = await deployment.servingNodeFirst();
  const publishing = deployment.publish(1000, other);
  await until(() => deployment.published > 3100);
  await Promise.all([crash(serving), publishing]);
  await catchesUp(deployment, reader);

  await deployment.publish(1000, other);
  await readsToTheEnd(deployment, reader, other);
  assert.equal(deployment.published, 5000);
  assert.ok(!nginx.logs().includes(TOKEN), nginx.logs());
}

async function survivesRollingRestart(deployment) {
  const reader = await readInChromium(deployment);
  for (let restarts = 0; restarts < 2; restarts++) {
    const [serving, other] = await deployment.servingNodeFirst();
    await Promise.all([serving.stop('SIGTERM'), deployment.publish(100, other)]);
    await catchesUp(deployment, reader);
    await deployment.replace(serving);
  }
  await readsToTheEnd(deployment, reader);
}

/** The statuses of four requests, so that each node is the first choice for some. */
async function statusesThroughNginx({ relay }) {
  const front = new Listener(relay.port, pair.cert);
  const statuses = [];
  while (statuses.length < 4) statuses.push((await front.request('GET', '/connection/init')).status);
  front.destroy();
  return statuses;
}

/** With ENDLESS_DRAIN, the node then drains until a second signal, because it has a client. */
async function beginDrain(node) {
  await node.connect();
  node.process.signal('SIGTERM');
  await node.logged(({ message }) => message === 'draining');
}

async function survivesDrainingNode(deployment) {
  const reader = await readInChromium(deployment);
  await deployment.publish(10);
  await catchesUp(deployment, reader);
  const [serving, other] = await deployment.servingNodeFirst();
  await beginDrain(other);

  await crash(serving);
  await deployment.publish(10, other);
  await until(() => reader.statuses.length > 1, 'a reconnect');
  await deployment.replace(serving);

  await readsToTheEnd(deployment, reader, other);
}

async function avoidsStoppingNodes(deployment) {
  for (const node of [...deployment.nodes]) {
    await beginDrain(node);
    assert.deepEqual(await statusesThroughNginx(deployment), [200, 200, 200, 200]);

    await node.stop('SIGTERM');
    assert.deepEqual(await statusesThroughNginx(deployment), [200, 200, 200, 200]);
    await deployment.replace(node);
  }
}

/** Kills both nodes under a reader, and starts one again once `meanwhile` has returned. */
async function interrupt(deployment, reader, meanwhile) {
  await deployment.publish(100);
  await catchesUp(deployment, reader);
  await Promise.all(deployment.nodes.map(crash));
  await meanwhile();
  await deployment.replace(deployment.nodes[0]);
  await deployment.publish(100);
}

async function survivesOutage(deployment) {
  const { nginx } = deployment;
  const reader = await readInChromium(deployment, { options: { withCredentials: true } });
  await interrupt(deployment, reader, () => until(() => reader.statuses.length > 1, 'a reconnect'));

  await readsToTheEnd(deployment, reader);
  assert.match(nginx.logs(), /GET \/connection\/uni_sse 200 .* 502, 502/);
  assert.ok(!nginx.logs().includes(TOKEN), nginx.logs());
}

async function needsHelpAfter502(deployment) {
  const reader = await readInChromium(deployment);
  await interrupt(deployment, reader, reader.closed);

  await reader.tab.evaluate("listen(source.url.replace('from=start', `from=${lastId}`))");

  await readsToTheEnd(deployment, reader);
  assert.ok(deployment.nginx.logs().includes(TOKEN), 'the default error log has the URL');
}

async function logsInByCookie(t) {
  // The other scenarios must not get this cookie.
  const browser = await startBrowser(t, { ignoreHTTPSErrors: true });
  const backend = await startBackend(t);
  backend.on('connect', ({ headers }) => (headers.cookie === 'session=ann'
    ? { result: { user: 'ann', channels: [CHANNEL] } }
    : { disconnect: { code: 4501, reason: 'not logged in' } }));
  const config = withProxies(backend, { connect: { http_headers: ['Cookie'] } });
  const deployment = await Deployment.start(t, browser, { config });
  await browser.addCookies([{ name: 'session', value: 'ann', url: deployment.url, sameSite: 'Strict' }]);

  const stranger = await readInChromium(deployment, { query: '' });
  await stranger.closed();
  assert.equal(await until(() => stranger.statuses[0], 'the refusal'), 403);

  const reader = await readInChromium(deployment, { query: '', options: { withCredentials: true } });
  await deployment.publish(10);
  await catchesUp(deployment, reader);
  deployment.relay.cut();
  await deployment.publish(10);
  deployment.relay.restore();
  await readsToTheEnd(deployment, reader);
  const cookies = backend.calls.map(({ headers }) => headers.cookie);
  assert.deepEqual(cookies.slice(0, 3), [undefined, 'session=ann', 'session=ann']);
}

async function fetchesWithHeaders(deployment) {
  const tab = await deployment.openTab();
  const get = (headers) => tab.evaluate(async ([url, headers]) => {
    const response = await fetch(url, { headers });
    return { status: response.status, body: await response.text() };
  }, [deployment.url + STREAM, headers]);
  const eventsOf = ({ body }) => body.split('\n\n').map(parseEvent).filter(({ data }) => data);
  const payloadsOf = (events) => events.filter(({ type }) => type === 'message').map(({ data }) => JSON.parse(data));
  const Authorization = `Bearer ${TOKEN}`;
  await deployment.publish(10);
  await deployment.finish();

  const events = eventsOf(await get({ Authorization }));
  assert.deepEqual(payloadsOf(events), pieces(10));
  const rest = eventsOf(await get({ Authorization, 'Last-Event-ID': events[4].id }));
  assert.deepEqual(payloadsOf(rest), pieces(10).slice(4));
  assert.equal((await get({ Authorization, 'Last-Event-ID': events.at(-1).id })).status, 204);

  const refusal = await get({ Authorization: `Bearer ${token()}` });
  assert.equal(refusal.status, 403);
  assert.match(refusal.body, /permission denied/);
  assert.equal((await get({ Authorization: 'Bearer damaged' })).status, 401);
  await until(() => deployment.nginx.logs().includes('OPTIONS /connection/uni_sse 20'), 'a preflight');
}

// An EventSource waits 3 s before each reconnect, so the scenarios overlap.
test('two nodes on Redis behind nginx', { concurrency: 4 }, async (suite) => {
  const browser = await startBrowser(suite, { ignoreHTTPSErrors: true });
  const scenario = (name, run, options) =>
    suite.test(name, async (t) => run(await Deployment.start(t, browser, options)));
  const readers = { Chromium: readInChromium, curl: readInCurl, 'the eventsource package': readInNode };

  await Promise.all([
    ...Object.entries(readers).map(([name, read]) =>
      scenario(`${name} gets 5,000 pieces once through a reload, a drop and a node's death`,
        (deployment) => survivesFaults(deployment, read))),
    scenario('an EventSource goes on through a rolling restart', survivesRollingRestart,
      { config: { shutdown: { drain: '200ms' } } }),
    scenario('an EventSource goes on after it has met a node that drains', survivesDrainingNode,
      { config: ENDLESS_DRAIN }),
    scenario('an EventSource goes on after all nodes were down, and its token is not logged', survivesOutage),
    scenario('without those lines of nginx, the page must resume and the token is logged', needsHelpAfter502,
      { changes: { 'error_page 502 504 = @retry;': '', 'error.log crit;': 'error.log;' } }),
    suite.test('a page logs in by cookie, also at a reconnect', logsInByCookie),
    scenario('nginx passes over a node that drains or is down, and uses it again at once', avoidsStoppingNodes,
      { config: { ...ENDLESS_DRAIN, init: { enabled: true } } }),
    scenario('fetch sends the token and the id as headers, and can read a refusal', fetchesWithHeaders),
  ]);
});
