// Measures a running server under load. Started by `./dev bench server`.
import { cpus } from 'node:os';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { named, positive, runCommand } from './command.js';
import { format, table } from './comparison.js';
import { shareOutCores } from './machine.js';
import { executable } from './program.js';
import { capped } from './scenarios/capped.js';
import { CROWDS, crowds } from './scenarios/crowds.js';
import { durable } from './scenarios/durable.js';
import { history } from './scenarios/history.js';
import { mediums } from './scenarios/mediums.js';
import { recovery } from './scenarios/recovery.js';
import { redis } from './scenarios/redis.js';
import { sizes } from './scenarios/sizes.js';
import { stalls } from './scenarios/stalls.js';
import { storm } from './scenarios/storm.js';
import { subscriptions } from './scenarios/subscriptions.js';
import { transports } from './scenarios/transports.js';
import { Server } from './server.js';
import { Trial } from './trial.js';

/**
 * @typedef {import('./comparison.js').Comparison} Comparison
 * @typedef {import('./comparison.js').Contender} Contender
 * @typedef {import('./comparison.js').Sample} Sample
 */

const USAGE = `Usage: ./dev bench server [SCENARIO...] [FLAG...]

  transports      Memory and CPU over WebSocket, TLS, compression and SSE, beside Centrifugo
  history         CPU per delivery with history and recovery, and without
  recovery        10,000 clients reconnect and recover at once, beside Centrifugo
  subscriptions   Unsubscribe and subscribe in a large channel and in a small one
  mediums         100,000 channels with a medium and without, dropped and made again
  storm           10,000 clients connect through a slow backend, beside a busy channel
  redis           Publications with history on Redis, and their CPU, beside Centrifugo
  durable         Publications a second with history on disk, beside memory and the disk itself
  sizes           Large requests and messages, on both sides of their limits
  stalls          Memory while 10,000 clients do not read
  capped          A node of 256 MiB with a full history, stalled clients and unfinished headers
  crowds          How long crowds and large calls stall a loop, at full size and at a tenth
  crowds/NAME     One of them: leave, join, handshakes, presence, recoveries, batch, batch-shared,
                  batch-separate, channels, channels-unmatched, revoke, broadcast or keys

  --rounds N      Times that each contender runs (3)
  --seconds N     The length of a timed load (3)
  --scale N       Multiplies the numbers of clients and channels (1)

With no scenario, all run. GYRE_BIN, GYRE_BENCH_BIN and CENTRIFUGO_BIN name ready programs.
The status is 1 if a delivery went wrong or the run failed. A missed target only shows in the table.`;

const SCENARIOS = new Map(
  Object.entries({
    transports,
    history,
    recovery,
    subscriptions,
    mediums,
    storm,
    redis,
    durable,
    sizes,
    stalls,
    capped,
    crowds,
  }),
);

const PROGRAMS = {
  gyre: process.env.GYRE_BIN || fileURLToPath(new URL('../../build/gyre', import.meta.url)),
  centrifugo: process.env.CENTRIFUGO_BIN,
};

/** @param {string} name */
function scenarioNamed(name) {
  const [, crowd] = name.match(/^crowds\/(.*)/) ?? [];
  return crowd === undefined ? named('scenario', SCENARIOS, name) : named('crowd', CROWDS, crowd);
}

/** @param {Contender['program']} name */
function locate(name) {
  return executable(PROGRAMS[name] || name, `set ${name.toUpperCase()}_BIN`);
}

/**
 * @param {Comparison} comparison
 * @param {number} round
 * @param {import('./machine.js').Cores} cores
 */
async function playRound({ title, contenders }, round, cores) {
  /** @type {Sample[]} */
  const samples = [];
  // They take turns to go first.
  for (const side of round % 2 === 1 ? [0, 1] : [1, 0]) {
    const { name, program, config, needs, run } = contenders[side];
    console.error(`round ${round}: ${title}: ${name}`);
    const service = await needs?.(cores);
    const options = { ...config, ...service?.config };
    const server = await Server.start(locate(program), options, cores.server);
    samples[side] = await run(new Trial(server), service);
    await server.stop();
    await service?.stop();
    const figures = Object.entries(samples[side]).map(([key, value]) => `${key} ${format(value)}`);
    console.error(`  ${figures.join('; ')}`);
  }
  return samples;
}

async function main() {
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: {
      rounds: { type: 'string', default: '3' },
      seconds: { type: 'string', default: '3' },
      scale: { type: 'string', default: '1' },
      help: { type: 'boolean', short: 'h' },
    },
  });
  if (values.help) return console.log(USAGE);

  const rounds = Math.ceil(positive('rounds', values.rounds));
  const scale = positive('scale', values.scale);
  const settings = {
    seconds: positive('seconds', values.seconds),
    scale,
    scaled: (/** @type {number} */ count) => Math.ceil(count * scale),
  };
  const names = new Set(positionals.length > 0 ? positionals : SCENARIOS.keys());
  const comparisons = [...names].flatMap((name) => scenarioNamed(name)(settings));
  for (const { program } of comparisons.flatMap(({ contenders }) => contenders)) locate(program);

  const cores = shareOutCores();
  /** @type {Map<Comparison, Sample[][]>} */
  const results = new Map(comparisons.map((comparison) => [comparison, []]));
  for (let round = 1; round <= rounds; ++round) {
    for (const [comparison, played] of results)
      played.push(await playRound(comparison, round, cores));
  }
  console.log(`${cpus()[0].model}, the server on one core. Medians; rounds: ${rounds}.`);
  console.log(table(results));
}

await runCommand(main);
