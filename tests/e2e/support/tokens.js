import { createHmac } from 'node:crypto';

/** The `client.token.hmac_secret_key` of every server that is not given another. */
export const SECRET = 'end-to-end token secret';

/** Unix seconds, `offset` seconds from now. */
export function unixTime(offset = 0) {
  return Math.floor(Date.now() / 1000) + offset;
}

/** A JWT signed with HS256, HS384 or HS512. */
export function signToken(claims, { secret = SECRET, alg = 'HS256' } = {}) {
  const encode = (part) => Buffer.from(JSON.stringify(part)).toString('base64url');
  const signed = `${encode({ alg, typ: 'JWT' })}.${encode(claims)}`;
  const signature = createHmac(`sha${alg.slice(2)}`, secret).update(signed).digest('base64url');
  return `${signed}.${signature}`;
}
