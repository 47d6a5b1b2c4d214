// Admission: how many calls reach a backend at once, and what becomes of the others.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  ALL_TRANSPORTS, CALL_FAILED, LEEWAY_S, THREADS, openChannels, range, startProxied, takesAtLeast,
  until, untilMetrics,
} from '../support/js/index.js';
import { SdkClient } from '../support/js/sdk.js';

const ANN = { result: { user: 'ann' } };

/** The connect proxy and the RPC proxy each get `options`; by default, one permit. */
function start(t, options, threads = 2) {
  const proxy = { max_concurrent_calls: 1, ...options };
  return startProxied(t, { connect: proxy, rpc: proxy }, {
    ...ALL_TRANSPORTS,
    node: { threads },
    log: { level: 'debug' },
    prometheus: { enabled: true },
    client: { concurrency: 16 },
    channel: openChannels(),
  });
}

/** Sends an RPC with each id as its payload, and returns once the server has taken them all. */
async function ask(client, ...ids) {
  client.send(...ids.map((id) => ({ id, rpc: { data: id } })));
  await client.result('rpc', { method: 'ping' });
}

const departures = (server) => server.log.filter((e) => e.message === 'client disconnected').length;

/** Has a client leave, and waits until the server knows. */
async function leave(server, action) {
  const before = departures(server);
  action();
  await server.process.until(() => departures(server) > before, 'the client to be missed');
}

for (const [label, threads] of THREADS) {
  test(`${label}: a crowd reaches the backend no more than the cap at a time`, async (t) => {
    const { backend, server } = await start(t, { max_concurrent_calls: 5 }, threads);
    const bystander = await server.connect({ channels: ['news'] });
    const crowd = await Promise.all(range(1, 60).map(() => server.open()));

    const connecting = Promise.all(crowd.map((client) => client.connect()));
    const held = await backend.nextCalls(5);
    await bystander.publish('news', 'meanwhile');
    backend.on('connect', (call) => void setTimeout(call.answer, 5, ANN));
    for (const call of held) call.answer(ANN);

    const ids = (await connecting).map(({ client }) => client);
    assert.deepEqual(backend.seen('client').sort(), ids.sort());
    assert.equal(backend.mostAtOnce, 5);
  });

  test(`${label}: a stop with calls under way and waiting is clean`, async (t) => {
    const { backend, server } = await start(t, { max_concurrent_calls: 3 }, threads);
    const newcomers = await Promise.all(range(1, 8).map(() => server.open()));
    for (const client of newcomers) client.send({ id: 1, connect: {} });
    const clients = await server.connectMany(8);
    for (const client of clients) await ask(client, 100, 101);
    await backend.nextCalls(6);

    await server.stop();

    for (const client of [...newcomers, ...clients]) assert.equal(await client.closed(), 3001);
    assert.equal(backend.calls.length, 6);
  });
}

test('the line is served in order, and a call that finds it full fails at once', async (t) => {
  const { backend, server } = await start(t, { max_waiting_calls: 2 });
  const client = await server.connect();

  await ask(client, 100, 101, 102, 103);

  assert.deepEqual((await client.reply(103)).error, CALL_FAILED);
  await server.logged(/rpc\.proxy: not called: max_waiting_calls/);
  for (const id of [100, 101, 102]) {
    (await backend.nextCall()).answer({});
    assert.deepEqual(await client.reply(id), { id, rpc: {} });
  }
  assert.deepEqual(backend.seen('data'), [100, 101, 102]);
});

test('each proxy has its own permits', async (t) => {
  const { backend, server } = await start(t, { max_waiting_calls: 1 });
  await ask(await server.connect(), 100, 101);
  backend.on('connect', ANN);

  await (await server.open()).connect();

  assert.deepEqual(backend.calls.map(({ event }) => event).sort(), ['connect', 'rpc']);
});

test('4 threads: a client that has gone gives up its place, and is not asked about', async (t) => {
  const { backend, server } = await start(t, { max_waiting_calls: 1 }, 4);
  const holder = await server.open();
  holder.send({ id: 1, connect: { name: 'holder' } });
  const held = await backend.nextCall();

  /** Of two that come at once, one is refused. Returns the other, which is then in the line. */
  const queue = async (open) => {
    const pair = [await open(), await open()];
    for (const client of pair) client.send({ id: 1, connect: { name: 'gone' } });
    const refused = await until(() => pair.find((client) => client.received[0]?.error));
    await leave(server, () => refused.destroy());
    return pair.find((client) => client !== refused);
  };
  for (const [open, go] of [
    [() => server.open(), (client) => client.destroy()],
    [() => server.open(), (client) => client.socket.close()],
    [() => server.open({ transport: 'sse' }), (client) => client.destroy()],
  ]) {
    const waiter = await queue(open);
    await leave(server, () => go(waiter));
    assert.deepEqual(waiter.received, [], 'the place was not free');
    // A departure is logged first, and the client's calls are cancelled in a later step.
    await untilMetrics(server, (metrics) => metrics.sum('gyre_proxy_waiting_calls'), 0);
  }

  backend.on('connect', ANN);
  held.answer(ANN);
  await holder.reply(1);
  await (await server.open()).connect({ name: 'last' });
  assert.deepEqual(backend.seen('name'), ['holder', 'last']);
});

test('4 threads: a call that was sent keeps its permit when its client leaves', async (t) => {
  const { backend, server } = await start(t, { max_waiting_calls: 1 }, 4);
  const [leaver, other] = await server.connectMany(2);
  await ask(leaver, 100);
  const orphan = await backend.nextCall();

  await leave(server, () => leaver.destroy());

  await ask(other, 101, 102);
  assert.deepEqual((await other.reply(102)).error, CALL_FAILED);
  assert.equal(orphan.request.socket.destroyed, false);
  backend.on('rpc', {});
  orphan.answer({});
  assert.deepEqual(await other.reply(101), { id: 101, rpc: {} });
  assert.equal(backend.mostAtOnce, 1);
});

test('4 threads: SDKs that find the line full get in by trying again', async (t) => {
  const { backend, server } = await start(t, { max_concurrent_calls: 2, max_waiting_calls: 2 }, 4);

  const connecting = Promise.all(range(1, 12).map(() => SdkClient.connect(server, { token: '' })));
  await server.logged(/not called: max_waiting_calls/);
  const held = await backend.nextCalls(2);
  backend.on('connect', ANN);
  for (const call of held) call.answer(ANN);

  await connecting;
  assert.deepEqual([backend.calls.length, backend.mostAtOnce], [12, 2]);
});

describe('with a backend that hangs', { concurrency: true }, () => {
  test('a call that waits past the timeout never reaches it', async (t) => {
    const { backend, server } = await start(t, { timeout: '500ms' });
    const client = await server.connect();
    const ids = range(100, 107);

    await takesAtLeast(500, async () => {
      await ask(client, ...ids);
      assert.deepEqual((await client.reply(107)).error, CALL_FAILED);
    });
    for (const id of ids.slice(0, -1)) assert.equal((await client.reply(id)).error.code, 100);
    await server.logged(/not called: max_concurrent_calls were busy/);

    backend.on('rpc', {});
    await until(async () => (await client.outcome('rpc')) === 'ok');
    // The second may get the permit of the first, whose time ends in the same instant.
    assert.deepEqual(backend.seen('data').filter((id) => id > 101), []);
  });

  test('a call that has waited still gets the whole timeout', async (t) => {
    const { backend, server } = await start(t, { timeout: `${LEEWAY_S}s` });
    const client = await server.connect();
    await ask(client, 100, 101);
    const first = await backend.nextCall();
    await sleep(LEEWAY_S * 200);

    const { error } = await takesAtLeast(LEEWAY_S * 1000, () => {
      first.answer({});
      return client.reply(101);
    });

    assert.deepEqual(error, CALL_FAILED);
    assert.deepEqual(backend.seen('data'), [100, 101]);
  });
});
