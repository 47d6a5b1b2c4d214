// gyre backup, and nodes that are started on its copies.
import assert from 'node:assert/strict';
import { copyFileSync, readFileSync, readdirSync, rmSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import {
  GYRE, Process, RECOVERY, THREADS, configFile, connectOutcome, crash, keepRepeating, openChannels, range,
  runGyre, sqliteEngine, startServer, tempDir, tryStartServer, until,
} from '../support/js/index.js';

const channel = openChannels({ ...RECOVERY, history_size: 1_000_000 });

const onFile = (file) => ({ engine: { type: 'sqlite', sqlite: { path: file } }, channel });

const newFile = (t) => sqliteEngine(t).sqlite.path;

/** Runs `gyre backup`, under the command `launcher` if there is one. */
const backup = (t, source, destination, launcher = []) =>
  new Process([...launcher, GYRE, 'backup', destination], { cwd: tempDir(t, configFile(onFile(source))) }).finished();

/** Makes a backup that must succeed, and returns its path. */
async function copyOf(t, source) {
  const copy = newFile(t);
  assert.deepEqual(await backup(t, source, copy), { status: 0, stdout: '', stderr: '' });
  assert.deepEqual(readdirSync(path.dirname(copy)), ['history.db']);
  return copy;
}

async function assertFails(run, message) {
  const { status, stderr } = await run;
  assert.match(stderr, message);
  assert.equal(status, 1);
}

const payloadsIn = async (server, name) =>
  (await server.result('history', { channel: name, limit: -1 })).publications.map(({ data }) => data);

for (const [label, threads] of THREADS) {
  test(`${label}: a copy made under load is of one moment, and a node serves it`, async (t) => {
    const file = newFile(t);
    const server = await startServer(t, { ...onFile(file), node: { threads } });
    await server.publishAll('large', Array(100).fill('x'.repeat(20_000)));

    // Each publisher writes its number to one channel and then to another.
    const acknowledged = Array(4).fill(0);
    const stops = acknowledged.map((_, i) => keepRepeating(async (n) => {
      for (const name of [`first${i}`, `second${i}`]) await server.publish(name, n);
      acknowledged[i] = n;
    }));
    await until(() => acknowledged.every((n) => n > 0));
    const before = [...acknowledged];
    const copy = await copyOf(t, file);
    await Promise.all(stops.map((stop) => stop()));

    const restored = await startServer(t, onFile(copy));
    assert.equal((await payloadsIn(restored, 'large')).length, 100);
    for (const [i, count] of before.entries()) {
      const first = await payloadsIn(restored, `first${i}`);
      const second = await payloadsIn(restored, `second${i}`);
      assert.deepEqual([first, second], [range(1, first.length), range(1, second.length)]);
      assert.ok(second.length >= count, 'an acknowledged publication is missing');
      assert.ok([0, 1].includes(first.length - second.length), 'the channels are from different moments');
    }
  });
}

test('the copy has bans and idempotency keys, and only clients within it recover', async (t) => {
  const file = newFile(t);
  const server = await startServer(t, onFile(file));
  const early = await server.publish('news', 'early', { idempotency_key: 'once' });
  await server.publish('news', 'copied');
  await server.result('block_user', { user: 'mallory' });
  const copy = await copyOf(t, file);
  const lost = await server.publish('news', 'lost');

  const restored = await startServer(t, onFile(copy));
  assert.equal(await connectOutcome(restored, { sub: 'mallory' }), 3503);
  assert.deepEqual(await restored.publish('news', 'again', { idempotency_key: 'once' }), early);
  assert.equal((await restored.publish('news', 'other')).offset, lost.offset);
  const { publications } = await restored.recover('news', early);
  assert.deepEqual(publications.map(({ data }) => data), ['copied', 'other']);
  assert.ok(!(await restored.recover('news', lost)).recovered);
});

for (const [how, end] of [['stopped', (server) => server.stop()], ['killed', crash]]) {
  test(`a ${how} node's files are copied and left as they are, and the copy is private`, async (t) => {
    const file = newFile(t);
    const server = await startServer(t, onFile(file));
    await server.publish('news', 1);
    await end(server);
    const directory = path.dirname(file);
    const files = () => readdirSync(directory).map((name) =>
      [name, name.endsWith('-shm') || readFileSync(path.join(directory, name))]);
    const before = files();
    const copy = await copyOf(t, file);
    assert.deepEqual(files(), before);
    assert.equal(statSync(copy).mode & 0o777, 0o600);
    assert.deepEqual(await payloadsIn(await startServer(t, onFile(copy)), 'news'), [1]);
  });
}

test('a copy that is put beside the log of the file it replaces is refused', async (t) => {
  const file = newFile(t);
  const server = await startServer(t, onFile(file));
  await server.publish('news', 1);
  const copy = await copyOf(t, file);
  await server.publish('news', 2);
  await crash(server);

  copyFileSync(copy, file);
  assert.match((await tryStartServer(t, onFile(file))).refusal, /is a backup, .*move the -wal away/);
  rmSync(`${file}-wal`);
  assert.deepEqual(await payloadsIn(await startServer(t, onFile(file)), 'news'), [1]);
});

test('another reader of the file spoils neither a stop nor a restore', async (t) => {
  const file = newFile(t);
  const server = await startServer(t, onFile(file));
  await server.publish('a', 1);
  const copy = await copyOf(t, file);
  const script = 'import sqlite3, sys, time; db = sqlite3.connect(sys.argv[1]); '
    + 'print(db.execute("SELECT count(*) FROM streams").fetchall(), flush=True); time.sleep(600)';
  const reader = new Process(['python3', '-c', script, file]);
  t.after(() => reader.stop('SIGKILL'));
  await until(() => reader.stdout !== '', 'the reader to open the file');
  await server.publish('a', 2);
  await server.stop();

  const alone = newFile(t);
  copyFileSync(file, alone);
  assert.deepEqual(await payloadsIn(await startServer(t, onFile(alone)), 'a'), [1, 2]);

  for (const name of [file, `${file}-wal`]) rmSync(name);
  copyFileSync(copy, file);
  assert.deepEqual(await payloadsIn(await startServer(t, onFile(file)), 'a'), [1]);
  await copyOf(t, file);
});

test('a backup replaces no file, and one that fails leaves none', async (t) => {
  const file = newFile(t);
  const server = await startServer(t, onFile(file));
  await server.publish('news', 'x'.repeat(1_000_000));
  const directory = tempDir(t, { 'old.db': 'earlier' });
  symlinkSync(`${directory}/elsewhere`, `${directory}/link`);

  for (const existing of [`${directory}/old.db`, `${directory}/link`, file]) {
    await assertFails(backup(t, file, existing), /already exists/);
  }
  await assertFails(backup(t, file, `${file}-journal`), /is a name that the node uses/);
  await assertFails(backup(t, file, `${directory}/none/new.db`), /its directory does not exist/);
  await assertFails(backup(t, file, `${directory}/new.db`, ['prlimit', '--fsize=500000']), /cannot be copied to/);
  assert.deepEqual(readdirSync(directory), ['link', 'old.db']);
  assert.equal(readFileSync(`${directory}/old.db`, 'utf8'), 'earlier');
  assert.equal((await server.publish('news', 2)).offset, 2);
});

test('with no history file to copy, it says why and creates nothing', async (t) => {
  const cwd = tempDir(t);
  await assertFails(runGyre(['backup', 'copy.db'], { cwd }), /engine.type is not sqlite/);
  await assertFails(backup(t, `${cwd}/typo.db`, `${cwd}/copy.db`), /typo.db is missing or empty/);
  writeFileSync(`${cwd}/notes`, 'milk');
  await assertFails(backup(t, `${cwd}/notes`, `${cwd}/copy.db`), /notes is not an SQLite database/);
  assert.deepEqual(readdirSync(cwd), ['notes']);
});

test('a node that starts on a full disk serves its history, and a backup says why it must wait', async (t) => {
  const file = newFile(t);
  const first = await startServer(t, onFile(file));
  await first.publish('news', 1);
  await first.stop();

  const server = await startServer(t, onFile(file), { launcher: ['prlimit', '--fsize=1000'] });
  await server.logged(/cannot be backed up while this node runs/);
  assert.deepEqual(await payloadsIn(server, 'news'), [1]);
  await assertFails(backup(t, file, newFile(t)), /is locked .* started on a full disk/);
});
