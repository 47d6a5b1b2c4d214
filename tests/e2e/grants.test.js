// What `caps` and `allow` let a client do, and how a refresh changes that.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  ALL_TRANSPORTS, EMULATED, HISTORY, LEEWAY_S, ONE_WAY, OneWayClient, checkCases, startProxied,
  startServer, token, unixTime, verbatim, wildcards,
} from '../support/js/index.js';

const CLOSED = { ...HISTORY, presence: true, join_leave: true };
const channel = {
  namespaces: [
    { name: 'doc', ...CLOSED },
    { name: 'open', allow_subscribe_for_client: true },
  ],
};
const PROXIED_DOC = {
  channel: { namespaces: [{ name: 'doc', ...CLOSED, subscribe_proxy_enabled: true }] },
};
const EVERYTHING = { recoverable: true, positioned: true, join_leave: true };

const withCaps = (...caps) => ({ claims: { caps } });
const refresh = (client, ...caps) => client.result('refresh', { token: token({ caps }) });

/** The commands that the client is allowed in `name`, other than subscribe. */
async function allowedIn(client, name) {
  const allowed = [];
  for (const method of ['publish', 'history', 'presence', 'presence_stats']) {
    const outcome = await client.outcome(method, { channel: name, data: 1 });
    if (outcome === 'ok') allowed.push(method);
    else assert.equal(outcome, 103);
  }
  return allowed;
}

test('each capability allows its own commands, in its own channels', async (t) => {
  const server = await startServer(t, { channel });

  await checkCases({
    sub: ['sub', ['subscribe']],
    pub: ['pub', ['publish']],
    hst: ['hst', ['history']],
    prs: ['prs', ['presence', 'presence_stats']],
  }, async (capability) => {
    const client = await server.connect(withCaps(wildcards([capability], 'doc:org-1:*')));
    assert.deepEqual(await allowedIn(client, 'doc:org-2:a'), []);
    assert.equal(await client.refusal('subscribe', { channel: 'doc:org-2:a' }), 103);
    const subscribed = (await client.outcome('subscribe', { channel: 'doc:org-1:a' })) === 'ok';
    return [...(subscribed ? ['subscribe'] : []), ...(await allowedIn(client, 'doc:org-1:a'))];
  });
  await server.logged(/no entry of the connection's caps allows it/);
});

test('hst lets a subscriber ask for recovery, and prs for joins and leaves', async (t) => {
  const server = await startServer(t, { channel });
  const [bare, full] = await Promise.all([['sub'], ['sub', 'hst', 'prs']].map((allow) =>
    server.connect(withCaps(wildcards(allow, 'doc:*')))));

  assert.equal((await bare.subscribe('doc:a', EVERYTHING)).recoverable, undefined);
  assert.equal((await full.subscribe('doc:a', EVERYTHING)).recoverable, true);

  assert.equal((await full.nextPush()).join.info.client, full.connection.client);
  await bare.assertQuiet();
});

test('a token with malformed caps is invalid, but a forged one is not even read', async (t) => {
  const server = await startServer(t, { channel });
  const claims = { caps: [{ channels: ['doc:('], match: 'regex', allow: ['sub'] }] };

  const forged = token(claims, { secret: 'another' });
  assert.equal(await (await server.open()).outcome('connect', { token: forged }), 3500);
  await server.logged(/the signature does not match/);
  assert.equal(await (await server.open()).outcome('connect', { token: token(claims) }), 3500);
  await server.logged(/caps.* is malformed: the regex .*doc:\(.* is invalid/);
});

test('allow in a subscription token holds for that channel until it is replaced', async (t) => {
  const server = await startServer(t, { channel });
  const client = await server.connect();
  const allowing = (...allow) => ({ channel: 'doc:a', token: token({ channel: 'doc:a', allow }) });

  await client.result('subscribe', allowing('pub', 'hst'));
  assert.deepEqual(await allowedIn(client, 'doc:a'), ['publish', 'history']);
  assert.deepEqual(await allowedIn(client, 'doc:b'), []);

  await client.result('sub_refresh', allowing('prs'));
  assert.deepEqual(await allowedIn(client, 'doc:a'), ['presence', 'presence_stats']);

  await client.result('unsubscribe', { channel: 'doc:a' });
  assert.deepEqual(await allowedIn(client, 'doc:a'), []);
});

test('a refresh ends the subscriptions that only the old grants allowed', async (t) => {
  const server = await startServer(t, { channel });
  const client = await server.connect({
    ...withCaps(wildcards(['sub', 'pub'], 'doc:*', 'open:*')),
    channels: ['doc:kept', 'doc:lost', 'open:a'],
  });
  await client.subscribe('doc:signed', { token: token({ channel: 'doc:signed' }) });

  await refresh(client, { channels: ['doc:kept', 'doc:new'], allow: ['sub'] });

  assert.deepEqual(client.pushes.splice(0), [
    { channel: 'doc:lost', unsubscribe: { code: 2000, reason: 'server unsubscribe' } },
  ]);
  assert.deepEqual(await allowedIn(client, 'doc:kept'), []);
  await client.subscribe('doc:new');
  const channels = ['doc:lost', 'doc:kept', 'open:a', 'doc:signed', 'doc:new'];
  for (const name of channels) await server.publish(name, name);
  assert.deepEqual(await client.nextPayloads(4), channels.slice(1));
});

test('a refresh that withdraws prs stops the joins', async (t) => {
  const server = await startServer(t, { channel });
  const subscriber = withCaps(wildcards(['sub'], 'doc:*'));
  const client = await server.connect(withCaps(wildcards(['sub', 'prs'], 'doc:*')));
  await client.subscribe('doc:a', { join_leave: true });
  assert.ok((await client.nextPush()).join);

  await refresh(client, ...subscriber.claims.caps);
  await server.connect({ ...subscriber, channels: ['doc:a'] });
  await server.publish('doc:a', 'after the join');

  assert.deepEqual(await client.nextPayloads(1), ['after the join']);
});

test('caps spare the subscribe proxy its call, and it decides once they are gone', async (t) => {
  const { backend, server } = await startProxied(t, { subscribe: {} }, PROXIED_DOC);
  backend.on('subscribe', { result: { allow: ['hst'] } });
  const client = await server.connect({ ...withCaps(wildcards(['sub'], 'doc:*')), channels: ['doc:a'] });
  assert.equal(backend.calls.length, 0);

  await refresh(client);

  assert.equal((await client.nextPush()).unsubscribe.code, 2501);
  assert.equal((await client.subscribe('doc:a', EVERYTHING)).recoverable, true);
  assert.deepEqual(await allowedIn(client, 'doc:a'), ['history']);
  await client.assertQuiet();
});

test('the connect proxy grants, an outage keeps that, and the refresh proxy replaces it', async (t) => {
  const { backend, server } = await startProxied(t, { connect: {}, refresh: {} }, { channel });
  const caps = [wildcards(['sub'], 'doc:*')];
  backend.on('connect', ({ body }) =>
    ({ result: { user: body.name, caps, expire_at: unixTime(LEEWAY_S) } }));
  const answers = {
    outage: null,
    narrowed: { result: { expire_at: unixTime(3600), caps: [wildcards(['sub'], 'doc:b*')] } },
    withdrawn: { result: { expire_at: unixTime(3600) } },
  };
  backend.on('refresh', (call) => answers[call.body.user] ?? verbatim(503)(call));
  const [outage, narrowed, withdrawn] = await Promise.all(Object.keys(answers).map(async (name) => {
    const client = await server.open();
    const { subs } = await client.connect({ name, subs: { 'doc:a': {}, 'open:a': {} } });
    assert.deepEqual(Object.keys(subs), ['doc:a']);
    return client;
  }));

  for (const client of [narrowed, withdrawn]) {
    assert.equal((await client.nextPush()).unsubscribe.code, 2000);
  }
  await server.logged(/refresh failed/);
  const outcomes = [outage, narrowed, withdrawn].map((client) =>
    client.outcome('subscribe', { channel: 'doc:b' }));
  assert.deepEqual(await Promise.all(outcomes), ['ok', 'ok', 103]);
});

test('caps hold on every transport', async (t) => {
  const server = await startServer(t, { ...ALL_TRANSPORTS, channel });
  const { claims } = withCaps(wildcards(['sub'], 'doc:org-1:*'));
  const clients = [];
  for (const [transport, format] of EMULATED) {
    clients.push(await server.connect({ transport, format, claims, channels: ['doc:org-1:a'] }));
    assert.equal(await clients.at(-1).refusal('subscribe', { channel: 'doc:org-2:a' }), 103);
  }
  for (const transport of ONE_WAY) {
    const subs = { 'doc:org-1:a': {}, 'doc:org-2:a': {} };
    clients.push(await OneWayClient.connect(server, transport, { claims, subs }));
    assert.equal((await clients.at(-1).nextPush()).channel, 'doc:org-2:a');
  }

  for (const name of ['doc:org-2:a', 'doc:org-1:a']) await server.publish(name, name);

  for (const client of clients) assert.deepEqual(await client.nextPayloads(1), ['doc:org-1:a']);
});

test('a one-way client recovers with hst, and is held to channel.max_length', async (t) => {
  const server = await startServer(t, { ...ALL_TRANSPORTS, channel });
  const { claims } = withCaps(wildcards(['sub'], 'doc:*'), wildcards(['hst'], 'doc:a'));
  const subs = { [`doc:${'x'.repeat(255)}`]: {} };
  for (const name of ['doc:a', 'doc:b']) {
    subs[name] = { recover: true, ...(await server.publish(name, 'seen')) };
    await server.publish(name, 'missed');
  }

  const { connection } = await OneWayClient.connect(server, 'uni_sse', { claims, subs });

  assert.deepEqual(connection.subs['doc:a'].publications, [{ data: 'missed', offset: 2 }]);
  assert.deepEqual(connection.subs['doc:b'], { was_recovering: true });
  assert.deepEqual(Object.keys(connection.subs), ['doc:a', 'doc:b']);
});
