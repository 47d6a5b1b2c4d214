// Bans on disk: restarts, crashes, a full disk, shared directories, and files that stop start-up.
import assert from 'node:assert/strict';
import {
  chmodSync, existsSync, mkdirSync, readFileSync, readdirSync, statSync, writeFileSync,
} from 'node:fs';
import path from 'node:path';
import { describe, test } from 'node:test';
import {
  PATIENT, connectOutcome, crash, defer, limitFiles, onNats, onRedis, range, sqliteEngine,
  startNodes, startServer, tempDir, tryStartServer, until,
} from '../support/js/index.js';
import { startRedis } from '../support/js/redis/index.js';

const NAME = 'gyre-bans.db';
const USERS = [{ sub: 'ann' }, { sub: 'bob', jti: 'lost' }, { sub: 'cy', iat: 1 }, { sub: 'di' }];
const BANNED = [3503, 3500, 3500, 'ok'];

/** Makes one decision of each kind, after which USERS have the outcomes BANNED. */
async function banAll(server) {
  await server.result('block_user', { user: 'ann' });
  await server.result('revoke_token', { uid: 'lost' });
  await server.result('invalidate_user_tokens', { user: 'cy' });
  await server.result('block_user', { user: 'di' });
  await server.result('unblock_user', { user: 'di' });
}

const outcomes = (server, users = USERS) =>
  Promise.all(users.map((claims) => connectOutcome(server, claims)));

const untilBanned = (server) =>
  until(async () => String(await outcomes(server)) === String(BANNED), 'the bans to hold');

/** The part of a configuration that names a file of bans in a new directory. */
const ownFile = (t) => ({ bans: { file: path.join(tempDir(t), NAME) } });

/** A launcher under which permissions bind root too. */
const UNPRIVILEGED =
  process.getuid() === 0 ? ['setpriv', '--bounding-set=-dac_override,-dac_read_search'] : [];

function makeReadOnly(t, directory) {
  chmodSync(directory, 0o500);
  defer(t, () => chmodSync(directory, 0o700));
}

describe('one node', { concurrency: true }, () => {
  test('4 threads: the first ban makes a private file in the working directory, which outlasts a crash', async (t) => {
    const old = await startServer(t, { node: { threads: 4 } });
    assert.deepEqual(readdirSync(old.directory), ['config.json']);

    await banAll(old);
    await crash(old);

    assert.deepEqual(readdirSync(old.directory), ['config.json', NAME]);
    assert.equal(statSync(path.join(old.directory, NAME)).mode & 0o777, 0o600);
    const next = await startServer(t, {}, { launcher: ['env', `--chdir=${old.directory}`] });
    assert.deepEqual(await outcomes(next), BANNED);
  });

  test('the state directory comes before the working one, and bans.file before both', async (t) => {
    const [state, second] = [tempDir(t), tempDir(t)];
    const env = { STATE_DIRECTORY: `${state}:${second}` };
    const named = ownFile(t);

    await banAll(await startServer(t, named, { env }));
    assert.deepEqual([existsSync(named.bans.file), readdirSync(state)], [true, []]);

    const server = await startServer(t, {}, { env });
    await banAll(server);
    const listings = [state, second, server.directory].map((directory) => readdirSync(directory));
    assert.deepEqual(listings, [[NAME], [], ['config.json']]);
  });

  test('a read-only directory starts; a ban holds, fails with the cause, and is saved later', async (t) => {
    const directory = tempDir(t);
    makeReadOnly(t, directory);
    const options = { env: { STATE_DIRECTORY: directory }, launcher: UNPRIVILEGED };
    const server = await startServer(t, {}, options);
    const client = await server.connect({ user: 'ann' });

    assert.deepEqual((await server.api('block_user', { user: 'ann' })).error, {
      code: 100,
      message: `internal server error: cannot write ${directory}/${NAME}: Permission denied`,
    });
    assert.equal(await client.closed(), 3503);
    assert.equal(await connectOutcome(server, { sub: 'ann' }), 3503);

    chmodSync(directory, 0o700);
    await server.logged(/bans are saved again/);
    await crash(server);
    chmodSync(directory, 0o500);
    assert.equal(await connectOutcome(await startServer(t, {}, options), { sub: 'ann' }), 3503);
  });

  test('what a full disk refused is written with the next ban that succeeds', async (t) => {
    const config = ownFile(t);
    const server = await startServer(t, config);
    await server.result('block_user', { user: 'di' });
    limitFiles(server, 0);
    const commands = [{ unblock_user: { user: 'di' } }, { revoke_token: { uid: 'lost' } },
      { invalidate_user_tokens: { user: 'cy' } }];
    const { replies } = await server.api('batch', { commands });
    assert.equal(replies.length, 3);
    for (const { error } of replies) assert.match(error.message, /cannot write .*gyre-bans\.db: disk/);

    limitFiles(server, 'unlimited');
    await server.result('block_user', { user: 'ann' });
    await crash(server);

    assert.deepEqual(await outcomes(await startServer(t, config)), BANNED);
  });

  test('a write that is cut off half-way loses nothing, and does not stop the next start', async (t) => {
    // The first limit cuts off the write that creates the file; the second, one that adds to it.
    const config = ownFile(t);
    const first = await startServer(t, config);
    limitFiles(first, 10_000);
    assert.equal((await first.api('block_user', { user: 'eve' })).error.code, 100);
    await crash(first);

    const second = await startServer(t, config);
    await banAll(second);
    limitFiles(second, statSync(config.bans.file).size + 100_000);
    assert.equal((await second.api('block_user', { user: 'x'.repeat(200_000) })).error.code, 100);
    await crash(second);

    assert.deepEqual(await outcomes(await startServer(t, config)), BANNED);
  });

  test('a crash among many bans loses none that was acknowledged', async (t) => {
    const config = ownFile(t);
    const server = await startServer(t, config);
    const commands = range(1, 1100).map((i) => ({ block_user: { user: `early${i}` } }));
    await server.api('batch', { commands, parallel: true }); // More than a page of the file.
    const acknowledged = [{ sub: 'early1' }, { sub: 'early1100' }];
    const callers = range(1, 4).map(async (caller) => {
      for (let i = 0; ; ++i) {
        await server.result('block_user', { user: `${caller}.${i}` });
        acknowledged.push({ sub: `${caller}.${i}` });
      }
    });
    const ended = Promise.allSettled(callers);

    await until(() => acknowledged.length > 20);
    await crash(server);
    await ended;

    const next = await startServer(t, config);
    assert.deepEqual([...new Set(await outcomes(next, acknowledged))], [3503]);
  });

  test('two processes share a file: each keeps the bans of the other, and enforces them', async (t) => {
    const config = ownFile(t);
    const [a, b] = await Promise.all([startServer(t, config), startServer(t, config)]);
    const client = await b.connect({ user: 'ann' });

    await a.result('block_user', { user: 'di' });
    await Promise.all([
      a.result('block_user', { user: 'ann' }),
      b.result('revoke_token', { uid: 'lost' }),
      a.result('invalidate_user_tokens', { user: 'cy', issued_before: 2 }),
    ]);
    await b.result('invalidate_user_tokens', { user: 'cy', issued_before: 1 });
    await b.result('unblock_user', { user: 'di' });

    assert.equal(await client.closed(), 3503);
    for (const server of [a, b]) await untilBanned(server);
    await Promise.all([a, b].map(crash));
    assert.deepEqual(await outcomes(await startServer(t, config)), BANNED);
  });

  test('a file that cannot be used stops start-up with the cause, and is left alone', async (t) => {
    const good = ownFile(t);
    const server = await startServer(t, good);
    await banAll(server);
    await server.stop();
    const bytes = readFileSync(good.bans.file);
    const newer = Buffer.from(bytes);
    newer.writeUInt32BE(2, 60); // SQLite's user_version.

    for (const [content, cause, mode] of [
      ['ann\nbob\n', /is damaged \(file is not a database\); restore it/],
      [bytes.subarray(0, bytes.length / 2), /is damaged/],
      [newer, /newer Gyre: its format has version 2, and this one reads up to 1/],
      [bytes, /Permission denied; give this user access to it, or set bans\.file/, 0],
    ]) {
      const config = ownFile(t);
      writeFileSync(config.bans.file, content, { mode });
      const { refusal } = await tryStartServer(t, config, { launcher: UNPRIVILEGED });
      assert.match(refusal, cause);
      assert.ok(refusal.includes(config.bans.file), refusal);
      chmodSync(config.bans.file, 0o600);
      assert.deepEqual(readFileSync(config.bans.file), Buffer.from(content));
      assert.deepEqual(readdirSync(path.dirname(config.bans.file)), [NAME]);
    }
  });

  test('bans.file in a directory that is missing stops start-up', async (t) => {
    const directory = path.join(tempDir(t), 'volume');
    const config = { bans: { file: path.join(directory, NAME) } };
    assert.match((await tryStartServer(t, config)).refusal, /bans\.file: the directory .* does not exist/);
    mkdirSync(directory);
    await startServer(t, config);
  });
});

describe('other engines', { concurrency: true }, () => {
  test('NATS: every node saves them, also one that joins later, so all may restart', async (t) => {
    const nats = await onNats(t);
    const configs = range(1, 3).map(() => ({ ...nats, ...ownFile(t) }));
    const [a, b] = await startNodes(t, configs[0], configs[1]);
    await banAll(a);
    await crash(b);
    const alone = await startServer(t, { bans: configs[1].bans });
    assert.deepEqual(await outcomes(alone), BANNED);

    const late = await startServer(t, configs[2]);
    await untilBanned(late);
    await Promise.all([a.stop(), late.stop()]);

    const fresh = await startServer(t, nats);
    assert.deepEqual(await outcomes(await startServer(t, configs[2])), BANNED);
    await untilBanned(fresh);
  });

  test('NATS: the file of a node that missed an unblock does not bring the block back', async (t) => {
    const nats = await onNats(t);
    const configs = range(1, 2).map(() => ({ ...nats, ...ownFile(t) }));
    const [a, b] = await startNodes(t, ...configs);
    await a.result('block_user', { user: 'di' });
    await b.stop();
    await banAll(a);
    await a.stop();

    const stale = await startServer(t, configs[1]);
    assert.equal(await connectOutcome(stale, { sub: 'di' }), 3503);
    const current = await startServer(t, configs[0]);
    await untilBanned(stale);
    assert.deepEqual(await outcomes(current), BANNED);
  });

  test('NATS: a node that has heard only of the unblock keeps it', async (t) => {
    const nats = await onNats(t);
    const [stale, current] = range(1, 2).map(() => ({ ...nats, ...ownFile(t) }));
    for (const [config, method] of [[stale, 'block_user'], [current, 'unblock_user']]) {
      const server = await startServer(t, config);
      await server.result(method, { user: 'di' });
      await server.stop();
    }

    const nodes = await startNodes(t, current, stale);

    await until(async () => (await connectOutcome(nodes[1], { sub: 'di' })) === 'ok');
    assert.equal(await connectOutcome(nodes[0], { sub: 'di' }), 'ok');
  });

  test('NATS: two nodes may have one file', async (t) => {
    const config = { ...(await onNats(t)), ...ownFile(t) };
    const nodes = await startNodes(t, config, config);
    await banAll(nodes[0]);
    await Promise.all(nodes.map(crash));
    assert.deepEqual(await outcomes(await startServer(t, config)), BANNED);
  });

  test('NATS: a call fails with the cause if another node cannot save the ban', async (t) => {
    const nats = await onNats(t);
    const [a, b] = await startNodes(t, nats, nats);
    limitFiles(b, 0);

    const { error } = await a.api('block_user', { user: 'ann' });

    assert.match(error.message, /node .*: cannot write .*gyre-bans\.db/);
    assert.equal(await connectOutcome(b, { sub: 'ann' }), 3503);
  });

  test('a memory broker with presence in Redis keeps them', async (t) => {
    const { engine } = await onRedis(t);
    const config = { presence_manager: { enabled: true, ...engine }, ...ownFile(t) };
    const old = await startServer(t, config);
    await banAll(old);
    await crash(old);
    assert.deepEqual(await outcomes(await startServer(t, config)), BANNED);
  });

  test('they follow a node from one engine to the next, and into its store', async (t) => {
    const file = ownFile(t);
    const redis = await onRedis(t);
    const sqlite = { engine: sqliteEngine(t) };
    await (await startServer(t, redis)).stop(); // Redis now counts its empty list as complete.
    const first = await startServer(t, file);
    await banAll(first);
    await first.stop();

    for (const [user, engine] of Object.entries({ redis, sqlite })) {
      const server = await startServer(t, { ...engine, ...file });
      assert.deepEqual(await outcomes(server), BANNED);
      await server.result('block_user', { user });
      await server.stop();
      assert.deepEqual(await outcomes(await startServer(t, engine)), BANNED);
    }

    const back = await startServer(t, file);
    assert.deepEqual(await outcomes(back, [{ sub: 'redis' }, { sub: 'sqlite' }]), [3503, 3503]);
  });

  test('Redis: a node puts them back after Redis has lost its data while no node ran', async (t) => {
    const redis = await startRedis(t);
    const config = { engine: redis.engine(PATIENT) };
    const file = ownFile(t);
    const old = await startServer(t, { ...config, ...file });
    await banAll(old);
    await old.stop();

    await redis.server.call('FLUSHALL');

    const next = await startServer(t, { ...config, ...file });
    assert.deepEqual(await outcomes(next), BANNED);
    await next.stop();
    assert.deepEqual(await outcomes(await startServer(t, config)), BANNED);
  });

  test('Redis: a node that cannot write its file still takes bans, and says so in its log', async (t) => {
    const server = await startServer(t, { ...(await onRedis(t)), ...ownFile(t) });
    limitFiles(server, 0);
    await banAll(server);
    await server.logged(/bans cannot be saved.*gyre-bans\.db/);
  });

  test('Redis: a node starts without a file that it cannot use, and leaves it alone', async (t) => {
    const config = { ...(await onRedis(t)), ...ownFile(t) };
    writeFileSync(config.bans.file, 'ann\nbob\n');
    const server = await startServer(t, config);
    await server.logged(/bans are kept only in the engine.*is damaged/);

    await banAll(server);
    await server.stop();

    assert.equal(readFileSync(config.bans.file, 'utf8'), 'ann\nbob\n');
    assert.deepEqual(await outcomes(await startServer(t, config)), BANNED);
  });

  test('Redis: the file of a node that missed an unblock does not bring the block back', async (t) => {
    const redis = await onRedis(t);
    const file = ownFile(t);
    const stale = await startServer(t, { ...redis, ...file });
    await stale.result('block_user', { user: 'di' });
    await stale.stop();
    const current = await startServer(t, redis);
    await banAll(current);
    await current.stop();

    for (const config of [{ ...redis, ...file }, redis, file]) {
      const server = await startServer(t, config);
      assert.deepEqual(await outcomes(server), BANNED);
      await server.stop();
    }
  });

  test('Redis: no ban comes from the working directory, or goes there', async (t) => {
    const neighbour = await startServer(t);
    await neighbour.result('block_user', { user: 'eve' });
    const fileOf = ({ directory }) => readFileSync(path.join(directory, NAME));
    const server = await startServer(t, await onRedis(t), { files: { [NAME]: fileOf(neighbour) } });
    await server.logged(/working directory are not read.*set bans\.file: gyre-bans\.db/);
    assert.equal(await connectOutcome(server, { sub: 'eve' }), 'ok');

    await server.result('block_user', { user: 'ann' });
    await server.stop();

    assert.deepEqual(fileOf(server), fileOf(neighbour));
  });
});
