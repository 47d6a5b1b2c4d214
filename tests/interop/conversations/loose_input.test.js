// Input that is not quite by the book, and that both servers accept.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  LOOSE_START_UPS, LOOSE_WEBSOCKET_KEY, NO_LIMITS, REDIS_URL_ENDINGS, UNCLEAN_PATHS, looseKeySets,
  looseNatsUrls, looseReplies,
} from '../../support/js/loose_input.js';
import { startNats } from '../../support/js/nats.js';
import { startRedis } from '../../support/js/redis/index.js';
import {
  HANG, HISTORY, OPEN, PROGRAMS, codeOf, conversation, handshake, launch, namespaces, proxies, range,
  reply, rsaKey, setStage, signWith, startBackend,
} from './support/index.js';

const over = ['json'];

conversation('unclean paths', { over, shows: [307, /"location":"\/api\/channels\?a=%2F"/] }, async (s) => {
  for (const path of UNCLEAN_PATHS) await s.http('POST', `${path}?a=%2F`, { body: '{}' });
});

conversation(
  "a load balancer's OPTIONS, and a loosely made WebSocket key",
  { config: { admin: { enabled: true, insecure: true } }, over, shows: [200, 101] },
  async (s) => {
    for (const request of [
      ...['*', '/'].map((target) => `OPTIONS ${target} HTTP/1.0\r\n\r\n`),
      handshake({ headers: { 'Sec-WebSocket-Key': LOOSE_WEBSOCKET_KEY } }),
    ]) {
      const { status, headers } = await s.server.rawRequest(request, { head: true });
      await s.note(request, { status, accept: headers['sec-websocket-accept'] });
    }
  },
);

conversation(
  "a proxy's loosely written answers",
  { config: (url) => proxies(url, ['rpc'], { http_headers: ['Host'] }), over, shows: [/"data":7/] },
  async (s) => {
    const ann = await s.connect('ann');
    for (const [method, bytes] of Object.entries(looseReplies('{"result":{"data":7}}'))) {
      s.backend.answer = ({ request }) => request.socket.end(bytes) && HANG;
      await ann.result('rpc', { method });
    }
  },
);

conversation(
  'unescaped characters in an endpoint and a redirect',
  { config: (url) => proxies(`${url.replace('//', '//ann:p@ss@')}/é b`, ['rpc']), over, shows: [/"Basic /, /moved%20here/] },
  async (s) => {
    s.backend.answer = ({ path }) => (path.endsWith('/rpc') ? reply(307, '', { Location: 'moved here' }) : {});
    await (await s.connect('ann')).result('rpc');
  },
);

conversation(
  'a negative limit is no limit',
  {
    config: {
      ...Object.fromEntries(Object.entries(NO_LIMITS).map(([key, value]) => [`client.${key}`, value])),
      ...namespaces({ log: { ...OPEN, ...HISTORY, history_size: 400 } }),
    },
    over,
    shows: [/"offset":301/],
  },
  async (s) => {
    await s.server.publishAll('log:a', range(1, 301));
    const ann = await s.connect('ann');
    await s.step('129 subscribes', async () => {
      for (const n of range(1, 129)) await ann.subscribe(`log:${n}`);
    });
    const { publications } = await ann.result('history', { channel: 'log:a', limit: -1 });
    assert.equal(publications.length, 301);
  },
);

for (const [name, program] of Object.entries(PROGRAMS)) {
  test(`${name} reads loosely written key sets`, async (t) => {
    const pair = rsaKey();
    const backend = await startBackend(t);
    for (const [path, bytes] of Object.entries(looseKeySets(pair))) {
      backend.on(path, ({ request }) => void request.socket.end(bytes));
      const jwks = { jwks_public_endpoint: `${backend.url}/${path}`, issuer: 'us' };
      const s = await setStage(t, program, { 'client.token': jwks }, 'json');
      const token = signWith(pair, { alg: 'RS256', kid: 'a' });
      assert.equal(codeOf(await s.attempt({ token })), 0, path);
    }
  });

  test(`${name} takes Redis and NATS URLs with what other clients read`, async (t) => {
    const redis = (await startRedis(t)).server;
    const nats = await startNats(t);
    for (const config of [
      ...REDIS_URL_ENDINGS.map((ending) =>
        ({ engine: { type: 'redis', redis: { address: `redis://${redis.address}${ending}` } } })),
      ...looseNatsUrls(nats.address).map((url) => ({ broker: nats.broker({ url }) })),
    ]) {
      await (await setStage(t, program, config, 'json')).server.publish('a', 1);
    }
  });

  test(`${name} reads loosely written files and flags`, async (t) => {
    for (const [what, options] of Object.entries(LOOSE_START_UPS)) {
      const server = await launch(t, program, options);
      assert.ok(server.port, `${what}: ${server.process.stderr}`);
      assert.equal((await server.request('GET', '/health')).status, 200, what);
    }
  });
}
