// The busiest channels, and a search of all channels.
import { h, name, svg } from './dom.js';
import { count, counted } from './format.js';
import { live } from './lists.js';
import { view } from './server.js';
import {
  address, channelLink, emptyState, footnote, heading, icon, nameField, table,
} from './widgets.js';

const TYPING_PAUSE_MS = 200;

/**
 * @typedef {object} Listing
 * @property {string} text What was searched for.
 * @property {{name: string, subscribers: number}[]} channels
 * @property {number} total
 * @property {boolean} exact If false, the total is a lower bound.
 */

/**
 * @param {number} value
 * @param {number} most
 */
function bar(value, most) {
  const share = svg('rect', { width: `${(100 * value) / most}%`, height: '100%' });
  const length = svg('svg', { class: 'bar', 'aria-hidden': 'true' }, share);
  return h('span', { class: 'measured' }, length, h('span', {}, count(value)));
}

/** @param {Listing} listing */
function draw({ text, channels, total, exact }) {
  if (channels.length === 0 && text === '') {
    const link = h('a', { href: address('console') }, 'the console');
    const advice = 'A channel is listed while a client is subscribed. Any can be opened in ';
    return [emptyState('channels', 'No channel has subscribers', advice, link, '.')];
  }
  if (channels.length === 0) {
    const link = h('a', { href: address('console', { channel: text }) }, name(text));
    return [emptyState('search', 'No channel with subscribers matches', 'Open ', link, ' anyway.')];
  }
  const rows = channels.map((channel) => ({
    key: channel.name,
    cells: [channelLink(channel.name), bar(channel.subscribers, channels[0].subscribers)],
  }));
  const all = `${exact ? '' : 'at least '}${counted(total, 'channel')}`;
  const some = `The ${channels.length} busiest of ${all}. Search to find the others.`;
  return [table(['Channel', '#Subscribers'], rows), footnote(total > rows.length ? some : all)];
}

/** @type {import('./shell.js').View} */
export function channels({ query, signal }) {
  const { input, read } = nameField('Search channels', query.get('text') ?? '');
  input.type = 'search';
  /** @type {(text: string) => Promise<Listing>} */
  const search = async (text) => ({ text, ...(await view('channels', { text })) });
  const list = live(signal, () => search(read()), draw);

  /** @type {ReturnType<typeof setTimeout>} */
  let typing;
  input.addEventListener('input', () => {
    history.replaceState(null, '', address('channels', { text: read() }));
    clearTimeout(typing);
    typing = setTimeout(list.refresh, TYPING_PAUSE_MS);
  });

  const field = h('span', { class: 'field' }, icon('search'), input);
  return [
    heading(
      'Channels',
      'Those with subscribers, on all nodes.',
      h('div', { class: 'lookup' }, field),
    ),
    h('section', { class: 'card', 'aria-label': 'Channels' }, list.element),
  ];
}
