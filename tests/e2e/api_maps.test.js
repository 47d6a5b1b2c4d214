// The server API's methods for maps.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  ENGINES, SECRET, checkCases, range, scrape, startBackend, startServer, takesAtLeast, until,
} from '../support/js/index.js';

const namespace = (name, map, more) =>
  ({ name, subscription_type: 'map', allow_subscribe_for_client: true, map, ...more });

/** A server with a namespace for each mode, and `test:`, a persistent one with `map` and `more`. */
async function start(t, map, more, config) {
  const namespaces = [
    namespace('ephemeral', { mode: 'ephemeral', key_ttl: '1h' }),
    namespace('recoverable', { mode: 'recoverable', key_ttl: '1h' }),
    namespace('test', { mode: 'persistent', ...map }, more),
  ];
  const server = await startServer(t, { prometheus: { enabled: true }, ...config, channel: { namespaces, ...config?.channel } });
  return { server, map: mapOn(server, 'test:a') };
}

function mapOn(server, channel) {
  const call = (method, params) => server.result(method, { channel, ...params });
  return {
    call,
    error: async (method, params) => (await server.api(method, { channel, ...params })).error,
    put: (key, data, params) => call('map_publish', { key, data, ...params }),
    remove: (key, params) => call('map_remove', { key, ...params }),
    state: (params) => call('map_read_state', { limit: -1, ...params }),
    changes: (params) => call('map_read_stream', { limit: -1, ...params }),
    /** Writes the entries in order unless `parallel`, and removes those without `data`. */
    async apply(entries, { parallel } = {}) {
      const commands = entries.map((entry) => ({ ['data' in entry ? 'map_publish' : 'map_remove']: { channel, ...entry } }));
      const { replies } = await server.api('batch', { commands, parallel });
      assert.deepEqual(replies.map(Object.keys), commands.map(Object.keys));
    },
    async subscriber() {
      const client = await server.connect();
      await client.subscribe(channel, { type: 1, phase: 2 });
      return client;
    },
  };
}

const valuesOf = ({ entries = [] }) => Object.fromEntries(entries.map(({ key, data }) => [key, data]));
const offsetsOf = ({ entries = [] }) => entries.map(({ offset }) => offset);
const untimed = ({ entries = [] }) => entries.map(({ time, ...entry }) => (assert.ok(time > 0), entry));
const keyOf = (n) => String(n).padStart(5, '0');
const numbered = (count, data) => range(1, count).map((n) => ({ key: keyOf(n), data: data ?? n }));
const suppressed = (position, reason) => ({ ...position, suppressed: true, suppress_reason: reason });

test('each write and removal is one change, in the state, in the stream and at a subscriber', async (t) => {
  const { map } = await start(t);
  const client = await map.subscriber();
  const { epoch, ...rest } = await map.state();
  assert.deepEqual(rest, {});
  assert.deepEqual(await map.call('map_stats'), {});
  const before = Date.now();

  assert.deepEqual(await map.put('b', { n: 1 }, { tags: { team: 'red' } }), { offset: 1, epoch });
  assert.deepEqual(await map.put('a', 2, { tags: { team: 'blue' } }), { offset: 2, epoch });
  await map.put('a', 2);
  await map.put('a', 2);
  assert.deepEqual(await map.remove('b'), { offset: 5, epoch });
  await map.put('no data');

  const changes = [
    { key: 'b', data: { n: 1 }, tags: { team: 'red' }, offset: 1 },
    { key: 'a', data: 2, tags: { team: 'blue' }, offset: 2 },
    { key: 'a', data: 2, offset: 3 },
    { key: 'a', data: 2, offset: 4 },
    { key: 'b', removed: true, tags: { team: 'red' }, offset: 5 },
    { key: 'no data', offset: 6 },
  ];
  const state = await map.state();
  assert.deepEqual({ ...state, entries: untimed(state) }, { entries: [changes[3], changes[5]], offset: 6, epoch });
  assert.ok(state.entries.every(({ time }) => time >= before - 1000 && time <= Date.now() + 1000));
  assert.deepEqual(untimed(await map.changes()), changes);
  assert.deepEqual(await map.call('map_stats'), { num_keys: 2 });
  assert.deepEqual((await client.nextPushes(6)).map(({ pub }) => pub), [{ ...changes[0], epoch }, ...changes.slice(1)]);
});

test('an ephemeral map has entries, but no offsets, changes or versions', async (t) => {
  const map = mapOn((await start(t)).server, 'ephemeral:a');

  assert.equal((await map.put('a', 1)).offset, undefined);

  assert.deepEqual(untimed(await map.state()), [{ key: 'a', data: 1 }]);
  for (const params of [{}, { since_offset: 1 }, { reverse: true }]) assert.deepEqual(offsetsOf(await map.changes(params)), []);
  assert.equal((await map.put('a', 2, { key_mode: 'if_new' })).suppress_reason, 'key_exists');
  assert.deepEqual(await map.error('map_publish', { key: 'a', data: 2, version: 1 }), {
    code: 100, message: 'internal server error: an ephemeral map has no versions',
  });
});

test('b64data wins over data, and the fields without effect are accepted', async (t) => {
  const { map } = await start(t);

  await map.put('json', 1, { b64data: btoa('[2]'), score: 5, stream_data: 3, b64stream_data: '!' });
  await map.put('bytes', 1, { b64data: btoa('\xff') });

  assert.deepEqual(untimed(await map.state({ asc: true })), [
    { key: 'bytes', b64data: btoa('\xff'), offset: 2 }, { key: 'json', data: [2], offset: 1 },
  ]);
});

test('a suppressed write succeeds, names its reason, and stores and sends nothing', async (t) => {
  const { map, server } = await start(t);
  const first = await map.put('a', 1, { idempotency_key: 'once', version: 5 });
  const top = await map.put('b', 1, { key_mode: 'if_new' });
  const client = await map.subscriber();

  const failsAll = { idempotency_key: 'once', version: 5, key_mode: 'if_new' };
  await checkCases({
    'a repeat, before all else': ['map_publish', { key: 'a', ...failsAll }, suppressed(first, 'idempotency')],
    'a repeat with another key': ['map_publish', { key: 'c', idempotency_key: 'once' }, suppressed(first, 'idempotency')],
    'a removal that repeats a write': ['map_remove', { key: 'a', idempotency_key: 'once' }, suppressed(first, 'idempotency')],
    'a version, before the mode': ['map_publish', { key: 'a', ...failsAll, idempotency_key: 'new' }, suppressed(top, 'version')],
    if_new: ['map_publish', { key: 'a', key_mode: 'if_new' }, suppressed(top, 'key_exists')],
    if_exists: ['map_publish', { key: 'c', key_mode: 'if_exists' }, suppressed(top, 'key_not_found')],
    'a removal of nothing': ['map_remove', { key: 'c' }, suppressed(top, 'key_not_found')],
  }, (method, params) => map.call(method, { data: 2, ...params }));

  assert.deepEqual(valuesOf(await map.state()), { a: 1, b: 1 });
  await client.assertQuiet();
  assert.equal((await map.put('a', 3, { idempotency_key: 'new', key_mode: 'if_exists' })).offset, 3);
  assert.equal((await mapOn(server, 'test:b').put('a', 1, { idempotency_key: 'once' })).suppressed, undefined);
  const removal = await map.remove('b', { idempotency_key: 'gone' });
  assert.deepEqual(await map.put('b', 1, { idempotency_key: 'gone' }), suppressed(removal, 'idempotency'));
});

test('a version belongs to its key and its version_epoch, until the key is removed', async (t) => {
  const { map } = await start(t);
  const isWritten = async (key, params) => !(await map.put(key, 1, params)).suppressed;

  await checkCases({
    'the first': ['a', { version: 5, version_epoch: 'x' }, true],
    'another key': ['b', { version: 1, version_epoch: 'x' }, true],
    'the same': ['a', { version: 5, version_epoch: 'x' }, false],
    'lower, without an epoch': ['a', { version: 4 }, false],
    none: ['a', {}, true],
    'lower, after none': ['a', { version: 4, version_epoch: 'x' }, false],
    higher: ['a', { version: 6, version_epoch: 'x' }, true],
    'lower, in another epoch': ['a', { version: 2, version_epoch: 'y' }, true],
  }, isWritten);

  assert.ok((await map.state()).entries.every((entry) => !('version' in entry)));
  await map.remove('a');
  assert.ok(await isWritten('a', { version: 1, version_epoch: 'y' }));
});

test('a key expires as a removal, key_ttl after its last accepted write', async (t) => {
  const { map } = await start(t, { mode: 'recoverable', key_ttl: '600ms' });
  const client = await map.subscriber();

  await map.put('a', 1, { version: 9 });
  await takesAtLeast(600, async () => {
    await map.put('a', 2, { version: 10, tags: { kind: 'x' } });
    // Suppressed writes would keep the key for ever if they restarted its time.
    await until(async () => (await map.put('a', 3, { version: 1, key_mode: 'if_exists' })).suppress_reason !== 'version');
  });

  const { offset, entries } = await map.changes({ reverse: true, limit: 1 });
  const removal = { key: 'a', removed: true, tags: { kind: 'x' }, offset };
  assert.deepEqual(untimed({ entries }), [removal]);
  assert.deepEqual((await client.nextPushes(offset)).at(-1).pub, removal);
  assert.equal((await map.put('a', 4, { version: 1 })).suppressed, undefined);
});

test('the state and the position outlive the changes', async (t) => {
  const { map } = await start(t, { stream_ttl: '200ms' });
  await map.put('a', 1);
  const top = await map.put('b', 2);

  await until(async () => !(await map.changes()).entries);

  assert.deepEqual(await map.changes({ since_offset: 2, since_epoch: top.epoch }), top);
  assert.equal((await map.error('map_read_stream', { since_offset: 1, limit: 1 })).code, 112);
  assert.deepEqual(valuesOf(await map.state()), { a: 1, b: 2 });
  assert.deepEqual(await map.put('c', 3), { ...top, offset: 3 });
});

test('a map is forgotten when nothing has used it for meta_ttl', async (t) => {
  const { server } = await start(t, { mode: 'recoverable', key_ttl: '100ms', stream_ttl: '100ms', meta_ttl: '100ms' });
  // A read restarts the time, so each map is read only once.
  const maps = range(1, 1200).map((n) => `test:${n}`);
  const { replies } = await server.api('batch', { commands: maps.map((channel) => ({ map_publish: { channel, key: 'a' } })) });

  await until(async () => {
    const { epoch, offset } = await mapOn(server, maps.pop()).state();
    return epoch !== replies.pop().map_publish.epoch && offset === undefined;
  });
});

test('map_clear forgets everything, and tells subscribers to load again', async (t) => {
  const { server } = await start(t);
  for (const channel of ['ephemeral:a', 'recoverable:a', 'test:a']) {
    const map = mapOn(server, channel);
    const old = await map.put('a', 1, { idempotency_key: 'once' });
    const client = await map.subscriber();

    assert.deepEqual(await map.call('map_clear'), {});

    assert.equal((await client.nextPush()).unsubscribe.code, 2500, channel);
    for (const read of [map.state, map.changes]) assert.deepEqual(offsetsOf(await read()), []);
    const fresh = await map.put('b', 2, { idempotency_key: 'once' });
    assert.deepEqual(valuesOf(await map.state()), { b: 2 });
    if (old.offset) assert.ok(fresh.offset === 1 && fresh.epoch !== old.epoch);
  }
});

test('map_read_state reads the position, a key, pages or everything', async (t) => {
  const { map } = await start(t);
  const entries = numbered(1200);
  await map.apply(entries);
  const position = await map.call('map_read_state');
  assert.deepEqual(position, { offset: 1200, epoch: position.epoch });

  assert.deepEqual(offsetsOf(await map.state()), range(1, 1200));
  for (const limit of [0, 1, -1]) {
    const one = await map.state({ key: keyOf(7), limit });
    assert.deepEqual([valuesOf(one), one.cursor], [{ [keyOf(7)]: 7 }, undefined]);
  }
  assert.deepEqual(await map.state({ key: 'absent' }), position);

  const first = await map.state({ limit: 3 });
  const second = await map.state({ limit: 1100, cursor: first.cursor, revision_offset: 1, revision_epoch: position.epoch });
  const last = await map.state({ limit: 97, cursor: second.cursor });
  assert.deepEqual([first, second, last].map(offsetsOf), [range(1, 3), range(4, 1103), range(1104, 1200)]);
  assert.equal(last.cursor, undefined);
  assert.deepEqual(await map.state({ cursor: second.cursor }), last);
  for (const revision of [{ revision_epoch: 'other' }, { revision_offset: 1 }]) {
    assert.equal((await map.error('map_read_state', revision)).code, 112);
  }
});

test('map_read_stream reads like history, and refuses a position that it cannot continue', async (t) => {
  const { map, server } = await start(t, { stream_size: 1100 });
  await map.apply(numbered(1200));
  const { epoch } = await map.state({ limit: 0 });
  const read = async (params) => {
    const { result, error } = await server.api('map_read_stream', { channel: 'test:a', limit: -1, ...params });
    if (result) assert.deepEqual([result.offset, result.epoch], [1200, epoch]);
    return error?.code ?? offsetsOf(result);
  };

  await checkCases({
    'the position': [{ limit: 0 }, []],
    everything: [{}, range(101, 1200)],
    'the oldest': [{ limit: 600 }, range(101, 700)],
    'everything in reverse': [{ reverse: true }, range(101, 1200).reverse()],
    'the newest': [{ reverse: true, limit: 2 }, [1200, 1199]],
    'after an offset': [{ since_offset: 1198, since_epoch: epoch }, [1199, 1200]],
    'before an offset': [{ since_offset: 103, reverse: true }, [102, 101]],
    'before what is kept': [{ since_offset: 50, reverse: true }, []],
    'after the top': [{ since_offset: 1200 }, []],
    'from the start, which is gone': [{ since_epoch: epoch, limit: 1 }, [101]],
    'just in time': [{ since_offset: 100, limit: 1 }, [101]],
    'too late': [{ since_offset: 99, limit: 1 }, 112],
    'another epoch': [{ since_offset: 1200, since_epoch: 'other' }, 112],
    'a map that this read creates': [{ channel: 'test:new', since_epoch: epoch }, 112],
    'before offset 0': [{ since_epoch: epoch, reverse: true }, []],
  }, read);
});

/** Reads the whole state, and sends `commands` right behind that call. */
async function readDuring(server, commands) {
  const reading = mapOn(server, 'test:a').state();
  const { replies } = await server.api('batch', { commands });
  assert.deepEqual(replies.map(Object.keys), commands.map(Object.keys));
  return reading;
}

// A read of so many keys takes several turns of its loop.
const MANY = 3000;
/** From the last key to the first, so that changes meet a read that goes the other way. */
const spreadKeys = (count) => range(0, count - 1).map((n) => keyOf(MANY - Math.floor((n * MANY) / count)));
const writing = (key) => ({ map_publish: { channel: 'test:a', key, data: 0 } });

const ONE_THREAD = { node: { threads: 1 } };

for (const [name, configure] of [...ENGINES, ['memory, 4 threads', () => ({ node: { threads: 4 } })]]) {
  test(`${name}: a read of everything is the state at its offset, while the map changes`, async (t) => {
    const config = { ...ONE_THREAD, ...(await configure(t)) };
    const { map, server } = await start(t, { stream_size: 1_000_000, stream_ttl: '1h' }, {}, config);
    await map.apply(numbered(MANY), { parallel: true });
    const removing = (key) => ({ map_remove: { channel: 'test:a', key } });

    const states = [];
    for (const round of range(1, 4)) {
      const change = (key, n) => [writing(key), removing(key), writing(`${key}+${round}`)][(n + round) % 3];
      states.push(await readDuring(server, spreadKeys(60).map(change)));
    }

    const changes = await map.changes();
    assert.deepEqual(offsetsOf(changes), range(1, changes.offset));
    for (const { entries, offset } of states) {
      const latest = new Map(changes.entries.slice(0, offset).map((change) => [change.key, change]));
      assert.deepEqual(entries, [...latest.keys()].sort().map((key) => latest.get(key)).filter(({ removed }) => !removed));
    }
  });
}

test('a read that outlasts the stream still has each key once, with every change up to its offset', async (t) => {
  const { map, server } = await start(t, { stream_size: 1 }, {}, ONE_THREAD);
  await map.apply(numbered(MANY));

  await until(async () => {
    const before = await map.state();
    const { entries, offset } = await readDuring(server, spreadKeys(60).map(writing));
    const after = await map.state();
    assert.equal(entries.length, MANY);
    for (const [n, entry] of entries.entries()) {
      const allowed = [after.entries[n], ...(after.entries[n].offset > offset ? [before.entries[n]] : [])];
      assert.ok(allowed.some((one) => one.key === entry.key && one.offset === entry.offset), entry.key);
    }
    return entries.some((entry) => entry.offset > offset);
  }, 'an entry that is newer than the read');
});

test('a read starts again if the map is cleared under it', async (t) => {
  const { map, server } = await start(t, {}, {}, ONE_THREAD);

  await until(async () => {
    await map.apply(numbered(MANY));
    const old = await map.state({ limit: 0 });
    const { entries = [], epoch } = await readDuring(server, [{ map_clear: { channel: 'test:a' } }]);
    assert.equal(entries.length, epoch === old.epoch ? MANY : 0);
    return epoch !== old.epoch;
  }, 'a clear during a read');
});

test('writes that together are larger than the mailboxes all arrive', async (t) => {
  const { map } = await start(t, {}, {}, { client: { queue_max_size: 16 << 20 } });
  const client = await map.subscriber();

  await map.apply(numbered(600, 'x'.repeat(8000)));

  assert.deepEqual((await client.nextPushes(600)).map(({ pub }) => pub.offset), range(1, 600));
});

test('a read of more than one reply may hold is refused, and works in pages', async (t) => {
  const { map } = await start(t, {}, {}, { channel: { max_publication_size: 1 << 20 } });
  for (const entry of numbered(34, 'x'.repeat(1_000_000))) await map.put(entry.key, entry.data);

  for (const method of ['map_read_state', 'map_read_stream']) {
    const { code, message } = await map.error(method, { limit: -1 });
    assert.equal(code, 106);
    assert.match(message, /^more entries than one reply may hold: the limit is \d+ bytes, so read them in pages/);
    assert.deepEqual(offsetsOf(await map.call(method, { limit: 2 })), [1, 2]);
  }
});

test('a full map refuses a write with 106 and its cause, and keeps its state', async (t) => {
  const { map } = await start(t, { max_keys: 2, max_bytes: 4096 });
  await map.apply(numbered(2));

  for (const [key, data, cause] of [['c', 3, /^limit exceeded: .*max_keys/], [keyOf(1), 'x'.repeat(4096), /^limit exceeded: .*max_bytes/]]) {
    const { code, message } = await map.error('map_publish', { key, data });
    assert.equal(code, 106);
    assert.match(message, cause);
  }

  assert.deepEqual(offsetsOf(await map.state()), [1, 2]);
  await map.apply([{ key: keyOf(1), data: 5 }, { key: keyOf(2) }, { key: 'c', data: 3 }]);
  assert.deepEqual(valuesOf(await map.state()), { [keyOf(1)]: 5, c: 3 });
});

const METHODS = ['map_publish', 'map_remove', 'map_read_state', 'map_read_stream', 'map_stats', 'map_clear'];

test('bad requests are refused, and change nothing', async (t) => {
  const { map } = await start(t, {}, { publication_data_format: 'json_object' }, { channel: { max_publication_size: 2000 } });
  const outcome = async (method, params) => {
    const error = await map.error(method, { key: 'a', data: {}, ...params });
    return error && `${error.code} ${error.message}`;
  };

  for (const method of METHODS) {
    await checkCases({
      'no channel': [method, { channel: '' }, '107 bad request'],
      'an unknown namespace': [method, { channel: 'unknown:a' }, '102 unknown channel'],
      'a stream': [method, { channel: 'news' }, "107 bad request: the channel is not a map; see its namespace's subscription_type"],
    }, outcome);
  }
  await checkCases({
    'a write without a key': ['map_publish', { key: '' }, '107 bad request: key is required'],
    'a removal without a key': ['map_remove', { key: '' }, '107 bad request: key is required'],
    'too long a key': ['map_publish', { key: 'é'.repeat(512) + 'x' }, '107 bad request: the key is longer than 1024 bytes'],
    'an unknown mode': ['map_publish', { key_mode: 'always' }, '107 bad request: key_mode is not if_new or if_exists'],
    'bad base64': ['map_publish', { b64data: '!' }, '107 bad request'],
    'too much data': ['map_publish', { data: { a: 'x'.repeat(2000) } }, '106 larger than channel.max_publication_size'],
  }, outcome);
  for (const data of [[1], undefined]) assert.match(await outcome('map_publish', { data }), /^107 bad request: the data is not/);

  assert.deepEqual(await map.call('map_stats'), {});
  assert.equal((await map.put('é'.repeat(512), {})).offset, 1);
});

test('the methods of streams refuse a map, and say what to use', async (t) => {
  const { map, server } = await start(t, {}, { history_size: 10, history_ttl: '1h' });
  const client = await map.subscriber();
  const notAStream = { code: 107, message: 'bad request: the channel is a map, so write to it with map_publish' };
  const noHistory = { code: 108, message: 'not available: a map has no history, so use map_read_stream or map_clear' };

  await checkCases({
    publish: ['publish', { data: 1 }, notAStream],
    history: ['history', {}, noHistory],
    history_remove: ['history_remove', {}, noHistory],
    subscribe: ['subscribe', { user: 'bob' }, {
      code: 107, message: 'bad request: only the client itself can subscribe to a map or a shared-poll channel',
    }],
  }, map.error);

  assert.deepEqual(await server.result('broadcast', { channels: ['test:a', 'news'], data: 1 }), {
    responses: [{ error: notAStream }, { result: {} }],
  });
  await client.assertQuiet();
});

test('the methods run in a batch and at the legacy route, and are counted', async (t) => {
  const { server } = await start(t);
  const params = { channel: 'test:a', key: 'a', data: 1, limit: -1 };
  const order = [0, 2, 4, 1, 3, 5];
  const summarize = (results) => results.map(({ offset, entries, num_keys }) => [offset, entries?.length, num_keys].join());
  const expected = ['1,,', '1,1,', ',,1', '2,,', '2,2,', ',,'];

  const { replies } = await server.api('batch', { commands: order.map((i) => ({ [METHODS[i]]: params })) });
  assert.deepEqual(summarize(replies.map((reply, i) => reply[METHODS[order[i]]])), expected);
  for (const nameOf of [(i) => METHODS[i], (i) => 33 + i]) {
    const { body } = await server.post('/api', order.map((i) => JSON.stringify({ method: nameOf(i), params })).join('\n'));
    assert.deepEqual(summarize(body.split('\n').map((line) => JSON.parse(line).result)), expected);
  }
  // Of several methods in one command, those of maps come last, and in this order.
  const commands = [{ map_stats: params, info: {} }, { map_clear: params, map_stats: params }];
  assert.deepEqual((await server.api('batch', { commands })).replies.flatMap(Object.keys), ['info', 'map_stats']);

  await server.api('map_remove', { channel: 'test:a' });
  const metrics = await scrape(server);
  const calls = metrics.by('method', 'centrifugo_api_command_duration_seconds_count');
  assert.deepEqual(METHODS.map((method) => calls[method]), [3, 4, 3, 3, 4, 3]);
  assert.equal(metrics.sum('centrifugo_api_command_errors_total', { method: 'map_remove', error: '107' }), 1);
});

test('a shared-poll channel refuses the methods of streams and those of maps', async (t) => {
  const server = await startServer(t, {
    shared_poll: { hmac_secret_key: SECRET },
    channel: {
      proxy: { shared_poll_refresh: { endpoint: (await startBackend(t)).url } },
      namespaces: [{ name: 'poll', subscription_type: 'shared_poll' }],
    },
  });
  const params = { channel: 'poll:a', channels: ['poll:a'], key: 'a', data: 1 };
  const refusal = { code: 107, message: 'bad request: the channel is a shared poll, so use shared_poll_publish' };

  assert.deepEqual(await server.api('publish', params), { error: refusal });
  assert.deepEqual(await server.result('broadcast', params), { responses: [{ error: refusal }] });
  for (const [code, methods] of [[107, ['subscribe', ...METHODS]], [108, ['history', 'history_remove']]]) {
    for (const method of methods) assert.equal((await server.api(method, params)).error.code, code, method);
  }
});
