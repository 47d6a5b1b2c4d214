// TLS between the outbox's consumer and PostgreSQL.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { makeCertificate, range, tempDir, tlsOptions, tryStartServer } from '../support/js/index.js';
import { Outbox, historyOf, publishRow, sharedPostgres } from '../support/js/outbox.js';

const authority = makeCertificate({ name: 'authority' });
const stranger = makeCertificate({ name: 'stranger' });
const server = makeCertificate({ issuer: authority });
const trusting = { enabled: true, server_ca_pem: authority.cert };

const [secure, mutual, plain] = await Promise.all([{ tls: { server } }, { tls: { server, authority } }, {}].map(sharedPostgres));

/** How the consumer connects: 'TLS', 'plain', or the reason why the node does not start. */
async function outcome(t, postgres, tls, query = '', env = {}) {
  const outbox = await Outbox.create(postgres);
  const dsn = postgres.dsn({ query: `?application_name=${outbox.name}&${query}` });
  const { server: node, refusal } = await tryStartServer(t, outbox.config({ consumer: { dsn, tls } }), { env: { HOME: tempDir(t), ...env } });
  if (!node) return refusal;
  await outbox.insertNumbers('a', 1);
  await outbox.untilRows(0);
  return postgres.query(`SELECT DISTINCT CASE WHEN ssl THEN 'TLS' ELSE 'plain' END
    FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = '${outbox.name}'`);
}

describe('TLS', { concurrency: 4 }, () => {
  test("the section replaces the DSN's sslmode, and verifies the DSN's host or server_name", async (t) => {
    assert.equal(await outcome(t, secure, undefined, 'sslmode=disable'), 'plain');
    assert.equal(await outcome(t, secure, trusting, 'sslmode=disable'), 'TLS');
    assert.equal(await outcome(t, secure, { ...trusting, server_name: 'localhost' }), 'TLS');
    assert.match(await outcome(t, secure, { ...trusting, server_name: 'other.invalid' }), /does not match host name/);
  });

  test('an unknown certificate is refused, unless insecure_skip_verify is on', async (t) => {
    const distrusting = { enabled: true, server_ca_pem: stranger.cert };
    assert.match(await outcome(t, secure, distrusting), /certificate verify failed/);
    assert.equal(await outcome(t, secure, { ...distrusting, insecure_skip_verify: true }), 'TLS');
  });

  test('it falls back to plain text only if the DSN says so', async (t) => {
    assert.match(await outcome(t, plain, trusting), /does not support SSL/);
    assert.equal(await outcome(t, plain, trusting, 'sslmode=prefer'), 'plain');
    assert.equal(await outcome(t, secure, trusting, 'sslmode=prefer'), 'TLS');
  });

  test("without roots of their own, the section and sslmode=verify-full trust the system's", async (t) => {
    const directory = tempDir(t, { 'known.pem': authority.cert, 'other.pem': stranger.cert });
    for (const [tls, query] of [[{ enabled: true }], [undefined, 'sslmode=verify-full'], [undefined, 'sslrootcert=system']]) {
      assert.equal(await outcome(t, secure, tls, query, { SSL_CERT_FILE: `${directory}/known.pem` }), 'TLS');
      assert.match(await outcome(t, secure, tls, query, { SSL_CERT_FILE: `${directory}/other.pem` }), /verify failed/);
    }
  });

  test('a client certificate is presented', async (t) => {
    assert.match(await outcome(t, mutual, trusting), /requires a valid client certificate/);
    const client = makeCertificate({ name: 'gyre', issuer: authority });
    assert.equal(await outcome(t, mutual, tlsOptions(client, trusting)), 'TLS');
  });

  test('answers that end anywhere in a TLS record arrive whole', async (t) => {
    const outbox = await Outbox.create(secure);
    const payloads = range(1, 60).map((n) => 'x'.repeat(n * 997));
    await outbox.insert(...payloads.map((data) => publishRow('kept:a', data)));
    const node = await outbox.startNode(t, { consumer: { tls: trusting, partition_select_limit: 2 } });
    await outbox.untilRows(0);
    assert.deepEqual(await historyOf(node, 'kept:a'), payloads);
    assert.doesNotMatch(node.process.stderr, /cannot read its source/);
  });
});
