// Plays scenarios in rounds, each of which has one trial for every contestant.
import { isDeepStrictEqual } from 'node:util';
import { Progress } from './progress.js';
import { describeMachine } from './results.js';
import { fingerprint, locate } from './servers.js';
import { expectedSeconds, loadOf, play } from './trial.js';
import { FLAWS } from './verdicts.js';

/**
 * @typedef {import('./results.js').Heat} Heat
 * @typedef {import('./scenarios.js').Scenario} Scenario
 * @typedef {Pick<import('./trial.js').Trial, 'settings' | 'cores'>} Track
 * @typedef {import('./report.js').Entry & { rounds: number }} Plan  `rounds` includes those played.
 */

/**
 * A heat without rounds, or else `earlier`, which must have been played under the same conditions.
 * @param {Scenario} scenario
 * @param {Track} track
 * @param {Heat} [earlier]
 * @returns {Heat}
 */
export function openHeat(scenario, { settings, cores }, earlier) {
  const { title, contestants } = scenario;
  const conditions = {
    machine: describeMachine(),
    sharedCores: cores.pair.split(',').includes(cores.load),
    settings,
    contestants: contestants.map(({ name, server, aside = false }) => ({ name, server, aside })),
    builds: contestants.map(({ server, program = locate(server) }) => fingerprint(program)),
    generator: fingerprint(locate('generator')),
    loads: contestants.map((contestant) => ({
      ...loadOf({ scenario, contestant, settings }),
      ...contestant.tuning,
    })),
  };
  if (!earlier) {
    return { date: new Date().toISOString().slice(0, 10), conditions, versions: {}, rounds: [] };
  }
  const before = new Map(Object.entries(earlier.conditions));
  const changed = Object.entries(conditions)
    .filter(([key, value]) => !isDeepStrictEqual(value, before.get(key)))
    .map(([key]) => key);
  if (changed.length === 0) return earlier;
  throw new Error(`cannot resume "${title}": it was played with other ${changed.join(' and ')}`);
}

/**
 * The contestants of each round that is left. Every other round is in reverse, so that a drift in
 * the machine's speed favours nobody.
 * @param {Plan} plan
 */
export function roundsLeft({ scenario: { contestants }, heat, rounds }) {
  return Array.from({ length: rounds }, (_, round) =>
    round % 2 === 0 ? contestants : [...contestants].reverse(),
  ).slice(heat.rounds.length);
}

/**
 * @param {Scenario} scenario
 * @param {import('./figures.js').Sample} sample
 */
function summary({ figures: [figure] }, sample) {
  if (sample.failure) return `failed: ${sample.failure}`;
  const flaws = FLAWS.filter(({ applies }) => applies(sample)).map(({ text }) => text);
  return [figure.show(figure.of(sample) ?? NaN), ...flaws].join(', ');
}

/**
 * @param {Plan[]} plans
 * @param {Track} track
 * @param {(plan: Plan) => void} onRound  Called when a round has been added to the plan's heat.
 */
export async function race(plans, track, onRound) {
  const progress = new Progress(
    plans.flatMap((plan) =>
      roundsLeft(plan)
        .flat()
        .map((contestant) => expectedSeconds(loadOf({ ...plan, ...track, contestant }))),
    ),
  );
  for (const plan of plans) {
    const { name, scenario, heat } = plan;
    for (const contestants of roundsLeft(plan)) {
      /** @type {import('./results.js').Round} */
      const round = {};
      for (const contestant of contestants) {
        /** @type {import('./trial.js').Trial['onVersion']} */
        const onVersion = async (version) => {
          heat.versions[contestant.name] ??= await version();
        };
        const sample = await play({ scenario, contestant, ...track, onVersion });
        round[contestant.name] = sample;
        const where = `${name}, round ${heat.rounds.length + 1} of ${plan.rounds}`;
        progress.advance(`${where}: ${contestant.name}: ${summary(scenario, sample)}`);
      }
      heat.rounds.push(round);
      onRound(plan);
    }
  }
}
