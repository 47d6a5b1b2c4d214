// A card that shows one of the server's streams as it arrives. Wherever events are missing, a line
// says so.
import { fill, h, setText } from './dom.js';
import { count, counted } from './format.js';
import { BAD_REQUEST, UNKNOWN_NAMESPACE, asCallError, sleep } from './server.js';
import { readStream } from './streams.js';
import { keepingFocus } from './update.js';
import { emptyState, loading } from './widgets.js';

const RETRY_MS = 2000;
/** The server writes at least every two seconds. */
const SILENCE_MS = 4000;

/** @param {string} words */
export const omission = (words) => h('li', { class: 'omission' }, words);

/**
 * @template Line
 * @typedef {object} Feed
 * @property {'tail' | 'trace'} subject
 * @property {Record<string, string>} query
 * @property {string} title
 * @property {string} advice Shown while there is no line.
 * @property {number} kept How many lines stay on the page.
 * @property {(line: Line) => Element | undefined} itemFor
 * @property {(line: Line) => number} omittedIn How many events it says that the server left out.
 * @property {(line: Line) => boolean} isNotice Whether it is shown even during a pause.
 */

/**
 * @template Line
 * @param {Feed<Line>} feed
 * @param {AbortSignal} signal
 */
export function feedCard(feed, signal) {
  const { subject, query, title, advice, kept, itemFor, omittedIn, isNotice } = feed;
  const state = h('span', { class: 'state', role: 'status' }, 'Connecting');
  const list = h('ol', { class: 'messages', tabindex: 0, 'aria-label': 'Events, newest first' });
  const placeholder = h('div', { class: 'placeholder' }, loading());
  const pause = h('button', { onclick: togglePause }, 'Pause');
  const clear = h('button', { onclick: forget }, 'Clear');
  // In a flood the lines about omitted events scroll away at once, so this notice stays in place.
  const overflow = h('p', { class: 'omission overflow', hidden: true });
  let omittedInAll = 0;
  let connection = 'Connecting';
  let paused = false;
  let missed = 0;
  let lastCode = 0;
  /** @type {ReturnType<typeof setTimeout>} */
  let silence;

  /** @param {string} now */
  function showState(now = connection) {
    connection = now;
    const word = paused && connection === 'Live' ? 'Paused' : connection;
    setText(state, word);
    state.dataset.tone = { Live: 'good', Paused: 'idle', Connecting: 'idle' }[word] ?? 'bad';
  }

  /** @param {(Element | undefined)[]} items Oldest first. */
  function add(...items) {
    list.prepend(...items.filter((item) => item !== undefined).reverse());
    keepingFocus(list, () => {
      while (list.childElementCount > kept) list.lastElementChild?.remove();
    });
  }

  function forget() {
    list.replaceChildren();
    omittedInAll = 0;
    overflow.hidden = true;
  }

  /** @param {Line[]} lines */
  function show(lines) {
    add(...lines.map(itemFor));
    for (const line of lines) omittedInAll += omittedIn(line);
    overflow.hidden = omittedInAll === 0;
    setText(overflow, `This is a sample: ${count(omittedInAll)} not shown so far`);
  }

  function togglePause() {
    paused = !paused;
    pause.textContent = paused ? 'Resume' : 'Pause';
    if (missed > 0) add(omission(`${counted(missed, 'event')} passed while paused`));
    missed = 0;
    showState();
  }

  /** @param {Line[]} lines */
  function take(lines) {
    if (!paused) return show(lines);
    for (const line of lines) {
      if (isNotice(line)) add(itemFor(line));
      else missed += omittedIn(line) || 1;
    }
  }

  const isOpen = () => connection === 'Live' || connection === 'No answer';

  /** @param {Line[]} lines */
  function received(lines) {
    if (!isOpen()) fill(placeholder, emptyState('overview', 'Listening', advice));
    lastCode = 0;
    showState('Live');
    clearTimeout(silence);
    silence = setTimeout(() => showState('No answer'), SILENCE_MS);
    take(lines);
  }

  /** @param {import('./server.js').CallError} failure */
  function closed({ code, message }) {
    clearTimeout(silence);
    if (isOpen()) add(omission(`The ${subject} was interrupted, and may have missed events`));
    showState([UNKNOWN_NAMESPACE, BAD_REQUEST].includes(code) ? 'Unavailable' : 'Reconnecting');
    if (code !== lastCode) fill(placeholder, emptyState('alert', 'Not listening', message));
    lastCode = code;
  }

  (async () => {
    for (; !signal.aborted; await sleep(RETRY_MS)) {
      const cause = await readStream(subject, query, signal, received).catch((error) => error);
      closed(asCallError(cause));
    }
  })();

  return h(
    'section',
    { class: 'card tail', 'aria-label': title },
    h('header', {}, h('h2', {}, title), state, h('div', { class: 'tools' }, pause, clear)),
    overflow,
    list,
    placeholder,
  );
}
