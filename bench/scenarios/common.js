// The contenders, loads and options that several groups of scenarios use.

/** @satisfies {Record<string, import('./index.js').Contender>} */
export const { GYRE, FLOOR, CENTRIFUGO } = /** @type {const} */ ({
  GYRE: { name: 'Gyre', server: 'gyre' },
  FLOOR: { name: 'Floor', server: 'floor' },
  CENTRIFUGO: { name: 'Centrifugo', server: 'centrifugo' },
});

export const PACED = { clients: 5000, channels: 1, rate: 10 };
// With a connection for each, all 64 messages can reach a server at once.
export const BURST = { clients: 1000, channels: 1, outstanding: 64, publishers: 64 };
export const UNICAST = { clients: 5000, channels: 5000, rate: 10000 };

/** No ping and no log line falls inside a measurement. */
export const QUIET = { 'log.level': 'error', 'client.ping_interval': '24h' };

/** The probe then adds next to nothing to the server's CPU. */
export const RARE_PROBE = { 'probe-rate': 1, settle: 0 };

/**
 * Divides the CPU per delivery between the node and its Redis.
 * @type {import('./index.js').Measure}
 */
export const withCpuOfEach = (start) =>
  start(async ({ server, generate }) => {
    const sample = await generate();
    const share = sample.process_cpu_shares[server.program.pid];
    const nodeCpu = (1e9 * share) / sample.deliveries_per_second;
    return { ...sample, share, nodeCpu, redisCpu: sample.cpu_ns_per_delivery - nodeCpu };
  });

/**
 * The options of a namespace that keeps `size` publications and recovers them.
 * @param {number} size
 */
export const history = (size) => ({ history_size: size, history_ttl: '300s', force_recovery: true });

/**
 * The fields of a scenario that runs `gyre-bench crowd NAME`. The crowd's channels are in a
 * namespace of their own, so that the probe's channel has none of their options.
 * @param {string} name
 * @param {import('./index.js').Setup & { namespace?: object, load?: import('./index.js').Load }} more
 */
export function crowd(name, { namespace, load, config, ...setup } = {}) {
  const namespaces = [{ name: 'crowd', allow_subscribe_for_client: true, ...namespace }];
  return {
    command: `crowd ${name}`,
    load: { 'channel-prefix': 'crowd:', ...load },
    setup: { ...setup, config: { ...QUIET, 'channel.namespaces': namespaces, ...config } },
  };
}
