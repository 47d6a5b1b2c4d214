// Nodes that consume an outbox table, and what tests ask of them.
import { randomUUID } from 'node:crypto';
import { after } from 'node:test';
import { Scope } from './cleanup.js';
import { openChannels } from './options.js';
import { PostgresServer, insertRows, outboxTable } from './postgres.js';
import { merge, startServer } from './server.js';
import { DEADLINE_MS, until } from './waiting.js';

/** A row that publishes `data`. `more` is added to the request. */
export const publishRow = (channel, data, { partition, ...more } = {}) =>
  ({ payload: { channel, data, ...more }, partition });

/** A table, and the options of a consumer of it. */
export class Outbox {
  /** Makes the table, with a name of its own. `options` are those of outboxTable(). */
  static async create(postgres, options) {
    const outbox = new Outbox();
    outbox.postgres = postgres;
    outbox.name = `app_${randomUUID().slice(0, 8)}`;
    outbox.table = options?.table ?? outbox.name;
    outbox.createSql = outboxTable({ table: outbox.table, ...options });
    await postgres.query(outbox.createSql);
    return outbox;
  }

  /** The node's configuration. By default no deadline passes for lack of CPU. */
  config({ consumer, ...config } = {}) {
    const query = `?statement_timeout=${DEADLINE_MS}&idle_in_transaction_session_timeout=${3 * DEADLINE_MS}`;
    const postgresql = {
      dsn: this.postgres.dsn({ query }), outbox_table_name: this.table, partition_poll_interval: '20ms', ...consumer,
    };
    return merge({
      prometheus: { enabled: true },
      channel: openChannels({}, { kept: { history_size: 20_000, history_ttl: '1h' } }),
      consumers: [{ name: this.name, enabled: true, type: 'postgresql', postgresql }],
    }, config);
  }

  /** `config.consumer` is merged into the consumer's `postgresql`, and the rest into the node's options. */
  startNode(t, config, options) {
    return startServer(t, this.config(config), options);
  }

  insert(...rows) {
    return this.postgres.query(insertRows(rows, this.table));
  }

  /** Adds rows that publish the numbers from 1 to `count`. */
  insertNumbers(channel, count, partition = 0) {
    return this.postgres.query(`INSERT INTO ${this.table} (method, payload, partition)
      SELECT 'publish', json_build_object('channel', '${channel}', 'data', n), ${partition}
      FROM generate_series(1, ${count}) n`);
  }

  async count() {
    return Number(await this.postgres.query(`SELECT count(*) FROM ${this.table}`));
  }

  untilRows(count) {
    return until(async () => (await this.count()) === count, `${count} rows in the table`);
  }

  /** SQL for the key of a partition's advisory lock. */
  lockKey(partition = 0) {
    return `hashtext('centrifugo_partition_lock_${this.name}${partition}')`;
  }

  /** Makes every DELETE wait, until the returned function is called. */
  async blockDeletes(t) {
    const session = this.postgres.session(t);
    await session.query(`BEGIN; LOCK TABLE ${this.table} IN SHARE MODE`);
    return () => session.query('COMMIT');
  }

  /** Waits until a node has run its rows and its DELETE waits. */
  untilDeleteWaits() {
    const waiting = `SELECT 1 FROM pg_locks WHERE relation = '${this.table}'::regclass AND NOT granted`;
    return until(() => this.postgres.query(waiting), 'a DELETE to wait');
  }
}

/** One PostgreSQL for all the tests of a file. `options` are those of PostgresServer.start(). */
export async function sharedPostgres(options) {
  const scope = new Scope();
  const postgres = await PostgresServer.start(scope, options);
  after(() => scope.end());
  return postgres;
}

/** The data of all the publications in a channel's history. */
export async function historyOf(node, channel) {
  return (await node.result('history', { channel, limit: -1 })).publications.map(({ data }) => data);
}
