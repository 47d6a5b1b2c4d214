// What the page shows. It uses textContent, never innerHTML: names and messages are other people's text.
const MAX_MESSAGES = 1000;

/** @param {string} id */
export const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {any} problem An Error, one of the SDK's `{ code, message }`, or null for none. */
export function report(problem) {
  element('problem').textContent = problem?.message ?? '';
}

/** @param {'connecting' | 'online' | 'offline'} status */
export function showStatus(status) {
  element('status').textContent = element('status').className = status;
}

let onlineRevision = 0;

/** @param {{ revision: number, users: string[] }} list The backend's, made from Gyre's events. */
export function showOnline({ revision, users }) {
  if (revision < onlineRevision) return;
  onlineRevision = revision;
  element('members').textContent = users.join(', ');
}

/** @type {(author: string, text: string) => HTMLLIElement} */
export function bubble(author, text) {
  const item = document.createElement('li');
  item.appendChild(document.createElement('b')).textContent = author;
  item.appendChild(document.createElement('span')).textContent = text;
  return item;
}

/**
 * Shows a message once, in the order of offsets: history and live messages may overlap, and a
 * message whose reply was lost is sent again.
 * @type {(publication: import('centrifuge').PublicationContext, me: string) => void}
 */
export function showMessage({ data, info, offset = 0 }, me) {
  const items = [...element('messages').querySelectorAll('li')];
  const key = JSON.stringify([info?.user, data?.id ?? offset]);
  if (items.some((item) => item.dataset.key === key)) return;

  const item = bubble(info?.user ?? 'backend', typeof data?.text === 'string' ? data.text : JSON.stringify(data));
  item.value = offset;
  item.dataset.key = key;
  item.classList.toggle('mine', info?.user === me);
  element('messages').insertBefore(item, items.find((other) => other.value > offset) ?? null);
  if (items.length >= MAX_MESSAGES) items[0].remove();
  element('unread').hidden = isAtEnd();
}

// The log is a reversed column (see style.css), so scrollTop is 0 at its end and negative above.
const isAtEnd = () => element('log').scrollTop > -1;
export const scrollToEnd = () => element('log').scrollTo(0, 0);

element('log').addEventListener('scroll', () => (element('unread').hidden ||= isAtEnd()));
element('unread').addEventListener('click', scrollToEnd);
