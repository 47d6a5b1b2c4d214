// Differences in tokens and key sets.
import {
  codeOf, configFile, jwkOf, rsaKey, serveKeySets, signWith, token, unixTime,
} from '../support/index.js';

const [key, weakKey] = [rsaKey(), rsaKey(1024)];
const keyServer = await serveKeySets({
  '/no-use': [jwkOf(key, { kid: 'a', use: undefined })],
  '/broken': [{ kty: 'RSA', use: 'sig', kid: 'b', n: '!', e: '!' }, jwkOf(key, { kid: 'a' })],
  '/slash/': [jwkOf(key, { kid: 'a' })],
  '/weak': [jwkOf(weakKey, { kid: 'a' })],
  '/unfit': [jwkOf(key, { kid: 'a', key_ops: ['encrypt'] })],
  '/counted': [jwkOf(key, { kid: 'a' })],
});
const jwks = (path, checks = { issuer: 'us' }) => ({
  'client.token': { jwks_public_endpoint: keyServer.url + path, ...checks },
});
const tryToken = async (s, token) => codeOf(await s.attempt({ token }));
const tryKey = (s, kid = 'a') => tryToken(s, signWith(key, { alg: 'RS256', kid }));

export const TOKEN_DIFFERENCES = [
  {
    subject: 'Claim names in another letter case',
    play: (s) => tryToken(s, token({ exp: 1, Exp: unixTime(1000) })),
    centrifugo: 0,
    gyre: 109,
  },
  {
    subject: 'A token that RFC 7515 or 7519 rules out',
    config: { 'client.token.rsa_public_key': key.publicKey },
    play: async (s) => [
      await tryToken(s, signWith(key, { alg: 'RS256', crit: ['x'], x: 1 })),
      await tryToken(s, token({ exp: `${unixTime(1000)}` })),
      await tryToken(s, token({ exp: null })),
    ],
    centrifugo: [0, 0, 0],
    gyre: [3500, 3500, 3500],
  },
  {
    subject: 'A user or a channel with U+FFFD or a lone surrogate, in a token',
    play: (s) => tryToken(s, token({ sub: 'a\ud800' })),
    centrifugo: 0,
    gyre: 3500,
  },
  {
    subject: '`expire_at` in the `subs` of a token',
    play: (s) => tryToken(s, token({ subs: { a: { expire_at: 1 } } })),
    centrifugo: 0,
    gyre: 109,
  },
  {
    subject: 'A token with `aud`, where no audience or issuer is set',
    play: (s) => tryToken(s, token({ aud: 'mail' })),
    centrifugo: 0,
    gyre: 3500,
  },
  {
    subject: 'A token with `cnf`, or with a malformed `caps`, `allow` or `server_tags_filter`',
    play: (s) => tryToken(s, token({ subs: { a: { server_tags_filter: { cmp: 'like' } } } })),
    centrifugo: 0,
    gyre: 3500,
  },
  {
    subject: 'A `user_id_claim` that is neither a string nor a number',
    config: { 'client.token.user_id_claim': 'uid' },
    play: (s) => tryToken(s, token({ uid: false })),
    centrifugo: 0,
    gyre: 3500,
  },
  {
    subject: 'PS256, PS384 and PS512',
    config: { 'client.token.rsa_public_key': key.publicKey },
    play: (s) => tryToken(s, signWith(key, { alg: 'PS256' })),
    centrifugo: 3500,
    gyre: 0,
  },
  {
    subject: 'An RSA key below 2048 bits',
    config: jwks('/weak'),
    play: (s) => tryToken(s, signWith(weakKey, { alg: 'RS256', kid: 'a' })),
    centrifugo: 0,
    gyre: 3500,
  },
  {
    subject: 'A JWKS endpoint with no audience or issuer',
    startsWith: {
      files: configFile({ client: { token: { jwks_public_endpoint: `${keyServer.url}/counted` } } }),
    },
    centrifugo: 'listens',
    gyre: 1,
  },
  {
    subject: '`issuer_regex` and `audience_regex` with a JWKS endpoint',
    config: jwks('/counted', { issuer_regex: 'us' }),
    play: (s) => tryToken(s, signWith(key, { alg: 'RS256', kid: 'a' }, { iss: 'us-2' })),
    centrifugo: 0,
    gyre: 3500,
  },
  {
    subject: 'A JWKS URL that ends in `/`',
    config: jwks('/slash/'),
    play: tryKey,
    centrifugo: 3500,
    gyre: 0,
  },
  {
    subject: 'A JWKS endpoint that fails',
    config: jwks('/failing'),
    play: tryKey,
    centrifugo: 3500,
    gyre: 100,
  },
  {
    subject: 'A JWKS key without `use`',
    config: jwks('/no-use'),
    play: tryKey,
    centrifugo: 3500,
    gyre: 0,
  },
  {
    subject: 'A JWKS key whose `key_ops` lack `verify`',
    config: jwks('/unfit'),
    play: tryKey,
    centrifugo: 0,
    gyre: 3500,
  },
  {
    subject: 'A JWKS key that cannot be parsed',
    config: jwks('/broken'),
    play: tryKey,
    centrifugo: 3500,
    gyre: 0,
  },
  {
    subject: 'Tokens with an unknown `kid`',
    config: jwks('/counted'),
    async play(s) {
      const before = keyServer.calls.length;
      const codes = [await tryKey(s, 'unknown'), await tryKey(s, 'also unknown')];
      return { codes, fetches: keyServer.calls.length - before };
    },
    centrifugo: { codes: [3500, 3500], fetches: 2 },
    gyre: { codes: [3500, 100], fetches: 1 },
  },
];
