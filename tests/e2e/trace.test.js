// Traces, through the server API, the admin routes and gyre trace.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  ADMIN, API_KEY, Admin, BROKERS, EMULATED, ENGINES, GYRE, ONE_WAY, OneWayClient, PATIENT, Process,
  RECOVERY, connectOutcome, defer, onRedis, openChannels, range, readLines, reload, runGyre,
  signToken, startNode, startNodes, tagIs, unixTime, untilMetrics,
} from '../support/js/index.js';
import {
  LEAST_RIGHTS, TOPOLOGIES, assertNothingDenied, startRedis,
} from '../support/js/redis/index.js';

const METRICS = { prometheus: { enabled: true } };
const CHANNELS = openChannels({}, {
  kept: { ...RECOVERY, history_size: 2, allow_tags_filter: true },
  wild: { allow_wildcards: true },
  typed: { publication_data_format: 'json_object' },
  shut: { allow_subscribe_for_client: false },
});

const ofKind = (lines, kind) => lines.filter((line) => line.kind === kind);
const untilTraces = (node, count) =>
  untilMetrics(node, (metrics) => metrics.sum('gyre_traces'), count);

/** Adds `next(kind)`, which waits for the first line of that kind that it has not returned yet. */
function withNext(trace) {
  const seen = new Set();
  trace.next = async (kind) => {
    const line = await trace.until(() => ofKind(trace.lines, kind).find((one) => !seen.has(one)));
    seen.add(line);
    return line;
  };
  return trace;
}

/** A trace by the server API, once so many nodes record it. */
async function startTrace(node, target, nodeCount = 1) {
  const options = { headers: { 'X-API-Key': API_KEY }, agent: false };
  const request = node.own(node.startRequest('POST', '/api/trace', options));
  const trace = withNext(await readLines(request.end(JSON.stringify(target))));
  for (let i = 0; i < nodeCount; i++) await trace.next('start');
  return trace;
}

const command = (node, args) => ['trace', '-p', String(node.port), '--timeout', '1m', ...args];
const runTrace = (node, ...args) => runGyre(command(node, args), { cwd: node.directory });

/** A gyre trace that has started. */
async function startCommand(t, node, ...args) {
  const gyre = new Process([GYRE, ...command(node, args)], { cwd: node.directory });
  defer(t, () => gyre.signal('SIGKILL'));
  gyre.printed = (pattern) => gyre.until(() => pattern.test(gyre.stdout), String(pattern));
  await gyre.printed(/start/);
  return gyre;
}

function assertHas(line, fields) {
  for (const [key, value] of Object.entries(fields)) {
    if (value instanceof RegExp) assert.match(line[key], value);
    else assert.equal(line[key], value, `${key} in ${JSON.stringify(line)}`);
  }
}

const twoNodes = (t, config) =>
  startNodes(t, { ...config, node: { name: 'a' } }, { ...config, node: { name: 'b', threads: 4 } });

for (const [name, startEngine] of ENGINES) {
  test(`a user's trace tells the whole story, on ${name}`, async (t) => {
    const node = await startNode(t, { ...(await startEngine(t)), channel: CHANNELS });
    const trace = await startTrace(node, { user: 'ann' });
    await node.connect({ user: 'bob', channels: ['kept:a'] });

    await connectOutcome(node, { sub: 'ann', exp: unixTime(-60) });
    assertHas(await trace.next('refusal'), { method: 'connect', code: 109, reason: /"exp" passed/ });
    await trace.next('close');

    const ann = await node.connect();
    const { client } = ann.connection;
    assertHas(await trace.next('connect'), { client, reason: 'websocket, json' });
    await ann.refusal('subscribe', { channel: 'shut:a' });
    assertHas(await trace.next('refusal'), {
      method: 'subscribe', channel: 'shut:a', code: 103, reason: /allow_subscribe_for_client/,
    });

    const { epoch } = await node.publish('kept:a', 1);
    await node.publishAll('kept:a', [2, 3]);
    await ann.subscribe('kept:a', { recover: true, epoch, offset: 0, tf: tagIs('to', 'ann') });
    assertHas(await trace.next('recovery'), { channel: 'kept:a', reason: /^failed: / });
    assertHas(await trace.next('subscribe'), { client, channel: 'kept:a' });

    await node.publish('kept:a', 'not hers', { tags: { to: 'bob' } });
    await node.publish('kept:a', 'hers', { tags: { to: 'ann' } });
    assertHas(await trace.next('skip'), { offset: 4, data: '"not hers"', reason: /filter/ });
    assertHas(await trace.next('delivery'), { client, offset: 5, data: '"hers"', size: 6 });

    await node.result('disconnect', { user: 'ann', disconnect: { code: 4500, reason: 'bye' } });
    assertHas(await trace.next('close'), { client, code: 4500 });
    assert.ok(trace.lines.every(({ user = 'ann' }) => user === 'ann'));
  });

  test(`a trace says why the engine discarded a publication, on ${name}`, async (t) => {
    const node = await startNode(t, { ...(await startEngine(t)), channel: CHANNELS });
    const trace = await startTrace(node, { user: 'ann', channel: '*' });
    for (const channel of ['kept:a', 'news']) {
      for (const data of [1, 2]) await node.publish(channel, data, { idempotency_key: 'k' });
      assertHas(await trace.next('discard'), { channel, data: '2', reason: /idempotency_key/ });
    }
    for (const version of [5, 4]) await node.publish('kept:a', version, { version });
    assertHas(await trace.next('discard'), { channel: 'kept:a', data: '4', reason: /version/ });
  });
}

test("a trace has the engine's error for a publish that failed", async (t) => {
  const redis = await startRedis(t);
  const channel = openChannels({ allow_publish_for_client: true });
  const node = await startNode(t, { engine: redis.engine(PATIENT), channel });
  const bob = await node.connect({ user: 'bob' });
  const trace = await startTrace(node, { user: 'ann', channel: 'news' });
  await redis.server.call('ACL', 'SETUSER', 'default', '-publish');
  const failure = { method: 'publish', channel: 'news', code: 100, reason: /NOPERM/ };
  await node.api('publish', { channel: 'news', data: 1 });
  assertHas(await trace.next('refusal'), failure);
  await bob.refusal('publish', { channel: 'news', data: 1 });
  assertHas(await trace.next('refusal'), { ...failure, user: 'bob' });
});

test('a trace has the rule by which the API refused a publish or a broadcast', async (t) => {
  const node = await startNode(t, { channel: { ...CHANNELS, max_publication_size: 4096 } });
  const trace = await startTrace(node, { user: 'ann', channel: '*' });
  for (const [channel, content, code, reason] of [
    ['nowhere:a', { data: 1 }, 102, /namespace/],
    ['news', { data: 'x'.repeat(5000) }, 106, /max_publication_size/],
    ['news', { b64data: '!' }, 107, /base64/],
    ['typed:a', { data: 1 }, 107, /object/],
  ]) {
    await node.api('publish', { channel, ...content });
    await node.api('broadcast', { channels: [channel, `${channel}2`], ...content });
    for (const name of [channel, channel, `${channel}2`]) {
      assertHas(await trace.next('refusal'), { method: 'publish', channel: name, code, reason });
    }
  }
  assert.deepEqual(ofKind(trace.lines, 'publish'), []);
});

test("a user's trace in a channel shows the drops of a full medium", async (t) => {
  const channel = openChannels({ medium_queue: true, medium_queue_max_size: 500 });
  // With one thread, the medium cannot drain during a time slice of a batch.
  const node = await startNode(t, { node: { threads: 1 }, channel });
  await node.connect({ channels: ['news'] });
  const trace = await startTrace(node, { user: 'ann', channel: 'news' });
  await node.publishAll('news', Array(100).fill('x'.repeat(1000)));
  assertHas(await trace.next('skip'), { client: undefined, reason: /medium is full/ });
});

test("a channel's trace says why a subscriber closed", async (t) => {
  const node = await startNode(t);
  await node.connect({ channels: ['news'] });
  const trace = await startTrace(node, { channel: 'news' });
  await node.result('disconnect', { user: 'ann', disconnect: { code: 4500, reason: 'bye' } });
  assertHas(await trace.next('unsubscribe'), { code: 4500, reason: /has closed: ./ });
});

test('a recovery counts what it has left out', async (t) => {
  const channel = openChannels({ ...RECOVERY, allow_tags_filter: true });
  const node = await startNode(t, { channel });
  const ann = await node.connect();
  const trace = await startTrace(node, { user: 'ann' });
  const { epoch } = await node.publish('news', 1, { tags: { to: 'ann' } });
  for (const to of ['bob', 'cy']) await node.publish('news', 2, { tags: { to } });
  await node.publish('news', 3, { tags: { to: 'ann' }, exclude_client: ann.connection.client });
  await ann.subscribe('news', { recover: true, epoch, offset: 0, tf: tagIs('to', 'ann') });
  assertHas(await trace.next('recovery'), {
    reason: /^recovered 1 since offset 0; .*filter left out 2; .*exclude_client left out 1$/,
  });
});

test('a name that ends in * covers the traced channel only if it is a pattern', async (t) => {
  const node = await startNode(t, { channel: CHANNELS });
  const claims = { channels: ['kept:*', 'wild:*'] };
  await node.connect({ claims });
  const plain = await startTrace(node, { channel: 'kept:z' });
  const wild = await startTrace(node, { channel: 'wild:z' });
  assertHas(await wild.next('subscribed'), { channel: 'wild:*', pattern: undefined });
  await (await node.connect()).refusal('subscribe', { channel: 'wild:*' });
  assertHas(await wild.next('refusal'), { channel: 'wild:*', pattern: undefined });
  await node.connect({ claims });
  assertHas(await wild.next('subscribe'), { channel: 'wild:*', pattern: undefined });

  await node.publish('kept:z', 1);
  await plain.next('publish');
  assert.deepEqual(plain.lines.filter(({ channel }) => channel === 'kept:*'), []);
});

async function assertTracesBoth(a, b) {
  const early = await b.connect({ channels: ['news', 'sport'] });
  const trace = await startTrace(a, { channel: 'news' }, 2);
  assertHas(await trace.next('subscribed'), { node: 'b', client: early.connection.client });
  await a.publish('news', 1);
  assertHas(await trace.next('publish'), { node: 'a', data: '1' });
  assertHas(await trace.next('delivery'), { node: 'b', user: 'ann', data: '1' });
  early.destroy();
  assertHas(await trace.next('unsubscribe'), { node: 'b', user: 'ann' });
  assert.ok(trace.lines.every(({ channel = 'news' }) => channel === 'news'));
  return trace;
}

for (const [name, startBroker] of BROKERS) {
  test(`4 threads: a trace covers two nodes on ${name}, and ends with its reader`, async (t) => {
    const [a, b] = await twoNodes(t, { ...(await startBroker(t)), ...METRICS });
    const trace = await assertTracesBoth(a, b);
    await untilTraces(b, 1);
    trace.close();
    for (const node of [a, b]) await untilTraces(node, 0);
  });
}

for (const [name, startTopology] of TOPOLOGIES.slice(1)) {
  test(`a trace covers two nodes on ${name}, with the documented rights`, async (t) => {
    const redis = await startTopology(t, LEAST_RIGHTS);
    await assertTracesBoth(...(await twoNodes(t, { engine: redis.engine(PATIENT) })));
    await assertNothingDenied(redis);
  });
}

test('a trace takes in a node that joins, and reports one that leaves', async (t) => {
  const config = await onRedis(t);
  const trace = await startTrace(await startNode(t, config), { user: 'ann' });
  const late = await startNode(t, { ...config, node: { name: 'late' } });
  assertHas(await trace.next('start'), { node: 'late' });
  await late.connect();
  assertHas(await trace.next('connect'), { node: 'late' });
  await late.stop();
  assertHas(await trace.next('gap'), { node: 'late' });
});

test('a trace shows the connections that were there, on every transport', async (t) => {
  const node = await startNode(t);
  const claims = { channels: ['news'] };
  for (const [transport, format] of [['websocket', 'protobuf'], ...EMULATED]) {
    await node.connect({ transport, format, claims });
  }
  for (const transport of ONE_WAY) await OneWayClient.connect(node, transport, { claims });

  const trace = await startTrace(node, { user: 'ann' });
  await node.publish('news', 1);
  const count = 1 + EMULATED.length + ONE_WAY.length;
  await trace.until(() => ofKind(trace.lines, 'delivery').length === count);
  assert.equal(new Set(ofKind(trace.lines, 'connected').map(({ reason }) => reason)).size, count);
  assert.equal(ofKind(trace.lines, 'subscribed').length, count);
});

test('every event of a flood is shown or counted, and a refusal is not crowded out', async (t) => {
  const node = await startNode(t, { channel: CHANNELS });
  const [ann] = await Promise.all(range(1, 10).map(() => node.connect({ channels: ['news'] })));
  const trace = await startTrace(node, { user: 'ann' });
  await node.publishAll('news', range(1, 200));
  await ann.refusal('subscribe', { channel: 'shut:a' });
  await trace.next('refusal');
  const dropped = () => ofKind(trace.lines, 'dropped').reduce((sum, { count }) => sum + count, 0);
  await trace.until(() => ofKind(trace.lines, 'delivery').length + dropped() === 2000);
  assertHas(await trace.next('dropped'), { event: 'delivery' });
});

test('a trace needs the key and a target, and only eight may be open', async (t) => {
  const node = await startNode(t, { admin: ADMIN });
  const errorOf = async (body) => {
    const response = await node.post('/api/trace', body);
    return `${response.status} ${JSON.parse(response.body).error.message}`;
  };
  assert.equal((await node.request('POST', '/api/trace', { body: '{"user":"a"}' })).status, 401);
  assert.equal((await node.request('GET', '/admin/ui/trace?user=a')).status, 401);
  assert.match(await errorOf({}), /^400 .*user or channel is required/);
  assert.match(await errorOf({ user: 1 }), /^400 .*string/);
  assert.match(await errorOf({ user: 'a'.repeat(1025) }), /^400 .*1,024 bytes/);
  assert.match(await errorOf({ channel: 'nowhere:a' }), /^404 unknown channel/);

  const byAdmin = withNext(await (await Admin.signIn(node)).stream('trace', { user: 'ann' }));
  await byAdmin.next('start');
  for (let i = 0; i < 7; i++) await startTrace(node, { user: 'ann' });
  assert.match(await errorOf({ user: 'ann' }), /^429 .*too many traces/);
  await node.logged(/trace opened/);
});

test('a trace is only where the API is, and ends when the key changes', async (t) => {
  const disabled = await startNode(t, { http_api: { disabled: true } });
  assert.match((await runTrace(disabled, '-u', 'ann')).stderr, /404.*http_api.disabled/);

  const node = await startNode(t, { http_server: { internal_port: 0 } });
  assert.equal((await node.post('/api/trace', { user: 'ann' })).status, 404);
  const trace = await startTrace(await node.internal(), { user: 'ann' });
  await reload(node, (config) => (config.http_api.key = 'another-key'.repeat(4)));
  assertHas(await trace.next('end'), { reason: /credentials/ });
  await trace.until(() => trace.ended);
});

test('gyre trace prints inert lines with no token, and ends with its node', async (t) => {
  const [a, b] = await twoNodes(t, { ...(await onRedis(t)), ...METRICS });
  const user = 'a "n" n';
  const readable = await startCommand(t, a, '--user', user);
  const json = await startCommand(t, a, '--user', user, '--json');
  await readable.printed(/start +node=b/);
  await json.printed(/"node":"b"/);

  const token = signToken({ sub: user, channel: '$x' });
  const hostile = 'x\u001b[2J\u009b\u202e';
  const client = await b.connect({ user });
  await client.subscribe('$x', { token });
  await client.outcome('history', { channel: token });
  await client.outcome('history', { channel: `${hostile}\n` });
  await b.publish('$x', { token, hostile });
  await readable.printed(/^\d\d:\d\d:\d\d\.\d{3} delivery +node=b user="a \\"n\\" n" client=\w{8} channel=\$x {"token":"\[token\]"/m);
  await json.printed(/delivery.*\n/);
  for (const { stdout } of [readable, json]) {
    assert.doesNotMatch(stdout, /eyJ|[^\n -~…]/);
    assert.ok(!stdout.includes(token.split('.')[2]));
  }
  const lines = json.stdout.trimEnd().split('\n').map((line) => JSON.parse(line));
  assert.deepEqual(ofKind(lines, 'refusal').map(({ channel }) => channel), ['[token]', `${hostile}\n`]);

  await json.stop('SIGINT');
  await untilTraces(b, 1);
  await a.stop();
  assert.equal(await readable.exited(), 1);
  assert.match(readable.stderr, /the trace has ended: the node is shutting down/);
});

test('gyre trace says why it cannot start', async (t) => {
  const node = await startNode(t);
  for (const [args, status, message] of [
    [[], 2, /--user or --channel is required/],
    [['--user', ''], 2, /--user: is empty/],
    [['--channel', 'nowhere:a'], 1, /102.*no such namespace/],
    [['--user', 'ann', `--http_api.key=${'wrong'.repeat(8)}`], 1, /refused the API key/],
  ]) {
    const result = await runTrace(node, ...args);
    assert.match(result.stderr, message);
    assert.equal(result.status, status);
  }
});

test('the events of a map have the key, and say if it is removed or the write is suppressed', async (t) => {
  const channel = openChannels({}, { board: { subscription_type: 'map', map: { mode: 'persistent', max_keys: 1 } } });
  const node = await startNode(t, { channel });
  await (await node.connect()).subscribe('board:1', { type: 1, phase: 2 });
  const trace = await startTrace(node, { channel: 'board:1' });
  const gyre = await startCommand(t, node, '--channel', 'board:1');
  const entry = { channel: 'board:1', key: 'a key', data: 1, key_mode: 'if_new' };

  for (const key of ['a key', 'a key', 'another']) await node.api('map_publish', { ...entry, key });
  await node.result('map_remove', entry);

  assertHas(await trace.next('publish'), { key: 'a key', removed: undefined, data: '1' });
  assertHas(await trace.next('discard'), { key: 'a key', reason: /key_exists/ });
  assertHas(await trace.next('refusal'), { method: 'publish', key: 'another', code: 106, reason: /max_keys/ });
  assertHas(await trace.next('delivery'), { key: 'a key', removed: undefined, offset: 1 });
  assertHas(await trace.next('delivery'), { key: 'a key', removed: true, offset: 2, data: undefined });
  await gyre.printed(/delivery .* key="a key" removed offset=2\n/);
});
