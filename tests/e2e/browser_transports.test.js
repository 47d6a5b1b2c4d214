// The transports in Chromium, from a page of another origin: in the clear, over TLS, behind nginx.
import assert from 'node:assert/strict';
import http from 'node:http';
import { test } from 'node:test';
import { shows, startBrowser } from '../support/js/browser.js';
import {
  ALL_TRANSPORTS, DEADLINE_MS, EMULATED, RECOVERY, Relay, defer, listenOnLoopback, makeCertificate,
  openChannels, range, readProjectFile, signToken, snippet, startServer, tlsOptions, until,
} from '../support/js/index.js';
import { startNginx } from '../support/js/nginx.js';

const TWO_WAY = [['websocket', 'json'], ['websocket', 'protobuf'], ...EMULATED];
const SDK_FILES = { json: 'centrifuge.js', protobuf: 'centrifuge.protobuf.js' };
const pair = makeCertificate();

/** Each starts what a browser is to reach, and says where it is. */
const FRONTS = {
  'in the clear': async (t, config) => {
    const server = await startServer(t, config);
    return { server, scheme: 'http', target: server.port };
  },
  'over TLS': async (t, config) => {
    const http_server = { tls: tlsOptions(pair), tls_external: true, internal_port: 0 };
    const server = await startServer(t, { ...config, http_server });
    return { server: await server.internal(), scheme: 'https', target: server.port };
  },
  'behind nginx': async (t, config) => {
    const server = await startServer(t, config);
    const { socket } = await startNginx(t, server, pair);
    return { server, scheme: 'https', target: { path: socket } };
  },
};

/** A server behind `front`, the `relay` that leads there at `url`, and a site that may use it. */
async function deploy(t, browser, front, config) {
  const files = { '/token': signToken({ sub: 'ann' }) };
  const site = http.createServer((request, response) => {
    response.setHeader('Content-Type', 'text/html; charset=utf-8').end(files[request.url]);
  });
  const origin = `http://127.0.0.1:${await listenOnLoopback(t, site)}`;

  const { server, scheme, target } = await FRONTS[front](t, {
    ...ALL_TRANSPORTS,
    channel: openChannels(RECOVERY),
    client: { allowed_origins: [origin] },
    ...config,
  });
  const relay = await Relay.start(t, target);

  async function openTab(html, address = origin) {
    files['/'] = html;
    const tab = await browser.newPage();
    defer(t, () => tab.close());
    await tab.goto(address);
    return tab;
  }
  return { server, relay, openTab, url: `${scheme}://127.0.0.1:${relay.port}` };
}

/**
 * A tab in which `script` makes the SDK's `client` from `token`. It subscribes to "news", and
 * next(name) gives the context of its next event of that name.
 */
async function sdkTab({ openTab }, format, script) {
  const tab = await openTab('');
  const sdk = readProjectFile(`node_modules/centrifuge/dist/${SDK_FILES[format]}`);
  await tab.addScriptTag({ content: sdk });
  await tab.addScriptTag({
    content: `
      const token = ${JSON.stringify(signToken({ sub: 'ann' }))};
      ${script}
      const binary = ${format === 'protobuf'};
      const news = client.newSubscription('news');
      const events = { connecting: [], connected: [], disconnected: [], error: [], subscribed: [] };
      const payloads = [];
      for (const name in events) {
        (name === 'subscribed' ? news : client).on(name, (context) => events[name].push(context));
      }
      news.on('publication', ({ data }) =>
        payloads.push(binary ? JSON.parse(new TextDecoder().decode(data)) : data));
      news.subscribe();
      const publish = (data) =>
        news.publish(binary ? new TextEncoder().encode(JSON.stringify(data)) : data);`,
  });
  return {
    evaluate: (code) => tab.evaluate(code),
    next: (name) => until(() => tab.evaluate(`events.${name}.shift()`), `the SDK's ${name} event`),
    /** All that has come, once that is at least `count`. */
    payloads: (count) =>
      until(() => tab.evaluate(`payloads.length >= ${count} && payloads`), `${count} publications`),
  };
}

function tabOn(deployment, transport, format) {
  const { url } = deployment;
  const base = transport === 'websocket' ? url.replace('http', 'ws') : url;
  return sdkTab(deployment, format, `
    const endpoint = '${base}/connection/${transport}';
    const client = new Centrifuge([{ transport: '${transport}', endpoint }], {
      token, emulationEndpoint: '${url}/emulation', timeout: ${DEADLINE_MS},
      minReconnectDelay: 20, maxReconnectDelay: 200,
    });
    client.connect();`);
}

async function converses(deployment, transport, format) {
  const { server } = deployment;
  const tab = await tabOn(deployment, transport, format);
  const large = 'ü€😀'.repeat(20_000);
  assert.equal((await tab.next('connected')).transport, transport);
  await tab.next('subscribed');

  await tab.evaluate(`Promise.all(${JSON.stringify(range(1, 20))}.map(publish))`);
  await server.publish('news', large);
  const payloads = await tab.payloads(21);
  assert.equal(payloads.pop(), large);
  assert.deepEqual(payloads.sort((a, b) => a - b), range(1, 20));

  await server.result('disconnect', { user: 'ann', disconnect: { code: 4500, reason: 'bye' } });
  assert.deepEqual(await tab.next('disconnected'), { code: 4500, reason: 'bye' });
}

async function recovers(deployment, browser, transport, format) {
  const { server, relay } = deployment;
  const tab = await tabOn(deployment, transport, format);
  await tab.next('subscribed');
  await server.publishAll('news', [1, 2]);
  await tab.payloads(2);

  // The server sends these in good faith, and then the tab learns that its network is gone.
  relay.silence();
  await server.publishAll('news', [3, 4, 5]);
  await until(() => relay.lost > 0);
  await browser.setOffline(true);
  relay.reset();
  await server.untilSubscribers('news', 0);
  await server.publishAll('news', [6, 7]);
  assert.deepEqual(await tab.payloads(2), [1, 2]);

  await browser.setOffline(false);
  const { wasRecovering, recovered } = await tab.next('subscribed');
  await tab.evaluate('publish(8)');
  assert.deepEqual([wasRecovering, recovered, await tab.payloads(8)], [true, true, range(1, 8)]);
}

async function fallsBack(deployment, expected) {
  const host = new URL(deployment.url).host;
  let script = snippet('transports.md', 'js', {
    'gyre.example.com': host,
    '{ token,': `{ token, timeout: ${DEADLINE_MS},`,
  });
  if (deployment.url.startsWith('http:')) script = script.replaceAll('s://', '://');
  const tab = await sdkTab(deployment, 'json', script);

  await tab.next('subscribed');
  await deployment.server.publish('news', 1);

  assert.equal((await tab.next('connected')).transport, expected);
  assert.deepEqual(await tab.payloads(1), [1]);
}

async function listensWithoutSdk({ server, url, openTab }) {
  const tab = await openTab(snippet('transports.md', 'html', { 'https://gyre.example.com': url }));
  const texts = ['<img src=x> & "ünïcode"', 'one\r\n\r\ndata: two'];
  await shows(tab, '#status', ['connected']);

  await server.publishAll('news', texts.map((text) => ({ text })));
  await shows(tab, '#news li', texts);

  await server.result('disconnect', { user: 'ann', disconnect: { code: 4000, reason: 'again' } });
  await until(() => server.subscriberCount('news'), 'EventSource to reconnect');
  await server.publish('news', { text: 'back' });
  await shows(tab, '#news li', [...texts, 'back']);

  await server.result('disconnect', { user: 'ann' });
  await shows(tab, '#status', ['force disconnect']);
}

async function resumesWithoutSdk({ server, relay, url, openTab }) {
  const tab = await openTab(snippet('transports.md', 'html', { 'https://gyre.example.com': url }));
  const publish = (...texts) => server.publishAll('news', texts.map((text) => ({ text })));
  await shows(tab, '#status', ['connected']);

  // At the first drop, the page has had no publication yet.
  const expected = [];
  for (const drop of [1, 2]) {
    const [lost, missed, live] = ['lost', 'missed', 'live'].map((text) => `${text} ${drop}`);
    const lostBefore = relay.lost;
    relay.silence();
    await publish(lost);
    await until(() => relay.lost > lostBefore);
    relay.cut();
    await server.untilSubscribers('news', 0);
    await publish(missed);
    relay.restore();
    await server.untilSubscribers('news', 1);
    await publish(live);

    expected.push(lost, missed, live);
    await shows(tab, '#news li', expected);
  }
}

for (const front of Object.keys(FRONTS)) {
  test(`Chromium ${front}`, async (suite) => {
    const browser = await startBrowser(suite, { ignoreHTTPSErrors: true });
    const scenario = (name, config, run) =>
      suite.test(name, async (t) => {
        defer(t, () => browser.setOffline(false));
        await run(await deploy(t, browser, front, config));
      });

    for (const [transport, format] of TWO_WAY) {
      await scenario(`${transport} in ${format} publishes, receives and is told why it ends`, {},
        (deployment) => converses(deployment, transport, format));
      await scenario(`${transport} in ${format} recovers exactly what it missed offline`, {},
        (deployment) => recovers(deployment, browser, transport, format));
    }

    const noWebSocket = { websocket: { disabled: true } };
    await scenario('the SDK prefers WebSocket', {}, (d) => fallsBack(d, 'websocket'));
    await scenario('without it, HTTP streaming', noWebSocket, (d) => fallsBack(d, 'http_stream'));
    await scenario('without either, SSE', { ...noWebSocket, http_stream: { enabled: false } },
      (d) => fallsBack(d, 'sse'));
    await scenario('a plain EventSource page listens, and reconnects', {}, listensWithoutSdk);

    await scenario('a page of an origin that is not allowed gets no connection',
      { client: { allowed_origins: ['https://example.com'] } }, async (deployment) => {
        for (const transport of ['websocket', 'http_stream', 'sse']) {
          const tab = await tabOn(deployment, transport, 'json');
          assert.equal((await tab.next('error')).type, 'transport');
          assert.deepEqual(await tab.evaluate('events.connected'), []);
        }
      });

    await scenario("a page of Gyre's own origin need not be listed", {}, async (deployment) => {
      const openTab = (html) => deployment.openTab(html, `${deployment.url}/any-page`);
      for (const transport of ['websocket', 'http_stream', 'sse']) {
        await (await tabOn({ ...deployment, openTab }, transport, 'json')).next('subscribed');
      }
    });

    if (front !== 'behind nginx') return;
    await scenario('a plain EventSource page loses nothing in a network drop', {}, resumesWithoutSdk);
    await scenario('more streams than HTTP/1.1 would allow are open at once', {}, async (d) => {
      for (let tabs = 0; tabs < 7; tabs++) await (await tabOn(d, 'sse', 'json')).next('subscribed');
      assert.equal(await d.server.subscriberCount('news'), 7);
    });
    await scenario('the server API is out of reach', {}, async ({ url }) => {
      const status = async (path) => (await browser.request.get(url + path)).status();
      const paths = ['/connection/init', '/api/info', '/health'];
      assert.deepEqual(await Promise.all(paths.map(status)), [200, 404, 404]);
    });
  });
}
