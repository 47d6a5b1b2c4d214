import { LEEWAY_S, signToken, startBackend, unixTime } from '../../../support/js/index.js';

/**
 * Starts the backend that gives a user tokens, at /connection and /subscription.
 *
 * The very first connection token has expired already. Later tokens last a few seconds and have
 * the `info` "brief"; after issueLastingTokens() they last an hour and have "lasting". So `info`
 * shows which token the server holds.
 */
export async function startIssuer(t, user, channel) {
  let [info, ttl] = ['brief', LEEWAY_S];
  let issued = 0;
  function respond(response, changes) {
    response.end(signToken({ sub: user, info: { token: info }, exp: unixTime(ttl), ...changes }));
  }
  const { url } = (await startBackend(t))
    .on('connection', ({ response }) => respond(response, ++issued === 1 && { exp: unixTime(-60) }))
    .on('subscription', ({ response }) => respond(response, { channel }));
  return { url, issueLastingTokens: () => ([info, ttl] = ['lasting', 3600]) };
}
