import {
  HANG, ONE_WAY, PROXIED, TWO_WAY, conversation, namespaces, proxies, proxy, reply,
} from './support/index.js';

const over = ['json'];
const WELCOME = { result: { user: 'ann' } };

/** Connects and the three commands go to proxies that all have `options`. */
const configured = (options) => (url) => ({
  ...proxies(url, ['connect', 'subscribe', 'publish', 'rpc'], options),
  ...namespaces({ ask: { ...PROXIED, publication_data_format: 'binary' } }),
});

/** Sends each command that has a proxy, for as long as the connection lasts. */
async function askAll(peer, data, channel = 'ask:a') {
  for (const method of ['subscribe', 'publish']) {
    if (peer.live) await peer.call(method, { channel, data });
  }
  if (peer.live) await peer.call('rpc', { method: 'm', data });
}

conversation(
  'named proxies',
  {
    config: (url) => ({
      ...proxies(url, ['subscribe', 'publish', 'rpc'], { http_headers: ['Cookie'] }),
      proxies: [
        proxy(`${url}/one?a=b%20c`, { name: 'one', binary_encoding: true }),
        proxy(`${url.replace('//', '//user:p%40ss@')}/two`, { name: 'two' }),
      ],
      ...namespaces({
        both: { ...PROXIED, subscribe_proxy_name: 'one', publish_proxy_name: 'one' },
        split: { ...PROXIED, subscribe_proxy_name: 'two', publish_proxy_name: 'default' },
        off: { subscribe_proxy_name: 'one', publish_proxy_name: 'one' },
      }),
    }),
    over,
    shows: [103, /"path":"\/one\?a=b%20c"/, /"Basic /, /"cookie"/],
  },
  async (s) => {
    const ann = await s.connect('ann', { headers: { Cookie: 'a=1' } });
    for (const channel of ['both:a', 'split:a', 'off:a']) await askAll(ann, 1, channel);
  },
);

for (const [name, options] of Object.entries({
  'by namespace': {},
  'with methods outside namespaces': { 'rpc.without_namespace.proxy_enabled': true },
  'with another boundary': { 'rpc.namespace_boundary': '..' },
  'behind the built-in method': { 'rpc.ping': { enabled: true, method: 'pay:a' } },
})) {
  conversation(
    `rpc is routed ${name}`,
    {
      config: (url) => ({
        'rpc.proxy': proxy(`${url}/default`),
        proxies: [proxy(`${url}/billing`, { name: 'billing' })],
        'rpc.namespaces': [
          { name: 'pay', proxy_enabled: true, proxy_name: 'billing' },
          { name: 'plain', proxy_enabled: true },
          { name: 'off', proxy_name: 'billing' },
        ],
        ...options,
      }),
      over,
      shows: [104, 108, /"path":"\/billing"/, /"path":"\/default"/],
    },
    async (s) => {
      const ann = await s.connect('ann');
      const boundary = options['rpc.namespace_boundary'] ?? ':';
      for (const method of [
        ...['', 'a', 'pay', ':a', 'pay:', 'pay:a', 'pay:a:b', 'pay:é'],
        ...['PAY:a', 'plain:a', 'off:a', 'unknown:a'],
      ]) {
        await ann.call('rpc', { method: method.replaceAll(':', boundary) });
      }
    },
  );
}

const FORWARDING = configured({
  http: { static_headers: { 'X-Static': 's', 'X-All': 's', 'Content-Type': 'text/plain' } },
  emulated_headers: ['x-emulated', 'X-All', 'X-Both'],
  http_headers: [
    ...['COOKIE', 'X-All', 'X-Both', 'X-Many', 'X-Empty', 'Content-Type'],
    ...['Authorization', 'User-Agent', 'X-Forwarded-For', 'X-Real-Ip'],
  ],
});

conversation(
  'headers are forwarded',
  {
    config: FORWARDING,
    over: [...TWO_WAY, ...ONE_WAY],
    shows: [/"x-many":\["1","2"\]/, ...['s', 'e', 'h'].map((v) => new RegExp(`"x-all":\\["${v}"`))],
  },
  async (s) => {
    s.backend.answer = WELCOME;
    const emulated = { 'X-EMULATED': 'e', 'X-All': 'e', 'X-Both': 'e', Cookie: 'e', Other: 'e' };
    const real = {
      ...{ Cookie: 'a=1; b=2', Authorization: 'Bearer h', 'User-Agent': 'app/1', Other: 'h' },
      ...{ 'x-all': 'h', 'X-Many': ['1', '2'], 'X-Empty': '', 'X-Emulated': 'h' },
    };
    for (const [request, headers] of [[{}], [{ headers: emulated }], [{ headers: emulated }, real]]) {
      const ann = s.open('ann', { headers });
      await ann.connect(request);
      if (!ONE_WAY.includes(s.over)) await askAll(ann, 1);
      await ann.leave();
    }
  },
);

conversation(
  'headers of a connection with a token, and values that HTTP forbids',
  { config: FORWARDING, shows: [100, /"cookie":\["a=1"\]/, /"x-emulated":\["plain"\]/] },
  async (s) => {
    for (const value of ['plain', '', ' padded ', 'a\tb', 'é', 'a\r\nX-Other: b', 'a\0', 'a\x7f']) {
      const request = { headers: { 'X-Emulated': value } };
      const ann = await s.connect('ann', { request, headers: { Cookie: 'a=1' } });
      await ann.call('rpc');
      await ann.leave();
    }
  },
);

for (const binary of [true, false]) {
  conversation(
    `payloads ${binary ? 'with' : 'without'} binary_encoding`,
    {
      config: configured({ binary_encoding: binary, include_connection_meta: true }),
      shows: [binary ? /"b64data".*"encoding":"binary"/ : /"encoding":"json"/, /"meta":\{"a":1\}/],
    },
    async (s) => {
      const payloads = [undefined, { a: 'é' }];
      if (s.over === 'protobuf') payloads.push(Buffer.of(0xfb, 0xff, 0), Buffer.from('1 2'));
      for (const data of payloads) {
        const b64data = Buffer.isBuffer(data) ? data.toString('base64') : undefined;
        s.backend.answer = { result: { user: 'ann', meta: { a: 1 }, b64data } };
        const first = s.open('ann');
        await first.connect({ data });
        await first.leave();
        const ann = await s.connect('ann', { claims: { meta: { a: 1 } } });
        await askAll(ann, data);
        await ann.leave();
      }
    },
  );
}

conversation(
  'JSON payloads keep their text',
  { config: configured(), over, shows: [/18446744073709551617,1\.50/] },
  async (s) => {
    const data = '{ "z" : [ 18446744073709551617, 1.50 ], "a" : "\\u00e9 \\/" }';
    s.backend.answer = reply(200, `{"result":{"data":${data.replace(' ', '\n')}}}`);
    const ann = await s.connect('ann');
    await ann.send(`{"id":9,"rpc":{"data":${data}}}`);
    await s.note('sent', s.backend.calls[0].text);
    await s.note('received', /"rpc":.*?\}\}\}/s.exec(ann.bytes)[0]);
  },
);

for (const included of [true, false]) {
  conversation(
    `meta ${included ? 'with' : 'without'} include_connection_meta`,
    {
      config: configured({ include_connection_meta: included }),
      over,
      shows: [included ? /"meta":\{"plan":"é"\}/ : /"path":"\/rpc"/],
    },
    async (s) => {
      for (const meta of [undefined, { plan: 'é' }, {}, null, 'text']) {
        s.backend.answer = { result: { user: 'ann', meta } };
        const ann = s.open('ann');
        await ann.connect({});
        await askAll(ann, 1);
        await ann.leave();
      }
    },
  );
}

conversation(
  'statuses are turned into errors and disconnects',
  {
    config: configured({
      http: {
        status_to_code_transforms: [
          { status_code: 403, to_error: { code: 403, message: 'forbidden' } },
          { status_code: 403, to_error: { code: 404, message: 'second' } },
          { status_code: 503, to_error: { code: 503, message: 'later', temporary: true } },
          { status_code: 401, to_disconnect: { code: 4501, reason: 'unauthorized' } },
          { status_code: 200, to_error: { code: 1200, message: 'never' } },
        ],
      },
    }),
    shows: [100, 403, 503, 4501],
  },
  async (s) => {
    for (const status of [200, 401, 403, 404, 503]) {
      s.backend.answer = reply(status, '{"error":{"code":1000}}');
      await s.attempt({});
      for (const [method, request] of Object.entries({
        subscribe: { channel: 'ask:a' },
        publish: { channel: 'ask:a', data: 1 },
        rpc: {},
      })) {
        const ann = await s.connect('ann');
        await ann.call(method, request);
        await ann.leave();
      }
    }
  },
);

conversation(
  'redirects',
  {
    config: configured({ http_headers: ['Cookie'], http: { static_headers: { 'X-Key': 'k' } } }),
    over,
    shows: [100, /"method":"POST","path":"\/moved"/],
  },
  async (s) => {
    const ann = await s.connect('ann', { headers: { Cookie: 'a=1' } });
    for (const status of [300, 307, 308]) {
      for (const headers of [{ Location: '/moved' }, { Location: `${s.backend.url}/moved` }, {}]) {
        const moved = reply(status, 'moved', headers);
        s.backend.answer = ({ path }) => (path === '/rpc' ? moved : { result: { data: path } });
        await ann.call('rpc', { method: `${status}`, data: 1 });
      }
    }
  },
);

conversation(
  'answers in chunks, of any type, and on connections that close',
  { config: configured(), over, shows: [100, /"data":"fine"/] },
  async (s) => {
    const ann = await s.connect('ann');
    const body = '{"result":{"data":"fine"}}';
    for (const headers of [
      { 'Transfer-Encoding': 'chunked' },
      { 'Content-Length': body.length, 'Content-Type': 'text/html', 'Set-Cookie': 'a=1' },
      { Connection: 'close' },
      { Connection: 'close', 'Content-Length': body.length + 1 },
      {},
    ]) {
      s.backend.answer = reply(200, body, headers);
      await ann.call('rpc');
    }
  },
);

conversation(
  'a backend that does not answer in time',
  { config: configured({ timeout: '200ms' }), over, shows: [100] },
  async (s) => {
    s.backend.answer = HANG;
    await s.step('every call times out', async () => {
      await s.attempt({});
      await askAll(await s.connect('ann'), 1);
      s.backend.events.length = 0; // Under load, a call may time out before it arrives.
    });
  },
);
