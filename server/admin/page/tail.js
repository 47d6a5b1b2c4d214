// A channel's events as they happen. Wherever some are missing, a line says so.
import { fill, h, setText } from './dom.js';
import { clock, count, counted } from './format.js';
import { publicationItem } from './messages.js';
import { BAD_REQUEST, UNKNOWN_NAMESPACE, asCallError, sleep, tail } from './server.js';
import { emptyState, loading, userLink } from './widgets.js';

const KEPT = 200;
const RETRY_MS = 2000;

/** @param {string} words */
const omission = (words) => h('li', { class: 'omission' }, words);

/** @param {import('./messages.js').TailLine} line */
function itemFor({ publication, join, leave, skipped, gap }) {
  const time = clock(Date.now());
  if (publication) return publicationItem(publication, time);
  if (skipped) return omission(`${counted(skipped, 'event')} skipped: too many to show`);
  if (gap) return omission('The node may have missed publications here');
  const client = join ?? leave;
  if (!client) return undefined;
  const words = h('span', {}, userLink(client), join ? ' joined' : ' left');
  return h('li', { class: 'facts' }, h('time', {}, time), words);
}

/**
 * @param {string} channel
 * @param {AbortSignal} signal
 */
export function tailCard(channel, signal) {
  const state = h('span', { class: 'state', role: 'status' }, 'Connecting');
  const list = h('ol', { class: 'messages', tabindex: 0, 'aria-label': 'Events, newest first' });
  const placeholder = h('div', { class: 'placeholder' }, loading());
  const pause = h('button', { onclick: togglePause }, 'Pause');
  const clear = h('button', { onclick: forget }, 'Clear');
  // In a flood the lines about skipped events scroll away at once, so this notice stays in place.
  const overflow = h('p', { class: 'omission overflow', hidden: true });
  let skippedInAll = 0;
  let connection = 'Connecting';
  let paused = false;
  let missed = 0;
  let lastCode = 0;

  function showState() {
    const word = paused && connection === 'Live' ? 'Paused' : connection;
    setText(state, word);
    state.dataset.tone = { Live: 'good', Paused: 'idle', Connecting: 'idle' }[word] ?? 'bad';
  }

  /** @param {(Element | undefined)[]} items Oldest first. */
  function add(...items) {
    list.prepend(...items.filter((item) => item !== undefined).reverse());
    while (list.childElementCount > KEPT) list.lastElementChild?.remove();
  }

  function forget() {
    list.replaceChildren();
    skippedInAll = 0;
    overflow.hidden = true;
  }

  /** @param {import('./messages.js').TailLine[]} lines */
  function show(lines) {
    add(...lines.map(itemFor));
    for (const { skipped = 0 } of lines) skippedInAll += skipped;
    overflow.hidden = skippedInAll === 0;
    setText(overflow, `This is a sample: ${count(skippedInAll)} skipped so far`);
  }

  function togglePause() {
    paused = !paused;
    pause.textContent = paused ? 'Resume' : 'Pause';
    if (missed > 0) add(omission(`${counted(missed, 'event')} passed while paused`));
    missed = 0;
    showState();
  }

  /** @param {import('./messages.js').TailLine[]} lines */
  function take(lines) {
    if (!paused) return show(lines);
    for (const { publication, join, leave, skipped = 0, gap } of lines) {
      if (gap) add(itemFor({ gap }));
      missed += (publication ?? join ?? leave) ? 1 : skipped;
    }
  }

  function opened() {
    connection = 'Live';
    lastCode = 0;
    showState();
    const advice = 'What anyone publishes to this channel appears here at once. Try the form.';
    fill(placeholder, emptyState('overview', 'Listening', advice));
  }

  /** @param {import('./server.js').CallError} failure */
  function closed({ code, message }) {
    if (connection === 'Live')
      add(omission('The tail was interrupted, and may have missed events'));
    connection = [UNKNOWN_NAMESPACE, BAD_REQUEST].includes(code) ? 'Unavailable' : 'Reconnecting';
    showState();
    if (code !== lastCode) fill(placeholder, emptyState('alert', 'Not listening', message));
    lastCode = code;
  }

  (async () => {
    for (; !signal.aborted; await sleep(RETRY_MS)) {
      let cause;
      try {
        for await (const lines of tail(channel, signal)) {
          if (connection !== 'Live') opened();
          take(lines);
        }
      } catch (error) {
        cause = error;
      }
      closed(asCallError(cause));
    }
  })();

  return h(
    'section',
    { class: 'card tail', 'aria-label': 'Live tail' },
    h('header', {}, h('h2', {}, 'Live tail'), state, h('div', { class: 'tools' }, pause, clear)),
    overflow,
    list,
    placeholder,
  );
}
