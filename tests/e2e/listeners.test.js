// Which endpoints are served where: the internal listener, its TLS, and IPv6.
import assert from 'node:assert/strict';
import { networkInterfaces } from 'node:os';
import { test } from 'node:test';
import {
  Client, Listener, makeCertificate, signToken, startServer, tlsOptions,
} from '../support/js/index.js';

/** The statuses of the API, the health check and a WebSocket endpoint that is asked no upgrade. */
function statuses(port, ca) {
  const listener = new Listener(port, ca);
  const status = async (path) => (await listener.post(path, {}, { agent: false })).status;
  return Promise.all(['/api/info', '/health', '/connection/websocket'].map(status));
}

const CLIENTS_ONLY = [404, 404, 400];
const INTERNAL_ONLY = [200, 200, 404];

async function start(t, http_server, config) {
  const server = await startServer(t, { http_server: { internal_port: 0, ...http_server }, ...config });
  return [server.port, (await server.internal()).port];
}

test('with one listener, it serves everything', async (t) => {
  assert.deepEqual(await statuses((await startServer(t)).port), [200, 200, 400]);
});

test('an internal listener takes the API and the health check away from clients', async (t) => {
  const [external, internal] = await start(t);

  assert.deepEqual(await statuses(external), CLIENTS_ONLY);
  assert.deepEqual(await statuses(internal), INTERNAL_ONLY);
});

test('http_api.external moves the API back', async (t) => {
  const [external, internal] = await start(t, {}, { http_api: { external: true } });

  assert.deepEqual(await statuses(external), [200, 404, 400]);
  assert.deepEqual(await statuses(internal), [404, 200, 404]);
});

test('the internal listener shares TLS, goes without, or has its own', async (t) => {
  const [outer, inner] = [makeCertificate(), makeCertificate()];
  for (const [options, internalCa] of [
    [{}, outer.cert],
    [{ tls_external: true }, undefined],
    [{ internal_tls: tlsOptions(inner) }, inner.cert],
  ]) {
    const [external, internal] = await start(t, { tls: tlsOptions(outer), ...options });

    assert.deepEqual(await statuses(external, outer.cert), CLIENTS_ONLY);
    assert.deepEqual(await statuses(internal, internalCa), INTERNAL_ONLY);
  }
});

const hasIpv6 = Object.values(networkInterfaces()).flat().some(({ address }) => address === '::1');

for (const address of ['::1', '[::1]']) {
  test(`clients connect over IPv6 to ${address}`, { skip: !hasIpv6 && 'no IPv6 here' }, async (t) => {
    const server = await startServer(t, { http_server: { address } });
    const client = server.own(await Client.open(`ws://[::1]:${server.port}/connection/websocket`));

    assert.ok((await client.connect({ token: signToken({ sub: 'ann' }) })).client);
  });
}
