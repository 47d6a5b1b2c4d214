// The screens before the views: signing in, and waiting for the server.
import { fill, h } from './dom.js';
import { unlessBusy } from './presses.js';
import { asCallError, signIn } from './server.js';
import { emptyState, logo } from './widgets.js';

/** @param {Node} content */
function show(content) {
  fill(document.body, h('main', { class: 'entrance' }, content));
}

/** @param {string} message */
export function showOutage(message) {
  const notice = emptyState('alert', 'No connection', `${message} Trying again…`);
  show(h('div', { class: 'card' }, notice));
}

/** @param {import('./server.js').CallError} failure */
function explain({ code, retryAfter, message }) {
  if (code === 400) return 'That is not the password.';
  return code === 429 ? `Too many wrong attempts. Try again in ${retryAfter} s.` : message;
}

/**
 * @param {string} reason Why the user has to sign in again, or an empty string.
 * @param {() => void} onSignedIn
 */
export function showSignIn(reason, onSignedIn) {
  const password = h('input', {
    id: 'password',
    type: 'password',
    autocomplete: 'current-password',
    required: true,
    'aria-describedby': 'outcome',
  });
  const outcome = h('p', { id: 'outcome', class: 'outcome', role: 'alert' }, reason);
  const button = h('button', { class: 'primary' }, 'Sign in');

  async function attempt() {
    try {
      await signIn(password.value);
      onSignedIn();
    } catch (error) {
      outcome.dataset.tone = 'bad';
      outcome.textContent = explain(asCallError(error));
      password.select();
    }
  }

  /** @param {Event} event */
  function onsubmit(event) {
    event.preventDefault();
    unlessBusy(button, attempt);
  }

  const hint = ['It is ', h('code', {}, 'admin.password'), " in the server's configuration."];
  show(
    h(
      'form',
      { class: 'card sign-in', onsubmit },
      logo(),
      h('h1', {}, 'Sign in to Gyre'),
      h('label', { for: 'password' }, 'Password'),
      password,
      outcome,
      button,
      h('p', { class: 'faint' }, ...hint),
    ),
  );
  document.title = 'Sign in · Gyre';
  password.focus();
}
