// What happens to a user or in a channel, on all nodes. docs/tracing.md describes the lines.
import { escapeInvisible, h, name } from './dom.js';
import { feedCard, omission } from './feed.js';
import { clock, counted } from './format.js';
import { keyFacts, payload } from './messages.js';
import {
  address,
  channelLink,
  clientId,
  emptyState,
  heading,
  icon,
  nameField,
  userLink,
} from './widgets.js';

/**
 * @typedef {object} TraceLine
 * @property {string} kind
 * @property {number} time
 * @property {string} [node]
 * @property {string} [user]
 * @property {string} [client]
 * @property {string} [method]
 * @property {string} [channel]
 * @property {string} [pattern]
 * @property {string} [key]
 * @property {boolean} [removed]
 * @property {number} [offset]
 * @property {number} [code]
 * @property {string} [reason]
 * @property {string} [data]
 * @property {number} [size]
 * @property {string} [event]
 * @property {number} [count]
 */

/** @type {Record<string, string>} */
const TONES = { delivery: 'good', skip: 'bad', discard: 'bad', refusal: 'bad' };

/** @param {TraceLine} line */
function eventItem(line) {
  const { kind, time, node = '', user = '', client, method, channel, pattern } = line;
  const { offset, code, reason, data, size = 0 } = line;
  const facts = h(
    'div',
    { class: 'facts' },
    client && h('span', {}, userLink({ user }), ' ', clientId(client)),
    method && h('span', {}, method),
    channel && channelLink(channel),
    pattern && h('span', {}, 'through ', name(pattern)),
    ...keyFacts(line),
    offset !== undefined && h('span', {}, `offset ${offset}`),
    code !== undefined && h('span', {}, `code ${code}`),
    kind === 'start' && h('span', {}, 'This node is recording'),
    h('span', { class: 'size' }, name(node)),
  );
  return h(
    'li',
    { class: 'event' },
    h('time', {}, `${clock(time)}.${String(time % 1000).padStart(3, '0')}`),
    h('span', { class: 'badge', 'data-tone': TONES[kind] }, kind),
    h(
      'div',
      {},
      facts,
      reason && h('p', { class: 'reason' }, escapeInvisible(reason)),
      data && payload({ text: data, size, cut: false }),
    ),
  );
}

/** @param {TraceLine} line */
function itemFor(line) {
  const { kind, node = '', reason = '', event, count = 0 } = line;
  const say = (/** @type {string} */ words) => omission(escapeInvisible(words));
  if (kind === 'dropped') return say(`${counted(count, `${event} event`)} of ${node} not shown`);
  if (kind === 'gap') return say(`Events of ${node} may be missing: ${reason}`);
  if (kind === 'end') return say(`The trace has ended: ${reason}`);
  return eventItem(line);
}

/**
 * @param {string} user
 * @param {string} channel
 */
function targetForm(user, channel) {
  const userField = nameField('User ID', user);
  const channelField = nameField('Channel name', channel);
  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    location.hash = address('trace', { user: userField.read(), channel: channelField.read() });
  };
  return h(
    'form',
    { class: 'lookup target', onsubmit },
    h('span', { class: 'field' }, icon('users'), userField.input),
    h('span', { class: 'field' }, icon('channels'), channelField.input),
    h('button', {}, 'Trace'),
  );
}

/** @type {import('./shell.js').View} */
export function trace({ query, signal }) {
  const user = query.get('user') ?? '';
  const channel = query.get('channel') ?? '';
  const title = heading(
    'Trace',
    'Connects, refusals, deliveries and skips, on all nodes.',
    targetForm(user, channel),
  );
  if (!user && !channel) {
    const advice = 'Enter a user, a channel, or both to see why a message did or did not arrive.';
    return [title, h('section', { class: 'card' }, emptyState('trace', 'Start a trace', advice))];
  }
  const card = feedCard(
    {
      subject: 'trace',
      query: { user, channel },
      title: 'Events',
      advice: 'What happens from now on appears here.',
      kept: 1000,
      itemFor,
      omittedIn: ({ count = 0 }) => count,
      isNotice: ({ kind }) => ['start', 'gap', 'end'].includes(kind),
    },
    signal,
  );
  return [title, h('div', { class: 'trace' }, card)];
}
