// @ts-check
// The server under test: its configuration, its channels, and what it holds.
import { readdirSync } from 'node:fs';
import {
  ALL_TRANSPORTS, JOIN_LEAVE, MIB, makeCertificate, openChannels, scrape, startServer, tlsOptions,
  withProxies,
} from '../support/js/index.js';
import { Feed } from './follower.js';

/** @param {number} history_size */
const stream = (history_size) => ({ history_size, history_ttl: '24h', force_recovery: true });
const PRESENCE = { presence: true, allow_presence_for_subscriber: true, ...JOIN_LEAVE };

/** @type {Record<string, Record<string, any>>} */
const NAMESPACES = {
  plain: {},
  news: { ...stream(100), allow_history_for_subscriber: true },
  room: { ...stream(10), ...PRESENCE },
  doc: { ...stream(20), allowed_delta_types: ['fossil'], delta_publish: true },
  queued: {
    ...stream(20), medium_queue: true, shared_position_sync: true, batch_max_delay: '20ms',
  },
  gated: {
    ...stream(20),
    subscribe_proxy_enabled: true,
    sub_refresh_proxy_enabled: true,
    publish_proxy_enabled: true,
  },
  bulk: stream(4),
  state: { slow_consumer: 'latest' },
  brief: { history_size: 5, history_ttl: '1s', history_meta_ttl: '2s', ...PRESENCE },
};

const GAUGES = [
  'centrifugo_node_num_clients',
  'centrifugo_node_num_users',
  'centrifugo_node_num_channels',
  'centrifugo_node_num_subscriptions',
  'centrifugo_client_connections_inflight',
  'centrifugo_client_subscriptions_inflight',
  'centrifugo_proxy_inflight_requests',
  'gyre_proxy_waiting_calls',
  'gyre_queued_bytes',
  'gyre_stalled_connections',
];

/**
 * @param {string} channel
 * @param {string} text
 */
export function feedOf(channel, text) {
  const { history_size: history, slow_consumer } = NAMESPACES[channel.split(':')[0]];
  return new Feed(channel, text, { history, skips: slow_consumer === 'latest' });
}

/** @param {object} backend */
function configuration(backend) {
  const events = ['connect', 'refresh', 'subscribe', 'sub_refresh', 'publish', 'rpc'];
  const proxies = Object.fromEntries(events.map((event) => [event, { timeout: '1s' }]));
  return withProxies(backend, proxies, {
    ...ALL_TRANSPORTS,
    node: { threads: 4 },
    prometheus: { enabled: true },
    websocket: { compression: true },
    uni_websocket: { enabled: true, compression: true },
    client: {
      queue_max_size: 512 * 1024,
      ping_interval: '60s',
      pong_timeout: '55s',
      presence_update_interval: '500ms',
      channel_position_check_delay: '1s',
      expired_sub_close_delay: '100ms',
    },
    channel: openChannels({}, NAMESPACES),
  });
}

/**
 * A server has one port for clients, so TLS is either on that or on the API's.
 * @param {import('../support/js/index.js').Scope} scope
 * @param {object} backend
 * @param {boolean} tlsForClients
 */
export async function startNode(scope, backend, tlsForClients) {
  const issuer = makeCertificate({ name: 'root' });
  const pairs = [1, 2].map(() => tlsOptions(makeCertificate(/** @type {any} */ ({ issuer }))));
  const tlsKey = tlsForClients ? 'tls' : 'internal_tls';
  const http_server = { internal_port: '0', tls_external: tlsForClients, [tlsKey]: pairs[0] };
  const server = await startServer(scope, { ...configuration(backend), http_server });
  const api = await server.internal(tlsForClients ? undefined : issuer.cert);
  const front = tlsForClients ? server.overTls(issuer.cert) : server;
  // Otherwise a burst of requests would look like a leak of descriptors.
  for (const { agent } of [api, front]) agent.maxSockets = 4;

  return {
    server,
    api,
    front,
    /** Values for `http_server` that each give it a good certificate. */
    certificates: pairs.map((pair) => ({ [tlsKey]: pair })),

    descriptors: () => readdirSync(`/proc/${server.process.pid}/fd`).length,

    rssMib: () => server.process.memoryBytes() / MIB,

    async cpuSeconds() {
      return Number((await scrape(api)).sum('process_cpu_seconds_total'));
    },

    /** The gauges that are not at zero, or not there, each with its value. */
    async busyGauges() {
      const metrics = await scrape(api);
      return GAUGES.filter((name) => metrics.sum(name) !== 0)
        .map((name) => `${name} is ${metrics.sum(name)}`);
    },
  };
}

/** @typedef {Awaited<ReturnType<typeof startNode>>} Node */
