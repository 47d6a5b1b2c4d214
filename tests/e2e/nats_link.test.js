// A node's link to NATS: logging in, TLS, and what happens when it breaks.
import assert from 'node:assert/strict';
import net from 'node:net';
import { describe, test } from 'node:test';
import {
  defer, listenOnLoopback, makeCertificate, openChannels, range, reservePort, runWithConfig,
  startServer, until, untilReady,
} from '../support/js/index.js';
import { natsBroker, startNats } from '../support/js/nats.js';

const PASSWORD = 'hunter2,/@';
const DOWN = 'NATS is unavailable';
const UP = 'NATS is available again';

function startNode(t, broker, config) {
  return startServer(t, { broker, channel: openChannels(), ...config });
}

/** Requires that a node exits at start-up and names `cause`. */
async function assertNoStart(t, broker, cause) {
  const { status, stderr } = await runWithConfig(t, { broker });
  assert.equal(status, 1, stderr);
  assert.match(stderr, cause);
  assert.doesNotMatch(stderr, /hunter/);
}

async function assertDelivers(node) {
  const client = await node.connect({ channels: ['check'] });
  await node.publish('check', 1);
  assert.deepEqual(await client.nextPayloads(1), [1]);
}

/** Requires that the client is told of one gap in each channel, and subscribes again. */
async function assertToldOfGap(client, channels) {
  const told = (await client.nextPushes(channels.length)).map((push) => [push.channel, push.unsubscribe?.code]);
  assert.deepEqual(told.sort(), channels.map((channel) => [channel, 2500]).sort());
  await Promise.all(channels.map((channel) => client.subscribe(channel)));
}

function linkLines(node) {
  return node.log.map(({ message }) => message).filter((line) => line === DOWN || line === UP);
}

/** The address of a server that sends `greeting` and then nothing, and what it has been sent. */
async function startMute(t, greeting) {
  const mute = { heard: '' };
  const listener = net.createServer((socket) => {
    socket.on('error', () => {}).on('data', (bytes) => (mute.heard += bytes.toString('latin1')));
    socket.write(greeting);
  });
  return Object.assign(mute, { address: `127.0.0.1:${await listenOnLoopback(t, listener)}` });
}

test('a password or a token in the URL logs in, and is never logged', async (t) => {
  const encoded = encodeURIComponent(PASSWORD);
  for (const [authorization, credentials] of [
    [{ user: 'gyre', password: PASSWORD }, `gyre:${encoded}`],
    [{ token: PASSWORD }, encoded],
  ]) {
    const nats = await startNats(t, { authorization: { ...authorization, timeout: 60 } });
    const broker = (login) => natsBroker({ url: `nats://${login}@${nats.address}` });
    await assertNoStart(t, broker(`${credentials}x`), /Authorization Violation/);

    const node = await startNode(t, broker(credentials), { log: { level: 'trace' } });
    await assertDelivers(node);
    await nats.kill();
    await node.logged((entry) => entry.message === DOWN);
    assert.doesNotMatch(node.process.stderr, /hunter/);
  }
});

test("what the server's permissions forbid fails alone, and is named", async (t) => {
  const denying = (publish, subscribe) => {
    const deny = (subject) => ({ deny: [`centrifugo.gyre1.${subject}`] });
    const permissions = { publish: deny(publish), subscribe: deny(subscribe) };
    return { authorization: { timeout: 60, users: [{ user: 'u', password: 'p', permissions }] } };
  };
  const nats = await startNats(t, denying('client.readonly', 'client.hidden'));
  const broker = natsBroker({ url: `nats://u:p@${nats.address}` });
  const node = await startNode(t, broker);

  const commands = ['a', 'readonly', 'b'].map((channel) => ({ publish: { channel, data: 1 } }));
  const { replies } = await node.api('batch', { commands, parallel: true });
  assert.deepEqual(replies.map((reply) => reply.error?.code), [undefined, 100, undefined]);
  await node.logged(/Permissions Violation for Publish to .*readonly/);
  assert.notEqual(await (await node.connect()).outcome('subscribe', { channel: 'hidden' }), 'ok');
  await node.logged(/Permissions Violation for Subscription to .*hidden/);
  assert.deepEqual(linkLines(node), []);

  const withdrawn = await node.connect({ channels: ['withdrawn'] });
  nats.configure(denying('client.readonly', 'client.withdrawn'));
  nats.process.signal('SIGHUP');
  await node.logged(/subscription not restored.*withdrawn/);
  await untilReady(node, 200);
  assert.equal((await withdrawn.nextPush()).unsubscribe.code, 2500);
  assert.notEqual(await withdrawn.outcome('subscribe', { channel: 'withdrawn' }), 'ok');
  await assertDelivers(node);

  nats.configure(denying('probe.*', 'client.withdrawn'));
  nats.process.signal('SIGHUP');
  await untilReady(node, 503);
  await assertNoStart(t, broker, /Permissions Violation for Publish to .*probe/);
});

test('TLS checks the server, and shows a client certificate', async (t) => {
  const authority = makeCertificate({ name: 'authority' });
  const [server, client] = range(1, 2).map(() => makeCertificate({ issuer: authority }));
  const nats = await startNats(
    t,
    { tls: { cert_file: 'cert', key_file: 'key', ca_file: 'ca', verify: true, timeout: 60 } },
    { cert: server.cert, key: server.key, ca: authority.cert },
  );
  const identity = { cert_pem: client.cert, key_pem: client.key };
  const trust = { server_ca_pem: authority.cert };
  const broker = (tls) => nats.broker({ tls: { enabled: true, ...tls } });

  const node = await startNode(t, broker({ ...identity, ...trust }));
  const reader = await node.connect({ channels: ['news'] });
  const payloads = range(1, 8).map((n) => String(n).repeat(50_000));
  await Promise.all(payloads.map((data) => node.publish('news', data)));
  assert.deepEqual((await reader.nextPayloads(payloads.length)).sort(), payloads);
  await assertDelivers(await startNode(t, broker({ ...identity, insecure_skip_verify: true })));

  await assertNoStart(t, nats.broker(), /certificate refused/);
  await assertNoStart(t, broker({ ...identity, ...trust, server_name: 'other.test' }), /mismatch/);
  await assertNoStart(t, broker(trust), /while logging in/);
});

test('credentials are not sent in the clear when TLS is asked for', async (t) => {
  const plain = await startMute(t, 'INFO {}\r\n');
  const url = `gyre:hunter2@${plain.address}`;
  await assertNoStart(t, natsBroker({ url: `tls://${url}` }), /does not offer TLS/);
  await assertNoStart(t, natsBroker({ url, tls: { enabled: true } }), /does not offer TLS/);
  assert.equal(plain.heard, '');
});

test('a node does not start without a server that answers', async (t) => {
  const closed = `127.0.0.1:${await reservePort(t)}`;
  await assertNoStart(t, natsBroker({ url: closed }), new RegExp(`${closed}: Connection refused`));
  const other = await startMute(t, 'SSH-2.0-other\r\n');
  await assertNoStart(t, natsBroker({ url: other.address }), /does not speak the NATS protocol/);
  for (const greeting of ['', 'INFO {}\r\n', 'INFO {"tls_required":true}\r\n']) {
    const { address } = await startMute(t, greeting);
    await assertNoStart(t, natsBroker({ url: address, dial_timeout: '200ms' }), /dial_timeout/);
  }
});

// These spend their time waiting.
describe('a broken link', { concurrency: true }, () => {
  test('is loud during a restart and heals, on 4 threads', async (t) => {
    const nats = await startNats(t);
    const config = { node: { threads: 4 }, client: { channel_limit: 2000 } };
    const [a, b] = await Promise.all(range(1, 2).map(() => startNode(t, nats.broker(), config)));
    // More than are restored at once.
    const channels = range(1, 1100).map((n) => `c${n}`);
    const client = await a.connect();
    await Promise.all(channels.map((channel) => client.subscribe(channel)));
    const serverSide = await b.connect({ claims: { channels: ['other'] } });

    await nats.kill();
    for (const node of [a, b]) await untilReady(node, 503);
    assert.equal((await a.request('GET', '/health')).status, 200);
    assert.equal((await b.api('publish', { channel: 'c1', data: 'refused' })).error.code, 100);
    assert.equal(await client.refusal('publish', { channel: 'c1', data: 'refused' }), 100);
    assert.notEqual(await (await a.connect()).outcome('subscribe', { channel: 'new' }), 'ok');
    await client.assertQuiet();

    await nats.start();
    for (const node of [a, b]) await untilReady(node, 200);
    await assertToldOfGap(client, channels);
    assert.equal(await serverSide.closed(), 3010);
    await b.result('broadcast', { channels, data: 'after' });
    assert.deepEqual(await client.nextPayloads(channels.length), channels.map(() => 'after'));
    await client.assertQuiet();
    await a.logged((entry) => entry.message === UP);
    assert.deepEqual(linkLines(a), [DOWN, UP]);
  });

  test('is noticed when the server freezes, with or without calls', async (t) => {
    const nats = await startNats(t);
    const [idle, busy] = await Promise.all(range(1, 2).map(() => startNode(t, nats.broker())));
    const client = await idle.connect({ channels: ['news'] });

    nats.freeze();
    assert.equal((await busy.api('publish', { channel: 'other', data: 1 })).error.code, 100);
    await untilReady(idle, 503);
    await idle.logged(/no answer in 4 s/);
    await client.sync();

    nats.thaw();
    for (const node of [idle, busy]) await untilReady(node, 200);
    await assertToldOfGap(client, ['news']);
    await busy.publish('news', 'after');
    assert.deepEqual(await client.nextPayloads(1), ['after']);
  });

  test('is replaced by one to the next server in the list', async (t) => {
    const servers = [await startNats(t), await startNats(t)];
    await servers[1].kill();
    const url = servers.map(({ address }) => `nats://${address}`).join(',');
    const node = await startNode(t, natsBroker({ url }));
    const client = await node.connect({ channels: ['news'] });

    await servers[1].start();
    await servers[0].kill();
    const { server } = await node.logged((entry) => entry.message === UP);
    assert.equal(server, servers[1].address);
    await assertToldOfGap(client, ['news']);
    await node.publish('news', 1);
    assert.deepEqual(await client.nextPayloads(1), [1]);
  });

  test('is logged and told when the server drops the node as a slow consumer', async (t) => {
    const limits = { max_payload: 65_536, max_pending: 1_000_000, write_deadline: '1s' };
    const nats = await startNats(t, limits);
    const node = await startNode(t, nats.broker());
    await node.connect({ channels: ['flood'] });
    const bystander = await node.connect({ channels: ['news'] });
    const bare = await nats.client(t);

    // A node that read any of the flood would find it invalid, and unsubscribe from its subject.
    node.process.freeze();
    defer(t, () => node.process.signal('SIGCONT'));
    await until(async () => {
      await bare.publish('centrifugo.gyre1.client.flood', ...Array(16).fill('x'.repeat(65_536)));
      return nats.process.stderr.includes('Slow Consumer');
    });
    node.process.signal('SIGCONT');
    await node.logged((entry) => entry.message === UP);
    assert.deepEqual(linkLines(node), [DOWN, UP]);
    await assertToldOfGap(bystander, ['news']);
    await assertDelivers(node);
  });
});
