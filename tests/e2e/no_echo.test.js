// skip_sender, and exclude_client in the server API.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  DELTAS, ENGINES, RECOVERY, openChannels, rebuild, revision, startServer, wildcards,
} from '../support/js/index.js';

const NO_ECHO = { ...RECOVERY, skip_sender: true };

for (const [name, engine] of ENGINES) {
  test(`${name}: only the sender is left out, live and when it recovers`, async (t) => {
    const channel = openChannels(NO_ECHO, { cache: { ...NO_ECHO, force_recovery_mode: 'cache' } });
    const server = await startServer(t, { ...(await engine(t)), channel });
    const sender = await server.connect();
    const { epoch } = await sender.subscribe('room');
    const otherTab = await server.connect({ channels: ['room'] });

    await sender.publish('room', 'own');
    await server.publish('room', 'excluded', { exclude_client: sender.connection.client });
    await server.publish('room', 'for all');

    assert.deepEqual(await otherTab.nextPayloads(3), ['own', 'excluded', 'for all']);
    assert.deepEqual(await sender.nextPush(), { channel: 'room', pub: { data: 'for all', offset: 3 } });
    await sender.result('unsubscribe', { channel: 'room' });
    const again = await sender.subscribe('room', { recover: true, epoch });
    assert.deepEqual([again.recovered, again.publications], [true, [{ data: 'for all', offset: 3 }]]);

    await server.publish('cache:a', 'older');
    await sender.publish('cache:a', 'own');
    const cached = await sender.subscribe('cache:a', { recover: true });
    assert.deepEqual([cached.offset, cached.publications], [2, undefined]);
  });
}

test('deltas go on after a skipped publication', async (t) => {
  const server = await startServer(t, { channel: openChannels({ ...NO_ECHO, ...DELTAS }) });
  const sender = await server.connect();
  await sender.subscribe('doc', { delta: 'fossil' });

  await server.publish('doc', revision(1));
  await sender.publish('doc', revision(2));
  await server.publishAll('doc', [revision(3), revision(4)]);

  const publications = (await sender.nextPushes(3)).map(({ pub }) => pub);
  assert.deepEqual(rebuild(publications, 'json'), [1, 3, 4].map(revision));
  assert.equal(publications[2].delta, true);
});

test("the sender's pattern subscriptions are left out too", async (t) => {
  const server = await startServer(t, { channel: openChannels({ ...NO_ECHO, allow_wildcards: true }) });
  const sender = await server.connect({ claims: { caps: [wildcards(['sub'], '*')] }, channels: ['r*'] });

  await sender.publish('room', 'own');
  await server.publish('room', 'for all');

  assert.deepEqual(await sender.nextPayloads(1), ['for all']);
});
