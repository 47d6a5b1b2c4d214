// The command line of `./dev bench`.
import { mkdirSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { parseArgs } from 'node:util';
import { GROUPS, SCENARIOS, scenariosNamed } from '../scenarios/index.js';
import { chart } from './chart.js';
import { assignCores } from './machine.js';
import { profile } from './profile.js';
import { executable } from './program.js';
import { report } from './report.js';
import { loadResults, saveResults, startResult } from './results.js';
import { runRounds } from './runner.js';
import { BUILD, SERVERS, locate } from './servers.js';
import { passed } from './statistics.js';

/**
 * @typedef {import('./results.js').Results} Results
 * @typedef {ReturnType<typeof readCommandLine>} Request
 */

const SCENARIO_LIST = Object.entries(GROUPS).flatMap(([group, scenarios]) => [
  `  ${group}`,
  ...Object.entries(scenarios).map(([name, { title }]) => `    ${name.padEnd(27)}${title}`),
]);

const USAGE = `Usage: ./dev bench [SCENARIO...] [FLAG...]

Name scenarios, their groups, or what comes before a slash. With no name, all run.

${SCENARIO_LIST.join('\n')}

  --rounds N         Times that each contender runs (5 in headline, 20 in ring, else 3)
  --seconds N        The length of a timed load (3)
  --scale N          Multiplies the numbers of clients and channels (1)
  --only A,B         Runs only these beside Gyre: ${Object.keys(SERVERS).join(', ')}
  --out DIRECTORY    For results.json, results.md and chart.svg (build/bench-results)
  --resume           Keeps the saved rounds, and runs those that are missing
  --report           Runs nothing, and remakes the tables and the chart from results.json
  --against PROGRAM  Compares Gyre with another build of it, or several, and saves nothing.
                     For other flags or variables, name a script that ends in exec.
  --profile          Runs Gyre once under perf, and prints where its CPU goes

Results are saved after every round. A scenario's new results replace its own, and no other's.
GYRE_BIN, GYRE_BENCH_BIN, GYRE_FLOOR_BIN, CENTRIFUGO_BIN, NATS_BIN, and NGINX_BIN with
NCHAN_MODULE name ready programs. Two cores are needed, and \`ulimit -n\` of 20,000.
The status is 1 if a run failed or Gyre lost a message.

See also ./dev bench queues.`;

/**
 * @param {string} flag
 * @param {string | undefined} text
 */
function positive(flag, text) {
  const value = Number(text);
  if (value > 0 && Number.isFinite(value)) return value;
  throw new Error(`--${flag} is '${text}'; it must be a number above 0`);
}

/**
 * @param {import('../scenarios/index.js').Scenario} scenario
 * @param {{ only?: string, against?: string[], profile?: boolean }} flags
 */
function contendersOf({ contenders }, { only, against, profile }) {
  const [gyre] = contenders;
  if (profile) return [gyre];
  if (against) {
    const builds = [...new Set(against)].map((file) => executable(file, 'see --against'));
    return [gyre, ...builds.map((program) => ({ ...gyre, name: program, program }))];
  }
  const known = Object.keys(SERVERS);
  const chosen = only?.split(',') ?? known;
  const unknown = chosen.find((name) => !known.includes(name));
  if (unknown !== undefined) throw new Error(`no server '${unknown}'; choose from: ${known.join(' ')}`);
  return contenders.filter(({ server }) => server === 'gyre' || chosen.includes(server));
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
      // For ./dev, which builds or installs them.
      'list-programs': { type: 'boolean' },
      help: { type: 'boolean', short: 'h' },
    },
  });
  const modes = ['resume', 'report', 'against', 'profile'].filter((mode) => mode in flags);
  if (modes.length > 1) throw new Error(`--${modes.join(' and --')} do not go together`);

  const chosen = positionals.length > 0 ? new Map(positionals.flatMap(scenariosNamed)) : SCENARIOS;
  return {
    flags,
    scenarios: [...chosen].map(([name, scenario]) => ({
      name,
      scenario: { ...scenario, contenders: contendersOf(scenario, flags) },
      rounds: Math.ceil(positive('rounds', flags.rounds ?? String(scenario.rounds ?? 3))),
    })),
    settings: { seconds: positive('seconds', flags.seconds), scale: positive('scale', flags.scale) },
    directory: path.resolve(flags.out ?? path.join(BUILD, 'bench-results')),
  };
}

/** @param {Request} request */
function programsFor({ flags, scenarios }) {
  if (flags.report) return [];
  const programs = scenarios.flatMap(({ scenario: { contenders, tools = [] } }) => [
    ...contenders.map(({ server }) => server),
    ...tools,
  ]);
  return [...new Set(programs), 'generator', ...(flags.profile ? ['perf'] : [])];
}

/**
 * Writes the tables and the chart of all the saved results, and returns the tables.
 * @param {string} directory
 * @param {Results} results
 */
function writeReport(directory, results) {
  const entries = [...SCENARIOS].flatMap(([name, scenario]) =>
    results[name] ? [{ name, scenario, result: results[name] }] : [],
  );
  if (entries.length === 0) throw new Error(`${directory} holds no results`);
  const tables = report(entries);
  writeFileSync(path.join(directory, 'results.md'), tables);
  writeFileSync(path.join(directory, 'chart.svg'), chart(entries));
  return tables;
}

/** @param {Request} request */
async function profileEach({ scenarios, settings, directory }) {
  const cores = assignCores();
  mkdirSync(directory, { recursive: true });
  for (const { name, scenario } of scenarios) {
    console.log(`${name}: ${scenario.title}\n`);
    const run = { scenario, contender: scenario.contenders[0], settings, cores };
    console.log(`${await profile(run, path.join(directory, `${name.replace('/', '-')}.perf`))}\n`);
  }
}

/** @param {Request} request */
async function measureEach({ flags, scenarios, settings, directory }) {
  const environment = { settings, cores: assignCores() };
  const results = flags.against ? {} : loadResults(directory);
  const plans = scenarios.map((entry) => ({
    ...entry,
    result: startResult(entry.scenario, environment, flags.resume ? results[entry.name] : undefined),
  }));

  if (flags.against) {
    await runRounds(plans, environment);
  } else {
    mkdirSync(directory, { recursive: true });
    await runRounds(plans, environment, ({ name, result }) => {
      results[name] = result;
      saveResults(directory, results);
      writeReport(directory, results);
    });
    console.error(`results.md, chart.svg and results.json are in ${directory}`);
  }
  console.log(report(plans));
  if (!plans.every(({ result }) => passed(result))) process.exitCode = 1;
}

async function main() {
  const request = readCommandLine();
  const { flags, directory } = request;
  if (flags.help) return console.log(USAGE);
  if (flags['list-programs']) return console.log(programsFor(request).join(' '));
  if (flags.report) return console.log(writeReport(directory, loadResults(directory)));
  locate('generator');
  await (flags.profile ? profileEach(request) : measureEach(request));
}

// Exiting ends the servers and the generator too.
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => process.exit(1));
await main().catch((error) => {
  console.error(`bench: ${error.message}`);
  process.exit(1);
});
