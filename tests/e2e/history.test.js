// A channel's stream: offsets, reading, suppressed publications and the two lifetimes.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, test } from 'node:test';
import {
  FORMATS, HISTORY, RECOVERY, checkCases, openChannels, range, startServer, takesAtLeast, until,
} from '../support/js/index.js';

const OPEN_HISTORY = { ...HISTORY, allow_history_for_client: true };
const offsets = ({ publications = [] }) => publications.map(({ offset }) => offset);

for (const format of FORMATS) {
  test(`${format}: publications are numbered, and kept with their sender and tags`, async (t) => {
    const server = await startServer(t, { channel: openChannels(OPEN_HISTORY) });
    const client = await server.connect({ format, channels: ['news'] });

    const { epoch } = await server.publish('news', 'a', { tags: { kind: 'first' } });
    await server.publish('news', 'passing', { skip_history: true });
    await client.publish('news', 'b');

    const first = { data: 'a', offset: 1, tags: { kind: 'first' } };
    const second = {
      data: 'b',
      offset: 2,
      info: { user: 'ann', client: client.connection.client },
    };
    const live = (await client.nextPushes(3)).map(({ pub }) => pub);
    assert.deepEqual(live, [{ ...first, epoch }, { data: 'passing' }, second]);
    const history = await client.result('history', { channel: 'news', limit: -1 });
    delete history.publications[0].epoch;
    assert.deepEqual(history, { publications: [first, second], offset: 2, epoch });
  });

  test(`${format}: history is read from a position, either way, up to a limit`, async (t) => {
    const server = await startServer(t, {
      client: { history_max_publication_limit: 4 },
      channel: openChannels({ ...OPEN_HISTORY, history_size: 6 }),
    });
    await server.publishAll('news', range(1, 10));
    const client = await server.connect({ format });
    const { epoch } = await client.result('history', { channel: 'news' });

    await checkCases({
      'no limit': [{}, []],
      oldest: [{ limit: 2 }, [5, 6]],
      newest: [{ limit: 2, reverse: true }, [10, 9]],
      all: [{ limit: -1 }, [5, 6, 7, 8]],
      'above the maximum': [{ limit: 5 }, [5, 6, 7, 8]],
      since: [{ limit: -1, since: { offset: 8, epoch } }, [9, 10]],
      'since the top': [{ limit: -1, since: { offset: 10 } }, []],
      'since one that is trimmed': [{ limit: 2, since: { offset: 1 } }, [5, 6]],
      before: [{ limit: -1, reverse: true, since: { offset: 7 } }, [6, 5]],
      'before 0': [{ limit: 1, reverse: true, since: {} }, 107],
      'another epoch': [{ limit: 1, since: { offset: 8, epoch: 'other' } }, 112],
    }, async (request) => {
      const { history, error } = await client.call('history', { channel: 'news', ...request });
      if (error) return error.code;
      assert.deepEqual([history.offset, history.epoch], [10, epoch]);
      return offsets(history);
    });
  });
}

test('an unused channel has an epoch, which its first publication keeps', async (t) => {
  const server = await startServer(t, { channel: openChannels(OPEN_HISTORY) });
  const client = await server.connect();

  const empty = await client.result('history', { channel: 'news', limit: 5, reverse: true });

  assert.deepEqual(empty, { publications: [], offset: 0, epoch: empty.epoch });
  assert.deepEqual(await server.publish('news', 1), { offset: 1, epoch: empty.epoch });
});

test('removing history disturbs no subscriber', async (t) => {
  const server = await startServer(t, { channel: openChannels({ ...OPEN_HISTORY, ...RECOVERY }) });
  const client = await server.connect({ channels: ['news'] });

  await server.publish('news', 1);
  await server.result('history_remove', { channel: 'news' });
  await server.publish('news', 2);

  assert.deepEqual(await client.nextPayloads(2), [1, 2]);
  assert.deepEqual(offsets(await client.result('history', { channel: 'news', limit: -1 })), [2]);
});

test('a repeated idempotency key reaches nobody, with history or without', async (t) => {
  const server = await startServer(t, { channel: openChannels({}, { kept: RECOVERY }) });
  for (const channel of ['plain', 'kept:a']) {
    const client = await server.connect({ channels: [channel] });

    const first = await server.publish(channel, 'first', { idempotency_key: 'k' });
    assert.deepEqual(await server.publish(channel, 'again', { idempotency_key: 'k' }), first);
    await server.publish(channel, 'next', { idempotency_key: 'other' });

    assert.deepEqual(await client.nextPayloads(2), ['first', 'next']);
  }
});

test('a stale version reaches nobody, and leaves no gap', async (t) => {
  const server = await startServer(t, { channel: openChannels(RECOVERY) });
  const client = await server.connect({ channels: ['doc'] });

  for (const [version, version_epoch] of [[5, 'a'], [5, 'a'], [4, ''], [6, 'a'], [1, 'b']]) {
    await server.publish('doc', version_epoch, { version, version_epoch });
  }

  const received = (await client.nextPushes(3)).map(({ pub }) => [pub.offset, pub.version]);
  assert.deepEqual(received, [[1, 5], [2, 6], [3, 1]]);
});

describe('lifetimes', { concurrency: true }, () => {
  test('after history_ttl the publications are gone, and the position stays', async (t) => {
    const server = await startServer(t, {
      channel: openChannels({ ...RECOVERY, history_ttl: '2s' }),
    });
    const read = () => server.result('history', { channel: 'news', limit: -1 });

    const { epoch } = await takesAtLeast(1000, async () => {
      const position = await server.publish('news', 1);
      await until(async () => (await read()).publications.length === 0, 'the history to expire');
      return position;
    });

    assert.deepEqual(await read(), { publications: [], offset: 1, epoch });
    const recover = async (offset) => (await server.recover('news', { epoch, offset })).recovered;
    assert.deepEqual([await recover(0), await recover(1)], [undefined, true]);
  });

  test('after history_meta_ttl the stream starts anew', async (t) => {
    const channel = openChannels({ ...HISTORY, history_ttl: '1s' });
    const server = await startServer(t, { channel: { ...channel, history_meta_ttl: '1s' } });
    const old = await server.publish('news', 1);

    const fresh = await until(async () => {
      await sleep(3000); // Every look restarts the lifetime.
      const position = await server.result('history', { channel: 'news' });
      return position.epoch !== old.epoch && position;
    }, 'a new epoch');

    assert.equal(fresh.offset, 0);
  });
});
