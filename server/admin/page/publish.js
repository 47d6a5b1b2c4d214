// The form that publishes to a channel.
import { h, name } from './dom.js';
import { clock } from './format.js';
import { UNREACHABLE, asCallError, call } from './server.js';
import { icon } from './widgets.js';

/** The draft, which is kept when the view is left or the session expires. */
let draft = '{"text": "Hello from Gyre"}';

/**
 * @param {string} channel
 * @param {() => void} onPublished
 */
export function publishCard(channel, onPublished) {
  const data = h('textarea', {
    id: 'data',
    rows: 4,
    spellcheck: 'false',
    autocapitalize: 'off',
    'aria-describedby': 'outcome',
    onkeydown: (event) => {
      if (event.key === 'Enter' && (event.ctrlKey || event.metaKey)) form.requestSubmit();
    },
  });
  data.value = draft;
  data.addEventListener('input', () => (draft = data.value));
  const outcome = h('p', { id: 'outcome', class: 'outcome', role: 'status' }, 'or Ctrl+Enter');
  const button = h('button', { class: 'primary' }, icon('send'), 'Publish');

  /** @type {(tone: 'good' | 'bad', words: string) => void} */
  const report = (tone, words) => {
    outcome.dataset.tone = tone;
    outcome.textContent = words;
  };

  async function publish() {
    try {
      JSON.parse(data.value);
      data.ariaInvalid = null;
    } catch (error) {
      data.ariaInvalid = 'true';
      return report('bad', `Not JSON: ${/** @type {Error} */ (error).message}`);
    }
    try {
      // The text is sent as it was typed. Parsing and printing it would round big numbers.
      const params = `{"channel":${JSON.stringify(channel)},"data":${data.value}}`;
      const { offset } = await call('publish', params);
      report('good', `Published at ${clock(Date.now())}${offset ? `, offset ${offset}` : ''}`);
      onPublished();
    } catch (error) {
      const { code, message } = asCallError(error);
      const unsure = code === UNREACHABLE || code === 100;
      report('bad', `${unsure ? 'Not confirmed' : 'Not published'}. ${message}`);
    }
  }

  /** @param {Event} event */
  async function onsubmit(event) {
    event.preventDefault();
    if (button.ariaDisabled) return;
    button.ariaDisabled = 'true'; // A button that is really disabled would lose the focus.
    await publish();
    button.ariaDisabled = null;
  }

  const form = h(
    'form',
    { onsubmit },
    h('label', { for: 'data' }, 'Data, as JSON'),
    data,
    h('div', { class: 'actions' }, button, outcome),
  );
  const header = h('header', {}, h('h2', {}, 'Publish to ', name(channel)));
  return h('section', { class: 'card publish', 'aria-label': 'Publish' }, header, form);
}
