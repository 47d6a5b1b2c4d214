// Which proxy is called: RPC namespaces, and named proxies.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  FORMATS, LENIENT_PINGS, OPEN, PROXIED, checkCases, rpcThrough, startBackend, startProxied,
  startServer,
} from '../support/js/index.js';

/** Answers with the name of the proxy that called. */
const signed = ({ event }) => ({ result: { data: event } });

/** The payload of an RPC's result, or the code of its error. */
const callerOf = (client) => async (method) => {
  const { rpc, error } = await client.call('rpc', { method });
  return error?.code ?? rpc.data ?? 'empty';
};

for (const format of FORMATS) {
  test(`${format}: an RPC goes to the backend, and its result comes back`, async (t) => {
    const { backend, server } = await startProxied(t, { rpc: {} });
    const client = await server.connect({ format });
    const add = () => client.result('rpc', { method: 'add', data: [1, 2] });

    backend.on('rpc', { result: { data: { sum: 3 } } });
    assert.deepEqual(await add(), { data: { sum: 3 } });
    assert.deepEqual(backend.lastCall.body, {
      client: client.connection.client, transport: 'websocket', protocol: format, encoding: 'json',
      user: 'ann', method: 'add', data: [1, 2],
    });

    for (const answer of [{ result: {} }, {}]) {
      backend.on('rpc', answer);
      assert.deepEqual(await add(), {});
    }
  });
}

test('a method’s namespace picks the proxy, which hears the whole name', async (t) => {
  const backend = (await startBackend(t)).on('rpc', signed).on('billing', signed);
  const server = await startServer(t, {
    proxies: [backend.proxy('billing', { name: 'billing' })],
    rpc: {
      ...rpcThrough(backend.proxy('rpc')),
      namespace_boundary: '.',
      namespaces: [
        { name: 'pay', proxy_enabled: true, proxy_name: 'billing' },
        { name: 'plain', proxy_enabled: true },
        { name: 'off', proxy_name: 'billing' },
      ],
    },
  });

  await checkCases({
    'no namespace': ['a:b', 'rpc'],
    'an empty namespace': ['.a', 'rpc'],
    'no method': ['', 'rpc'],
    'the default proxy': ['plain.a', 'rpc'],
    'a named proxy': ['pay.in.full', 'billing'],
    'not enabled': ['off.a', 108],
    unknown: ['nowhere.a', 104],
    ping: ['ping', 'empty'],
  }, callerOf(await server.connect({ user: '' })));

  assert.deepEqual(backend.seen('method'), ['a:b', '.a', undefined, 'plain.a', 'pay.in.full']);
});

test('without an RPC proxy, a method is not available or not found', async (t) => {
  await checkCases({
    'no ping': [{}, 108],
    ping: [{ ping: { enabled: true } }, 104],
  }, async (rpc) => callerOf(await (await startServer(t, { rpc })).connect())('add'));
});

test('a named proxy serves several events, and inherits nothing', async (t) => {
  const backend = (await startBackend(t)).on('default', {}).on('billing', {});
  const usual = backend.proxy('default', { http: { static_headers: { 'x-key': 'k' } } });
  const names = { subscribe_proxy_name: 'billing', publish_proxy_name: 'billing' };
  const server = await startServer(t, {
    proxies: [backend.proxy('billing', { name: 'billing' })],
    channel: {
      proxy: { subscribe: usual, publish: usual },
      without_namespace: PROXIED,
      namespaces: [{ name: 'pay', ...names, ...PROXIED }, { name: 'off', ...names, ...OPEN }],
    },
  });
  const client = await server.connect();

  for (const channel of ['plain', 'pay:7', 'off:7']) {
    await client.subscribe(channel);
    await client.publish(channel, 1);
  }

  const calls = backend.calls.map(({ event, body, headers }) =>
    [event, body.channel, headers['x-key']]);
  const [plain, pay] = [['default', 'plain', 'k'], ['billing', 'pay:7', undefined]];
  assert.deepEqual(calls, [plain, plain, pay, pay]);
});

for (const [concurrency, order] of [[1, [2, 3]], [2, [3, 2]]]) {
  test(`with client.concurrency ${concurrency}, replies come in the order ${order}`, async (t) => {
    const { backend, server } = await startProxied(t, { rpc: {} }, { client: { concurrency } });
    const client = await server.connect();

    client.send({ id: 2, rpc: { method: 'slow' } }, { id: 3, rpc: { method: 'ping' } });
    const call = await backend.nextCall();
    await client.until(() => concurrency === 1 || client.received.length === 2);
    call.answer({});

    await client.until(() => client.received.length === 3);
    assert.deepEqual(client.received.slice(1).map(({ id }) => id), order);
  });
}

test('a client that answers pings stays while the backend takes its time', async (t) => {
  const { backend, server } = await startProxied(t, { rpc: {} }, { client: LENIENT_PINGS });
  const client = await server.connect();

  client.send({ id: 2, rpc: { method: 'slow' } });
  const call = await backend.nextCall();
  await client.until(() => client.pings >= 2);
  call.answer({});

  assert.deepEqual(await client.reply(2), { id: 2, rpc: {} });
});
