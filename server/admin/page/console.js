// One channel: publishing to it and watching it, side by side.
import { h } from './dom.js';
import { inspectorCard } from './inspector.js';
import { publishCard } from './publish.js';
import { sleep, view } from './server.js';
import { loadSetting, saveSetting } from './storage.js';
import { tailCard } from './tail.js';
import { heading, lookup, traceLink } from './widgets.js';

/** It has no namespace, so it exists on every server. */
const DEFAULT_CHANNEL = 'hello';
const RETRY_MS = 2000;
const POLL_NOTICE =
  'This is a shared poll. Its values come from your backend or from shared_poll_publish. ' +
  'They go only to clients that track their keys, and not to the tail.';

/**
 * Asks until the server answers, or `signal` ends.
 *
 * @param {string} channel
 * @param {AbortSignal} signal
 * @returns {Promise<'stream' | 'map' | 'shared_poll' | undefined>}
 */
async function kindOf(channel, signal) {
  for (; !signal.aborted; await sleep(RETRY_MS)) {
    const answer = await view('kind', { channel }).catch(() => undefined);
    if (answer && !signal.aborted) return answer.kind;
  }
  return undefined;
}

/** @type {import('./shell.js').View} */
export function channelConsole({ query, signal }) {
  const channel = query.get('channel') || loadSetting('channel') || DEFAULT_CHANNEL;
  saveSetting('channel', channel);
  const inspector = inspectorCard(channel, signal);
  const publisher = publishCard(channel, inspector.refresh);
  const tail = tailCard(channel, signal);
  kindOf(channel, signal).then((kind) => {
    if (kind === 'map') {
      inspector.showAsMap();
      publisher.showAsMap();
    } else if (kind === 'shared_poll') {
      inspector.removeHistory();
      publisher.element.remove();
      tail.querySelector('header')?.after(h('p', { class: 'omission overflow' }, POLL_NOTICE));
    }
  });
  const field = { key: 'channel', value: channel, label: 'Channel name', action: 'Open' };
  return [
    heading(
      'Console',
      ['Publish to a channel, and watch what arrives. ', traceLink('channel', channel)],
      lookup({ view: 'console', ...field }),
    ),
    h('div', { class: 'console' }, publisher.element, tail, inspector.element),
  ];
}
