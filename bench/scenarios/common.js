// The contenders, loads and options that several groups of scenarios use.

/** @satisfies {Record<string, import('./index.js').Contender>} */
export const { GYRE, FLOOR, CENTRIFUGO } = /** @type {const} */ ({
  GYRE: { name: 'Gyre', server: 'gyre' },
  FLOOR: { name: 'Floor', server: 'floor' },
  CENTRIFUGO: { name: 'Centrifugo', server: 'centrifugo' },
});

export const PACED = { clients: 5000, channels: 1, rate: 10 };
export const UNICAST = { clients: 5000, channels: 5000, rate: 10000 };

/** No ping and no log line falls inside a measurement. */
export const QUIET = { 'log.level': 'error', 'client.ping_interval': '24h' };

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
