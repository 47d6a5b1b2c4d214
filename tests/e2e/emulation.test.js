// The two-way HTTP transports: a stream one way, and the emulation endpoint the other.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { describe, test } from 'node:test';
import {
  EMULATED, OneWayClient, THREADS, checkCases, emulate, range, signToken, startKeyServer, startNode,
  takesAtLeast, unixTime,
} from '../support/js/index.js';

const UUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;

const publishing = (id, data = id) => ({ id, publish: { channel: 'news', data } });
const ascending = (numbers) => [...numbers].sort((a, b) => a - b);

for (const [threadsName, threads] of THREADS) {
  for (const [transport, format] of EMULATED) {
    const name = `${transport} in ${format}, ${threadsName}`;

    test(`a client talks with one on WebSocket, and is told why it ends: ${name}`, async (t) => {
      const server = await startNode(t, { node: { threads } });
      const ann = await server.connect({ transport, format, channels: ['news'] });
      const bob = await server.connect({ user: 'bob', channels: ['news'] });
      const large = 'é'.repeat(20_000);

      await ann.publish('news', 'from ann');
      await bob.publish('news', large);
      assert.deepEqual(await ann.nextPayloads(2), ['from ann', large]);
      assert.deepEqual(await bob.nextPayloads(2), ['from ann', large]);
      assert.equal(await ann.refusal('history', { channel: 'news' }), 108);

      const { client, session, node } = ann.connection;
      assert.match(session, UUID);
      assert.notEqual(session, client);
      assert.equal(node, (await server.nodeInfo()).uid);

      await server.result('disconnect', { user: 'ann', disconnect: { code: 4500, reason: 'bye' } });
      assert.equal(await ann.disconnected(), 4500);
      assert.deepEqual(new Set(await Promise.all(ann.posts)), new Set([204]));
    });

    test(`overlapping requests all run, each in its own order: ${name}`, async (t) => {
      const server = await startNode(t, { node: { threads } });
      const client = await server.connect({ transport, format, channels: ['news'] });
      // Each has more commands than a session runs in one turn, so the others find it busy.
      const requests = range(1, 8).map((n) => range(100 * n, 100 * n + 69));

      for (const ids of requests) client.send(...ids.map((id) => publishing(id)));

      const payloads = await client.nextPayloads(requests.flat().length);
      const firsts = payloads.filter((id) => id % 100 === 0);
      assert.deepEqual(payloads, firsts.flatMap((first) => range(first, first + 69)));
      assert.deepEqual(ascending(payloads), requests.flat());
      for (const id of requests.flat()) assert.deepEqual(await client.reply(id), { id, publish: {} });
      assert.deepEqual(new Set(await Promise.all(client.posts)), new Set([204]));
    });
  }

  test(`requests that race their streams' ends are all answered, ${threadsName}`, async (t) => {
    const server = await startNode(t, { node: { threads } });

    await Promise.all(range(1, 12).map(async (n) => {
      const client = await server.connect({ transport: 'sse', user: `u${n}` });
      for (const id of range(2, 20)) client.send(publishing(id));
      await client.posts[n];
      await (n % 2 === 0 ? client.destroy() : server.result('disconnect', { user: `u${n}` }));
      assert.deepEqual(new Set(await Promise.all(client.posts)), new Set([204]));
    }));
  });
}

for (const [transport, format] of EMULATED) {
  test(`pongs keep a stream alive, and their absence ends it: ${transport} in ${format}`, async (t) => {
    const patient = await startNode(t, { client: { ping_interval: '4s', pong_timeout: '3900ms' } });
    const strict = await startNode(t, { client: { ping_interval: '200ms', pong_timeout: '100ms' } });
    const alive = await patient.connect({ transport, format });
    const mute = await strict.connect({ transport, format, answerPings: false });

    assert.equal(await mute.disconnected(), 3012);
    await alive.until(() => alive.pings > 0);
    await alive.posts[0];
    await alive.sync();
    alive.send({}); // A second pong is an error only if the first one counted.
    assert.equal(await alive.disconnected(), 3501);
  });
}

test('SSE opens by POST too, and commands may come with the connect', async (t) => {
  const server = await startNode(t);
  const client = await server.open({ transport: 'sse', method: 'POST' });

  client.send(
    { id: 1, connect: { token: signToken({ sub: 'ann' }) } },
    { id: 2, subscribe: { channel: 'news' } },
    publishing(3),
  );

  assert.deepEqual(await client.nextPayloads(1), [3]);
});

test('a connect that fails is told in the stream, with status 200', async (t) => {
  const server = await startNode(t, { client: { stale_close_delay: '100ms' } });
  const connect = (token) => JSON.stringify({ id: 1, connect: { token } });

  await checkCases({
    'an empty body': ['', [3501]],
    'not JSON': ['{', [3501]],
    'not a connect': [JSON.stringify(publishing(1)), [3501]],
    'a bad token': [connect('nonsense'), [3500]],
    'an expired token': [connect(signToken({ sub: 'ann', exp: unixTime(-60) })), [109, 3502]],
  }, async (body) => {
    const response = await server.request('POST', '/connection/http_stream', { body });
    assert.equal(response.status, 200);
    return response.body.trimEnd().split('\n').map((line) => JSON.parse(line))
      .map(({ error, push }) => (error ?? push.disconnect).code);
  });
});

test('a request that reaches no session runs nothing', async (t) => {
  const server = await startNode(t, { emulation: { max_request_body_size: 300 } });
  const client = await server.connect({ transport: 'sse', channels: ['news'] });
  const gone = await server.connect({ transport: 'sse', user: 'bob' });
  await server.result('disconnect', { user: 'bob' });
  const { node, session } = client.connection;
  const request = (changes) =>
    JSON.stringify({ node, session, data: JSON.stringify(publishing(9)), ...changes });

  await checkCases({
    'an empty body': ['', 400],
    'not JSON': ['{', 400],
    'JSON called Protobuf': [request(), { 'Content-Type': 'application/octet-stream' }, 400],
    'another node': [request({ node: session }), 404],
    'no node': [request({ node: undefined }), 404],
    'no session': [request({ session: undefined }), 204],
    'the client id as the session': [request({ session: client.connection.client }), 204],
    'a closed session': [request({ session: gone.connection.session }), 204],
    'data that is no string': [request({ data: publishing(9) }), 400],
    'no data': [request({ data: undefined }), 400],
    'a long body': [request().padEnd(301), 413],
  }, async (body, headers) => (await server.request('POST', '/emulation', { body, headers })).status);

  assert.equal((await server.request('GET', '/emulation')).status, 405);
  await client.assertQuiet();
  assert.ok(!server.process.stderr.includes(session), 'the log shows a session id');
});

test('a one-way session takes no commands', async (t) => {
  const server = await startNode(t);
  const listener = await server.connect({ channels: ['news'] });
  const { node } = (await server.connect({ transport: 'sse' })).connection;
  const { session } = (await OneWayClient.connect(server, 'uni_sse')).connection;

  assert.equal(await emulate(server, { node, session }, [publishing(1)]), 204);

  await listener.assertQuiet();
});

test('a malformed command closes the stream, after those before it have run', async (t) => {
  const server = await startNode(t);
  const client = await server.connect({ transport: 'http_stream' });

  client.send(publishing(2), 'nonsense');

  assert.deepEqual(await client.reply(2), { id: 2, publish: {} });
  assert.equal(await client.disconnected(), 3501);
  assert.deepEqual(await Promise.all(client.posts), [204]);
});

/**
 * A client whose session is busy until release(): it has sent subscribes whose tokens each need a
 * key set of their own, from an endpoint that does not answer, and they run one at a time.
 */
async function busyClient(t, config) {
  const realms = range(1, 60).map((n) => `r${n}`);
  const keySets = Object.assign(await startKeyServer(t, {}), { held: [] });
  const subscription_token = {
    enabled: true,
    jwks_public_endpoint: `${keySets.url}/{{realm}}`,
    issuer_regex: `^(?P<realm>${realms.join('|')})$`,
  };
  const server = await startNode(t, {
    client: { subscription_token, ping_interval: '1h', concurrency: 1 }, node: { threads: 4 }, ...config,
  });
  const client = await server.connect({ transport: 'http_stream', channels: ['news'] });

  const asked = once(keySets.server, 'request');
  client.send(...realms.map((iss, i) => {
    const token = signToken({ sub: 'ann', channel: iss, iss }, { alg: 'ES256', kid: 'unknown' });
    return { id: 10_000 + i, subscribe: { channel: iss, token } };
  }));
  await asked;
  await Promise.all(client.posts.splice(0));

  return { server, client, release: keySets.release };
}

// This runs alone, because the thousand requests of a test below could hold up release() for longer
// than a request may wait.
test('requests to a busy session wait unanswered, and then all run, on 4 threads', async (t) => {
  const { client, release } = await busyClient(t);
  let answered = 0;
  for (const id of range(101, 120)) client.send(publishing(id));
  for (const post of client.posts) post.then(() => (answered += 1));

  assert.equal((await client.reply(10_000)).error.code, 100);
  assert.deepEqual([answered, client.pushes], [0, []]);
  release();

  assert.deepEqual(ascending(await client.nextPayloads(20)), range(101, 120));
  assert.deepEqual(new Set(await Promise.all(client.posts)), new Set([204]));
});

describe('while a session is busy, on 4 threads', { concurrency: true }, () => {
  test('a request that waits 10 s ends the stream', async (t) => {
    const { server, client } = await busyClient(t);

    const status = await takesAtLeast(10_000, () => emulate(server, client.connection, [publishing(9)]));

    assert.deepEqual([status, await client.disconnected()], [429, 3013]);
    await server.logged(/waited too long/);
  });

  for (const [what, count, data] of [['1 MiB', 18, 'x'.repeat(60_000)], ['1,024 requests', 1025, 1]]) {
    test(`more than ${what} waiting ends the stream`, async (t) => {
      const { server, client } = await busyClient(t);

      for (const id of range(1, count)) client.send(publishing(id, data));

      assert.equal(await client.disconnected(), 3013);
      assert.deepEqual(await Promise.all(client.posts), Array(count).fill(429));
      await server.logged(/too many emulation requests/);
    });
  }

  test('a hang-up answers the requests that wait', async (t) => {
    const { client } = await busyClient(t);
    client.send(publishing(9));
    await client.reply(10_000);

    client.destroy();

    assert.deepEqual(await Promise.all(client.posts), [204]);
  });
});

// Not beside the tests above: their floods can keep this request from being sent before the signal.
test('shutdown answers the requests that wait for a busy session', async (t) => {
  const { server, client } = await busyClient(t);
  client.send(publishing(9));
  await client.reply(10_000);

  await server.stop();

  assert.deepEqual([await client.disconnected(), await client.posts[0]], [3001, 204]);
});
