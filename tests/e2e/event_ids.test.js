// How a stream of uni_sse resumes from the id of an event, in the plain form and the protocol's.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  ENGINES, EventStream, HISTORY, RECOVERY, THREADS, keepRepeating, openChannels, range, sqliteEngine,
  startServer, token,
} from '../support/js/index.js';
import { startRedis } from '../support/js/redis/index.js';

const NAMESPACES = {
  short: { ...RECOVERY, history_size: 3 },
  batched: { ...RECOVERY, batch_max_size: 100 },
  cache: { ...RECOVERY, force_recovery_mode: 'cache' },
  kept: HISTORY,
  closed: { ...RECOVERY, allow_subscribe_for_client: false },
};

const start = (t, config) => startServer(t, {
  uni_sse: { enabled: true },
  channel: openChannels({ ...RECOVERY, history_size: 100_000 }, NAMESPACES),
  ...config,
});

/** For each form, the query for some channels, and the payload in a message event. */
const FORMS = {
  plain: {
    query: (channels) => ({ channel: channels, token: token() }),
    payloadOf: (data) => data,
  },
  protocol: {
    query: (channels, entry = {}) => ({
      cf_connect: JSON.stringify({ token: token(), subs: Object.fromEntries(channels.map((name) => [name, entry])) }),
    }),
    payloadOf: (data) => data.pub.data,
  },
};

/** A stream whose first event, the connect, has been taken and is its `connect`. */
async function open(server, query, lastId) {
  const stream = await EventStream.open(server, query, { lastId });
  stream.connect = JSON.parse((await stream.next()).data).connect;
  return stream;
}

const nextGap = async (stream) => JSON.parse((await stream.next('gap')).data);

for (const [form, { query, payloadOf }] of Object.entries(FORMS)) {
  const payloads = async (stream, count) => (await stream.messages(count)).map(payloadOf);

  for (const [name, onEngine] of ENGINES) {
    test(`${form}, ${name}: the id of every event resumes right after it`, async (t) => {
      const server = await start(t, await onEngine(t));
      await server.publish('a', 'before');
      const first = await open(server, query(['a', 'b', 'unused']));
      const published = ['a1', 'b1', 'b2', 'a2'];
      const ids = [first.lastId];
      for (const data of published) {
        await server.publish(data[0], data);
        ids.push((await first.next('message')).id);
      }
      await server.publish('unused', 'u1');

      for (const [seen, id] of ids.entries()) {
        const expected = [...published.slice(seen), 'u1'];
        const received = await payloads(await open(server, query(['a', 'b', 'unused']), id), expected.length);
        const byChannel = (x, y) => x[0].localeCompare(y[0]);
        assert.deepEqual(received.sort(byChannel), expected.sort(byChannel));
      }
    });
  }

  for (const [label, threads] of THREADS) {
    for (const channels of [['a'], ['a', 'b', 'c']]) {
      test(`${form}, ${label}: ${channels.length} busy channels arrive once over many reconnects to two nodes`, async (t) => {
        const config = { engine: (await startRedis(t)).engine({ io_timeout: '60s' }), node: { threads } };
        const nodes = [await start(t, config), await start(t, config)];
        let stream = await open(nodes[0], query(channels));
        let count = 0;
        const stop = keepRepeating(async () => {
          const numbers = range(count + 1, (count += 20));
          for (const channel of channels) await nodes[0].publishAll(channel, numbers.map((n) => [channel, n]));
        });

        const received = [];
        for (const round of range(1, 12)) {
          received.push(...(await payloads(stream, 7 * round)));
          stream.close();
          stream = await open(nodes[round % 2], query(channels), stream.lastId);
        }
        await stop();
        received.push(...(await payloads(stream, channels.length * count - received.length)));

        for (const channel of channels) {
          assert.deepEqual(received.filter(([name]) => name === channel).map(([, n]) => n), range(1, count));
        }
      });
    }
  }

  test(`${form}: an id that is damaged in any place is a gap, and nothing is repeated`, async (t) => {
    const server = await start(t);
    const first = await open(server, query(['a']));
    await server.publishAll('a', range(1, 12));
    await first.messages(11);
    const id = first.lastId;
    const damaged = [...id].flatMap((character, i) => [
      id.slice(0, i) + (character === '2' ? '3' : '2') + id.slice(i + 1),
      id.slice(0, i) + id.slice(i + 1),
    ]);

    const streams = await Promise.all([...damaged, 'x', '~~', 'é', id.repeat(1000)].map((lastId) =>
      open(server, query(['a']), lastId)));
    for (const stream of streams) assert.match((await nextGap(stream)).reason, /the event id is damaged/);
    await server.publish('a', 'live');

    for (const stream of streams) assert.deepEqual(await payloads(stream, 1), ['live']);
  });

  test(`${form}: an id does not cover what a batch is still holding back`, async (t) => {
    const server = await start(t);
    const first = await open(server, query(['a', 'batched:b']));
    await server.publish('batched:b', 'held');
    await server.publish('a', 'sent');
    assert.deepEqual(await payloads(first, 1), ['sent']);

    assert.deepEqual(await payloads(await open(server, query(['a', 'batched:b']), first.lastId), 1), ['held']);
  });

  test(`${form}: large publications have ids too`, async (t) => {
    const server = await start(t);
    const large = 'x'.repeat(300_000);
    const channelSets = [['a'], ['a', 'b']];
    const streams = await Promise.all(channelSets.map((channels) => open(server, query(channels))));
    await server.publishAll('a', [large, 'next']);

    for (const [i, stream] of streams.entries()) {
      assert.ok((await payloads(stream, 1))[0] === large);
      assert.deepEqual(await payloads(await open(server, query(channelSets[i]), stream.lastId), 1), ['next']);
    }
  });

  test(`${form}: an id holds 128 channels, and a channel that does not fit is a gap`, async (t) => {
    const engine = sqliteEngine(t);
    const config = { engine, client: { channel_limit: 300 } };
    const channels = range(1, 300).map((n) => `c${n}`);
    // Epochs are longest on SQLite, after a restart.
    const earlier = await start(t, config);
    await earlier.result('broadcast', { channels, data: 0 });
    await earlier.stop();
    const server = await start(t, config);

    for (const [named, hasGaps] of [[channels.slice(0, 128), false], [channels, true]]) {
      const { lastId } = await open(server, query(named));
      assert.ok(lastId.length <= 7680);
      await server.result('broadcast', { channels: named, data: 1 });
      const stream = await open(server, query(named), lastId);
      await stream.until(() => stream.events.length === named.length, 'an event for each channel');
      assert.equal(stream.events.some(({ type }) => type === 'gap'), hasGaps);
    }
  });

  test(`${form}: in cache mode a reconnect gets the newest publication, unless it has that`, async (t) => {
    const server = await start(t);
    const first = await open(server, query(['cache:a']));
    await server.publishAll('cache:a', [1, 2, 3]);
    await first.messages(1);

    const second = await open(server, query(['cache:a']), first.lastId);
    assert.deepEqual(await payloads(second, 1), [3]);
    const third = await open(server, query(['cache:a']), second.lastId);
    await server.publish('cache:a', 4);
    assert.deepEqual(await payloads(third, 1), [4]);
  });

  test(`${form}: an id survives a restart on SQLite, and is a gap after one in memory`, async (t) => {
    for (const [config, survives] of [[{ engine: sqliteEngine(t) }, true], [{}, false]]) {
      const earlier = await start(t, config);
      const first = await open(earlier, query(['a']));
      await earlier.publishAll('a', [1, 2]);
      await first.messages(1);
      await earlier.stop();

      const server = await start(t, config);
      const stream = await open(server, query(['a']), first.lastId);
      if (!survives) assert.deepEqual(await nextGap(stream), { channel: 'a', reason: 'the stream has another epoch now' });
      await server.publish('a', 3);
      assert.deepEqual(await payloads(stream, survives ? 2 : 1), survives ? [2, 3] : [3]);
    }
  });
}

test('plain: a new epoch is replayed only to a client that has had nothing', async (t) => {
  const query = FORMS.plain.query(['a']);
  const [earlier, empty, server] = [await start(t), await start(t), await start(t)];
  const first = await open(earlier, query);
  const atStart = first.lastId;
  await earlier.publish('a', 'old');
  await first.messages(1);
  const second = await open(empty, query, first.lastId);
  await nextGap(second);
  await server.publishAll('a', [1, 2]);

  for (const [lastId, expected] of [[atStart, [1, 2]], [first.lastId, []], [second.lastId, []]]) {
    const stream = await open(server, query, lastId);
    await nextGap(stream);
    await server.publish('a', 'live', { skip_history: true });
    assert.deepEqual(await stream.messages(expected.length + 1), [...expected, 'live']);
  }
});

test('protocol: the id wins over a position in the URL', async (t) => {
  const server = await start(t);
  await server.publishAll('a', [1, 2]);
  const query = FORMS.protocol.query(['a'], { recover: true });
  const first = await open(server, query);
  assert.equal(first.connect.subs.a.publications.length, 2);
  await server.publish('a', 3);

  const second = await open(server, query, first.lastId);
  const { recovered, publications } = second.connect.subs.a;
  assert.deepEqual([recovered, publications], [true, undefined]);
  assert.equal((await second.messages(1))[0].pub.data, 3);
});

test('protocol: what is no longer kept is a failed recovery and a gap', async (t) => {
  const server = await start(t);
  const query = FORMS.protocol.query(['short:a']);
  const { lastId } = await open(server, query);
  await server.publishAll('short:a', range(1, 4));

  const stream = await open(server, query, lastId);

  const { was_recovering, recovered, offset } = stream.connect.subs['short:a'];
  assert.deepEqual([was_recovering, recovered, offset], [true, undefined, 4]);
  const idBeforeGap = stream.lastId;
  assert.equal((await nextGap(stream)).channel, 'short:a');

  // Only a client that has had the gap is not told again.
  await nextGap(await open(server, query, idBeforeGap));
  assert.ok((await open(server, query, stream.lastId)).connect.subs['short:a'].recovered);
});

test('protocol: a payload that is not JSON closes the stream once, and the reconnect goes on after it', async (t) => {
  const server = await start(t);
  const query = FORMS.protocol.query(['a']);
  const first = await open(server, query);
  await server.result('publish', { channel: 'a', b64data: 'AAAA' });
  await server.publish('a', 'next');

  await first.next('gap');
  assert.equal((await first.messages(1))[0].disconnect.code, 3506);

  assert.equal((await (await open(server, query, first.lastId)).messages(1))[0].pub.data, 'next');
});

test('protocol: channels without recovery have no ids, and an id grants neither them nor their history', async (t) => {
  const server = await start(t);
  const { query } = FORMS.protocol;
  const granted = { cf_connect: JSON.stringify({ token: token({ subs: {
    'kept:a': { override: { force_recovery: { value: true } } }, 'closed:a': {},
  } }) }) };
  const { lastId } = await open(server, granted);
  const unrecoverable = await open(server, query(['kept:a']));
  await server.result('broadcast', { channels: ['kept:a', 'closed:a'], data: 'secret' });
  await unrecoverable.messages(1);
  assert.equal(unrecoverable.lastId, undefined);

  const stream = await open(server, query(['kept:a', 'closed:a']), lastId);
  await server.publish('kept:a', 'live');

  assert.equal((await stream.messages(1))[0].unsubscribe.reason, 'permission denied');
  assert.match((await nextGap(stream)).reason, /not recoverable/);
  assert.equal((await stream.messages(1))[0].pub.data, 'live');
});

test('protocol: the id follows the subscriptions of the server API, and does not grow with them', async (t) => {
  const server = await start(t);
  const first = await open(server, FORMS.protocol.query(['a']));
  for (const channel of range(1, 10).map((n) => `c${n}`)) {
    await server.result('subscribe', { user: 'ann', channel });
    await server.result('unsubscribe', { user: 'ann', channel });
  }
  await server.result('subscribe', { user: 'ann', channel: 'b' });
  await first.messages(21);
  assert.equal(first.lastId.split('~').length, 2);
  await server.publish('b', 'missed');

  const second = await open(server, FORMS.protocol.query(['a', 'b']), first.lastId);
  assert.equal((await second.messages(1))[0].pub.data, 'missed');
});

test('a node that is full lets a reconnect try again, and refuses a first request', async (t) => {
  const server = await start(t, { client: { connection_limit: 1 } });
  const query = FORMS.plain.query(['a']);
  const { lastId } = await open(server, query);

  assert.equal((await EventStream.open(server, query)).status, 503);
  const again = await EventStream.open(server, query, { lastId });
  assert.deepEqual([again.status, await again.ended(), again.events], [200, true, []]);
  assert.match(again.response.headers['content-type'], /^text\/event-stream/);
});
