// A channel's events as they happen.
import { h } from './dom.js';
import { feedCard, omission } from './feed.js';
import { clock, counted } from './format.js';
import { publicationItem } from './messages.js';
import { userLink } from './widgets.js';

/** @param {import('./messages.js').TailLine} line */
function itemFor({ publication, join, leave, skipped, gap }) {
  const time = clock(Date.now());
  if (publication) return publicationItem(publication, time);
  if (skipped) return omission(`${counted(skipped, 'event')} skipped: too many to show`);
  if (gap) return omission('The node may have missed publications here');
  const client = join ?? leave;
  if (!client) return undefined;
  const words = h('span', {}, userLink(client), join ? ' joined' : ' left');
  return h('li', { class: 'facts' }, h('time', {}, time), words);
}

/**
 * @param {string} channel
 * @param {AbortSignal} signal
 */
export function tailCard(channel, signal) {
  return feedCard(
    {
      subject: 'tail',
      query: { channel },
      title: 'Live tail',
      advice: 'What anyone publishes to this channel appears here at once. Try the form.',
      kept: 200,
      itemFor,
      omittedIn: ({ skipped = 0 }) => skipped,
      isNotice: ({ gap = false }) => gap,
    },
    signal,
  );
}
