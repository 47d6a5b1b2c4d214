// Connection and subscription tokens under static keys, and the other ways to an identity.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  FORMATS, HISTORY, checkCases, ecKey, openChannels, rsaKey, signToken, startServer, unixTime,
} from '../support/js/index.js';

const ann = { sub: 'ann' };
const base64 = (value) => Buffer.from(JSON.stringify(value)).toString('base64');
const pem = ({ publicKey }) => publicKey;
const unsigned = (claims) =>
  [{ alg: 'none' }, claims, ''].map((part) =>
    part && Buffer.from(JSON.stringify(part)).toString('base64url')).join('.');

/** Checks a table of `[token, outcome of connect]` against a server with this `client` section. */
async function checkConnects(t, client, cases) {
  const server = await startServer(t, { client });
  await checkCases(cases, async (token) => (await server.open()).outcome('connect', { token }));
}

/** The presence entry that a client has, or gets, in the channel. */
async function member(server, client, channel) {
  return (await server.result('presence', { channel })).presence[client.connection.client];
}

for (const format of FORMATS) {
  test(`${format}: the connect result names the connection and the server`, async (t) => {
    const server = await startServer(t, { client: { connect_include_server_time: true } });
    const before = Date.now();
    const { connection } = await server.connect({ format });

    assert.match(
      connection.client,
      /^[\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}$/,
    );
    assert.match(connection.version, /\d+\.\d+/);
    assert.ok(connection.time >= before - 1000 && connection.time <= Date.now() + 1000);
  });
}

test('a connection token is verified', (t) => checkConnects(t, {}, {
  HS256: [signToken(ann), 'ok'],
  HS384: [signToken(ann, { alg: 'HS384' }), 'ok'],
  HS512: [signToken(ann, { alg: 'HS512' }), 'ok'],
  anonymous: [signToken({}), 'ok'],
  none: ['', 3501],
  'not a token': ['hello', 3500],
  'another secret': [signToken(ann, { secret: 'another' }), 3500],
  unsigned: [unsigned(ann), 3500],
  'a numeric sub': [signToken({ sub: 42 }), 3500],
  'a subscription token': [signToken({ ...ann, channel: 'news' }), 3500],
  expired: [signToken({ ...ann, exp: unixTime(-1) }), 109],
  'expired, whatever Exp says': [signToken({ ...ann, exp: 1, Exp: unixTime(3600) }), 109],
  'for an audience that is not set': [signToken({ ...ann, aud: 'mail' }), 3500],
  'expired and forged': [signToken({ ...ann, exp: 1 }, { secret: 'another' }), 3500],
  'not yet valid': [signToken({ ...ann, nbf: unixTime(3600) }), 109],
  'an end in the past': [signToken({ ...ann, expire_at: unixTime(-5) }), 110],
  'an unknown namespace': [signToken({ ...ann, channels: ['nowhere:a'] }), 102],
}));

test('RSA and ECDSA keys work beside each other', (t) => {
  const [rsa, ec, otherEc] = [rsaKey(), ecKey('P-384'), ecKey('P-384')];
  const token = { hmac_secret_key: undefined, rsa_public_key: pem(rsa), ecdsa_public_key: pem(ec) };
  const signed = (alg, { privateKey }) => signToken(ann, { alg, key: privateKey });
  return checkConnects(t, { token }, {
    RS256: [signed('RS256', rsa), 'ok'],
    RS384: [signed('RS384', rsa), 'ok'],
    RS512: [signed('RS512', rsa), 'ok'],
    PS256: [signed('PS256', rsa), 'ok'],
    PS384: [signed('PS384', rsa), 'ok'],
    PS512: [signed('PS512', rsa), 'ok'],
    ES384: [signed('ES384', ec), 'ok'],
    'another key': [signed('ES384', otherEc), 3500],
    'a hash that does not suit the curve': [signed('ES256', ec), 3500],
    'the public key as a secret': [signToken(ann, { secret: pem(rsa) }), 3500],
    'an empty secret': [signToken(ann, { secret: '' }), 3500],
  });
});

test('the previous secret works until its time', async (t) => {
  for (const [validUntil, outcome] of [[0, 'ok'], [unixTime(3600), 'ok'], [unixTime(-5), 3500]]) {
    const token = {
      hmac_previous_secret_key: 'old',
      hmac_previous_secret_key_valid_until: validUntil,
    };
    await checkConnects(t, { token }, {
      current: [signToken(ann), 'ok'],
      previous: [signToken(ann, { secret: 'old' }), outcome],
    });
  }
});

for (const [form, token] of Object.entries({
  values: { audience: 'chat', issuer: 'id' },
  patterns: { audience_regex: '^ch.t$', issuer_regex: '^i' },
})) {
  test(`audience and issuer are checked against ${form}`, (t) => checkConnects(t, { token }, {
    both: [signToken({ ...ann, aud: 'chat', iss: 'id' }), 'ok'],
    'in a list': [signToken({ ...ann, aud: ['mail', 'chat'], iss: 'id' }), 'ok'],
    'another audience': [signToken({ ...ann, aud: 'mail', iss: 'id' }), 3500],
    'another issuer': [signToken({ ...ann, aud: 'chat', iss: 'other' }), 3500],
    'no audience': [signToken({ ...ann, iss: 'id' }), 3500],
    'no issuer': [signToken({ ...ann, aud: 'chat' }), 3500],
  }));
}

for (const option of ['allow_anonymous_connect_without_token', 'insecure']) {
  test(`${option} admits a client without a token, but none with a bad one`, (t) =>
    checkConnects(t, { [option]: true }, {
      none: ['', 'ok'],
      forged: [signToken(ann, { secret: 'another' }), 3500],
      expired: [signToken({ ...ann, exp: 1 }), 109],
    }));
}

test('anonymous tokens can be refused', (t) =>
  checkConnects(t, { disallow_anonymous_connection_tokens: true }, {
    named: [signToken(ann), 'ok'],
    anonymous: [signToken({}), 3507],
  }));

test('with signatures unchecked, the claims are still checked', (t) =>
  checkConnects(t, { insecure_skip_token_signature_verify: true }, {
    forged: [signToken(ann, { secret: 'another' }), 'ok'],
    expired: [signToken({ ...ann, exp: 1 }), 109],
  }));

test('user and info come from the claims, or the user from a trusted header', async (t) => {
  const server = await startServer(t, {
    client: { token: { user_id_claim: 'uid' }, user_id_http_header: 'X-User' },
    channel: openChannels({ presence: true, allow_subscribe_for_anonymous: true }),
  });
  await checkCases({
    'the named claim': [{ uid: 'bob', sub: 'ann' }, { user: 'bob' }],
    'a number': [{ uid: 42 }, { user: '42' }],
    'not sub': [{ sub: 'ann' }, { user: '' }],
    info: [{ uid: 'bob', info: [1], meta: { hidden: true } }, { user: 'bob', conn_info: [1] }],
    b64info: [{ uid: 'bob', info: [1], b64info: base64([2]) }, { user: 'bob', conn_info: [2] }],
    'no token': [undefined, { user: 'from-header' }],
  }, async (claims) => {
    const client = await server.open({ headers: { 'X-User': 'from-header' } });
    await client.connect({ token: claims && signToken(claims) });
    await client.subscribe('room');
    const entry = await member(server, client, 'room');
    delete entry.client;
    return entry;
  });
});

test('a subscription token alone decides, even where none is needed', async (t) => {
  const server = await startServer(t, { channel: openChannels() });
  for (const channel of ['$private', 'open']) {
    const token = (claims, options) => (client) =>
      signToken({ ...ann, channel, client, ...claims }, options);
    await checkCases({
      valid: [token({}), 'ok'],
      'for any connection': [token({ client: undefined }), 'ok'],
      forged: [token({}, { secret: 'another' }), 103],
      'a connection token': [token({ channel: undefined }), 103],
      expired: [token({ exp: unixTime(-1) }), 109],
      'an end in the past': [token({ expire_at: unixTime(-5) }), 110],
      'another channel': [token({ channel: 'other' }), 3500],
      'another user': [token({ sub: 'bob' }), 3500],
      'no user': [token({ sub: undefined }), 3500],
      'another connection': [token({ client: 'other' }), 3500],
    }, async (tokenFor) => {
      const client = await server.connect();
      return client.outcome('subscribe', { channel, token: tokenFor(client.connection.client) });
    });
  }
});

test('a subscription token brings data, info and overrides', async (t) => {
  const server = await startServer(t, { channel: openChannels({ ...HISTORY, presence: true }) });
  const client = await server.connect();
  const subscribe = (channel, claims) =>
    client.subscribe(channel, { token: signToken({ ...ann, channel, ...claims }) });

  assert.deepEqual(await subscribe('$a', { data: [1], info: 'host' }), { data: [1] });
  assert.equal((await member(server, client, '$a')).chan_info, 'host');
  assert.deepEqual(await subscribe('$b', { b64data: base64([2]), b64info: base64(3) }), {
    data: [2],
  });
  assert.equal((await member(server, client, '$b')).chan_info, 3);

  const on = { value: true };
  const override = { presence: {}, force_recovery: on, join_leave: on, force_push_join_leave: on };
  assert.equal((await subscribe('$c', { override })).recoverable, true);
  assert.equal((await client.nextPush()).join.info.user, 'ann');
  assert.equal(await member(server, client, '$c'), undefined);
});

test('a token with a malformed server_tags_filter is refused by every command that takes one', async (t) => {
  const server = await startServer(t, { channel: openChannels() });
  const server_tags_filter = { key: 'role', cmp: 'eq', value: 'viewer' };
  const lasting = { ...ann, exp: unixTime(3600) };
  const forConnection = { token: signToken({ ...lasting, subs: { a: { server_tags_filter } } }) };
  const forChannel = (claims) =>
    ({ channel: 'a', token: signToken({ ...lasting, channel: 'a', ...claims }) });

  assert.equal(await (await server.open()).outcome('connect', forConnection), 3500);
  await server.logged(/subs.*server_tags_filter.* is malformed: this cmp needs val/);
  const refreshing = await server.connect({ claims: { ...lasting, subs: { a: {} } } });
  assert.equal(await refreshing.outcome('refresh', forConnection), 3500);

  const client = await server.connect();
  assert.equal(await client.outcome('subscribe', forChannel({ server_tags_filter })), 103);
  assert.equal(await client.outcome('subscribe', forChannel()), 'ok');
  assert.equal(await client.outcome('sub_refresh', forChannel({ server_tags_filter })), 3500);
});

test('subscription tokens can have settings of their own, which inherit nothing', async (t) => {
  const server = await startServer(t, {
    client: {
      token: { audience: 'chat' },
      subscription_token: { enabled: true, hmac_secret_key: 'for channels' },
    },
  });
  const client = await server.connect({ claims: { aud: 'chat' } });
  const subscribe = (token) => client.outcome('subscribe', { channel: 'a', token });

  assert.equal(await subscribe(signToken({ ...ann, channel: 'a', aud: 'chat' })), 103);
  assert.equal(
    await subscribe(signToken({ ...ann, channel: 'a' }, { secret: 'for channels' })),
    'ok',
  );
});
