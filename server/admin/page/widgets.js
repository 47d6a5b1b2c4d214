// The widgets that several views share.
import { fill, h, name, svg } from './dom.js';
import { asCallError, sleep } from './server.js';

/** @typedef {import('./dom.js').Child} Child */

const ICONS = {
  overview: 'M3 12h4l3-8 4 16 3-8h4',
  channels: 'M4 9h16M4 15h16M10 3 8 21M16 3l-2 18',
  console: 'M3 5h18v14H3zM7 10l3 2-3 2M13 15h4',
  users: 'M16 8a4 4 0 1 1-8 0 4 4 0 0 1 8 0M4 21a8 6 0 0 1 16 0',
  trace: 'M4 6h.01M4 12h.01M4 18h.01M8 6h12M8 12h8M8 18h11',
  search: 'M18 11a7 7 0 1 1-14 0 7 7 0 0 1 14 0M21 21l-5-5',
  theme: 'M21 12a9 9 0 1 1-18 0 9 9 0 0 1 18 0M12 3v18M12 9l5-4M12 14l8-6M12 19l9-7',
  leave: 'M9 21H4V3h5M16 17l5-5-5-5M21 12H9',
  send: 'M21 3 10 14M21 3l-7 18-4-7-7-4z',
  history: 'M21 12a9 9 0 1 1-18 0 9 9 0 0 1 18 0M12 7v5l3 2',
  alert: 'M12 3 2 20h20zM12 10v4M12 17v.01',
};

/** @param {keyof typeof ICONS} which */
export function icon(which) {
  const attributes = { class: 'icon', viewBox: '0 0 24 24', 'aria-hidden': 'true' };
  return svg('svg', attributes, svg('path', { d: ICONS[which] }));
}

export const logo = () => h('img', { src: 'admin/ui/logo.svg', alt: '', class: 'logo' });

/**
 * @param {string} view
 * @param {Record<string, string>} query
 */
export function address(view, query = {}) {
  return `#/${view}?${new URLSearchParams(query)}`.replace(/\?$/, '');
}

/**
 * @param {string} channel
 * @param {string} row Distinguishes it from other links to the same channel.
 */
export function channelLink(channel, row = '') {
  const attributes = { href: address('console', { channel }), 'data-key': `${row} ${channel}` };
  return h('a', attributes, name(channel));
}

/**
 * @param {'user' | 'channel'} subject
 * @param {string} value
 */
export const traceLink = (subject, value) =>
  h('a', { href: address('trace', { [subject]: value }) }, `Trace this ${subject}`);

/** @param {string} client */
export const clientId = (client) => h('code', { title: client }, client.slice(0, 8));

/** @param {{user: string, client: string}} connection */
export function userLink({ user, client }) {
  if (user === '') return h('i', { class: 'faint' }, 'anonymous');
  return h('a', { href: address('users', { user }), 'data-key': client }, name(user));
}

/**
 * @param {string} title
 * @param {Child | Child[]} summary
 * @param {Child} control
 */
export function heading(title, summary, control = false) {
  const words = h('div', {}, h('h1', { tabindex: -1 }, title), h('p', {}, ...[summary].flat()));
  return h('header', { class: 'heading' }, words, control);
}

/**
 * A search field that opens `view`, with its text as the parameter `key`.
 *
 * @param {{view: keyof typeof ICONS, key: string, value: string, label: string, action: string}} what
 */
export function lookup({ view, key, value, label, action }) {
  const input = textField(label, value);
  input.required = true;
  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    location.hash = address(view, { [key]: input.value });
  };
  const field = h('span', { class: 'field' }, icon(view === 'console' ? 'channels' : view), input);
  return h('form', { class: 'lookup', onsubmit }, field, h('button', {}, action));
}

/**
 * @param {string} label
 * @param {string} value
 */
export function textField(label, value) {
  const exact = { autocapitalize: 'off', autocomplete: 'off', spellcheck: 'false' };
  return h('input', {
    'aria-label': label,
    placeholder: label,
    value,
    'data-key': label,
    ...exact,
  });
}

/**
 * The placeholder for a list that has nothing to show.
 *
 * @param {keyof typeof ICONS} picture
 * @param {string} title
 * @param {Child[]} advice
 */
export function emptyState(picture, title, ...advice) {
  const kind = picture === 'alert' ? { class: 'blank failed', role: 'alert' } : { class: 'blank' };
  return h('div', kind, icon(picture), h('strong', {}, title), h('p', {}, ...advice));
}

/** @param {Child[]} words */
export const footnote = (...words) => h('p', { class: 'footnote' }, ...words);

/**
 * @param {string[]} columns A leading # marks a column of numbers.
 * @param {Child[][]} rows
 */
export function table(columns, rows) {
  const labels = columns.map((column) => column.replace('#', ''));
  const kinds = columns.map((column) => column.startsWith('#') && 'number');
  const heads = labels.map((label, i) => h('th', { scope: 'col', class: kinds[i] }, label));
  /** @type {(cell: Child, i: number) => Child} */
  const cellOf = (cell, i) => h('td', { class: kinds[i], 'data-label': labels[i] }, cell);
  return h(
    'table',
    { class: columns.length > 3 && 'wide' },
    h('thead', {}, h('tr', {}, ...heads)),
    h('tbody', {}, ...rows.map((row) => h('tr', {}, ...row.map(cellOf)))),
  );
}

export const loading = () => h('div', { class: 'loading', role: 'status' }, 'Loading…');

const REFRESH_MS = 3000;

/**
 * An element that keeps showing what `load` gives, for as long as `signal` lasts and the tab is in
 * view. It is redrawn only when the response changes.
 *
 * @template T
 * @param {AbortSignal} signal
 * @param {() => Promise<T>} load
 * @param {(answer: T) => Child[]} draw
 * @param {Record<number, () => Child>} errorViews What to show for these error codes.
 */
export function live(signal, load, draw, errorViews = {}) {
  const element = h('div', { class: 'live' }, loading());
  let shown = '';
  let latest = 0;

  /** @type {(content: unknown, make: () => Child[]) => void} */
  const show = (content, make) => {
    const json = JSON.stringify(content);
    if (json !== shown) fill(element, ...make());
    shown = json;
  };

  async function refresh() {
    const turn = ++latest;
    const outcome = await load().then(
      (answer) => () => show(answer, () => draw(answer)),
      (error) => {
        const { code, message } = asCallError(error);
        const explain = errorViews[code] ?? (() => emptyState('alert', 'Not loaded', message));
        return () => show(code, () => [explain()]);
      },
    );
    if (turn === latest) outcome();
  }

  (async () => {
    for (; !signal.aborted; await sleep(REFRESH_MS)) {
      if (!document.hidden || latest === 0) await refresh();
    }
  })();
  return { element, refresh };
}
