// The outbox through a real PgBouncer in transaction mode, which gives each transaction whichever
// server connection is free. `./dev interop pgbouncer` runs this.
import assert from 'node:assert/strict';
import { chmodSync } from 'node:fs';
import { test } from 'node:test';
import {
  BrokerProcess, NO_PINGS, Process, defer, onRedis, range, reservePort, scrape, startNode, startNodes, tempDir, until,
} from '../../support/js/index.js';
import { PostgresServer, Session, insertRows, outboxTable } from '../../support/js/postgres.js';

const CHANNELS = ['partition0', 'partition1'];

class PgBouncer extends BrokerProcess {
  #directory;

  /** Has at most `poolSize` connections to `postgres`, and otherwise its default settings. */
  static async start(t, postgres, poolSize) {
    const pooler = new PgBouncer();
    pooler.port = await reservePort(t);
    pooler.#directory = tempDir(t, {
      'users.txt': `"gyre" "${postgres.password}"\n`,
      'pgbouncer.ini': [
        '[databases]',
        `postgres = host=127.0.0.1 port=${postgres.port}`,
        '[pgbouncer]',
        'listen_addr = 127.0.0.1',
        `listen_port = ${pooler.port}`,
        'unix_socket_dir =',
        'auth_type = scram-sha-256',
        'auth_file = users.txt',
        'pool_mode = transaction',
        `default_pool_size = ${poolSize}`,
        // Otherwise a client often gets the same connection again, which would hide a fault.
        'server_round_robin = 1',
        // It refuses to run as root.
        process.getuid() === 0 ? 'user = nobody' : '',
      ].join('\n'),
    });
    chmodSync(pooler.#directory, 0o755);
    defer(t, () => pooler.kill());
    await pooler.start();
    return pooler;
  }

  async start() {
    const started = new Process(['pgbouncer', 'pgbouncer.ini'], { cwd: this.#directory });
    this.process = started;
    await started.until(() => started.stderr.includes('process up'), 'PgBouncer to start');
  }
}

/** `consuming(options)` gives the configuration of a node that reads the outbox through the pooler. */
async function startPooled(t, poolSize) {
  const postgres = await PostgresServer.start(t);
  await postgres.query(outboxTable({ notify: 'outbox' }));
  const pooler = await PgBouncer.start(t, postgres, poolSize);
  const dsn = postgres.dsn({ port: pooler.port });
  const consuming = (options) => ({
    client: NO_PINGS,
    prometheus: { enabled: true },
    consumers: [{
      name: 'app',
      enabled: true,
      type: 'postgresql',
      postgresql: { dsn, outbox_table_name: 'outbox', num_partitions: CHANNELS.length, ...options },
    }],
  });
  return { postgres, pooler, dsn, consuming };
}

/** Commits a row for each of `payloads` in each partition. They must arrive, and leave the table. */
async function assertDelivers(postgres, node, payloads) {
  const clients = await Promise.all(CHANNELS.map((channel) => node.connect({ channels: [channel] })));
  const rows = payloads.flatMap((data) => CHANNELS.map((channel, partition) => ({ partition, payload: { channel, data } })));
  await postgres.query(insertRows(rows));

  for (const client of clients) assert.deepEqual(await client.nextPayloads(payloads.length), payloads);
  await until(async () => (await postgres.query('SELECT count(*) FROM outbox')) === '0', 'an empty outbox');
  for (const client of clients) await client.assertQuiet();
}

async function assertNoErrors(node) {
  assert.equal((await scrape(node)).sum('centrifugo_consumers_errors_total'), 0, node.process.stderr);
}

for (const tryLock of [false, true]) {
  test(`two nodes share two server connections, and keep the order, with use_try_lock ${tryLock}`, async (t) => {
    const { postgres, consuming } = await startPooled(t, 2);
    const options = { use_try_lock: tryLock, partition_select_limit: 10, partition_poll_interval: '10ms' };
    const config = { ...(await onRedis(t)), ...consuming(options) };
    const nodes = await startNodes(t, config, config);

    await assertDelivers(postgres, nodes[0], range(1, 500));

    for (const node of nodes) await assertNoErrors(node);
  });
}

test('without partition_notification_dsn, rows arrive by polling although LISTEN is asked for', async (t) => {
  const { postgres, consuming } = await startPooled(t, 2);
  const node = await startNode(t, consuming({ partition_notification_channel: 'outbox' }));

  for (const n of range(1, 3)) await assertDelivers(postgres, node, [n]);

  await assertNoErrors(node);
});

test('with partition_notification_dsn, rows arrive by NOTIFY alone', async (t) => {
  const { postgres, consuming } = await startPooled(t, 2);
  const node = await startNode(t, consuming({
    partition_poll_interval: '1h',
    partition_notification_channel: 'outbox',
    partition_notification_dsn: postgres.dsn(),
  }));

  for (const n of range(1, 3)) await assertDelivers(postgres, node, [n]);

  await assertNoErrors(node);
});

test("a server connection keeps nothing of the node's for the pooler's next client", async (t) => {
  const { postgres, dsn, consuming } = await startPooled(t, 1);
  const application = new Session(dsn);
  defer(t, () => application.close());
  const state = () => application.query(`
    SELECT pg_backend_pid();
    SELECT name, setting FROM pg_settings;
    SELECT name FROM pg_prepared_statements;
    SELECT objid FROM pg_locks WHERE locktype = 'advisory'`);
  const before = await state();

  await assertDelivers(postgres, await startNode(t, consuming()), range(1, 3));

  assert.equal(await state(), before);
});

test('rows that were committed while the pooler was down arrive after its restart', async (t) => {
  const { postgres, pooler, consuming } = await startPooled(t, 2);
  const node = await startNode(t, consuming());
  const client = await node.connect({ channels: ['news'] });

  await pooler.kill();
  await postgres.query(insertRows(range(1, 3).map((data) => ({ payload: { channel: 'news', data } }))));
  await until(async () => (await scrape(node)).sum('gyre_consumer_up') === 0, 'the source to be down');
  await pooler.start();

  assert.deepEqual(await client.nextPayloads(3), [1, 2, 3]);
  await until(async () => (await scrape(node)).sum('gyre_consumer_up') === 1, 'the source to be up');
});
