// Positioning, and recovery in stream and in cache mode.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import {
  FORMATS, HISTORY, RECOVERY, THREADS, checkCases, openChannels, range, startServer,
} from '../support/js/index.js';

const CACHE = { ...RECOVERY, force_recovery_mode: 'cache' };
const REJECT_UNRECOVERED = 2;

/** How a subscribe with `recover` ends: an error code, 'lost', or the payloads recovered. */
async function recover(server, channel, request, format) {
  const client = await server.connect({ format });
  const reply = await client.call('subscribe', { channel, recover: true, ...request });
  if (reply.error) return reply.error.code;

  const { was_recovering, recovered, offset = 0, epoch, publications = [] } = reply.subscribe;
  const top = await server.result('history', { channel });
  assert.deepEqual([was_recovering, epoch], [true, top.epoch]);
  assert.equal(offset, recovered ? (request.offset ?? 0) : top.offset);
  if (!recovered) assert.deepEqual(publications, []);
  return recovered ? publications.map(({ data }) => data) : 'lost';
}

test('positioning and recovery are forced, granted on request, or quietly declined', async (t) => {
  const namespaces = {
    'force-positioning': { ...HISTORY, force_positioning: true },
    'force-recovery': RECOVERY,
    'allow-positioning': { ...HISTORY, allow_positioning: true },
    'allow-recovery': { ...HISTORY, allow_recovery: true },
    readable: { ...HISTORY, allow_history_for_subscriber: true },
  };
  const server = await startServer(t, { channel: openChannels(HISTORY, namespaces) });
  const asking = { positioned: true, recoverable: true };
  const positioned = ['epoch', 'positioned'];
  const recoverable = [...positioned, 'recoverable'];

  await checkCases({
    'forced positioning': ['force-positioning:a', {}, positioned],
    'forced recovery': ['force-recovery:a', {}, recoverable],
    'allowed positioning': ['allow-positioning:a', asking, positioned],
    'allowed recovery': ['allow-recovery:a', { recoverable: true }, recoverable],
    'through history permission': ['readable:a', asking, recoverable],
    'allowed, not asked for': ['allow-recovery:a', {}, []],
    'recover alone': ['allow-recovery:a', { recover: true }, ['was_recovering']],
    'not allowed': ['a', asking, []],
  }, async (channel, request) =>
    Object.keys(await (await server.connect()).subscribe(channel, request)).sort());
});

for (const format of FORMATS) {
  test(`${format}: stream mode recovers everything that was missed, or nothing`, async (t) => {
    const server = await startServer(t, {
      client: { recovery_max_publication_limit: 4 },
      channel: openChannels(RECOVERY, { short: { ...RECOVERY, history_size: 2 } }),
    });
    const { epoch } = await server.result('history', { channel: 'a' });
    for (const channel of ['a', 'short:a']) await server.publishAll(channel, range(1, 6));
    await server.publishAll('young', [1, 2]);

    await checkCases({
      some: ['a', { epoch, offset: 4 }, [5, 6]],
      none: ['a', { epoch, offset: 6 }, []],
      'as many as the limit': ['a', { epoch, offset: 2 }, [3, 4, 5, 6]],
      'more than the limit': ['a', { epoch, offset: 1 }, 'lost'],
      'ahead of the top': ['a', { epoch, offset: 7 }, 'lost'],
      'another epoch': ['a', { epoch: 'other', offset: 4 }, 'lost'],
      'the oldest kept': ['short:a', { offset: 4 }, [5, 6]],
      trimmed: ['short:a', { offset: 3 }, 'lost'],
      'from the start': ['young', {}, [1, 2]],
      'an unused channel': ['unused', {}, []],
      'lost, as an error': ['a', { epoch, offset: 1, flag: REJECT_UNRECOVERED }, 112],
      'not lost, so no error': ['a', { epoch, offset: 5, flag: REJECT_UNRECOVERED }, [6]],
    }, (channel, request) => recover(server, channel, request, format));
  });

  test(`${format}: cache mode recovers the newest publication`, async (t) => {
    const server = await startServer(t, { channel: openChannels(CACHE) });
    const { epoch } = await server.result('history', { channel: 'a' });
    await server.publishAll('a', range(1, 3));

    await checkCases({
      behind: ['a', { epoch, offset: 1 }, [3]],
      new: ['a', {}, [3]],
      current: ['a', { epoch, offset: 3 }, []],
      'the same offset in another epoch': ['a', { epoch: 'other', offset: 3 }, [3]],
      'the same offset in no epoch': ['a', { offset: 3 }, [3]],
      'ahead of the top': ['a', { epoch, offset: 9 }, [3]],
      'an unused channel': ['unused', { flag: REJECT_UNRECOVERED }, 'lost'],
    }, (channel, request) => recover(server, channel, request, format));
  });
}

test('a failed recovery is live from the top, unless it was to be an error', async (t) => {
  const server = await startServer(t, { channel: openChannels(RECOVERY) });
  await server.publish('a', 1);
  const [tolerant, strict] = await server.connectMany(2);
  const request = { channel: 'a', recover: true, epoch: 'other' };

  await tolerant.result('subscribe', request);
  assert.equal(await strict.refusal('subscribe', { ...request, flag: REJECT_UNRECOVERED }), 112);
  await server.publish('a', 2);

  assert.deepEqual(await tolerant.nextPayloads(1), [2]);
  await strict.assertQuiet();
  assert.equal(await server.subscriberCount('a'), 1);
});

test('auto_cache_recover gives the newest publication unasked', async (t) => {
  const channel = openChannels({ ...CACHE, auto_cache_recover: true });
  const server = await startServer(t, { channel });
  await server.publishAll('a', ['old', 'new']);

  const clientSide = await (await server.connect()).subscribe('a');
  const serverSide = (await server.connect({ claims: { channels: ['a'] } })).connection.subs.a;

  for (const { was_recovering, publications } of [clientSide, serverSide]) {
    assert.deepEqual([was_recovering, publications], [true, [{ data: 'new', offset: 2 }]]);
  }
});

for (const [label, threads] of THREADS) {
  test(`${label}: hundreds of clients recover at once`, async (t) => {
    const server = await startServer(t, { node: { threads }, channel: openChannels(RECOVERY) });
    await server.publishAll('news', range(1, 20));
    const clients = await server.connectMany(200);

    await Promise.all(clients.map(async (client, i) => {
      const { publications } = await client.subscribe('news', { recover: true, offset: i % 20 });
      assert.deepEqual(publications.map(({ data }) => data), range((i % 20) + 1, 20));
    }));
  });
}

describe('the periodic position check', { concurrency: true }, () => {
  for (const shared_position_sync of [false, true]) {
    const name = shared_position_sync ? 'shared_position_sync, 4 threads' : 'each on its own';

    test(`${name}: positioned subscribers of a lost stream are told, and no others`, async (t) => {
      const options = { ...HISTORY, allow_positioning: true, shared_position_sync };
      const shortLived = { ...options, history_ttl: '1s', history_meta_ttl: '1s' };
      const server = await startServer(t, {
        node: { threads: 4 },
        client: { presence_update_interval: '100ms', channel_position_check_delay: '3s' },
        channel: openChannels(options, { lost: shortLived }),
      });
      const [plain, ...positioned] = await server.connectMany(4);
      await plain.subscribe('lost:a');
      for (const client of positioned) {
        for (const channel of ['sound', 'lost:a']) {
          await client.subscribe(channel, { positioned: true });
        }
      }
      const subs = { 'lost:b': { override: { force_positioning: { value: true } } } };
      const serverSide = await server.connect({ claims: { subs } });

      // A stream that is still empty would last as long as it has subscribers.
      await server.result('broadcast', { channels: ['lost:a', 'lost:b'], data: 'first' });
      for (const client of [plain, ...positioned]) {
        assert.deepEqual(await client.nextPayloads(1), ['first']);
      }

      const unsubscribe = { code: 2500, reason: 'insufficient state' };
      for (const client of positioned) {
        assert.deepEqual(await client.nextPush(), { channel: 'lost:a', unsubscribe });
      }
      assert.equal(await serverSide.closed(), 3010);

      await server.result('broadcast', { channels: ['sound', 'lost:a'], data: 'still here' });
      for (const client of [plain, ...positioned]) {
        assert.deepEqual(await client.nextPayloads(1), ['still here']);
      }
    });
  }
});
