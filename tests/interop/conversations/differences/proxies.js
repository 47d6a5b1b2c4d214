// Differences in proxies.
import {
  FOSSIL, HANG, PROXIED, codeOf, namespaces, proxies, reply, unixTime, until,
} from '../support/index.js';

const rpcProxy = (options) => (url) => proxies(url, ['rpc'], options);

async function codeAfter(s, answer) {
  s.backend.answer = answer;
  return codeOf(await (await s.connect('ann')).call('rpc'));
}

const channelProxies = (url) => ({
  ...proxies(url, ['connect', 'subscribe', 'publish']),
  ...namespaces({
    ask: { ...PROXIED, publication_data_format: 'json_object' },
  }),
});

async function codeAfterResult(s, method, result) {
  s.backend.answer = { result };
  return codeOf(await (await s.connect('ann')).call(method, { channel: 'ask:a', data: {} }));
}

/** How a connection fares whose refresh gets `answer`. A later one, which expires, marks the end. */
async function fateAfterRefresh(s, answer) {
  s.backend.answer = ({ body }) => (body.user === 'ann' ? answer : {});
  return s.step('both expire', async () => {
    const ann = await s.connect('ann', { claims: { expire_at: unixTime(3) } });
    const last = await s.connect('last', { claims: { expire_at: unixTime(5) } });
    await last.closed();
    return ann.ended?.code ?? 'stays';
  });
}

/** Has `peer` make a call that the backend never answers, and returns it once it has arrived. */
async function hangingCall(s, peer) {
  s.backend.answer = HANG;
  await peer.send([{ id: 9, rpc: {} }]);
  return until(() => s.backend.calls[0]);
}

export const PROXY_DIFFERENCES = [
  {
    subject: 'Many proxy calls at once',
    config: (url) => ({
      ...rpcProxy({ max_concurrent_calls: 1, max_waiting_calls: 1 })(url),
      'client.concurrency': 4,
    }),
    play: (s) =>
      s.step('three calls that the backend does not answer', async () => {
        const ann = await s.connect('ann');
        await hangingCall(s, ann);
        await ann.send([10, 11].map((id) => ({ id, rpc: {} })));
        const refusal = () => ann.events.find(({ error }) => error);
        await until(() => refusal() || s.backend.calls.length === 3);
        await ann.leave();
        return { code: codeOf(refusal()), calls: s.backend.calls.length };
      }),
    centrifugo: { code: 0, calls: 3 },
    gyre: { code: 100, calls: 1 },
  },
  {
    subject: 'A client that leaves during a proxy call',
    config: (url) => ({ ...rpcProxy({ timeout: '6s' })(url), 'client.concurrency': 2 }),
    async play(s) {
      const ann = await s.connect('ann');
      const { socket } = (await hangingCall(s, ann)).request;
      await ann.leave();
      const start = performance.now();
      await until(() => socket.destroyed);
      return performance.now() - start < 3000 ? 'abandoned' : 'runs to its timeout';
    },
    centrifugo: 'abandoned',
    gyre: 'runs to its timeout',
  },
  {
    subject: 'A connect proxy call that outlasts `client.stale_close_delay`',
    config: (url) => ({ ...proxies(url, ['connect']), 'client.stale_close_delay': '2s' }),
    async play(s) {
      s.backend.answer = HANG;
      return codeOf(await s.attempt({}));
    },
    centrifugo: 3502,
    gyre: 3004,
  },
  {
    subject: 'A proxy answer above 9 MiB',
    config: rpcProxy(),
    play: (s) => codeAfter(s, reply(200, '{}'.padEnd(9 * 2 ** 20 + 1))),
    centrifugo: 0,
    gyre: 106,
  },
  {
    subject: 'An info above 4 MiB, from a proxy or the API',
    config: channelProxies,
    play: (s) => codeAfterResult(s, 'subscribe', { info: 'x'.repeat(4 * 2 ** 20) }),
    centrifugo: 0,
    gyre: 106,
  },
  {
    subject: 'A proxy answer such as `{"success":false}`, `{"result":null}` or `null`',
    config: rpcProxy(),
    async play(s) {
      const codes = [];
      for (const body of ['{"success":false}', '{"result":null}', 'null']) {
        codes.push(await codeAfter(s, reply(200, body)));
      }
      return codes;
    },
    centrifugo: [0, 0, 0],
    gyre: [100, 100, 100],
  },
  {
    subject: '`Result`, `Error` or `Disconnect` in a proxy answer',
    config: rpcProxy(),
    play: (s) => codeAfter(s, { Result: {} }),
    centrifugo: 0,
    gyre: 100,
  },
  {
    subject: "A proxy's `error` without a code",
    config: rpcProxy(),
    play: (s) => codeAfter(s, { error: { message: 'no' } }),
    centrifugo: 0,
    gyre: 100,
  },
  {
    subject: 'A proxy redirects with 301, 302 or 303',
    config: rpcProxy(),
    play: (s) =>
      codeAfter(s, ({ path }) => (path === '/login' ? {} : reply(302, '', { Location: '/login' }))),
    centrifugo: 0,
    gyre: 100,
  },
  {
    subject: 'A refresh proxy fails with no sign of an outage, as with status 403 or 404',
    config: (url) => proxies(url, ['refresh']),
    play: (s) => fateAfterRefresh(s, reply(404)),
    centrifugo: 'stays',
    gyre: 3004,
  },
  {
    subject: 'A refresh proxy answers with `error` or `disconnect` beside a `result`',
    config: (url) => proxies(url, ['refresh']),
    play: (s) => fateAfterRefresh(s, { result: { expire_at: unixTime(1000) }, error: { code: 403 } }),
    centrifugo: 'stays',
    gyre: 3005,
  },
  {
    subject: "A malformed `caps`, `allow` or `server_tags_filter` in a proxy's result",
    config: channelProxies,
    play: (s) => codeAfterResult(s, 'subscribe', { server_tags_filter: { cmp: 'like' } }),
    centrifugo: 0,
    gyre: 103,
  },
  {
    subject: "`expire_at` in the `subs` of the connect proxy's result",
    config: channelProxies,
    async play(s) {
      s.backend.answer = { result: { subs: { 'ask:a': { expire_at: 1 } } } };
      return codeOf(await s.attempt({}));
    },
    centrifugo: 0,
    gyre: 110,
  },
  {
    subject: 'Data from the publish proxy that does not fit `publication_data_format`',
    config: channelProxies,
    play: (s) => codeAfterResult(s, 'publish', { data: 'not an object' }),
    centrifugo: 0,
    gyre: 107,
  },
  {
    subject: '`delta_publish` with the publish proxy',
    config: (url) => ({
      ...proxies(url, ['publish']),
      ...namespaces({ doc: { ...FOSSIL, publish_proxy_enabled: true } }),
    }),
    async play(s) {
      const ann = await s.connect('ann');
      await ann.subscribe('doc:a', { delta: 'fossil' });
      for (const n of [1, 2]) {
        await ann.result('publish', { channel: 'doc:a', data: `${'long enough '.repeat(9)}${n}` });
      }
      return 'delta' in ann.pushes.at(-1).pub;
    },
    centrifugo: false,
    gyre: true,
  },
  {
    subject: 'Headers that a proxy call has by default',
    config: rpcProxy(),
    async play(s) {
      const moved = reply(307, '', { Location: '/moved' });
      await codeAfter(s, ({ path }) => (path === '/moved' ? {} : moved));
      const { headers } = s.backend.calls[1];
      const referer = headers.referer?.replace(s.backend.url, '');
      return [headers['user-agent'], headers['accept-encoding'], referer];
    },
    centrifugo: ['Go-http-client/1.1', 'gzip', '/rpc'],
    gyre: ['gyre', undefined, undefined],
  },
  {
    subject: "A proxy's answer with a head above 1 MiB, or a space after a chunk's size",
    config: rpcProxy(),
    async play(s) {
      const codes = [];
      for (const rest of [`A: ${'b'.repeat(2 ** 20)}\r\n\r\n{}`, 'Transfer-Encoding: chunked\r\n\r\n2 \r\n{}\r\n0\r\n\r\n']) {
        const bytes = `HTTP/1.1 200 OK\r\nConnection: close\r\n${rest}`;
        codes.push(await codeAfter(s, ({ request }) => request.socket.end(bytes) && HANG));
      }
      return codes;
    },
    centrifugo: [0, 0],
    gyre: [100, 100],
  },
];
