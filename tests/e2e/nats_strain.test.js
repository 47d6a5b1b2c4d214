// Nodes on NATS under a large broadcast, a broken route, and the planned shutdown of a server.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import {
  NO_PINGS, Relay, keepRepeating, openChannels, range, reservePort, startServer, until,
} from '../support/js/index.js';
import { natsBroker, startNats, startNatsCluster } from '../support/js/nats.js';

const MOVED = 'moved to another NATS server';

function startNode(t, servers, options, config) {
  const url = servers.map(({ address }) => `nats://${address}`).join(',');
  const broker = natsBroker({ url, ...options });
  return startServer(t, { broker, channel: openChannels(), client: NO_PINGS, ...config });
}

/** A node that lists all the servers, and the one that it has chosen. */
async function startMover(t, servers, options) {
  const node = await startNode(t, servers, options, { node: { threads: 4 } });
  const subjects = await Promise.all(servers.map((server) => server.subjects()));
  return [node, servers[subjects.findIndex((list) => list.length > 0)]];
}

test('a broadcast of 100 KB to 1,000 channels arrives, on its own node and another', async (t) => {
  const nats = await startNats(t);
  const nodes = await Promise.all(range(1, 2).map(() => startNode(t, [nats])));
  // So few for each client that its queue could hold them all.
  const groups = range(0, 124).map((group) => range(1, 8).map((n) => `c${group}-${n}`));
  const connect = (node) => groups.map((channels) => node.connect({ format: 'protobuf', claims: { channels } }));
  const clients = await Promise.all(nodes.flatMap(connect));

  const data = 'x'.repeat(100_000);
  const { responses } = await nodes[0].result('broadcast', { channels: groups.flat(), data });

  assert.deepEqual(responses.filter(({ error }) => error), []);
  for (const client of clients) {
    assert.ok((await client.nextPayloads(8)).every((payload) => payload === data));
  }
});

// These spend much of their time waiting.
describe('a node whose own copies of a broadcast come back slowly', { concurrency: true }, () => {
  /**
   * Requires that `count` publications of `size` bytes all arrive, and that the link stays up. It
   * is slow until `slowCount` of them have come.
   */
  async function assertBroadcastArrives(t, { settings, bytesPerSecond, slowCount, count, size }) {
    const nats = await startNats(t, settings);
    const relay = await Relay.start(t, nats.port);
    const node = await startNode(t, [{ address: relay.address }]);
    const channels = range(1, count).map((n) => `c${n}`);
    const connect = (channel) => node.connect({ format: 'protobuf', channels: [channel] });
    const clients = await Promise.all(channels.map(connect));
    relay.throttle(bytesPerSecond);

    const data = 'x'.repeat(size);
    const answer = node.result('broadcast', { channels, data });
    await until(() => clients.filter(({ pushes }) => pushes.length > 0).length >= slowCount);
    relay.throttle(undefined);

    assert.deepEqual((await answer).responses.filter(({ error }) => error), []);
    for (const client of clients) assert.ok((await client.nextPayloads(1))[0] === data);
    assert.deepEqual(node.log.filter(({ level }) => level === 'error'), []);
  }

  test('waits for its confirmations for as long as messages keep coming', (t) =>
    assertBroadcastArrives(t, { bytesPerSecond: 700_000, slowCount: 7, count: 7, size: 500_000 }));

  test("sends no more at a time than fits in the server's max_pending", (t) => {
    const settings = { max_pending: 8 << 20 };
    return assertBroadcastArrives(t, { settings, bytesPerSecond: 1_000_000, slowCount: 4, count: 40, size: 1_000_000 });
  });
});

describe('a broken route between NATS servers', { concurrency: true }, () => {
  /** A reader and a writer on two servers whose route is cut. `link` leads the reader to its own. */
  async function startWithCutRoute(t) {
    const port = await reservePort(t);
    const cluster = { name: 'test', no_advertise: true, authorization: { timeout: 60 } };
    const near = await startNats(t, { cluster: { ...cluster, listen: `127.0.0.1:${port}` } });
    const route = await Relay.start(t, port);
    const routes = [`nats://127.0.0.1:${route.port}`];
    const far = await startNats(t, { cluster: { ...cluster, listen: '127.0.0.1:-1', routes } });
    const link = await Relay.start(t, near.port);
    const servers = [{ address: `127.0.0.1:${link.port}` }, far];
    const [reader, writer] = await Promise.all(servers.map((server) => startNode(t, [server])));
    const client = await reader.connect({ channels: ['news'] });
    const listeners = await Promise.all([near, far].map((server) => server.client(t, ['*.*.beacon'])));
    const untilTwoBeacons = (listener, node) => {
      listener.messages.length = 0;
      return until(() => listener.messages.filter(([, text]) => text.endsWith(node)).length >= 2);
    };
    await until(() => listeners[0].messages.length > 0);
    const { nodes } = await writer.result('info');
    await Promise.all(nodes.map(({ uid }) => untilTwoBeacons(listeners[0], uid)));

    route.cut();
    await until(async () => (await far.monitor('routez')).num_routes === 0);

    async function assertLossIsTold() {
      await writer.publish('news', 'lost');
      await untilTwoBeacons(listeners[1], '');
      await client.assertQuiet();
      route.restore();

      assert.equal((await client.nextPush()).unsubscribe.code, 2500);
      await reader.logged(/messages from another node were lost/);
    }
    return { link, client, assertLossIsTold };
  }

  test('is a gap once it is back', async (t) => {
    const { assertLossIsTold } = await startWithCutRoute(t);
    await assertLossIsTold();
  });

  test('is a gap again if it outlasts one that has just been told', async (t) => {
    const { link, client, assertLossIsTold } = await startWithCutRoute(t);
    link.reset();
    assert.equal((await client.nextPush()).unsubscribe.code, 2500);
    await client.subscribe('news');
    await assertLossIsTold();
  });
});

describe('a server in lame duck mode', { concurrency: true }, () => {
  test('is left with nothing lost, repeated or reordered, on 4 threads', async (t) => {
    const servers = await startNatsCluster(t, 3);
    const [mover, leaving] = await startMover(t, servers.slice(0, 2));
    const others = servers.filter((server) => server !== leaving);
    const nodes = [mover, ...await Promise.all(others.map((server) => startNode(t, [server])))];
    const clients = await Promise.all(nodes.map((node) => node.connect({ channels: ['news'] })));
    const payloadsOf = (client) => client.pushes.map(({ pub }) => pub?.data);
    // A subscription takes a moment to reach the other servers.
    for (const [from, node] of nodes.entries()) {
      await until(async () => {
        await node.publish('news', from);
        return clients.every((client) => payloadsOf(client).includes(from));
      });
    }

    const stops = nodes.map((node, from) => keepRepeating((n) => node.publish('news', { from, n })));
    leaving.enterLameDuckMode();
    await mover.logged(/server is shutting down/);
    const latecomer = await mover.connect({ channels: ['late'] });
    await mover.logged(new RegExp(MOVED));
    await until(async () => (await leaving.subjects()).length === 0, 'the node to leave');
    const counts = await Promise.all(stops.map((stop) => stop()));

    for (const client of clients) {
      for (const [from, count] of counts.entries()) {
        const received = () => payloadsOf(client).filter((data) => data?.from === from);
        await client.until(() => received().at(-1)?.n === count);
        assert.deepEqual(received().map(({ n }) => n), range(1, count));
      }
      assert.deepEqual(client.pushes.filter(({ pub }) => !pub), []);
    }
    await leaving.kill();
    await nodes[1].publish('late', 1);
    assert.deepEqual(await latecomer.nextPayloads(1), [1]);
    assert.deepEqual(mover.log.filter(({ level }) => level === 'error'), []);
  });

  test('is left in raw mode too, where equal messages are all delivered or a gap is told', async (t) => {
    const servers = await startNatsCluster(t, 2);
    const raw_mode = { enabled: true, prefix: 'app.' };
    const [mover, leaving] = await startMover(t, servers, { raw_mode });
    const client = await mover.connect({ channels: ['ticks'] });
    const bare = await leaving.client(t);

    const stop = keepRepeating(() => bare.publish('app.ticks', '1'));
    leaving.enterLameDuckMode();
    await mover.logged(new RegExp(MOVED));
    const count = await stop();
    await bare.publish('app.ticks', '"last"');

    const isEnd = ({ pub, unsubscribe }) => unsubscribe || pub.data === 'last';
    const { unsubscribe } = await client.until(() => client.pushes.find(isEnd));
    if (unsubscribe) assert.ok(unsubscribe.code === 2500 && client.pushes.length <= count + 1);
    else assert.equal(client.pushes.length, count + 1);
  });

  test('is used until another answers, and one outside its cluster is a gap', async (t) => {
    const servers = [await startNats(t, { lame_duck_grace_period: '100s' }), await startNats(t)];
    await servers[1].kill();
    const node = await startNode(t, servers);
    const client = await node.connect({ channels: ['news'] });

    servers[0].enterLameDuckMode();
    await node.logged(/cannot move to another NATS server/);
    await node.publish('news', 1);
    assert.deepEqual(await client.nextPayloads(1), [1]);

    await servers[1].start();
    await node.logged(/not in one cluster/);
    assert.equal((await client.nextPush()).unsubscribe.code, 2500);
    await client.subscribe('news');
    await node.publish('news', 2);
    assert.deepEqual(await client.nextPayloads(1), [2]);
  });
});
