// The one-way transports: what they share, and what is each one's own.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { test } from 'node:test';
import {
  ONE_WAY, OneWayClient, Opcode, Process, RECOVERY, THREADS, checkCases, frame, handshake,
  openChannels, range, signToken, snippet, startNode, unixTime, until, withConnect,
} from '../support/js/index.js';

const PATH = '/connection/uni_websocket';
const token = signToken({ sub: 'ann' });
const expired = signToken({ sub: 'ann', exp: unixTime(-60) });

const startWebSocket = (t, options, config) =>
  startNode(t, { uni_websocket: { enabled: true, ...options }, ...config });

for (const transport of ONE_WAY) {
  /** The last pushes, once the connection has ended in its transport's proper way. */
  async function farewell(client) {
    const pushes = await client.rest();
    assert.equal(client.ending, transport === 'uni_websocket' ? pushes.at(-1).disconnect.code : 1000);
    return pushes;
  }

  for (const [threadsName, threads] of THREADS) {
    test(`${transport}: connect, publications and shutdown, ${threadsName}`, async (t) => {
      const server = await startNode(t, { node: { threads } });
      const options = { claims: { channels: ['mine'] }, subs: { news: {}, $private: {} } };
      const clients = await Promise.all(
        range(1, 6).map(() => OneWayClient.connect(server, transport, options)),
      );

      await server.publishAll('news', range(1, 100));
      await server.publish('mine', 101);
      await server.stop();

      for (const client of clients) {
        assert.deepEqual(Object.keys(client.connection), ['client', 'version', 'subs', 'ping', 'session']);
        assert.deepEqual(client.connection.subs, { mine: {}, news: {} });
        assert.deepEqual(await farewell(client), [
          { channel: '$private', unsubscribe: { code: 2000, reason: 'permission denied' } },
          ...range(1, 100).map((data) => ({ channel: 'news', pub: { data } })),
          { channel: 'mine', pub: { data: 101 } },
          { disconnect: { code: 3001, reason: 'shutdown' } },
        ]);
        assert.equal(client.messages.length, 104, 'each push is a message of its own');
      }
    });

    test(`${transport}: a client recovers what it missed, ${threadsName}`, async (t) => {
      const server = await startNode(t, { node: { threads }, channel: openChannels(RECOVERY) });
      const first = await OneWayClient.connect(server, transport, { subs: { news: {} } });
      await server.publish('news', 1);
      const { offset } = (await first.nextPush()).pub;
      first.destroy();
      await server.publishAll('news', [2, 3]);

      const subs = { news: { recover: true, epoch: first.connection.subs.news.epoch, offset } };
      const second = await OneWayClient.connect(server, transport, { subs });
      await server.publish('news', 4);

      const { recovered, publications } = second.connection.subs.news;
      assert.deepEqual([recovered, publications.map(({ data }) => data)], [true, [2, 3]]);
      assert.deepEqual((await second.nextPush()).pub, { data: 4, offset: 4 });
    });
  }

  test(`${transport}: the API finds a client by its session`, async (t) => {
    const server = await startNode(t);
    const chosen = await OneWayClient.connect(server, transport);
    const other = await OneWayClient.connect(server, transport);
    const { session } = chosen.connection;

    await server.result('subscribe', { user: 'ann', session, channel: 'news' });
    await server.result('disconnect', { user: 'ann' });

    const disconnect = { code: 3503, reason: 'force disconnect' };
    assert.deepEqual(await farewell(chosen), [{ channel: 'news', subscribe: {} }, { disconnect }]);
    assert.deepEqual(await farewell(other), [{ disconnect }]);
  });

  test(`${transport}: pings need no answer`, async (t) => {
    const pong_timeout = transport === 'uni_websocket' ? '-1s' : '20ms'; // Its ping frames do.
    const server = await startNode(t, { client: { ping_interval: '50ms', pong_timeout } });
    const client = await OneWayClient.connect(server, transport);

    assert.deepEqual(await client.nextPushes(4), [{}, {}, {}, {}]);
  });

  test(`${transport}: a connect that fails is one disconnect push`, async (t) => {
    const server = await startNode(t, {
      client: {
        connect_code_to_unidirectional_disconnect: {
          enabled: true, transforms: [{ code: 110, to: { code: 4001, reason: 'too late' } }],
        },
      },
    });

    await checkCases({
      'no token': [{}, [3501]],
      'a bad token': [{ token: 'nonsense' }, [3500]],
      'an expired token': [{ token: expired }, [3005]],
      'an unknown namespace': [{ token, subs: { 'no:such': {} } }, [3501]],
      'an error with a transform': [{ token: signToken({ sub: 'ann', expire_at: 1 }) }, [4001]],
    }, async (request) => {
      const client = await OneWayClient.open(server, transport, request);
      return (await farewell(client)).map((push) => push.disconnect.code);
    });
  });
}

for (const transport of ['uni_sse', 'uni_http_stream']) {
  test(`${transport}: connect_code_to_http_response turns failures into statuses`, async (t) => {
    const transforms = [
      { code: 109, to: { status_code: 401, body: 'get a new tokén' } },
      { code: 3500, to: { status_code: 503 } },
      { code: 110, to: { status_code: 204 } },
      { code: 3005, to: { status_code: 418 } }, // What 109 and 110 would otherwise become.
    ];
    const server = await startNode(t, {
      client: { allowed_origins: ['https://example.com'] },
      [transport]: { enabled: true, connect_code_to_http_response: { enabled: true, transforms } },
    });

    await checkCases({
      'an error': [{ token: expired }, [401, 'get a new tokén']],
      'a disconnect': [{ token: 'nonsense' }, [503, 'invalid token']],
      'a status with no body': [{ token: signToken({ sub: 'ann', expire_at: 1 }) }, [204, '']],
      'a code that is not listed': [{}, [500, 'Internal Server Error']],
    }, async (request) => {
      const { status, headers, body } = await server.request('POST', `/connection/${transport}`, {
        headers: { Origin: 'https://example.com' }, body: JSON.stringify(request),
      });
      assert.equal(headers['access-control-allow-origin'], 'https://example.com');
      return [status, body];
    });

    const client = await OneWayClient.connect(server, transport);
    await server.result('disconnect', { user: 'ann', disconnect: { code: 3500, reason: 'later' } });
    assert.deepEqual(await client.rest(), [{ disconnect: { code: 3500, reason: 'later' } }]);
    assert.equal(client.ending, 1000);
  });
}

test('uni_sse: a bare GET is an anonymous client, and a POST may span lines', async (t) => {
  const server = await startNode(t, { client: { allow_anonymous_connect_without_token: true } });
  const responses = [
    server.request('GET', '/connection/uni_sse'),
    server.request('POST', '/connection/uni_sse', { body: '{\r\n  "name": "test"\r\n}\r\n' }),
  ];

  await until(async () => (await server.nodeInfo()).num_clients === 2);
  await server.stop();

  for (const { body } of await Promise.all(responses)) assert.match(body, /^\r\ndata: \{"connect"/);
});

test('curl is a client, as the docs show', async (t) => {
  const server = await startNode(t);
  const command = snippet('transports.md', 'sh', { 'https://gyre.example.com': server.url });
  const curl = new Process(['sh', '-c', `exec ${command}`], { env: { TOKEN: token, no_proxy: '*' } });

  await curl.until(() => curl.stdout.includes('"connect"'), 'the connect push');
  await server.publish('news', { text: 'Hello' });
  await server.stop();

  assert.equal(await curl.exited(), 0);
  const shown = snippet('transports.md', 'json').split('\n').filter((line) => line !== '{}');
  assert.deepEqual(curl.stdout.split('\n').slice(1), shown.slice(1));
});

test('uni_websocket: the first message is the request, and later ones are ignored', async (t) => {
  const server = await startNode(t);
  const client = await OneWayClient.open(server, 'uni_websocket');

  client.socket.send(JSON.stringify({ token, subs: { news: {} } }, null, 2));
  client.socket.send('nonsense');
  client.socket.ping();
  await once(client.socket, 'pong');
  await server.publish('news', 1);

  assert.deepEqual((await client.nextPush()).connect.subs, { news: {} });
  assert.deepEqual(await client.nextPush(), { channel: 'news', pub: { data: 1 } });
});

test('uni_websocket: a first message that is malformed, too long or missing', async (t) => {
  const server = await startWebSocket(t, { message_size_limit: 100 });
  const hasty = await startNode(t, { client: { stale_close_delay: '50ms' } });

  await checkCases({
    malformed: [server, '{', [3501, []]],
    'too long': [server, '{}'.padEnd(101), [1009, []]],
    missing: [hasty, undefined, [3502, [{ disconnect: { code: 3502, reason: 'stale' } }]]],
  }, async (to, message) => {
    const client = await OneWayClient.open(to, 'uni_websocket');
    if (message) client.socket.send(message);
    const pushes = await client.rest();
    return [client.ending, pushes];
  });
});

test('uni_websocket: the handshake', async (t) => {
  const server = await startNode(t);

  await checkCases({
    'a subprotocol': [PATH, { 'Sec-WebSocket-Protocol': 'centrifuge-protobuf' }, [101, '']],
    'an origin': [PATH, { Origin: 'https://example.com' }, [403, 'Forbidden\n']],
    'a malformed request': [withConnect(PATH, '{'), {}, [400, 'invalid connect request\n']],
    'and no upgrade': [withConnect(PATH, '{'), { Upgrade: null }, [400, 'invalid connect request\n']],
  }, async (path, headers) => {
    const response = await server.rawRequest(handshake({ path, headers }));
    assert.equal(response.headers['sec-websocket-protocol'], undefined);
    return [response.status, response.body];
  });
});

test('uni_websocket: a client that answers no ping frame is dropped', async (t) => {
  const server = await startNode(t, { client: { ping_interval: '200ms', pong_timeout: '100ms' } });
  const client = await OneWayClient.open(server, 'uni_websocket', { token }, { autoPong: false });

  const pushes = await client.rest();

  assert.deepEqual([client.ending, pushes.filter((push) => push.disconnect)], [1006, []]);
});

test('uni_websocket: a close frame is echoed', async (t) => {
  const server = await startNode(t);
  const raw = await server.rawWebSocket({ path: withConnect(PATH, JSON.stringify({ token })) });

  raw.write(frame(Opcode.close, Buffer.from([0x03, 0xe8])));

  assert.deepEqual(await raw.readClose(), { code: 1000, reason: '' });
  assert.equal((await raw.readToEnd()).length, 0);
});

test('uni_websocket: join_push_messages merges what is waiting', async (t) => {
  const server = await startWebSocket(t, { join_push_messages: true }, {
    client: { write_delay: '1h', write_with_timer: true },
  });
  const client = await OneWayClient.open(server, 'uni_websocket', { token, subs: { news: {} } });
  await until(() => server.subscriberCount('news'));

  await server.publishAll('news', [1, 2, 3]);
  await server.result('disconnect', { user: 'ann' });

  assert.deepEqual([(await client.rest()).length, client.messages.length], [5, 1]);
});

test('uni_websocket: the disconnect push and the close frame can each be left out', async (t) => {
  await checkCases({
    'no push': [{ disable_disconnect_push: true }, [0, 3503]],
    'no frame': [{ disable_closing_handshake: true }, [1, 1006]],
    neither: [{ disable_disconnect_push: true, disable_closing_handshake: true }, [0, 1006]],
  }, async (options) => {
    const server = await startWebSocket(t, options);
    const client = await OneWayClient.connect(server, 'uni_websocket');
    await server.result('disconnect', { user: 'ann' });
    return [(await client.rest()).length, client.ending];
  });
});
