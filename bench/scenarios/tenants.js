// What grants, pattern subscriptions and pages of presence cost as their numbers grow.
//
// In `grants`, no two tokens have the same grants, and only the last entry of each matches. The
// figures include reading and verifying the larger token. In `patterns`, ten clients hold the
// subscriptions, and each publication matches the next one in turn.
import { GYRE, QUIET, RARE_PROBE, crowd, withCpuOfEach } from './common.js';
import { BUSY, CONNECT_CPU, CPU, MEMORY, MICROSECONDS, NODE_AND_REDIS_CPU, P99, field } from './figures.js';

/** @typedef {import('./index.js').Scenario} Scenario */

/** Client 7 is then the user `doc:org-7`, and its first channel has the same name. */
const ORGANISATIONS = { 'channel-prefix': 'doc:org-' };

/** @param {object} options */
const inNamespace = (options) => ({ ...QUIET, 'channel.namespaces': [{ name: 'doc', ...options }] });

/**
 * The flag that gives each token an entry of `caps` for each of `channels`.
 * @param {'exact' | 'wildcard' | 'regex'} match
 * @param {string[]} channels
 */
const granting = (match, channels) => ({
  claims: JSON.stringify({ caps: channels.map((channel) => ({ channels: [channel], match, allow: ['sub'] })) }),
});

/**
 * @param {string} name
 * @param {Parameters<typeof granting>[0]} match
 * @param {(team: number) => string} other  Makes each of the 99 entries that do not match.
 * @param {string} last
 */
const withHundred = (name, match, other, last) => ({
  ...GYRE,
  name,
  load: granting(match, [...Array.from({ length: 99 }, (_, team) => other(team)), last]),
});

/** @type {Omit<Scenario, 'title' | 'figures'>} */
const BESIDE_PATTERNS = {
  command: 'unicast',
  load: { clients: 10, rate: 4000, ...ORGANISATIONS, ...granting('wildcard', ['doc:org-*']) },
  setup: { config: { ...inNamespace({ allow_wildcards: true }), 'client.channel_limit': 1000 } },
  contenders: [
    { ...GYRE, name: '10 patterns', load: { patterns: true } },
    { ...GYRE, name: '10,000 patterns', load: { patterns: true, subscriptions: 1000 } },
    { ...GYRE, name: 'No patterns, 10 channels' },
    { ...GYRE, name: 'No patterns, 10,000 channels', load: { subscriptions: 1000 } },
  ],
  note: 'Ten clients hold the subscriptions. Each publication matches one of them, and they take turns.',
};

const PRESENCE_PAGES = crowd('presence-pages', {
  namespace: { presence: true },
  load: RARE_PROBE,
  // No renewal of presence falls inside a measurement.
  config: { 'client.presence_update_interval': '24h', 'engine.redis.presence_ttl': '48h' },
});
const ROOMS = [
  { ...GYRE, name: 'A room of 15,000' },
  { ...GYRE, name: 'A room of 1,000', load: { scale: 1 / 15 } },
];

/** @param {import('./figures.js').Sample} sample */
const cpuPerPage = (sample) => (1e6 * sample.cpu_ms) / sample.pages;

/** @type {import('./index.js').Group} */
export const TENANTS = {
  grants: {
    title: '2,000 clients connect and subscribe, allowed by the namespace or by their tokens',
    command: 'idle',
    load: { clients: 2000, channels: 2000, ...ORGANISATIONS },
    setup: { config: inNamespace({}) },
    contenders: [
      { ...GYRE, name: 'No grants', config: inNamespace({ allow_subscribe_for_client: true }) },
      { ...GYRE, name: 'One wildcard', load: granting('wildcard', ['{user}*']) },
      withHundred('100 names', 'exact', (team) => `{user}:team-${team}:plan`, '{user}'),
      withHundred('100 wildcards', 'wildcard', (team) => `{user}:team-${team}:*`, '{user}*'),
      withHundred('100 regexes', 'regex', (team) => `^{user}:team-${team}:[a-z0-9]+$`, '^{user}$'),
    ],
    figures: [CONNECT_CPU, MEMORY],
    note: 'No two tokens have the same grants, and only the last entry of each matches.',
  },

  'patterns/memory': {
    title: '4,000 publications a second beside pattern subscriptions',
    ...BESIDE_PATTERNS,
    figures: [CPU, P99, BUSY],
  },
  'patterns/redis': {
    title: 'The same through Redis',
    ...BESIDE_PATTERNS,
    setup: { ...BESIDE_PATTERNS.setup, redis: 'load' },
    tools: ['redis'],
    measure: withCpuOfEach,
    figures: [...NODE_AND_REDIS_CPU, P99],
  },

  'presence-pages/memory': {
    title: "The API's presence in pages of 100",
    ...PRESENCE_PAGES,
    contenders: ROOMS,
    figures: [{ label: 'CPU per page', of: cpuPerPage, show: MICROSECONDS }],
  },
  'presence-pages/redis': {
    title: 'The same from Redis',
    ...PRESENCE_PAGES,
    setup: { ...PRESENCE_PAGES.setup, redis: 'load' },
    tools: ['redis'],
    contenders: ROOMS,
    // A crowd measures one process, so it runs twice, in two rooms.
    measure: (start) =>
      start(async ({ server, generate }) => {
        const [node, redis] = String(server.flags.pid).split(',');
        const nodeCpu = cpuPerPage(await generate({ pid: node }));
        const redisCpu = cpuPerPage(await generate({ pid: redis, 'channel-prefix': 'crowd:second-' }));
        return { nodeCpu, redisCpu };
      }),
    figures: [
      field('nodeCpu', "The node's CPU per page", MICROSECONDS),
      field('redisCpu', "Redis's", MICROSECONDS),
    ],
  },
};
