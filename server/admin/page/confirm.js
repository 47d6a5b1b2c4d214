// The dialog that asks before an action.
import { h } from './dom.js';
import { unlessBusy } from './presses.js';
import { asCallError } from './server.js';

/**
 * Opens the dialog inside `parent`. If `act` fails, it stays open and shows the error.
 *
 * @param {Element} parent
 * @param {object} question
 * @param {string} question.title
 * @param {import('./dom.js').Child[]} question.body Its fields must be valid before `act` is called.
 * @param {string} question.action The label of the button that confirms.
 * @param {() => Promise<unknown>} question.act
 * @param {() => void} question.onDone
 */
export function confirmAction(parent, { title, body, action, act, onDone }) {
  const problem = h('p', { class: 'outcome', role: 'alert', 'data-tone': 'bad' });
  /** @type {HTMLButtonElement} */
  const button = h('button', { class: 'danger', onclick: () => unlessBusy(button, run) }, action);

  async function run() {
    if (![...dialog.querySelectorAll('input')].every((input) => input.reportValidity())) return;
    try {
      await act();
      dialog.close();
      onDone();
    } catch (error) {
      problem.textContent = asCallError(error).message;
    }
  }

  /** @type {HTMLDialogElement} */
  const dialog = h(
    'dialog',
    { class: 'card', 'aria-labelledby': 'question' },
    h('h2', { id: 'question' }, title),
    ...body,
    problem,
    h(
      'div',
      { class: 'actions' },
      h('button', { autofocus: true, onclick: () => dialog.close() }, 'Cancel'),
      button,
    ),
  );
  dialog.addEventListener('close', () => dialog.remove());
  parent.appendChild(dialog).showModal();
}
