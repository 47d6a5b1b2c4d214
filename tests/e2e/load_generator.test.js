// gyre-bench against real servers and one with faults, and the floor against it.
import assert from 'node:assert/strict';
import { constants } from 'node:crypto';
import http from 'node:http';
import https from 'node:https';
import path from 'node:path';
import { json } from 'node:stream/consumers';
import { test } from 'node:test';
import { WebSocketServer } from 'ws';
import { PROGRAMS, runGenerator } from '../support/js/bench.js';
import {
  DEADLINE_MS, NO_PINGS, Process, SECRET, defer, listenOnLoopback, makeCertificate, openChannels,
  reservePort, startServer, tempDir, tlsOptions,
} from '../support/js/index.js';
import { startNats } from '../support/js/nats.js';

const BRIEF = `--warmup 0.05 --duration 0.2 --timeout ${DEADLINE_MS / 1000}`;
const JOINED = '{"id":1,"connect":{}}\n{"id":2,"subscribe":{}}';
const FAULTS = ['lost', 'duplicated', 'reordered', 'corrupt', 'disconnects', 'refused', 'unsent'];

/** `line` is a scenario and its flags, which override the brief defaults. */
const bench = (port, line, launcher) => runGenerator(`--port ${port} ${BRIEF} ${line}`, launcher);

/** The result of a run that must end with `status`. */
async function measure(port, line, status = 0) {
  const run = await bench(port, `${line} --json`);
  assert.equal(run.status, status, `${line}\n${run.stdout}${run.stderr}`);
  const result = JSON.parse(run.stdout);
  assert.equal(result.ok, status === 0);
  return result;
}

async function assertCannotRun(port, line, cause, launcher) {
  const { status, stdout, stderr } = await bench(port, line, launcher);
  assert.match(stderr, cause);
  assert.deepEqual({ status, stdout }, { status: 2, stdout: '' });
  return stderr;
}

const faultsOf = (result) =>
  Object.fromEntries(FAULTS.filter((name) => result[name] !== 0).map((name) => [name, result[name]]));

const startGyre = (t, config) =>
  startServer(t, { channel: openChannels(), client: NO_PINGS, ...config });

async function startFloor(t, ...args) {
  const floor = new Process([PROGRAMS.GYRE_FLOOR_BIN, '0', ...args]);
  defer(t, () => floor.stop('SIGTERM'));
  const [, port] = await floor.until(() => floor.stdout.match(/listening on (\d+)\n/), 'a port');
  return port;
}

/** The flags for a server with the certificate `cert`. */
const trusting = (t, { cert }) =>
  `--tls --ca-file ${path.join(tempDir(t, { 'ca.pem': cert }), 'ca.pem')}`;

/** A small form of each scenario: how many messages it has, if it is known, and clients for each. */
async function runScenarios(port, flags) {
  for (const [line, messages, audience] of [
    ['paced --clients 20 --rate 50', 10, 20],
    ['burst --clients 10 --outstanding 8', undefined, 10],
    ['spikes --clients 10 --rate 80 --burst 8 --payload 16384', 16, 10],
    ['unicast --clients 20 --rate 200 --payload 1024', 40, 1],
    ['multi --clients 2 --rate 600', 120, 2],
    ['rooms --clients 12 --channels 3 --rate 200 --batch 0', 40, 4],
  ]) {
    const result = await measure(port, `${flags} ${line}`);
    assert.ok(result.published > 0, line);
    assert.equal(result.published, messages ?? result.published, line);
    assert.equal(result.deliveries, result.published * audience, line);
  }
}

for (const flags of ['--dialect json', '--dialect protobuf --batch 5']) {
  test(`every scenario passes on Gyre with ${flags}`, async (t) => {
    await runScenarios((await startGyre(t)).port, flags);
  });

  test(`every scenario passes on the floor with ${flags}`, async (t) => {
    const port = await startFloor(t);
    await runScenarios(port, flags);
    // More than a socket takes at once.
    await measure(port, `spikes --clients 2 --rate 40 --burst 8 --payload 1000000 ${flags}`);
  });
}

test('every scenario passes on NATS, which takes the secret as its token', async (t) => {
  const port = await reservePort(t);
  const websocket = { listen: `127.0.0.1:${port}`, no_tls: true };
  await startNats(t, { websocket, authorization: { token: SECRET, timeout: DEADLINE_MS / 1000 } });
  await runScenarios(port, '--dialect nats');
  await assertCannotRun(port, 'idle --clients 1 --dialect nats --token-secret no', /Authorization/);
});

test('clients use compression or SSE, if the server has it', async (t) => {
  const enabled = { enabled: true };
  const able = await startGyre(t, { websocket: { compression: true }, sse: enabled, uni_sse: enabled });
  const unable = await startGyre(t);
  for (const [transport, cause] of [
    ['deflate', /declined to compress/],
    ['sse', /404 Not Found; check sse.enabled/],
    ['uni_sse', /404 Not Found; check uni_sse.enabled/],
    ['plain_sse', /404 Not Found; check uni_sse.enabled/],
  ]) {
    const line = `spikes --clients 3 --rate 40 --burst 8 --payload 40000 --transport ${transport}`;
    assert.equal((await measure(able.port, line)).deliveries, 24);
    await assertCannotRun(unable.port, line, cause);
  }
});

test('a one-way stream reads several channels, and says why it is turned away', async (t) => {
  const { port } = await startGyre(t, { uni_sse: { enabled: true } });
  for (const [transport, cause] of [
    ['uni_sse', /interrupted by .*invalid token/],
    ['plain_sse', /401 Unauthorized; check --token-secret/],
  ]) {
    const line = `multi --clients 2 --channels 8 --rate 80 --channel-prefix a+b= --transport ${transport}`;
    assert.equal((await measure(port, line)).deliveries, 2 * 16);
    assert.doesNotMatch(await assertCannotRun(port, `${line} --token-secret hunter2`, cause), /hunter2/);
  }
});

test('a gap in a one-way stream fails the run', async (t) => {
  const server = http.createServer((_, response) => {
    response.write('event: connect\ndata: {"connect":{}}\n\n:\n\n');
    response.write('event: gap\ndata: {"channel":"bench0","reason":"trimmed"}\n\n');
  });
  const result = await measure(await listenOnLoopback(t, server), 'idle --clients 1 --transport plain_sse', 1);
  assert.deepEqual(faultsOf(result), { disconnects: 1 });
  assert.match(result.first_trouble, /trimmed/);
});

test('a quiet channel has a latency of its own', async (t) => {
  const { port } = await startGyre(t);
  const result = await measure(port, 'quiet --clients 30 --rate 10 --quiet-rate 50');
  assert.equal(result.deliveries, 2 * 30 + 10);
  assert.ok(result.quiet_p50_us > 0 && result.quiet_p50_us <= result.quiet_max_us);
});

test("it measures the server's CPU and memory if it has the process", async (t) => {
  const { port, process: { pid } } = await startGyre(t);
  const idle = await measure(port, `idle --clients 150 --pid ${pid}`);
  assert.ok(idle.cpu_ns_per_connection > 0);
  assert.ok(idle.rss_before_bytes > 0 && idle.rss_peak_bytes >= idle.rss_idle_bytes);
  assert.equal(idle.cpu_ns_per_delivery, null);

  const paced = await measure(port, `paced --clients 20 --pid ${pid}`);
  assert.ok(paced.cpu_ns_per_delivery > 0);
  assert.ok(paced.thread_cpu_shares.length >= 2);
  assert.deepEqual(paced.process_cpu_shares, { [pid]: paced.server_cpu_share });

  const unmeasured = await measure(port, 'connect --clients 5');
  assert.deepEqual([unmeasured.cpu_ns_per_connection, unmeasured.rss_idle_bytes], [null, null]);
});

test('with --ramp, clients connect one after another', async (t) => {
  const result = await measure((await startGyre(t)).port, 'connect --clients 4 --ramp 0.2');
  // The last one is due after three quarters of the ramp. A slow machine can only add to that.
  assert.ok(result.connect_seconds >= 0.15);
});

test('it measures whole intervals of pings', async (t) => {
  const client = { ping_interval: '50ms', pong_timeout: '-1s' };
  const { port, process: { pid } } = await startGyre(t, { client });
  const line = 'pings --clients 5 --pings 3 --duration 0';
  const result = await measure(port, `${line} --pid ${pid}`);
  assert.ok(result.pings >= 15 && result.cpu_ns_per_ping > 0);
  const floor = await startFloor(t, '20');
  for (const dialect of ['json', 'protobuf']) {
    assert.ok((await measure(floor, `${line} --dialect ${dialect}`)).pings >= 15);
  }
});

test('a run of pings ends if none come, and fails if a client is closed', async (t) => {
  const serve = (onJoined) => {
    const server = http.createServer();
    new WebSocketServer({ server }).on('connection', (socket) => {
      socket.on('error', () => {}).send(JOINED);
      onJoined(socket);
    });
    return listenOnLoopback(t, server);
  };
  const line = 'pings --clients 1 --duration 0';
  await assertCannotRun(await serve(() => {}), `${line} --timeout 2`, /0 of 1 pings have come/);
  const closing = await serve((socket) => socket.once('pong', () => socket.close(3012)).ping());
  assert.deepEqual(faultsOf(await measure(closing, line, 1)), { disconnects: 1 });
});

test('the summary is on standard output and the progress on standard error', async (t) => {
  const { stdout, stderr } = await bench((await startGyre(t)).port, 'paced --clients 3');
  assert.match(stdout, /^paced \(json\): 3 clients in 1 channel, 10 messages\/s/);
  assert.match(stdout, /checks +passed.*\n.*\n +delivered +6 in/);
  assert.match(stderr, /^connecting: 0 of 3\n/);
});

test('it speaks TLS, and checks the certificate', async (t) => {
  const pair = makeCertificate();
  const { port } = await startGyre(t, { http_server: { tls: tlsOptions(pair) } });
  const line = 'spikes --clients 3 --rate 40 --burst 8 --payload 40000 --publishers 2 --tls';
  assert.equal((await measure(port, `${line} ${trusting(t, pair)}`)).deliveries, 24);
  // More than one read takes.
  await measure(port, `${line} ${trusting(t, pair)} --payload 500000 --batch 8`);
  await assertCannotRun(port, line, /TLS: self.signed certificate \(see --ca-file\)/);
});

test("with --tls-resume, every other client resumes the first one's session", async (t) => {
  const pair = makeCertificate();
  const { port } = await startGyre(t, { http_server: { tls: tlsOptions(pair) } });
  const line = `connect --clients 5 ${trusting(t, pair)}`;
  assert.equal((await measure(port, line)).tls_resumed, 0);
  assert.equal((await measure(port, `${line} --tls-resume`)).tls_resumed, 4);
});

test('it prefers AES-128 as browsers do, and notices that sessions are not resumed', async (t) => {
  const pair = makeCertificate();
  const options = { ...pair, honorCipherOrder: false, secureOptions: constants.SSL_OP_NO_TICKET };
  const server = https.createServer(options);
  const ciphers = new Set();
  new WebSocketServer({ server }).on('connection', (socket, request) => {
    ciphers.add(request.socket.getCipher().name);
    socket.on('error', () => {}).send(JOINED);
  });
  const line = `connect --clients 3 ${trusting(t, pair)} --tls-resume`;
  await assertCannotRun(await listenOnLoopback(t, server), line, /resumed 0 of 2 TLS sessions/);
  assert.deepEqual([...ciphers], ['TLS_AES_128_GCM_SHA256']);
});

test('it publishes to the address of the API', async (t) => {
  const [listened, other] = [await startGyre(t), await startGyre(t)];
  const line = `paced --clients 3 --warmup 0 --api-port ${other.port} --timeout 2`;
  assert.deepEqual(faultsOf(await measure(listened.port, line, 1)), { lost: 6 });
});

test('it says why a server turns it away, and repeats no secret', async (t) => {
  const channel = openChannels({}, {
    shut: { allow_subscribe_for_client: false },
    mute: { allow_publish_for_client: false },
  });
  const { port } = await startGyre(t, { channel });
  for (const [flags, cause] of [
    ['--channel-prefix shut:', /subscribe was refused: permission denied.*allow_subscribe_for/],
    ['--channel-prefix none: --dialect protobuf', /subscribe was refused: unknown channel/],
    ['--channel-prefix mute: --client-publish', /publish was refused: .*allow_publish_for_sub/],
    ['--token-secret hunter2', /invalid token \(3500\); check --token-secret/],
    ['--api-key hunter2', /401 Unauthorized; check --api-key/],
    ['--dialect nchan --token-secret hunter2', /upgrade at \/sub was answered with HTTP\/1.1 404/],
  ]) {
    assert.doesNotMatch(await assertCannotRun(port, `paced --clients 2 ${flags}`, cause), /hunter2/);
  }
});

test('it says what is wrong with a command line or with this machine', async (t) => {
  const port = await reservePort(t);
  for (const [line, cause] of [
    ['sprint', /no scenario sprint/],
    ['paced --rate 5 --outstanding 5', /not both/],
    ['paced --rate nan', /--rate: must be/],
    ['paced --payload 31', /--payload/],
    ['paced --clients 2 --channels 3', /some would be empty/],
    ['paced --dialect nats --batch 2', /--batch is only for/],
    ['paced --dialect protobuf --transport sse', /over SSE is only for/],
    ['pings --rate 5', /only while nothing is published/],
    ['rooms --publishers 11', /at most the clients in one channel/],
    ['multi --client-publish', /does not go with --subscriptions/],
    ['paced --dialect nats --patterns', /--patterns is only for/],
    ['connect --claims {"caps":', /--claims must be a JSON object/],
    ['connect --tls-resume', /--tls-resume needs --tls/],
    ['paced --channel-prefix a"b', /--channel-prefix must be/],
    ['paced --clients 1 --pid 4194304', /no process 4194304/],
    ['paced --clients 1', /cannot connect to 127.0.0.1:\d+: Connection refused/],
  ]) {
    await assertCannotRun(port, line, cause);
  }
  const launcher = ['prlimit', '--nofile=100:100'];
  await assertCannotRun(port, 'paced', /5000 clients need \d+ open files.*limit is 100/, launcher);
});

/**
 * Serves two clients properly, but for the second one's third message: `fault(message, socket)`
 * sends that or not, and what it returns is called after the fourth. `answer(response, count)` may
 * end an API call, and then nothing is published.
 */
async function startFaultyServer(t, { fault = (message, socket) => socket.send(message), answer }) {
  let count = 0;
  let afterwards;
  const sockets = [];
  const server = http.createServer(async (request, response) => {
    const { channel, data } = await json(request);
    count += 1;
    await answer?.(response, count);
    if (response.writableEnded) return;
    const message = JSON.stringify({ push: { channel, pub: { data } } });
    const [first, second] = sockets;
    first.send(message);
    if (count === 3) afterwards = fault(message, second);
    else second.send(message);
    if (count === 4) afterwards?.();
    response.end('{"result":{}}');
  });
  new WebSocketServer({ server }).on('connection', (socket) => {
    sockets.push(socket);
    socket.on('error', () => {}).once('message', () => {
      // Only a client that answers both kinds of ping gets in.
      socket.ping();
      socket.once('pong', () => socket.send('{}'));
      socket.once('message', () => socket.send(JOINED));
    });
  });
  return listenOnLoopback(t, server);
}

const FOUR_MESSAGES = 'paced --clients 2 --rate 20 --warmup 0 --publishers 1';

for (const [what, faults, fault] of [
  ['drops', { lost: 1 }, () => {}],
  ['repeats', { duplicated: 1 }, (message, socket) => socket.send(`${message}\n${message}`)],
  ['delays', { reordered: 1 }, (message, socket) => () => socket.send(message)],
  ['alters', { lost: 1, corrupt: 1 }, (message, socket) => socket.send(message.replace('xx', 'xy'))],
]) {
  test(`it catches a server that ${what} one message for one client`, async (t) => {
    const patience = faults.lost ? ' --timeout 3' : '';
    const result = await measure(await startFaultyServer(t, { fault }), FOUR_MESSAGES + patience, 1);
    assert.deepEqual(faultsOf(result), faults);
  });
}

test('it reports a disconnect with its reason', async (t) => {
  const port = await startFaultyServer(t, { fault: (_, socket) => socket.close(3008, 'slow') });
  const { status, stdout } = await bench(port, FOUR_MESSAGES);
  assert.equal(status, 1);
  assert.match(stdout, /FAILED: [12] lost, 1 disconnects\n.*slow \(3008\)/);
});

test('a refused publish is counted, and a closed API connection is opened again', async (t) => {
  const answer = (response, count) => {
    response.setHeader('Connection', 'close');
    if (count === 2) response.end('{"error":{"code":100,"message":"internal server error"}}');
  };
  const result = await measure(await startFaultyServer(t, { answer }), FOUR_MESSAGES, 1);
  assert.deepEqual(faultsOf(result), { refused: 1 });
  assert.equal(result.deliveries, 6);
  assert.match(result.first_trouble, /internal server error/);
});

test('a message in fragments is one message', async (t) => {
  const fault = (message, socket) => {
    socket.send(message.slice(0, 60), { fin: false });
    socket.send(message.slice(60));
  };
  assert.equal((await measure(await startFaultyServer(t, { fault }), FOUR_MESSAGES)).deliveries, 8);
});

test('latency includes the time that a message waited to be sent', async (t) => {
  // The first call holds up the other three, due after 50, 100 and 150 ms, and they go quickly.
  const answer = (_, count) => count === 1 && new Promise((resolve) => setTimeout(resolve, 700));
  const result = await measure(await startFaultyServer(t, { answer }), FOUR_MESSAGES);
  assert.ok(result.latency_p50_us > 500_000, `p50 was ${result.latency_p50_us}`);
  assert.equal(result.sustained, false);
});
