// A channel's subscribers, presence and history, or a map's entries, each in a tab.
import { fill, h, name } from './dom.js';
import { count, counted, dateAndTime } from './format.js';
import { connectionsPage, live, pager } from './lists.js';
import { payload, publicationItem } from './messages.js';
import { NOT_AVAILABLE, view } from './server.js';
import { loadSetting, saveSetting } from './storage.js';
import { emptyState, clientId, footnote, userLink } from './widgets.js';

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
  const pages = pager(() => panel.showFromTop());
  const load = () => pages.load((cursor) => view('subscribers', { channel, cursor }));

  /**
   * @param {{shown: string, cursor: string, total: number,
   *   subscribers: {user: string, client: string, node: string}[]}} page
   */
  function draw({ shown, cursor, total, subscribers: entries }) {
    const buttons = pages.buttons(shown, cursor);
    if (entries.length === 0 && buttons.length === 0)
      return [emptyState('users', 'No subscribers', 'The live tail does not count as one.')];
    const rows = entries.map((entry) => ({
      key: entry.client,
      cells: [userLink(entry), clientId(entry.client), name(entry.node)],
    }));
    const all = counted(total, 'subscriber');
    return connectionsPage(['User', 'Connection', 'Node'], rows, all, buttons);
  }

  const panel = live(signal, load, draw);
  return panel;
}

/** @type {Panel} */
function presence(channel, signal) {
  const pages = pager(() => panel.showFromTop());
  const load = () => pages.load((cursor) => view('presence', { channel, cursor }));

  /**
   * @param {{shown: string, cursor: string, clients: number, users: number,
   *   entries: import('./messages.js').Client[]}} page
   */
  function draw({ shown, cursor, clients, users, entries }) {
    const buttons = pages.buttons(shown, cursor);
    if (entries.length === 0 && buttons.length === 0)
      return [emptyState('users', 'Nobody is present', 'Subscribers will appear here.')];
    const rows = entries.map((entry) => {
      const infos = [entry.conn_info, entry.chan_info].map((info) => info && payload(info));
      const cells = [userLink(entry), clientId(entry.client), h('div', {}, ...infos)];
      return { key: entry.client, cells };
    });
    const all = `${counted(clients, 'connection')} of ${counted(users, 'user')}`;
    return connectionsPage(['User', 'Connection', 'Info'], rows, all, buttons);
  }

  const panel = live(signal, load, draw, viewWhenDisabled('users', 'Presence is off', 'presence'));
  return panel;
}

/**
 * @typedef {object} HistoryPage
 * @property {string} shown Its cursor.
 * @property {number} offset
 * @property {string} epoch
 * @property {boolean} more
 * @property {import('./messages.js').Publication[]} publications
 */

/** @type {Panel} */
function history(channel, signal) {
  const pages = pager(() => panel.showFromTop(), ['Newer', 'Older']);
  /** @type {HistoryPage | undefined} */
  let drawn;

  /**
   * Whether new publications have pushed one that the user has expanded off the first page.
   *
   * @param {HistoryPage} page
   */
  function hidesExpanded({ shown, more, publications }) {
    if (shown || drawn?.shown || !more) return false;
    const oldest = publications.at(-1)?.offset ?? 0;
    const expanded = [...panel.element.querySelectorAll('li:has([data-open])')];
    return expanded.some((item) => Number(item.getAttribute('data-key')) < oldest);
  }

  /** @returns {Promise<HistoryPage>} */
  async function load() {
    const page = await pages.load((before) => view('history', { channel, before }));
    if (!drawn || !hidesExpanded(page)) return page;
    pages.advance(String(drawn.offset + 1)); // What is shown becomes the second page.
    return load();
  }

  /** @param {HistoryPage} page */
  function draw(page) {
    const { shown, offset, epoch, more, publications } = page;
    drawn = page;
    const last = String(publications.at(-1)?.offset);
    const position = h('span', {}, `Top offset ${offset}, epoch `, name(epoch));
    const items = publications.map((publication) => publicationItem(publication));
    const nothing = shown
      ? emptyState('history', 'This page has aged out', 'Go to Newer for what is still kept.')
      : emptyState('history', 'Nothing is kept', 'Nothing was published, or it has expired.');
    return [
      items.length > 0 ? h('ol', { class: 'messages', 'data-key': epoch }, ...items) : nothing,
      footnote(position, ...pages.buttons(shown, more ? last : '')),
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

/** @type {Panel} */
function mapEntries(channel, signal) {
  const pages = pager(() => panel.showFromTop());
  const load = () => pages.load((cursor) => view('entries', { channel, cursor }));

  /**
   * @param {{shown: string, cursor: string, keys: number, offset: number,
   *   entries: {publication: import('./messages.js').Publication, time: number}[]}} page
   */
  function draw({ shown, cursor, keys, offset, entries }) {
    const buttons = pages.buttons(shown, cursor);
    const items = entries.map(({ publication, time }) =>
      publicationItem(publication, dateAndTime(time), publication.key),
    );
    const nothing =
      buttons.length > 0
        ? emptyState('channels', 'No key is on this page', 'Those that were have been removed.')
        : emptyState('channels', 'The map is empty', 'Keys will appear here.');
    const part = buttons.length > 0 && `${count(items.length)} of `;
    const summary = h('span', {}, part, counted(keys, 'key'), offset > 0 && `, top offset ${offset}`);
    return [
      items.length > 0 ? h('ol', { class: 'messages' }, ...items) : nothing,
      footnote(summary, ...buttons),
    ];
  }

  const panel = live(signal, load, draw);
  return panel;
}

/**
 * @param {string} channel
 * @param {AbortSignal} signal
 */
export function inspectorCard(channel, signal) {
  const body = h('div', { id: 'panel', role: 'tabpanel', tabindex: 0 });
  const panels = Object.entries({ Subscribers: subscribers, Presence: presence, History: history });
  const tabs = panels.map(([title], i) =>
    h(
      'button',
      { id: `tab-${i}`, role: 'tab', 'aria-controls': 'panel', onclick: () => open(i) },
      title,
    ),
  );
  let chosen = Number(loadSetting('panel'));
  let shown = new AbortController();
  /** @type {ReturnType<Panel>} */
  let panel;

  /** @param {number} index */
  function open(index) {
    chosen = index;
    saveSetting('panel', String(index));
    shown.abort();
    shown = new AbortController();
    panel = panels[index][1](channel, AbortSignal.any([signal, shown.signal]));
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

  /** A map has no history, so its entries take that tab. */
  function showAsMap() {
    const last = panels.length - 1;
    panels[last] = ['Entries', mapEntries];
    tabs[last].textContent = panels[last][0];
    if (chosen === last) open(last);
  }

  function removeHistory() {
    panels.pop();
    tabs.pop()?.remove();
    if (chosen === panels.length) open(0);
  }

  open(chosen);
  const list = h('div', { role: 'tablist', onkeydown }, ...tabs);
  const element = h('section', { class: 'card inspector', 'aria-label': 'Channel' }, list, body);
  return { element, showAsMap, removeHistory, refresh: () => panel.refresh() };
}
