// How a node starts, serves and stops while its engine or another node fails.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import {
  PATIENT, READABLE, checkCases, connectOutcome, crash, emulate, errorOf, onRedis, openChannels,
  range, reservePort, runWithConfig, startNode, startNodes, until, untilClustered, untilReady,
} from '../support/js/index.js';
import { startRedis } from '../support/js/redis/index.js';

describe('a failing engine', { concurrency: true }, () => {
  test('stops start-up, with its section and the cause', async (t) => {
    const address = `127.0.0.1:${await reservePort(t)}`;
    const redis = { type: 'redis', redis: { address } };
    const damaged = await startRedis(t);
    await damaged.server.callAll([['SET', 'app.gyre1.{records}.records', 'not a hash']]);
    const limiter = { redis_user_command: { enabled: true, redis: { address } } };

    await checkCases({
      engine: [{ engine: redis }, 'engine.redis'],
      presence: [{ presence_manager: { enabled: true, ...redis } }, 'presence_manager.redis'],
      nats: [{ broker: { enabled: true, type: 'nats', nats: { url: `nats://${address}` } } }, 'broker.nats'],
      limiter: [{ client: { rate_limit: limiter } }, 'client.rate_limit.redis_user_command.redis'],
      bans: [{ engine: damaged.engine({ ...PATIENT, prefix: 'app' }) }, 'cannot load the bans'],
    }, async (config) => {
      const { status, stderr } = await runWithConfig(t, config);
      assert.equal(status, 1);
      assert.doesNotMatch(stderr, /"listening"/);
      return stderr.match(/"the server cannot run","error":"([^:]+): \w/)[1];
    });
  });

  test('gives temporary errors and an unready node, until it is back', async (t) => {
    const redis = await startRedis(t);
    const config = { engine: redis.engine(PATIENT), channel: openChannels(READABLE) };
    const [a, b] = await startNodes(t, config, config);
    const [ann, bob, cy] = await Promise.all(['ann', 'bob', 'cy'].map((user) => a.connect({ user })));
    const { connection } = await b.connect({ transport: 'sse', user: 'di' });
    assert.equal((await untilReady(a)).body, '{}');

    await redis.stop();
    assert.match(JSON.parse((await untilReady(a, 503)).body).error, /^engine\.redis: ./);
    assert.equal((await a.request('GET', '/health')).status, 200);
    const params = { user: 'bob', channel: 'news', data: 1 };
    for (const method of ['publish', 'history', 'presence', 'presence_stats']) {
      const { error } = await ann.call(method, { channel: 'news', data: 1 });
      assert.deepEqual([error.code, error.temporary], [100, true], method);
      assert.equal(await errorOf(a, method, params), 100, method);
    }
    await Promise.all(['info', 'channels', 'connections', 'unsubscribe', 'refresh', 'subscribe'].map(
      async (method) => assert.equal(await errorOf(a, method, params), 100, method),
    ));
    assert.equal(await bob.closed(), 3004);
    assert.equal(await ann.outcome('subscribe', { channel: 'news' }), 3004);
    assert.equal(await errorOf(a, 'disconnect', { user: 'cy' }), 100);
    assert.equal(await cy.closed(), 3503);
    assert.equal(await emulate(a, connection, [{ id: 5, unsubscribe: { channel: 'news' } }]), 500);

    await redis.start();
    for (const node of [a, b]) await untilReady(node);
    await untilClustered([a, b]);
    const client = await a.connect({ channels: ['news'] });
    await b.publish('news', 2);
    assert.deepEqual(await client.nextPayloads(1), [2]);
  });

  test('delays no ping and no close, even of a client that waits for it', async (t) => {
    const redis = await startRedis(t);
    const node = await startNode(t, {
      engine: redis.engine(PATIENT),
      channel: openChannels({ presence: true }),
      client: { ping_interval: '3s', pong_timeout: '2900ms', presence_update_interval: '1s' },
    });
    const channels = range(1, 20).map(String);
    const [patient, doomed] = await node.connectMany(2, { channels });

    redis.freeze();
    const published = patient.outcome('publish', { channel: 'news', data: 1 });
    const ordered = node.api('disconnect', { user: 'u1' });
    assert.equal(await doomed.closed(), 3503);
    const pings = patient.pings;
    await patient.until(() => patient.pings >= pings + 3);

    redis.thaw();
    assert.ok(['ok', 100].includes(await published));
    await ordered;
    await patient.sync();
  });

  test('fills the log only so far, however many subscriptions it fails', async (t) => {
    const redis = await startRedis(t);
    const channel = openChannels({ presence: true, join_leave: true });
    const node = await startNode(t, { engine: redis.engine(PATIENT), channel });
    await node.connectMany(5, { channels: range(1, 100).map(String) });

    await redis.kill();
    await untilReady(node, 503);
    await node.stop();
    await node.logged(/left out.*presence not removed/);
    const errors = node.log.filter((entry) => entry.level === 'error');
    assert.ok(errors.length < 500, `${errors.length} lines, such as ${errors.at(-1).message}`);
  });

  test('holds up shutdown only for shutdown.timeout, and no client at all', async (t) => {
    const redis = await startRedis(t);
    const node = await startNode(t, {
      engine: redis.engine(PATIENT), channel: openChannels({ presence: true }), shutdown: { timeout: '2s' },
    });
    const client = await node.connect({ channels: ['news'] });

    redis.freeze();
    node.expectedStatus = 1;
    await node.stop();
    assert.equal(await client.closed(), 3001);
    await node.logged(/after shutdown.timeout/);
  });
});

test('health.handler_prefix may take the place of /ready', async (t) => {
  const redis = await startRedis(t);
  const health = { handler_prefix: '/ready' };
  const node = await startNode(t, { engine: redis.engine(PATIENT), health });

  await redis.kill();
  await node.logged(/Redis is unavailable/);
  assert.equal((await node.request('GET', '/ready')).status, 200);
});

describe('another node', { concurrency: true }, () => {
  test('that has died makes a survey an error, until it is forgotten', async (t) => {
    const config = await onRedis(t);
    const [a, b] = await startNodes(t, config, config);
    const { connection } = await b.connect({ transport: 'sse' });

    await crash(b);
    const outcomes = await Promise.all([
      ...['info', 'channels', 'connections'].map((method) => errorOf(a, method, { user: 'ann' })),
      emulate(a, connection, [{}]),
    ]);
    assert.deepEqual(outcomes, [100, 100, 100, 500]);
    await a.logged(/node forgotten/);
    await untilClustered([a]);
    assert.equal(await emulate(a, connection, [{}]), 404);
  });

  test('of a later version has its messages logged and skipped', async (t) => {
    const redis = await startRedis(t);
    const node = await startNode(t, { engine: redis.engine(PATIENT) });

    for (const [message, line] of [
      ['2anything', /skipped.*unknown format version/],
      ['1\n\x05fresh\x12\x01n', /skipped.*"kind":"fresh".*unknown kind/],
      ['1\n\x7f', /skipped.*malformed envelope/],
    ]) {
      await until(() => redis.server.call('PUBLISH', 'centrifugo.gyre1.db0.control', message));
      await node.logged(line);
    }
    assert.equal(await connectOutcome(node, { sub: 'ann' }), 'ok');
    await untilClustered([node]);
  });
});
