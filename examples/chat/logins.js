// Who is logged in, by a random id in a cookie. It stands in for a web framework's sessions.
import { randomUUID } from 'node:crypto';

const MAX_LOGINS = 10_000;
const ATTRIBUTES = 'Path=/; HttpOnly; SameSite=Strict';

/** @type {Map<string, string>} From id to user, oldest first. */
const users = new Map();

/** @param {string} [cookies] A Cookie header. */
const idIn = (cookies) => cookies?.match(/(?:^|; )chat_login=([^;]*)/)?.[1] ?? '';

/** @param {string} [cookies] */
export const userOf = (cookies) => users.get(idIn(cookies));

/**
 * @param {string} user
 * @returns {string} A Set-Cookie header.
 */
export function start(user) {
  const [oldest] = users.keys();
  if (users.size >= MAX_LOGINS) users.delete(oldest);
  const id = randomUUID();
  users.set(id, user);
  return `chat_login=${id}; ${ATTRIBUTES}`;
}

/**
 * @param {string} [cookies]
 * @returns {string} A Set-Cookie header.
 */
export function end(cookies) {
  users.delete(idIn(cookies));
  return `chat_login=; Max-Age=0; ${ATTRIBUTES}`;
}
