// SIGHUP.
import assert from 'node:assert/strict';
import { existsSync, mkdirSync, readFileSync, renameSync, rmSync } from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import {
  API_KEY, GYRE, LEEWAY_S, OPEN, Process, RECOVERY, configFile, connectOutcome, defer, editConfig,
  handshake, jwkOf, makeCertificate, openChannels, put, range, reload, rsaKey, signToken,
  startBackend, startProxied, startServer, tempDir, unixTime, until,
} from '../support/js/index.js';

const apiStatus = async (server, key) =>
  (await server.post('/api/info', {}, { headers: { 'X-API-Key': key } })).status;

const upgradeStatus = async (server, headers) =>
  (await server.rawRequest(handshake({ headers }))).status;

test('secrets and origins change, clients stay, and the log has keys but no values', async (t) => {
  const server = await startServer(t, { client: { allowed_origins: ['https://old.test'] } });
  const client = await server.connect();

  const { applied, deferred } = await reload(server, (config) => {
    config.http_api.key = 'fresh-api-key';
    config.client.token.hmac_secret_key = 'fresh-secret';
    config.client.allowed_origins = ['https://new.test'];
  });

  assert.deepEqual(applied, ['client.allowed_origins', 'client.token.hmac_secret_key', 'http_api.key']);
  assert.deepEqual(deferred, []);
  assert.equal(await apiStatus(server, API_KEY), 401);
  assert.equal(await apiStatus(server, 'fresh-api-key'), 200);
  assert.equal(await upgradeStatus(server, { Origin: 'https://old.test' }), 403);
  assert.equal(await upgradeStatus(server, { Origin: 'https://new.test' }), 101);
  assert.equal(await connectOutcome(server, { sub: 'bob' }), 3500);
  await client.result('refresh', { token: signToken({ sub: 'ann' }, { secret: 'fresh-secret' }) });
  assert.doesNotMatch(server.process.stderr, /fresh-/);
});

test('the rules of admission change', async (t) => {
  const server = await startServer(t);
  assert.equal(await (await server.open()).outcome('connect', {}), 3501);

  await reload(server, ({ client }) => Object.assign(client, {
    allow_anonymous_connect_without_token: true,
    subscribe_to_user_personal_channel: { enabled: true },
    subscription_token: { enabled: true, hmac_secret_key: 'own' },
    connection_limit: 2,
  }));

  await (await server.open()).connect({});
  const ann = await server.connect();
  assert.deepEqual(Object.keys(ann.connection.subs), ['#ann']);
  await ann.subscribe('$a', { token: signToken({ sub: 'ann', channel: '$a' }, { secret: 'own' }) });
  assert.equal(await upgradeStatus(server), 503);
});

test('what needs a restart is not applied, and is named until it is put back', async (t) => {
  const server = await startServer(t, { channel: openChannels() });
  const first = await reload(server, (config) => {
    config.client.channel_limit = 1;
    config.node.threads = 3;
  });
  const second = await reload(server);
  await server.connect({ channels: ['a', 'b'] });
  const third = await reload(server, (config) => delete config.client.channel_limit);

  assert.deepEqual(first.applied, []);
  assert.deepEqual(first.deferred, ['client.channel_limit', 'node.threads']);
  assert.deepEqual(second, first);
  assert.deepEqual(third.deferred, ['node.threads']);
});

test('flags and variables still win over the file', async (t) => {
  const server = await startServer(t, {}, { env: { GYRE_HTTP_API_KEY: 'from-outside' } });

  const { applied, deferred } = await reload(server, (config) => {
    config.http_api.key = 'from-the-file';
    config.http_server.port = 9;
  });

  assert.deepEqual([applied, deferred], [[], []]);
  assert.equal(await apiStatus(server, 'from-outside'), 200);
});

test('a broken configuration changes nothing, and a mended one is taken', async (t) => {
  const server = await startServer(t);
  const file = path.join(server.directory, 'config.json');
  const good = readFileSync(file, 'utf8');
  const withNewKey = (edit) => () => editConfig(server, (config) => {
    config.http_api.key = 'new';
    edit(config);
  });
  const faults = [
    [() => put(server, 'config.json', good.slice(0, -9)), /config\.json/],
    [() => rmSync(file), /cannot be read/],
    [withNewKey((c) => (c.channel = openChannels({ force_recovery: true }))), /force_recovery/],
    [withNewKey((c) => (c.client.token.rsa_public_key = 'nonsense')), /rsa_public_key/],
    [withNewKey((c) => (c.client.allowed_origins = ['['])), /allowed_origins/],
  ];

  for (const [spoil, cause] of faults) {
    spoil();
    const { ok, problems } = await reload(server);
    assert.equal(ok, false);
    assert.match(problems.join('\n'), cause);
    assert.equal(await apiStatus(server, API_KEY), 200);
    put(server, 'config.json', good);
  }
  assert.deepEqual((await reload(server, (c) => (c.http_api.key = 'new'))).applied, ['http_api.key']);
});

test('namespaces come, change and go, and subscriptions keep their options', async (t) => {
  const channel = openChannels({}, { chat: OPEN, old: OPEN });
  const server = await startServer(t, { channel });
  const early = await server.connect({ channels: ['chat:a', 'old:a'] });
  const chat = { name: 'chat', ...OPEN, ...RECOVERY, presence: true };

  const { applied } = await reload(server, (config) => {
    config.channel.namespaces = [{ name: 'new', ...OPEN }, chat];
  });

  for (const key of ['[new]', '[old]', '[chat].presence']) {
    assert.ok(applied.includes(`channel.namespaces${key}`), applied.join());
  }
  const late = await server.connect({ user: 'bob', channels: ['new:a'] });
  assert.equal((await late.subscribe('chat:a')).recoverable, true);
  assert.equal((await server.publish('chat:a', 'hello')).offset, 1);
  for (const client of [early, late]) assert.deepEqual(await client.nextPayloads(1), ['hello']);
  assert.equal((await server.result('presence_stats', { channel: 'chat:a' })).num_clients, 1);
  assert.equal(await late.refusal('subscribe', { channel: 'old:a' }), 102);
  assert.equal((await server.api('publish', { channel: 'old:a', data: 1 })).error.code, 102);
  assert.equal(await server.subscriberCount('old:a'), 1);

  await reload(server, (config) => config.channel.namespaces.push({ name: 'old' }));
  await server.publish('old:a', 'back');
  assert.deepEqual(await early.nextPayloads(1), ['back']);
});

test('a rate limit follows its namespace by name, and a reload refills no bucket', async (t) => {
  const override = { enabled: true, namespace_name: 'feed', buckets: [{ rate: 2, interval: '1h' }] };
  const rate_limit = { client_command: { enabled: true, publish: { namespace_overrides: [override] } } };
  const server = await startServer(t, { channel: openChannels({}, { feed: OPEN }), client: { rate_limit } });
  const client = await server.connect();
  await client.publish('feed:a', 1);

  await reload(server, (config) => (config.channel.namespace_boundary = '/'));

  await client.publish('feed/a', 2);
  assert.equal(await client.refusal('publish', { channel: 'feed/a', data: 3 }), 111);
});

test('a namespace may bring a new proxy, whose calls outlive them both', async (t) => {
  const backend = await startBackend(t);
  const server = await startServer(t, { channel: openChannels(), client: { concurrency: 4 } });
  const client = await server.connect();
  await reload(server, (config) => {
    config.proxies = [{ name: 'judge', ...backend.proxy('first') }];
    config.rpc = { namespaces: [{ name: 'do', proxy_enabled: true, proxy_name: 'judge' }] };
    config.channel.namespaces = [{
      name: 'chat',
      ...RECOVERY,
      subscribe_proxy_enabled: true,
      subscribe_proxy_name: 'judge',
      publish_proxy_enabled: true,
      publish_proxy_name: 'judge',
    }];
  });
  const moved = await reload(server, ({ proxies }) => (proxies[0].endpoint += '/moved'));
  const commands = [
    client.subscribe('chat:a'), client.publish('chat:b', 1), client.result('rpc', { method: 'do:it' }),
  ];
  const calls = await backend.nextCalls(3);

  await reload(server, (config) => Object.assign(config, { proxies: [], rpc: {}, channel: {} }));
  for (const call of calls) call.answer({ result: {} });

  assert.equal((await Promise.all(commands))[0].recoverable, true);
  assert.deepEqual(moved.deferred, ['proxies[judge].endpoint']);
  assert.deepEqual(calls.map(({ event }) => event), ['first', 'first', 'first']);
});

test('a subscription is still refreshed by the proxy of its removed namespace', async (t) => {
  const { backend, server } = await startProxied(t, { sub_refresh: {} }, {
    client: { presence_update_interval: '100ms', expired_sub_close_delay: '1ms' },
    channel: { namespaces: [{ name: 'chat', sub_refresh_proxy_enabled: true }] },
  });
  const client = await server.connect();
  const token = signToken({ sub: 'ann', channel: 'chat:a', exp: unixTime(LEEWAY_S) });
  await client.subscribe('chat:a', { token });

  await reload(server, (config) => delete config.channel);
  (await backend.nextCall()).answer({ result: { expired: true } });

  assert.equal((await client.nextPush()).unsubscribe.code, 2501);
});

test('a token that waits for its key still gets it, and a new endpoint is fetched anew', async (t) => {
  const pair = rsaKey();
  const keys = [jwkOf(pair, { kid: 'k' })];
  const token = signToken({ sub: 'ann', aud: 'app' }, { alg: 'RS256', key: pair.privateKey, kid: 'k' });
  const issuer = await startBackend(t);
  let changes = 0;
  const server = await startServer(t, {
    client: { token: { hmac_secret_key: undefined, jwks_public_endpoint: `${issuer.url}/keys`, audience: 'app' } },
  });
  // Another user name makes another endpoint of the same server.
  const changeEndpoint = () => reload(server, (config) => {
    config.client.token.jwks_public_endpoint = `${issuer.url}/keys`.replace('//', `//u${++changes}@`);
  });
  const connect = async () => (await server.open()).outcome('connect', { token });
  // A fetch has a second, which a busy machine can miss: that is error 100, and worth another try.
  const decided = (attempt) => until(async () => {
    const outcome = await attempt();
    return outcome !== 100 && outcome;
  });

  assert.equal(await decided(async () => {
    await changeEndpoint();
    issuer.on('keys', undefined);
    const outcome = connect();
    const fetch = await issuer.nextCall();
    issuer.on('keys', { keys });
    await changeEndpoint();
    fetch.answer({ keys });
    return outcome;
  }), 'ok');
  assert.equal(await decided(connect), 'ok');

  issuer.on('keys', { keys: [{ ...keys[0], kid: 'other' }] });
  await changeEndpoint();
  assert.equal(await decided(connect), 3500);
});

test('certificates are read again from the same paths, both or neither', async (t) => {
  const root = makeCertificate({ name: 'root' });
  const [first, second] = ['first', 'second'].map((name) => makeCertificate({ name, issuer: root }));
  const server = await startServer(t, {
    http_server: { internal_port: '0', tls: { enabled: true, cert_pem: 'tls.crt', key_pem: 'tls.key' } },
  }, { files: { 'tls.crt': first.cert, 'tls.key': first.key } });
  const listeners = [server.overTls(root.cert), await server.internal(root.cert)];
  const shown = () => Promise.all(listeners.map(async (listener) => {
    const { socket } = await listener.rawSocket();
    return socket.getPeerCertificate().subject.CN;
  }));
  const client = await server.overTls(root.cert).connect();

  put(server, 'tls.crt', second.cert);
  const half = await reload(server, (config) => (config.http_api.key = 'new'));
  assert.equal(half.ok, false);
  assert.match(half.problems[0], /key_pem: is not the key/);
  assert.deepEqual(await shown(), ['first', 'first']);

  put(server, 'tls.key', second.key);
  const { applied } = await reload(server);
  assert.deepEqual(applied, ['http_api.key', 'http_server.tls.cert_pem', 'http_server.tls.key_pem']);
  assert.deepEqual(await shown(), ['second', 'second']);
  await client.sync();
});

test('the log level changes, and says so in either direction', async (t) => {
  const server = await startServer(t);

  assert.deepEqual((await reload(server, (c) => (c.log = { level: 'debug' }))).applied, ['log.level']);
  await server.connect();
  await server.logged(/client connected/);
  assert.deepEqual((await reload(server, (c) => (c.log = { level: 'error' }))).applied, ['log.level']);
  await server.stop();

  assert.doesNotMatch(server.process.stderr, /shutting down/);
});

test('the log file is opened anew, even if the configuration is broken', async (t) => {
  const cwd = tempDir(t, configFile({ log: { file: 'log' } }));
  const gyre = new Process([GYRE, '-a', '127.0.0.1', '-p', '0'], { cwd });
  defer(t, () => gyre.stop('SIGTERM'));
  const at = (name) => path.join(cwd, name);
  const says = (name, text) =>
    until(() => existsSync(at(name)) && readFileSync(at(name), 'utf8').includes(text), text);
  await says('log', 'listening');

  renameSync(at('log'), at('log.1'));
  mkdirSync(at('log'));
  gyre.signal('SIGHUP');
  await says('log.1', 'the log stays in its old file');
  await says('log.1', 'configuration reloaded');

  rmSync(at('log'), { recursive: true });
  rmSync(at('config.json'));
  gyre.signal('SIGHUP');
  await says('log', 'configuration not reloaded');
});

test('4 threads: reloads under load lose nothing', async (t) => {
  const flavours = [
    { ...OPEN, ...RECOVERY, presence: true },
    { ...OPEN, medium_queue: true, batch_max_delay: '1ms', keep_latest_publication: true },
    undefined,
  ];
  const server = await startServer(t, { node: { threads: 4 }, channel: openChannels(RECOVERY) });
  const steady = await server.connectMany(4, { channels: ['news'] });
  let published = 0;
  let visits = 0;
  let busy = true;
  const whileBusy = async (step) => {
    while (busy) await step();
  };
  const visit = async () => {
    const client = await server.connect();
    const outcomes = [
      await client.outcome('subscribe', { channel: 'flux:a' }),
      await client.outcome('publish', { channel: 'flux:a', data: 1 }),
      (await server.api('publish', { channel: 'flux:a', data: 2 })).error?.code ?? 'ok',
    ];
    assert.deepEqual(outcomes.filter((outcome) => outcome !== 'ok' && outcome !== 102), []);
    client.destroy();
    visits += 1;
  };
  const reloadOften = async () => {
    for (let round = 0; round < 30 || visits < 30; round += 1) {
      const flavour = flavours[round % flavours.length];
      const { ok } = await reload(server, (config) => {
        config.channel.namespaces = flavour ? [{ name: 'flux', ...flavour }] : [];
      });
      assert.ok(ok);
    }
  };

  await Promise.all([
    reloadOften(),
    whileBusy(() => server.publish('news', ++published)),
    ...range(1, 4).map(() => whileBusy(visit)),
  ].map((job) => job.finally(() => (busy = false))));

  for (const client of steady) {
    assert.deepEqual(await client.nextPayloads(published), range(1, published));
  }
});
