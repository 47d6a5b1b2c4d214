// The two ways in which a flush pass sends: through io_uring, and one call at a time.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { openChannels, range, startServer } from '../support/js/index.js';

const PADDING = 'x'.repeat(20_000);
const COUNT = 400; // 8 MB: more than the kernel holds for a client that does not read.

for (const io_uring of [true, false]) {
  test(`with node.io_uring ${io_uring}, full and closed sockets cost nobody a message`, async (t) => {
    const server = await startServer(t, {
      node: { threads: 1, io_uring },
      client: { queue_max_size: 100_000_000 },
      channel: openChannels(),
    });
    const { sends } = await server.logged((entry) => entry.message === 'listening');
    if (!io_uring) assert.equal(sends, 'plain');
    t.diagnostic(`sends: ${sends}`); // Where io_uring is forbidden, this tests the fallback.

    const [stalled, leaving, prompt] = await server.connectMany(3, { channels: ['news'] });
    stalled.socket.pause();
    for (const n of range(1, COUNT)) {
      if (n === COUNT / 2) leaving.destroy();
      await server.publish('news', { n, PADDING });
      assert.deepEqual(await prompt.nextPayloads(1), [{ n, PADDING }]);
    }

    stalled.socket.resume();
    const numbers = (await stalled.nextPayloads(COUNT)).map(({ n }) => n);
    assert.deepEqual(numbers, range(1, COUNT));
  });
}
