// The results as Markdown.
import { times } from './figures.js';
import { SCENARIOS } from './scenarios.js';
import { loadOf } from './trial.js';
import { figureOf, flawsOf, judge, peerWins, ratioTo, subjectOf } from './verdicts.js';

/**
 * @typedef {import('./results.js').Heat} Heat
 * @typedef {import('./results.js').Results} Results
 * @typedef {{ name: string, scenario: import('./scenarios.js').Scenario, heat: Heat }} Entry
 */

/**
 * The scenarios that have results, in their usual order.
 * @param {Results} results
 * @returns {Entry[]}
 */
export function entriesOf(results) {
  return [...SCENARIOS].flatMap(([name, scenario]) =>
    results[name] ? [{ name, scenario, heat: results[name] }] : [],
  );
}

/** @param {string[]} texts */
export const distinct = (texts) => [...new Set(texts)];

/**
 * @param {string[]} head
 * @param {string[][]} rows
 * @param {(column: number) => boolean} isFigure
 */
function table(head, rows, isFigure) {
  const rule = head.map((_, column) => (isFigure(column) ? '---:' : '---'));
  const line = (/** @type {string[]} */ cells) =>
    `| ${cells.map((cell) => cell.replace(/[|<]/g, '\\$&')).join(' | ')} |`;
  return [head, rule, ...rows].map(line).join('\n');
}

/**
 * @param {import('../server/comparison.js').Spread | undefined} values
 * @param {(value: number) => string} show
 */
function withRange(values, show) {
  if (!values) return '';
  const { median, least, most } = values;
  if (least === most) return show(median);
  const bare = (/** @type {number} */ value) => show(value).replace(/\D+$/, '');
  return `${show(median)} (${bare(least)} to ${bare(most)})`;
}

/**
 * @param {Heat} heat
 * @param {import('./figures.js').Figure} figure
 * @param {string} name
 */
function medianOf(heat, figure, name) {
  const values = figureOf(heat, figure, name);
  return values ? figure.show(values.median) : '';
}

/** @param {Entry[]} entries */
function conditions(entries) {
  const listed = (/** @type {(heat: Heat) => string | string[]} */ of) =>
    distinct(entries.flatMap(({ heat }) => of(heat))).join('; ');
  const absent = [...SCENARIOS.keys()].filter((name) => !entries.some((one) => one.name === name));
  return [
    `- Machine: ${listed((heat) => heat.conditions.machine)}.`,
    `- Programs: ${listed((heat) => Object.values(heat.versions))}.`,
    `- Measured on ${listed((heat) => heat.date)}, with the server on one core and the generator on another.`,
    "- A figure is the median of its rounds, with the lowest and the highest. A ratio is Gyre's figure over the other's within a round.",
    ...(absent.length > 0 ? [`- Not run: ${absent.join(', ')}.`] : []),
  ].join('\n');
}

/** @param {Entry[]} entries */
function verdicts(entries) {
  const rows = entries.flatMap(({ name, scenario, heat }) =>
    scenario.targets.map((target) => {
      const { outcome, measured, rival, doubts } = judge(heat, target);
      const whose = rival && Number(target.against?.length) > 1 ? `, against ${rival}` : '';
      const { scale } = heat.conditions.settings;
      return [
        name,
        `${target.figure.label}: ${target.goal}`,
        withRange(measured, target.against ? times : target.figure.show) + whose,
        outcome === 'missed' ? '**missed**' : outcome,
        [...(scale === 1 ? [] : [`at ${scale} of the size`]), ...doubts].join('; '),
      ];
    }),
  );
  const met = rows.filter((row) => row[3] === 'met').length;
  const head = ['Scenario', 'Target', 'Measured', 'Verdict', 'Marks'];
  return `${met} of ${rows.length} are met.\n\n${table(head, rows, () => false)}`;
}

/** @param {Entry[]} entries */
function defeats(entries) {
  const rows = entries.flatMap(({ name: scenarioName, scenario, heat }) =>
    peerWins(heat, scenario.figures).map(({ name, figure, ratio }) => [
      scenarioName,
      figure.label,
      name,
      medianOf(heat, figure, name),
      medianOf(heat, figure, subjectOf(heat)),
      withRange(ratio, times),
    ]),
  );
  if (rows.length === 0) return 'Nowhere in these results.';
  const head = ['Scenario', 'Figure', 'Peer', "The peer's", "Gyre's", 'Ratio'];
  return table(head, rows, (column) => column > 2);
}

/**
 * One scenario's section.
 * @param {Entry} entry
 */
export function details({ name: scenarioName, scenario, heat }) {
  const [main, ...others] = scenario.figures;
  const { contestants, settings, sharedCores } = heat.conditions;
  const alone = contestants.length === 1;
  const rows = contestants.map(({ name, aside }, index) => [
    name,
    withRange(figureOf(heat, main, name), main.show),
    ...(alone ? [] : [index === 0 || aside ? '' : withRange(ratioTo(heat, main, name), times)]),
    ...others.map((figure) => medianOf(heat, figure, name)),
    flawsOf(heat, name)
      .map(({ text }) => text)
      .join('; '),
  ]);
  const labels = others.map(({ label }) => label);
  const head = ['', main.label, ...(alone ? [] : ['Ratio']), ...labels, 'Marks'];

  const { duration } = loadOf({ scenario, contestant: scenario.contestants[0], settings });
  const failures = heat.rounds
    .flatMap((round) => Object.entries(round))
    .flatMap(([name, { failure }]) => (failure ? [`${name}: ${failure.split('\n')[0]}.`] : []));
  const remarks = [
    `Rounds: ${heat.rounds.length}${duration ? `, of ${duration} s` : ''}.`,
    settings.scale !== 1 && `Clients and channels are at ${settings.scale} of these numbers.`,
    scenario.note,
    sharedCores &&
      scenario.contestants[0].twoCores &&
      'With only two cores, the two threads share theirs with the generator.',
    ...distinct(failures),
  ];
  return [
    `### ${scenarioName}: ${scenario.title}`,
    table(head, rows, (column) => column > 0 && column < head.length - 1),
    remarks.filter(Boolean).join(' '),
  ].join('\n\n');
}

/** @param {Results} results */
export function report(results) {
  const entries = entriesOf(results);
  const parts = [
    ['# Gyre beside its peers', conditions(entries)],
    ['## Targets', verdicts(entries)],
    ['## Where a peer wins', defeats(entries)],
    ['## Scenarios', ...entries.map(details)],
  ];
  return `${parts.flat().join('\n\n')}\n`;
}
