// The Users view: a user's connections, and disconnecting them.
import { blockingCard } from './blocking.js';
import { confirmAction } from './confirm.js';
import { h, name } from './dom.js';
import { count, counted, dateAndTime } from './format.js';
import { connectionsPage, live, pager } from './lists.js';
import { call } from './server.js';
import { update } from './update.js';
import { emptyState, channelLink, chips, clientId, heading, lookup, traceLink } from './widgets.js';

const PAGE_ROWS = 100;
const FORCE_RECONNECT = { code: 3011, reason: 'force reconnect' };
const COLUMNS = ['Connection', 'Client', 'Since', '#Ping', 'Channels', '#Action'];

/**
 * A connection, as the API's `connections` describes it.
 *
 * @typedef {object} Connection
 * @property {string} [app_name]
 * @property {string} [app_version]
 * @property {string} transport
 * @property {string} protocol
 * @property {number} connected_at_ms
 * @property {number} ping_pong_latency_ms
 * @property {{channels: Record<string, unknown>}} state
 */

/** @param {{user: string, client?: string}} target */
function disconnectQuestion(target) {
  const reconnect = h('input', { type: 'checkbox' });
  return {
    body: [
      h('p', {}, 'This does not block ', name(target.user), ', who can connect again.'),
      h('label', { class: 'choice' }, reconnect, 'Tell the client to reconnect at once'),
    ],
    action: 'Disconnect',
    act: () => call('disconnect', { ...target, disconnect: reconnect.checked ? FORCE_RECONNECT : null }),
  };
}

/**
 * @param {string} client
 * @param {Connection} connection
 */
function describe(client, connection) {
  const { app_name = '', app_version = '', transport, protocol, state, ...times } = connection;
  const names = Object.keys(state.channels);
  const app = `${app_name} ${app_version}`.trim();
  return [
    clientId(client),
    h(
      'div',
      {},
      app && name(app),
      h('div', { class: app && 'faint' }, `${transport}, ${protocol}`),
    ),
    dateAndTime(times.connected_at_ms),
    times.ping_pong_latency_ms < 0 ? '–' : `${count(times.ping_pong_latency_ms)} ms`,
    names.length > 0 ? chips(names, channelLink) : '–',
  ];
}

/**
 * @param {string} user
 * @param {AbortSignal} signal
 */
function connectionsCard(user, signal) {
  const title = h('h2', { tabindex: -1 }, name(user));
  const tools = h('div', { class: 'tools', tabindex: -1 });

  /** @type {(label: string, question: string, client?: string) => Node} */
  const disconnectButton = (label, question, client) => {
    const onDone = () => (title.focus(), list.refresh());
    const onclick = () =>
      confirmAction(card, { title: question, ...disconnectQuestion({ user, client }), onDone });
    return h('button', { onclick }, label);
  };

  /** @param {{shown: string, connections: Record<string, Connection>}} answer */
  function draw({ shown, connections }) {
    const all = Object.entries(connections);
    all.sort(([x, a], [y, b]) => b.connected_at_ms - a.connected_at_ms || x.localeCompare(y));
    const total = counted(all.length, 'connection');
    update(tools, all.length > 1 && disconnectButton('Disconnect all', `End all ${total}?`));
    if (all.length === 0) {
      const advice = 'No node has a connection of this user. Letter case matters in an ID.';
      return [emptyState('users', 'Not connected', advice)];
    }

    // The API gives all connections at once, so a cursor is the index of a page's first row.
    const start = Number(shown);
    const end = start + PAGE_ROWS;
    const rows = all.slice(start, end).map(([client, connection]) => {
      const button = disconnectButton('Disconnect', 'End this connection?', client);
      return { key: client, cells: [...describe(client, connection), button] };
    });
    const buttons = pages.buttons(shown, end < all.length ? String(end) : '');
    return connectionsPage(COLUMNS, rows, total, buttons);
  }

  const pages = pager(() => list.showFromTop());
  const list = live(signal, () => pages.load(() => call('connections', { user })), draw);
  const header = h('header', {}, title, tools);
  const card = h('section', { class: 'card', 'aria-label': 'Connections' }, header, list.element);
  return { element: card, refresh: list.refresh };
}

/** @type {import('./shell.js').View} */
export function users({ query, signal }) {
  const user = query.get('user') ?? '';
  const field = lookup({
    view: 'users',
    key: 'user',
    value: user,
    label: 'User ID',
    action: 'Find',
  });
  const advice = "Enter a user's ID, or pick one among a channel's subscribers in the console.";
  const summary = ["A user's connections and access, on all nodes. ", user && traceLink('user', user)];
  const top = heading('Users', summary, field);
  if (!user) return [top, h('section', { class: 'card' }, emptyState('search', 'Find a user', advice))];
  const connections = connectionsCard(user, signal);
  return [top, blockingCard(user, signal, connections.refresh), connections.element];
}
