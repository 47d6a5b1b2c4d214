// One channel: publishing to it and watching it, side by side.
import { h } from './dom.js';
import { inspectorCard } from './inspector.js';
import { publishCard } from './publish.js';
import { tailCard } from './tail.js';
import { heading, lookup, traceLink } from './widgets.js';

/** The channel last opened. The default has no namespace, so it exists on every server. */
let channel = 'hello';

/** @type {import('./shell.js').View} */
export function channelConsole({ query, signal }) {
  channel = query.get('channel') || channel;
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
