import { constants, createHmac, sign } from 'node:crypto';

const PSS = { padding: constants.RSA_PKCS1_PSS_PADDING, saltLength: constants.RSA_PSS_SALTLEN_DIGEST };

/** The `client.token.hmac_secret_key` of every server that is not given another. */
export const SECRET = 'the token secret of the end-to-end tests';

/** Unix seconds, `offset` seconds from now. */
export function unixTime(offset = 0) {
  return Math.floor(Date.now() / 1000) + offset;
}

/** A JWT: HS* is signed with `secret`, RS*, PS* and ES* with the private `key`. */
export function signToken(claims, { secret = SECRET, alg = 'HS256', key, kid } = {}) {
  const encode = (part) => Buffer.from(JSON.stringify(part)).toString('base64url');
  const signed = `${encode({ alg, typ: 'JWT', kid })}.${encode(claims)}`;
  const hash = `sha${alg.slice(2)}`;
  const signature = key
    ? sign(hash, Buffer.from(signed), { key, dsaEncoding: 'ieee-p1363', ...(alg.startsWith('PS') && PSS) })
    : createHmac(hash, secret).update(signed).digest();
  return `${signed}.${signature.toString('base64url')}`;
}
