// The overview: the charts, and the table of nodes.
import { Chart, swatch } from './chart.js';
import { h, name } from './dom.js';
import * as format from './format.js';
import { metric } from './monitor.js';
import { update } from './update.js';
import { address, heading, icon, loading, table } from './widgets.js';

const { bytes, count, percent, rate, short } = format;

/** @type {import('./chart.js').Subject[]} */
const SUBJECTS = [
  {
    figure: 'clients',
    title: 'Connections',
    meaning: 'Clients online',
    format: count,
    tick: short,
  },
  { figure: 'published', title: 'Published', meaning: 'Messages in', format: rate, tick: short },
  { figure: 'sent', title: 'Sent', meaning: 'With replies and pings', format: rate, tick: short },
  { figure: 'queued', title: 'Queue depth', meaning: 'Waiting for slow clients', format: bytes },
  { figure: 'memory', title: 'Memory', meaning: 'Resident', format: bytes },
  { figure: 'cpu', title: 'CPU', meaning: '100% is one core', format: percent },
];

const COLUMNS = [
  ...['Node', 'Version', '#Uptime', '#Connections', '#Users', '#Channels', '#Subscriptions'],
  '#Slow disconnects',
];

/** @param {import('./monitor.js').Track} track */
function nodeRow(track) {
  const { status, gone } = track;
  const { num_clients, num_users, num_channels, num_subs } = status;
  const slow = metric(status, 'gyre_slow_disconnects_total');
  const counts = [num_clients, num_users, num_channels, num_subs, slow];
  const cells = [
    h('span', { class: 'node' }, swatch(track), name(status.name)),
    status.version,
    gone ? h('span', { class: 'badge' }, 'Gone') : format.duration(status.uptime ?? 0),
    ...counts.map((value) => (gone || Number.isNaN(value) ? '–' : count(value))),
  ];
  return { key: status.uid, cells };
}

function welcome() {
  const words = h(
    'div',
    {},
    h('h2', {}, 'The server is up. Nobody is connected yet.'),
    h('p', {}, 'You need no client to try it: publish to a channel, and watch the message arrive.'),
  );
  const link = { class: 'button primary', href: address('console') };
  const start = h('a', link, icon('send'), 'Send a first message');
  return h('section', { class: 'welcome', hidden: true }, words, start);
}

/** @type {import('./shell.js').View} */
export function overview({ monitor, signal }) {
  const charts = SUBJECTS.map((subject) => new Chart(subject));
  const invitation = welcome();
  const nodes = h('section', { class: 'card nodes', 'aria-label': 'Nodes' }, loading());

  function draw() {
    const { tracks, isFresh } = monitor;
    for (const chart of charts) chart.draw(tracks, isFresh);
    if (tracks.length === 0) return;
    invitation.hidden = !isFresh || tracks.some((t) => !t.gone && t.status.num_clients > 0);
    nodes.classList.toggle('stale', !isFresh);
    update(nodes, table(COLUMNS, tracks.map(nodeRow)));
  }
  monitor.addEventListener('change', draw, { signal });
  draw();

  return [
    heading('Overview', 'Totals of all nodes, and a line for each.'),
    invitation,
    h('div', { class: 'charts' }, ...charts.map((chart) => chart.element)),
    nodes,
  ];
}
