import {
  STANDARD, conversation, ecKey, edKey, jwkOf, rsaKey, serveKeySets, signToken, signWith, token,
  unixTime,
} from './support/index.js';

const over = ['json'];
const ACCEPTED = /"connect"/;
const encode = (text) => Buffer.from(text).toString('base64url');

async function tryTokens(s, tokens) {
  for (const token of tokens) await s.attempt({ token });
}

conversation('the form of a token', { config: STANDARD, over, shows: [ACCEPTED, 3500] }, (s) => {
  const [header, claims, signature] = token().split('.');
  return tryTokens(s, [
    ...['HS256', 'HS384', 'HS512'].map((alg) => token({}, { alg })),
    token({}, { secret: 'another secret' }),
    `${header}.${claims}`,
    `${header}.${claims}.`,
    `${header}.${claims}.${signature}=`,
    `${header}.${claims}.${signature}.`,
    `${header}.${claims}.${signature.slice(0, -4)}`,
    `${header}.${encode('{"sub":"bob"}')}.${signature}`,
    ` ${token()}`,
    `${encode('{"alg":"none"}')}.${claims}.`,
    `${encode('{}')}.${claims}.${signature}`,
    signToken([]),
    signToken('ann'),
    signWith(ecKey('P-256'), { alg: 'ES256' }),
  ]);
});

conversation(
  'the claims of a connection token',
  { config: STANDARD, over, shows: [100, 109, 110, 3500, /<up to 31536000>/] },
  (s) => {
    const [past, future] = [unixTime(-1000), unixTime(1000)];
    const claims = [
      ...[0, past, future, future + 0.5, 'soon', true, 4e9].map((exp) => ({
        exp,
      })),
      ...[past, future, {}].map((nbf) => ({ nbf })),
      ...[future, 'now'].map((iat) => ({ iat })),
      ...[0, -1, past, future + 1000, `${future}`, future + 0.5].map((at) => ({
        exp: future,
        expire_at: at,
      })),
      { exp: past, expire_at: future },
      ...[42, null, undefined].map((sub) => ({ sub })),
      ...['id', 1].map((jti) => ({ jti })),
      ...['a', ''].map((channel) => ({ channel })),
      ...['a', [1], null].map((channels) => ({ channels })),
      ...[[], { a: null }, { a: { b64data: '!' } }, { a: { b64info: '!' } }].map((subs) => ({
        subs,
      })),
      ...['', [], 1].map((aud) => ({ aud })),
      { iss: 1 },
      { b64info: '!' },
      { meta: { plan: 'gold' }, unknown: [1] },
      { channel: 'a', exp: past },
    ];
    return tryTokens(
      s,
      claims.map((claim) => token(claim)),
    );
  },
);

conversation('connection info', { config: STANDARD, shows: [/"conn_info":"wins"/] }, async (s) => {
  for (const claims of [
    { info: [1, { a: null }] },
    { info: null },
    { info: 1, b64info: btoa('"wins"') },
  ]) {
    await (await s.connect('ann', { claims, channels: ['room:a'] })).leave();
  }
});

conversation(
  'subscription tokens',
  { config: STANDARD, shows: [102, 103, 109, 110, 3500, /"expires"/, /"chan_info"/] },
  async (s) => {
    const channel = '$room:a';
    const on = (...names) => Object.fromEntries(names.map((name) => [name, { value: true }]));
    const subscribeWith = async (claims, { secret, name = channel, user = 'ann' } = {}) => {
      const ann = await s.connect('ann', { user });
      const own = claims.client === 'own' ? { client: ann.connection.client } : {};
      const signed = token({ channel: name, ...claims, ...own }, { secret });
      await ann.call('subscribe', { channel: name, token: signed });
      await s.api('presence_stats', { channel });
      await ann.leave();
    };
    for (const claims of [
      {},
      { exp: unixTime(1000) },
      { exp: unixTime(1000), expire_at: 0 },
      { expire_at: unixTime(2000) },
      { exp: unixTime(-10) },
      { nbf: unixTime(1000) },
      { expire_at: unixTime(-10) },
      ...[undefined, 'room:a', 'nowhere:a', 1].map((name) => ({ channel: name })),
      ...[undefined, 'bob'].map((sub) => ({ sub })),
      ...['own', 'another', ''].map((client) => ({ client })),
      { info: { seat: 1 }, data: 'welcome' },
      { info: 1, b64info: btoa('2'), data: 3, b64data: btoa('4') },
      { b64info: '!' },
      { b64data: '!' },
      { override: { presence: {}, force_push_join_leave: { value: false } } },
    ]) {
      await subscribeWith(claims);
    }
    await subscribeWith({}, { secret: 'another secret' });
    await subscribeWith({ sub: undefined }, { user: '' });
    await subscribeWith(
      { override: on('join_leave', 'force_push_join_leave') },
      { name: 'shut:a' },
    );
    await subscribeWith({ override: on('force_recovery') }, { name: 'log:a' });
    await subscribeWith({ override: on('force_positioning') }, { name: 'log:a' });
    await subscribeWith({ override: on('force_recovery') }, { name: 'shut:a' });
    await subscribeWith({ override: { force_recovery: { value: false } } }, { name: 'feed:a' });
  },
);

const [rsa, otherRsa, p256, p384, p521, ed] = [
  rsaKey(),
  rsaKey(),
  ecKey('P-256'),
  ecKey('P-384'),
  ecKey('P-521'),
  edKey(),
];

for (const [curve, key] of Object.entries({ 'P-256': p256, 'P-384': p384, 'P-521': p521 })) {
  conversation(
    `static RSA and ${curve} keys`,
    {
      config: {
        'client.token.rsa_public_key': rsa.publicKey,
        'client.token.ecdsa_public_key': key.publicKey,
      },
      over,
      shows: [ACCEPTED, 3500],
    },
    (s) =>
      tryTokens(s, [
        token(),
        token({}, { secret: rsa.publicKey }),
        ...['RS256', 'RS384', 'RS512'].map((alg) => signWith(rsa, { alg })),
        ...['ES256', 'ES384', 'ES512'].map((alg) => signWith(key, { alg })),
        signWith(otherRsa, { alg: 'RS256' }),
        signWith(ed, { alg: 'EdDSA' }),
      ]),
  );
}

for (const [when, validUntil] of Object.entries({
  'for ever': 0,
  'for now': 4e9,
  'no longer': 1,
})) {
  conversation(
    `the previous secret holds ${when}`,
    {
      config: {
        'client.token.hmac_previous_secret_key': 'previous',
        'client.token.hmac_previous_secret_key_valid_until': validUntil,
      },
      over,
      shows: [ACCEPTED, 3500],
    },
    (s) =>
      tryTokens(
        s,
        [undefined, 'previous', 'another'].map((secret) => token({ iat: 0 }, { secret })),
      ),
  );
}

for (const suffix of ['', '_regex']) {
  conversation(
    `audience${suffix} and issuer${suffix}`,
    {
      config: { [`client.token.audience${suffix}`]: 'app', [`client.token.issuer${suffix}`]: 'us' },
      over,
      shows: [ACCEPTED, 109, 3500],
    },
    (s) =>
      tryTokens(s, [
        ...['app', ['web', 'app'], 'apps', 'APP', [], undefined].map((aud) =>
          token({ aud, iss: 'us' }),
        ),
        ...['thus', 'them', undefined].map((iss) => token({ aud: 'app', iss })),
        ...['us', 'them'].map((iss) => token({ aud: 'app', iss, exp: 1 })),
      ]),
  );
}

conversation(
  'user_id_claim',
  { config: { ...STANDARD, 'client.token.user_id_claim': 'uid' }, over, shows: [/"user":"42"/] },
  async (s) => {
    for (const [claims, user] of [
      [{ uid: 'bob' }, 'bob'],
      [{ uid: 42 }, '42'],
      [{ UID: 'bob' }, ''],
      [{}, ''],
    ]) {
      const peer = await s.connect('peer', {
        user,
        claims: { sub: 'ann', channels: ['room:a'], ...claims },
      });
      await peer.leave();
    }
  },
);

conversation(
  'subscription tokens with settings of their own',
  {
    config: {
      'client.token.issuer': 'us',
      'client.subscription_token': { enabled: true, hmac_secret_key: 'own', audience: 'subs' },
    },
    over,
    shows: [103, /"subscribe":\{\}/],
  },
  async (s) => {
    const ann = await s.connect('ann', { claims: { iss: 'us' } });
    for (const [aud, secret] of [
      ['subs', undefined],
      [undefined, 'own'],
      ['subs', 'own'],
    ]) {
      await ann.call('subscribe', {
        channel: '$a',
        token: token({ channel: '$a', aud }, { secret }),
      });
    }
  },
);

conversation(
  'signatures left unchecked',
  {
    config: { 'client.insecure_skip_token_signature_verify': true },
    over,
    shows: [ACCEPTED, 109, 3500],
  },
  (s) =>
    tryTokens(s, [
      token({}, { secret: 'another' }),
      token({ exp: 1 }, { secret: 'another' }),
      signWith(rsa, { alg: 'PS256' }),
      'not a token',
    ]),
);

const { url } = await serveKeySets({
  '/keys': [
    jwkOf(rsa, { kid: 'rsa' }),
    jwkOf(rsa, { kid: 'rs384', alg: 'RS384' }),
    jwkOf(rsa, { kid: 'cipher', use: 'enc' }),
    jwkOf(p256, { kid: 'p256' }),
    jwkOf(p521, { kid: 'p521', alg: 'ES512' }),
    jwkOf(ed, { kid: 'ed', alg: 'EdDSA' }),
  ],
  '/red/keys': [jwkOf(rsa, { kid: 'same' })],
  '/blue/keys': [jwkOf(otherRsa, { kid: 'same' })],
});

conversation(
  'keys from a JWKS endpoint',
  {
    config: { 'client.token.jwks_public_endpoint': `${url}/keys`, 'client.token.issuer': 'us' },
    over,
    shows: [ACCEPTED, 109, 3500],
  },
  (s) =>
    tryTokens(s, [
      ...['rsa', 'rs384'].flatMap((kid) =>
        ['RS256', 'RS384'].map((alg) => signWith(rsa, { alg, kid })),
      ),
      ...['cipher', 'p256', undefined].map((kid) => signWith(rsa, { alg: 'RS256', kid })),
      signWith(otherRsa, { alg: 'RS256', kid: 'rsa' }),
      signWith(p256, { alg: 'ES256', kid: 'p256' }),
      signWith(p256, { alg: 'ES384', kid: 'p256' }),
      signWith(p521, { alg: 'ES512', kid: 'p521' }),
      signWith(ed, { alg: 'EdDSA', kid: 'ed' }),
      signWith(ed, { alg: 'EdDSA', kid: 'ed' }, { iss: 'us', exp: 1 }),
      token(),
    ]),
);

conversation(
  'a JWKS endpoint for each issuer',
  {
    config: {
      'client.token.issuer_regex': '^realm-(?P<realm>red|blue)$',
      'client.token.jwks_public_endpoint': `${url}/{{realm}}/keys`,
    },
    over,
    shows: [ACCEPTED, 3500],
  },
  (s) =>
    tryTokens(
      s,
      ['realm-red', 'realm-blue', 'realm-green'].flatMap((iss) =>
        [rsa, otherRsa].map((key) => signWith(key, { alg: 'RS256', kid: 'same' }, { iss })),
      ),
    ),
);
