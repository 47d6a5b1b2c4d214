// The two ways in which a flush pass sends: through io_uring, and one call at a time.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { makeCertificate, openChannels, range, startServer, tlsOptions } from '../support/js/index.js';

const PADDING = 'x'.repeat(20_000);
const COUNT = 400; // 8 MB: more than the kernel holds for a client that does not read.

const certificate = makeCertificate();

for (const [io_uring, tls] of [[true, false], [false, false], [true, true], [false, true]]) {
  const how = `with node.io_uring ${io_uring}${tls ? ' and TLS' : ''}`;

  test(`${how}, full and closed sockets cost nobody a message`, async (t) => {
    const server = await startServer(t, {
      node: { threads: 1, io_uring },
      http_server: tls ? { tls: tlsOptions(certificate) } : {},
      client: { queue_max_size: 100_000_000 },
      channel: openChannels(),
    });
    const { sends } = await server.logged((entry) => entry.message === 'listening');
    if (!io_uring) assert.equal(sends, 'plain');
    t.diagnostic(`sends: ${sends}`); // Where io_uring is forbidden, this tests the fallback.

    const listener = tls ? server.overTls(certificate.cert) : server;
    const [stalled, leaving, prompt] = await listener.connectMany(3, { channels: ['news'] });
    stalled.socket.pause();
    for (const n of range(1, COUNT)) {
      if (n === COUNT / 2) leaving.destroy();
      await listener.publish('news', { n, PADDING });
      assert.deepEqual(await prompt.nextPayloads(1), [{ n, PADDING }]);
    }

    stalled.socket.resume();
    const numbers = (await stalled.nextPayloads(COUNT)).map(({ n }) => n);
    assert.deepEqual(numbers, range(1, COUNT));
  });
}
