// A channel's subscribers, presence and history, each in a tab.
import { fill, h, name } from './dom.js';
import { count, counted } from './format.js';
import { payload, publicationItem } from './messages.js';
import { NOT_AVAILABLE, view } from './server.js';
import { emptyState, clientId, footnote, live, table, userLink } from './widgets.js';

/** @typedef {(channel: string, signal: AbortSignal) => ReturnType<typeof live>} Panel */

/**
 * @param {'users' | 'history'} picture
 * @param {string} title
 * @param {string} options
 */
const viewWhenDisabled = (picture, title, options) => ({
  [NOT_AVAILABLE]: () =>
    emptyState(picture, title, 'Set ', h('code', {}, options), " in this channel's namespace."),
});

/** @type {Panel} */
function subscribers(channel, signal) {
  /** @param {{total: number, subscribers: {user: string, client: string, node: string}[]}} list */
  function draw({ total, subscribers: first }) {
    if (total === 0)
      return [emptyState('users', 'No subscribers', 'The live tail does not count as one.')];
    const rows = first.map((one) => [userLink(one), clientId(one.client), name(one.node)]);
    return [
      table(['User', 'Connection', 'Node'], rows),
      footnote(rows.length < total && `The first ${count(rows.length)} of `, counted(total, 'subscriber')),
    ];
  }
  return live(signal, () => view('subscribers', { channel }), draw);
}

/**
 * The way through a list that comes in pages, each of which gives the cursor of the next.
 *
 * @param {string} back The label of the button that goes to the previous page.
 * @param {string} forward
 * @param {() => void} onMoved
 */
function pager(back, forward, onMoved) {
  /** The cursor of each page up to this one, but for the first. @type {string[]} */
  const trail = [];

  /** @type {(label: string, possible: boolean, move: () => unknown) => Node} */
  const button = (label, possible, move) => {
    const onclick = () => possible && (move(), onMoved());
    return h('button', { 'data-key': label, 'aria-disabled': String(!possible), onclick }, label);
  };

  return {
    cursor: () => trail.at(-1) ?? '',
    /** @type {(shown: string, next: string) => Node[]} `next` is empty on the last page. */
    buttons: (shown, next) => [
      button(back, shown !== '', () => trail.pop()),
      button(forward, next !== '', () => trail.at(-1) === next || trail.push(next)),
    ],
  };
}

/** @type {Panel} */
function presence(channel, signal) {
  const pages = pager('Previous', 'Next', () => panel.refresh());
  const load = async (shown = pages.cursor()) => ({
    shown,
    ...(await view('presence', { channel, cursor: shown })),
  });

  /**
   * @param {{shown: string, cursor: string, clients: number, users: number,
   *   entries: import('./messages.js').Client[]}} page
   */
  function draw({ shown, cursor, clients, users, entries }) {
    const buttons = shown || cursor ? pages.buttons(shown, cursor) : [];
    if (entries.length === 0 && buttons.length === 0)
      return [emptyState('users', 'Nobody is present', 'Subscribers will appear here.')];
    const all = `${counted(clients, 'connection')} of ${counted(users, 'user')}`;
    const rows = entries.map((entry) => {
      const infos = [entry.conn_info, entry.chan_info].map((info) => info && payload(info));
      return [userLink(entry), clientId(entry.client), h('div', {}, ...infos)];
    });
    return [
      rows.length > 0
        ? table(['User', 'Connection', 'Info'], rows)
        : emptyState('users', 'Nobody is on this page', 'Those who were have left.'),
      footnote(h('span', {}, buttons.length > 0 && `${count(rows.length)} of `, all), ...buttons),
    ];
  }

  const panel = live(signal, load, draw, viewWhenDisabled('users', 'Presence is off', 'presence'));
  return panel;
}

/** @type {Panel} */
function history(channel, signal) {
  const pages = pager('Newer', 'Older', () => panel.refresh());
  const load = async (before = pages.cursor()) => ({
    before,
    ...(await view('history', { channel, before })),
  });

  /**
   * @param {{before: string, offset: number, epoch: string, more: boolean,
   *   publications: import('./messages.js').Publication[]}} page
   */
  function draw({ before, offset, epoch, more, publications }) {
    const last = String(publications.at(-1)?.offset);
    const position = h('span', {}, `Top offset ${offset}, epoch `, name(epoch));
    const items = publications.map((publication) => publicationItem(publication));
    return [
      items.length > 0
        ? h('ol', { class: 'messages' }, ...items)
        : emptyState('history', 'Nothing is kept', 'Nothing was published, or it has expired.'),
      footnote(position, ...pages.buttons(before, more ? last : '')),
    ];
  }

  const panel = live(
    signal,
    load,
    draw,
    viewWhenDisabled('history', 'History is off', 'history_size, history_ttl'),
  );
  return panel;
}

const PANELS = Object.entries({ Subscribers: subscribers, Presence: presence, History: history });

/** The selected tab, which is kept when another channel is opened. */
let chosen = 0;

/**
 * @param {string} channel
 * @param {AbortSignal} signal
 */
export function inspectorCard(channel, signal) {
  const body = h('div', { id: 'panel', role: 'tabpanel', tabindex: 0 });
  const tabs = PANELS.map(([title], i) =>
    h(
      'button',
      { id: `tab-${i}`, role: 'tab', 'aria-controls': 'panel', onclick: () => open(i) },
      title,
    ),
  );
  let shown = new AbortController();
  /** @type {ReturnType<Panel>} */
  let panel;

  /** @param {number} index */
  function open(index) {
    chosen = index;
    shown.abort();
    shown = new AbortController();
    panel = PANELS[index][1](channel, AbortSignal.any([signal, shown.signal]));
    fill(body, panel.element).setAttribute('aria-labelledby', tabs[index].id);
    tabs.forEach((tab, i) => {
      tab.ariaSelected = String(i === index);
      tab.tabIndex = i === index ? 0 : -1;
    });
  }

  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    const { length } = tabs;
    const moves = {
      ArrowLeft: chosen + length - 1,
      ArrowRight: chosen + 1,
      Home: 0,
      End: length - 1,
    };
    const index = /** @type {Record<string, number>} */ (moves)[event.key];
    if (index === undefined || event.altKey) return;
    event.preventDefault();
    open(index % length);
    tabs[chosen].focus();
  }

  open(chosen);
  const list = h('div', { role: 'tablist', onkeydown }, ...tabs);
  const element = h('section', { class: 'card inspector', 'aria-label': 'Channel' }, list, body);
  return { element, refresh: () => panel.refresh() };
}
