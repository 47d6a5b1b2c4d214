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
function dress(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'function') element.addEventListener(name.slice(2), value);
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
  return dress(document.createElement(tag), attributes, children);
}

/**
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes, ...children) {
  return dress(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);
}

/**
 * Replaces an element's children. If one of them had the focus, it passes to the newcomer with the
 * same `data-key`, so that a list can be refreshed under someone who is using the keyboard.
 *
 * @template {Element} E
 * @param {E} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
  const focused = document.activeElement;
  const key = element.contains(focused) && focused?.getAttribute('data-key');
  element.replaceChildren(...children.filter((child) => child !== false && child !== undefined));
  if (key) {
    const heirs = /** @type {NodeListOf<HTMLElement>} */ (element.querySelectorAll('[data-key]'));
    [...heirs].find((heir) => heir.dataset.key === key)?.focus({ preventScroll: true });
  }
  return element;
}

/**
 * Sets an element's text only if it differs, since a screen reader repeats a status that is set.
 *
 * @param {Element} element
 * @param {string} text
 */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

// What shows as nothing, or turns the text around it. Joiners stay: emoji and scripts need them.
const UNSEEN = /(?![\u200c\u200d])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;

/**
 * `text` with its invisible characters spelled out.
 *
 * @param {string} text
 * @param {string} spared Those to leave as they are.
 */
export function legible(text, spared = '') {
  const spell = (/** @type {string} */ c) => `\\u{${c.codePointAt(0)?.toString(16)}}`;
  return text.replace(UNSEEN, (c) => (spared.includes(c) ? c : spell(c)));
}

/**
 * A name that someone else chose.
 *
 * @param {string} text
 */
export const name = (text) => h('bdi', { class: 'name' }, legible(text));
