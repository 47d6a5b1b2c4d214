// The headline scenarios as an SVG picture: a panel of bars for each.
import { distinct } from './report.js';
import { WARNINGS, figureOf, warningsOf } from './statistics.js';

const MARGIN = 24;
const PANEL_WIDTH = 420;
const GUTTER = 16;
const NAME_WIDTH = 140;
const BAR_WIDTH = 195;
const ROW_HEIGHT = 22;
const HEAD_HEIGHT = 50;
const LINE_HEIGHT = 17;
const LINE_LENGTH = 130;

// It paints its own background, because a page's theme need not be the one that the browser reports.
const STYLE = `
  text { font: 12px system-ui, -apple-system, "Segoe UI", Helvetica, Arial, sans-serif; fill: #1f2328 }
  .title { font-size: 15px; font-weight: 600 }
  .strong { font-weight: 700 }
  .faint { fill: #59636e }
  .page { fill: #ffffff; stroke: #d1d9e0 }
  .peer { fill: #afb8c1 }
  .gyre { fill: #1f7ae0 }
  .reference { fill: none; stroke: #818b98; stroke-dasharray: 3 2 }
  .range { stroke: #1f2328 }
  @media (prefers-color-scheme: dark) {
    text { fill: #f0f6fc }
    .faint { fill: #9198a1 }
    .page { fill: #0d1117; stroke: #3d444d }
    .peer { fill: #59636e }
    .gyre { fill: #4493f8 }
    .range { stroke: #f0f6fc }
  }`;

/** @typedef {{ height: number, shapes: string[] }} Panel */

/**
 * @param {number} x
 * @param {number} y
 * @param {string} words
 */
function text(x, y, words, style = '') {
  const escaped = words.replace(/[&<>]/g, (sign) => `&#${sign.charCodeAt(0)};`);
  return `<text x="${x}" y="${y}"${style && ` class="${style}"`}>${escaped}</text>`;
}

/**
 * @param {import('./results.js').Entry} entry
 * @returns {Panel}
 */
function bars({ scenario, result }) {
  const [figure] = scenario.figures;
  const rows = result.conditions.contenders.map(({ name, server }, index) => ({
    name,
    // Gyre in a later row has other conditions than the peers, so it must not look like their rival.
    kind: index === 0 ? 'gyre' : server === 'gyre' || server === 'floor' ? 'reference' : 'peer',
    values: figureOf(result, figure, name),
  }));
  const longest = Math.max(Number.MIN_VALUE, ...rows.map(({ values }) => values?.most ?? 0));
  const length = (/** @type {number} */ value) =>
    Math.max(1, Math.round((value / longest) * BAR_WIDTH));

  const shapes = rows.flatMap(({ name, kind, values }, index) => {
    const y = HEAD_HEIGHT + index * ROW_HEIGHT;
    const style = kind === 'gyre' ? 'strong' : '';
    const signs = warningsOf(result, name).map(({ sign }) => sign);
    const label = text(0, y + 11, name, style);
    if (!values) return [label, text(NAME_WIDTH, y + 11, 'no figure', 'faint')];
    const [from, to] = [values.least, values.most].map((value) => NAME_WIDTH + length(value));
    return [
      label,
      `<rect class="${kind}" x="${NAME_WIDTH}" y="${y}" width="${length(values.median)}" height="14"/>`,
      `<path class="range" d="M${from} ${y + 7}H${to}"/>`,
      text(to + 6, y + 11, `${figure.show(values.median)} ${signs.join('')}`.trim(), style),
    ];
  });

  const { scale } = result.conditions.settings;
  const title = `${scenario.headline}: ${figure.label.replace(/^Memory/, 'memory')}`;
  const subtitle = scenario.title + (scale === 1 ? '' : `, scaled by ${scale}`);
  return {
    height: HEAD_HEIGHT + rows.length * ROW_HEIGHT,
    shapes: [text(0, 16, title, 'title'), text(0, 35, subtitle, 'faint'), ...shapes],
  };
}

/**
 * @param {import('./results.js').Entry[]} entries
 * @returns {Panel}
 */
function legend(entries) {
  const results = entries.map(({ result }) => result);
  const signs = results.flatMap((result) =>
    result.conditions.contenders.flatMap(({ name }) => warningsOf(result, name).map(({ sign }) => sign)),
  );
  const paragraphs = [
    'Shorter is better. A bar is the median of the rounds, and its line their range. ' +
      'Dashed bars are only for reference: the floor is a bare epoll server. Each server has one core.',
    ...WARNINGS.filter(({ sign }) => signs.includes(sign)).map(
      ({ sign, text: meaning }) => `${sign} In some round: ${meaning}.`,
    ),
    ...distinct(results.map(({ conditions }) => `${conditions.machine}.`)),
  ];
  const wrapped = new RegExp(`\\S.{0,${LINE_LENGTH}}(?= |$)`, 'g');
  const lines = paragraphs.flatMap((paragraph) => paragraph.match(wrapped) ?? []);
  return {
    height: lines.length * LINE_HEIGHT,
    shapes: lines.map((line, index) => text(0, 16 + index * LINE_HEIGHT, line, 'faint')),
  };
}

/** @param {import('./results.js').Entry[]} all */
export function chart(all) {
  const entries = all.filter(({ scenario }) => scenario.headline);
  const panels = entries.map(bars);
  const pairs = panels.flatMap((_, index) => (index % 2 === 0 ? [panels.slice(index, index + 2)] : []));

  const groups = [];
  let top = MARGIN;
  for (const row of [...pairs, [legend(entries)]]) {
    for (const [column, { shapes }] of row.entries()) {
      const left = MARGIN + column * (PANEL_WIDTH + GUTTER);
      groups.push(`<g transform="translate(${left} ${top})">`, ...shapes, '</g>');
    }
    top += Math.max(...row.map(({ height }) => height)) + MARGIN;
  }

  const width = 2 * (MARGIN + PANEL_WIDTH) + GUTTER;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${top}" viewBox="0 0 ${width} ${top}" role="img">`,
    '<title>CPU and memory of Gyre, its peers and a bare epoll server</title>',
    `<style>${STYLE}\n</style>`,
    `<rect class="page" x="0.5" y="0.5" width="${width - 1}" height="${top - 1}" rx="6"/>`,
    ...groups,
    '</svg>\n',
  ].join('\n');
}
