// A real source of each type, for a packaged server to consume. They share its network.
import assert from 'node:assert/strict';
import { makeCertificate } from '../support/js/certificates.js';
import { MockKafka } from '../support/js/kafka.js';
import { PostgresServer, insertRows, outboxTable } from '../support/js/postgres.js';
import { RedisServer } from '../support/js/redis/index.js';
import { connect } from './sandbox.js';

/**
 * Returns the `consumers` section, and a function that requires the SDK to get a message through
 * each. PostgreSQL wants SCRAM, and is reached by TLS in both ways: libpq reads other files in each.
 */
export async function startSources(t) {
  const certificate = makeCertificate();
  const postgres = await PostgresServer.start(t, { tls: { server: certificate } });
  await postgres.query(outboxTable({ table: 'by_dsn' }) + outboxTable({ table: 'by_option' }));
  const kafka = await MockKafka.start(t);
  await kafka.createTopic('outbox');
  const redis = await RedisServer.start(t);

  const consumer = (name, type, settings) => ({ name, enabled: true, type, [type]: settings });
  const outbox = (table, settings) => consumer(table, 'postgresql', { outbox_table_name: table, ...settings });
  const consumers = [
    outbox('by_dsn', { dsn: postgres.dsn({ query: '?sslmode=require' }) }),
    outbox('by_option', { dsn: postgres.dsn(), tls: { enabled: true, server_ca_pem: certificate.cert } }),
    consumer('kafka', 'kafka', { brokers: [kafka.address], topics: ['outbox'], consumer_group: 'gyre' }),
    consumer('redis', 'redis_stream', { address: [redis.address], streams: ['outbox'], consumer_group: 'gyre' }),
  ];

  async function assertConsumes() {
    const client = await connect(t);
    const request = (data) => ({ method: 'publish', payload: { channel: 'news', data } });
    for (const table of ['by_dsn', 'by_option']) await postgres.query(insertRows([request(table)], table));
    await kafka.produce('outbox', [JSON.stringify(request('kafka'))]);
    await redis.call('XADD', 'outbox', '*', 'payload', JSON.stringify(request('redis')));
    assert.deepEqual((await client.nextPayloads(consumers.length)).sort(), consumers.map(({ name }) => name));
    client.destroy();
  }
  return { consumers, assertConsumes };
}
