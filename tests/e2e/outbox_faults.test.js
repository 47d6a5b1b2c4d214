// The PostgreSQL outbox when the engine, the database, the link or the node fails.
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { describe, test } from 'node:test';
import {
  ENGINES, LEEWAY_S, PATIENT, Relay, crash, limitFiles, onRedis, range, scrape, sqliteEngine, startServer, until,
} from '../support/js/index.js';
import { consumerMetrics, untilConsumer } from '../support/js/consumer_metrics.js';
import { Outbox, historyOf, publishRow, sharedPostgres } from '../support/js/outbox.js';
import { PostgresServer } from '../support/js/postgres.js';
import { LEAST_RIGHTS, TOPOLOGIES, assertNothingDenied, startManaged, startRedis } from '../support/js/redis/index.js';

const postgres = await sharedPostgres();

/** The key in Redis that a channel's first publication with history makes. */
const topKey = (channel) => `centrifugo.gyre1.{${channel}}.top`;

/** Makes Redis refuse each publication to a channel with history, until the returned function is called. */
async function breakChannel(redis, channel) {
  const key = topKey(channel);
  const onOwner = (...command) => Promise.allSettled(redis.servers.map((server) => server.call(...command)));
  await onOwner('RPUSH', key, 'of the wrong type');
  return () => onOwner('DEL', key);
}

describe('the engine fails', { concurrency: 4 }, () => {
  for (const [name, startTopology] of TOPOLOGIES.filter(([title]) => !/Sentinel/.test(title))) {
    test(`on ${name}, no row passes one that fails in the middle of a round`, async (t) => {
      const redis = await startTopology(t, LEAST_RIGHTS);
      const outbox = await Outbox.create(postgres);
      const node = await outbox.startNode(t, { engine: redis.engine(PATIENT) });
      const channelOf = (n) => (n === 20 ? 'kept:broken' : ['kept:a', 'kept:a', 'b'][n % 3]);
      const client = await node.connect({ channels: ['b'] });
      const repair = await breakChannel(redis, 'kept:broken');
      await outbox.insert(...range(1, 60).map((n) => publishRow(channelOf(n), n)));

      await outbox.untilRows(41);
      await untilConsumer(node, { failed: { atLeast: 3 }, processed: 19 });
      const numbersIn = (channel, last) => range(1, last).filter((n) => channelOf(n) === channel);
      assert.deepEqual(await historyOf(node, 'kept:a'), numbersIn('kept:a', 19));
      await node.publish('b', 'held');
      const failure = await node.logged(/will be tried again/);
      assert.equal(failure.position, 'partition 0, id 20');
      assert.match(failure.error, /WRONGTYPE/);

      await repair();
      await outbox.untilRows(0);
      assert.deepEqual(await historyOf(node, 'kept:a'), numbersIn('kept:a', 60));
      assert.deepEqual(await historyOf(node, 'kept:broken'), [20]);
      assert.deepEqual(await client.nextPayloads(20), [...numbersIn('b', 19), 'held', ...numbersIn('b', 60).slice(6)]);
      await assertNothingDenied(redis);
    });
  }

  test('on a managed Redis with slots behind one address, rows keep their order', async (t) => {
    const redis = await startManaged(t, { rules: { hiddenSlots: true, declaredKeysOnly: true } });
    const outbox = await Outbox.create(postgres);
    const node = await outbox.startNode(t, { engine: redis.engine(PATIENT) });
    await outbox.insertNumbers('kept:a', 150);
    await outbox.untilRows(0);
    assert.deepEqual(await historyOf(node, 'kept:a'), range(1, 150));
  });

  test('the rows of a round reach Redis without waiting for its replies', async (t) => {
    const redis = await startRedis(t);
    const relay = await Relay.start(t, redis.server.port, { only: /sequence/ });
    const outbox = await Outbox.create(postgres);
    await outbox.startNode(t, { engine: redis.engine({ ...PATIENT, address: relay.address }) });
    const reader = await startServer(t, { ...outbox.config({ engine: redis.engine(PATIENT) }), consumers: [] });
    relay.silence();
    await outbox.insert(...range(1, 50).map((data) => ({ method: 'broadcast', payload: { channels: ['kept:a', 'b'], data } })));
    await until(async () => (await historyOf(reader, 'kept:a')).length === 50, 'the whole round');
    assert.equal(await outbox.count(), 50);
    relay.reset();
    await outbox.untilRows(0);
    assert.deepEqual(await historyOf(reader, 'kept:a'), range(1, 50));
  });

  test('a broadcast is repeated only to the channels that have failed', async (t) => {
    const redis = await startRedis(t);
    const outbox = await Outbox.create(postgres);
    const node = await outbox.startNode(t, { engine: redis.engine(PATIENT) });
    const repair = await breakChannel(redis, 'kept:broken');
    const channels = ['kept:a', 'kept:broken', 'kept:b'];
    await outbox.insert({ method: 'broadcast', payload: { channels, data: 1 } }, publishRow('kept:a', 2));
    await untilConsumer(node, { failed: { atLeast: 3 } });
    assert.deepEqual([await historyOf(node, 'kept:a'), await historyOf(node, 'kept:b')], [[1], [1]]);
    await repair();
    await outbox.untilRows(0);
    assert.deepEqual(await Promise.all(channels.map((channel) => historyOf(node, channel))), [[1, 2], [1], [1]]);
    assert.ok(!(await scrape(node)).sum('centrifugo_broker_publish_suppressed_count'));
  });

  test('on SQLite, rows wait in order while the disk is full', async (t) => {
    const outbox = await Outbox.create(postgres);
    const node = await outbox.startNode(t, { engine: sqliteEngine(t) });
    limitFiles(node, 1);
    await outbox.insertNumbers('kept:a', 300);
    await untilConsumer(node, { failed: { atLeast: 2 }, processed: 0 });
    limitFiles(node, 'unlimited');
    await outbox.untilRows(0);
    assert.deepEqual(await historyOf(node, 'kept:a'), range(1, 300));
  });

  test('while Redis is down and PostgreSQL restarts, rows stay, and afterwards all arrive in order', async (t) => {
    const [redis, own] = [await startRedis(t), await PostgresServer.start(t)];
    const outbox = await Outbox.create(own);
    const node = await outbox.startNode(t, { engine: redis.engine(PATIENT), consumer: { partition_notification_channel: 'n' } });
    await redis.stop();
    await outbox.insertNumbers('kept:a', 250);
    await untilConsumer(node, { failed: { atLeast: 2 }, lag: 250, up: 1 });
    await own.kill();
    await untilConsumer(node, { up: 0 });
    await own.start();
    assert.equal(await outbox.count(), 250);
    await redis.start();
    await untilConsumer(node, { processed: 250, lag: 0, up: 1 });
    assert.deepEqual(await historyOf(node, 'kept:a'), range(1, 250));
    assert.doesNotMatch(node.process.stderr, new RegExp(`${own.password}|postgresql://`));
  });
});

describe('rows that are read again', { concurrency: 4 }, () => {
  for (const [name, engine] of ENGINES.filter(([title]) => title !== 'memory')) {
    test(`on ${name}, a crash between publishing and deleting delivers nothing twice`, async (t) => {
      const config = await engine(t);
      const outbox = await Outbox.create(postgres);
      await outbox.insertNumbers('kept:a', 150);
      const release = await outbox.blockDeletes(t);
      const crashing = await outbox.startNode(t, config);
      await outbox.untilDeleteWaits();
      assert.equal((await historyOf(crashing, 'kept:a')).length, 100);
      await crash(crashing);
      // PostgreSQL has the DELETE and its COMMIT, and would run them once it may.
      await postgres.query(`SELECT pg_terminate_backend(pid, 60000) FROM pg_locks
        WHERE relation = '${outbox.table}'::regclass AND NOT granted`);
      await release();
      assert.equal(await outbox.count(), 150);

      const node = await outbox.startNode(t, config);
      await outbox.untilRows(0);
      assert.deepEqual(await historyOf(node, 'kept:a'), range(1, 150));
    });
  }

  for (const [name, engine] of ENGINES) {
    test(`on ${name}, equal rows with equal ids are new after a TRUNCATE, and in a table that is made again`, async (t) => {
      const outbox = await Outbox.create(postgres);
      const node = await outbox.startNode(t, await engine(t));
      for (const sql of ['', `TRUNCATE ${outbox.table} RESTART IDENTITY`, `BEGIN; DROP TABLE ${outbox.table}; ${outbox.createSql} COMMIT`]) {
        await postgres.query(sql);
        await outbox.insertNumbers('kept:a', 2);
        await outbox.untilRows(0);
      }
      assert.deepEqual(await historyOf(node, 'kept:a'), [1, 2, 1, 2, 1, 2]);
    });
  }

  test('the same rows from the same transactions are new in another cluster', async (t) => {
    const config = await onRedis(t);
    let node;
    for (const own of await Promise.all([PostgresServer.start(t), PostgresServer.start(t)])) {
      const outbox = Object.assign(await Outbox.create(own, { table: 'outbox' }), { name: 'app' });
      await outbox.insertNumbers('kept:a', 2);
      node = await outbox.startNode(t, config);
      await outbox.untilRows(0);
    }
    assert.deepEqual(await historyOf(node, 'kept:a'), [1, 2, 1, 2]);
  });

  test("a standby's rows are not run until it is promoted", async (t) => {
    const own = await PostgresServer.start(t);
    const outbox = await Outbox.create(own);
    const node = await outbox.startNode(t);
    await own.session(t).query(`SELECT pg_advisory_lock(${outbox.lockKey()})`);
    await outbox.insertNumbers('kept:a', 2);
    node.process.freeze();
    try {
      writeFileSync(`${own.directory}/data/standby.signal`, '');
      await own.restart();
    } finally {
      node.process.signal('SIGCONT');
    }
    await node.logged(/during recovery/);
    assert.deepEqual(await historyOf(node, 'kept:a'), []);
    await own.query('SELECT pg_promote()');
    await outbox.untilRows(0);
    assert.deepEqual(await historyOf(node, 'kept:a'), [1, 2]);
  });

  for (const [cause, action] of [['fails', "RAISE 'not now'"], ['removes nothing', 'RETURN NULL']]) {
    test(`while the DELETE ${cause}, no row is run again`, async (t) => {
      const outbox = await Outbox.create(postgres);
      await postgres.query(`
        CREATE FUNCTION ${outbox.name}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE NOTICE 'chatter'; ${action}; END $$;
        CREATE TRIGGER keep BEFORE DELETE ON ${outbox.table} FOR EACH ROW EXECUTE FUNCTION ${outbox.name}()`);
      const node = await outbox.startNode(t);
      await outbox.insert({ method: 'history_remove', payload: { channel: 'kept:a' } }, publishRow('kept:a', 1));
      await untilConsumer(node, { failed: { atLeast: 3 }, up: 0 });
      await postgres.query(`DROP TRIGGER keep ON ${outbox.table}`);
      await outbox.untilRows(0);
      assert.deepEqual(await historyOf(node, 'kept:a'), [1]);
      assert.equal(consumerMetrics(await scrape(node)).processed, 2);
      assert.doesNotMatch(node.process.stderr, /chatter/);
    });
  }
});

describe('deadlines', { concurrency: 4 }, () => {
  test('a statement that waits is cancelled', async (t) => {
    const outbox = await Outbox.create(postgres);
    const dsn = postgres.dsn({ query: `?statement_timeout=${LEEWAY_S * 1000}` });
    await outbox.insertNumbers('kept:a', 3);
    const release = await outbox.blockDeletes(t);
    const node = await outbox.startNode(t, { consumer: { dsn } });
    await node.logged(/statement timeout|has not answered/);
    await release();
    await outbox.untilRows(0);
    assert.deepEqual(await historyOf(node, 'kept:a'), [1, 2, 3]);
  });

  test('a silent link is given up, and neither holds up clients nor the shutdown', async (t) => {
    const relay = await Relay.start(t, postgres.port);
    const outbox = await Outbox.create(postgres);
    const query = `?statement_timeout=${LEEWAY_S * 1000}&idle_in_transaction_session_timeout=${LEEWAY_S * 1000}&connect_timeout=${LEEWAY_S}`;
    const node = await outbox.startNode(t, { node: { threads: 1 }, consumer: { dsn: postgres.dsn({ port: relay.port, query }) } });
    const client = await node.connect({ channels: ['a'] });
    await outbox.insert(publishRow('a', 'before'));
    await outbox.untilRows(0);
    relay.silence();
    await node.publish('a', 'meanwhile');
    await node.logged(/has not answered|timeout expired|idle-in-transaction|closed the connection/);
    relay.restore();
    await outbox.insert(publishRow('a', 'after'));
    assert.deepEqual(await client.nextPayloads(3), ['before', 'meanwhile', 'after']);
    await outbox.untilRows(0);
    relay.silence();
    const { lost } = relay;
    await until(() => relay.lost > lost, 'an answer to be lost');
  });

  test("PostgreSQL ends a frozen node's round, and another node goes on from it", async (t) => {
    const redis = await startRedis(t);
    const relay = await Relay.start(t, redis.server.port, { only: /sequence/ });
    const outbox = await Outbox.create(postgres);
    const dsn = postgres.dsn({ query: `?idle_in_transaction_session_timeout=${LEEWAY_S * 1000}` });
    const frozen = await outbox.startNode(t, { engine: redis.engine({ ...PATIENT, address: relay.address }), consumer: { dsn } });
    relay.silence();
    await outbox.insertNumbers('kept:a', 150);
    await until(() => redis.server.call('EXISTS', topKey('kept:a')), 'the round to begin');
    frozen.process.freeze();
    try {
      const node = await outbox.startNode(t, { engine: redis.engine(PATIENT) });
      await outbox.untilRows(0);
      relay.reset();
      frozen.process.signal('SIGCONT');
      await frozen.logged(/cannot read its source/);
      assert.deepEqual(await historyOf(node, 'kept:a'), range(1, 150));
    } finally {
      frozen.process.signal('SIGCONT');
    }
  });
});
