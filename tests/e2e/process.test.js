// The server as a process: starting, stopping, and its descriptors.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { test } from 'node:test';
import {
  GYRE, JOIN_LEAVE, THREADS, cpuTicks, handshake, openChannels, range, runGyre, startServer, until,
} from '../support/js/index.js';

/** Starts a second server from the first one's directory and file. */
const startRival = (server, ...flags) =>
  runGyre(['--config=config.json', ...flags], { cwd: server.directory });

for (const [label, threads] of THREADS) {
  for (const signal of ['SIGTERM', 'SIGINT']) {
    test(`${label}: ${signal} sends what is held, closes with 3001 and exits with 0`, async (t) => {
      const channel = openChannels(
        { batch_max_delay: '1h' },
        { room: { ...JOIN_LEAVE, presence: true } },
      );
      const server = await startServer(t, { node: { threads }, channel });
      const clients = await server.connectMany(8, { channels: ['news', 'room:a'] });
      const unconnected = await server.open();
      const silent = await server.rawSocket();
      await server.publish('news', 'last words');

      await server.stop(signal);

      for (const client of clients) {
        await client.closed();
        assert.deepEqual(client.ending, { code: 3001, reason: 'shutdown' });
        assert.ok(client.pushes.some(({ pub }) => pub?.data === 'last words'));
      }
      await Promise.all([unconnected.closed(), silent.readToEnd()]);
    });
  }

  test(`${label}: it stops cleanly while clients come and publish`, async (t) => {
    const channel = openChannels({ ...JOIN_LEAVE, presence: true, medium_queue: true });
    const server = await startServer(t, { node: { threads }, channel });
    const watcher = await server.connect({ channels: ['room'] });
    const visitUntilRefused = async () => {
      for (;;) {
        const client = await server.connect({ channels: ['room'] });
        await Promise.all([client.publish('room', 1), server.publish('room', 2)]);
        client.destroy();
      }
    };
    const visitors = Promise.allSettled(range(1, 8).map(visitUntilRefused));
    await watcher.nextPushes(100);

    await server.stop();

    assert.equal(await watcher.closed(), 3001);
    await visitors;
  });
}

test('a stop that outlasts shutdown.timeout is a failure', async (t) => {
  const server = await startServer(t, { shutdown: { timeout: '200ms' } });
  const client = await server.connect();
  client.socket.pause();
  server.expectedStatus = 1;

  await server.stop();

  assert.match(server.process.stderr, /shutdown\.timeout/);
});

test('a refused request whose body never comes does not hold up a stop', async (t) => {
  // The body would be awaited for 30 s, and the stop would then fail.
  const server = await startServer(t, { node: { threads: 1 }, shutdown: { timeout: '20s' } });
  const stalled = await Promise.all(['/api/publish', '/nowhere'].map(async (target) => {
    const raw = await server.rawSocket();
    raw.write(`POST ${target} HTTP/1.1\r\nHost: gyre\r\nContent-Length: 100\r\n\r\n{`);
    return raw;
  }));
  await (await server.connect()).sync(); // By now the one loop has read both heads.

  await server.stop();

  for (const raw of stalled) await raw.readToEnd();
});

test('the port is free again at once', async (t) => {
  const old = await startServer(t);
  await old.connect();
  await old.stop();

  const server = await startServer(t, {}, { port: old.port });

  assert.equal(server.port, old.port);
});

test('a port in use is one clear line, and leaves the pid file alone', async (t) => {
  const server = await startServer(t, { pid_file: 'gyre.pid' });

  const { status, stdout, stderr } = await startRival(server, `--http_server.port=${server.port}`);

  assert.equal(status, 1);
  const lines = (stdout + stderr)
    .split('\n')
    .filter((line) => line && !line.includes('"level":"info"'));
  assert.equal(lines.length, 1, stderr);
  assert.match(lines[0], /in use/i);
  assert.ok(lines[0].includes(server.port), lines[0]);
  const pid = readFileSync(path.join(server.directory, 'gyre.pid'), 'utf8');
  assert.equal(Number(pid), server.process.pid);
});

test('the pid file is there for as long as the server', async (t) => {
  const server = await startServer(t, { pid_file: 'gyre.pid' });
  const file = path.join(server.directory, 'gyre.pid');
  assert.equal(Number(readFileSync(file, 'utf8')), server.process.pid);

  await server.stop();

  assert.equal(existsSync(file), false);
});

test('a file that cannot be written stops the start, and is named', async (t) => {
  const server = await startServer(t);
  for (const option of ['pid_file', 'log.file']) {
    const { status, stdout, stderr } =
      await startRival(server, '--http_server.port=0', `--${option}=missing/file`);
    assert.equal(status, 1, option);
    assert.match(stdout + stderr, /missing\/file/);
  }
});

test('the soft descriptor limit is raised to the hard one', async (t) => {
  const server = await startServer(t, {}, { launcher: ['prlimit', '--nofile=64:512'] });

  assert.match(server.process.procFile('limits'), /Max open files +512 +512/);
  await server.connectMany(100);
});

test('the descriptor table has its size before the first client comes', async (t) => {
  const server = await startServer(t, {}, { launcher: ['prlimit', '--nofile=64:1024'] });

  assert.match(server.process.procFile('status'), /^FDSize:\s+1024$/m);
});

test('at the descriptor limit it says so once, idles, and then accepts again', async (t) => {
  if (readFileSync(GYRE).includes('__ubsan_handle')) {
    return t.skip('UBSan needs a descriptor whenever it meets a new type, or reports a false fault');
  }
  const server = await startServer(t, { channel: openChannels() });
  // The server keeps within the limit that it starts with, so this one is lowered behind its back.
  execFileSync('prlimit', [`--pid=${server.process.pid}`, '--nofile=77']);
  const clients = await server.connectMany(2, { channels: ['news'] });
  const namesLimit = ({ level, time, ...entry }) =>
    time && level !== 'info' && /\b77\b/.test(JSON.stringify(entry));
  const known = server.log.filter(namesLimit).length;
  const assertServes = async () => {
    await clients[0].publish('news', 'hello');
    assert.deepEqual(await clients[1].nextPayloads(1), ['hello']);
  };

  const crowd = await Promise.all(range(1, 100).map(() => server.rawSocket()));
  await until(() => server.log.filter(namesLimit).length > known, 'a line that names the limit');

  const ticks = cpuTicks(server);
  await sleep(1000);
  assert.ok(cpuTicks(server) - ticks < 20, 'the server is spinning');
  assert.equal(server.log.filter(namesLimit).length, known + 1);
  await assertServes();

  for (const raw of crowd) raw.destroy();
  assert.equal((await server.rawRequest(handshake())).status, 101);
});
