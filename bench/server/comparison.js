// Two contenders under the same load, and the table of how they did.

/**
 * @typedef {object} Settings
 * @property {(count: number) => number} scaled  A full-size count, at the size asked for.
 * @property {number} seconds  The length of a timed load.
 *
 * @typedef {Record<string, number>} Sample  One trial's figures, by key.
 *
 * @typedef {object} Contender
 * @property {string} name
 * @property {'gyre' | 'centrifugo'} program
 * @property {import('./server.js').Config} config
 * @property {(trial: import('./trial.js').Trial) => Promise<Sample>} run
 *
 * @typedef {object} Figure
 * @property {string} key
 * @property {string} label
 * @property {number} [maxRatio]  A target for the subject over the baseline.
 * @property {number} [max]  A target for the subject alone.
 *
 * @typedef {object} Comparison
 * @property {string} title
 * @property {[subject: Contender, baseline: Contender]} contenders
 * @property {Figure[]} figures
 *
 * @typedef {(settings: Settings) => Comparison[]} Scenario
 */

/**
 * @param {Contender['config']} config
 * @param {Contender['run']} run
 * @returns {Comparison['contenders']}
 */
export function besideCentrifugo(config, run) {
  return [
    { name: 'Gyre', program: 'gyre', config, run },
    { name: 'Centrifugo', program: 'centrifugo', config, run },
  ];
}

/** @param {number} value */
export function format(value) {
  const digits = Number.isInteger(value) || Math.abs(value) >= 100 ? 0 : 2;
  return value.toLocaleString('en-US', {
    minimumFractionDigits: digits,
    maximumFractionDigits: digits,
  });
}

/** @param {number[]} values */
function median(values) {
  const sorted = [...values].sort((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/**
 * A machine's speed drifts, so each ratio is taken within a round.
 * @param {Figure} figure
 * @param {Sample[][]} rounds
 */
function figureRow({ key, label, maxRatio, max }, rounds) {
  const [subject, baseline] = [0, 1].map((side) => median(rounds.map((round) => round[side][key])));
  const ratios = rounds.map(([first, second]) => first[key] / second[key]);
  const [ratio, least, most] = [median(ratios), Math.min(...ratios), Math.max(...ratios)];

  const row = [`  ${label}`, format(subject), format(baseline)];
  if (max !== undefined)
    return [...row, '', '', `<= ${format(max)}`, subject <= max ? 'met' : 'MISSED'];
  row.push(`${ratio.toFixed(2)}x`, `${least.toFixed(2)}-${most.toFixed(2)}`);
  if (maxRatio !== undefined) row.push(`<= ${maxRatio}x`, ratio <= maxRatio ? 'met' : 'MISSED');
  return row;
}

/** @param {Map<Comparison, Sample[][]>} results  For each round, a sample from each contender. */
export function table(results) {
  const rows = [...results].flatMap(([{ title, contenders, figures }, rounds]) => [
    [],
    [title, ...contenders.map(({ name }) => name), 'ratio', 'range', 'target'],
    ...figures.map((figure) => figureRow(figure, rounds)),
  ]);
  const pad = (/** @type {string} */ cell, /** @type {number} */ column) => {
    const width = Math.max(...rows.map((row) => row[column]?.length ?? 0));
    return column === 0 ? cell.padEnd(width) : cell.padStart(width);
  };
  return rows.map((row) => row.map(pad).join('  ')).join('\n');
}
