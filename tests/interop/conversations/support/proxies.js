// Options that hand events to a conversation's backend.
import { proxy } from '../../../support/js/index.js';

const KEYS = {
  connect: 'client.proxy.connect',
  refresh: 'client.proxy.refresh',
  subscribe: 'channel.proxy.subscribe',
  sub_refresh: 'channel.proxy.sub_refresh',
  publish: 'channel.proxy.publish',
  map_publish: 'channel.proxy.map_publish',
  map_remove: 'channel.proxy.map_remove',
  rpc: 'rpc.proxy',
};

/**
 * The default proxies of `events`, each at `url`/event and with `options`. Those of channels still
 * need a namespace that uses them.
 */
export function proxies(url, events, options) {
  const config = {};
  for (const event of events) {
    const enabled = KEYS[event].startsWith('client.') || undefined;
    config[KEYS[event]] = proxy(`${url}/${event}`, { enabled, ...options });
  }
  if (events.includes('rpc')) config['rpc.without_namespace.proxy_enabled'] = true;
  return config;
}
