import { Scope, signJwt, startKeyServer, unixTime } from '../../../support/js/index.js';

/** `expire_at` for what is to expire during a conversation, though not before it is accepted. */
export const soon = () => unixTime(4);

/** A token with exactly this header, signed with the private key of a pair. */
export function signWith({ privateKey }, header, claims = { sub: 'ann', iss: 'us' }) {
  return signJwt(header, claims, { key: privateKey });
}

/** A key server for all the tests of a file. It does not keep the process from ending. */
export async function serveKeySets(sets) {
  const keyServer = await startKeyServer(new Scope(), sets);
  keyServer.server.unref();
  return keyServer;
}
