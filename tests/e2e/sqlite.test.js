// History on disk: restarts, a full disk, and files that stop start-up.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFileSync, readdirSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import {
  JOIN_LEAVE, RECOVERY, THREADS, connectOutcome, crash, limitFiles, openChannels, range, runGyre,
  scrape, sqliteEngine, startServer, statusOf, tempDir, unixTime, untilMetrics, untilReady,
} from '../support/js/index.js';

const LARGE = 'x'.repeat(20_000);

function onDisk(t) {
  const plain = { presence: true, ...JOIN_LEAVE };
  const brief = { history_size: 1000, history_ttl: '1s' };
  const cache = { ...RECOVERY, force_recovery_mode: 'cache' };
  return {
    engine: sqliteEngine(t),
    channel: openChannels({ ...RECOVERY, history_size: 1000 }, { plain, brief, cache }),
    prometheus: { enabled: true },
  };
}

const isUp = (metrics) => metrics.sum('gyre_engine_up', { engine: 'engine.sqlite' });

/** Publishes until one is refused, and returns how many were not. */
async function fillUp(server, channel) {
  for (let count = 0; count < 1000; ++count) {
    const { result, error } = await server.api('publish', { channel, data: LARGE });
    if (error) {
      assert.equal(error.code, 100);
      return count;
    }
    assert.equal(result.offset, count + 1);
  }
  assert.fail('the file never filled');
}

async function refusal(t, file) {
  const flags = ['--engine.type=sqlite', `--engine.sqlite.path=${file}`];
  const listener = ['--http_server.address=127.0.0.1', '--http_server.port=0'];
  const { status, stderr } = await runGyre([...flags, ...listener], { cwd: tempDir(t) });
  assert.equal(status, 1);
  return stderr;
}

for (const [label, threads] of THREADS) {
  test(`${label}: a client recovers what was published around a kill and a stop`, async (t) => {
    const config = { ...onDisk(t), node: { threads } };
    const first = await startServer(t, config);
    const { epoch } = await (await first.connect()).subscribe('news');
    await crash(first);

    const second = await startServer(t, config);
    const positions = await Promise.all(range(1, 50).map((n) => second.publish('news', { n })));
    await second.stop();

    const reply = await (await startServer(t, config)).recover('news', { epoch, offset: 0 });
    assert.equal(reply.recovered, true);
    assert.equal(reply.publications.length, 50);
    for (const [i, { offset }] of positions.entries()) {
      assert.deepEqual(reply.publications[offset - 1].data, { n: i + 1 });
    }
  });
}

for (const [how, end] of [['stopped', (server) => server.stop()], ['killed', crash]]) {
  test(`after a copy of a ${how} node's files is put back, only what it holds is recovered`, async (t) => {
    const config = onDisk(t);
    const directory = path.dirname(config.engine.sqlite.path);
    const publish = async (server, data) =>
      (await server.result('broadcast', { channels: ['news', 'cache:a'], data })).responses.map(({ result }) => result);
    const first = await startServer(t, config);
    const [copied] = await publish(first, 'copied');
    await end(first);
    const files = readdirSync(directory).map((name) => path.join(directory, name));
    const contents = files.map((file) => readFileSync(file));

    const second = await startServer(t, config);
    const [lost, lostState] = await publish(second, 'lost');
    await second.stop();
    for (const [i, file] of files.entries()) writeFileSync(file, contents[i]);

    const third = await startServer(t, config);
    const [, state] = await publish(third, 'other');
    await third.publish('news', 'more');
    await end(third);

    const server = await startServer(t, config);
    const recover = async (channel, position) => {
      const reply = await server.recover(channel, position);
      return reply.recovered ? (reply.publications ?? []).map(({ data }) => data) : 'failed';
    };
    assert.equal(await recover('news', lost), 'failed');
    assert.deepEqual(await recover('news', copied), ['other', 'more']);
    assert.deepEqual(await recover('cache:a', lostState), ['other']);
    assert.deepEqual(await recover('cache:a', state), []);
    const history = (since) => server.api('history', { channel: 'news', limit: -1, since });
    assert.equal((await history(lost)).error.code, 112);
    assert.equal((await history(copied)).result.publications.length, 2);
  });
}

test('blocks, revocations and invalidations outlast a kill, and so does an unblock', async (t) => {
  const config = onDisk(t);
  const first = await startServer(t, config);
  for (const user of ['ann', 'bob']) await first.result('block_user', { user });
  await first.result('unblock_user', { user: 'bob' });
  await first.result('revoke_token', { uid: 'lost' });
  await first.result('invalidate_user_tokens', { user: 'cy', issued_before: unixTime() - 10 });
  await crash(first);

  const second = await startServer(t, config);
  assert.equal(await connectOutcome(second, { sub: 'ann' }), 3503);
  assert.equal(await connectOutcome(second, { sub: 'bob' }), 'ok');
  assert.equal(await connectOutcome(second, { sub: 'bob', jti: 'lost' }), 3500);
  assert.equal(await connectOutcome(second, { sub: 'cy', iat: unixTime() - 1000 }), 3500);
});

test('commits and suppressed publishes are counted, and other channels make no commit', async (t) => {
  const server = await startServer(t, onDisk(t));
  const commits = (metrics) =>
    ['calls_per_commit', 'commit_seconds'].map((name) => metrics.sum(`gyre_sqlite_${name}_count`));
  const before = commits(await scrape(server));

  const client = await server.connect({ channels: ['plain:room'] });
  await server.publish('plain:room', 1, { idempotency_key: 'k' });
  await server.publish('news', 2, { skip_history: true });
  await client.until(() => client.pushes.some(({ pub }) => pub));
  assert.equal((await server.result('presence_stats', { channel: 'plain:room' })).num_clients, 1);
  assert.deepEqual(commits(await scrape(server)), before);

  await server.publish('news', 3, { idempotency_key: 'k', version: 2 });
  await server.publish('news', 4, { idempotency_key: 'k' });
  await server.publish('news', 5, { version: 1 });
  const metrics = await untilMetrics(server, isUp, 1);
  assert.deepEqual(commits(metrics), before.map((count) => count + 1));
  assert.deepEqual(metrics.by('reason', 'centrifugo_broker_publish_suppressed_count'), {
    idempotency: 1,
    version: 1,
  });
  assert.equal(metrics.sum('gyre_sqlite_waiting_bytes'), 0);
});

test('a full disk fails publishes for a time, and loses nothing acknowledged', async (t) => {
  const config = onDisk(t);
  const server = await startServer(t, config);
  const client = await server.connect({ channels: ['news'] });
  limitFiles(server, 1 << 20);
  const count = await fillUp(server, 'news');
  assert.ok(count > 40, `the log took the file's room: only ${count} fitted`);
  assert.equal(await statusOf(server, '/ready'), 503);
  await server.logged(/history cannot be written to disk/);
  const metrics = await untilMetrics(server, isUp, 0);
  assert.equal(metrics.sum('gyre_sqlite_failed_calls_total', { reason: 'write_failed' }), 1);

  assert.equal((await client.nextPayloads(count)).length, count);
  const { error } = await client.call('publish', { channel: 'news', data: LARGE });
  assert.deepEqual([error.code, error.temporary], [100, true]);
  await client.assertQuiet();
  await server.publish('plain:news', {});
  const [page] = await Promise.all([
    server.result('history', { channel: 'news', limit: -1 }),
    server.api('publish', { channel: 'news', data: LARGE }),
  ]);
  assert.deepEqual([page.offset, page.publications.length], [count, count]);

  limitFiles(server, 'unlimited');
  await untilReady(server);
  await untilMetrics(server, isUp, 1);
  assert.deepEqual(await server.publish('news', {}), { epoch: page.epoch, offset: count + 1 });
  await crash(server);
  const after = await (await startServer(t, config)).result('history', { channel: 'news', limit: -1 });
  assert.equal(after.publications.length, count + 1);
});

test('a file that filled the disk makes room by itself as its history expires', async (t) => {
  const server = await startServer(t, onDisk(t));
  limitFiles(server, 1 << 18);
  await fillUp(server, 'brief:news');
  await untilReady(server);
  await server.publish('brief:news', LARGE);
});

test('bans that a full disk refused hold, and are written once there is room', async (t) => {
  const config = onDisk(t);
  const server = await startServer(t, config);
  await server.result('block_user', { user: 'bob' });
  limitFiles(server, 0);
  assert.equal((await server.api('unblock_user', { user: 'bob' })).error.code, 100);
  assert.equal((await server.api('block_user', { user: 'mallory' })).error.code, 100);
  assert.equal(await connectOutcome(server, { sub: 'mallory' }), 3503);
  await server.logged(/bans may be out of date/);
  limitFiles(server, 'unlimited');
  await server.logged(/bans are up to date again/);
  await server.stop();

  const next = await startServer(t, config);
  assert.equal(await connectOutcome(next, { sub: 'mallory' }), 3503);
  assert.equal(await connectOutcome(next, { sub: 'bob' }), 'ok');
});

test('a file that another node has open stops start-up, and is left alone', async (t) => {
  const config = onDisk(t);
  const directory = path.dirname(config.engine.sqlite.path);
  const files = () => ['history.db', 'history.db-wal'].map((name) => readFileSync(path.join(directory, name)));
  await (await startServer(t, config)).stop();
  const server = await startServer(t, config); // It has written nothing yet.
  for (const offset of [1, 2]) {
    const before = files();
    assert.match(await refusal(t, config.engine.sqlite.path), /history.db is open in another process/);
    assert.deepEqual(files(), before);
    assert.equal((await server.publish('news', {})).offset, offset);
  }
});

test('a path that cannot be used stops start-up with its cause', async (t) => {
  const directory = tempDir(t, { 'notes.txt': 'milk' });
  assert.match(await refusal(t, `${directory}/none/h.db`), /engine.sqlite: .*directory does not exist/);
  assert.match(await refusal(t, directory), /cannot be opened for writing: Is a directory/);
  execFileSync('mkfifo', [`${directory}/pipe`]);
  assert.match(await refusal(t, `${directory}/pipe`), /pipe .*is not a regular file/);
  assert.match(await refusal(t, `${directory}/notes.txt`), /notes.txt is not an SQLite database/);
});
