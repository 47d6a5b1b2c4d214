// A connection ends while the backend is deciding about it, and the answer comes all the same.
// What would touch the ended connection is a report under AddressSanitizer.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { LEEWAY_S, PROXIED, startProxied, token, unixTime, until } from '../support/js/index.js';

async function command(client, request) {
  await client.connect({ token: token() });
  client.send({ id: 9, ...request });
}

/** What a client does to have each proxy called. */
const CAUSES = {
  connect: (client) => client.send({ id: 1, connect: {} }),
  refresh: (client) => client.connect({ token: token({ exp: unixTime(LEEWAY_S) }) }),
  subscribe: (client) => command(client, { subscribe: { channel: 'a' } }),
  publish: (client) => command(client, { publish: { channel: 'a', data: 1 } }),
  rpc: (client) => command(client, { rpc: { method: 'a' } }),
  sub_refresh: (client) => command(client, {
    subscribe: { channel: 'a', token: token({ channel: 'a', exp: unixTime(LEEWAY_S) }) },
  }),
};

const GRANT = { result: { user: 'ann', channels: ['a'], expire_at: unixTime(3600) } };

/** Each ends the connection, and sees the call answered. */
const ENDINGS = {
  async 'the client hangs up'(server, client, call) {
    client.destroy();
    await client.closed();
    call.answer(GRANT);
  },
  async 'the API disconnects it'(server, client, call) {
    await server.result('disconnect', { user: 'ann' });
    assert.equal(await client.closed(), 3503);
    call.answer(GRANT);
  },
  async 'the answer itself ends it'(server, client, call) {
    const expires = call.event.endsWith('refresh');
    call.answer(expires ? { result: { expired: true } } : { disconnect: { code: 4501 } });
    if (call.event === 'sub_refresh') {
      assert.equal((await client.nextPush()).unsubscribe.code, 2501);
      return client.destroy();
    }
    assert.equal(await client.closed(), expires ? 3005 : 4501);
  },
};

function start(t) {
  const proxies = Object.fromEntries(Object.keys(CAUSES).map((event) => [event, {}]));
  return startProxied(t, proxies, {
    node: { threads: 4 },
    client: {
      concurrency: 2,
      expired_close_delay: '1h',
      expired_sub_close_delay: '1s',
      presence_update_interval: '100ms',
    },
    channel: { without_namespace: { ...PROXIED, sub_refresh_proxy_enabled: true, presence: true } },
  });
}

describe('4 threads: nothing is left of a connection', { concurrency: 6 }, () => {
  for (const [event, cause] of Object.entries(CAUSES)) {
    for (const [how, end] of Object.entries(ENDINGS)) {
      // The API cannot name a connection that has no user yet.
      if (event === 'connect' && how.includes('API')) continue;
      test(`during its ${event} call, when ${how}`, async (t) => {
        const { backend, server } = await start(t);
        const client = await server.open();
        await cause(client);
        const call = await backend.nextCall();
        assert.equal(call.event, event);

        await end(server, client, call);

        backend.on('rpc', {});
        await (await server.connect({ user: 'bob' })).result('rpc', { method: 'after' });
        await until(async () => {
          const node = await server.nodeInfo();
          const members = await server.result('presence_stats', { channel: 'a' });
          return node.num_clients === 1 && !node.num_subs && !members.num_clients;
        }, 'only the newcomer to be left');
      });
    }
  }
});
