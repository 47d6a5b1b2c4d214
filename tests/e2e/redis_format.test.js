// Version 1 of what Gyre keeps in Redis and sends through it, as docs/formats.md has it.
// Deployments hold such data: if one of these tests has to change, so does the version.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import {
  MapMirror, PATIENT, mapNamespace, openChannels, rebuild, revision, writeKey,
} from '../support/js/index.js';
import {
  insufficient, startNode, startRedis, startSentinel, startSharded,
} from '../support/js/redis/index.js';

const bytes = (...parts) => Buffer.concat(parts.map((part) => Buffer.from(part)));

/** A Protobuf field of fewer than 16,384 bytes. */
function field(number, ...parts) {
  const { length } = bytes(...parts);
  const size = length < 128 ? [length] : [128 | (length % 128), length >> 7];
  return bytes([(number << 3) | 2], size, ...parts);
}

const ANN = { user: 'ann', client: 'c1', conn_info: [1] };
const ANN_RECORD = bytes(field(1, 'ann'), field(2, 'c1'), field(3, '[1]'));
const AS_DELTA = [8 << 3, 1];
const entry = (data, ...more) => bytes(field(4, JSON.stringify(data)), ...more);

const originOf = async (server) => (await server.info('replication')).master_replid.slice(0, 16);

async function start(t) {
  const redis = await startRedis(t);
  return [redis.server, await startNode(t, redis.engine({ ...PATIENT, prefix: 'app' }))];
}

describe('format 1', { concurrency: true }, () => {
  test('a stream is read and continued', async (t) => {
    const [server, node] = await start(t);
    const channel = 'kept:{50%}';
    const key = (name) => `app.gyre1.{kept:%7B50%25%7D}.${name}`;
    const top = `era ${await originOf(server)}`;
    await server.callAll([
      ['SET', key('top'), `${top} 41 00000000000000000007v1`],
      ['RPUSH', key('history'), entry('a', field(5, ANN_RECORD))],
      ['RPUSH', key('history'), entry('b', field(7, field(1, 'tag'), field(2, 'value')))],
      ['SET', key('result.k'), 'era 40'],
    ]);

    assert.deepEqual(await node.result('history', { channel, limit: -1 }), {
      epoch: 'era',
      offset: 41,
      publications: [
        { data: 'a', info: ANN, offset: 40 },
        { data: 'b', tags: { tag: 'value' }, offset: 41 },
      ],
    });
    const offsetOf = async (params) => (await node.publish(channel, 'c', params)).offset;
    assert.equal(await offsetOf({ idempotency_key: 'k' }), 40);
    assert.equal(await offsetOf({ version: 7, version_epoch: 'v1' }), 41);
    assert.equal(await offsetOf({ version: 8, version_epoch: 'v1', idempotency_key: 'l' }), 42);

    assert.equal(await server.call('GET', key('top')), `${top} 42 00000000000000000008v1`);
    assert.equal(await server.call('GET', key('result.l')), 'era 42');
    assert.ok((await server.call('LINDEX', key('history'), 2)).startsWith(entry('c').toString()));
    const lifetimes = { top: 720 * 3600, history: 3600, 'result.l': 300 };
    for (const [name, seconds] of Object.entries(lifetimes)) {
      const left = await server.call('TTL', key(name));
      assert.ok(left <= seconds && left > seconds - 120, `${name} has ${left} s left`);
    }
  });

  test('under Sentinel, a stream also names the generation', async (t) => {
    const redis = await startSentinel(t);
    const { master } = await redis.roles();
    await master.callAll([
      ['SET', 'app.gyre1.generation', 3],
      ['SET', 'app.gyre1.{kept:a}.top', `era ${await originOf(master)}/3 41 `],
    ]);
    const node = await startNode(t, redis.engine({ ...PATIENT, prefix: 'app' }));

    assert.deepEqual(await node.publish('kept:a', 1), { epoch: 'era', offset: 42 });
  });

  test('a map is read, continued and expired, and its events are understood', async (t) => {
    const redis = await startRedis(t);
    const { server } = redis;
    const channel = 'map:a';
    const key = (name) => `app.gyre1.{${channel}}.${name}`;
    const stored = (offset, version, head, rest) => bytes(
      `${offset} 9 ${version.length} ${head.length} ${head.length + rest.length} `, version, head, rest);
    const tag = field(7, field(1, 'tag'), field(2, 'value'));
    const stream = `era ${await originOf(server)}`;
    await server.callAll([
      ['HSET', key('map'), '', `${stream} 41 2 18 99 0 3600000 100 60000 3600000 120000`],
      ['HSET', key('map'), 'kept', stored(40, '00000000000000000007v1', field(11, 'kept'), entry('a'))],
      ['HSET', key('map'), 'old', stored(41, '', bytes(tag, field(11, 'old')), entry('b'))],
      ['ZADD', key('map-order'), 0, 'kept', 0, 'old'],
      ['ZADD', key('map-expiry'), Date.now() + 3_600_000, 'kept', 1, 'old'],
      ['RPUSH', key('map-changes'), entry('b', field(11, 'old'))],
      ['SET', key('map-result.k'), '5 era 40'],
      ['SET', key('map-cleared'), 5],
      ['ZADD', 'app.gyre1.{maps}.schedule', 1, channel],
    ]);
    const node = await startNode(t, redis.engine({ ...PATIENT, prefix: 'app' }), {
      channel: { namespaces: [mapNamespace('map', 'recoverable'), mapNamespace('cursors', 'ephemeral')] },
    });

    const mirror = await MapMirror.load(await node.connect(), channel);
    await mirror.untilEquals({ kept: 'a' });
    const { entries } = await node.result('map_read_stream', { channel, limit: -1 });
    delete entries[1].time;
    assert.deepEqual(entries, [
      { key: 'old', data: 'b', offset: 41 },
      { key: 'old', removed: true, tags: { tag: 'value' }, offset: 42 },
    ]);
    const offsetOf = async (params) => (await writeKey(node, channel, 'kept', 'c', params)).offset;
    assert.equal(await offsetOf({ idempotency_key: 'k' }), 40);
    assert.equal(await offsetOf({ version: 7, version_epoch: 'v1' }), 42);
    assert.equal(await offsetOf({ version: 8, version_epoch: 'v1' }), 43);
    assert.match(await server.call('HGET', key('map'), ''), new RegExp(`^${stream} 43 1 7 `));

    const cursors = await MapMirror.load(await node.connect(), 'cursors:a');
    const [epoch] = (await server.call('HGET', 'app.gyre1.{cursors:a}.map', '')).split(' ');
    for (const offset of [1, 3]) {
      const event = bytes(`1E${epoch} ${offset} 1P`, entry(offset, field(11, 'k')));
      await server.call('PUBLISH', 'app.gyre1.db0.channel.cursors:a', event);
    }
    assert.equal(await cursors.ended(), 2500);
    assert.deepEqual(cursors.changes[0], { key: 'k', data: 1 });
  });

  test('presence is read, less what has lapsed', async (t) => {
    const [server, node] = await start(t);
    const key = (name) => `app.gyre1.{room:a}.${name}`;
    await server.callAll([
      ['HSET', key('presence'), 'c1', bytes('3:ann', ANN_RECORD)],
      ['HSET', key('presence'), 'c2', bytes('3:bob', field(1, 'bob'), field(2, 'c2'))],
      ['ZADD', key('presence-expiry'), Date.now() + 3_600_000, 'c1', Date.now() - 1000, 'c2'],
      ['HSET', key('presence-users'), 'ann', 1, 'bob', 1],
    ]);

    const room = { channel: 'room:a' };
    assert.deepEqual(await node.result('presence', room), { presence: { c1: ANN } });
    assert.deepEqual(await node.result('presence_stats', room), { num_clients: 1, num_users: 1 });
  });

  test('each kind of event is delivered', async (t) => {
    const [server, node] = await start(t);
    const send = (channel, ...parts) =>
      server.call('PUBLISH', `app.gyre1.db0.channel.${channel}`, bytes(...parts));
    const client = await node.connect({ channels: ['room:a'] });
    await client.nextPush();

    await send('room:a', '1J', ANN_RECORD);
    await send('room:a', '1P', entry('hello'));
    await send('room:a', '1L', ANN_RECORD);
    assert.deepEqual(await client.nextPushes(3), [
      { channel: 'room:a', join: { info: ANN } },
      { channel: 'room:a', pub: { data: 'hello' } },
      { channel: 'room:a', leave: { info: ANN } },
    ]);

    const { epoch } = await client.subscribe('stream:a', { delta: 'fossil' });
    const [first, second] = [1, 2].map((n) => entry(revision(n), AS_DELTA));
    await send('stream:a', `1S${epoch} 1 0 `, first);
    await send('stream:a', `1S${epoch} 2 ${first.length} `, first, second);
    const publications = (await client.nextPushes(2)).map(({ pub }) => pub);
    assert.deepEqual(publications.map(({ offset }) => offset), [1, 2]);
    assert.deepEqual(publications.map(({ delta }) => delta), [undefined, true]);
    assert.deepEqual(rebuild(publications, 'json'), [revision(1), revision(2)]);
  });

  test('a copy for a pattern is delivered, except to the connection that it excludes', async (t) => {
    const redis = await startRedis(t);
    const node = await startNode(t, redis.engine({ ...PATIENT, prefix: 'app' }), {
      channel: openChannels({ allow_wildcards: true }),
    });
    const claims = { channels: ['a*'] };
    const [ann, bob] = [await node.connect({ claims }), await node.connect({ claims })];
    const { client } = ann.connection;
    const exceptAnn = bytes([0xc2, 0x3e, client.length], client); // Field 1000.
    const send = (...parts) => redis.server.call('PUBLISH', 'app.gyre1.db0.pattern.a', bytes(...parts));

    await send('3:abc1P', entry(1, exceptAnn));
    await send('2:ab1Sera 7 0 ', entry(2));

    const next = async (reader, count) =>
      (await reader.nextPushes(count)).map(({ pub }) => [pub.channel, pub.data]);
    assert.deepEqual(await next(ann, 1), [['ab', 2]]);
    assert.deepEqual(await next(bob, 2), [['abc', 1], ['ab', 2]]);
  });

  test('an event of another version is a gap, and damaged data an error', async (t) => {
    const [server, node] = await start(t);
    const client = await node.connect({ channels: ['stream:a'] });
    await node.publish('kept:a', 1);

    await server.callAll([
      ['PUBLISH', 'app.gyre1.db0.channel.stream:a', bytes('2P', entry(1))],
      ['LSET', 'app.gyre1.{kept:a}.history', 0, bytes([0xff])],
      ['HSET', 'app.gyre1.{room:a}.presence', 'c1', '99:'],
    ]);

    assert.deepEqual(await client.nextPush(), insufficient('stream:a'));
    await node.logged(/not in a known format/);
    assert.equal((await node.api('history', { channel: 'kept:a', limit: 1 })).error.code, 100);
    assert.equal((await node.api('presence', { channel: 'room:a' })).error.code, 100);
    await node.logged(/history in Redis is damaged/);
  });

  test('channels are on the shards where they have always been', async (t) => {
    const redis = await startSharded(t, { shards: 3 });
    const node = await startNode(t, redis.engine(PATIENT));
    const channels = [...'abcdefghijkl'].map((letter) => `kept:${letter}`);

    await node.result('broadcast', { channels, data: 1 });

    const letters = (keys) => keys.map((key) => key.match(/:(.)}/)[1]).sort().join('');
    const shares = await redis.callMasters('KEYS', '*.top');
    assert.deepEqual(shares.map(letters), ['dg', 'abjk', 'cefhil']);
  });
});
