// A Redis that answers but cannot do Gyre's work stops start-up, with the cause.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { startReceiver } from '../support/js/events.js';
import {
  GYRE, PATIENT, Process, checkCases, configFile, tempDir, until,
} from '../support/js/index.js';
import {
  DRAGONFLY, assertDelivers, startManaged, startNode, startRedis, startSharded,
} from '../support/js/redis/index.js';

/** 'refused' if a node exits with 1 and a log that matches `cause`; otherwise what it did. */
async function startUp(t, engine, cause, config = {}) {
  const cwd = tempDir(t, configFile({ engine, ...config }));
  const node = new Process([GYRE, '--config=config.json', '-a', '127.0.0.1', '-p', '0'], { cwd });
  await until(() => node.status !== undefined || node.stderr.includes('"listening"'), 'start-up');
  if (node.status === undefined) {
    await node.stop('SIGKILL');
    return 'started';
  }
  return node.status === 1 && cause.test(node.stderr) ? 'refused' : `${node.status}: ${node.stderr}`;
}

const evicting = (policy, maxmemory = '1gb') => ({
  settings: [`maxmemory ${maxmemory}`, `maxmemory-policy ${policy}`],
});

describe('start-up', { concurrency: true }, () => {
  test('is refused to a user who may not run the scripts, or a command in one', async (t) => {
    const redis = await startRedis(t);
    // Redis 7.0 does not say which command a script was denied.
    const denied = /NOPERM|no permissions|can't run this command|can't access/;

    await checkCases({
      'no scripts': ['~* -@scripting', 'refused'],
      'no digests': ['~* -evalsha', 'refused'],
      'no writes': ['~* -@write', 'refused'],
      "another's keys": ['~other.*', 'refused'],
      'no history to add to': ['~* -rpush', 'refused'],
      'no history to read': ['~* -lrange', 'refused'],
      'no history to trim': ['~* -ltrim', 'refused'],
      'no presence to add to': ['~* -hincrby', 'refused'],
      'no presence to read': ['~* -hscan', 'refused'],
      'no presence to leave': ['~* -hdel', 'refused'],
      'every right': ['~*', 'started'],
    }, async (rights) => {
      await redis.server.call('ACL', 'SETUSER', 'gyre', 'reset', 'on', '>password', '&*', '+@all',
        ...rights.split(' '));
      return startUp(t, redis.engine({ ...PATIENT, user: 'gyre', password: 'password' }), denied);
    });
  });

  test('is refused by a service that bars what the scripts need', async (t) => {
    await checkCases({
      scripts: [{ barred: ['EVAL', 'EVALSHA'] }, /unknown command 'EVAL/, 'refused'],
      'PUBLISH in scripts': [{ barredInScripts: ['PUBLISH'] }, /not allowed from script/, 'refused'],
    }, async (rules, cause) => startUp(t, (await startManaged(t, { rules })).engine(PATIENT), cause));
  });

  test('is refused when only the last shard cannot run the scripts', async (t) => {
    const redis = await startSharded(t);
    const last = redis.servers.at(-1);
    await last.call('ACL', 'SETUSER', 'default', '-@scripting');

    const cause = new RegExp(`${last.address}.*NOPERM`);
    assert.equal(await startUp(t, redis.engine(PATIENT), cause), 'refused');
  });

  test('is refused when the eviction policy could take what events need', async (t) => {
    const events = (await startReceiver(t)).options();
    const info = { ...DRAGONFLY.rules.info, maxmemory_policy: 'eviction' };

    await checkCases({
      'allkeys-lru': [evicting('allkeys-lru'), 'refused'],
      'allkeys-random': [evicting('allkeys-random'), 'refused'],
      'allkeys-lfu, without CONFIG': [{ ...evicting('allkeys-lfu'), rules: { barred: ['CONFIG'] } }, 'refused'],
      "Dragonfly's cache mode": [{ ...evicting('noeviction'), rules: { ...DRAGONFLY.rules, info } }, 'refused'],
      'allkeys-lru, with no maxmemory': [evicting('allkeys-lru', 0), 'started'],
      'volatile-lru': [evicting('volatile-lru'), 'started'],
      noeviction: [evicting('noeviction'), 'started'],
    }, async (service) => {
      const redis = await startManaged(t, service);
      return startUp(t, redis.engine(PATIENT), /maxmemory-policy/, { events });
    });
  });

  test('is refused when the eviction policy could take the bans that are stored', async (t) => {
    const redis = await startRedis(t, evicting('noeviction'));
    const node = await startNode(t, redis.engine(PATIENT));
    await node.result('block_user', { user: 'ann' });
    await node.stop();

    await redis.server.call('CONFIG', 'SET', 'maxmemory-policy', 'allkeys-lru');

    assert.equal(await startUp(t, redis.engine(PATIENT), /maxmemory-policy/), 'refused');
  });

  test('goes ahead under such a policy while nothing has to last, and a ban then fails', async (t) => {
    const redis = await startRedis(t, evicting('allkeys-lru'));
    const node = await startNode(t, redis.engine(PATIENT));
    await assertDelivers(node, node);

    assert.equal((await node.api('block_user', { user: 'ann' })).error?.code, 100);

    await node.logged(/maxmemory-policy/);
    assert.equal(await startUp(t, redis.engine(PATIENT), /maxmemory-policy/), 'started');
  });

  test("shows nothing of its trial of the scripts to a running node's clients", async (t) => {
    const redis = await startRedis(t);
    const running = await startNode(t, redis.engine(PATIENT));
    const client = await running.connect({ channels: ['plain', 'stream:a'] });

    const started = await startNode(t, redis.engine(PATIENT));

    await assertDelivers(started, running);
    await client.assertQuiet();
  });
});
