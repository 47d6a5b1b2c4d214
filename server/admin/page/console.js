// One channel: publishing to it and watching it, side by side.
import { h } from './dom.js';
import { inspectorCard } from './inspector.js';
import { publishCard } from './publish.js';
import { loadSetting, saveSetting } from './storage.js';
import { tailCard } from './tail.js';
import { heading, lookup, traceLink } from './widgets.js';

/** It has no namespace, so it exists on every server. */
const DEFAULT_CHANNEL = 'hello';

/** @type {import('./shell.js').View} */
export function channelConsole({ query, signal }) {
  const channel = query.get('channel') || loadSetting('channel') || DEFAULT_CHANNEL;
  saveSetting('channel', channel);
  const inspector = inspectorCard(channel, signal);
  const field = { key: 'channel', value: channel, label: 'Channel name', action: 'Open' };
  return [
    heading(
      'Console',
      ['Publish to a channel, and watch what arrives. ', traceLink('channel', channel)],
      lookup({ view: 'console', ...field }),
    ),
    h(
      'div',
      { class: 'console' },
      publishCard(channel, inspector.refresh),
      tailCard(channel, signal),
      inspector.element,
    ),
  ];
}
