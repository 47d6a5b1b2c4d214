// Brings what is shown up to date without replacing it. The elements that remain keep their focus,
// their selected text and their expansion, and a click that has begun on one still ends on it.
import { h } from './dom.js';

/** @typedef {import('./dom.js').Child} Child */

/** How to draw each expandable() in its open state. @type {WeakMap<Node, () => Element>} */
const openViews = new WeakMap();

/** @param {Node} node */
const identityOf = (node) =>
  node instanceof Element ? `${node.nodeName} ${node.getAttribute('data-key') ?? ''}` : 'text';

/**
 * Makes `old` the same as `fresh`, which is used up. Of the listeners, only `onclick` is copied.
 *
 * @param {Node} old
 * @param {Node} fresh
 */
function patch(old, fresh) {
  if (!(old instanceof Element && fresh instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (value === null) old.removeAttribute(name);
    else if (value !== old.getAttribute(name)) old.setAttribute(name, value);
  }
  if (old instanceof HTMLElement && fresh instanceof HTMLElement) old.onclick = fresh.onclick;
  patchChildren(old, [...fresh.childNodes]);
}

/**
 * @param {Element} parent
 * @param {Node[]} children
 */
function patchChildren(parent, children) {
  /** The old children of each identity, in their order. @type {Map<string, ChildNode[]>} */
  const unused = new Map();
  for (const old of parent.childNodes) {
    const identity = identityOf(old);
    if (!unused.has(identity)) unused.set(identity, []);
    unused.get(identity)?.push(old);
  }
  const wanted = children.map((fresh) => {
    const old = unused.get(identityOf(fresh))?.shift();
    if (!old) return fresh;
    const isOpen = old instanceof Element && old.hasAttribute('data-open');
    patch(old, (isOpen && openViews.get(fresh)?.()) || fresh);
    return old;
  });
  for (const old of [...unused.values()].flat()) old.remove();

  let next = parent.firstChild;
  for (const node of wanted) {
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/**
 * Makes a change inside `element`. If that removes the focused element, `element` takes the focus,
 * so that a keyboard user does not have to start again from the top of the page.
 *
 * @param {HTMLElement} element
 * @param {() => void} change
 */
export function keepingFocus(element, change) {
  const focused = document.activeElement;
  const hadFocus = focused instanceof HTMLElement && element.contains(focused);
  change();
  if (hadFocus) (focused.isConnected ? focused : element).focus({ preventScroll: true });
}

/**
 * Gives `element` these children. Each is matched with an old one that has the same tag and
 * `data-key`, so the items of a list need keys.
 *
 * @param {HTMLElement} element
 * @param {Child[]} children
 */
export function update(element, ...children) {
  const { childNodes } = h('div', {}, ...children);
  keepingFocus(element, () => patchChildren(element, [...childNodes]));
}

/**
 * Content with a button that shows more of it. Once open, it stays open through update().
 *
 * @param {string} kind Its class.
 * @param {(open: boolean) => Child[]} draw
 * @param {{more: string, less?: string}} labels
 */
export function expandable(kind, draw, { more, less = 'Show less' }) {
  /** @type {(open: boolean) => HTMLElement} */
  const view = (open) => {
    /** @type {import('./dom.js').Listener} */
    const onclick = (event) => patch(event.currentTarget.parentElement, view(!open));
    const toggle = { class: 'link', 'aria-expanded': String(open), onclick };
    const button = h('button', toggle, open ? less : more);
    return h('div', { class: kind, 'data-open': open }, ...draw(open), button);
  };
  const element = view(false);
  openViews.set(element, () => view(true));
  return element;
}
