// A logged-in user's Chromium visits pages that try to use Gyre with that user's cookie.
import assert from 'node:assert/strict';
import http from 'node:http';
import { test } from 'node:test';
import { startBrowser } from '../support/js/browser.js';
import {
  Relay, checkCases, listenOnLoopback, openChannels, startCookieLogin, startServer, until,
  withConnect,
} from '../support/js/index.js';

const CONNECT = '{"id":1,"connect":{}}';
const COOKIE = 'session=ann';

/** Serves an empty page, and at /redirect a redirect to its query. Returns the port. */
function startSite(t) {
  return listenOnLoopback(t, http.createServer((request, response) => {
    const [, target] = request.url.split('/redirect?');
    response.writeHead(target ? 307 : 200, {
      'Content-Type': 'text/html',
      ...(target && { Location: target, 'Access-Control-Allow-Origin': '*' }),
    }).end();
  }));
}

/** Code for a page, by name, that makes one request to Gyre at `url`. */
function attempts(url) {
  const sse = `'${withConnect(`${url}/connection/sse`, CONNECT)}'`;
  const post = (path, body) => `fetch('${url}${path}',
    { method: 'POST', body: '${body}', credentials: 'include' })`;
  const open = (path) => `window.socket = new WebSocket('${url.replace('http', 'ws')}${path}')`;
  const add = (html) => `document.body.insertAdjacentHTML('beforeend', \`${html}\`)`;
  const forged = (options) => `fetch(${sse}, { mode: 'no-cors', credentials: 'include',
    cache: 'no-store', headers: { Accept: 'text/event-stream' }, ${options} })`;
  return {
    scripts: {
      'a text/plain POST': post('/connection/http_stream', CONNECT),
      'a one-way POST': post('/connection/uni_http_stream', '{}'),
      EventSource: `Object.assign(new EventSource(${sse}, { withCredentials: true }),
        { onerror() { this.close(); } })`,
      WebSocket: open(withConnect('/connection/uni_websocket', '{}')),
    },
    markup: {
      'an image': add(`<img src=${sse}>`),
      'an image with no Referer': add(`<img referrerpolicy=no-referrer src=${sse}>`),
      'an image with CORS': add(`<img crossorigin=use-credentials src=${sse}>`),
      'a script': `document.body.append(Object.assign(document.createElement('script'),
        { src: ${sse} }))`,
      'a frame': add(`<iframe src=${sse}></iframe>`),
      'a form': `${add(`<iframe name=f></iframe><form target=f method=post enctype=text/plain
        action=${url}/connection/http_stream><input name='{"id":1,"connect":{"name":"' value='"}}'>
        </form>`)}; document.forms[0].submit()`,
      'a link': `${add(`<a href=${sse}>here</a>`)}; document.links[0].click()`,
    },
    disguises: {
      'a forged Accept': forged(''),
      'a forged Accept with no Referer': forged("referrerPolicy: 'no-referrer'"),
      'a redirected image': add(`<img src='/redirect?${sse.slice(1)}>`),
      'a sandboxed frame': `document.body.append(Object.assign(document.createElement('iframe'),
        { sandbox: 'allow-scripts',
          srcdoc: \`<script>${post('/connection/http_stream', CONNECT)}</script>\` }))`,
    },
  };
}

// Chromium sends fetch metadata to a loopback address, and none to a name over plain HTTP. The
// pages are of one site with Gyre, as a sibling domain is, so that SameSite withholds no cookie.
for (const host of ['127.0.0.1', 'site.test']) {
  test(`Chromium at http://${host}`, async (t) => {
    const [listed, stranger] = [await startSite(t), await startSite(t)]
      .map((port) => `http://${host}:${port}`);
    const { server, backend } = await startCookieLogin(t, { allowed_origins: [listed] });
    const relay = await Relay.start(t, server.port, { record: true });
    const own = `http://${host}:${relay.port}`;
    const { scripts, markup, disguises } = attempts(own);

    const browser = await startBrowser(t, {}, ['--host-resolver-rules=MAP site.test 127.0.0.1']);
    await browser.addCookies([{ name: 'session', value: 'ann', url: own }]);
    const tab = await browser.newPage();

    /** Whether the request that `act` makes is refused, or reaches the backend with the cookie. */
    async function outcomeOf(act) {
      relay.downstream = '';
      backend.calls.length = 0;
      await act();
      // A 404 is for the page's icon.
      const [, status] = await until(() => /HTTP\/1\.1 (?!404)(\d+)/.exec(relay.downstream));
      if (status === '403') return backend.calls.length === 0 ? 'refused' : 'refused too late';
      const { headers } = await until(() => backend.lastCall, 'the connect proxy');
      return headers.cookie === COOKIE ? 'logged in' : 'admitted without the cookie';
    }

    function expectAll(page, codes, expected) {
      const cases = Object.entries(codes).map(([name, code]) => [name, [code, expected]]);
      return checkCases(Object.fromEntries(cases), async (code) => {
        await tab.goto(page);
        return outcomeOf(async () => {
          await tab.evaluate(`{ ${code}; } undefined`);
          if (code === markup['a link']) await tab.waitForURL(/cf_connect/);
        });
      });
    }

    await t.test("a stranger's page is refused, whatever it tries", () =>
      expectAll(stranger, { ...scripts, ...markup, ...disguises }, 'refused'));

    await t.test('on a listed page, scripts connect and markup does not', async () => {
      await expectAll(listed, scripts, 'logged in');
      await expectAll(listed, markup, 'refused');
    });

    await t.test("a listed page's request is refused if a stranger redirects it", () => {
      const target = withConnect(`${own}/connection/sse`, CONNECT);
      const code = `new EventSource('${stranger}/redirect?${target}')`;
      return expectAll(listed, { EventSource: code }, 'refused');
    });

    await t.test("on Gyre's own origin too, which is not listed", async () => {
      const page = `${own}/health`;
      const { WebSocket, ...overHttp } = scripts;
      await expectAll(page, overHttp, 'logged in');
      // A name could have been rebound, so it must be listed for WebSocket.
      await expectAll(page, { WebSocket }, host === 'site.test' ? 'refused' : 'logged in');
      await expectAll(page, markup, 'refused');
    });

    await t.test('a link from outside the browser is refused', async () => {
      const link = withConnect(`${own}/connection/sse`, CONNECT);
      assert.equal(await outcomeOf(() => tab.goto(link)), 'refused');
    });
  });
}

test('a page at a rebound name cannot name the user, or read the metrics', async (t) => {
  const { server } = await startCookieLogin(t, { user_id_http_header: 'X-User' },
    { http_server: { allowed_hosts: ['own.test'] }, prometheus: { enabled: true } });
  const context = await startBrowser(t, {}, ['--host-resolver-rules=MAP *.test 127.0.0.1']);
  const tab = await context.newPage();

  await checkCases({
    rebound: ['rebound.test', [403, 403, 403]],
    allowed: ['own.test', [200, 200, 200]],
  }, async (host) => {
    await tab.goto(`http://${host}:${server.port}/health`);
    return tab.evaluate(`{
      const headers = { 'X-User': 'admin', Accept: 'text/event-stream' };
      Promise.all([
        fetch('/connection/uni_sse', { headers }),
        fetch('/connection/uni_http_stream', { headers, method: 'POST', body: '{}' }),
        fetch('/metrics', { headers: { 'Accept-Language': '' }, referrerPolicy: 'no-referrer' }),
      ].map(async (response) => (await response).status));
    }`);
  });
});

test('a page reaches neither an insecure API nor an insecure admin page, even by a rebound name', async (t) => {
  const server = await startServer(t, {
    http_server: { allowed_hosts: ['ops.test'] },
    http_api: { insecure: true },
    admin: { enabled: true, insecure: true },
    channel: openChannels(),
  });
  const client = await server.connect({ channels: ['a'] });
  const context = await startBrowser(t, {}, ['--host-resolver-rules=MAP *.test 127.0.0.1']);
  const tab = await context.newPage();
  /** Publishes the name of the page's host through both routes, from a page at `page`. */
  async function publishFrom(page, gyre) {
    await tab.goto(page);
    const params = { channel: 'a', data: new URL(page).hostname };
    const body = JSON.stringify({ method: 'publish', params });
    for (const path of ['/api', '/admin/api']) {
      await tab.evaluate(`fetch('${gyre}${path}', { method: 'POST', mode: '${gyre ? 'no-cors' : 'cors'}',
        headers: { 'X-Requested-With': 'page' }, body: '${body}' }).then(() => {})`);
    }
  }

  const site = await startSite(t);
  await publishFrom(`http://127.0.0.1:${site}/`, server.url);
  await publishFrom(`http://elsewhere.test:${site}/`, `http://ops.test:${server.port}`);
  await publishFrom(`http://rebound.test:${server.port}/health`, '');
  await publishFrom(`http://ops.test:${server.port}/health`, '');
  assert.deepEqual(await client.nextPayloads(2), ['ops.test', 'ops.test']);
});
