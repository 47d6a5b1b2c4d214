// gyre publish, subscribe and checkhealth, against a running server.
import assert from 'node:assert/strict';
import { createServer } from 'node:http';
import { test } from 'node:test';
import {
  API_KEY, GYRE, Process, Relay, SECRET, defer, listenOnLoopback, makeCertificate, put, range,
  runGyre, signToken, startServer, tempDir, tlsOptions, until,
} from '../support/js/index.js';

const CHANNELS = {
  channel: {
    namespaces: [
      { name: 'kept', history_size: 1000, history_ttl: '1h' },
      { name: 'short', history_size: 1, history_ttl: '1h' },
      { name: 'objects', publication_data_format: 'json_object', history_size: 9, history_ttl: '1h' },
      { name: 'open', allow_subscribe_for_client: true, allow_publish_for_client: true },
    ],
  },
};

/** The server's configuration leaves the port to chance, so the command is told. */
const addressed = (server, args) =>
  args.includes('--url') ? args : [...args, '-p', String(server.port)];
const patient = (args) => (args.includes('--timeout') ? args : [...args, '--timeout', '1m']);
const urlOf = ({ port }) => ['--url', `http://127.0.0.1:${port}`];

/** Runs a command in the server's directory, and so with its configuration. */
const run = (server, ...args) => runGyre(patient(addressed(server, args)), { cwd: server.directory });

async function publishLines(server, input, ...args) {
  put(server, 'input', input);
  const command = [GYRE, ...patient(addressed(server, ['publish', ...args]))];
  const shell = ['sh', '-c', 'exec "$@" <input', 'sh', ...command];
  return new Process(shell, { cwd: server.directory }).finished();
}

/** A gyre subscribe that has said it is subscribed. */
async function subscribe(t, server, ...args) {
  const command = [GYRE, ...patient(addressed(server, ['subscribe', ...args]))];
  const gyre = new Process(command, { cwd: server.directory });
  defer(t, () => gyre.signal('SIGKILL'));
  gyre.said = (pattern) => gyre.until(() => pattern.test(gyre.stderr), String(pattern));
  gyre.lines = () => gyre.stdout.split('\n').slice(0, -1).map((line) => JSON.parse(line));
  gyre.printed = (count) => gyre.until(() => gyre.lines().length >= count, `${count} lines`);
  await gyre.said(/subscribed to/);
  return gyre;
}

async function succeeds(running) {
  const { status, stdout, stderr } = await running;
  assert.equal(status, 0, stderr);
  return stdout;
}

async function fails(running, expected, message) {
  const { status, stderr } = await running;
  assert.match(stderr, message);
  assert.equal(status, expected);
  assert.ok(!stderr.includes(API_KEY) && !stderr.includes(SECRET));
}

async function history(server, channel) {
  const { publications = [] } = await server.result('history', { channel, limit: -1 });
  return publications.map(({ data }) => data);
}

test('what publish sends, subscribe prints, even in a private channel', async (t) => {
  const server = await startServer(t, CHANNELS);
  const payloads = ['{"a": [1,\n2]}', '{}', '[1,2]', '[[1],[2]]', '-1', '12345678901234567890.5', '"é"'];
  const gyre = await subscribe(t, server, '$kept:a', '--count', String(payloads.length + 2));
  for (const data of payloads) assert.equal(await succeeds(run(server, 'publish', '$kept:a', data)), '');
  const result = await succeeds(
    run(server, 'publish', '--tag', 'a=b=c', '--tag', 'd=', '$kept:a', '--text', 'say "hi"', '-v'),
  );
  assert.equal(JSON.parse(result).offset, payloads.length + 1);
  await server.result('publish', { channel: '$kept:a', b64data: '/wA=', skip_history: true });

  assert.deepEqual((await succeeds(gyre.finished())).split('\n'), [
    ...payloads.map((data, i) => `{"channel":"$kept:a","data":${data.replace('\n', '')},"offset":${i + 1}}`),
    '{"channel":"$kept:a","data":"say \\"hi\\"","offset":8,"tags":{"a":"b=c","d":""}}',
    '{"channel":"$kept:a","b64data":"/wA="}',
    '',
  ]);
});

test('--data-only goes on after a payload that is not JSON', async (t) => {
  const server = await startServer(t, CHANNELS);
  const gyre = await subscribe(t, server, 'kept:a', '--data-only', '-n', '2');
  await server.result('publish', { channel: 'kept:a', b64data: '/wA=' });
  await server.publish('kept:a', 1);
  assert.equal(await succeeds(gyre.finished()), '{"b64data":"/wA="}\n1\n');
});

test('lines are published in order, whatever their size and ending', async (t) => {
  const server = await startServer(t, CHANNELS);
  const values = [...range(1, 250), 'x'.repeat(300_000), 'last'];
  const gyre = await subscribe(t, server, 'kept:a', '--data-only', '-n', String(values.length));
  await succeeds(publishLines(server, values.map((value) => JSON.stringify(value)).join('\r\n \n'), 'kept:a'));
  await succeeds(gyre.finished());
  assert.deepEqual(gyre.lines(), values);

  await succeeds(publishLines(server, 'one\r\n\n\ttwo\n', 'kept:b', '--text'));
  assert.deepEqual(await history(server, 'kept:b'), ['one', '', '\ttwo']);
});

test('a line is passed on without waiting for the next', async (t) => {
  const server = await startServer(t, CHANNELS);
  const client = await server.connect({ channels: ['open:to'] });
  const script = '"$0" subscribe open:from -d -n 2 "$@" | "$0" publish open:to "$@"';
  const pipe = new Process(['sh', '-c', script, GYRE, ...patient(urlOf(server))], { cwd: server.directory });
  await until(() => server.subscriberCount('open:from'));
  for (const n of [1, 2]) {
    await server.publish('open:from', { n });
    assert.deepEqual(await client.nextPayloads(1), [{ n }]);
  }
  await succeeds(pipe.finished());
});

test('after a failure, publish says what became of each line', async (t) => {
  const server = await startServer(t, { ...CHANNELS, http_api: { max_request_body_size: 1000 } });
  await fails(publishLines(server, '1\n\n2\noops\n3\n', 'kept:a'), 1, /line 4 is not JSON.*published 2, all before/);
  assert.deepEqual(await history(server, 'kept:a'), [1, 2]);

  await fails(publishLines(server, '{}\n1\n2\n{"b":1}\n', 'objects:a'), 1,
    /lines 2 to 3: .*107.*\n.*published 2, and sent nothing after line 4/);
  assert.deepEqual(await history(server, 'objects:a'), [{}, { b: 1 }]);

  // The batches keep within the server's limit, and only a line that cannot is refused.
  const input = `${range(1, 50).join('\n')}\n${'9'.repeat(200_000)}\n1\n`;
  await fails(publishLines(server, input, 'kept:b'), 1, /line 51 is too long.*published 50/);
  assert.deepEqual(await history(server, 'kept:b'), range(1, 50));
  await fails(publishLines(server, Buffer.from([0xff]), 'kept:c', '-t'), 1, /line 1 is not UTF-8/);

  const relay = await Relay.start(t, server.port);
  relay.silence();
  await fails(publishLines(server, '1\n2\n', 'kept:d', ...urlOf(relay), '--timeout', '1s'), 1,
    /timed out.*published 0, and perhaps lines 1 to 2/);
});

test('a refusal names its cause', async (t) => {
  const server = await startServer(t, CHANNELS);
  for (const [args, status, message] of [
    [['publish', 'a', 'hello'], 1, /the data is not JSON; --text/],
    [['publish', 'a', ''], 1, /the data is not JSON/],
    [['publish', 'none:a', '1'], 1, /102 "unknown channel"; it has no such namespace/],
    [['publish', 'a', '1', '--http_api.key=wrong'], 1, /refused the API key/],
    [['publish', 'a', '1', '--http_api.handler_prefix=/x'], 1, /x\/batch answered with status 404/],
    [['subscribe', 'none:a'], 1, /refused the subscription with 102/],
    [['subscribe', 'a', '--client.token.hmac_secret_key=wrong'], 1, /3500 "invalid token"; check/],
    [['subscribe', 'a', '--token', signToken({ sub: 'ann' })], 1, /103.*give --subscription-token/],
    [['subscribe', 'a', '--token', signToken({ sub: 'ann', exp: 1 })], 1, /109 "token expired"/],
    [['subscribe', 'a', '--websocket.handler_prefix=/x'], 1, /status 404.*websocket\.disabled/],
    [['subscribe'], 2, /channel is required/],
    [['subscribe', 'a', '--count', '-1'], 2, /--count/],
    [['subscribe', 'a', '--retry', '5'], 2, /--retry: takes a duration/],
    [['publish', 'a', '1', '--tag', 'a'], 2, /--tag: takes NAME=VALUE/],
    [['publish', 'a', '1', '--url', 'localhost:8000'], 2, /--url: is not usable/],
    [['publish', 'a', '1', '--insecure'], 2, /has no TLS/],
  ]) {
    await fails(run(server, ...args), status, message);
  }

  const bare = (args, env) => runGyre(patient([...args, ...urlOf(server)]), { cwd: tempDir(t), env });
  await fails(bare(['publish', 'a', '1']), 1, /wants an API key/);
  await fails(bare(['subscribe', 'a']), 1, /no token was sent/);
  await succeeds(bare(['publish', 'version', '1'], { GYRE_HTTP_API_KEY: API_KEY }));

  await server.stop();
  for (const args of [['publish', 'a', '1'], ['subscribe', 'a'], ['checkhealth']]) {
    await fails(run(server, ...args), 1, /127\.0\.0\.1:\d+\/.*: Connection refused while connecting\n$/);
  }
});

test('the tokens that subscribe makes follow the configuration', async (t) => {
  const server = await startServer(t, {
    ...CHANNELS,
    client: {
      token: { audience: 'web', issuer: 'me', user_id_claim: 'uid' },
      subscription_token: { enabled: true, hmac_secret_key: 'another', audience: 'channels' },
      // A publisher's info is printed too.
      insecure: true,
    },
  });
  const gyre = await subscribe(t, server, '$open:a', '--user', 'bob', '-n', '1');
  const { connections } = await server.result('connections', { user: 'bob' });
  assert.deepEqual(Object.values(connections).map(({ app_name }) => app_name), ['gyre-cli']);

  const client = await server.connect({ claims: { uid: 'ann', aud: 'web', iss: 'me', info: { a: 1 } } });
  await client.call('publish', { channel: '$open:a', data: { n: 1 } });
  await succeeds(gyre.finished());
  const [{ info }] = gyre.lines();
  assert.deepEqual([info.user, info.conn_info], ['ann', { a: 1 }]);
});

test('subscribe answers pings', async (t) => {
  const server = await startServer(t, { client: { ping_interval: '1s', pong_timeout: '900ms' } });
  await subscribe(t, server, 'a', '--allow-gaps');
  await until(async () => {
    const { connections = {} } = await server.result('connections', { user: 'gyre-cli' });
    return Object.values(connections).some(({ ping_pong_latency_ms: latency = 0 }) => latency >= 0);
  });
});

async function subscribeThroughRelay(t, channel, ...args) {
  const server = await startServer(t, CHANNELS);
  const relay = await Relay.start(t, server.port);
  const gyre = await subscribe(t, server, channel, '--data-only', ...urlOf(relay), ...args);
  await server.publish(channel, 1);
  await gyre.printed(1);
  return { server, relay, gyre };
}

test('subscribe recovers what it missed, once and in order', async (t) => {
  const claims = { sub: 'ann', subs: { 'kept:a': { override: { force_recovery: { value: true } } } } };
  for (const args of [[], ['--token', signToken(claims)]]) {
    const { server, relay, gyre } = await subscribeThroughRelay(t, 'kept:a', '-n', '4', ...args);
    relay.cut();
    await server.publishAll('kept:a', [2, 3]);
    relay.restore();
    await gyre.said(/subscribed again/);
    await server.publish('kept:a', 4);
    await succeeds(gyre.finished());
    assert.deepEqual(gyre.lines(), [1, 2, 3, 4]);
  }
});

test('subscribe notices a network that has gone silent', async (t) => {
  const { server, relay, gyre } = await subscribeThroughRelay(t, 'kept:a', '-n', '2', '--timeout', '3s');
  relay.silence();
  relay.restore();
  await server.publish('kept:a', 2);
  assert.match((await gyre.finished()).stderr, /did not answer a ping/);
  assert.deepEqual([gyre.status, gyre.lines()], [0, [1, 2]]);
});

test('subscribe names the status of a refusal whose body never ends', async (t) => {
  const other = createServer((request, response) => response.writeHead(403).write('no'));
  const args = ['subscribe', 'a', ...urlOf({ port: await listenOnLoopback(t, other) })];
  await fails(runGyre(args, { cwd: tempDir(t) }), 1, /answered with status 403/);
});

test('what subscribe cannot recover ends it with 3', async (t) => {
  for (const [channel, options, message] of [
    ['plain', {}, /the subscription has no recovery/],
    ['short:a', {}, /history does not reach back/],
    ['kept:a', { skip_history: true }, /bypass its history/],
  ]) {
    const { server, relay, gyre } = await subscribeThroughRelay(t, channel);
    await server.publish(channel, 2, options);
    await gyre.printed(2);
    relay.cut();
    await server.publishAll(channel, [3, 4]);
    relay.restore();
    await fails(gyre.finished(), 3, message);
    assert.deepEqual(gyre.lines(), [1, 2]);
  }
});

test('a recovery that is too large for one reply is printed whole', async (t) => {
  const { server, relay, gyre } = await subscribeThroughRelay(t, 'kept:a', '-n', '4');
  const missed = Array(3).fill('x'.repeat(2 ** 19));
  relay.cut();
  await server.publishAll('kept:a', missed);
  relay.restore();
  await succeeds(gyre.finished());
  assert.deepEqual(gyre.lines(), [1, ...missed]);
});

test('a recovery that is larger than any reply is printed whole', async (t) => {
  const { server, relay, gyre } = await subscribeThroughRelay(t, 'kept:a', '-n', '4');
  const missed = Array(3).fill('x'.repeat(3 * 2 ** 19));
  relay.cut();
  await server.publishAll('kept:a', missed);
  relay.restore();
  await succeeds(gyre.finished());
  assert.deepEqual(gyre.lines().map((line) => line.length ?? line), [1, ...missed.map(({ length }) => length)]);
});

test('with --allow-gaps, subscribe warns and goes on', async (t) => {
  const { server, relay, gyre } = await subscribeThroughRelay(t, 'plain', '--allow-gaps', '-n', '2');
  relay.reset();
  await gyre.said(/warning: publications may have been missed[^]*subscribed again/);
  await server.publish('plain', 2);
  await succeeds(gyre.finished());
  assert.deepEqual(gyre.lines(), [1, 2]);
});

test('subscribe gives up when it is sent away, or the server stays away', async (t) => {
  const server = await startServer(t, CHANNELS);
  for (const [method, message] of [['disconnect', /3503/], ['unsubscribe', /2000/]]) {
    const gyre = await subscribe(t, server, 'kept:a');
    await server.result(method, { user: 'gyre-cli', channel: 'kept:a' });
    await fails(gyre.finished(), 1, message);
  }
  const gyre = await subscribe(t, server, 'kept:a', '--retry', '200ms');
  await server.stop();
  await fails(gyre.finished(), 1, /3001 "shutdown"; reconnecting\n.*could not reconnect in 200ms/);
});

test('over TLS, the configured certificate is trusted, and no other', async (t) => {
  const [pair, other] = [makeCertificate(), makeCertificate({ name: 'other' })];
  const files = { 'cert.pem': pair.cert, 'other.pem': other.cert, 'other.key': other.key };
  // The certificate is not for this address.
  const listener = { address: '127.0.0.2', tls: tlsOptions(pair, { client_ca_pem: other.cert }) };
  const server = await startServer(t, { http_server: listener }, { files });
  const identity = ['--cert', 'other.pem', '--key', 'other.key'];
  const url = ['--url', `wss://127.0.0.2:${server.port}`];
  const accepted = [[], [...url, '--ca-cert', 'cert.pem', '--server-name', 'localhost'], [...url, '--insecure']];

  const gyre = await subscribe(t, server, 'a', '-n', String(accepted.length), ...identity);
  for (const [args, message] of [
    [['--http_server.tls.cert_pem=other.pem'], /certificate refused.*not the one in the configuration/],
    [url, /certificate refused \(self.signed/],
    [[...url, '--ca-cert', 'cert.pem'], /certificate refused \(IP address mismatch/],
    [['--ca-cert', 'missing.pem'], /--ca-cert: the file/],
  ]) {
    await fails(run(server, 'publish', 'a', '0', ...identity, ...args), 1, message);
    await fails(run(server, 'subscribe', 'a', ...identity, ...args), 1, message);
  }
  await fails(run(server, 'publish', 'a', '0'), 1, /give one with --cert and --key/);
  for (const args of accepted) await succeeds(run(server, 'publish', 'a', '1', ...identity, ...args));
  await succeeds(gyre.finished());
  assert.deepEqual(gyre.lines().map(({ data }) => data), [1, 1, 1]);
});

test('publish and checkhealth go to the internal listener, and readiness ends with a drain', async (t) => {
  const server = await startServer(
    t,
    { http_server: { tls: tlsOptions(makeCertificate()), tls_external: true }, shutdown: { drain: '1h' } },
    { args: ['--http_server.internal_port=0'] },
  );
  const { port } = await server.logged(/listening for internal endpoints/);
  const internal = (...args) => run(server, ...args, `--http_server.internal_port=${port}`);
  const gyre = await subscribe(t, server, 'a');
  await subscribe(t, server, 'b');
  await succeeds(internal('publish', 'a', '1'));
  await gyre.printed(1);
  await succeeds(internal('checkhealth', '--ready'));

  server.process.signal('SIGTERM');
  await server.logged(/draining/);
  await succeeds(internal('checkhealth'));
  await fails(internal('checkhealth', '--ready'), 1, /503: "the node is shutting down"/);
});

test('publish writes a key of a map, and both commands say what they cannot do with one', async (t) => {
  const namespaces = [{ name: 'board', subscription_type: 'map', map: { mode: 'persistent' } }];
  const server = await startServer(t, { channel: { namespaces } });

  const written = await run(server, 'publish', 'board:1', '--map-key', 'ann', '{"n": 1}', '--tag', 'team=red', '-v');

  const { entries: [{ key, data, tags }], epoch } = await server.result('map_read_state', { channel: 'board:1', limit: -1 });
  assert.deepEqual([key, data, tags], ['ann', { n: 1 }, { team: 'red' }]);
  assert.deepEqual([written.status, JSON.parse(written.stdout)], [0, { offset: 1, epoch }]);
  const elsewhere = { cwd: tempDir(t), env: { GYRE_CLIENT_TOKEN_HMAC_SECRET_KEY: SECRET } };
  for (const [failing, message] of [
    [run(server, 'publish', 'board:1', '1'), /the channel is a map; give --map-key/],
    [run(server, 'publish', 'news', '--map-key', 'ann', '1'), /the channel is not a map/],
    [run(server, 'subscribe', 'board:1'), /is a map or a shared poll, and this command reads only streams/],
    [runGyre(patient(['subscribe', 'board:1', ...urlOf(server)]), elsewhere), /a map is refused too/],
  ]) {
    const { status, stderr } = await failing;
    assert.match(stderr, message);
    assert.equal(status, 1);
  }
});
