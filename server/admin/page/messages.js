// Publications and their payloads. A payload is never parsed: it is shown as it was sent, big
// numbers and duplicate keys included.
import { h, escapeInvisible, name } from './dom.js';
import { bytes, count } from './format.js';
import { expandable } from './update.js';
import { chips, userLink } from './widgets.js';

/** @typedef {{size: number, cut: boolean, text?: string, base64?: string}} Payload */
/** @typedef {{user: string, client: string, conn_info?: Payload, chan_info?: Payload}} Client */

/**
 * @typedef {object} Publication
 * @property {Payload} data
 * @property {string} [key] In a map.
 * @property {boolean} [removed] It is that key's removal, and has no data.
 * @property {number} [offset]
 * @property {Client} [info]
 * @property {[string, string][]} tags Only the first 16 KiB of them.
 * @property {number} tag_count
 */

/**
 * @typedef {object} TailLine
 * @property {Publication} [publication]
 * @property {Client} [join]
 * @property {Client} [leave]
 * @property {number} [skipped]
 * @property {boolean} [gap]
 */

const PREVIEW_LENGTH = 280;
const JSON_TOKEN = /("(?:[^"\\]|\\.)*"?)(\s*:)?|-?\d[\d.eE+-]*|\b(?:true|false|null)\b/g;

/** @param {string} text */
function colored(text) {
  if (!/^\s*[[{"]/.test(text)) return [text];
  const parts = [];
  let done = 0;
  for (const { 0: whole, 1: string, 2: colon, index } of text.matchAll(JSON_TOKEN)) {
    const token = string ?? whole;
    const kind = colon ? 'key' : string ? 'string' : 'literal';
    parts.push(text.slice(done, index), h('span', { class: kind }, token));
    done = index + token.length;
  }
  return [...parts, text.slice(done)];
}

/** @param {string} base64 */
function hex(base64) {
  return Array.from(atob(base64), (c) => c.charCodeAt(0).toString(16).padStart(2, '0')).join(' ');
}

/** @param {Payload} data */
export function payload({ text, base64 = '', size, cut }) {
  const whole = text ?? hex(base64);
  /** @param {string} part */
  const draw = (part) =>
    h('pre', { dir: 'ltr' }, ...(size > 0 ? colored(escapeInvisible(part, '\n\t')) : ['(empty)']));

  const preview = whole.slice(0, PREVIEW_LENGTH).split('\n', 6).join('\n');
  if (preview === whole) return h('div', { class: 'payload' }, draw(whole));
  return expandable('payload', (open) => [draw(open ? whole + (cut ? '…' : '') : `${preview}…`)], {
    more: 'Show more',
    less: cut ? `Show less (this is only the start of ${bytes(size)})` : undefined,
  });
}

/** @param {[string, string]} tag */
const tagBadge = ([key, value]) => h('span', { class: 'badge' }, name(key), '=', name(value));

/**
 * The facts that say which key of a map has changed, and how.
 *
 * @param {{key?: string, removed?: boolean}} change
 */
export const keyFacts = ({ key, removed }) => [
  key !== undefined && h('span', { class: 'map-key' }, name(key)),
  removed && h('span', { class: 'badge', 'data-tone': 'bad' }, 'removed'),
];

/**
 * @param {Publication} publication
 * @param {string} [time]
 * @param {string | number} [identity] Identifies it across the refreshes of its list.
 */
export function publicationItem(publication, time, identity = publication.offset) {
  const { data, removed, offset, info, tags, tag_count } = publication;
  const facts = h(
    'div',
    { class: 'facts' },
    ...keyFacts(publication),
    time && h('time', {}, time),
    offset !== undefined && h('span', {}, `offset ${offset}`),
    info && h('span', {}, 'from ', userLink(info)),
    tags.length > 0 && chips(tags, tagBadge),
    tag_count > tags.length && h('span', {}, `and ${count(tag_count - tags.length)} more tags`),
    !removed && h('span', { class: 'size' }, data.text === undefined && 'binary, ', bytes(data.size)),
  );
  return h('li', { class: 'publication', 'data-key': identity }, facts, !removed && payload(data));
}
