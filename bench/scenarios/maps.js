// What maps cost: many small changes, many loads at once, and a change as the map grows.
//
// Every client keeps a copy of the map, and a run fails unless each copy ends equal to what was
// written. Values have 32 bytes. Clients load with the JavaScript SDK's requests, which name no page
// size. Redis shares the generator's core.
import { CENTRIFUGO, GYRE, RARE_PROBE, crowd } from './common.js';
import { CROWD_CPU, ELAPSED, GROWTH, IN_MS, MICROSECONDS, PERCENT, STALL, field, inUnits } from './figures.js';

/**
 * @typedef {import('./index.js').Scenario} Scenario
 * @typedef {import('./figures.js').Figure} Figure
 */

/**
 * The server's CPU for each of what the sample counts in `key`.
 * @param {string} key
 * @param {string} label
 * @param {Figure['show']} show
 * @returns {Figure}
 */
const cpuPer = (key, label, show) => ({ label, of: (sample) => (1e6 * sample.cpu_ms) / sample[key], show });

const NANOSECONDS = inUnits('ns', 1);
const CPU_PER_CHANGE = cpuPer('changes', 'CPU per change', MICROSECONDS);
/** @type {Figure} */
const BUSY = { label: 'Server busy', of: (sample) => sample.cpu_ms / sample.elapsed_ms, show: PERCENT };

/** @param {object} map */
const mapOf = (map) => ({ subscription_type: 'map', map });

const CURSORS = mapOf({
  mode: 'ephemeral',
  key_ttl: '60s',
  allow_publish_for_subscriber: true,
  client_key: 'user_id',
});

// By default Centrifugo closes a client whose load takes over 5 s, as it does with so many at once.
const PERSISTENT = mapOf({ mode: 'persistent', subscribe_catch_up_timeout: '10m' });

/**
 * @param {string} title
 * @param {object} [map]  More options of the map.
 * @returns {Scenario}
 */
const loading = (title, map) => ({
  title,
  ...crowd('map-load', { namespace: mapOf({ ...PERSISTENT.map, ...map }), load: { timeout: 300 } }),
  contenders: [GYRE, CENTRIFUGO],
  figures: [CROWD_CPU, cpuPer('entries', 'CPU per entry', NANOSECONDS), STALL, ELAPSED, GROWTH],
});

/**
 * @param {string} where
 * @param {Parameters<typeof crowd>[1]} [options]
 * @returns {Scenario}
 */
const atThreeSizes = (where, options) => ({
  title: `100,000 writes to random keys of ${where}, with one subscriber`,
  ...crowd('map-changes', { namespace: PERSISTENT, load: RARE_PROBE, ...options }),
  contenders: [1000, 10_000, 100_000].map((keys) => ({
    ...GYRE,
    name: `${keys.toLocaleString('en-US')} keys`,
    load: { keys },
  })),
  figures: [CPU_PER_CHANGE, ELAPSED],
});

/** @type {import('./index.js').Group} */
export const MAPS = {
  cursors: {
    title: '200 clients of one ephemeral map each write their own key 20 times a second',
    ...crowd('cursors', { namespace: CURSORS, load: RARE_PROBE }),
    contenders: [GYRE, CENTRIFUGO],
    figures: [
      cpuPer('deliveries', 'CPU per delivery', NANOSECONDS),
      BUSY,
      field('change_p50_ms', 'Median latency', IN_MS),
      field('change_p99_ms', 'p99 latency', IN_MS),
    ],
  },

  'map-load': loading('1,000 clients load a map of 10,000 keys at once'),
  'map-load/large-pages': loading('The same in pages of 1,000', { default_page_size: 1000 }),

  'map-size/memory': atThreeSizes('a persistent map in memory'),
  'map-size/expiring': atThreeSizes('a recoverable map in memory', {
    namespace: mapOf({ mode: 'recoverable', key_ttl: '1h' }),
  }),
  'map-size/sqlite': atThreeSizes('a persistent map in SQLite', {
    config: { 'engine.type': 'sqlite', 'engine.sqlite.path': 'maps.db' },
  }),
  'map-size/redis': {
    ...atThreeSizes('a persistent map in Redis', { redis: 'load' }),
    tools: ['redis'],
    // A crowd measures one process, so it runs once for each, on a map of its own.
    measure: (start) =>
      start(async ({ server, generate }) => {
        const [node, redis] = String(server.flags.pid).split(',');
        const sample = await generate({ pid: node });
        const ofRedis = await generate({ pid: redis, 'channel-prefix': 'crowd:second-' });
        return { ...sample, redisCpu: CPU_PER_CHANGE.of(ofRedis) };
      }),
    figures: [CPU_PER_CHANGE, field('redisCpu', "Redis's", MICROSECONDS), ELAPSED],
  },
};
