// Crowds and large calls, each at its full size and at a tenth. gyre-bench plays and checks them
// (bench/load/crowd); this file has the server's options for each.
import { WITH_RSA_TLS } from '../server.js';

/**
 * @typedef {import('../comparison.js').Figure} Figure
 * @typedef {import('../comparison.js').Scenario} Scenario
 *
 * @typedef {object} Crowd
 * @property {object} [namespace]  The options of its channels. The probe's channel has none.
 * @property {import('../server.js').Config} [config]
 * @property {Figure} [figure]  One more than every crowd has.
 */

const MAX_STALL_MS = 50;

/** @type {Figure[]} */
const FIGURES = [
  { key: 'command_stall_ms', label: 'longest stall of a command, ms', max: MAX_STALL_MS },
  { key: 'publication_stall_ms', label: 'of a publication, ms', max: MAX_STALL_MS },
  { key: 'lateness_max_ms', label: "the probe's own worst lateness, ms" },
  { key: 'cpu_ms', label: 'CPU, ms' },
  { key: 'peak_mib', label: 'peak memory, MiB' },
  { key: 'growth_mib', label: 'of that, growth' },
];

const HISTORY = { history_size: 300, history_ttl: '300s', force_recovery: true };

/** @type {Crowd} */
const ROOM = {
  namespace: { join_leave: true, force_push_join_leave: true },
  figure: { key: 'cut_off', label: 'members that the server cut off', max: 0 },
};

/** @type {Record<string, Crowd>} */
export const SETUPS = {
  leave: ROOM,
  join: ROOM,
  handshakes: { config: WITH_RSA_TLS, figure: { key: 'retries', label: 'retries' } },
  presence: { namespace: { presence: true, allow_presence_for_subscriber: true } },
  recoveries: { namespace: HISTORY },
  batch: {},
  'batch-shared': {},
  'batch-separate': {},
  channels: {},
  'channels-unmatched': {},
  revoke: {},
  broadcast: { namespace: HISTORY },
  keys: {
    namespace: HISTORY,
    config: { 'channel.history_memory_limit': 16 << 20 },
    figure: { key: 'refused', label: 'publications refused for now' },
  },
};

/**
 * @param {string} name
 * @param {Crowd} crowd
 * @returns {Scenario}
 */
function scenarioOf(name, { namespace, config, figure }) {
  const namespaces = [{ name: 'crowd', allow_subscribe_for_client: true, ...namespace }];
  /**
   * @param {string} size
   * @param {number} scale
   * @returns {import('../comparison.js').Contender}
   */
  const at = (size, scale) => ({
    name: size,
    program: 'gyre',
    config: { ...config, 'channel.namespaces': namespaces },
    run: (trial) => trial.crowd(name, { scale, 'channel-prefix': 'crowd:' }),
  });
  return ({ scale }) => [
    {
      title: `crowds/${name}`,
      figures: figure ? [...FIGURES, figure] : FIGURES,
      contenders: [at('full', scale), at('a tenth', scale / 10)],
    },
  ];
}

export const CROWDS = new Map(
  Object.entries(SETUPS).map(([name, crowd]) => [name, scenarioOf(name, crowd)]),
);

/** @type {Scenario} */
export const crowds = (settings) => [...CROWDS.values()].flatMap((scenario) => scenario(settings));
