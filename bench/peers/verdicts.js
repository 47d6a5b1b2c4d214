// What the rounds show: medians, ratios, whether a target is met, and where a peer wins.
import { spread } from '../server/comparison.js';
import { isPeer } from './servers.js';

/**
 * @typedef {import('../server/comparison.js').Spread} Spread
 * @typedef {import('./figures.js').Figure} Figure
 * @typedef {import('./figures.js').Sample} Sample
 * @typedef {import('./results.js').Heat} Heat
 *
 * @typedef {object} Verdict
 * @property {'met' | 'missed' | 'incomplete'} outcome  Incomplete: some rival has no figure.
 * @property {Spread} [measured]  Of the figure, or of the ratio to the hardest rival.
 * @property {string} [rival]
 * @property {string[]} doubts
 */

/**
 * What makes a trial's figures doubtful, and its sign in the chart.
 * @type {{ sign: string, text: string, applies: (sample: Sample) => boolean }[]}
 */
export const FLAWS = [
  { sign: '!', text: 'failed', applies: (sample) => 'failure' in sample },
  { sign: '‡', text: 'lost or spoilt messages', applies: (sample) => sample.ok === false },
  { sign: '†', text: 'fell behind the load', applies: (sample) => sample.sustained === false },
  { sign: '*', text: 'limited by the generator', applies: (sample) => sample.generator_limited },
];

/** @param {Heat} heat */
export const subjectOf = (heat) => heat.conditions.contestants[0].name;

/**
 * @param {Figure} figure
 * @param {Sample | undefined} sample
 */
function read(figure, sample) {
  return (sample && figure.of(sample)) ?? NaN;
}

/** @param {number[]} values  Those that are missing are NaN. */
function spreadOfPresent(values) {
  const present = values.filter((value) => !Number.isNaN(value));
  return present.length > 0 ? spread(present) : undefined;
}

/**
 * @param {Heat} heat
 * @param {Figure} figure
 * @param {string} name
 */
export function figureOf(heat, figure, name) {
  return spreadOfPresent(heat.rounds.map((round) => read(figure, round[name])));
}

/**
 * The first contestant's figure over `name`'s. A machine's speed drifts, so each ratio is taken
 * within a round.
 * @param {Heat} heat
 * @param {Figure} figure
 * @param {string} name
 */
export function ratioTo(heat, figure, name) {
  const subject = subjectOf(heat);
  return spreadOfPresent(
    heat.rounds.map((round) => read(figure, round[subject]) / read(figure, round[name])),
  );
}

/**
 * @param {Heat} heat
 * @param {string} name
 */
export function flawsOf({ rounds }, name) {
  return FLAWS.flatMap(({ sign, text, applies }) => {
    const count = rounds.filter((round) => round[name] && applies(round[name])).length;
    return count > 0 ? [{ sign, text: `${text} in ${count} of ${rounds.length}` }] : [];
  });
}

/**
 * Whether the first contestant got every message to every client, in every round.
 * @param {Heat} heat
 */
export function delivered(heat) {
  return heat.rounds.every((round) => round[subjectOf(heat)].ok);
}

/**
 * No figure makes up for a lost message.
 * @param {Heat} heat
 * @param {import('./scenarios.js').Target} target
 * @returns {Verdict}
 */
export function judge(heat, { figure, allows, against }) {
  const subject = subjectOf(heat);
  const contests = against
    ? against.map((rival) => ({ rival, measured: ratioTo(heat, figure, rival) }))
    : [{ rival: undefined, measured: figureOf(heat, figure, subject) }];
  const absent = contests.filter(({ measured }) => !measured);
  const [hardest] = contests
    .flatMap(({ rival, measured }) => (measured ? [{ rival, measured }] : []))
    .sort((a, b) => b.measured.median - a.measured.median);

  const doubts = [
    ...[subject, ...(against ?? [])].flatMap((name) =>
      flawsOf(heat, name).map(({ text }) => `${name} ${text}`),
    ),
    ...absent.map(({ rival = subject }) => `no figure for ${rival}`),
  ];
  const missed = !delivered(heat) || (hardest && !allows(hardest.measured.median));
  return {
    outcome: missed ? 'missed' : absent.length > 0 ? 'incomplete' : 'met',
    ...hardest,
    doubts,
  };
}

/**
 * Each peer and figure in which the peer did better in the median round.
 * @param {Heat} heat
 * @param {Figure[]} figures
 */
export function peerWins(heat, figures) {
  const peers = heat.conditions.contestants.filter(({ server }) => isPeer(server));
  return figures.flatMap((figure) =>
    peers.flatMap(({ name }) => {
      const ratio = figure.better && ratioTo(heat, figure, name);
      if (!ratio) return [];
      const wins = figure.better === 'less' ? ratio.median > 1 : ratio.median < 1;
      return wins ? [{ name, figure, ratio }] : [];
    }),
  );
}
