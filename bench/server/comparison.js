// Two contenders under the same load, and the table of how they did.

/**
 * @typedef {object} Settings
 * @property {(count: number) => number} scaled  A full-size count, at the size asked for.
 * @property {number} scale  What `scaled` multiplies by.
 * @property {number} seconds  The length of a timed load.
 *
 * @typedef {Record<string, number>} Sample  One trial's figures, by key.
 *
 * @typedef {object} Service  What a server depends on. Each trial has a fresh one.
 * @property {import('./server.js').Config} config  The options that lead the server to it.
 * @property {() => Promise<void>} stop
 *
 * @typedef {object} Contender
 * @property {string} name
 * @property {'gyre' | 'centrifugo'} program
 * @property {import('./server.js').Config} config
 * @property {(cores: import('./machine.js').Cores) => Promise<Service>} [needs]
 * @property {(trial: import('./trial.js').Trial, service: any) => Promise<Sample>} run
 *
 * @typedef {object} Figure
 * @property {string} key  The baseline's samples may lack it.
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
 * @param {Contender['needs']} [needs]
 * @returns {Comparison['contenders']}
 */
export function besideCentrifugo(config, run, needs) {
  return [
    { name: 'Gyre', program: 'gyre', config, needs, run },
    { name: 'Centrifugo', program: 'centrifugo', config, needs, run },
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

/** @typedef {{ median: number, least: number, most: number }} Spread */

/**
 * @param {number[]} values
 * @returns {Spread}
 */
export function spread(values) {
  return { median: median(values), least: Math.min(...values), most: Math.max(...values) };
}

/**
 * A machine's speed drifts, so each ratio is taken within a round.
 * @param {Figure} figure
 * @param {Sample[][]} rounds
 */
function figureRow({ key, label, maxRatio, max }, rounds) {
  const [subject, baseline] = [0, 1].map((side) => median(rounds.map((round) => round[side][key])));
  const ratios = rounds.map(([first, second]) => first[key] / second[key]);
  const { median: ratio, least, most } = spread(ratios);

  const alone = !(key in rounds[0][1]);
  const row = [`  ${label}`, format(subject), alone ? '' : format(baseline)];
  if (max !== undefined)
    return [...row, '', '', `<= ${format(max)}`, subject <= max ? 'met' : 'MISSED'];
  if (alone || (baseline === 0 && maxRatio === undefined)) return row;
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
