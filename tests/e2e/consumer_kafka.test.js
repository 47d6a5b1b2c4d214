// The Kafka consumer, against librdkafka's mock cluster. tests/interop/kafka has what needs a real
// broker. No name here says "4 threads", since TSan cannot follow librdkafka's C11 threads.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import {
  DEADLINE_MS, PATIENT, crash, range, reservePort, startServer, statusOf, tryStartServer, until,
} from '../support/js/index.js';
import { MOCK_TIMEOUTS, MockKafka, PARTITIONS } from '../support/js/kafka.js';
import { untilConsumer } from '../support/js/consumer_metrics.js';
import {
  assertPublished, consumerConfig, envelope, startFallibleEngine, untilPublications,
} from '../support/js/queue_consumers.js';
import { startRedis } from '../support/js/redis/index.js';

const TOPIC = 'events';
const GROUP = 'gyre';

const configFor = (kafka, settings, more) => consumerConfig('kafka', {
  brokers: [kafka.address], topics: [TOPIC], consumer_group: GROUP, ...MOCK_TIMEOUTS, ...settings,
}, more);

/** A mock cluster that has the topic. */
async function startKafka(t) {
  const kafka = await MockKafka.start(t);
  await kafka.createTopic(TOPIC);
  return kafka;
}

const start = (t, ...options) => startServer(t, configFor(...options));

const produce = (kafka, channel, payloads, options) =>
  kafka.produce(TOPIC, payloads.map((data) => envelope(channel, data)), options);

/**
 * If the mock stalls for a second at the end of a rebalance, it forgets the members that wait, and
 * never answers them. They join again only after a minute, so this wait has a longer bound.
 */
function untilPartitions(node, count) {
  const owned = () => node.log.findLast(({ partitions }) => partitions >= 0)?.partitions;
  return until(() => owned() === count, `a node to have ${count} partitions`, 4 * DEADLINE_MS);
}

describe('Kafka', { concurrency: true }, () => {
  test('a second node joins and the first stops: each partition arrives once and in order', async (t) => {
    const kafka = await startKafka(t);
    const engine = (await startRedis(t)).engine(PATIENT);
    const partitions = range(0, PARTITIONS - 1);
    let count = 0;
    const produceMore = async () => {
      const payloads = range(count + 1, (count += 50));
      for (const partition of partitions) await produce(kafka, `p${partition}`, payloads, { partition });
    };
    const assertAllPublished = async (node) => {
      for (const n of partitions) await assertPublished(node, `p${n}`, range(1, count));
    };
    // Each rebalance of the mock takes a second less than the session timeout.
    const startMember = () => start(t, kafka, { session_timeout: '4s' }, { engine });

    await produceMore();
    const first = await startMember();
    await untilPartitions(first, PARTITIONS);
    await assertAllPublished(first);

    const second = await startMember();
    await produceMore();
    await untilPartitions(second, PARTITIONS / 2);
    await produceMore();
    await first.stop();
    await produceMore();
    await untilPartitions(second, PARTITIONS);
    await assertAllPublished(second);
  });

  test('an envelope, a payload in a string and a method header give the same', async (t) => {
    const kafka = await startKafka(t);
    const request = JSON.stringify({ channel: 'news', data: { n: 1 } });
    await kafka.produce(TOPIC, [JSON.stringify({ method: 'publish', payload: request })]);
    await produce(kafka, 'news', [{ n: 1 }], { headers: [['Centrifugo-Method', 'broadcast']] });
    await kafka.produce(TOPIC, [request], {
      headers: [['centrifugo-method', 'publish'], ['centrifugo-method', 'broadcast']],
    });

    const node = await start(t, kafka);

    await assertPublished(node, 'news', Array(3).fill({ n: 1 }));
    await untilConsumer(node, { processed: 3, dropped: 0, failed: 0, up: 1, lag: 0 });
  });

  test('in publication-data mode, headers give the channels, tags and idempotency key', async (t) => {
    const kafka = await startKafka(t);
    await kafka.produce(TOPIC, ['{"n":1}', '{"n":1}'], { headers: [
      ['centrifugo-channels', 'a,b'], ['centrifugo-channels', 'unused'],
      ['centrifugo-tag-kind', 'unused'], ['centrifugo-tag-kind', 'order'],
      ['centrifugo-idempotency-key', 'once'],
    ] });

    const node = await start(t, kafka, { publication_data_mode: { enabled: true } });

    await untilConsumer(node, { processed: 2, dropped: 0 });
    for (const channel of ['a', 'b']) {
      const publications = await untilPublications(node, channel, 1);
      assert.deepEqual(publications, [{ data: { n: 1 }, tags: { kind: 'order' }, offset: 1 }]);
    }
  });

  test('a bad record is logged with its offset and committed, and the next one runs', async (t) => {
    const kafka = await startKafka(t);
    await kafka.produce(TOPIC, ['{', envelope('unknown:a', 1), envelope('news', 2)], { partition: 1 });

    const node = await start(t, kafka);

    await assertPublished(node, 'news', [2]);
    for (const offset of [0, 1]) await node.logged(RegExp(`topic events, partition 1, offset ${offset}`));
    await untilConsumer(node, { processed: 3, dropped: 2, failed: 0 });
    await until(async () => (await kafka.committed(GROUP, TOPIC, 1)) === 3, 'the commit');
  });

  test('while the engine is down, records wait in order and none is committed', async (t) => {
    const kafka = await startKafka(t);
    const { engine, relay } = await startFallibleEngine(t);
    const settings = { partition_queue_max_size: -1, max_poll_records: 7 };
    const node = await start(t, kafka, settings, { engine });

    relay.cut();
    await produce(kafka, 'news', range(1, 100));
    await untilConsumer(node, { failed: true, processed: 0, lag: 100, up: 1 });
    await produce(kafka, 'news', range(101, 200));
    relay.restore();
    await assertPublished(node, 'news', range(1, 200));
    await untilConsumer(node, { processed: 200, dropped: 0, lag: 0 });

    relay.cut();
    await produce(kafka, 'news', [201]);
    await untilConsumer(node, { lag: 1 });
    await node.stop();
    assert.equal(await kafka.committed(GROUP, TOPIC), 200);
  });

  test('a shutdown commits exactly what its clients have received', async (t) => {
    const kafka = await startKafka(t);
    const node = await start(t, kafka, { max_poll_records: 3 });
    const client = await node.connect({ channels: ['news'] });
    await produce(kafka, 'news', range(1, 3000));
    await client.until(() => client.pushes.length > 0);

    await node.stop();
    await client.closed();

    const taken = client.pushes.flatMap(({ pub }) => pub?.data ?? []);
    assert.deepEqual(taken, range(1, await kafka.committed(GROUP, TOPIC)));
  });

  test('a record that is read again is delivered once, and one of a new topic is new', async (t) => {
    const [kafka, remade] = [await startKafka(t), await startKafka(t)];
    const engine = (await startRedis(t)).engine(PATIENT);
    await produce(kafka, 'news', [1, 2]);
    const first = await start(t, kafka, {}, { engine });
    await assertPublished(first, 'news', [1, 2]);
    await crash(first);

    // Another group has no offsets, whether or not the crash came before the commit.
    const second = await start(t, kafka, { consumer_group: 'another' }, { engine });
    const third = await start(t, remade, {}, { engine });
    await untilConsumer(second, { processed: 2 });
    await assertPublished(second, 'news', [1, 2]);

    await produce(remade, 'news', [1, 2]);
    await assertPublished(third, 'news', [1, 2, 1, 2]);
  });

  test('a broker that is gone shows in the metrics, and does not hold up a shutdown', async (t) => {
    const kafka = await startKafka(t);
    await produce(kafka, 'news', [1]);
    const node = await start(t, kafka);
    await assertPublished(node, 'news', [1]);

    await kafka.kill();

    await untilConsumer(node, { up: 0, failed: true });
    assert.equal(await statusOf(node, '/health'), 200);
    await node.stop();
  });

  test('a broker that is absent or silent stops the start, and no password is logged', async (t) => {
    const frozen = await startKafka(t);
    frozen.freeze();
    const absent = { address: `127.0.0.1:${await reservePort(t)}` };
    const settings = {
      dial_timeout: '500ms', sasl_mechanism: 'plain', sasl_user: 'gyre', sasl_password: 'kafka-password',
    };
    for (const [kafka, cause] of [[absent, /refused|no broker/], [frozen, /timed out|no broker/]]) {
      const { refusal } = await tryStartServer(t, configFor(kafka, settings));
      assert.match(refusal, cause);
      assert.doesNotMatch(refusal, /kafka-password/);
    }
  });
});
