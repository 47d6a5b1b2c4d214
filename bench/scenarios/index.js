// Every scenario of `./dev bench`, and what a scenario consists of.
import { CROWDS } from './crowds.js';
import { FEATURES } from './features.js';
import { MAPS } from './maps.js';
import { MEMORY } from './memory.js';
import { OUTBOX } from './outbox.js';
import { HEADLINE, PEERS } from './peers.js';
import { SCALING } from './scaling.js';
import { SIZES } from './sizes.js';
import { STREAMS } from './streams.js';
import { TENANTS } from './tenants.js';

/**
 * @typedef {'gyre' | 'floor' | 'centrifugo' | 'nats' | 'nchan'} ServerName
 * @typedef {Record<string, unknown>} Config  Options of Gyre or Centrifugo, by their dotted paths.
 * @typedef {Record<string, string | number | boolean>} Load  Flags of gyre-bench.
 *
 * @typedef {object} Tuning  Chooses among the peers' settings, where no one set is always best.
 * @property {boolean} [leastMemory]  Instead of least CPU.
 * @property {boolean} [largeMessages]  Messages are larger than the usual buffers.
 *
 * @typedef {object} Setup  How a server is started.
 * @property {Config} [config]
 * @property {Tuning} [tuning]
 * @property {'ec' | 'rsa'} [tls]  It speaks TLS, with this type of key.
 * @property {number} [pingSeconds]  It pings each client this often. Nchan takes only whole seconds.
 * @property {'server' | 'load'} [redis]  Its engine is a fresh Redis, which runs on this core.
 * @property {boolean} [outbox]  It consumes the outbox of a fresh PostgreSQL, on the load's core.
 * @property {boolean} [connectProxy]  It asks gyre-bench's backend about each connection.
 * @property {boolean} [twoCores]
 * @property {string[]} [launcher]  A command that runs it.
 * @property {Record<string, string>} [env]
 *
 * @typedef {object} Row
 * @property {string} name
 * @property {ServerName} server
 * @property {string} [program]  In place of the server's usual one.
 * @property {string} [command]  In place of the scenario's.
 * @property {Load} [load]  Where it differs from the scenario's.
 * @property {boolean} [noRatio]  It is not comparable with the first contender.
 *
 * @typedef {Row & Setup} Contender  A field of its setup replaces that of the scenario's.
 *
 * @callback Measure  Takes one sample. `start` may be called several times, each for a new server.
 * @param {import('../harness/runner.js').WithTestbed} start
 * @param {Load} load
 * @param {import('../harness/runner.js').Run} run
 * @returns {Promise<import('./figures.js').Sample>}
 *
 * @typedef {object} Scenario
 * @property {string} title
 * @property {string} [command]  The arguments of gyre-bench before its flags. Without them,
 *   `measure` makes the load itself.
 * @property {Load} [load]
 * @property {Setup} [setup]
 * @property {Contender[]} contenders  The first is Gyre, and the others are compared with it.
 * @property {import('./figures.js').Figure[]} figures  The main one is first.
 * @property {string} [headline]  Its title in the chart.
 * @property {number} [rounds]  If three are too few.
 * @property {string} [note]
 * @property {string[]} [tools]  Other programs that it needs, as harness/install.sh names them.
 * @property {Measure} [measure]  If a sample takes more than running the load once.
 *
 * @typedef {Record<string, Scenario>} Group
 */

/** @type {Record<string, Group>} */
export const GROUPS = {
  headline: HEADLINE,
  peers: PEERS,
  scaling: SCALING,
  features: FEATURES,
  tenants: TENANTS,
  streams: STREAMS,
  outbox: OUTBOX,
  maps: MAPS,
  memory: MEMORY,
  crowds: CROWDS,
  sizes: SIZES,
};

export const SCENARIOS = new Map(Object.values(GROUPS).flatMap((group) => Object.entries(group)));

/**
 * The scenarios in the group `word`, or else those whose name is `word` or starts with `word/`.
 * @param {string} word
 */
export function scenariosNamed(word) {
  if (Object.hasOwn(GROUPS, word)) return Object.entries(GROUPS[word]);
  const found = [...SCENARIOS].filter(([name]) => name === word || name.startsWith(`${word}/`));
  if (found.length > 0) return found;
  throw new Error(`no scenario '${word}'; see --help`);
}
