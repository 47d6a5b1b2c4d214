// Fossil deltas: when they are agreed, and that none is sent without its base.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  DELTAS, FORMATS, RECOVERY, THREADS, openChannels, range, rebuild, revision, signToken,
  startServer,
} from '../support/js/index.js';

const ALLOWED = { allowed_delta_types: ['fossil'] };
const fossil = { delta: 'fossil' };

const nextPublications = async (client, count) =>
  (await client.nextPushes(count)).map(({ pub }) => pub);
const forms = (publications) => publications.map(({ delta }) => (delta ? 'delta' : 'whole'));

for (const format of FORMATS) {
  const start = async (t, options) => {
    const server = await startServer(t, { channel: openChannels(options) });
    return [server, await server.connect({ format })];
  };

  test(`${format}: the first is whole, and deltas follow where they are shorter`, async (t) => {
    const [server, client] = await start(t, { ...RECOVERY, ...DELTAS });
    await server.publish('doc', revision(0));
    const plain = await server.connect({ format, channels: ['doc'] });
    assert.equal((await client.subscribe('doc', fossil)).delta, true);
    const payloads = [revision(1), revision(2), 'unlike it', revision(3), revision(4)];

    await server.publishAll('doc', payloads);

    const publications = await nextPublications(client, 5);
    assert.deepEqual(forms(publications), ['whole', 'delta', 'whole', 'whole', 'delta']);
    assert.deepEqual(rebuild(publications, format), payloads);
    assert.deepEqual(publications.map(({ offset }) => offset), range(2, 6));
    assert.deepEqual(await plain.nextPayloads(5), payloads);
  });

  test(`${format}: without delta_publish, the publisher chooses`, async (t) => {
    const [server, client] = await start(t, { ...RECOVERY, ...ALLOWED });
    await client.subscribe('doc', fossil);

    for (const n of range(1, 3)) await server.publish('doc', revision(n), { delta: n !== 2 });

    const publications = await nextPublications(client, 3);
    assert.deepEqual(forms(publications), ['whole', 'whole', 'delta']);
    assert.deepEqual(rebuild(publications, format), range(1, 3).map(revision));
  });

  test(`${format}: recovered publications are a chain that live ones continue`, async (t) => {
    const [server, client] = await start(t, { ...RECOVERY, ...DELTAS });
    await server.publishAll('doc', range(1, 4).map(revision));

    const result = await client.subscribe('doc', { ...fossil, recover: true, offset: 1 });
    await server.publish('doc', revision(5));

    assert.deepEqual(forms(result.publications), ['whole', 'delta', 'delta']);
    const publications = [...result.publications, ...(await nextPublications(client, 1))];
    assert.deepEqual(rebuild(publications, format), range(2, 5).map(revision));
  });

  test(`${format}: after recovering nothing, the next is whole`, async (t) => {
    const [server, client] = await start(t, { ...RECOVERY, ...DELTAS });
    const position = await server.publish('doc', revision(1));

    await client.subscribe('doc', { ...fossil, recover: true, ...position });
    await server.publish('doc', revision(2));

    assert.deepEqual(rebuild(await nextPublications(client, 1), format), [revision(2)]);
  });

  for (const [name, options] of Object.entries({
    history: RECOVERY,
    'history and keep_latest_publication': { ...RECOVERY, keep_latest_publication: true },
  })) {
    test(`${format}, ${name}: a publication that skips history breaks no chain`, async (t) => {
      const [server, client] = await start(t, { ...options, ...DELTAS });
      await client.subscribe('doc', fossil);
      const payloads = range(1, 5).map((n) => ({ pad: 'x'.repeat(n), ...revision(n) }));

      for (const data of payloads) {
        await server.publish('doc', data, { skip_history: data.n === 3 });
      }

      assert.deepEqual(rebuild(await nextPublications(client, 5), format), payloads);
    });
  }

  test(`${format}: without history, only keep_latest_publication gives a base`, async (t) => {
    for (const [keep_latest_publication, later] of [[false, 'whole'], [true, 'delta']]) {
      const [server, first] = await start(t, { ...DELTAS, keep_latest_publication });
      await first.subscribe('doc', fossil);
      await server.publish('doc', revision(1));
      const second = await server.connect({ format });
      assert.deepEqual(await second.subscribe('doc', fossil), { delta: true });

      await server.publishAll('doc', [2, 3].map(revision));

      for (const [client, numbers] of [[first, [1, 2, 3]], [second, [2, 3]]]) {
        const publications = await nextPublications(client, numbers.length);
        assert.deepEqual(forms(publications), numbers.map((_, i) => (i ? later : 'whole')));
        assert.deepEqual(rebuild(publications, format), numbers.map(revision));
      }
    }
  });
}

test('deltas are declined where they are not allowed, and beside a tag filter', async (t) => {
  const channel = openChannels(RECOVERY, {
    both: { ...RECOVERY, ...DELTAS, allow_tags_filter: true },
  });
  const server = await startServer(t, { channel });
  const client = await server.connect();

  assert.equal((await client.subscribe('doc', fossil)).delta, undefined);
  const tf = { key: 'wanted', cmp: 'ex' };
  assert.equal((await client.subscribe('both:doc', { ...fossil, tf })).delta, undefined);

  for (const n of range(1, 3)) {
    await server.publish('both:doc', revision(n), { tags: n === 2 ? {} : { wanted: 'yes' } });
  }
  assert.deepEqual(await client.nextPayloads(2), [1, 3].map(revision));
});

test('a connect request asks for deltas on a server-side subscription', async (t) => {
  const server = await startServer(t, { channel: openChannels({ ...RECOVERY, ...DELTAS }) });
  const client = await server.open();
  await client.connect({
    token: signToken({ sub: 'ann', channels: ['doc'] }),
    subs: { doc: fossil },
  });

  await server.publishAll('doc', [1, 2].map(revision));

  assert.equal(client.connection.subs.doc.delta, true);
  assert.deepEqual(forms(await nextPublications(client, 2)), ['whole', 'delta']);
});

test('a publisher whose info is not JSON costs no subscriber its deltas', async (t) => {
  const server = await startServer(t, { channel: openChannels({ ...RECOVERY, ...DELTAS }) });
  const [json, protobuf] = await server.connectMany(2);
  for (const client of [json, protobuf]) await client.subscribe('doc', fossil);
  const writer = await server.connect({ format: 'protobuf', claims: { b64info: '/wA=' } });

  for (const n of [1, 2]) await writer.publish('doc', revision(n));

  assert.deepEqual(rebuild(await nextPublications(protobuf, 2), 'protobuf'), [1, 2].map(revision));
  assert.deepEqual(rebuild(await nextPublications(json, 2), 'json'), [1, 2].map(revision));
});

for (const [label, threads] of THREADS) {
  for (const [base, options] of Object.entries({
    history: RECOVERY,
    'the medium': { keep_latest_publication: true, medium_queue: true },
  })) {
    test(`${label}: with bases from ${base}, rival publishers break no chain`, async (t) => {
      const channel = openChannels({ ...options, ...DELTAS });
      const server = await startServer(t, { node: { threads }, channel });
      const clients = await server.connectMany(8);

      await Promise.all(clients.map(async (client, me) => {
        await client.subscribe('doc', fossil);
        for (const n of range(1, 20)) await client.publish('doc', { me, ...revision(n * 1000) });
      }));
      await server.publish('doc', 'end', { tags: { last: 'yes' } });

      for (const client of clients) {
        await client.until(() => client.pushes.at(-1)?.pub.tags, 'the last publication');
        const publications = client.pushes.map(({ pub }) => pub);
        assert.equal(rebuild(publications, client.format).at(-1), 'end');
        assert.ok(forms(publications).includes('delta'));
      }
    });
  }
}
