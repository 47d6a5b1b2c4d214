import { once } from 'node:events';
import http from 'node:http';
import { LEEWAY_S, signToken, unixTime } from '../../../support/js/index.js';

/**
 * The backend that gives a user tokens, at /connection and /subscription.
 *
 * The very first connection token has expired already. Later tokens last a few seconds and have
 * the `info` "brief"; after issueLastingTokens() they last an hour and have "lasting". So `info`
 * shows which token the server holds.
 */
export class Issuer {
  #listener = http.createServer((request, response) => response.end(this.#token(request.url)));
  #terms = { info: 'brief', ttl: LEEWAY_S };
  #hasIssued = false;
  #user;
  #channel;

  static async open(user, channel) {
    const issuer = new Issuer();
    issuer.#user = user;
    issuer.#channel = channel;
    await once(issuer.#listener.listen(0, '127.0.0.1'), 'listening');
    return issuer;
  }

  get url() {
    return `http://127.0.0.1:${this.#listener.address().port}`;
  }

  issueLastingTokens() {
    this.#terms = { info: 'lasting', ttl: 3600 };
  }

  destroy() {
    this.#listener.close();
    this.#listener.closeAllConnections();
  }

  #token(path) {
    const { info, ttl } = this.#terms;
    const claims = { sub: this.#user, info: { token: info }, exp: unixTime(ttl) };
    if (path === '/subscription') return signToken({ ...claims, channel: this.#channel });
    if (!this.#hasIssued) claims.exp = unixTime(-60);
    this.#hasIssued = true;
    return signToken(claims);
  }
}
