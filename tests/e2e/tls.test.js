// TLS on the listeners.
import assert from 'node:assert/strict';
import { Duplex } from 'node:stream';
import { test } from 'node:test';
import {
  THREADS, makeCertificate, openChannels, range, runWithConfig, startServer, tlsOptions, until,
} from '../support/js/index.js';

const root = makeCertificate({ name: 'root' });
const own = makeCertificate({ issuer: root });

function start(t, { tls: more, ...config } = {}, options = {}) {
  const http_server = { tls: tlsOptions(own, more) };
  return startServer(t, { http_server, channel: openChannels(), ...config }, options);
}

const subscriber = (server, options) =>
  server.overTls(root.cert).connect({ channels: ['news'], ...options });

/** Each call makes its own handshake. */
const api = (server, method, params, options) =>
  server.overTls(root.cert).api(method, params, { agent: false, ...options });

const publishAll = (server, payloads) => server.overTls(root.cert).publishAll('news', payloads);

const handshake = (server, options) => server.overTls(root.cert).rawSocket(options);

for (const version of ['TLSv1.2', 'TLSv1.3']) {
  const only = { minVersion: version, maxVersion: version };

  test(`${version} carries the API and both formats, in messages of many records`, async (t) => {
    const server = await start(t);
    const json = await subscriber(server, only);
    const protobuf = await subscriber(server, { ...only, format: 'protobuf' });
    const payloads = ['short', 'x'.repeat(300_000), 'y'.repeat(50_000)];

    for (const data of payloads.slice(0, 2)) await api(server, 'publish', { channel: 'news', data }, only);
    await json.publish('news', payloads[2]);

    assert.deepEqual(await json.nextPayloads(3), payloads);
    assert.deepEqual(await protobuf.nextPayloads(3), payloads);
  });

  test(`${version}: a session that one thread began resumes on all`, async (t) => {
    const server = await start(t, { node: { threads: 4 } });
    // TLS 1.3 sends its ticket after the handshake, so a response is read before it is taken.
    const visit = async (session) => {
      const raw = await handshake(server, { ...only, session });
      raw.write('GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n');
      assert.equal((await raw.readResponse()).body, '{}');
      return raw.socket;
    };
    const first = await visit();
    assert.equal(first.isSessionReused(), false);

    // The loops take new connections in rotation.
    for (const n of range(1, 4)) assert.ok((await visit(first.getSession())).isSessionReused(), `visit ${n}`);
  });

  test(`${version}: client_ca_pem lets in only the clients that it has signed`, async (t) => {
    const clients = makeCertificate({ name: 'clients' });
    const server = await start(t, { tls: { client_ca_pem: clients.cert } });
    const info = (identity) => api(server, 'info', {}, { ...only, ...identity });

    assert.ok((await info(makeCertificate({ issuer: clients }))).result);
    await assert.rejects(info({}));
    await server.logged(/peer did not return a certificate/);
    await assert.rejects(info(makeCertificate({ issuer: root })));
    await server.logged(/certificate verify failed/);
  });
}

for (const [label, threads] of THREADS) {
  test(`${label}: a TLS reader that pauses loses nothing within its limit`, async (t) => {
    const server = await start(t, { node: { threads }, client: { queue_max_size: 64 << 20 } });
    const client = await subscriber(server);
    const payloads = range(1, 120).map((n) => `${n}`.padEnd(100_000, '.')); // More than TCP holds.

    client.socket.pause();
    await publishAll(server, payloads);
    client.socket.resume();

    assert.deepEqual(await client.nextPayloads(payloads.length), payloads);
  });
}

test('several TLS clients get more in one flush than is encrypted at a time', async (t) => {
  const server = await start(t, { node: { threads: 1 }, client: { queue_max_size: 10_000_000 } });
  const clients = await server.overTls(root.cert).connectMany(3, { channels: ['news'] });
  const payloads = range(1, 200).map((n) => String(n).repeat(1000));

  await publishAll(server, payloads);

  for (const client of clients) assert.deepEqual(await client.nextPayloads(payloads.length), payloads);
});

test('a TLS reader that stops is closed as slow, and can read why', async (t) => {
  const server = await start(t);
  const client = await subscriber(server);
  client.socket.pause();

  await until(async () => {
    await publishAll(server, range(1, 10).map(() => 'x'.repeat(100_000)));
    return !(await api(server, 'channels')).result.channels.news;
  }, 'the reader to be dropped');
  client.socket.resume();

  assert.equal(await client.closed(), 3008);
});

test('a handshake and a request that arrive a byte at a time are understood', async (t) => {
  const server = await start(t);
  const tcp = await server.rawSocket();
  const slow = new Duplex({
    read() {},
    write: (bytes, _, done) => void tcp.trickle(bytes).then(() => done()),
  });
  tcp.socket.on('data', (bytes) => slow.push(bytes));
  const raw = await handshake(server, { socket: slow });

  raw.write('GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n');

  assert.equal((await raw.readResponse()).body, '{}');
});

test('only HTTP/1.1 is offered, and nothing older than TLS 1.2', async (t) => {
  const server = await start(t);

  const { socket } = await handshake(server, { ALPNProtocols: ['h2', 'http/1.1'] });
  assert.equal(socket.alpnProtocol, 'http/1.1');
  const old = { minVersion: 'TLSv1', maxVersion: 'TLSv1.1', ciphers: 'DEFAULT:@SECLEVEL=0' };
  await assert.rejects(handshake(server, old));
  await server.logged(/unsupported protocol/);
});

test('plain HTTP on the TLS port ends that connection, and the log says why', async (t) => {
  const server = await start(t);

  await assert.rejects(server.request('GET', '/health'));

  await server.logged(/TLS connection failed.*http request/);
  assert.ok((await api(server, 'info')).result);
});

test('a stop closes TLS clients with 3001', async (t) => {
  const server = await start(t);
  const client = await subscriber(server);

  await server.stop();

  assert.equal(await client.closed(), 3001);
});

test('PEM may be a path or base64, and may hold a chain to an RSA key', async (t) => {
  const intermediate = makeCertificate({ name: 'intermediate', issuer: root });
  const leaf = makeCertificate({ issuer: intermediate, type: 'rsa' });
  const server = await start(
    t,
    { tls: { cert_pem: 'chain.pem', key_pem: Buffer.from(leaf.key).toString('base64') } },
    { files: { 'chain.pem': leaf.cert + intermediate.cert } },
  );

  assert.ok((await api(server, 'info')).result);
});

test('what is wrong with a certificate or key stops start-up and checkconfig, by name', async (t) => {
  const damaged = own.cert.replace(/\n.{20}/, '\n');
  for (const [change, complaint] of [
    [{ key_pem: root.key }, /tls\.key_pem: is not the key of the first certificate/],
    [{ key_pem: makeCertificate({ type: 'rsa' }).key }, /tls\.key_pem: is not the key/],
    [{ key_pem: own.cert }, /tls\.key_pem: is not a readable private key/],
    [{ cert_pem: own.key }, /tls\.cert_pem: is not a readable certificate/],
    [{ cert_pem: own.cert + damaged }, /tls\.cert_pem: is not a readable certificate/],
    [{ cert_pem: 'missing.pem' }, /tls\.cert_pem: /],
    [{ client_ca_pem: damaged }, /tls\.client_ca_pem: is not a readable certificate/],
  ]) {
    const http_server = { address: '127.0.0.1', tls: tlsOptions(own, change) };
    for (const command of [['--http_server.port=0'], ['checkconfig']]) {
      const { status, stderr } = await runWithConfig(t, { http_server }, command);
      assert.equal(status, 1);
      assert.match(stderr, complaint);
      assert.equal(stderr.match(/^error/gm).length, 1, stderr);
      assert.ok(!stderr.includes(own.key.split('\n')[1]), 'the key must not be printed');
    }
  }
});
