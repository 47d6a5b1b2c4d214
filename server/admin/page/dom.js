// Builds elements. Strings only ever become text nodes or attribute values, never markup.

/** @typedef {Node | string | false | undefined} Child */
/** @typedef {(event: any) => unknown} Listener */
/** @typedef {Record<string, string | number | boolean | undefined | Listener>} Attributes */

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes A function listens: `onclick` for `click`.
 * @param {Child[]} children
 */
function populate(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'function') Object.assign(element, { [name]: value });
    else if (value === true) element.setAttribute(name, '');
    else if (value !== false && value !== undefined) element.setAttribute(name, String(value));
  }
  return fill(element, ...children);
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  return populate(document.createElement(tag), attributes, children);
}

/**
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes, ...children) {
  const element = document.createElementNS('http://www.w3.org/2000/svg', tag);
  return populate(element, attributes, children);
}

/**
 * Replaces an element's children. To refresh what the user may be reading, use update() instead.
 *
 * @template {Element} E
 * @param {E} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
  element.replaceChildren(...children.filter((child) => child !== false && child !== undefined));
  return element;
}

/**
 * Sets an element's text only if it differs, since a screen reader announces every change.
 *
 * @param {Element} element
 * @param {string} text
 */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

// Characters that are invisible or change the direction of text. Joiners are left alone, because
// emoji and some scripts need them.
const INVISIBLE = /(?![\u200c\u200d])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;

/** @param {string} c */
const spell = (c) => `\\u{${c.codePointAt(0)?.toString(16)}}`;

/**
 * `text` with its invisible characters spelled out.
 *
 * @param {string} text
 * @param {string} except Those to leave as they are.
 */
export function escapeInvisible(text, except = '') {
  return text.replace(INVISIBLE, (c) => (except.includes(c) ? c : spell(c)));
}

/**
 * Shows an untrusted name, isolated from the text around it. A space at either end is spelled out.
 *
 * @param {string} text
 */
export const name = (text) =>
  h('bdi', { class: 'name' }, escapeInvisible(text).replace(/^\s|\s$/g, spell));
