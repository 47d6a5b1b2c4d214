// The Users view: a user's connections, and disconnecting them.
import { blockingCard } from './blocking.js';
import { confirmAction } from './confirm.js';
import { fill, h, name } from './dom.js';
import { count, counted, dateAndTime } from './format.js';
import { call } from './server.js';
import {
  emptyState, channelLink, clientId, footnote, heading, live, lookup, table, traceLink,
} from './widgets.js';

const MAX_ROWS = 100;
const MAX_CHANNELS = 12;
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
    h(
      'div',
      { class: 'chips' },
      ...names.slice(0, MAX_CHANNELS).map((channel) => channelLink(channel, client)),
      names.length > MAX_CHANNELS && `and ${count(names.length - MAX_CHANNELS)} more`,
      names.length === 0 && '–',
    ),
  ];
}

/**
 * @param {string} user
 * @param {AbortSignal} signal
 */
function connectionsCard(user, signal) {
  const title = h('h2', { tabindex: -1 }, name(user));
  const tools = h('div', { class: 'tools' });

  /** @type {(label: string, question: string, client?: string) => Node} */
  const disconnectButton = (label, question, client) => {
    const onDone = () => (title.focus(), list.refresh());
    const onclick = () =>
      confirmAction(card, { title: question, ...disconnectQuestion({ user, client }), onDone });
    return h('button', { 'data-key': client ?? label, onclick }, label);
  };

  /** @param {{connections: Record<string, Connection>}} answer */
  function draw({ connections }) {
    const all = Object.entries(connections);
    all.sort(([, a], [, b]) => b.connected_at_ms - a.connected_at_ms);
    const total = counted(all.length, 'connection');
    fill(tools, all.length > 1 && disconnectButton('Disconnect all', `End all ${total}?`));
    if (all.length === 0)
      return [emptyState('users', 'Not connected', 'No node has a connection of this user.')];

    const rows = all
      .slice(0, MAX_ROWS)
      .map(([client, connection]) => [
        ...describe(client, connection),
        disconnectButton('Disconnect', 'End this connection?', client),
      ]);
    return [
      table(COLUMNS, rows),
      footnote(all.length > MAX_ROWS && `The newest ${MAX_ROWS} of `, total),
    ];
  }

  const list = live(signal, () => call('connections', { user }), draw);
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
