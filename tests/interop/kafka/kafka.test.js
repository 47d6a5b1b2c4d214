// The Kafka consumer against a real broker, which all these tests share.
import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import {
  MIB, PATIENT, Scope, crash, keepRepeating, makeCertificate, range, startServer,
  tryStartServer, until,
} from '../../support/js/index.js';
import { untilConsumer } from '../../support/js/consumer_metrics.js';
import {
  assertPublished, consumerConfig, envelope, startFallibleEngine, untilPublications,
} from '../../support/js/queue_consumers.js';
import { startRedis } from '../../support/js/redis/index.js';
import { ACCOUNT, Broker, VERSION } from './broker.js';

let broker;

/** Each test has its own topic, and a group of the same name. */
const configFor = (topic, settings, more) => consumerConfig('kafka', {
  brokers: [broker.address], topics: [topic], consumer_group: topic, session_timeout: '10s',
  ...settings,
}, more);

const start = (t, ...options) => startServer(t, configFor(...options));
const create = (topic, partitions = 1) => broker.call('create', { topic, partitions });

/** Writes records to partition 0 that publish in the channel of the topic's name. */
const produce = (topic, payloads, options) =>
  broker.produce(topic, [payloads.map((data) => envelope(topic, data))], options);

const untilCommitted = (topic, offset) =>
  until(async () => (await broker.committed(topic, topic)) === offset, `offset ${offset}`);

const untilPartitions = (node, count) =>
  until(() => node.log.findLast(({ partitions }) => partitions >= 0)?.partitions === count);

describe(`Kafka ${VERSION}`, () => {
  const scope = new Scope();
  before(async () => (broker = await Broker.start(scope)));
  after(() => scope.end());

  test('earlier records arrive, and those of a transaction only once it commits', async (t) => {
    const topic = 'transactions';
    await create(topic);
    await produce(topic, ['plain']);
    await produce(topic, ['aborted'], { transaction: 'a' });
    await broker.call('end', { transaction: 'a' });
    await produce(topic, ['open'], { transaction: 'b' });

    const node = await start(t, topic);
    const eager = await start(t, topic, { consumer_group: 'eager', fetch_read_uncommitted: true });
    await assertPublished(eager, topic, ['plain', 'aborted', 'open']);
    await assertPublished(node, topic, ['plain']);

    await broker.call('end', { transaction: 'b', commit: true });
    await assertPublished(node, topic, ['plain', 'open']);
    await untilCommitted(topic, 4);
    await untilConsumer(node, { processed: 2, failed: 0, lag: 0, up: 1 });
  });

  test('under load, nodes join and stop, and no record is missed or run twice', async (t) => {
    const topic = 'rebalances';
    const channels = range(0, 5).map((n) => `p${n}`);
    await create(topic, channels.length);
    const engine = (await startRedis(t)).engine(PATIENT);
    let count = 0;
    const stopProducing = keepRepeating(() => {
      const payloads = range(count + 1, (count += 5));
      return broker.produce(topic, channels.map((name) => payloads.map((n) => envelope(name, n))));
    });
    // Each consumer has its own name and so its own idempotency keys, which then hide no repeat.
    const startMember = (name) => {
      const config = configFor(topic, {}, { engine });
      config.consumers[0].name = name;
      return startServer(t, config);
    };

    const first = await startMember('first');
    await untilPartitions(first, 6);
    const second = await startMember('second');
    await untilPartitions(second, 3);
    const third = await startMember('third');
    await untilPartitions(third, 2);
    await first.stop();
    await untilPartitions(third, 3);
    await second.stop();
    await untilPartitions(third, 6);

    await stopProducing();
    for (const channel of channels) await assertPublished(third, channel, range(1, count));
    t.diagnostic(`${count * channels.length} records`);
  });

  test('after a crash before the commit, the next node runs the records and repeats none', async (t) => {
    const topic = 'crash';
    await create(topic);
    await produce(topic, [1, 2]);
    const engine = (await startRedis(t)).engine(PATIENT);
    const first = await start(t, topic, { session_timeout: '3s' }, { engine });
    await assertPublished(first, topic, [1, 2]);
    await crash(first);
    const committed = (await broker.committed(topic, topic)) ?? 0;

    await produce(topic, [3]);
    const second = await start(t, topic, {}, { engine });
    await untilConsumer(second, { processed: 3 - committed });
    await assertPublished(second, topic, [1, 2, 3]);
  });

  test('a static member restarts without a rebalance, and one that is fenced comes back', async (t) => {
    const topic = 'static';
    await create(topic, 2);
    const other = await start(t, topic, { instance_id: 'other' });
    await untilPartitions(other, 2);
    const first = await start(t, topic, { instance_id: 'same' });
    await untilPartitions(first, 1);
    const changes = () => other.log.filter(({ partitions }) => partitions >= 0).length;
    const changesBefore = changes();

    await first.stop();
    const second = await start(t, topic, { instance_id: 'same' });
    await untilPartitions(second, 1);

    const third = await start(t, topic, { instance_id: 'same' });
    await untilConsumer(second, { up: 0 });
    await second.logged(/fenced/i);
    await third.stop();
    await untilConsumer(second, { up: 1 });
    assert.equal(changes(), changesBefore);
  });

  test('every codec is read, and so is a record larger than a fetch', async (t) => {
    const topic = 'codecs';
    await create(topic);
    const node = await start(t, topic, { fetch_max_bytes: 1000 });
    const expected = [];
    for (const codec of ['none', 'gzip', 'snappy', 'lz4', 'zstd']) {
      const payloads = [...range(1, 20).map((n) => `${codec} ${n}`), codec.repeat(20_000)];
      expected.push(...payloads);
      await produce(topic, payloads, { codec });
    }
    await assertPublished(node, topic, expected);
  });

  test('a topic may come later, and one that is made again is read from its start', async (t) => {
    const topic = 'remade';
    const node = await start(t, topic);
    await node.logged(/Subscribed topic not available: remade/);
    await create(topic);
    await produce(topic, [1, 2, 3]);
    await assertPublished(node, topic, [1, 2, 3]);

    // As many records as before, then more, and then fewer. The node does not see the topic go.
    let total = 3;
    for (const count of [3, 5, 2]) {
      node.process.freeze();
      await broker.call('delete', { topic });
      await create(topic);
      await produce(topic, range(1, count));
      node.process.signal('SIGCONT');

      await untilCommitted(topic, count);
      const added = (await untilPublications(node, topic, total + count)).slice(total);
      assert.deepEqual(added.map(({ data }) => data).sort(), range(1, count));
      total += count;
    }
  });

  // The second report comes with the periodic commit, which must not reach the new topic.
  for (const [topic, report] of [['missing', /Unknown topic/], ['revoked', /topic not available/]]) {
    test(`a topic that is back just after it was ${topic} is read again in order`, async (t) => {
      await create(topic);
      await produce(topic, ['a', 'b']);
      const node = await start(t, topic);
      await assertPublished(node, topic, ['a', 'b']);

      await broker.call('delete', { topic });
      await node.logged(report);
      await create(topic);
      await produce(topic, [1, 2, 3]);

      await assertPublished(node, topic, ['a', 'b', 1, 2, 3]);
    });
  }

  test('a topic that is refused shows in the metrics, and the others go on', async (t) => {
    const topics = ['allowed', 'refused'];
    for (const topic of topics) await create(topic);
    const settings = { topics, brokers: [broker.addressOf('SASL')], sasl_mechanism: 'plain', ...ACCOUNT };
    const node = await start(t, 'refusal', settings);
    await produce('refused', [1]);
    await assertPublished(node, 'refused', [1]);

    await broker.call('deny', { topic: 'refused' });
    await untilConsumer(node, { up: 0, failed: true });
    await node.logged(/refused.*Topic authorization failed/);
    await node.logged(/Subscribed topic not available: refused/);
    for (const topic of topics) await produce(topic, [2]);
    await assertPublished(node, 'allowed', [2]);
    await untilConsumer(node, { up: 0, processed: 2 });

    await broker.call('allow', { topic: 'refused' });
    await assertPublished(node, 'refused', [1, 2]);
    await untilConsumer(node, { up: 1 });
    assert.doesNotMatch(node.process.stderr, /"partitions":0/);
  });

  test('a backlog is not held in memory', async (t) => {
    const topic = 'backlog';
    await create(topic);
    const { engine, relay } = await startFallibleEngine(t);
    const node = await start(t, topic, {}, { engine, channel: {} });
    await untilPartitions(node, 1);
    const memoryBefore = node.process.memoryBytes();

    relay.cut();
    for (let i = 0; i < 10; i++) await produce(topic, Array(2000).fill('x'.repeat(5000)));
    await untilConsumer(node, { failed: true, lag: true });
    const growth = node.process.memoryBytes() - memoryBefore;
    assert.ok(growth < 32 * MIB, `grew by ${growth} bytes for a backlog of 100 MB`);

    relay.restore();
    await untilConsumer(node, { processed: true });
    const began = performance.now();
    await untilConsumer(node, { processed: 20_000, lag: 0 });
    t.diagnostic(`grew by ${growth >> 20} MiB; read in ${Math.round(performance.now() - began)} ms`);
  });

  describe('signing in', () => {
    const topic = 'secured';
    let groups = 0;
    const configOn = (listener, settings) => configFor(topic, {
      brokers: [broker.addressOf(listener)], consumer_group: `secured${++groups}`,
      dial_timeout: '1s', ...settings,
    }, { log: { level: 'debug' } });
    const trusting = (more) => ({ enabled: true, server_ca_pem: broker.authority.cert, ...more });

    async function assertReads(t, listener, settings) {
      const node = await startServer(t, configOn(listener, { dial_timeout: '10s', ...settings }));
      await assertPublished(node, topic, [1]);
      await node.stop();
      assert.doesNotMatch(node.process.stderr, /kafka-password|PRIVATE KEY/);
    }

    async function assertRefused(t, listener, settings, cause) {
      const { refusal } = await tryStartServer(t, configOn(listener, settings));
      assert.match(refusal, cause);
      assert.doesNotMatch(refusal, /(kafka|wrong)-password/);
    }

    test('with PLAIN', async (t) => {
      await create(topic);
      await produce(topic, [1]);
      const plain = { sasl_mechanism: 'plain', ...ACCOUNT };
      await assertReads(t, 'SASL', plain);
      await assertReads(t, 'SASLTLS', { ...plain, tls: trusting() });
      await assertRefused(t, 'SASL', { ...plain, sasl_password: 'wrong-password' }, /authentication/i);
    });

    test('with SCRAM, or else with an error that names the library', async (t) => {
      for (const mechanism of ['scram-sha-256', 'scram-sha-512']) {
        await broker.call('user', {
          name: ACCOUNT.sasl_user, password: ACCOUNT.sasl_password, mechanism: mechanism.toUpperCase(),
        });
        const config = configOn('SASLTLS', { sasl_mechanism: mechanism, ...ACCOUNT, tls: trusting() });
        const { server, refusal } = await tryStartServer(t, config);
        if (server || VERSION.startsWith('3.')) {
          assert.equal(refusal, undefined);
          await assertPublished(server, topic, [1]);
        } else {
          assert.match(refusal, /SCRAM with Kafka 4 needs librdkafka 2\.6\.1/);
          t.diagnostic(refusal);
        }
      }
    });

    test('with a client certificate, and the broker is verified', async (t) => {
      const intermediate = makeCertificate({ name: 'intermediate', issuer: broker.authority });
      const { cert, key } = makeCertificate({ name: 'gyre', issuer: intermediate });
      const tls = (more) =>
        ({ tls: trusting({ cert_pem: cert + intermediate.cert, key_pem: key, ...more }) });
      const stranger = { server_ca_pem: makeCertificate().cert };

      await assertReads(t, 'MUTUAL', tls());
      await assertReads(t, 'MUTUAL', tls({ server_name: 'localhost' }));
      await assertReads(t, 'MUTUAL', tls({ server_ca_pem: '', insecure_skip_verify: true }));
      await assertRefused(t, 'MUTUAL', tls(stranger), /certificate/);
      await assertRefused(t, 'MUTUAL', tls({ ...stranger, server_name: 'localhost' }), /certificate/);
      await assertRefused(t, 'MUTUAL', tls({ server_name: 'other.example' }), /certificate/);
      await assertRefused(t, 'MUTUAL', { tls: trusting() }, /SSL|Disconnected/);
    });
  });

  test('the broker crashes and comes back, and the records go on in order', async (t) => {
    const topic = 'outage';
    await create(topic);
    const node = await start(t, topic);
    await produce(topic, [1, 2]);
    await assertPublished(node, topic, [1, 2]);

    await broker.kill();
    await untilConsumer(node, { up: 0, failed: true });
    await broker.start();

    await produce(topic, [3, 4]);
    await assertPublished(node, topic, [1, 2, 3, 4]);
    await untilConsumer(node, { up: 1, lag: 0 });
  });
});
