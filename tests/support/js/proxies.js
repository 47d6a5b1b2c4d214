// Servers whose proxies call a Backend.
import { startBackend } from './backend.js';
import { merge, startServer } from './server.js';
import { ALL_TRANSPORTS } from './transports.js';

/** The `rpc` section that sends every method but `ping` to `proxy`. */
export function rpcThrough(proxy) {
  return { proxy, without_namespace: { proxy_enabled: true }, ping: { enabled: true } };
}

/**
 * `config` with a proxy to `backend` for each event in `proxies`, which has each one's options.
 * The proxies of channels are used only where `config` has a namespace that enables them.
 */
export function withProxies(backend, proxies, config = {}) {
  const sections = Object.entries(proxies).map(([event, options]) => {
    const proxy = backend.proxy(event, options);
    if (event === 'rpc') return { rpc: rpcThrough(proxy) };
    return ['connect', 'refresh'].includes(event)
      ? { client: { proxy: { [event]: { enabled: true, ...proxy } } } }
      : { channel: { proxy: { [event]: proxy } } };
  });
  return [...sections, config].reduce(merge);
}

/** Starts a Backend, and a server that calls it as in withProxies(): `{ backend, server }`. */
export async function startProxied(t, proxies, config) {
  const backend = await startBackend(t);
  return { backend, server: await startServer(t, withProxies(backend, proxies, config)) };
}

/**
 * As startProxied(), with every transport on, and a cookie for a login. The backend disconnects
 * every client, so that each stream ends by itself. Its `calls` show who got as far as the connect
 * proxy, and with which cookie.
 */
export async function startCookieLogin(t, client = {}, config = {}) {
  const connect = { http_headers: ['Cookie'] };
  const started = await startProxied(t, { connect }, { ...ALL_TRANSPORTS, client, ...config });
  started.backend.on('connect', { disconnect: { code: 4501, reason: 'seen' } });
  return started;
}
