import { constants, createHmac, createPublicKey, generateKeyPairSync, sign } from 'node:crypto';

const PSS = { padding: constants.RSA_PKCS1_PSS_PADDING, saltLength: constants.RSA_PSS_SALTLEN_DIGEST };

/** The `client.token.hmac_secret_key` of every server that is not given another. */
export const SECRET = 'the token secret of the end-to-end tests';

/** Unix seconds, `offset` seconds from now. */
export function unixTime(offset = 0) {
  return Math.floor(Date.now() / 1000) + offset;
}

/** A JWT with exactly this header. It is signed with the private `key`, or else with `secret`. */
export function signJwt(header, claims, { key, secret }) {
  const encode = (part) => Buffer.from(JSON.stringify(part)).toString('base64url');
  const signed = `${encode(header)}.${encode(claims)}`;
  const hash = header.alg === 'EdDSA' ? null : `sha${header.alg.slice(2)}`;
  const padding = header.alg.startsWith('PS') && PSS;
  const signature = key
    ? sign(hash, Buffer.from(signed), { key, dsaEncoding: 'ieee-p1363', ...padding })
    : createHmac(hash, secret).update(signed).digest();
  return `${signed}.${signature.toString('base64url')}`;
}

/** A JWT with the usual header. HS* is signed with `secret`, the others with the private `key`. */
export function signToken(claims, { secret = SECRET, alg = 'HS256', key, kid } = {}) {
  return signJwt({ alg, typ: 'JWT', kid }, claims, { key, secret });
}

/** As signToken(), for "ann", who is the user in every test that needs only one. */
export const token = (claims, options) => signToken({ sub: 'ann', ...claims }, options);

/** The keys are PEM text, because Node can deadlock when it exports a generated key object. */
const generateKeys = (type, options) => generateKeyPairSync(type, {
  ...options,
  publicKeyEncoding: { type: 'spki', format: 'pem' },
  privateKeyEncoding: { type: 'pkcs8', format: 'pem' },
});

// Each returns `{ publicKey, privateKey }`.
export const rsaKey = (modulusLength = 2048) => generateKeys('rsa', { modulusLength });
export const ecKey = (namedCurve = 'P-256') => generateKeys('ec', { namedCurve });
export const edKey = () => generateKeys('ed25519');

/** The public key of a pair as a JWK, with `fields` added. */
export function jwkOf({ publicKey }, fields) {
  return { ...createPublicKey(publicKey).export({ format: 'jwk' }), use: 'sig', ...fields };
}
