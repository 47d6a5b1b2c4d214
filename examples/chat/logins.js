// Who is logged in, and their connection tokens. It stands in for a web framework's sessions.
import { randomUUID } from 'node:crypto';
import { SignJWT } from 'jose';
import * as gyre from './gyre.js';

const MAX_LOGINS = 10_000;
const TOKEN_LIFE_SECONDS = 600;

/** @typedef {{ user: string, secret: string, tokenId: string }} Login */

/** @type {Login[]} Oldest first. A user's tabs share one, so that logging out ends them all. */
let logins = [];

const tokenExpiry = () => Math.floor(Date.now() / 1000) + TOKEN_LIFE_SECONDS;

/** @param {string} [authorization] A request's header. */
export const find = (authorization) => logins.find(({ secret }) => authorization === `Bearer ${secret}`);

/** @param {string} user */
export function start(user) {
  const login = logins.find((other) => other.user === user) ?? { user, secret: randomUUID(), tokenId: randomUUID() };
  if (!logins.includes(login)) logins = [...logins, login].slice(-MAX_LOGINS);
  return login;
}

/** A JWT that lets its bearer connect to Gyre. @param {Login} login */
export const signToken = ({ user, tokenId }) =>
  new SignJWT({ sub: user, jti: tokenId, exp: tokenExpiry() })
    .setProtectedHeader({ alg: 'HS256' })
    .sign(Buffer.from(gyre.tokenSecret));

/** Revoking the tokens also closes their connections. @param {Login} login */
export async function end(login) {
  logins = logins.filter((other) => other !== login);
  await gyre.call('revoke_token', { uid: login.tokenId, expire_at: tokenExpiry() })
    .catch((error) => console.error(`Cannot revoke the tokens: ${error.message}`));
}
