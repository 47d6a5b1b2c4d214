// A server on which a cookie logs the user in, with every transport on.
import { startBackend } from './backend.js';
import { startServer } from './server.js';
import { ALL_TRANSPORTS } from './streams.js';

/**
 * `{ server, backend }`. The backend disconnects every client, so that each stream
 * ends by itself. Its `calls` show who got as far as the connect proxy, and with which cookie.
 */
export async function startCookieLogin(t, client, config) {
  const backend = await startBackend(t);
  backend.on('connect', { disconnect: { code: 4501, reason: 'seen' } });
  const connect = backend.proxy('connect', { enabled: true, http_headers: ['Cookie'] });
  const server = await startServer(t, {
    ...ALL_TRANSPORTS,
    client: { proxy: { connect }, ...client },
    ...config,
  });
  return { server, backend };
}
