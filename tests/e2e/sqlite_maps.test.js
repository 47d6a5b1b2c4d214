// Persistent maps on disk: crashes, backups and a full disk.
import assert from 'node:assert/strict';
import { rmSync } from 'node:fs';
import { test } from 'node:test';
import {
  MapMirror, THREADS, configFile, crash, limitFiles, mapNamespace, range, readMap, removeKey, runGyre,
  sqliteEngine, startServer, tagIs, tempDir, token, until, untilReady, writeKey, writeKeys,
} from '../support/js/index.js';
import { SdkClient } from '../support/js/sdk.js';

const BOARD = 'board:1';

const onDisk = (t) => ({
  engine: sqliteEngine(t),
  channel: {
    namespaces: [mapNamespace('board', 'persistent', { stream_size: 1000, stream_ttl: '1h' }), mapNamespace('lobby', 'recoverable')],
  },
});

const numbered = (first, last) => Object.fromEntries(range(first, last).map((n) => [`k${n}`, n]));

/** The offsets of the changes after a position, or the code of the error. */
async function changesAfter(server, { offset, epoch }) {
  const { result, error } = await server.api('map_read_stream', { channel: BOARD, limit: -1, since_offset: offset, since_epoch: epoch });
  return error?.code ?? (result.entries ?? []).map((entry) => entry.offset);
}

for (const [label, threads] of THREADS) {
  test(`${label}: a kill under load loses no change that was acknowledged or delivered`, async (t) => {
    const config = { ...onDisk(t), node: { threads } };
    const first = await startServer(t, config);
    await writeKey(first, 'lobby:1', 'ann', 1);
    const once = await writeKey(first, BOARD, 'versioned', 1, { version: 5, idempotency_key: 'once' });
    const mirror = await MapMirror.load(await first.connect(), BOARD, { limit: 3 });

    const acknowledged = {};
    const writers = range(1, 8).map(async (writer) => {
      for (const n of range(1, 100)) {
        await writeKey(first, BOARD, `${writer}.${n}`, n);
        acknowledged[`${writer}.${n}`] = n;
      }
    });
    const ended = Promise.allSettled(writers);
    await mirror.client.until(() => mirror.changes.length >= 40);
    await crash(first);
    await ended;

    const server = await startServer(t, config);
    const stored = await readMap(server, BOARD);
    assert.deepEqual({ ...stored, ...acknowledged, ...mirror.values }, stored);
    assert.deepEqual(await readMap(server, 'lobby:1'), {});
    assert.equal((await writeKey(server, BOARD, 'versioned', 2, { version: 5 })).suppress_reason, 'version');
    assert.equal((await writeKey(server, BOARD, 'other', 2, { idempotency_key: 'once' })).offset, once.offset);

    await writeKeys(server, BOARD, numbered(1, 10));
    await removeKey(server, BOARD, 'versioned');
    assert.equal((await mirror.resume(await server.connect()).load()).recovered, true);
    assert.ok(mirror.results.length > 1);
    assert.deepEqual(mirror.values, await readMap(server, BOARD));
  });
}

for (const format of ['json', 'protobuf']) {
  test(`the SDK catches up after each kill without loading the map again: ${format}`, async (t) => {
    const config = onDisk(t);
    let server = await startServer(t, config);
    await writeKeys(server, BOARD, numbered(1, 3));

    const endpoint = { transport: 'websocket', get endpoint() { return server.websocketUrl; } };
    const client = await SdkClient.connect({ websocketUrl: [endpoint], own: (it) => it }, { format });
    t.after(() => client.destroy());
    const subscription = client.sdk.newMapSubscription(BOARD, { pageSize: 2 });
    const seen = [];
    subscription.on('sync', ({ entries }) => seen.push(`sync ${entries.length}`));
    subscription.on('update', ({ key }) => seen.push(key));
    subscription.subscribe();
    await until(() => seen.length === 1);

    const restart = async (missed) => {
      client.sdk.disconnect();
      await crash(server);
      server = await startServer(t, config);
      await writeKeys(server, BOARD, missed);
      await client.reconnect();
      await subscription.ready();
    };
    await restart({ missed1: 1 });
    await writeKey(server, BOARD, 'pushed', 1);
    await until(() => seen.length === 3);
    await restart(numbered(4, 9));
    await writeKey(server, BOARD, 'pushed', 2);
    await until(() => seen.length === 10);
    assert.deepEqual(seen, ['sync 3', 'missed1', 'pushed', ...Object.keys(numbered(4, 9)), 'pushed']);
  });
}

test('a client that has missed nothing keeps its position through restarts', async (t) => {
  const config = onDisk(t);
  let server = await startServer(t, config);
  await writeKey(server, BOARD, 'a', 1);
  const mirror = await MapMirror.load(await server.connect(), BOARD);
  const { position } = mirror;
  for (const signal of ['SIGTERM', 'SIGKILL']) {
    await server.stop(signal);
    server = await startServer(t, config);
    assert.equal((await mirror.resume(await server.connect()).load()).recovered, true);
    assert.deepEqual(mirror.position, position);
  }
});

test('after a restart, a client with a server filter is told its epoch once, and recovers with it', async (t) => {
  const config = onDisk(t);
  const write = (server, key) => writeKey(server, BOARD, key, 1, { tags: { team: 'a' } });
  let server = await startServer(t, config);
  await write(server, 'a');
  const filtered = { token: token({ channel: BOARD, server_tags_filter: tagIs('team', 'a') }), skips: true };
  const mirror = await MapMirror.load(await server.connect(), BOARD, filtered);

  for (const keys of [['b', 'c'], ['d', 'e']]) {
    await crash(server);
    server = await startServer(t, config);
    assert.equal((await mirror.resume(await server.connect()).load()).recovered, true);
    for (const key of keys) await write(server, key);
    await mirror.untilEquals(await readMap(server, BOARD));
    assert.deepEqual(mirror.changes.map(({ epoch }) => Boolean(epoch)), [true, false]);
  }
});

const ROLLBACKS = {
  async 'a backup is restored'(t, config, server) {
    const copy = sqliteEngine(t);
    const cwd = tempDir(t, configFile({ engine: config.engine }));
    assert.equal((await runGyre(['backup', copy.sqlite.path], { cwd })).status, 0);
    return { server, rollBack: () => (config.engine = copy) };
  },
  async 'the log is lost'(t, config, server) {
    await server.stop();
    return { server: await startServer(t, config), rollBack: () => rmSync(`${config.engine.sqlite.path}-wal`) };
  },
};

for (const [what, prepare] of Object.entries(ROLLBACKS)) {
  test(`after ${what}, a client that is ahead of the file loads the map again`, async (t) => {
    const config = onDisk(t);
    const first = await startServer(t, config);
    const kept = await writeKey(first, BOARD, 'kept', 1);
    const behind = await MapMirror.load(await first.connect(), BOARD);
    await behind.unsubscribe();
    const { server: second, rollBack } = await prepare(t, config, first);
    const lost = await writeKey(second, BOARD, 'lost', 2);
    const ahead = await MapMirror.load(await second.connect(), BOARD);
    await crash(second);
    rollBack();

    const server = await startServer(t, config);
    await writeKeys(server, BOARD, numbered(1, 2));
    assert.deepEqual(await changesAfter(server, kept), [2, 3]);
    assert.equal(await changesAfter(server, lost), 112);
    assert.equal(await ahead.resume(await server.connect()).tryToLoad(), 112);
    await behind.resume(await server.connect()).load();
    assert.deepEqual(behind.values, { kept: 1, ...numbered(1, 2) });
  });
}

test('on a full disk a change is refused and not delivered, and the map can still be loaded', async (t) => {
  const server = await startServer(t, { ...onDisk(t), health: { enabled: true } });
  const mirror = await MapMirror.load(await server.connect(), BOARD);
  limitFiles(server, 1 << 20);
  const stored = {};
  for (let n = 0; ; ++n) {
    assert.ok(n < 1000, 'the file never filled');
    const data = 'x'.repeat(20_000);
    const { error } = await server.api('map_publish', { channel: BOARD, key: `k${n}`, data });
    if (error) {
      assert.equal(error.code, 100);
      break;
    }
    stored[`k${n}`] = data;
  }
  assert.deepEqual((await MapMirror.load(await server.connect(), BOARD)).values, stored);

  limitFiles(server, 'unlimited');
  await untilReady(server);
  await writeKey(server, BOARD, 'later', 1);
  await mirror.untilEquals({ ...stored, later: 1 });
});
