// Races Gyre against its peers and the floor. Started by `./dev bench`.
import { mkdirSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { parseArgs } from 'node:util';
import { named, positive, runCommand } from '../server/command.js';
import { shareOutCores } from '../server/machine.js';
import { executable } from '../server/program.js';
import { chart } from './chart.js';
import { profile } from './profile.js';
import { openHeat, race } from './race.js';
import { details, report } from './report.js';
import { loadResults, saveResults } from './results.js';
import { SCENARIOS } from './scenarios.js';
import { BUILD, SERVERS, locate } from './servers.js';
import { delivered } from './verdicts.js';

/**
 * @typedef {import('./race.js').Plan} Plan
 * @typedef {import('./results.js').Results} Results
 * @typedef {import('./scenarios.js').Scenario} Scenario
 * @typedef {ReturnType<typeof readCommandLine>} Request
 */

const USAGE = `Usage: ./dev bench [SCENARIO...] [FLAG...]

${[...SCENARIOS].map(([name, { title }]) => `  ${name.padEnd(19)}${title}`).join('\n')}
  headline           The first five. With no scenario, all run.

  --rounds N         Times that each contestant runs (5 in the first five, 20 in ring, else 3)
  --seconds N        The length of a timed load (3)
  --scale N          Multiplies the numbers of clients and channels (1)
  --only A,B         Runs only these beside Gyre: ${Object.keys(SERVERS).join(', ')}
  --out DIRECTORY    For results.json, results.md and chart.svg (build/bench-results)
  --resume           Keeps the saved rounds, and plays those that are missing
  --report           Runs nothing, and remakes the table and the chart from results.json
  --against PROGRAM  Races Gyre against another build of it, or several, and saves nothing.
                     For other flags or variables, name a script that ends in exec.
  --profile          Runs Gyre once under perf, and prints where its CPU goes

Results are saved after every round. A scenario's new results replace its own, and no other's.
GYRE_BIN, GYRE_BENCH_BIN, GYRE_FLOOR_BIN, CENTRIFUGO_BIN, NATS_BIN, and NGINX_BIN with
NCHAN_MODULE name ready programs. Two cores are needed, and \`ulimit -n\` of 16,000.
The status is 1 if a trial failed or Gyre lost a message. A missed target only shows in the table.

See also ./dev bench queues and ./dev bench server.`;

const HEADLINES = [...SCENARIOS].filter(([, { headline }]) => headline).map(([name]) => name);

/**
 * @param {Scenario} scenario
 * @param {{ only?: string, against?: string[], profile?: boolean }} flags
 */
function contestantsOf({ contestants }, { only, against, profile }) {
  const [gyre] = contestants;
  if (profile) return [gyre];
  if (against) {
    const builds = [...new Set(against)].map((file) => executable(file, 'see --against'));
    return [gyre, ...builds.map((program) => ({ ...gyre, name: program, program }))];
  }
  const servers = new Map(Object.entries(SERVERS));
  const chosen = only?.split(',').map((name) => named('server', servers, name));
  return contestants.filter(
    ({ server }) => !chosen || server === 'gyre' || chosen.includes(SERVERS[server]),
  );
}

function readCommandLine() {
  const { values: flags, positionals } = parseArgs({
    allowPositionals: true,
    options: {
      rounds: { type: 'string' },
      seconds: { type: 'string', default: '3' },
      scale: { type: 'string', default: '1' },
      only: { type: 'string' },
      out: { type: 'string' },
      resume: { type: 'boolean' },
      report: { type: 'boolean' },
      against: { type: 'string', multiple: true },
      profile: { type: 'boolean' },
      // For ./dev, which provides them.
      'list-programs': { type: 'boolean' },
      help: { type: 'boolean', short: 'h' },
    },
  });
  const modes = ['resume', 'report', 'against', 'profile'].filter((mode) => mode in flags);
  if (modes.length > 1) throw new Error(`--${modes.join(' and --')} do not go together`);

  const names = positionals.flatMap((name) => (name === 'headline' ? HEADLINES : name));
  const scenarios = [...new Set(names.length > 0 ? names : SCENARIOS.keys())].map((name) => {
    const scenario = named('scenario', SCENARIOS, name);
    const usual = scenario.rounds ?? (scenario.headline ? 5 : 3);
    return {
      name,
      scenario: { ...scenario, contestants: contestantsOf(scenario, flags) },
      rounds: Math.ceil(positive('rounds', flags.rounds ?? String(usual))),
    };
  });
  return {
    flags,
    scenarios,
    settings: { seconds: positive('seconds', flags.seconds), scale: positive('scale', flags.scale) },
    directory: path.resolve(flags.out ?? path.join(BUILD, 'bench-results')),
  };
}

/** @param {Request} request */
function programsFor({ flags, scenarios }) {
  if (flags.report) return [];
  const servers = scenarios.flatMap(({ scenario }) => scenario.contestants.map((one) => one.server));
  return [...new Set(servers), 'generator', ...(flags.profile ? ['perf'] : [])];
}

/**
 * @param {string} directory
 * @param {Results} results
 */
function writeReport(directory, results) {
  writeFileSync(path.join(directory, 'results.md'), report(results));
  writeFileSync(path.join(directory, 'chart.svg'), chart(results));
}

/**
 * @param {string} directory
 * @param {Results} results
 */
function conclude(directory, results) {
  if (Object.keys(results).length === 0) throw new Error(`${directory} holds no results`);
  writeReport(directory, results);
  console.log(report(results));
  console.error(`results.md, chart.svg and results.json are in ${directory}`);
}

/** @param {Request} request */
async function profileEach({ scenarios, settings, directory }) {
  const cores = shareOutCores();
  mkdirSync(directory, { recursive: true });
  for (const { name, scenario } of scenarios) {
    console.log(`${name}: ${scenario.title}\n`);
    const trial = { scenario, contestant: scenario.contestants[0], settings, cores };
    console.log(`${await profile(trial, path.join(directory, `${name}.perf`))}\n`);
  }
}

/** @param {Request} request */
async function raceAll({ flags, scenarios, settings, directory }) {
  const track = { settings, cores: shareOutCores() };
  const results = flags.against ? {} : loadResults(directory);
  const plans = scenarios.map((entry) => ({
    ...entry,
    heat: openHeat(entry.scenario, track, flags.resume ? results[entry.name] : undefined),
  }));

  if (flags.against) {
    await race(plans, track, () => {});
    console.log(plans.map(details).join('\n\n'));
  } else {
    mkdirSync(directory, { recursive: true });
    await race(plans, track, ({ name, heat }) => {
      results[name] = heat;
      saveResults(directory, results);
      writeReport(directory, results);
    });
    conclude(directory, results);
  }

  const samples = plans.flatMap(({ heat }) => heat.rounds.flatMap(Object.values));
  const sound = plans.every(({ heat }) => delivered(heat)) && !samples.some((one) => one.failure);
  if (!sound) process.exitCode = 1;
}

await runCommand(async () => {
  const request = readCommandLine();
  const { flags, directory } = request;
  if (flags.help) return console.log(USAGE);
  if (flags['list-programs']) return console.log(programsFor(request).join(' '));
  if (flags.report) return conclude(directory, loadResults(directory));
  locate('generator');
  await (flags.profile ? profileEach(request) : raceAll(request));
});
