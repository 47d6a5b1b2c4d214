// The widgets that several views share.
import { h, name, svg } from './dom.js';
import { count } from './format.js';
import { expandable } from './update.js';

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

/** @param {string} channel */
export const channelLink = (channel) =>
  h('a', { href: address('console', { channel }), 'data-key': channel }, name(channel));

/**
 * @param {'user' | 'channel'} subject
 * @param {string} value
 */
export const traceLink = (subject, value) =>
  h('a', { href: address('trace', { [subject]: value }) }, `Trace this ${subject}`);

/** @param {string} client */
export const clientId = (client) => h('code', { title: client }, client.slice(0, 8));

/** @param {{user: string}} connection */
export function userLink({ user }) {
  if (user === '') return h('i', { class: 'faint' }, 'anonymous');
  return h('a', { href: address('users', { user }) }, name(user));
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
  const { input, read } = nameField(label, value);
  input.required = true;
  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    location.hash = address(view, { [key]: read() });
  };
  const field = h('span', { class: 'field' }, icon(view === 'console' ? 'channels' : view), input);
  return h('form', { class: 'lookup', onsubmit }, field, h('button', {}, action));
}

// Spaces, and the invisible marks that come along when a name is copied from a chat or a document.
const BLANKS = String.raw`[\s\u200b\u200e\u200f\u202a-\u202e\u2060]+`;
const PADDING = new RegExp(`^${BLANKS}|${BLANKS}$`, 'g');

/**
 * A field for the name of a channel or a user. `read` gives what was entered, without padding. If
 * the field is unchanged it gives `value` exactly, since a real name may have padding.
 *
 * @param {string} label
 * @param {string} value
 */
export function nameField(label, value) {
  const exact = { autocapitalize: 'off', autocomplete: 'off', spellcheck: 'false' };
  const input = h('input', { 'aria-label': label, placeholder: label, value, ...exact });
  const initial = input.value; // A field drops line breaks.
  const read = () => (input.value === initial ? value : input.value.replace(PADDING, ''));
  return { input, read };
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

const FIRST_CHIPS = 12;

/**
 * A row of short items, with a button for those after the first few.
 *
 * @template T
 * @param {T[]} items
 * @param {(item: T) => Child} draw
 */
export function chips(items, draw) {
  if (items.length <= FIRST_CHIPS) return h('div', { class: 'chips' }, ...items.map(draw));
  const drawSome = (/** @type {boolean} */ all) =>
    (all ? items : items.slice(0, FIRST_CHIPS)).map(draw);
  return expandable('chips', drawSome, { more: `Show all ${count(items.length)}` });
}

/**
 * @param {string[]} columns A leading # marks a column of numbers.
 * @param {{key: string, cells: Child[]}[]} rows A row's key identifies it across refreshes.
 */
export function table(columns, rows) {
  const labels = columns.map((column) => column.replace('#', ''));
  const kinds = columns.map((column) => column.startsWith('#') && 'number');
  const heads = labels.map((label, i) => h('th', { scope: 'col', class: kinds[i] }, label));
  /** @type {(cell: Child, i: number) => Child} */
  const cellOf = (cell, i) => h('td', { class: kinds[i], 'data-label': labels[i] }, cell);
  const body = rows.map(({ key, cells }) => h('tr', { 'data-key': key }, ...cells.map(cellOf)));
  return h(
    'table',
    { class: columns.length > 3 && 'wide' },
    h('thead', {}, h('tr', {}, ...heads)),
    h('tbody', {}, ...body),
  );
}

export const loading = () => h('div', { class: 'loading', role: 'status' }, 'Loading…');
