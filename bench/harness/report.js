// The results as Markdown: a table for each scenario.
import { times } from '../scenarios/figures.js';
import { figureOf, ratioTo, warningsOf } from './statistics.js';

/** @typedef {import('./results.js').Entry} Entry */

/** @param {string[]} texts */
export const distinct = (texts) => [...new Set(texts)];

/**
 * The first and the last column are text, and the others are figures.
 * @param {string[]} head
 * @param {string[][]} rows
 */
function table(head, rows) {
  const rule = head.map((_, column) => (column > 0 && column < head.length - 1 ? '---:' : '---'));
  const line = (/** @type {string[]} */ cells) =>
    `| ${cells.map((cell) => cell.replace(/[|<]/g, '\\$&')).join(' | ')} |`;
  return [head, rule, ...rows].map(line).join('\n');
}

/**
 * @param {import('./statistics.js').Spread | undefined} values
 * @param {(value: number) => string} show
 */
function withRange(values, show) {
  if (!values) return '';
  const { median, least, most } = values;
  if (least === most) return show(median);
  const bare = (/** @type {number} */ value) => show(value).replace(/\D+$/, '');
  return `${show(median)} (${bare(least)} to ${bare(most)})`;
}

/** @param {Entry[]} entries */
function preamble(entries) {
  const listed = (/** @type {(result: Entry['result']) => string | string[]} */ of) =>
    distinct(entries.flatMap(({ result }) => of(result))).join('; ');
  return [
    `- Machine: ${listed((result) => result.conditions.machine)}.`,
    `- Programs: ${listed((result) => Object.values(result.versions))}.`,
    `- Measured on ${listed((result) => result.date)}, with the server on one core and the generator on another.`,
    '- A figure is the median of its rounds, with the lowest and the highest.',
    "- A ratio is the first row's main figure over that row's, within a round.",
  ].join('\n');
}

/** @param {Entry} entry */
function section({ name: scenarioName, scenario, result }) {
  const [main, ...others] = scenario.figures;
  const { contenders, settings, sharedCores, loads } = result.conditions;
  const hasRatios = contenders.slice(1).some(({ noRatio }) => !noRatio);
  const rows = contenders.map(({ name, noRatio }, index) => [
    name,
    withRange(figureOf(result, main, name), main.show),
    ...(hasRatios ? [index === 0 || noRatio ? '' : withRange(ratioTo(result, main, name), times)] : []),
    ...others.map((figure) => {
      const values = figureOf(result, figure, name);
      return values ? figure.show(values.median) : '';
    }),
    warningsOf(result, name)
      .map(({ text }) => text)
      .join('; '),
  ]);
  const labels = others.map(({ label }) => label);
  const head = ['', main.label, ...(hasRatios ? ['Ratio'] : []), ...labels, 'Warnings'];

  const { duration } = loads[0];
  const failures = result.rounds
    .flatMap((round) => Object.entries(round))
    .flatMap(([name, { failure }]) => (failure ? [`${name}: ${failure.split('\n')[0]}.`] : []));
  const remarks = [
    `Rounds: ${result.rounds.length}${duration ? `, of ${duration} s` : ''}.`,
    settings.scale !== 1 && `Clients and channels are at ${settings.scale} of these numbers.`,
    scenario.note,
    sharedCores &&
      scenario.contenders[0].twoCores &&
      'With only two cores, the two threads share theirs with the generator.',
    ...distinct(failures),
  ];
  const title = `## ${scenarioName}: ${scenario.title}`;
  return [title, table(head, rows), remarks.filter(Boolean).join(' ')].join('\n\n');
}

/** @param {Entry[]} entries */
export function report(entries) {
  return `${['# Benchmarks', preamble(entries), ...entries.map(section)].join('\n\n')}\n`;
}
