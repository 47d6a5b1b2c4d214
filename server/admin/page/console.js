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

/**
 * Asks until the server answers, or `signal` ends.
 *
 * @param {string} channel
 * @param {AbortSignal} signal
 */
async function isMap(channel, signal) {
  for (; !signal.aborted; await sleep(RETRY_MS)) {
    const kind = await view('kind', { channel }).catch(() => undefined);
    if (kind) return Boolean(kind.map) && !signal.aborted;
  }
  return false;
}

/** @type {import('./shell.js').View} */
export function channelConsole({ query, signal }) {
  const channel = query.get('channel') || loadSetting('channel') || DEFAULT_CHANNEL;
  saveSetting('channel', channel);
  const inspector = inspectorCard(channel, signal);
  const publisher = publishCard(channel, inspector.refresh);
  isMap(channel, signal).then((map) => {
    if (!map) return;
    inspector.showAsMap();
    publisher.showAsMap();
  });
  const field = { key: 'channel', value: channel, label: 'Channel name', action: 'Open' };
  return [
    heading(
      'Console',
      ['Publish to a channel, and watch what arrives. ', traceLink('channel', channel)],
      lookup({ view: 'console', ...field }),
    ),
    h('div', { class: 'console' }, publisher.element, tailCard(channel, signal), inspector.element),
  ];
}
