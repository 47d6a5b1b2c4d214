// Whether a user is blocked, and blocking and unblocking them.
import { confirmAction } from './confirm.js';
import { h, name } from './dom.js';
import { dateAndTime } from './format.js';
import { live } from './lists.js';
import { call, view } from './server.js';

/** @param {string} user */
function blockQuestion(user) {
  const until = h('input', { id: 'until', type: 'datetime-local' });
  const expireAt = () => (until.value ? Math.floor(new Date(until.value).getTime() / 1000) : undefined);
  until.addEventListener('input', () => {
    const isPast = (expireAt() ?? Infinity) <= Date.now() / 1000;
    until.setCustomValidity(isPast ? 'Choose a time in the future, or none.' : '');
  });
  return {
    title: 'Block this user?',
    body: [
      h('p', {}, 'Every node disconnects ', name(user), ', and refuses them until the block ends.'),
      h('label', { for: 'until' }, 'Until, in local time (optional)'),
      until,
    ],
    action: 'Block',
    act: () => call('block_user', { user, expire_at: expireAt() }),
  };
}

/** @param {string} user */
const unblockQuestion = (user) => ({
  title: 'Unblock this user?',
  body: [h('p', {}, 'Every node will accept ', name(user), ' again.')],
  action: 'Unblock',
  act: () => call('unblock_user', { user }),
});

/** @param {number | undefined} expireAt The API also takes times that are too late for a Date. */
function endOf(expireAt) {
  const end = new Date(1000 * (expireAt ?? NaN)).getTime();
  return Number.isNaN(end) ? 'until unblocked' : `until ${dateAndTime(end)}`;
}

/**
 * @param {string} user
 * @param {AbortSignal} signal
 * @param {() => void} onChanged
 */
export function blockingCard(user, signal, onChanged) {
  const onDone = () => (status.refresh(), onChanged());

  /** @param {{blocked: boolean, expire_at?: number}} block */
  function draw({ blocked, expire_at }) {
    const question = blocked ? unblockQuestion : blockQuestion;
    const onclick = () => confirmAction(card, { ...question(user), onDone });
    const state = h(
      'span',
      { class: 'state', role: 'status', 'data-tone': blocked ? 'bad' : 'good' },
      blocked ? `Blocked ${endOf(expire_at)}` : 'Not blocked',
    );
    const button = h('button', { onclick }, blocked ? 'Unblock' : 'Block');
    return [h('header', {}, h('h2', {}, 'Access'), state, h('div', { class: 'tools' }, button))];
  }

  const status = live(signal, () => view('block', { user }), draw);
  /** @type {HTMLElement} */
  const card = h('section', { class: 'card access', 'aria-label': 'Access' }, status.element);
  return card;
}
