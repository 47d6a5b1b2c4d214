// The checks and measurements of `gyre-bench crowd`, through a backend or a relay that misbehaves.
// bench_scenarios.test.js runs every crowd against a server that behaves.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { test } from 'node:test';
import { WebSocket, WebSocketServer } from 'ws';
import { CROWDS } from '../../bench/scenarios/crowds.js';
import { MAPS } from '../../bench/scenarios/maps.js';
import { STREAMS } from '../../bench/scenarios/streams.js';
import { runGenerator } from '../support/js/bench.js';
import {
  NO_PINGS, defer, openChannels, reservePort, startBackend, startServer,
} from '../support/js/index.js';

/** A server on one loop, with a namespace for each crowd. */
function startGyre(t, { client } = {}) {
  const crowds = {
    ...CROWDS,
    'catch-up': STREAMS['catch-up/memory'],
    cursors: MAPS.cursors,
    'map-load': MAPS['map-load'],
    'map-changes': MAPS['map-size/memory'],
  };
  const namespaces = Object.entries(crowds).map(([name, { setup }]) => ({
    ...setup.config['channel.namespaces'][0],
    name: name.replace('crowds/', ''),
  }));
  return startServer(t, {
    node: { threads: 1 },
    channel: { ...openChannels(), namespaces },
    client: { ...NO_PINGS, ...client },
  });
}

/** `flags` override the defaults, which make a crowd of 10,000 one of 20. */
const runCrowd = (server, name, flags = '') =>
  runGenerator(
    `crowd ${name} --scale 0.002 --settle 0 --channel-prefix ${name}: --pid ${server.process.pid} ` +
      `--port ${server.port} --api-port ${server.port} ${flags}`,
  );

async function figuresOf(server, name, flags) {
  const { status, stdout, stderr } = await runCrowd(server, name, flags);
  assert.equal(status, 0, `${name}: ${stderr}`);
  return JSON.parse(stdout);
}

/** Returns the port of a relay that passes each of the server's messages through `edit`. */
async function startRelay(t, server, edit) {
  const relay = new WebSocketServer({ host: '127.0.0.1', port: 0 });
  defer(t, () => relay.close());
  relay.on('connection', (client) => {
    const upstream = new WebSocket(server.websocketUrl).on('error', () => {});
    const opened = new Promise((resolve) => upstream.once('open', resolve));
    let sent = Promise.resolve();
    client.on('error', () => {}).on('close', () => upstream.terminate());
    client.on('message', (data) => opened.then(() => upstream.send(String(data))));
    upstream.on('message', (data) => {
      for (const message of String(data).split('\n')) {
        sent = sent.then(() => edit(message, client)).then((text) => text && client.send(text));
      }
    });
  });
  await once(relay, 'listening');
  return relay.address().port;
}

/** An edit that replaces the match in only the `nth` message that has one. */
function damage(pattern, nth, replacement = '') {
  let seen = 0;
  return (text) => (pattern.test(text) && ++seen === nth ? text.replace(pattern, replacement) : text);
}

/** An edit that loses one join: the first that a member gets after having got its own. */
function loseAJoin() {
  const ids = new Map();
  const joined = new Set();
  let lost = false;
  return (text, client) => {
    const { connect, push } = JSON.parse(text);
    if (connect) ids.set(client, connect.client);
    if (!push?.join || lost) return text;
    lost = joined.has(client);
    if (push.join.info.client === ids.get(client)) joined.add(client);
    return lost ? '' : text;
  };
}

test('a storm gets in through the backend, which counts its calls', async (t) => {
  const port = await reservePort(t);
  const endpoint = `http://127.0.0.1:${port}/connect`;
  const connect = { enabled: true, endpoint, timeout: '1m', max_concurrent_calls: 4 };
  const server = await startGyre(t, { client: { proxy: { connect } } });

  const flags = `--backend-port ${port} --probe-subscribers 3 --probe-pipelined true`;
  const figures = await figuresOf(server, 'storm', flags);
  assert.equal(figures.admitted, 20);
  assert.ok(figures.backend_calls >= 20 && figures.backend_mean_ms >= 50);
  assert.ok(figures.backend_most_at_once >= 1 && figures.backend_most_at_once <= 4);
});

test('a storm tries again after a temporary error, and after no other', async (t) => {
  const backend = await startBackend(t);
  const connect = backend.proxy('connect', { enabled: true });
  const server = await startGyre(t, { client: { proxy: { connect } } });
  backend.on('connect', () => ({ error: { code: 1000, temporary: backend.calls.length <= 2 } }));

  const flags = `--scale 0.0002 --backend-port ${await reservePort(t)}`;
  const { status, stderr } = await runCrowd(server, 'storm', flags);
  assert.match(stderr, /a connect was answered with .*"code":1000/);
  assert.equal(status, 1);
  assert.ok(backend.calls.length > 2);
});

test('a message that is lost, repeated or incomplete fails the run', async (t) => {
  for (const [name, edit, complaint] of [
    ['join', loseAJoin(), /missed a join/],
    ['leave', damage(/^.*"leave".*$/, 3, '$&\n$&'), /twice/],
    ['presence', damage(/"user":"1"/, 2, '"name":"1"'), /a presence list lacks a member/],
    ['batch-shared', damage(/^.*"batch-shared:b".*$/, 1), /lost, repeated or damaged/],
    ['recoveries', damage(/"recovered":true/, 2, '"recovered":false'), /did not recover/],
    ['catch-up', damage(/^.*"catch-up:answer".*"offset":700\b.*$/, 2), /lost, repeated or damaged/],
    ['cursors', damage(/^.*"cursors:map".*$/, 1, '$&\n$&'), /a change was lost or repeated/],
    ['map-load', damage(/"key":"7"/, 2, '"key":"8"'), /an entry is damaged/],
    ['map-load', damage(/,\{"data":\{[^{}]*\}[^{}]*"key":"7"[^{}]*\}/, 2), /0 of the 1 writes of key 7/],
    ['map-changes', damage(/^.*"map-changes:map".*$/, 5, '$&\n$&'), /a change was lost or repeated/],
  ]) {
    const server = await startGyre(t);
    const port = await startRelay(t, server, edit);
    const { status, stdout, stderr } = await runCrowd(server, name, `--port ${port}`);
    assert.match(stderr, complaint);
    assert.deepEqual([status, stdout], [1, '']);
  }
});

test('a stall is the CPU that passes during a wait, and not the wait', async (t) => {
  const server = await startGyre(t);
  const WAIT_MS = 100;
  const MAX_TICK_MS = 10;
  const cpuMs = () => Object.values(process.cpuUsage()).reduce((sum, us) => sum + us / 1000, 0);
  const port = await startRelay(t, server, (message) => {
    const [cpu, time] = [cpuMs(), performance.now()];
    const isDone = () => cpuMs() >= cpu + WAIT_MS && performance.now() >= time + WAIT_MS;
    while (message.includes('"unsubscribe"') && !isDone());
    return message;
  });
  const flags = `--port ${port} --settle 0.05`;

  // The relay, in this process, works before each reply. Gyre only waits meanwhile.
  const relay = await figuresOf(server, 'none', `${flags} --pid ${process.pid}`);
  assert.ok(relay.command_stall_ms >= WAIT_MS - MAX_TICK_MS, JSON.stringify(relay));
  const gyre = await figuresOf(server, 'none', flags);
  assert.ok(gyre.command_stall_ms <= gyre.cpu_ms + MAX_TICK_MS, JSON.stringify(gyre));
  assert.ok(gyre.longest_wait_ms >= WAIT_MS, JSON.stringify(gyre));
});
