// The form that publishes to a channel.
import { h, name } from './dom.js';
import { clock } from './format.js';
import { unlessBusy } from './presses.js';
import { asCallError, call } from './server.js';
import { loadSetting, saveSetting } from './storage.js';
import { icon } from './widgets.js';

const EXAMPLE = '{"text": "Hello from Gyre"}';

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
  data.value = loadSetting('draft') || EXAMPLE;
  data.addEventListener('input', () => saveSetting('draft', data.value));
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
      const { isOutage, message } = asCallError(error);
      report('bad', `${isOutage ? 'Not confirmed' : 'Not published'}. ${message}`);
    }
  }

  /** @param {Event} event */
  function onsubmit(event) {
    event.preventDefault();
    unlessBusy(button, publish);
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
