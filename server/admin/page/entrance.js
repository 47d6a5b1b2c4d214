// The screens before the views: signing in, and waiting for the server.
import { fill, h } from './dom.js';
import { asFailure, signIn } from './server.js';
import { blank, logo } from './widgets.js';

/** @param {Node} content */
function show(content) {
  fill(document.body, h('main', { class: 'entrance' }, content));
}

/** @param {string} message */
export function showOutage(message) {
  show(h('div', { class: 'card' }, blank('alert', 'No connection', `${message} Trying again…`)));
}

/** @param {import('./server.js').Failure} failure */
function explain({ code, retryAfter, message }) {
  if (code === 400) return 'That is not the password.';
  return code === 429 ? `Too many wrong attempts. Try again in ${retryAfter} s.` : message;
}

/**
 * @param {string} reason Why the visitor is here again, if that is news.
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

  /** @param {Event} event */
  async function onsubmit(event) {
    event.preventDefault();
    if (button.ariaDisabled) return;
    button.ariaDisabled = 'true';
    try {
      await signIn(password.value);
      onSignedIn();
    } catch (error) {
      outcome.dataset.tone = 'bad';
      outcome.textContent = explain(asFailure(error));
      password.select();
    }
    button.ariaDisabled = null;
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
