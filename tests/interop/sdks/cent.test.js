import assert from 'node:assert/strict';
import { test } from 'node:test';
import { API_KEY, HISTORY, openChannels, startServer } from '../../support/js/index.js';
import { PYTHON, Program, SOURCES } from './support/programs.js';

test('cent calls every method of the server API and understands the answers', async (t) => {
  const server = await startServer(t, { channel: openChannels({ ...HISTORY, presence: true }) });
  const ann = await server.connect({ claims: { info: { name: 'Ann' } }, channels: ['news'] });

  const command = [...PYTHON, `${SOURCES}/python/backend.py`, `${server.url}/api`, API_KEY];
  assert.deepEqual(await new Program(t, command).finished(), [
    'publish 1',
    'repeat 1',
    'broadcast 2 102',
    'batch 3 1',
    "history [(1, 'é', {'a': 'b'}), (2, {'n': 2}, None), (3, [3], None)]",
    'since [3]',
    'removed [] 3',
    "presence [('ann', {'name': 'Ann'})]",
    'nobody {}',
    'stats 1 1',
    "channels {'news': 1}",
    'info [1]',
    'error 102 unknown channel',
    'unauthorized',
  ]);

  assert.deepEqual(await ann.nextPayloads(3), ['é', { n: 2 }, [3]]);
  const [subscribed, unsubscribed, refreshed] = await ann.nextPushes(3);
  assert.deepEqual(subscribed, { channel: 'alerts', subscribe: { data: { why: 'on call' } } });
  assert.equal(unsubscribed.unsubscribe.code, 2000);
  assert.equal(refreshed.refresh.expires, true);
  await ann.closed();
  assert.deepEqual(ann.ending, { code: 4500, reason: 'goodbye' });
});
