// The PostgreSQL outbox while everything works: its rows, its options, and the node's start and end.
import assert from 'node:assert/strict';
import { readdirSync } from 'node:fs';
import { describe, test } from 'node:test';
import {
  ENGINES, MIB, onNats, onRedis, range, reservePort, runWithConfig, scrape, startServer, until, untilClustered,
} from '../support/js/index.js';
import { consumerMetrics, untilConsumer } from '../support/js/consumer_metrics.js';
import { Outbox, historyOf, publishRow, sharedPostgres } from '../support/js/outbox.js';
import { insertRows } from '../support/js/postgres.js';

const postgres = await sharedPostgres();

const drops = (node) => node.log.filter(({ message }) => message === 'consumer message dropped');

/** An outbox, a node that consumes it, and the node's subscriber of `a` and `b`. */
async function start(t, config, tableOptions) {
  const outbox = await Outbox.create(postgres, tableOptions);
  const node = await outbox.startNode(t, config);
  return { outbox, node, client: await node.connect({ channels: ['a', 'b'] }) };
}

/** Makes a view of the outbox whose payload is what `body`, in PL/pgSQL, returns. Returns its name. */
async function viewThrough({ table }, body) {
  await postgres.query(`CREATE SEQUENCE ${table}_reads;
    CREATE FUNCTION ${table}_read(payload jsonb) RETURNS jsonb STABLE LANGUAGE plpgsql
      AS $$ BEGIN PERFORM nextval('${table}_reads'); ${body} END $$;
    CREATE VIEW ${table}_view AS SELECT id, method, ${table}_read(payload) AS payload, partition FROM ${table}`);
  return `${table}_view`;
}

describe('rows', { concurrency: 4 }, () => {
  test('two nodes on Redis publish each row of two partitions once and in order, with 4 threads', async (t) => {
    const outbox = await Outbox.create(postgres);
    const config = { ...(await onRedis(t)), node: { threads: 4 }, consumer: { num_partitions: 2, partition_select_limit: 7 } };
    const nodes = [await outbox.startNode(t, config), await outbox.startNode(t, config)];
    await untilClustered(nodes);
    const clients = [await nodes[0].connect({ channels: ['a'] }), await nodes[1].connect({ channels: ['b'] })];
    await Promise.all([outbox.insertNumbers('a', 200, 0), outbox.insertNumbers('b', 200, 1)]);
    await outbox.untilRows(0);
    await nodes[0].publish('a', 'end');
    await nodes[0].publish('b', 'end');
    for (const client of clients) assert.deepEqual(await client.nextPayloads(201), [...range(1, 200), 'end']);
  });

  for (const [name, engine] of [...ENGINES, ['NATS', onNats]]) {
    test(`on ${name}, publishes and broadcasts keep their order, with and without history`, async (t) => {
      const { outbox, node, client } = await start(t, await engine(t));
      await client.subscribe('kept:a');
      const row = (n) => n % 3 === 0
        ? { method: 'broadcast', payload: { channels: ['a', 'kept:a', 'a'], data: n } }
        : publishRow(n % 5 === 0 ? 'a' : 'kept:a', n);
      await outbox.insert(...range(1, 150).map(row));
      const expected = range(1, 150).flatMap((n) => (n % 3 === 0 ? [n, n, n] : n));
      assert.deepEqual(await client.nextPayloads(expected.length), expected);
      await untilConsumer(node, { processed: 150, failed: 0 });
      assert.doesNotMatch(node.process.stderr, /ignores idempotency keys/);
    });
  }

  test('bad rows are logged with their position, counted and deleted, and block nothing', async (t) => {
    const { outbox, node, client } = await start(t, { http_api: { max_request_body_size: 1000 } }, { payload: 'text' });
    const atStart = consumerMetrics(await scrape(node), { consumer_name: outbox.name });
    assert.deepEqual(atStart, { processed: 0, dropped: 0, failed: 0, up: 1, lag: 0 });
    const good = { channel: 'a', data: 1 };
    const bad = [
      [publishRow('unknown:a', 1), /102.*namespace/],
      [{ payload: [] }, /107.*payload/],
      [{ method: 'PUBLISH', payload: good }, /cannot run the method "PUBLISH"/],
      [{ method: null, payload: good }, /method is NULL/],
      [{ payload: null }, /payload is NULL/],
      [{ method: 'batch', payload: { commands: [] } }, /cannot run the method "batch"/],
      [{ method: 'history', payload: good }, /cannot run the method "history"/],
      [{ method: '', payload: { payload: good } }, /names no method/],
      [{ method: '', payload: '{"method":' }, /107.*envelope/],
      [{ payload: JSON.stringify(JSON.stringify(good)) }, /107.*payload/],
      [{ method: 'broadcast', payload: { data: 1 } }, /channels is required/],
      [{ method: 'history_remove', payload: { channel: 'a' } }, /history_remove: error 108/],
      [publishRow('a', 'x'.repeat(1000)), /max_request_body_size/],
      [{ method: 'broadcast', payload: { channels: ['unknown:a', 'b'], data: 'partly' } }, /102/],
    ];
    await outbox.insert(...bad.map(([row]) => row), publishRow('b', 'good'));
    assert.deepEqual(await client.nextPayloads(2), ['partly', 'good']);
    await outbox.untilRows(0);
    await node.process.until(() => drops(node).length === bad.length, 'the drops');
    drops(node).forEach(({ level, consumer, position, reason }, i) => {
      assert.deepEqual([level, consumer, position], ['error', outbox.name, `partition 0, id ${i + 1}`]);
      assert.match(reason, bad[i][1]);
    });
    const metrics = await scrape(node);
    const { processed, dropped, failed } = consumerMetrics(metrics);
    assert.deepEqual([processed, dropped, failed], [bad.length + 1, bad.length, 0]);
    const labels = { protocol: 'consuming', method: 'publish' };
    assert.equal(metrics.sum('centrifugo_api_command_errors_total', { ...labels, error: 102 }), 1);
    assert.equal(metrics.sum('centrifugo_api_command_duration_seconds_count', labels), 2);
    assert.equal(metrics.sum('centrifugo_api_command_errors_total', { protocol: 'http' }), undefined);
  });

  for (const payload of ['jsonb', 'json', 'text', 'bytea']) {
    test(`in a ${payload} column, a request and both forms of envelope give the same publication`, async (t) => {
      const { outbox, client } = await start(t, {}, { payload });
      const request = { channel: 'a', data: { text: "it's é" }, tags: { kind: 'note' } };
      const cast = (value) => `convert_to($$${JSON.stringify(value)}$$, 'UTF8')`;
      const rows = [
        { payload: request },
        { method: '', payload: { method: 'publish', payload: request } },
        { method: '', payload: { other: [1], PAYLOAD: JSON.stringify(request), Method: 'publish' } },
      ];
      const asBytes = rows.map((row) => `('${row.method ?? 'publish'}', ${cast(row.payload)})`);
      await postgres.query(payload === 'bytea'
        ? `INSERT INTO ${outbox.table} (method, payload) VALUES ${asBytes}`
        : insertRows(rows, outbox.table));
      const push = { channel: 'a', pub: { data: request.data, tags: request.tags } };
      assert.deepEqual(await client.nextPushes(3), [push, push, push]);
    });
  }

  test("a row's own idempotency key and version hold, and equal rows without one are both published", async (t) => {
    const { outbox, node } = await start(t, await onRedis(t));
    const row = (data, more) => publishRow('kept:a', data, more);
    await outbox.insert(
      row(1, { idempotency_key: 'k' }), row(2, { idempotency_key: 'k' }), row(3, { version: 5 }), row(4, { version: 4 }),
      row(5), row(5),
    );
    await outbox.untilRows(0);
    assert.deepEqual(await historyOf(node, 'kept:a'), [1, 3, 5, 5]);
    const { dropped, failed } = consumerMetrics(await scrape(node));
    assert.deepEqual([dropped, failed], [0, 0]);
  });

  test('the other methods run in their turn, and a subscribe that has expired blocks nothing', async (t) => {
    const { outbox, node, client } = await start(t, await onRedis(t));
    await outbox.insert(
      publishRow('kept:a', 'removed'),
      { method: 'history_remove', payload: { channel: 'kept:a' } },
      { method: 'subscribe', payload: { user: 'ann', channel: 'kept:a' } },
      publishRow('kept:a', 'kept'),
    );
    const [subscribed, published] = await client.nextPushes(2);
    assert.deepEqual([subscribed.subscribe !== undefined, published.pub.data], [true, 'kept']);
    assert.deepEqual(await historyOf(node, 'kept:a'), ['kept']);

    await node.connect({ user: 'bob' });
    await outbox.insert({ method: 'subscribe', payload: { user: 'bob', channel: 'a', expire_at: 1 } }, publishRow('a', 'next'));
    assert.deepEqual(await client.nextPayloads(1), ['next']);
    await outbox.insert(
      { method: 'refresh', payload: { user: 'ann', expire_at: 4_000_000_000 } },
      { method: 'unsubscribe', payload: { user: 'ann', channel: 'b' } },
      { method: 'disconnect', payload: { user: 'ann', disconnect: { code: 4001, reason: 'bye' } } },
    );
    assert.equal(await client.closed(), 4001);
    assert.deepEqual(client.pushes.map((push) => Object.keys(push).at(-1)), ['refresh', 'unsubscribe']);
    await untilConsumer(node, { processed: 9, dropped: 1 });
  });

  test('a subscribe that another node refuses is dropped, and blocks nothing', async (t) => {
    const engine = await onRedis(t);
    const { outbox, node, client } = await start(t, engine);
    const other = await startServer(t, engine);
    await untilClustered([node, other]);
    await other.connect({ user: 'bob' });
    await outbox.insert(
      { method: 'subscribe', payload: { user: 'bob', channel: 'kept:unknown-there' } },
      { method: 'subscribe', payload: { user: 'bob', channel: 'a', expire_at: 1 } },
      publishRow('a', 'next'),
    );
    assert.deepEqual(await client.nextPayloads(1), ['next']);
    await untilConsumer(node, { processed: 3, dropped: 2 });
  });

  test('a row that commits late is delivered late, and rows of other partitions stay', async (t) => {
    const { outbox, client } = await start(t);
    const slow = postgres.session(t);
    await slow.query(`BEGIN; ${insertRows([publishRow('a', 'late')], outbox.table)}`);
    await outbox.insert(publishRow('a', 'unread', { partition: 1 }), publishRow('a', 'early'));
    assert.deepEqual(await client.nextPayloads(1), ['early']);
    await slow.query('COMMIT');
    assert.deepEqual(await client.nextPayloads(1), ['late']);
    await outbox.untilRows(1);
  });

  test('a round ends at 4 MiB of payloads, and the next follows without a pause', async (t) => {
    const outbox = await Outbox.create(postgres);
    await outbox.insert(...range(1, 12).map((n) => publishRow('a', `${n}`.padEnd(MIB / 2))));
    const release = await outbox.blockDeletes(t);
    const node = await outbox.startNode(t, { consumer: { partition_poll_interval: '1h' } });
    await outbox.untilDeleteWaits();
    assert.equal(consumerMetrics(await scrape(node)).processed, 8);
    await release();
    await outbox.untilRows(0);
  });

  test('large rows are not read again in every round before their own', async (t) => {
    const outbox = await Outbox.create(postgres);
    await postgres.query(`INSERT INTO ${outbox.table} (method, payload, partition)
      SELECT 'none', to_jsonb(repeat('x', ${2 * MIB})), 0 FROM generate_series(1, 10)`);
    await outbox.startNode(t, { consumer: { outbox_table_name: await viewThrough(outbox, 'RETURN payload;') } });
    await outbox.untilRows(0);
    assert.equal(await postgres.query(`SELECT last_value FROM ${outbox.table}_reads`), `${10 + 8}`);
  });

  test('rows that time out together are read a few at a time', async (t) => {
    const outbox = await Outbox.create(postgres);
    await outbox.insertNumbers('kept:a', 10);
    const view = await viewThrough(outbox, `
      IF length(set_config('test.rows', concat(current_setting('test.rows', true), '.'), true)) > 3
        THEN RAISE query_canceled; END IF;
      RETURN payload;`);
    const node = await outbox.startNode(t, { consumer: { outbox_table_name: view } });
    await outbox.untilRows(0);
    assert.deepEqual(await historyOf(node, 'kept:a'), range(1, 10));
  });

  test("on the memory engine, derived keys leave room for history and for publishers' own keys", async (t) => {
    const { outbox, node } = await start(t, { channel: { history_memory_limit: MIB } });
    await outbox.insertNumbers('unheard', 9000);
    await outbox.untilRows(0);
    assert.equal(consumerMetrics(await scrape(node)).failed, 0);
    await node.publish('a', 1, { idempotency_key: 'own' });
  });
});

describe('notifications and locks', { concurrency: 4 }, () => {
  test('NOTIFY ends the pause, a rolled-back row never arrives, and other payloads do no harm', async (t) => {
    const consumer = { partition_poll_interval: '1h', partition_notification_channel: 'Out "box"' };
    const { outbox, node, client } = await start(t, { consumer }, { notify: 'Out "box"' });
    await node.logged(/consumer listens/);
    await postgres.query(`BEGIN; ${insertRows([publishRow('a', 'rolled back')], outbox.table)} ROLLBACK`);
    await postgres.query(`NOTIFY "Out ""box""", 'x'; NOTIFY "Out ""box""", '7'`);
    for (const payload of ['"x"', '"7"']) await node.logged((entry) => entry.payload === payload);
    for (const n of range(1, 3)) {
      await outbox.insert(publishRow('a', n));
      assert.deepEqual(await client.nextPayloads(1), [n]);
    }
  });

  test('LISTEN has a DSN of its own, and a row that came while it was down is read when it is back', async (t) => {
    const dsn = postgres.dsn({ query: '?application_name=own_listener' });
    const consumer = { partition_poll_interval: '1h', partition_notification_channel: 'own', partition_notification_dsn: dsn };
    const { outbox, node, client } = await start(t, { consumer });
    await node.logged(/consumer listens/);
    await outbox.insert(publishRow('a', 'unannounced'));
    await postgres.query("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'own_listener'");
    await node.logged(/cannot listen for notifications/);
    assert.deepEqual(await client.nextPayloads(1), ['unannounced']);
  });

  for (const use_try_lock of [false, true]) {
    test(`with use_try_lock ${use_try_lock}, a locked partition waits and another flows, on one connection`, async (t) => {
      const dsn = postgres.dsn({ query: '?pool_max_conns=1' });
      const { outbox, node, client } = await start(t, { consumer: { dsn, use_try_lock, num_partitions: 2 } });
      const holder = postgres.session(t);
      await holder.query(`SELECT pg_advisory_lock(${outbox.lockKey(0)})`);
      await outbox.insert(publishRow('a', 'waits'), publishRow('a', 'flows', { partition: 1 }));
      assert.deepEqual(await client.nextPayloads(1), ['flows']);
      await untilConsumer(node, { lag: 1, failed: 0 });
      await client.assertQuiet();
      await holder.close();
      assert.deepEqual(await client.nextPayloads(1), ['waits']);
      await untilConsumer(node, { lag: 0 });
    });
  }

  test('many partitions share pool_max_conns connections, the listening one included', async (t) => {
    await postgres.query("CREATE ROLE frugal LOGIN SUPERUSER PASSWORD 'frugal-password'");
    const dsn = postgres.dsn({ user: 'frugal', password: 'frugal-password', query: '?pool_max_conns=3' });
    const { outbox, node, client } = await start(t, { consumer: { dsn, num_partitions: 20, partition_notification_channel: 'many' } });
    await node.logged(/consumer listens/);
    await outbox.insert(...range(0, 19).map((partition) => publishRow('a', partition, { partition })));
    assert.deepEqual((await client.nextPayloads(20)).sort((a, b) => a - b), range(0, 19));
    assert.equal(await postgres.query("SELECT count(*) FROM pg_stat_activity WHERE usename = 'frugal'"), '3');
  });
});

describe('the database', { concurrency: 4 }, () => {
  test("a DSN of pairs may have another driver's parameters and settings, and SELECT and DELETE suffice", async (t) => {
    await postgres.query(`CREATE SCHEMA shop; CREATE ROLE modest LOGIN PASSWORD 'it''s a secret';
      REVOKE EXECUTE ON FUNCTION pg_control_system FROM PUBLIC`);
    const outbox = await Outbox.create(postgres, { table: 'shop."Out box"' });
    await postgres.query(`GRANT USAGE ON SCHEMA shop TO modest; GRANT SELECT, DELETE ON ${outbox.table} TO modest`);
    const dsn = `host=127.0.0.1 user = modest password='it\\'s a secret' search_path=none,shop pool_min_conns=1
      default_query_exec_mode=exec statement_cache_capacity=0`;
    const env = { PGPORT: postgres.port, PGDATABASE: 'postgres' };
    const node = await outbox.startNode(t, { consumer: { dsn, outbox_table_name: '"Out box"' } }, { env });
    await outbox.insertNumbers('kept:a', 3);
    await outbox.untilRows(0);
    assert.deepEqual(await historyOf(node, 'kept:a'), [1, 2, 3]);
  });

  for (const [given, expected] of [['0', 15_000], ['1.5%20min', 90_000]]) {
    test(`with ${given} as the DSN's idle timeout, a frozen node's round ends after ${expected} ms`, async (t) => {
      const outbox = await Outbox.create(postgres);
      await outbox.insertNumbers('kept:a', 1);
      const view = await viewThrough(outbox, `RETURN jsonb_set(payload, '{data}', (SELECT jsonb_agg(setting::int)
        FROM pg_settings WHERE name IN ('idle_in_transaction_session_timeout', 'tcp_user_timeout')));`);
      const dsn = postgres.dsn({ query: `?idle_in_transaction_session_timeout=${given}` });
      const node = await outbox.startNode(t, { consumer: { dsn, outbox_table_name: view } });
      await outbox.untilRows(0);
      assert.deepEqual(await historyOf(node, 'kept:a'), [[expected, expected]]);
    });
  }

  test('a missing table does not stop the start or fail /health, and is read once it exists', async (t) => {
    const outbox = await Outbox.create(postgres);
    await postgres.query(`DROP TABLE ${outbox.table}`);
    const node = await outbox.startNode(t);
    assert.match((await node.logged(/cannot read its source/)).error, /does not exist/);
    await untilConsumer(node, { up: 0, failed: true });
    assert.equal((await node.request('GET', '/health')).status, 200);
    await postgres.query(outbox.createSql);
    await outbox.insertNumbers('kept:a', 2);
    await untilConsumer(node, { up: 1, processed: 2 });
  });

  test('a view works too, with a warning', async (t) => {
    const outbox = await Outbox.create(postgres);
    await postgres.query(`CREATE VIEW outbox_view AS SELECT * FROM ${outbox.table}`);
    const node = await outbox.startNode(t, { consumer: { outbox_table_name: 'outbox_view' } });
    await node.logged(/has no xmin/);
    await outbox.insertNumbers('kept:a', 3);
    await outbox.untilRows(0);
    assert.deepEqual(await historyOf(node, 'kept:a'), [1, 2, 3]);
  });

  test('in a SQL_ASCII database, a row that is not UTF-8 is dropped alone', async (t) => {
    await postgres.query("CREATE DATABASE ascii ENCODING 'SQL_ASCII' TEMPLATE template0");
    const outbox = await Outbox.create(postgres, { payload: 'text' });
    await postgres.query(String.raw`${outbox.createSql} INSERT INTO ${outbox.table} (method, payload)
      VALUES ('publish', E'{"channel":"kept:a","data":"\xff"}'), ('publish', '{"channel":"kept:a","data":"é"}')`, 'ascii');
    const node = await outbox.startNode(t, { consumer: { dsn: postgres.dsn({ database: 'ascii' }) } });
    await untilConsumer(node, { processed: 2, dropped: 1 });
    assert.deepEqual(await historyOf(node, 'kept:a'), ['é']);
  });
});

describe('start and end', { concurrency: 4 }, () => {
  test('a source that cannot be used passes checkconfig and stops the start, and no secret is logged', async (t) => {
    const outbox = await Outbox.create(postgres);
    const password = 'open@sesame-0123456789';
    for (const [dsn, cause] of [
      [postgres.dsn({ password, port: await reservePort(t) }), /Connection refused/],
      [postgres.dsn({ password }), /password authentication failed/],
      [`host=127.0.0.1 port=${postgres.port} user=gyre dbname=postgres password=${password}`, /password authentication failed/],
      [postgres.dsn({ query: '?no_such_setting=sesame' }), /unrecognized configuration parameter/],
    ]) {
      const config = outbox.config({ log: { level: 'trace' }, consumer: { dsn } });
      assert.equal((await runWithConfig(t, config, ['checkconfig'])).status, 0);
      const { status, stdout, stderr } = await runWithConfig(t, config);
      assert.equal(status, 1);
      assert.match(stderr, new RegExp(`consumers\\[${outbox.name}\\]: .*${cause.source}`));
      assert.doesNotMatch(stdout + stderr, new RegExp(`sesame|${postgres.password}|postgresql://|"listening"`));
    }
  });

  test('a disabled consumer is not contacted, and adds no thread, descriptor or metric', async (t) => {
    const consumers = [{ name: 'off', enabled: false, type: 'postgresql', postgresql: { dsn: postgres.dsn() } }];
    const config = { prometheus: { enabled: true } };
    const nodes = [await startServer(t, { ...config, consumers }), await startServer(t, config)];
    // A node has a file open for a moment whenever it samples its own use of memory.
    for (const kind of ['task', 'fd']) {
      const counts = () => nodes.map(({ process }) => readdirSync(`/proc/${process.pid}/${kind}`).length);
      await until(() => new Set(counts()).size === 1, `equal numbers in /proc/PID/${kind}`);
    }
    assert.equal(consumerMetrics(await scrape(nodes[0])).up, undefined);
  });

  test('after SIGTERM amid 10,000 rows, none that was published is left, and the next node does the rest', async (t) => {
    const outbox = await Outbox.create(postgres);
    await outbox.insertNumbers('kept:a', 10_000);
    const config = await onRedis(t);
    const reader = await startServer(t, { ...outbox.config(config), consumers: [] });
    const release = await outbox.blockDeletes(t);
    const dsn = postgres.dsn({ query: `?application_name=${outbox.name}` });
    const consumer = { partition_notification_channel: 'unused', partition_notification_dsn: dsn };
    const node = await outbox.startNode(t, { ...config, consumer, shutdown: { timeout: '5m' } });
    await node.logged(/consumer listens/);
    await outbox.untilDeleteWaits();
    node.process.signal('SIGTERM');
    // The log tells of the shutdown before the consumer knows of it, which ends its LISTEN.
    const listeners = `SELECT count(*) FROM pg_stat_activity WHERE application_name = '${outbox.name}'`;
    await until(async () => (await postgres.query(listeners)) === '0', 'the consumer to begin its stop');
    await release();
    await node.stop();
    assert.equal(await outbox.count(), 9900);
    assert.deepEqual(await historyOf(reader, 'kept:a'), range(1, 100));

    await outbox.startNode(t, config);
    await outbox.untilRows(0);
    assert.deepEqual(await historyOf(reader, 'kept:a'), range(1, 10_000));
  });

  for (const [phase, shutdown] of [['a slow client delays the shutdown', {}], ['the node drains', { drain: '1h' }]]) {
    test(`a row inserted while ${phase} stays in the table`, async (t) => {
      const outbox = await Outbox.create(postgres);
      const node = await outbox.startNode(t, { shutdown, consumer: { partition_poll_interval: '1ms' } });
      const clients = await node.connectMany(2);
      const mute = await node.rawWebSocket();
      node.process.signal('SIGTERM');
      if (shutdown.drain) await node.logged(/draining/);
      else await clients[0].closed();
      await outbox.insert(publishRow('a', 1));
      mute.destroy();
      await node.stop();
      assert.equal(await outbox.count(), 1);
    });
  }

  test('a shutdown does not wait for ever for a round that cannot commit', async (t) => {
    const outbox = await Outbox.create(postgres);
    await outbox.insertNumbers('a', 1);
    await outbox.blockDeletes(t);
    const node = await outbox.startNode(t, { shutdown: { timeout: '8s' } });
    await outbox.untilDeleteWaits();
    await node.stop();
    await node.logged(/have not acknowledged/);
    assert.equal(await outbox.count(), 1);
  });
});
