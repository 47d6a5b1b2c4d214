// The frame around the views: the navigation, the connection status and the theme button.
import { channels } from './channels.js';
import { channelConsole } from './console.js';
import { fill, h, setText } from './dom.js';
import { counted } from './format.js';
import { Monitor } from './monitor.js';
import { overview } from './overview.js';
import { themeButton } from './theme.js';
import { trace } from './trace.js';
import { users } from './users.js';
import { address, icon, logo } from './widgets.js';

/**
 * `signal` aborts when the view is left.
 *
 * @typedef {(context: {query: URLSearchParams, monitor: Monitor, signal: AbortSignal}) => Node[]} View
 */

/** @type {{path: Parameters<typeof icon>[0], title: string, view: View}[]} */
const VIEWS = [
  { path: 'overview', title: 'Overview', view: overview },
  { path: 'channels', title: 'Channels', view: channels },
  { path: 'console', title: 'Console', view: channelConsole },
  { path: 'users', title: 'Users', view: users },
  { path: 'trace', title: 'Trace', view: trace },
];

const OVERDUE = 'The server or one of its nodes is not answering. Still waiting…';

/**
 * Takes over the page until `signal` aborts.
 *
 * @param {AbortSignal} signal
 * @param {(() => void) | undefined} onSignOut Undefined if the server asks for no password.
 */
export function showShell(signal, onSignOut) {
  const monitor = new Monitor();
  const main = h('main');
  const links = VIEWS.map(({ path, title }) => h('a', { href: address(path) }, icon(path), title));
  const state = h('span', { class: 'state', role: 'status' }, 'Connecting');
  const trouble = h('span');
  const banner = h('div', { class: 'banner', role: 'alert', hidden: true }, icon('alert'), trouble);

  function showState() {
    const { failure, isFresh, tracks } = monitor;
    const nodes = counted(tracks.filter((track) => !track.gone).length, 'node');
    state.dataset.tone = isFresh ? 'good' : 'bad';
    setText(state, isFresh ? nodes : failure ? 'No data' : 'No answer');
    banner.hidden = isFresh;
    if (!isFresh) setText(trouble, failure ? `${failure.message} Trying again…` : OVERDUE);
  }

  let visit = new AbortController();
  const focusHeading = () => main.querySelector('h1')?.focus();

  function navigate() {
    const [, path, search] = location.hash.match(/^#\/(\w+)\??(.*)/) ?? [];
    const index = Math.max(
      0,
      VIEWS.findIndex((one) => one.path === path),
    );
    visit.abort();
    visit = new AbortController();
    const query = new URLSearchParams(search);
    const focusedField = main.querySelector('input:focus')?.ariaLabel;
    fill(main, ...VIEWS[index].view({ query, monitor, signal: visit.signal }));
    links.forEach((link, i) => (link.ariaCurrent = i === index ? 'page' : null));
    document.title = `${VIEWS[index].title} · Gyre`;
    const field = [...main.querySelectorAll('input')].find((one) => one.ariaLabel === focusedField);
    if (field) field.focus();
    else focusHeading();
  }

  const leave = { class: 'plain', 'aria-label': 'Sign out', title: 'Sign out', onclick: onSignOut };
  const bar = h(
    'header',
    { class: 'top' },
    h('button', { class: 'skip', onclick: focusHeading }, 'Skip to the content'),
    h('span', { class: 'brand' }, logo(), 'Gyre'),
    h('nav', { 'aria-label': 'Views' }, ...links),
    h(
      'div',
      { class: 'tools' },
      !onSignOut &&
        h('span', { class: 'badge caution', title: 'admin.insecure is on' }, 'No password'),
      state,
      themeButton(),
      onSignOut && h('button', leave, icon('leave')),
    ),
  );
  fill(document.body, bar, banner, main);

  monitor.addEventListener('change', showState);
  monitor.run(signal);
  window.addEventListener('hashchange', navigate, { signal });
  signal.addEventListener('abort', () => visit.abort());
  navigate();
}
