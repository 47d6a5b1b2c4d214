// The one statistic: the median of the rounds, with their range.

/**
 * @typedef {import('../scenarios/figures.js').Figure} Figure
 * @typedef {import('../scenarios/figures.js').Sample} Sample
 * @typedef {import('./results.js').Result} Result
 * @typedef {{ median: number, least: number, most: number }} Spread
 */

/**
 * What makes a run's figures doubtful, and the sign that marks it in the chart.
 * @type {{ sign: string, text: string, applies: (sample: Sample) => boolean }[]}
 */
export const WARNINGS = [
  { sign: '!', text: 'failed', applies: (sample) => 'failure' in sample },
  { sign: '‡', text: 'lost or damaged messages', applies: (sample) => sample.ok === false },
  { sign: '†', text: 'fell behind the load', applies: (sample) => sample.sustained === false },
  { sign: '*', text: 'limited by the generator', applies: (sample) => sample.generator_limited },
];

/**
 * @param {number[]} values  A round without the figure gives NaN, and is left out.
 * @returns {Spread | undefined}
 */
function spread(values) {
  const sorted = values.filter(Number.isFinite).sort((a, b) => a - b);
  const last = sorted.length - 1;
  if (last < 0) return undefined;
  const median = (sorted[last >> 1] + sorted[(last + 1) >> 1]) / 2;
  return { median, least: sorted[0], most: sorted[last] };
}

/**
 * @param {Figure} figure
 * @param {Sample} sample
 */
const read = (figure, sample) => (sample.failure ? NaN : (figure.of(sample) ?? NaN));

/**
 * @param {Result} result
 * @param {Figure} figure
 * @param {string} name  Of a contender.
 */
export function figureOf({ rounds }, figure, name) {
  return spread(rounds.map((round) => read(figure, round[name])));
}

/**
 * The first contender's figure over that of `name`. A machine's speed drifts, so each ratio is
 * taken within a round.
 * @param {Result} result
 * @param {Figure} figure
 * @param {string} name
 */
export function ratioTo({ rounds, conditions }, figure, name) {
  const first = conditions.contenders[0].name;
  return spread(rounds.map((round) => read(figure, round[first]) / read(figure, round[name])));
}

/**
 * @param {Result} result
 * @param {string} name
 */
export function warningsOf({ rounds }, name) {
  return WARNINGS.flatMap(({ sign, text, applies }) => {
    const count = rounds.filter((round) => applies(round[name])).length;
    return count > 0 ? [{ sign, text: `${text} in ${count} of ${rounds.length}` }] : [];
  });
}

/**
 * Whether every run gave figures, and Gyre delivered every message. A peer may lose some.
 * @param {Result} result
 */
export function passed({ rounds, conditions }) {
  return conditions.contenders.every(({ name, server }) =>
    rounds.every(({ [name]: { failure, ok = true } }) => !failure && (ok || server !== 'gyre')),
  );
}
