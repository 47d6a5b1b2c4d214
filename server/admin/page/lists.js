// Lists that refresh themselves, and that come in pages.
import { h } from './dom.js';
import { count } from './format.js';
import { asCallError, sleep } from './server.js';
import { update } from './update.js';
import { emptyState, footnote, loading, table } from './widgets.js';

/** @typedef {import('./dom.js').Child} Child */

const REFRESH_MS = 3000;

/**
 * An element that keeps showing what `load` gives, for as long as `signal` lasts and the tab is in
 * view. While the server fails, it keeps the last answer and says so.
 *
 * @template T
 * @param {AbortSignal} signal
 * @param {() => Promise<T>} load
 * @param {(answer: T) => Child[]} draw
 * @param {Record<number, () => Child>} errorViews What to show for these error codes.
 */
export function live(signal, load, draw, errorViews = {}) {
  const element = h('div', { class: 'live', tabindex: -1 }, loading());
  /** @type {T | undefined} */
  let answer;
  let shown = '';
  let latest = 0;

  /** @param {import('./server.js').CallError} [failure] */
  function content(failure) {
    if (failure && !(answer && failure.isOutage))
      return [errorViews[failure.code]?.() ?? emptyState('alert', 'Not loaded', failure.message)];
    const notice = { class: 'omission overflow', role: 'status', 'data-key': 'outdated' };
    return [
      failure && h('p', notice, `This is not up to date. ${failure.message}`),
      ...draw(/** @type {T} */ (answer)),
    ];
  }

  async function refresh() {
    const turn = ++latest;
    const [fresh, failure] = await load().then(
      (result) => /** @type {const} */ ([result, undefined]),
      (error) => /** @type {const} */ ([answer, asCallError(error)]),
    );
    if (turn !== latest) return;
    answer = fresh;
    const json = JSON.stringify([answer, failure?.message]);
    if (json !== shown) update(element, ...content(failure));
    shown = json;
  }

  (async () => {
    for (; !signal.aborted; await sleep(REFRESH_MS)) {
      if (!document.hidden || latest === 0) await refresh();
    }
  })();

  async function showFromTop() {
    await refresh();
    element.querySelector('tr, li')?.scrollIntoView({ block: 'nearest' });
  }
  return { element, refresh, showFromTop };
}

/**
 * The way through a list that comes in pages, each of which gives the cursor of the next.
 *
 * @param {() => void} onMoved
 * @param {string[]} labels Those of the buttons that go back and forward.
 */
export function pager(onMoved, [back, forward] = ['Previous', 'Next']) {
  /** The cursor of each page up to this one, but for the first. @type {string[]} */
  const trail = [];

  /** @param {string} cursor */
  const advance = (cursor) => trail.at(-1) === cursor || trail.push(cursor);

  /** @type {(label: string, possible: boolean, move: () => unknown) => Node} */
  const button = (label, possible, move) => {
    const onclick = () => possible && (move(), onMoved());
    return h('button', { 'data-key': label, 'aria-disabled': String(!possible), onclick }, label);
  };

  return {
    /**
     * Fetches the current page, and adds its cursor to it as `shown`.
     *
     * @param {(cursor: string) => Promise<any>} fetchPage
     */
    async load(fetchPage) {
      const shown = trail.at(-1) ?? '';
      return { shown, ...(await fetchPage(shown)) };
    },
    advance,
    /**
     * There are none if the list has only one page.
     *
     * @param {string} shown The cursor of the page that is shown.
     * @param {string} next Empty on the last page.
     */
    buttons(shown, next) {
      if (!shown && !next) return [];
      return [
        button(back, shown !== '', () => trail.pop()),
        button(forward, next !== '', () => advance(next)),
      ];
    },
  };
}

/**
 * A page of a table of connections.
 *
 * @param {string[]} columns
 * @param {Parameters<typeof table>[1]} rows
 * @param {string} all What all the pages hold together.
 * @param {Node[]} buttons
 */
export const connectionsPage = (columns, rows, all, buttons) => [
  rows.length > 0
    ? table(columns, rows)
    : emptyState('users', 'Nobody is on this page', 'Those who were have left.'),
  footnote(h('span', {}, buttons.length > 0 && `${count(rows.length)} of `, all), ...buttons),
];
