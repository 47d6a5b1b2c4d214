// Runs the SQL, the configurations and the command of docs/consumers.md as they stand, but for the
// sources' addresses and timings.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import YAML from 'yaml';
import {
  PATIENT, Process, openChannels, readProjectFile, snippet, snippets, startServer, until,
} from '../support/js/index.js';
import { MOCK_TIMEOUTS, MockKafka } from '../support/js/kafka.js';
import { PostgresServer } from '../support/js/postgres.js';
import { RedisServer } from '../support/js/redis/index.js';

/** The configuration under a heading. `settings` are added to those of its consumer's source. */
function configUnder(heading, changes, settings) {
  const config = YAML.parse(snippet(`consumers.md#${heading}`, 'yaml', changes));
  const [consumer] = config.consumers;
  Object.assign(consumer[consumer.type], settings);
  return config;
}

/** A client of the channel `orders`, on a server with `config`. */
async function subscribe(t, config, options) {
  const server = await startServer(t, { ...config, channel: openChannels() }, options);
  return server.connect({ channels: ['orders'] });
}

describe('the page on consumers', { concurrency: true }, () => {
  test("its transaction is published by the trigger's notification, and only if it commits", async (t) => {
    const [schema, transaction] = snippets('consumers.md', 'sql');
    const postgres = await PostgresServer.start(t);
    await postgres.query(`${schema}
      CREATE TABLE orders (id integer, status text);
      CREATE ROLE reader LOGIN PASSWORD 'reader-password';
      GRANT SELECT, DELETE ON outbox TO reader`);
    const config = configUnder('The PostgreSQL outbox', {}, { partition_poll_interval: '1h' });
    const env = { OUTBOX_DSN: postgres.dsn({ user: 'reader', password: 'reader-password' }) };
    const client = await subscribe(t, config, { env });

    await postgres.query(transaction.replace('COMMIT', 'ROLLBACK'));
    // The first row may be found by the round at the start, but not the second.
    for (let i = 0; i < 2; ++i) {
      await postgres.query(transaction);
      assert.deepEqual(await client.nextPayloads(1), [{ id: 42, status: 'shipped' }]);
      await until(async () => (await postgres.query('SELECT count(*) FROM outbox')) === '0');
    }
    await client.assertQuiet();
  });

  test('its Kafka consumer runs its envelope', async (t) => {
    const kafka = await MockKafka.start(t);
    await kafka.createTopic('outbox');
    const config = configUnder('Kafka', { 'kafka.example.com:9092': kafka.address }, MOCK_TIMEOUTS);
    const client = await subscribe(t, config);

    await kafka.produce('outbox', readProjectFile('docs/consumers.md').match(/(?<=`)\{"method".*\}(?=`)/));

    assert.deepEqual(await client.nextPayloads(1), [1]);
  });

  test('its Redis consumer runs its command', async (t) => {
    const redis = await RedisServer.start(t);
    const client = await subscribe(t, configUnder('Redis Streams', { 'redis.example.com:6379': redis.address }, PATIENT));

    const command = snippet('consumers.md#Redis Streams', 'sh', { 'redis-cli': `redis-cli -p ${redis.port}` });
    const { status, stderr } = await new Process(['sh', '-c', command]).finished();

    assert.equal(status, 0, stderr);
    assert.deepEqual(await client.nextPayloads(1), [1]);
  });
});
