// The form that publishes to a channel, or changes a key of a map.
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
  // These two are in the form only if the channel is a map.
  const key = h('input', {
    id: 'key',
    required: true,
    autocapitalize: 'off',
    autocomplete: 'off',
    spellcheck: 'false',
  });
  const removeButton = h('button', { type: 'button', onclick: onremove }, 'Remove key');

  /** @type {(tone: 'good' | 'bad', words: string) => void} */
  const report = (tone, words) => {
    outcome.dataset.tone = tone;
    outcome.textContent = words;
  };

  /**
   * @param {'Published' | 'Removed'} done
   * @param {string} method
   * @param {object | string} params
   */
  async function send(done, method, params) {
    const notDone = `Not ${done.toLowerCase()}`;
    try {
      const { offset, suppressed } = await call(method, params);
      if (suppressed) return report('bad', `${notDone}. The map has no such key.`);
      report('good', `${done} at ${clock(Date.now())}${offset ? `, offset ${offset}` : ''}`);
      onPublished();
    } catch (error) {
      const { isOutage, message } = asCallError(error);
      report('bad', `${isOutage ? 'Not confirmed' : notDone}. ${message}`);
    }
  }

  async function publish() {
    try {
      JSON.parse(data.value);
      data.ariaInvalid = null;
    } catch (error) {
      data.ariaInvalid = 'true';
      return report('bad', `Not JSON: ${/** @type {Error} */ (error).message}`);
    }
    // The text is sent as it was typed. Parsing and printing it would round big numbers.
    const members = `"channel":${JSON.stringify(channel)},"data":${data.value}`;
    if (!form.contains(key)) return send('Published', 'publish', `{${members}}`);
    return send('Published', 'map_publish', `{"key":${JSON.stringify(key.value)},${members}}`);
  }

  function onremove() {
    if (!key.reportValidity()) return;
    unlessBusy(removeButton, () => send('Removed', 'map_remove', { channel, key: key.value }));
  }

  function showAsMap() {
    form.prepend(h('label', { for: 'key' }, 'Key'), key);
    data.rows = 2;
    button.after(removeButton);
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
  const element = h('section', { class: 'card publish', 'aria-label': 'Publish' }, header, form);
  return { element, showAsMap };
}
