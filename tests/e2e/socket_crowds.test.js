// Many sockets that shake hands, send or leave at the same moment.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { Duplex } from 'node:stream';
import { test } from 'node:test';
import tls from 'node:tls';
import {
  ALL_TRANSPORTS, Opcode, RawSocket, THREADS, frame, makeCertificate, openChannels, range,
  signToken, startProxied, startServer, tlsOptions, until,
} from '../support/js/index.js';

const own = makeCertificate({ type: 'rsa' });
const TLS = { http_server: { tls: tlsOptions(own) } };
// A thirty-second of it, 1 MiB, is for unfinished input.
const SMALL_NODE = { threads: 1, memory_limit: 32 << 20 };
const EVICTED = /unfinished input has used up its share of memory/;

const command = (id, name, request) => frame(Opcode.text, JSON.stringify({ id, [name]: request }));
const longCommand = (bytes) => command(2, 'publish', { channel: 'news', data: 'x'.repeat(bytes) });
const readReply = async (raw) => JSON.parse((await raw.readFrame()).payload);
const written = (socket, bytes) => new Promise((resolve) => socket.write(bytes, resolve));

function openTls(server, options) {
  const socket = tls.connect({ host: '127.0.0.1', port: server.port, ca: own.cert, ...options });
  return server.own(new RawSocket(socket));
}

async function connectMany(count, open) {
  const clients = [];
  while (clients.length < count) {
    const raw = await open();
    await raw.upgrade();
    raw.write(command(1, 'connect', { token: signToken({ sub: 'ann' }) }));
    assert.ok((await readReply(raw)).connect);
    clients.push(raw);
  }
  return clients;
}

for (const [name, threads] of THREADS) {
  test(`a crowd of TLS handshakes is served, and those who have left get no answer, ${name}`, async (t) => {
    const server = await startServer(t, { ...TLS, node: { threads } });
    const hello = await new Promise((resolve) => {
      openTls(server, { socket: new Duplex({ read() {}, write: resolve }) });
    });

    server.process.freeze();
    const crowd = range(1, 50).map(() => openTls(server));
    const gone = await Promise.all(range(1, 20).map(() => server.rawSocket()));
    await Promise.all(gone.map(({ socket }) => once(socket.end(hello), 'finish')));
    for (const raw of crowd) raw.write('GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n');
    server.process.signal('SIGCONT');

    for (const raw of crowd) assert.equal((await raw.readResponse()).status, 200);
    for (const raw of gone) assert.equal((await raw.readToEnd()).length, 0);
  });
}

for (const [name, config, open] of [['plain', {}, (server) => server.rawSocket()], ['TLS', TLS, openTls]]) {
  const start = (t) => startServer(t, { ...config, node: SMALL_NODE, channel: openChannels() });

  test(`long messages that have arrived whole are all served, whatever their total: ${name}`, async (t) => {
    const server = await start(t);
    const crowd = await connectMany(80, () => open(server));
    const message = longCommand(30_000);

    server.process.freeze();
    await Promise.all(crowd.map(({ socket }) => written(socket, message)));
    server.process.signal('SIGCONT');

    for (const raw of crowd) assert.deepEqual(await readReply(raw), { id: 2, publish: {} });
  });

  test(`past their share of memory, unfinished messages give way to newer ones: ${name}`, async (t) => {
    const server = await start(t);
    const [latecomer, ...crowd] = await connectMany(31, () => open(server));
    const message = longCommand(60_000);

    for (const raw of crowd) raw.write(message.subarray(0, -1));
    // Each takes a little over 64 KiB, so 14 fit.
    await until(() => crowd.filter((raw) => !raw.ended).length <= 14);
    await server.logged(EVICTED);

    latecomer.write(message);
    assert.deepEqual(await readReply(latecomer), { id: 2, publish: {} });
  });
}

test('unfinished TLS records count towards that share', async (t) => {
  const server = await startServer(t, { ...TLS, node: SMALL_NODE });
  const sockets = [];
  await connectMany(80, async () => {
    const tcp = await server.rawSocket();
    const relay = new Duplex({ read() {}, write: (bytes, _, done) => tcp.socket.write(bytes, done) });
    tcp.socket.on('data', (bytes) => relay.push(bytes));
    sockets.push(tcp);
    return openTls(server, { socket: relay });
  });
  const recordOf16KiB = Buffer.from([23, 3, 3, 0x40, 0]);

  for (const tcp of sockets) tcp.write(Buffer.concat([recordOf16KiB, Buffer.alloc(16_000)]));

  await until(() => sockets.filter((tcp) => !tcp.ended).length <= 65);
  await server.logged(EVICTED);
});

for (const transport of ['websocket', 'sse']) {
  test(`so do commands that wait for earlier ones: ${transport}`, async (t) => {
    const config = { ...ALL_TRANSPORTS, node: SMALL_NODE };
    const { backend, server } = await startProxied(t, { rpc: { timeout: '1m' } }, config);
    const connect = () => server.connect({ transport });
    const clients = await Promise.all(range(1, 30).map(connect));

    for (const client of clients) {
      client.send({ id: 2, rpc: { method: 'a' } }, { id: 3, rpc: { method: 'b', data: 'x'.repeat(50_000) } });
      await backend.nextCall();
    }

    await until(() => clients.filter((client) => !client.ending).length <= 20);
    await server.logged(EVICTED);
    assert.equal(clients.at(-1).ending, undefined);
  });
}
